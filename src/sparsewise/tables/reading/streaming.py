"""Read a large, regular CSV file a block at a time, holding its numbers as numbers.

This only saves time and memory. Arrow parses the blocks side by side, straight into floats, which
needs each line to be one row. Any other file is split whole, as text, and gives the same table.
"""

import unicodedata
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from sparsewise._progress import progress_bar
from sparsewise.data.names import key
from sparsewise.data.spellings import EITHER_NUMBER, MAY_BE_ZERO, MISSING_NUMBER
from sparsewise.tables.reading.cells import (
    Cells,
    Numbers,
    Reading,
    check_cells,
    count_threads,
    joined,
)
from sparsewise.tables.reading.delimited import SEPARATORS, as_text, read_delimited
from sparsewise.tables.reading.margins import is_note
from sparsewise.tables.reading.series_matrix import is_series_matrix
from sparsewise.tables.reading.values import Parser

# Each column of each block has a fixed cost, so a wide table gets larger blocks.
LEAST_BLOCK = 2**22
MOST_BLOCK = 2**26
ROWS_IN_BLOCK = 1000
MOST_COLUMNS = 5000  # beyond this, that cost can outweigh the gain
CACHED_BYTES = 2**16
QUOTE = ord('"')
LINE_ENDS = list(b"\r\n")

Result = TypeVar("Result")
Opener = Callable[[int, int], Iterator[bytes]]
"""Gives the file's lines in blocks of about this many bytes, after skipping so many."""


def stream_table(
    start: bytes,
    opener: Opener,
    name: str,
    wanted: Collection[str],
    reading: Reading,
    labels: Collection[str],
) -> Cells | None:
    """The table whose first lines are `start`, or None if it has to be read whole."""
    width = max(map(start.count, SEPARATORS.encode())) / len(start.splitlines())
    if reading.transpose or reading.encoding or width > MOST_COLUMNS:
        return None
    text = as_text(start)
    if text is None or is_series_matrix(text):
        return None
    try:
        sample = read_delimited(text, name, wanted, reading)
        separator = sample.separator
        if separator is None or separator not in SEPARATORS:
            return None
        parser, unambiguous = _plan(sample, separator, reading, labels)
        skip = sum(map(len, start.splitlines(keepends=True)[: sample.places[0] - 1]))
        size = np.clip(ROWS_IN_BLOCK * len(start) // len(sample.rows), LEAST_BLOCK, MOST_BLOCK)
        return _Body(name, lambda: opener(int(size), skip), parser).read(sample, unambiguous)
    except ValueError:  # read whole, the file is either accepted or has its fault named
        return None


def _plan(
    sample: Cells, separator: str, reading: Reading, labels: Collection[str]
) -> tuple["BlockParser", frozenset[int]]:
    """A parser for the columns that start as numbers, and those that show the decimal mark."""
    keys = set(map(key, labels))
    named = {name for name in sample.names if keys and key(name) in keys}
    gaps, (point, comma) = Parser(sample, reading, [], named).survey
    commas = np.count_nonzero(comma & ~point) > np.count_nonzero(point & ~comma)
    decimal, fits, other = (",", comma, point) if commas else (".", point, comma)
    words = MISSING_NUMBER - MAY_BE_ZERO | {word.strip().lower() for word in reading.missing}
    cases = {case for w in words for case in (w, w.upper(), w.title())} | {"NaN", "NaT"}
    spellings = [case for case in cases if case.lower() in words and not EITHER_NUMBER.match(case)]
    spellings += [f" {spelling}" for spelling in spellings]
    parser = BlockParser(separator, decimal, spellings, fits & ~gaps.all(axis=1))
    return parser, frozenset(np.flatnonzero(fits & ~other).tolist())


class Block(NamedTuple):
    columns: list[pa.Array]  # floats with nulls, or text; each has a cell for every line
    blank: np.ndarray  # the lines that hold nothing
    has_mark: bool  # whether the decimal mark occurs at all


@dataclass
class BlockParser:
    separator: str
    decimal: str
    gaps: list[str]  # the spellings of a missing number
    numeric: np.ndarray  # a column is taken off once any block has something else in it

    def parse(self, lines: bytes) -> Block:
        """Raises ValueError unless each line is one row, of the right width."""
        if b"\0" in lines or (b'"' in lines and not _plainly_quoted(lines, self.separator)):
            raise ValueError("The block is not plain CSV.")
        padded = _padded_columns(lines, self.separator)
        self.numeric[padded[padded < len(self.numeric)]] = False  # Arrow would drop the zeros
        try:
            columns = self._read(lines, self.numeric.copy())
        except pa.ArrowInvalid:
            self.numeric[~self._all_numbers(lines)] = False
            columns = self._read(lines, self.numeric.copy())
        return Block(columns, self._blank(lines, columns), self.decimal.encode() in lines)

    def text(self, lines: bytes, columns: np.ndarray) -> list[pa.Array]:
        return self._read(lines, np.zeros_like(self.numeric), columns)

    def _read(
        self, lines: bytes, numeric: np.ndarray, only: np.ndarray | None = None
    ) -> list[pa.Array]:
        names = list(map(str, range(len(numeric))))
        types = [pa.float64() if number else pa.large_string() for number in numeric]
        table = csv.read_csv(
            pa.BufferReader(lines),
            csv.ReadOptions(use_threads=False, block_size=len(lines) + 1, column_names=names),
            csv.ParseOptions(delimiter=self.separator, ignore_empty_lines=False),
            csv.ConvertOptions(
                column_types=dict(zip(names, types, strict=True)),
                null_values=self.gaps,
                decimal_point=self.decimal,
                include_columns=[] if only is None else [names[j] for j in only],
            ),
        )
        return [c.chunk(0) if c.num_chunks == 1 else c.combine_chunks() for c in table.columns]

    def _all_numbers(self, lines: bytes) -> np.ndarray:
        text = pa.concat_arrays(self.text(lines, np.arange(len(self.numeric))))
        number = rf"^ *[-+]?(\d+[{self.decimal}]?\d*|[{self.decimal}]\d+)([eE][-+]?\d+)? *$"
        gaps = pc.is_in(text, pa.array(self.gaps, text.type))
        fits = pc.or_(pc.match_substring_regex(text, number), gaps)
        return np.asarray(np.reshape(fits, (len(self.numeric), -1)).all(axis=1))

    def _blank(self, lines: bytes, columns: list[pa.Array]) -> np.ndarray:
        blank = np.ones(len(columns[0]), bool)
        for column in columns:
            if column.type == pa.float64():
                blank &= np.asarray(column.is_null())
            else:
                blank &= np.asarray(pc.equal(pc.utf8_trim_whitespace(column), ""))
            if not blank.any():
                return blank
        split = lines.splitlines()
        marks = f'{self.separator}" \t'.encode()
        for row in np.flatnonzero(blank):  # a row of NA is a row all the same
            blank[row] = not split[row].strip(marks)
        return blank


@dataclass
class _Body:
    """The lines below the header, which are read again where a number's spelling matters."""

    name: str
    blocks: Callable[[], Iterator[bytes]]
    parser: BlockParser
    length: int = 0

    def read(self, sample: Cells, unambiguous: frozenset[int]) -> Cells:
        blocks: list[Block] = []
        for block in self._map(self.parser.parse):
            blocks.append(block)
            self.length += len(block.blank)
            check_cells(self.length * len(sample.names), self.name)
        numbers, texts = self._columns(blocks)
        _refuse_repeated_header(sample.names, texts, self.parser.gaps)
        has_mark = any(block.has_mark for block in blocks)
        cells = Cells.of_columns(
            sample.names,
            (texts[j] for j in sorted(texts)),
            numeric=np.array([column is not None for column in numbers]),
            numbers=Numbers(numbers, self._spell, self.parser.decimal, unambiguous),
            places=sample.places[0] + np.arange(self.length),
            unit=sample.unit,
        )
        cells = replace(
            cells,
            likely_decimal=sample.likely_decimal if has_mark else self.parser.decimal,
            separator=sample.separator,
            notes=sample.notes,
        )
        cells = cells.with_rows(~np.concatenate([block.blank for block in blocks]))
        _refuse_notes(cells, sample)
        return cells

    def _columns(
        self, blocks: list[Block]
    ) -> tuple[list[pa.ChunkedArray | None], dict[int, pa.Array]]:
        """Each column's numbers or None, and the text of the latter."""
        numbers = []
        texts = {}
        again = []  # the columns that turned out to be text only after some blocks
        for j, parts in enumerate(zip(*(block.columns for block in blocks), strict=True)):
            numbers.append(pa.chunked_array(parts) if self.parser.numeric[j] else None)
            if all(part.type == pa.large_string() for part in parts):
                texts[j] = _composed(joined(parts))
            # Arrow also takes -nan and nan(1), which are words here.
            elif numbers[j] is None or pc.any(pc.is_nan(numbers[j])).as_py():
                numbers[j] = None
                again.append(j)
        if again:
            texts.update(zip(again, self._texts(np.array(again)), strict=True))
        return numbers, texts

    def _texts(self, columns: np.ndarray) -> list[pa.Array]:
        blocks = list(self._map(lambda lines: self.parser.text(lines, columns)))
        if sum(len(block[0]) for block in blocks) != self.length:
            raise ValueError(f"{self.name} changed while it was being read; try again.")
        return [_composed(joined(parts)) for parts in zip(*blocks, strict=True)]

    def _spell(self, columns: np.ndarray, rows: np.ndarray) -> pa.Array:
        return pa.concat_arrays([text.take(rows) for text in self._texts(columns)])

    def _map(self, parse: Callable[[bytes], Result]) -> Iterator[Result]:
        """Each block's result, with no more blocks in memory than there are threads."""
        threads = count_threads()
        blocks = iter(progress_bar(self.blocks(), "Reading", unit=" blocks"))
        with ThreadPoolExecutor(threads) as pool:
            while running := [pool.submit(parse, lines) for lines in islice(blocks, threads)]:
                yield from (future.result() for future in running)


def _refuse_notes(cells: Cells, sample: Cells) -> None:
    """A spreadsheet pads the notes under a table to its width."""
    last = cells.row(-1)
    for j in np.flatnonzero(cells.numeric).tolist():
        column: pa.ChunkedArray = cells.numbers.columns[j]
        if column[cells.rows[-1]].is_valid:
            last[j] = "0"
    if is_note(last, sample.row(-1), apart=True):
        raise ValueError("The table may end in notes.")


def _composed(text: pa.Array) -> pa.Array:
    """Accents in one form, as `as_text` leaves them."""
    if pc.all(pc.string_is_ascii(text)).as_py():
        return text
    encoded = text.dictionary_encode()
    levels = [unicodedata.normalize("NFC", level) for level in encoded.dictionary.to_pylist()]
    return pa.array(levels, text.type).take(encoded.indices)


def _refuse_repeated_header(names: list[str], texts: dict[int, pa.Array], gaps: list[str]) -> None:
    """A repeat would have made text of every column whose name is a word."""
    repeats = np.ones(1, bool)
    for j, name in enumerate(names):
        if name in gaps or EITHER_NUMBER.match(name):
            continue
        if j not in texts:
            return
        repeats = repeats & np.asarray(pc.equal(texts[j], name))
    if repeats.any():
        raise ValueError("The header may be repeated.")


def _padded_columns(lines: bytes, separator: str) -> np.ndarray:
    """The columns in which some number has a leading zero."""
    codes = np.frombuffer(b"\n" + lines, np.uint8)
    mark = ord(separator)
    found = [np.empty(0, int)]
    for start in range(0, len(codes), CACHED_BYTES):
        part = codes[start : start + CACHED_BYTES + 2]
        opens = (part[:-2] == mark) | (part[:-2] <= QUOTE)
        digit = part[2:] - ord("0") < 10  # smaller bytes wrap around
        found.append(start + np.flatnonzero(opens & (part[1:-1] == ord("0")) & digit))
    zeros = np.concatenate(found)
    if not len(zeros):
        return zeros
    marks = np.flatnonzero(codes == mark)
    quotes = np.flatnonzero(codes == QUOTE)
    ends = np.flatnonzero(np.isin(codes, LINE_ENDS, kind="sort"))
    marks = marks[np.searchsorted(quotes, marks) % 2 == 0]
    starts = ends[np.searchsorted(ends, zeros, "right") - 1]
    return np.unique(np.searchsorted(marks, zeros, "right") - np.searchsorted(marks, starts))


def _plainly_quoted(lines: bytes, separator: str) -> bool:
    """Whether all quotes enclose whole cells, each within one line."""
    codes = np.frombuffer(lines, np.uint8)
    places = np.flatnonzero(codes <= QUOTE)  # one pass finds the line ends too
    quotes = places[codes[places] == QUOTE]
    ends = places[np.isin(codes[places], LINE_ENDS)]
    if len(quotes) % 2 or (np.searchsorted(quotes, ends) % 2).any():
        return False
    # Clipping makes a quote at either end its own neighbour.
    neighbours = codes.take(np.r_[quotes[::2] - 1, quotes[1::2] + 1], mode="clip")
    return bool(np.isin(neighbours, [ord(separator), QUOTE, *LINE_ENDS]).all())
