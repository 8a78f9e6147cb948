"""One model's state from pass to pass of proximal Newton's method."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from sparsewise.data.moments import Moments
from sparsewise.design.base import EPS
from sparsewise.path.from_moments import Scaling
from sparsewise.solvers.certificate import TOLERANCE
from sparsewise.solvers.smooth.lasso_newton import LassoNewton
from sparsewise.solvers.smooth.newton import ROUNDING

# Lengths of steps, as root mean squares of the predictor in the loss's own unit.
PRECISION = 2e-8  # to which a certified model is found
LAST_STEP = 1e-6  # a fold's model takes one this short without a pass to check it
STALE_AFTER = 0.02  # one this long asks for a new Hessian
FIRST_RADIUS = 2.0  # the longest first step

SLOW = 0.05  # a step longer than this share of the last asks for a new Hessian too
SECANTS = 4  # the last steps, from which a borrowed Hessian learns


class Copies(NamedTuple):
    """Columns that repeat another, perhaps in other units, such as both indicators of a yes/no.

    Any split of a coefficient among them is optimal. Models that start from mixtures of others
    would select them all, where a solver in memory selects one.
    """

    originals: np.ndarray  # for each column, the one that takes its coefficient: mostly itself
    signs: np.ndarray

    @classmethod
    def none(cls, count: int) -> "Copies":
        return cls(np.arange(count), np.ones(count))

    @classmethod
    def of(cls, cosines: np.ndarray, prices: np.ndarray, positive: bool) -> "Copies":
        """The original is the one with the least penalty for its size, or the first of those."""
        copies = cls.none(len(prices))
        alike = (cosines if positive else abs(cosines)) > 1 - 16 * EPS
        for j in np.flatnonzero(alike.sum(axis=1) > 1):
            same = np.flatnonzero(alike[j])
            original = same[np.argmax(prices[same] <= (1 + 1e-12) * prices[same].min())]
            copies.originals[j] = original
            copies.signs[j] = np.sign(cosines[j, original])
        # Rounding can make a column like a second, and that like a third.
        chained = np.flatnonzero(copies.originals[copies.originals] != copies.originals)
        copies.originals[chained] = chained
        copies.signs[chained] = 1.0
        return copies

    @property
    def are_original(self) -> np.ndarray:
        return self.originals == np.arange(len(self.originals))

    def merged(self, coef: np.ndarray) -> np.ndarray:
        """The same model on the originals alone, for columns of norm 1."""
        return np.bincount(self.originals, self.signs * coef, len(coef))


def cosines_of(moments: Moments, centred: bool) -> np.ndarray:
    """The Gram matrix of the columns, each of norm 1 or 0."""
    products = moments.covariance[:-1, :-1]
    mean = moments.mean[:-1]
    products = products.copy() if centred else products + np.outer(mean, mean)
    norms = np.sqrt(products.diagonal())
    inverse = (norms > 0) / np.where(norms > 0, norms, 1.0)
    products *= inverse
    products *= inverse[:, None]
    return products


@dataclass(frozen=True, eq=False)
class Training:
    """The rows of all folds but one, and their own coordinates.

    In those each column has norm 1 on these rows, and the intercept is last. `basis` takes them to
    the coordinates of a pass, which are the same for all folds.
    """

    left_out: int | None
    weight: float
    basis: sparse.csr_array
    scaling: Scaling
    expansion: sparse.csr_array  # from the variables' coefficients to the columns'
    copies: Copies

    @property
    def units(self) -> np.ndarray:
        """What a coefficient in the units of X is multiplied by."""
        return np.where(self.scaling.norms > 0, self.scaling.norms * self.scaling.scale, 1.0)

    def point(self, coef: np.ndarray, intercept: float) -> np.ndarray:
        return np.append(
            self.copies.merged(coef * self.units), intercept + coef @ self.scaling.mean
        )

    def model(self, point: np.ndarray) -> tuple[np.ndarray, float]:
        coef = point[:-1] / self.units
        return coef, float(point[-1] - coef @ self.scaling.mean)


class Objective(NamedTuple):
    """The penalty, in a training set's coordinates, and the sizes by which to judge a step."""

    bounds: np.ndarray
    ridge: np.ndarray
    allowed: np.ndarray  # the coordinates that may be other than 0
    one_sided: np.ndarray
    scale: float  # of the loss's gradient
    unit: float  # of the predictor

    def added_penalty(self, old: np.ndarray, new: np.ndarray) -> float:
        """Term by term, which keeps the digits of a short step."""
        ridge = self.ridge @ ((new - old) * (new + old)) / 2
        return float(self.bounds @ (np.abs(new) - np.abs(old)) + ridge)


class Iterate:
    """`point` is the best so far, and `trial` is where the next pass is to look."""

    def __init__(self, training: Training, objective: Objective, certified: bool) -> None:
        self.training = training
        self.objective = objective
        self.certified = certified
        self.point = self.trial = self.gradient = np.zeros(len(objective.bounds))
        self.value = np.inf  # of the loss at `point`; infinite while nothing is known
        self.sums: tuple[np.ndarray, ...] = ()  # at `point`, fold by fold, for other fits to use
        self.done = False
        self.wants_hessian = True
        self.is_slow = False
        self.drifts = False  # whether the steps have stopped shrinking, as on the way to infinity
        self._radius = FIRST_RADIUS * objective.unit
        self._length = np.inf
        self._is_guess = False
        self._secants: list[tuple[np.ndarray, np.ndarray]] = []

    def start(self, point: np.ndarray, value: float, gradient: np.ndarray) -> None:
        self.point = point
        self.value = value
        self.gradient = gradient

    def guess(self, point: np.ndarray) -> None:
        self.trial = point * self.objective.allowed
        self._is_guess = True

    def judge(self, value: float, gradient: np.ndarray) -> bool:
        """Take `trial`, which has this loss, if it is better."""
        step = self.trial - self.point
        added = self.objective.added_penalty(self.point, self.trial)
        if np.isfinite(self.value):
            rise = value - self.value + added
            before, after = (float(each @ step) + added for each in (self.gradient, gradient))
            # Near the solution the change is lost in the values' rounding, but the slopes show it.
            level = (
                rise <= ROUNDING * self.value + 1e-15 * self.objective.scale * self.objective.unit
            )
            if not (rise <= 1e-4 * min(before, 0.0) or (level and after < -0.99 * before)):
                self._retreat(step, before, after)
                return False
            if not self._is_guess:
                self._secants = [*self._secants, (step, gradient - self.gradient)][-SECANTS:]
        self._is_guess = False
        self.start(self.trial, value, gradient)
        return True

    def _retreat(self, step: np.ndarray, before: float, after: float) -> None:
        """To where the slope would be 0, were it linear along the step."""
        share = np.clip(
            np.nan_to_num(before / (before - after)) if after > before else 0.0, 0.1, 0.5
        )
        self.trial = self.point + share * step
        self.wants_hessian = True
        self.is_slow = True
        self._secants.clear()
        if not self._is_guess:
            self._radius = float(share * np.linalg.norm(step))

    @property
    def needs_step(self) -> bool:
        """After `judge`: whether the next trial must come from a Hessian."""
        return self._is_guess or self.trial is self.point

    @property
    def _pulls(self) -> np.ndarray:
        """The size of the smooth part's pull on each coordinate, in a direction open to it."""
        pulls = -(self.gradient + self.objective.ridge * self.point) * self.objective.allowed
        opposed = self.objective.one_sided & (self.point == 0)
        return np.where(opposed, np.maximum(pulls, 0.0), pulls)

    def step(self, hessian: np.ndarray, is_own: bool) -> None:
        """Finish, or choose the next trial. The Hessian is that of `point` itself, or near it."""
        bounds, ridge, allowed, one_sided, scale, unit = self.objective
        pulls = self._pulls
        point = self.point
        tolerances = self._tolerances(hessian)
        errors = np.where(point == 0, np.abs(pulls) - bounds, abs(pulls - bounds * np.sign(point)))
        self._is_guess = False
        self.trial = point
        if (errors <= tolerances).all():
            self.done = True
            return
        used = np.flatnonzero(allowed)
        model = self._corrected(hessian, is_own)[np.ix_(used, used)]
        model[np.diag_indices(len(used))] += ridge[used] + 1e-14 * scale / unit
        solver = _OnQuadratic(
            hessian=model,
            gradient=(self.gradient + ridge * point)[used],
            start=point[used],
            bounds=bounds[used],
            one_sided=one_sided[used],
        )
        target = np.zeros(len(point))
        target[used] = solver.minimum(0.1 * tolerances[used])
        length = float(np.linalg.norm(target - point))
        self.is_slow = length > SLOW * self._length
        self.drifts = length > max(0.5 * self._length, 100 * LAST_STEP * unit)
        self.wants_hessian = self.is_slow or length > STALE_AFTER * unit
        self._length = length
        if length > self._radius:
            target = point + self._radius / length * (target - point)
            self._radius *= 2
        self.trial = target
        if length <= LAST_STEP * unit and not self.certified:
            self.point = target
            self.done = True

    def _tolerances(self, hessian: np.ndarray) -> np.ndarray:
        """Those of the grid solver, or tighter where they would leave a coefficient in doubt."""
        bounds, ridge, allowed, _, scale, unit = self.objective
        penalized = (bounds > 0) & allowed
        least = 0.1 * bounds[penalized].min() if penalized.any() else 0.0
        usual = 0.9 * TOLERANCE * np.where(penalized, bounds, least)
        rounding = ROUNDING * scale + 0.01 * ROUNDING * np.abs(hessian) @ np.abs(self.point)
        return np.minimum(usual, PRECISION * unit * (hessian.diagonal() + ridge)) + rounding

    def _corrected(self, hessian: np.ndarray, is_own: bool) -> np.ndarray:
        """A borrowed Hessian learns from this model's last steps, by the update of BFGS."""
        if is_own:
            self._secants.clear()
        for step, change in self._secants if self.wants_hessian else self._secants[-1:]:
            image = hessian @ step
            bend = max(step @ image, 1e-300)
            if 1e-3 < (change @ step) / bend < 1e3:
                hessian = hessian - np.outer(image, image / bend)
                hessian += np.outer(change, change / (change @ step))
        return hessian

    @property
    def entering_alpha(self) -> float:
        """With the bounds of alpha = 1, the alpha at which the first excluded variable enters."""
        pulls = -self.gradient
        bounds = self.objective.bounds
        sizes = np.where(self.objective.one_sided, pulls, np.abs(pulls))
        enters = (bounds > 0) & (sizes > 10 * ROUNDING * self.objective.scale)
        return float((sizes[enters] / bounds[enters]).max(initial=0.0))

    @property
    def duality_gap(self) -> float:
        """A bound for any loss, at the gradient shrunk until it is a feasible dual point."""
        bounds = self.objective.bounds
        pulls = self._pulls
        point = self.point
        sizes = np.abs(pulls) - 2 * ROUNDING * self.objective.scale
        shrink = 1 / (sizes[bounds > 0] / bounds[bounds > 0]).max(initial=1.0)
        mismatch = bounds @ np.abs(point) - shrink * (pulls @ point)
        smooth = self.value + self.objective.ridge @ point**2 / 2
        return float((1 - shrink) * smooth + abs(mismatch))


class _OnQuadratic(LassoNewton):
    """The grid solver's active-set steps, for `gradient . d + d . hessian . d / 2 + bounds . |x|`.

    Here d is x - start. There are no rows: the Hessian alone says how a step changes the gradient.
    """

    def __init__(
        self,
        hessian: np.ndarray,
        gradient: np.ndarray,
        start: np.ndarray,
        bounds: np.ndarray,
        one_sided: np.ndarray,
    ) -> None:
        self.matrix = hessian
        self.correlations = -gradient
        self.coef = start.copy()
        self.alpha = 1.0
        self.bounds = bounds
        self.one_sided = one_sided

    def _hessian(self) -> np.ndarray:
        return self.matrix

    def _step(self, direction: np.ndarray, slope: float, longest: float) -> None:
        change = self.matrix @ direction
        step = min(-slope / max(direction @ change, 1e-300), longest, 1e6)
        coef = self.coef + step * direction
        coef[np.abs(coef) <= 1e-14 * np.abs(self.coef)] = 0.0
        self.coef = coef
        self.correlations = self.correlations - step * change

    def minimum(self, tolerances: np.ndarray) -> np.ndarray:
        self._minimize(tolerances, None)
        return self.coef
