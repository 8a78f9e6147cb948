"""Rows that are a series in time. Two that drift look related, unless their order is respected."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse, stats

from sparsewise.data.names import listed, words_in
from sparsewise.outcomes.base import Caution
from sparsewise.tables.table import Table

FEWEST_ROWS, MOST_DATE_COLUMNS, MOST_SERIES, MOST_ROWS = 30, 20, 200, 20_000  # that are looked at
FEWEST_TIMES = 15  # a shorter series cannot be split into folds that go forward
MANY_SERIES = 15  # so many independent ones are compared with each other, as groups
# The autocorrelation from which values wander, if a column of dates speaks for it too. Without one
# it must be that of a random walk of this length, since neighbours in a file are often a bit alike.
WANDERING_BY_DATE, WANDERING, SHORT_OF_ONE = 0.6, (0.7, 0.9), 40.0
LESS_IN_RESIDUALS, ROUGHLY_SORTED = 0.4, 0.95
DATE_NAME = re.compile(r"\b(date|time|year|yr|quarter|month|week|day|period)\b")
FILE_ORDER = "the rows"


class Series(NamedTuple):
    date: str | None  # the column that gives the order, unless the rows do
    times: np.ndarray
    label: str | None  # the column that tells several series apart
    members: np.ndarray
    wandering: list[str]


def series_in(table: Table) -> Series | None:
    """The target and some columns wander from row to row, and not just in step with each other."""
    roles = table.roles
    if sparse.issparse(table.X) or len(table.y) < FEWEST_ROWS or table.parts or roles.counts:
        return None
    if table.times is not None or set(table.targets) & set(roles.use):
        return None
    if table.groups is not None and len(np.unique(table.groups)) >= MANY_SERIES:
        return None
    y = table.y.reshape(len(table.y), -1)[:, 0]
    if y.dtype == object:
        y, classes = pd.factorize(y)
        if len(classes) > 2:
            return None
    y = np.nan_to_num(y.astype(float))
    for series in _orders(table, y):
        least = float(np.clip(1 - SHORT_OF_ONE / len(y), *WANDERING))
        if series.date:
            least = WANDERING_BY_DATE
        order = np.lexsort((series.times, series.members))[:MOST_ROWS]
        if series.date not in roles.use and (names := _wandering(table, y, order, series, least)):
            return series._replace(wandering=names)
    return None


def in_order(table: Table, series: Series) -> tuple[Table, list[Caution]]:
    """As --time would leave it, but a date that is a number stays a variable."""
    order = f"the order of {repr(series.date) if series.date else FILE_ORDER}"
    message = (
        f"{table.targets[0]!r} and {listed(series.wandering, 3)} change slowly in {order}, as "
        "series in time do, and then look related even if they are not. That order was taken as "
        "the --time, for folds and tests; if the rows are independent, give the target as --use."
    )
    time = series.date or FILE_ORDER
    done = f"The observations were treated as a time series, in order of {time}."
    table = replace(
        table,
        times=pd.factorize(series.times, sort=True)[0],
        groups=series.members if series.members.any() else None,
        roles=replace(table.roles, time=time),
    )
    columns = [*table.targets, *series.wandering]
    table = table.take(np.argsort(series.times, kind="stable"))
    return table, [Caution("time_order", columns, message, done)]


def _orders(table: Table, y: np.ndarray) -> Iterator[Series]:
    """By any date, alone or within each level of some column; and then as the rows stand."""
    dates = {name: codes[table.rows] for name, codes in table.dates.items()}
    for name in table.names[:MOST_DATE_COLUMNS]:
        if DATE_NAME.search(words_in(name)) and table.X[name].dtype != "category":
            dates[name] = table.X[name].to_numpy()
    one = np.zeros(len(y), int)
    within: dict[str | None, np.ndarray] = {None: one if table.groups is None else table.groups}
    if table.groups is None and dates:
        labels = table.X.select_dtypes("category").iloc[:, :3]
        free = [name for name in labels if name not in (*table.roles.use, *table.kept)]
        within |= {name: labels[name].cat.codes.to_numpy(int) for name in free}
    for (date, times), (label, members) in product(dates.items(), within.items()):
        is_long = len(np.unique(members)) >= MANY_SERIES or len(np.unique(times)) >= FEWEST_TIMES
        cells = pd.DataFrame({"time": times, "series": members})
        if is_long and not (np.isnan(times).any() or cells.duplicated().any()):
            yield Series(date, times, label, members, [])
    # A table that was sorted by its target, if only within blocks, is no series.
    is_sorted = 2 < len(np.unique(y)) <= 10 or np.count_nonzero(np.diff(y)) < 4 or _is_sorted(y)
    unused = [*table.set_aside, *table.roles.drop]
    has_date = any(DATE_NAME.search(words_in(name)) for name in unused)
    times = pd.Series(y).groupby(within[None]).cumcount().to_numpy()
    if (has_date or not is_sorted) and times.max() >= FEWEST_TIMES:
        yield Series(None, times, None, within[None], [])


def _wandering(
    table: Table, y: np.ndarray, order: np.ndarray, series: Series, least: float
) -> list[str]:
    y = y[order]
    if _autocorrelation(y) < (least if len(np.unique(y)) > 2 else WANDERING_BY_DATE):
        return []
    X = table.X.iloc[order, :MOST_SERIES]
    numbers = X.select_dtypes("number")
    names = [
        name
        for name, column in numbers.items()
        if name != series.date and column.nunique() > 10 and _autocorrelation(column) > least
    ]
    if names and series.members.any():  # a series' own traits only stand still
        moves = numbers[names].groupby(series.members[order]).nunique().max() > 1
        names = list(moves.index[moves])
    if series.date is None:  # a table that was sorted by a column is no series either
        ordered = [name for name in numbers if _is_sorted(numbers[name].dropna().to_numpy())]
        names = [name for name in names if name not in ordered]
        if not series.members.any() and any(_starts_again(numbers[name]) for name in ordered):
            return []
        if abs(stats.spearmanr(y, range(len(y))).statistic) > ROUGHLY_SORTED:
            steps = numbers.diff().rank().corrwith(pd.Series(y, numbers.index).diff().rank())
            names = [] if steps.abs().max() > 0.5 else names  # by size, which moves them all
    if not names or _autocorrelation(_residuals(X, y)) < min(least, 0.8) - LESS_IN_RESIDUALS:
        return []
    return names


def _is_sorted(values: np.ndarray) -> bool:
    steps = np.sign(np.diff(values))
    return bool(abs(steps.sum()) > 0.8 * np.count_nonzero(steps))


def _starts_again(column: pd.Series) -> bool:
    """As the doses of a design do in each block, and as only the calendar does in a series."""
    restarts = column.diff().abs().max() > 0.8 * (column.max() - column.min())
    return bool(restarts and column.nunique() > 10 and not DATE_NAME.search(words_in(column.name)))


def _residuals(X: pd.DataFrame, y: np.ndarray) -> np.ndarray:
    """Of a few columns, added one at a time. Many drifting ones could follow anything."""
    few = [name for name in X if X[name].dtype != "category" or X[name].nunique() <= 10]
    columns = pd.get_dummies(X[few], dtype=float)
    columns = (columns - columns.mean()).fillna(0.0).to_numpy(copy=True)
    left = y - y.mean()
    for _ in range(min(int(np.clip(len(y) // 30, 2, 10)), columns.shape[1])):
        norms = np.linalg.norm(columns, axis=0)
        columns /= np.where(norms > 1e-8, norms, np.inf)
        best = columns[:, np.abs(left @ columns).argmax()].copy()
        left -= best * (best @ left)
        columns -= np.outer(best, best @ columns)
    return left


def _autocorrelation(values: pd.Series | np.ndarray) -> float:
    ranks = pd.Series(values).dropna().rank().to_numpy()
    ranks = ranks - ranks.mean()
    return float(ranks[1:] @ ranks[:-1] / (ranks @ ranks or 1.0))
