"""Columns' names: finding the one that a user means, telling repeats apart, and listing them."""

import difflib
import re
import unicodedata
from collections.abc import Sequence
from typing import Any

from sparsewise._checks import Names


def names_or_positions(names: Names, count: int) -> list[Any]:
    """The names of so many columns; x0, x1, ... if they have none."""
    return [f"x{j}" for j in range(count)] if names is None else list(names)


def key(name: str) -> str:
    """What two spellings of a name have in common."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


def find_column(names: Sequence[str], wanted: str, flag: str) -> int:
    """The position of a column that the user named, in any letter case."""
    found = [j for j, name in enumerate(names) if name == wanted.strip()]
    found = found or [j for j, name in enumerate(names) if key(name) == key(wanted)]
    if len(found) > 1:
        raise ValueError(f"{flag} {wanted!r} matches {len(found)} columns; rename all but one.")
    if found:
        return found[0]
    raise ValueError(f"{flag} {wanted!r} is not a column. {suggest(names, wanted)}")


def suggest(names: Sequence[str], wanted: str) -> str:
    keys = {key(name): name for name in names}
    if close := difflib.get_close_matches(key(wanted), keys, n=1):
        return f"Did you mean {keys[close[0]]!r}?"
    return f"The columns are {listed(names, most=12)}."


def distinct(names: Sequence[str]) -> list[str]:
    """The names, with each repeat numbered .1, .2, ..."""
    reserved = set(names)
    result: dict[str, None] = {}  # an ordered set
    repeats: dict[str, int] = {}
    for name in names:
        unique = stem = name or "(unnamed)"
        while unique in result or (unique != stem and unique in reserved):
            repeats[stem] = repeats.get(stem, 0) + 1
            unique = f"{stem}.{repeats[stem]}"
        result[unique] = None
    return list(result)


def listed(names: Sequence[str], most: int = 5) -> str:
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(map(repr, names[:most])) + rest


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def in_a_row(words: Sequence[str]) -> str:
    """As in "a, b and c"."""
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def words_in(name: str) -> str:
    """vitalStatus and VITAL_STATUS are both "vital status"."""
    return " ".join(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))
