"""Loss plus penalty on a working set of columns. Parameters are W beside the intercepts.

The distance from a stationary point is measured so that the units of X do not matter.
"""

from functools import cached_property

import numpy as np

from sparsewise.losses.smooth import Derivatives, SmoothLoss
from sparsewise.penalties.penalty import Penalty
from sparsewise.solvers.nonoverlap.working_columns import SMALL, WorkingColumns

# The most numbers in a dense block of Z while a Hessian is summed.
BLOCK = 2**19

# Changes in the objective below this share of it are too near rounding to judge a step by.
NOISE = 1e-12

# A working set with this share of the stored numbers is not copied to find its gradient.
MOST = 1 / 3

# Violations are never measured against less than this share of a gradient's natural size,
# or a tiny alpha would ask for digits that rounding has removed.
FINEST = 1e-6

# The share that stands in for alpha when there is no L1 term, and so no selection to settle.
WITHOUT_L1 = 1e-2


class Objective:
    """The objective as a function of the columns `indices` of `every`, the others being zero."""

    def __init__(
        self, every: WorkingColumns, indices: np.ndarray, loss: SmoothLoss, penalty: Penalty
    ) -> None:
        self.every = every
        self.indices = indices
        self.loss = loss
        self.penalty = penalty
        self.size = int(every.sizes[indices].sum())
        norms = every.norms[indices]
        self.local = penalty.on(indices)
        last = intercept_unit(float(every.norms.max()), loss.scale, penalty)
        self.units = np.append(column_units(norms * loss.scale, self.local), last)
        self.squared_norms = np.append(norms**2, 1.0)
        self.has_intercept = bool(every.constant)

    @cached_property
    def columns(self) -> WorkingColumns:
        return self.every.subset(self.indices)

    @cached_property
    def has_most(self) -> bool:
        return self.size > MOST * len(self.every.stored.values)

    def at(self, params: np.ndarray, scores: np.ndarray | None = None) -> "Point":
        scores = self._scores(params) if scores is None else scores
        return Point(self, params, scores, self.loss.at(scores))

    def _scores(self, params: np.ndarray) -> np.ndarray:
        large = len(self.every.stored.values) * len(params) > SMALL
        if large and np.count_nonzero(params) < MOST * params.size:
            return self.every.combine_by_entry(params, self.indices)
        return self.columns.combine(params)


class Point:
    """The objective at `params`. Derivatives are those of the smooth part, found on demand."""

    def __init__(
        self, objective: Objective, params: np.ndarray, scores: np.ndarray, loss: Derivatives
    ) -> None:
        self.objective = objective
        self.params = params
        self.scores = scores
        self.loss = loss
        self.W = params[:, :-1]
        self._everywhere: np.ndarray | None = None
        self.smooth_penalty = objective.penalty.smooth_part(self.W)
        self.smooth_value = self.loss.value + self.smooth_penalty.value

    @cached_property
    def value(self) -> float:
        return self.smooth_value + self.objective.local.nonsmooth_value(self.W)

    @property
    def noise(self) -> float:
        """A change in `value` that could be rounding."""
        return NOISE * (self.value + self.objective.penalty.ldd)

    def restated(self, objective: Objective, params: np.ndarray) -> "Point":
        """The same model on other columns, with what is known of its loss."""
        point = Point(objective, params, self.scores, self.loss)
        point._everywhere = self._everywhere
        return point

    def loss_gradient(self) -> np.ndarray:
        """In every column, and last in the intercepts."""
        if self._everywhere is None:
            self._everywhere = self.objective.every.correlate(self.loss.gradient)
        return self._everywhere

    @cached_property
    def gradient(self) -> np.ndarray:
        if self._everywhere is not None or self.objective.has_most:
            gradient = self.loss_gradient().take(np.append(self.objective.indices, -1), axis=1)
        else:
            gradient = self.objective.columns.correlate(self.loss.gradient)
        gradient[:, :-1] += self.smooth_penalty.gradient()
        return gradient

    @cached_property
    def thresholds(self) -> np.ndarray:
        thresholds = np.zeros(self.params.shape)
        thresholds[:, :-1] = self.objective.local.thresholds(self.W)
        return thresholds

    @cached_property
    def violations(self) -> np.ndarray:
        excess = violations(
            self.params, self.gradient, self.thresholds, self.objective.penalty.positive
        )
        excess[:, -1] = np.abs(self.gradient[:, -1])
        return excess / self.objective.units

    @cached_property
    def residual(self) -> float:
        return float(self.violations.max())

    def curvature(self) -> np.ndarray:
        """A positive stand-in for the Hessian's diagonal."""
        by_row = self.loss.curvature()
        diagonal = self.objective.columns.correlate_squares(by_row)
        # A column whose rows are all fitted with certainty is flat here, but not for long.
        typical = np.outer(by_row.sum(axis=1) + NOISE, self.objective.squared_norms)
        diagonal = np.maximum(diagonal, 1e-3 * typical)
        diagonal[:, :-1] += self.smooth_penalty.curvature()
        return diagonal

    def hessian(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Second derivatives among `params[rows, columns]`, whose rows ascend."""
        step = max(BLOCK // len(rows), 256)
        hessian = np.zeros((len(rows), len(rows)))
        for start in range(0, self.scores.shape[1], step):
            samples = slice(start, start + step)
            values = self.objective.columns.block(columns, samples)
            hessian += self.loss.hessian(rows, values, samples)
        penalized = np.flatnonzero(columns < self.params.shape[1] - 1)
        if self.objective.penalty.ldd or self.objective.penalty.l2:
            part = np.zeros((len(penalized), len(penalized)))
            self.smooth_penalty.add_hessian(part, rows[penalized], columns[penalized])
            hessian[penalized[:, None], penalized] += part
        return hessian


def violations(
    params: np.ndarray, gradient: np.ndarray, thresholds: np.ndarray | float, positive: bool
) -> np.ndarray:
    """The magnitude of the smallest subgradient, entry by entry."""
    at_zero = np.maximum((-gradient if positive else np.abs(gradient)) - thresholds, 0.0)
    return np.where(params == 0, at_zero, np.abs(gradient + np.copysign(thresholds, params)))


def column_units(sizes: np.ndarray, penalty: Penalty) -> np.ndarray:
    """What a violation is divided by, in columns whose gradients have these natural sizes.

    It is alpha, which decides what is selected, kept within the range of the column's gradient.
    """
    # The barrier holds rows near length 1, where each smooth term acts with its full strength.
    sizes = sizes + (penalty.ldd + penalty.l2 if penalty.ldd else 0.0)
    if not penalty.alpha:
        return WITHOUT_L1 * sizes
    alphas = penalty.alphas
    if penalty.factors is not None:
        alphas = np.where(penalty.factors > 0, alphas, penalty.alpha)
    return np.minimum(np.maximum(alphas, FINEST * sizes), sizes)


def intercept_unit(largest_norm: float, scale: float, penalty: Penalty) -> float:
    """The same for an intercept, held to the precision that the largest column needs."""
    if not (penalty.alpha and largest_norm):
        return WITHOUT_L1 * scale
    return min(max(penalty.alpha / largest_norm, FINEST * scale), scale)
