"""A user's table with each column in its role, with a note of everything that was done to it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from sparsewise.data.checks import as_offset
from sparsewise.data.counts import Normalization

INPUTS = ("event", "start", "strata", "offset", "exposure")


@dataclass(frozen=True)
class Roles:
    """The columns that the user named."""

    targets: Sequence[str] = ()
    drop: Sequence[str] = ()
    keep: Sequence[str] = ()
    categorical: Sequence[str] = ()
    weights: str | None = None
    group: str | None = None
    inputs: Mapping[str, str] = field(default_factory=dict)  # by role: one of INPUTS
    event_values: Sequence[str] = ()
    counts: str | None = None
    time: str | None = None
    complete_cases: bool = False
    amounts: bool = False  # whether a target that has value labels is wanted as its codes

    @property
    def beyond_one_matrix(self) -> list[str]:
        """The flags given that svmlight and folders cannot serve."""
        given = {"counts": self.counts, "time": self.time, "complete-cases": self.complete_cases}
        return [f"--{flag}" for flag, value in {**self.inputs, **given}.items() if value]


@dataclass(frozen=True)
class Table:
    """The columns that may explain the targets, typed but not yet encoded."""

    X: Any  # a pandas frame of floats with NaN and of categories with "" for a gap; or sparse
    names: list[str]  # of the columns of X
    y: np.ndarray  # floats, with columns for several targets or a survival outcome; or else text
    targets: list[str]
    rows: np.ndarray  # each row's position in the source, which may have rows without a target
    notes: list[str] = field(default_factory=list)
    kept: Sequence[str] = ()
    weights: np.ndarray | None = None
    groups: np.ndarray | None = None
    identifier: str | None = None  # the column that names the rows
    missing: Sequence[str] = ()  # the user's own spellings of it
    roles: Roles = field(default_factory=Roles)  # with the event's values as they were understood
    inputs: Mapping[str, np.ndarray] = field(default_factory=dict)  # as `fit` takes them
    censored_values: Sequence[str] = ()
    places: tuple[str, Any] | None = None  # what the source calls its rows, and their numbers
    times: np.ndarray | None = None  # codes that rise with the rows, if a column gave their order
    dates: Mapping[str, np.ndarray] = field(default_factory=dict)  # codes, for each source row
    set_aside: Mapping[str, str] = field(default_factory=dict)  # each such column, and why
    normalization: Normalization | None = None  # which X has had already
    structural_gaps: Sequence[str] = ()  # the columns whose values stand on other rows

    @property
    def is_survival(self) -> bool:
        return "event" in self.roles.inputs

    @property
    def offset(self) -> np.ndarray | None:
        return as_offset(self.inputs.get("offset"), self.inputs.get("exposure"), len(self.y))

    def take(self, rows: np.ndarray) -> "Table":
        given = {name: getattr(self, name) for name in ("y", "rows", "weights", "groups", "times")}
        taken = {name: values[rows] for name, values in given.items() if values is not None}
        inputs = {role: values[rows] for role, values in self.inputs.items()}
        return replace(self, X=getattr(self.X, "iloc", self.X)[rows], inputs=inputs, **taken)

    def place(self, row: int) -> str:
        """Where a row of y stands in the source."""
        unit, numbers = self.places or ("row", range(1, self.rows.max() + 2))
        return f"{unit} {numbers[self.rows[row]]}"
