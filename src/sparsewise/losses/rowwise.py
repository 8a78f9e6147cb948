"""A family in which each row has a loss of its own, as in a generalized linear model."""

from abc import abstractmethod

import numpy as np

from sparsewise.data.dataset import Dataset
from sparsewise.losses.base import aligned_response
from sparsewise.losses.smooth import ConvexLoss, Derivatives, Family


class RowwiseFamily(Family):
    """Subclasses give formulas for one row, which must broadcast. Weights are applied here."""

    @abstractmethod
    def value(self, y: np.ndarray, predictor: np.ndarray) -> np.ndarray:
        """The loss, less its infimum."""

    @abstractmethod
    def derivatives(self, y: np.ndarray, predictor: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The first and second derivatives in the predictor."""

    @abstractmethod
    def conjugate(self, y: np.ndarray, slope: np.ndarray) -> np.ndarray:
        """The supremum over the predictor of `slope * predictor - value`."""

    @abstractmethod
    def link(self, mean: float) -> float:
        """The best constant predictor for a response of this mean."""

    def scale(self, mean: float) -> float:
        """The natural size of a first derivative, for a response of this mean."""
        return 1.0

    def on(self, data: Dataset) -> ConvexLoss:
        return _WeightedSum(self, data.y, data.weights)

    def mean_loss(self, data: Dataset, predictors: np.ndarray) -> np.ndarray:
        return (data.weights @ self.value(aligned_response(data), predictors)).sum(axis=0)


class _WeightedSum(ConvexLoss):
    def __init__(self, family: RowwiseFamily, y: np.ndarray, weights: np.ndarray) -> None:
        self.family, self.y, self.weights = family, y, weights
        self.scale = family.scale(float(weights @ y))

    def at(self, predictor: np.ndarray) -> Derivatives:
        return _WeightedSumAt(self, predictor)

    def null_fit(self) -> float:
        with np.errstate(divide="ignore", invalid="ignore"):  # one class alone has no best fit
            best = self.family.link(self.weights @ self.y)
        return float(best) if np.isfinite(best) else 0.0

    def duality_gaps(self, predictors: np.ndarray, gradients: np.ndarray) -> np.ndarray:
        slopes = gradients / np.where(self.weights > 0, self.weights, 1.0)
        both = self.family.value(self.y, predictors) + self.family.conjugate(self.y, slopes)
        return (both - slopes * predictors) @ self.weights


class _WeightedSumAt(Derivatives):
    def __init__(self, loss: _WeightedSum, predictor: np.ndarray) -> None:
        self._loss, self._predictor = loss, predictor
        first, self._second = loss.family.derivatives(loss.y, predictor)
        self.gradient = loss.weights * first

    @property
    def value(self) -> float:
        return float(self._loss.weights @ self._loss.family.value(self._loss.y, self._predictor))

    def curvature(self) -> np.ndarray:
        return self._loss.weights * self._second
