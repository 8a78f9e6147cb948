"""Find the table among a file's rows: its header, below any title, and the rows that fit it."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from sparsewise.data.names import counted, key, names_or_positions
from sparsewise.tables.reading.cells import CELLS_AT_ONCE, Cells, Reading, check_cells
from sparsewise.tables.reading.margins import is_note, is_rule, is_word, left_out, without_headers
from sparsewise.tables.reading.values import EITHER_NUMBER

ROWS_TO_FIND_HEADER = 50


class Row(NamedTuple):
    part: str  # the separator that split it, or the sheet that it is on
    place: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(map(bool, map(str.strip, self.cells)))

    @property
    def variety(self) -> int:
        """Fewer than are filled, where one heading is merged over several names."""
        return len(set(map(str.strip, self.cells)) - {""})

    def matches(self, keys: set[str]) -> int:
        # One search of the whole row spares a wide one's thousands of cells.
        if len(keys) == 1 and min(keys) not in key(" ".join(self.cells)):
            return 0
        return len(keys.intersection(map(key, self.cells)))


def header_of(first_rows: Sequence[Row], wanted: Collection[str], reading: Reading) -> Row | None:
    return _made_up(first_rows) if reading.no_header else _find_header(first_rows, wanted)


def _find_header(first_rows: Sequence[Row], wanted: Collection[str]) -> Row | None:
    """The row that names most of the wanted columns; failing that, the likeliest header."""
    keys = set(map(key, wanted))
    options = [row for row in first_rows if row.filled > 1]
    # A lone name may be a title, so it is a header only if no wider row has a name.
    for rows in (options, first_rows):
        best = max(rows, key=lambda row: (row.matches(keys), row.variety), default=None)
        if best and best.matches(keys) and not _lies_across(best, rows, keys):
            return best
    if not options:
        return None
    part, width = Counter((row.part, len(row.cells)) for row in options).most_common(1)[0][0]
    for row in options:
        if row.part == part and len(row.cells) in (width, width - 1) and 2 * row.filled > width:
            return row
    return options[0]


def _made_up(first_rows: Sequence[Row]) -> Row | None:
    """The names x0, x1, ..., as if they stood just above the first row that is no title."""
    options = [row for row in first_rows if row.filled > 1]
    if not options:
        return None
    shapes = Counter((row.part, len(row.cells)) for row in options)
    # With decimal commas, commas part every row as evenly as the true separator does.
    part, width = next(s for s, count in shapes.items() if count == max(shapes.values()))
    first = next(
        row
        for row in first_rows
        if row.part == part
        and ((len(row.cells) == width and row.filled > 1) or _has_a_number_only(row))
    )
    return Row(part, first.place - 1, names_or_positions(None, width))


def _has_a_number_only(row: Row) -> bool:
    return all(EITHER_NUMBER.match(cell.strip()) for cell in row.cells if cell.strip())


def _lies_across(row: Row, rows: Sequence[Row], keys: set[str]) -> bool:
    """Whether the row is a variable's name and its values, below the header of the samples."""
    name, *values = map(key, row.cells)
    above = [other for other in rows if other.part == row.part and other.place < row.place]
    if name not in keys or not any(other.filled >= max(row.filled - 1, 3) for other in above):
        return False
    return 2 * len(set(values)) <= len(values) or all(
        map(EITHER_NUMBER.match, filter(None, values))
    )


def table_under(
    header: Row,
    rows: Iterable[Row],
    name: str,
    unit: str,
    wanted: Collection[str],
    reading: Reading,
    **details: Any,
) -> Cells:
    """The data that belong to this header."""
    if reading.transpose and reading.no_header:  # the names that are lacking are the rows'
        below = (row for row in rows if row.place > header.place)
        rows = (row._replace(cells=[f"x{i}", *row.cells]) for i, row in enumerate(below))
        header = next(rows)
    cells = gather(rows, header, name, unit, reading.transpose, **details)
    if reading.transpose or not wanted:
        return cells
    if header.matches(set(map(key, wanted))):
        return without_headers(cells, reading)
    if not reading.no_header and _is_data(cells, wanted):
        raise ValueError(
            f"{unit.capitalize()} {header.place} of {name} seems to hold data, and does not name "
            f"{next(iter(wanted))!r}. Add a row of names, or give --no-header, which names the "
            f"columns x0 to x{len(cells.names) - 1}."
        )
    return cells


def _is_data(cells: Cells, wanted: Collection[str]) -> bool:
    """Whether the names are like the values under them: numbers, or labels that come again."""
    start = cells.with_rows(np.arange(min(len(cells.rows), ROWS_TO_FIND_HEADER)))
    if set(map(key, wanted)).intersection(map(key, cells.column(0))):  # it needs --transpose
        return False
    names = cells.names[:ROWS_TO_FIND_HEADER]
    columns = [(name, start.column(j)) for j, name in enumerate(names) if name]
    if any(is_word(name) and all(map(EITHER_NUMBER.match, below)) for name, below in columns):
        return False
    alike = sum(bool(EITHER_NUMBER.match(name)) or name in below for name, below in columns)
    return 2 * alike >= len(columns)


def gather(
    rows: Iterable[Row], header: Row, name: str, unit: str, transpose: bool, **details: Any
) -> Cells:
    """The rows below the header, as a table."""
    chunks, places, waiting, footnotes = [], [], list[str](), list[Row]()
    for row in _fitted(_above_notes(rows, header, footnotes), header, unit):
        places.append(row.place)
        waiting += row.cells
        if len(waiting) >= CELLS_AT_ONCE:
            check_cells(len(places) * len(row.cells), f"The start of {name}")
            chunks.append(pa.array(waiting, pa.large_string()))
            waiting = []
    if not places:
        raise ValueError(f"{name} has a header but no rows below it.")
    chunks.append(pa.array(waiting, pa.large_string()))
    width = len(row.cells)
    grid = width * np.arange(len(places)), np.arange(width)
    cells = Cells.of_grid(chunks, *grid, places, transpose=transpose, unit=unit, **details)
    if not footnotes:
        return cells
    text = next(filter(None, map(str.strip, footnotes[0].cells)))[:40]
    note = left_out(unit, [row.place for row in footnotes], f"notes under the table ({text!r})")
    return replace(cells, notes=(note,))


def _above_notes(rows: Iterable[Row], header: Row, held: list[Row]) -> Iterator[Row]:
    """The rows below the header. What may be a note is `held` until data prove to follow it."""
    last = None
    for row in rows:
        if row.place <= header.place or row.cells == header.cells:  # joined exports repeat it
            continue
        if last is None:
            if is_rule(row.cells):
                continue
        else:
            apart = bool(held) or row.place > last.place + 1
            odd = apart or len(row.cells) != len(last.cells) or not row.cells[-1].strip()
            if odd and is_note(row.cells, last.cells, apart):
                held.append(row)
                continue
        if held:
            yield from held
            held.clear()
        yield (last := row)


def _fitted(rows: Iterable[Row], header: Row, unit: str) -> Iterator[Row]:
    """The header, and then each row below it at the same width."""
    names = None
    for row in rows:
        if names is None:
            names = [""] * _has_row_names(row.cells, header.cells) + header.cells
            yield header._replace(cells=names)
        width = len(names)
        if len(row.cells) == width:
            yield row
        elif any(map(str.strip, row.cells[width:] or names[len(row.cells) :])):
            raise ValueError(
                f"{unit.capitalize()} {row.place} has {counted(len(row.cells), 'cell')}, but the "
                f"header has {width}. Give each row one cell for each column, or delete it if it "
                "is not data."
            )
        else:
            yield row._replace(cells=(row.cells + [""] * width)[:width])


def _has_row_names(first: list[str], names: list[str]) -> bool:
    """R and pandas print no name above their row names, which are words or count up."""
    label = first[0].strip()
    labelled = label in ("0", "1") or any(map(str.isalpha, label))
    return len(first) == len(names) + 1 and labelled and bool(first[-1].strip())
