"""What can be known and done without computing anything: X's columns, their limit, predictions."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from sparsewise.solvers.partitioned.partition import as_numbers

# A task holds a covariance matrix for each fold: at these limits 200 MB each, and 2 GB in all.
MOST_COLUMNS, MOST_NUMBERS = 5_000, 250_000_000


def header_of(X: Any) -> Any:
    """An array or data frame with the columns of X, and no rows."""
    two_dimensional = isinstance(getattr(X, "ndim", None), int) and X.ndim == 2
    if two_dimensional and hasattr(X, "columns"):
        return pd.DataFrame(columns=X.columns, dtype=float)
    if not two_dimensional or np.isnan(X.shape[1]):
        raise ValueError(
            "X must be a Dask data frame, or a Dask array of two dimensions whose number of "
            "columns is known. Reshape it, or call X.compute_chunk_sizes()."
        )
    return np.empty((0, X.shape[1]))


def check_width(columns: int, folds: int = 1) -> None:
    """Refuse a table whose moments would not fit in memory."""
    if not columns:
        raise ValueError("X has no columns; pass at least one.")
    if columns > MOST_COLUMNS:
        raise ValueError(
            f"There are {columns:,} columns, and partitioned data may have {MOST_COLUMNS:,}. "
            "Drop some, or fit in memory, where there is no such limit."
        )
    if folds * columns**2 > MOST_NUMBERS:
        raise ValueError(
            f"With {columns:,} columns, partitioned data may have {MOST_NUMBERS // columns**2} "
            f"folds, not {folds}. Use fewer."
        )


def with_whole_rows(X: Any) -> Any:
    """A Dask array with one chunk across."""
    return X.rechunk({1: -1}, method="tasks") if X.ndim == 2 and X.numblocks[1] > 1 else X


def predict_on_dask(X: Any, coef: np.ndarray, intercept: float) -> Any:
    """A series for a data frame, an array for an array. The caller has checked the columns."""
    predict = partial(_predict, coef.copy(), intercept)
    if hasattr(X, "columns"):
        return X.map_partitions(predict, meta=(None, np.float64))
    return with_whole_rows(X).map_blocks(predict, drop_axis=1, meta=np.empty(0))


def _predict(coef: np.ndarray, intercept: float, rows: Any) -> Any:
    fitted = as_numbers(rows) @ coef + intercept if rows.shape[0] else np.empty(0)
    return pd.Series(fitted, rows.index) if hasattr(rows, "columns") else fitted
