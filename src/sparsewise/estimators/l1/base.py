"""What the L1 regressors and classifiers share: their options, and the two ways to get alpha."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.metrics import check_scoring

from sparsewise import losses
from sparsewise._checks import as_choice, as_flag, as_number
from sparsewise.data.dataset import Dataset
from sparsewise.data.imputation import refill_for
from sparsewise.estimators.base import SparseLinearModel
from sparsewise.path.api import check_options
from sparsewise.path.result import Path
from sparsewise.path.tasks import Fits, Task
from sparsewise.path.tracing import Options
from sparsewise.selection import folds
from sparsewise.selection.path_search import PathSearch, Scorer


class L1Model(SparseLinearModel):
    alpha: float
    cv: Any
    scoring: Any
    rule: str
    n_jobs: int | None

    def __init__(
        self,
        loss: Any,
        penalty_factor: Any,
        l2: float,
        positive: bool,
        fit_intercept: bool,
        standardize: bool,
        alpha_min_ratio: float | None,
        max_features: int | None,
        relax: bool,
    ) -> None:
        self.loss = loss
        self.penalty_factor = penalty_factor
        self.l2 = l2
        self.positive = positive
        self.fit_intercept = fit_intercept
        self.standardize = standardize
        self.alpha_min_ratio = alpha_min_ratio
        self.max_features = max_features
        self.relax = relax

    def _set_coefficients(self, coef: np.ndarray, intercept: np.ndarray) -> None:
        self.coef_, self.intercept_ = coef, intercept

    def _targets(self, y: np.ndarray) -> np.ndarray:
        """The user's own form of a checked response."""
        return y

    def _check_options(self, rows: Dataset, on_margin: bool) -> Options:
        if losses._is_on_margin(self.loss) != on_margin:
            kind, other = (
                ("regression", "L1Regressor") if on_margin else ("classification", "L1Classifier")
            )
            raise ValueError(f"loss={self.loss!r} is for {kind}; use it with {other}.")
        options = check_options(
            rows.X,
            rows.y,
            rows.weights,
            self._names,
            self.loss,
            self.penalty_factor,
            self.l2,
            self.positive,
            self.fit_intercept,
            self.standardize,
        )
        self.loss_ = options.loss
        return options

    def _check_ratio(self) -> float | None:
        ratio = self.alpha_min_ratio
        return None if ratio is None else as_number(ratio, "alpha_min_ratio", high=1.0)

    def _adopt(self, task: Task, rows: Dataset, fit: Fits) -> None:
        self.alpha_ = float(fit.alphas[0])
        relaxed = as_flag(self.relax, "relax")
        self._set_coefficients(*(task.relax(rows, fit) if relaxed else fit).model(0))

    def _fit_at_alpha(self, task: Task, rows: Any) -> None:
        alpha, ratio = as_number(self.alpha, "alpha"), self._check_ratio() or 0.0
        self._adopt(task, rows, task.fit(rows, alpha, ratio, self.max_features))

    def _tune(
        self, task: Task, rows: Dataset, split: Callable[[], list[folds.Fold]], weighted: bool
    ) -> list[Path]:
        rule = self._check_rule()
        if sparse.issparse(rows.X):
            rows = replace(rows, X=sparse.csr_array(rows.X))
        splits, relax = [] if rule == "ebic" else split(), as_flag(self.relax, "relax")
        scorer, refill = self._scorer(weighted), refill_for(self.cv)
        return self._choose(PathSearch(task, rows, splits, scorer, relax, self.n_jobs, refill))

    def _check_rule(self) -> str:
        return as_choice(self.rule, "rule", (*folds.RULES, "ebic"))

    def _choose(self, search: PathSearch) -> list[Path]:
        """Run the search, adopt the model that `rule` picks, and return the paths."""
        fits, paths, self.cv_results_ = search.run(self._check_ratio(), self.max_features)
        scores = self.cv_results_["mean_test_score"], self.cv_results_["sem_test_score"]
        self.best_index_ = folds.choose(*scores, "1se" if self.rule == "1se" else "min")
        self._adopt(search.task, search.rows, fits.pick(np.array([self.best_index_])))
        return paths

    def _scorer(self, weighted: bool) -> Scorer | None:
        # scikit-learn's own log loss fails on a fold that lacks a class.
        own = self.scoring == "neg_log_loss" and self.loss_ == losses.Logistic()
        if self.scoring is None or own:
            return None
        if not (isinstance(self.scoring, str) or callable(self.scoring)):
            raise ValueError(f"scoring must be one scorer or its name, not {self.scoring!r}.")
        scorer = check_scoring(self, self.scoring)

        def score(coef: np.ndarray, intercept: np.ndarray, test: Dataset) -> float:
            model = copy(self)
            if self._names is not None:
                del model.feature_names_in_  # the folds are plain arrays
            model._set_coefficients(coef, intercept)
            extra = {"sample_weight": test.weights} if weighted else {}
            try:
                return scorer(model, test.X, self._targets(test.y), **extra)
            except (TypeError, ValueError) as error:
                raise ValueError(
                    f"scoring failed on a fold ({error}). It gets an array, and sample_weight if "
                    "fit did; if it needs every class in every fold, use fewer folds."
                ) from error

        return score
