"""The kernels of proportional odds: the best thresholds for a predictor, and how they follow it.

None makes an array, so that the solver's own kernel can call them. Each grade's rows are measured
from their own mean predictor, its anchor, so that one exponential for each serves every step.
"""

from typing import NamedTuple

import numpy as np

from sparsewise._jit import in_place_kernel, part, vector_part

LARGEST_EXPONENT = 200.0  # the cube of its exponential is still finite
WIDE = 100.0  # a row so far from its anchor could overflow, so each of its grade is its own anchor
FLAT = 1e-15  # a slope in the thresholds that is only rounding
MOST_STEPS, MOST_HALVINGS = 200, 60

# For each sorted row: its predictor less its anchor, the exponential of that, the weighted first
# derivative, and the second derivatives of its logistic losses at the thresholds above and below.
CENTRED, ODDS, PULL, UPPER, LOWER = range(5)
# For each grade, or for the threshold above it. Anchors and thresholds are measured from the mean
# predictor. The thresholds' Hessian is the DIAGONAL, and a BARRIER between each two neighbours.
ANCHOR, N_WIDE, THRESHOLD, SLOPE, DIAGONAL, BARRIER, PIVOT, STEP, TRIAL = range(9)


class Grades(NamedTuple):
    """The rows of positive weight, sorted by grade."""

    rows: np.ndarray
    starts: np.ndarray  # of each grade, and the end
    weights: np.ndarray
    totals: np.ndarray  # of each grade's weights


class Work(NamedTuple):
    by_row: np.ndarray
    by_grade: np.ndarray


@in_place_kernel
def sort_predictor(grades: Grades, work: Work, predictor: np.ndarray) -> float:
    """Write the anchors, and the logarithms of the `ODDS`. Return the mean predictor."""
    rows, starts, weights, totals = grades
    anchors, whole, centre = work.by_grade[ANCHOR], 0.0, 0.0
    for k in range(len(totals)):
        own = slice(starts[k], starts[k + 1])
        out = work.by_row[CENTRED][own], work.by_row[ODDS][own]
        found = _centre(predictor, rows[own], weights[own], totals[k], *out)
        anchors[k], work.by_grade[N_WIDE, k] = found
        whole, centre = whole + totals[k], centre + totals[k] * anchors[k]
    for k in range(len(totals)):
        anchors[k] -= centre / whole
    return centre / whole


@vector_part
def _centre(
    predictor: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray,
    total: float,
    out: np.ndarray,
    logs: np.ndarray,
) -> tuple[float, int]:
    for i in range(len(rows)):
        out[i] = predictor[np.uint64(rows[i])]
    mean = 0.0
    for i in range(len(rows)):
        mean += weights[i] * out[i]
    mean /= total
    n_wide = 0
    for i in range(len(rows)):
        out[i] -= mean
        n_wide += abs(out[i]) > WIDE
    for i in range(len(rows)):
        logs[i] = 0.0 if n_wide else out[i]
    return mean, n_wide


@in_place_kernel
def solve_thresholds(grades: Grades, work: Work, gradient: np.ndarray, last: float) -> None:
    """Move them to their best by Newton's method, and write the rows' `gradient` there.

    That follows the `last` step only linearly, which leaves an error of the step's square.
    """
    by_row, by_grade = work
    thresholds, slopes, step = by_grade[THRESHOLD], by_grade[SLOPE], by_grade[STEP]
    count, reach, size = len(step) - 1, 4.0, 0.0
    for _ in range(MOST_STEPS):
        _differentiate(grades, work)
        steepest = size = 0.0
        for k in range(count):
            step[k] = -slopes[k]
            steepest = max(steepest, abs(slopes[k]))
        _solve_tridiagonal(by_grade)
        for k in range(count):  # the largest move of a threshold, or of a gap as a share of itself
            size = max(size, abs(step[k]))
            if k:
                size = max(size, abs(step[k] - step[k - 1]) / (thresholds[k] - thresholds[k - 1]))
        if not (size > last and steepest > FLAT):
            break
        length = 1.0
        if size > 0.5:  # beyond which the quadratic may be wrong
            for k in range(count):  # so that one on a flat slope does not hold back the others
                step[k] = -slopes[k]
                by_grade[DIAGONAL, k] += abs(slopes[k]) / reach
            _solve_tridiagonal(by_grade)
            length = _step_length(grades, work, reach)
            reach *= 2.0
        for k in range(count):
            thresholds[k] += length * step[k]
    down = 0.0
    for k in range(count + 1):
        up = step[k] if k < count and size <= last else 0.0
        thresholds[k] += up
        for i in range(np.uint64(grades.starts[k]), np.uint64(grades.starts[k + 1])):
            moved = by_row[UPPER, i] * up + by_row[LOWER, i] * down
            gradient[np.uint64(grades.rows[i])] = by_row[PULL, i] - moved
        down = up


@part
def _edges(anchor: float, thresholds: np.ndarray, k: int) -> tuple[float, float]:
    """exp(anchor - threshold above) and exp(threshold below - anchor), or 0 where there is none."""
    above = below = 0.0
    if k < len(thresholds) - 1:
        above = np.exp(min(anchor - thresholds[k], LARGEST_EXPONENT))
    if k:
        below = np.exp(min(thresholds[k - 1] - anchor, LARGEST_EXPONENT))
    return above, below


@part
def _differentiate(grades: Grades, work: Work) -> None:
    """Write the first and second derivatives, in the rows and in the thresholds."""
    by_row, by_grade = work
    thresholds, slopes, diagonal = by_grade[THRESHOLD], by_grade[SLOPE], by_grade[DIAGONAL]
    for k in range(len(slopes)):
        first, last, is_wide = grades.starts[k], grades.starts[k + 1], by_grade[N_WIDE, k] > 0
        size, up, down, bend_up, bend_down = 1 if is_wide else last - first, 0.0, 0.0, 0.0, 0.0
        for start in range(first, last, size):
            own = slice(start, start + size)
            anchor = by_grade[ANCHOR, k] + is_wide * by_row[CENTRED, start]
            above, below = _edges(anchor, thresholds, k)
            out = by_row[PULL][own], by_row[UPPER][own], by_row[LOWER][own]
            sums = _sum_grade(by_row[ODDS][own], grades.weights[own], above, below, *out)
            up, down = up + sums[0], down + sums[1]
            bend_up, bend_down = bend_up + sums[2], bend_down + sums[3]
        push = 0.0
        if 0 < k < len(slopes) - 1:
            inverse = 1 / np.expm1(min(thresholds[k] - thresholds[k - 1], LARGEST_EXPONENT))
            push = grades.totals[k] * inverse
            by_grade[BARRIER, k] = push * (1 + inverse)
        slopes[k], diagonal[k] = -up - push, bend_up
        if k:
            slopes[k - 1] += down + push
            diagonal[k - 1] += bend_down


@vector_part
def _sum_grade(
    odds: np.ndarray,
    weights: np.ndarray,
    above: float,
    below: float,
    pulls: np.ndarray,
    upper: np.ndarray,
    lower: np.ndarray,
) -> tuple[float, float, float, float]:
    up = down = bend_up = bend_down = 0.0
    for i in range(len(odds)):
        own = odds[i]
        not_higher, inverse = 1 / (1 + own * above), 1 / (own + below)
        higher, less = weights[i] * own * above * not_higher, weights[i] * below * inverse
        first, second = higher * not_higher, less * own * inverse
        pulls[i], upper[i], lower[i] = higher - less, first, second
        up, down = up + higher, down + less
        bend_up, bend_down = bend_up + first, bend_down + second
    return up, down, bend_up, bend_down


@part
def _step_length(grades: Grades, work: Work, reach: float) -> float:
    """One that keeps the thresholds in order, moves none beyond `reach`, and gains enough."""
    thresholds, step, trial = work.by_grade[THRESHOLD], work.by_grade[STEP], work.by_grade[TRIAL]
    length, slope = 1.0, 0.0
    for k in range(len(step) - 1):
        slope += work.by_grade[SLOPE, k] * step[k]
        length = min(length, reach / abs(step[k]))
        if k and step[k] < step[k - 1]:
            gap = thresholds[k] - thresholds[k - 1]
            length = min(length, 0.9 * gap / (step[k - 1] - step[k]))
    before = _value(grades, work, thresholds)
    for _ in range(MOST_HALVINGS):
        for k in range(len(step) - 1):
            trial[k] = thresholds[k] + length * step[k]
        if _value(grades, work, trial) <= before * (1 + 100 * FLAT) + 0.1 * length * slope:
            break
        length /= 2
    return length


@part
def _value(grades: Grades, work: Work, thresholds: np.ndarray) -> float:
    total = 0.0
    for k in range(len(thresholds)):
        upper = thresholds[k] if k < len(thresholds) - 1 else np.inf
        lower = thresholds[k - 1] if k else -np.inf
        for i in range(grades.starts[k], grades.starts[k + 1]):
            own = work.by_grade[ANCHOR, k] + work.by_row[CENTRED, i]
            losses = np.logaddexp(0.0, own - upper) + np.logaddexp(0.0, lower - own)
            total += grades.weights[i] * losses
        if 0 < k < len(thresholds) - 1:
            total -= grades.totals[k] * np.log(-np.expm1(thresholds[k - 1] - thresholds[k]))
    return total


@part
def _solve_tridiagonal(by_grade: np.ndarray) -> None:
    """For the `STEP`, in place. As conductances along a chain, no pivot is a difference."""
    values, barriers, pivots = by_grade[STEP], by_grade[BARRIER], by_grade[PIVOT]
    count, carried = len(values) - 1, 0.0
    for k in range(count):
        own = by_grade[DIAGONAL, k] + carried + 1e-200
        pivots[k] = own + barriers[k + 1]
        carried = own * (barriers[k + 1] / pivots[k])
        if k:
            values[k] += barriers[k] / pivots[k - 1] * values[k - 1]
    values[count] = 0.0
    for k in range(count - 1, -1, -1):
        values[k] = (values[k] + barriers[k + 1] * values[k + 1]) / pivots[k]


@vector_part
def follow(grades: Grades, work: Work, direction: np.ndarray) -> float:
    """Write as the `STEP` how the thresholds move along a direction; return the loss's bend."""
    by_row, by_grade = work
    step, pulls, bend = by_grade[STEP], by_grade[TRIAL], 0.0
    for k in range(len(step)):
        up = down = 0.0
        for i in range(np.uint64(grades.starts[k]), np.uint64(grades.starts[k + 1])):
            change = direction[np.uint64(grades.rows[i])]
            first, second = by_row[UPPER, i] * change, by_row[LOWER, i] * change
            up, down, bend = up + first, down + second, bend + (first + second) * change
        step[k] = pulls[k] = up
        if k:
            step[k - 1] = pulls[k - 1] = pulls[k - 1] + down
    _solve_tridiagonal(by_grade)
    for k in range(len(step) - 1):
        bend -= pulls[k] * step[k]
    return bend


@in_place_kernel
def multiply(
    grades: Grades, work: Work, directions: np.ndarray, products: np.ndarray, moves: np.ndarray
) -> None:
    """Write the Hessian times each of (k, rows) directions, and how the thresholds move."""
    by_row, step = work.by_row, work.by_grade[STEP]
    for j in range(len(directions)):
        follow(grades, work, directions[j])
        for k in range(len(step)):
            up, down = step[k], step[k - 1]  # the last is 0
            for i in range(np.uint64(grades.starts[k]), np.uint64(grades.starts[k + 1])):
                row = np.uint64(grades.rows[i])
                change = directions[j, row]
                products[j, row] = by_row[UPPER, i] * (change - up) + by_row[LOWER, i] * (
                    change - down
                )
        for k in range(len(step) - 1):
            moves[j, k] = step[k]
