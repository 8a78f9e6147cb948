"""Run one block from a state, and prove its vertices optimal for every sample.

A sample that is not watched stays on its segment, so it acts only through one linear and one
quadratic term. That it did stay is proved afterwards, by a few passes over X for the whole block.
Likewise the kernel gets only the members that are likely to move, and the certificate covers all.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg.blas import dgemm

from sparsewise._jit import vector_kernel
from sparsewise.design.polyline import simplify
from sparsewise.solvers.piecewise import pivoting
from sparsewise.solvers.piecewise.basis import Basis, invert, make_basis
from sparsewise.solvers.piecewise.block import Block, Members, Watched, equations, make_probe
from sparsewise.solvers.piecewise.columns import MemberColumns
from sparsewise.solvers.piecewise.curve import on_segments, settle_slopes
from sparsewise.solvers.piecewise.problem import PiecewiseProblem, State
from sparsewise.solvers.vertices import RUNNING

STOPS = 4  # in a block, so that little of it is lost if it overlooked something
ROOM = 64  # for the basis to grow within a block, on each side


@vector_kernel
def _count_within_bounds(
    correlations: np.ndarray,
    alphas: np.ndarray,
    allowance: np.ndarray,
    factors: np.ndarray,
    one_sided: np.ndarray,
) -> int:
    """How many leading vertices leave every correlation within its bound."""
    for k in range(len(alphas)):
        beyond = False
        for j in range(len(factors)):
            size = correlations[k, j] if one_sided[j] else abs(correlations[k, j])
            beyond |= size > alphas[k] * factors[j] + 0.5 * allowance[k]
        if beyond:
            return k
    return len(alphas)


@vector_kernel
def _pulls(
    psi: np.ndarray, start: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The samples whose slope changes in a block, and at each vertex their weighted changes."""
    changes = np.zeros(len(start))
    for k in range(len(psi)):
        for i in range(len(start)):
            changes[i] += abs(psi[k, i] - start[i])
    changed, count = np.empty(len(start), np.uint64), 0
    for i in range(len(start)):
        changed[count] = i
        count += changes[i] != 0
    pulls = np.empty((len(psi), count))
    for k in range(len(psi)):
        for place, i in enumerate(changed[:count]):
            pulls[k, place] = (psi[k, i] - start[i]) * weights[i]
    return changed[:count], pulls


@vector_kernel
def _take_columns(matrix: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Several times as fast as NumPy's `take`, which copies each number by a call."""
    result = np.empty((len(matrix), len(columns)))
    for i in range(len(matrix)):
        for j in range(len(columns)):
            result[i, j] = matrix[i, np.uint64(columns[j])]
    return result


def _slots(items: np.ndarray, basic: np.ndarray, first: int) -> np.ndarray:
    slots = np.full(len(items), -1)
    slots[np.searchsorted(items, basic)] = first + np.arange(len(basic))
    return slots


def _parts(indices: np.ndarray, numbers_each: int) -> list[np.ndarray]:
    step = max(2**19 // numbers_each, 4)
    return [indices[start : start + step] for start in range(0, len(indices), step)]


class UnwatchedHessian:
    """The Hessian of the unwatched samples, updated by the few that change between blocks."""

    def __init__(self) -> None:
        self.columns: MemberColumns | None = None
        self.weights, self.matrix = np.empty(0), np.empty((0, 0))

    def of(self, columns: MemberColumns, weights: np.ndarray) -> np.ndarray:
        if not weights.any():
            return np.empty((0, 0))
        changed = np.flatnonzero(weights != self.weights) if columns is self.columns else weights
        if len(changed) < np.count_nonzero(weights):
            rows = columns.problem.rows(columns, changed)
            weighted = rows * (weights - self.weights)[changed, None]
            self.matrix = dgemm(1.0, rows.T, weighted.T, 1.0, self.matrix.T, 0, 1, 1).T  # in place
        else:
            self.matrix = columns.gram(weights)
        self.columns, self.weights = columns, weights
        return self.matrix


class Point(NamedTuple):
    """A state, evaluated afresh on some columns."""

    t: np.ndarray
    psi: np.ndarray
    distances: np.ndarray  # (2, samples): down and up to the ends of each one's segment


def evaluate(problem: PiecewiseProblem, state: State, columns: MemberColumns) -> Point:
    coef = np.append(state.coef[columns.indices], state.coef[-1])
    t = problem.base - columns.falls(coef)
    psi, distances = on_segments(problem.curve, state.segments, t, problem.weights)
    psi[state.samples] = state.kink_psi
    return Point(t, psi, distances)


class Stop(NamedTuple):
    """A place in a block from which the next one can set out."""

    vertices: int  # logged before it
    state: State
    status: int


class WorkingSet:
    def __init__(
        self,
        problem: PiecewiseProblem,
        state: State,
        point: Point,
        columns: MemberColumns,
        watched: np.ndarray,
        hessians: UnwatchedHessian,
    ) -> None:
        self.problem, self.state, self.point = problem, state, point
        self.columns, self.watched = columns, watched
        self.members = np.append(columns.indices, problem.design.n_columns)
        self.rows = problem.rows(columns, watched)
        curvatures = problem.weights * problem.curve.curvature[state.segments]
        self.mean_curvature = float(curvatures.sum())
        curvatures[watched] = 0.0
        self.hessian = hessians.of(columns, curvatures)
        weighted = problem.weights * problem.orientation * point.psi
        weighted[watched] = 0.0
        self.unwatched_correlations = columns.correlate(weighted[None])[0]
        self.start = state.coef[self.members]
        self.one_sided = problem.one_sided[self.members]
        self.psi_start, self.lacks = point.psi[watched], ""  # "samples" or "variables", once known
        self.correlations_start = (
            self.unwatched_correlations - problem.ridge[self.members] * self.start
        )
        self.correlations_start += problem.weights[watched] * self.psi_start @ self.rows

    def likeliest(self, factors: np.ndarray, count: int) -> np.ndarray:
        """The members in the basis or at their bound, and the `count` that are nearest to it."""
        basic = np.searchsorted(self.members, self.state.variables)
        bounds = self.state.alpha * factors[self.members]
        slack = bounds - self._sizes(self.correlations_start)
        slack[(slack <= 1e-6 * bounds) | (bounds == 0)] = -1.0
        slack[-1] = slack[basic] = -1.0
        return np.sort(np.argsort(slack)[: count + np.count_nonzero(slack < 0)])

    def follow(
        self,
        moving: np.ndarray,
        factors: np.ndarray,
        nudges: np.ndarray,
        counted: np.ndarray,
        length: int,
        end: float,
        most: int,
        lean: bool,
    ) -> None:
        """Log up to `length` vertices. `moving` lists the places of the members that may move."""
        self.factors, self.moving, variables = factors[self.members], moving, self.members[moving]
        self.moving_hessian = self.hessian[moving[: len(self.hessian)]]
        block = self._block(factors[variables] * nudges[variables], counted[variables], lean)
        basis = self._basis(block)
        shape = length, len(self.watched)
        log = pivoting.Log(
            np.empty(length),
            np.empty((length, len(moving))),
            np.empty(shape),
            np.empty(shape, bool),
            self.state.logged[self.watched],
        )
        self.by_member, self.log = block.members.columns, log
        self.stops: list[Stop] = []
        count, alpha, step = 0, self.state.alpha, -(-length // STOPS)
        limits = pivoting.make_limits(block)
        for start in range(0, length, step):
            if self.stops and (inverse := self.stops[-1].state.inverse) is not None:
                state = replace(self.stops[-1].state, inverse=inverse.copy())  # about to change
                self.stops[-1] = self.stops[-1]._replace(state=state)
            rows = (entry[start : start + step] for entry in log[:4])
            part = pivoting.Log._make([*rows, log.segments])
            limits.stamps[:] = -1
            logged, status = pivoting.follow(block, basis, limits, part, alpha, end, most)
            count += logged
            alpha = float(log.alphas[count - 1]) if count else alpha
            self.stops.append(Stop(count, self._state_after(block, basis, alpha, status), status))
            if status != RUNNING or logged < step:
                break
        self.rewind(count)

    def rewind(self, proved: int) -> bool:
        """Go back to the last stop within the `proved` vertices, if there is one."""
        self.stops = [stop for stop in self.stops if stop.vertices <= proved]
        if self.stops:
            kept = (entry[: self.stops[-1].vertices] for entry in self.log[:4])
            self.alphas, self.coefs, self.psi, self.crossed = kept
        return bool(self.stops)

    def hold(self, factors: np.ndarray, alpha: float | None) -> None:
        """Log the state as a vertex: at `alpha`, or the least that holds the penalized at 0."""
        self.coefs, self.psi = self.start[None].copy(), self.psi_start[None].copy()
        self.crossed, self.factors = np.zeros(self.psi.shape, bool), factors[self.members]
        self.moving, self.by_member = np.arange(len(self.members)), self.rows.T
        self.moving_hessian = self.hessian
        sizes = self._sizes(self.correlations_start)
        entering = (self.factors > 0) & (sizes > self.allowance())
        least = (sizes[entering] / self.factors[entering]).max(initial=0.0)
        self.alphas = np.array([least if alpha is None else alpha])

    def _sizes(self, correlations: np.ndarray) -> np.ndarray:
        return np.where(self.one_sided, correlations, np.abs(correlations))

    def _block(self, factors: np.ndarray, counted: np.ndarray, lean: bool) -> Block:
        problem, state, watched, moving = self.problem, self.state, self.watched, self.moving
        curve = problem.curve
        m, size, rows = len(moving), len(watched), _take_columns(self.rows, moving)
        members = Members(
            columns=np.ascontiguousarray(rows.T),
            hessian=_take_columns(self.moving_hessian, moving[: len(self.hessian)]),
            ridge=problem.ridge[self.members[moving]],
            factors=factors,
            one_sided=self.one_sided[moving],
            counted=counted,
            coef=self.start[moving],
            signs=state.signs[self.members[moving]],
            slots=_slots(self.members[moving], state.variables, ROOM),
            correlations=self.correlations_start[moving],
            rates=np.empty(m),
        )
        samples = Watched(
            rows=rows,
            weights=problem.weights[watched],
            segments=(segments := state.segments[watched]),
            pieces=np.array(
                [curve.t_low[segments], curve.t_high[segments], curve.curvature[segments]]
            ),
            slots=_slots(watched, state.samples, ROOM + len(state.variables) + 1),
            t=self.point.t[watched],
            psi=self.psi_start.copy(),
            t_rates=np.empty(size),
            psi_rates=np.empty(size),
        )
        scratch = np.empty(m + size, np.intp), np.empty((3, m + size))
        scales = problem.stiffness, problem.typical_t, problem.typical_psi, self.mean_curvature
        steepest = float(max(factors.max(), self.factors.max()))
        return Block(
            members, samples, curve, make_probe(members, samples), *scratch, *scales, steepest, lean
        )

    def _basis(self, block: Block) -> Basis:
        variables = np.searchsorted(self.members[self.moving], self.state.variables)
        samples = np.searchsorted(self.watched, self.state.samples)
        inverse, direction = self.state.inverse, self.state.direction
        if inverse is None:
            matrix = equations(block, variables, samples)
            inverse, direction = invert(matrix, len(variables), direction)
        linear = not (self.problem.curve.curvature.any() or self.problem.ridge.any())
        return make_basis(variables, samples, inverse, direction, ROOM, linear)

    def _state_after(self, block: Block, basis: Basis, alpha: float, status: int) -> State:
        def merged(old: np.ndarray, where: np.ndarray, new: np.ndarray) -> np.ndarray:
            result = old.copy()
            result[where] = new
            return result

        old, used, moving = self.state, slice(*basis.span), self.members[self.moving]
        kinks = basis.owners[basis.middle + 1 : used.stop]
        return State(
            alpha=alpha,
            coef=merged(old.coef, moving, block.members.coef),
            signs=merged(old.signs, moving, block.members.signs),
            segments=merged(old.segments, self.watched, block.watched.segments),
            logged=merged(old.logged, self.watched, self.log.segments),
            variables=moving[basis.owners[used.start : basis.middle]],
            samples=self.watched[kinks],
            kink_psi=block.watched.psi[kinks],
            direction=basis.direction[used].copy(),
            inverse=None if status == pivoting.WORN else basis.inverse[used, used],
        )

    def strays(self) -> tuple[np.ndarray, int]:
        """The unwatched samples that left their segment, and how many vertices came before."""
        rounding = pivoting.TIE * self.problem.typical_t
        distances = self.point.distances + rounding
        distances[:, self.watched] = np.inf
        if distances.min() == np.inf:
            return np.empty(0, np.intp), len(self.alphas)
        moves = np.vstack([np.zeros(len(self.moving)), self.coefs - self.start[self.moving]])
        used = np.flatnonzero(moves.any(axis=0))
        moves, nearest = _take_columns(moves, used), np.minimum(*distances)
        longest = np.sqrt(np.einsum("kj,kj->k", moves, moves).max())
        if longest <= rounding / 100:
            return np.empty(0, np.intp), len(self.alphas)
        columns = self.columns.oriented(self.moving[used])
        # A bound this loose leaves about one sample in sixteen to be checked vertex by vertex.
        norms, some = columns.row_norms, nearest[:: len(nearest) // 512 | 1]
        slack = np.partition(some, len(some) // 16)[len(some) // 16] / norms.mean()
        corners, error = simplify(moves / longest, slack / longest)
        down, up = np.zeros_like(distances)
        for some in _parts(corners[1:], len(nearest)):
            falls = columns.falls(moves[some])
            np.maximum(down, falls.max(axis=0), out=down)
            np.minimum(up, falls.min(axis=0), out=up)
        margins = np.minimum(distances[0] - down, distances[1] + up)
        strays, failed = [np.empty(0, np.intp)], np.zeros(len(self.alphas), bool)
        for some in _parts(np.flatnonzero(margins < error * longest * norms), max(moves.shape)):
            falls, room = columns.falls(moves[1:], some), distances[:, some]
            beyond = (falls > room[0]) | (falls < -room[1])
            strays.append(some[beyond.any(axis=0)])
            failed |= beyond.any(axis=1)
        return np.concatenate(strays), int(np.append(failed, True).argmax())

    def certify(self) -> tuple[np.ndarray, np.ndarray]:
        """Each vertex's duality gap over the null objective, and whether it is optimal.

        This also finds how many are `unaffected` by members that could not move and should have.
        """
        problem, moving, weights = self.problem, self.moving, self.problem.weights[self.watched]
        used = np.flatnonzero(self.coefs.any(axis=0))
        t = problem.base[self.watched] - _take_columns(self.coefs, used) @ self.by_member[used]
        fenchel = settle_slopes(problem.curve, t, self.psi, weights)
        changed, pulls = _pulls(self.psi, self.psi_start, weights)
        correlations, moves = pulls @ self.rows[changed], self.coefs - self.start[moving]
        correlations += self.correlations_start
        if len(self.hessian) and moves.any():
            correlations -= moves @ self.moving_hessian
        inner = _take_columns(correlations, moving)
        if problem.ridge.any():
            inner -= problem.ridge[self.members[moving]] * moves
        others = self.factors.copy()
        others[moving] = np.inf
        bounds = self.alphas, self.allowance(), others, self.one_sided
        self.unaffected = _count_within_bounds(correlations, *bounds)
        penalty = self.factors[moving], self.one_sided[moving]
        return problem.certify(
            self.alphas, self.coefs, inner, fenchel, *penalty, self._largest_objective
        )

    def _largest_objective(self) -> float:
        """The objective never rises along the path, so this is its value where the block starts."""
        ridge = self.problem.ridge[self.members] @ self.start**2 / 2
        penalty = max(self.state.alpha, self.alphas[0]) * self.factors @ np.abs(self.start)
        return self.problem.mean_loss(self.point.t) + ridge + penalty

    def allowance(self) -> np.ndarray:
        """For each vertex, the rounding to forgive in a correlation."""
        return self.problem.allowance(self.coefs)

    def residuals(self) -> np.ndarray:
        """(vertices, samples): what the correlations of other variables are formed from."""
        problem, psi = self.problem, np.tile(self.point.psi, (len(self.alphas), 1))
        if len(self.hessian):
            falls = self.columns.oriented(self.moving).falls(self.coefs - self.start[self.moving])
            psi -= problem.curve.curvature[self.state.segments] * falls
        psi[:, self.watched] = self.psi
        return psi * problem.orientation
