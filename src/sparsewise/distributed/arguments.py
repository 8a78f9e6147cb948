"""X, y or another argument as a list of parts, which can be cut again at the rows of X."""

from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from dask import delayed

from sparsewise.data.checks import is_dask
from sparsewise.distributed.columns import with_whole_rows
from sparsewise.distributed.partition import as_column
from sparsewise.distributed.row_order import RowOrder, has_index, repeatable_parts


class Argument:
    """The `parts`, their `lengths` once those are known, and for Dask data the rows' `order`.

    A `name` of None is X. With `labels` the values need not be numbers.
    """

    def __init__(self, values: Any, name: str | None, labels: bool = False) -> None:
        self.values, self.name = values, name
        self.order: RowOrder | None = None
        self.lengths: list[int] | None = None
        convert = partial(as_column, name=name or "X", labels=labels)
        if not is_dask(values):
            self.parts = [convert(values)]
            self.lengths = [len(self.parts[0])]
            return
        if not isinstance(getattr(values, "ndim", None), int) or not values.ndim:
            raise ValueError(f"{name} must be a Dask array or series, with a value for each row.")
        self.order, self._convert = RowOrder(values), convert
        if not has_index(values):
            values = with_whole_rows(values)
            self.lengths = None if np.isnan(values.shape[0]) else list(values.chunks[0])
        # Optimized apart, X and y would each run the steps that they share. That reads the data
        # twice, and after a shuffle or a merge may put their rows in different orders.
        self._set_parts(values)

    def _set_parts(self, values: Any) -> None:
        if self.order is not None and self.order.on_disk:
            self._whole_parts = repeatable_parts(values)
        else:
            parts = values.to_delayed(optimize_graph=False)
            self._whole_parts = parts if has_index(values) else list(parts.flat)
        self.parts = self._whole_parts
        if self.name is not None:
            self.parts = list(map(delayed(self._convert), self.parts))

    def optimize(self) -> None:
        """Take the steps that `.values` took, to meet an array that was made by it."""
        if has_index(self.values):
            self._set_parts(self.values.optimize())

    @property
    def indexes(self) -> list[Any]:
        return list(map(delayed(_index), self._whole_parts))

    def is_cut_like(self, other: "Argument") -> bool:
        """Equally many parts of unknown lengths count as alike; each task checks that."""
        return len(self.parts) == len(other.parts) and self.lengths == other.lengths

    def cut(self, parts: list[Any], lengths: list[int]) -> list[Any]:
        """This argument's parts, or its indexes, in parts of these lengths."""
        assert self.lengths is not None
        if sum(self.lengths) != sum(lengths):
            raise ValueError(
                f"{self.name} must have one value for each row of X, {sum(lengths)} in all, "
                f"not {sum(self.lengths)}."
            )
        edges, recut = np.cumsum([0, *self.lengths]), []
        for start, stop in pairwise(np.cumsum([0, *lengths])):
            sources = np.flatnonzero((edges[:-1] < stop) & (edges[1:] > start))
            pieces = [parts[k][max(start - edges[k], 0) : stop - edges[k]] for k in sources]
            recut.append(delayed(np.concatenate)(pieces) if pieces else np.empty(0))
        return recut


def _index(part: Any) -> pd.Index:
    return part if isinstance(part, pd.Index) else part.index
