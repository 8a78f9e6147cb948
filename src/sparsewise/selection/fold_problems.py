"""Each fold's problem for the nonoverlap solver, and the work that a runner does on it."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy import sparse

from sparsewise.data.dataset import Dataset
from sparsewise.penalties.penalty import Penalty
from sparsewise.selection.folds import RowFolds
from sparsewise.selection.scores import OneFit
from sparsewise.solvers.nonoverlap.problem import MultiResponseProblem
from sparsewise.solvers.nonoverlap.reassignment import can_reassign, reassign
from sparsewise.solvers.nonoverlap.solver import Solution, WarmStartPath

MakeProblem = Callable[[Dataset], MultiResponseProblem]
Scoring = Callable[[OneFit, Dataset, Dataset], np.ndarray]

# What is recorded for each fold and alpha, after the scoring's three measures.
RESIDUAL, SATURATED = 3, 4

# A search returns to a fold at every alpha. A problem holds a few copies of its rows, so the
# folds' problems are kept only while together they have at most this many numbers.
MOST_KEPT = 2 * 10**7


@dataclass(frozen=True)
class Fold:
    problem: MultiResponseProblem
    train: Dataset
    scoring: Scoring

    def record(self, solution: Solution, alpha: float, test: Dataset, last: bool) -> list[float]:
        fit = OneFit(*self.problem.coefficients(solution), (alpha,))
        saturated = last and self.problem.is_saturated(solution)
        return [*self.scoring(fit, test, self.train)[:, 0], solution.stationarity, saturated]


@dataclass(frozen=True)
class FoldProblems:
    """A source of folds for a `Runner`."""

    folds: RowFolds
    make_problem: MakeProblem
    scoring: Scoring
    _kept: dict[int, tuple[Fold, Dataset]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.folds)

    def pair(self, index: int) -> tuple[Fold, Dataset]:
        if index in self._kept:
            return self._kept[index]
        (train, test), X = self.folds.pair(index), self.folds.data.X
        problem = self.make_problem(train)
        pair = Fold(problem, train, self.scoring), problem.aligned(test)
        if (2 * X.nnz if sparse.issparse(X) else X.size) * len(self) <= MOST_KEPT:
            self._kept[index] = pair
        return pair


def on_fold(fold: Fold, test: Dataset, work: Callable[..., tuple], *arguments: object) -> tuple:
    """So that one runner, which sends the data once, serves both kinds of work."""
    return work(fold, test, *arguments)


def advance(
    fold: Fold, test: Dataset, path: WarmStartPath, alphas: np.ndarray
) -> tuple[np.ndarray, list[Solution | None], WarmStartPath]:
    """A record for each alpha, its solution if that is small, and the path as it then stands."""
    records, solutions = [], []
    for alpha in alphas.tolist():
        solution = path.advance(fold.problem.solver, alpha)
        records.append(fold.record(solution, alpha, test, alpha == alphas[-1]))
        solutions.append(solution if can_reassign(solution, len(fold.train.y)) else None)
    return np.transpose(records), solutions, path


def score_relaxed(
    fold: Fold, test: Dataset, path: WarmStartPath, penalties: list[Penalty], tol: float
) -> tuple[list[float], ...]:
    """A record for each of the path's first penalties. Its solutions were too large to keep."""
    solver = fold.problem.solver
    relaxed = (solver.relax(each, path.advance(solver, each.alpha), tol) for each in penalties)
    return tuple(
        fold.record(solution, each.alpha, test, False)
        for solution, each in zip(relaxed, penalties, strict=True)
    )


def score_reassigned(
    fold: Fold, test: Dataset, solution: Solution, alpha: float, tol: float
) -> tuple[float, ...]:
    return tuple(fold.record(reassign(fold.problem.solver, solution, tol), alpha, test, False))
