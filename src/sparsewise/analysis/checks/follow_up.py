"""Survival data that are only half given, and follow-up among the columns.

Nothing in the numbers of a duration shows that it was censored, so these checks also need names.
"""

import re

import numpy as np
import pandas as pd
from scipy import sparse, stats

from sparsewise.data.column_types import as_label
from sparsewise.data.names import listed, words_in
from sparsewise.outcomes.leaks import FEW_VALUES, FEWEST_CASES, is_of_one_class
from sparsewise.outcomes.status import (
    CENSORED_WORD,
    DOUBTFUL_NAME,
    EVENT_WORD,
    event_levels,
    word_of,
)
from sparsewise.tables.table import LostRows, Table

ENDPOINT = r"os|pfs|dfs|rfs|efs|dss|dmfs|dfi|pfi|ttp"
EVENT = (
    r"dead|death|died|deceased|expire\w*|broke\w*|quit|cancel\w*|relapsed?|recur\w*|churn\w*|fail\w*|progress\w*"
    r"|(re)?arrest(ed)?|readmi\w+|event(flag|ind)?"
)
UNIT = r"(day|week|month|year|hour|yr|mo|wk)s"
FOLLOW_UP = rf"surv(iv\w*|time|t)?|\w*follow\w*|fu|fup|futime|lenfol|permth|tte|{ENDPOINT}"
# A name that says no more than "the time", unlike years_of_school or time_on_site.
JUST_A_TIME = re.compile(
    rf"(({UNIT}|day|week|month|year|\w{{0,3}}time|t|t?stop|life(time|span)?|dur|durat\w*|length|period|spell|tenure"
    rf"|of|to|in|on|at|until|up|last|contact|seen|study|risk|obs\w*|total|overall|person|free"
    rf"|cens\w*|{FOLLOW_UP}|{EVENT}) )+"
)
TIME_WORD = re.compile(rf"time|\b({UNIT}|dur|durat\w*|period|length|stop|{FOLLOW_UP})\b")
STATUS_NAME = re.compile(
    rf"cens(or|\b)|cnsr|\b({EVENT}|alive|mortality|mortstat)\b|^({ENDPOINT}|delta|observed|fustat|vital)$"
    rf"|^((vital|patient|overall|final|{FOLLOW_UP}|up|free) )*(stat(us)?|outcome)$"
)
_CLOCK = rf"t|time|age|day|year|{UNIT}"
START_NAME = re.compile(rf"(({_CLOCK}|at|of|in|study) )*(t?start|entry|enter)( ?({_CLOCK}))?")
MOST_STATUS_VALUES, MOST_COLUMNS = 4, 500


def refuse_half_given(table: Table) -> None:
    """Raise `ValueError` where the analysis would take censored times as complete, or lose them."""
    if table.y.ndim > 1 or set(table.targets) & set(table.roles.use):
        return
    if table.y.dtype == object or len(np.unique(table.y)) < 3:
        _refuse_time_as_order(table)
    elif "event" in table.parts:
        _refuse_lost_rows(table, [table.roles.inputs["event"]])
        _refuse_times_of_zero(table)
        _refuse_late_entry(table)
        _refuse_numbered_dates(table)
    elif table.y.min() >= 0:
        if _is_named_like_a_time(table.targets[0], as_target=True):
            _refuse_lost_rows(table, [lost.column for lost in table.lost if _says_status(lost)])
        _refuse_time_without_event(table)


def _says_status(lost: LostRows) -> bool:
    return _is_named_like_a_status(lost.column) or bool(
        CENSORED_WORD.fullmatch(word_of(lost.level))
    )


def _refuse_lost_rows(table: Table, statuses: list[str]) -> None:
    for lost in table.lost:
        if lost.column not in statuses or lost.column in table.roles.use:
            continue
        cure = "Give each of them the time at which it was last seen"
        if lost.elsewhere:
            cure = f"Their times seem to be in {listed(lost.elsewhere)}: join the two columns"
        if "event" not in table.parts:
            cure += f", and give {lost.column!r} as --event"
        raise ValueError(
            f"{table.targets[0]!r} is missing in {lost.n_lost} of the {lost.size} rows where "
            f"{lost.column!r} is {lost.level!r}. Leaving out those who are censored would bias "
            f"every hazard ratio. {cure}. To leave them out all the same, give the time as --use."
        )


def refuse_coded_times(table: Table, left: Table) -> None:
    """`left` lacks the rows whose time is a code for unknown, which must not be the censored."""
    if "event" not in table.parts or len(left.y) == len(table.y):
        return
    sizes, kept = (pd.Series(each.parts["event"]).value_counts() for each in (table, left))
    shares = kept.reindex(sizes.index, fill_value=0) / sizes
    if shares.min() < shares.max() / 2:
        raise _no_true_times(table, shares.idxmin(), "a code for unknown")


def _refuse_times_of_zero(table: Table) -> None:
    shares = pd.Series(table.y <= 0).groupby(table.parts["event"]).agg(["mean", "sum"])
    level = shares["mean"].idxmax()
    if shares["mean"].min() < 0.1 < 0.9 < shares["mean"][level] and shares["sum"][level] >= 5:
        raise _no_true_times(table, level, "0 or less")


def _no_true_times(table: Table, level: str, what: str) -> ValueError:
    return ValueError(
        f"{table.targets[0]!r} is {what} in most rows where {table.roles.inputs['event']!r} is "
        f"{level!r}. Without those who are censored every hazard ratio is biased, so give each of "
        "them the time at which it was last seen. If those times are true, give them as --use."
    )


def _refuse_late_entry(table: Table) -> None:
    for name in [] if "start" in table.parts else _free(table):
        is_start = START_NAME.fullmatch(words_in(name)) or name.lower() in ("t0", "t1")
        if not is_start or (column := table.X[name]).dtype == "category":
            continue
        if (column < table.y).all() and column.max() > table.y.min():
            raise ValueError(
                f"{name!r} always lies before the time. If it is when a row came to be at risk, "
                "give it as --start; otherwise as --use."
            )


def _refuse_numbered_dates(table: Table) -> None:
    """As a spreadsheet or SAS leaves them. Dates that were read as such have no start any more."""
    if "start" not in table.parts:
        return
    start, stop = table.roles.inputs["start"], table.targets[0]
    if table.parts["start"].min() > 0 and re.search(r"\b(date|dt)\b", words_in(f"{start} {stop}")):
        raise ValueError(
            f"{start!r} and {stop!r} seem to be dates written as numbers, which --start would take "
            "as late entry. Write them as 2024-12-31, or give their difference as --target. To "
            f"keep the calendar as the time scale, give {stop!r} as --use."
        )


def _refuse_time_without_event(table: Table) -> None:
    (target,) = table.targets
    found = [name for name in _free(table) if _marks_the_end(table.X[name], table.y)]
    if _is_named_like_a_time(target, as_target=True):
        found += [name for name in _free(table) if _is_status(name, table.X[name])]
        dropped = [name for name in table.roles.drop if name not in table.roles.use]
        found += filter(_is_named_like_a_status, dropped)
    if found:
        raise ValueError(
            f"{target!r} looks like a time, and {listed(list(dict.fromkeys(found)))} like its "
            "status. A regression would take censored times as complete, so give the status as "
            f"--event. If none is censored, give {target!r} as --use."
        )


def _marks_the_end(column: pd.Series, y: np.ndarray) -> bool:
    """Whether one of its two values means just that the target is at its limit."""
    at_end = y == y.max()
    if not FEWEST_CASES <= at_end.sum() <= len(y) - FEWEST_CASES or column.nunique() != 2:
        return False
    agrees = (column == column[at_end].iloc[0]).to_numpy() == at_end
    return bool(agrees.mean() > 0.98 and agrees[at_end].all() and len(np.unique(y)) > FEW_VALUES)


def _refuse_time_as_order(table: Table) -> None:
    """To someone with survival data, --time looks like the place for the follow-up time."""
    target, time = table.targets[0], table.roles.time
    if time is None or time in table.roles.use:
        return
    if _is_named_like_a_time(time, as_target=False) and _is_named_like_a_status(target):
        raise ValueError(
            f"--time only puts the rows in order. If {time!r} is the time until {target!r} or "
            "censoring, give the time as --target and the status as --event. Otherwise give it as "
            "--use too."
        )


def follow_up_columns(table: Table, leaks: list[str]) -> dict[str, str]:
    """The columns that record how follow-up ended, and words for each. `leaks` are known ones."""
    status, target = table.parts.get("event", table.y), table.targets[0]
    if status.ndim > 1 or not 1 < len(pd.unique(status)) <= MOST_STATUS_VALUES:
        return {}
    is_survival, codes = "event" in table.parts, pd.factorize(status)[0]
    is_status = is_survival or _is_status(target, pd.Series(status).astype("category"))
    columns = {name: table.X[name] for name in _free(table)}
    times = [columns.pop(name) for name in leaks if name in columns]
    times = [time for time in times if is_survival and time.dtype != "category"]
    found = {}
    for name, column in columns.items():
        is_nested = (times or (is_status and _is_named_like_a_status(name))) and _rules_out(
            column, codes
        )
        if is_nested or any(_is_status_of(time, column, table.y) for time in times):
            found[name] = "is the status of another endpoint"
        elif is_survival or not (is_status or (codes.max() == 1 and _says_follow_up(name))):
            continue
        elif _is_follow_up(name, column, target, status):
            found[name] = (
                "seems to be the length of follow-up, which the event cuts short. For a model of "
                f"survival, give it as --target, and {target!r} as --event"
            )
    return found


def _levels(column: pd.Series) -> list[np.ndarray]:
    """The rows of each value, if there are as few as a status has."""
    if column.iloc[:MOST_COLUMNS].nunique() > MOST_STATUS_VALUES:
        return []
    return [(column == level).to_numpy() for level in column.dropna().unique()[:MOST_STATUS_VALUES]]


def _rules_out(column: pd.Series, codes: np.ndarray) -> bool:
    """One of its few values goes with a single outcome: all who died have progressed."""
    return any(is_of_one_class(rows, codes, 0.15, 0.0) for rows in _levels(column))


def _is_status_of(time: pd.Series, column: pd.Series, y: np.ndarray) -> bool:
    """Whether it marks the rows in which a second endpoint came before the target's."""
    if not (levels := _levels(column)):
        return False
    ratios = time / np.where(y > 0, y, np.nan)
    earlier = (ratios < 0.95 * ratios.quantile(0.9)).to_numpy()
    if not FEWEST_CASES <= earlier.sum() <= len(y) - FEWEST_CASES:
        return False
    return any(rows[earlier].mean() > max(0.9, rows[~earlier].mean() + 0.4) for rows in levels)


def _is_follow_up(name: str, column: pd.Series, target: str, status: np.ndarray) -> bool:
    """It is named like a time, and is shorter in those who had the event."""
    if column.dtype == "category" or not _is_named_like_a_time(name, as_target=False):
        return False
    labels = np.array(list(map(as_label, pd.unique(status))), object)
    try:
        events = event_levels(target, labels, ())
    except ValueError:  # which value is the event is in doubt, so either may be the shorter
        if not DOUBTFUL_NAME.search(target) and not _says_follow_up(name):
            return False
        events = []
    happened = np.isin(
        pd.factorize(status)[0], np.flatnonzero(np.isin(labels, events or labels[0]))
    )
    own, others = column[happened].dropna(), column[~happened].dropna()
    if column.min() < 0 or column.nunique() <= FEW_VALUES or not (len(own) and len(others)):
        return False
    return bool(
        stats.mannwhitneyu(own, others, alternative="less" if events else "two-sided").pvalue < 0.05
    )


def _says_follow_up(name: str) -> bool:
    return bool(re.search(rf"\b({FOLLOW_UP})\b", words_in(name)))


def _free(table: Table) -> list[str]:
    """The columns that may be questioned."""
    names = [] if sparse.issparse(table.X) else table.names[:MOST_COLUMNS]
    return [name for name in names if name not in table.roles.use]


def _is_named_like_a_time(name: str, as_target: bool) -> bool:
    """A column called `year` or `week` is a date, but such a target is a duration."""
    words = words_in(name)
    if as_target and (words in ("t", "aval") or re.search(rf"\b(({FOLLOW_UP})\b|\w+s to )", words)):
        return True
    return bool(JUST_A_TIME.fullmatch(f"{words} ") and (as_target or TIME_WORD.search(words)))


def _is_named_like_a_status(name: str) -> bool:
    return bool(STATUS_NAME.search(words_in(name)))


def _is_status(name: str, column: pd.Series) -> bool:
    if _is_named_like_a_status(name):
        return bool(column.mask(column == "").nunique() <= MOST_STATUS_VALUES)
    levels = [each for each in getattr(column.dtype, "categories", ()) if isinstance(each, str)]
    if len(levels) > MOST_STATUS_VALUES + 1:
        return False
    words = set(map(word_of, levels))
    has_both = all(any(map(kind.fullmatch, words)) for kind in (EVENT_WORD, CENSORED_WORD))
    return has_both or "censored" in words
