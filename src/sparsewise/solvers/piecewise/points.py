"""Solve a piecewise problem at chosen alphas, at a cost that grows only linearly with the rows.

Each block of alphas is solved on a working set of columns, and then certified from its coefficients
by one pass over X, which relies on nothing that the solver left out.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sparsewise.design.affine import AffineColumns
from sparsewise.solvers.piecewise.curve import settle_slopes
from sparsewise.solvers.piecewise.largest_model import last_within
from sparsewise.solvers.piecewise.newton import ON_KNOT, Newton
from sparsewise.solvers.piecewise.problem import PiecewiseProblem
from sparsewise.solvers.piecewise.ramps import slopes_at
from sparsewise.solvers.piecewise.sweep import sweep
from sparsewise.solvers.screening import Screen
from sparsewise.solvers.smooth.grid import geometric_grid
from sparsewise.solvers.vertices import ARRIVED, FULL, RUNNING, Vertices

LENGTH = 8  # alphas in a block
UNSCREENED, FEWEST = 256, 48  # up to so many variables, all are members; else, candidates to enter
STEPS = 12  # towards the end, if that alone is wanted


class Solved(NamedTuple):
    """Certified solutions, with what the certificate formed on the way."""

    vertices: Vertices
    coefs: np.ndarray  # (alphas, members), in the problem's units
    on_kink: np.ndarray  # samples, at the last alpha
    psi: np.ndarray  # every sample's slope there


class PointSolver:
    """Yields a vertex at each alpha of `grid`, or at so many, as a tracer does."""

    def __init__(
        self,
        problem: PiecewiseProblem,
        factors: np.ndarray,
        grid: np.ndarray | int | None = None,
        usable: np.ndarray | None = None,
    ) -> None:
        self.problem, self.grid = problem, grid
        self.factors = np.append(factors, 0.0) / problem.norms
        self.usable = np.flatnonzero(problem.design.norms > 0) if usable is None else usable
        screened = usable is None and len(self.usable) > UNSCREENED
        self.screen = Screen(problem.design, factors, problem.positive) if screened else None
        self.alpha, self.status, self.n_candidates = 0.0, RUNNING, FEWEST
        self.coef, self.velocity = np.zeros((2, len(self.factors)))  # the second against alpha
        self.error = problem.typical_t  # of the last guess
        self.newton: Newton | None = None
        self._first_move, self._first_psi = np.empty((2, 0))  # see `departure`

    def start(self) -> Vertices:
        """Fit the unpenalized variables, and find the alpha at which the first other one enters."""
        problem, free = self.problem, self.usable[self.factors[self.usable] == 0]
        null = self._solve_on(free, np.zeros(1))
        coef, residuals = self.coef.copy(), null.psi * problem.orientation
        entering = self.usable if self.screen is None else self.screen.strongest(residuals)
        pulls = self._columns(entering).correlate((problem.weights * residuals)[None])[0, :-1]
        sizes = np.where(problem.positive[entering], pulls, np.abs(pulls))
        factors = self.factors[entering]
        enters = (factors > 0) & (sizes > problem.allowance(null.coefs))
        alpha = float((sizes[enters] / factors[enters]).max(initial=0.0))
        self.alpha, self._first_psi = alpha, null.psi
        if alpha and len(null.on_kink) > len(free) + problem.design.centred:
            alpha = self._least_alpha(alpha, coef)
        self.alpha, self.coef, self.error = alpha, coef, problem.typical_t / 10
        self.velocity[:] = 0.0
        return null.vertices._replace(alphas=np.array([alpha]))

    def _least_alpha(self, highest: float, null: np.ndarray) -> float:
        """With ties on a kink the slopes are not unique, and the null model may last longer.

        It ends at the greatest rate at which any move lowers the loss, for each unit of penalty.
        A solution further down is such a move, and solving at its rate gives a better one.
        """
        t = self.arguments(null)
        rounding = 10 * ON_KNOT * (self.problem.typical_t + np.abs(null).sum())
        trials = [0.0, highest / 1000, highest / 16, highest / 2]
        alpha = trials.pop()
        while True:
            self.velocity[:] = 0.0
            solved = self._solve(np.array([alpha]))
            move, rate, self._first_psi = self.coef - null, 0.0, solved.psi
            if (penalty := self.factors @ np.abs(move)) > 0:
                change = self.arguments(self.coef) - t
                psi = slopes_at(self.problem.ramps, t + rounding * np.sign(change))
                gain = -(self.problem.weights * psi) @ change - (self.problem.ridge * null) @ move
                rate = float(gain / penalty)
            if rate > alpha + 1e-11 * highest:
                alpha, self._first_move = min(rate, highest), change
                if alpha == highest:
                    return alpha
            elif len(self._first_move) or not trials:
                return alpha
            else:
                alpha = trials.pop()

    def departure(self) -> tuple[np.ndarray, np.ndarray]:
        """After `start`: how each t changes as the path sets out, and the slopes that allow it."""
        if len(self._first_move):
            return self._first_move, self._first_psi
        t = self.arguments(self.coef)
        if self.alpha:
            self._solve(np.array([0.999 * self.alpha]))
        return self.arguments(self.coef) - t, self._first_psi

    def arguments(self, coef: np.ndarray) -> np.ndarray:
        """Every sample's t."""
        columns = self._columns(np.flatnonzero(coef[:-1]))
        fits = columns.combine(coef[None, np.append(columns.indices, -1)])[0]
        return self.problem.base - self.problem.orientation * fits

    def follow(self, end: float, most: int) -> Iterator[Vertices]:
        """Yield the grid down to `end`, or until more than `most` coefficients are nonzero."""
        alphas, self.status = self._grid(end, most), ARRIVED
        for start in range(0, len(alphas), LENGTH):
            high, vertices = self.alpha, self._solve(alphas[start : start + LENGTH]).vertices
            sizes = np.count_nonzero(vertices.coefs, axis=1)
            count = int(np.append(sizes > most, True).argmax())
            if count:
                yield vertices.pick(slice(count))
                high = vertices.alphas[count - 1]
            if count < len(sizes):
                self.status = FULL
                used = vertices.members[vertices.coefs.any(axis=0)]
                if found := self._last_within(most, high, vertices.alphas[count], used):
                    yield found
                return

    def _last_within(self, most: int, high: float, low: float, used: np.ndarray) -> Vertices | None:
        """Among many columns, search on those `used` nearby, and check the answer on all."""
        if self.screen is not None:
            self.velocity[:] = 0.0
            found = last_within(most, high, low, lambda at: self._solve_on(used, at).vertices)
            if found is None:
                return None
            checked = self._solve_at(found.alphas)
            if np.count_nonzero(checked.coefs) == np.count_nonzero(found.coefs):
                return checked
        return last_within(most, high, low, self._solve_at)

    def _grid(self, end: float, most: int) -> np.ndarray:
        if end >= self.alpha:
            return np.empty(0)
        if isinstance(self.grid, np.ndarray):
            return np.append(self.grid[(self.grid < self.alpha) & (self.grid > end)], end)
        # Steps find where the model outgrows `most`, and keep a working set small.
        in_steps = most < len(self.usable) or self.screen is not None
        return geometric_grid(self.alpha, end, self.grid or (STEPS if in_steps else 2))[1:]

    def solve_from(self, point: np.ndarray, alpha: float) -> Vertices:
        """The solution at one alpha, from a point near it in the units of Z."""
        self.coef, self.error = point * self.problem.norms, self.problem.typical_t / 100
        self.coef[-1] -= self.problem.baseline
        return self._solve_at(np.array([alpha]))

    def _solve_at(self, alphas: np.ndarray) -> Vertices:
        self.velocity[:] = 0.0
        return self._solve(alphas).vertices

    def _columns(self, variables: np.ndarray) -> AffineColumns:
        design = self.problem.design
        return AffineColumns(design, variables, self.problem.norms[variables], copy=False)

    def _solve(self, alphas: np.ndarray) -> Solved:
        if self.screen is None:
            return self._solve_on(self.usable, alphas)
        before = self.alpha, self.coef.copy(), self.velocity.copy(), self.error
        taken, used = self.coef[:-1] != 0, np.count_nonzero(self.coef)
        while True:
            taken[self.screen.candidates(self.n_candidates, taken)] = True
            solved = self._solve_on(np.flatnonzero(taken), alphas, self.screen)
            if not len(self.screen.violators):
                self.n_candidates = FEWEST + 2 * max(int(np.count_nonzero(self.coef) - used), 0)
                return solved
            self.n_candidates *= 2
            self.alpha, self.error = before[0], before[3]
            self.coef[:], self.velocity[:] = before[1:3]

    def _solve_on(
        self, variables: np.ndarray, alphas: np.ndarray, screen: Screen | None = None
    ) -> Solved:
        newton = self.newton
        if newton is None or not np.array_equal(newton.columns.indices, variables):
            newton = self.newton = None  # before the next one allocates its own
            columns = self._columns(variables)
            newton = self.newton = Newton(self.problem, columns, self.factors, self.coef)
        members, coefs, multipliers = newton.members, [], []
        for alpha in alphas.tolist():
            last, fall = self.coef[members], alpha - self.alpha
            guess = last + fall * self.velocity[members]
            guess *= guess * last > 0  # a variable that reaches zero stays there
            newton.solve(alpha, guess, self.error)
            coefs.append(coef := newton.solution())
            multipliers.append(newton.multipliers())
            self.error = float(np.linalg.norm(coef - guess))
            self.velocity[members] = (coef - last) / (fall or np.inf)
            self.coef[members], self.alpha = coef, alpha
        return self._certify(newton, alphas, np.array(coefs), multipliers, screen)

    def _certify(
        self,
        newton: Newton,
        alphas: np.ndarray,
        coefs: np.ndarray,
        multipliers: list[tuple[np.ndarray, np.ndarray]],
        screen: Screen | None,
    ) -> Solved:
        problem, columns, fenchel = self.problem, newton.columns, np.zeros(len(alphas))
        slopes = np.empty((1 if screen is None else len(alphas), len(problem.base)))

        def weigh(rows: slice, t: np.ndarray) -> np.ndarray:
            t *= problem.orientation[rows]
            np.subtract(problem.base[rows], t, out=t)
            psi = slopes_at(problem.ramps, t.ravel()).reshape(t.shape)
            for k, (on_kink, proposed) in enumerate(multipliers):
                first, last = on_kink.searchsorted([rows.start, rows.stop])
                if first < last:
                    places, settled = on_kink[first:last] - rows.start, proposed[None, first:last]
                    weights, arguments = problem.weights[rows][places], t[k, places][None]
                    fenchel[k] += settle_slopes(problem.curve, arguments, settled, weights)[0]
                    psi[k, places] = settled[0]
            slopes[:, rows] = psi[-len(slopes) :]
            return np.multiply(psi, problem.signed_weights[rows], out=t)

        correlations = sweep(problem.design, columns, coefs, weigh)
        correlations -= problem.ridge[newton.members] * coefs
        penalty = newton.factors, newton.one_sided
        gaps, optimal = problem.certify(
            alphas, coefs, correlations, fenchel, *penalty, lambda: problem.null_objective
        )
        if screen is not None:
            residuals = slopes * problem.orientation
            screen.count_optimal(columns.indices, residuals, alphas, problem.allowance(coefs))
        vertices = problem.vertices(columns.indices, alphas, coefs, gaps, optimal)
        return Solved(vertices, coefs, multipliers[-1][0], slopes[-1])
