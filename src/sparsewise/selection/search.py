"""What both strategies of search share: folds, a score, a rule and a runner."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sparsewise.data.dataset import Dataset
from sparsewise.losses.base import Loss
from sparsewise.path.empty_columns import narrowed
from sparsewise.selection.folds import MomentFolds, RowFolds
from sparsewise.selection.scores import READABLE, SCORE, Models, RowScoring

Results = dict[str, np.ndarray]

RULES = ("min", "1se", "ebic")


@dataclass(frozen=True)
class Search:
    folds: RowFolds | MomentFolds | None  # None under the extended BIC
    scoring: Any  # what scores that kind of fold: a `RowScoring`, say, or a `MomentScoring`
    rule: str
    n_jobs: int | None

    def tabulate(self, measures: np.ndarray, factors: np.ndarray | None) -> Results:
        """The scores in `cv_results_`, from the (folds, 3, alphas) measures of one path."""
        scores = measures[:, SCORE]
        loss: Loss = self.scoring.loss
        if self.folds is None:
            return {"mean_test_score": scores[0], "sem_test_score": np.zeros(scores.shape[1])}
        weights = self.folds.weights
        mean, error = average(scores, weights)
        unpenalized = factors is not None and not factors.all()
        paired = average(scores - scores[:, :1], weights)[1]
        separable = (loss.for_classes or loss.for_grades) and unpenalized
        if loss.linear_beyond is not None or separable:
            # An outlier costs every model about the same, and would swamp the standard error.
            # So does a fold whose classes the unpenalized columns separate.
            error = paired
        elif loss.is_exponential:
            # Likewise, but under strong effects it is the first model's loss that is erratic.
            error = np.minimum(error, paired)
        # Rows that no fold could score count as errors.
        familiar = average(measures[:, READABLE], weights)[0] * self.folds.scored_share
        return {
            "mean_test_score": mean,
            "sem_test_score": error,
            f"mean_test_{loss.familiar_score}": familiar,
            **{f"split{fold}_test_score": row for fold, row in enumerate(scores)},
        }


def average(scores: np.ndarray, fold_weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean of (folds, candidates) scores, and its standard error.

    A fold counts by the weight of its test rows, so the mean is that over all held-out rows. One
    on which the score is undefined, as the ROC area is without both classes, does not count.
    """
    defined = ~np.isnan(scores).all(axis=1) | np.isnan(scores).all()
    scores = scores[defined]
    fold_weights = fold_weights[defined]
    mean = np.average(scores, axis=0, weights=fold_weights)
    if len(scores) == 1:
        return mean, np.zeros(len(mean))
    with np.errstate(over="ignore"):  # a log link can extrapolate hugely
        variance = np.average((scores - mean) ** 2, axis=0, weights=fold_weights)
    return mean, np.sqrt(variance / (len(scores) - 1))


def choose(mean: np.ndarray, error: np.ndarray, rule: str) -> int:
    """The index that `rule` picks among scores ordered from the simplest model; high is good."""
    if np.isnan(mean).all():
        raise ValueError("scoring gave NaN for every model; use another scoring or fewer folds.")
    best = int(np.nanargmax(mean))
    return int(np.argmax(mean >= mean[best] - error[best])) if rule == "1se" else best


def search_on(search: Search, columns: np.ndarray, width: int) -> Search:
    """The same folds and scores, for models of these among so many columns."""
    folds = search.folds
    if isinstance(folds, RowFolds):
        return replace(search, folds=replace(folds, data=narrowed(folds.data, columns)))
    return replace(search, scoring=_CountingAll(search.scoring, width))


@dataclass(frozen=True)
class _CountingAll:
    """What the extended BIC asks of a scoring. It counts the empty columns too."""

    scoring: RowScoring
    width: int

    @property
    def loss(self) -> Loss:
        return self.scoring.loss

    def training_loss(self, fits: Models, data: Dataset) -> np.ndarray:
        return self.scoring.training_loss(fits, data)

    def shape(self, data: Dataset) -> tuple[int, int]:
        return self.scoring.shape(data)[0], self.width
