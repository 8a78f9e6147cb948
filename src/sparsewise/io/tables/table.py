"""A user's table with each column in its role, with a note of everything that was done to it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Roles:
    """The columns that the user named."""

    targets: Sequence[str] = ()
    drop: Sequence[str] = ()
    keep: Sequence[str] = ()
    categorical: Sequence[str] = ()
    weights: str | None = None
    group: str | None = None


@dataclass(frozen=True)
class Table:
    """The columns that may explain the targets, typed but not yet encoded."""

    X: Any  # a pandas frame of floats with NaN and of categories with "" for a gap; or sparse
    names: list[str]  # of the columns of X
    y: np.ndarray  # floats, with a column for each target if there are several; or else text
    targets: list[str]
    rows: np.ndarray  # each row's position in the source, which may have rows without a target
    notes: list[str] = field(default_factory=list)
    kept: Sequence[str] = ()
    weights: np.ndarray | None = None
    groups: np.ndarray | None = None
    identifier: str | None = None  # the column that names the rows
    missing: Sequence[str] = ()  # the user's own spellings of it
