"""Which rows an analysis has, how many times each, in what order, and what comes with each."""

import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from sparsewise.data.names import counted
from sparsewise.options import ROLES
from sparsewise.tables.reading.cells import Cells
from sparsewise.tables.reading.values import is_missing
from sparsewise.tables.table import Place, Roles, Table
from sparsewise.tables.triage import DATE

MOST_EXPANDED_CELLS = 10**8


def arranged(table: Table, counts: np.ndarray | None, times: np.ndarray | None) -> Table:
    """`counts` and `times` are the values of those columns."""
    roles, rows = table.roles, np.arange(len(table.y))
    if times is not None:
        table = replace(table, times=_time_codes(times, f"--time {roles.time!r}", table.place))
        rows = np.argsort(table.times, kind="stable")  # type: ignore[arg-type]
    if roles.complete_cases:
        gaps = (table.X.isna() | (table.X == "")).any(axis=1).to_numpy()
        if gaps.all():
            raise ValueError("--complete-cases leaves no row. Drop the columns with most gaps.")
        table.notes.append(f"Left out {counted(gaps.sum(), 'row')} with a gap in some column.")
        rows = rows[~gaps[rows]]
    if (exposure := table.inputs.get("exposure")) is not None and not exposure.all():
        rows = rows[_exposed(table, exposure)[rows]]
    if counts is not None:
        repeats = as_counts(counts, f"--counts {roles.counts!r}", table.place, len(table.names))
        rows = np.repeat(rows, repeats[rows])
    return table if np.array_equal(rows, np.arange(len(table.y))) else table.take(rows)


def checked_inputs(
    names: Mapping[str, str], values: Mapping[str, np.ndarray], place: Place
) -> dict[str, np.ndarray]:
    """Any offset, exposure and the like, by role. `names` has each role's column."""
    roles = [role for role in names if not ROLES[role].of_target]
    found = {role: values[names[role]].copy() for role in roles}
    for role, column in found.items():
        if (gaps := is_missing(column)).any():
            raise ValueError(
                f"--{role} {names[role]!r} is missing on {place(int(gaps.argmax()))}. Give every "
                "row a value, or delete those rows."
            )
    if "exposure" in found and (wrong := found["exposure"] < 0).any():
        row = int(wrong.argmax())
        raise ValueError(
            f"--exposure {names['exposure']!r} is {found['exposure'][row]:g} on {place(row)}, and "
            "must be 0 or more. Correct or delete that row."
        )
    return found


def _exposed(table: Table, exposure: np.ndarray) -> np.ndarray:
    """A row with no exposure says nothing of the rate, and can have had no event."""
    name, idle = table.roles.inputs["exposure"], exposure == 0
    if (wrong := idle & (table.y.reshape(len(idle), -1) != 0).any(axis=1)).any() or idle.all():
        raise ValueError(
            f"--exposure {name!r} is 0 on {table.place(int(wrong.argmax()))}, where "
            f"{table.targets[0]!r} needs it above 0. Correct or delete that row."
        )
    table.notes.append(f"Left out {counted(idle.sum(), 'row')} with no {name!r} and no events.")
    return ~idle


def dated_follow_up(cells: Cells, roles: Roles) -> set[str]:
    """The target and its start, if they are dates; otherwise nothing."""
    if "event" not in roles.parts:
        return set()
    names = {*roles.targets, *filter(None, [roles.parts.get("start")])}
    first = cells.with_rows(np.arange(1))
    dated = {name for name in names if DATE.fullmatch(first.column(cells.names.index(name))[0])}
    if len(dated) == 1:
        raise ValueError(
            f"{min(dated)!r} holds dates. Follow-up needs two columns of them: the last date as "
            "--target, and the first as --start."
        )
    return dated


def days_between(
    values: Mapping[str, np.ndarray], first: str, last: str, place: Place
) -> np.ndarray:
    """From one column of dates to another, with NaN where either is missing."""
    codes, texts = pd.factorize(np.append(values[first], values[last]))
    known = pd.Series(texts)[texts != ""]
    spans = []
    for dates in _readings(known):
        days = (dates - dates.min()).reindex(range(len(texts))) / pd.Timedelta(days=1)
        start, stop = days.to_numpy()[codes].reshape(2, -1)
        spans.append(stop - start)
    # Of a day and a month that could be either, the wrong reading usually runs backwards somewhere.
    likely = [span for span in spans if not (span < 0).any()] or spans[:1]
    if not likely or not np.array_equal(likely[0], likely[-1], equal_nan=True):
        problem = "could have the day or the month first" if likely else "are not all dates alike"
        raise ValueError(f"{first!r} and {last!r} {problem}. Write them all as 2024-12-31.")
    if (wrong := likely[0] < 0).any():
        row = int(wrong.argmax())
        raise ValueError(
            f"On {place(row)}, {last!r} is {values[last][row]}, before {first!r}, which is "
            f"{values[first][row]}. Correct or delete that row."
        )
    return likely[0]


def as_counts(column: np.ndarray, flag: str, place: Place, width: int = 1) -> np.ndarray:
    if (wrong := ~((column >= 0) & (column % 1 == 0))).any():
        raise ValueError(
            f"{flag} is no whole number of 0 or more on {place(int(wrong.argmax()))}. Correct "
            "that, or for weights that are no counts of rows use --weights."
        )
    if not column.any():
        raise ValueError(f"{flag} is 0 for every row; choose another column.")
    if column.sum() * (width + 10) > MOST_EXPANDED_CELLS:
        raise ValueError(
            f"{flag} adds up to {column.sum():,.0f} rows, too many to hold. Divide the counts by "
            "one number and round them, which makes the tests cautious."
        )
    return column.astype(int)


def date_codes(columns: dict[str, np.ndarray], rows: np.ndarray) -> dict[str, np.ndarray]:
    """The order of the first column of dates, if that is plain, at the positions `rows`."""
    for name, column in list(columns.items())[:1]:
        with suppress(ValueError):
            codes = np.zeros(rows.max() + 1, int)
            codes[rows] = _time_codes(column, name, str)
            return {name: codes}
    return {}


def _time_codes(column: np.ndarray, flag: str, place: Place) -> np.ndarray:
    if (gaps := is_missing(column)).any():
        raise ValueError(f"{flag} is missing on {place(int(gaps.argmax()))}; give every row one.")
    if column.dtype != object:
        return pd.factorize(column, sort=True)[0]
    codes, texts = pd.factorize(column)
    orders = {
        tuple(pd.factorize(dates, sort=True)[0][codes]) for dates in _readings(pd.Series(texts))
    }
    # Of a day and a month that could be either, the rows' own order may tell.
    in_order = {order for order in orders if abs(np.sign(np.diff(order)).sum()) == max(order)}
    if len(likely := in_order or orders) != 1:
        problem = "could have the day or the month first" if likely else "holds no numbers or dates"
        raise ValueError(f"{flag} {problem}. Write its dates as 2024-12-31.")
    return np.array(likely.pop())


def _readings(column: pd.Series) -> list[pd.Series]:
    """The dates under each spelling that fits them all."""
    for spellings in ([{"format": "ISO8601"}], [{"dayfirst": True}, {"dayfirst": False}]):
        with warnings.catch_warnings(action="ignore"):  # of the format that pandas settles on
            tries = [pd.to_datetime(column, "coerce", utc=True, **each) for each in spellings]
        if found := [dates for dates in tries if dates.notna().all()]:
            return found
    return []
