"""The variables that a table's columns become: one for a number, and one for each level."""

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple, TypeAlias

import numpy as np

Levels: TypeAlias = dict[str, list[str] | None]
"""For each column, None if it holds numbers, or else its values, with "" for missing."""

OTHER = "(other)"  # the level that rare ones are pooled in


class Variable(NamedTuple):
    """A column of X: a numeric column of the table, or one level of a categorical column."""

    column: str
    level: str | None = None

    def __str__(self) -> str:
        return self.column if self.level is None else f"{self.column}={self.level or '(missing)'}"


def in_order(levels: Iterable[str]) -> list[str]:
    return sorted(set(levels), key=lambda level: (level.casefold(), level))


def coded_levels(levels: list[str], reference: str | None = None) -> list[str]:
    """Those that get a variable. A penalty needs no reference, but of two, one says it all."""
    if reference is None:
        return levels[len(levels) == 2 :]
    return [level for level in levels if level != reference]


def variables_of(
    columns: Levels, references: Mapping[str, str] = {}, flagged: Collection[str] = ()
) -> list[Variable]:
    variables = []
    for name, levels in columns.items():
        if levels is None:
            variables += [Variable(name), *[Variable(name, "")] * (name in flagged)]
        else:
            coded = coded_levels(levels, references.get(name))
            variables += [Variable(name, level) for level in coded]
    return variables


def owners_of(
    columns: Levels, references: Mapping[str, str] = {}, flagged: Collection[str] = ()
) -> np.ndarray:
    """For each variable, the position of its column."""
    if not (flagged or any(columns.values())):
        return np.arange(len(columns))
    widths = [
        1 + (name in flagged) if levels is None else len(coded_levels(levels, references.get(name)))
        for name, levels in columns.items()
    ]
    return np.repeat(np.arange(len(widths)), np.array(widths, int))
