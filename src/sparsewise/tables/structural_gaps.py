"""Columns whose gaps come from a table's layout: their values are there, but on other rows."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy import stats

from sparsewise.data.column_types import FEW_LEVELS, as_label
from sparsewise.data.spellings import MISSING_NUMBER
from sparsewise.tables.reading.cells import Cells, Reading
from sparsewise.tables.reading.columns import gaps_in
from sparsewise.tables.reading.values import is_missing
from sparsewise.tables.table import LostRows, Roles
from sparsewise.tables.triage import FEWEST_SUBJECTS, names_subjects

LEADING_COLUMNS = 5  # where a label that is written once for several rows stands
MOST_COLUMNS, MOST_ROWS = 500, 20_000  # that are looked at
FEWEST_LOST = 5
MOSTLY = 0.8


def structural_gaps(
    source: Cells, values: Mapping[str, np.ndarray], groups: np.ndarray | None, reading: Reading
) -> list[str]:
    """`values` has the rows that are used, and `source`, under the same names, all of them."""
    names = list(values)[:MOST_COLUMNS]
    gaps = {n: gap for n in names if _has_gaps(values[n]) and (gap := is_missing(values[n])).any()}
    if groups is None and gaps:
        subject = next((n for n in names if n not in gaps and names_subjects(n, values[n])), None)
        groups = None if subject is None else pd.factorize(values[subject])[0]
    found = []
    for name, gap in gaps.items():
        if gap.all():
            if len(gap) < len(source.rows):  # then some rows had no target
                elsewhere = ~gaps_in(source, source.names.index(name), reading)
                varies = len(set(source.with_rows(elsewhere).column(source.names.index(name)))) > 1
                found += [name] * varies
        elif _once_each(gap, groups) or (
            name in names[:LEADING_COLUMNS] and _heads_runs(values[name], gap)
        ):
            found.append(name)
    return found


def lost_rows(source: Cells, rows: np.ndarray, roles: Roles, reading: Reading) -> list[LostRows]:
    """The levels of other columns at which the target is missing. `rows` are the used ones."""
    if len(rows) == len(source.rows):
        return []
    source = source.with_rows(np.arange(0, len(source.rows), -(-len(source.rows) // MOST_ROWS)))
    lacking = gaps_in(source, source.names.index(roles.targets[0]), reading)
    if not FEWEST_LOST <= lacking.sum() < len(lacking):
        return []
    names = [*roles.parts.values(), *source.names[:MOST_COLUMNS]]
    found, elsewhere = [], []
    for name in [name for name in dict.fromkeys(names) if name not in roles.targets]:
        j = source.names.index(name)
        # The text of a numeric column would take another pass over a large file.
        cells = source.numbers_in(j) if source.numeric[j] else np.array(source.column(j), object)
        codes, levels = pd.factorize(cells, use_na_sentinel=False)
        if len(levels) > FEW_LEVELS:
            filled = ~gaps_in(source, j, reading)
            elsewhere += [name] * bool(filled[lacking].mean() > MOSTLY > filled[~lacking].mean())
            continue
        sizes, lost = np.bincount(codes), np.bincount(codes, lacking).astype(int)
        labels = map(as_label, levels)
        for level, size, count in zip(labels, sizes.tolist(), lost.tolist(), strict=True):
            others = (lacking.sum() - count) / max(len(codes) - size, 1)
            is_lost = count / size > others + 0.2 and level.lower() not in MISSING_NUMBER
            if is_lost and stats.hypergeom.sf(count - 1, len(codes), lacking.sum(), size) < 1e-4:
                found.append(LostRows(name, level, count, size, elsewhere))
    return found


def _has_gaps(column: np.ndarray) -> bool:
    """A quick look at the start, since such gaps are everywhere."""
    return bool(is_missing(column[:1000]).any())


def _once_each(gaps: np.ndarray, groups: np.ndarray | None) -> bool:
    """Whether most subjects with several rows have a value on one of them, and none on two."""
    if groups is None:
        return False
    if not pd.Series(groups).duplicated(keep="last")[~gaps].any():
        return False  # as a change since an earlier row is
    filled = np.bincount(groups, ~gaps)[np.bincount(groups) > 1]
    return len(filled) >= FEWEST_SUBJECTS and filled.max() == 1 and filled.mean() >= MOSTLY


def _heads_runs(column: np.ndarray, gaps: np.ndarray) -> bool:
    """Whether the first row has a value, and each has gaps under it, as merged cells leave."""
    runs = np.diff(np.flatnonzero(np.append(~gaps, True)))
    once = column.dtype == object and len(set(column[~gaps])) == len(runs)  # then some may be alone
    return not gaps[0] and len(runs) > 1 and bool(np.mean(runs > 1) >= (2 / 3 if once else 1))
