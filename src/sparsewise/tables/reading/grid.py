"""Rows of text as a file has them, before it is known which of them make the table."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparsewise.data.names import key

TELLING_CELLS = 20  # nearly always enough to tell two rows apart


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


@dataclass(frozen=True)
class Grid:
    """Many rows, which may differ in width. Cell (i, j) is `text[starts[i] + j]`."""

    text: pa.Array
    starts: np.ndarray
    widths: np.ndarray
    places: np.ndarray  # each row's number in the file

    @classmethod
    def of_rows(cls, rows: Iterable[Row]) -> "Grid":
        cells: list[str] = []
        widths, places = [], []
        for row in rows:
            cells += row.cells
            widths.append(len(row.cells))
            places.append(row.place)
        return cls(
            text=pa.array(cells, pa.large_string()),
            starts=np.cumsum([0, *widths])[:-1],
            widths=np.array(widths, int),
            places=np.array(places, int),
        )

    @classmethod
    def stacked(cls, grids: Sequence["Grid"]) -> "Grid":
        if len(grids) == 1:
            return grids[0]
        shifts = np.cumsum([0, *(len(grid.text) for grid in grids)])
        return cls(
            text=pa.concat_arrays([grid.text for grid in grids]),
            starts=np.concatenate([grid.starts + shifts[k] for k, grid in enumerate(grids)]),
            widths=np.concatenate([grid.widths for grid in grids]),
            places=np.concatenate([grid.places for grid in grids]),
        )

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, rows: slice | np.ndarray) -> "Grid":
        return Grid(self.text, self.starts[rows], self.widths[rows], self.places[rows])

    def cells(self, row: int) -> list[str]:
        return self.text.slice(self.starts[row], self.widths[row]).to_pylist()

    def trimmed(self) -> "Grid":
        """Without the spaces around each cell."""
        return replace(self, text=pc.utf8_trim_whitespace(self.text))

    def total(self, amounts: pa.Array, skip: int = 0) -> np.ndarray:
        """Each row's sum of an amount for every cell of `text`, but for its first `skip` cells."""
        running = np.zeros(len(amounts) + 1, int)
        np.cumsum(np.asarray(amounts), out=running[1:])
        first = self.starts + np.minimum(skip, self.widths)
        return running[self.starts + self.widths] - running[first]

    def holds_text(self, skip: int = 0) -> np.ndarray:
        """For each row, whether anything stands after its first `skip` cells."""
        return self.total(pc.binary_length(self.text), skip) > 0

    def repeats(self, cells: list[str]) -> np.ndarray:
        """For each row, whether it has just these cells."""
        rows = np.flatnonzero(self.widths == len(cells))
        for j, cell in enumerate(cells[:TELLING_CELLS]):
            rows = rows[np.asarray(pc.equal(self.text.take(self.starts[rows] + j), cell))]
        same = np.zeros(len(self), bool)
        same[rows] = [self.cells(row) == cells for row in rows.tolist()]
        return same

    def padded(self, width: int) -> "Grid":
        """With empty cells at the end of each row that is narrower than this."""
        short = np.flatnonzero(self.widths < width)
        if not len(short):
            return self
        columns = np.arange(width)
        lacking = columns >= self.widths[short, None]
        sources = pa.array((self.starts[short, None] + columns).ravel(), mask=lacking.ravel())
        starts = self.starts.copy()
        starts[short] = len(self.text) + width * np.arange(len(short))
        text = pa.concat_arrays([self.text, self.text.take(sources).fill_null("")])
        return Grid(text, starts, np.maximum(self.widths, width), self.places)
