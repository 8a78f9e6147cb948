"""Cross-validation's common steps: split, run the folds, average, and choose."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np
from sklearn.model_selection import check_cv

from sparsewise._checks import Matrix
from sparsewise._progress import progress_bar
from sparsewise.data.checks import check_in_memory
from sparsewise.selection.runner import Runner

RULES = ("min", "1se")

Fold = tuple[np.ndarray, np.ndarray]
Result = TypeVar("Result")


def split(cv: Any, X: Matrix, y: np.ndarray, groups: Any, weights: np.ndarray) -> list[Fold]:
    """Training and test rows of each fold, less the rows of weight 0. `cv` is a splitter."""
    check_in_memory(groups, "groups")
    if groups is not None and len(groups) != len(y):
        raise ValueError(
            f"groups must have one value for each row of X, {len(y)} in all, not {len(groups)}."
        )
    rows = np.arange(len(y))
    folds = []
    for train, test in check_cv(cv).split(X, y, groups):
        train, test = (rows[part][weights[part] > 0] for part in (train, test))
        if len(train) and len(test):
            folds.append((train, test))
    if not folds:
        raise ValueError(
            "cv gave no fold with training and test rows of positive weight; use other folds."
        )
    return folds


def run_folds(
    work: Callable[..., Result],
    folds: Sequence[tuple],
    n_jobs: Any,
    *,
    progress: str | None = None,
) -> list[Result]:
    """`work(*fold)` for each fold, perhaps in other processes: see `Runner`.

    `progress` labels a bar, which shows on a terminal once the work proves long.
    """
    runner = Runner(partial(_work_on, work, folds), n_jobs)
    results = runner.run([(index,) for index in range(len(folds))])
    return list(progress_bar(results, progress, total=len(folds)) if progress else results)


def _work_on(work: Callable[..., Result], folds: Sequence[tuple], index: int) -> Result:
    return work(*folds[index])


def average(scores: np.ndarray, fold_weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean of (folds, candidates) scores, and its standard error.

    A fold counts by the weight of its test rows, so the mean is that over all held-out rows.
    """
    mean = np.average(scores, axis=0, weights=fold_weights)
    variance = np.average((scores - mean) ** 2, axis=0, weights=fold_weights)
    return mean, np.sqrt(variance / max(len(scores) - 1, 1))


def choose(mean: np.ndarray, error: np.ndarray, rule: str) -> int:
    """The index that `rule` picks among scores ordered from the simplest model; high is good."""
    if np.isnan(mean).all():
        raise ValueError("scoring gave NaN for every model; use another scoring or fewer folds.")
    best = int(np.nanargmax(mean))
    return best if rule == "min" else int(np.argmax(mean >= mean[best] - error[best]))
