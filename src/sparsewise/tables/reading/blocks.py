"""Parse a block of whole lines with Arrow, and refuse it where the csv module would differ."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

QUOTE, LINE_ENDS = ord('"'), list(b"\r\n")
CACHED_BYTES = 2**16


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
        split, marks = lines.splitlines(), f'{self.separator}" \t'.encode()
        for row in np.flatnonzero(blank):  # a row of NA is a row all the same
            blank[row] = not split[row].strip(marks)
        return blank


def _padded_columns(lines: bytes, separator: str) -> np.ndarray:
    """The columns in which some number has a leading zero."""
    codes, mark = np.frombuffer(b"\n" + lines, np.uint8), ord(separator)
    found = [np.empty(0, int)]
    for start in range(0, len(codes), CACHED_BYTES):
        part = codes[start : start + CACHED_BYTES + 2]
        opens = (part[:-2] == mark) | (part[:-2] <= QUOTE)
        digit = part[2:] - ord("0") < 10  # smaller bytes wrap around
        found.append(start + np.flatnonzero(opens & (part[1:-1] == ord("0")) & digit))
    if not len(zeros := np.concatenate(found)):
        return zeros
    marks, quotes, ends = map(
        np.flatnonzero, (codes == mark, codes == QUOTE, np.isin(codes, LINE_ENDS, kind="sort"))
    )
    marks = marks[np.searchsorted(quotes, marks) % 2 == 0]
    starts = ends[np.searchsorted(ends, zeros, "right") - 1]
    return np.unique(np.searchsorted(marks, zeros, "right") - np.searchsorted(marks, starts))


def _plainly_quoted(lines: bytes, separator: str) -> bool:
    """Whether all quotes enclose whole cells, each within one line."""
    codes = np.frombuffer(lines, np.uint8)
    places = np.flatnonzero(codes <= QUOTE)  # one pass finds the line ends too
    quotes, ends = places[codes[places] == QUOTE], places[np.isin(codes[places], LINE_ENDS)]
    if len(quotes) % 2 or (np.searchsorted(quotes, ends) % 2).any():
        return False
    # Clipping makes a quote at either end its own neighbour.
    neighbours = codes.take(np.r_[quotes[::2] - 1, quotes[1::2] + 1], mode="clip")
    return bool(np.isin(neighbours, [ord(separator), QUOTE, *LINE_ENDS]).all())
