"""What the L1 regressors and classifiers share: their options, and the two ways to get alpha."""

from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier

from sparsewise._checks import as_flag, as_number
from sparsewise.data.dataset import Dataset
from sparsewise.estimators.base import SparseLinearModel
from sparsewise.estimators.tuning import TunedModel
from sparsewise.losses.catalogue import Logistic, implementation
from sparsewise.path.fits import Fits
from sparsewise.path.multinomial import MultinomialGrid
from sparsewise.path.options import Options, check_options
from sparsewise.path.pilot import fitted_to
from sparsewise.path.result import Path
from sparsewise.path.tasks import Paths, Task
from sparsewise.path.tracing import with_own_rows
from sparsewise.selection.path_search import PathSearch
from sparsewise.selection.search import Search


class L1Model(SparseLinearModel):
    alpha: float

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

    def _check_options(self) -> Options:
        """To be called once the columns are known."""
        if implementation(self.loss).for_classes != is_classifier(self):
            kind, other = (
                ("regression", "L1Regressor")
                if is_classifier(self)
                else ("classification", "L1Classifier")
            )
            raise ValueError(f"loss={self.loss!r} is for {kind}; use it with {other}.")
        as_flag(self.relax, "relax")
        self._check_ratio()
        factors = self._check_factors(self.penalty_factor)
        settings = self.l2, self.positive, self.fit_intercept, self.standardize
        return check_options(self.loss, factors, *settings)

    def _check_ratio(self) -> float | None:
        ratio = self.alpha_min_ratio
        return None if ratio is None else as_number(ratio, "alpha_min_ratio", high=1.0)

    def _task(self, data: Dataset) -> Task:
        options = fitted_to(data, self.loss, self._check_options())
        joint = len(data.labels) > 2 and options.loss == Logistic()
        return (MultinomialGrid if joint else Paths)(options)

    def _fit_at_alpha(self, task: Task, data: Any) -> None:
        alpha, ratio = as_number(self.alpha, "alpha"), self._check_ratio() or 0.0
        self._set_fit(task, data, task.fit(data, alpha, ratio, self.max_features))

    def _set_fit(self, task: Task, data: Any, fit: Fits) -> None:
        self.loss_, self.alpha_ = task.options.loss, float(fit.alphas[0])
        self._set_coefficients(*(task.relax(data, fit) if self.relax else fit).model(0))

    def _fixed_loss(self) -> Any:
        """Huber's delta is not to be worked out again."""
        return self.loss_ if self.loss == "huber" else self.loss

    def _repeated(self) -> Any:
        return clone(self).set_params(loss=self._fixed_loss())


class TunedL1Model(TunedModel, L1Model):
    def _tune(self, data: Dataset, seed: int | None, sample_weight: Any) -> list[Path]:
        task = self._task(data)
        search = self._search(data, task.loss, task.options.loss, seed, sample_weight)
        return self._run(task, data, search)

    def _run(self, task: Task, data: Any, search: Search) -> list[Path]:
        """Take the model that the search chooses, and return the paths on all rows."""
        found = PathSearch(task, data, search, self.relax).run(
            self._check_ratio(), self.max_features
        )
        self.cv_results_, self.best_index_ = found.results, found.best_index
        self._set_fit(task, data, found.fit)
        return list(map(with_own_rows, found.paths))

    def _best_params(self) -> dict[str, Any]:
        return {"alpha": self.alpha_, "alpha_min_ratio": None, "loss": self._fixed_loss()}
