"""One meaning for `cv`, `scoring`, `rule`, `random_state` and `n_jobs` in every tuned model."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from sparsewise._checks import as_choice
from sparsewise.data.dataset import Dataset
from sparsewise.estimators.base import SparseLinearModel
from sparsewise.estimators.fold_models import fold_model
from sparsewise.losses.base import Loss
from sparsewise.losses.catalogue import Logistic
from sparsewise.path.pilot import response_scale
from sparsewise.selection.folds import row_folds
from sparsewise.selection.runner import check_jobs
from sparsewise.selection.scores import RowScoring, Scorer, SurvivalScoring, as_scorer
from sparsewise.selection.search import RULES, Search


class TunedModel(SparseLinearModel):
    _plain: Any  # the estimator for one fit

    cv: Any
    scoring: Any
    rule: str
    n_jobs: int | None
    random_state: Any

    def with_best_params(self) -> Any:
        """The plain, unfitted estimator with the same settings, at the chosen strengths."""
        check_is_fitted(self, "cv_results_")
        return self._plain(**self._shared_params() | self._best_params())

    def _shared_params(self) -> dict[str, Any]:
        known = self._plain().get_params()
        return {name: value for name, value in self.get_params(deep=False).items() if name in known}

    def _best_params(self) -> dict[str, Any]:
        raise NotImplementedError

    def _repeated(self) -> Any:
        return self.with_best_params()

    def _check_rule(self) -> str:
        check_jobs(self.n_jobs)
        return as_choice(self.rule, "rule", RULES)

    def _search(
        self, data: Dataset, loss: Loss, named_loss: Any, seed: int | None, sample_weight: Any
    ) -> Search:
        """`loss` scores the folds, and `named_loss` is the same as a user would give it."""
        rule = self._check_rule()
        folds = None if rule == "ebic" else row_folds(self.cv, data, loss, seed)
        by_concordance, scorer = loss.for_survival and self.scoring == "concordance", None
        if not by_concordance and (function := as_scorer(self.scoring, named_loss == Logistic())):
            as_model = partial(fold_model(loss), self._shared_params(), named_loss)
            weighted = sample_weight is not None and bool(np.ptp(data.weights))
            scorer = Scorer(function, as_model, loss, weighted)
        if loss.for_survival:
            return Search(
                folds, SurvivalScoring(loss, scorer, 1.0, by_concordance), rule, self.n_jobs
            )
        scale = 1.0 if loss.linear_beyond is None else response_scale(data)
        return Search(folds, RowScoring(loss, scorer, scale), rule, self.n_jobs)
