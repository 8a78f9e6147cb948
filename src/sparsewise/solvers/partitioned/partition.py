"""What a worker does with one partition: check it, and reduce each fold of it to moments."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.sparse import issparse

from sparsewise._checks import describe_column
from sparsewise.data.checks import as_floats, as_matrix
from sparsewise.solvers.partitioned.moments import Moments, pool

# A partition is converted to float64 a slab at a time. Thin slabs would be slow to pool.
SLAB_NUMBERS, FEWEST_SLAB_ROWS = 2**19, 4096

ByFold = dict[int, Moments]
FoldAssigner = Callable[
    [int, Any], np.ndarray
]  # each row's fold, from the row count and the groups
Encoder = Callable[[Any], np.ndarray]  # from some rows of X to finite numbers


def as_numbers(rows: Any) -> np.ndarray:
    """Some rows of X as a dense and finite array."""
    names = getattr(rows, "columns", None)
    if names is not None and all(dtype.kind in "biuf" for dtype in set(rows.dtypes)):
        rows = rows.to_numpy(np.float64, na_value=np.nan)  # mixed types would make objects
    values = as_matrix(rows)[0]
    values = values.toarray() if issparse(values) else values
    if not np.isfinite(values).all():
        column = int(np.isfinite(values).all(axis=0).argmin())
        _check_finite(values[:, column], f"{describe_column(column, names)} of X")
    return values


def as_column(values: Any, name: str) -> np.ndarray:
    """A part of y or of the weights as floats, or of the groups as it is."""
    column = np.asarray(values) if name == "groups" else as_floats(values, name)
    if column.shape[1:] not in {(), (1,)} or not column.ndim:
        raise ValueError(f"{name} must have one value for each row of X, and so one column.")
    return column.ravel()


def summarize(
    encode: Encoder, assign: FoldAssigner | None, X: Any, vectors: dict[str, np.ndarray]
) -> ByFold:
    """The moments of the rows of positive weight in each fold."""
    count = X.shape[0]
    y, weights = _check_vectors(vectors, count)
    folds = assign(count, vectors.get("groups")) if assign else np.zeros(count, int)
    rows = X.tocsr() if issparse(X) else getattr(X, "iloc", X)
    by_fold: ByFold = {}
    start, step = 0, FEWEST_SLAB_ROWS
    while start < count:
        slab = slice(start, start + step)
        values = encode(rows[slab])
        by_fold = pool_folds(by_fold, _of_slab(values, y[slab], weights[slab], folds[slab]))
        start, step = slab.stop, max(SLAB_NUMBERS // values.shape[1], step)
    return by_fold


def _of_slab(X: np.ndarray, y: np.ndarray, weights: np.ndarray, folds: np.ndarray) -> ByFold:
    values = np.empty((len(X), X.shape[1] + 1))
    values[:, :-1], values[:, -1] = X, y
    by_fold = {}
    for fold in np.unique(folds[weights > 0]).tolist():
        chosen = (folds == fold) & (weights > 0)
        with np.errstate(over="ignore", invalid="ignore"):  # extreme columns are named afterwards
            by_fold[fold] = Moments.of(values if chosen.all() else values[chosen], weights[chosen])
    return by_fold


def pool_folds(*parts: ByFold) -> ByFold:
    """Pool some partitions' moments, fold by fold."""
    folds = sorted(set().union(*parts))
    return {fold: pool(part[fold] for part in parts if fold in part) for fold in folds}


def _check_vectors(vectors: dict[str, np.ndarray], count: int) -> tuple[np.ndarray, np.ndarray]:
    for name, values in vectors.items():
        if len(values) != count:
            raise ValueError(
                f"A partition of X has {count} rows, but that of {name} has {len(values)}. "
                "Take both from one Dask data frame, or partition them alike."
            )
    y, weights = vectors["y"], vectors.get("sample_weight", np.ones(count)).astype(np.float64)
    _check_finite(y, "y")
    _check_finite(weights, "sample_weight")
    if (weights < 0).any():
        raise ValueError("sample_weight is negative in some row; weights must be 0 or more.")
    return y, weights


def _check_finite(values: np.ndarray, name: str) -> None:
    if not np.isfinite(values).all():
        found = "NaN" if np.isnan(values).any() else "infinity"
        raise ValueError(f"There is {found} in {name}. Drop or impute such values first.")
