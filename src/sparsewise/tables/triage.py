"""Which columns can explain anything, and which spellings in a column are the same value."""

import re
import unicodedata
from collections import Counter

import numpy as np

from sparsewise.data.names import key, listed, words_in

IDENTIFIERS, TEXT = "identifiers", "identifiers or free text"
IDENTIFIER_NAME = re.compile(
    r"(?i:\(unnamed\)[.\d]*|unnamed: \d+|index|row[\W_]?(names?|num(ber)?)?|obs|no\.?|#"
    r"|(.*[\W_])?id|(sample|patient|subject|participant|donor|animal|mouse)[\W_]?(number|no\.?|nr\.?|#|id)?)"
    r"|.*[a-z]I[Dd]"
)
# As `words_in` spells names: of those who are sampled, and may then have several rows each.
_SUBJECT = (
    r"patient|pat|pt|subject|subj|participant|person|individual|indiv|respondent|donor|animal"
    r"|mouse|rat|child|student|customer|user|household|family|case|sample|specimen|record|study"
)
_NUMBER = r"id|number|num|no|nr|code|key|name|barcode|identifier"
SUBJECT_NAME = re.compile(
    rf"(\w+ )?({_SUBJECT})( \w+ | )?({_NUMBER})|id|pid|sid|uid|mrn|u?subjid|seqn|orig ident"
    r"|patient|subject|subj|participant|person|individual|respondent|donor|mouse|rat"
)
# These also name measurements, such as nitric oxide, so the values must bear them out.
DOUBTFUL_NAME = re.compile(r"(?i)no\.?|index|obs|row|#")
ROWS_TO_TRUST_COUNTING = 20  # fewer could run 1, 2, 3, ... by design, as doses do
FEWEST_SUBJECTS = 5
# So many codes such as K017, with so few rows each, name people. An effect of each would be noise.
MANY_SUBJECTS, ROWS_PER_SUBJECT = 25, 5
FIRST_ROWS = 1000  # these nearly always show that a column varies
GENOTYPE = re.compile(r"((\w)[/|]?\2)+|\w")  # or a single letter
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
DATE = re.compile(
    rf"(\w+,? )?(\d{{1,4}}[-/.]\d\d?[-/.]\d{{1,4}}|\d\d?[-. ]*{_MONTH}[-, ]*\d{{2,4}}"
    rf"|{_MONTH} \d\d?,? \d{{4}})([T ,].*)?",
    re.IGNORECASE,
)


def unusable_because(name: str, column: np.ndarray, first: bool = False) -> str | None:
    """Why the column is no use as a variable, or None if it is one."""
    if column.dtype == object:
        return _why_not_labels(column)
    if _is_long_number(name, column[:FIRST_ROWS]):
        return IDENTIFIERS
    if not (_varies(column[:FIRST_ROWS]) or _varies(column)):
        return "empty" if np.isnan(column).all() else "constant"
    if first and len(column) >= ROWS_TO_TRUST_COUNTING and _counts_rows(column):
        return IDENTIFIERS
    if IDENTIFIER_NAME.fullmatch(name) or is_named_like_an_identifier(name):
        present = column[~np.isnan(column)]
        if (present % 1 == 0).all() and len(np.unique(present)) > min(len(present) - 1, 20):
            return IDENTIFIERS if _bears_out(name, present, first) else None
    return None


def is_prose(column: np.ndarray) -> bool:
    """Whether most values have three words or more, which few identifiers have."""
    return bool(np.median([len(value.split()) for value in column[:FIRST_ROWS] if value] or 0) >= 3)


def names_subjects(name: str, column: np.ndarray) -> bool:
    """Whether the column looks like an identifier that several rows share."""
    if not IDENTIFIER_NAME.fullmatch(name):
        return False
    known = [value for value in column.tolist() if value == value and value != ""]
    repeats = FEWEST_SUBJECTS <= len(set(known)) < len(known)
    return repeats and (column.dtype == object or _bears_out(name, np.array(known)))


def are_serial_numbers(column: np.ndarray) -> bool:
    """Whether most values are one word with a digit, unlike names, which people share."""
    values = [str(value) for value in column[:FIRST_ROWS].tolist() if value]
    return 2 * sum(bool(re.fullmatch(r"\S*\d\S*", value)) for value in values) > len(values)


def is_named_like_an_identifier(name: str) -> bool:
    is_named = IDENTIFIER_NAME.fullmatch(name) or SUBJECT_NAME.fullmatch(words_in(name))
    return bool(is_named and not DOUBTFUL_NAME.fullmatch(name))


def _bears_out(name: str, numbers: np.ndarray, first: bool = False) -> bool:
    """For a doubtful name, two of these must hold: none repeats, they rise, and few are skipped."""
    if not DOUBTFUL_NAME.fullmatch(name):
        return True
    count = len(np.unique(numbers))
    rising = (np.diff(numbers) >= 0).all() or (first and name != "NO" and count == len(numbers))
    return sum(map(bool, [count == len(numbers), rising, np.ptp(numbers) < 1.5 * count])) > 1


def _is_long_number(name: str, column: np.ndarray) -> bool:
    """Whether these are identifiers with more digits than a float holds, which blurs them."""
    low, high = np.fmin.reduce(column), np.fmax.reduce(column)
    return bool(low >= 2**53 and (IDENTIFIER_NAME.fullmatch(name) or high - low < 1e-9 * low))


def _varies(column: np.ndarray) -> bool:
    return np.fmin.reduce(column) < np.fmax.reduce(column)


def _counts_rows(column: np.ndarray) -> bool:
    """Whole numbers that rise by one, but where rows were deleted or left out."""
    steps = np.diff(column)
    return bool(not (column % 1).any() and (steps >= 1).all() and (steps == 1).mean() >= 0.75)


def _why_not_labels(column: np.ndarray) -> str | None:
    counts = Counter(column.tolist())
    if len(counts) < 2:
        return "empty" if "" in counts else "constant"
    present = len(column) - counts.pop("", 0)
    if all(map(DATE.fullmatch, counts)):
        return "dates"
    if len(counts) > max(present / 2, 2):
        return TEXT
    are_many = len(counts) >= max(present / ROWS_PER_SUBJECT, MANY_SUBJECTS)
    is_serial = are_many and len({re.sub(r"\d+", "0", level) for level in counts}) == 1
    return IDENTIFIERS if is_serial else None


def spelling_key(level: str) -> str:
    """What two typings of a value have in common: not case, spacing, width or a last full stop."""
    plain = key(unicodedata.normalize("NFKC", level))
    return plain.removesuffix(".") if plain[-2:-1].isalpha() else plain


def respell(name: str, column: np.ndarray, notes: list[str]) -> np.ndarray:
    """Letter case is a slip in words (Male, male) but can be the whole meaning (Aa, aa)."""
    if column.dtype != object:
        return column
    distinct = set(column)
    if len(set(map(spelling_key, distinct))) == len(distinct):
        return column
    spellings: dict[str, list[str]] = {}
    for level, _ in Counter(column.tolist()).most_common():
        spellings.setdefault(spelling_key(level), []).append(level)
    alike = {plain: levels for plain, levels in spellings.items() if len(levels) > 1}
    example = listed(next(iter(alike.values())))
    if all(map(GENOTYPE.fullmatch, alike)):
        notes.append(
            f"In {name!r}, {example} differ only in letter case and count as different values. "
            "Respell them if they are the same."
        )
        return column
    notes.append(
        f"In {name!r}, took values that differ only in letter case or spacing, or by a full stop, "
        f"as one: {example}."
    )
    usual = {level: levels[0] for levels in spellings.values() for level in levels}
    return np.array([usual[level] for level in column], object)
