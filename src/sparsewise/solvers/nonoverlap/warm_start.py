"""A path down alpha, by warm starts."""

from dataclasses import replace

from sparsewise.penalties.penalty import Penalty
from sparsewise.solvers.nonoverlap.solver import Solution, Solver

# A disjoint path takes its assignments from a path with this much of the exclusive term.
GUIDE = 0.01


class WarmStartPath:
    """Solutions down alpha with the other strengths fixed, each the start of the next.

    As alpha falls the exclusive term weighs more and more, so variables are assigned gradually.
    A disjoint path would instead keep its first assignments, so it follows an exclusive one.
    """

    def __init__(self, penalty: Penalty, exclusive_scale: float, tol: float) -> None:
        self._penalty, self._tol = penalty, tol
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
