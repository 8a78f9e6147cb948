"""A term makes variables of some of a table's columns. This is what every kind must provide."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple, Self, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

Levels: TypeAlias = dict[str, list[str] | None]
"""For each column, None if it holds numbers, or else its values, with "" for missing."""


class Variable(NamedTuple):
    """A column of X."""

    column: str  # its group, which is selected and tested as a whole: usually its source column
    level: str | None = None  # for an indicator
    label: str = ""  # for a variable that is neither the column itself nor a level

    @property
    def is_column(self) -> bool:
        """Whether it is a column of numbers, just as it is."""
        return self.level is None and not self.label

    def __str__(self) -> str:
        if self.level is None:
            return self.label or self.column
        return f"{self.column}={self.level or '(missing)'}"


class Training(NamedTuple):
    """The rows that terms are learned from. An outer fold has only its own."""

    frame: pd.DataFrame  # of floats with NaN, and of categories with "" for a gap
    outcomes: list[np.ndarray]  # each part of the target: numbers, or objects for labels
    kept: Collection[str]  # the columns that are in every model
    notes: list[str]  # to which a term adds what it assumed
    interact: Sequence[tuple[str, str]] = ()  # the pairs that are in every model
    texts: Sequence[str] = ()  # the columns whose categories are free text


class Block(NamedTuple):
    """A term's variables in some rows."""

    values: np.ndarray | sparse.coo_array  # (rows, variables)
    gaps: Mapping[int, np.ndarray] = {}  # by variable, the rows that hold a fill
    notes: Sequence[str] = ()  # on what the training rows never showed


class Term(ABC):
    """Subclasses are frozen dataclasses, whose fields are what a model file stores."""

    @classmethod
    @abstractmethod
    def fit(cls, training: Training) -> Sequence[Self]:
        """The terms of this kind that an analysis of these rows should have, if any."""

    @property
    @abstractmethod
    def sources(self) -> Levels:
        """The columns that it is made from, and how each is to be read."""

    @property
    @abstractmethod
    def variables(self) -> list[Variable]:
        """What `transform` gives, in order."""

    @abstractmethod
    def transform(self, frame: pd.DataFrame) -> Block:
        """`frame` has just the source columns, in order, and must not be changed."""

    @property
    def groups(self) -> list[str]:
        """The group of each variable."""
        return [variable.column for variable in self.variables]

    @classmethod
    def methods(cls, terms: Sequence[Self]) -> str:
        """What was done to make these terms, as a clause of the methods paragraph."""
        return ""

    def phrase(self, variable: Variable, rising: bool) -> str:
        """Words for more of the variable, or for less of it, as in "higher age"."""
        return f"{'higher' if rising else 'lower'} {variable}"

    @property
    def trend(self) -> int:
        """1 if its variables rise with what they are named for, -1 if they fall, and else 0."""
        return 1

    def sizes(self, frame: pd.DataFrame) -> dict[Variable, int]:
        """The number of rows behind each indicator. `frame` is as for `transform`."""
        return {}

    def select(self, groups: Collection[str]) -> Self | None:
        """The term with just the variables of these groups, or None if it has none."""
        return self if self.groups and self.groups[0] in groups else None

    def for_contrasts(self, frame: pd.DataFrame, references: Mapping[str, str]) -> Self:
        """The term with no redundant variable, as estimates without a penalty need it."""
        return self

    def for_sharing(self, used: Collection[Variable], needed: Collection[str]) -> Self:
        """Without what a model can predict without, which may name people or tell their values.

        The model has the `used` variables, which are made of the `needed` columns.
        """
        return self

    @property
    def personal(self) -> str:
        """What it holds of single people, if anything, as the object of "The model holds"."""
        return ""

    def tries(self, n_columns: int) -> float:
        """How many tests its own stands for, if it was picked by a look at the outcome."""
        return 1.0

    def renamed(self, names: Mapping[str, str]) -> Self:
        """For the same columns under other names. Only the terms of estimators need it."""
        raise NotImplementedError

    def check(self) -> None:  # noqa: B027
        """Raise `ValueError` if fields that were read from a file do not agree."""
