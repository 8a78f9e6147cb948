"""What can be known and done without computing anything: X's columns, their limit, predictions."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from sparsewise.distributed.partition import Partition, as_numbers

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
    """The linear predictor. The caller has checked the columns."""
    return on_partitions(X, partial(_predict, coef.copy(), intercept), np.empty(0), {})


def _predict(coef: np.ndarray, intercept: float, rows: Any) -> np.ndarray:
    return as_numbers(rows) @ coef + intercept if rows.shape[0] else np.empty(0)


def on_partitions(
    X: Any, predict: Callable[..., np.ndarray], example: np.ndarray, inputs: dict[str, Any]
) -> Any:
    """`predict(rows, **inputs)`, lazily: an array for an array, and else a series or data frame.

    `example` is the result for no rows, and `inputs` has any offset and exposure.
    """
    predict, is_frame = partial(_like_rows, predict), hasattr(X, "columns")
    meta = _like_rows(lambda rows: example, X._meta) if is_frame else example
    if all(values is None for values in inputs.values()):
        if is_frame:
            return X.map_partitions(predict, meta=meta, enforce_metadata=False)
        X = with_whole_rows(X)
        if example.ndim == 1:
            return X.map_blocks(predict, drop_axis=1, meta=meta)
        return X.map_blocks(predict, chunks=(X.chunks[0], example.shape[1:]), meta=meta)
    import dask.array as da
    import dask.dataframe as dd

    from sparsewise.distributed.rows import DaskRows

    parts = DaskRows(X, None, **inputs).tasks(partial(_with_inputs, predict))
    if is_frame:
        return dd.from_delayed(parts, meta, X.divisions, verify_meta=False)
    pairs = zip(parts, X.chunks[0], strict=True)
    blocks = [da.from_delayed(part, (n, *example.shape[1:]), meta=meta) for part, n in pairs]
    return da.concatenate(blocks, allow_unknown_chunksizes=True)


def _like_rows(predict: Callable[..., np.ndarray], rows: Any, **inputs: Any) -> Any:
    found = predict(rows, **inputs)
    if not hasattr(rows, "columns"):
        return found
    return (pd.Series if found.ndim == 1 else pd.DataFrame)(found, rows.index)


def _with_inputs(predict: Callable[..., Any], part: Partition) -> Any:
    return predict(part.X, **part.inputs)
