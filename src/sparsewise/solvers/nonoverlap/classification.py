"""Multiclass logistic regression as a problem for the solver."""

from dataclasses import replace

import numpy as np

from sparsewise.data.dataset import Dataset
from sparsewise.losses.multinomial import Multinomial
from sparsewise.solvers.nonoverlap.problem import MultiResponseProblem
from sparsewise.solvers.nonoverlap.solver import Settings, Solution, Solver

# With less than this share of the loss left, more variables only make a perfect fit surer.
SATURATED = 0.03


class Classification(MultiResponseProblem):
    """The softmax model of the classes that have weight in `data`; `present` lists them.

    Any other class would have an intercept of minus infinity.
    """

    def __init__(
        self, data: Dataset, settings: Settings, *, fit_intercept: bool, standardize: bool
    ) -> None:
        frequencies = np.bincount(data.y, data.weights)
        self.present = np.flatnonzero(frequencies)
        codes = np.where(data.weights > 0, np.searchsorted(self.present, data.y), 0)
        design = data.design(centre=fit_intercept, standardize=standardize)
        self.labels = data.labels[self.present]
        log_frequencies = np.log(frequencies[self.present])
        self._entropy = float(-frequencies[self.present] @ log_frequencies)
        self._loss = Multinomial(codes, data.weights)
        self.solver = Solver(design, self._loss, log_frequencies * fit_intercept, settings)

    def coefficients(self, solution: Solution) -> tuple[np.ndarray, np.ndarray]:
        """W for every column of X and in its units, and intercepts that sum to zero."""
        coef, intercept = super().coefficients(solution)
        return coef, intercept - intercept.mean()

    def aligned(self, test: Dataset) -> Dataset:
        """Its classes must all be `present`."""
        return replace(test, y=np.searchsorted(self.present, test.y), labels=self.labels)

    def is_saturated(self, solution: Solution) -> bool:
        """Whether the training rows are all classified correctly, and nearly all with certainty."""
        scores = self.scores(solution)
        mistaken = self._loss.weights @ (scores.argmax(axis=0) != self._loss.codes)
        return not mistaken and self._loss.at(scores).value < SATURATED * self._entropy
