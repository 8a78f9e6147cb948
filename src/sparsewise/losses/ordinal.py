"""Proportional odds: P(y <= k) = sigmoid(threshold_k - predictor), with rising thresholds.

The thresholds have no penalty, so they are solved for at every predictor. What is left is a convex
loss of the predictor alone, which the solvers, the pruning and the tests take as they take Cox's.

The chance of a grade between the thresholds t < u is a product, which loses no digits:

    sigmoid(u - predictor) * sigmoid(predictor - t) * (1 - exp(t - u))

So a row's loss is two logistic losses and a barrier on its grade's gap. The thresholds' Hessian is
tridiagonal, and the loss's is a diagonal less the Schur complement of that.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from sparsewise._jit import kernel, part, vector_part
from sparsewise.data.dataset import Dataset
from sparsewise.losses.smooth import ConvexLoss, Derivatives, Family

LARGEST_EXPONENT = 300.0  # the square of its exponential is still finite
LAST_STEP = 1e-6  # of the thresholds; the gradient follows it linearly, which leaves its square
FLAT = 1e-15  # a slope in the thresholds that is only rounding
MOST_STEPS = 200


@dataclass(frozen=True)
class OrdinalFamily(Family):
    """y holds numbers, of which only the order counts."""

    for_grades = True
    has_intercept = False
    without_signal = "y has only one value in the rows of positive weight; add other rows."

    def on(self, data: Dataset) -> "ProportionalOdds":
        return ProportionalOdds(data)

    def mean_loss(self, data: Dataset, predictors: np.ndarray) -> np.ndarray:
        """At the thresholds that suit these rows best."""
        loss = ProportionalOdds(data)
        return np.array([OddsAt(loss, each).value for each in predictors[0].T])

    def has_signal(self, data: Dataset) -> bool:
        return bool(np.ptp(data.y[data.weights > 0]))

    def informative(self, y: np.ndarray) -> float:
        commonest = np.unique(y, return_counts=True)[1].max()
        return min(2.0 * (len(y) - commonest), len(y))


def probabilities(thresholds: np.ndarray, predictor: np.ndarray) -> np.ndarray:
    """(rows, grades)."""
    ends = np.concatenate([[-np.inf], thresholds, [np.inf]])
    distances = ends - predictor.reshape(-1, 1)
    return expit(distances[:, 1:]) * expit(-distances[:, :-1]) * -np.expm1(-np.diff(ends))


def row_losses(thresholds: np.ndarray, codes: np.ndarray, predictor: np.ndarray) -> np.ndarray:
    """Minus the logarithm of each row's chance of its own grade."""
    ends = np.concatenate([[-np.inf], thresholds, [np.inf]])
    losses = -np.log(-np.expm1(-np.diff(ends)))[codes]
    for excess in (predictor - ends[codes + 1], ends[codes] - predictor):
        losses += np.log1p(np.exp(-np.abs(excess))) + np.maximum(excess, 0.0)
    return losses


class Grades(NamedTuple):
    """The rows of positive weight, sorted by grade."""

    rows: np.ndarray
    starts: np.ndarray  # of each grade, and the end
    weights: np.ndarray
    totals: np.ndarray  # of each grade's weights


class Bends(NamedTuple):
    """The weighted second derivatives."""

    upper: np.ndarray  # of each sorted row's logistic loss at the threshold above it
    lower: np.ndarray
    diagonal: np.ndarray  # of the thresholds' Hessian, without the barriers
    barriers: np.ndarray  # of each grade; 0 for the first and the last


class ProportionalOdds(ConvexLoss):
    has_hessian = is_diagonal = has_intercept = False
    separation = "put the grades in perfect order"

    def __init__(self, data: Dataset) -> None:
        rows = np.flatnonzero(data.weights)
        rows = rows[np.argsort(data.y[rows], kind="stable")]
        self.levels, starts, self.codes = np.unique(data.y[rows], True, True)
        weights = data.weights[rows]
        totals = np.add.reduceat(weights, starts)
        self.grades = Grades(rows, np.append(starts, len(rows)), weights, totals)
        self.offset = data.offset
        self.scale = float(totals.sum() - totals.max()) or 1.0
        # Only where the next search starts, about the mean predictor. No result depends on it.
        self.start = logit(np.cumsum(totals)[:-1] / totals.sum()).clip(-36.0, 36.0)
        self.start += 1e-9 * np.arange(len(self.start))  # lest rounding close a light grade's gap

    def at(self, predictor: np.ndarray) -> "OddsAt":
        return OddsAt(self, predictor if self.offset is None else predictor + self.offset)

    def null_fit(self) -> float:
        return 0.0


class OddsAt(Derivatives):
    def __init__(self, loss: ProportionalOdds, predictor: np.ndarray) -> None:
        self._loss, grades = loss, loss.grades
        self._predictor = np.ascontiguousarray(predictor, float)
        # Each grade's rows are measured from their own mean, so that nothing overflows.
        odds, anchors = _about_anchors(grades, self._predictor)
        np.exp(odds, out=odds)
        centre = grades.totals @ anchors / grades.totals.sum()
        self.thresholds = loss.start + centre
        self.gradient = np.zeros(len(predictor))
        self._bends = _solve_thresholds(grades, odds, anchors, self.thresholds, self.gradient)
        if np.isfinite(self.thresholds).all():
            loss.start = self.thresholds - centre

    @cached_property
    def value(self) -> float:
        grades = self._loss.grades
        losses = row_losses(self.thresholds, self._loss.codes, self._predictor[grades.rows])
        return float(grades.weights @ losses)

    def duality_gap(self, shrink: float) -> float:
        return 0.0 if shrink == 1 else super().duality_gap(shrink)

    def curvature(self) -> np.ndarray:
        """At fixed thresholds: an upper bound on the whole Hessian."""
        curvature = np.zeros(len(self.gradient))
        curvature[self._loss.grades.rows] = self._bends.upper + self._bends.lower
        return curvature

    def _follow(self, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        directions = np.ascontiguousarray(np.atleast_2d(directions), float)
        return _products(self._loss.grades, self._bends, directions)

    def hessian_product(self, direction: np.ndarray) -> np.ndarray:
        return self._follow(direction)[0].reshape(direction.shape)

    def pushes(self) -> tuple[np.ndarray, np.ndarray]:
        """How hard each sorted row pushes the threshold above it up, and that below it down."""
        grades, codes = self._loss.grades, self._loss.codes
        predictor = self._predictor[grades.rows]
        ends = np.concatenate([[-np.inf], self.thresholds, [np.inf]])
        barriers = 1 / np.expm1(np.minimum(np.diff(ends), LARGEST_EXPONENT))[codes]
        up = grades.weights * (expit(predictor - ends[codes + 1]) + barriers)
        down = grades.weights * (expit(ends[codes] - predictor) + barriers)
        return up, down

    def score_terms(self, directions: np.ndarray) -> np.ndarray:
        """A row pushes the thresholds too, which move along with each direction."""
        grades, codes, (up, down) = self._loss.grades, self._loss.codes, self.pushes()
        moves = np.pad(self._follow(directions)[1], ((0, 0), (1, 1)))
        terms = -self.gradient * directions
        terms[:, grades.rows] += up * moves[:, codes + 1] - down * moves[:, codes]
        return terms


@kernel
def _about_anchors(grades: Grades, predictor: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sorted predictors less their grade's mean, and those means."""
    rows, starts, weights, totals = grades
    centred, anchors = np.empty(len(rows)), np.empty(len(totals))
    for k in range(len(totals)):
        total = 0.0
        for i in range(starts[k], starts[k + 1]):
            centred[i] = predictor[np.uint64(rows[i])]
            total += weights[i] * centred[i]
        anchors[k] = total / totals[k]
        for i in range(starts[k], starts[k + 1]):
            centred[i] = min(max(centred[i] - anchors[k], -LARGEST_EXPONENT), LARGEST_EXPONENT)
    return centred, anchors


@kernel
def _solve_thresholds(
    grades: Grades,
    odds: np.ndarray,
    anchors: np.ndarray,
    thresholds: np.ndarray,
    gradient: np.ndarray,
) -> Bends:
    """Move `thresholds` to their best by Newton's method, and write the rows' `gradient` there."""
    count, n_rows = len(thresholds), len(odds)
    bends = Bends(np.empty(n_rows), np.empty(n_rows), np.empty(count), np.zeros(count + 1))
    pulls, slopes, step = np.empty(n_rows), np.empty(count), np.empty(count)
    reach = 4.0
    for _ in range(MOST_STEPS):
        _differentiate(grades, odds, anchors, thresholds, pulls, slopes, bends)
        steepest = 0.0
        for k in range(count):
            step[k] = -slopes[k]
            steepest = max(steepest, abs(slopes[k]))
        _solve_tridiagonal(bends, step)
        size = _size_of(step, thresholds)
        if not (size > LAST_STEP and steepest > FLAT):
            break
        length = 1.0
        if size > 0.5:  # beyond which the quadratic may be wrong
            length = _step_length(grades, odds, anchors, thresholds, step, slopes, reach)
            reach *= 2.0
        for k in range(count):
            thresholds[k] += length * step[k]
    for k in range(count):
        step[k] = step[k] if size <= LAST_STEP else 0.0
        thresholds[k] += step[k]
    for k in range(count + 1):
        up = step[k] if k < count else 0.0
        down = step[k - 1] if k else 0.0
        for i in range(grades.starts[k], grades.starts[k + 1]):
            moved = bends.upper[i] * up + bends.lower[i] * down
            gradient[np.uint64(grades.rows[i])] = pulls[i] - moved
    return bends


@part
def _size_of(step: np.ndarray, thresholds: np.ndarray) -> float:
    """The largest move of a threshold, or of a gap as a share of itself."""
    size = 0.0
    for k in range(len(step)):
        size = max(size, abs(step[k]))
        if k:
            size = max(size, abs(step[k] - step[k - 1]) / (thresholds[k] - thresholds[k - 1]))
    return size


@part
def _edges(anchors: np.ndarray, thresholds: np.ndarray, k: int) -> tuple[float, float]:
    """exp(anchor - threshold above) and exp(threshold below - anchor), or 0 where there is none."""
    above = below = 0.0
    if k < len(thresholds):
        above = np.exp(min(anchors[k] - thresholds[k], LARGEST_EXPONENT))
    if k:
        below = np.exp(min(thresholds[k - 1] - anchors[k], LARGEST_EXPONENT))
    return above, below


@part
def _differentiate(
    grades: Grades,
    odds: np.ndarray,
    anchors: np.ndarray,
    thresholds: np.ndarray,
    pulls: np.ndarray,
    slopes: np.ndarray,
    bends: Bends,
) -> None:
    """Write the first derivatives in the rows and in the thresholds, and the second."""
    count = len(thresholds)
    for k in range(count + 1):
        own = slice(grades.starts[k], grades.starts[k + 1])
        above, below = _edges(anchors, thresholds, k)
        up, down, bend_up, bend_down = _sum_grade(
            odds[own],
            grades.weights[own],
            above,
            below,
            pulls[own],
            bends.upper[own],
            bends.lower[own],
        )
        push = 0.0
        if 0 < k < count:
            inverse = 1 / np.expm1(min(thresholds[k] - thresholds[k - 1], LARGEST_EXPONENT))
            push = grades.totals[k] * inverse
            bends.barriers[k] = push * (1 + inverse)
        if k < count:
            slopes[k], bends.diagonal[k] = -up - push, bend_up
        if k:
            slopes[k - 1] += down + push
            bends.diagonal[k - 1] += bend_down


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
        not_higher, inverse = 1 / (1 + odds[i] * above), 1 / (odds[i] + below)
        higher = weights[i] * (odds[i] * above * not_higher)
        less = weights[i] * (below * inverse)
        pulls[i] = higher - less
        upper[i], lower[i] = higher * not_higher, less * (odds[i] * inverse)
        up, down = up + higher, down + less
        bend_up, bend_down = bend_up + upper[i], bend_down + lower[i]
    return up, down, bend_up, bend_down


@part
def _step_length(
    grades: Grades,
    odds: np.ndarray,
    anchors: np.ndarray,
    thresholds: np.ndarray,
    step: np.ndarray,
    slopes: np.ndarray,
    reach: float,
) -> float:
    """One that keeps the thresholds in order, moves none beyond `reach`, and gains enough."""
    length, slope = 1.0, 0.0
    for k in range(len(step)):
        slope += slopes[k] * step[k]
        length = min(length, reach / abs(step[k]))
        if k and step[k] < step[k - 1]:
            length = min(
                length, 0.9 * (thresholds[k] - thresholds[k - 1]) / (step[k - 1] - step[k])
            )
    before, trial = _value(grades, odds, anchors, thresholds), np.empty(len(step))
    for _ in range(60):
        for k in range(len(step)):
            trial[k] = thresholds[k] + length * step[k]
        if _value(grades, odds, anchors, trial) <= before * (1 + FLAT) + 0.1 * length * slope:
            break
        length /= 2
    return length


@part
def _value(grades: Grades, odds: np.ndarray, anchors: np.ndarray, thresholds: np.ndarray) -> float:
    total = 0.0
    for k in range(len(anchors)):
        above, below = _edges(anchors, thresholds, k)
        for i in range(grades.starts[k], grades.starts[k + 1]):
            total += grades.weights[i] * (np.log1p(odds[i] * above) + np.log1p(below / odds[i]))
        if 0 < k < len(thresholds):
            total -= grades.totals[k] * np.log(-np.expm1(thresholds[k - 1] - thresholds[k]))
    return total


@part
def _solve_tridiagonal(bends: Bends, values: np.ndarray) -> None:
    """In place. Written as conductances along a chain, so that no pivot is a difference."""
    count, barriers = len(values), bends.barriers
    pivots, carried = np.empty(count), 0.0
    for k in range(count):
        own = bends.diagonal[k] + carried + 1e-200
        pivots[k] = own + barriers[k + 1]
        carried = own * (barriers[k + 1] / pivots[k])
        if k:
            values[k] += barriers[k] / pivots[k - 1] * values[k - 1]
    for k in range(count - 1, -1, -1):
        if k < count - 1:
            values[k] += barriers[k + 1] * values[k + 1]
        values[k] /= pivots[k]


@kernel
def _products(
    grades: Grades, bends: Bends, directions: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The Hessian times each of (k, rows) directions, and how the thresholds move along each."""
    rows, starts, upper, lower = grades.rows, grades.starts, bends.upper, bends.lower
    count = len(bends.diagonal)
    products, moves = np.zeros(directions.shape), np.zeros((len(directions), count))
    for j in range(len(directions)):
        direction, product, move = directions[j], products[j], moves[j]
        for k in range(count + 1):
            up = down = 0.0
            for i in range(starts[k], starts[k + 1]):
                change = direction[np.uint64(rows[i])]
                up, down = up + upper[i] * change, down + lower[i] * change
            if k < count:
                move[k] += up
            if k:
                move[k - 1] += down
        _solve_tridiagonal(bends, move)
        for k in range(count + 1):
            up = move[k] if k < count else 0.0
            down = move[k - 1] if k else 0.0
            for i in range(starts[k], starts[k + 1]):
                row = np.uint64(rows[i])
                product[row] = upper[i] * (direction[row] - up) + lower[i] * (direction[row] - down)
    return products, moves
