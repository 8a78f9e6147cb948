"""Score paths down alpha in every fold, each only as far as is useful."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sparsewise.data.dataset import Dataset
from sparsewise.data.imputation import Refill
from sparsewise.penalties.overlap import overlap
from sparsewise.penalties.penalty import Penalty
from sparsewise.selection.folds import Fold, average, choose
from sparsewise.selection.runner import Runner
from sparsewise.solvers.nonoverlap.grid import Scales, WarmStartPath
from sparsewise.solvers.nonoverlap.problem import MultiResponseProblem
from sparsewise.solvers.nonoverlap.solver import Solution

# What is recorded for each fold and candidate.
SCORE, FIT, READABLE, RESIDUAL, SATURATED = range(5)


@dataclass(frozen=True)
class Candidate:
    """A point of a path: its results in the folds, and its fit to all the rows."""

    penalty: Penalty
    records: np.ndarray
    score: float
    error: float
    readable: float
    solution: Solution
    overlap: float
    n_selected: int
    complexity: int


@dataclass(frozen=True)
class Trial:
    """What a fold needs, and no more, since it may be sent to another process."""

    sample: Dataset
    folds: list[Fold]
    pose: Callable[[Dataset], MultiResponseProblem]
    scorer: Callable[[MultiResponseProblem, Solution, Dataset], float] | None
    refill: Refill

    def __call__(
        self, fold: int, path: WarmStartPath, alphas: np.ndarray
    ) -> tuple[list[list[float]], WarmStartPath]:
        """A record for each alpha, and the path as it then stands."""
        train, held_out = self.folds[fold]
        # Posed afresh each time, so that only the running folds hold a copy of X.
        sample = replace(self.sample, X=self.refill(self.sample.X, train))
        problem, test = self.pose(sample.take(train)), sample.take(held_out)
        records = []
        for alpha in alphas.tolist():
            solution = path.advance(problem.solver, alpha)
            fit, readable = problem.assess(solution, test)
            score = self.scorer(problem, solution, test) if self.scorer else fit
            saturated = alpha == alphas[-1] and problem.is_saturated(solution)
            records.append([score, fit, readable, solution.stationarity, saturated])
        return records, path


@dataclass
class Search:
    """`candidates` grows by a path at a time. With `prune`, a path ends once it stops helping."""

    trial: Trial
    problem: MultiResponseProblem
    scales: Scales
    alphas: np.ndarray
    prune: bool
    n_jobs: int | None
    tick: Callable[[int], Any]

    def __post_init__(self) -> None:
        self.candidates: list[Candidate] = []
        weights = self.trial.sample.weights
        self._weights = np.array([weights[test].sum() for _, test in self.trial.folds])
        self._runner = Runner(self.trial, self.n_jobs)
        # A score needs half the digits that a selection does.
        self.rough_tol = self.problem.solver.settings.tol**0.5

    def follow(self, penalty: Penalty) -> list[Candidate]:
        """Add the path with these strengths, and return its candidates."""
        records = self._score_path(penalty)
        score, error = self._summary(records[..., SCORE])
        readable = self._summary(records[..., READABLE])[0]
        path, added, complexity = WarmStartPath(penalty, self.scales, self.rough_tol), [], 0
        for k, alpha in enumerate(self.alphas[: len(score)].tolist()):
            solution = path.advance(self.problem.solver, alpha)
            # A larger alpha is the simpler model, even where a variable later drops out.
            complexity = max(complexity, describe(solution)[1])
            results = records[:, k], score[k], error[k], readable[k]
            point = replace(penalty, alpha=alpha)
            added.append(Candidate(point, *results, solution, *describe(solution), complexity))
            self.tick(1)
        self.candidates += added
        return added

    def best(self, rule: str, max_overlap: float) -> int | None:
        """The index of the candidate that `rule` picks among those within the bound."""
        allowed = [k for k, c in enumerate(self.candidates) if c.overlap <= max_overlap]
        if not allowed:
            return None
        allowed.sort(key=lambda k: (self.candidates[k].complexity, -self.candidates[k].score))
        scores = np.array([[self.candidates[k].score, self.candidates[k].error] for k in allowed])
        return allowed[choose(scores[:, 0], scores[:, 1], rule)]

    def polish(self, index: int) -> Candidate:
        """Bring a candidate's fit to the full tolerance, which may change its support a little."""
        candidate = self.candidates[index]
        solution = self.problem.solver.solve(candidate.penalty, [candidate.solution])
        solution = replace(solution, n_iter=solution.n_iter + candidate.solution.n_iter)
        shared, count = describe(solution)
        polished = replace(candidate, solution=solution, overlap=shared, n_selected=count)
        self.candidates[index] = polished
        return polished

    def residuals(self) -> np.ndarray:
        """The stationarity of every fit so far."""
        return np.ravel(
            [[*c.records[:, RESIDUAL], c.solution.stationarity] for c in self.candidates]
        )

    def _score_path(self, penalty: Penalty) -> np.ndarray:
        """Records of shape (folds, alphas tried, 5)."""
        paths = [WarmStartPath(penalty, self.scales, self.rough_tol) for _ in self.trial.folds]
        records = np.empty((len(paths), 0, 5))
        # The score can stall until the columns in small units have had their turn.
        count = int(np.sum(self.alphas > self.scales.typical / 20)) if self.prune else None
        while len(alphas := self.alphas[records.shape[1] :][:count]):
            records = np.hstack([records, self._advance(paths, alphas)])
            if not self.prune or records[:, -1, SATURATED].all() or self._is_past_best(records):
                break
            count = 1
        return records

    def _is_past_best(self, records: np.ndarray) -> bool:
        """Whether the last two alphas are worse than the best, and the last one clearly so."""
        for measure in (FIT, SCORE):
            values = records[..., measure]
            best = self._summary(values)[0].argmax()
            change, error = self._summary(values - values[:, [best]])
            if not (best < len(change) - 2 and change[-1] <= -error[-1]):
                return False
        return True

    def _summary(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each candidate's mean and its standard error, over the folds that can be scored."""
        defined = ~np.isnan(values).all(axis=1) | np.isnan(values).all()
        return average(values[defined], self._weights[defined])

    def _advance(self, paths: list[WarmStartPath], alphas: np.ndarray) -> list[list[list[float]]]:
        """Take each fold's path down these alphas, and return its records."""
        tasks, records = [(fold, path, alphas) for fold, path in enumerate(paths)], []
        for fold, (found, path) in enumerate(self._runner.run(tasks)):
            paths[fold] = path
            records.append(found)
            self.tick(len(alphas))
        return records


def describe(solution: Solution) -> tuple[float, int]:
    """A solution's overlap, and its number of nonzero coefficients."""
    used = solution.params[:, :-1] != 0
    return overlap(used) if used.any() else 0.0, int(used.sum())
