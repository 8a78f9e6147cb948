"""Newton steps for classes or labels, whose quadratic model is minimized by coordinate descent.

A sweep visits only the coefficients that are in the model or about to enter it, so its cost does
not grow with the classes that have no use for a variable. The model keeps the curvature between
classes, without which confusable classes would zigzag. Only that curvature is in single precision:
gradients are exact, so its rounding shrinks with the step.
"""

from collections.abc import Callable

import numpy as np

from sparsewise._jit import vector_kernel
from sparsewise.losses.multinomial import ChancesAt
from sparsewise.solvers.nonoverlap.column_kernels import add_weighted, dot, weighted_sums
from sparsewise.solvers.nonoverlap.newton import line_search
from sparsewise.solvers.nonoverlap.objective import Point

NEARLY_ENTERING = 0.9  # of its threshold, for the gradient of a zero that is visited
FORCING = 0.15  # a model is solved to this share of the residual, since it is only a model
NEGLIGIBLE = 0.2  # of that goal: a smaller violation is not worth a pass over its column
MOST_SWEEPS = 60
MEMORY = 4  # sweeps between two extrapolations

# Floors that keep single precision away from its slow subnormal numbers.
LEAST_PROBABILITY, LEAST_CURVATURE = 1e-10, 1e-9


def coordinate_steps(
    point: Point, target: float, most_sweeps: int, tick: Callable[[int], object] = int
) -> tuple[Point, int]:
    """Descend until the residual is at most `target`. Return the end and the sweeps taken."""
    taken, strictness = 0, 1.0
    while point.residual > target and taken < most_sweeps:
        model = _Model(point)
        goal = max(FORCING * point.residual, target / 2)
        sweeps = model.minimize(strictness * goal, min(MOST_SWEEPS, most_sweeps - taken))
        taken += sweeps
        tick(sweeps)
        if (reached := model.step()) is None:
            break
        # Small moves of correlated columns add up, unseen by the sweep that makes them.
        if goal < target and reached.residual > target:
            strictness = max(strictness / 3, 0.01)
        point = reached
    return point, taken


class _Model:
    """The objective near `point`, on stored columns of norm 1 and with row weights of mean 1."""

    def __init__(self, point: Point) -> None:
        assert isinstance(point.loss, ChancesAt)
        self.point, objective, W = point, point.objective, point.W
        penalty, gradient = objective.local, point.gradient[:, :-1]
        pull = -gradient if penalty.positive else np.abs(gradient)
        free = (W != 0) | (pull > NEARLY_ENTERING * point.thresholds[:, :-1])
        self.entries = classes, columns = np.nonzero(free & (objective.squared_norms[:-1] > 0))
        self.columns = objective.indices[columns]
        self.ends = np.searchsorted(classes, np.arange(len(W) + 1))
        norms, n_rows = np.sqrt(objective.squared_norms[columns]), point.scores.shape[1]
        self.norms, self.offsets = norms, objective.every.offsets[self.columns]
        self.intercept_slopes = n_rows * point.gradient[:, -1]
        slopes = n_rows * gradient[self.entries] + self.offsets * self.intercept_slopes[classes]
        self.start = W[self.entries] * norms
        self.terms = np.array(
            [
                self.start,
                slopes / norms,
                np.broadcast_to(point.smooth_penalty.curvature(), W.shape)[self.entries]
                * (n_rows / norms**2),
                np.broadcast_to(penalty.alphas, W.shape[1])[columns] * (n_rows / norms),
                penalty.exclusive * n_rows / norms**2,
                objective.units[columns] * (n_rows / norms),
            ]
        )
        self.weights = (point.loss.weights * n_rows).astype(np.float32)
        self.probabilities = np.maximum(point.loss.diagonal, LEAST_PROBABILITY, dtype="f4")
        self.coupling = np.float32(point.loss.coupling)
        self.moments = np.full((2, len(classes)), -1.0)  # found on an entry's first move
        # Sweeps that cost far less than the next gradient are worth making in any case.
        visited = objective.every.sizes[self.columns].sum() + point.scores.size
        self.fewest_sweeps = int(np.clip(len(W) * objective.size / (8 * visited), 1, MEMORY + 2))
        self.coefs, self.intercepts = self.start.copy(), np.zeros(len(W))
        self.changes = np.zeros((len(W) + 1, n_rows), np.float32)  # of the scores, and their mean

    def minimize(self, goal: float, most_sweeps: int) -> int:
        penalty, history = self.point.objective.penalty, list[tuple[np.ndarray, ...]]()
        for sweep in range(1, most_sweeps + 1):
            violation = _sweep(
                *self.point.objective.every.rounded,
                self.ends,
                self.columns,
                self.terms,
                self.intercept_slopes,
                self.probabilities,
                self.coupling,
                self.weights,
                (self.point.objective.has_intercept, penalty.positive, penalty.disjoint),
                sweep % MEMORY == 1,
                NEGLIGIBLE * goal / self.fewest_sweeps,
                self.moments,
                self._totals(self.coefs),
                self.coefs,
                self.intercepts,
                self.changes,
            )
            if (violation <= goal and sweep >= self.fewest_sweeps) or sweep == most_sweeps:
                break
            history.append((self.coefs.copy(), self.intercepts.copy(), self.changes.copy()))
            if len(history) > MEMORY:
                self._extrapolate(history)
                history = []
        return sweep

    def _totals(self, coefs: np.ndarray) -> np.ndarray:
        """The magnitudes in each column, summed."""
        return np.bincount(self.columns, np.abs(coefs)).astype(float, copy=False)

    def _extrapolate(self, history: list[tuple[np.ndarray, ...]]) -> None:
        """Anderson's extrapolation of the last sweeps, if it lowers the model."""
        moves = np.diff([state[0] for state in history], axis=0)
        gram = (moves * np.maximum(self.moments[1], 0.0)) @ moves.T
        shares = np.linalg.lstsq(gram, np.ones(len(gram)), rcond=1e-10)[0]
        if not shares.sum() > 0:
            return
        shares = (shares / shares.sum()).tolist()
        coefs, intercepts, changes = (
            np.asarray(sum(share * part for share, part in zip(shares, parts, strict=True)))
            for parts in zip(*history[1:], strict=True)
        )
        penalty = self.point.objective.penalty
        crossed = (coefs * self.coefs <= 0) & (coefs != 0)
        if (penalty.positive or penalty.disjoint) and crossed.any():
            return
        if self._value(coefs, intercepts, changes) < self._value(*history[-1]):
            self.coefs, self.intercepts, self.changes = coefs, intercepts, changes

    def _value(self, coefs: np.ndarray, intercepts: np.ndarray, changes: np.ndarray) -> float:
        start, slopes, bends, thresholds, exclusive, _ = self.terms
        move, sizes = coefs - start, np.abs(coefs)
        rivals = self._totals(coefs)[self.columns] - sizes
        variances = (self.probabilities * np.square(changes[:-1] - changes[-1])).sum(axis=0)
        return float(
            move @ (slopes + bends * move / 2)
            + intercepts @ self.intercept_slopes
            + variances.astype(float) @ self.weights / 2
            + sizes @ (thresholds + exclusive * rivals / 2)
        )

    def step(self) -> Point | None:
        """A better point on the way to the model's minimum, or None."""
        point, end = self.point, self.point.params.copy()
        end[self.entries] = self.coefs / self.norms
        shifts = self.offsets * (self.coefs - self.start) / self.norms
        end[:, -1] += self.intercepts + np.bincount(self.entries[0], shifts, len(end))
        kinked = point.objective.local.nonsmooth_value
        forecast = (
            np.vdot(point.gradient, end - point.params) + kinked(end[:, :-1]) - kinked(point.W)
        )
        moved = np.nonzero(end != point.params)
        return line_search(point, (moved[0], moved[1]), end[moved], float(forecast))[0]


@vector_kernel
def _sweep(
    starts: np.ndarray,
    rows: np.ndarray,
    values: np.ndarray,
    ends: np.ndarray,
    columns: np.ndarray,
    terms: np.ndarray,
    intercept_slopes: np.ndarray,
    probabilities: np.ndarray,
    coupling: np.float32,
    weights: np.ndarray,
    constraints: tuple[bool, bool, bool],
    visit_zeros: bool,
    negligible: float,
    moments: np.ndarray,
    totals: np.ndarray,
    coefs: np.ndarray,
    intercepts: np.ndarray,
    changes: np.ndarray,
) -> float:
    """Visit the classes in turn, updating the last five arrays. Return the worst violation met.

    Each move takes the class's intercept along, as if the column were centred by the curvature.
    """
    has_intercept, positive, disjoint = constraints
    n_rows, mean, worst = len(weights), changes[-1], 0.0
    curvature, before = np.empty(n_rows, np.float32), np.empty(n_rows, np.float32)
    slope = np.empty(n_rows, np.float32)  # of the model in each score, less that at the start
    for k in range(len(probabilities)):
        p, change = probabilities[k], changes[k]
        total_curvature = total_slope = np.float32(0)
        for i in range(n_rows):
            variance = p[i] * (np.float32(1) - coupling * p[i])
            curvature[i] = weights[i] * variance + np.float32(LEAST_CURVATURE)
            slope[i] = before[i] = weights[i] * p[i] * (change[i] - mean[i])
            total_curvature += curvature[i]
            total_slope += slope[i]
        inverse = 1 / float(total_curvature) if has_intercept else 0.0
        shift = -(total_slope + intercept_slopes[k]) * inverse
        for e in range(ends[k], ends[k + 1]):
            old, j = coefs[e], columns[e]
            rivals = max(totals[j] - abs(old), 0.0)
            if old == 0 and (not visit_zeros or (disjoint and rivals > 0)):
                continue
            if moments[1, e] < 0:
                first, second = weighted_sums(starts, rows, values, j, curvature)
                # A column whose rows are all fitted with certainty is flat here, but not for long.
                least = max(1e-4 * second, 1e-3 * total_curvature / n_rows)
                moments[0, e], moments[1, e] = first, max(second - first * first * inverse, least)
            gradient = terms[1, e] + terms[2, e] * (old - terms[0, e]) + shift * moments[0, e]
            gradient += dot(starts, rows, values, j, slope)
            bend = moments[1, e] + terms[2, e]
            wish = old * bend - gradient
            size = max((wish if positive else abs(wish)) - terms[3, e] - terms[4, e] * rivals, 0.0)
            new = size / bend if wish > 0 else -size / bend
            violation = abs(new - old) * bend / terms[5, e]
            if violation > negligible or (new == 0) != (old == 0):
                add_weighted(starts, rows, values, j, np.float32(new - old), curvature, slope)
                shift -= (new - old) * moments[0, e] * inverse
                coefs[e], totals[j] = new, rivals + abs(new)
                worst = max(worst, violation)
        intercepts[k] += shift
        for i in range(n_rows):
            moved = (slope[i] - before[i]) / curvature[i] + np.float32(shift)
            change[i] += moved
            mean[i] += coupling * p[i] * moved
    return worst
