"""Solve along a grid of alphas in blocks, each on a working set that is then proved sufficient."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sparsewise._checks import warn_not_optimal
from sparsewise.solvers.bisection import largest_within
from sparsewise.solvers.certificate import certify
from sparsewise.solvers.screening import Screen
from sparsewise.solvers.smooth.newton import Newton, SmoothProblem
from sparsewise.solvers.vertices import ARRIVED, FULL, RUNNING, SEPARABLE, Vertices

GRID_POINTS = 100
LAST_BEFORE_ZERO = 1e-4  # of the first alpha
LENGTH = 8  # grid points in a block


class Solved(NamedTuple):
    """What the certificate needs of one grid point, or with a first axis added, of a block."""

    coef: np.ndarray
    predictor: np.ndarray
    gradient: np.ndarray
    correlations: np.ndarray
    converged: np.ndarray

    @classmethod
    def of(cls, newton: Newton, converged: bool) -> "Solved":
        found = newton.coef, newton.predictor, newton.derivatives.gradient, newton.correlations
        return cls(*found, np.array(converged))

    @classmethod
    def stack(cls, points: list["Solved"]) -> "Solved":
        return cls(*map(np.array, zip(*points, strict=True)))


class Tracer:
    """Solves at the alphas in `grid`, or at so many of its own."""

    def __init__(self, problem: SmoothProblem, grid: np.ndarray | int | None = None) -> None:
        self.problem, self.grid = problem, GRID_POINTS if grid is None else grid
        self.screen = Screen(problem.design, problem.factors, problem.positive)
        self.point = np.zeros(problem.design.n_columns + 1)  # the intercept is last
        self.velocity = np.zeros_like(self.point)  # against log alpha
        self.alpha, self.status, self.null_objective = 0.0, RUNNING, 1.0
        self.n_candidates = 48

    def start(self) -> Vertices:
        """Fit the unpenalized variables, and find the alpha at which the first other one enters."""
        problem, free = self.problem, self.screen.unpenalized
        self.point[-1] = problem.loss.null_fit() if problem.design.centred else 0.0
        newton = self._open(free[:0])
        newton.solve(0.0)
        self.null_objective = newton.derivatives.value or 1.0
        newton = self._open(free)
        solved = newton.solve(0.0)
        if len(free) and newton.is_separable():
            warn_not_optimal(
                "The unpenalized variables separate the classes, at least in part, so no finite "
                "coefficients are best. Give them a penalty_factor above 0, or set l2."
            )
        self.point[np.append(free, -1)] = newton.coef / newton.norms
        members = np.union1d(
            free, self.screen.strongest(self._residuals(newton.derivatives.gradient))
        )
        newton = self._open(members)
        sizes = newton.correlations if problem.positive else np.abs(newton.correlations)
        entering = (newton.factors > 0) & (sizes > 10 * newton.rounding)
        self.alpha = float((sizes[entering] / newton.factors[entering]).max(initial=0.0))
        first = Solved.stack([Solved.of(newton, solved)])
        return self._certify(members, newton, np.array([self.alpha]), first)

    def follow(self, end: float, most: int) -> Iterator[Vertices]:
        """Yield the grid down to `end`, or until more than `most` coefficients are nonzero."""
        alphas = self._grid(end)
        self.status, last = ARRIVED, (self.alpha, np.count_nonzero(self.point[:-1]))
        for start in range(0, len(alphas), LENGTH):
            vertices, separable = self._solve(alphas[start : start + LENGTH])
            fits = np.count_nonzero(vertices.coefs, axis=1) <= most
            count = int(np.argmin(fits)) if not fits.all() else len(fits) - separable
            if count:
                yield vertices.pick(slice(count))
                last = vertices.alphas[count - 1], np.count_nonzero(vertices.coefs[count - 1])
            if count < len(fits):
                self.status = SEPARABLE if fits.all() else FULL
                if self.status == FULL and last[1] < most:
                    yield from self._model_of_size(most, last[0], vertices.alphas[count])
                return

    def _model_of_size(self, most: int, high: float, low: float) -> Iterator[Vertices]:
        """Several variables can enter within one step of the grid."""
        found = largest_within(
            most,
            high,
            low,
            lambda alpha: self.solve_from(self.point, alpha),
            lambda vertices: int(np.count_nonzero(vertices.coefs)),
        )
        if found:
            yield found[1]

    def _grid(self, end: float) -> np.ndarray:
        if end >= self.alpha:
            return np.empty(0)
        if isinstance(self.grid, np.ndarray):
            return np.append(self.grid[(self.grid < self.alpha) & (self.grid > end)], end)
        if end > 0:
            return np.geomspace(self.alpha, end, self.grid)[1:]
        return np.append(self.alpha * np.geomspace(1, LAST_BEFORE_ZERO, self.grid - 1)[1:], 0.0)

    def solve_from(self, point: np.ndarray, alpha: float) -> Vertices:
        """The solution at one alpha, from a point near it."""
        self.point, self.alpha = point, alpha
        newton = self._open(np.flatnonzero(point[:-1]))
        self.screen.strongest(self._residuals(newton.derivatives.gradient))
        return self._solve(np.array([alpha]))[0]

    def _residuals(self, gradient: np.ndarray) -> np.ndarray:
        """What takes the place of least squares' residuals, for the screen to weight."""
        weights = self.problem.design.weights
        return gradient / np.where(weights > 0, -weights, 1.0)

    def _open(self, members: np.ndarray) -> Newton:
        return Newton(self.problem, members, self.point[np.append(members, -1)])

    def _solve(self, alphas: np.ndarray) -> tuple[Vertices, bool]:
        """A block, and whether it ends at alpha = 0 with no solution there."""
        taken, used = self.point[:-1] != 0, int(np.count_nonzero(self.point))
        known: np.ndarray | None = None
        while True:
            taken[self.screen.candidates(self.n_candidates, taken)] = True
            members = np.flatnonzero(taken)
            newton, where = self._open(members), np.append(members, -1)
            guesses = None if known is None else known[:, where] * newton.norms
            block = self._solve_each(newton, where, alphas, guesses)
            coefs, residuals = block.coef, self._residuals(block.gradient)
            allowance = np.full(len(alphas), newton.rounding)
            if self.screen.count_optimal(members, residuals, alphas, allowance) == len(alphas):
                break
            self.n_candidates = max(2 * self.n_candidates, min(len(self.screen.violators), used))
            known = np.zeros((len(alphas), len(self.point)))
            known[:, where] = coefs / newton.norms
        self.point[where], self.alpha = coefs[-1] / newton.norms, float(alphas[-1])
        self.velocity[:] = 0.0
        if len(alphas) > 1 and alphas[-1] > 0:
            self.velocity[where] = (
                (coefs[-1] - coefs[-2]) / newton.norms / np.log(alphas[-1] / alphas[-2])
            )
        self.n_candidates = 24 + 2 * max(int(np.count_nonzero(self.point)) - used, used // 12)
        separable = alphas[-1] == 0 and newton.is_separable()
        return self._certify(members, newton, alphas, block), separable

    def _solve_each(
        self, newton: Newton, where: np.ndarray, alphas: np.ndarray, guesses: np.ndarray | None
    ) -> Solved:
        """Start each from its guess, or else by extrapolating the two before it."""
        points, velocity, last = [], self.velocity[where] * newton.norms, self.alpha
        for index, alpha in enumerate(alphas):
            before, interval = newton.coef, np.log(alpha / last) if alpha else 0.0
            guess = before + max(interval, -0.5) * velocity
            newton.move_to(guess * (guess * before > 0) if guesses is None else guesses[index])
            points.append(Solved.of(newton, newton.solve(alpha)))
            velocity, last = (newton.coef - before) / (interval or np.inf), alpha
        return Solved.stack(points)

    def _certify(
        self, members: np.ndarray, newton: Newton, alphas: np.ndarray, block: Solved
    ) -> Vertices:
        coefs, predictors, gradients, correlations, solved = block
        # The dual point may miss an unpenalized variable's constraint by the solver's tolerance.
        factors = np.where(newton.factors > 0, newton.factors, newton.precision)
        allowance, norms = np.full(len(alphas), 2 * newton.rounding), np.ones(len(factors))
        shrink, mismatch, _ = certify(
            alphas, coefs, correlations, allowance, norms, factors, newton.one_sided
        )
        fenchel = newton.loss.duality_gaps(predictors, np.minimum(shrink, 1.0)[:, None] * gradients)
        ridge = 0.5 * (1 - shrink) ** 2 * (coefs**2 @ newton.ridge)
        gaps = (np.abs(fenchel) + ridge + mismatch) / self.null_objective
        coefs /= newton.norms
        return Vertices(members, alphas, coefs[:, :-1], coefs[:, -1], gaps, solved)
