"""Finish a metric with Newton steps, whose number hardly grows with the rows.

Turning the components among themselves changes no distance, so only the penalty slopes that way.
Alpha falls as rows are added, and proximal steps then crawl along that valley.
"""

from copy import copy
from dataclasses import replace

import numpy as np

from sparsewise.losses.pairs import SAMPLED_PAIRS, PairLoss, PairLossAt
from sparsewise.penalties.penalty import Penalty
from sparsewise.solvers.nonoverlap.newton import LEAST_DAMPING, newton_step
from sparsewise.solvers.nonoverlap.objective import Objective, Point
from sparsewise.solvers.nonoverlap.solver import Settings, Solution, Solver

# Proximal steps get this many turns, or in a small problem this many visits to pairs, at a time.
FEWEST_STEPS = 10
FEWEST_VISITS = 400_000
MOST_NEWTON_STEPS = 40

# The most nonzero weights for a Newton step. A ridge term speeds up the proximal steps, which then
# win sooner.
LARGEST_HESSIAN = 1500
LARGEST_WITH_RIDGE = 400

# The columns of Z that are dense at once.
COLUMNS_AT_ONCE = 32


def minimize(solver: Solver, penalty: Penalty, start: Solution) -> Solution:
    """Alternate proximal steps, which find the columns, with Newton steps on those columns."""
    assert isinstance(solver.loss, PairLoss)
    settings = solver.settings
    n_pairs = len(solver.loss.ends)
    solution = start
    n_iter = 0
    burst = max(FEWEST_STEPS, FEWEST_VISITS // n_pairs)
    largest = LARGEST_WITH_RIDGE if penalty.l2 else LARGEST_HESSIAN
    while True:
        brief = copy(solver)
        brief.settings = replace(settings, max_iter=min(burst, settings.max_iter - n_iter))
        solution = brief.solve(penalty, [solution])
        n_iter += solution.n_iter
        stuck = solution.n_iter < brief.settings.max_iter
        if solution.stationarity <= settings.tol or stuck or n_iter >= settings.max_iter:
            return replace(solution, n_iter=n_iter)
        if 3 * _newton_price(solution, n_pairs, solver.design.n_rows, largest) <= n_iter:
            point = PairObjective(solver.columns, solution.indices, solver.loss, penalty).at(
                solution.params
            )
            most = min(MOST_NEWTON_STEPS, settings.max_iter - n_iter)
            point, steps = _newton_steps(point, settings, most)
            solution = Solution(solution.indices, point.params)
            n_iter = n_iter + steps
        burst += burst // 2


def _newton_price(solution: Solution, n_pairs: int, n_rows: int, largest: int) -> float:
    """How many proximal steps take as long as one Newton step, by their operations."""
    size = np.count_nonzero(solution.params)
    (count, width) = solution.params.shape
    if not 0 < size <= largest:
        return np.inf
    sampled = min(n_pairs, SAMPLED_PAIRS) * size * (size + 200) + 3 * size**3
    newton = sampled + 40 * n_pairs * width + 2 * n_rows * width**2
    return 1 + newton / (n_pairs * (1500 + 100 * count) + 6 * n_rows * count * width)


def _newton_steps(point: Point, settings: Settings, most_steps: int) -> tuple[Point, int]:
    damping = LEAST_DAMPING
    for step in range(most_steps):
        if point.residual <= settings.tol:
            return point, step
        reached, damping = newton_step(point, damping)
        if reached is None:
            return point, step
        point = reached
        settings.tick(1)
    return point, most_steps


class PairObjective(Objective):
    scales: np.ndarray | None = None

    def at(self, params: np.ndarray, scores: np.ndarray | None = None) -> Point:
        scores = self.columns.combine(params) if scores is None else scores
        return PairPoint(self, params, scores, self.loss.at(scores))


class PairPoint(Point):
    objective: PairObjective

    def curvature(self) -> np.ndarray:
        """That of the first point, since it only scales the damping and costs a pass."""
        if self.objective.scales is None:
            self.objective.scales = super().curvature()
        return self.objective.scales

    def hessian(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The loss bends with the distances, and each distance bends with its own component."""
        assert isinstance(self.loss, PairLossAt)
        working = self.objective.columns
        width = self.params.shape[1]
        scatter = []
        offsets = []
        for start in range(0, width, COLUMNS_AT_ONCE):
            part = np.arange(start, min(start + COLUMNS_AT_ONCE, width))
            Z = np.ascontiguousarray(working.block(part, slice(None)).T)
            scatter.append(working.correlate(self.loss.pulls(Z).T))
            offsets.append(self.loss.sampled_offsets(Z))
        hessian = self.loss.sampled_hessian(np.hstack(offsets), rows, columns)
        hessian += np.vstack(scatter)[np.ix_(columns, columns)] * (rows[:, None] == rows)
        penalized = np.flatnonzero(columns < width - 1)
        smooth = np.zeros((len(penalized), len(penalized)))
        self.smooth_penalty.add_hessian(smooth, rows[penalized], columns[penalized])
        hessian[np.ix_(penalized, penalized)] += smooth
        return hessian
