"""Several targets of two values each, which are yes/no labels."""

import numpy as np
import pandas as pd

from sparsewise.tables.matching import level_key
from sparsewise.tables.reading.cells import Cells, Reading
from sparsewise.tables.reading.columns import gaps_in
from sparsewise.tables.reading.values import is_missing
from sparsewise.tables.table import Roles


def are_labels(cells: Cells, roles: Roles, reading: Reading) -> bool:
    """Whether there are several targets, and none has more than two values."""
    if len(roles.targets) < 2 or roles.amounts or roles.parts:
        return False
    for index in map(cells.names.index, roles.targets):
        known = cells.with_columns([index]).with_rows(~gaps_in(cells, index, reading))
        if len(set(map(level_key, set(known.column(0))))) > 2:
            return False
    return True


def coded_labels(targets: dict[str, np.ndarray]) -> tuple[np.ndarray, list[list[str]]]:
    """(rows, labels) of 0, 1 and NaN, and each label's no and yes.

    Yes is the value that is named like its column, or else the one that sorts last.
    """
    columns, answers = [], []
    for target, column in targets.items():
        known = ~is_missing(column)
        values = pd.unique(column[known]).tolist()
        if len(values) != 2:
            raise ValueError(
                f"{target!r} needs two values to be a label, and has {len(values)}. If an empty "
                "cell means no, write so in it; otherwise leave that target out."
            )
        values.sort(key=level_key if column.dtype == object else None)
        if column.dtype == object and level_key(values[0]) == level_key(target):
            values.reverse()
        columns.append(np.where(known, column == values[1], np.nan))
        answers.append([value if isinstance(value, str) else f"{value:.15g}" for value in values])
    return np.column_stack(columns), answers
