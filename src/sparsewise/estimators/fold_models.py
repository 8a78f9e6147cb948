"""What a scorer is handed: one fold's coefficients at one alpha, which can predict but not fit."""

from typing import Any

import numpy as np
from sklearn.base import RegressorMixin

from sparsewise.estimators.base import LinearClassifier, SparseLinearModel
from sparsewise.losses.catalogue import Logistic, implementation
from sparsewise.penalties.overlap import overlap


class FoldModel(SparseLinearModel):
    """It takes arrays of variables, as the folds hold them, and shows the search's `settings`."""

    def __init__(
        self,
        settings: dict[str, Any],
        loss_: Any,
        coef: np.ndarray,
        intercept: Any,
        labels: np.ndarray,
        alpha: float,
    ) -> None:
        self.__dict__.update(settings)
        self.settings, self.coef, self.intercept = settings, coef, intercept
        self.loss_, self.labels, self.alpha = loss_, labels, alpha
        self.n_features_in_ = coef.shape[1]
        is_vector = not len(labels)
        self.coef_, self.intercept_ = (
            (coef[0], float(intercept[0])) if is_vector else (coef, intercept)
        )

    def fit(self, X: Any, y: Any) -> None:
        raise TypeError("A scorer's model cannot be fitted again; fit an estimator of your own.")

    @property
    def overlap_(self) -> float:
        return overlap(np.atleast_2d(self.coef_))


class FoldRegressor(RegressorMixin, FoldModel):
    def predict(self, X: Any) -> np.ndarray:
        return implementation(self.loss_).inverse_link(self._linear_predictor(X))

    def _responses(self) -> list[Any] | None:
        return self.labels.tolist() or None


class FoldClassifier(LinearClassifier, FoldModel):
    @property
    def classes_(self) -> np.ndarray:
        return self.labels

    def _is_logistic(self) -> bool:
        return self.loss_ == Logistic()
