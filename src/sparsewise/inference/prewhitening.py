"""Take out of rows in time order what their past predicts, so that they can be shuffled.

Unrelated series that wander both look related. Their surprises from one time to the next do not.
"""

import numpy as np
from scipy import sparse

from sparsewise.data.dataset import Dataset

MOST_LAGS = 4  # each costs a row of every series
TIMES_PER_LAG = 25  # with fewer, a further slope is mostly noise


def prewhitened(
    data: Dataset, residuals: np.ndarray, times: np.ndarray
) -> tuple[Dataset, np.ndarray]:
    """Filter the columns and the residuals by the latter's autoregression, within any groups."""
    series = 0 * times if data.groups is None else np.unique(data.groups, return_inverse=True)[1]
    cells, codes, sizes = np.unique(
        [series, times], axis=1, return_inverse=True, return_counts=True
    )
    order = int(np.clip(len(sizes) / (series.max() + 1) // TIMES_PER_LAG, 1, MOST_LAGS))
    rows = np.flatnonzero((codes >= order) & (cells[0, codes - order] == series))
    if len(rows) < 3:
        raise ValueError(
            "--time has too few different values, within any group, to follow an order."
        )
    every = np.arange(len(codes))
    means = sparse.csr_array((1 / sizes[codes], (codes, every)))  # of the rows at each time

    def lagged(values: np.ndarray) -> list[np.ndarray]:
        return [(means @ values)[codes[rows] - lag] for lag in range(1, order + 1)]

    past = np.column_stack([part.ravel() for part in lagged(residuals)])
    slopes = np.linalg.lstsq(past, residuals[rows].ravel(), rcond=None)[0]
    X, left = (
        values[rows] - sum(slope * part for slope, part in zip(slopes, lagged(values), strict=True))
        for values in (data.X, residuals)
    )
    groups = None if sizes.max() == 1 else codes[rows]
    weights = data.weights[rows] / data.weights[rows].sum()
    return Dataset(X, data.y[rows], weights, groups=groups), left
