"""Read CSV and its kin."""

import csv
import unicodedata
from collections.abc import Collection, Iterable, Iterator
from io import BytesIO, TextIOWrapper
from itertools import islice

import charset_normalizer

from sparsewise._progress import progress_bar
from sparsewise.io.reading.cells import Cells, Reading, check_cells
from sparsewise.io.reading.header import ROWS_TO_FIND_HEADER, Row, find_header, gather

SEPARATORS = "\t;,|"
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
LONGEST_CELL = 2**31 - 1
BYTES_TO_FIND_HEADER = 2**19  # and the rest of the line that this ends in


def as_text(content: bytes, encoding: str | None = None) -> str | None:
    """The text in a file's bytes, or None if they hold something else."""
    choices = [encoding] if encoding else ENCODINGS
    decoded = charset_normalizer.from_bytes(content, cp_isolation=choices).best()
    if decoded is None or "\0" in str(decoded):
        return None
    return unicodedata.normalize("NFC", str(decoded))


def read_delimited(text: str, name: str, wanted: Collection[str], reading: Reading) -> Cells:
    """The table whose header names the wanted columns, passing over titles and empty rows."""
    return split_table(text, name, wanted, reading)[0]


def split_table(
    text: str, name: str, wanted: Collection[str], reading: Reading
) -> tuple[Cells, str]:
    """The table, and the separator that it proved to have."""
    csv.field_size_limit(LONGEST_CELL)
    # A StringIO would take four bytes for each character.
    lines = TextIOWrapper(BytesIO(text.encode()), "utf-8", newline="")
    start = lines.readlines(BYTES_TO_FIND_HEADER)
    first_rows = [
        row
        for separator in reading.separator or SEPARATORS
        for row in islice(_rows(start, separator), ROWS_TO_FIND_HEADER)
    ]
    if (header := find_header(first_rows, wanted)) is None:
        raise ValueError(
            f"{name} holds no table of two or more columns. Separate them with commas, "
            "semicolons or tabs, or give --separator."
        )
    sample = "".join(start)
    check_cells(sample.count(header.part) * len(text) / len(sample) / 2, name)
    lines.seek(0)
    with progress_bar(lines, "Reading", total=text.count("\n"), unit=" lines") as counting:
        rows = _rows(counting, header.part, strict=True)
        # Semicolons are chosen where commas mark decimals, but not only there.
        mark = None if header.part == ";" else "."
        cells = gather(rows, header, name, "line", transpose=reading.transpose, likely_decimal=mark)
    return cells, header.part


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
