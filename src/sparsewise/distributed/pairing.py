"""Which value of y, or of another argument, belongs to which row of a Dask X.

Position decides, unless Dask has moved the rows of one and not of the other. Then the index does,
and where there is none to tell, the data is refused.
"""

import warnings
from enum import Enum, auto
from typing import Any

import numpy as np
import pandas as pd
from dask.utils import key_split

from sparsewise.distributed.row_order import ONE_STEP, RowOrder, counts_rows

TOGETHER = "Take both as columns of one Dask data frame, as in fit(frame[columns], frame.y)"
SORTED = (
    "dask.dataframe.from_pandas sorts the rows by their index",
    f"{TOGETHER}, or give from_pandas sort=False.",
)
SHUFFLED = (
    "a merge, sort or shuffle on Dask may give the rows in another order each time it is computed",
    f"{TOGETHER}, and persist that frame whole, if at all.",
)
UNTRACED = (
    "they were computed apart, and after from_pandas, a merge or a sort their orders can differ",
    SHUFFLED[1],
)
RELABELLED = ("their indexes have the same labels in different orders", f"{TOGETHER}.")


class Pairing(Enum):
    POSITION = auto()
    PARTITION = auto()  # by position, provided that the partitions have the same lengths
    INDEX = auto()


def unmatched(name: str, why: tuple[str, str]) -> ValueError:
    return ValueError(f"{name} cannot be matched to the rows of X, because {why[0]}. {why[1]}")


def _doubt(name: str, why: tuple[str, str]) -> None:
    warnings.warn(
        f"{name} is matched to the rows of X by position, which may be wrong: {why[0]}. {why[1]}",
        stacklevel=2,
    )


def pair_lazy(X: RowOrder, other: RowOrder, name: str) -> Pairing:
    """For an argument that is Dask's too."""
    indexed = X.has_index and other.has_index
    for order, apart in ((X, other), (other, X)):
        for source in order.unsettled - apart.unsettled:
            if not (indexed and (index := order.index_of(source)) is not None and index.is_unique):
                _refuse_persisted(source, name)
        _doubt_untraced(order, order.untraced - apart.untraced, apart.indexes, name)
        if not (order.has_index or apart.has_index or apart.indexes) and _may_be_sorted(order):
            _doubt(name, SORTED)
    sorted_apart = (X.unsorted or other.unsorted) and not any(
        ours.equals(theirs) for ours in X.indexes for theirs in other.indexes
    )
    if not sorted_apart and (X.shuffles, X.persisted) == (other.shuffles, other.persisted):
        return Pairing.POSITION
    if indexed:
        return Pairing.INDEX
    if sorted_apart or X.kinds_of_shuffle != other.kinds_of_shuffle:
        raise unmatched(name, SORTED if sorted_apart else SHUFFLED)
    return Pairing.PARTITION


def _refuse_persisted(source: str, name: str) -> None:
    if key_split(source) not in ONE_STEP:
        raise unmatched(name, SHUFFLED)
    _doubt(name, SHUFFLED)


def _doubt_untraced(order: RowOrder, sources: set[str], others: list[pd.Index], name: str) -> None:
    """Only an index that names each row, and that both have, shows that the orders agree."""
    for index in map(order.index_of, sources):
        if index is None or not (index.is_unique and any(map(index.equals, others))):
            _doubt(name, UNTRACED)


def pair_in_memory(X: RowOrder, values: Any, name: str) -> Pairing:
    """For an argument that is not. `INDEX` asks for `places_of_rows`."""
    if X.unsettled and not X.shuffles and all(_holds(X.held[s], values) for s in X.unsettled):
        return Pairing.POSITION
    moved = X.unsorted or X.shuffles or X.unsettled
    labels = [values.index] if isinstance(values, pd.Series | pd.DataFrame) else []
    _doubt_untraced(X, {s for s in X.untraced if not _holds(X.held[s], values)}, labels, name)
    if labels:
        if X.has_index or (len(X.indexes) == 1 and not moved):
            in_doubt = not (X.as_given or values.index.is_monotonic_increasing)
            return Pairing.INDEX if moved or in_doubt else Pairing.POSITION
    elif not (X.as_given or moved) and _may_be_sorted(X):
        _doubt(name, SORTED)
    if X.unsorted or X.shuffles:
        raise unmatched(name, SHUFFLED if X.shuffles else SORTED)
    for source in X.unsettled:
        _refuse_persisted(source, name)
    return Pairing.POSITION


def _holds(parts: list[Any], values: Any) -> bool:
    """Whether the values are a column of this persisted frame, in its order."""
    if not isinstance(parts[0], pd.DataFrame):
        return False
    columns = zip(*([column for _, column in part.items()] for part in parts), strict=True)
    return any(np.array_equal(np.concatenate(column), np.ravel(values)) for column in columns)


def _may_be_sorted(X: RowOrder) -> bool:
    """An array, or a persisted frame, no longer shows what `from_pandas` was given.

    Rows that were never moved have a RangeIndex, which sorting does not give back.
    """
    indexes = (X.index_of(name) for name in X.held if not key_split(name).startswith("read"))
    return any(
        index is not None and index.is_monotonic_increasing and not isinstance(index, pd.RangeIndex)
        for index in indexes
    )


def places_of_rows(X: RowOrder, rows: pd.Index, labels: pd.Index, name: str) -> np.ndarray | slice:
    """Where each row of X, whose index is `rows`, stands among an argument's `labels`."""
    if len(rows) != len(labels):
        return slice(None)  # which is reported as for an array
    # A merge numbers the rows afresh, so the same index may come with other rows.
    names_rows = rows.is_unique and (X.is_sorted or not counts_rows(rows))
    if (X.on_disk or X.unsettled) and not names_rows:
        raise unmatched(name, SHUFFLED)
    if rows.equals(labels):
        return slice(None)
    if not X.shuffles and any(map(labels.equals, X.unsorted)):
        places = pd.Series(np.arange(len(labels)), labels).sort_index()  # as Dask did
        if places.index.equals(rows):
            return places.to_numpy()
    found = _places(rows, labels)
    if X.unsorted or X.shuffles or X.unsettled:
        if found is None:
            raise unmatched(name, SORTED if X.unsorted and not X.shuffles else SHUFFLED)
    elif found is not None and counts_rows(rows):  # which sorting gives, and so does reset_index
        raise unmatched(name, RELABELLED)
    return slice(None) if found is None else found


def _places(rows: pd.Index, labels: pd.Index) -> np.ndarray | None:
    if not (len(rows) == len(labels) and rows.is_unique and labels.is_unique):
        return None
    found = labels.get_indexer(rows)
    return found if found.min(initial=0) >= 0 else None


def by_index(name: str, why: tuple[str, str], X: Any, values: np.ndarray, labels: Any) -> Any:
    """On a worker: a partition's values, in the order of its rows."""
    if X.index.equals(labels := pd.Index(labels)):
        return values
    if (found := _places(X.index, labels)) is None:
        raise unmatched(name, why)
    return values[found]
