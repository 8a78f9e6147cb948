"""Least squares for several outputs as a problem for the solver."""

import numpy as np

from sparsewise.data.dataset import Dataset
from sparsewise.losses.squares import Squares
from sparsewise.solvers.nonoverlap.problem import MultiResponseProblem
from sparsewise.solvers.nonoverlap.solver import Settings, Solution, Solver

# With less than this share of each output's variance left, more variables fit only noise.
SATURATED = 1e-4


class Regression(MultiResponseProblem):
    """The linear model of every column of `data.y`."""

    def __init__(
        self, data: Dataset, settings: Settings, *, fit_intercept: bool, standardize: bool
    ) -> None:
        design = data.design(centre=fit_intercept, standardize=standardize)
        # Centring the outputs keeps a large mean out of every sum, and a constant one exact.
        origin = data.y[data.weights.argmax()]
        self._mean = (origin + data.weights @ (data.y - origin)) * fit_intercept
        self._loss = Squares((data.y - self._mean).T, data.weights)
        self.solver = Solver(design, self._loss, np.zeros(len(self._mean)), settings)
        self.labels = data.labels

    def coefficients(self, solution: Solution) -> tuple[np.ndarray, np.ndarray]:
        coef, intercept = super().coefficients(solution)
        return coef, intercept + self._mean

    def is_saturated(self, solution: Solution) -> bool:
        targets, weights = self._loss.targets, self._loss.weights
        left = (self.scores(solution) - targets) ** 2 @ weights
        variances = targets**2 @ weights
        return bool(np.all((left <= SATURATED * variances) | (variances == 0)))
