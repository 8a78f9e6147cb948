"""Rows of a spreadsheet that are not data: a second header, totals, and annotation."""

import re
from collections.abc import Collection, Iterable

import numpy as np

from sparsewise.data.names import key
from sparsewise.data.spellings import EITHER_NUMBER, MISSING_NUMBER
from sparsewise.tables.reading.cells import Cells, Reading

TOTAL = re.compile(r"(grand |sub)?totals?:?", re.IGNORECASE)
# These could be values elsewhere, so they count only as a row's label.
SUMMARY = re.compile(r"(sum|mean|average|avg|median|std?\.? ?dev\.?):?", re.IGNORECASE)
LAST_ROWS = 6


def without_samples(cells: Cells, dropped: Collection[str]) -> tuple[Cells, list[str]]:
    """Leave out the columns of a transposed file that are named; and the names that are left."""
    if not dropped:
        return cells, []
    headings, variables = list(map(key, cells.column(0))), set(map(key, cells.names))
    found = set(map(key, dropped)).intersection(headings) - variables
    kept = np.array([heading not in found for heading in headings], bool)
    if not kept.any():
        raise ValueError("--drop names every sample; leave some in.")
    return cells.with_rows(kept), [name for name in dropped if key(name) not in found]


def refuse_second_header(cells: Cells, reading: Reading) -> None:
    if reading.transpose or len(cells.rows) < 3:
        return
    blank = MISSING_NUMBER.union(map(key, reading.missing))
    above_numbers = [
        first
        for first, *below in zip(cells.row(0), cells.row(1), cells.row(2), strict=True)
        if all(map(EITHER_NUMBER.match, below))
    ]
    words = [t for t in above_numbers if not (EITHER_NUMBER.match(t) or t.lower() in blank)]
    if len(words) < 2:
        return
    numeric = (cells.numbers_in(j)[1:3] for j in np.flatnonzero(cells.numeric).tolist())
    if 2 * len(words) > len(above_numbers) + sum(np.isfinite(below).all() for below in numeric):
        raise ValueError(
            f"{cells.place(0).capitalize()} has words such as {words[0]!r} above columns of "
            "numbers, so it seems to be a second header or units. Keep a single row of names."
        )


def refuse_summaries(cells: Cells) -> None:
    for row in range(-min(LAST_ROWS, len(cells.rows)), 0):
        for j, label in enumerate(cells.row(row)):
            named = TOTAL.fullmatch(label) or (j == 0 and SUMMARY.fullmatch(label))
            if named and cells.column(j).count(label) == 1:
                raise _not_data(cells, row, f"is labelled {label!r}, so it seems to sum up")


def refuse_bare_sums(cells: Cells, columns: Iterable[np.ndarray]) -> None:
    """A last row that is the total of the others in every numeric column, whatever its label."""
    matches = 0
    for column in columns:
        if column.dtype != object and not np.isnan(column[-1]):
            if not np.isclose(column[-1], np.nansum(column[:-1]), rtol=1e-3, atol=0):
                return
            matches += int(np.count_nonzero(column) > 3)
    if matches > 1:
        raise _not_data(cells, -1, "is the sum of")


def _not_data(cells: Cells, row: int, why: str) -> ValueError:
    return ValueError(
        f"{cells.place(row).capitalize()} {why} the other {cells.unit}s. Delete it, or relabel it "
        "if it is data."
    )
