"""Minimize a quadratic plus the sparse group norm, one group at a time.

Anderson's extrapolation follows each sweep. The gradient is affine in the coefficients, so it is
extrapolated with them, and judging the new point takes no product with the Hessian.
"""

from typing import NamedTuple

import numpy as np

from sparsewise._jit import kernel, part, vector_kernel, vector_part
from sparsewise.solvers.products import dot

MEMORY = 8  # sweeps that an extrapolation draws on


class Blocks(NamedTuple):
    """The penalty at one alpha, on variables that stand group by group."""

    starts: np.ndarray
    weights: np.ndarray  # of each group's length
    bounds: np.ndarray  # of each variable's magnitude
    one_sided: np.ndarray
    tolerances: np.ndarray


@part
def _excess(value: float, bound: float, one_sided: bool) -> float:
    """Soft thresholding."""
    if value > bound:
        return value - bound
    return value + bound if value < -bound and not one_sided else 0.0


@vector_kernel
def violation(blocks: Blocks, coef: np.ndarray, correlations: np.ndarray) -> float:
    """The worst miss of an optimality condition, as a multiple of its tolerance."""
    starts, weights, bounds, one_sided, tolerances = blocks
    worst = 0.0
    for group in range(len(weights)):
        low, high, squares, outside = starts[group], starts[group + 1], 0.0, 0.0
        for j in range(low, high):
            squares += coef[j] * coef[j]
        ridge = weights[group] / np.sqrt(squares) if squares else 0.0
        for j in range(low, high):
            if coef[j]:
                miss = correlations[j] - ridge * coef[j] - np.copysign(bounds[j], coef[j])
            else:
                miss = _excess(correlations[j], bounds[j], one_sided[j])
            outside += miss * miss
            if squares:
                worst = max(worst, abs(miss) / tolerances[j])
        if not squares:
            worst = max(worst, (np.sqrt(outside) - weights[group]) / tolerances[low])
    return worst


@vector_kernel
def gain(
    blocks: Blocks, old: np.ndarray, new: np.ndarray, slopes: np.ndarray, others: np.ndarray
) -> float:
    """How far the objective falls between two points, from the correlations at both.

    It is a sum of differences, which keeps its digits near the solution.
    """
    total = 0.0
    for group in range(len(blocks.weights)):
        before = after = growth = 0.0
        for j in range(blocks.starts[group], blocks.starts[group + 1]):
            before += old[j] * old[j]
            after += new[j] * new[j]
            growth += (new[j] - old[j]) * (new[j] + old[j])
            total += (new[j] - old[j]) * (slopes[j] + others[j]) / 2
            total -= blocks.bounds[j] * (abs(new[j]) - abs(old[j]))
            if new[j] < 0 and blocks.one_sided[j]:
                return -np.inf
        if growth:
            total -= blocks.weights[group] * growth / (np.sqrt(before) + np.sqrt(after))
    return total


@kernel
def descend(
    hessian: np.ndarray,
    blocks: Blocks,
    coef: np.ndarray,
    correlations: np.ndarray,
    goal: float,
    sweeps: int,
) -> bool:
    """Improve `coef` and its correlations in place; return whether `violation` reached the goal."""
    count = len(coef)
    points, slopes = np.zeros((MEMORY, count)), np.zeros((MEMORY, count))
    moves, products, spare = (
        np.zeros((MEMORY, count)),
        np.zeros((MEMORY, MEMORY)),
        np.empty((4, count)),
    )
    for sweep in range(sweeps):
        slot, known = sweep % MEMORY, min(sweep + 1, MEMORY)
        _sweep(hessian, blocks, coef, correlations, moves[slot], spare)
        if violation(blocks, coef, correlations) <= goal:
            return True
        for j in range(count):
            points[slot, j], slopes[slot, j] = coef[j], correlations[j]
        for other in range(known):
            products[slot, other] = products[other, slot] = dot(moves[slot], moves[other])
        if known > 1:
            mixture = _mixture(products, known)
            _mix(mixture, points, coef, spare[0])
            _mix(mixture, slopes, correlations, spare[1])
            if gain(blocks, coef, spare[0], correlations, spare[1]) > 0:
                for j in range(count):
                    coef[j], correlations[j] = spare[0, j], spare[1, j]
    return False


@vector_part
def _mix(mixture: np.ndarray, rows: np.ndarray, origin: np.ndarray, out: np.ndarray) -> None:
    """Measured from `origin`, so that large weights multiply only small numbers."""
    for j in range(len(out)):
        out[j] = origin[j]
    for k in range(len(mixture)):
        weight, row = mixture[k], rows[k]
        for j in range(len(out)):
            out[j] += weight * (row[j] - origin[j])


@part
def _mixture(products: np.ndarray, count: int) -> np.ndarray:
    """The weights, of sum 1, that make the shortest move: Gauss-Jordan on the moves' products."""
    system, weights = products.copy(), np.ones(count)
    for k in range(count):
        system[k, k] = system[k, k] * (1 + 1e-9) + 1e-300
    for k in range(count):
        for row in range(count):
            factor = system[row, k] / system[k, k] * (row != k)
            weights[row] -= factor * weights[k]
            for column in range(k, count):
                system[row, column] -= factor * system[k, column]
    total = 0.0
    for k in range(count):
        weights[k] /= system[k, k]
        total += weights[k]
    for k in range(count):
        weights[k] /= total
    return weights


@vector_part
def _sweep(
    hessian: np.ndarray,
    blocks: Blocks,
    coef: np.ndarray,
    correlations: np.ndarray,
    move: np.ndarray,
    spare: np.ndarray,
) -> None:
    at_zero, new = spare[2], spare[3]
    for group in range(len(blocks.weights)):
        low, high = blocks.starts[group], blocks.starts[group + 1]
        _improve_group(hessian, blocks, group, coef, correlations, at_zero, new)
        moved = False
        for j in range(low, high):
            move[j], coef[j] = new[j] - coef[j], new[j]
            moved |= move[j] != 0
        if moved:
            _subtract_rows(hessian, low, high, move, correlations)


@vector_part
def _subtract_rows(
    matrix: np.ndarray, low: int, high: int, weights: np.ndarray, out: np.ndarray
) -> None:
    """Three rows at a time, and then what is left, to save passes over `out`."""
    for i in range(low, high - 2, 3):
        r0, r1, r2 = matrix[i], matrix[i + 1], matrix[i + 2]
        w0, w1, w2 = weights[i], weights[i + 1], weights[i + 2]
        for j in range(len(out)):
            out[j] -= w0 * r0[j] + w1 * r1[j] + w2 * r2[j]
    left = (high - low) % 3
    if left:
        r0, r1 = matrix[high - left], matrix[high - 1]
        w0, w1 = weights[high - left], weights[high - 1] * (left - 1)
        for j in range(len(out)):
            out[j] -= w0 * r0[j] + w1 * r1[j]


@part
def _improve_group(
    hessian: np.ndarray,
    blocks: Blocks,
    group: int,
    coef: np.ndarray,
    correlations: np.ndarray,
    at_zero: np.ndarray,
    new: np.ndarray,
) -> None:
    """Write zeros if those are best. Otherwise find the best length, and then each coordinate.

    A length is bounded above by a ridge that touches it, which makes the second step a closed form.
    """
    starts, weights, bounds, one_sided, _ = blocks
    low, high, weight = np.uint64(starts[group]), np.uint64(starts[group + 1]), weights[group]
    squares = outside = rise = bend = 0.0
    for j in range(low, high):
        squares += coef[j] * coef[j]
    for j in range(low, high):
        own = 0.0
        if squares:
            for k in range(low, high):
                own += hessian[j, k] * coef[k]
        at_zero[j] = correlations[j] + own
        new[j] = _excess(at_zero[j], bounds[j], one_sided[j])
        outside += new[j] * new[j]
        rise += at_zero[j] * coef[j] - bounds[j] * abs(coef[j])
        bend += own * coef[j]
    if outside <= weight * weight:
        for j in range(low, high):
            new[j] = 0.0
        return
    rise -= weight * np.sqrt(squares)
    if rise > 0 and bend > 0:
        for j in range(low, high):
            new[j] = coef[j]
    else:  # start afresh, in the steepest direction
        squares, rise, bend = outside, outside - weight * np.sqrt(outside), 0.0
        for j in range(low, high):
            for k in range(low, high):
                bend += new[j] * hessian[j, k] * new[k]
    scale = rise / bend if rise > 0 and bend > 0 else 1.0
    for j in range(low, high):
        new[j] *= scale
    ridge = weight / (scale * np.sqrt(squares))
    for j in range(low, high):
        left, new[j] = at_zero[j], 0.0
        for k in range(low, high):
            left -= hessian[j, k] * new[k]
        new[j] = _excess(left, bounds[j], one_sided[j]) / (hessian[j, j] + ridge)
