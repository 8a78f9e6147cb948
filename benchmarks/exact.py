"""The exact paths: the lasso's beside the other exact solvers, and Huber's beside skglm's grid."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import spams
from scipy.stats import gmean
from skglm.datafits import Huber
from skglm.penalties import L1
from skglm.solvers import AndersonCD
from sklearn.linear_model import lars_path

import sparsewise as sw
from benchmarks import problems
from benchmarks.timing import cpu_time, duration, header, row

SHAPES = ("wide", "square", "tall")


def _exact_peers(X: np.ndarray, y: np.ndarray, alphas: np.ndarray) -> float:
    lars = partial(lars_path, X, y, method="lasso", max_iter=10**6, Gram="auto")
    options = {"lambda1": len(y) * alphas[-1], "mode": 2, "numThreads": 1, "return_reg_path": True}
    options["max_length_path"] = 2 * min(X.shape) + 50
    other = partial(spams.lasso, np.asfortranarray(y[:, None]), D=np.asfortranarray(X), **options)
    return min(cpu_time(partial(lars, alpha_min=alphas[-1]))[0], cpu_time(other)[0])


def _skglm(X: np.ndarray, y: np.ndarray, alphas: np.ndarray) -> float:
    """At its default tolerance, with each of 100 points started from the last."""
    columns, solver = np.asfortranarray(X), AndersonCD(fit_intercept=False)

    def grid(count: int) -> None:
        coef = np.zeros(X.shape[1])
        for alpha in np.geomspace(alphas[0], alphas[-1], 100)[:count]:
            coef = solver.solve(columns, y, Huber(1.0), L1(alpha), coef, columns @ coef)[0]

    grid(30)  # compile
    return cpu_time(partial(grid, 100))[0]


def _compare(data: Path, loss: object, peer: Callable[..., float]) -> list[str]:
    cells, ratios = [], []
    for shape in SHAPES:
        X, y = problems.available(data)[shape]()
        solve = partial(sw.l1_path, X, y, loss, fit_intercept=False, alpha_min_ratio=0.01)
        solve()  # compile
        seconds, path = cpu_time(solve)
        ratios.append(peer(X, y, path.alphas) / seconds)
        cells.append(f"{duration(seconds)}, {ratios[-1]:.2g}×")
    return [*cells, f"{gmean(ratios):.2g}×"]


def run(data: Path) -> None:
    header("Exact path", "Against", *SHAPES, "Geometric mean")
    row("Lasso", "The faster of `lars_path` and SPAMS", *_compare(data, "squared", _exact_peers))
    row("Huber, delta 1", "skglm's grid", *_compare(data, sw.losses.Huber(1.0), _skglm))
