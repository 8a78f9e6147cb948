"""Cox, Poisson and group lasso grids, beside peers that meet the optimality conditions as well."""

import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

import sparsewise as sw
from benchmarks import external, family_peers, problems
from benchmarks.family_peers import timed
from benchmarks.timing import RSCRIPT, Timing, best_time, duration, header, loosest, row, versus

VIOLATION = 1e-4  # of alpha, at every point
SIZE = 5  # of a group
FINE, COARSE = 10.0 ** -np.arange(11, 21), 10.0 ** -np.arange(4, 10)  # the peers' tolerances


class Grid(NamedTuple):
    loss: str
    family: str  # as glmnet and adelie call it
    response: Callable[[np.ndarray], np.ndarray]
    size: int = 1

    def solve(self, X: np.ndarray, y: np.ndarray) -> Any:
        groups = np.arange(X.shape[1]) // self.size
        options: dict[str, Any] = {"fit_intercept": False, "alpha_min_ratio": 0.01}
        return sw.l1_path(X, y, self.loss, feature_groups=groups, **options)

    def peers(self) -> dict[str, tuple[Any, np.ndarray]]:
        """Each one's solver, if it is installed, and the tolerances to try."""
        adelie = partial(external.adelie, family=self.family, size=self.size)
        found = {"adelie": (external.ADELIE_PYTHON and adelie, FINE)}
        if self.size > 1:
            return found | {"skglm": (timed(family_peers.skglm_groups, self.loss, SIZE), COARSE)}
        found["glmnet"] = RSCRIPT and partial(external.glmnet, family=self.family), FINE
        if self.loss == "cox":
            return found | {"Coxnet": (timed(family_peers.coxnet), FINE)}
        return found | {"glum": (timed(family_peers.glum), COARSE)}

    def violation(self, X: np.ndarray, y: np.ndarray, alphas: np.ndarray, coefs: Any) -> float:
        """The worst miss of a group's optimality condition, as a share of its bound."""
        if coefs.shape[1] < len(alphas):
            return np.inf
        correlations = X.T @ residuals(self.loss, y, X @ coefs) / len(y)
        shares = correlations / (alphas * np.sqrt(self.size))
        shares, coefs = (each.reshape(-1, self.size, len(alphas)) for each in (shares, coefs))
        lengths = np.linalg.norm(coefs, axis=1, keepdims=True)
        misses = np.linalg.norm(shares - coefs / np.maximum(lengths, 1e-300), axis=1)
        return float((misses - (lengths[:, 0] == 0)).max())


GRIDS = {
    "Cox": Grid("cox", "cox", problems.as_survival),
    "Poisson": Grid("poisson", "poisson", problems.as_counts),
    "Group lasso, squared": Grid("squared", "gaussian", np.asarray, SIZE),
    "Group lasso, logistic": Grid("logistic", "binomial", problems.as_classes, SIZE),
}


def residuals(loss: str, y: np.ndarray, fits: np.ndarray) -> np.ndarray:
    if loss == "cox":  # without ties
        order, found = np.argsort(y[:, 0]), np.empty_like(fits)
        risks, events = np.exp(fits[order]), y[order, 1:]
        found[order] = events - risks * np.cumsum(events / np.cumsum(risks[::-1], 0)[::-1], 0)
        return found
    if loss == "logistic":
        return y[:, None] * expit(-y[:, None] * fits)
    return y[:, None] - (np.exp(fits) if loss == "poisson" else fits)


def peak_memory(solve: Callable[[], Any]) -> int:
    tracemalloc.start()
    solve()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def compare(grid: Grid, name: str, X: np.ndarray, y: np.ndarray) -> float:
    """Print a row, and return how many times faster we are than the fastest peer."""
    solve = partial(grid.solve, X, y)
    solve()  # compile
    seconds, path = best_time(solve)
    ours = Timing(seconds, grid.violation(X, y, path.alphas, path.coefs.toarray().T))

    def attempt(peer: Any, tolerance: float) -> Timing:
        seconds, coefs = peer(X, y, path.alphas, tolerance)
        return Timing(seconds, grid.violation(X, y, path.alphas, coefs))

    peers = grid.peers()
    found = [
        loosest(partial(attempt, peer), tolerances, VIOLATION) if peer else None
        for peer, tolerances in peers.values()
    ]
    glmnet = [peer for key, (peer, _) in peers.items() if key == "glmnet"]
    default = [peer and loosest(partial(attempt, peer), [1e-7]) for peer in glmnet]
    cells = [versus(timing, ours) for timing in found + default]
    row(
        name, f"{duration(seconds)}, {ours.gap:.0e}", *cells, f"{peak_memory(solve) / X.nbytes:.2f}"
    )
    # A peer that was stopped needs at least the time of its last, inaccurate run. Without one,
    # count a quarter of the limit, which also covers starting up and a second run.
    return (
        min(external.LONGEST / 4 if t.seconds == np.inf else t.seconds for t in found if t)
        / seconds
    )


def run(data: Path) -> None:
    print("Each cell: time, that time over ours, and the worst violation as a share of alpha.")
    for title, grid in GRIDS.items():
        print(f"\n{title}\n")
        default = ["glmnet's default"] * (grid.size == 1)
        header("Problem", "sparsewise", *grid.peers(), *default, "Our peak memory, over X")
        ratios = []
        for name in ("wide", "square", "tall"):
            X, y = problems.available(data)[name]()
            ratios.append(compare(grid, name, X, grid.response(y)))
        print(f"\nGeometric mean against the fastest: {np.exp(np.mean(np.log(ratios))):.2f}")
