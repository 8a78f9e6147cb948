"""What a scorer is handed: one fold's coefficients at one alpha, which can predict but not fit."""

from typing import Any

import numpy as np
from sklearn.base import RegressorMixin

from sparsewise._checks import TableLike, TargetLike
from sparsewise.estimators.base import SparseLinearModel
from sparsewise.estimators.labels import MultilabelClassifier
from sparsewise.losses.base import Loss
from sparsewise.losses.catalogue import Logistic, NamedLoss, implementation
from sparsewise.losses.labels import Labels
from sparsewise.penalties.overlap import overlap


class FoldModel(SparseLinearModel):
    """It takes arrays of variables, as the folds hold them, and shows the search's `settings`."""

    def __init__(
        self,
        settings: dict[str, Any],
        loss_: NamedLoss | Loss,
        coef: np.ndarray,
        intercept: np.ndarray,
        labels: np.ndarray,
        alpha: float,
        offset: np.ndarray | None,
    ) -> None:
        self.__dict__.update(settings)
        self.settings = settings
        self.loss_ = loss_
        self.coef = coef
        self.intercept = intercept
        self.labels = labels
        self.alpha = alpha
        self.offset = offset
        self.n_features_in_ = coef.shape[1]
        self.coef_ = coef if len(labels) else coef[0]
        self.intercept_ = intercept if len(labels) else float(intercept[0])

    def _linear_predictor(self, X: TableLike) -> np.ndarray:
        """A scorer knows nothing of offsets, so those of the fold's rows are added here."""
        predictor = super()._linear_predictor(X)
        return predictor if self.offset is None else (predictor.T + self.offset).T

    def fit(self, X: TableLike, y: TargetLike) -> None:
        raise TypeError("A scorer's model cannot be fitted again; fit an estimator of your own.")

    @property
    def overlap_(self) -> float:
        return overlap(np.atleast_2d(self.coef_))


class FoldRegressor(RegressorMixin, FoldModel):
    def predict(self, X: TableLike) -> np.ndarray:
        return implementation(self.loss_).inverse_link(self._linear_predictor(X))

    def _responses(self) -> list[Any] | None:
        return self.labels.tolist() or None


class FoldClassifier(MultilabelClassifier, FoldModel):
    @property
    def classes_(self) -> np.ndarray:
        return self.labels

    def _is_logistic(self) -> bool:
        return self.loss_ == Logistic()


class FoldLabeller(FoldClassifier):
    multilabel_ = True


class FoldGrader(FoldClassifier):
    """It is handed the fold's thresholds in place of an intercept."""

    def _linear_predictor(self, X: TableLike) -> np.ndarray:
        predictor = self._new_rows(X) @ self.coef_[0]
        return predictor if self.offset is None else predictor + self.offset

    @property
    def thresholds_(self) -> np.ndarray:  # type: ignore[override]
        return self.intercept

    def _is_logistic(self) -> bool:
        return True


class FoldRanker(FoldModel):
    """It predicts a risk, which only orders the rows."""

    def predict(self, X: TableLike) -> np.ndarray:
        return self._linear_predictor(X)


def fold_model(loss: Loss) -> type[FoldModel]:
    if loss.compares_rows:
        return FoldRanker
    if loss.for_grades:
        return FoldGrader
    if isinstance(loss, Labels):
        return FoldLabeller
    return FoldClassifier if loss.for_classes else FoldRegressor
