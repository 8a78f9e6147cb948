"""From a table's columns to the matrix of its variables."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from sparsewise._checks import Matrix, check_finite
from sparsewise.data.column_types import labels_of, numbers_of
from sparsewise.data.imputation import filled
from sparsewise.data.names import counted, listed
from sparsewise.data.variables import OTHER, Levels, Variable, coded_levels, owners_of, variables_of

# X is sparse if indicators add more than so many variables, and leave most of its cells zero.
MOST_DENSE_INDICATORS, MOST_SPARSE_DENSITY = 100, 0.25


class Encoded(NamedTuple):
    X: Matrix
    gaps: Any  # a sparse mask of the numbers that were filled, or None
    n_missing: dict[str, int]  # for each numeric column that has gaps
    unseen: list[str]  # a note for each column that has new levels

    def notes(self, expected: Collection[str] = ()) -> list[str]:
        """What had to be assumed, but for gaps in the `expected` columns."""
        return [
            f"{name!r} is missing in {counted(count, 'row')}; used the typical training value."
            for name, count in self.n_missing.items()
            if name not in expected
        ] + self.unseen


@dataclass(frozen=True, eq=False, repr=False)
class Encoding:
    """All that is learned from the training rows."""

    columns: Levels
    fills: np.ndarray  # each variable's value where a number is missing or a level is unseen
    references: dict[str, str] = field(default_factory=dict)  # the levels that have no variable
    pooled: dict[str, list[str]] = field(default_factory=dict)  # the levels that count as OTHER
    flagged: tuple[str, ...] = ()  # numeric columns whose gaps are a second variable

    def __repr__(self) -> str:
        return f"<{counted(len(self.columns), 'column')} as {counted(len(self.fills), 'variable')}>"

    @cached_property
    def variables(self) -> list[Variable]:
        return variables_of(self.columns, self.references, set(self.flagged))

    @cached_property
    def owners(self) -> np.ndarray:
        """For each variable, the position of its column."""
        return owners_of(self.columns, self.references, set(self.flagged))

    @cached_property
    def is_numeric(self) -> bool:
        return not (self.flagged or any(self.columns.values()))

    def select(self, names: Collection[str]) -> tuple["Encoding", np.ndarray]:
        """The encoding of some of the columns, and a mask of their variables."""
        kept = np.array([name in names for name in self.columns], bool)[self.owners]
        columns = {name: levels for name, levels in self.columns.items() if name in names}
        flagged = tuple(name for name in self.flagged if name in names)
        return replace(self, columns=columns, fills=self.fills[kept], flagged=flagged), kept

    def encode(self, frame: pd.DataFrame) -> Encoded:
        """`frame` has the columns in order, and is not changed."""
        names, count = list(self.columns), len(frame)
        numeric = np.array([levels is None for levels in self.columns.values()], bool)
        places = np.searchsorted(self.owners, np.flatnonzero(numeric))
        numeric_names = [names[j] for j in np.flatnonzero(numeric).tolist()]
        numbers = numbers_of(frame if numeric.all() else frame.iloc[:, numeric], numeric_names)
        holes = missing_rows(numbers, numeric_names)
        gaps = _mask({places[j]: rows for j, rows in holes.items()}, (count, len(self.owners)))
        unseen: list[str] = []
        if self.is_numeric:
            X = numbers if gaps is None else filled(numbers.copy(order="K"), gaps, self.fills)
        else:
            entries = [
                self._indicators(j, names[j], frame.iloc[:, j], unseen)
                for j in np.flatnonzero(~numeric).tolist()
            ]
            for name in self.flagged:
                rows = holes.get(j := numeric_names.index(name), np.empty(0, int))
                entries.append((rows, np.full(len(rows), places[j] + 1), np.ones(len(rows))))
            X = self._assemble(numbers, places, *map(np.concatenate, zip(*entries, strict=True)))
            X = X if gaps is None else filled(X, gaps, self.fills)
        return Encoded(X, gaps, {numeric_names[j]: len(rows) for j, rows in holes.items()}, unseen)

    def _indicators(
        self, position: int, name: str, column: pd.Series, unseen: list[str]
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rows, variables and values of a categorical column's nonzero entries."""
        levels, (codes, labels) = self.columns[name] or [], labels_of(column)
        own = np.flatnonzero(self.owners == position)
        no_variable, unknown = -1, -2
        places = dict.fromkeys(levels, no_variable)
        places |= zip(coded_levels(levels, self.references.get(name)), own.tolist(), strict=True)
        if name in self.pooled:
            places |= dict.fromkeys(self.pooled[name], places[OTHER])
        found = np.array([places.get(label, unknown) for label in labels], int)[codes]
        known, new = np.flatnonzero(found >= 0), np.flatnonzero(found == unknown)
        stand_ins = own[self.fills[own] != 0]
        if len(new):
            unlisted = dict.fromkeys(text or "(missing)" for text in labels if text not in places)
            used = "the average over the known ones" if len(stand_ins) else "no level's effect"
            unseen.append(
                f"{name!r} has the unseen category {listed(list(unlisted))} in "
                f"{counted(len(new), 'row')}; used {OTHER if name in self.pooled else used}."
            )
        return (
            np.append(known, np.repeat(new, len(stand_ins))),
            np.append(found[known], np.tile(stand_ins, len(new))),
            np.append(np.ones(len(known)), np.tile(self.fills[stand_ins], len(new))),
        )

    def _assemble(self, numbers: np.ndarray, places: np.ndarray, *entries: np.ndarray) -> Matrix:
        (rows, variables, values), shape = entries, (len(numbers), len(self.owners))
        n_columns = len(self.columns)
        few = shape[1] - n_columns <= MOST_DENSE_INDICATORS
        if few or n_columns > MOST_SPARSE_DENSITY * shape[1]:
            X = np.zeros(shape, order="F")
            X[:, places], X[rows, variables] = numbers, values
            return X
        stored = sparse.coo_array(np.nan_to_num(numbers))
        rows, variables = np.append(rows, stored.row), np.append(variables, places[stored.col])
        index = np.int32 if max(len(rows), *shape) < 2**31 else np.int64  # as scikit-learn needs
        cells = rows.astype(index), variables.astype(index)
        return sparse.csr_array((np.append(values, stored.data), cells), shape=shape)


def missing_rows(numbers: np.ndarray, names: list[str]) -> dict[int, np.ndarray]:
    """For each column that has NaN, where. Infinity raises `ValueError`."""
    with np.errstate(all="ignore"):
        suspects = np.flatnonzero(~np.isfinite(numbers.sum(axis=0))).tolist()
    found = {}
    for j in suspects:
        gaps = np.isnan(numbers[:, j])
        check_finite(np.where(gaps, 0.0, numbers[:, j])[:, None], [names[j]])
        if gaps.any():
            found[j] = np.flatnonzero(gaps)
    return found


def _mask(rows_by_column: dict[int, np.ndarray], shape: tuple[int, int]) -> Any:
    if not rows_by_column:
        return None
    rows = np.concatenate(list(rows_by_column.values())).astype(np.int32)
    columns = np.repeat(list(rows_by_column), list(map(len, rows_by_column.values())))
    return sparse.csr_array((np.ones(len(rows), bool), (rows, columns.astype(np.int32))), shape)
