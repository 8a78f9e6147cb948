"""The squared loss of several outputs."""

import numpy as np

from sparsewise.losses.protocol import set_blocks


class Squares:
    """`sum_i weights[i] * |scores[:, i] - targets[:, i]|^2 / 2`."""

    has_hessian = True

    def __init__(self, targets: np.ndarray, weights: np.ndarray) -> None:
        self.targets, self.weights = np.ascontiguousarray(targets), weights
        self.scale = float(np.sqrt((targets**2 @ weights).max())) or 1.0

    def at(self, scores: np.ndarray) -> "SquaresAt":
        return SquaresAt(self, scores)

    def sparsest_equivalent(self, W: np.ndarray, positive: bool) -> np.ndarray:
        return W


class SquaresAt:
    def __init__(self, loss: Squares, scores: np.ndarray) -> None:
        self._weights = loss.weights
        errors = scores - loss.targets
        self.slope = errors * loss.weights
        self.value = float(np.vdot(self.slope, errors)) / 2

    def curvature(self) -> np.ndarray:
        return np.tile(self._weights, (len(self.slope), 1))

    def hessian(self, responses: np.ndarray, values: np.ndarray, rows: slice) -> np.ndarray:
        values *= np.sqrt(self._weights[rows])
        hessian = np.zeros((len(responses), len(responses)))
        set_blocks(hessian, responses, values)
        return hessian
