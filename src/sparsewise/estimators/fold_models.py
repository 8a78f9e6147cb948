"""What a scorer is handed: one fold's coefficients at one alpha, which can predict but not fit."""

from typing import Any

import numpy as np
from sklearn.base import RegressorMixin

from sparsewise.estimators.base import LinearClassifier, SparseLinearModel
from sparsewise.losses.catalogue import Logistic, implementation
from sparsewise.penalties.overlap import overlap


class FoldModel(SparseLinearModel):
    """It takes arrays of variables, as the folds hold them."""

    def __init__(self, loss: Any, coef: np.ndarray, intercept: Any, labels: np.ndarray) -> None:
        self.loss, self.coef, self.intercept, self.labels = loss, coef, intercept, labels
        self.loss_, self.coef_, self.intercept_ = loss, coef, intercept
        self.n_features_in_, self.encoder_ = coef.shape[1], None

    def fit(self, X: Any, y: Any) -> None:
        raise TypeError("A scorer's model cannot be fitted again; fit an estimator of your own.")

    @property
    def overlap_(self) -> float:
        return overlap(np.atleast_2d(self.coef_))


class FoldRegressor(RegressorMixin, FoldModel):
    def __init__(self, loss: Any, coef: np.ndarray, intercept: Any, labels: np.ndarray) -> None:
        super().__init__(loss, coef, intercept, labels)
        if not len(labels):
            self.coef_, self.intercept_ = coef[0], float(intercept[0])

    def predict(self, X: Any) -> np.ndarray:
        return implementation(self.loss).inverse_link(self._linear_predictor(X))

    def _responses(self) -> list[Any] | None:
        return self.labels.tolist() or None


class FoldClassifier(LinearClassifier, FoldModel):
    @property
    def classes_(self) -> np.ndarray:
        return self.labels

    def _is_logistic(self) -> bool:
        return self.loss == Logistic()
