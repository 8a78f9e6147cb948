"""A table as it was stored, whatever file it came from, and the flags that say how to read it."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike

MOST_CELLS = 250_000_000
CELLS_AT_ONCE = 2**20
MOST_THREADS = 8


@dataclass(frozen=True)
class Reading:
    """What settles a file that could be read in more than one way."""

    transpose: bool = False
    sheet: str | None = None
    separator: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    missing: Sequence[str] = ()
    no_header: bool = False
    layer: str | None = None


@dataclass(frozen=True)
class Numbers:
    """The columns that are held as numbers, and the way back to their text."""

    columns: Sequence[ArrayLike | None]  # None for a column of text
    spell: Callable[[np.ndarray, np.ndarray], pa.Array]  # these columns' text, on these rows
    decimal: str = "."  # the mark that they were read with
    unambiguous: frozenset[int] = frozenset()  # those that the other mark would not fit


NO_NUMBERS = Numbers((), lambda columns, rows: joined([]))


@dataclass(frozen=True)
class Cells:
    """Cell (i, j) is `text[rows[i] + columns[j]]`, so selecting and transposing copy nothing.

    Where `columns[j]` is negative, the cell is `numbers.columns[~columns[j]][rows[i]]`.
    """

    names: list[str]
    text: pa.Array
    rows: np.ndarray
    columns: np.ndarray
    places: np.ndarray  # each row's number in the file
    unit: str  # what the file's own program calls a row
    likely_decimal: str | None = None  # the mark that the format suggests
    typed: bool = False  # whether the file stored numbers as numbers
    numbers: Numbers = NO_NUMBERS
    categories: frozenset[str] = frozenset()  # the names of the columns of category dtype
    orders: Mapping[str, list[str]] = field(default_factory=dict)  # the levels of ordered ones
    no_fractions: frozenset[str] = frozenset()  # typed columns in which any mark is in text
    separator: str | None = None
    shown_decimal: str | None = None  # the mark in columns that have since been left out
    twins: Sequence[tuple[int, int]] = ()  # as in `columns`: some codes, and their value labels
    notes: Sequence[str] = ()  # on what the reader left out or added

    @classmethod
    def of_columns(
        cls,
        names: list[str],
        texts: Iterable[pa.Array],
        *,
        numeric: np.ndarray,
        numbers: Numbers,
        places: np.ndarray,
        unit: str,
    ) -> "Cells":
        """From the text of the columns that are not `numeric`, one after another."""
        starts = len(places) * (np.cumsum(~numeric) - 1)
        return cls(
            names=names,
            text=joined(texts),
            rows=np.arange(len(places)),
            columns=np.where(numeric, ~np.arange(len(names)), starts),
            places=places,
            unit=unit,
            numbers=numbers,
        )

    @property
    def numeric(self) -> np.ndarray:
        """Which columns are held as numbers."""
        return self.columns < 0

    def numbers_in(self, index: int) -> np.ndarray:
        """A numeric column, with NaN for a gap. It may be the user's own memory."""
        column = np.asarray(self.numbers.columns[~self.columns[index]])
        return column if len(column) == len(self.rows) else column[self.rows]

    def block(self, columns: Sequence[int] | np.ndarray) -> pa.Array:
        """The text of these columns, one after another."""
        starts = self.columns[columns]
        numeric = starts < 0
        length = len(self.rows)
        text = self.text.take(np.add.outer(starts[~numeric], self.rows).ravel())
        if not numeric.any():
            return text
        text = pa.concat_arrays([text, self.numbers.spell(~starts[numeric], self.rows)])
        order = np.argsort(np.argsort(numeric, kind="stable"))
        return text.take(np.add.outer(length * order, np.arange(length)).ravel())

    def column(self, index: int) -> list[str]:
        return self.block([index]).to_pylist()

    def row(self, index: int) -> list[str]:
        """A row's text, with "" in the numeric columns."""
        cells = pa.array(self.rows[index] + self.columns, mask=self.numeric)
        return self.text.take(cells).fill_null("").to_pylist()

    def all_text(self) -> "Cells":
        """The same cells, with the numeric columns spelt as in the source."""
        if not self.numeric.any():
            return self
        rows = np.arange(len(self.rows))
        columns = np.arange(len(self.names))
        text = self.block(columns)
        return replace(self, text=text, rows=rows, columns=len(rows) * columns, twins=())

    def recoded(self, as_labels: Collection[str], as_codes: Collection[str]) -> "Cells":
        """With these columns as their value labels or as their codes, where they have both."""
        if not self.twins:
            return self
        labels_of = dict(self.twins)
        codes_of = {labels: codes for codes, labels in self.twins}
        columns = self.columns.copy()
        for j, name in enumerate(self.names):
            if name in as_labels:
                columns[j] = labels_of.get(columns[j], columns[j])
            elif name in as_codes:
                columns[j] = codes_of.get(columns[j], columns[j])
        return replace(self, columns=columns)

    def with_rows(self, kept: np.ndarray) -> "Cells":
        return replace(self, rows=self.rows[kept], places=self.places[kept])

    def with_columns(self, columns: Sequence[int]) -> "Cells":
        names = [self.names[j] for j in columns]
        return replace(self, names=names, columns=self.columns[np.array(columns, int)])

    def place(self, row: int) -> str:
        return f"{self.unit} {self.places[row]}"


def count_threads() -> int:
    """As many as Arrow uses, up to a limit, since each needs memory of its own."""
    return min(pa.cpu_count(), MOST_THREADS)


def joined(texts: Iterable[pa.Array]) -> pa.Array:
    """The texts in one array, without the spaces around each cell."""
    trimmed = map(pc.utf8_trim_whitespace, texts)
    return pa.concat_arrays([pa.array([], pa.large_string()), *trimmed])


def may_occur(signs: Iterable[str], text: pa.Array) -> list[str]:
    """All the signs that some cell has, and rarely others. Far quicker than an exact search."""
    stored = bytes(text.buffers()[-1] or b"")
    return [sign for sign in signs if sign.encode()[0] in stored]


def check_cells(count: float, what: str) -> None:
    if count > MOST_CELLS:
        raise ValueError(
            f"{what} has about {count:.2g} cells, and the most that is held in memory is "
            f"{MOST_CELLS:,}. Use fewer rows or columns, or give a folder of Parquet files, "
            "which is read in parts."
        )
