"""Trace a whole path in blocks: follow it on a working set, check, and keep what is proved."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sparsewise.solvers import cholesky
from sparsewise.solvers.certificate import TOLERANCE, allowances, certify
from sparsewise.solvers.screening import Screen
from sparsewise.solvers.squared import homotopy
from sparsewise.solvers.squared.problem import Fit, LeastSquares, WorkingSet
from sparsewise.solvers.vertices import ARRIVED, RUNNING, STALLED, Vertices

# Vertices in a block. Each block costs a pass over X, and a long one needs many candidates.
LONGEST, LONGEST_IN_CACHE, UNSCREENED = 64, 48, 128
IN_CACHE = 2**21  # entries of an X over which a pass is cheap
COLUMNS_AT_ONCE = 128


class Known(NamedTuple):
    """The Hessian's columns for the watched of one block, most of which the next watches too."""

    members: np.ndarray
    watched: np.ndarray
    gram: np.ndarray


class Tracer:
    """The state between blocks: one vertex, and a factor that was left at or near it."""

    def __init__(self, problem: LeastSquares, factors: np.ndarray, positive: np.ndarray) -> None:
        self.problem, self.factors, self.positive = problem, factors, positive
        self.usable = np.flatnonzero(problem.design.norms > 0)
        self.coef = np.zeros(len(factors))
        self.support = self.factored = np.empty(0, np.intp)
        self.R = np.empty((0, 0))
        self.known = Known(self.support, self.support, np.empty((0, 0)))
        self.alpha, self.status = 0.0, RUNNING
        self.screen: Screen | None = None
        self.moving = True  # whether the last block got anywhere

    def start(self) -> Vertices:
        """Fit the unpenalized variables, and find the alpha at which the first other one enters."""
        free = self.usable[self.factors[self.usable] == 0]
        if len(free):
            self._fit_unpenalized(free)
        candidates = self.usable
        if self.problem.normal_equations is None:
            residuals = self._evaluate(free).residuals
            assert residuals is not None
            self.screen = Screen(self.problem.design, self.factors, self.positive)
            candidates = np.union1d(free, self.screen.strongest(residuals[0]))
        fit = self._begin_at_first_entry(candidates)
        return self._certify(candidates, np.array([self.alpha]), self.coef[None, candidates], fit)

    def _fit_unpenalized(self, free: np.ndarray) -> None:
        """Least squares, non-negative or singular as it may be, is the end of a path of its own."""
        factors, usable = self.factors, self.usable
        self.factors, self.usable = self.problem.norms, free
        self._begin_at_first_entry(free)
        for _ in self.follow(0.0, len(free)):
            pass
        self.factors, self.usable = factors, usable

    def _evaluate(self, members: np.ndarray) -> Fit:
        return self.problem.evaluate(self.problem.restrict(members), self.coef[None, members])

    def _begin_at_first_entry(self, members: np.ndarray) -> Fit:
        fit, norms = self._evaluate(members), self.problem.norms[members]
        sizes = np.where(self.positive[members], fit.correlations[0], np.abs(fit.correlations[0]))
        noise = allowances(self.coef[members], norms, self.problem.response_norm) * norms
        entering = (self.factors[members] > 0) & (sizes > noise)
        self.alpha = float((sizes[entering] / self.factors[members[entering]]).max(initial=0.0))
        return fit

    def follow(self, end: float, most: int) -> Iterator[Vertices]:
        """Yield the path down to `end`, or until more than `most` variables would be active."""
        self.status = RUNNING if self.alpha > end else ARRIVED
        members, idle = np.empty(0, np.intp), 0
        in_cache = self.screen and self.problem.design.n_rows * len(self.coef) <= IN_CACHE
        longest = LONGEST_IN_CACHE if in_cache else LONGEST
        length = longest // 2 if self.screen else UNSCREENED
        while self.status == RUNNING:
            self._trim_factor()
            # Keeping the members of a fruitless block makes the next one larger, so this ends.
            retained = members[: 0 if self.moving else None]
            members = self._choose_members(3 * length + 32, retained)
            working_set = self.problem.restrict(members)
            alphas, coefs, status = self._follow_block(members, working_set, length, end, most)
            fit = self.problem.evaluate(working_set, coefs)
            count = self._count_optimal(members, alphas, coefs, fit)
            if count == len(alphas):
                self.status = status
                length = max(min(2 * length, longest), length)
            else:
                length = max(length * 3 // 4, longest // 2)
            self.moving = count > 0
            if count:
                idle = idle + count if alphas[count - 1] == self.alpha else 0
                self._advance(members, alphas[count - 1], coefs[count - 1])
                yield self._certify(members, alphas[:count], coefs[:count], fit)
            del working_set, fit, coefs  # before the next block allocates its own
            if idle > 1000 + 20 * len(members):
                self.status = STALLED

    def _trim_factor(self) -> None:
        """Remove the variables that entered beyond the last proved vertex."""
        stale = np.flatnonzero(self.coef[self.factored] == 0)
        for removed, position in enumerate(stale[::-1]):
            size = len(self.factored) - removed
            cholesky.delete(self.R, size, position, np.zeros(size), np.empty(size))
        self.factored = self.factored[self.coef[self.factored] != 0]

    def _choose_members(self, width: int, retained: np.ndarray) -> np.ndarray:
        """The factored variables in their order, then those to watch: first any watched before."""
        wanted = np.zeros(len(self.coef), bool)
        if self.screen is None:
            wanted[self.usable] = True
        else:
            wanted[self.support] = wanted[retained] = True
            wanted[self.screen.candidates(width, wanted)] = True
        wanted[self.factored] = False
        again = self.known.watched[wanted[self.known.watched]]
        wanted[again] = False
        return np.concatenate([self.factored, again, np.flatnonzero(wanted)])

    def _follow_block(
        self, members: np.ndarray, working_set: WorkingSet, length: int, end: float, most: int
    ) -> tuple[np.ndarray, np.ndarray, int]:
        block = self._open_block(members, working_set, length)
        alphas, coefs = np.empty(length), np.empty((length, len(members)))
        count, status = homotopy.follow(block, self.alpha, end, most, alphas, coefs)
        self.factored = members[block.active[: block.counts[0]]]
        return alphas[:count], coefs[:count], status

    def _open_block(
        self, members: np.ndarray, working_set: WorkingSet, length: int
    ) -> homotopy.Block:
        size, count = len(self.factored), len(members)
        width = count - size
        room = width + 1 + min(size, length // 2)
        self._reserve(min(count, max(size, len(self.support)) + length if self.moving else count))
        gram, correlations = np.empty((count, room)), np.empty(room)
        self._fill_gram(gram[:, :width], members, working_set)
        coef = self.coef[members]
        correlations[:width] = self.problem.evaluate(working_set, coef[None]).correlations[0, size:]
        return homotopy.Block(
            gram=gram,
            norms=self.problem.norms[members],
            factors=self.factors[members],
            coef=coef,
            signs=np.zeros(count),
            feasible=np.zeros(count),
            slots=np.maximum(np.arange(-size, width), -1),
            watched=np.arange(size, size + room),
            correlations=correlations,
            rates=np.empty(room),
            closed=np.zeros(room, np.int8),
            active=np.arange(count),
            R=self.R,
            half_solved=np.zeros(count),
            direction=np.empty(count),
            spare=np.empty((2, count)),
            counts=np.array([size, width]),
            positive=self.positive[members],
            response_norm=self.problem.response_norm,
        )

    def _fill_gram(self, gram: np.ndarray, members: np.ndarray, working_set: WorkingSet) -> None:
        """With a column for each of the watched, which are the last of the members."""
        known, size = self.known, len(self.factored)
        places = np.full(len(self.coef), -1)
        places[known.members] = np.arange(len(known.members))
        columns = places[members[size:]] - (len(known.members) - len(known.watched))
        old = int(np.count_nonzero(columns >= 0))
        for start in range(old, gram.shape[1], COLUMNS_AT_ONCE):
            stop = min(start + COLUMNS_AT_ONCE, gram.shape[1])
            gram[:, start:stop] = working_set.gram(slice(size + start, size + stop))
        new = np.arange(old, gram.shape[1])
        gram[size + new, new] += self.problem.l2
        rows = known.gram.take(places[members[: size + old]], axis=0)
        gram[: size + old, :old] = rows.take(columns[:old], axis=1)
        gram[size + old :, :old] = gram[size : size + old, old:].T
        self.known = Known(members, members[size:], gram)

    def _reserve(self, count: int) -> None:
        if count > len(self.R):
            # Rows whose length is a power of two would compete for the same cache lines.
            capacity = (min(count * 9 // 8, len(self.coef)) + 7) // 16 * 16 + 8
            self.R = cholesky.enlarged(self.R, len(self.factored), capacity)

    def _count_optimal(
        self, members: np.ndarray, alphas: np.ndarray, coefs: np.ndarray, fit: Fit
    ) -> int:
        if self.screen is None or fit.residuals is None or not len(alphas):
            return len(alphas)
        allowance = allowances(coefs, self.problem.norms[members], self.problem.response_norm)
        return self.screen.count_optimal(members, fit.residuals, alphas, allowance)

    def _advance(self, members: np.ndarray, alpha: float, coef: np.ndarray) -> None:
        self.alpha, self.coef[members], self.support = float(alpha), coef, members[coef != 0]

    def _certify(
        self, members: np.ndarray, alphas: np.ndarray, coefs: np.ndarray, fit: Fit
    ) -> Vertices:
        norms, null = self.problem.norms[members], self.problem.response_norm
        correlations, allowance = fit.correlations, allowances(coefs, norms, null)
        one_sided = self.positive[members]
        shrink, mismatch, optimal = certify(
            alphas, coefs, correlations, allowance, norms, self.factors[members], one_sided
        )
        gaps = ((1 - shrink) ** 2 * fit.squares[: len(alphas)] + 2 * mismatch) / (null**2 or 1.0)
        intercepts = np.full(len(alphas), self.problem.baseline)
        return Vertices(members, alphas, coefs, intercepts, gaps, optimal & (gaps <= TOLERANCE))
