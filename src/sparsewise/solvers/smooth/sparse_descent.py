"""Minimize a quadratic model plus the L1 norm through products with sparse columns alone.

A sweep of coordinate descent settles which variables are in, and with what sign. Conjugate
gradients then solve for those, in about the square root of the steps that more sweeps would take.
"""

from typing import NamedTuple

import numpy as np

from sparsewise._jit import in_place_kernel, inlined, part, vector_part

# How far conjugate gradients lower the residual before the next sweep.
WHILE_CHANGING, ONCE_SETTLED = 0.2, 0.01
DIVERGING = 10.0  # on dependent columns the residual may grow again, until a sweep drops one


class Quadratic(NamedTuple):
    """The Hessian `A.T @ A - outer(means, means) + diag(ridge)`, with A stored by column."""

    starts: np.ndarray
    rows: np.ndarray
    entries: np.ndarray
    means: np.ndarray
    ridge: np.ndarray


class Space(NamedTuple):
    """Room to work in."""

    support: np.ndarray
    by_column: np.ndarray
    by_row: np.ndarray

    @classmethod
    def of(cls, n_rows: int, count: int) -> "Space":
        return cls(np.empty(count, np.intp), np.empty((9, count)), np.zeros((2, n_rows)))


@in_place_kernel
def minimize(
    model: Quadratic,
    coef: np.ndarray,
    correlations: np.ndarray,
    limits: np.ndarray,
    tolerances: np.ndarray,
    budget: int,
    space: Space,
) -> int:
    """Move `coef` towards the least; return how many of `budget` products with A are left.

    `correlations` is the negated gradient at the start. Its rows of `limits` are the range in which
    each leaves its variable at zero.
    """
    count, low, high = len(coef), limits[0], limits[1]
    support, vectors, fit, spare = space.support, space.by_column, space.by_row[0], space.by_row[1]
    start, diagonal, residual, step, mean = vectors[5], vectors[6], vectors[7], vectors[8], 0.0
    for j in range(count):
        start[j], squares = coef[j], 0.0
        for at in range(model.starts[j], model.starts[j + 1]):
            squares += model.entries[at] ** 2
        diagonal[j] = max(squares - model.means[j] ** 2, 1e-12 * squares) + model.ridge[j] + 1e-30
    while budget > 0:
        size, worst, changed = 0, 0.0, False
        for j in range(count):
            old = coef[j]
            pull = correlations[j] - model.ridge[j] * (old - start[j])
            pull += model.means[j] * mean - _dot(model, j, fit) + diagonal[j] * old
            new = (pull - min(max(pull, low[j]), high[j])) / diagonal[j]
            error = abs(new - old) * diagonal[j] / tolerances[j]
            worst = max(worst, error)
            if error > 0.7 or (old != 0 and new * old <= 0):
                coef[j], changed = new, changed or new * old <= 0
                mean += _add(model, j, new - old, fit)
            if coef[j] != 0:
                support[size], size = j, size + 1
        if worst <= 1:
            break
        for i in range(size):
            j = support[i]
            pull = correlations[j] - model.ridge[j] * (coef[j] - start[j])
            pull += model.means[j] * mean - _dot(model, j, fit)
            residual[i] = pull - (high[j] if coef[j] > 0 else low[j])
        goal, active = (
            max(worst * (WHILE_CHANGING if changed else ONCE_SETTLED), 0.6),
            support[:size],
        )
        budget -= 3 + _conjugate_gradients(
            model, active, diagonal, residual, tolerances, goal, budget, step, vectors, spare
        )
        mean += _projected_step(model, active, residual, step, limits, coef, vectors[0], spare)
        for i in range(len(fit)):
            fit[i] += spare[i]
    return budget


@inlined
def _conjugate_gradients(
    model: Quadratic,
    active: np.ndarray,
    diagonal: np.ndarray,
    initial: np.ndarray,
    tolerances: np.ndarray,
    goal: float,
    most: int,
    step: np.ndarray,
    vectors: np.ndarray,
    fit: np.ndarray,
) -> int:
    """Write the step on the active variables, whatever their signs; return the products taken."""
    size, direction, bent = len(active), vectors[0], vectors[1]
    residual, inverse, allowed = vectors[2, :size], vectors[3], vectors[4]
    for i in range(size):
        residual[i], step[i], direction[i] = initial[i], 0.0, 0.0
        inverse[i], allowed[i] = 1 / diagonal[active[i]], goal * tolerances[active[i]]
    previous = least = np.inf
    for taken in range(most):
        length, unsettled = _measure(residual, inverse, allowed)
        least = min(least, length)
        if not unsettled or length > DIVERGING * least:
            return taken
        for i in range(size):
            direction[i] = residual[i] * inverse[i] + length / previous * direction[i]
        mean, bend, previous = _combine(model, active, direction, fit), 0.0, length
        for i in range(size):
            j = active[i]
            bent[i] = _dot(model, j, fit) - model.means[j] * mean + model.ridge[j] * direction[i]
            bend += bent[i] * direction[i]
        # Dependent columns leave a flat direction, along which some coefficient must reach zero.
        stride = length / max(bend, 1e-12 * length)
        for i in range(size):
            step[i] += stride * direction[i]
            residual[i] -= stride * bent[i]
        if stride > 1e9:
            return taken
    return most


@inlined
def _projected_step(
    model: Quadratic,
    active: np.ndarray,
    residual: np.ndarray,
    step: np.ndarray,
    limits: np.ndarray,
    coef: np.ndarray,
    move: np.ndarray,
    fit: np.ndarray,
) -> float:
    """Take as much of the step as pays, with each coefficient held at zero once it gets there."""
    share = 1.0
    while True:
        first, gain = 1.0, 0.0
        for i in range(len(active)):
            j, move[i] = active[i], share * step[i]
            if limits[0, j] < limits[1, j] and coef[j] * step[i] < 0:
                reach = -coef[j] / step[i]
                first = min(first, reach)
                if reach <= share:
                    move[i] = -coef[j]
            gain += (residual[i] - model.ridge[j] * move[i] / 2) * move[i]
        mean = _combine(model, active, move, fit)
        for value in fit:
            gain -= value * value / 2
        if gain + mean * mean / 2 > 0 or share <= first:
            break
        share = max(share / 4, first)
    for i in range(len(active)):
        coef[active[i]] += move[i]
    return mean


@vector_part
def _measure(residual: np.ndarray, inverse: np.ndarray, allowed: np.ndarray) -> tuple[float, int]:
    """The residual's preconditioned squared length, and how many entries are too big."""
    length, unsettled = 0.0, 0
    for i in range(len(residual)):
        length += residual[i] ** 2 * inverse[i]
        unsettled += abs(residual[i]) > allowed[i]
    return length, unsettled


@part
def _combine(model: Quadratic, active: np.ndarray, weights: np.ndarray, fit: np.ndarray) -> float:
    for row in range(len(fit)):
        fit[row] = 0.0
    mean = 0.0
    for i in range(len(active)):
        mean += _add(model, active[i], weights[i], fit)
    return mean


@part
def _add(model: Quadratic, column: int, weight: float, fit: np.ndarray) -> float:
    for at in range(model.starts[column], model.starts[column + 1]):
        fit[model.rows[at]] += weight * model.entries[at]
    return weight * model.means[column]


@part
def _dot(model: Quadratic, column: int, fit: np.ndarray) -> float:
    total = 0.0
    for at in range(model.starts[column], model.starts[column + 1]):
        total += model.entries[at] * fit[model.rows[at]]
    return total
