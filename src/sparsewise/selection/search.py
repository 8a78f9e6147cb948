"""What both strategies of search share: folds, a score, a rule and a runner."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sparsewise.selection.folds import MomentFolds, RowFolds
from sparsewise.selection.rules import average
from sparsewise.selection.scores import READABLE, SCORE

Results = dict[str, np.ndarray]


@dataclass(frozen=True)
class Search:
    folds: RowFolds | MomentFolds | None  # None under the extended BIC
    scoring: Any  # a `RowScoring` or a `MomentScoring`, to match
    rule: str
    n_jobs: int | None

    def tabulate(self, measures: np.ndarray, factors: np.ndarray | None) -> Results:
        """The scores in `cv_results_`, from the (folds, 3, alphas) measures of one path."""
        scores, loss = measures[:, SCORE], self.scoring.loss
        if self.folds is None:
            return {"mean_test_score": scores[0], "sem_test_score": np.zeros(scores.shape[1])}
        weights = self.folds.weights
        mean, error = average(scores, weights)
        unpenalized = factors is not None and not factors.all()
        paired = average(scores - scores[:, :1], weights)[1]
        if loss.linear_beyond is not None or (loss.for_classes and unpenalized):
            # An outlier costs every model about the same, and would swamp the standard error.
            # So does a fold whose classes the unpenalized columns separate.
            error = paired
        elif loss.has_log_link or loss.for_survival:
            # Likewise, but under strong effects it is the first model's loss that is erratic.
            error = np.minimum(error, paired)
        readable = "accuracy" if loss.for_classes else "squared_error"
        readable = f"mean_test_{'concordance' if loss.for_survival else readable}"
        return {
            "mean_test_score": mean,
            "sem_test_score": error,
            # Rows that no fold could score count as errors.
            readable: average(measures[:, READABLE], weights)[0] * self.folds.scored_share,
            **{f"split{fold}_test_score": row for fold, row in enumerate(scores)},
        }
