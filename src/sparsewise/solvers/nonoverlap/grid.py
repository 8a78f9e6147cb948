"""Which strengths to try, and warm-started paths through them."""

from dataclasses import replace

import numpy as np

from sparsewise.penalties.penalty import Penalty
from sparsewise.solvers.nonoverlap.solver import Solution, Solver

DEPTH, PER_DECADE = 1e-4, 5

# A disjoint path takes its assignments from a path with this much of the exclusive term.
GUIDE = 0.01


class Scales:
    """The natural sizes of the strengths.

    Attributes
    ----------
    largest : the alpha at which the first variable enters.
    typical : the same, had that column not been favoured by its large units.
    exclusive : the strength at which a sizeable coefficient adds `typical` to its rivals' alpha.
    """

    def __init__(self, solver: Solver) -> None:
        entry, norms = solver.pulls(solver.null), solver.design.norms
        entry, norms, scale = entry[norms > 0], norms[norms > 0], solver.loss.scale
        strength = entry / norms
        if strength.max(initial=0.0) <= 1e-12 * scale:  # no column says anything of the response
            norm = float(norms.max(initial=0.0)) or 1.0
            self.largest = self.typical = norm * scale
        else:
            norm = float(min(norms[strength.argmax()], np.median(norms)))
            self.largest, self.typical = float(entry.max()), float(strength.max()) * norm
        self.exclusive = self.typical * norm / scale

    def alphas(self, count: int | None = None) -> np.ndarray:
        """Decreasing values, evenly spaced in the logarithm."""
        smallest = DEPTH * self.typical
        count = count or 1 + round(PER_DECADE * np.log10(self.largest / smallest))
        return np.geomspace(self.largest, smallest, count)


class WarmStartPath:
    """Solutions down alpha with the other strengths fixed, each the start of the next.

    As alpha falls the exclusive term weighs more and more, so variables are assigned gradually.
    A disjoint path would instead keep its first assignments, so it follows an exclusive one.
    """

    def __init__(self, penalty: Penalty, scales: Scales, tol: float) -> None:
        self._penalty, self._tol = penalty, tol
        self._trail: list[Solution] = []
        self._guide = None
        if penalty.disjoint:
            guide = Penalty(0.0, l2=penalty.l2, exclusive=GUIDE * scales.exclusive)
            self._guide = WarmStartPath(guide, scales, max(tol, 0.1))

    def advance(self, solver: Solver, alpha: float) -> Solution:
        """The solution at the next alpha."""
        starts = self._trail
        if self._guide:
            starts = [self._guide.advance(solver, alpha)]
        elif len(starts) == 2:
            starts = [starts[1], _forecast(*starts)]
        solution = solver.solve(replace(self._penalty, alpha=alpha), starts, self._tol)
        self._trail = [*self._trail[-1:], solution]
        return solution


def _forecast(earlier: Solution, last: Solution) -> Solution:
    """Repeat the last move, as far as zero. On an uneven grid the solver may prefer `last`."""
    params = 2 * last.params - earlier.params_on(last.indices)
    params[:, :-1] *= params[:, :-1] * last.params[:, :-1] > 0
    return Solution(last.indices, params)
