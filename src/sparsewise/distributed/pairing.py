"""Which value of y, or of another argument, belongs to which row of a Dask X.

Dask may give the rows of one table in another order each time it computes them. No list of the
steps that do so could be complete, so two arguments are paired only where that is safe by
construction:

- both are in the order in which they were stored;
- both are taken, partition by partition, from one frame or array, which is computed once for both;
- both have an index that names each row, and it is checked.
"""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np
import pandas as pd
from dask.base import tokenize
from dask.dataframe.dask_expr import expr
from dask.highlevelgraph import Layer
from dask.utils import key_split

from sparsewise.data.checks import is_dask
from sparsewise.data.lazy import DaskArray, DaskFrame, is_dask_frame

CURE = (
    "Take both as columns of one Dask data frame, as in fit(frame[columns], frame.y), and persist "
    "that frame whole, if at all."
)
MOVED = "Dask may put rows in another order each time, as after a merge, a groupby or a sort"
SORTED = "dask.dataframe.from_pandas sorts the rows by their index, unless it is given sort=False"
UNLABELLED = (
    "an array that was made from a Dask data frame, as by .values or to_dask_array, has no index "
    "to show the order of its rows"
)
MISLABELLED = "their indexes do not name the same rows, each once"


class Pairing(Enum):
    POSITION = auto()
    INDEX = auto()


@dataclass(frozen=True)
class RowOrder:
    """What is certain of the order of an argument's rows.

    Attributes
    ----------
    doubt : why they may not be in the order in which they were stored, or None if they are.
    sources : tokens of the last steps that may have moved them.
    has_index : whether the rows have labels.
    keeps_labels : whether a row has the same label however it is computed. A merge numbers its
        rows afresh, so equal labels can come with other rows.
    """

    doubt: str | None = None
    sources: frozenset[str] = frozenset()
    has_index: bool = False
    keeps_labels: bool = True

    @classmethod
    def of(cls, values: object) -> "RowOrder":
        if not is_dask(values):
            return cls(has_index=isinstance(values, pd.Series | pd.DataFrame))
        return _of_frame(values) if is_dask_frame(values) else _of_array(values)


def _of_frame(frame: DaskFrame) -> RowOrder:
    source = frame.expr
    while isinstance(source, expr.Blockwise) and source.dependencies():
        source = source.dependencies()[0]
    if not isinstance(source, expr.BlockwiseIO):
        doubt = MOVED
    elif isinstance(source, expr.FromPandas) and _sorts(source):
        doubt = SORTED
    else:
        return RowOrder(has_index=True)
    keeps_labels = frame.known_divisions or frame.index.name is not None
    return RowOrder(doubt, frozenset([tokenize(source)]), has_index=True, keeps_labels=keeps_labels)


def _sorts(source: expr.FromPandas) -> bool:
    return source.operand("sort") and not source.operand("frame").index.is_monotonic_increasing


def _of_array(array: DaskArray) -> RowOrder:
    graph = array.__dask_graph__()
    first = [name for name, needed in graph.dependencies.items() if not needed]
    frames = frozenset(name for name in first if not _starts_an_array(name, graph.layers[name]))
    return RowOrder(UNLABELLED if frames else None, frames)


def _starts_an_array(name: str, layer: Layer) -> bool:
    """Whether a first layer is an array of its own, or a single value such as a delayed call.

    A frame arrives as one layer of unknown length. Once that is measured and persisted, only the
    name of `.values` is left of it.
    """
    shape = (layer.collection_annotations or {}).get("shape")
    if shape is None:
        return not any(isinstance(key, tuple) for key in layer)
    return not (np.isnan(shape).any() or key_split(name).endswith("values"))


def pair(X: RowOrder, other: RowOrder, name: str) -> Pairing:
    """How the argument called `name` is matched to the rows of X, if it can be."""
    if X.sources == other.sources:
        return Pairing.POSITION
    if all(order.has_index and order.keeps_labels for order in (X, other)):
        return Pairing.INDEX
    raise _unmatched(name, X.doubt or other.doubt)


def places(rows: pd.Index, labels: pd.Index, how: Pairing, name: str) -> np.ndarray | slice:
    """Where each of these rows of X stands among an argument's `labels`.

    Position gives way to the index if both have the same labels in different orders.
    """
    if len(rows) != len(labels) or not len(rows):
        return slice(None)  # unequal lengths are reported as they are for arrays
    if how is Pairing.POSITION and rows.equals(labels):
        return slice(None)
    same_labels = rows.isin(labels).all() and labels.isin(rows).all()
    if how is Pairing.POSITION and not same_labels:
        return slice(None)
    # The numbers that pandas gives by default say nothing of rows that were labelled otherwise.
    if not (same_labels and rows.is_unique and _is_default(rows) == _is_default(labels)):
        raise _unmatched(name, MISLABELLED)
    return labels.get_indexer(rows)


def _is_default(index: pd.Index) -> bool:
    return isinstance(index, pd.RangeIndex) and index.name is None


def _unmatched(name: str, why: str | None) -> ValueError:
    return ValueError(f"{name} cannot be matched to the rows of X, because {why}. {CURE}")
