"""What a worker does with one partition: check it, read it in slabs, and find its moments."""

import re
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.sparse import issparse

from sparsewise._checks import describe_column
from sparsewise.data.checks import as_floats, as_matrix
from sparsewise.data.dataset import Dataset
from sparsewise.data.lazy import Block
from sparsewise.data.moments import Moments, pool
from sparsewise.losses.base import Loss

# A partition is converted to float64 a slab at a time. Thin slabs would be slow to pool.
SLAB_NUMBERS = 2**19
FEWEST_SLAB_ROWS = 4096

# A task holds a covariance matrix for each fold: at these limits 200 MB each, and 2 GB in all.
MOST_COLUMNS = 5_000
MOST_NUMBERS = 250_000_000

CHANGED = "X changed between two passes over it. Save it, and fit from the files."

ByFold = dict[int, Moments]
# Each row's fold, from the number of rows and any groups.
FoldAssigner = Callable[[int, np.ndarray | None], np.ndarray]
Encoder = Callable[[Block], np.ndarray]  # from some rows of X to finite numbers


def check_width(columns: int, folds: int = 1) -> None:
    """Refuse a table whose moments would not fit in memory."""
    if not columns:
        raise ValueError("X has no columns; pass at least one.")
    if columns > MOST_COLUMNS:
        raise ValueError(
            f"There are {columns:,} columns, and partitioned data may have {MOST_COLUMNS:,}. "
            "Drop some, or fit in memory, where there is no such limit."
        )
    if folds * columns**2 > MOST_NUMBERS:
        raise ValueError(
            f"With {columns:,} columns, partitioned data may have {MOST_NUMBERS // columns**2} "
            f"folds, not {folds}. Use fewer."
        )


def as_numbers(rows: Block) -> np.ndarray:
    """Some rows of X as a dense and finite array."""
    names = getattr(rows, "columns", None)
    if names is not None and all(dtype.kind in "biuf" for dtype in set(rows.dtypes)):
        rows = rows.to_numpy(np.float64, na_value=np.nan)  # mixed types would make objects
    values = as_matrix(rows)[0]
    values = values.toarray() if issparse(values) else values
    if not np.isfinite(values).all():
        column = int(np.isfinite(values).all(axis=0).argmin())
        _check_finite(values[:, column], f"{describe_column(column, names)} of X")
    return values


def as_column(values: ArrayLike, name: str, labels: bool = False) -> np.ndarray:
    """A part of y or of another argument: floats, or `labels` as they are."""
    if labels:  # left to NumPy, pandas' nullable integers and booleans could become floats
        column = values.to_numpy() if isinstance(values, pd.Series) else np.asarray(values)
    else:
        column = as_floats(values, name)
    if column.shape[1:] not in {(), (1,)} or not column.ndim:
        raise ValueError(f"{name} must have one value for each row of X, and so one column.")
    return column.ravel()


@dataclass(frozen=True)
class Reader:
    """How a partition becomes numbers."""

    encode: Encoder = as_numbers
    constants: dict[str, float] = field(default_factory=dict)  # one offset or exposure for all
    loss: Loss | None = None  # which checks y
    classes: dict[Hashable, tuple[float, float]] | None = None  # each label's sign and weight


class Slab(NamedTuple):
    """Some rows, as finite numbers."""

    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    offset: np.ndarray


class Outcomes(NamedTuple):
    y: np.ndarray  # for classes, -1 or 1
    weights: np.ndarray
    offset: np.ndarray


@dataclass(frozen=True)
class Partition:
    reader: Reader
    assign: FoldAssigner | None
    X: Block  # None in a pass that has no use for it
    vectors: dict[str, np.ndarray]
    number: int

    def __post_init__(self) -> None:
        for name, values in self.vectors.items():
            if len(values) != len(self):
                raise ValueError(
                    f"A partition of X has {len(self)} rows, but that of {name} has {len(values)}. "
                    "Take both from one Dask data frame, or partition them alike."
                )

    def __len__(self) -> int:
        return len(self.vectors["y"]) if self.X is None else self.X.shape[0]

    @property
    def given_weights(self) -> np.ndarray:
        weights = self._numbers("sample_weight", 1.0)
        if (weights < 0).any():
            raise ValueError("sample_weight is negative in some row; weights must be 0 or more.")
        return weights

    @property
    def labels(self) -> np.ndarray:
        """y, where it holds classes."""
        if pd.isna(self.vectors["y"]).any():
            raise ValueError("There is NaN in y. Drop such rows first.")
        return self.vectors["y"]

    @property
    def inputs(self) -> dict[str, np.ndarray]:
        """Any offset and exposure."""
        given = self.vectors.keys() | self.reader.constants.keys()
        found = {name: self._numbers(name, 0.0) for name in given & {"offset", "exposure"}}
        if "exposure" in found and (found["exposure"] <= 0).any():
            raise ValueError(
                f"exposure is {found['exposure'].min():g} in some row, and must be above 0. A row "
                "that was never exposed says nothing of the rate: drop it."
            )
        return found

    def _numbers(self, name: str, usual: float) -> np.ndarray:
        if name not in self.vectors:
            return np.full(len(self), self.reader.constants.get(name, usual))
        _check_finite(self.vectors[name], name)
        return self.vectors[name].astype(np.float64)

    @cached_property
    def outcomes(self) -> Outcomes:
        weights = self.given_weights
        inputs = self.inputs
        offset = inputs.get("offset", np.zeros(len(self))) + np.log(inputs.get("exposure", 1.0))
        classes = self.reader.classes
        if classes is not None:
            codes, found = pd.factorize(self.vectors["y"])
            labels = found.tolist()
            if codes.min(initial=0) < 0 or not classes.keys() >= set(labels):
                raise ValueError(CHANGED)
            y, factors = np.reshape([classes[label] for label in labels], (-1, 2))[codes].T
            return Outcomes(y, weights * factors, offset)
        y = self._numbers("y", 0.0)
        try:
            if self.reader.loss is not None and len(y):
                self.reader.loss.check_response(y)
        except ValueError as error:  # whose row would be that of this partition
            raise ValueError(re.sub(r" at row \d+", " in some row", str(error))) from None
        return Outcomes(y, weights, offset)

    def take(self, rows: slice | np.ndarray) -> Slab:
        outcomes = [values[rows] for values in self.outcomes]
        return Slab(self.reader.encode(self._rows[rows]), *outcomes)

    @cached_property
    def _rows(self) -> Block:
        return self.X.tocsr() if issparse(self.X) else getattr(self.X, "iloc", self.X)

    def slabs(self) -> Iterator[tuple[int, Slab]]:
        """The rows of positive weight, some of one fold at a time, and that fold."""
        count = len(self)
        dealt = np.zeros(count, int)
        if self.assign:
            dealt = self.assign(count, self.vectors.get("groups"))
        start = 0
        step = FEWEST_SLAB_ROWS
        while start < count:
            rows = slice(start, start + step)
            slab = self.take(rows)
            folds = dealt[rows]
            for fold in np.unique(folds[slab.weights > 0]).tolist():
                chosen = (folds == fold) & (slab.weights > 0)
                yield fold, slab if chosen.all() else Slab(*(values[chosen] for values in slab))
            start = rows.stop
            step = max(SLAB_NUMBERS // slab.X.shape[1], step)


def gather(part: Partition, rows: slice | np.ndarray = slice(None)) -> list[Dataset]:
    """These rows with their groups, to send home; or nothing, if there are no such rows."""
    if not len(part.vectors["y"][rows]):
        return []
    X, y, weights, offset = part.take(rows)
    groups = part.vectors["groups"][rows] if "groups" in part.vectors else None
    return [Dataset(X.astype(np.float64), y, weights, offset=offset, groups=groups)]


def stacked(parts: list[Dataset]) -> Dataset:
    """What `gather` sent, as one table, with the weights as they were given."""

    def column(name: str) -> np.ndarray:
        return np.concatenate([getattr(part, name) for part in parts])

    groups = None if parts[0].groups is None else column("groups")
    return Dataset(
        column("X"), column("y"), column("weights"), offset=column("offset"), groups=groups
    )


def joined(*lists: list[Any]) -> list[Any]:
    return [each for some in lists for each in some]


def summarize(part: Partition) -> ByFold:
    """The moments of the rows of positive weight in each fold."""
    by_fold: ByFold = {}
    for fold, slab in part.slabs():
        by_fold = pool_folds(by_fold, {fold: of_slab(slab)})
    return by_fold


def of_slab(slab: Slab) -> Moments:
    values = np.empty((len(slab.X), slab.X.shape[1] + 1))
    values[:, :-1] = slab.X
    values[:, -1] = slab.y
    with np.errstate(over="ignore", invalid="ignore"):  # extreme columns are named afterwards
        return Moments.of(values, slab.weights)


def pool_folds(*parts: ByFold) -> ByFold:
    """Pool some partitions' moments, fold by fold."""
    folds = sorted(set().union(*parts))
    return {fold: pool(part[fold] for part in parts if fold in part) for fold in folds}


def _check_finite(values: np.ndarray, name: str) -> None:
    if not np.isfinite(values).all():
        found = "NaN" if np.isnan(values).any() else "infinity"
        raise ValueError(f"There is {found} in {name}. Drop or impute such values first.")
