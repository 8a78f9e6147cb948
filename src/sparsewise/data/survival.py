"""Survival targets. Once checked, y has the columns (time, event) or (start, stop, event)."""

import numpy as np
from numpy.typing import ArrayLike

from sparsewise._checks import Matrix, TargetLike, check_finite
from sparsewise.data.checks import as_groups, as_matrix, check_in_memory
from sparsewise.data.frames import is_frame

FORMS = (
    "y must have the columns (time, event) or (start, stop, event), or be a structured array as "
    "in scikit-survival"
)


def as_survival(y: TargetLike | None, weights: np.ndarray) -> np.ndarray:
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None.")
    check_in_memory(y, "y")
    table: Matrix = y
    if not is_frame(table):
        table = np.asarray(table)
        if table.dtype.names:
            table = _from_fields(table)
    if len(table.shape) != 2 or table.shape[1] not in (2, 3):
        raise ValueError(f"{FORMS}, but its shape is {table.shape}.")
    if table.shape[0] != len(weights):
        raise ValueError(
            f"y must have one row for each row of X, {len(weights)} in all, not {table.shape[0]}."
        )
    values, names = as_matrix(table, "y")
    values = values.astype(np.float64)
    check_finite(values, names, "y")
    _check_rows(values)
    if not weights @ values[:, -1]:
        raise ValueError("y has no event in a row of positive weight; a hazard needs some.")
    return values


def _from_fields(y: np.ndarray) -> np.ndarray:
    """The boolean field is the event wherever it stands; failing that, the last."""
    fields = [y[name] for name in y.dtype.names or ()]
    return np.column_stack(sorted(fields, key=lambda field: field.dtype == bool))


def _check_rows(y: np.ndarray) -> None:
    stop, event = y[:, -2:].T
    if (wrong := (event != 0) & (event != 1)).any():
        row = int(wrong.argmax())
        raise ValueError(
            f"The event, which is the last column of y, is {event[row]:g} at row {row}. It must be "
            "1 or True for an event and 0 or False if censored; for R's coding, pass status == 2."
        )
    if y.shape[1] == 2 and (wrong := stop < 0).any():
        row = int(wrong.argmax())
        raise ValueError(f"The time in y is {stop[row]:g} at row {row}; times must be 0 or more.")
    if y.shape[1] == 3 and (wrong := stop <= y[:, 0]).any():
        row = int(wrong.argmax())
        raise ValueError(
            f"y has the start {y[row, 0]:g} and the stop {stop[row]:g} at row {row}. The stop must "
            "come after the start: correct or drop that row."
        )


def as_strata(strata: ArrayLike | None, n_rows: int) -> tuple[np.ndarray | None, list[str]]:
    """Each row's code, and the label of each code, as text."""
    given = as_groups(strata, n_rows, "strata")
    if given is None:
        return None, []
    import pandas as pd

    from sparsewise.data.column_types import labels_of

    codes, spellings = labels_of(pd.Series(given))
    labels, merged = np.unique(np.array(spellings, object), return_inverse=True)
    return merged[codes], labels.tolist()


def as_records(y: np.ndarray) -> np.ndarray:
    """A checked target as scikit-survival's structured array, with any start before the time."""
    times = ["start", "time"] if y.shape[1] == 3 else ["time"]
    fields = [("event", bool), *((name, float) for name in times)]
    return np.array(np.rec.fromarrays(list(np.roll(y, 1, axis=1).T), fields), fields)
