"""Write predictions for a spreadsheet."""

import csv
from collections.abc import Callable, Sequence
from io import StringIO

from sparsewise.data.spellings import EITHER_NUMBER

Columns = list[tuple[str, Sequence[object]]]


def as_csv(columns: Columns, escape: Callable[[str], str] = str, header: bool = True) -> str:
    """CSV in which no name or label can act as a formula."""
    text = StringIO()
    writer = csv.writer(text, lineterminator="\n")
    cells = ([name, *values] if header else values for name, values in columns)
    for row in zip(*cells, strict=True):
        writer.writerow(escape(_inert(cell)) if isinstance(cell, str) else cell for cell in row)
    return text.getvalue()


def _inert(cell: str) -> str:
    cell = cell.replace("\r", " ")  # would end the row, unquoted
    active = cell.lstrip().startswith(tuple("=+-@＝＋－＠")) or cell.startswith("\t")
    harmless = len(cell) == 1 or EITHER_NUMBER.fullmatch(cell)
    return f"'{cell}" if active and not harmless else cell
