"""Tune the lasso on a folder: from moments under squared loss, and otherwise by passes."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from sparsewise.analysis.request import Request
from sparsewise.analysis.verdict import Choice
from sparsewise.data.dataset import Dataset
from sparsewise.data.moments import Moments
from sparsewise.distributed import partition
from sparsewise.distributed.derivatives import family_of
from sparsewise.distributed.folders.partitioned import PartitionedTable
from sparsewise.distributed.from_passes import Passes, PassPaths
from sparsewise.distributed.partition import ByFold, Partition, Slab
from sparsewise.distributed.pass_search import PassSearch, pass_search, row_scoring, with_codes
from sparsewise.inference.permutation_test import (
    MOST_SHUFFLED_ROWS,
    asymptotic_p_value,
    permutation_p_value,
)
from sparsewise.losses.catalogue import Squared, as_loss, implementation
from sparsewise.losses.rowwise import RowwiseFamily
from sparsewise.path.from_moments import MomentPaths
from sparsewise.path.options import Options
from sparsewise.path.tasks import Paths
from sparsewise.selection.folds import MomentFolds, row_folds
from sparsewise.selection.path_search import PathSearch
from sparsewise.selection.scores import MomentScoring
from sparsewise.selection.search import Search

# A table within this, and not too long, is shuffled in memory. Others get the normal limit.
MOST_SHUFFLED_CELLS = 20_000_000


class FolderFit(NamedTuple):
    choice: Choice
    whole: Moments  # of the variables and y, which for classes is -1 or 1
    loss: Any
    constant: float  # the best predictor without variables
    metric: str
    score: float


def _options(loss: Any, kept: np.ndarray) -> Options:
    return Options(as_loss(loss), 1.0 - kept, 0.0, False, fit_intercept=True, standardize=True)


def _choice(found: Any) -> Choice:
    coef, intercept = found.fit.model(0)
    return Choice(coef, intercept, found.results, found.best_index, found.paths)


def tune(folds: MomentFolds, kept: np.ndarray, n_jobs: int | None, rule: str = "1se") -> Choice:
    """The standardized lasso, with the `kept` variables unpenalized."""
    search = Search(folds, MomentScoring(), rule, n_jobs)
    return _choice(PathSearch(MomentPaths(_options(Squared(), kept)), folds.whole, search).run())


def fit_by_moments(
    table: PartitionedTable, splitter: Any, kept: np.ndarray, request: Request
) -> FolderFit:
    whole = (folds := table.folds(splitter)).whole
    _check_varies(whole)
    choice = tune(folds, kept, request.n_jobs, request.rule)
    choice = _verdict(choice, table, whole, kept, Squared(), lambda *_: whole)
    score = 1 - choice.result("mean_test_squared_error") / whole.deviation[-1] ** 2
    return FolderFit(choice, whole, Squared(), whole.mean[-1], "r2", float(score))


def fit_by_passes(
    table: PartitionedTable, splitter: Any, kept: np.ndarray, request: Request, loss: Any
) -> FolderFit:
    data, options = table.surveyed(splitter, request.seed, loss, _options(loss, kept))
    _check_varies(data.whole)
    passes, task = Passes(data, options), Paths(options)
    if data.is_small:
        rows = with_codes(data.sample, np.arange(2)) if task.loss.for_classes else data.sample
        folds = row_folds(splitter, rows, task.loss, request.seed)
        search = Search(folds, row_scoring(task.loss, rows), request.rule, request.n_jobs)
        found = PathSearch(task, rows, search).run()
    else:
        search = pass_search(passes, None, request.rule)
        found = PassSearch(PassPaths(options), passes, search).run()

    def residual_moments(coef: np.ndarray, intercept: float) -> Moments:
        work = partial(residuals, passes.family, passes.whole.expansion @ coef, intercept)
        pooled = data.rows.reduce(work, partition.pool_folds)[0]
        return data.gaps.fill(pooled, pooled)

    choice = _verdict(_choice(found), table, data.whole, kept, options.loss, residual_moments)
    if task.loss.for_classes:
        accuracy = choice.result("mean_test_accuracy")
        return FolderFit(choice, data.whole, options.loss, np.nan, "accuracy", accuracy)
    null = passes.constant()
    metric = "deviance_explained" if task.loss.has_log_link else "loss_explained"
    share = 1 + choice.result("mean_test_score") / null.value if null.value else 0.0
    return FolderFit(choice, data.whole, options.loss, null.point[-1], metric, float(share))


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
    pulls = -family.derivatives(y, predictor)[0]
    if not family.has_log_link:
        return pulls
    return pulls / np.sqrt(family.derivatives(family.inverse_link(predictor), predictor)[1])


def _verdict(
    choice: Choice,
    table: PartitionedTable,
    whole: Moments,
    kept: np.ndarray,
    loss: Any,
    residual_moments: Callable[[np.ndarray, float], Moments],
) -> Choice:
    def fit(strengths: dict[str, float]) -> tuple[np.ndarray, float]:
        return choice.paths[0].at(strengths["alpha"])

    null = fit(choice.null_strengths)
    if table.n_rows > min(MOST_SHUFFLED_ROWS, MOST_SHUFFLED_CELLS / len(kept)):
        p_value = asymptotic_p_value(residual_moments(*null), kept, table.effective_rows).p_value
    else:
        p_value = _shuffled(table.in_memory(whole.mean), kept, loss, *null)
    return choice.judged(p_value, kept, fit, None, trust=True)


def _shuffled(
    data: Dataset, kept: np.ndarray, loss: Any, coef: np.ndarray, intercept: float
) -> float:
    predictor = data.X @ coef + intercept + (0.0 if data.offset is None else data.offset)
    by_ranks = not isinstance(implementation(loss), RowwiseFamily)
    family = None if by_ranks else family_of(loss)
    left = data.y - predictor if family is None else _residuals(family, data.y, predictor)
    return permutation_p_value(data, left[:, None], kept, by_ranks).p_value
