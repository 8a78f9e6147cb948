"""The unpenalized fit on some variables, and the estimates that are a Newton step from it."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import optimize, stats
from scipy.linalg.lapack import dpotrf

from sparsewise.data.dataset import Dataset
from sparsewise.inference.model_checks import pearson_residuals
from sparsewise.losses.rowwise import RowwiseFamily
from sparsewise.losses.smooth import Derivatives, Family
from sparsewise.losses.tweedie import TweedieFamily
from sparsewise.penalties.groups import L1Norm
from sparsewise.solvers.smooth import SmoothProblem
from sparsewise.solvers.smooth.lasso_newton import LassoNewton

ALIASED = 1e-9  # the share of its variance that the other variables leave of a copy
PRIOR = 2.5  # a coefficient's prior standard deviation, per standard deviation, under separation
# Levels at which counts are judged not to be Poisson's. The first is lenient, since overdispersion
# that goes unseen makes intervals too narrow. Underdispersion only makes them too wide.
OVERDISPERSED, UNDERDISPERSED = 0.05, 0.001
# Wald's chi-squared is in doubt if a rough likelihood ratio is clear, and so many times as large.
CLEAR, STEEP = 10.0, 3.0
NEGLIGIBLE = 0.1  # a dispersion this near 1 moves a standard error by 5% at most


class Rows:
    """Rows of positive weight under a loss, with standardized columns."""

    def __init__(self, data: Dataset, family: Family) -> None:
        self.data = data
        self.family = family
        self.count = len(data.y)
        self.design = data.design(centre=True, standardize=True)
        free = L1Norm(np.zeros(self.design.n_columns))
        self.problem = SmoothProblem(self.design, family.on(data), free, 0.0, False)
        self.is_quadratic = self.problem.loss.is_quadratic
        self.weighted = bool(np.ptp(data.weights) > 1e-9 * data.weights.max())
        labels = np.arange(self.count) if data.groups is None else data.groups
        self.clusters = np.unique(labels, return_inverse=True)[1]  # which are independent
        self.n_clusters = int(self.clusters.max()) + 1

    @property
    def is_plain(self) -> bool:
        """Whether the rows are independent and count alike, as a likelihood ratio needs."""
        return not self.weighted and self.data.groups is None

    @property
    def informative(self) -> float:
        """How many rows inform a coefficient."""
        return self.count if self.is_quadratic else self.family.informative(self.data.y)

    @property
    def measured(self) -> int:
        """How many rows are amounts with noise around them, as a share of many trials is too."""
        if self.family.for_shares:
            return int(np.count_nonzero(self.data.y % 1))
        return self.count if self.is_quadratic else 0

    def independent(self, variables: np.ndarray) -> np.ndarray:
        """Those that neither the earlier ones, the intercept nor the strata can stand in for."""
        newton = LassoNewton(self.problem, variables, np.zeros(len(variables) + 1))
        if self.problem.loss.is_diagonal:
            gram = newton.columns.columns.gram(self.data.weights)
        else:
            gram = newton.loss_hessian(newton.derivatives)[:-1, :-1] / self.problem.loss.scale
        return variables[independent_columns(gram)]

    def residuals(self, variables: np.ndarray, given: np.ndarray) -> np.ndarray:
        """(variables, rows): what least squares on the other `given` ones leaves of them."""
        weights = self.data.weights
        values = self.design.take(variables).transpose(slice(None))
        columns = self.design.take(np.setdiff1d(given, variables))
        slopes = np.linalg.solve(columns.gram(weights), columns.correlate(values * weights).T)
        return values - columns.combine(slopes.T)


def independent_columns(gram: np.ndarray) -> np.ndarray:
    """The positions of the standardized columns that earlier ones do not determine."""
    if len(gram):
        factor, failed = dpotrf(gram)
        if not failed and factor.diagonal().min() ** 2 > ALIASED:
            return np.arange(len(gram))
    kept: list[int] = []
    factor = np.zeros(gram.shape)
    for j in range(len(gram)):
        left = gram[j, j:] - factor[: len(kept), j] @ factor[: len(kept), j:]
        if left[0] > ALIASED:
            factor[len(kept), j:] = left / np.sqrt(left[0])
            kept.append(j)
    return np.array(kept, int)


class Contrasts(NamedTuple):
    """Some estimates, in the units of standardized columns.

    Each one's error is the product of a direction, which has an entry for every row, with the
    loss's gradient. A column may have thousands of levels, so directions are made on demand.
    """

    estimates: np.ndarray
    bread: np.ndarray  # their covariance under the model, over the dispersion
    loadings: np.ndarray  # a row for each, which `expand` turns into its direction
    expand: Callable[[np.ndarray], np.ndarray]

    def take(self, places: np.ndarray) -> "Contrasts":
        bread = self.bread[np.ix_(places, places)]
        return Contrasts(self.estimates[places], bread, self.loadings[places], self.expand)


class Refit:
    """The fit on `members`. With `prior`, a weak ridge keeps separated outcomes finite.

    With `at`, a fit on fewer members, it stays at that one's predictor unless the loss is
    quadratic. Its `contrasts` are then one step from there, and their test is the score test.
    `near` is a fit that it merely starts from.
    """

    def __init__(
        self,
        rows: Rows,
        members: np.ndarray,
        prior: bool = False,
        at: "Refit | None" = None,
        near: "Refit | None" = None,
    ) -> None:
        self.rows = rows
        self.members = members
        self.prior = prior
        ridge = 0.0
        if prior and not rows.is_quadratic:
            ridge = rows.problem.loss.scale / PRIOR**2 / rows.count
        start = np.append(np.zeros(len(members)), rows.problem.loss.null_fit())
        if (known := at or near) is not None:
            start = np.append(known.all_coef[members], known.newton.coef[-1])
        newton = LassoNewton(replace(rows.problem, l2=ridge), members, start)
        self.newton: LassoNewton = newton
        self.converged = newton.solve(0.0) if at is None or rows.is_quadratic else False
        self.point = newton.derivatives
        self.coef = (newton.coef / newton.scales)[:-1]
        self.information = self._expected()
        self.curvature = np.maximum(self.information.curvature() * np.ones(rows.count), 1e-300)
        hessian = newton.loss_hessian(self.information) + np.diag(newton.ridge)
        if not newton.loss.has_intercept:
            hessian[-1, -1] += rows.problem.loss.scale
        self.root = _inverse_root(hessian)
        self.inverse = self.root.T @ self.root
        self.spare = max(rows.count - len(members) - 1, 1)  # degrees of freedom

    def _expected(self) -> Derivatives:
        """Fisher's information, as in R: the curvature if each y were its fitted mean."""
        data, family, predictor = self.rows.data, self.rows.family, self.newton.predictor
        if not family.has_log_link:
            return self.point
        means = family.inverse_link(data.with_offset(predictor[:, None])[:, 0])
        return family.on(replace(data, y=means)).at(predictor)

    @property
    def all_coef(self) -> np.ndarray:
        """A coefficient for every variable."""
        coef = np.zeros(self.rows.design.n_columns)
        coef[self.members] = self.coef
        return coef

    @property
    def dispersion(self) -> float:
        """What turns the inverse Hessian into a covariance, where the model holds."""
        return self.estimated_dispersion if self.has_dispersion else self.nominal_dispersion

    @property
    def nominal_dispersion(self) -> float:
        """That of a likelihood, which is one over the effective number of rows."""
        return float(self.curvature @ self.rows.data.weights / self.curvature.sum())

    @cached_property
    def estimated_dispersion(self) -> float:
        """From Pearson's residuals, less what any remaining Newton step would take of them."""
        data, family = self.rows.data, self.rows.family
        assert isinstance(family, RowwiseFamily)
        predictor = data.with_offset(self.newton.predictor[:, None])[:, 0]
        squares = data.weights @ pearson_residuals(family, data.y, predictor) ** 2
        squares -= np.sum((self.root @ self._gradient) ** 2)
        return max(float(squares / self.spare), self.least_dispersion)

    @property
    def least_dispersion(self) -> float:
        """Rounding error, so that a perfect fit does not confirm every variable."""
        return float(1e-24 * self.rows.problem.loss.scale**2 / self.curvature.sum())

    @cached_property
    def has_dispersion(self) -> bool:
        """Whether the noise must be estimated, as for amounts, rates and overdispersed counts."""
        rows = self.rows
        if rows.family != TweedieFamily(1.0):
            return rows.is_quadratic or rows.family.has_log_link or rows.family.for_shares
        if rows.weighted or (rows.data.y % 1).any():
            return True
        pearson = self.estimated_dispersion * rows.count * self.spare
        if abs(pearson / self.spare - 1) < NEGLIGIBLE:
            return False
        # Each Poisson count adds 2 + 1 / mean to the variance of Pearson's statistic.
        spread = np.sqrt((2 + rows.data.weights / np.maximum(self.curvature, 1e-200)).sum())
        lowest = self.spare - stats.norm.isf(UNDERDISPERSED) * spread
        return not lowest < pearson < stats.chi2.isf(OVERDISPERSED, self.spare)

    @cached_property
    def _gradient(self) -> np.ndarray:
        return self.newton.columns.correlate(self.point.gradient[None])[0]

    def contrasts(self, variables: np.ndarray) -> Contrasts:
        """Of some members. At the solution these are just their coefficients."""
        places = self._places(variables)
        scales = self.newton.scales[places]
        loadings = self.inverse[places] / scales[:, None]
        estimates = self.coef[places] - loadings @ self._gradient
        bread = loadings[:, places] / scales
        return Contrasts(estimates, bread, loadings, self.newton.columns.combine)

    def debiased(self, variables: np.ndarray, directions: np.ndarray) -> Contrasts | None:
        """Of any variables: a Newton step along what the other members leave of the directions.

        The result is None if they leave nothing.
        """
        columns, bend = self.newton.columns, self.information.hessian_product
        out = np.flatnonzero(np.isin(self.members, variables))
        slopes = columns.correlate(bend(directions)) @ self.inverse
        slopes -= slopes[:, out] @ np.linalg.solve(
            self.inverse[np.ix_(out, out)], self.inverse[out]
        )
        directions = directions - columns.combine(slopes)
        own = self.rows.design.take(variables).transpose(slice(None))
        curved = bend(directions)
        overlap = curved @ own.T
        whole = np.abs((bend(own) * own).sum(axis=1))
        if whole.min() < ALIASED * self.curvature.sum():
            return None
        if np.linalg.svd(overlap / np.sqrt(np.outer(whole, whole)))[1].min() < ALIASED:
            return None
        directions = np.linalg.solve(overlap, directions)
        estimates = self.all_coef[variables] - directions @ self.point.gradient
        bread = np.linalg.solve(overlap, curved) @ directions.T
        return Contrasts(estimates, bread, np.eye(len(variables)), lambda mix: mix @ directions)

    def evidence(self, variable: int, direction: np.ndarray, estimate: float) -> float:
        """How far the loss really falls along an estimate's direction, over what Wald assumes.

        Three events in a rare level can make a z of 5, and yet be no surprise to the likelihood.
        """
        start = self.newton.predictor
        if variable in self.members:  # without it, the other members move to make up for it
            (place,) = self._places(np.array([variable]))
            change = self.inverse[place] * self.newton.coef[place] / self.inverse[place, place]
            start = start - self.newton.columns.combine(change[None])[0]
        length = estimate / self.information.bend(direction)

        def value(step: float) -> float:
            return self.newton.loss.at(start + step * length * direction).value

        least = optimize.minimize_scalar(value, bounds=(0.0, 3.0), options={"xatol": 0.01}).fun
        return float(2 * (value(0.0) - least) / (length * estimate))

    @cached_property
    def steep(self) -> np.ndarray:
        """The members whose loss is far steeper towards 0 than Wald's test assumes.

        A word that is in one class alone has a huge standard error, however often it occurs.
        """
        if self.has_dispersion:
            return self.members[:0]
        coef, variances = self.newton.coef[:-1], self.inverse.diagonal()[:-1]
        # Such a member's own rows are fitted far more surely than the average row.
        inflation = variances / self.newton.scales[:-1] ** 2 * self.curvature.sum()
        rises = np.zeros(len(coef))
        for place in np.flatnonzero(inflation > STEEP).tolist():
            change = self.inverse[[place]] * coef[place] / variances[place]
            predictor = self.newton.predictor - self.newton.columns.combine(change)[0]
            rises[place] = 2 * (self.newton.loss.at(predictor).value - self.point.value)
        clear = rises > CLEAR * self.dispersion
        return self.members[clear & (rises > STEEP * coef**2 / variances)]

    def without(self, variable: int) -> "Refit":
        return Refit(self.rows, self.members[self.members != variable], self.prior, near=self)

    def likelihood_ratio(self, smaller: "Refit") -> float:
        """As a chi-squared statistic."""
        return max(2 * (smaller.point.value - self.point.value) / self.dispersion, 0.0)

    def _places(self, variables: np.ndarray) -> np.ndarray:
        order = np.argsort(self.members)
        return order[np.searchsorted(self.members, variables, sorter=order)]

    def separated(self) -> np.ndarray:
        """The members whose coefficients are on their way to infinity."""
        if self.rows.is_quadratic or (self.converged and not self.newton.is_separable()):
            return self.members[:0]
        start = Refit(self.rows, self.members, at=Refit(self.rows, self.members[:0]))
        return self.members[(self.inverse.diagonal() > 1e6 * start.inverse.diagonal())[:-1]]


def _inverse_root(matrix: np.ndarray) -> np.ndarray:
    """R, where R'R is the inverse. A flat direction gets a huge variance, and not 0."""
    sizes, directions = np.linalg.eigh(matrix)
    return (directions / np.sqrt(np.maximum(sizes, 1e-15 * sizes.max() + 1e-300))).T
