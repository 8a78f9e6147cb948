"""Which values of a status column mean that the event happened."""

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
            "happened is not certain. Say so with --event-value; the others count as censored."
        )
    return [level for level in levels if word_of(level) in events]


def _understood(name: str, words: set[str]) -> set[str]:
    if len(words) > 2:
        return set()
    for yes, no in YES_AND_NO:
        if words == {yes, no} or words == {yes} != {"2"}:
            return set() if DOUBTFUL_NAME.search(name) else {yes}
    rest = {w for w in words if EVENT_WORD.fullmatch(w) or not CENSORED_WORD.fullmatch(w)}
    clear = len(rest) == 1 and (EVENT_WORD.fullmatch(min(rest)) or "censored" in words)
    return rest if clear else set()
