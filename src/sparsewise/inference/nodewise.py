"""What is a variable's own: its residual from the square-root lasso on all the others.

Any such residual gives a valid test if it is nearly uncorrelated with the other columns, so a few
digits suffice, and coordinate descent finds them far sooner than an exact path.
"""

from copy import copy
from dataclasses import replace
from typing import Self

import numpy as np

from sparsewise._jit import vector_kernel
from sparsewise.data.dataset import Dataset
from sparsewise.inference.refit import Refit

SHARE = 0.5  # of the universal penalty, sqrt(2 log p / n). Less has less bias, and less power
# Weak effects that the fit lacks can pile up on a column that is correlated with them. The penalty
# is then lower, and lower still for the candidates, which hold most. Simulations set these five.
CAUTIOUS_SHARE = 1 / 3
CANDIDATES_FACTOR = 0.6
CORRELATED = 3.0  # times the mean squared correlation of independent columns
CLEAR = 1.5  # a typical member's |z| over sqrt(2 log p), above which few effects are missing
LARGE_PENALTY = 0.35  # a universal penalty that leaves too much correlation, however clear they are
SAMPLED_COLUMNS = 200
MOST_FOR_GRAM = 1500  # columns
WORKING_SET = 200  # columns that join in each round
TOLERANCE = 0.02  # of a coefficient's change, as a share of the penalty
SLACK = 0.08  # by which a column outside the working set may exceed the penalty, as a share
MOST_SWEEPS, MOST_ROUNDS = 100, 20


class Nodewise:
    """Rows count by the fit's curvature, and the fit's members are not penalized."""

    def __init__(self, fit: Refit, candidates: np.ndarray) -> None:
        weights = fit.curvature / fit.curvature.sum()
        if not fit.rows.problem.loss.is_diagonal:
            # A partial likelihood's curvature depends on the outcomes, and a residual must not.
            weights = fit.rows.data.weights
        self.design = replace(fit.rows.data, weights=weights).design(centre=True, standardize=True)
        self.members = fit.members
        count = self.design.n_columns
        universal = np.sqrt(2 * np.log(count) * (weights @ weights))
        self.penalty = SHARE * universal
        self.factors = np.where(self.design.norms > 0, 1.0, np.inf)
        if self._is_correlated() and (universal > LARGE_PENALTY or not _is_clear(fit)):
            self.penalty = CAUTIOUS_SHARE * universal
            self.factors[candidates] *= CANDIDATES_FACTOR
        self.factors[self.members] *= 1e-9
        self.gram = self.design.normal_equations(weights)[0] if count <= MOST_FOR_GRAM else None
        self._solved: dict[tuple[int, ...], tuple[np.ndarray, np.ndarray]] = {}

    def on(self, data: Dataset) -> Self:
        """The same regressions, for the same rows with other values in their gaps."""
        other = copy(self)
        weighted = replace(data, weights=self.design.weights)
        other.design = weighted.design(centre=True, standardize=True)
        return other

    def _is_correlated(self) -> bool:
        """Whether effects that the fit lacks could pile up on a column that has none."""
        usable, weights = np.flatnonzero(self.design.norms), self.design.weights
        gram = self.design.take(usable[:: len(usable) // SAMPLED_COLUMNS + 1]).gram(weights)
        pairs = (gram**2).sum() - len(gram)
        return bool(pairs > CORRELATED * (weights @ weights) * len(gram) * (len(gram) - 1))

    def residuals(self, variables: np.ndarray, excluded: np.ndarray) -> np.ndarray:
        """(variables, rows), from regressions that leave out each other and the `excluded`."""
        factors = self.factors.copy()
        factors[variables] = factors[excluded] = np.inf
        found = []
        for j in variables.tolist():
            if (key := (j, len(variables), *excluded.tolist())) not in self._solved:
                coef = self._coefficients(j, factors)
                self._solved[key] = np.flatnonzero(coef), coef[coef != 0]
            used, values = self._solved[key]
            found.append(self.design.take(used).combine(values[None])[0])
        return np.array(found)

    def _coefficients(self, column: int, factors: np.ndarray) -> np.ndarray:
        coef = np.zeros(len(factors))
        coef[column] = 1.0
        if self.gram is not None:
            _square_root_lasso(self.gram, coef, factors, self.penalty)
            return coef
        design, weights = self.design, self.design.weights
        taken = np.union1d(self.members, [column])
        for _ in range(MOST_ROUNDS):
            columns, own = design.take(taken), coef[taken]
            _square_root_lasso(columns.gram(weights), own, factors[taken], self.penalty)
            coef[taken] = own
            residual = columns.combine(own[None])[0]
            values = weights * residual / (np.sqrt(weights @ residual**2) or 1.0)
            sizes = np.abs(design.bound_products(values[None], values, 0.0)[2]) / factors
            sizes[taken] = 0.0
            if sizes.max() <= (1 + SLACK) * self.penalty:
                break
            largest = np.argpartition(sizes, -WORKING_SET)[-WORKING_SET:]
            joining = largest[sizes[largest] > self.penalty]
            taken = np.unique(np.concatenate([self.members, np.flatnonzero(coef), joining]))
        return coef


def _is_clear(fit: Refit) -> bool:
    """Where the members only just stand out from noise, others just as real probably do not."""
    squares = (fit.newton.coef**2 / fit.inverse.diagonal() / fit.dispersion)[:-1]
    return bool(
        len(squares) and np.median(squares) > CLEAR**2 * 2 * np.log(fit.rows.design.n_columns)
    )


@vector_kernel
def _square_root_lasso(
    gram: np.ndarray, coef: np.ndarray, factors: np.ndarray, penalty: float
) -> None:
    """Improve a residual's coefficients in place, but for those whose factor exceeds 1.

    The explained column is one of those, with a coefficient of 1. Columns have norm 1 or 0.
    """
    correlations = np.zeros(len(gram))
    for j in range(len(gram)):
        if coef[j] != 0:
            for k in range(len(gram)):
                correlations[k] += coef[j] * gram[j, k]
    squares = (coef * correlations).sum()
    for _ in range(MOST_SWEEPS):
        alpha, largest = penalty * np.sqrt(max(squares, 1e-14)), 0.0
        for j in range(len(gram)):
            alone, bound = coef[j] - correlations[j], alpha * factors[j]
            if factors[j] > 1 or (coef[j] == 0 and abs(alone) <= bound):
                continue
            change = np.copysign(max(abs(alone) - bound, 0.0), alone) - coef[j]
            squares += change * (2 * correlations[j] + change)
            coef[j], largest, row = coef[j] + change, max(largest, abs(change)), gram[j]
            for k in range(len(row)):
                correlations[k] += change * row[k]
        if largest <= TOLERANCE * alpha:
            break
