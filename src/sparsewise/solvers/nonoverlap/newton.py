"""Damped proximal Newton steps on the support, for where first-order steps crawl."""

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs

from sparsewise.penalties.exclusive import strongest
from sparsewise.solvers.nonoverlap.objective import Point

# Damping is added to a Hessian of unit diagonal. Some is always needed: duplicate columns and
# the softmax's indifference to a common shift make it singular.
LEAST_DAMPING = 1e-10
MOST_DAMPING = 1e6
SUFFICIENT_DECREASE = 1e-3
MOST_TRIALS = 30
FEWEST_NEWCOMERS = 10


def newton_step(point: Point, damping: float) -> tuple[Point | None, float]:
    """A better point, or None if none was found, and the damping for the next step."""
    entries = _free_entries(point)
    start = point.params[entries]
    gradient = point.gradient[entries]
    signs = np.where(start == 0, -np.sign(gradient), np.sign(start))
    penalty = point.objective.penalty
    kinked = (point.thresholds[entries] > 0) | penalty.positive | penalty.separates
    signs *= kinked & (entries[1] < point.W.shape[1])  # nothing stops the others at zero
    slope = gradient + signs * point.thresholds[entries]
    scale = np.sqrt(point.curvature()[entries])
    hessian = point.hessian(*entries)
    if penalty.exclusive:  # within an orthant it is a quadratic
        first, second = np.nonzero(entries[1][:, None] == entries[1])
        hessian[first, second] += (
            penalty.exclusive * signs[first] * signs[second] * (first != second)
        )
    hessian /= scale
    hessian /= scale[:, None]
    factor, damping = _damped_cholesky(hessian, damping)
    if factor is None:
        return None, LEAST_DAMPING
    end = _minimize_in_orthant(factor, slope / scale, start * scale, signs) / scale
    reached, length = line_search(point, entries, end, float(slope @ (end - start)))
    damping = damping / 10 if length == 1 else damping * 4 / length
    return reached, min(max(damping, LEAST_DAMPING), 1.0)


def _free_entries(point: Point) -> tuple[np.ndarray, np.ndarray]:
    """The support, the intercepts, and the zeros that most want to move."""
    free = point.params != 0
    free[:, -1] = point.objective.has_intercept
    urge = np.where(free, 0.0, point.violations)
    if point.objective.penalty.separates:  # rivals that entered together would block each other
        urge *= strongest(urge)
    newcomers = np.flatnonzero(urge)
    most = max(int(free.sum()) // 2, FEWEST_NEWCOMERS)
    if len(newcomers) > most:
        newcomers = newcomers[np.argsort(-urge.flat[newcomers], kind="stable")[:most]]
    free.flat[newcomers] = True
    rows, columns = np.nonzero(free)
    return rows, columns


def _damped_cholesky(hessian: np.ndarray, damping: float) -> tuple[np.ndarray | None, float]:
    """Raise the damping until the Hessian, which the barrier can make indefinite, factors."""
    while damping <= MOST_DAMPING:
        damped = hessian.copy()
        damped.flat[:: len(damped) + 1] += damping
        factor, failed = dpotrf(damped.T, lower=True, clean=False, overwrite_a=True)
        if not failed:
            return factor, damping
        damping = max(4 * damping, min(100 * damping, 1e-4))
    return None, damping


def _minimize_in_orthant(
    factor: np.ndarray, slope: np.ndarray, start: np.ndarray, signs: np.ndarray
) -> np.ndarray:
    """Descend the quadratic model, pinning each entry that reaches zero on the way.

    Each pin is a rank-one correction to the inverse Hessian, so one factor serves throughout.
    """
    current = start
    goal = start - dpotrs(factor, slope, lower=True)[0]
    corrections = np.empty((len(start), len(start)))
    pinned = np.zeros(len(start), dtype=bool)
    for count in range(len(start)):
        crossing = np.flatnonzero(signs * goal < 0)
        if len(crossing) == 0:
            break
        steps = current[crossing] / (current[crossing] - goal[crossing])
        first = crossing[steps.argmin()]
        current = current + steps.min() * (goal - current)
        current[signs * current < 0] = 0.0
        unit = np.zeros(len(start))
        unit[first] = 1.0
        column = dpotrs(factor, unit, lower=True)[0]
        column -= corrections[:count, first] @ corrections[:count]
        pinned[first] = True
        if column[first] <= 0:  # rounding has used up the factor
            return np.where(pinned, 0.0, current)
        corrections[count] = column / np.sqrt(column[first])
        goal = np.where(pinned, 0.0, goal - column * (goal[first] / column[first]))
    return goal


def line_search(
    point: Point, entries: tuple[np.ndarray, np.ndarray], end: np.ndarray, forecast: float
) -> tuple[Point | None, float]:
    """Halve the step until the objective falls by some share of the linear `forecast`."""
    start = point.params[entries]
    length = 1.0
    for _ in range(MOST_TRIALS):
        params = point.params.copy()
        params[entries] = start + length * (end - start)
        trial = point.objective.at(params)
        change = trial.value - point.value  # infinite across the barrier
        if abs(change) <= point.noise:
            return trial if trial.residual < point.residual else None, length
        if change <= SUFFICIENT_DECREASE * length * min(forecast, 0.0):
            return trial, length
        length /= 2
    return None, length
