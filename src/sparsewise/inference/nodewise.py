"""What is a variable's own: its residual from the square-root lasso on all the others.

Any such residual gives a valid test if it is nearly uncorrelated with the other columns, so a few
digits suffice, and coordinate descent finds them far sooner than an exact path.
"""

from dataclasses import replace

import numpy as np

from sparsewise._jit import vector_kernel
from sparsewise.inference.refit import Refit

# Shares of the universal penalty, sqrt(2 log p / n). The smaller has less bias, and less power.
SHARE, CAUTIOUS_SHARE = 0.5, 1 / 3
CORRELATED = 3.0  # times the mean squared correlation of independent columns
CLEAR, LARGE_PENALTY = 1.35, 0.35  # the first is a typical member's |z| over sqrt(2 log p)
SAMPLED_COLUMNS = 200
MOST_FOR_GRAM, WORKING_SET = 1500, 200  # columns
TOLERANCE, MOST_SWEEPS, MOST_ROUNDS = 0.02, 500, 20  # the first is a share of the penalty


class Nodewise:
    """Rows count by the fit's curvature, and the fit's members are not penalized."""

    def __init__(self, fit: Refit) -> None:
        weights = fit.curvature / fit.curvature.sum()
        self.design = replace(fit.rows.data, weights=weights).design(centre=True, standardize=True)
        count, self.members = self.design.n_columns, fit.members
        universal = np.sqrt(2 * np.log(count) * (weights @ weights))
        cautious = self._is_correlated() and (universal > LARGE_PENALTY or not _is_clear(fit))
        self.penalty = (CAUTIOUS_SHARE if cautious else SHARE) * universal
        self.gram = self.design.normal_equations(weights)[0] if count <= MOST_FOR_GRAM else None

    def _is_correlated(self) -> bool:
        """Whether effects that the fit lacks could pile up on a column that has none."""
        usable, weights = np.flatnonzero(self.design.norms), self.design.weights
        gram = self.design.take(usable[:: len(usable) // SAMPLED_COLUMNS + 1]).gram(weights)
        pairs = (gram**2).sum() - len(gram)
        return bool(pairs > CORRELATED * (weights @ weights) * len(gram) * (len(gram) - 1))

    def residuals(self, variables: np.ndarray, excluded: np.ndarray) -> np.ndarray:
        """(variables, rows), from regressions that leave out the `excluded` as well."""
        factors = np.where(self.design.norms > 0, 1.0, np.inf)
        factors[self.members] *= 1e-9
        factors[variables], factors[excluded] = np.inf, np.inf
        return np.array([self._residual(j, factors) for j in variables])

    def _residual(self, column: int, factors: np.ndarray) -> np.ndarray:
        design = self.design
        if self.gram is not None:
            coef = _square_root_lasso(self.gram, column, factors, self.penalty)
            return design.take(np.flatnonzero(coef)).combine(coef[None, coef != 0])[0]
        taken = np.isin(np.arange(len(factors)), [column, *self.members])
        for _ in range(MOST_ROUNDS):
            columns, place = design.take(np.flatnonzero(taken)), int(taken[:column].sum())
            gram = columns.gram(design.weights)
            coef = _square_root_lasso(gram, place, factors[taken], self.penalty)
            residual = columns.combine(coef[None])[0]
            values = design.weights * residual / (np.sqrt(design.weights @ residual**2) or 1.0)
            sizes = np.abs(design.bound_products(values[None], values, 0.0)[2]) / factors * ~taken
            if sizes.max() <= (1 + TOLERANCE) * self.penalty:
                break
            taken[np.argpartition(sizes, -WORKING_SET)[-WORKING_SET:]] = True
        return residual


def _is_clear(fit: Refit) -> bool:
    """Where the members only just stand out from noise, others just as real probably do not."""
    squares = (fit.newton.coef**2 / fit.inverse.diagonal() / fit.dispersion)[:-1]
    return bool(
        len(squares) and np.median(squares) > CLEAR**2 * 2 * np.log(fit.rows.design.n_columns)
    )


@vector_kernel
def _square_root_lasso(
    gram: np.ndarray, column: int, factors: np.ndarray, penalty: float
) -> np.ndarray:
    """The residual's own coefficients, which are 1 for `column`. Columns have norm 1 or 0."""
    coef, correlations = np.zeros(len(gram)), gram[column].copy()
    coef[column], squares = 1.0, gram[column, column]
    for _ in range(MOST_SWEEPS):
        alpha, largest = penalty * np.sqrt(max(squares, 1e-14)), 0.0
        for j in range(len(gram)):
            alone, bound = coef[j] - correlations[j], alpha * factors[j]
            if j == column or (coef[j] == 0 and abs(alone) <= bound):
                continue
            change = np.copysign(max(abs(alone) - bound, 0.0), alone) - coef[j]
            squares += change * (2 * correlations[j] + change)
            coef[j], largest, row = coef[j] + change, max(largest, abs(change)), gram[j]
            for k in range(len(row)):
                correlations[k] += change * row[k]
        if largest <= TOLERANCE * alpha:
            break
    return coef
