"""A user's table as a numeric problem, with a note of everything that was done to it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from sparsewise.data.imputation import medians
from sparsewise.data.names import counted, listed
from sparsewise.data.variables import Levels, Variable, encode, levels_of, variables_of
from sparsewise.io.reading.cells import MOST_CELLS


@dataclass(frozen=True)
class Table:
    X: Any  # dense or sparse, with any gaps filled from all rows
    columns: Levels
    y: np.ndarray  # floats, with a column for each target if there are several; or else text
    targets: list[str]
    notes: list[str] = field(default_factory=list)
    gaps: np.ndarray | None = None  # where X was filled
    kept: Sequence[str] = ()
    weights: np.ndarray | None = None
    groups: np.ndarray | None = None
    identifier: str | None = None  # the column that names the rows
    missing: Sequence[str] = ()  # the user's own spellings of it

    @cached_property
    def variables(self) -> list[Variable]:
        return variables_of(self.columns)

    @cached_property
    def shares(self) -> np.ndarray:
        """The rows' weights, summing to 1."""
        weights = np.ones(len(self.y)) if self.weights is None else self.weights
        return weights / weights.sum()

    @cached_property
    def scales(self) -> np.ndarray:
        """Each variable's standard deviation."""
        from sparsewise.design import make_design

        names = list(map(str, self.variables))
        return make_design(self.X, self.shares, centre=True, standardize=False, names=names).norms

    @property
    def penalty_factor(self) -> np.ndarray | None:
        factors = [float(variable.column not in self.kept) for variable in self.variables]
        return np.array(factors) if self.kept else None

    @property
    def fills(self) -> np.ndarray:
        """What stands in for a value that is not known: a median, or a level's share."""
        if sparse.issparse(self.X):
            return np.zeros(self.X.shape[1])
        numeric = [variable.level is None for variable in self.variables]
        # Filling with the median leaves the median as it was.
        return np.where(numeric, np.median(self.X, axis=0), self.X.mean(axis=0))


def _matrix(
    columns: Levels, values: dict[str, np.ndarray], n_rows: int, notes: list[str]
) -> tuple[np.ndarray, np.ndarray | None]:
    variables = variables_of(columns)
    if n_rows * len(variables) > MOST_CELLS:
        widest, count = Counter(variable.column for variable in variables).most_common(1)[0]
        raise ValueError(
            f"With a variable for each level the table has more than {MOST_CELLS:,} cells. "
            f"{widest!r} has {count} levels: merge them, or --drop it."
        )
    X = encode(variables, values, n_rows)
    if not (gaps := np.isnan(X)).any():
        return X, None
    holed = np.flatnonzero(gaps.any(axis=0))
    X[:, holed] = np.where(gaps[:, holed], medians(X[:, holed]), X[:, holed])
    notes.append(
        f"Filled {counted(gaps.sum(), 'missing number')} with the column's median, taken anew in "
        f"each fold, in {listed([variables[j].column for j in holed])}."
    )
    return X, gaps


def encoded(table: Any) -> Table:
    X, columns, gaps, notes = table.X, dict.fromkeys(table.names), None, list(table.notes)
    if not sparse.issparse(X):
        values = {name: np.asarray(column) for name, column in X.items()}
        columns = {name: levels_of(column) for name, column in values.items()}
        X, gaps = _matrix(columns, values, len(table.y), notes)
    details = gaps, table.kept, table.weights, table.groups, table.identifier, table.missing
    return Table(X, columns, table.y, table.targets, notes, *details)
