"""The unpenalized fit on some variables, and Wald tests that start from it."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse, stats

from sparsewise.data.dataset import Dataset
from sparsewise.losses.smooth import Family
from sparsewise.penalties.groups import L1Norm
from sparsewise.solvers.smooth import SmoothProblem
from sparsewise.solvers.smooth.lasso_newton import LassoNewton

ALIASED = 1e-9  # the share of its variance that the other variables leave of a copy
PRIOR = 2.5  # a coefficient's prior standard deviation, per standard deviation, under separation
EXCESS = 1.5  # standard errors by which a sandwich variance must exceed the model's to replace it
FEWEST_DEGREES = 4  # of freedom, for a sandwich variance to be trusted where it is the smaller


class Rows:
    """Rows of positive weight under a loss, with standardized columns."""

    def __init__(self, data: Dataset, family: Family) -> None:
        self.data, self.family, self.count = data, family, len(data.y)
        self.design = data.design(centre=True, standardize=True)
        free = L1Norm(np.zeros(self.design.n_columns))
        self.problem = SmoothProblem(self.design, family.on(data), free, 0.0, False)
        self.is_quadratic = self.problem.loss.is_quadratic
        self.weighted = bool(np.ptp(data.weights) > 1e-9 * data.weights.max())
        units = np.arange(self.count) if data.groups is None else data.groups
        self.units = np.unique(units, return_inverse=True)[1]  # which are independent

    @property
    def informative(self) -> float:
        """How many rows inform a coefficient: the events, or those of the rarer class."""
        y = self.data.y
        if self.family.for_classes:
            return 2.0 * min(np.count_nonzero(y > 0), np.count_nonzero(y < 0))
        if self.family.for_survival or self.family.has_log_link:
            return min(2.0 * np.count_nonzero(y[:, -1] if y.ndim > 1 else y), self.count)
        return self.count

    def independent(self, variables: np.ndarray) -> np.ndarray:
        """Those that neither the earlier ones, the intercept nor the strata can stand in for."""
        newton = LassoNewton(self.problem, variables, np.zeros(len(variables) + 1))
        if self.family.for_survival:
            gram = newton.loss_hessian(newton.derivatives)[:-1, :-1] / self.problem.loss.scale
        else:
            gram = newton.columns.columns.gram(self.data.weights)
        kept, factor = list[int](), np.zeros(gram.shape)
        for j in range(len(variables)):
            left = gram[j] - factor[: len(kept), j] @ factor[: len(kept)]
            if left[j] > ALIASED:
                factor[len(kept)] = left / np.sqrt(left[j])
                kept.append(j)
        return variables[kept]


class Test(NamedTuple):
    """Of some variables together, in the units of standardized columns."""

    estimates: np.ndarray
    errors: np.ndarray
    degrees: np.ndarray  # of freedom of each error
    p_value: float


class Refit:
    """The fit on `members`. With `prior`, a weak ridge keeps separated outcomes finite."""

    def __init__(self, rows: Rows, members: np.ndarray, prior: bool = False) -> None:
        ridge = prior * (not rows.is_quadratic) * rows.problem.loss.scale / PRIOR**2 / rows.count
        start = np.append(np.zeros(len(members)), rows.problem.loss.null_fit())
        self.newton = newton = LassoNewton(replace(rows.problem, l2=ridge), members, start)
        self.converged = newton.solve(0.0)
        self.rows, self.members, self.point = rows, members, newton.derivatives
        self.coef = (newton.coef / newton.scales)[:-1]
        self.curvature = self.point.curvature() * np.ones(rows.count)
        self.hessian = newton.loss_hessian(self.point) + np.diag(newton.ridge)
        self.hessian[-1, -1] += not newton.loss.has_intercept
        self.inverse = _inverse(self.hessian)
        self.spare = max(rows.count - len(members) - 1, 1)  # degrees of freedom

    @cached_property
    def dispersion(self) -> float:
        """What turns the inverse Hessian into a covariance, where the model holds."""
        rows, squares = self.rows, self.point.gradient**2
        if rows.is_quadratic or (rows.weighted and rows.family.has_log_link):
            pearson = (squares / np.maximum(self.curvature, 1e-300)).sum() / self.spare
            return float(max(pearson, 1e-24 * rows.problem.loss.scale**2 * rows.is_quadratic))
        if rows.family.has_log_link:
            pearson = (squares / np.maximum(self.curvature, 1e-300)).sum() * rows.count
            # Each Poisson count adds 2 + 1 / mean to the variance of Pearson's statistic.
            spread = np.sqrt((2 + rows.data.weights / np.maximum(self.curvature, 1e-300)).sum())
            overdispersed = pearson > self.spare + stats.norm.isf(0.005) * spread
            return float(pearson / self.spare if overdispersed else 1.0) / rows.count
        return float(self.curvature @ rows.data.weights / max(self.curvature.sum(), 1e-300))

    def projected(self, directions: np.ndarray, without: np.ndarray) -> np.ndarray:
        """The (k, rows) directions, less what the members other than `without` fit of them."""
        columns, out = self.newton.columns, np.flatnonzero(np.isin(self.members, without))
        slopes = columns.correlate(self.point.hessian_product(directions)) @ self.inverse
        slopes -= slopes[:, out] @ np.linalg.solve(
            self.inverse[np.ix_(out, out)], self.inverse[out]
        )
        return directions - columns.combine(slopes)

    def test(self, variables: np.ndarray, directions: np.ndarray | None = None) -> Test | None:
        """One Newton step along directions that the other members have no part in.

        By default those are the variables themselves, and for members this is the usual Wald test.
        The result is None if nothing is left of the directions.
        """
        own = self.rows.design.take(variables).transpose(slice(None))
        directions = self.projected(own if directions is None else directions, variables)
        curved = self.point.hessian_product(directions)
        overlap, whole = curved @ own.T, (self.point.hessian_product(own) * own).sum(axis=1)
        if np.linalg.svd(overlap / np.sqrt(np.outer(whole, whole) + 1e-300))[1].min() < ALIASED:
            return None
        directions = np.linalg.solve(overlap, directions)
        coef = np.zeros(self.rows.design.n_columns)
        coef[self.members] = self.coef
        estimates = coef[variables] - directions @ self.point.gradient
        return self._wald(estimates, directions, np.linalg.solve(overlap, curved) @ directions.T)

    def _wald(self, estimates: np.ndarray, directions: np.ndarray, bread: np.ndarray) -> Test:
        model, (sandwich, degrees) = self.dispersion * bread, self._sandwich(directions)
        ratios = sandwich.diagonal() / model.diagonal()
        robust = ratios > 1 + EXCESS * np.sqrt(2 / degrees)
        overdispersed = self.rows.family.has_log_link and self.dispersion * self.rows.count > 1.001
        if self.rows.data.groups is not None or self.rows.weighted or overdispersed:
            robust = (ratios > 1) | (degrees >= FEWEST_DEGREES) & (
                self.rows.data.groups is not None
            )
        usual = self.spare if self.rows.is_quadratic else np.inf
        degrees = np.where(robust, np.minimum(degrees, self.spare), usual)
        errors = np.sqrt(np.where(robust, sandwich.diagonal(), model.diagonal()))
        # Several variables take Rao and Scott's correction, which rare levels do not upset.
        root = np.linalg.inv(np.linalg.cholesky(model))
        effects = np.linalg.eigvalsh(root @ sandwich @ root.T)
        if not robust.any() or (self.rows.data.groups is None and effects.mean() < 1):
            effects, freedom = np.ones(len(effects)), usual
        else:
            freedom = min(degrees[robust].mean() * len(effects), self.rows.units.max())
        statistic, count = np.sum((root @ estimates) ** 2) / effects.sum(), effects.sum() ** 2
        count /= effects @ effects
        return Test(estimates, errors, degrees, stats.f.sf(statistic, count, min(freedom, 1e9)))

    def _sandwich(self, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The covariance from the units' own scores, and Satterthwaite's degrees of freedom."""
        by_unit, (totals, inflation) = self._by_unit, self._leverage
        scores = by_unit @ self.point.score_terms(directions).T
        means = by_unit @ (directions * self.curvature).T / totals[:, None]
        scores -= means * (inflation * (by_unit @ self.point.gradient))[:, None]
        shares = by_unit @ (directions**2 * self.curvature).T
        degrees = shares.sum(axis=0) ** 2 / (shares**2).sum(axis=0)
        return scores.T @ scores, np.maximum(np.minimum(degrees, len(totals) - 1), 1.0)

    @cached_property
    def _by_unit(self) -> sparse.csr_array:
        units, count = self.rows.units, self.rows.count
        return sparse.csr_array((np.ones(count), (units, np.arange(count))))

    @cached_property
    def _leverage(self) -> tuple[np.ndarray, np.ndarray]:
        """Each unit's curvature, and the share by which the fit has drawn in its mean residual."""
        weighted, step = (
            sparse.csr_array(self._by_unit * self.curvature),
            2**20 // len(self.hessian),
        )
        totals, parts = np.maximum(weighted.sum(axis=1), 1e-300), []
        for start in range(0, len(totals), step):
            part = weighted[start : start + step]
            used = np.unique(part.indices)
            sums = part[:, used] @ self.newton.columns.rows(used)
            parts.append(((sums @ self.inverse) * sums).sum(axis=1))
        return totals, (1 - np.minimum(np.concatenate(parts) / totals, 0.99)) ** -0.5 - 1

    def separated(self) -> np.ndarray:
        """The members whose coefficients are on their way to infinity."""
        if self.rows.is_quadratic or not (self.newton.is_separable() or not self.converged):
            return self.members[:0]
        flat = self.newton.loss.at(np.full(self.rows.count, self.newton.loss.null_fit()))
        start = self.newton.loss_hessian(flat)
        start[-1, -1] += not self.newton.loss.has_intercept
        return self.members[(self.inverse.diagonal() > 1e6 * _inverse(start).diagonal())[:-1]]


def _inverse(matrix: np.ndarray) -> np.ndarray:
    """A flat direction gets a huge variance, and not the 0 of a pseudo-inverse."""
    sizes, directions = np.linalg.eigh(matrix)
    return directions / np.maximum(sizes, 1e-15 * sizes.max() + 1e-300) @ directions.T
