"""A Dask X with its y, weights, groups and offset, cut at the same rows, and passes over them."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any
from uuid import uuid4

import numpy as np
import pandas as pd
from dask import delayed
from dask.utils import funcname

from sparsewise._checks import Names, check_size, describe_column, is_extreme
from sparsewise.data.checks import as_offset, as_weights, column_names
from sparsewise.data.moments import Moments, pool
from sparsewise.distributed import pairing, partition
from sparsewise.distributed.arguments import Argument
from sparsewise.distributed.graphs import Reduction, reduction, run
from sparsewise.distributed.pairing import Pairing
from sparsewise.distributed.partition import FoldAssigner, Partition, Reader, joined
from sparsewise.distributed.row_order import joined_index

MOST_COUNTED_GROUPS = 10_000


class DaskRows:
    """Nothing is read but by `measure`, at most once, and by `reduce`.

    With `labelled`, y holds classes. `reader` and `assigners` tell every pass how to read a
    partition, and which fold each of its rows is in.
    """

    def __init__(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        offset: Any = None,
        exposure: Any = None,
        labelled: bool = False,
    ) -> None:
        if isinstance(sample_weight, Real):
            as_weights(sample_weight, 1)
            sample_weight = None
        given = {"y": y, "sample_weight": sample_weight, "groups": groups}
        given |= {"offset": offset, "exposure": exposure}
        constants = {n: given.pop(n) for n in ("offset", "exposure") if isinstance(given[n], Real)}
        as_offset(constants.get("offset"), constants.get("exposure"), 1)

        self.names, self.reader = column_names(X), Reader(constants=constants)
        self.assigners: Sequence[FoldAssigner] | None = None
        self.grouped, self._measured = groups is not None, False
        self._group_sizes: Counter | None = None
        self._X = Argument(X, None)
        self._vectors = {
            name: Argument(values, name, name == "groups" or (labelled and name == "y"))
            for name, values in given.items()
            if values is not None
        }
        self._pairings = {name: self._pair(name, each) for name, each in self._vectors.items()}
        lazy = [self._X, *(each for each in self._vectors.values() if each.order)]
        if Pairing.PARTITION in self._pairings.values():
            for each in lazy:
                each.optimize()
        self._parts: dict[str, list[Any]] | None = None

    def _pair(self, name: str, vector: Argument) -> Pairing:
        assert self._X.order is not None
        if vector.order is None:
            return pairing.pair_in_memory(self._X.order, vector.values, name)
        return pairing.pair_lazy(self._X.order, vector.order, name)

    def read_with(self, **changes: Any) -> None:
        self.reader = replace(self.reader, **changes)

    @property
    def has_offset(self) -> bool:
        return bool(self.reader.constants or {"offset", "exposure"} & self._vectors.keys())

    @property
    def is_weighted(self) -> bool:
        return "sample_weight" in self._vectors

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
        wanted = [reduction(joined, list(map(delayed(_length), each.parts))) for each in unknown]
        if self._by_labels and self._X.order and self._X.order.has_index:
            wanted.append(reduction(_joined_index, self._X.indexes))
        if self.grouped:
            counts = list(map(delayed(_count_groups), self._vectors["groups"].parts))
            wanted.append(reduction(_add_counts, counts))
        results = run([*also, *wanted], "Surveying") if also or wanted else ()
        for each, lengths in zip(unknown, results[len(also) :], strict=False):
            each.lengths = lengths
        self._group_sizes, self._measured = results[-1] if self.grouped else None, True
        self._reorder(results[len(also) + len(unknown) :])
        return results[: len(also)]

    @property
    def _by_labels(self) -> dict[str, Argument]:
        """The arguments in memory that their index matches to the rows."""
        in_memory = {name: each for name, each in self._vectors.items() if each.order is None}
        return {n: each for n, each in in_memory.items() if self._pairings[n] is Pairing.INDEX}

    def _reorder(self, found: Sequence[Any]) -> None:
        order = self._X.order
        assert order is not None
        for name, each in self._by_labels.items():
            index = found[0] if order.has_index else order.indexes[0]
            places = pairing.places_of_rows(order, index, each.values.index, name)
            each.parts = [each.parts[0][places]]

    def _aligned(self, name: str) -> list[Any]:
        X, vector, how = self._X, self._vectors[name], self._pairings[name]
        if how is not Pairing.POSITION and (vector.order is None or not vector.is_cut_like(X)):
            self.measure()
        if how is Pairing.PARTITION and not vector.is_cut_like(X):
            raise pairing.unmatched(name, pairing.SHUFFLED)

        def cut(parts: list[Any]) -> list[Any]:
            return parts if vector.is_cut_like(X) else vector.cut(parts, self.lengths)

        if how is not Pairing.INDEX or vector.order is None or X.order is None:
            return cut(vector.parts)
        why = pairing.SORTED if X.order.unsorted or vector.order.unsorted else pairing.SHUFFLED
        match = delayed(partial(pairing.by_index, name, why))
        return list(map(match, X.parts, cut(vector.parts), cut(vector.indexes)))

    def tasks(self, work: Callable[[Partition], Any], with_X: bool = True) -> list[Any]:
        """`work` for each partition, delayed."""
        if self._parts is None:
            self._parts = {name: self._aligned(name) for name in self._vectors}
        # As a node of its own, what the work carries goes to each worker once.
        sent = delayed(partial(partition.work_on, work, self.reader), traverse=False)
        name = f"{funcname(work).strip('_')}-{uuid4().hex}"
        return [
            delayed(_call)(
                sent,
                self.assigners[k] if self.assigners else None,
                part if with_X else None,
                {key: parts[k] for key, parts in self._parts.items()},
                k,
                dask_key_name=(name, k),
            )
            for k, part in enumerate(self._X.parts)
        ]

    def reduce(
        self,
        work: Callable[[Partition], Any],
        combine: Callable[..., Any],
        label: str = "Reading",
        with_X: bool = True,
    ) -> Any:
        """One pass."""
        return run([reduction(combine, self.tasks(work, with_X))], label)[0]

    def summarize(self, names: Names = None) -> list[Moments]:
        """A pass for the moments of each fold that has weight.

        `names` are those of the columns that the reader makes, if it makes others than X has.
        """
        by_fold = self.reduce(partition.summarize, partition.pool_folds)
        return self.checked(by_fold, names)

    def checked(self, by_fold: partition.ByFold, names: Names = None) -> list[Moments]:
        if not by_fold:
            raise ValueError("X has no row of positive weight; pass at least one.")
        folds = [by_fold[fold] for fold in sorted(by_fold)]
        _check_sizes(pool(folds), self.names if names is None else names)
        return folds


def _call(function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*arguments)


def _joined_index(*indexes: pd.Index) -> pd.Index:
    return joined_index(list(indexes))


def _check_sizes(moments: Moments, names: Names) -> None:
    spreads = np.where(np.isfinite(moments.deviation), moments.deviation, 1e154)
    sizes = np.fmax(spreads, np.abs([moments.origin, moments.mean]).max(axis=0))
    check_size(sizes[-1], "y")
    for column in np.flatnonzero(is_extreme(sizes)).tolist():
        check_size(sizes[column], f"{describe_column(column, names)} of X")


def _length(part: Any) -> list[int]:
    return [part.shape[0]]


def _count_groups(groups: np.ndarray) -> Counter | None:
    if pd.isna(groups).any():
        raise ValueError("Some row has no group. Give it one, or drop it.")
    counts = pd.Series(groups).value_counts(sort=False)
    return Counter(counts.to_dict()) if len(counts) <= MOST_COUNTED_GROUPS else None


def _add_counts(*parts: Counter | None) -> Counter | None:
    total: Counter = sum(filter(None, parts), Counter())
    return None if None in parts or len(total) > MOST_COUNTED_GROUPS else total
