"""Newton's method for large models of sparse columns, whose Hessian is too dear to factor."""

from functools import cached_property
from typing import cast

import numpy as np

from sparsewise._checks import Matrix
from sparsewise.design.sparse import SparseColumns, compressed
from sparsewise.solvers.smooth.lasso_newton import LassoNewton
from sparsewise.solvers.smooth.sparse_descent import Quadratic, Space, minimize

MOST_STEPS = 40
FORCING = 0.03  # the share of its error that a step may leave, since the model is inexact too
# One alpha through a factor costs about as much as visiting this many entries for each of its own.
FACTOR_COST = 10
FEWEST_PRODUCTS = 50


def size_for_descent(entries_per_column: float, n_rows: int) -> float:
    """The number of variables from which products with the columns beat a Cholesky factor."""
    return FEWEST_PRODUCTS / FACTOR_COST * entries_per_column + np.sqrt(5 * n_rows)


class SparseNewton(LassoNewton):
    """Factors the Hessian after all if the model is small, or proves too ill-conditioned."""

    _descends = True

    def _minimize(self, tolerances: np.ndarray, guess: np.ndarray | None) -> bool:
        if guess is not None:
            self.move_to(guess)
        lengths = np.diff(self._sparse.stored.indptr)[self.coef[:-1] != 0]
        size = len(lengths)
        n_rows = len(self.predictor)
        if self._descends and size and size > size_for_descent(lengths.mean(), n_rows):
            budget = int(FACTOR_COST * size**2 / (lengths.sum() + n_rows / 4))
            for _ in range(MOST_STEPS):
                if (worst := self._worst_error(tolerances)) <= 1:
                    return True
                if budget <= 0:
                    break
                slack = 0.9 if self.loss.is_quadratic else max(FORCING * worst, 0.7)
                budget = self._descend(slack * tolerances, budget)
            self._descends = False
        return super()._minimize(tolerances, None)

    @property
    def _sparse(self) -> SparseColumns:
        return cast(SparseColumns, self.columns.columns)

    def _worst_error(self, tolerances: np.ndarray) -> float:
        bounds = self.alpha * self.bounds
        signs = np.sign(self.coef)
        errors = np.where(signs, np.abs(self.correlations - signs * bounds), self._sizes() - bounds)
        return float((errors / tolerances).max())

    def _descend(self, tolerances: np.ndarray, budget: int) -> int:
        """One step. The intercept is solved for, which centres the columns under the curvature."""
        order = self._order
        stored = self._stored
        curvature = self.derivatives.curvature()
        total = curvature.sum() + 1e-300
        weight = self.columns.constant / total
        means = weight * (stored @ curvature)
        shifts = means - (self._sparse.offsets * self.columns.scales)[order]
        entries = stored.data * np.sqrt(curvature)[stored.indices]
        model = Quadratic(*self._pattern, entries, np.sqrt(total) * means, self.ridge[order])
        correlations = self.correlations[order] - shifts * self.correlations[-1]
        coef = self.coef[order]
        bounds = self.alpha * self.bounds[order]
        limits = np.array([np.where(self.one_sided[order], -np.inf, -bounds), bounds])
        limits[:, self._copies & (coef == 0)] = [[-np.inf], [np.inf]]
        space = Space.of(len(curvature), len(order))
        direction = np.empty(len(self.coef))
        budget = minimize(model, coef, correlations, limits, tolerances[order], budget, space)
        direction[order] = change = coef - self.coef[order]
        direction[-1] = weight * self.correlations[-1] - shifts @ change
        growth = bounds @ (np.abs(coef) - np.abs(self.coef[order]))
        change = self.columns.combine(direction[None])[0]
        self._advance(direction, change, growth - self.correlations @ direction, 1.0)
        return budget

    @cached_property
    def _order(self) -> np.ndarray:
        """Columns of one length come together, so that the processor foresees where each ends."""
        return np.argsort(np.diff(self._sparse.stored.indptr), kind="stable")

    @cached_property
    def _stored(self) -> Matrix:
        """The scaled columns in that order, transposed."""
        columns = self._sparse.stored[:, self._order]
        columns.data *= np.repeat(self.columns.scales[self._order], np.diff(columns.indptr))
        return columns.T

    @cached_property
    def _pattern(self) -> tuple[np.ndarray, np.ndarray]:
        return compressed(self._stored)[:2]

    @cached_property
    def _copies(self) -> np.ndarray:
        """The columns that repeat another, which descent would otherwise give a share."""
        if self.ridge.any():
            return np.zeros(len(self._order), bool)
        probe = np.random.default_rng(0).standard_normal(len(self.predictor))
        marks = self.columns.correlate(probe[None] * np.sqrt(self.problem.design.weights))[0, :-1]
        marks = marks if self.one_sided.any() else np.abs(marks)
        by_mark = np.argsort(marks)
        kinds = np.empty(len(marks), int)
        kinds[by_mark] = np.cumsum(np.diff(marks[by_mark], prepend=-np.inf) > 1e-13)
        ranked = np.lexsort((self.bounds[:-1] * (1 - 1e-12 * (self.coef[:-1] != 0)), kinds))
        copies = np.empty(len(marks), bool)
        copies[ranked] = np.diff(kinds[ranked], prepend=0) == 0
        return copies[self._order]
