"""The values of a table's columns. Numbers stay numbers, unless their spelling matters."""

import re
from collections.abc import Collection, Iterable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa

from sparsewise.data.spellings import NUMBER
from sparsewise.tables.reading.cells import Cells, Reading, count_threads
from sparsewise.tables.reading.values import Parser, whole_codes

FLOAT = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf)")
SAMPLE = 200  # rows, and columns


def parse_columns(
    cells: Cells,
    reading: Reading,
    notes: list[str],
    as_labels: Collection[str] = (),
    as_numbers: Collection[str] = (),
    never_codes: Collection[str] = (),
    as_they_are: Collection[str] = (),
) -> tuple[list[np.ndarray], np.ndarray]:
    """Each column as floats with NaN or labels with "", and the matrix whose rows the floats are.

    Columns that are not named here are numbers if all their values are, unless they are written as
    codes. Leading zeros make no labels of those in `never_codes`, and those `as_they_are` are
    labels unless they are plainly numbers.
    """
    cells = cells.recoded(as_labels, as_numbers)
    matrix = np.empty((len(cells.names), len(cells.rows)))  # a row that is not used takes no memory
    columns = list(matrix)
    codes = _missing_codes(cells, reading)
    copied = cells.numeric & np.array([name not in as_labels for name in cells.names], bool)

    def copy(share: np.ndarray) -> None:
        copied[share] = [_copy_numbers(cells, j, *codes, out=columns[j]) for j in share.tolist()]

    def parser_of(rest: np.ndarray) -> Parser:
        text = cells.with_columns(np.flatnonzero(rest).tolist()).all_text()
        return Parser(
            text,
            reading,
            notes,
            as_labels=as_labels,
            as_numbers=as_numbers,
            never_codes=never_codes,
            as_they_are=as_they_are,
        )

    with ThreadPoolExecutor(count_threads()) as pool:
        list(pool.map(copy, np.array_split(np.flatnonzero(copied), count_threads())))
    parser = parser_of(~copied)
    unambiguous = copied & np.isin(~cells.columns, list(cells.numbers.unambiguous))
    if (copied != unambiguous).any() and _mark_in_doubt(parser, unambiguous.any()):
        copied = unambiguous
        parser = parser_of(~copied)
    rest = np.flatnonzero(~copied)
    for k, column in parser.parse([cells.numbers.decimal] if unambiguous.any() else []):
        if column.dtype == object:
            columns[rest[k]] = column
        else:
            matrix[rest[k]] = column
    return columns, matrix


def gaps_in(cells: Cells, column: int, reading: Reading) -> np.ndarray:
    """Where a column is missing."""
    numbers = np.empty(len(cells.rows))
    codes = _missing_codes(cells, reading)
    if cells.numeric[column] and _copy_numbers(cells, column, *codes, out=numbers):
        return np.isnan(numbers)
    return Parser(cells.with_columns([column]).all_text(), reading, []).gaps(0)


def shown_decimal(cells: Cells, columns: Iterable[int], reading: Reading) -> str | None:
    """The mark that the start of these columns of numbers shows, if they agree on one."""
    if cells.typed:
        return None
    if cells.numbers.unambiguous:
        return cells.numbers.decimal
    start = cells.with_columns([j for j in columns if cells.columns[j] >= 0][:SAMPLE])
    start = start.with_rows(np.arange(min(len(cells.rows), SAMPLE)))
    point, comma = Parser(start, reading, [], as_numbers=set(start.names)).survey.fits
    marks = set(np.where(point, ".", ",")[point != comma].tolist())
    return marks.pop() if len(marks) == 1 else None


def _missing_codes(cells: Cells, reading: Reading) -> tuple[list[float], list[float]]:
    """The numbers that mean missing, and those that do so in just one of their spellings."""
    codes = whole_codes(reading)
    words = [word.strip().lower() for word in reading.missing]
    if cells.typed:  # a stored number has only one spelling
        spelt = [word for word in words if FLOAT.fullmatch(word)]
        usual = pa.array(map(float, spelt), pa.float64()).cast(pa.string()).to_pylist()
        return codes + [float(word) for word in spelt if word in usual], []
    words = [word.replace(cells.numbers.decimal, ".") for word in words]
    return codes, [float(w) for w in words if FLOAT.fullmatch(w) and float(w) not in codes]


def _copy_numbers(
    cells: Cells, column: int, codes: list[float], doubtful: list[float], out: np.ndarray
) -> bool:
    """Fill `out`, and say whether it will do or the column has to be read from its text."""
    out[:] = cells.numbers_in(column)
    for code in codes:
        out[out == code] = np.nan
    if np.isinf(out).any() or any(code in out for code in doubtful):
        return False
    return cells.typed or not np.isnan(out).all()  # "none" and "unknown" alone are labels


def _mark_in_doubt(parser: Parser, shown: bool) -> bool:
    """Whether a column such as 1.234 may be thousands, or settle the mark for the text columns."""
    cells = parser.cells
    if cells.typed or parser.reading.decimal:
        return False
    fits = dict(zip(NUMBER, parser.survey.fits, strict=True))
    same = fits.pop(cells.numbers.decimal)
    (other,) = fits.values()
    if shown:
        return bool((other & ~same).any())
    filled = ~parser.survey.gaps.all(axis=1)
    is_open = cells.likely_decimal != cells.numbers.decimal or cells.separator == "\t"
    return is_open or bool((other & filled).any())
