"""Columns that say whether an event happened, and which of their values mean so."""

import re
from collections.abc import Sequence

import numpy as np

from sparsewise.data.names import listed
from sparsewise.tables.matching import level_key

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
