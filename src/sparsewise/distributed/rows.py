"""A Dask X with its y, weights, groups and offset, cut at the same rows, and passes over them."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import pairwise
from numbers import Real
from typing import Any, TypeAlias, TypeVar
from uuid import uuid4

import dask
import numpy as np
import pandas as pd
from dask import delayed
from dask.delayed import Delayed
from dask.utils import funcname, get_default_shuffle_method
from numpy.typing import ArrayLike

from sparsewise._checks import Names, check_size, describe_column, is_extreme
from sparsewise.data.checks import as_offset, as_weights, column_names, is_dask
from sparsewise.data.lazy import Block, DaskData, is_dask_frame, with_whole_rows
from sparsewise.data.moments import Moments, pool
from sparsewise.distributed import partition
from sparsewise.distributed.graphs import Reduction, reduction, run
from sparsewise.distributed.pairing import Pairing, RowOrder, pair, places
from sparsewise.distributed.partition import FoldAssigner, Partition, Reader, as_column, joined

# Their sizes travel to this process. More groups are dealt to the folds by a hash.
MOST_COUNTED_GROUPS = 10_000

REORDERED = (
    "The rows of X came in another order in each pass, as they do after a shuffle on disk, and so "
    "cannot be kept in their folds. Persist the data whole, or save it and fit from the files."
)

Vector: TypeAlias = ArrayLike | DaskData
"""A value for each row."""

GroupSizes: TypeAlias = Counter[Hashable] | None  # None if there are too many to count
Result = TypeVar("Result")


def check_given(y: Vector | None) -> None:
    if y is None:
        raise ValueError("y is None; pass one value for each row of X.")


class _Argument:
    """X, y or another argument as `blocks` of rows, with their `lengths` once those are known."""

    def __init__(self, values: Vector, name: str) -> None:
        self.name = name
        self.is_lazy = is_dask(values)
        if self.is_lazy and not (isinstance(np.ndim(values), int) and np.ndim(values)):
            raise ValueError(f"{name} must be a Dask array or series, with a value for each row.")
        self.order = RowOrder.of(values)
        self.blocks: list[Delayed] = []
        self.lengths: list[int] | None = None
        if self.is_lazy:
            self._take_blocks(values)

    def _take_blocks(self, values: DaskData) -> None:
        # Nothing is optimized: X and y would then each run the steps that they share, which reads
        # the data twice, and may put their rows in different orders.
        if not is_dask_frame(values):
            values = with_whole_rows(values)
            self.blocks = list(values.to_delayed(optimize_graph=False).flat)
            self.lengths = None if np.isnan(values.shape[0]) else list(values.chunks[0])
            return
        # On disk, a shuffle leaves the rows as the threads happened to write them.
        method = get_default_shuffle_method()
        with dask.config.set({"dataframe.shuffle.method": "tasks" if method == "disk" else method}):
            self.blocks = values.to_delayed(optimize_graph=False)

    @property
    def indexes(self) -> list[Delayed]:
        return [block.index for block in self.blocks]


class _Vector(_Argument):
    """An argument other than X, whose `parts` are flat arrays: of floats, or else of `labels`."""

    def __init__(self, values: Vector, name: str, X: _Argument, labels: bool) -> None:
        super().__init__(values, name)
        self._X = X
        self._how = pair(X.order, self.order, name)
        self._compares_indexes = X.order.has_index and self.order.has_index
        convert = partial(as_column, name=name, labels=labels)
        if self.is_lazy:
            self.parts = [delayed(convert)(block) for block in self.blocks]
        else:
            self.parts = [convert(values)]
            self.lengths = [len(self.parts[0])]
            self._index = getattr(values, "index", None)
        self._followed: list[pd.Index] = []

    @property
    def needs_index_of_X(self) -> bool:
        return self._compares_indexes and not self.is_lazy

    def follow(self, indexes: list[pd.Index]) -> None:
        """Put values in memory in the order of the rows of X, whose partitions had these."""
        order = places(_joined_index(indexes), self._index, self._how, self.name)
        self.parts = [self.parts[0][order]]
        self._followed = indexes

    @property
    def is_cut_like_X(self) -> bool:
        """Equally many parts of unknown lengths count as alike; each task checks that."""
        return len(self.parts) == len(self._X.blocks) and self.lengths == self._X.lengths

    def aligned(self) -> list[Delayed]:
        """The values for each partition of X. Unless it is cut like X, lengths must be known."""
        parts = self._cut(self.parts, np.concatenate)
        if self._compares_indexes and self.is_lazy:
            labels = self._cut(self.indexes, _joined_index)
        elif self._how is Pairing.INDEX:  # each pass may see the rows in an order of its own
            labels = self._followed
        else:
            return parts
        match = delayed(partial(_matched, self._how, self.name))
        return list(map(match, self._X.indexes, labels, parts))

    def _cut(self, parts: list[Delayed], join: Callable[[list[Any]], object]) -> list[Delayed]:
        if self.is_cut_like_X:
            return parts
        ours = self.lengths
        theirs = self._X.lengths
        assert ours is not None
        assert theirs is not None
        if sum(ours) != sum(theirs):
            raise ValueError(
                f"{self.name} must have one value for each row of X, {sum(theirs)} in all, "
                f"not {sum(ours)}."
            )
        edges = np.cumsum([0, *ours])
        recut = []
        for start, stop in pairwise(np.cumsum([0, *theirs])):
            sources = np.flatnonzero((edges[:-1] < stop) & (edges[1:] > start))
            pieces = [parts[k][max(start - edges[k], 0) : stop - edges[k]] for k in sources]
            recut.append(delayed(join)(pieces) if pieces else np.empty(0))
        return recut


def _matched(
    how: Pairing, name: str, rows: pd.Index, labels: pd.Index, values: np.ndarray
) -> np.ndarray:
    return values[places(rows, labels, how, name)]


def _joined_index(indexes: Sequence[pd.Index]) -> pd.Index:
    filled = [index for index in indexes if len(index)] or indexes[:1]
    return filled[0].append(list(filled[1:]))


class DaskRows:
    """Nothing is read but by `measure`, at most once, and by `reduce`.

    With `labelled`, y holds classes. `reader` and `assigners` tell every pass how to read a
    partition, and which fold each of its rows is in.
    """

    def __init__(
        self,
        X: DaskData,
        y: Vector | None,
        sample_weight: Vector | None = None,
        groups: Vector | None = None,
        *,
        offset: Vector | None = None,
        exposure: Vector | None = None,
        labelled: bool = False,
    ) -> None:
        if isinstance(sample_weight, Real):
            as_weights(sample_weight, 1)
            sample_weight = None
        inputs = {"offset": offset, "exposure": exposure}
        constants = {
            name: float(value) for name, value in inputs.items() if isinstance(value, Real)
        }
        as_offset(constants.get("offset"), constants.get("exposure"), 1)
        given = {"y": y, "sample_weight": sample_weight, "groups": groups, **inputs}

        self.names = column_names(X)
        self.reader = Reader(constants=constants)
        self.assigners: Sequence[FoldAssigner] | None = None
        self.grouped = groups is not None
        self._X = _Argument(X, "X")
        self._vectors = {
            name: _Vector(values, name, self._X, name == "groups" or (labelled and name == "y"))
            for name, values in given.items()
            if values is not None and name not in constants
        }
        self._measured = False
        self._group_sizes: GroupSizes = None
        self._last_order: list[int] | None = None

    def read_with(self, **changes: Any) -> None:
        """Change these fields of `reader`."""
        self.reader = replace(self.reader, **changes)

    @property
    def has_offset(self) -> bool:
        return bool(self.reader.constants or {"offset", "exposure"} & self._vectors.keys())

    @property
    def is_weighted(self) -> bool:
        return "sample_weight" in self._vectors

    @property
    def n_partitions(self) -> int:
        return len(self._X.blocks)

    @property
    def lengths(self) -> list[int]:
        """The number of rows in each partition."""
        self.measure()
        assert self._X.lengths is not None
        return self._X.lengths

    @property
    def group_sizes(self) -> GroupSizes:
        """The number of rows in each group."""
        self.measure()
        return self._group_sizes

    def measure(self, *also: Reduction) -> list[Any]:
        """The first pass: find unknown lengths, count the groups, and compute `also`."""
        if self._measured:
            return []
        unknown = [each for each in (self._X, *self._vectors.values()) if each.lengths is None]
        unordered = [each for each in self._vectors.values() if each.needs_index_of_X]
        wanted = list(also)
        for each in unknown:
            wanted.append(reduction(joined, [delayed(_length)(block) for block in each.blocks]))
        if unordered:
            wanted.append(reduction(joined, [delayed(list)([index]) for index in self._X.indexes]))
        if self.grouped:
            counts = [delayed(_count_groups)(part) for part in self._vectors["groups"].parts]
            wanted.append(reduction(_add_counts, counts))

        results = iter(run(wanted, "Surveying") if wanted else ())
        asked_for = [next(results) for _ in also]
        for each in unknown:
            each.lengths = next(results)
        if unordered:
            indexes = next(results)
            for vector in unordered:
                vector.follow(indexes)
        if self.grouped:
            self._group_sizes = next(results)
        self._measured = True
        return asked_for

    @cached_property
    def _aligned(self) -> dict[str, list[Delayed]]:
        if not all(vector.is_cut_like_X for vector in self._vectors.values()):
            self.measure()
        return {name: vector.aligned() for name, vector in self._vectors.items()}

    def tasks(self, work: Callable[[Partition], object], with_X: bool = True) -> list[Delayed]:
        """`work` for each partition, delayed."""
        # As a node of its own, what the work carries goes to each worker once.
        sent = delayed(partial(_work_on, work, self.reader), traverse=False)
        name = f"{funcname(work).strip('_')}-{uuid4().hex}"
        return [
            delayed(_call)(
                sent,
                self.assigners[k] if self.assigners else None,
                block if with_X else None,
                {key: parts[k] for key, parts in self._aligned.items()},
                k,
                dask_key_name=(name, k),
            )
            for k, block in enumerate(self._X.blocks)
        ]

    def reduce(
        self,
        work: Callable[[Partition], Result],
        combine: Callable[..., Result],
        label: str = "Reading",
        with_X: bool = True,
    ) -> Result:
        """One pass."""
        wanted = reduction(combine, self.tasks(work, with_X))
        if self._X.order.doubt is None or self.grouped:
            return run([wanted], label)[0]
        # A row's position decides its fold, so every pass must see the rows in one order.
        digests = [delayed(_digest)(part) for part in self._aligned["y"]]
        result, order = run([wanted, reduction(joined, digests)], label)
        if self.assigners and self._last_order not in (None, order):
            raise ValueError(REORDERED)
        self._last_order = order
        return result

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


def _call(function: Callable[..., Result], *arguments: object) -> Result:
    return function(*arguments)


def _work_on(
    work: Callable[[Partition], Result],
    reader: Reader,
    assign: FoldAssigner | None,
    X: "Block | None",
    vectors: dict[str, np.ndarray],
    number: int,
) -> Result:
    return work(Partition(reader=reader, assign=assign, X=X, vectors=vectors, number=number))


def _check_sizes(moments: Moments, names: Names) -> None:
    spreads = np.where(np.isfinite(moments.deviation), moments.deviation, 1e154)
    sizes = np.fmax(spreads, np.abs([moments.origin, moments.mean]).max(axis=0))
    check_size(sizes[-1], "y")
    for column in np.flatnonzero(is_extreme(sizes)).tolist():
        check_size(sizes[column], f"{describe_column(column, names)} of X")


def _length(block: Block) -> list[int]:
    return [block.shape[0]]


def _digest(values: np.ndarray) -> list[int]:
    """A number that changes with the order of the values."""
    positions = np.arange(1, len(values) + 1, dtype=np.uint64)
    return [int(pd.util.hash_array(values) @ pd.util.hash_array(positions))]


def _count_groups(groups: np.ndarray) -> GroupSizes:
    if pd.isna(groups).any():
        raise ValueError("Some row has no group. Give it one, or drop it.")
    counts = pd.Series(groups).value_counts(sort=False)
    return Counter(counts.to_dict()) if len(counts) <= MOST_COUNTED_GROUPS else None


def _add_counts(*parts: GroupSizes) -> GroupSizes:
    total = sum(filter(None, parts), Counter[Hashable]())
    return None if None in parts or len(total) > MOST_COUNTED_GROUPS else total
