"""Read a sheet of an Excel or OpenDocument workbook."""

from collections.abc import Collection, Iterator
from io import BytesIO
from itertools import islice
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook

from sparsewise.data.names import key, listed
from sparsewise.io.reading.cells import Cells, Reading
from sparsewise.io.reading.header import ROWS_TO_FIND_HEADER, Row, find_header, gather


def read_workbook(content: bytes, name: str, wanted: Collection[str], reading: Reading) -> Cells:
    """The table on the one sheet that has the wanted columns."""
    try:
        book = CalamineWorkbook.from_filelike(BytesIO(content))
        titles = [title for title in book.sheet_names if _is_asked_for(title, reading.sheet)]
        sheets = {t: book.get_sheet_by_name(t).to_python(skip_empty_area=False) for t in titles}
    except CalamineError as error:
        raise ValueError(
            f"{name} is not a workbook that can be read ({error}). Save it again, with no "
            "password, or rename it .csv if it is text."
        ) from None
    if not titles:
        raise ValueError(f"--sheet {reading.sheet!r} is not among {listed(book.sheet_names, 12)}.")
    header = _choose(sheets, name, wanted)
    rows = _rows(header.part, sheets[header.part])
    return gather(rows, header, name, "row", transpose=reading.transpose, typed=True)


def _is_asked_for(title: str, sheet: str | None) -> bool:
    return sheet is None or key(title) == key(sheet)


def _choose(sheets: dict[str, Any], name: str, wanted: Collection[str]) -> Row:
    starts = [list(islice(_rows(*sheet), ROWS_TO_FIND_HEADER)) for sheet in sheets.items()]
    headers = [header for start in starts if (header := find_header(start, wanted))]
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
