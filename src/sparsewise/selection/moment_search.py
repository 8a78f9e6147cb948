"""The regressors' task and search, on moments in the place of rows."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from sparsewise.path.from_moments import Scaling, trace_moments
from sparsewise.path.result import Path
from sparsewise.path.tasks import Fits, Paths, _interpolate
from sparsewise.selection.path_search import PathSearch
from sparsewise.solvers.partitioned.moments import Moments, pool

# An error below this share of the variance of y is lost in the rounding of the moments.
RESOLUTION = 1e-13

Fill = Callable[[Moments, Moments], Moments]  # of some rows' moments and the training rows'
Score = Callable[[np.ndarray, float], np.ndarray]  # of mean squared errors and the variance of y


def r_squared(errors: np.ndarray, variance: float) -> np.ndarray:
    return 1 - errors / variance if variance else (errors == 0).astype(float)


SCORES: dict[str | None, Score] = {
    None: lambda errors, variance: -errors / 2,
    "neg_mean_squared_error": lambda errors, variance: -errors,
    "neg_root_mean_squared_error": lambda errors, variance: -np.sqrt(errors),
    "r2": r_squared,
}


def check_scoring(scoring: Any) -> None:
    if not (isinstance(scoring, str | None) and scoring in SCORES):
        raise ValueError(
            f"scoring={scoring!r} needs the data in memory. On Dask data use one of "
            f"{', '.join(map(repr, SCORES))}."
        )


def complete(moments: Moments, training: Moments) -> Moments:
    """The `Fill` for rows without gaps."""
    return moments


class MomentPaths(Paths):
    """`Paths`, whose rows are `Moments`."""

    def _trace(self, rows: Any, **limits: Any) -> list[Path]:
        return [trace_moments(rows, self.options, **limits)]

    def at(self, rows: Any, alphas: np.ndarray) -> Fits:
        return _interpolate(self._trace(rows, alpha=alphas[-1]), alphas)

    def _refit(self, rows: Any, support: np.ndarray, alpha: float) -> tuple[Any, np.ndarray]:
        columns, coef = np.flatnonzero(support), np.zeros(support.shape)
        path = trace_moments(rows.select(columns), self._on(columns))
        coef[0, columns], intercept = path.at(path.alphas[-1])
        return sparse.csr_array(coef), np.array([intercept])


@dataclass
class MomentSearch(PathSearch):
    """`PathSearch`, whose splits list folds and not rows."""

    rows: Any
    by_fold: list[Moments] = field(default_factory=list)
    scoring: str | None = None
    fill: Fill = complete

    @property
    def _shape(self) -> tuple[int, int]:
        return self.rows.n_rows, self.rows.n_columns

    def _norms(self) -> np.ndarray:
        return Scaling.of(self.rows, self.task.options).norms

    def _weight_of(self, test: np.ndarray) -> float:
        return self.by_fold[test[0]].weight

    def _score_fold(self, alphas: np.ndarray, train: np.ndarray, test: np.ndarray) -> np.ndarray:
        unfilled = pool(self.by_fold[fold] for fold in train)
        held_out = self.fill(self.by_fold[test[0]], unfilled)
        fits = self._fit_fold(self.fill(unfilled, unfilled), alphas)
        scores = SCORES[self.scoring](_errors(fits, held_out), held_out.covariance[-1, -1])
        if self.scoring == "r2" and held_out.n_rows < 2:
            scores[:] = np.nan
        return np.array([scores, np.zeros(len(scores))])  # a regression has no accuracy

    def _training_loss(self, fits: Fits) -> np.ndarray:
        return _errors(fits, self.rows) / 2


def _errors(fits: Fits, moments: Moments) -> np.ndarray:
    used = np.unique(fits.coefs[0].indices)
    errors = moments.select(used).squared_errors(
        fits.coefs[0][:, used].toarray(), fits.intercepts[0]
    )
    return np.maximum(errors, RESOLUTION * moments.covariance[-1, -1])


def leaving_each_out(count: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """The numbers of the folds to train on, and of the one to test on."""
    if count < 2:
        raise ValueError("Only one fold has rows of positive weight; use other folds.")
    return [(np.delete(np.arange(count), fold), np.array([fold])) for fold in range(count)]
