"""Split CSV text into rows and cells with Arrow, and say on which line each row starts."""

import re
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from sparsewise.tables.reading.cells import may_occur
from sparsewise.tables.reading.grid import Grid

LARGEST_BLOCK = 2**28  # bytes, and so the longest row
STAND_IN = "\x1f"  # for a separator beyond ASCII, which Arrow does not take
INSIDE_QUOTES = r'[^"]*(?:""[^"]*)*'


def split_rows(body: bytes, separator: str, usual_width: int, first_line: int = 1) -> Grid:
    """Every row of this UTF-8, blank ones too. A wrong `usual_width` only costs time."""
    if not body:
        return Grid.of_rows([])
    if not separator.isascii():
        plain = body.replace(separator.encode(), STAND_IN.encode())
        grid = split_rows(plain, STAND_IN, usual_width, first_line)
        return replace(grid, text=pc.replace_substring(grid.text, STAND_IN, separator))
    quoted = b'"' in body
    if quoted:
        _check_quotes(body, separator, first_line)
    grid = _split(body, separator, usual_width)
    places = first_line + grid.places
    if quoted and may_occur("\r\n", grid.text):  # some cells run over several lines
        within = grid.total(pc.count_substring_regex(grid.text, r"\r\n?|\n"))
        places += np.cumsum(within) - within
    return replace(grid, places=places)


def without_spaces_before_quotes(body: bytes, separator: str) -> bytes:
    """People write `"a", "b"`, but a quote opens a cell only as its first character."""
    if b' "' not in body:
        return body
    cell_start = rf"(?:(?<![^\r\n])|(?<={re.escape(separator)}))"
    return re.sub(rf'{cell_start} *("{INSIDE_QUOTES}"?)'.encode(), rb"\1", body)


def _split(body: bytes, separator: str, width: int) -> Grid:
    """The rows, with their positions as places. Arrow reads one width at a time."""
    others: dict[int, dict[int, str]] = defaultdict(dict)  # by width, and then by position

    def set_aside(row: csv.InvalidRow) -> str:
        others[row.actual_columns][row.number - 1] = row.text
        return "skip"

    names = list(map(str, range(width)))
    table = csv.read_csv(
        pa.BufferReader(body),
        csv.ReadOptions(
            use_threads=False,  # or the rows that are set aside have no number
            block_size=min(len(body) + 1, LARGEST_BLOCK),
            column_names=names,
        ),
        csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.large_string()),
            null_values=[],  # or Arrow indexes its own list anew for each column
            check_utf8=False,
        ),
    )
    length = len(table)
    chunks = [chunk for column in table.columns for chunk in column.chunks]
    text = pa.chunked_array(chunks, pa.large_string()).combine_chunks()
    del table, chunks
    text = text.take(np.add.outer(np.arange(length), length * np.arange(width)).ravel())

    aside = np.array([position for rows in others.values() for position in rows], int)
    positions = np.delete(np.arange(length + len(aside)), aside)
    parts = [Grid(text, width * np.arange(length), np.full(length, width), positions)]
    for other_width, rows in others.items():
        part = _split("\n".join(rows.values()).encode() + b"\n", separator, other_width)
        parts.append(replace(part, places=np.array(list(rows))))
    grid = Grid.stacked(parts)
    return grid[np.argsort(grid.places, kind="stable")]


def _check_quotes(body: bytes, separator: str, first_line: int) -> None:
    """Arrow would let a quote that is left open swallow the rows after it."""
    end = body.find(b"\n", body.rfind(b'"'))
    if end > 0:  # often only the header has quotes
        body = body[:end]
    border = rf"\x{ord(separator):02x}\r\n"
    cell = rf'"{INSIDE_QUOTES}" *|[^"{border}][^{border}]*|'
    sound_start = rf"^(?:(?:{cell})(?:[{border}]|$))*"
    rest = pc.replace_substring_regex(pa.scalar(body, pa.large_binary()), sound_start, "").as_py()
    if rest:
        line = first_line + len(body[: len(body) - len(rest) + 1].splitlines()) - 1
        raise ValueError(
            f"Line {line} is not valid CSV: a cell starts with a quote, but does not end with "
            "one. Close it, and double any quote inside it."
        )
