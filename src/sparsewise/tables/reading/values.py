"""Turn columns of text into numbers, however they are spelt, or into labels.

Arrow's patterns settle the plain columns many at a time. `judge_text` decides on the rest.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparsewise.data.column_types import FEW_LEVELS, Kind, judge_text
from sparsewise.data.names import listed
from sparsewise.data.notations import MAY_BE_NOTATION, PAIR, plain_numbers
from sparsewise.data.spellings import (
    EITHER_NUMBER,
    GROUPING,
    MAY_BE_LABEL,
    MAY_BE_SHOWN,
    MAY_BE_ZERO,
    MISSING,
    MISSING_NUMBER,
    NO_LABEL,
    NUMBER,
    WIDE_DIGITS,
    WITH_UNIT,
    WITH_WORD,
    plain_amounts,
)
from sparsewise.tables.reading.cells import CELLS_AT_ONCE, Cells, Reading, may_occur
from sparsewise.tables.triage import is_named_like_an_identifier

# What was decided for some columns: their names, and one of their values, go in the braces.
SHOWN = "Took {} as plain numbers, without the sign in {}; brackets mean below zero."
CODES = "Took {} as labels, for the leading zero in {}. If they are amounts, remove such zeros."
PADDED = "Took {} as amounts, despite the zero in {}. If they are labels, give --categorical."
TICKED = "Took {} as labels, since {} seems to list several answers. If not, give --decimal comma."
THOUSANDS = "In {}, took the comma in {} to mark thousands. If not, give --decimal comma."
ZEROS = "In {}, took {} as missing, but it may mean zero, as no value is 0. If so, write 0."

FEWEST_POINTS = 5  # fewer may all have three decimals by chance


def is_missing(column: np.ndarray) -> np.ndarray:
    return column == "" if column.dtype == object else np.isnan(column)


def whole_codes(reading: Reading) -> list[float]:
    """The whole numbers that mean missing, however they are spelt: -999 may be saved as -999.0."""
    return [float(word) for word in reading.missing if re.fullmatch(r"-?\d+", word)]


class Survey(NamedTuple):
    gaps: np.ndarray  # (columns, rows)
    fits: np.ndarray  # (decimal marks, columns): whether that mark makes numbers of the column


@dataclass
class Parser:
    """Turns text into floats with NaN, or into an object array with "", for what is missing."""

    cells: Cells
    reading: Reading
    notes: list[str]
    as_labels: Collection[str] = ()
    as_numbers: Collection[str] = ()
    never_codes: Collection[str] = ()
    as_they_are: Collection[str] = ()  # labels, unless they are plainly numbers
    _plain: dict[int, pa.Array] = field(default_factory=dict)  # amounts without their signs
    _dollars: set[int] = field(default_factory=set)  # currencies that go with a decimal point
    _decided: dict[str, dict[int, str]] = field(default_factory=dict)  # by note: column, example

    def parse(self, known_marks: Collection[str] = ()) -> Iterator[tuple[int, np.ndarray]]:
        """Each column with its position, given the decimal marks that other columns have shown."""
        names = self.cells.names
        gaps, fits = self.survey
        marks = self._marks(fits, known_marks)
        settled = {*self._decided.get(CODES, ()), *self._decided.get(TICKED, ())}
        for mark in NUMBER:
            for part in self._parts(np.flatnonzero(marks == mark)):
                yield from zip(part, self._numbers(part, gaps[part], mark), strict=True)
        for part in self._parts(np.flatnonzero(marks == "")):
            for j, labels in zip(part, self._labels(part), strict=True):
                is_left = names[j] in self.as_they_are or is_named_like_an_identifier(names[j])
                is_left &= names[j] not in self.as_numbers
                if names[j] not in self.as_labels and j not in settled and not is_left:
                    self._look_for_strays(j, labels, must_be_numbers=names[j] in self.as_numbers)
                yield j, with_gaps(labels)
        self.notes[:0] = [
            note.format(listed([names[j] for j in found]), repr(next(iter(found.values()))))
            for note, found in self._decided.items()
        ]

    def gaps(self, column: int) -> np.ndarray:
        """Where a column is missing. Unlike its values, that needs no decimal mark."""
        gaps, fits = self.survey
        if not fits[:, column].any():
            return is_missing(with_gaps(self._labels([column])[0]))
        mark = list(NUMBER)[fits[:, column].argmax()]
        return is_missing(self._numbers([column], gaps[[column]], mark)[0])

    def _parts(self, columns: np.ndarray) -> Iterator[list[int]]:
        step = max(CELLS_AT_ONCE // max(len(self.cells.rows), 1), 1)
        return (columns[start : start + step].tolist() for start in range(0, len(columns), step))

    def _text(self, columns: list[int]) -> pa.Array:
        text = self.cells.block(columns)
        length = len(self.cells.rows)
        if not self._plain.keys().isdisjoint(columns):
            own = (text.slice(k * length, length) for k in range(len(columns)))
            text = pa.concat_arrays(list(map(self._plain.get, columns, own)))
        if spellings := {word.strip().lower() for word in self.reading.missing}:
            return pc.if_else(_among(text, spellings), pa.scalar("", text.type), text)
        return text

    @cached_property
    def survey(self) -> Survey:
        shape = len(self.cells.names), len(self.cells.rows)
        gaps = np.zeros(shape, bool)
        fits = np.zeros((len(NUMBER), shape[0]), bool)
        unknown = np.flatnonzero([name not in self.as_labels for name in self.cells.names])
        self._fit(unknown, gaps, fits)
        unread = unknown[~fits[:, unknown].any(axis=0)]
        for j, counts in self._having(MAY_BE_SHOWN, unread):
            self._undress(j, counts)
        for j, counts in self._having(f"{MAY_BE_NOTATION}|{WIDE_DIGITS}", unread):
            self._convert(j, counts)
        self._fit(np.array(list(self._plain), int), gaps, fits)
        free = [j for j in unknown.tolist() if self.cells.names[j] not in self.as_numbers]
        held = self.cells.numbers.unambiguous and self.cells.numbers.decimal == "."
        points = bool(held or (fits[0] & ~fits[1]).any()) and not self.cells.typed
        alone = self.cells.separator == "," and np.count_nonzero(fits[1] & ~fits[0]) == 1
        undecided = np.setdiff1d(free, list(self._plain))
        for j, counts in self._having(MAY_BE_LABEL, undecided, unless=NO_LABEL):
            kind = judge_text(counts, among_points=points, alone_with_commas=alone).kind
            if self._takes_as_labels(j, kind, counts):
                fits[:, j] = False
        for j in np.flatnonzero(gaps.all(axis=1)).tolist():  # "none" and "unknown" alone are labels
            fits[:, j] &= _among(self._text([j]), MISSING).all()
        return Survey(gaps, fits)

    def _fit(self, columns: np.ndarray, gaps: np.ndarray, fits: np.ndarray) -> None:
        for part in self._parts(columns):
            text = self._text(part)
            gaps[part] = _among(text, MISSING_NUMBER).reshape(len(part), -1)
            for k, (mark, pattern) in enumerate(NUMBER.items()):
                if self.reading.decimal in (None, mark) or (self.cells.typed and mark == "."):
                    numbers = np.asarray(pc.match_substring_regex(text, pattern))
                    fits[k, part] = (numbers.reshape(len(part), -1) | gaps[part]).all(axis=1)

    def _having(
        self, pattern: str, columns: np.ndarray, unless: str = ""
    ) -> Iterator[tuple[int, dict[str, int]]]:
        """Each column that has the pattern and not `unless`, and how often it has each value."""
        for part in self._parts(columns.astype(int)):
            text = self._text(part)
            length = len(self.cells.rows)
            found = _occurs(text, pattern, len(part))
            if unless and found.any():
                found &= ~_occurs(text, unless, len(part))
            for k in np.flatnonzero(found).tolist():
                counts = text.slice(k * length, length).value_counts().flatten()
                pairs = zip(counts[0].to_pylist(), counts[1].to_pylist(), strict=True)
                yield part[k], {t: n for t, n in pairs if t.lower() not in MISSING_NUMBER}

    def _undress(self, column: int, counts: dict[str, int]) -> None:
        expected = self.cells.names[column] in self.as_numbers
        if found := plain_amounts(counts, expected):
            plain, sign = found
            cells = self._text([column]).to_pylist()
            if len(plain) == len(counts) or len(counts) > FEW_LEVELS:  # or else they are labels
                self._plain[column] = pa.array(map(plain.get, cells, cells), pa.large_string())
                if sign.endswith(("$", "£", "¥")):
                    self._dollars.add(column)
                if not expected:
                    self._decide(SHOWN, column, next(t for t in plain if plain[t] != t))

    def _convert(self, column: int, counts: dict[str, int]) -> None:
        """Write full-width digits, and amounts in parts, as plain numbers."""
        name = self.cells.names[column]
        plain = {text: unicodedata.normalize("NFKC", text) for text in counts}
        expected = name in self.as_numbers
        if expected or (len(counts) > 2 and name not in self.as_they_are):
            numbers = plain_numbers(counts) or {}
            mark = self.reading.decimal or "."
            plain |= {text: number.replace(".", mark) for text, number in numbers.items()}
        if 2 * sum(bool(EITHER_NUMBER.match(text)) for text in plain.values()) > len(plain):
            cells = self._text([column]).to_pylist()
            self._plain[column] = pa.array(map(plain.get, cells, cells), pa.large_string())

    def _takes_as_labels(self, column: int, kind: Kind, counts: dict[str, int]) -> bool:
        if kind is Kind.CODES:
            note = PADDED if self.cells.names[column] in self.never_codes else CODES
            self._decide(note, column, next(t for t in counts if re.match(r"0\d", t)))
            return note == CODES
        if kind is Kind.TICKS and self.reading.decimal != ",":
            self._decide(TICKED, column, next(t for t in counts if "," in t))
            return True
        return False

    def _decide(self, note: str, column: int, example: str) -> None:
        self._decided.setdefault(note, {})[column] = example

    def _marks(self, fits: np.ndarray, known: Collection[str]) -> np.ndarray:
        """Each column's decimal mark, or "" if it is not numbers. Clear columns settle the rest."""
        point, comma = fits
        marks = np.where(point, ".", np.where(comma, ",", ""))
        unambiguous = {*marks[point != comma], *known} or set(self.cells.shown_decimal or "")
        if len(unambiguous) == 1 and not self.cells.typed:
            return np.where(point & comma, unambiguous.pop(), marks)
        if "," in unambiguous and self.cells.typed:
            # A stored 1.234 is no thousand, but text may be.
            doubtful = point & comma & np.isin(self.cells.names, list(self.cells.no_fractions))
            marks = np.where(doubtful, ",", marks)
            point = point & ~doubtful
        trusted = self.cells.typed or (self.cells.likely_decimal == "." and not unambiguous)
        for part in self._parts(np.flatnonzero(point & comma)):
            text = self._text(part)
            marked = np.asarray(pc.match_substring_regex(text, "," if trusted else "[0-9][,.]"))
            marked = marked.reshape(len(part), -1)
            if trusted and not self.cells.typed and self.reading.decimal is None:
                self._refuse_points_for_thousands(part, text)
            for j, rows in zip(part, marked, strict=True):
                if not rows.any():
                    continue
                if self.reading.decimal is None and (
                    j in self._dollars or (trusted and self.cells.separator == ",")
                ):
                    example = self.cells.column(j)[rows.argmax()]
                    if "," in example:
                        self._decide(THOUSANDS, j, example)
                else:
                    marks[j] = self.reading.decimal or self._refuse_ambiguous(j, int(rows.argmax()))
        return marks

    def _refuse_points_for_thousands(self, columns: list[int], text: pa.Array) -> None:
        """No column shows the mark. Tabs suggest none, and no program writes 950 beside 77.690."""
        points, wholes = (
            np.reshape(pc.match_substring_regex(text, pattern), (len(columns), -1))
            for pattern in (r"[0-9]\.[0-9]", r"^-?[1-9][0-9]{1,2}$")
        )
        for j, has_point, is_whole in zip(columns, points, wholes, strict=True):
            is_doubtful = self.cells.separator == "\t" or is_whole.any()
            if is_doubtful and has_point.sum() >= FEWEST_POINTS and j not in self._plain:
                self._refuse_ambiguous(j, int(has_point.argmax()))

    def _refuse_ambiguous(self, column: int, row: int) -> NoReturn:
        raise ValueError(
            f"Column {self.cells.names[column]!r} has {self.cells.column(column)[row]!r} on "
            f"{self.cells.place(row)}, where the mark could be for decimals or thousands. "
            "Give --decimal comma or --decimal point."
        )

    def _numbers(self, columns: list[int], gaps: np.ndarray, mark: str) -> np.ndarray:
        text = self._text(columns).filter(pa.array(~gaps.ravel()))
        numbers = np.full(gaps.shape, np.nan)
        numbers[~gaps] = _as_floats(text, mark)
        numbers[np.isin(numbers, whole_codes(self.reading))] = np.nan
        for j, row in np.argwhere(np.isinf(numbers)):
            raise self._stray(columns[j], row)
        self._look_for_zeros(columns, numbers, gaps)
        return numbers

    def _look_for_zeros(self, columns: list[int], numbers: np.ndarray, gaps: np.ndarray) -> None:
        """Note a word that may be 0, among amounts that come near 0 but never to it."""
        low = np.fmin.reduce(numbers, axis=1)
        high = np.fmax.reduce(numbers, axis=1)
        for k in np.flatnonzero(gaps.any(axis=1) & (low > 0) & (2 * low <= high + 1)).tolist():
            words = self._text([columns[k]]).filter(pa.array(gaps[k])).unique().to_pylist()
            zeros = [word for word in words if word.lower() in MAY_BE_ZERO]
            if zeros:
                self._decide(ZEROS, columns[k], zeros[0])

    def _labels(self, columns: list[int]) -> np.ndarray:
        encoded = self._text(columns).dictionary_encode()
        levels = [unicodedata.normalize("NFC", level) for level in encoded.dictionary.to_pylist()]
        return np.array(levels, object)[np.asarray(encoded.indices)].reshape(len(columns), -1)

    def _look_for_strays(self, column: int, labels: np.ndarray, must_be_numbers: bool) -> None:
        """Refuse, or note, a column that is not numbers as it stands but mostly holds them."""
        counts = {
            t: n for t, n in Counter(labels.tolist()).items() if t.lower() not in MISSING_NUMBER
        }
        numbers = [text for text in counts if not text[0].isalpha() and EITHER_NUMBER.match(text)]
        patterns = [NUMBER[mark] for mark in self.reading.decimal or NUMBER]
        readable = max(({n for n in numbers if re.match(p, n)} for p in patterns), key=len)
        verdict = judge_text(counts, readable=readable)
        if not verdict.strays or (
            verdict.kind in (Kind.LABELS, Kind.TICKS) and not must_be_numbers
        ):
            return
        if must_be_numbers or verdict.kind is not Kind.FEW_NUMBERS:
            raise self._stray(column, labels.tolist().index(verdict.strays[0]), must_be_numbers)
        if verdict.with_units:
            cure = "For amounts, remove the unit."
        else:
            cure = "If that means missing, give it as --missing; if zero, write 0."
        self.notes.append(
            f"Took {self.cells.names[column]!r} as categories, because among its numbers it has "
            f"{listed(verdict.strays)}. {cure}"
        )

    def _stray(self, column: int, row: int, must_be_numbers: bool = True) -> ValueError:
        others = "" if must_be_numbers else ", or name the column in --drop or --categorical"
        text = self.cells.column(column)[row]
        cure = "Make that a plain number, or give it as --missing"
        is_code = re.fullmatch(r"\d+[A-Z]", text)  # such as 136A
        if WITH_UNIT.fullmatch(text) or (WITH_WORD.fullmatch(text) and not is_code):
            cure = "Move the unit into the column's name, and use one unit throughout"
        elif PAIR.fullmatch(text):
            return ValueError(
                f"Column {self.cells.names[column]!r} has {text!r} on {self.cells.place(row)}, "
                "which has no one reading as a number. Split it into a column for each part, or "
                "write it as one number. Or else --drop it, or take it as labels with --use."
            )
        elif self.reading.transpose:
            others = ". If that column of the file is no sample, give its heading to --drop"
        return ValueError(
            f"Column {self.cells.names[column]!r} holds numbers, but has {text!r} on "
            f"{self.cells.place(row)}. {cure}{others}."
        )


def _as_floats(text: pa.Array, mark: str) -> pa.Array:
    """For text that is known to spell numbers with this decimal mark."""
    thousands = "," if mark == "." else "."
    plain = dict.fromkeys(f"{thousands}{GROUPING}+", "") | {"−": "-", mark: "."}
    for sign in may_occur(plain, text):
        if sign != plain[sign]:
            text = pc.replace_substring(text, sign, plain[sign])
    return text.cast(pa.float64())


def _occurs(text: pa.Array, pattern: str, count: int) -> np.ndarray:
    """For each of so many columns, one after another."""
    return np.asarray(np.reshape(pc.match_substring_regex(text, pattern), (count, -1)).any(axis=1))


def _among(text: pa.Array, words: set[str]) -> np.ndarray:
    plain = all(letter.isascii() for letter in "".join(words) if letter.isalpha())
    lower = pc.ascii_lower if plain else pc.utf8_lower  # the first is much quicker
    return np.asarray(pc.is_in(lower(text), pa.array(sorted(words), text.type)))


def with_gaps(labels: np.ndarray) -> np.ndarray:
    """The labels, with "" for each spelling of missing."""
    levels = set(labels)
    missing = MISSING - {"-"} if "+" in levels else MISSING
    if gaps := {level for level in levels if level and level.lower() in missing}:
        return np.array(["" if level in gaps else level for level in labels], object)
    return labels
