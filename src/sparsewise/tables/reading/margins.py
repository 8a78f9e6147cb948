"""The rows around a table that are not data: more headers under its names, and notes below it."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np
import pyarrow.compute as pc

from sparsewise.data.spellings import EITHER_NUMBER, MISSING_NUMBER
from sparsewise.tables.reading.cells import Cells, Reading
from sparsewise.tables.reading.grid import Grid

NOTE = re.compile(
    r"[*†‡§©]|#\s|https?://|\(\d+ rows?\b|\[\d+ rows"
    r"|(\w+ )?(sources?|(foot)?notes?|n\.?b\.?)\s*(:|$)",
    re.IGNORECASE,
)
LABELLED = re.compile(r"[^\W\d_][^:]*:(\s|$)")  # "Last updated: May"
RULE = re.compile(r"[-=_─+|:\s]*[-=_─]{3}[-=_─+|:\s]*|```")
QUESTION = re.compile(r".*\w.* .*\?")
IMPORT_CODE = re.compile(r"""\{["']ImportId["']""")
MOST_HEADERS = 3  # under the names, as a survey's question, code and unit
ROWS_BELOW = 20  # enough to show what a column holds
MOST_COLUMNS = 500  # of a wide table, enough to show a second header
MOST_NOTES = 1000  # rows; far more than any table has under it


def is_rule(cells: Sequence[str]) -> bool:
    """Whether the row is a drawn line."""
    filled = list(filter(str.strip, cells))
    return bool(filled) and all(map(RULE.fullmatch, filled))


def is_note(cells: Sequence[str], above: Sequence[str], apart: bool) -> bool:
    """Whether a row at the end is a remark. `above` is data, and `apart` if a space parts them."""
    column = next((j for j, cell in enumerate(cells) if cell.strip()), 0)
    first = cells[column].strip()
    over = above[min(column, len(above) - 1)].strip()
    if not is_word(first):
        return is_rule(cells) and not is_rule([over])
    filled = [cell.strip() for cell in cells if cell.strip()]
    ragged = len(cells) != len(above)
    thin = ragged or 2 * len(filled) <= len(above)
    if any(mark.match(first) and not mark.match(over) for mark in (NOTE, LABELLED)):
        return thin or apart
    prose = len(first.split()) > 3 and len(over.split()) < 3
    if not thin or any(map(EITHER_NUMBER.match, filled)):
        return thin and apart and prose
    words = len(" ".join(filled).split())
    return prose or bool(EITHER_NUMBER.match(over)) or (apart and (ragged or words > 1))


def is_word(cell: str) -> bool:
    lettered = any(map(str.isalpha, cell))
    return lettered and not (cell.lower() in MISSING_NUMBER or EITHER_NUMBER.match(cell))


def without_notes(grid: Grid, unit: str) -> tuple[Grid, tuple[str, ...]]:
    """Leave out the remarks under the data, and say so."""
    cells = cache(grid.cells)
    apart = np.diff(grid.places) > 1
    ends_empty = np.asarray(pc.equal(grid.text.take(grid.starts + grid.widths - 1), ""))
    # The first note follows a space, or is not as wide as the row above it.
    breaks = 1 + np.flatnonzero(apart | (np.diff(grid.widths) != 0) | ends_empty[1:])
    for first in breaks[breaks >= len(grid) - MOST_NOTES].tolist():
        above = cells(first - 1)
        if is_note(cells(first), above, apart[first - 1]) and all(
            is_note(cells(later), above, apart=True) for later in range(first + 1, len(grid))
        ):
            text = next(filter(None, cells(first)))[:40]
            places = grid.places[first:].tolist()
            return grid[:first], (_left_out(unit, places, f"notes under the table ({text!r})"),)
    return grid, ()


def without_headers(cells: Cells, reading: Reading) -> Cells:
    """Leave out the questions, units or codes that stand between the names and the data."""
    start = cells.with_columns(range(min(len(cells.names), MOST_COLUMNS)))
    rows = [start.row(i) for i in range(min(len(cells.rows), MOST_HEADERS + ROWS_BELOW))]
    blank = MISSING_NUMBER.union(word.strip().lower() for word in reading.missing)
    for count in range(min(MOST_HEADERS, len(rows) - 1), 0, -1):
        below = [
            [c for c in cs if c.lower() not in blank] for cs in zip(*rows[count:], strict=True)
        ]
        lowest = [cell for cell in rows[count - 1] if cell]
        certain = bool(lowest) and all(map(IMPORT_CODE.match, lowest))
        if certain or all(_heads(row, below, blank) for row in rows[:count]):
            note = _left_out(cells.unit, cells.places[:count].tolist(), "more of the header")
            kept = cells.with_rows(np.arange(count, len(cells.rows)))
            return replace(kept, notes=(note, *cells.notes))
    return cells


def _heads(row: list[str], below: list[list[str]], blank: set[str]) -> bool:
    """Whether the row has words or questions, and never a number, above columns that have none."""
    numeric = [bool(column) and all(map(EITHER_NUMBER.match, column)) for column in below]
    over = [cell for cell, number in zip(row, numeric, strict=True) if number]
    if any(map(EITHER_NUMBER.match, over)):
        return False
    words = sum(cell.lower() not in blank for cell in over)
    questions = sum(
        bool(QUESTION.fullmatch(cell)) and not any(map(QUESTION.fullmatch, column))
        for cell, column in zip(row, below, strict=True)
    )
    statements = sum(map(_is_statement, row, below))
    if statements > max(len(row) / 2, 2):
        return True
    return max(words, questions) > 1 or (words == 1 and len(over) > 2)


def _is_statement(cell: str, answers: list[str]) -> bool:
    """Whether it is a phrase above a few answers that repeat, and is longer than any of them."""
    longest = max((len(answer.split()) for answer in answers), default=0)
    return 0 < 3 * len(set(answers)) <= len(answers) and len(cell.split()) > max(longest, 2)


def _left_out(unit: str, places: Sequence[int], what: str) -> str:
    where = f"{unit} {places[0]}" if len(places) == 1 else f"{unit}s {places[0]} to {places[-1]}"
    return f"Left out {where}, as {what}."
