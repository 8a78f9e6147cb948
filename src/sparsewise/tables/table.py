"""A user's table with each column in its role, with a note of everything that was done to it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from sparsewise.data.checks import as_offset
from sparsewise.data.counts import Normalization
from sparsewise.options import ROLES

Place: TypeAlias = Callable[[int], str]
"""Says where a row stands in the source."""


@dataclass(frozen=True)
class Roles:
    """The columns that the user named."""

    targets: Sequence[str] = ()
    drop: Sequence[str] = ()
    keep: Sequence[str] = ()
    use: Sequence[str] = ()  # just as they are, whatever other role they have
    interact: Sequence[tuple[str, str]] = ()  # whose columns are kept too
    categorical: Sequence[str] = ()
    text: Sequence[str] = ()
    weights: str | None = None
    group: str | None = None
    inputs: Mapping[str, str] = field(default_factory=dict)  # for the options that have a role
    counts: str | None = None
    time: str | None = None
    complete_cases: bool = False
    amounts: bool = False  # whether a target that has value labels is wanted as its codes

    @property
    def parts(self) -> dict[str, str]:
        """The columns that complete the target, by role."""
        return {role: name for role, name in self.inputs.items() if ROLES[role].of_target}

    @property
    def label_columns(self) -> list[str]:
        """Those whose role makes labels of their values."""
        names = [name for role, name in self.inputs.items() if ROLES[role].labels]
        return names if self.group is None else [self.group, *names]


class LostRows(NamedTuple):
    """The rows at one level of a column, if they lack the target far more often than others."""

    column: str
    level: str
    n_lost: int
    size: int
    elsewhere: list[str]  # the columns that are filled just where the target is not


@dataclass(frozen=True)
class Table:
    """The columns that may explain the targets, typed but not yet encoded."""

    X: Any  # a pandas frame of floats with NaN and of categories with "" for a gap; or sparse
    names: list[str]  # of the columns of X
    y: np.ndarray  # floats, with a column for each of several targets; or else text
    targets: list[str]
    rows: np.ndarray  # each row's position in the source, which may have rows without a target
    notes: list[str] = field(default_factory=list)
    answers: list[list[str]] = field(default_factory=list)  # the 0 and 1 of several yes/no targets
    order: Sequence[str] = ()  # the target's levels from the lowest, if its source knows them
    kept: Sequence[str] = ()
    weights: np.ndarray | None = None
    groups: np.ndarray | None = None
    identifier: str | None = None  # the column that names the rows
    missing: Sequence[str] = ()  # the user's own spellings of it
    roles: Roles = field(default_factory=Roles)
    inputs: Mapping[str, np.ndarray] = field(default_factory=dict)  # as `fit` takes them
    parts: Mapping[str, np.ndarray] = field(default_factory=dict)  # of the target, by role
    places: tuple[str, Any] | None = None  # what the source calls its rows, and their numbers
    times: np.ndarray | None = None  # codes that rise with the rows, if a column gave their order
    dates: Mapping[str, np.ndarray] = field(default_factory=dict)  # codes, for each source row
    unused: Mapping[str, np.ndarray] = field(default_factory=dict)  # the same, of identifiers
    lost: Sequence[LostRows] = ()
    notations: Mapping[str, tuple[str, str]] = field(default_factory=dict)  # a text, its number
    set_aside: Mapping[str, str] = field(default_factory=dict)  # each such column, and why
    normalization: Normalization | None = None  # which X has had already
    bounds: Mapping[str, tuple[float, float]] = field(default_factory=dict)  # of true values
    structural_gaps: Sequence[str] = ()  # the columns whose values stand on other rows
    column_groups: Mapping[str, str] = field(default_factory=dict)  # of those that enter together
    interact: Sequence[tuple[str, str]] = ()  # the pairs of kept columns that are in every model
    signs: Mapping[str, int] = field(default_factory=dict)  # 1 if an effect may only rise, or -1

    @property
    def kept_groups(self) -> list[str]:
        """The columns and the pairs that are in every model."""
        return [*self.kept, *map(":".join, self.interact)]

    def column(self, name: str) -> pd.Series:
        if sparse.issparse(self.X):
            return pd.Series(self.X[:, [self.names.index(name)]].toarray()[:, 0], dtype=float)
        return self.X[name].reset_index(drop=True)

    @property
    def offset(self) -> np.ndarray | None:
        return as_offset(self.inputs.get("offset"), self.inputs.get("exposure"), len(self.y))

    def take(self, rows: np.ndarray) -> "Table":
        given = {name: getattr(self, name) for name in ("y", "rows", "weights", "groups", "times")}
        taken = {name: values[rows] for name, values in given.items() if values is not None}
        inputs = {role: values[rows] for role, values in self.inputs.items()}
        parts = {role: values[rows] for role, values in self.parts.items()}
        X = self.X[rows] if sparse.issparse(self.X) else self.X.iloc[rows]
        return replace(self, X=X, inputs=inputs, parts=parts, **taken)

    def without(self, columns: Sequence[str]) -> "Table":
        if set(columns).isdisjoint(self.names):
            return self
        left = np.flatnonzero(~pd.Index(self.names).isin(columns))
        X = self.X[:, left] if sparse.issparse(self.X) else self.X.iloc[:, left]
        return replace(self, X=X, names=[self.names[j] for j in left])

    def place(self, row: int) -> str:
        """Where a row of y stands in the source."""
        unit, numbers = self.places or ("row", range(1, self.rows.max() + 2))
        return f"{unit} {numbers[self.rows[row]]}"
