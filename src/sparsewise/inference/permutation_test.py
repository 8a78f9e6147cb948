"""A test that no penalized column matters.

Among many columns of noise, some happen to follow the target through all the rows, and so in every
fold: cross-validation alone is fooled by them. Shuffling the target measures that luck.

The statistic is the most extreme of the largest squared score, their sum and, with few columns,
their joint score. So one strong column counts, as do many weak ones and those that act together.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import ndtri
from scipy.stats import rankdata

from sparsewise.data.dataset import Dataset
from sparsewise.data.moments import Moments
from sparsewise.design.base import Columns

DRAWS = 999  # so that the least p-value is 0.001
COLLINEAR = 1e-10  # the share of its variance that the unpenalized columns leave of a copy
MOST_JOINT = 300  # columns; the joint score costs their cube
ROWS_PER_JOINT = 3  # for each column; with fewer, the joint score is mostly noise
NUMBERS_AT_ONCE = 2**20
MOST_SHUFFLED_ROWS = 100_000  # with more, the normal limit serves
MOST_FOR_LIMIT = 2000  # columns, since it needs the root of their Gram matrix
LARGE = 3e7  # cells times responses, beyond which all the draws would take seconds
FEWER_DRAWS = 199
SPARSE_COST = 20  # dense cells that a product passes in the time of one stored value


class NullTest(NamedTuple):
    """The result of the test that no penalized column matters."""

    p_value: float
    shuffles: int  # 0 if their normal limit was used
    has_screens: bool = False  # whether the screens for curves and pairs have a share in it


def permutation_p_value(
    data: Dataset,
    residuals: np.ndarray,
    unpenalized: np.ndarray,
    by_ranks: bool,
    seed: int = 0,
    draws: int = DRAWS,
) -> NullTest:
    """The share of shuffles in which the columns follow the null model's residuals as closely.

    `residuals` is (rows, responses), and `unpenalized` a mask of the columns in the null model.
    `by_ranks` takes their normal scores, which neither skew nor an outlier upsets.
    """
    if not data.weights.all():
        rows = np.flatnonzero(data.weights)
        data, residuals = data.take(rows), residuals[rows]
    design = data.design(centre=True, standardize=True)
    weights = data.weights
    kept = np.flatnonzero(unpenalized & (design.norms > 0))
    tested = np.flatnonzero(~unpenalized & (design.norms > 0))
    columns = design.take(np.concatenate([kept, tested]))
    width = len(kept) + len(tested)
    in_limit = len(weights) > MOST_SHUFFLED_ROWS and width <= MOST_FOR_LIMIT and data.groups is None
    needed = width if in_limit or _allows_joint(width, len(weights)) else len(kept)
    gram = columns.gram(weights, slice(needed)) if needed else np.empty((width, 0))
    statistics = _statistics_given(gram, len(kept))
    spreads = _spreads(columns, residuals, weights)
    values = residuals.T / spreads
    if by_ranks:
        values = ndtri(rankdata(values, axis=1) / (len(weights) + 1))
    values = values - values.mean(axis=1, keepdims=True)
    values /= np.maximum(values.std(axis=1, keepdims=True), 1e-300)

    def correlations(batch: np.ndarray) -> np.ndarray:
        products = columns.correlate(batch.reshape(-1, len(weights)) * (weights * spreads))
        return products.reshape(len(batch), len(values), width)

    observed = correlations(values[None])
    rng = np.random.default_rng(seed)
    if in_limit:
        between = np.atleast_2d(np.cov(values)) * np.sum((weights * spreads) ** 2)
        return _normal_limit(observed, between, gram, statistics, rng, draws)
    cells = data.X.size * (SPARSE_COST if sparse.issparse(data.X) else 1)
    if cells * len(values) > LARGE:
        draws = min(draws, FEWER_DRAWS)
    shuffle = _shuffler(values, data.groups)
    step = max(NUMBERS_AT_ONCE // len(values) // max(len(weights), width), 1)
    batches = (shuffle(rng, min(step, draws - done)) for done in range(0, draws, step))
    drawn = [statistics(correlations(batch)) for batch in batches]
    return NullTest(_p_value(np.vstack([statistics(observed), *drawn])), draws)


def _normal_limit(
    observed: np.ndarray,
    between: np.ndarray,
    gram: np.ndarray,
    statistics: Callable[[np.ndarray], np.ndarray],
    rng: np.random.Generator,
    draws: int,
) -> NullTest:
    """Shuffled correlations covary as the columns do, and as `between` says of the responses."""
    drawn = _root(between) @ rng.standard_normal((draws, *observed.shape[1:])) @ _root(gram).T
    return NullTest(_p_value(statistics(np.concatenate([observed, drawn]))), 0)


def _root(covariance: np.ndarray) -> np.ndarray:
    sizes, directions = np.linalg.eigh(covariance)
    return directions * np.sqrt(np.maximum(sizes, 0.0))


def _spreads(columns: Columns, residuals: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each row's noise, as a power of its weight: -1/2 for a mean of so many, and 0 in a survey."""
    logs = np.log(weights) - np.log(weights).mean()
    if np.ptp(logs) < 1e-9 or not residuals.any():
        return np.ones(len(weights))
    # A real effect would pass for noise in the heavy rows, so the strongest column is taken out.
    slopes = columns.correlate(residuals.T * weights)
    strongest = np.abs(slopes) == np.abs(slopes).max(axis=1, keepdims=True, initial=0.0)
    strongest &= strongest.cumsum(axis=1) == 1
    squares = ((residuals.T - columns.combine(slopes * strongest)) ** 2).sum(axis=0) + 1e-300
    sizes = np.log(squares + 1e-3 * np.median(squares))
    power = -(logs @ sizes) / (logs @ logs)
    error = sizes.std() / np.sqrt(logs @ logs)
    # Too high a power finds signal in noise. So it is 1 if the rows agree, or else a low bound.
    of_means = power > max(1 - 3 * error, 0.5, 2 * error)
    return np.exp(-logs / 2 * (1.0 if of_means else np.clip(power - 3 * error, 0, 1)))


def _allows_joint(n_columns: int, n_rows: float) -> bool:
    return n_columns <= min(MOST_JOINT, n_rows / ROWS_PER_JOINT)


def asymptotic_p_value(
    moments: Moments, unpenalized: np.ndarray, effective_rows: float, seed: int = 0
) -> NullTest:
    """The same test in the limit of many rows, where shuffled correlations are normal."""
    varies = moments.deviation[:-1] > 0
    kept = np.flatnonzero(unpenalized & varies)
    moments = moments.select(np.concatenate([kept, np.flatnonzero(~unpenalized & varies)]))
    count = len(kept)
    gram = moments.covariance / np.outer(moments.deviation, moments.deviation)
    # The correlations of the columns with what the kept ones leave of y.
    slopes = np.linalg.pinv(gram[:count, :count], COLLINEAR, hermitian=True) @ gram[:count, -1]
    left = gram[:, -1] - gram[:, :count] @ slopes
    observed = left[:-1] * np.sqrt(effective_rows / max(left[-1], COLLINEAR))
    needed = len(observed) if _allows_joint(len(observed), effective_rows) else count
    statistics = _statistics_given(gram[:-1, :needed], count)
    rng = np.random.default_rng(seed)
    return _normal_limit(observed[None, None], np.eye(1), gram[:-1, :-1], statistics, rng, DRAWS)


def _statistics_given(gram: np.ndarray, count: int) -> Callable[[np.ndarray], np.ndarray]:
    """From (draws, responses, columns) correlations to statistics, net of `count` kept columns.

    Those come first. `gram` holds every column's correlation with them, or with all columns.
    """
    slopes = gram[count:, :count] @ np.linalg.pinv(gram[:count, :count], COLLINEAR, hermitian=True)
    left = 1 - np.sum(slopes * gram[count:, :count], axis=1)
    precision = (left > COLLINEAR) / np.maximum(left, COLLINEAR)
    whitening = None
    if gram.shape[1] > count:
        sizes, directions = np.linalg.eigh(gram[count:, count:] - slopes @ gram[:count, count:])
        whitening = directions[:, sizes > COLLINEAR] / np.sqrt(sizes[sizes > COLLINEAR])

    def statistics(correlations: np.ndarray) -> np.ndarray:
        own = correlations[..., count:] - correlations[..., :count] @ slopes.T
        squares = own**2 * precision
        found = [squares.max(axis=(1, 2), initial=0.0), squares.sum(axis=(1, 2))]
        joint = [] if whitening is None else [((own @ whitening) ** 2).sum(axis=(1, 2))]
        return np.column_stack(found + joint)

    return statistics


def _p_value(statistics: np.ndarray) -> float:
    """The first row was observed, and the others drawn. Rounding must not break a tie."""
    rounded = np.round(statistics / np.maximum(statistics.max(axis=0), 1e-300), 10)
    extremity = rankdata(-rounded, method="max", axis=0).min(axis=1)
    return float(np.mean(extremity <= extremity[0]))


def _shuffler(
    values: np.ndarray, groups: np.ndarray | None
) -> Callable[[np.random.Generator, int], np.ndarray]:
    """Shuffles that keep a group's rows alike: means move between groups, the rest within one."""
    count = values.shape[1]
    if groups is None:
        return lambda rng, draws: np.array(
            [values[:, rng.permutation(count)] for _ in range(draws)]
        )
    _, codes, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    means = np.array([np.bincount(codes, row) for row in values]) / sizes
    rest = values - means[:, codes]
    by_group = np.argsort(codes, kind="stable")

    def spreads(means: np.ndarray) -> np.ndarray:
        """Of a score, if a column varies freely within the groups, and if it does not at all."""
        squares = (means - (means @ sizes / count)[:, None]) ** 2
        return np.sqrt([squares @ sizes, squares @ sizes**2.0])

    observed = spreads(means)

    def shuffle(rng: np.random.Generator) -> np.ndarray:
        # Where the large groups have the extreme means, a shuffle would calm the scores.
        moved = means[:, rng.permutation(len(sizes))]
        moved *= (observed / np.maximum(spreads(moved), 1e-300)).max(axis=0)[:, None]
        shuffled = moved[:, codes]
        shuffled[:, by_group] += rest[:, np.argsort(codes + rng.random(count))]
        return shuffled

    return lambda rng, draws: np.array([shuffle(rng) for _ in range(draws)])
