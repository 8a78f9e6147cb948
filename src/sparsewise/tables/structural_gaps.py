"""Columns whose gaps come from a table's layout: their values are there, but on other rows."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from sparsewise.tables.reading.cells import Cells, Reading
from sparsewise.tables.reading.columns import gaps_in
from sparsewise.tables.reading.values import is_missing
from sparsewise.tables.triage import FEWEST_SUBJECTS, names_subjects

LEADING_COLUMNS = 5  # where a label that is written once for several rows stands
MOST_COLUMNS = 500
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


def _has_gaps(column: np.ndarray) -> bool:
    """A quick look at the start, since such gaps are everywhere."""
    return bool(is_missing(column[:1000]).any())


def _once_each(gaps: np.ndarray, groups: np.ndarray | None) -> bool:
    """Whether most subjects with several rows have a value on one of them, and none on two."""
    if groups is None:
        return False
    filled = np.bincount(groups, ~gaps)[np.bincount(groups) > 1]
    return len(filled) >= FEWEST_SUBJECTS and filled.max() == 1 and filled.mean() >= MOSTLY


def _heads_runs(column: np.ndarray, gaps: np.ndarray) -> bool:
    """Whether the first row has a value, and each has gaps under it, as merged cells leave."""
    runs = np.diff(np.flatnonzero(np.append(~gaps, True)))
    once = column.dtype == object and len(set(column[~gaps])) == len(runs)  # then some may be alone
    return not gaps[0] and len(runs) > 1 and bool(np.mean(runs > 1) >= (2 / 3 if once else 1))
