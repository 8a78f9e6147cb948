"""Accelerated proximal gradient steps in a diagonal metric, with restart and a line search."""

from collections.abc import Callable

import numpy as np

from sparsewise.solvers.nonoverlap.objective import Point

GROWTH = 1.1
SHRINKAGE = 0.5
MOST_TRIALS = 100

# The metric follows the curvature, which changes fastest in the first steps.
FIRST_REFRESH = 4
LONGEST_REFRESH = 50


class StepMetric:
    """A model of the Hessian at `point` that keeps the proximal map a soft threshold.

    A response's curvature lies in the few rows near its boundary, where the columns have a mean
    of their own. That ties all its coefficients to its intercept. The intercept is free, so it
    can absorb the mean, and the tie goes.
    """

    def __init__(self, point: Point) -> None:
        self._diagonal = point.curvature()
        sums = point.objective.columns.correlate(point.loss.curvature())
        self._means = sums / self._diagonal[:, -1:] * point.objective.has_intercept
        self._means[:, -1] = 0.0
        self._diagonal = np.maximum(self._diagonal - sums * self._means, 1e-3 * self._diagonal)

    def step(self, point: Point, length: float) -> np.ndarray:
        """The parameters after a proximal gradient step."""
        rates = length / self._diagonal
        moved = point.params - rates * (point.gradient - self._means * point.gradient[:, -1:])
        moved[:, :-1] = point.objective.local.shrink(moved[:, :-1], rates[:, :-1], point.W)
        moved[:, -1] -= np.sum(self._means * (moved - point.params), axis=1)
        return moved

    def times(self, change: np.ndarray) -> np.ndarray:
        """The metric's product with a change of parameters."""
        product = self._diagonal * change
        product[:, -1] += self._diagonal[:, -1] * np.sum(self._means * change, axis=1)
        return product + self._means * product[:, -1:]


def proximal_steps(
    point: Point, target: float, most_steps: int, tick: Callable[[int], object] = int
) -> tuple[Point, int]:
    """Descend until the residual is at most `target`. Return the end and the steps taken."""
    previous = point
    momentum = 1.0
    length = 0.5
    metric = StepMetric(point)
    refresh = FIRST_REFRESH
    for step in range(1, most_steps + 1):
        tick(1)
        if step == refresh:
            metric = StepMetric(point)
            refresh = step + min(step, LONGEST_REFRESH)
        next_momentum = (1 + np.sqrt(1 + 4 * momentum**2)) / 2
        ahead = _extrapolate(previous, point, (momentum - 1) / next_momentum)
        reached, length = _line_search(ahead, metric, length * GROWTH)
        if reached.value > point.value + point.noise:
            previous = point
            momentum = 1.0
            continue
        scaled_step = metric.times(reached.params - ahead.params)
        overshot = np.vdot(scaled_step, reached.params - point.params) < 0
        previous = point
        point = reached
        momentum = 1.0 if overshot else next_momentum
        # The step's size estimates the residual, and saves a gradient until the end is near.
        estimate = np.max(np.abs(scaled_step) / point.objective.units) / length
        if estimate <= target and point.residual <= target:
            return point, step
    return point, most_steps


def _extrapolate(previous: Point, point: Point, weight: float) -> Point:
    if weight == 0:
        return point
    params = point.params + weight * (point.params - previous.params)
    scores = point.scores - previous.scores
    scores *= weight
    scores += point.scores
    ahead = point.objective.at(params, scores)
    return ahead if np.isfinite(ahead.smooth_value) else point


def _line_search(start: Point, metric: StepMetric, length: float) -> tuple[Point, float]:
    """The first step, halving from `length`, at which the quadratic model is an upper bound."""
    for _ in range(MOST_TRIALS):
        trial = start.objective.at(metric.step(start, length))
        change = trial.params - start.params
        if _is_bounded(start, trial, change, np.vdot(change, metric.times(change)) / (2 * length)):
            return trial, min(length, 1e6)
        length *= SHRINKAGE
    return start, 1.0


def _is_bounded(start: Point, trial: Point, change: np.ndarray, allowance: float) -> bool:
    """Whether the smooth part rises above its tangent by no more than `allowance`."""
    rise = trial.smooth_value - start.smooth_value - np.vdot(start.gradient, change)
    if abs(rise) > start.noise:  # infinite across the barrier
        return bool(rise <= allowance)
    # Differences of gradients keep the digits that differences of values have lost.
    bend = np.vdot(trial.loss.gradient - start.loss.gradient, trial.scores - start.scores)
    turn = trial.smooth_penalty.gradient() - start.smooth_penalty.gradient()
    return allowance == 0 or bool(bend + np.vdot(turn, change[:, :-1]) <= 2 * allowance)
