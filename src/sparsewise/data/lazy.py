"""What a Dask table tells and does through its own methods, with nothing imported or computed."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from sparsewise._checks import Matrix

if TYPE_CHECKING:
    import pandas as pd

# Dask is an extra, so its classes cannot be named here.
DaskArray: TypeAlias = Any
DaskFrame: TypeAlias = Any  # or a series
DaskData: TypeAlias = DaskArray | DaskFrame

Block: TypeAlias = "Matrix | pd.DataFrame"
"""The rows of one partition."""

Predictions: TypeAlias = "np.ndarray | pd.Series | pd.DataFrame"


def is_dask_frame(values: DaskData) -> bool:
    """Whether this Dask collection is a data frame or a series, and so has an index."""
    return hasattr(values, "divisions")


def header_of(X: DaskData) -> Block:
    """An array or data frame with the columns of X, and no rows."""
    import pandas as pd

    two_dimensional = isinstance(getattr(X, "ndim", None), int) and X.ndim == 2
    if two_dimensional and is_dask_frame(X):
        return pd.DataFrame(columns=X.columns, dtype=float)
    if not two_dimensional or np.isnan(X.shape[1]):
        raise ValueError(
            "X must be a Dask data frame, or a Dask array of two dimensions whose number of "
            "columns is known. Reshape it, or call X.compute_chunk_sizes()."
        )
    return np.empty((0, X.shape[1]))


def no_rows(X: DaskFrame) -> "pd.DataFrame":
    """An empty pandas frame with the kind of index that X has."""
    return X._meta  # which Dask documents for those who extend it


def with_whole_rows(X: DaskArray) -> DaskArray:
    """A Dask array with one chunk across."""
    return X.rechunk({1: -1}, method="tasks") if X.ndim == 2 and X.numblocks[1] > 1 else X


def map_rows(X: DaskData, predict: Callable[[Block], np.ndarray], empty: np.ndarray) -> DaskData:
    """`predict` for each partition, lazily: an array for an array, and else a series or frame.

    `empty` is the result for no rows.
    """
    work = partial(predict_block, predict, empty)
    if is_dask_frame(X):
        return X.map_partitions(work, meta=work(no_rows(X)), enforce_metadata=False)
    X = with_whole_rows(X)
    if empty.ndim == 1:
        return X.map_blocks(work, drop_axis=1, meta=empty)
    return X.map_blocks(work, chunks=(X.chunks[0], empty.shape[1:]), meta=empty)


def predict_block(
    predict: Callable[[Block], np.ndarray], empty: np.ndarray, rows: Block
) -> Predictions:
    """For a data frame, the predictions have its index."""
    import pandas as pd

    found = predict(rows) if rows.shape[0] else empty
    if not isinstance(rows, pd.DataFrame):
        return found
    return pd.Series(found, rows.index) if found.ndim == 1 else pd.DataFrame(found, rows.index)
