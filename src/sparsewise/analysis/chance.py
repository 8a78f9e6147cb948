"""Whether a selection is more than chance.

Among many columns of noise, some happen to follow the target through all the rows, and so in every
fold: cross-validation alone is fooled by them. Shuffling the target measures that luck.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.stats import rankdata

from sparsewise.analysis.encoded import Table
from sparsewise.design import make_design

LEVEL = 0.05
SHUFFLES = 399
BEYOND_DOUBT = 5.0  # standard errors of cross-validated gain over the first model


def is_in_doubt(model: Any) -> bool:
    score, error = (model.cv_results_[f"{name}_test_score"] for name in ("mean", "sem"))
    best = np.nanargmax(score)
    return not score[best] - score[0] > BEYOND_DOUBT * error[best]


def chance(table: Table, residuals: np.ndarray, robust: bool, seed: int) -> float:
    """The share of shuffles in which the columns follow the null model's residuals as closely.

    Closeness is the largest score statistic or their sum of squares, whichever is more extreme, so
    that both a few strong columns and many weak ones count. `residuals` is (rows, responses).
    """
    rows = np.flatnonzero(table.shares)
    free = np.array([variable.column in table.kept for variable in table.variables])
    X, shares = table.X[rows], table.shares[rows]
    X = _apart_from(X, free, shares) if free.any() else X
    design = make_design(X, shares, centre=True, standardize=True)
    columns = design.take(np.flatnonzero(design.norms))
    values = rankdata(residuals[rows], axis=0) if robust else residuals[rows]
    values = values - shares @ values
    values = (values / np.maximum(np.sqrt(shares @ values**2), 1e-300)).T
    groups = np.zeros(len(rows)) if table.groups is None else table.groups[rows]
    shuffle = _shuffler(values, groups)
    rng, statistics = np.random.default_rng(seed), []
    for _ in range(SHUFFLES + 1):
        squares = columns.correlate(values * shares) ** 2
        statistics.append([squares.max(initial=0.0), squares.sum()])
        values = shuffle(rng)
    extremity = rankdata(-np.array(statistics), method="max", axis=0).min(axis=1)
    return float(np.mean(extremity <= extremity[0]))


def _shuffler(
    values: np.ndarray, groups: np.ndarray
) -> Callable[[np.random.Generator], np.ndarray]:
    """Shuffles that keep a group's rows alike: means move between groups, the rest within one."""
    _, codes, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    means = np.array([np.bincount(codes, row) for row in values]) / sizes
    rest, by_group = values - means[:, codes], np.argsort(codes, kind="stable")

    def shuffle(rng: np.random.Generator) -> np.ndarray:
        shuffled = means[:, rng.permutation(len(sizes))[codes]]
        shuffled[:, by_group] += rest[:, np.lexsort((rng.random(len(codes)), codes))]
        return shuffled

    return shuffle


def _apart_from(X: Any, free: np.ndarray, shares: np.ndarray) -> Any:
    """The other columns, less what the kept ones explain of them, unless that would fill zeros."""
    if not isinstance(X, np.ndarray):
        return X[:, ~free]
    basis, root = np.column_stack([np.ones(len(X)), X[:, free]]), np.sqrt(shares)[:, None]
    return X[:, ~free] - basis @ np.linalg.lstsq(root * basis, root * X[:, ~free], rcond=None)[0]
