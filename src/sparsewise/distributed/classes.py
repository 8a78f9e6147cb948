"""The two classes of a Dask y: a pass that finds their labels and weights."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from sparsewise.data.responses import as_classes
from sparsewise.distributed.partition import Partition

if TYPE_CHECKING:
    from sparsewise.distributed.rows import DaskRows

MOST_LABELS = 100  # counted, for the sake of the message


class Tally(NamedTuple):
    labels: np.ndarray
    weights: np.ndarray  # the total of each
    sizes: np.ndarray


class Classes(NamedTuple):
    labels: np.ndarray  # the two that have weight, sorted
    sizes: list[int]


def find_classes(rows: "DaskRows", class_weight: Any = None, names: Any = None) -> Classes:
    """From now on the reader gives y as -1 and 1, and applies `class_weight`.

    `names` is a function from the values of y to their labels, if those are not the same.
    """
    rows.measure()  # which finds arguments of unequal lengths, as a pass without X could not
    values, weights, sizes = rows.reduce(tally, _combine, "Counting", with_X=False)
    if not weights.any():
        raise ValueError("X has no row of positive weight; pass at least one.")
    codes, labels, shares = as_classes(names(values) if names else values, weights, class_weight)
    if len(labels) > 2:
        count = f"more than {MOST_LABELS}" if len(labels) > MOST_LABELS else len(labels)
        raise ValueError(
            f"y has {count} classes, and more than two needs the data in memory. On Dask data, fit "
            "one class against the rest."
        )
    factors = shares / np.where(weights > 0, weights, 1.0)
    pairs = zip(2.0 * codes - 1, factors / factors.max(), strict=True)
    rows.read_with(classes=dict(zip(values.tolist(), pairs, strict=True)))
    return Classes(labels, np.bincount(codes, sizes).astype(int).tolist())


def tally(part: Partition) -> Tally:
    return _combine(Tally(part.labels, part.given_weights, np.ones(len(part))))


def _combine(*parts: Tally) -> Tally:
    filled = [part for part in parts if len(part.labels)] or parts[:1]
    y, weights, sizes = map(np.concatenate, zip(*filled, strict=True))
    codes, labels = pd.factorize(y)
    totals = (np.bincount(codes, each, len(labels)) for each in (weights, sizes))
    return Tally._make(each[: MOST_LABELS + 1] for each in (labels.astype(y.dtype), *totals))
