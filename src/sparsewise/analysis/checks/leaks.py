"""Warn of selected columns that give the outcome away, or only number the rows."""

from dataclasses import replace

import numpy as np
import pandas as pd

from sparsewise.outcomes.base import Caution, Fit, Outcome
from sparsewise.tables.table import Table

FEWEST_ROWS, MOST_COLUMNS, MOST_ROWS = 30, 20, 20_000  # that are looked at
CURE = "If it is not known before the outcome is, or only numbers the rows, --drop it."


def strongest_columns(fit: Fit, scales: np.ndarray) -> list[str]:
    """The source columns of the model's variables, in order of their effects."""
    encoding, sizes = fit.encoding, np.abs(fit.coef).max(axis=0) * scales
    names: dict[str, None] = {}
    for j in np.argsort(-sizes)[: np.count_nonzero(sizes)].tolist():
        group = encoding.groups[encoding.owners[j]]
        is_column = group in encoding.columns
        names |= dict.fromkeys([group] if is_column else encoding.term_of(j).sources)
    # Every text is a level of its own, which says nothing of a leak.
    return [name for name in names if name not in fit.table.roles.text]


def leak_warnings(table: Table, outcome: Outcome, names: list[str]) -> list[Caution]:
    if len(table.y) < FEWEST_ROWS or not names:
        return []
    columns = pd.DataFrame({name: table.column(name) for name in names[:MOST_COLUMNS]})
    step = -(-len(table.y) // MOST_ROWS)
    sample = replace(table, X=columns, names=list(columns)).take(np.arange(0, len(table.y), step))
    found = []
    for name, column in columns.items():
        if _counts_rows(column):
            how: str | None = "counts the rows, and so may only tell how they were once sorted"
        else:
            how = outcome.leak(sample.column(name), sample)
        if how:
            found.append(Caution("leakage", [name], f"{name!r} {how}. {CURE}"))
    return found


def _counts_rows(column: pd.Series) -> bool:
    if column.dtype == "category" or not column.is_unique:
        return False
    return bool(np.mean(np.diff(np.sort(column)) == 1) > 0.9)
