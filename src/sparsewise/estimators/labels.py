"""What lets a classifier take several yes/no labels at once, as a 0/1 matrix."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit
from sklearn.utils import Tags

from sparsewise._checks import TargetLike
from sparsewise.data.checks import as_weights
from sparsewise.data.dataset import Dataset
from sparsewise.data.responses import as_labels, has_columns, label_signs
from sparsewise.estimators.base import LinearClassifier
from sparsewise.losses.catalogue import implementation


class MultilabelClassifier(LinearClassifier):
    """With `multilabel_`, `classes_` names the labels, and each has a row of `coef_`."""

    multilabel_ = False

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _check_response(self, y: TargetLike, weights: np.ndarray) -> tuple[np.ndarray, ...]:
        self.multilabel_ = has_columns(y)
        if not self.multilabel_:
            return super()._check_response(y, weights)
        if implementation(getattr(self, "loss", "logistic")).for_grades:
            raise ValueError("The ordinal loss needs one class for each row, in one column of y.")
        if self.class_weight is not None:
            raise ValueError("class_weight needs one label for each row; leave it out.")
        return *as_labels(y, weights), weights

    def _outcomes(self, y: TargetLike, weights: np.ndarray) -> Dataset:
        if not has_columns(y):
            return super()._outcomes(y, weights)
        signs, names = as_labels(y, weights)
        return Dataset(None, signs, weights, labels=names)

    def _kinds_of_rows(self, data: Dataset) -> np.ndarray:
        return np.zeros(len(data.y), int) if data.y.ndim > 1 else data.y

    def _decisions(self, predictors: np.ndarray) -> np.ndarray:
        return predictors if self.multilabel_ else super()._decisions(predictors)

    def _best_classes(self, predictors: np.ndarray) -> np.ndarray:
        if self.multilabel_:
            return (predictors > 0).astype(int)
        return super()._best_classes(predictors)

    def _probabilities(self, predictors: np.ndarray) -> np.ndarray:
        return expit(predictors) if self.multilabel_ else super()._probabilities(predictors)

    def _accuracy(self, y: Any, predicted: np.ndarray, sample_weight: ArrayLike | None) -> float:
        """For labels, as in scikit-learn: the share of rows with every known label right."""
        if not self.multilabel_:
            return super()._accuracy(y, predicted, sample_weight)
        signs = label_signs(y, len(predicted))[0]
        if signs.shape != predicted.shape:
            raise ValueError(f"y must have a column for each of {predicted.shape[1]} labels.")
        right = (signs != 1 - 2 * predicted).all(axis=1)
        return float(as_weights(sample_weight, len(right)) @ right)
