"""Read a sheet of an Excel or OpenDocument workbook."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from datetime import timedelta
from io import BytesIO
from itertools import islice

from python_calamine import CalamineError, CalamineWorkbook, MergedCellsNotSupported, SheetTypeEnum

from sparsewise.data.names import key, listed
from sparsewise.tables.reading.cells import Cells, Reading
from sparsewise.tables.reading.frames import durations_note
from sparsewise.tables.reading.grid import Grid, Row
from sparsewise.tables.reading.header import ROWS_TO_FIND_HEADER, header_of, table_under

Sheet = list[list[object]]  # its rows of values


def read_workbook(content: bytes, name: str, wanted: Collection[str], reading: Reading) -> Cells:
    """The table on the one sheet that has the wanted columns."""
    try:
        book = CalamineWorkbook.from_filelike(BytesIO(content))
        titles = [s.name for s in book.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]
        sheets = {t: _values(book, t) for t in titles if _is_asked_for(t, reading.sheet)}
    except (CalamineError, OSError) as error:
        raise ValueError(
            f"{name} is not a workbook that can be read ({error}). Save it again, with no "
            "password, or rename it .csv if it is text."
        ) from None
    if reading.sheet is not None and not sheets:
        raise ValueError(f"--sheet {reading.sheet!r} is not among {listed(titles, 12)}.")
    header = _choose(sheets, name, wanted, reading)
    grid = Grid.of_rows(_rows(header.part, sheets[header.part]))
    cells = table_under(header, grid, name=name, unit="row", wanted=wanted, reading=reading)
    cells = replace(cells, typed=True)
    if reading.transpose:
        return cells
    columns = list(zip(cells.names, zip(*sheets[header.part], strict=True), strict=True))
    spans = [name for name, values in columns if any(isinstance(v, timedelta) for v in values)]
    stored = {n for n, values in columns if any(isinstance(v, float) and v % 1 for v in values)}
    notes = [*cells.notes, *durations_note(spans)]
    return replace(cells, no_fractions=frozenset(cells.names) - {*stored, *spans}, notes=notes)


def _values(book: CalamineWorkbook, title: str) -> Sheet:
    """The values, with that of a merged cell in every place that it covers."""
    try:
        sheet = book.get_sheet_by_name(title, load_merged_cells=True)
        merged = sheet.merged_cell_ranges
    except MergedCellsNotSupported:  # in OpenDocument
        sheet = book.get_sheet_by_name(title, load_merged_cells=False)
        merged = []
    rows: Sheet = [list(row) for row in sheet.to_python(skip_empty_area=False)]
    for (top, left), (bottom, right) in merged:
        # A title or a note is alone on its row, and must not look like a full one.
        if top < len(rows) and left < len(rows[top]) and rows[top].count("") < len(rows[top]) - 1:
            for row in rows[top : bottom + 1]:
                row[left : right + 1] = [rows[top][left]] * len(row[left : right + 1])
    return rows


def _is_asked_for(title: str, sheet: str | None) -> bool:
    return sheet is None or key(title) == key(sheet)


def _choose(sheets: dict[str, Sheet], name: str, wanted: Collection[str], reading: Reading) -> Row:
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


def _rows(title: str, sheet: Sheet) -> Iterator[Row]:
    for place, values in enumerate(sheet, start=1):
        cells = list(map(_spelt, values))
        if any(map(str.strip, cells)):
            yield Row(title, place, cells)


def _spelt(value: object) -> str:
    if isinstance(value, timedelta):
        value = value / timedelta(days=1)
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
