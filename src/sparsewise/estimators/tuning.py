"""One meaning for `cv`, `scoring`, `rule`, `random_state` and `n_jobs` in every tuned model."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from sparsewise._checks import CVLike, RandomStateLike, ScoringLike, as_choice
from sparsewise.data.dataset import Dataset
from sparsewise.estimators.base import SparseLinearModel
from sparsewise.estimators.fold_models import fold_model
from sparsewise.losses.base import Loss
from sparsewise.losses.catalogue import Logistic, NamedLoss
from sparsewise.selection.folds import row_folds
from sparsewise.selection.runner import check_jobs
from sparsewise.selection.scores import RowScoring, Scorer, as_scorer, scoring_for
from sparsewise.selection.search import RULES, Search


class TunedModel(SparseLinearModel):
    _plain: type[SparseLinearModel]  # the estimator for one fit

    cv: CVLike
    scoring: ScoringLike
    rule: str
    n_jobs: int | None
    random_state: RandomStateLike

    def with_best_params(self) -> SparseLinearModel:
        """Make the estimator for one fit, with the same settings, at the chosen strengths.

        Returns
        -------
        estimator
            Not yet fitted. Its class has this one's name without the CV.
        """
        check_is_fitted(self, "cv_results_")
        return self._plain(**self._shared_params() | self._best_params())

    def _shared_params(self) -> dict[str, Any]:
        known = self._plain().get_params()
        return {name: value for name, value in self.get_params(deep=False).items() if name in known}

    def _best_params(self) -> dict[str, Any]:
        raise NotImplementedError

    def _repeated(self) -> SparseLinearModel:
        return self.with_best_params()

    def _check_rule(self) -> str:
        check_jobs(self.n_jobs)
        return as_choice(self.rule, "rule", RULES)

    def _search(
        self,
        data: Dataset,
        loss: Loss,
        named_loss: NamedLoss | Loss,
        seed: int | None,
        sample_weight: ArrayLike | None,
    ) -> Search:
        """`loss` scores the folds, and `named_loss` is the same as a user would give it."""
        rule = self._check_rule()
        folds = None if rule == "ebic" else row_folds(self.cv, data, loss, seed)
        scorer = None
        if function := self._check_scoring(named_loss):
            as_model = partial(fold_model(loss), self._shared_params(), named_loss)
            weighted = sample_weight is not None and bool(np.ptp(data.weights))
            scorer = Scorer(function, as_model, weighted)
        return Search(folds, self._row_scoring(data, loss, scorer), rule, self.n_jobs)

    def _check_scoring(self, named_loss: NamedLoss | Loss) -> Callable[..., float] | None:
        """The user's scorer, or None if the search computes that score itself."""
        return as_scorer(self.scoring, is_log_loss=named_loss == Logistic())

    def _row_scoring(self, data: Dataset, loss: Loss, scorer: Scorer | None) -> RowScoring:
        return scoring_for(loss, data, scorer)
