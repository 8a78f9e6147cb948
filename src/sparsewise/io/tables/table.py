"""A user's table with each column in its role, with a note of everything that was done to it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sparsewise.data.checks import as_offset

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

    @property
    def is_survival(self) -> bool:
        return "event" in self.roles.inputs

    @property
    def offset(self) -> np.ndarray | None:
        return as_offset(self.inputs.get("offset"), self.inputs.get("exposure"), len(self.y))

    def place(self, row: int) -> str:
        """Where a row of y stands in the source."""
        unit, numbers = self.places or ("row", range(1, self.rows[-1] + 2))
        return f"{unit} {numbers[self.rows[row]]}"
