"""Solve a piecewise problem at one alpha, on some columns.

A differentiable loss is quadratic once every sample is on its piece, so Newton's method with a line
search ends in a few steps. A kink is widened into a steep ramp, and the method of multipliers
undoes that: each round solves the smoothed problem, then shifts every sample's ramp so that its
slope holds at the knot itself, and narrows the ramp. That too ends in finitely many rounds.
Samples tied on a kink simply share the ramp, and only ever meet in a columns-by-columns matrix.
"""

import numpy as np

from sparsewise.design.affine import AffineColumns
from sparsewise.solvers.piecewise.near_rows import SAMPLED, AllRows, NearRows
from sparsewise.solvers.piecewise.problem import PiecewiseProblem
from sparsewise.solvers.piecewise.quadratic import newton_step
from sparsewise.solvers.piecewise.ramps import line_search

ON_KNOT = 1e-13  # a distance this small, relative to the terms summed for it, is zero
NARROWEST = 1e-10  # of a ramp, likewise; below it the rounding of t would show in the slopes
NARROWING, LAST_NARROWING = 0.2, 1e-3  # in a round; the second once the same samples stay on it
ROUGHLY = 0.02  # of the width: a step that ends a round, while many samples are on the ramp
REACH = 2.0  # in widths: how far a first step may go where the Hessian is singular
MOST_ROUNDS = 60


class Newton:
    """Holds the last solution, from which the next one starts."""

    def __init__(
        self,
        problem: PiecewiseProblem,
        columns: AffineColumns,
        factors: np.ndarray,
        coef: np.ndarray,
    ) -> None:
        self.problem, self.columns, self.members = problem, columns, np.append(columns.indices, -1)
        self.factors, self.coef = factors[self.members], coef[self.members]
        self.one_sided = problem.one_sided[self.members]
        self.ramps, self.kinks = problem.ramps, problem.ramps.kinks
        self.rates = self.ramps.curvature.copy()
        self._set_width(problem.typical_t)
        self.all_rows = AllRows(problem, columns, self.coef, self.rates)
        self.rows: NearRows = self.all_rows

    @property
    def terms(self) -> float:
        return self.problem.typical_t + float(np.abs(self.coef).sum())

    def solve(self, alpha: float, guess: np.ndarray, error: float) -> None:
        """Only a loss with a kink needs the `guess`, and its likely `error`."""
        bounds = alpha * self.factors
        # Only curvature turns the rounding of large coefficients into an error of the slopes.
        sizes = self.coef[None] * (len(self.kinks) < len(self.rates))
        self.tolerance = 0.05 * float(self.problem.allowance(sizes)[0])
        if not len(self.kinks):
            self._minimize(bounds, known=self._predict(bounds))
            return
        self._smooth_around(guess, error)
        for _ in range(MOST_ROUNDS):
            steps = self._minimize(bounds, ROUGHLY * self.width)
            if self._worst_miss() > ON_KNOT * self.terms:
                self._next_round(bounds, NARROWING if steps else LAST_NARROWING)
            elif not self._minimize(bounds):
                break

    def solution(self) -> np.ndarray:
        rounding = 10 * ON_KNOT * self.terms * bool(len(self.kinks))
        return np.where(np.abs(self.coef) > rounding, self.coef, 0.0)

    def multipliers(self) -> tuple[np.ndarray, np.ndarray]:
        """The samples on a kink, whose slopes do not follow from the coefficients, and those."""
        rows = self.rows
        distances = np.abs(rows.t - self.ramps.knots[self.kinks, None])
        on_kink = (distances <= NARROWEST * self.terms).any(axis=0) | rows.on_ramp[self.kinks].any(
            0
        )
        return rows.indices[on_kink], rows.slopes()[on_kink]

    def _set_width(self, width: float) -> None:
        self.width = width
        self.rates[self.kinks] = (self.ramps.high - self.ramps.low)[self.kinks] / width

    def _make_room(self, coef: np.ndarray, room: float) -> np.ndarray:
        """Take `coef`, and the smallest ball with `room` around it; return where that was left."""
        old, self.coef = self.coef, coef
        while self.rows.parent is not None and self.rows.room(coef) < room:
            old, self.rows = self.rows.centre, self.rows.parent
        return old

    def _predict(self, bounds: np.ndarray) -> np.ndarray:
        """Follow the path's tangent, if it is short, with no line search; give the correlations."""
        correlations = self.rows.correlations(self.coef)
        self.rows.find_ramps()
        residual = self._residual(correlations, bounds)
        step = self._newton_step(correlations, bounds, residual, 1e3 * self.terms)
        if (length := float(np.linalg.norm(step))) < self.problem.typical_t / 4:
            old = self._make_room(self.coef + step, length / 20)
            return self.rows.correlations_after_jump(old, self.coef, self.rates)
        return correlations

    def _smooth_around(self, guess: np.ndarray, error: float) -> None:
        """Centre each ramp on its kink, wide enough to hold many more samples than columns."""
        ramps, t = self.ramps, self.all_rows.t
        distances = np.abs(t[:: len(t) // SAMPLED | 1] - ramps.knots[self.kinks, None]).min(axis=0)
        distances = distances[distances > NARROWEST * self.terms]
        spread = float(np.median(distances)) if len(distances) else self.problem.typical_t
        width = max(error, spread * min(2 * np.sqrt(len(guess) / len(t)), 1.0))
        old = self._make_room(guess, width / 4)
        self.rows.jump(old, guess, self.rates)
        self._set_width(width)
        rows = self.rows
        for j in self.kinks:
            middle = (ramps.low[j] + ramps.high[j]) / 2
            rows.heights[j] = middle + self.rates[j] * (rows.t - ramps.knots[j])

    def _worst_miss(self) -> float:
        """The furthest that a sample lies from a kink whose slopes it has."""
        rows, ramps, worst = self.rows, self.ramps, 0.0
        for j in self.kinks:
            beyond, heights = rows.t - ramps.knots[j], rows.heights[j]
            unsettled = np.where(beyond > 0, heights < ramps.high[j], heights > ramps.low[j])
            worst = np.abs(beyond[unsettled & (rows.weights > 0)]).max(initial=worst)
        return worst

    def _next_round(self, bounds: np.ndarray, narrowing: float) -> None:
        """Shift and narrow the ramps, and step to the solution should the same samples stay."""
        rows, clipped = self.rows, self.rows.clipped()
        self._set_width(max(narrowing * self.width, NARROWEST * self.terms))
        for j in self.kinks:
            rows.heights[j] = clipped[j] + self.rates[j] * (rows.t - self.ramps.knots[j])
        correlations = rows.correlations(self.coef)
        beyond = ((rows.heights - rows.clipped()) * rows.on_ramp).sum(axis=0)
        model = correlations + rows.correlate(beyond)
        step = self._newton_step(model, bounds, self._residual(model, bounds), REACH * self.width)
        self._search(step, correlations, bounds)

    def _residual(self, correlations: np.ndarray, bounds: np.ndarray) -> float:
        """The worst breach of the optimality conditions."""
        signs = np.sign(self.coef)
        excess = np.where(self.one_sided, correlations, np.abs(correlations)) - bounds
        return float(np.where(signs, np.abs(correlations - bounds * signs), excess).max())

    def _minimize(
        self, bounds: np.ndarray, enough: float = 0.0, known: np.ndarray | None = None
    ) -> int:
        """Solve the differentiable problem from any `known` correlations; count the steps."""
        reach = REACH * self.width if len(self.kinks) else 1e3 * self.terms
        moved, most = np.inf, 200 + 20 * len(bounds)
        for count in range(most):
            correlations = self.rows.correlations(self.coef) if count or known is None else known
            self.rows.find_ramps()
            if (residual := self._residual(correlations, bounds)) <= self.tolerance:
                return count
            if moved < enough and np.count_nonzero(self.rows.on_ramp) > 4 * len(bounds):
                return count
            step = self._newton_step(correlations, bounds, residual, reach)
            length = float(np.linalg.norm(step))
            expected = max(2 * min(length, 2 * moved), 0.1 * self.width * bool(len(self.kinks)))
            while (
                near := self.rows.narrowed(self.coef, correlations, self.rates, expected)
            ) is not self.rows:
                self.rows = near
            moved = length * self._search(step, correlations, bounds)
            if not moved:
                self.rows.find_ramps()
                return count
            reach = max(reach, 30 * moved)
        self.rows.find_ramps()
        return most

    def _newton_step(
        self, correlations: np.ndarray, bounds: np.ndarray, residual: float, reach: float
    ) -> np.ndarray:
        """Damping keeps it to about `reach` where the Hessian is singular."""
        hessian = self.rows.hessian(self.rates)
        damping = max(residual, self.tolerance) / reach + 1e-14 * hessian.diagonal().max()
        return newton_step(
            hessian, damping, correlations, self.coef, bounds, self.one_sided, self.tolerance / 2
        )

    def _search(self, step: np.ndarray, correlations: np.ndarray, bounds: np.ndarray) -> float:
        """Take the best share of a step, and return it. The penalty counts by its chord."""
        signs = np.sign(self.coef + step)
        flips = np.abs(self.coef) - signs * self.coef
        descent = float((correlations - bounds * signs) @ step + bounds @ flips)
        if not descent > 0:
            return 0.0
        while True:
            rows = self.rows
            longest = min(rows.room(self.coef) / float(np.linalg.norm(step)), 1.0)
            if longest > 0:
                falls, bend = rows.falls(step), float(step @ rows.far_hessian @ step)
                state = self.ramps, self.rates, rows.heights, rows.weights
                share = line_search(*state, falls, descent, bend, longest)
                if share < longest or longest == 1:
                    break
            self.rows = rows.widened(self.coef, self.rates)
        rows.move(falls if share == 1 else share * falls, self.rates)
        self.coef = self.coef + share * step
        return share
