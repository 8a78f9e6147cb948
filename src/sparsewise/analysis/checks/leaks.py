"""Leave out the columns that are the outcome, written again."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse, stats

from sparsewise.analysis.checks.follow_up import follow_up_columns
from sparsewise.analysis.checks.order import DATE_NAME
from sparsewise.data.names import words_in
from sparsewise.outcomes.base import Caution, Outcome
from sparsewise.outcomes.leaks import CLOSE_COPY, FEW_VALUES, share_explained
from sparsewise.tables.table import Table
from sparsewise.tables.triage import is_named_like_an_identifier

FEWEST_ROWS, MOST_COLUMNS, MOST_ROWS, MOST_CELLS = 20, 25, 5000, 1_000_000  # that are looked at
ROWS_FOR_PAIRS = 300
ROUNDING = 0.015  # of the target's spread, when a rate has only two or three digits
ROUNDED_AGES = 0.25  # two of which give the follow-up; no true predictor of it comes so close
COMPUTED_NAME = re.compile(
    r"\b(per|rate|density|pct|percent|share|change|delta|margin)\b|ratio\b|diff"
)
LEAST_SERIAL = 1000  # a count that starts between 1 and this is more likely an age or a distance
DESIGNED = ("age", "dose", "t", "trend")  # which may well count up from 1


def without_leaks(table: Table, outcome: Outcome, named: list[str]) -> tuple[Table, list[Caution]]:
    """A column that the user has `named` for the model stays in it, with a warning."""
    if len(table.y) < FEWEST_ROWS:
        return table, []
    sample = _suspects(table, outcome)
    leaks = {
        name: how
        for name, column in sample.X.items()
        if (how := outcome.leak(column, sample) or _counts_rows(name, table, outcome))
    }
    leaks = {name: how for name, how in leaks.items() if name not in table.roles.use}
    leaks |= _parts_of_target(sample.without(list(leaks)))
    leaks |= follow_up_columns(table, list(leaks))
    leaks = {name: how for name, how in leaks.items() if name not in table.roles.use}
    if sparse.issparse(table.X):  # a file of features, each of which was made to be one
        named = list(leaks)
    doubts = {name: leaks.pop(name) for name in named if name in leaks}
    for name in [] if table.y.dtype == object or table.y.ndim > 1 else sample.names:
        if (
            name not in (*leaks, *table.roles.use)
            and share_explained(sample.X[name], sample.y) > CLOSE_COPY
        ):
            doubts.setdefault(name, "alone gives the target almost exactly")
    if len(leaks) == len(table.names):
        name, how = next(iter(leaks.items()))
        raise ValueError(
            f"{name!r} {how}, and no other column is left to explain the target. If it is truly "
            "known beforehand, give it as --use."
        )
    cautions = [_repair(name, how) for name, how in leaks.items()]
    cautions += [
        Caution("leakage", [name], f"{name!r} {how}. If it is not known beforehand, --drop it.")
        for name, how in doubts.items()
    ]
    return table.without(list(leaks)), cautions


def _repair(name: str, how: str) -> Caution:
    message = f"{name!r} {how}. It was left out; if it is truly known beforehand, give it as --use."
    return Caution("leakage", [name], message, f"We left out {name}, which gives the outcome away.")


def _suspects(table: Table, outcome: Outcome) -> Table:
    """Some of the rows, and the columns that go most closely with the outcome in them."""
    most = min(MOST_ROWS, max(MOST_CELLS // len(table.names), 200))
    if len(table.y) > most:
        table = table.take(_some_rows(len(table.y), most, outcome.balance(table)))
    X = _dense_part(table) if sparse.issparse(table.X) else table.X.reset_index(drop=True)
    X = X.drop(columns=list(table.roles.text), errors="ignore")
    numbers = X.select_dtypes("number")
    names = list(X.select_dtypes("category"))[: 4 * MOST_COLUMNS]
    if numbers.shape[1]:
        names += list(numbers.columns[_closest(numbers.to_numpy(float), outcome.parts(table))])
    X = X[X.columns[X.columns.isin(names)]]
    return replace(table, X=X, names=list(X))


def _some_rows(count: int, most: int, codes: np.ndarray | None) -> np.ndarray:
    """Evenly spaced, but with enough of a rare class."""
    step = -(-count // most)
    rows = np.arange(0, count, step)
    if codes is None:
        return rows
    return np.union1d(rows, np.flatnonzero(codes == np.bincount(codes).argmin())[: most // 20])


def _dense_part(table: Table) -> pd.DataFrame:
    """A copy of the outcome is among the fullest columns."""
    filled = np.asarray((table.X != 0).sum(axis=0)).ravel()
    places = np.sort(np.argsort(-filled)[: MOST_CELLS // len(table.y)])
    return pd.DataFrame(table.X[:, places].toarray(), columns=np.array(table.names)[places])


def _closest(X: np.ndarray, parts: list[np.ndarray]) -> np.ndarray:
    """The positions of the columns whose values, gaps or zeros go most with any of the parts."""
    is_zero = X == 0
    places = np.arange(X.shape[1])
    has_many_zeros = is_zero.mean(axis=0) > 0.2
    if X.shape[1] > FEW_VALUES and has_many_zeros.mean() > 0.5:
        # Among counts of genes or words, one that only one class has is just a good marker.
        is_flag = ((np.fmax.reduce(X) == X) | is_zero).all(axis=0)
        are_counts = np.mean(has_many_zeros & ~is_flag) > 0.5
        if are_counts and any(part.dtype == object for part in parts):
            places = places[~has_many_zeros | is_flag]
    if len(places) <= MOST_COLUMNS:
        return places
    X, is_zero, gaps = X[:, places], is_zero[:, places], np.isnan(X[:, places])
    sides = []
    for part in parts:
        if part.dtype == object:
            codes = pd.factorize(part)[0]
            sides += [codes == k for k in range(min(codes.max() + 1, 50))]
        else:
            sides += [np.nan_to_num(part), stats.rankdata(np.nan_to_num(part)), part == 0]
    wanted = _standardized(np.column_stack(sides))
    filled = np.where(gaps, np.nansum(X, axis=0) / np.maximum((~gaps).sum(axis=0), 1), X)
    views = [filled, *(view for view in (gaps, is_zero) if view.any())]
    scores = np.max([((wanted.T @ _standardized(v)) ** 2).max(axis=0) for v in views], axis=0)
    # The numbers of clusters follow no line.
    scores[np.flatnonzero(~(filled % 1).any(axis=0))[-FEW_VALUES // 2 :]] += 1
    return places[np.argsort(-scores)[:MOST_COLUMNS]]


def _standardized(X: np.ndarray) -> np.ndarray:
    X = X - X.mean(axis=0)
    return X / np.maximum(np.linalg.norm(X, axis=0), 1e-300)


def _counts_rows(name: str, table: Table, outcome: Outcome) -> str | None:
    """Such a number is harmless unless the rows were once sorted by the outcome."""
    column, words = table.column(name), words_in(name)
    if column.dtype == "category" or DATE_NAME.search(words) or words in DESIGNED:
        return None
    if (column.iloc[:MOST_ROWS] % 1).any() or not column.iloc[:MOST_ROWS].is_unique:
        return None
    if not column.is_unique or np.mean(np.diff(np.sort(column)) == 1) <= 0.9:
        return None
    if 1 < column.min() < LEAST_SERIAL and not is_named_like_an_identifier(name):
        return None
    for part in outcome.parts(table):
        values = pd.factorize(part)[0] if part.dtype == object else part
        if stats.spearmanr(column, values, nan_policy="omit").pvalue < 0.001:
            return "counts the rows, and so only tells how they were once sorted"
    return None


def _parts_of_target(table: Table) -> dict[str, str]:
    """Two columns that make up the target exactly: a rate and its base, or a total's two parts."""
    y = table.y
    if y.dtype == object or y.ndim > 1 or len(np.unique(y)) < 4:
        return {}
    rows = slice(None, None, -(-len(y) // ROWS_FOR_PAIRS))
    numbers = table.X.select_dtypes("number")
    # Both must be needed.
    names = [name for name in numbers if share_explained(numbers[name], y) < CLOSE_COPY]
    X, y = numbers[names].to_numpy(float)[rows].T, y[rows]
    u, v = X[:, None], X[None]
    with np.errstate(all="ignore"):
        sums, differences = (_are_exact(made, y, ROUNDING / 3) for made in (u + v, u - v))
        if "event" in table.parts:
            differences = _are_exact(_scaled(u - v, y), y, ROUNDED_AGES)
        products, ratios = (_are_exact(_scaled(made, y), y, ROUNDING) for made in (u * v, u / v))
    for j, k in np.argwhere(sums | differences | products | ratios):
        first, second = (_signs_of_arithmetic(names[i], X[i], y, products[j, k]) for i in (j, k))
        if sums[j, k] and first == second:
            how = f"is a part of the target, which is {names[j]!r} plus {names[k]!r}"
            return dict.fromkeys([names[j], names[k]], how)
        own, other = (names[j], names[k]) if first >= second else (names[k], names[j])
        if own in table.roles.use and first == second:
            own, other = other, own  # the numbers cannot tell, but the user has
        return {own: f"gives the target exactly, together with {other!r}"}
    return {}


def _scaled(made: np.ndarray, y: np.ndarray) -> np.ndarray:
    """A rate may be per 1,000."""
    known = np.isfinite(made)
    return made * (known @ np.abs(y) / np.where(known, np.abs(made), 0).sum(axis=2))[..., None]


def _are_exact(made: np.ndarray, y: np.ndarray, slack: float) -> np.ndarray:
    """For each pair of two different columns, whether only rounding parts it from y."""
    known = np.isfinite(made)
    left = np.where(known, np.abs(made - y), 0).sum(axis=2) / known.sum(axis=2)
    is_exact = left < slack * np.abs(y - np.median(y)).mean()
    return is_exact & (known.mean(axis=2) > 0.5) & ~np.eye(len(made), dtype=bool)


def _signs_of_arithmetic(
    name: str, values: np.ndarray, y: np.ndarray, is_factor: bool
) -> tuple[float, ...]:
    """That it was computed from the target, the surest first: a change, or a rate and no base."""
    is_signed = 0.15 < np.mean(values[~np.isnan(values)] < 0) < 0.85
    unlike_target = 1 - share_explained(pd.Series(values), y) if is_signed else 0.0
    signs = bool(COMPUTED_NAME.search(words_in(name))), unlike_target
    if not is_factor:
        return signs
    return *signs, (values == 0).any(), (values % 1 > 0).any(), -np.nanmean(np.abs(values))
