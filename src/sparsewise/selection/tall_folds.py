"""Cross-validate the lasso on tall data from each fold's moments, so that X is read only once."""

from dataclasses import replace
from functools import partial

import numpy as np

from sparsewise.data.moments import Moments, pool
from sparsewise.losses.catalogue import Squared
from sparsewise.path.options import Options
from sparsewise.selection.folds import IndexFolds, MomentFolds, RowFolds, Split
from sparsewise.selection.runner import Runner
from sparsewise.selection.scores import READABLE, MomentScoring
from sparsewise.selection.search import Search

FEWEST_ROWS, MOST_COLUMNS = 200, 1024  # in a fold, for pooling to beat a pass over the rows
ROWS_AT_ONCE = 4096
# Moments give an error as a difference, which keeps ten digits down to this share of the variance.
SMALLEST_ERROR = 1e-6


def by_moments(search: Search, options: Options) -> Search | None:
    """The same search on moments, where that is possible and quicker."""
    folds = search.folds
    if not (isinstance(folds, RowFolds) and options.loss == Squared() and options.is_lasso):
        return None
    data, (n, p) = folds.data, folds.data.X.shape
    plain = isinstance(data.X, np.ndarray) and data.gaps is None and search.scoring.scorer is None
    tall = p <= MOST_COLUMNS and n >= len(folds) * max(p, FEWEST_ROWS)
    if not (plain and tall and _train_on_each_other(folds.splits, n)):
        return None
    y = data.y if data.offset is None else data.y - data.offset
    work = partial(_test_moments, data.X, y, data.weights)
    by_fold = list(Runner(work, IndexFolds(folds.splits), search.n_jobs).run())
    return replace(search, folds=MomentFolds(by_fold), scoring=MomentScoring())


def _test_moments(
    X: np.ndarray, y: np.ndarray, weights: np.ndarray, train: np.ndarray, test: np.ndarray
) -> Moments:
    parts = np.array_split(test, len(test) // ROWS_AT_ONCE + 1)
    return pool(Moments.of(np.column_stack([X[rows], y[rows]]), weights[rows]) for rows in parts)


def _train_on_each_other(splits: list[Split], n_rows: int) -> bool:
    """Whether each fold's training rows are the test rows of all the others."""
    tested = np.bincount(np.concatenate([test for _, test in splits]), minlength=n_rows)
    return len(splits) > 1 and all(
        np.array_equal(np.bincount(np.concatenate(split), minlength=n_rows), tested)
        for split in splits
    )


def is_resolved(measures: np.ndarray, search: Search) -> bool:
    """Whether the (folds, 3, alphas) measures are as accurate as the rows would give them."""
    assert isinstance(search.folds, MomentFolds)
    variances = np.array([moments.covariance[-1, -1] for moments in search.folds.by_fold])
    return bool((measures[:, READABLE] > SMALLEST_ERROR * variances[:, None]).all())
