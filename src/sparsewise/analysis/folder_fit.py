"""Tune the lasso on a folder: from moments under squared loss, and otherwise by passes."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from sparsewise.analysis.verdict import judged, null_strengths
from sparsewise.data.dataset import Dataset
from sparsewise.data.moments import Moments
from sparsewise.distributed import partition
from sparsewise.distributed.derivatives import family_of
from sparsewise.distributed.folders.partitioned import PartitionedTable
from sparsewise.distributed.from_passes import Passes, PassPaths
from sparsewise.distributed.partition import ByFold, Partition, Slab
from sparsewise.distributed.pass_search import PassSearch, pass_search, row_scoring, with_codes
from sparsewise.inference.model_checks import pearson_residuals
from sparsewise.inference.permutation_test import (
    MOST_SHUFFLED_ROWS,
    NullTest,
    asymptotic_p_value,
    permutation_p_value,
)
from sparsewise.losses.base import Loss
from sparsewise.losses.catalogue import LossLike, NamedLoss, Squared, as_loss, implementation
from sparsewise.losses.rowwise import RowwiseFamily
from sparsewise.options import Options
from sparsewise.path.from_moments import MomentPaths
from sparsewise.path.options import Options as PathOptions
from sparsewise.path.tasks import Paths
from sparsewise.report.findings import Choice, TuningScore
from sparsewise.selection.folds import MomentFolds, row_folds
from sparsewise.selection.path_search import PathSearch
from sparsewise.selection.pruning import is_prunable
from sparsewise.selection.scores import MomentScoring
from sparsewise.selection.search import Search

# A table within this, and not too long, is shuffled in memory. Others get the normal limit.
MOST_SHUFFLED_CELLS = 20_000_000


class FolderFit(NamedTuple):
    choice: Choice
    test: NullTest
    whole: Moments  # of the variables and y, which for classes is -1 or 1
    loss: NamedLoss | Loss
    constant: float  # the best predictor without variables
    score: TuningScore


def _path_options(loss: LossLike, kept: np.ndarray) -> PathOptions:
    return PathOptions(as_loss(loss), 1.0 - kept, 0.0, False, fit_intercept=True, standardize=True)


def _choice(found: Any) -> Choice:
    coef, intercept = found.fit.model(0)
    return Choice(coef, intercept, found.results, found.best_index, found.paths, found.refits)


def tune(folds: MomentFolds, kept: np.ndarray, options: Options) -> Choice:
    """The standardized lasso, with the `kept` variables unpenalized."""
    search = Search(folds, MomentScoring(), options.rule or "1se", options.jobs)
    task = MomentPaths(_path_options(Squared(), kept))
    return _choice(PathSearch(task, folds.whole, search, prune=options.may_prune).run())


def fit_by_moments(
    table: PartitionedTable, splitter: Any, kept: np.ndarray, options: Options
) -> FolderFit:
    folds = table.folds(splitter)
    whole = folds.whole
    _check_varies(whole)
    choice = tune(folds, kept, options)
    choice, test = _verdict(choice, table, whole, kept, Squared(), lambda *_: whole)
    r2 = 1 - choice.result("mean_test_squared_error") / whole.deviation[-1] ** 2
    return FolderFit(choice, test, whole, Squared(), whole.mean[-1], TuningScore("r2", float(r2)))


def fit_by_passes(
    table: PartitionedTable, splitter: Any, kept: np.ndarray, options: Options, loss: LossLike
) -> FolderFit:
    seed, rule = options.random_state, options.rule or "1se"
    data, settings = table.surveyed(splitter, seed, loss, _path_options(loss, kept))
    _check_varies(data.whole)
    passes, task = Passes(data, settings), Paths(settings)
    prune = options.may_prune and is_prunable(settings.loss)
    if data.is_small:
        rows = with_codes(data.sample, np.arange(2)) if task.loss.for_classes else data.sample
        folds = row_folds(splitter, rows, task.loss, seed)
        search = Search(folds, row_scoring(task.loss, rows), rule, options.jobs)
        found = PathSearch(task, rows, search, prune=prune).run()
    else:
        search = pass_search(passes, None, rule)
        found = PassSearch(PassPaths(settings), passes, search, prune=prune).run()

    def residual_moments(coef: np.ndarray, intercept: float) -> Moments:
        work = partial(residuals, passes.family, passes.whole.expansion @ coef, intercept)
        pooled = data.rows.reduce(work, partition.pool_folds)[0]
        return data.gaps.fill(pooled, pooled)

    choice = _choice(found)
    choice, test = _verdict(choice, table, data.whole, kept, settings.loss, residual_moments)
    if task.loss.for_classes:
        score = TuningScore("accuracy", choice.result("mean_test_accuracy"))
        return FolderFit(choice, test, data.whole, settings.loss, np.nan, score)
    null = passes.constant()
    name = "deviance_explained" if task.loss.has_log_link else "loss_explained"
    share = 1 + choice.result("mean_test_score") / null.value if null.value else 0.0
    score = TuningScore(name, float(share))
    return FolderFit(choice, test, data.whole, settings.loss, null.point[-1], score)


def _check_varies(whole: Moments) -> None:
    if not whole.deviation[-1]:
        raise ValueError("The target has one value in all rows of positive weight.")


def residuals(family: RowwiseFamily, coef: np.ndarray, intercept: float, part: Partition) -> ByFold:
    """The moments of the columns and of a model's residuals, as of one fold."""
    found: ByFold = {}
    for _, slab in part.slabs():
        left = _residuals(family, slab.y, slab.X @ coef + intercept + slab.offset)
        found = partition.pool_folds(found, {0: partition.of_slab(Slab(slab.X, left, *slab[2:]))})
    return found


def _residuals(family: RowwiseFamily, y: np.ndarray, predictor: np.ndarray) -> np.ndarray:
    """The loss's own pull on each row; under a log link, Pearson's residuals."""
    if family.has_log_link:
        return pearson_residuals(family, y, predictor)
    return -family.derivatives(y, predictor)[0]


def _verdict(
    choice: Choice,
    table: PartitionedTable,
    whole: Moments,
    kept: np.ndarray,
    loss: NamedLoss | Loss,
    residual_moments: Callable[[np.ndarray, float], Moments],
) -> tuple[Choice, NullTest]:
    def fit(strengths: dict[str, float]) -> tuple[np.ndarray, float]:
        return choice.paths[0].at(strengths["alpha"])

    null = fit(null_strengths(choice))
    if table.n_rows > min(MOST_SHUFFLED_ROWS, MOST_SHUFFLED_CELLS / len(kept)):
        test = asymptotic_p_value(residual_moments(*null), kept, table.effective_rows)
    else:
        test = _shuffled(table.in_memory(whole.mean), kept, loss, *null)
    return judged(choice, test.p_value, kept, fit), test


def _shuffled(
    data: Dataset, kept: np.ndarray, loss: NamedLoss | Loss, coef: np.ndarray, intercept: float
) -> NullTest:
    predictor = data.X @ coef + intercept + (0.0 if data.offset is None else data.offset)
    by_ranks = not isinstance(implementation(loss), RowwiseFamily)
    family = None if by_ranks else family_of(loss)
    left = data.y - predictor if family is None else _residuals(family, data.y, predictor)
    return permutation_p_value(data, left[:, None], kept, by_ranks)
