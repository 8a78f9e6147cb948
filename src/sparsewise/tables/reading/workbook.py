"""Read a sheet of an Excel or OpenDocument workbook."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from io import BytesIO
from itertools import islice
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook

from sparsewise.data.names import key, listed
from sparsewise.tables.reading.cells import Cells, Reading
from sparsewise.tables.reading.header import ROWS_TO_FIND_HEADER, Row, header_of, table_under


def read_workbook(content: bytes, name: str, wanted: Collection[str], reading: Reading) -> Cells:
    """The table on the one sheet that has the wanted columns."""
    try:
        book = CalamineWorkbook.from_filelike(BytesIO(content))
        titles = [title for title in book.sheet_names if _is_asked_for(title, reading.sheet)]
        sheets = {t: _unmerged(book.get_sheet_by_name(t)) for t in titles}
    except CalamineError as error:
        raise ValueError(
            f"{name} is not a workbook that can be read ({error}). Save it again, with no "
            "password, or rename it .csv if it is text."
        ) from None
    if not titles:
        raise ValueError(f"--sheet {reading.sheet!r} is not among {listed(book.sheet_names, 12)}.")
    header = _choose(sheets, name, wanted, reading)
    rows = _rows(header.part, sheets[header.part])
    cells = table_under(header, rows, name, "row", wanted, reading, typed=True)
    if reading.transpose:
        return cells
    columns = zip(cells.names, zip(*sheets[header.part], strict=True), strict=True)
    stored = {n for n, values in columns if any(isinstance(v, float) and v % 1 for v in values)}
    return replace(cells, no_fractions=frozenset(cells.names) - stored)


def _unmerged(sheet: Any) -> list[list[Any]]:
    """The values, with that of a merged cell in every place that it covers."""
    rows = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or ():
        # A title or a note is alone on its row, and must not look like a full one.
        if top < len(rows) and left < len(rows[top]) and rows[top].count("") < len(rows[top]) - 1:
            for row in rows[top : bottom + 1]:
                row[left : right + 1] = [rows[top][left]] * len(row[left : right + 1])
    return rows


def _is_asked_for(title: str, sheet: str | None) -> bool:
    return sheet is None or key(title) == key(sheet)


def _choose(sheets: dict[str, Any], name: str, wanted: Collection[str], reading: Reading) -> Row:
    starts = [list(islice(_rows(*sheet), ROWS_TO_FIND_HEADER)) for sheet in sheets.items()]
    headers = [header for start in starts if (header := header_of(start, wanted, reading))]
    if not headers:
        raise ValueError(f"{name} holds no table of two or more columns; choose another file.")
    keys = set(map(key, wanted))
    most = max(header.matches(keys) for header in headers)
    best = [header for header in headers if header.matches(keys) == most]
    if len(best) > 1:
        titles = listed([header.part for header in best], 12)
        raise ValueError(f"The table could be on any of the sheets {titles}; give --sheet.")
    return best[0]


def _rows(title: str, sheet: list[list[Any]]) -> Iterator[Row]:
    for place, values in enumerate(sheet, start=1):
        cells = [
            str(value).removesuffix(".0") if isinstance(value, float) else str(value)
            for value in values
        ]
        if any(map(str.strip, cells)):
            yield Row(title, place, cells)
