"""Read a large, regular CSV file a block at a time, holding its numbers as numbers."""

import unicodedata
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparsewise._progress import progress_bar
from sparsewise.data.names import key
from sparsewise.tables.reading.blocks import Block, BlockParser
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
from sparsewise.tables.reading.values import EITHER_NUMBER, MAY_BE_ZERO, MISSING_NUMBER, Parser

# Each column of each block has a fixed cost, so a wide table gets larger blocks.
LEAST_BLOCK, MOST_BLOCK, ROWS_IN_BLOCK = 2**22, 2**26, 1000
MOST_COLUMNS = 5000  # beyond this, that cost can outweigh the gain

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
    """The table whose first lines are `start`, or None if it has to be read line by line."""
    width = max(map(start.count, SEPARATORS.encode())) / len(start.splitlines())
    if reading.transpose or reading.encoding or width > MOST_COLUMNS:
        return None
    if (text := as_text(start)) is None or is_series_matrix(text):
        return None
    try:
        sample = read_delimited(text, name, wanted, reading)
        if (separator := sample.separator) is None or separator not in SEPARATORS:
            return None
        parser, unambiguous = _plan(sample, separator, reading, labels)
        skip = sum(map(len, start.splitlines(keepends=True)[: sample.places[0] - 1]))
        size = np.clip(ROWS_IN_BLOCK * len(start) // len(sample.rows), LEAST_BLOCK, MOST_BLOCK)
        return _Body(name, lambda: opener(int(size), skip), parser).read(sample, unambiguous)
    except ValueError:  # the reader of lines either accepts the file, or names the fault's place
        return None


def _plan(
    sample: Cells, separator: str, reading: Reading, labels: Collection[str]
) -> tuple[BlockParser, frozenset[int]]:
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
            np.array([column is not None for column in numbers]),
            sample.places[0] + np.arange(self.length),
            sample.unit,
            likely_decimal=sample.likely_decimal if has_mark else self.parser.decimal,
            numbers=Numbers(numbers, self._spell, self.parser.decimal, unambiguous),
            separator=sample.separator,
            notes=sample.notes,
        )
        cells = cells.with_rows(~np.concatenate([block.blank for block in blocks]))
        _refuse_notes(cells, sample)
        return cells

    def _columns(self, blocks: list[Block]) -> tuple[list[Any], dict[int, pa.Array]]:
        """Each column's numbers or None, and the text of the latter."""
        numbers, texts, again = [], {}, []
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

    def _map(self, parse: Callable[[bytes], Any]) -> Iterator[Any]:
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
        last[j] = "0" * cells.numbers.columns[j][cells.rows[-1]].is_valid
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
    repeats: Any = np.True_
    for j, name in enumerate(names):
        if name in gaps or EITHER_NUMBER.match(name):
            continue
        if j not in texts:
            return
        repeats = repeats & np.asarray(pc.equal(texts[j], name))
    if repeats.any():
        raise ValueError("The header may be repeated.")
