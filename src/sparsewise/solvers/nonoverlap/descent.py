"""Minimize on a working set, by whichever kind of step is cheaper at the problem's size."""

from collections.abc import Callable

import numpy as np

from sparsewise.losses.multinomial import ChancesAt
from sparsewise.solvers.nonoverlap.coordinate_descent import coordinate_steps
from sparsewise.solvers.nonoverlap.newton import LEAST_DAMPING, newton_step
from sparsewise.solvers.nonoverlap.objective import Point
from sparsewise.solvers.nonoverlap.proximal import proximal_steps

# Costs are counted in floating-point operations of dense BLAS, never timed, so fits repeat.
CALL_COST = 5e6
LARGEST_HESSIAN = 2500

# A Newton step that costs fewer first-order steps than this is always the better buy.
CHEAP_NEWTON = 12
NEWTON_STEPS_NEEDED = 3
RESCUE_STEPS = 20
LONGEST_BURST = 1000

# With more scores than this, sweeps over the coefficients are cheaper than even a small Hessian.
MANY_SCORES = 10_000

# After this many tries in a row without progress, rounding is what is left.
MOST_FAILURES = 12


def descend(
    point: Point, target: float, most_steps: int, tick: Callable[[int], object]
) -> tuple[Point, int]:
    """Descend until the residual is at most `target`. Return the end and the steps taken.

    Sweeps or proximal steps run until they have cost as much as Newton's method would have, so
    neither a well nor a badly conditioned problem takes much over twice what it needs.
    """
    steps = 0
    damping = LEAST_DAMPING
    best = point
    failures = 0
    price = _newton_price(point)
    owed = NEWTON_STEPS_NEEDED * price if price > CHEAP_NEWTON else 0.0
    if isinstance(point.loss, ChancesAt) and (owed or point.scores.size > MANY_SCORES):
        sweeps = NEWTON_STEPS_NEEDED * max(_newton_price(point, in_sweeps=True), CHEAP_NEWTON)
        best, steps = coordinate_steps(point, target, int(min(sweeps, most_steps)), tick)
        point = best
        owed = 0.0
    while point.residual > target and steps < most_steps and failures < MOST_FAILURES:
        if owed or np.isinf(_newton_price(point)):
            burst = int(min(owed or np.inf, LONGEST_BURST, most_steps - steps))
            point, taken = proximal_steps(point, target, burst, tick)
            steps = steps + taken
            owed = 0.0
        else:
            reached, damping = newton_step(point, damping)
            point, owed = (point, RESCUE_STEPS) if reached is None else (reached, 0.0)
            steps += 1
            tick(1)
        progress = point.value < best.value - best.noise or point.residual < best.residual
        best, failures = (point, 0) if progress else (best, failures + 1)
    return point, steps


def _newton_price(point: Point, in_sweeps: bool = False) -> float:
    """How many proximal steps, or sweeps, take as long as one Newton step."""
    objective = point.objective
    (n_responses, n_rows) = point.scores.shape
    size = float(np.count_nonzero(point.params) + np.count_nonzero(point.violations) / 4)
    if size > LARGEST_HESSIAN or not objective.loss.has_hessian:
        return np.inf
    products = 2 * n_responses * objective.every.COST * objective.size
    step = products + 400 * point.scores.size
    if in_sweeps:  # a few sweeps share one gradient
        step = step / 8 + products * size / point.params.size
    return 3 + size * (n_rows * (size + 150) + size * (size + 1000)) / (CALL_COST + step)
