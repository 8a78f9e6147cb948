"""How people spell gaps, numbers, amounts and codes."""

import re
from collections import Counter
from collections.abc import Collection, Mapping

MISSING = {"", "na", "n/a", "n.a.", "nan", "null", "<na>", "#n/a", "#na", "?", ".", "-", "--", "—"}
MISSING |= {"nat", "\\n", "–", "#null!", "#div/0!", "#value!", "#ref!", "#num!", "#name?"}
# These can be labels in a text column.
MISSING_NUMBER = MISSING | {"none", "missing", "unknown", "nil", "n.d.", "not available"}
MAY_BE_ZERO = {"none", "nil", "-", "--", "–", "—"}

GROUPING = " '’\xa0\u202f\u2009"


def _number_pattern(point: str, thousands: str) -> str:
    whole = rf"[1-9][0-9]{{0,2}}(?:[{thousands}{GROUPING}][0-9]{{3}})+|[0-9]+"
    if thousands == ",":
        whole += "|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"  # as in India: 12,34,567
    return rf"^[-+−]?(?:(?:{whole})(?:[{point}][0-9]*)?|[{point}][0-9]+)(?:[eE][-+]?[0-9]+)?$"


NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
EITHER_NUMBER = re.compile("|".join(NUMBER.values()))

SYMBOL = "[¢-¥฿₠-₿＄￠￡￥￦]"  # as ranges, since `re` has no class of currency signs
CURRENCIES = "USD|EUR|GBP|CHF|JPY|CNY|CAD|AUD|NZD|HKD|SGD|INR|KRW|IDR|MYR|THB|SEK|NOK|DKK|PLN|CZK"
CURRENCIES += r"|HUF|RUB|ILS|AED|ZAR|NGN|KES|BRL|MXN|kr\.?|Rs\.|zł|Kč|円|元"
SIGN = rf"[A-Z]{{0,2}}\$|{SYMBOL}|[%‰]|{CURRENCIES}"
# Arrow finds the columns that are worth a closer look with these.
MAY_BE_SHOWN = rf"^(?:[-+−(]?\s*(?:{SIGN}).*|[-+−(]?[0-9.,].*(?:{SIGN})\)?|\([0-9.,].*\))$"
TICKS = r"[0-9]{1,3}(?:, ?[1-9][0-9]{0,2})"
MAY_BE_LABEL = rf"^(?:0[0-9]|{TICKS}+$)"
WIDE_DIGITS = "[０-９]"
NO_LABEL = r"^[-+−][0-9]|^[0-9]+,0"

SHOWN = re.compile(
    rf"(?P<before>[-+−(]?)\s*(?P<sign>{SIGN})?\s*(?P<inside>[-+−(]?)\s*"
    rf"(?P<digits>[.,]?\d(?:[\d.,'’\s]*\d)?|[-–](?=\s*(?:{SIGN})?$))\s*"
    rf"(?P<closed>\)?)\s*(?P<after>{SIGN})?(?P<end>\)?)"
)
WITH_UNIT = re.compile(
    rf"[-+(]?(\$|{SYMBOL})\s?[-+]?[\d.,\s]+(?i:k|mn?|bn?)?\)?|[-+]?\d[\d.,\s]*([$%]|{SYMBOL})"
)
WITH_WORD = re.compile(r"[-+]?\d[\d.,]*\s?((?:[^\W\d_]|°)[^\s\d]*\d?)")  # 61 mg, 5ng/ml, 2 m2
FEWEST_PADDED = 3  # one or two leading zeros may be slips,
FEWEST_DIGITS = 3  # but not where all values have one width, of this or more


def plain_amounts(values: Collection[str], expected: bool) -> tuple[dict[str, str], str] | None:
    """Each value without its currency, percent sign or brackets; and that sign.

    None unless they all agree. `expected` says that the column is known to hold amounts.
    """
    plain = {}
    signs = set()
    minuses = set()  # what stands before the digits
    bare = False  # whether an amount other than 0 has no sign
    for text in values:
        found = SHOWN.fullmatch(text)
        if not found:
            continue  # a stray, which is then named
        lead = found["before"] + found["inside"]
        closing = found["closed"] + found["end"]
        if len(lead) > 1 or closing != (")" if lead == "(" else ""):
            continue
        digits = "0" if found["digits"] in "-–" else found["digits"]  # as accountants write it
        plain[text] = digits if lead in ("", "+") else f"-{digits}"
        own = set(filter(None, found.group("sign", "after")))
        signs |= own
        bare |= not own and bool(digits.strip("0.,"))
        minuses.add(lead)
    # 0.5 beside 50% may be either a half or half a percent; (1), (2) alone are labels.
    if len(signs) > 1 or (bare and "%" in signs) or 2 * len(plain) <= len(values):
        return None
    if not signs and ("(" not in minuses or "-" in minuses or not (expected or "" in minuses)):
        return None
    return plain, min(signs, default="")


def having_units(values: list[str]) -> list[str]:
    """The amounts among the values. Letters are a unit only if most share them: 3b is a label."""
    words = {text: found[1] for text in values if (found := WITH_WORD.fullmatch(text))}
    unit, count = max(Counter(words.values()).items(), key=lambda item: item[1], default=("", 0))
    shared = count > max(len(words) / 2, 1)
    return [t for t in values if WITH_UNIT.fullmatch(t) or (shared and words.get(t) == unit)]


def are_codes(counts: Mapping[str, int]) -> bool:
    """Whether leading zeros show these to be codes, and are no slip or padding of decimals."""
    if not all(re.fullmatch(r"\d+(\.\d+)?", text) for text in counts):
        return False
    padded = sum(count for text, count in counts.items() if re.match(r"0\d", text))
    widths = set(map(len, counts))
    if any("." in text for text in counts):  # as diagnoses are: 038.9, 410.71, 486
        return padded >= FEWEST_PADDED and len({len(t.partition(".")[2]) for t in counts}) > 1
    return padded >= (1 if len(widths) == 1 and min(widths) >= FEWEST_DIGITS else FEWEST_PADDED)


def are_ticks(counts: Mapping[str, int], among_points: bool, alone: bool) -> bool:
    """Whether "1,3" lists the boxes that were ticked, and has no decimal comma.

    No box is listed twice, and those after a comma also come first somewhere. Less will do if
    other columns have decimal points, or if this one `alone` in a comma-separated file has commas.
    """
    if not all(re.fullmatch(f"{TICKS}*", text) for text in counts):
        return False
    lists = [list(map(int, text.split(","))) for text in counts]
    later = {box for boxes in lists for box in boxes[1:]}
    if not later or any(len(set(boxes)) < len(boxes) for boxes in lists):
        return False
    short = min(boxes[-1] for boxes in lists if len(boxes) > 1) < 100  # so no group of thousands
    if short and any(" " in text or text.count(",") > 1 for text in counts):
        return True
    if later == {5}:  # halves
        return False
    shared = len(later.intersection(boxes[0] for boxes in lists)) / len(later)
    ordered = all(boxes == sorted(boxes) for boxes in lists)
    if short and (among_points or (alone and ordered and shared > 0)):
        return True
    return shared > 2 / 3 and (ordered or sum(counts.values()) >= 3 * len(counts))
