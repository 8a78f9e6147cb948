"""Find a stationary point of loss plus penalty on working sets of columns, or a path of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from sparsewise.design import Design
from sparsewise.losses.smooth import SmoothLoss
from sparsewise.penalties.exclusive import is_disjoint, rivals, strongest
from sparsewise.penalties.penalty import Penalty
from sparsewise.solvers.nonoverlap.descent import descend
from sparsewise.solvers.nonoverlap.objective import Objective, Point, column_units
from sparsewise.solvers.nonoverlap.working_columns import working_columns

FEWEST_NEWCOMERS = 20

# A column whose gradient is within this share of its threshold is likely to enter soon.
NEARLY_ENTERING = 0.8

# A cold start lowers alpha by this factor at a time, solving roughly, to keep the support small.
STRIDE = 0.25
MOST_STRIDES = 8
ROUGH = 0.1

# It then raises the exclusive term likewise, from where that adds this share to the thresholds.
FIRST_EXCLUSIVE_SHARE = 0.5

# Far above rounding, so that the seed settles ties, and too small to overrule the data.
JITTER = 1e-3

# Beside the largest entry, a much smaller one would add no rank that float64 can see.
SMALLEST_SHARE = 1e-12

# A disjoint path takes its assignments from a path with this much of the exclusive term.
GUIDE = 0.01

# A relaxed fit keeps this share of alpha. With less it overfits where the classes are nearly
# separable, as in text and gene tables.
RELAXED_SHARE = 0.25


@dataclass(frozen=True)
class Settings:
    """The residual to reach, the most steps for one solution, and what breaks ties in a start."""

    tol: float
    max_iter: int
    seed: int
    tick: Callable[[int], object] = int
    """Told of steps as they are taken."""


@dataclass(frozen=True)
class Solution:
    """W on the columns `indices` beside the intercepts, and how the search for it ended."""

    indices: np.ndarray
    params: np.ndarray
    stationarity: float = np.inf
    n_iter: int = 0

    def params_on(self, indices: np.ndarray) -> np.ndarray:
        """The parameters on other columns, which ascend. Those left out are dropped."""
        params = np.zeros((len(self.params), len(indices) + 1))
        there = np.searchsorted(indices, self.indices)
        here = np.flatnonzero(np.append(indices, -1)[there] == self.indices)
        params[:, there[here]] = self.params[:, here]
        params[:, -1] = self.params[:, -1]
        return params

    def coefficients(self, design: Design) -> np.ndarray:
        """W for every column of X, and in its units."""
        coef = np.zeros((len(self.params), design.n_columns))
        coef[:, self.indices] = self.params[:, :-1] / design.scale[self.indices]
        return coef


class Solver:
    """Minimizes one loss on one design, under any number of penalties.

    `intercepts` are those of the best model without variables.
    """

    def __init__(
        self, design: Design, loss: SmoothLoss, intercepts: np.ndarray, settings: Settings
    ) -> None:
        self.design = design
        self.loss = loss
        self.settings = settings
        self.null = Solution(np.arange(0), intercepts[:, None])
        self.columns = working_columns(design, np.arange(design.n_columns))

    def objective(self, indices: np.ndarray, penalty: Penalty) -> Objective:
        return Objective(self.columns, indices, self.loss, penalty)

    def entry_thresholds(self, solution: Solution, positive: bool = False) -> np.ndarray:
        """For each column outside `solution`, the threshold below which it would enter."""
        return self._entry_thresholds(self._point(Penalty(0.0, positive=positive), solution))

    def fit_unpenalized(self, penalty: Penalty) -> Solution:
        """The model of the columns whose factor is 0, which a large enough alpha gives."""
        if penalty.factors is None or penalty.factors.all():
            return self.null
        penalized = penalty.factors > 0
        # No gradient exceeds its column's root mean square, times the loss's scale.
        largest = (self.design.norms[penalized] / penalty.factors[penalized]).max(initial=0.0)
        beyond = replace(penalty, alpha=float(2 * largest * self.loss.scale))
        return self.solve(beyond, [self.null], self.settings.tol / 1000)

    def solve(
        self, penalty: Penalty, starts: Sequence[Solution] = (), tol: float | None = None
    ) -> Solution:
        """Descend from the best of `starts`, or else from scratch."""
        n_iter = 0
        if not starts:
            starts = [self._cold_start(penalty)]
            n_iter = starts[0].n_iter
        return self._minimize(self._best(penalty, starts), tol or self.settings.tol, n_iter)

    def relax(self, penalty: Penalty, solution: Solution, tol: float) -> Solution:
        """Refit the solution's nonzero coefficients under a far lighter penalty."""
        W = solution.params[:, :-1]
        if not W.any():
            return solution
        alpha = RELAXED_SHARE * penalty.alpha
        light = replace(penalty, alpha=alpha, exclusive=0.0, support=W != 0)
        start = self._point(light, solution)
        point, steps = descend(start, tol, self.settings.max_iter, self.settings.tick)
        return replace(_pack(point, solution.n_iter + steps), stationarity=point.residual)

    def separate(self, penalty: Penalty, solution: Solution) -> Solution:
        """From a solution without the exclusive term, raise it gradually towards its strength.

        At full strength from the start, whichever response took a variable first would keep it.
        """
        if not penalty.separates or is_disjoint(solution.params[:, :-1]):
            return solution
        threshold = (
            penalty.alpha or STRIDE**MOST_STRIDES * self.loss.scale * self.design.norms.max()
        )
        strength = FIRST_EXCLUSIVE_SHARE * threshold / np.abs(solution.params[:, :-1]).max()
        for _ in range(2 * MOST_STRIDES):
            reached = not penalty.disjoint and strength >= penalty.exclusive
            if reached or is_disjoint(solution.params[:, :-1]):
                break
            stage = replace(penalty, ldd=0.0, exclusive=strength, disjoint=False)
            solution = self._minimize(self._point(stage, solution), ROUGH, solution.n_iter)
            strength /= STRIDE
        return solution

    def _cold_start(self, penalty: Penalty) -> Solution:
        """Approach the solution of the convex problem, and then of that without the barrier."""
        solution = self.null
        convex = replace(penalty, ldd=0.0, exclusive=0.0, disjoint=False)
        alphas = self.entry_thresholds(self.null).max() * STRIDE ** np.arange(1, MOST_STRIDES + 1)
        alphas = alphas[alphas > penalty.alpha].tolist()
        for alpha in [*alphas, penalty.alpha] if convex != penalty and penalty.alpha else alphas:
            start = self._point(replace(convex, alpha=alpha), solution)
            solution = self._minimize(start, ROUGH, solution.n_iter)
        return self.separate(penalty, solution)

    def _best(self, penalty: Penalty, starts: Sequence[Solution]) -> Point:
        """The start of least objective, made to obey the constraints and the barrier."""
        indices = np.unique(np.concatenate([start.indices for start in starts]))
        objective = self.objective(indices, penalty)
        options = [start.params_on(indices) for start in starts]
        if penalty.disjoint:
            for params in options:
                params[:, :-1] *= strongest(np.abs(params[:, :-1]))
        best = min(map(objective.at, options), key=lambda point: point.value)
        if not penalty.ldd:
            return best
        usable = np.flatnonzero(self.design.norms)
        solution = _pack(best, 0)
        if np.isfinite(best.value) and len(solution.indices) >= min(len(best.W), len(usable)):
            return best
        point = self._point(replace(penalty, ldd=0.0), solution, usable)
        params = lift_to_full_rank(point, penalty, self.settings.seed)
        return self._point(penalty, _pack(point.objective.at(params), 0))

    def _minimize(self, point: Point, tol: float, n_iter: int) -> Solution:
        """Alternate between choosing a working set and descending on it."""
        penalty = point.objective.penalty
        stuck = False
        while True:
            solution = _pack(point, n_iter)
            working, residual, left_out = self._survey(point)
            if residual <= tol or stuck or n_iter >= self.settings.max_iter:
                return replace(solution, stationarity=residual)
            # Precision is wasted while columns that belong in the model are still outside.
            target = max(tol, 0.3 * left_out)
            point = point.restated(self.objective(working, penalty), solution.params_on(working))
            point, steps = descend(
                point, target, self.settings.max_iter - n_iter, self.settings.tick
            )
            n_iter = n_iter + max(steps, 1)
            stuck = not point.residual <= target
            if not (penalty.ldd or penalty.l2):
                point = self._sparsest(point)

    def _sparsest(self, point: Point) -> Point:
        """Under L1 alone there may be many solutions. Settle on one, however it was reached."""
        params = point.params.copy()
        params[:, :-1] = self.loss.sparsest_equivalent(point.W, point.objective.penalty.positive)
        if np.array_equal(params, point.params):
            return point
        sparsest = point.objective.at(params)
        return sparsest if sparsest.value <= point.value + point.noise else point

    def _point(
        self, penalty: Penalty, solution: Solution, indices: np.ndarray | None = None
    ) -> Point:
        """The solution as a point on its own columns, or on `indices`, which include them."""
        indices = solution.indices if indices is None else indices
        return self.objective(indices, penalty).at(solution.params_on(indices))

    def _survey(self, point: Point) -> tuple[np.ndarray, float, float]:
        """The next working set, the whole problem's residual, and the worst that is left out."""
        penalty = point.objective.penalty
        support = point.objective.indices[point.W.any(axis=0)]
        entry = self._entry_thresholds(point)
        entry[support] = 0.0
        near = np.flatnonzero(entry > NEARLY_ENTERING * penalty.alphas)
        local = penalty.on(near)
        sizes = self.design.norms[near] * self.loss.scale
        excess = (entry[near] - local.alphas) / column_units(sizes, local)
        order = np.argsort(-excess, kind="stable")
        count = max(len(support), FEWEST_NEWCOMERS)
        working = np.sort(np.concatenate([support, near[order[:count]]]))
        left_out = float(excess[order[count:]].max(initial=0.0))
        return working, float(excess.max(initial=point.residual)), left_out

    def _entry_thresholds(self, point: Point) -> np.ndarray:
        gradient = point.loss_gradient()[:, :-1]
        return (-gradient if point.objective.penalty.positive else np.abs(gradient)).max(axis=0)


def _pack(point: Point, n_iter: int) -> Solution:
    used = point.W.any(axis=0)
    params = point.params[:, np.append(used, True)]
    return Solution(point.objective.indices[used], params, n_iter=n_iter)


def lift_to_full_rank(point: Point, penalty: Penalty, seed: int) -> np.ndarray:
    """Give each response more of a variable of its own: the one it has most use for.

    `point` is near the optimum without the barrier. Returns new parameters.
    """
    params = point.params.copy()
    curvature = point.curvature()[:, :-1]
    W = params[:, :-1]
    jitter = 1 + JITTER * np.random.default_rng(seed).random(W.shape)
    correlation = curvature * W - point.gradient[:, :-1]
    # What each entry would become if it alone held its row away from the barrier.
    signs = np.ones(W.shape) if penalty.positive else np.copysign(1.0, correlation)
    bend = curvature + 2 * penalty.ldd
    push = signs * correlation - point.objective.local.alphas
    size = _positive_root(bend, push, 2 * penalty.ldd) * jitter
    gain = size * (push - bend * size / 2) + 2 * penalty.ldd * np.log(size)
    # Measured from what the entry achieves without the barrier.
    gain -= np.maximum(push, 0.0) ** 2 / (2 * bend)
    if penalty.separates:  # taking a variable costs those who use it now
        gain -= rivals(curvature * W * W / 2)
    chosen = linear_sum_assignment(gain, maximize=True)
    if penalty.disjoint:
        W[:, chosen[1]] = 0.0
    largest = np.append(np.abs(W), size[chosen]).max(initial=0.0)
    W[chosen] = signs[chosen] * np.maximum(size[chosen], SMALLEST_SHARE * largest)
    return params


def _positive_root(a: np.ndarray, b: np.ndarray, c: float) -> np.ndarray:
    """The positive t with `a t^2 - b t - c = 0`, without cancellation."""
    total = np.abs(b) + np.sqrt(b * b + 4 * a * c)
    return np.where(b > 0, total / (2 * a), 2 * c / total)


class WarmStartPath:
    """Solutions down alpha with the other strengths fixed, each the start of the next.

    As alpha falls the exclusive term weighs more and more, so variables are assigned gradually.
    A disjoint path would instead keep its first assignments, so it follows an exclusive one.
    """

    def __init__(self, penalty: Penalty, exclusive_scale: float, tol: float) -> None:
        self._penalty = penalty
        self._tol = tol
        self._latest: list[Solution] = []
        self._guide = None
        if penalty.disjoint:
            guide = replace(penalty, ldd=0.0, exclusive=GUIDE * exclusive_scale, disjoint=False)
            self._guide = WarmStartPath(guide, exclusive_scale, max(tol, 0.1))

    def advance(self, solver: Solver, alpha: float) -> Solution:
        """The solution at the next alpha."""
        starts = self._latest
        if self._guide:
            starts = [self._guide.advance(solver, alpha)]
        elif len(starts) == 2:
            starts = [starts[1], _forecast(*starts)]
        solution = solver.solve(replace(self._penalty, alpha=alpha), starts, self._tol)
        self._latest = [*self._latest[-1:], solution]
        return solution


def _forecast(earlier: Solution, last: Solution) -> Solution:
    """Repeat the last move, as far as zero. On an uneven grid the solver may prefer `last`."""
    params = 2 * last.params - earlier.params_on(last.indices)
    params[:, :-1] *= params[:, :-1] * last.params[:, :-1] > 0
    return Solution(last.indices, params)
