"""Rows that belong together: one subject's visits, one donor's cells, or copies of one row."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse, stats

from sparsewise.analysis.checks.order import DATE_NAME
from sparsewise.data.names import counted, words_in
from sparsewise.outcomes.base import Caution
from sparsewise.selection.splitters import SMALL_STRATUM
from sparsewise.tables.table import Table
from sparsewise.tables.triage import (
    FEWEST_SUBJECTS,
    IDENTIFIER_NAME,
    SUBJECT_NAME,
    is_named_like_an_identifier,
)

# A column of fewer levels is more likely a factor, such as a site or a variety.
MANY_UNITS, MANY_UNEVEN_UNITS = 15, 25
MOST_COLUMNS, FIRST_ROWS = 60, 2000  # that are looked at
FEW_VALUES, FEWEST_REPEATS = 10, 5
LONG_NAME, LONG_CODE = 12, 6  # letters, and digits
BATCH_EFFECT = 0.02  # of a column's variance
LARGEST_UNIT, OFTEN_REPEATED = 50, 1.4  # rows on average, where no name speaks for a unit
# These divide the classes further, and are no units that were sampled.
SUBCLASS_NAME = re.compile(
    r"cluster|leiden|louvain|snn|type|class|annot|label|cause|diagnos|reason|grade"
)
VISIT_NAME = re.compile(
    r"\b(visit|time(point)?|wave|round|session|occasion|trial|rep(licate)?|day|week|month|year"
    r"|baseline|period)s?\b"
)
MOST_VALUE_COLUMNS = 3  # beside the name of what was measured, in a long table


@dataclass(frozen=True)
class Units:
    """A way to put the rows into groups."""

    name: str
    codes: np.ndarray  # from 0, with none skipped
    table: Table

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.codes)

    @property
    def are_balanced(self) -> bool:
        return bool(np.mean(self.sizes == np.median(self.sizes)) > 0.8 and self.sizes.min() > 1)

    @cached_property
    def _pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """Some rows, and for each an earlier one of its unit."""
        order = np.argsort(self.codes, kind="stable")
        later = 1 + np.flatnonzero(np.diff(self.codes[order]) == 0)
        later = later[:: max(len(later) // (5 * FIRST_ROWS), 1)]
        return order[later], order[later - 1]

    def fixes(self, values: np.ndarray) -> bool:
        """Whether the values vary only between units, and not just by chance."""
        rows, earlier = self._pairs
        known = ~(pd.isna(values[rows]) | pd.isna(values[earlier]))
        own, others = values[rows[known]], values[earlier[known]]
        differing = np.count_nonzero(own != others)
        if differing > 0.01 * len(own):
            return False
        by_chance = np.count_nonzero(own != np.random.default_rng(0).permutation(others))
        return bool(by_chance >= FEWEST_REPEATS and differing <= 0.02 * by_chance)

    @cached_property
    def fixes_target(self) -> bool:
        return all(map(self.fixes, _targets(self.table)))

    @cached_property
    def fixed(self) -> list[str]:
        """The other columns that vary only between units."""
        columns = _columns(self.table).items()
        return [n for n, values in columns if n != self.name and self.fixes(_plain(values))]

    @property
    def are_alike(self) -> bool:
        """In anything at all. Numbers that start again in each arm of a trial are not."""
        if sparse.issparse(self.table.X) or self.share(_targets(self.table)[0], level=0.05):
            return True
        columns = _columns(self.table).drop(columns=self.name, errors="ignore")
        return bool(self.fixed) or any(self.share(_plain(column)) for _, column in columns.items())

    def share(self, values: np.ndarray, level: float = 0.001) -> bool:
        """Whether the rows of a unit are plainly more alike in these values than others are."""
        ranks = pd.factorize(values, sort=True)[0]
        means, count = np.bincount(self.codes, ranks) / self.sizes, len(self.sizes)
        within = np.sum((ranks - means[self.codes]) ** 2) / (len(ranks) - count)
        between = self.sizes @ (means - ranks.mean()) ** 2 / (count - 1)
        return bool(between > within * stats.f.isf(level, count - 1, len(ranks) - count))


def with_groups(table: Table) -> tuple[Table, list[Caution]]:
    """Take the column that names the units as the group, or else keep copies together."""
    if table.groups is not None:
        _refuse_long(Units(table.roles.group or "", pd.factorize(table.groups)[0], table))
        return table, []
    if table.roles.counts or _has_matched_sets(table):
        return table, []
    candidates = list(_candidates(table))
    if not (found := list(filter(_are_sampled, candidates))):
        for units in candidates:  # in a long table, the samples need differ in no column
            _refuse_long(units)
        return _with_copies_together(table)
    # Samples lie within patients, and it is the patients who are independent.
    units = min(
        found, key=lambda each: (not SUBJECT_NAME.fullmatch(words_in(each.name)), len(each.sizes))
    )
    _refuse_long(units)
    return grouped_by(table, units.name, units.codes)


def grouped_by(table: Table, name: str, codes: np.ndarray) -> tuple[Table, list[Caution]]:
    if table.names == [name]:
        return table, []
    count = len(np.unique(codes))
    message = (
        f"The {len(codes):,} rows belong to {count:,} values of {name!r}, and so are not "
        "independent. It was taken as the --group, for folds and tests; if the rows are "
        "independent, give it as --use."
    )
    done = f"Observations were grouped by {name} ({count:,} groups) in all folds and tests."
    table = replace(
        table.without([name]),
        groups=codes,
        roles=replace(table.roles, group=name),
        identifier=table.identifier or name,
    )
    return table, [Caution("repeated_rows", [name], message, done)]


def _has_matched_sets(table: Table) -> bool:
    """Those stay whole already."""
    strata = table.inputs.get("strata")
    return strata is not None and len(strata) < SMALL_STRATUM * len(pd.unique(strata))


def _targets(table: Table) -> list[np.ndarray]:
    return list(table.y.reshape(len(table.y), -1).T)


def _columns(table: Table) -> pd.DataFrame:
    """Units are named at either end of a wide table."""
    if sparse.issparse(table.X):
        return pd.DataFrame()
    places = np.arange(len(table.names))
    return table.X.iloc[:, places[(places < MOST_COLUMNS) | (places >= len(places) - FEW_VALUES)]]


def _plain(column: pd.Series) -> np.ndarray:
    return (column.cat.codes if column.dtype == "category" else column).to_numpy()


def _candidates(table: Table) -> Iterator[Units]:
    """Columns of labels or whole numbers in which values repeat. A gap is a unit of its own."""
    roles = table.roles
    found = {name: codes[table.rows] for name, codes in table.unused.items()}
    for name, column in _columns(table).items():
        if column.dtype == "category":
            found[name] = np.where(column == "", -1, column.cat.codes)
        elif _may_number_units(name, column.to_numpy()):
            found[name] = pd.factorize(column, sort=True)[0]
    for name, codes in found.items():
        gaps = codes < 0
        if name in (*roles.use, *table.kept, *roles.text) or gaps.mean() > 0.2:
            continue
        codes = pd.factorize(np.where(gaps, codes.max() + gaps.cumsum(), codes), sort=True)[0]
        if 3 <= codes.max() + 1 <= len(codes) - max(FEWEST_REPEATS, 0.02 * len(codes)):
            yield Units(name, codes, table)


def _may_number_units(name: str, values: np.ndarray) -> bool:
    """A quick look, which spares the counts and grades of a long table a closer one."""
    first = values[:FIRST_ROWS]
    if (first % 1 > 0).any():
        return False
    in_runs = np.mean(np.diff(first) == 0)
    if is_named_like_an_identifier(name) or in_runs > 0.9:
        return True
    sizes = np.unique(first, return_counts=True)[1]
    is_even = sizes.max() <= 2 * np.median(sizes) + FEWEST_REPEATS
    return bool(len(sizes) > FEWEST_SUBJECTS and (is_even or in_runs > 0.4))


def _are_sampled(units: Units) -> bool:
    """Whether these are subjects, as their name says or the other columns show."""
    table, words, count = units.table, words_in(units.name), len(units.sizes)
    if SUBJECT_NAME.fullmatch(words):
        return units.fixes_target or (count >= FEWEST_SUBJECTS and units.are_alike)
    if count <= FEWEST_SUBJECTS or DATE_NAME.search(words):
        return False
    is_named = bool(IDENTIFIER_NAME.fullmatch(units.name))
    is_number = units.name not in table.unused and table.X[units.name].dtype != "category"
    if is_number and not (is_named or _number_the_units(units)):
        return False
    if units.fixes_target:
        return _are_no_subclasses(units, is_number and not is_named)
    many = MANY_UNITS if units.are_balanced else MANY_UNEVEN_UNITS
    if np.count_nonzero(units.sizes > 1) < many or not units.share(_targets(table)[0]):
        return False
    if is_named or _have_traits(units, is_number):
        return True
    if units.name in table.unused:
        return bool(units.sizes.mean() > OFTEN_REPEATED)
    return _follow_no_line(units) if is_number else _are_serial_codes(units)


def _number_the_units(units: Units) -> bool:
    """Unlike an amount, such a number stands as often as the next, or in a run of rows."""
    sizes, steps = units.sizes, np.diff(units.codes)
    numbers = np.unique(units.table.X[units.name].dropna())
    if units.fixes_target and _are_long_codes(numbers):
        return True
    in_runs = np.count_nonzero(steps) <= 1.05 * len(sizes)
    is_small = sizes.mean() <= LARGEST_UNIT or units.fixes_target
    is_dense = np.median(np.diff(numbers)) == 1
    rises = np.count_nonzero(steps < 0) <= 0.05 * len(sizes) and sizes.mean() > 4
    return bool(is_small and (is_dense or rises) and (units.are_balanced or in_runs))


def _are_long_codes(numbers: np.ndarray) -> bool:
    """Amounts of so many digits differ in width, or are round."""
    widths = np.char.str_len(numbers.astype(np.int64).astype(str))
    return bool(widths.min() == widths.max() >= LONG_CODE and np.mean(numbers % 10 == 0) < 0.5)


def _follow_no_line(units: Units) -> bool:
    """Whether the target jumps from each number to the next, as it would not with a dose or age."""
    ranks = pd.factorize(_targets(units.table)[0], sort=True)[0]
    means = np.bincount(units.codes, ranks) / units.sizes
    steps = np.diff(np.unique(units.table.X[units.name].dropna()))
    return bool(np.median(steps) == 1 and np.mean(np.diff(means) ** 2) > means.var())


def _are_serial_codes(units: Units) -> bool:
    """Such as K017, of small units that differ in most of the measurements too."""
    X = _columns(units.table)
    stems = {re.sub(r"\d+", "0", level) for level in X[units.name].cat.categories if level}
    if len(stems) > 1 or units.sizes.mean() > LARGEST_UNIT / 4:
        return False
    shared = [units.share(column.to_numpy()) for _, column in X.select_dtypes("number").items()]
    return 2 * sum(shared) >= len(shared) > 0


def _are_no_subclasses(units: Units, is_number: bool) -> bool:
    """Causes of death also fix who died, but then the living are all of one level."""
    y = _targets(units.table)[0]
    by_unit = pd.Series(y).groupby(units.codes).first()
    if SUBCLASS_NAME.search(words_in(units.name)):
        return False
    if by_unit.nunique() > FEW_VALUES:  # a number may be the target in another unit
        return not is_number or abs(stats.spearmanr(by_unit.index, by_unit).statistic) < 0.99
    levels = getattr(_columns(units.table).get(units.name, pd.Series()).dtype, "categories", [])
    phrases = [len(words_in(level).split()) > 1 and len(level) > LONG_NAME for level in levels]
    if 2 * sum(phrases) > len(phrases):  # which describe, where a name would only identify
        return False
    return bool(by_unit.value_counts().min() > 1) and _differ_within_classes(units, y)


def _differ_within_classes(units: Units, y: np.ndarray) -> bool:
    """Whether the typical column does, as between donors or batches. If not, no harm is done."""
    ranks = (
        _columns(units.table)
        .drop(columns=units.name, errors="ignore")
        .select_dtypes("number")
        .rank()
    )
    if ranks.empty:
        return bool(units.fixed)
    between, within = (
        ((ranks - ranks.groupby(by).transform("mean")) ** 2).sum() for by in (y, units.codes)
    )
    by_chance = (len(units.sizes) - len(pd.unique(y))) / len(y)
    return bool((1 - within / between.where(between > 0)).median() > by_chance + BATCH_EFFECT)


def _have_traits(units: Units, is_number: bool) -> bool:
    """Whether other columns describe these units: a measurement, or several labels."""
    X = units.table.X
    names = units.fixed
    if is_number:  # but not as its square or its bands would
        changes = {n: np.diff(_plain(X[n])[np.argsort(units.codes)]) for n in names}
        names = [n for n in names if min((changes[n] > 0).sum(), (changes[n] < 0).sum()) > 3]
    amounts = [n for n in names if X[n].dtype != "category" and X[n].nunique() > FEW_VALUES]
    is_small = units.sizes.mean() <= LARGEST_UNIT / 4 or np.ptp(units.sizes) < units.sizes.mean()
    return bool(amounts or (len(names) > 2 and is_small))


def _refuse_long(units: Units) -> None:
    """A row for each sample and assay: one column names what another measures."""
    table = units.table
    if not 3 * FEWEST_SUBJECTS <= 3 * len(units.sizes) <= len(table.y) or not units.fixes_target:
        return
    others = _columns(table).drop(columns=[units.name, *units.fixed], errors="ignore")
    for name, column in others.items():
        is_key = column.dtype == "category" or IDENTIFIER_NAME.fullmatch(name)
        if not is_key or name in table.roles.use or _names_visits(name, column):
            continue
        keys = Units(name, pd.factorize(column, use_na_sentinel=False)[0], table)
        cells = len(pd.unique(units.codes * len(keys.sizes) + keys.codes))
        if len(keys.sizes) < 3 or cells < max(
            0.95 * len(table.y), len(keys.sizes) * len(units.sizes) / 3
        ):
            continue
        numbers = others.drop(columns=[name, *keys.fixed], errors="ignore").select_dtypes("number")
        if 0 < numbers.shape[1] <= MOST_VALUE_COLUMNS and units.name not in table.roles.use:
            raise ValueError(
                f"The table has a row for each {units.name!r} and {name!r}, so "
                f"{numbers.columns[0]!r} mixes {len(keys.sizes)} different measurements. Make it "
                f"wide, with a row for each {units.name!r} and a column for each {name!r}, as "
                f"pandas' pivot does. If they repeat one measurement, give {name!r} as --use."
            )


def _names_visits(name: str, column: pd.Series) -> bool:
    texts = [name, *map(str, column.iloc[:FEW_VALUES])]
    return any(VISIT_NAME.search(words_in(text)) for text in texts)


def _with_copies_together(table: Table) -> tuple[Table, list[Caution]]:
    codes = None if set(table.targets) & set(table.roles.use) else _copies(table)
    if codes is None:
        return table, []
    count = counted(len(codes) - codes.max() - 1, "row")
    message = (
        f"{count} repeat others in more digits than chance allows, as when rows are copied to "
        "balance classes. Copies were kept together, as one group, in folds and tests; if they are "
        "separate cases, give the target as --use."
    )
    done = f"Repeats of other observations ({count}) were grouped with them in all folds and tests."
    return replace(table, groups=codes), [Caution("repeated_rows", [], message, done)]


def _copies(table: Table) -> np.ndarray | None:
    """Each row's group, if many rows are the same in all their finer measurements."""
    if sparse.issparse(table.X):
        return _sparse_copies(table)
    X = _columns(table)
    rich = X.columns[X.iloc[:FIRST_ROWS].nunique() > FEW_VALUES]
    target = pd.factorize(_targets(table)[0], use_na_sentinel=False)[0]
    # A case may have a row for each of its treatments, or the like, and is no less a copy.
    key = X[rich[:FEW_VALUES]] if len(rich) > 2 else X
    if (codes := _copies_in(key, target)) is None:
        return None if key is X or len(rich) >= FEW_VALUES else _copies_in(X, target)
    differing = X.shape[1] - len(Units("", codes, table).fixed)
    return codes if differing <= max(2, X.shape[1] / 4) else _copies_in(X, target)


def _copies_in(X: pd.DataFrame, target: np.ndarray) -> np.ndarray | None:
    if X.shape[1] < 2:
        return None
    patterns, fewest = _patterns(X), max(FEWEST_REPEATS, 0.02 * len(X))
    if len(patterns) - patterns.max() <= fewest:
        return None
    codes = pd.factorize(patterns * (target.max() + 1) + target)[0]
    firsts, sizes = np.unique(codes, return_index=True, return_counts=True)[1:]
    # The chance of each row's values, were the columns independent.
    chances = np.zeros(len(firsts))
    for _, column in X.iloc[firsts].items():
        own = pd.factorize(column, use_na_sentinel=False)[0]
        chances += np.log((np.bincount(own)[own] - 0.95) / len(own))
    repeats = (sizes - 1)[chances + np.log(len(firsts)) < np.log(0.01)].sum()
    # They are not, but rows that meet by chance more often miss, in the target or in some columns.
    misses = [codes.max() - patterns.max()]
    own = target[firsts] == np.bincount(target[firsts], sizes - 1).argmax()
    balances = own.mean() < 0.5 and (sizes[own] - 1).sum() > 0.9 * (sizes - 1).sum()
    for part in np.array_split(X.columns, 3) if X.shape[1] > 2 and not balances else ():
        misses.append(patterns.max() - _patterns(X.drop(columns=part)).max())
    return codes if repeats >= max(fewest, 10 * misses[0], 2 * max(misses)) else None


def _patterns(X: pd.DataFrame) -> np.ndarray:
    return pd.factorize(pd.util.hash_pandas_object(X, index=False))[0]


def _sparse_copies(table: Table) -> np.ndarray | None:
    """Rows with few values are alike by chance, and stay apart."""
    X = table.X
    sums = X @ np.random.default_rng(0).normal(size=X.shape[1]).astype(X.dtype)
    is_full = np.asarray((X != 0).sum(axis=1)).ravel() > FEW_VALUES
    codes = pd.factorize(np.where(is_full, pd.factorize(sums)[0], -1 - np.arange(len(sums))))[0]
    return codes if len(codes) - codes.max() > max(FEWEST_REPEATS, 0.02 * len(codes)) else None
