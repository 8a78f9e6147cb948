"""Fits without the L1 penalty among a pool of columns, and the quadratic about each.

Coefficients here are per standard deviation, and any intercept is at its best for them.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import lsq_linear

from sparsewise.data.dataset import Dataset
from sparsewise.data.moments import Moments
from sparsewise.design import Columns, Design
from sparsewise.losses.smooth import Derivatives, Family
from sparsewise.path.from_moments import Scaling
from sparsewise.path.options import Options

# A likelihood's ridge is a normal prior on the logarithm of odds, rates or hazards per standard
# deviation. It bounds a fit that separates, and offsets the luck of effects that were selected.
# No one width suits weak and strong effects alike, so it is a share of the lasso's largest. This
# share gave calibration slopes nearest to 1 on real tables.
PRIOR_SHARE = 0.5
NARROWEST_PRIOR = 0.3
WIDEST_PRIOR = 5.0  # also that of a kept variable, which was not selected
# Least squares needs only enough of a ridge to tell copies of one column apart from rounding.
JITTER = 1e-10
LEAST_ERROR = 1e-9  # as a share of the variance of y; below it a fit is perfect but for the jitter

# Newton's method takes a last step once that gains less chi-squared than this.
LAST_GAIN = 1e-3
MOST_STEPS = 50
MOST_HALVINGS = 30
CELLS_AT_ONCE = 2**20


@dataclass(frozen=True)
class Refit:
    coef: np.ndarray  # for the whole pool
    intercept: float
    value: float  # the mean loss and the ridge
    dispersion: float  # twice a fall in `value`, over this, is a chi-squared statistic
    derivatives: Derivatives | None = None


class Refits(ABC):
    """One loss, on some rows and a pool of their columns."""

    def __init__(self, scaling: Scaling | Design, n_rows: int, options: Options) -> None:
        self.scaling = scaling
        self.n_rows = n_rows
        self.options = options

    @abstractmethod
    def at(self, coef: np.ndarray, intercept: float) -> Refit:
        """The model with these coefficients."""

    @abstractmethod
    def fit(self, members: np.ndarray, start: Refit) -> Refit:
        """The best model of these places in the pool."""

    @abstractmethod
    def table(self, model: Refit) -> np.ndarray:
        """[H, b], such that near this model `value` is x'Hx / 2 - b'x and a constant."""

    def standardized(self, coef: np.ndarray, intercept: float) -> tuple[np.ndarray, float]:
        return coef * self.scaling.scale, intercept + float(coef @ self.scaling.mean)

    def in_units_of_x(self, model: Refit) -> tuple[np.ndarray, float]:
        coef = model.coef / self.scaling.scale
        if not self.options.fit_intercept:
            return coef, 0.0
        return coef, model.intercept - float(coef @ self.scaling.mean)

    def _ridge(self, strength: float | np.ndarray) -> np.ndarray:
        """With the user's own. A constant column gets one too, which keeps it at zero."""
        scaling = self.scaling
        own = self.options.l2 / (1.0 if self.options.standardize else scaling.scale**2)
        return np.where(scaling.norms > 0, strength * scaling.norms**2 + own, 1.0)

    def _minimize(self, hessian: np.ndarray, pull: np.ndarray, members: np.ndarray) -> np.ndarray:
        one_sided = self.options.one_sided[members]
        if not one_sided.any():
            return np.linalg.solve(hessian, pull)
        lower = np.linalg.cholesky(hessian)
        bounds = np.where(one_sided, 0.0, -np.inf), np.inf
        found = lsq_linear(lower.T, np.linalg.solve(lower, pull), bounds, method="bvls")
        return np.where(found.active_mask, 0.0, found.x)

    def _per_degree_of_freedom(self, coef: np.ndarray) -> float:
        fitted = int(np.count_nonzero(coef)) + self.options.fit_intercept
        return 1 / max(self.n_rows - fitted, 1)


class LeastSquares(Refits):
    """The quadratic is exact, and needs only moments."""

    def __init__(self, moments: Moments, options: Options) -> None:
        scaling = Scaling.of(moments, replace(options, standardize=True))
        super().__init__(scaling, moments.n_rows, options)
        products = moments.covariance
        if not options.fit_intercept:
            products = products + np.outer(moments.mean, moments.mean)
        multiplier = np.append((scaling.norms > 0) / scaling.scale, 1.0)
        self._table = (products * multiplier * multiplier[:, None])[:-1]
        self._table[:, :-1] += np.diag(self._ridge(JITTER))
        self._total = float(products[-1, -1])
        self._mean = float(moments.mean[-1])

    def at(self, coef: np.ndarray, intercept: float) -> Refit:
        error = self._total + float(coef @ (self._table @ np.append(coef, -2.0)))
        noise = max(error, LEAST_ERROR * self._total) or 1.0
        return Refit(coef, self._mean, error / 2, noise * self._per_degree_of_freedom(coef))

    def fit(self, members: np.ndarray, start: Refit) -> Refit:
        rows = self._table[members]
        coef = np.zeros(len(self._table))
        coef[members] = self._minimize(rows[:, members], rows[:, -1], members)
        return self.at(coef, self._mean)

    def table(self, model: Refit) -> np.ndarray:
        return self._table


class Likelihood(Refits):
    """Any smooth family, by Newton's method. `start` is a fair model, in the units of X."""

    def __init__(
        self,
        data: Dataset,
        family: Family,
        options: Options,
        start: tuple[np.ndarray, float],
        kept: np.ndarray,
    ) -> None:
        self._loss = family.on(data)
        centre = options.fit_intercept or not self._loss.has_intercept
        self._design = data.design(centre=centre, standardize=True)
        options = replace(options, fit_intercept=centre and self._loss.has_intercept)
        super().__init__(self._design, int(np.count_nonzero(data.weights)), options)
        self._is_dispersed = not family.can_separate
        self._pool = self._design.take(np.arange(data.X.shape[1]))
        self._strengths = np.zeros(data.X.shape[1])
        lasso = self.at(*self.standardized(*start))
        largest = np.abs(lasso.coef[~kept]).max(initial=0.0)
        width = np.clip(PRIOR_SHARE * largest, NARROWEST_PRIOR, WIDEST_PRIOR)
        strengths = lasso.dispersion / np.where(kept, WIDEST_PRIOR, width) ** 2
        self._strengths = self._ridge(np.maximum(strengths, JITTER * self._loss.scale))

    def at(self, coef: np.ndarray, intercept: float) -> Refit:
        return self._at(self._pool.combine(coef[None])[0], coef, intercept)

    def _at(self, products: np.ndarray, coef: np.ndarray, intercept: float) -> Refit:
        derivatives = self._loss.at(products + intercept)
        value = derivatives.value + float(self._strengths @ coef**2) / 2
        return Refit(coef, intercept, value, self._dispersion(derivatives, coef), derivatives)

    def _dispersion(self, derivatives: Derivatives, coef: np.ndarray) -> float:
        """The variance of the score over its curvature. It is 1 / n for a plain likelihood."""
        curvature = derivatives.curvature()
        if self._is_dispersed:
            variance = derivatives.gradient @ derivatives.gradient
            variance *= self.n_rows * self._per_degree_of_freedom(coef)
        else:
            variance = self._design.weights @ curvature
        if not variance > 0:
            return 1 / self.n_rows
        return max(float(variance / curvature.sum()), LEAST_ERROR * self._loss.scale / self.n_rows)

    def fit(self, members: np.ndarray, start: Refit) -> Refit:
        columns = self._design.take(members)

        def at(own: np.ndarray, intercept: float) -> Refit:
            coef = np.zeros(len(start.coef))
            coef[members] = own
            return self._at(columns.combine(own[None])[0], coef, intercept)

        # Leaving out one of two columns that cancel can be far worse than starting afresh.
        model = at(start.coef[members], start.intercept)
        if not model.value < start.value + self._loss.scale:
            intercept = self._loss.null_fit() if self.options.fit_intercept else 0.0
            model = min(at(np.zeros(len(members)), intercept), model, key=lambda each: each.value)
        for _ in range(MOST_STEPS):
            own = model.coef[members]
            hessian, gradient, means, shift = self._expansion(model, columns, members)
            step = self._minimize(hessian, hessian @ own - gradient, members) - own
            intercept_step = shift - float(means @ step)
            for halvings in range(MOST_HALVINGS):
                length = 0.5**halvings
                trial = at(own + length * step, model.intercept + length * intercept_step)
                if trial.value <= model.value + LAST_GAIN * model.dispersion / 4:
                    break
            else:
                break
            gain = 2 * (model.value - trial.value) / trial.dispersion
            model = trial
            if gain < LAST_GAIN:
                break
        return model

    def table(self, model: Refit) -> np.ndarray:
        hessian, gradient, _, _ = self._expansion(model, self._pool, np.arange(len(model.coef)))
        return np.column_stack([hessian, hessian @ model.coef - gradient])

    def _expansion(
        self, model: Refit, columns: Columns, members: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
        """The Hessian and gradient, given that the intercept moves by shift - means @ step."""
        derivatives = model.derivatives
        assert derivatives is not None
        curvature = derivatives.curvature()
        gradient, sums = columns.correlate(np.array([derivatives.gradient, curvature]))
        hessian = self._hessian(derivatives, columns, len(members))
        means = np.zeros(len(members))
        shift = 0.0
        if self.options.fit_intercept and curvature.any():
            means = sums / curvature.sum()
            shift = -float(derivatives.gradient.sum() / curvature.sum())
            hessian -= np.outer(means, sums)
            gradient += shift * sums
        ridge = self._strengths[members]
        return hessian + np.diag(ridge), gradient + ridge * model.coef[members], means, shift

    def _hessian(self, derivatives: Derivatives, columns: Columns, width: int) -> np.ndarray:
        if self._loss.is_diagonal:
            return columns.gram(derivatives.curvature())
        hessian = np.empty((width, width))
        step = max(CELLS_AT_ONCE // self.n_rows, 1)
        for start in range(0, width, step):
            some = slice(start, start + step)
            hessian[some] = columns.correlate(derivatives.hessian_product(columns.transpose(some)))
        return hessian
