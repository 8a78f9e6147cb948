"""Warn of rows that are a series in time, and were taken as independent."""

import re
from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd
from scipy import sparse

from sparsewise.data.names import listed, words_in
from sparsewise.outcomes.base import Caution, Fit
from sparsewise.tables.table import Table

FEWEST_ROWS, MOST_DATE_COLUMNS, MOST_SERIES = 30, 20, 200  # that are looked at
# The autocorrelation from which values wander. It is lower if a column of dates speaks for it too.
WANDERING, WANDERING_BY_DATE, LESS_IN_RESIDUALS = 0.8, 0.6, 0.4
DATE_NAME = re.compile(r"\b(date|time|year|yr|quarter|month|week|day|period)\b")


def order_warnings(fit: Fit) -> list[Caution]:
    """The target and some columns wander from row to row, and not just in step with each other."""
    table = fit.table
    is_one_series = fit.data.y.ndim == 1 and len(fit.coef) == 1 and not table.roles.counts
    if sparse.issparse(table.X) or len(table.y) < FEWEST_ROWS or not is_one_series:
        return []
    for date, order in _orders(table) if table.times is None else ():
        if wandering := _wandering(fit, order, WANDERING_BY_DATE if date else WANDERING):
            message = (
                f"{table.targets[0]!r} and {listed(wandering, 3)} change slowly, as series in time "
                "do. Unrelated series then look related, and the score is far too high. Give "
                f"{repr(date) if date else 'the order in time'} as --time, and any subject or site "
                "that has several rows as --group."
            )
            return [Caution("time_order", [*table.targets, *wandering], message)]
    return []


def _orders(table: Table) -> Iterator[tuple[str | None, np.ndarray]]:
    """The rows as they stand, and by any date: alone, or within each level of some column."""
    unused = [*table.set_aside, *table.roles.drop]
    named = [name for name in unused if DATE_NAME.search(words_in(name))]
    y = pd.Series(table.y)
    is_sorted = y.is_monotonic_increasing or y.is_monotonic_decreasing
    if table.groups is None and (named or not is_sorted):
        yield next(iter(named), None), np.arange(len(table.y))
    dates = {name: codes[table.rows] for name, codes in table.dates.items()}
    for name in table.names[:MOST_DATE_COLUMNS]:
        if DATE_NAME.search(words_in(name)) and table.X[name].dtype != "category":
            dates[name] = table.X[name].to_numpy()
    labels = table.X.select_dtypes("category").iloc[:, :3]
    series = [np.zeros(len(table.y)), *(labels[name].cat.codes.to_numpy() for name in labels)]
    if table.groups is not None:
        series.insert(1, table.groups)
    for (name, times), within in product(dates.items(), series):
        if not pd.DataFrame({"time": times, "series": within}).duplicated().any():
            yield name, np.lexsort((times, within))


def _wandering(fit: Fit, order: np.ndarray, least: float) -> list[str]:
    y = fit.data.y[order].astype(float)
    if _autocorrelation(y) < least:
        return []
    X = np.column_stack([np.ones(len(y)), fit.used_columns[order, : len(y) // 10]])
    if _autocorrelation(y - X @ np.linalg.lstsq(X, y, rcond=None)[0]) < least - LESS_IN_RESIDUALS:
        return []
    numbers = fit.table.X.select_dtypes("number").iloc[order, :MOST_SERIES]
    return [
        name
        for name, column in numbers.items()
        if column.nunique() > 10 and _autocorrelation(column) > least
    ]


def _autocorrelation(values: pd.Series | np.ndarray) -> float:
    ranks = pd.Series(values).dropna().rank().to_numpy()
    ranks = ranks - ranks.mean()
    return float(ranks[1:] @ ranks[:-1] / (ranks @ ranks or 1.0))
