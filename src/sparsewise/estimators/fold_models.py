"""What a scorer is handed: one fold's coefficients at one alpha, which can predict but not fit."""

from typing import Any

import numpy as np
from sklearn.base import RegressorMixin

from sparsewise.estimators.base import LinearClassifier, SparseLinearModel
from sparsewise.losses.base import Loss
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
        offset: np.ndarray | None,
    ) -> None:
        self.__dict__.update(settings)
        self.settings, self.coef, self.intercept = settings, coef, intercept
        self.loss_, self.labels, self.alpha, self.offset = loss_, labels, alpha, offset
        self.n_features_in_ = coef.shape[1]
        is_vector = not len(labels)
        self.coef_, self.intercept_ = (
            (coef[0], float(intercept[0])) if is_vector else (coef, intercept)
        )

    def _linear_predictor(self, X: Any) -> np.ndarray:
        """A scorer knows nothing of offsets, so those of the fold's rows are added here."""
        predictor = super()._linear_predictor(X)
        return predictor if self.offset is None else (predictor.T + self.offset).T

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


class FoldSurvival(FoldModel):
    def predict(self, X: Any) -> np.ndarray:
        return self._linear_predictor(X)


def fold_model(loss: Loss) -> type[FoldModel]:
    if loss.for_survival:
        return FoldSurvival
    return FoldClassifier if loss.for_classes else FoldRegressor
