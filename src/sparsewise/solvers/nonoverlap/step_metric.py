"""The metric of the proximal steps: diagonal, once each response's columns are recentred."""

import numpy as np

from sparsewise.solvers.nonoverlap.objective import Point


class StepMetric:
    """A model of the Hessian at `point` that keeps the proximal map a soft threshold.

    A response's curvature lies in the few rows near its boundary, where the columns have a mean
    of their own. That ties all its coefficients to its intercept. The intercept is free, so it
    can absorb the mean, and the tie goes.
    """

    def __init__(self, point: Point) -> None:
        self._diagonal = point.curvature()
        sums = point.objective.columns.correlate(point.loss.curvature())
        self._means = sums / self._diagonal[:, -1:] * point.objective.has_intercept
        self._means[:, -1] = 0.0
        self._diagonal = np.maximum(self._diagonal - sums * self._means, 1e-3 * self._diagonal)

    def step(self, point: Point, length: float) -> np.ndarray:
        """The parameters after a proximal gradient step."""
        rates = length / self._diagonal
        moved = point.params - rates * (point.gradient - self._means * point.gradient[:, -1:])
        moved[:, :-1] = point.objective.local.shrink(moved[:, :-1], rates[:, :-1], point.W)
        moved[:, -1] -= np.sum(self._means * (moved - point.params), axis=1)
        return moved

    def times(self, change: np.ndarray) -> np.ndarray:
        """The metric's product with a change of parameters."""
        product = self._diagonal * change
        product[:, -1] += self._diagonal[:, -1] * np.sum(self._means * change, axis=1)
        return product + self._means * product[:, -1:]
