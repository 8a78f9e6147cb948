"""Find the table among a file's rows: its header, below any title, and the rows that fit it."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from sparsewise.data.names import counted, key, names_or_positions
from sparsewise.data.spellings import EITHER_NUMBER
from sparsewise.tables.reading.cells import Cells, Reading, check_cells
from sparsewise.tables.reading.grid import Grid, Row
from sparsewise.tables.reading.margins import is_rule, is_word, without_headers, without_notes

ROWS_TO_FIND_HEADER = 50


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
    if key(row.cells[0]) not in keys:
        return False
    above = [other for other in rows if other.part == row.part and other.place < row.place]
    if not any(other.filled >= max(row.filled - 1, 3) for other in above):
        return False
    values = list(map(key, row.cells[1:]))
    return 2 * len(set(values)) <= len(values) or all(
        map(EITHER_NUMBER.match, filter(None, values))
    )


def table_under(
    header: Row, grid: Grid, *, name: str, unit: str, wanted: Collection[str], reading: Reading
) -> Cells:
    """The data that belong to this header. `name` is the file's, and `unit` its word for a row."""
    cells = gather(header, grid, name=name, unit=unit)
    if reading.transpose:
        return _transposed(cells) if reading.no_header else named_by_first_column(cells)
    if not wanted:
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


def gather(header: Row, grid: Grid, *, name: str, unit: str) -> Cells:
    """The rows below the header as a table, without blank ones, repeats of it, and notes."""
    names = [cell.strip() for cell in header.cells]
    grid = grid.trimmed()[grid.places > header.place]
    grid = grid[grid.holds_text() & ~grid.repeats(names)]  # joined exports repeat the header
    while len(grid) and is_rule(grid.cells(0)):
        grid = grid[1:]
    if not len(grid):
        raise ValueError(f"{name} has a header but no rows below it.")
    grid, notes = without_notes(grid, unit)
    if _has_row_names(grid.cells(0), names):
        names = ["", *names]
    _check_widths(grid, names, unit)
    check_cells(len(grid) * len(names), name)
    grid = grid.padded(len(names))
    return Cells(
        names=names,
        text=grid.text,
        rows=grid.starts,
        columns=np.arange(len(names)),
        places=grid.places,
        unit=unit,
        notes=notes,
    )


def named_by_first_column(cells: Cells) -> Cells:
    """The table turned over: each row is a variable, and the header a column of samples' names."""
    turned = _transposed(cells)
    headings = pa.array(cells.names, cells.text.type)
    return replace(
        turned,
        names=[cells.names[0], *cells.column(0)],
        text=pa.concat_arrays([cells.text, headings]),
        columns=np.r_[len(cells.text), turned.columns],
    ).with_rows(np.arange(1, len(cells.names)))


def _transposed(cells: Cells) -> Cells:
    return replace(
        cells,
        names=names_or_positions(None, len(cells.rows)),
        rows=cells.columns,
        columns=cells.rows,
        places=np.arange(1, len(cells.names) + 1),
        unit="column",
    )


def _check_widths(grid: Grid, names: list[str], unit: str) -> None:
    """A row may be short only of columns that have no name, and long only by empty cells."""
    if (grid.widths == len(names)).all():
        return
    named = max((j + 1 for j, name in enumerate(names) if name), default=0)
    wrong = grid[(grid.widths < named) | grid.holds_text(skip=len(names))]
    if len(wrong):
        raise ValueError(
            f"{unit.capitalize()} {wrong.places[0]} has {counted(wrong.widths[0], 'cell')}, but "
            f"the header has {len(names)}. Give each row one cell for each column, or delete it if "
            "it is not data."
        )


def _has_row_names(first: list[str], names: list[str]) -> bool:
    """R and pandas print no name above their row names, which are words or count up."""
    label = first[0].strip()
    labelled = label in ("0", "1") or any(map(str.isalpha, label))
    return len(first) == len(names) + 1 and labelled and bool(first[-1].strip())
