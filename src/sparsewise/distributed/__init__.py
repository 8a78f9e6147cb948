"""Dask data: passes that reduce its rows to moments, or to a loss's gradients and Hessians."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sparsewise.distributed.rows import DaskRows


def dask_rows(X: Any, y: Any, *others: Any, **named: Any) -> "DaskRows":
    """The door to the modules that import Dask."""
    from sparsewise.distributed.rows import DaskRows

    if y is None:
        raise ValueError("y is None; pass one value for each row of X.")
    return DaskRows(X, y, *others, **named)
