"""Rows of a spreadsheet that are not data: a second header, totals, and annotation."""

import re
from collections.abc import Collection, Iterator, Mapping
from itertools import chain, islice, product

import numpy as np
import pandas as pd

from sparsewise.data.names import in_a_row, key
from sparsewise.data.spellings import EITHER_NUMBER, MISSING_NUMBER
from sparsewise.tables.reading.cells import Cells, Reading

TOTAL = re.compile(r"(grand |sub)?totals?:?", re.IGNORECASE)
# These could be values elsewhere, so they count only as a row's label.
SUMMARY = re.compile(r"(sum|mean|average|avg|median|std?\.? ?dev\.?):?", re.IGNORECASE)
WHOLE = re.compile(
    r"^(world|global|overall|all( \w+)?)$|\b(sub)?totals?:?$|^totals? ", re.IGNORECASE
)
LAST_ROWS, MANY_ROWS, MOST_NAMED = 6, 20, 10
MOST_COLUMNS, MOST_ROWS = 30, 50_000  # larger tables are not put together by hand
FEWEST_VALUES, MOSTLY = 8, 0.5
BEYOND_CHANCE = 7.0  # a logarithm: once in a thousand tables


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


def refuse_sums(cells: Cells, values: Mapping[str, np.ndarray], use: Collection[str]) -> None:
    """Rows that are totals of others, wherever they stand and whatever their label."""
    amounts = _amounts(values)
    labels = {n: c for n, c in islice(values.items(), MOST_COLUMNS) if c.dtype == object}
    if len(amounts) < 2 or any(
        2 * len(set(labels[n])) > len(labels[n]) for n in use if n in labels
    ):
        return
    unit = _rounding(amounts)
    searches = chain(
        _largest(amounts, unit), _subtotals(amounts, unit), _labelled(amounts, unit, labels)
    )
    if (rows := next(searches, None)) is None:
        return
    naming = max(labels.values(), key=lambda column: len(set(column[rows])), default=None)
    named = [
        cells.place(row) + (f" ({naming[row]!r})" if naming is not None and naming[row] else "")
        for row in sorted(rows)
    ]
    if len(named) > MOST_NAMED:
        named[MOST_NAMED:] = [f"{len(named) - MOST_NAMED} more"]
    places, are = in_a_row(named), "is the sum" if len(rows) == 1 else "are sums"
    raise ValueError(
        f"{places[0].upper()}{places[1:]} {are} of other {cells.unit}s. Totals count those twice "
        "and outweigh them all, so delete them. If they are cases like the others, give the target "
        "as --use."
    )


def _amounts(values: Mapping[str, np.ndarray]) -> np.ndarray:
    """(columns, rows) of those that can be added up, with 0 for a gap."""
    numeric = [column for column in values.values() if column.dtype != object]
    if not numeric or len(numeric[0]) > MOST_ROWS:
        return np.empty((0, 0))
    columns = (np.nan_to_num(column) for column in numeric[-MOST_COLUMNS:])
    least = min(FEWEST_VALUES, len(numeric[0]) // 2 + 1)
    return np.array([c for c in columns if len(np.unique(c)) >= least and c.sum() > 0])


def _rounding(amounts: np.ndarray) -> np.ndarray:
    """For each column, the unit of its last digit, or nearly 0 if it holds whole numbers."""
    units = np.full(len(amounts), 1e-9)
    for digits in range(6, 0, -1):
        units[(np.abs(amounts.round(digits) - amounts) < 1e-9).all(axis=1)] = 10.0**-digits
    return np.where((amounts % 1).any(axis=1), units, np.where(amounts.mean(axis=1) > 100, 1, 0.25))


def _evidence(
    found: np.ndarray, expected: np.ndarray, slack: np.ndarray, spread: np.ndarray
) -> np.ndarray:
    """Minus the logarithm of the chance of these matches along the first axis, if two or more."""
    slack = np.maximum(slack, 1e-6 * np.abs(expected))
    matches = (np.abs(found - expected) <= slack) & (spread > 10 * slack)
    total = np.where(matches, np.log(np.maximum(spread, slack) / slack / 2), -1.0).sum(axis=0)
    return np.where(matches.sum(axis=0) > 1, total, 0.0)


def _largest(amounts: np.ndarray, unit: np.ndarray) -> Iterator[np.ndarray]:
    """The largest rows hold just half of each column, or two thirds with two tiers of totals."""
    count, totals = amounts.shape[1], amounts.sum(axis=1, keepdims=True)
    order = np.argsort(-np.median(amounts / totals, axis=0) - np.mean(amounts / totals, axis=0))
    order = order[: max(count // 3, 1)]
    held = amounts[:, order].cumsum(axis=1)
    slack = unit[:, None] * np.sqrt(count)
    for share in (2 / 3, 3 / 4, 1 / 2, 1 / 3, 1 / 4):
        evidence = _evidence(held, share * totals, slack, totals / np.sqrt(count) / 2)
        if evidence.max() > np.log(len(order)) + BEYOND_CHANCE:
            yield order[: evidence.argmax() + 1]
    # A total also counts the rows and values that the table lacks.
    shares = held[:, 0] / totals[:, 0]
    is_near = (shares > 0.499) & (shares < 0.58)
    if count >= MANY_ROWS and is_near.sum() > max(2, 0.7 * len(shares)):
        yield order[:1]


def _subtotals(amounts: np.ndarray, unit: np.ndarray) -> Iterator[np.ndarray]:
    """Rows that are the sum of some rows just above them, or else just below."""
    count = amounts.shape[1]
    rows = np.arange(count)
    pivots = np.flatnonzero((amounts >= 0).all(axis=1))
    for step, pivot in product((1, -1), pivots[np.argsort(-amounts[pivots].std(axis=1))][:3]):
        own = amounts[:, ::step]
        sums = np.column_stack([np.zeros(len(own)), own.cumsum(axis=1)])
        starts = np.searchsorted(sums[pivot], sums[pivot, :-1] - own[pivot] - 2 * unit[pivot])
        starts = np.minimum(starts, rows)
        slack = unit[:, None] * np.sqrt(rows - starts + 1)
        parts = sums[:, :-1] - sums[:, starts]
        is_sum = (rows - starts > 1) & (own[pivot] > np.roll(own[pivot], 1) + 2 * unit[pivot])
        evidence = _evidence(own, parts, slack, own / 2) * is_sum
        found = np.flatnonzero(evidence > BEYOND_CHANCE)
        # A few rows of round numbers add up by chance, but true subtotals cover the table.
        covered = {row for end in found.tolist() for row in range(starts[end], end + 1)}
        if len(covered) > MOSTLY * count:
            yield rows[::step][found]


def _labelled(
    amounts: np.ndarray, unit: np.ndarray, labels: Mapping[str, np.ndarray]
) -> Iterator[np.ndarray]:
    """A level that holds half of each column, as "both sexes" does, or a row called a total."""
    count, totals = amounts.shape[1], amounts.sum(axis=1, keepdims=True)
    is_top = np.mean(amounts == amounts.max(axis=1, keepdims=True), axis=0) >= 0.5
    sizes = np.median(amounts / np.maximum(np.median(amounts, axis=1)[:, None], 1e-9), axis=0)
    for column in labels.values():
        codes, levels = pd.factorize(column)
        held = np.array([np.bincount(codes, row) for row in amounts])
        spread = totals / np.sqrt(count) / 2
        evidence = _evidence(held, totals / 2, unit[:, None] * np.sqrt(count), spread)
        evidence[np.bincount(codes) > 0.4 * count] = 0
        if evidence.max() > np.log(len(levels)) + BEYOND_CHANCE:
            yield np.flatnonzero(codes == evidence.argmax())
        is_named = np.array([bool(WHOLE.search(level)) for level in levels])[codes]
        if 0 < is_named.mean() < 0.4 and (sizes[is_named] > 2).all() and is_top[is_named].any():
            yield np.flatnonzero(is_named)


def _not_data(cells: Cells, row: int, why: str) -> ValueError:
    return ValueError(
        f"{cells.place(row).capitalize()} {why} the other {cells.unit}s. Delete it, or relabel it "
        "if it is data."
    )
