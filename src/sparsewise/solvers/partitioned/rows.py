"""A Dask X with its y, weights and groups, cut at the same rows and reduced to moments."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from dask import delayed

from sparsewise._checks import Names, check_size, describe_column, is_extreme
from sparsewise.data.checks import as_weights, column_names, is_dask
from sparsewise.solvers.partitioned import partition
from sparsewise.solvers.partitioned.columns import with_whole_rows
from sparsewise.solvers.partitioned.graphs import Reduction, reduction, run
from sparsewise.solvers.partitioned.moments import Moments, pool
from sparsewise.solvers.partitioned.partition import Encoder, FoldAssigner

MOST_COUNTED_GROUPS = 10_000


class _Input:
    """One argument's parts, and their lengths once those are known."""

    def __init__(self, values: Any, name: str) -> None:
        self.name, self.lengths = name, None
        if not is_dask(values):
            self.parts = [partition.as_column(values, name)]
            self.lengths = [len(self.parts[0])]
            return
        if not isinstance(getattr(values, "ndim", None), int) or not values.ndim:
            raise ValueError(f"{name} must be a Dask array or series, with a value for each row.")
        # Optimized apart, X and y would each run the steps that they share. That reads the data
        # twice, and after a shuffle or a merge may put their rows in different orders.
        if hasattr(values, "npartitions") and hasattr(values, "divisions"):
            self.parts = values.to_delayed(optimize_graph=False)
        else:
            self.parts = list(with_whole_rows(values).to_delayed(optimize_graph=False).flat)
            self.lengths = None if np.isnan(values.shape[0]) else list(values.chunks[0])
        if name != "X":
            self.parts = list(map(delayed(partial(partition.as_column, name=name)), self.parts))

    def is_cut_like(self, other: "_Input") -> bool:
        """Equally many parts of unknown lengths count as alike; each task checks that."""
        return len(self.parts) == len(other.parts) and self.lengths == other.lengths

    def cut(self, lengths: list[int]) -> list[Any]:
        """The same values in parts of these lengths."""
        assert self.lengths is not None
        if sum(self.lengths) != sum(lengths):
            raise ValueError(
                f"{self.name} must have one value for each row of X, {sum(lengths)} in all, "
                f"not {sum(self.lengths)}."
            )
        edges, parts = np.cumsum([0, *self.lengths]), []
        for start, stop in pairwise(np.cumsum([0, *lengths])):
            sources = np.flatnonzero((edges[:-1] < stop) & (edges[1:] > start))
            pieces = [self.parts[k][max(start - edges[k], 0) : stop - edges[k]] for k in sources]
            parts.append(delayed(np.concatenate)(pieces) if pieces else np.empty(0))
        return parts


class DaskRows:
    """Nothing is read but by `measure`, at most once, and by `summarize`."""

    def __init__(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> None:
        if y is None:
            raise ValueError("y is None; pass one value for each row of X.")
        if isinstance(sample_weight, Real):
            as_weights(sample_weight, 1)
            sample_weight = None

        self.names = column_names(X)
        given = {"y": y, "sample_weight": sample_weight, "groups": groups}
        self._X = _Input(X, "X")
        self._vectors = {name: _Input(v, name) for name, v in given.items() if v is not None}
        self.grouped, self._measured = groups is not None, False
        self._group_sizes: Counter | None = None

    @property
    def n_partitions(self) -> int:
        return len(self._X.parts)

    @property
    def lengths(self) -> list[int]:
        """The number of rows in each partition."""
        self.measure()
        assert self._X.lengths is not None
        return self._X.lengths

    @property
    def group_sizes(self) -> Counter | None:
        """The number of rows in each group, or None if there are too many groups to count."""
        self.measure()
        return self._group_sizes

    def measure(self, *also: Reduction) -> Sequence[Any]:
        """The first pass: find unknown lengths, count the groups, and compute `also`."""
        if self._measured:
            return ()
        unknown = [each for each in (self._X, *self._vectors.values()) if each.lengths is None]
        wanted = [reduction(_joined, list(map(delayed(_length), each.parts))) for each in unknown]
        if self.grouped:
            counts = list(map(delayed(_count_groups), self._vectors["groups"].parts))
            wanted.append(reduction(_add_counts, counts))
        results = run([*also, *wanted], "Surveying") if also or wanted else ()
        for each, lengths in zip(unknown, results[len(also) :], strict=False):
            each.lengths = lengths
        self._group_sizes, self._measured = results[-1] if self.grouped else None, True
        return results[: len(also)]

    def summarize(
        self,
        assigners: Sequence[FoldAssigner] | None = None,
        encode: Encoder = partition.as_numbers,
        names: Names = None,
    ) -> list[Moments]:
        """The second pass: the moments of each fold that has weight, given each part's assigner.

        `names` are those of the columns that `encode` makes, if it makes others than X has.
        """
        vectors = {name: self._aligned(each) for name, each in self._vectors.items()}
        leaves = [
            delayed(partial(partition.summarize, encode, assigners[k] if assigners else None))(
                part, {name: parts[k] for name, parts in vectors.items()}
            )
            for k, part in enumerate(self._X.parts)
        ]
        (by_fold,) = run([reduction(partition.pool_folds, leaves)], "Reading")
        if not by_fold:
            raise ValueError("X has no row of positive weight; pass at least one.")
        folds = [by_fold[fold] for fold in sorted(by_fold)]
        _check_sizes(pool(folds), self.names if names is None else names)
        return folds

    def _aligned(self, vector: _Input) -> list[Any]:
        return vector.parts if vector.is_cut_like(self._X) else vector.cut(self.lengths)


def _check_sizes(moments: Moments, names: Names) -> None:
    spreads = np.where(np.isfinite(moments.deviation), moments.deviation, 1e154)
    sizes = np.fmax(spreads, np.abs([moments.origin, moments.mean]).max(axis=0))
    check_size(sizes[-1], "y")
    for column in np.flatnonzero(is_extreme(sizes)).tolist():
        check_size(sizes[column], f"{describe_column(column, names)} of X")


def _length(part: Any) -> list[int]:
    return [part.shape[0]]


def _joined(*lists: list[int]) -> list[int]:
    return [length for lengths in lists for length in lengths]


def _count_groups(groups: np.ndarray) -> Counter | None:
    if pd.isna(groups).any():
        raise ValueError("Some row has no group. Give it one, or drop it.")
    counts = pd.Series(groups).value_counts(sort=False)
    return Counter(counts.to_dict()) if len(counts) <= MOST_COUNTED_GROUPS else None


def _add_counts(*parts: Counter | None) -> Counter | None:
    total: Counter = sum(filter(None, parts), Counter())
    return None if None in parts or len(total) > MOST_COUNTED_GROUPS else total
