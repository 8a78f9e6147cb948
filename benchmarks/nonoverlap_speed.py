"""A 20-point multinomial L1 path beside glmnet and saga, and with the nonoverlap terms on."""

import time
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import logsumexp
from sklearn.linear_model import LogisticRegression

from benchmarks.nonoverlap_problems import glmnet_multinomial, newsgroups, subclasses
from benchmarks.timing import RSCRIPT, best_time, duration, header, row
from sparsewise.data.dataset import Dataset
from sparsewise.penalties.penalty import Penalty
from sparsewise.selection.alphas import Scales
from sparsewise.solvers.nonoverlap.problem import Classification
from sparsewise.solvers.nonoverlap.solver import Settings, WarmStartPath

RATIO, POINTS = 0.01, 20
GAP = 1e-6  # how near the best objective every point must come, as a share of the null model's

# A peer is stopped once it has taken this many times as long as we do.
GLMNET_PATIENCE, SAGA_PATIENCE = 20, 15
SAGA_CLASSES = 20  # with more, one of its fits takes many minutes, and it cannot be stopped

Fits = list[tuple[np.ndarray, np.ndarray]]


def gaussian() -> tuple[np.ndarray, np.ndarray]:
    """2000 x 500, and ten classes with ten variables each."""
    rng = np.random.default_rng(0)
    X, W = rng.normal(size=(2000, 500)), np.kron(np.eye(10, 50), np.ones(10))
    return X, (X @ (W * rng.normal(size=500)).T + rng.gumbel(size=(2000, 10))).argmax(axis=1)


class Race:
    def __init__(self, X: Any, y: np.ndarray) -> None:
        self.X, self.y = X, y
        self.scales = Scales(self._problem(1.0).solver, Penalty(0.0))
        self.alphas = self.scales.largest * np.geomspace(1, RATIO, POINTS)
        self._best = self._objectives(self.ours(1e-5)[1])

    def _problem(self, tol: float) -> Classification:
        n = len(self.y)
        sample = Dataset(self.X, self.y, np.full(n, 1 / n), labels=np.unique(self.y))
        settings = Settings(tol, 10_000, 0)
        return Classification(sample, settings, fit_intercept=True, standardize=False)

    def _objectives(self, fits: Fits) -> np.ndarray:
        values = []
        for alpha, (W, intercept) in zip(self.alphas, fits, strict=True):
            scores = self.X @ W.T + intercept
            loss = logsumexp(scores, axis=1) - scores[np.arange(len(self.y)), self.y]
            values.append(loss.mean() + alpha * np.abs(W).sum())
        return np.array(values)

    def gap(self, fits: Fits) -> float:
        return float((self._objectives(fits) - self._best).max() / self._best[0])

    def ours(self, tol: float, **strengths: Any) -> tuple[float, Fits]:
        def run() -> Fits:
            problem, path = (
                self._problem(tol),
                WarmStartPath(Penalty(0.0, **strengths), self.scales.exclusive, tol),
            )
            solutions = [path.advance(problem.solver, alpha) for alpha in self.alphas]
            assert all(solution.stationarity <= tol for solution in solutions)
            return [problem.coefficients(solution) for solution in solutions]

        return best_time(run)

    def glmnet(self, thresh: float, limit: float) -> tuple[float, Fits | None]:
        seconds, coefs = glmnet_multinomial(self.X, self.y, self.alphas, thresh, limit)
        if coefs is None:
            return seconds, None
        coefs = coefs.reshape(-1, POINTS, self.X.shape[1] + 1)
        return seconds, [(coefs[:, k, 1:], coefs[:, k, 0]) for k in range(POINTS)]

    def saga(self, tol: float, limit: float) -> tuple[float, Fits | None]:
        options = {"solver": "saga", "warm_start": True, "max_iter": 500, "random_state": 0}
        model = LogisticRegression(l1_ratio=1, tol=tol, **options)
        start, fits = time.perf_counter(), []
        for alpha in self.alphas:
            if time.perf_counter() - start > limit:
                return time.perf_counter() - start, None
            with warnings.catch_warnings(action="ignore"):  # the gap is the judge
                model.set_params(C=1 / (alpha * len(self.y))).fit(self.X, self.y)
            fits.append((model.coef_.copy(), model.intercept_.copy()))
        return time.perf_counter() - start, fits

    def loosest(self, solve: Callable, tolerances: Iterable[float]) -> tuple[float, str]:
        """The time at the first tolerance that reaches GAP, and a note on the run."""
        for tol in tolerances:
            seconds, fits = solve(tol)
            if fits is None:
                return seconds, f"stopped unfinished at {tol:g}: a lower bound"
            if (gap := self.gap(fits)) <= GAP:
                return seconds, f"{gap:.0e} at {tol:g}"
        return seconds, f"{gap:.0e} at {tol:g}, short of the goal: a lower bound"


def compare(name: str, race: Race) -> None:
    ours, note = race.loosest(race.ours, [1e-2, 3e-3, 1e-3, 1e-4])
    row(name, "sparsewise", duration(ours), "", note)
    peers = {}
    if race.y.max() < SAGA_CLASSES:
        peers["saga"] = lambda tol: race.saga(tol, SAGA_PATIENCE * ours), [1e-3, 1e-4]
    if RSCRIPT:
        thresholds = [1e-7, 1e-8, 1e-9, 1e-10]
        peers["glmnet"] = lambda thresh: race.glmnet(thresh, GLMNET_PATIENCE * ours), thresholds
    for peer, (solve, tolerances) in peers.items():
        seconds, note = race.loosest(solve, tolerances)
        row("", peer, duration(seconds), f"**{seconds / ours:.3g}×**", note)


def nonoverlap_terms(name: str, race: Race) -> None:
    plain, unit = race.ours(1e-4)[0], race.scales.exclusive
    settings = [{"ldd": share * race.alphas[-1]} for share in (0.02, 1)]
    settings += [{"exclusive": share * unit} for share in (0.005, 0.05, 1)] + [{"disjoint": True}]
    ratios = [f"{race.ours(1e-4, **strengths)[0] / plain:.2f}×" for strengths in settings]
    row(name, duration(plain), *ratios)


def run(data: Path) -> None:
    races = {"Gaussian, 2000 × 500 × 10": Race(*gaussian())}
    if (data / "20newsgroups.npz").exists():
        races["20 Newsgroups, 11314 × 1000 × 20"] = Race(*newsgroups(data)[:2])
    if (data / "zeisel_cells.npz").exists():
        races["Zeisel's subclasses, 2816 × 4000 × 47"] = Race(*subclasses(data))
    print(f"Each solver at its loosest tolerance that comes within {GAP:g} of the best objective.")
    if RSCRIPT is None:
        print("glmnet is left out: put Rscript on the path, or name it in RSCRIPT.")
    print()
    header("Problem", "Solver", "Time", "Over ours", "Worst gap, and the tolerance")
    for name, race in races.items():
        compare(name, race)
    print("\nAt the default tolerance, 0.0001: times over that of plain L1.\n")
    terms = "weak ldd", "strong ldd", "weak exclusive", "medium exclusive", "strong exclusive"
    header("Problem", "L1", *terms, "disjoint")
    for name, race in races.items():
        nonoverlap_terms(name, race)
