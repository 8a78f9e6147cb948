"""The squared loss where its path is curved: as a smooth family, and for several outputs."""

import numpy as np

from sparsewise.losses.rowwise import RowwiseFamily
from sparsewise.losses.smooth import Derivatives, SmoothLoss


class GaussianFamily(RowwiseFamily):
    is_quadratic = True

    def value(self, y: np.ndarray, predictor: np.ndarray) -> np.ndarray:
        return (y - predictor) ** 2 / 2

    def derivatives(self, y: np.ndarray, predictor: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return predictor - y, np.ones(1)

    def link(self, mean: float) -> float:
        return mean

    def scale(self, y: np.ndarray, weights: np.ndarray) -> float:
        """A large mean costs the residuals their last digits."""
        mean = weights @ y
        return float(np.sqrt(weights @ (y - mean) ** 2) + 1e-3 * abs(mean)) or 1.0


class Squares(SmoothLoss):
    """`sum_i weights[i] * |scores[:, i] - targets[:, i]|^2 / 2`."""

    def __init__(self, targets: np.ndarray, weights: np.ndarray) -> None:
        self.targets, self.weights = np.ascontiguousarray(targets), weights
        self.scale = float(np.sqrt((targets**2 @ weights).max())) or 1.0

    def at(self, scores: np.ndarray) -> "SquaresAt":
        return SquaresAt(self, scores)


class SquaresAt(Derivatives):
    def __init__(self, loss: Squares, scores: np.ndarray) -> None:
        self._weights = loss.weights
        errors = scores - loss.targets
        self.gradient = errors * loss.weights
        self._value = float(np.vdot(self.gradient, errors)) / 2

    @property
    def value(self) -> float:
        return self._value

    def curvature(self) -> np.ndarray:
        return np.tile(self._weights, (len(self.gradient), 1))
