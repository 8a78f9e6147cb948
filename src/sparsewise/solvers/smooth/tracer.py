"""Solve along a grid of alphas in blocks, each on a working set that is then proved sufficient."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from sparsewise._checks import warn_not_optimal
from sparsewise.design.sparse import SparseDesign
from sparsewise.penalties.groups import GroupNorm
from sparsewise.solvers.screening import GroupScreen, Screen
from sparsewise.solvers.smooth.compiled_newton import CompiledNewton
from sparsewise.solvers.smooth.formulas import code_of
from sparsewise.solvers.smooth.grid import (
    GRID_POINTS,
    geometric_grid,
    largest_within,
    with_warm_starts,
)
from sparsewise.solvers.smooth.group_newton import GroupNewton
from sparsewise.solvers.smooth.lasso_newton import LassoNewton
from sparsewise.solvers.smooth.newton import ROUNDING, Newton, SmoothProblem, Solved
from sparsewise.solvers.smooth.sparse_newton import SparseNewton
from sparsewise.solvers.vertices import ARRIVED, FULL, RUNNING, SEPARABLE, Vertices

LENGTH = 8  # grid points in a block, at the most
# A block is shorter if more variables than this, and than this share of the model, would enter.
FEW_ENTRIES = 100
GROWTH = 0.7
FEW_COLUMNS = 128  # are all in the working set, which costs less than screening them
LARGEST_COPY = 2**22  # numbers; a larger X is read in place, and Python's share is then slight


class Tracer:
    """Solves at the alphas in `grid`, with more in any long gap, or at so many of its own."""

    def __init__(
        self, problem: SmoothProblem, grid: np.ndarray | int | None = None, fills_up: bool = True
    ) -> None:
        self.fills_up = fills_up  # whether to search between two points for a model of `most`
        self.problem = problem
        self.grid = GRID_POINTS if grid is None else grid
        design = problem.design
        norm = problem.norm
        self.screen: Screen
        self.solver: type[Newton]
        if isinstance(norm, GroupNorm):
            self.screen = GroupScreen(design, norm, problem.one_sided)
            self.solver = GroupNewton
        else:
            self.screen = Screen(design, norm.bounds, problem.one_sided)
            self.solver = LassoNewton
            if isinstance(design, SparseDesign):
                self.solver = SparseNewton if problem.loss.is_diagonal else LassoNewton
            elif code_of(problem.loss) is not None:
                self.solver = CompiledNewton
        self._usable = np.flatnonzero(design.norms)
        self.point = np.zeros(design.n_columns + 1)  # the intercept is last
        self.velocity = np.zeros_like(self.point)  # against log alpha
        self.alpha = 0.0
        self.status = RUNNING
        self.null_objective = 1.0
        self.n_candidates = 48
        self.length = LENGTH
        self._kept: Newton | None = None  # the last, if it is worth moving

    def start(self) -> Vertices:
        """Fit the unpenalized variables, and find the alpha at which the first other one enters."""
        problem = self.problem
        free = self.screen.unpenalized
        gradient, solved = self._fit_intercept()
        if problem.first_model_varies:
            return self._start_under_ridge(self._entering(free[:0], gradient).entering_alpha())
        if len(free):
            newton = self._open(free)
            solved = newton.solve(0.0)
            if newton.is_separable():
                warn_not_optimal(
                    f"The unpenalized variables {problem.loss.separation}, at least in part, so no "
                    "finite coefficients are best. Give them a penalty_factor above 0, or set l2."
                )
            gradient = self._adopt(newton)
        newton = self._kept = self._entering(free, gradient)
        self.alpha = newton.alpha = newton.entering_alpha()
        return self._vertices(newton, np.array([self.alpha]), Solved.stack([newton.solved(solved)]))

    def _fit_intercept(self) -> tuple[np.ndarray, bool]:
        """Return the gradient there, and whether it converged. Most losses need no step."""
        problem = self.problem
        self.point[-1] = problem.null_intercept
        self.null_objective = problem.null_value or 1.0
        if abs(problem.null.gradient.sum()) <= ROUNDING * problem.loss.scale:
            return problem.null.gradient, True
        null = self._open(np.empty(0, np.intp))
        solved = null.solve(0.0)
        self.null_objective = null.derivatives.value or 1.0
        return self._adopt(null), solved

    def _adopt(self, fitted: Newton) -> np.ndarray:
        """Move to its point, and return the gradient there."""
        self.point[np.append(fitted.members, -1)] = fitted.coef / fitted.scales
        return fitted.derivatives.gradient

    def _entering(self, members: np.ndarray, gradient: np.ndarray) -> Newton:
        """The same point, on a working set that also holds the next variable to enter."""
        if self._takes_all(0):
            return self._open(self._usable)
        return self._open(np.union1d(members, self.screen.strongest(self._residuals(gradient))))

    def _start_under_ridge(self, guess: float) -> Vertices:
        """The ridge on the unpenalized variables depends on the first alpha, and that on them."""
        from scipy.optimize import brentq

        free = self._open(self.screen.unpenalized)

        def excess(alpha: float) -> float:
            free.solve(alpha)
            return self._entering(free.members, self._adopt(free)).entering_alpha() - alpha

        given = float(self.grid[0]) if isinstance(self.grid, np.ndarray) else 0.0
        low = high = max(given, 2 * guess) or self.problem.loss.scale
        while excess(high) > 0:
            high *= 2
        lowest = max(given, 1e-12 * high)
        while low > lowest and excess(low) <= 0:
            high = low
            low = max(low / 2, lowest)
        alpha = brentq(excess, low, high, xtol=1e-10 * low) if excess(low) > 0 else low
        self.alpha = alpha
        solved = free.solve(alpha)
        self._entering(free.members, self._adopt(free))
        return self._vertices(free, np.array([alpha]), Solved.stack([free.solved(solved)]))

    def follow(self, end: float, most: int) -> Iterator[Vertices]:
        """Yield the grid down to `end`, or until more than `most` coefficients are nonzero."""
        alphas = self._grid(end)
        self.status = ARRIVED
        last = (self.alpha, np.count_nonzero(self.point[:-1]))
        while len(alphas):
            vertices, separable = self._solve(alphas, most)
            alphas = alphas[len(vertices.alphas) :]
            fits = np.count_nonzero(vertices.coefs, axis=1) <= most
            count = int(np.argmin(fits)) if not fits.all() else len(fits) - separable
            if count:
                yield vertices.pick(slice(count))
                last = vertices.alphas[count - 1], np.count_nonzero(vertices.coefs[count - 1])
            if count < len(fits):
                self.status = SEPARABLE if fits.all() else FULL
                if self.status == FULL and last[1] < most and self.fills_up:
                    yield from self._model_of_size(
                        most, last[0], vertices.alphas[count], vertices.members
                    )
                return

    def _model_of_size(
        self, most: int, high: float, low: float, members: np.ndarray
    ) -> Iterator[Vertices]:
        """Several variables can enter within one step of the grid. Only the result is screened."""
        while True:
            newton = self._open(members)
            found = largest_within(
                most,
                high,
                low,
                partial(_solved_at, newton),
                lambda block: int(np.count_nonzero(block.coef[0, :-1])),
            )
            if not found:
                return
            alphas, block = np.array(found[:1]), found[1]
            if self._suffices(newton, block, alphas):
                yield self._vertices(newton, alphas, block)
                return
            members = np.union1d(members, self.screen.violators)

    def _grid(self, end: float) -> np.ndarray:
        if end >= self.alpha:
            return np.empty(0)
        if not isinstance(self.grid, np.ndarray):
            return geometric_grid(self.alpha, end, self.grid)[1:]
        between = self.grid[(self.grid < self.alpha) & (self.grid > end)]
        return with_warm_starts(np.concatenate([[self.alpha], between, [end]]))[1:]

    def solve_from(self, point: np.ndarray, alpha: float) -> Vertices:
        """The solution at one alpha, from a point near it."""
        self.jump_to(point, alpha)
        return self._solve(np.array([alpha]), len(point))[0]

    def jump_to(self, point: np.ndarray, alpha: float) -> None:
        self.point = point
        self.alpha = alpha
        gradient = self._open(np.flatnonzero(point[:-1])).derivatives.gradient
        self.screen.strongest(self._residuals(gradient))

    def _residuals(self, gradient: np.ndarray) -> np.ndarray:
        """What takes the place of least squares' residuals, for the screen to weight."""
        weights = self.problem.design.weights
        return gradient / np.where(weights > 0, -weights, 1.0)

    def _open(self, variables: np.ndarray) -> Newton:
        taken = np.zeros(len(self.point) - 1, bool)
        taken[variables] = True
        members = self.screen.arrange(taken)
        point = self.point[np.append(members, -1)]
        kept = self._kept
        self._kept = None
        if kept is not None and np.array_equal(kept.members, members):
            kept.move_to(point * kept.scales)
            return kept
        del kept
        design = self.problem.design
        solver = self.solver
        is_large = design.n_rows * design.n_columns > LARGEST_COPY
        if solver is CompiledNewton and is_large and design.reads_in_place(len(members)):
            solver = LassoNewton
        return solver(self.problem, members, point)

    def _takes_all(self, count: int) -> bool:
        """Once most columns are read in place, the rest cost nothing and need no screening."""
        design = self.problem.design
        is_small = len(self._usable) <= FEW_COLUMNS and self.solver is CompiledNewton
        is_small &= design.n_rows * len(self._usable) <= LARGEST_COPY
        return is_small or (count > 0 and design.reads_in_place(count))

    def _solve(self, alphas: np.ndarray, most: int) -> tuple[Vertices, bool]:
        """A block of the first alphas, and whether it ends at alpha = 0 with no solution there."""
        taken = self.point[:-1] != 0
        used = int(np.count_nonzero(self.point))
        known: np.ndarray | None = None
        while True:
            if not self._takes_all(0):
                taken[self.screen.candidates(self.n_candidates, taken)] = True
            if self._takes_all(int(taken.sum())):
                taken[self._usable] = True
            newton = self._open(np.flatnonzero(taken))
            newton.alpha = self.alpha
            taken[newton.members] = True
            where = np.append(newton.members, -1)
            if not (isinstance(newton, CompiledNewton) and newton.has_all_columns):
                alphas = alphas[: self.length]
            guesses = None if known is None else known[: len(alphas), where] * newton.scales
            block = newton.follow(alphas, self.velocity[where] * newton.scales, guesses, most)
            alphas = alphas[: len(block.coef)]
            if self._suffices(newton, block, alphas):
                break
            n_violators = len(self.screen.violators)
            if n_violators > 2 * max(FEW_ENTRIES, used):
                self.length = max(len(alphas) // 2, 1)
            if 4 * n_violators < self.n_candidates:  # the set was nearly right
                self.n_candidates = max(self.n_candidates // 4, 24, 2 * n_violators)
            else:
                self.n_candidates = max(2 * self.n_candidates, min(n_violators, used))
            known = np.zeros((len(alphas), len(self.point)))
            known[:, where] = block.coef
            del newton, block  # before the next copy of the columns is made
        self.point[where] = block.coef[-1]
        self.alpha = float(alphas[-1])
        self.velocity[:] = 0.0
        self._kept = newton if newton.loss.is_quadratic else None
        if len(alphas) > 1 and alphas[-1] > 0:
            change = block.coef[-1] - block.coef[-2]
            self.velocity[where] = change / (np.log(alphas[-1] / alphas[-2]) or np.inf)
        self._plan([used, *np.count_nonzero(block.coef, axis=1).tolist()], most)
        return self._vertices(newton, alphas, block), alphas[-1] == 0 and newton.is_separable()

    def _plan(self, sizes: list[int], most: int) -> None:
        """Size the next block. On a very wide table the model grows by a factor at every point."""
        recent = sizes[-3:]
        size = sizes[-1]
        # The constant keeps a small model's first few variables from passing for such growth.
        rate = ((size + 30) / (recent[0] + 30)) ** (1 / (len(recent) - 1))
        entries = (size + 30) * (max(rate, 1.0) ** np.arange(1, LENGTH + 1) - 1)
        affordable = np.count_nonzero(entries <= max(FEW_ENTRIES, GROWTH * size))
        needed = np.count_nonzero(size + entries <= most) + 1
        self.length = max(min(int(affordable), int(needed)), 1)
        self.n_candidates = 24 + 2 * max(int(entries[self.length - 1]), size // 12)

    def _suffices(self, newton: Newton, block: Solved, alphas: np.ndarray) -> bool:
        """Whether no variable outside the working set would have entered."""
        if newton.has_all_columns:
            return True
        residuals = self._residuals(block.gradient)
        allowance = np.full(len(alphas), newton.rounding)
        return self.screen.count_optimal(newton.members, residuals, alphas, allowance) == len(
            alphas
        )

    def _vertices(self, newton: Newton, alphas: np.ndarray, block: Solved) -> Vertices:
        coefs = block.coef
        gaps = block.gap / self.null_objective
        return Vertices(newton.members, alphas, coefs[:, :-1], coefs[:, -1], gaps, block.converged)


def _solved_at(newton: Newton, alpha: float) -> Solved:
    return Solved.stack([newton.solved(newton.solve(alpha))])
