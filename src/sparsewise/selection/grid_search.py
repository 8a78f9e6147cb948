"""The nonoverlap models' search: paths down alpha in every fold, each only as far as is useful."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from sparsewise.data.dataset import Dataset
from sparsewise.penalties.overlap import overlap
from sparsewise.penalties.penalty import Penalty
from sparsewise.selection.alphas import Scales
from sparsewise.selection.fold_problems import (
    RESIDUAL,
    SATURATED,
    FoldProblems,
    MakeProblem,
    advance,
    on_fold,
    score_reassigned,
    score_relaxed,
)
from sparsewise.selection.folds import RowFolds
from sparsewise.selection.runner import Runner
from sparsewise.selection.scores import (
    NEGATED_LOSS,
    SCORE,
    OneFit,
    RowScoring,
    extended_bic,
    most_for_bic,
)
from sparsewise.selection.search import Results, Search, average, choose
from sparsewise.solvers.nonoverlap.problem import MultiResponseProblem
from sparsewise.solvers.nonoverlap.reassignment import can_reassign, reassign
from sparsewise.solvers.nonoverlap.solver import Solution, WarmStartPath

if TYPE_CHECKING:
    from tqdm import tqdm

# With more rows times responses than this, fits are slow, and the search takes short cuts.
LARGE = 20_000

# There one alpha past the best ends a path, if its score is worse by this many standard errors.
BEYOND_DOUBT = 5.0

LAYOUT = "{desc}: {percentage:3.0f}%|{bar}| {elapsed} so far, about {remaining} left"
FIRST_GUESS = 14  # alphas in a path that ends once it stops helping

# Shares of the exclusive term's natural size. The second list serves only to meet max_overlap.
EXCLUSIVES = (0.0, 0.01, 0.05)
STRONGER_EXCLUSIVES = (0.2, 1.0, 5.0, 100.0)

# Shares of the best alpha.
LDDS = (0.02, 0.2, 2.0)

# A large search ends when a step in ldd gains less. Ten times the ldd is slow to fit, and would
# gain about ten times as much at most.
LEAST_GAIN = 0.05  # standard errors


class SearchProgress:
    """Each path counts 1. A fit costs about in proportion to its place in the path."""

    def __init__(self, bar: "tqdm", fits_per_alpha: int) -> None:
        self._bar = bar
        self._fits_per_alpha = fits_per_alpha
        self._length = FIRST_GUESS
        self._left = 1.0

    def expect(self, paths: int) -> None:
        """Add paths that are yet to start."""
        self._bar.total += paths

    def start(self, most_alphas: int, prune: bool) -> None:
        self._length = min(self._length, most_alphas) if prune else most_alphas
        self._left = 1.0

    def fitted(self, first: int, count: int = 1) -> None:
        """One fold, or all the rows, has been fitted at `count` alphas from this place on."""
        whole = self._fits_per_alpha * self._length * (self._length + 1)
        share = min(count * (2 * first + count + 1) / whole, self._left / 2)
        self._left -= share
        self._bar.update(share)

    def finish(self, length: int) -> None:
        """The next path will be about as long as this one."""
        self._length = length
        self._bar.update(round(self._bar.n + self._left) - self._bar.n)


@dataclass(frozen=True)
class Candidate:
    """A point of a path: its results in the folds, and its fit to all the rows."""

    penalty: Penalty
    scores: dict[str, float]  # its entries in `cv_results_`
    fold_residuals: np.ndarray
    fold_solutions: tuple[Solution | None, ...]  # None where too large to reassign
    solution: Solution
    overlap: float
    n_selected: int
    complexity: int

    @property
    def score(self) -> float:
        return self.scores["mean_test_score"]

    @property
    def error(self) -> float:
        return self.scores["sem_test_score"]

    @property
    def fold_scores(self) -> list[float]:
        return [score for name, score in self.scores.items() if name.startswith("split")]

    def with_solution(self, solution: Solution) -> "Candidate":
        shared, count = _describe(solution)
        return replace(self, solution=solution, overlap=shared, n_selected=count)


@dataclass
class GridSearch:
    """`candidates` grows by a path at a time. With `prune`, a path ends once it stops helping."""

    search: Search
    data: Dataset
    make_problem: MakeProblem
    problem: MultiResponseProblem  # of all the rows
    scales: Scales
    alphas: np.ndarray
    prune: bool
    bar: "tqdm"

    def __post_init__(self) -> None:
        self.candidates: list[Candidate] = []
        folds = self.search.folds
        scoring = self.search.scoring
        if folds is None:  # the criterion is a score of the training rows
            every = np.arange(len(self.data.y))
            folds = RowFolds(self.data, [(every, every)])
            scoring = partial(_criterion, scoring)
        assert isinstance(folds, RowFolds)
        self.fold_weights = folds.weights
        problems = FoldProblems(folds, self.make_problem, scoring)
        self._runner = Runner(on_fold, problems, self.search.n_jobs)
        self.progress = SearchProgress(self.bar, len(folds) + 1)
        self.is_large = len(self.data.y) * len(self.problem.labels) > LARGE
        # A score needs half the digits that a selection does.
        self.rough_tol = self.problem.solver.settings.tol**0.5

    def follow(self, penalty: Penalty) -> list[Candidate]:
        """Add the path with these strengths, and return its candidates."""
        alphas = self.scales.solvable(self.alphas, penalty)
        self.progress.start(len(alphas), self.prune)
        records, fold_solutions = self._score_path(penalty, alphas)
        results = self.search.tabulate(records, penalty.factors)
        path = self._start(penalty)
        added = []
        complexity = 0
        for k, alpha in enumerate(alphas[: records.shape[2]].tolist()):
            solution = path.advance(self.problem.solver, alpha)
            shared, count = _describe(solution)
            # A larger alpha is the simpler model, even where a variable later drops out.
            complexity = max(complexity, count)
            candidate = Candidate(
                penalty=replace(penalty, alpha=alpha),
                scores={name: values[k] for name, values in results.items()},
                fold_residuals=records[:, RESIDUAL, k],
                fold_solutions=fold_solutions[k],
                solution=solution,
                overlap=shared,
                n_selected=count,
                complexity=complexity,
            )
            added.append(candidate)
            self.progress.fitted(k)
        self.progress.finish(len(added))
        self.candidates += added
        return added

    def best(self, rule: str, max_overlap: float) -> int | None:
        """The index of the candidate that `rule` picks among those within the bound."""
        allowed = [k for k, c in enumerate(self.candidates) if c.overlap <= max_overlap]
        if not allowed:
            return None
        allowed.sort(key=lambda k: (self.candidates[k].complexity, -self.candidates[k].score))
        mean = np.array([self.candidates[k].score for k in allowed])
        error = np.array([self.candidates[k].error for k in allowed])
        return allowed[choose(mean, error, rule)]

    def choose(self, max_overlap: float) -> int:
        """The best candidate's index, once it is polished, which may move it past the bound."""
        while (index := self.best(self.search.rule, max_overlap)) is not None:
            self.candidates[index] = self.polished(self.candidates[index])
            if self.candidates[index].overlap <= max_overlap:
                return index
        least = min(candidate.overlap for candidate in self.candidates)
        raise ValueError(
            f"No candidate is within max_overlap={max_overlap:g}; the least overlap is "
            f"{least:.3g}. Leave alphas and exclusives at None, list larger values, or set "
            "disjoint=True."
        )

    def reassigned(self, index: int) -> Candidate | None:
        """The candidate after the pass that reconsiders each variable's class, unless too large."""
        old = self.candidates[index]
        small = can_reassign(old.solution, len(self.data.y)) and all(old.fold_solutions)
        if not (small and old.n_selected):
            return None
        work = [
            (score_reassigned, each, old.penalty.alpha, self.rough_tol)
            for each in old.fold_solutions
        ]
        records = np.array(list(self._runner.run(*zip(*work, strict=True))))[:, :, None]
        scores = {name: values[0] for name, values in self.search.tabulate(records, None).items()}
        solver = self.problem.solver
        solution = reassign(solver, old.solution, solver.settings.tol)
        if not solution.stationarity <= solver.settings.tol:
            return None
        return replace(old.with_solution(solution), scores=scores)

    def relaxed(self, indices: list[int]) -> list[Candidate]:
        """The first candidates of one path, with the scores of their relaxed fits."""
        old = [self.candidates[index] for index in indices]
        penalties = [candidate.penalty for candidate in old]
        work = [
            (score_relaxed, self._start(penalties[0]), penalties, self.rough_tol)
            for _ in self.fold_weights
        ]
        records = np.array(list(self._runner.run(*zip(*work, strict=True)))).swapaxes(1, 2)
        results = self.search.tabulate(records, penalties[0].factors)
        return [
            replace(candidate, scores={name: values[k] for name, values in results.items()})
            for k, candidate in enumerate(old)
        ]

    def polished(self, candidate: Candidate) -> Candidate:
        """Fitted to the full tolerance, which may change its support a little."""
        solution = self.problem.solver.solve(candidate.penalty, [candidate.solution])
        n_iter = solution.n_iter + candidate.solution.n_iter
        return candidate.with_solution(replace(solution, n_iter=n_iter))

    def results(self) -> Results:
        """`cv_results_`."""
        rows = [
            {name: getattr(c.penalty, name) for name in ("alpha", "ldd", "exclusive")}
            | {"overlap": c.overlap, "n_selected": c.n_selected}
            | c.scores
            for c in self.candidates
        ]
        return {name: np.array([row[name] for row in rows]) for name in rows[0]}

    def residuals(self) -> np.ndarray:
        """The stationarity of every fit so far."""
        return np.ravel([[*c.fold_residuals, c.solution.stationarity] for c in self.candidates])

    def _start(self, penalty: Penalty) -> WarmStartPath:
        return WarmStartPath(penalty, self.scales.exclusive, self.rough_tol)

    def _score_path(self, penalty: Penalty, every: np.ndarray) -> tuple[np.ndarray, list[tuple]]:
        """Records of shape (folds, 5, alphas tried), and for each alpha the folds' solutions."""
        paths = [self._start(penalty) for _ in self.fold_weights]
        records = np.empty((len(paths), 5, 0))
        solutions: list[tuple] = []
        # The score can stall until the columns in small units have had their turn.
        count = int(np.sum(every > self.scales.typical / 20)) if self.prune else None
        while len(alphas := every[records.shape[2] :][:count]):
            found = []
            for result in self._runner.run([advance] * len(paths), paths, [alphas] * len(paths)):
                found.append(result)
                self.progress.fitted(records.shape[2], len(alphas))
            added, by_fold, paths = map(list, zip(*found, strict=True))
            records = np.dstack([records, added])
            solutions += zip(*by_fold, strict=True)
            if not self.prune or records[:, SATURATED, -1].all() or self._is_past_best(records):
                break
            count = 1
        return records, solutions

    def _is_past_best(self, records: np.ndarray) -> bool:
        """Whether the last alpha is clearly worse than the best, and it is no passing dip."""
        for measure in (NEGATED_LOSS, SCORE):
            values = records[:, measure]
            best = average(values, self.fold_weights)[0].argmax()
            change, error = average(values - values[:, [best]], self.fold_weights)
            past = len(change) - 1 - best
            doubt = 1.0 if past > 1 else BEYOND_DOUBT
            if past < (1 if self.is_large else 2) or not change[-1] <= -doubt * error[-1]:
                return False
        return True


def _criterion(scoring: RowScoring, fit: OneFit, data: Dataset, train: Dataset) -> np.ndarray:
    """The negated extended BIC, in the place of all three measures."""
    shape = scoring.shape(data)
    size = np.count_nonzero(fit.coef)
    n_responses = len(fit.coef)
    if size > most_for_bic(shape[0], n_responses):
        return np.full((3, 1), -np.inf)
    loss = scoring.training_loss(fit, data)
    return -np.tile(extended_bic(scoring.loss, loss, np.array([size]), shape, n_responses), (3, 1))


def _describe(solution: Solution) -> tuple[float, int]:
    """A solution's overlap, and its number of nonzero coefficients."""
    used = solution.params[:, :-1] != 0
    return overlap(used) if used.any() else 0.0, int(used.sum())


def explore(
    grid: GridSearch,
    base: Penalty,
    ldds: list[float] | None,
    exclusives: list[float] | None,
    max_overlap: float,
) -> None:
    """Every listed pair of ldd and exclusive, and then what was left to be chosen here."""
    # Of two classes, a variable for one is a variable against the other.
    fewest = 3 if grid.data.y.ndim == 1 and grid.search.scoring.loss.for_classes else 2
    can_overlap = len(grid.problem.labels) >= fewest or max_overlap < 1
    automatic = exclusives is None and can_overlap and not base.disjoint
    unit = grid.scales.exclusive
    if automatic:
        exclusives = [share * unit for share in EXCLUSIVES]
    pairs = list(product([0.0] if base.disjoint else exclusives or [0.0], ldds or [0.0]))
    grid.progress.expect(len(pairs) + (ldds is None))
    for exclusive, ldd in pairs:
        latest = grid.follow(replace(base, ldd=ldd, exclusive=exclusive))
    for share in STRONGER_EXCLUSIVES if automatic else ():
        if max(latest, key=lambda candidate: candidate.score).overlap <= max_overlap:
            break
        grid.progress.expect(len(ldds or [0.0]))
        for ldd in ldds or [0.0]:
            latest = grid.follow(replace(base, ldd=ldd, exclusive=share * unit))
    if ldds is None:
        _raise_ldd(grid, max_overlap)


def _raise_ldd(grid: GridSearch, max_overlap: float) -> None:
    """With the best exclusive so far, raise ldd from zero for as long as that helps."""
    index = grid.best("min", max_overlap)
    if index is None or not grid.candidates[index].penalty.alpha:
        return
    best = grid.candidates[index].penalty
    for share in LDDS:
        before = grid.candidates[index]
        grid.progress.expect(share != LDDS[0])
        grid.follow(replace(best, ldd=share * best.alpha))
        index = grid.best("min", max_overlap) or 0
        least = LEAST_GAIN * before.error if grid.is_large else 0.0
        if grid.candidates[index].score - before.score <= least:
            break
