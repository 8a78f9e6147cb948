"""Tune a metric on held-out neighbours: its scale, columns, ridge term and alpha, in turn.

An alpha that is high enough to leave the noise out also ruins the distances. So a discriminant
chooses the columns, and alpha only shortens each component's list among them.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from sparsewise._checks import Matrix
from sparsewise.design import Design, make_design
from sparsewise.losses.pairs import PairLoss
from sparsewise.penalties.penalty import Penalty
from sparsewise.selection.search import Results
from sparsewise.selection.similarity import Similarity
from sparsewise.selection.splitters import Split
from sparsewise.solvers.nonoverlap.discriminant import Scatter
from sparsewise.solvers.nonoverlap.metric_learning import (
    Metric,
    learn_metric,
    most_telling,
    noise_alpha,
    sketch_metric,
)
from sparsewise.solvers.nonoverlap.solver import Settings
from sparsewise.solvers.nonoverlap.working_columns import SMALL

# The candidates, with the one that the search starts from first. Alpha is a share of `noise_alpha`.
RIDGES = (0.03, 0.1, 0.3, 1.0)
ALPHA_SHARES = (0.02, 0.06, 0.2, 0.6)

# A discriminant costs the cube of its columns, so beyond these each is first judged alone.
SCREENED_COLUMNS = 1000

# A fold is cut to this many training units and half as many held-out ones.
FOLD_UNITS = 2000

# A line of candidates ends at one that is this many paired standard errors below the best.
CLEARLY_WORSE = 2


class Choice(NamedTuple):
    """Without `standardize`, all columns share the one scale that gives a mean variance of 1."""

    standardize: bool
    size: int
    l2: float
    alpha_share: float


@dataclass(frozen=True)
class Plan:
    """What all candidates share. The penalty's alpha and l2 are replaced."""

    count: int
    fewest_columns: int
    most_columns: int
    penalty: Penalty
    fit_threshold: bool
    settings: Settings


@dataclass(frozen=True)
class Problem:
    """A pair loss on some `columns` of X, each divided by its entry of `scales`."""

    columns: np.ndarray
    scales: np.ndarray
    design: Design
    loss: PairLoss
    start: np.ndarray


class Training:
    """The candidates on one set of rows, which must have a column that varies."""

    def __init__(self, X: Matrix, similarity: Similarity, plan: Plan) -> None:
        self.X = X
        self.similarity = similarity
        self._plan = plan
        design = _design(X, standardize=True)
        self._columns = np.flatnonzero(design.norms)
        most = max(SCREENED_COLUMNS, 2 * plan.most_columns)
        if len(self._columns) > most:
            loss = PairLoss(*similarity.pairs(), fit_threshold=False)
            self._columns = np.sort(most_telling(design, loss, most))
        deviations = design.scale[self._columns]
        shared = np.full(len(deviations), np.sqrt(np.mean(deviations**2)))
        self._scales = {True: deviations, False: shared}
        total = design.take(self._columns).gram(design.weights) * np.outer(deviations, deviations)
        self._scatter = total, similarity.within(X[:, self._columns], total)
        self._narrowest: dict[bool, Scatter] = {}
        self._problems: dict[tuple[bool, int], Problem] = {}

    def sketch(self, choice: Choice) -> np.ndarray:
        """Rough components, in the units of X."""
        problem = self._problem(choice)
        penalty = self._penalty(choice, problem)
        W = sketch_metric(problem.design, problem.loss, problem.start, penalty, self._plan.settings)
        return self._spread(W, problem)

    def fit(self, choice: Choice) -> Metric:
        """A stationary point, in the units of X. Its stationarity is a share of `noise_alpha`.

        Beside a tiny alpha, the tolerance would buy thousands of steps that change no distance.
        """
        problem = self._problem(choice)
        penalty = self._penalty(choice, problem)
        settings = replace(self._plan.settings, tol=self._plan.settings.tol / choice.alpha_share)
        metric = learn_metric(problem.design, problem.loss, problem.start, penalty, settings)
        stationarity = metric.stationarity * choice.alpha_share
        return replace(metric, W=self._spread(metric.W, problem), stationarity=stationarity)

    def _penalty(self, choice: Choice, problem: Problem) -> Penalty:
        alpha = choice.alpha_share * noise_alpha(problem.design)
        return replace(self._plan.penalty, alpha=alpha, l2=choice.l2)

    def _spread(self, W: np.ndarray, problem: Problem) -> np.ndarray:
        spread = np.zeros((len(W), self.X.shape[1]))
        spread[:, problem.columns] = W / problem.scales
        return spread

    def _problem(self, choice: Choice) -> Problem:
        key = choice.standardize, choice.size
        if key not in self._problems:
            scatter = self._narrowed(*key)
            columns = self._columns[scatter.columns]
            scales = self._scales[choice.standardize][scatter.columns]
            some = self.X[:, columns]
            if sparse.issparse(some) and np.prod(some.shape) <= SMALL:
                some = some.toarray()
            scaled = (
                some @ sparse.diags_array(1 / scales) if sparse.issparse(some) else some / scales
            )
            start = scatter.directions(self._plan.count)
            loss = PairLoss(*self.similarity.pairs(scaled @ start.T), self._plan.fit_threshold)
            design = _design(scaled, standardize=False)
            self._problems[key] = Problem(columns, scales, design, loss, start)
        return self._problems[key]

    def _narrowed(self, standardize: bool, size: int) -> Scatter:
        """Each size is cut from the last, so they must be asked for from the largest down."""
        if standardize not in self._narrowest:
            products = np.outer(self._scales[standardize], self._scales[standardize])
            total, within = (matrix / products for matrix in self._scatter)
            self._narrowest[standardize] = Scatter(np.arange(len(total)), total, within)
        self._narrowest[standardize] = self._narrowest[standardize].narrowed(size, self._plan.count)
        return self._narrowest[standardize]


class MetricSearch:
    """Scores candidates on the folds in which a metric can be learned."""

    def __init__(
        self, X: Matrix, similarity: Similarity, splits: Iterable[Split], plan: Plan
    ) -> None:
        self._plan = plan
        self._folds: list[tuple[Training, Matrix, Similarity]] = []
        self._scores: dict[Choice, np.ndarray] = {}
        rng = np.random.default_rng(plan.settings.seed)
        for train, test in splits:
            train = np.sort(rng.permutation(train)[:FOLD_UNITS])
            test = np.sort(rng.permutation(test)[: FOLD_UNITS // 2])
            rows = X[similarity.rows_of(train)]
            known = similarity.subset(train)
            if known.has_both and _design(rows, standardize=False).norms.any():
                held_out = X[similarity.rows_of(test)], similarity.subset(test)
                self._folds.append((Training(rows, known, plan), *held_out))

    def run(self, standardize: bool | None, l2: float | None) -> Choice:
        """The best candidate with the settings that are given. Without a fold it is the first."""
        ridges = RIDGES if l2 is None else (l2,)
        choice = Choice(
            standardize is not False, self._plan.most_columns, ridges[0], ALPHA_SHARES[0]
        )
        if not self._folds:
            return choice
        if standardize is None:  # it makes a rare word count as much as a common one
            choice = self._best([choice._replace(standardize=False), choice], errors=1)
        sizes = [choice.size]
        while sizes[-1] > self._plan.fewest_columns:
            sizes.append(max((sizes[-1] + 1) // 2, self._plan.fewest_columns))
        choice = self._best([choice._replace(size=size) for size in sizes], errors=0)
        choice = self._best([choice._replace(l2=ridge) for ridge in ridges], errors=0)
        return self._best([choice._replace(alpha_share=share) for share in ALPHA_SHARES], errors=1)

    def results(self) -> Results:
        """Every candidate that was tried."""
        tried = list(self._scores)
        return {
            "n_columns": np.array([choice.size for choice in tried], int),
            "standardize": np.array([choice.standardize for choice in tried], bool),
            "l2": np.array([choice.l2 for choice in tried]),
            "alpha_share": np.array([choice.alpha_share for choice in tried]),
            "mean_test_score": np.array([scores.mean() for scores in self._scores.values()]),
        }

    def _best(self, line: list[Choice], errors: float) -> Choice:
        """The last, and so the simplest, within so many paired standard errors of the best."""
        best = line[0]
        tried = []
        for choice in line:
            tried.append(choice)
            if not self._is_within(choice, best, CLEARLY_WORSE):
                break
            best = max(best, choice, key=lambda each: self._score(each).mean())
        return [choice for choice in tried if self._is_within(choice, best, errors)][-1]

    def _is_within(self, choice: Choice, best: Choice, errors: float) -> bool:
        losses = self._score(best) - self._score(choice)
        return bool(losses.mean() <= errors * losses.std() / np.sqrt(len(losses)))

    def _score(self, choice: Choice) -> np.ndarray:
        if choice not in self._scores:
            scores = []
            for training, X, held_out in self._folds:
                W = training.sketch(choice)
                scores.append(training.similarity.scores(training.X @ W.T, held_out, X @ W.T))
            self._scores[choice] = np.concatenate(scores)
        return self._scores[choice]


def _design(X: Matrix, standardize: bool) -> Design:
    weights = np.full(X.shape[0], 1 / X.shape[0])
    return make_design(X, weights, centre=True, standardize=standardize)
