"""The squared loss of several outputs."""

import numpy as np

from sparsewise.losses.smooth import Derivatives, SmoothLoss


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
