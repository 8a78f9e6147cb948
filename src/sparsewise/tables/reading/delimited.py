"""Read CSV and its kin."""

import csv
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from io import BytesIO, StringIO, TextIOWrapper
from itertools import islice

import chardet

from sparsewise.data.names import key
from sparsewise.data.spellings import EITHER_NUMBER
from sparsewise.tables.reading.aligned import SPACE, spaced_rows
from sparsewise.tables.reading.cells import Cells, Reading, check_cells
from sparsewise.tables.reading.grid import Grid, Row
from sparsewise.tables.reading.header import ROWS_TO_FIND_HEADER, header_of, table_under
from sparsewise.tables.reading.series_matrix import BEGIN, is_series_matrix, read_series_matrix
from sparsewise.tables.reading.splitting import split_rows, without_spaces_before_quotes

SEPARATORS = "\t;,|"
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
LONGEST_CELL = 2**31 - 1
BYTES_TO_FIND_HEADER = 2**19  # and the rest of the line that this ends in


def as_text(content: bytes, encoding: str | None = None) -> str | None:
    """The text in a file's bytes, or None if they hold something else."""
    if not encoding:
        found = chardet.detect(content, include_encodings=ENCODINGS, max_bytes=len(content) + 1)
        encoding = found["encoding"] or "utf-8"
    try:
        text = content.decode(encoding)
    except UnicodeError:
        return None
    return None if "\0" in text else unicodedata.normalize("NFC", text.removeprefix("\ufeff"))


def read_delimited(
    text: str, name: str, wanted: Collection[str], reading: Reading, labels: Collection[str] = ()
) -> Cells:
    """The table whose header names the wanted columns, passing over titles and empty rows."""
    if is_series_matrix(text) and (begin := BEGIN.search(text)):
        separator = begin[1] or "\t"
        about = list(_first_rows(StringIO(text[: begin.end()], newline=""), separator))
        width = max(len(row.cells) for row in about)
        grid = split_rows(text[begin.start() :].encode(), separator, width, about[-1].place)
        return read_series_matrix(about, grid[1:], name, [*wanted, *labels])
    if reading.transpose:
        wanted = ()
    content = text.encode()
    start = TextIOWrapper(BytesIO(content), "utf-8", newline="").readlines(BYTES_TO_FIND_HEADER)
    sample = "".join(start)
    first_rows = [
        row
        for separator in reading.separator or SEPARATORS
        for row in islice(_first_rows(start, separator), ROWS_TO_FIND_HEADER)
    ]
    header = header_of(first_rows, wanted, reading)
    if reading.separator == SPACE or _is_spaced(sample, header, wanted, reading):
        spaced = spaced_rows(text, () if reading.no_header else wanted)
        top = spaced[: ROWS_TO_FIND_HEADER if reading.no_header else 1]
        if found := header_of(top, wanted, reading):
            grid = Grid.of_rows(spaced)
            cells = table_under(found, grid, name=name, unit="line", wanted=wanted, reading=reading)
            return replace(cells, likely_decimal=".")
    if header is None:
        raise ValueError(
            f"{name} holds no table of two or more columns. Separate them with commas, "
            "semicolons or tabs, or give --separator."
        )
    separator = header.part
    check_cells(sample.count(separator) * len(text) / len(sample) / 2, name)
    below = [row for row in first_rows if row.part == separator and row.place >= header.place]
    width = Counter(len(row.cells) for row in below).most_common(1)[0][0]
    titles = "".join(start[: below[0].place - 1]).encode()
    content = without_spaces_before_quotes(content[len(titles) :], separator)
    grid = split_rows(content, separator, width, first_line=below[0].place)
    del content
    cells = table_under(header, grid, name=name, unit="line", wanted=wanted, reading=reading)
    # Semicolons are chosen where commas mark decimals, but not only there.
    return replace(cells, likely_decimal=None if separator == ";" else ".", separator=separator)


def _is_spaced(sample: str, header: Row | None, wanted: Collection[str], reading: Reading) -> bool:
    """Whether spaces part the columns, and any commas only stand in numbers or a title."""
    keys = set(map(key, wanted))
    if reading.separator or (header and (not keys or header.matches(keys))):
        return False
    rows = spaced_rows(sample, wanted)
    if rows and rows[0].matches(keys):
        return True
    return not header and any(EITHER_NUMBER.match(cell) for row in rows[:2] for cell in row.cells)


def _first_rows(lines: Iterable[str], separator: str) -> Iterator[Row]:
    """The rows that may be titles or the header, as this separator would split them."""
    csv.field_size_limit(LONGEST_CELL)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = 1
    for cells in reader:
        if any(map(str.strip, cells)):
            yield Row(separator, line, cells)
        line = reader.line_num + 1
