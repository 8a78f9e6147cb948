"""The passes that a loss starts with: for any classes, then for moments and a sample."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from sparsewise._checks import ClassWeightLike, Names
from sparsewise.data.dataset import Dataset
from sparsewise.data.moments import Moments, pool
from sparsewise.data.responses import as_classes
from sparsewise.distributed import partition
from sparsewise.distributed.partition import ByFold, Partition
from sparsewise.distributed.rows import DaskRows
from sparsewise.losses.catalogue import LossLike, implementation
from sparsewise.path.options import Options
from sparsewise.path.pilot import FEWEST_ROWS, fitted_to, pilot_rows

MOST_LABELS = 100  # counted, for the sake of the message

Found = tuple[ByFold, list[Dataset]]


class Tally(NamedTuple):
    labels: np.ndarray
    weights: np.ndarray  # the total of each
    sizes: np.ndarray


class Classes(NamedTuple):
    labels: np.ndarray  # the two that have weight, sorted
    sizes: list[int]


def find_classes(
    rows: DaskRows,
    class_weight: ClassWeightLike = None,
    label_of: Callable[[np.ndarray], np.ndarray] | None = None,
) -> Classes:
    """From now on the reader gives y as -1 and 1, and applies `class_weight`.

    `label_of` takes the distinct values of y to their labels, if those are not the same.
    """
    rows.measure()  # which finds arguments of unequal lengths, as a pass without X could not
    values, weights, sizes = rows.reduce(tally, _add_tallies, "Counting", with_X=False)
    if not weights.any():
        raise ValueError("X has no row of positive weight; pass at least one.")
    named = label_of(values) if label_of else values
    codes, labels, shares = as_classes(named, weights, class_weight)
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
    return _add_tallies(Tally(part.labels, part.given_weights, np.ones(len(part))))


def _add_tallies(*parts: Tally) -> Tally:
    filled = [part for part in parts if len(part.labels)] or parts[:1]
    y, weights, sizes = map(np.concatenate, zip(*filled, strict=True))
    codes, labels = pd.factorize(y)
    totals = (np.bincount(codes, each, len(labels)) for each in (weights, sizes))
    return Tally._make(each[: MOST_LABELS + 1] for each in (labels.astype(y.dtype), *totals))


@dataclass(frozen=True)
class Gaps:
    """How the variables arise from the columns that are read. Here they are those columns."""

    def names_of_columns(self, names: Names) -> Names:
        return names

    def fill(self, moments: Moments, training: Moments) -> Moments:
        return moments

    def expansion(self, training: Moments) -> sparse.csr_array:
        """The sparse matrix that takes the variables' coefficients to the columns'."""
        return sparse.eye_array(training.n_columns, format="csr")


@dataclass(frozen=True, eq=False)
class Surveyed:
    rows: DaskRows
    by_fold: ByFold  # in which y is -1 or 1 for classes
    picked: list[Dataset]  # the sample, from each partition
    gaps: Gaps
    names: Names

    def pooled(self, left_out: int | None = None) -> Moments:
        """The moments of the columns that are read, without one fold."""
        return pool(part for fold, part in self.by_fold.items() if fold != left_out)

    @cached_property
    def whole(self) -> Moments:
        pooled = self.pooled()
        return self.gaps.fill(pooled, pooled)

    @cached_property
    def sample(self) -> Dataset:
        """Its weights sum to 1, or are all 0."""
        rows = partition.stacked(self.picked)
        self.picked.clear()
        X = rows.X
        if X.shape[1] != self.whole.n_columns:
            X = X @ self.gaps.expansion(self.pooled())
        return replace(
            rows,
            X=X,
            weights=rows.weights / (rows.weights.sum() or 1.0),
            names=self.names,
            offset=rows.offset if self.rows.has_offset else None,
        )

    @property
    def is_all_sampled(self) -> bool:
        return len(self.sample.y) == sum(self.rows.lengths)

    @property
    def is_small(self) -> bool:
        """Whether the sample can stand for the table, so that no further pass is needed."""
        has_gaps = next(iter(self.by_fold.values())).n_columns != self.whole.n_columns
        return self.is_all_sampled and not has_gaps


def survey(
    rows: DaskRows, loss: LossLike, options: Options, names: Names, gaps: Gaps | None = None
) -> tuple[Surveyed, Options]:
    """A pass for the moments and the sample, and the options with any delta taken from that."""
    rows.read_with(loss=implementation(loss))
    gaps = gaps or Gaps()
    edges = np.cumsum([0, *rows.lengths])
    by_fold, picked = rows.reduce(partial(summarize, pilot_rows(int(edges[-1])), edges), _combine)
    rows.checked(by_fold, gaps.names_of_columns(names))
    data = Surveyed(rows=rows, by_fold=by_fold, picked=picked, gaps=gaps, names=names)
    if implementation(loss).has_log_link and not data.whole.mean[-1]:
        raise ValueError("y is 0 in every row of positive weight, so no rate fits; add other rows.")
    if loss != "huber":
        return data, options
    if np.count_nonzero(data.sample.weights) < FEWEST_ROWS and not data.is_all_sampled:
        raise ValueError(
            "Too few rows have weight for a sample of them to give Huber's delta. Drop the rows of "
            "weight 0, or give loss=sparsewise.losses.Huber(delta)."
        )
    return data, fitted_to(data.sample, loss, options)


def summarize(positions: np.ndarray, edges: np.ndarray, part: Partition) -> Found:
    start, stop = edges[part.number : part.number + 2]
    if len(part) != stop - start:
        raise ValueError(partition.CHANGED)
    rows = positions[(positions >= start) & (positions < stop)] - start
    return partition.summarize(part), partition.gather(part, rows)


def _combine(*parts: Found) -> Found:
    by_fold, picked = zip(*parts, strict=True)
    return partition.pool_folds(*by_fold), partition.joined(*picked)
