"""Columns that say whether an event happened: which values mean so, and noticing such a column."""

import re
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from sparsewise.data.names import listed, words_in
from sparsewise.outcomes.base import Caution
from sparsewise.tables.matching import level_key
from sparsewise.tables.table import Table

EVENT_WORD = re.compile(
    r"dead|death|died|deceased|expired|event|relapsed?|recurred|recurrence|progressed|progression"
    r"|recurred/progressed|(not|non|un)[ _-]?censored|failed|failure|churn(ed)?|default(ed)?"
)
CENSORED_WORD = re.compile(
    r"alive|living|survived|cens(or|ored)?|active|ongoing|(\w+[ _-]?)free|(no|not|non)[ _-].*"
    r"|lost\b.*|withdr.*"
)
# Under such a name some programs write 1 for the event, and others 1 for its absence.
DOUBTFUL_NAME = re.compile(
    r"(?i)cens|cnsr|alive|living|surviv(e|or|al$)|free|remission|active|retain|lost|^no[nt]?[\W_]"
)
# Of two classes, these name the one that a study is about, and those the other.
CASE_WORD = re.compile(
    r"cases?|ill|sick|diseased?|patients?|affected|infected|abnormal|pos(itive)?|cancer(ous)?"
    rf"|tumou?r|malignant|fraud(ulent)?|faulty|defective|{EVENT_WORD.pattern}"
)
CONTROL_WORD = re.compile(
    r"(healthy[ _-])?controls?|ctrl?|healthy|well|normal|benign|neg(ative)?|alive|living|survived"
    r"|censored|un(affected|infected)|(no|not|non)[ _-].*|\w+[ _-]free"
)
YES_AND_NO = [("1", "0"), ("2", "1"), ("yes", "no"), ("y", "n"), ("t", "f")]


ENDPOINT = r"os|pfs|dfs|rfs|efs|dss|dmfs|dfi|pfi"
TIME_NAME = re.compile(
    rf"time|surv|durat|follow|tenure|lenfol|permth|(day|week|month|year|hour|yr)s\b|stop\b"
    rf"|\b({ENDPOINT}|day|week|month|year|tte|fu|los)\b|^(t|y|aval)$"
)
STATUS_NAME = re.compile(
    r"cens(or|\b)|cnsr|event(flag|ind)?\b|stat(us)?\b|mortality|\b(dead|death|died|deceased|alive"
    rf"|relapsed?|recur\w*|churn\w*|fail\w*|progress\w*|arrest)\b|^({ENDPOINT}|delta|observed|outcome|e)$"
)
OTHER_STATUS = re.compile(r"smok|marit|employ|econom|\b(er|pr|her|hiv|node|meno\w*|perf\w*)\b")
MOST_STATUS_VALUES = 3


def word_of(level: str) -> str:
    """Without the number in cBioPortal's 1:DECEASED."""
    return re.sub(r"^\d+: ?(?=\D)", "", level_key(level))


def event_levels(name: str, column: np.ndarray, given: Sequence[str]) -> list[str]:
    """The levels that are events: those `given`, or else those that leave no doubt."""
    levels = sorted(set(column))
    words = set(map(word_of, levels))
    if unknown := [value for value in given if word_of(value) not in words]:
        raise ValueError(
            f"--event-value {unknown[0]!r} is not in {name!r}, which has {listed(levels, 12)}."
        )
    if not (events := set(map(word_of, given)) or _understood(name, words)):
        raise ValueError(
            f"--event {name!r} has {listed(levels, 12)}, and which of them means that the event "
            "happened is not certain. Say so with --event-value."
        )
    return [level for level in levels if word_of(level) in events]


def censored_levels(
    name: str, column: np.ndarray, events: list[str], given: Sequence[str]
) -> list[str] | None:
    """Those that only end the follow-up, so that any others are other events. None if in doubt."""
    rest = sorted(set(column) - set(events))
    if given:
        words = set(map(word_of, given))
        if unknown := [value for value in given if word_of(value) not in map(word_of, rest)]:
            raise ValueError(
                f"--censored {unknown[0]!r} is not among the values of {name!r} that are no event: "
                f"{listed(rest, 12)}."
            )
        return [level for level in rest if word_of(level) in words]
    if any(CENSORED_WORD.fullmatch(word_of(level)) for level in events):
        return rest  # the time to censoring is what is asked for
    known = [
        each for each in rest if re.fullmatch(rf"0|no|none|{CENSORED_WORD.pattern}", word_of(each))
    ]
    if known or all(EVENT_WORD.match(word_of(level)) for level in rest):
        return known
    return rest if len(rest) == 1 else None


def with_case_last(
    name: str, labels: list[str], given: Sequence[str], notes: list[str]
) -> list[str]:
    """Two classes, with the one whose chance is modelled second."""
    if given:
        cases = [each for each in labels if each in given]
        cases = cases or [each for each in labels if word_of(each) in map(word_of, given)]
        if len(cases) != 1 or len(given) > 1:
            raise ValueError(
                f"--event-value takes one of the two classes of {name!r}, {listed(labels)}, and "
                f"not {listed(given)}."
            )
        return sorted(labels, key=cases.__contains__)
    first, second = (
        bool(CASE_WORD.fullmatch(word)) - bool(CONTROL_WORD.fullmatch(word))
        for word in map(word_of, labels)
    )
    if first <= second:
        return labels
    notes.append(
        f"Modelled the chance of {labels[0]!r} against {labels[1]!r}. For the reverse, use "
        f"--event-value {labels[1]!r}."
    )
    return labels[::-1]


def _understood(name: str, words: set[str]) -> set[str]:
    if len(words) > 2:
        return set()
    for yes, no in YES_AND_NO:
        if words == {yes, no} or words == {yes} != {"2"}:
            return set() if DOUBTFUL_NAME.search(name) else {yes}
    rest = {w for w in words if EVENT_WORD.fullmatch(w) or not CENSORED_WORD.fullmatch(w)}
    clear = len(rest) == 1 and (EVENT_WORD.fullmatch(min(rest)) or "censored" in words)
    return rest if clear else set()


def censoring_warnings(table: Table) -> list[Caution]:
    """For a table that was not fitted as survival times, and seems to hold them."""
    if table.y.dtype == object or len(np.unique(table.y)) < 3:
        return _status_as_target(table)
    if table.y.ndim > 1 or table.y.min() < 0:
        return []
    (target,) = table.targets
    if not TIME_NAME.search(words_in(target)) or "age" in words_in(target).split():
        return []
    found = [] if sparse.issparse(table.X) else [n for n in table.names if _is_status(table, n)]
    found += filter(_is_named_like_a_status, table.roles.drop)
    if not found:
        return []
    message = (
        f"{target!r} looks like a time, and {listed(found)} like a status. If some times are "
        "censored, this analysis is wrong, since it takes them all as complete. Then give "
        "its status as --event."
    )
    return [Caution("censoring", [target, *found], message)]


def _status_as_target(table: Table) -> list[Caution]:
    """To someone with survival data, --time looks like the place for the follow-up time."""
    target, time = table.targets[0], table.roles.time
    if not (time and TIME_NAME.search(words_in(time)) and _is_named_like_a_status(target)):
        return []
    message = (
        f"--time only puts the rows in order. If {time!r} is the time until {target!r} or "
        "censoring, this analysis is wrong: give the time as --target and the status as --event."
    )
    return [Caution("censoring", [time, target], message)]


def _is_named_like_a_status(name: str) -> bool:
    return bool(STATUS_NAME.search(words := words_in(name)) and not OTHER_STATUS.search(words))


def _is_status(table: Table, name: str) -> bool:
    if _is_named_like_a_status(name):
        return bool(table.X[name].mask(table.X[name] == "").nunique() <= MOST_STATUS_VALUES)
    words = set(map(word_of, getattr(table.X[name].dtype, "categories", ())))
    has_both = all(any(map(kind.fullmatch, words)) for kind in (EVENT_WORD, CENSORED_WORD))
    return len(words - {""}) <= MOST_STATUS_VALUES and (has_both or "censored" in words)
