"""What Dask has done to the order of a collection's rows, as far as its graph tells.

`from_pandas` sorts by the index. A merge, a sort and `set_index` shuffle, and `.values`,
`.compute()` and `.persist()` each run a shuffle of their own. Dask's shuffles by tasks and between
workers keep the rows of a partition in the order of their sources. Its default without a cluster,
on disk, leaves them as the threads happened to write them.
"""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from dask.core import flatten
from dask.delayed import Delayed
from dask.utils import key_split
from distributed import Future

SHUFFLE = re.compile(r"(disk|task|simple|p2p)shuffle|hashjoinp2p|broadcastjoin")
SOURCE = "__sparsewise_source__"

# What is persisted is named after its last steps. Those after a shuffle begin by taking columns.
AFTER_A_SHUFFLE = re.compile(r"getitem(-.+)?")
ONE_STEP = ("getitem", "getitem-values")  # as columns of a frame that was itself persisted are


def has_index(values: Any) -> bool:
    """Whether this is a Dask data frame or series."""
    return hasattr(values, "npartitions") and hasattr(values, "divisions")


def counts_rows(index: pd.Index) -> bool:
    return index.equals(pd.RangeIndex(len(index)))


def joined_index(indexes: list[pd.Index]) -> pd.Index:
    filled = [index for index in indexes if len(index)] or indexes[:1]
    return filled[0].append(filled[1:])


class RowOrder:
    """
    Attributes
    ----------
    unsorted : the index of each pandas object that `from_pandas` sorted, as it was.
    as_given : whether the rows come from `from_pandas`, which left them in their order.
    shuffles : the names of the shuffles that are yet to run.
    held : by name, the partitions that are in this process: given by pandas, or persisted.
    persisted : the names of persisted data, here or on a cluster, that may have been shuffled.
    """

    def __init__(self, values: Any) -> None:
        self.has_index, graph = has_index(values), dict(values.__dask_graph__())
        self.is_sorted = self.has_index and values.known_divisions
        given = _from_pandas(values) if self.has_index else []
        self.unsorted = [i for i, sort in given if sort and not i.is_monotonic_increasing]
        self.as_given = bool(given) and not self.unsorted
        names, parts = set(), dict[str, dict[Any, Any]]()
        for key, task in graph.items():
            if isinstance(key, tuple) and len(key) > 1:
                names.add(key[0])
                data = task.value if type(task).__name__ == "DataNode" else task
                if isinstance(data, pd.DataFrame | pd.Series | np.ndarray | Future):
                    parts.setdefault(key[0], {})[key[1:]] = data
        self.shuffles = {name for name in names if SHUFFLE.fullmatch(key_split(name))}
        stored = {name: [each[k] for k in sorted(each)] for name, each in parts.items()}
        self.held = {name: v for name, v in stored.items() if not isinstance(v[0], Future)}
        self.persisted = {name for name in stored if self._may_be_shuffled(name)}

    def _may_be_shuffled(self, name: str) -> bool:
        if not AFTER_A_SHUFFLE.fullmatch(steps := key_split(name)):
            return False
        if (index := self.index_of(name)) is not None:
            return not (index.is_monotonic_increasing and index.is_unique)
        return self.has_index or steps.endswith("values")

    def index_of(self, name: str) -> pd.Index | None:
        parts = self.held.get(name, [None])
        return joined_index([p.index for p in parts]) if hasattr(parts[0], "iloc") else None

    @property
    def indexes(self) -> list[pd.Index]:
        """Those of the pandas data that the rows come from."""
        return [index for name in self.held if (index := self.index_of(name)) is not None]

    @property
    def unsettled(self) -> set[str]:
        """What was persisted here, and so after a shuffle on disk if after any."""
        return self.persisted & self.held.keys()

    @property
    def untraced(self) -> set[str]:
        """The rest of what was persisted here from a frame, whose names tell nothing either way."""

        def may_have_moved(name: str) -> bool:
            if (steps := key_split(name)).startswith(("read", "from")):
                return False
            if (index := self.index_of(name)) is None:
                return steps.endswith("values")
            return not (index.is_monotonic_increasing and index.is_unique)

        return set(filter(may_have_moved, self.held.keys() - self.persisted))

    @property
    def kinds_of_shuffle(self) -> list[str]:
        return sorted(map(key_split, self.shuffles))

    @property
    def on_disk(self) -> bool:
        return "diskshuffle" in self.kinds_of_shuffle


def _from_pandas(frame: Any) -> list[tuple[pd.Index, bool]]:
    """The index of each source, and whether to sort by it. A table to look up in is no source."""
    leaves = [step for step in frame.expr.walk() if not step.dependencies()]
    least = min(frame.npartitions, max(step.npartitions for step in leaves), 2)
    return [
        (step.operand("frame")._data.index, step.operand("sort"))
        for step in leaves
        if type(step).__name__ == "FromPandas" and step.npartitions >= least
    ]


def repeatable_parts(values: Any) -> list[Any]:
    """The partitions, with each shuffle on disk made to keep the order of its sources too.

    Otherwise no two passes would see the rows in one order, or deal them to the same folds.
    """
    graph = dict(values.__dask_graph__())
    for key, task in graph.items():
        name = key[0] if isinstance(key, tuple) else ""
        if name.startswith(("shuffle-partition-", "diskshuffle-")):
            if not isinstance(task, tuple):
                raise ValueError(
                    "This version of Dask's shuffle on disk gives the rows in no fixed order. "
                    "Write the frame to Parquet, and fit from the files."
                )
            writes = name.startswith("shuffle")
            step = partial(_write, task[0], key[1]) if writes else partial(_read, task[0])
            graph[key] = (step, *task[1:])
    return [Delayed(key, graph) for key in flatten(values.__dask_keys__())]


def _write(write: Callable[..., None], source: int, rows: pd.DataFrame, *arguments: Any) -> None:
    write(rows.assign(**{SOURCE: source}), *arguments)


def _read(read: Callable[..., pd.DataFrame], *arguments: Any) -> pd.DataFrame:
    rows = read(*arguments)
    return rows.sort_values(SOURCE, kind="stable").drop(columns=SOURCE) if len(rows) else rows
