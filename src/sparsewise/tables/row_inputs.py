"""The columns that describe a row's outcome or its exposure. An error names the row."""

from collections.abc import Callable, Collection, Mapping

import numpy as np

from sparsewise.tables.reading.values import is_missing

Place = Callable[[int], str]


def checked_inputs(
    names: Mapping[str, str], values: Mapping[str, np.ndarray], place: Place
) -> dict[str, np.ndarray]:
    """Any offset, exposure and strata, by role. `names` has each role's column."""
    roles = [role for role in ("offset", "exposure", "strata") if role in names]
    found = {role: values[names[role]].copy() for role in roles}
    for role, column in found.items():
        if (gaps := is_missing(column)).any():
            raise ValueError(
                f"--{role} {names[role]!r} is missing on {place(int(gaps.argmax()))}. Give every "
                "row a value, or delete those rows."
            )
    if "exposure" in found and (wrong := found["exposure"] <= 0).any():
        row = int(wrong.argmax())
        raise ValueError(
            f"--exposure {names['exposure']!r} is {found['exposure'][row]:g} on {place(row)}, and "
            "must be above 0. A row that was never exposed says nothing of the rate: delete it."
        )
    return found


def survival_outcome(
    time: str,
    names: Mapping[str, str],
    values: Mapping[str, np.ndarray],
    events: Collection[str],
    place: Place,
) -> np.ndarray:
    """The columns (time, event) or (start, stop, event)."""
    stop, happened = values[time], np.isin(values[names["event"]], list(events))
    if "start" not in names:
        if (wrong := stop < 0).any():
            row = int(wrong.argmax())
            raise ValueError(f"{time!r} is {stop[row]:g} on {place(row)}; times must be 0 or more.")
        return np.column_stack([stop, happened])
    start = values[names["start"]]
    if (wrong := stop <= start).any():
        row = int(wrong.argmax())
        raise ValueError(
            f"On {place(row)}, {time!r} is {stop[row]:g} and {names['start']!r} is {start[row]:g}. "
            "The stop must come after the start: correct or delete that row."
        )
    return np.column_stack([start, stop, happened])
