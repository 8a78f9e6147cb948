"""Squared loss on Dask data: reduce the rows to their moments, and trace the path from those."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sparsewise.solvers.partitioned.rows import DaskRows


def dask_rows(X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> "DaskRows":
    """The door to the modules that import Dask."""
    from sparsewise.solvers.partitioned.rows import DaskRows

    return DaskRows(X, y, sample_weight, groups)
