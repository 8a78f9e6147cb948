"""Warn of selected columns that may be there for the wrong reason."""

import re
from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd
from scipy import sparse, stats
from sklearn.tree import DecisionTreeClassifier

from sparsewise.analysis.findings import Caution
from sparsewise.analysis.gap_warnings import gap_warnings
from sparsewise.analysis.in_memory import TableFit
from sparsewise.analysis.target_warnings import words_in
from sparsewise.data.names import listed
from sparsewise.tables.table import Table

FEWEST_ROWS, MOST_COLUMNS, MOST_ROWS = 30, 20, 20_000  # that are looked at
LEFT_BY_A_LEAK = 0.02  # of the errors of guessing the largest class
CLOSE_COPY = 0.995  # a squared correlation
MOSTLY = 0.5
DATE_NAME = re.compile(r"\b(date|time|year|yr|quarter|month|week|day|period)\b")


def column_warnings(table: Table, fit: TableFit) -> list[Caution]:
    if sparse.issparse(table.X):
        return []
    sizes = (
        np.abs(fit.choice.coef).max(axis=0) * fit.data.design(centre=True, standardize=False).norms
    )
    owners = fit.model.encoding.owners[np.argsort(-sizes)[: np.count_nonzero(sizes)]]
    names = [table.names[j] for j in dict.fromkeys(owners.tolist())]
    found = gap_warnings(table) + _many_gaps(table, fit, names)
    if len(table.y) < FEWEST_ROWS:
        return found
    step = -(-len(table.y) // MOST_ROWS)
    for name in names[:MOST_COLUMNS]:
        if why := _leak(table.X[name], fit, step):
            cure = "If it is not known before the outcome is, or only numbers the rows, --drop it."
            found.append(Caution("leakage", [name], f"{name!r} {why}. {cure}"))
    return found + _time_order(table, fit)


def _many_gaps(table: Table, fit: TableFit, names: list[str]) -> list[Caution]:
    gaps, used = fit.variables.encoded.n_missing, np.abs(fit.choice.coef).sum(axis=0)
    sloped = {
        v.column
        for v, on in zip(fit.model.encoding.variables, used, strict=True)
        if on and v.level is None
    }
    return [
        Caution(
            "many_gaps",
            [name],
            f"{name!r} is selected, but {gaps[name]} of its {len(table.y)} values are filled in. "
            "Compare with --complete-cases.",
        )
        for name in names
        if name in sloped - set(fit.model.encoding.flagged)
        and gaps.get(name, 0) > MOSTLY * len(table.y)
    ]


def _leak(column: pd.Series, fit: TableFit, step: int) -> str | None:
    """How the column gives the target away, if it does."""
    numeric, y = column.dtype != "category", fit.data.y[::step]
    if numeric and column.is_unique and np.mean(np.diff(np.sort(column)) == 1) > 0.9:
        return "counts the rows, and so may only tell how they were once sorted"
    column = column.iloc[::step]
    gaps = (column.isna() if numeric else column == "").to_numpy()
    if fit.model.baseline is not None:
        return _leak_by_gaps(gaps, y[:, -1].astype(int))
    if fit.plan.classes:
        by_value = _predicts_classes(column, y, numeric)
        return _leak_by_gaps(gaps, y) or (
            "alone tells every row's class, or nearly" * by_value or None
        )
    for target in y.reshape(len(y), -1).T:
        if numeric:
            known = column[~gaps], pd.Series(target[~gaps], column.index[~gaps])
            share = max(known[0].corr(known[1], how) ** 2 for how in ("pearson", "spearman"))
        else:
            means = pd.Series(target).groupby(column.to_numpy()).transform("mean")
            share = 1 - np.var(target - means) / np.var(target) * len(y) / max(
                len(y) - column.nunique(), 1
            )
        if share > CLOSE_COPY and gaps.mean() < MOSTLY:
            return "alone gives the target almost exactly"
    return None


def _leak_by_gaps(gaps: np.ndarray, codes: np.ndarray) -> str | None:
    for rows, state in ((~gaps, "has a value"), (gaps, "is empty")):
        sizes, own = np.bincount(codes), np.bincount(codes[rows], minlength=codes.max() + 1)
        k, strays = own.argmax(), own.sum() - own.max()
        covers = own[k] >= max(MOSTLY * sizes[k], 10) and strays <= LEFT_BY_A_LEAK * own[k]
        if covers and stats.hypergeom.sf(own[k] - 1, len(codes), sizes[k], own.sum()) < 1e-6:
            return f"{state} only for one outcome, and so gives it away"
    return None


def _predicts_classes(column: pd.Series, codes: np.ndarray, numeric: bool) -> bool:
    """By ranges of a number, or by levels, of which each has one row for free."""
    if numeric:
        values = column.rank(na_option="top").to_numpy()[:, None]
        tree = DecisionTreeClassifier(max_leaf_nodes=int(codes.max()) + 1).fit(values, codes)
        errors = np.count_nonzero(tree.predict(values) != codes)
    else:
        sizes = stats.contingency.crosstab(column.cat.codes, codes).count
        errors = len(codes) - sizes.max(axis=1)[sizes.sum(axis=1) > 1].sum()
    guessing = len(codes) - np.bincount(codes).max()
    return bool(guessing >= 10 and errors <= LEFT_BY_A_LEAK * guessing)


def _time_order(table: Table, fit: TableFit) -> list[Caution]:
    """The target and some columns wander from row to row, and not just in step with each other."""
    if table.times is not None or table.roles.counts or fit.choice.coef.shape[0] > 1:
        return []
    for date, order in _orders(table) if fit.data.y.ndim == 1 else ():
        if wandering := _wandering(table, fit, order, 0.6 if date else 0.8):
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
    named = [n for n in [*table.set_aside, *table.roles.drop] if DATE_NAME.search(words_in(n))]
    y = pd.Series(table.y)
    is_sorted = y.is_monotonic_increasing or y.is_monotonic_decreasing
    if table.groups is None and (named or not is_sorted):
        yield next(iter(named), None), np.arange(len(table.y))
    dates = {name: codes[table.rows] for name, codes in table.dates.items()}
    for name in table.names[:MOST_COLUMNS]:
        if DATE_NAME.search(words_in(name)) and table.X[name].dtype != "category":
            dates[name] = table.X[name].to_numpy()
    labels = table.X.select_dtypes("category").iloc[:, :3]
    series = [np.zeros(len(table.y)), table.groups, *(labels[n].cat.codes for n in labels)]
    for (name, times), within in product(dates.items(), series):
        if (
            within is not None
            and not pd.DataFrame({0: times, 1: np.asarray(within)}).duplicated().any()
        ):
            yield name, np.lexsort((times, within))


def _wandering(table: Table, fit: TableFit, order: np.ndarray, least: float) -> list[str]:
    y = fit.data.y[order].astype(float)
    if _autocorrelation(y) < least:
        return []
    numbers = table.X.select_dtypes("number").iloc[order, :200]
    used = np.flatnonzero(fit.choice.coef[0])[: len(y) // 10]
    X = np.column_stack([np.ones(len(y)), sparse.csr_array(fit.data.X[:, used]).toarray()[order]])
    if _autocorrelation(y - X @ np.linalg.lstsq(X, y, rcond=None)[0]) < least - 0.4:
        return []
    return [
        n for n in numbers if numbers[n].nunique() > 10 and _autocorrelation(numbers[n]) > least
    ]


def _autocorrelation(values: pd.Series | np.ndarray) -> float:
    ranks = pd.Series(values).dropna().rank().to_numpy()
    ranks = ranks - ranks.mean()
    return float(ranks[1:] @ ranks[:-1] / (ranks @ ranks or 1.0))
