"""A test that no penalized column matters.

Among many columns of noise, some happen to follow the target through all the rows, and so in every
fold: cross-validation alone is fooled by them. Shuffling the target measures that luck.

The statistic is the largest squared score or their sum, whichever is more extreme, so that both a
few strong columns and many weak ones count.
"""

from collections.abc import Callable

import numpy as np
from scipy.stats import rankdata

from sparsewise.data.dataset import Dataset
from sparsewise.solvers.partitioned.moments import Moments

DRAWS = 399
COLLINEAR = 1e-10  # the share of its variance that the unpenalized columns leave of a copy


def permutation_p_value(
    data: Dataset, residuals: np.ndarray, unpenalized: np.ndarray, by_ranks: bool, seed: int
) -> float:
    """The share of shuffles in which the columns follow the null model's residuals as closely.

    `residuals` is (rows, responses), and `unpenalized` a mask of the columns in the null model.
    """
    if not data.weights.all():
        rows = np.flatnonzero(data.weights)
        data, residuals = data.take(rows), residuals[rows]
    design, weights = data.design(centre=True, standardize=True), data.weights
    kept, tested = (
        np.flatnonzero(mask & (design.norms > 0)) for mask in (unpenalized, ~unpenalized)
    )
    columns = design.take(np.concatenate([kept, tested]))
    gram = columns.gram(weights, slice(len(kept))) if len(kept) else np.empty((len(tested), 0))
    statistics = _statistics_given(gram)
    values = rankdata(residuals, axis=0) if by_ranks else residuals
    values = values - weights @ values
    values = (values / np.maximum(np.sqrt(weights @ values**2), 1e-300)).T
    shuffle = _shuffler(values, np.zeros(len(weights)) if data.groups is None else data.groups)
    rng, found = np.random.default_rng(seed), []
    for _ in range(DRAWS + 1):
        found.append(statistics(columns.correlate(values * weights)))
        values = shuffle(rng)
    return _p_value(found)


def asymptotic_p_value(
    moments: Moments, unpenalized: np.ndarray, effective_rows: float, seed: int
) -> float:
    """The same test in the limit of many rows, where shuffled correlations are normal."""
    varies = moments.deviation[:-1] > 0
    kept, tested = np.flatnonzero(unpenalized & varies), np.flatnonzero(~unpenalized & varies)
    moments, count = moments.select(np.concatenate([kept, tested])), len(kept)
    gram = moments.covariance / np.outer(moments.deviation, moments.deviation)
    # The correlations of the columns with what the kept ones leave of y.
    slopes = np.linalg.pinv(gram[:count, :count], COLLINEAR, hermitian=True) @ gram[:count, -1]
    left = gram[:, -1] - gram[:, :count] @ slopes
    observed = left[:-1] * np.sqrt(effective_rows / max(left[-1], COLLINEAR))
    sizes, directions = np.linalg.eigh(gram[:-1, :-1])
    normal = np.random.default_rng(seed).standard_normal((DRAWS, len(sizes)))
    draws = (normal * np.sqrt(np.maximum(sizes, 0.0))) @ directions.T
    statistics = _statistics_given(gram[:-1, :count])
    return _p_value([statistics(row[None]) for row in [observed, *draws]])


def _statistics_given(gram: np.ndarray) -> Callable[[np.ndarray], tuple[float, float]]:
    """From (responses, columns) correlations to the two statistics, net of the kept columns.

    Those come first, and `gram` holds every column's correlation with them.
    """
    count = gram.shape[1]
    slopes = gram[count:] @ np.linalg.pinv(gram[:count], COLLINEAR, hermitian=True)
    left = 1 - np.sum(slopes * gram[count:], axis=1)
    precision = (left > COLLINEAR) / np.maximum(left, COLLINEAR)

    def statistics(correlations: np.ndarray) -> tuple[float, float]:
        squares = (correlations[:, count:] - correlations[:, :count] @ slopes.T) ** 2 * precision
        return squares.max(initial=0.0), squares.sum()

    return statistics


def _p_value(statistics: list[tuple[float, float]]) -> float:
    """The first pair was observed, and the others drawn."""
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
