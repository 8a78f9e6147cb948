"""Dask data after the pass that every loss starts with: each fold's moments, and a sample."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from sparsewise._checks import Names
from sparsewise.data.dataset import Dataset
from sparsewise.data.moments import Moments, pool
from sparsewise.distributed import partition
from sparsewise.distributed.partition import ByFold, Partition

if TYPE_CHECKING:
    from sparsewise.distributed.rows import DaskRows

Found = tuple[ByFold, list[tuple[np.ndarray, ...]]]


@dataclass(frozen=True)
class Gaps:
    """How the variables arise from the columns that are read. Here they are those columns."""

    def names_of_columns(self, names: Names) -> Names:
        return names

    def fill(self, moments: Moments, training: Moments) -> Moments:
        return moments

    def expansion(self, training: Moments) -> Any:
        """The sparse matrix that takes the variables' coefficients to the columns'."""
        return sparse.eye_array(training.n_columns, format="csr")


@dataclass(frozen=True, eq=False)
class Surveyed:
    rows: "DaskRows"
    by_fold: ByFold  # in which y is -1 or 1 for classes
    picked: list[tuple[np.ndarray, ...]]  # from each partition: a slab's fields, and any groups
    gaps: Gaps
    names: Names

    @classmethod
    def of(
        cls, rows: "DaskRows", choose: Callable[[int], np.ndarray], names: Names, gaps: Gaps
    ) -> "Surveyed":
        """`choose` gives the sample's positions among so many rows."""
        edges = np.cumsum([0, *rows.lengths])
        work = partial(summarize, choose(int(edges[-1])), edges)
        by_fold, picked = rows.reduce(work, _combine)
        rows.checked(by_fold, gaps.names_of_columns(names))
        return cls(rows, by_fold, picked, gaps, names)

    def pooled(self, left_out: int | None = None) -> Moments:
        """The moments of the columns that are read, without one fold."""
        return pool(part for fold, part in self.by_fold.items() if fold != left_out)

    @cached_property
    def whole(self) -> Moments:
        return self.gaps.fill(pooled := self.pooled(), pooled)

    @cached_property
    def sample(self) -> Dataset:
        """Its weights sum to 1, or are all 0."""
        X, y, weights, offset, *groups = map(np.concatenate, zip(*self.picked, strict=True))
        self.picked.clear()
        X = X if X.shape[1] == self.whole.n_columns else X @ self.gaps.expansion(self.pooled())
        others: dict[str, Any] = {"offset": offset if self.rows.has_offset else None}
        others["groups"] = groups[0] if groups else None
        return Dataset(X, y, weights / (weights.sum() or 1.0), self.names, **others)

    @property
    def is_all_sampled(self) -> bool:
        return len(self.sample.y) == sum(self.rows.lengths)

    @property
    def is_small(self) -> bool:
        """Whether the sample can stand for the table, so that no further pass is needed."""
        has_gaps = next(iter(self.by_fold.values())).n_columns != self.whole.n_columns
        return self.is_all_sampled and not has_gaps


def summarize(positions: np.ndarray, edges: np.ndarray, part: Partition) -> Found:
    start, stop = edges[part.number : part.number + 2]
    if len(part) != stop - start:
        raise ValueError(partition.CHANGED)
    rows = positions[(positions >= start) & (positions < stop)] - start
    return partition.summarize(part), partition.gather(part, rows)


def _combine(*parts: Found) -> Found:
    by_fold, picked = zip(*parts, strict=True)
    return partition.pool_folds(*by_fold), partition.joined(*picked)
