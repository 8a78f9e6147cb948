"""Read CSV and its kin."""

import csv
import unicodedata
from collections.abc import Collection, Iterable, Iterator
from io import BytesIO, TextIOWrapper
from itertools import islice
from typing import Any

import chardet

from sparsewise._progress import progress_bar
from sparsewise.data.names import key
from sparsewise.tables.reading.aligned import SPACE, spaced_rows
from sparsewise.tables.reading.cells import Cells, Reading, check_cells
from sparsewise.tables.reading.header import ROWS_TO_FIND_HEADER, Row, header_of, table_under
from sparsewise.tables.reading.series_matrix import BEGIN, is_series_matrix, read_series_matrix
from sparsewise.tables.reading.values import EITHER_NUMBER

SEPARATORS = "\t;,|"
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
LONGEST_CELL = 2**31 - 1
BYTES_TO_FIND_HEADER = 2**19  # and the rest of the line that this ends in


def as_text(content: bytes, encoding: str | None = None) -> str | None:
    """The text in a file's bytes, or None if they hold something else."""
    choices: Any = {"include_encodings": ENCODINGS, "max_bytes": len(content) + 1}
    try:
        text = content.decode(encoding or chardet.detect(content, **choices)["encoding"] or "utf-8")
    except UnicodeError:
        return None
    return None if "\0" in text else unicodedata.normalize("NFC", text.removeprefix("\ufeff"))


def read_delimited(
    text: str, name: str, wanted: Collection[str], reading: Reading, labels: Collection[str] = ()
) -> Cells:
    """The table whose header names the wanted columns, passing over titles and empty rows."""
    csv.field_size_limit(LONGEST_CELL)
    # A StringIO would take four bytes for each character.
    lines = TextIOWrapper(BytesIO(text.encode()), "utf-8", newline="")
    if is_series_matrix(text) and (begin := BEGIN.search(text)):
        rows = _rows(lines, begin[1] or "\t", strict=True)
        return read_series_matrix(rows, name, [*wanted, *labels])
    wanted = () if reading.transpose else wanted
    start = lines.readlines(BYTES_TO_FIND_HEADER)
    first_rows = [
        row
        for separator in reading.separator or SEPARATORS
        for row in islice(_rows(start, separator), ROWS_TO_FIND_HEADER)
    ]
    header, sample = header_of(first_rows, wanted, reading), "".join(start)
    if reading.separator == SPACE or _is_spaced(sample, header, wanted, reading):
        spaced = spaced_rows(text, () if reading.no_header else wanted)
        top = spaced[: ROWS_TO_FIND_HEADER if reading.no_header else 1]
        if found := header_of(top, wanted, reading):
            return table_under(found, spaced, name, "line", wanted, reading, likely_decimal=".")
    if header is None:
        raise ValueError(
            f"{name} holds no table of two or more columns. Separate them with commas, "
            "semicolons or tabs, or give --separator."
        )
    check_cells(sample.count(header.part) * len(text) / len(sample) / 2, name)
    lines.seek(0)
    with progress_bar(lines, "Reading", total=text.count("\n"), unit=" lines") as counting:
        rows = _rows(counting, header.part, strict=True)
        # Semicolons are chosen where commas mark decimals, but not only there.
        details = {"likely_decimal": None if header.part == ";" else ".", "separator": header.part}
        return table_under(header, rows, name, "line", wanted, reading, **details)


def _is_spaced(sample: str, header: Row | None, wanted: Collection[str], reading: Reading) -> bool:
    """Whether spaces part the columns, and any commas only stand in numbers or a title."""
    keys = set(map(key, wanted))
    if reading.separator or (header and (not keys or header.matches(keys))):
        return False
    rows = spaced_rows(sample, wanted)
    if rows and rows[0].matches(keys):
        return True
    return not header and any(EITHER_NUMBER.match(cell) for row in rows[:2] for cell in row.cells)


def _rows(lines: Iterable[str], separator: str, strict: bool = False) -> Iterator[Row]:
    """Each row that is not blank, with its first line's number."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield Row(separator, line, cells)
            line = reader.line_num + 1
    except csv.Error as error:
        if strict:
            raise ValueError(f"Line {line} is not valid CSV ({error}); check its quotes.") from None
