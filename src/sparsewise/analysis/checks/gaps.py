"""Warn of gaps that are not what they seem: numbers that stand for them, and those of a layout."""

import numpy as np
from scipy import sparse

from sparsewise.data.names import listed
from sparsewise.outcomes.base import Caution, Fit
from sparsewise.tables.table import Table

NINES = [10.0**digits - 1 for digits in range(1, 10)]
_HIGH = [code - less for code in NINES for less in (0, 1, 2)] + [77, 88, 777, 888, 7777, 8888]
CODES = {*_HIGH, 99.9, 999.9, 9999.9, 99.99, 999.99, *range(1, 7)}
LEAST_HIGH_CODE = 7  # smaller ones are codes only below zero
NEIGHBOURS, MOST_SHARE = 6, 0.3
FEWEST_ROWS, MANY_ROWS, FEWEST_VALUES = 3, 10, 10


def gap_warnings(table: Table) -> list[Caution]:
    if sparse.issparse(table.X):
        return []
    found = _missing_codes(table)
    if names := list(table.structural_gaps):
        message = (
            f"The values of {listed(names)} seem to stand once for several rows, or only on rows "
            "that have no target, as in an export with a row for each form. They are then lost to "
            "the other rows. Copy each value to all the rows that it belongs to."
        )
        found.append(Caution("structural_gaps", names, message))
    return found


def many_gaps(fit: Fit, gaps: dict[str, int], n_rows: int) -> list[Caution]:
    """Of selected columns that are mostly filled in, with no variable that says where."""
    variables = (fit.encoding.variables[j] for j in fit.used) if gaps else ()
    names = [variable.column for variable in variables if variable.level is None]
    return [
        Caution(
            "many_gaps",
            [name],
            f"{name!r} is selected, but {gaps[name]} of its {n_rows} values are filled in. "
            "Compare with --complete-cases.",
        )
        for name in dict.fromkeys(names)
        if 2 * gaps.get(name, 0) > n_rows and name not in fit.encoding.flagged
    ]


def _missing_codes(table: Table) -> list[Caution]:
    numbers = table.X.dtypes.to_numpy() == np.dtype(float)
    matrix = (table.X if numbers.all() else table.X.loc[:, numbers]).to_numpy(float)
    columns = dict(zip(table.X.columns[numbers], matrix.T, strict=True))
    if table.y.dtype != object:
        targets = table.y.reshape(len(table.y), -1).T
        columns |= zip(table.targets, targets, strict=True)
    coded = {n: codes for n, c in columns.items() if _is_suspect(c) and (codes := _codes_in(c))}
    if not coded:
        return []
    codes = sorted({code for own in coded.values() for code in own})
    cure = "give " + " ".join(f"--missing {code:.12g}" for code in codes)
    # That flag holds for every column.
    others = (
        n for n, c in columns.items() if np.isin(c, np.setdiff1d(codes, coded.get(n, []))).any()
    )
    if (other := next(others, None)) is not None:
        cure = f"empty those cells; --missing would also remove true values from {other!r}"
    message = (
        f"In {listed(list(coded))}, {' or '.join(f'{code:.12g}' for code in codes)} stands apart "
        f"from the other values, as a code for unknown does. If it is one, {cure}."
    )
    return [Caution("missing_code", list(coded), message)]


def _is_suspect(column: np.ndarray) -> bool:
    """Whether it ends in a usual code, or in a value that repeats. This spares most a sort."""
    low, high = float(np.fmin.reduce(column)), float(np.fmax.reduce(column))
    repeats = (np.count_nonzero(column == end) >= FEWEST_ROWS for end in (low, high) if end)
    return -low in CODES or high in CODES or any(repeats)


def _codes_in(column: np.ndarray) -> list[float]:
    values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    high = _at_the_top(values, counts, LEAST_HIGH_CODE)
    rest = len(values) - len(high)
    low = _at_the_top(-values[:rest][::-1], counts[:rest][::-1], 1)
    return [-code for code in low] + high or _other_codes(values, counts)


def _other_codes(values: np.ndarray, counts: np.ndarray) -> list[float]:
    """-1 under a scale that starts at 1, or any number that repeats far beyond all the others."""
    # With so many rows at 1, it is no chance that none is at 0.
    if values[:4].tolist() == [-1, 1, 2, 3] and (counts[:2] >= [FEWEST_ROWS, MANY_ROWS]).all():
        return [-1.0]
    # Doses have few values, and a yes or no whose gaps were filled is mostly one.
    if len(values) <= FEWEST_VALUES or 2 * counts.max() > counts.sum():
        return []
    ends = {0: values[1:], -1: values[:-1]}
    return [
        float(values[end])
        for end, rest in ends.items()
        if values[end]
        and FEWEST_ROWS <= counts[end] <= MOST_SHARE * counts.sum()
        and np.abs(rest - values[end]).min() > 3 * np.ptp(rest)
    ]


def _at_the_top(values: np.ndarray, counts: np.ndarray, least: int) -> list[float]:
    """The usual codes that lie above all the other values, and further off than a tail would."""
    is_code = np.isin(values, list(CODES)) & (values >= least)
    first = len(values) - int(np.argmin(np.append(is_code[::-1], False)))
    for start in range(max(first, 2), len(values)):
        code, rows = values[start], counts[start:].sum()
        gap, span = code - values[start - 1], values[start - 1] - values[0]
        step = np.diff(values[:start][-NEIGHBOURS:]).max()
        if code >= 777 and gap > 3 * span:
            return values[start:].tolist()
        if rows < FEWEST_ROWS or (code < 77 and rows > MOST_SHARE * counts.sum()):
            continue
        if least > 1 and code <= 9 and (values[-1] < 9 or step > 1):  # only above a short scale
            continue
        if code < LEAST_HIGH_CODE and values[start - 1] > 0:  # true values are below zero too
            continue
        # A count's tail thins out, so a code must be commoner than the last true value.
        piled = rows > counts[start - 1] or counts[start - 1] > 0.02 * counts.sum()
        if piled and gap >= max(3 * step, span / 10 if least > 1 else 0):  # and no mere ceiling
            return values[start:].tolist()
    return []
