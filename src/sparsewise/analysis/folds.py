"""The folds of an analysis: shuffled, of whole groups, or forward in time."""

from typing import Any

import numpy as np
from sklearn.model_selection import TimeSeriesSplit

from sparsewise.options import Options
from sparsewise.outcomes.base import FEW_FOLDS, Outcome
from sparsewise.selection.folds import Split
from sparsewise.selection.splitters import seeded_splitter
from sparsewise.tables.table import Table

FEWEST_GROUPS = 3


def folds_for(table: Table, outcome: Outcome, options: Options) -> tuple[Any, int]:
    """The `cv` of a tuned estimator, and how many folds that is."""
    if table.times is not None:
        splits = forward_folds(table.times, options.folds or FEW_FOLDS)
        return splits, len(splits)
    n_groups = None if table.groups is None else len(np.unique(table.groups))
    return shuffled_folds(table, outcome, options, len(table.y), n_groups)


def shuffled_folds(
    table: Table, outcome: Outcome, options: Options, n_rows: int, n_groups: int | None
) -> tuple[Any, int]:
    if n_groups is not None and n_groups < FEWEST_GROUPS:
        raise ValueError(
            f"--group has {n_groups} different values, and folds need {FEWEST_GROUPS} or more."
        )
    count = min(options.folds or outcome.usual_folds(table), n_groups or n_rows)
    grouped, balanced = table.groups is not None, outcome.balance(table) is not None
    return seeded_splitter(count, grouped, balanced, options.random_state), count


def forward_folds(times: np.ndarray, count: int) -> list[Split]:
    """Each tests on a stretch of time, and trains on all before it. The first third only trains."""
    if len(steps := np.unique(times)) < 3:
        raise ValueError(f"Folds need 3 different values of --time, and there are {len(steps)}.")
    count = min(count, 2 * len(steps) // 3)
    splitter = TimeSeriesSplit(count, test_size=2 * len(steps) // 3 // count)
    return [
        (np.flatnonzero(times <= steps[train[-1]]), np.flatnonzero(np.isin(times, steps[test])))
        for train, test in splitter.split(steps)
    ]
