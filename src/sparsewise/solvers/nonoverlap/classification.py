"""Multiclass logistic regression as a problem for the solver."""

import numpy as np

from sparsewise.data.dataset import Dataset
from sparsewise.losses.multinomial import Multinomial
from sparsewise.solvers.nonoverlap.problem import MultiResponseProblem
from sparsewise.solvers.nonoverlap.solver import Settings, Solution, Solver

# With less than this share of the loss left, more variables only make a perfect fit surer.
SATURATED = 0.03


class Classification(MultiResponseProblem):
    """The softmax model of the classes that have weight in `sample`; `present` lists them.

    Any other class would have an intercept of minus infinity.
    """

    def __init__(
        self, sample: Dataset, settings: Settings, *, fit_intercept: bool, standardize: bool
    ) -> None:
        shares = np.bincount(sample.y, sample.weights)
        self.present = np.flatnonzero(shares)
        codes = np.where(sample.weights > 0, np.searchsorted(self.present, sample.y), 0)
        design = sample.design(centre=fit_intercept, standardize=standardize)
        self.labels = sample.labels[self.present]
        log_shares = np.log(shares[self.present])
        self._entropy = float(-shares[self.present] @ log_shares)
        self._loss = Multinomial(codes, sample.weights)
        self.solver = Solver(design, self._loss, log_shares * fit_intercept, settings)

    def coefficients(self, solution: Solution) -> tuple[np.ndarray, np.ndarray]:
        """W for every column of X and in its units, and intercepts that sum to zero."""
        coef, intercept = super().coefficients(solution)
        return coef, intercept - intercept.mean()

    def assess(self, solution: Solution, test: Dataset) -> tuple[float, float]:
        """The mean log likelihood and the accuracy on rows whose classes are all `present`."""
        coef, intercept = self.coefficients(solution)
        scores = (test.X @ coef.T + intercept).T
        codes = np.searchsorted(self.present, test.y)
        loss = Multinomial(codes, test.weights).at(scores).value
        return -loss, 1 - float(test.weights @ (scores.argmax(axis=0) != codes))

    def is_saturated(self, solution: Solution) -> bool:
        """Whether the training rows are all classified correctly, and nearly all with certainty."""
        scores = self.scores(solution)
        mistaken = self._loss.weights @ (scores.argmax(axis=0) != self._loss.codes)
        return not mistaken and self._loss.at(scores).value < SATURATED * self._entropy
