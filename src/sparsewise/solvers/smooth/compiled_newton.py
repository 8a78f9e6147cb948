"""`LassoNewton` with the loop over alphas inside a kernel, for dense columns and common families.

The kernel takes the same steps and makes the same test of optimality. It comes back when a new
Hessian, which BLAS forms, would pay. An alpha that it cannot finish goes the general way.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from sparsewise._jit import in_place_kernel, inlined, vector_part
from sparsewise.solvers.products import combine_rows, multiply_rows
from sparsewise.solvers.smooth.direction import Model, find_direction
from sparsewise.solvers.smooth.formulas import (
    CHANGE,
    GAUSSIAN,
    GRADIENT,
    OFFSET,
    PREDICTOR,
    Rows,
    Sets,
    bend,
    count_beyond,
    differentiate,
    for_kernels,
)
from sparsewise.solvers.smooth.lasso_newton import STEPS_PER_HESSIAN, LassoNewton
from sparsewise.solvers.smooth.newton import LONGEST_STRIDE, Solved

FINISHED, STALE, STUCK = range(3)

# What a new Hessian costs, in steps: one for so many columns, and Python's share in numbers read.
COLUMNS_PER_STEP = 8
OVERHEAD = 300_000


class Run(NamedTuple):
    """Some alphas on one working set, in the units of `Newton`."""

    columns: np.ndarray  # a row for each member, and for the intercept
    bounds: np.ndarray  # these two are for an alpha of 1
    precision: np.ndarray
    unit_ridge: np.ndarray
    l2: float
    ridge_ratio: float
    rounding: float
    # One row for the point before the run, and then one for each alpha.
    alphas: np.ndarray
    coefs: np.ndarray
    correlations: np.ndarray
    gradients: np.ndarray  # of no length if nothing is screened
    is_guessed: bool  # whether `coefs` already holds the starts
    velocity: np.ndarray
    everyone: np.ndarray  # the positions of the columns
    moved: np.ndarray  # these two are scratch space
    spare: np.ndarray


class CompiledNewton(LassoNewton):
    copies_columns = True

    @cached_property
    def _rows(self) -> tuple[Rows, Sets | None]:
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
        done = 0
        while done < len(alphas) and not (done and np.count_nonzero(run.coefs[done, :-1]) > most):
            if self._model is None:
                self._return_to(run, done)
                self.set_alpha(alphas[done])
                self._model = self._new_model()
            done, status = solve_run(self._model, run, *self._rows, done, most, patience)
            if status != FINISHED:
                self._model = None
            if status == STUCK:
                general[done] = self._solve_in_general(run, done + 1)
                done += 1
        return self._solved(run, done, general)

    def _run(self, alphas: np.ndarray, velocity: np.ndarray, guesses: np.ndarray | None) -> Run:
        count = len(self.coef)
        coefs, correlations = np.zeros((2, len(alphas) + 1, count))
        coefs[0] = self.coef
        if guesses is not None:
            coefs[1:] = guesses
        n_screened = 0 if self.has_all_columns else self.problem.design.n_rows
        return Run(
            columns=self.columns.packed,
            bounds=self.bounds,
            precision=self.precision,
            unit_ridge=self._unit_ridge,
            l2=float(self.problem.l2),
            ridge_ratio=float(self.problem.ridge_ratio),
            rounding=float(self.rounding),
            alphas=np.append(self.alpha, alphas),
            coefs=coefs,
            correlations=correlations,
            gradients=np.empty((len(coefs), n_screened)),
            is_guessed=guesses is not None,
            velocity=velocity,
            everyone=np.arange(count),
            moved=np.arange(count),
            spare=np.empty((5, count)),
        )

    def _return_to(self, run: Run, index: int) -> None:
        """Take up a point of the kernel's."""
        if index:
            self.move_to(run.coefs[index].copy())

    def _solve_in_general(self, run: Run, index: int) -> Solved:
        self._return_to(run, index - 1)
        solved = self.solved(self.solve(run.alphas[index]))
        run.coefs[index] = self.coef
        run.velocity[:] = 0.0
        return solved

    def _solved(self, run: Run, count: int, general: dict[int, Solved]) -> Solved:
        some = slice(1, count + 1)
        alphas, coefs = run.alphas[some], run.coefs[some]
        ridges = np.outer(run.l2 + alphas * run.ridge_ratio, run.unit_ridge)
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
    model: Model, run: Run, rows: Rows, sets: Sets | None, done: int, most: int, patience: int
) -> tuple[int, int]:
    """Go on from row `done`; return the last row that is solved, and the reason for stopping.

    It is finished after the first model of more than `most` variables.
    """
    fewest = STEPS_PER_HESSIAN
    for index in range(done + 1, len(run.alphas)):
        alpha, coef, before = run.alphas[index], run.coefs[index], run.coefs[index - 1]
        if alpha == 0:
            return index - 1, STUCK
        interval = np.log(alpha / run.alphas[index - 1])
        if not run.is_guessed:
            for j in range(len(coef)):
                guess = before[j] + max(interval, LONGEST_STRIDE) * run.velocity[j]
                coef[j] = guess if guess * before[j] > 0 else 0.0
        steps = _minimize(model, run, rows, sets, index)
        if steps < 0:
            return index - 1, STUCK
        size = 0
        for j in range(len(coef)):
            run.velocity[j] = (coef[j] - before[j]) / interval if interval else 0.0
            size += coef[j] != 0 and j < len(coef) - 1
        for i in range(run.gradients.shape[1]):
            run.gradients[index, i] = rows.table[GRADIENT, i]
        if size > most:
            return index, FINISHED
        # Steps beyond the fewest that this Hessian has needed are put down to its age.
        fewest = min(fewest, max(steps, 2))
        patience -= max(steps - fewest, 0)
        if patience < 0:
            return index, STALE
    return len(run.alphas) - 1, FINISHED


@inlined
def _minimize(model: Model, run: Run, rows: Rows, sets: Sets | None, index: int) -> int:
    """From the guess in this row; return the number of steps, or -1 on failure."""
    alpha, coef, correlations = run.alphas[index], run.coefs[index], run.correlations[index]
    bounds, tolerances, ridge, direction = run.spare[0], run.spare[1], run.spare[2], run.spare[3]
    predictor, change, gradient = rows.table[PREDICTOR], rows.table[CHANGE], rows.table[GRADIENT]
    for j in range(len(coef)):
        bounds[j] = alpha * run.bounds[j]
        tolerances[j] = alpha * run.precision[j] + run.rounding
        ridge[j] = (run.l2 + alpha * run.ridge_ratio) * run.unit_ridge[j]
        model.memory[1, j] = 0.0  # which restarts the conjugate directions
        direction[j] = coef[j]
    for i in range(len(predictor)):
        predictor[i] = rows.table[OFFSET, i]
    slope = longest = 0.0
    # The first change is from no coefficients to the guess.
    for steps in range(STEPS_PER_HESSIAN + 1):
        _combine(run, direction, change)
        step, along, stiffness = 1.0, 0.0, 0.0
        if steps:
            for j in range(len(coef)):
                stiffness += ridge[j] * direction[j] * direction[j]
            step = min(-slope / max(bend(rows, sets) + stiffness, 1e-300), longest, 1e6)
            along = slope - _dot(gradient, change)
        # The curvature changes by at most e per unit of the predictor, so a short step is safe.
        # A longer one is if the objective still falls where it ends.
        while True:
            if not differentiate(rows, sets, step):
                return -1
            if not steps or rows.code == GAUSSIAN or not count_beyond(change, 1 / step):
                break
            if along + _dot(gradient, change) + step * stiffness <= 0:
                break
            step *= 0.7
        for i in range(len(predictor)):
            predictor[i] += step * change[i]
        for j in range(len(coef)):
            moved = coef[j] + step * direction[j] if steps else coef[j]
            coef[j] = moved if abs(moved) > 1e-14 * abs(coef[j]) else 0.0
            correlations[j] = ridge[j] * coef[j]
        multiply_rows(run.columns, run.everyone, len(coef), gradient, correlations, 0)
        total = 0.0
        for j in range(len(coef)):
            correlations[j] = -correlations[j]
            total += correlations[j]
        if not abs(total) < np.inf:
            return -1
        slope, longest = find_direction(model, coef, correlations, bounds, tolerances, direction)
        if slope == 0:
            return steps
    return -1


@inlined
def _combine(run: Run, coef: np.ndarray, out: np.ndarray) -> None:
    count, weights = 0, run.spare[4]
    for j in range(len(coef)):
        run.moved[count], weights[count] = j, coef[j]
        count += coef[j] != 0
    combine_rows(run.columns, run.moved, weights, count, out, 0)


@vector_part
def _dot(first: np.ndarray, second: np.ndarray) -> float:
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total
