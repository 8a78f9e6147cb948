"""`LassoNewton` with the loop over alphas inside a kernel, for dense columns and common families.

The kernel takes the same steps and makes the same test of optimality. It comes back when a new
Hessian, which BLAS forms, would pay. An alpha that it cannot finish goes the general way.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from sparsewise._jit import in_place_kernel, inlined
from sparsewise.design.affine import PackedColumns
from sparsewise.solvers.products import combine_rows, dot, multiply_rows
from sparsewise.solvers.smooth.direction import Model, find_direction
from sparsewise.solvers.smooth.formulas import (
    CHANGE,
    GRADIENT,
    OFFSET,
    PREDICTOR,
    RISK,
    ForKernels,
    Ordered,
    Rowwise,
    Sets,
    bend,
    count_beyond,
    differentiate_grades,
    differentiate_rows,
    differentiate_sets,
    for_kernels,
)
from sparsewise.solvers.smooth.lasso_newton import STEPS_PER_HESSIAN, LassoNewton
from sparsewise.solvers.smooth.newton import LONGEST_STRIDE, Solved

FINISHED, STALE, SLOW, STUCK = range(4)
MOST_RETRIES = 4  # of one alpha, each with a new Hessian

# What a new Hessian costs, in steps: one for so many columns, and Python's share in numbers read.
COLUMNS_PER_STEP = 8
OVERHEAD = 300_000


# The rows of `Run.by_column`. The first four are given, the bound and precision for an alpha of 1.
BOUND, PRECISION, UNIT_RIDGE, VELOCITY, LIMIT, TOLERANCE, RIDGE, DIRECTION, MOVE = range(9)


class Run(NamedTuple):
    """Some alphas on one working set, in the units of `Newton`. Few arrays compile faster."""

    columns: np.ndarray  # a row for each member, and for the intercept
    by_column: np.ndarray
    places: np.ndarray  # of all the columns, and in a second row of those that move
    # One row for the point before the run, and then one for each alpha.
    alphas: np.ndarray
    coefs: np.ndarray
    correlations: np.ndarray
    gradients: np.ndarray  # of no length if nothing is screened
    l2: float
    ridge_ratio: float
    rounding: float
    longest_safe: float  # change of the predictor


class CompiledNewton(LassoNewton):
    columns_kind = PackedColumns
    columns: PackedColumns

    @cached_property
    def _rows(self) -> ForKernels:
        return for_kernels(self.loss, self.problem.design.n_rows)

    def follow(
        self,
        alphas: np.ndarray,
        velocity: np.ndarray,
        guesses: np.ndarray | None,
        most: int,
    ) -> Solved:
        run = self._run(alphas, velocity, guesses)
        count, n_rows = run.columns.shape
        patience = 2 + count // COLUMNS_PER_STEP + OVERHEAD // (n_rows * (count + 8))
        general: dict[int, Solved] = {}
        done = retries = 0
        while done < len(alphas) and not (done and np.count_nonzero(run.coefs[done, :-1]) > most):
            if self._model is None:
                self._return_to(run, done + (retries > 0))
                self.set_alpha(alphas[done])
                self._model = self._new_model()
            n_guessed = len(alphas) if guesses is not None else done + (retries > 0)
            last, status = solve_run(self._model, run, *self._rows, done, n_guessed, most, patience)
            retries = 1 + retries * (last == done) if status == SLOW else 0
            done = last
            if status != FINISHED:
                self._model = None
            if status == STUCK or retries > MOST_RETRIES:
                general[done] = self._solve_in_general(run, done + 1)
                done, retries = done + 1, 0
        return self._solved(run, done, general)

    def _run(self, alphas: np.ndarray, velocity: np.ndarray, guesses: np.ndarray | None) -> Run:
        count = len(self.coef)
        coefs, correlations = np.zeros((2, len(alphas) + 1, count))
        coefs[0] = self.coef
        if guesses is not None:
            coefs[1:] = guesses
        n_screened = 0 if self.has_all_columns else self.problem.design.n_rows
        by_column = np.empty((9, count))
        by_column[:4] = self.bounds, self.precision, self._unit_ridge, velocity
        return Run(
            columns=self.columns.packed,
            by_column=by_column,
            places=np.array([np.arange(count)] * 2),
            alphas=np.append(self.alpha, alphas),
            coefs=coefs,
            correlations=correlations,
            gradients=np.empty((len(coefs), n_screened)),
            l2=float(self.problem.l2),
            ridge_ratio=float(self.problem.ridge_ratio),
            rounding=float(self.rounding),
            longest_safe=np.inf if self.loss.is_quadratic else 1.0,
        )

    def _return_to(self, run: Run, index: int) -> None:
        """Take up a point of the kernel's."""
        if not np.array_equal(run.coefs[index], self.coef):
            self.move_to(run.coefs[index].copy())

    def _solve_in_general(self, run: Run, index: int) -> Solved:
        self._return_to(run, index - 1)
        solved = self.solved(self.solve(run.alphas[index]))
        run.coefs[index] = self.coef
        run.by_column[VELOCITY] = 0.0
        return solved

    def _solved(self, run: Run, count: int, general: dict[int, Solved]) -> Solved:
        some = slice(1, count + 1)
        alphas, coefs = run.alphas[some], run.coefs[some]
        ridges = np.outer(run.l2 + alphas * run.ridge_ratio, self._unit_ridge)
        shrinks, gaps = self.penalty_gaps(alphas, coefs, run.correlations[some], ridges)
        # The loss's own share is at most (1 - shrink) times its value. With the penalty, that
        # value is at most the null model's.
        values = self.problem.null_value - alphas * self.norm(coefs[:, :-1])
        gaps += (1 - shrinks) * np.maximum(values, 0.0)
        block = Solved(coefs / self.scales, run.gradients[some], gaps, np.ones(count, bool))
        for index, point in general.items():
            for rows, value in zip(block, point, strict=True):
                rows[index] = value
        return block


@in_place_kernel
def solve_run(
    model: Model,
    run: Run,
    table: np.ndarray,
    family: Rowwise | None,
    sets: Sets | None,
    ordered: Ordered | None,
    done: int,
    n_guessed: int,
    most: int,
    patience: int,
) -> tuple[int, int]:
    """Go on from row `done`; return the last row that is solved, and the reason for stopping.

    Up to row `n_guessed` the starts are given. It is finished after the first model of more
    than `most` variables.
    """
    alphas, coefs, gradients, velocity = (
        run.alphas,
        run.coefs,
        run.gradients,
        run.by_column[VELOCITY],
    )
    fewest = STEPS_PER_HESSIAN
    for index in range(done + 1, len(alphas)):
        coef, before = coefs[index], coefs[index - 1]
        if alphas[index] == 0:
            return index - 1, STUCK
        interval = np.log(alphas[index] / alphas[index - 1])
        stride = max(interval, LONGEST_STRIDE)
        stride *= np.exp(stride)  # a path is nearer to straight in alpha than in its logarithm
        for j in range(len(coef) if index > n_guessed else 0):
            guess = before[j] + stride * velocity[j]
            coef[j] = guess if guess * before[j] > 0 else 0.0
        steps = _minimize(model, run, table, family, sets, ordered, index)
        if not 0 <= steps <= STEPS_PER_HESSIAN:
            return index - 1, STUCK if steps < 0 else SLOW
        size = -(coef[-1] != 0)
        for j in range(len(coef)):
            velocity[j] = (coef[j] - before[j]) / interval if interval else 0.0
            size += coef[j] != 0
        for i in range(gradients.shape[1]):
            gradients[index, i] = table[GRADIENT, i]
        # Steps beyond the fewest that this Hessian has needed are put down to its age.
        fewest = min(fewest, max(steps, 2))
        patience -= max(steps - fewest, 0)
        if size > most or patience < 0:
            return index, FINISHED if size > most else STALE
    return len(alphas) - 1, FINISHED


@inlined
def _minimize(
    model: Model,
    run: Run,
    table: np.ndarray,
    family: Rowwise | None,
    sets: Sets | None,
    ordered: Ordered | None,
    index: int,
) -> int:
    """From the guess in this row; return the number of steps, or -1 on failure."""
    columns, by_column, places, alphas, coefs, all_correlations, _, l2, ratio, rounding, safe = run
    alpha, coef, correlations = alphas[index], coefs[index], all_correlations[index]
    bounds, tolerances, ridge = by_column[LIMIT], by_column[TOLERANCE], by_column[RIDGE]
    direction, moves, moved = by_column[DIRECTION], by_column[MOVE], places[1]
    predictor, change, trial, gradient = (
        table[PREDICTOR],
        table[CHANGE],
        table[RISK],
        table[GRADIENT],
    )
    for j in range(len(coef)):
        bounds[j] = alpha * by_column[BOUND, j]
        tolerances[j] = alpha * by_column[PRECISION, j] + rounding
        ridge[j] = (l2 + alpha * ratio) * by_column[UNIT_RIDGE, j]
        model.memory[1, j] = 0.0  # which restarts the conjugate directions
        direction[j], coef[j] = coef[j], 0.0
    slope = longest = 0.0
    # The first move is from no coefficients to the guess.
    for steps in range(STEPS_PER_HESSIAN + 1):
        count, stiffness = 0, 0.0
        for j in range(len(coef)):
            moved[count], moves[count] = j, direction[j]
            count += direction[j] != 0
            stiffness += ridge[j] * direction[j] * direction[j]
        combine_rows(columns, moved, moves, count, change, 0)
        start = predictor if steps else table[OFFSET]
        step = 1.0
        if steps:
            curvature = max(bend(table, sets, ordered) + stiffness, 1e-300)
            step = min(min(-slope / curvature, longest), 1e6)
            slope -= dot(gradient, change)  # which leaves the penalty's
        # The curvature changes by at most e per unit of the predictor, so a short step is safe.
        # A longer one is if the objective still falls where it ends.
        while True:
            for i in range(len(trial)):
                trial[i] = start[i] + step * change[i]
            differentiate_rows(table, family)
            differentiate_grades(table, ordered, alpha)
            if not differentiate_sets(table, sets):
                return -1
            if not (steps and count_beyond(change, safe / step)):
                break
            if slope + dot(gradient, change) + step * stiffness <= 0:
                break
            step *= 0.7
        for i in range(len(predictor)):
            predictor[i] = predictor[i] + step * change[i] if steps else start[i] + change[i]
        for j in range(len(coef)):
            new = coef[j] + step * direction[j]
            coef[j] = new if abs(new) > 1e-14 * abs(coef[j]) else 0.0
            correlations[j] = ridge[j] * coef[j]
        multiply_rows(columns, places[0], len(coef), gradient, correlations, 0)
        for j in range(len(coef)):
            correlations[j] = -correlations[j]
            if not abs(correlations[j]) < np.inf:
                return -1
        slope, longest = find_direction(model, coef, correlations, bounds, tolerances, direction)
        if slope == 0:
            return steps
    return STEPS_PER_HESSIAN + 1
