"""Find the table among a file's rows: its header, below any title, and the rows that fit it."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from sparsewise.data.names import counted, key
from sparsewise.io.reading.cells import CELLS_AT_ONCE, Cells, check_cells
from sparsewise.io.reading.values import EITHER_NUMBER

ROWS_TO_FIND_HEADER = 50


class Row(NamedTuple):
    part: str  # the separator that split it, or the sheet that it is on
    place: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(map(bool, map(str.strip, self.cells)))

    def matches(self, keys: set[str]) -> int:
        # One search of the whole row spares a wide one's thousands of cells.
        if len(keys) == 1 and min(keys) not in key(" ".join(self.cells)):
            return 0
        return len(keys.intersection(map(key, self.cells)))


def find_header(first_rows: Sequence[Row], wanted: Collection[str]) -> Row | None:
    """The row that names most of the wanted columns; failing that, the likeliest header."""
    keys = set(map(key, wanted))
    options = [row for row in first_rows if row.filled > 1]
    # A lone name may be a title, so it is a header only if no wider row has a name.
    for rows in (options, first_rows):
        best = max(rows, key=lambda row: (row.matches(keys), row.filled), default=None)
        if best and best.matches(keys) and not _lies_across(best, rows, keys):
            return best
    if not options:
        return None
    part, width = Counter((row.part, len(row.cells)) for row in options).most_common(1)[0][0]
    for row in options:
        if row.part == part and len(row.cells) in (width, width - 1) and 2 * row.filled > width:
            return row
    return options[0]


def _lies_across(row: Row, rows: Sequence[Row], keys: set[str]) -> bool:
    """Whether the row is a variable's name and its values, below the header of the samples."""
    name, *values = map(key, row.cells)
    above = [other for other in rows if other.part == row.part and other.place < row.place]
    if name not in keys or not any(other.filled >= max(row.filled - 1, 3) for other in above):
        return False
    return 2 * len(set(values)) <= len(values) or all(
        map(EITHER_NUMBER.match, filter(None, values))
    )


def gather(rows: Iterable[Row], header: Row, name: str, unit: str, **details: Any) -> Cells:
    """The rows below the header, as a table."""
    chunks, places, waiting = [], [], list[str]()
    for row in _fitted(rows, header, unit):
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
    return Cells.of_grid(chunks, *grid, places, unit=unit, **details)


def _fitted(rows: Iterable[Row], header: Row, unit: str) -> Iterator[Row]:
    """The header, and then each row below it at the same width."""
    names = None
    for row in rows:
        if row.place <= header.place or row.cells == header.cells:  # joined exports repeat it
            continue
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
    """R writes no name above its row names, which are words or count from 1."""
    label = first[0].strip()
    labelled = label == "1" or any(map(str.isalpha, label))
    return len(first) == len(names) + 1 and labelled and bool(first[-1].strip())
