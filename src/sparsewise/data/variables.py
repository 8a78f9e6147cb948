"""From a table's columns to the variables of X."""

from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

import numpy as np

Levels: TypeAlias = dict[str, list[str] | None]
"""For each column, None if it holds numbers, or else its values, with "" for missing."""


class Variable(NamedTuple):
    """A column of X: a numeric column of the file, or one level of a text column."""

    column: str
    level: str | None = None

    def __str__(self) -> str:
        return self.column if self.level is None else f"{self.column}={self.level or '(missing)'}"


def levels_of(column: np.ndarray) -> list[str] | None:
    if column.dtype != object:
        return None
    return sorted(set(column.tolist()), key=lambda level: (level.casefold(), level))


def variables_of(columns: Levels) -> list[Variable]:
    return [Variable(name, level) for name, known in columns.items() for level in _coded(known)]


def _coded(levels: list[str] | None) -> list[str] | list[None]:
    # The penalty needs no reference level, but of two levels one says it all.
    return [None] if levels is None else levels[len(levels) == 2 :]


def encode(variables: list[Variable], values: Mapping[str, np.ndarray], n_rows: int) -> np.ndarray:
    """X, with NaN where a number is missing."""
    X = np.empty((n_rows, len(variables)), order="F")
    for j, (column, level) in enumerate(variables):
        X[:, j] = values[column] if level is None else values[column] == level
    return X
