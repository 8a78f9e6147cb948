"""Classes, labels and outputs as problems for the solver, with answers in the units of X."""

from abc import ABC, abstractmethod
from dataclasses import replace

import numpy as np
from scipy import sparse

from sparsewise.data.dataset import Dataset
from sparsewise.losses.gaussian import Squares
from sparsewise.losses.labels import LogisticLabels, each_label
from sparsewise.losses.multinomial import Multinomial
from sparsewise.losses.one_vs_rest import certainty
from sparsewise.solvers.nonoverlap.solver import Settings, Solution, Solver
from sparsewise.solvers.nonoverlap.working_columns import SMALL

DENSEST = 0.1  # the share of nonzeros up to which sparse products are the faster

# With less than this share of the loss left, more variables only make a perfect fit surer.
SATURATED_LOSS = 0.03

# With less than this share of each output's variance left, more variables fit only noise.
SATURATED_VARIANCE = 1e-4


def compressed(data: Dataset) -> Dataset:
    """With X as a sparse matrix if it is large and mostly zeros, as a table of word counts is."""
    X = data.X
    if sparse.issparse(X) or X.size < SMALL or np.count_nonzero(X) > DENSEST * X.size:
        return data
    return replace(data, X=sparse.csr_array(X, dtype=float)) if data.gaps is None else data


class MultiResponseProblem(ABC):
    """What fitting and cross-validation ask of a model."""

    solver: Solver
    labels: np.ndarray
    """The name of each row of W."""

    def scores(self, solution: Solution) -> np.ndarray:
        """The fitted values of the training rows, as the solver sees them."""
        columns = self.solver.design.take(solution.indices)
        return columns.combine(solution.params[:, :-1]) + solution.params[:, -1:]

    def coefficients(self, solution: Solution) -> tuple[np.ndarray, np.ndarray]:
        """W for every column of X and in its units, and the intercepts."""
        coef = solution.coefficients(self.solver.design)
        return coef, solution.params[:, -1] - coef @ self.solver.design.mean

    def aligned(self, test: Dataset) -> Dataset:
        """Other rows, with y in terms of the rows of W."""
        return test

    @abstractmethod
    def is_saturated(self, solution: Solution) -> bool:
        """Whether the training rows are fitted all but perfectly."""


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
        intercepts = log_frequencies if fit_intercept else np.zeros_like(log_frequencies)
        self.solver = Solver(design, self._loss, intercepts, settings)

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
        return not mistaken and self._loss.at(scores).value < SATURATED_LOSS * self._entropy


class Labelling(MultiResponseProblem):
    """A logistic model of each label. One that never varies here has only a certain intercept."""

    def __init__(
        self, data: Dataset, settings: Settings, *, fit_intercept: bool, standardize: bool
    ) -> None:
        design = data.design(centre=fit_intercept, standardize=standardize)
        self.labels = data.labels
        responses = each_label(data)
        self._certain = np.array(list(map(certainty, responses)))
        self._varied = self._certain == 0
        if not self._varied.any():
            raise ValueError("No label has both values in a fold's training rows; add more rows.")
        self._loss = LogisticLabels(replace(data, y=data.y[:, self._varied]))
        means = np.array([each.weights @ each.y for each in responses])[self._varied]
        intercepts = 2 * np.arctanh(means) * fit_intercept
        self.solver = Solver(design, self._loss, intercepts, settings)
        self._null_loss = self._loss.at(self.scores(self.solver.null)).value

    def coefficients(self, solution: Solution) -> tuple[np.ndarray, np.ndarray]:
        coef = np.zeros((len(self.labels), self.solver.design.n_columns))
        intercept = self._certain.copy()
        coef[self._varied], intercept[self._varied] = super().coefficients(solution)
        return coef, intercept

    def is_saturated(self, solution: Solution) -> bool:
        return self._loss.at(self.scores(solution)).value < SATURATED_LOSS * self._null_loss


class Regression(MultiResponseProblem):
    """The linear model of every column of `data.y`."""

    def __init__(
        self, data: Dataset, settings: Settings, *, fit_intercept: bool, standardize: bool
    ) -> None:
        design = data.design(centre=fit_intercept, standardize=standardize)
        # Centring the outputs keeps a large mean out of every sum, and a constant one exact.
        origin = data.y[data.weights.argmax()]
        mean = origin + data.weights @ (data.y - origin)
        self._mean = mean if fit_intercept else np.zeros_like(mean)
        self._loss = Squares((data.y - self._mean).T, data.weights)
        self.solver = Solver(design, self._loss, np.zeros(len(self._mean)), settings)
        self.labels = data.labels

    def coefficients(self, solution: Solution) -> tuple[np.ndarray, np.ndarray]:
        coef, intercept = super().coefficients(solution)
        return coef, intercept + self._mean

    def is_saturated(self, solution: Solution) -> bool:
        targets = self._loss.targets
        weights = self._loss.weights
        left = (self.scores(solution) - targets) ** 2 @ weights
        variances = targets**2 @ weights
        return bool(np.all((left <= SATURATED_VARIANCE * variances) | (variances == 0)))
