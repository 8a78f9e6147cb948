"""Amounts that are written in parts. 4:45, 5'11" and 1h 30m have one reading; 128/84 has none."""

import re
from collections.abc import Callable, Collection
from functools import partial
from itertools import pairwise

_MINUTES = r"([0-5]\d(?:[.,]\d+)?)"
CLOCK = re.compile(
    rf"(-?)(?:(\d{{1,3}}):(?=\d\d?:))?(\d{{1,3}}):{_MINUTES}(?: ?([ap])\.?m\.?)?", re.I
)
# A larger unit, a smaller one, and how many of that make the first.
TWO_UNITS = [
    (re.compile(rf"(\d{{1,3}}) ?(?:{large})[ ,-]*(?:(\d\d?(?:\.\d+)?) ?(?:{small})?)?"), factor)
    for large, small, factor in (
        (r"['′’]|ft\.?", r"[\"″”]|''|in\.?", 12),
        (r"lbs?\.?", r"oz\.?", 16),
        (r"st|stone", r"lbs?\.?", 14),
        (r"y|yrs?|years?", r"m|mos?|months?", 12),
        (r"w|wks?|weeks?", r"d|days?", 7),
        ("°", "['′’]", 60),
    )
]
DAYS_AND_CLOCK = re.compile(r"(\d+) days?,? (\d\d?):(\d\d):(\d\d(?:\.\d+)?)")  # a timedelta
SPAN = re.compile(
    r"(?:(\d+) ?d(?:ays?)? ?)?(?:(\d+) ?h(?:rs?|ours?)? ?)?(?:(\d+) ?m(?:ins?)? ?)?"
    r"(?:(\d+(?:\.\d+)?) ?s(?:ecs?)?)?"
)
# These two count only if some value is plainly one, since 12 is a number and PT12M may be a code.
MIXED = r"\d+ [1-9]\d?/(?:2|3|4|8|16|32|64)$"
ISO_SPAN = r"P(?:T\d+[HM]\d|\d+DT\d)"
FRACTION = re.compile(r"(\d+)|(?:(\d+) )?(\d\d?)/([1-9]\d?)")
ISO_PARTS = re.compile(r"P(?:(\d+)D)?(?:T(?:(\d+)H)?(?:(\d+)M)?(?:(\d+(?:\.\d+)?)S)?)?")
_PART = r"(\d{1,4}(?:[.,]\d+)?)"
PAIR = re.compile(rf"{_PART} ?([-–/:x×+]|\+/-|±) ?{_PART}(?: ?mm ?Hg)?")
CALENDAR = re.compile(r"(1[89]|20)\d\d[-–/](\d\d?|\d{4})|\d\d?[-/](19|20)\d\d|\d{3}-\d{4}")
# Arrow finds the columns that are worth a closer look with this.
MAY_BE_NOTATION = r"^-?[0-9]+ ?(?::[0-9]|['′’]|ft|(?:[dhmwy][a-z]*|lbs?|st|stone|°)[ .,]*[0-9])"
MAY_BE_NOTATION += f"|^{MIXED}|^{ISO_SPAN}"
FEW_PAIRS = 6  # so few may well be labels, as the genotypes 0/1 or Gleason's 3+4 are
MOSTLY = 0.8


def plain_numbers(values: Collection[str]) -> dict[str, str] | None:
    """Each value in the smallest unit of its notation, if most have the same. Others are strays."""
    readers: list[Callable[[str], float | None]] = [_clock, _seconds]
    for sign, reader in ((MIXED, _fraction), (ISO_SPAN, partial(_seconds, pattern=ISO_PARTS))):
        if any(re.match(sign, text) for text in values):
            readers.append(reader)
    for read in readers + [partial(_in_smaller, *units) for units in TWO_UNITS]:
        found = {text: number for text in values if (number := read(text)) is not None}
        if found and len(found) >= MOSTLY * len(values):
            return None if _are_dilutions(values) else {t: f"{n:.15g}" for t, n in found.items()}
    return None


def _clock(text: str) -> float | None:
    """Whether 4:45 counts seconds or minutes, it is 285 of them."""
    if not (found := CLOCK.fullmatch(text)):
        return None
    sign, *parts, half = found.groups()
    numbers = [float(part.replace(",", ".")) for part in parts if part]
    if half:
        numbers[0] = numbers[0] % 12 + (12 if half.lower() == "p" else 0)
    total = sum(number * 60**power for power, number in enumerate(reversed(numbers)))
    return -total if sign else total


def _fraction(text: str) -> float | None:
    if not (found := FRACTION.fullmatch(text)):
        return None
    alone, whole, above, below = found.groups()
    return float(alone) if alone else int(whole or 0) + int(above) / int(below)


def _in_smaller(pattern: re.Pattern[str], factor: int, text: str) -> float | None:
    found = pattern.fullmatch(text)
    return factor * int(found[1]) + float(found[2] or 0) if found else None


def _seconds(text: str, pattern: re.Pattern[str] = SPAN) -> float | None:
    if not (found := pattern.fullmatch(text) or DAYS_AND_CLOCK.fullmatch(text)):
        return None
    units = zip(found.groups(), (86400, 3600, 60, 1), strict=True)
    return sum(float(part or 0) * seconds for part, seconds in units)


def _are_dilutions(values: Collection[str]) -> bool:
    return len(values) > 2 and all(
        re.fullmatch(r"1:(10|16|20|32|40|\d{3,}|[6-9]\d)", t) for t in values
    )


def are_in_parts(values: Collection[str]) -> bool:
    """Whether most are amounts in parts, as against dates, bands such as 20-29, or a few labels."""
    if len(values) <= FEW_PAIRS:
        return False
    if any(re.match(MAY_BE_NOTATION, text) for text in values) and plain_numbers(values):
        return True
    pairs = [found for text in values if (found := PAIR.fullmatch(text))]
    pairs = [pair for pair in pairs if not CALENDAR.fullmatch(pair[0])]
    if len(pairs) < MOSTLY * len(values):
        return False
    ends = sorted([float(pair[k].replace(",", ".")) for k in (1, 3)] for pair in pairs)
    months, days = sorted(map(max, zip(*ends, strict=True)))
    if all(pair[2] == "/" for pair in pairs) and months <= 12 < days <= 31:
        return False
    are_ranges = all(pair[2] in "-–" for pair in pairs) and all(low <= high for low, high in ends)
    if are_ranges and all(a[1] <= b[0] for a, b in pairwise(ends)):
        return False
    is_padded = any(re.match(r"0\d", pair[1]) or re.match(r"0\d\d", pair[3]) for pair in pairs)
    return not is_padded  # as the codes of sites and subjects are
