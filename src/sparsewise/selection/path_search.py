"""The L1 models' search: candidates from the path on all rows, scored by one path for each fold."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from sparsewise._checks import as_count
from sparsewise.data.dataset import Dataset
from sparsewise.data.moments import Moments, pool
from sparsewise.design.storage import is_large, must_not_be_copied
from sparsewise.losses.catalogue import Squared
from sparsewise.path.chosen_alphas import Alphas
from sparsewise.path.fits import Fits
from sparsewise.path.from_moments import MomentPaths
from sparsewise.path.options import Options
from sparsewise.path.result import Path
from sparsewise.path.tasks import Paths, Task, thinned
from sparsewise.selection.alphas import unit_ratio
from sparsewise.selection.early_end import as_ended_early, may_end, trial_sizes
from sparsewise.selection.folds import IndexFolds, MaskedFolds, MomentFolds, RowFolds, Split
from sparsewise.selection.pruning import POOL, Pruning, shortest_good
from sparsewise.selection.runner import Runner, run_folds
from sparsewise.selection.scores import READABLE, SCORE, MomentScoring, extended_bic, most_for_bic
from sparsewise.selection.search import Results, Search, choose

DEFAULT_RATIOS = (1e-3, 1e-6, 1e-9)
WIDE_RANKING_RATIO = 0.05  # below it a loss that compares rows is nearly saturated, and slow
MOST_REFITS = 60

# A search that picks its own alphas takes short cuts on a table of so many entries.
LARGE = 50_000
FOLD_TOLERANCE = 1e-3  # of alpha, which steps by 7% along the grid
LONG, STRIDE, FINE_STEP = 10, 3, 0.9  # rows for each column; grid points; ratio of two alphas
SMALLEST_SIZE = 60  # of a model to end at; below it the rest of a path is cheap

# For pooling the folds' moments to beat a pass over their rows.
FEWEST_ROWS = 200  # in a fold
MOST_COLUMNS = 1024
ROWS_AT_ONCE = 4096
# Moments give an error as a difference, which keeps ten digits down to this share of the variance.
SMALLEST_ERROR = 1e-6


class PathChoice(NamedTuple):
    fit: Fits  # the chosen candidate alone
    paths: list[Path]  # on all rows
    results: Results
    best_index: int
    refits: Fits | None = None  # the pruned candidates, which are on no path

    @property
    def is_pruned(self) -> bool:
        thresholds = self.results.get("threshold")
        return thresholds is not None and not np.isnan(thresholds[self.best_index])


class Trial(NamedTuple):
    """The path down to one depth."""

    fits: Fits
    paths: list[Path]
    measures: np.ndarray  # of the fits, and then of any pruned refits
    results: Results  # of the fits alone


@dataclass(frozen=True)
class PathSearch:
    """With `prune`, variables that share a code in `units` are pruned as a whole."""

    task: Task
    data: Any  # what `task` takes: a `Dataset`, `Moments`, or passes over Dask data
    search: Search
    relax: bool = False
    prune: bool = False
    units: np.ndarray | None = None
    max_features: int | None = None

    def run(self, ratio: float | None = None, alphas: Alphas = None) -> PathChoice:
        trial = self._deep_enough(ratio, alphas)
        if self._pruning:
            return self._choose_with_refits(trial, self._pruning)
        results = trial.results
        index = choose(results["mean_test_score"], results["sem_test_score"], self.search.rule)
        return PathChoice(trial.fits.pick(np.array([index])), trial.paths, results, index)

    def _deep_enough(self, ratio: float | None, alphas: Alphas) -> Trial:
        ratio = 0.0 if isinstance(alphas, np.ndarray) else ratio
        depths = self._depths() if ratio is None else [ratio]
        hurries = ratio is None and alphas is None and self._is_large()
        folds_task = for_folds(self.task, self.data) if hurries else self.task
        hasty = replace(self.task, options=replace(self.task.options, fills_up=False))
        for size in self._trial_sizes() if hurries else []:
            fits, paths = hasty.sweep(self.data, depths[0], size)
            trial = self._try(fits, as_ended_early(paths), folds_task)
            if may_end(self.task, self.data, self._norms, trial.fits, trial.results):
                return trial
            if all(path.stop_reason != "max_features" for path in paths):
                if not _goes_deeper(trial.results, depths[0]):
                    return trial
                depths = depths[1:]
                break
        for depth in depths:
            fits, paths = self.task.sweep(self.data, depth, self.max_features, alphas)
            trial = self._try(fits, paths, folds_task)
            if not _goes_deeper(trial.results, depth):
                break
        return trial

    def _is_large(self) -> bool:
        return isinstance(self.search.folds, RowFolds) and self.data.X.size >= LARGE

    def _trial_sizes(self) -> list[int]:
        search = self.search
        assert isinstance(search.folds, RowFolds)
        # Another score can stand still and then improve, and two folds have no standard error.
        if search.scoring.scorer or len(search.folds) < 3 or not isinstance(self.task, Paths):
            return []
        kept = int(np.count_nonzero(self.task.options.factors == 0))
        room = (min(search.scoring.shape(self.data)) - kept) // 2
        if self.max_features is not None:
            room = min(room, (as_count(self.max_features, "max_features", 0) - kept) // 2)
        # Pruning needs its whole pool in every fold, and an exact path is cheap for longer.
        smallest = 1.5 * POOL if self.prune or self.task.options.family is None else SMALLEST_SIZE
        return [kept + size for size in trial_sizes(room, smallest)]

    def _try(self, fits: Fits, paths: list[Path], folds_task: Task) -> Trial:
        if self.relax:
            fits = fits.pick(last_of_each_size(fits.sizes, MOST_REFITS))
        measures = self._measure(fits, folds_task)
        return Trial(fits, paths, measures, self._tabulate(fits, measures[..., : len(fits.alphas)]))

    def _tabulate(self, fits: Fits, measures: np.ndarray) -> Results:
        scores = self.search.tabulate(measures, self.task.options.factors)
        return {"alpha": fits.alphas, "n_selected": fits.sizes} | scores

    @cached_property
    def _pruning(self) -> Pruning | None:
        if not self.prune:
            return None
        return Pruning.of(self.task.options, self._norms, self.units, self.max_features)

    def _refits(self, trial: Trial, pruning: Pruning) -> tuple[Fits, np.ndarray, np.ndarray]:
        """With their thresholds, and the measures of the lasso's models and then of these."""
        return pruning.refits(self._whole, trial.fits), pruning.thresholds, trial.measures

    def _choose_with_refits(self, trial: Trial, pruning: Pruning) -> PathChoice:
        count = len(trial.fits.alphas)
        refits, thresholds, measures = self._refits(trial, pruning)
        fits = joined(trial.fits, refits)
        if self.search.folds is None:
            measures = -self._criterion(fits)[None, None]
        results = self._tabulate(fits, measures)
        results["threshold"] = np.append(np.full(count, np.nan), thresholds)
        index = choose(results["mean_test_score"], results["sem_test_score"], "min")
        if self.search.folds is not None and self.search.rule == "1se":
            index = shortest_good(measures[:, SCORE], self.search.folds.weights, fits.sizes, count)
        return PathChoice(fits.pick(np.array([index])), trial.paths, results, index, refits)

    @property
    def _whole(self) -> Dataset | Moments:
        """All rows: as the folds' moments, if those have been taken and leave none out."""
        quick = self._on_moments
        if quick is not None and isinstance(quick.folds, MomentFolds):
            whole = quick.folds.whole
            if whole.n_rows == np.count_nonzero(self.data.weights):
                return whole
        return self.data

    @cached_property
    def _norms(self) -> np.ndarray:
        return self.task.norms(self.data)

    def _depths(self) -> np.ndarray:
        """Shares of the first alpha to go down to, one after another while that helps."""
        # On separable outcomes the score improves for ever, so that search goes less deep.
        loss = self.task.loss
        ratios = np.array(DEFAULT_RATIOS[:2] if loss.can_separate else DEFAULT_RATIOS)
        if loss.compares_rows and self.data.X.shape[1] > self.data.X.shape[0]:
            ratios = np.append(WIDE_RANKING_RATIO, ratios)
        return ratios * unit_ratio(self._norms, self.task.options.factors)

    def _measure(self, fits: Fits, task: Task) -> np.ndarray:
        if self.search.folds is None:
            return -self._criterion(fits)[None, None]
        quick = self._on_moments
        if quick is not None:
            measures = self._score_folds(MomentPaths(self.task.options), quick, fits)
            if _is_resolved(measures, quick):
                return measures
        return self._score_folds(task, self._on_rows(), fits)

    def _on_rows(self) -> Search:
        """A copy of a fold's rows costs memory, and on a wide table more time than it saves."""
        folds = self.search.folds
        if not (isinstance(folds, RowFolds) and type(self.task) is Paths):
            return self.search
        X = folds.data.X
        wants_mask = must_not_be_copied(X) or (is_large(X) and X.shape[1] > 10 * len(X))
        if not wants_mask or folds.data.gaps is not None or self.search.scoring.scorer:
            return self.search
        return replace(self.search, folds=MaskedFolds(folds.data, folds.splits, folds.scored_share))

    @cached_property
    def _on_moments(self) -> Search | None:
        return _by_moments(self.search, self.task.options)

    def _score_folds(self, task: Task, search: Search, fits: Fits) -> np.ndarray:
        assert search.folds is not None
        work = partial(_score_fold, task, search.scoring, self.relax, self._pruning, fits.alphas)
        return np.array(run_folds(work, search.folds, search.n_jobs))

    def _criterion(self, fits: Fits) -> np.ndarray:
        scoring = self.search.scoring
        n_responses = len(fits.coefs)
        shape = scoring.shape(self.data)
        most = max(most_for_bic(shape[0], n_responses), fits.sizes[0])
        eligible = np.flatnonzero(fits.sizes <= most)
        judged = fits.pick(eligible)
        if self.relax:
            judged = self.task.relax(self.data, judged)
        loss = scoring.training_loss(judged, self.data)
        values = np.full(len(fits.alphas), np.inf)
        values[eligible] = extended_bic(scoring.loss, loss, judged.sizes, shape, n_responses)
        return values


def for_folds(task: Task, data: Dataset) -> Task:
    """On a large table, models that are only to be scored are solved less finely."""
    if data.X.size < LARGE:
        return task
    return replace(task, options=replace(task.options, tolerance=FOLD_TOLERANCE))


def best_of(choices: list[PathChoice], l1_ratios: list[float]) -> tuple[PathChoice, int]:
    """One table for all, and the choice of the search that reached the best score, and which."""
    tables = [choice.results for choice in choices]
    best = int(np.argmax([np.nanmax(table["mean_test_score"]) for table in tables]))
    sizes = [len(table["alpha"]) for table in tables]
    results = {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}
    results = {"l1_ratio": np.repeat(l1_ratios, sizes), **results}
    index = sum(sizes[:best]) + choices[best].best_index
    return choices[best]._replace(results=results, best_index=index), best


def _score_fold(
    task: Task,
    scoring: Callable[..., np.ndarray],
    relax: bool,
    pruning: Pruning | None,
    alphas: np.ndarray,
    train: Any,
    test: Any,
) -> np.ndarray:
    lasso = task.at(train, alphas) if relax or pruning else _models_to_score(task, train, alphas)
    fits = task.relax(train, lasso) if relax else lasso
    if pruning:
        fits = joined(fits, pruning.refits(train, lasso))
    return scoring(fits, test, train)


def _models_to_score(task: Task, train: Dataset, alphas: np.ndarray) -> Fits:
    """A long table's curved path bends so gently that a coarse fold may skip points of its grid."""
    if task.options.tolerance != FOLD_TOLERANCE or task.options.family is None:
        return task.at(train, alphas)
    is_long = train.X.shape[0] >= LONG * train.X.shape[1]
    if not is_long or len(alphas) <= STRIDE or (alphas[1:] < FINE_STEP * alphas[:-1]).any():
        return task.at(train, alphas)
    return task.at(train, np.append(alphas[:-1:STRIDE], alphas[-1])).between(alphas)


def joined(first: Fits, second: Fits) -> Fits:
    coefs = sparse.vstack([first.coefs[0], second.coefs[0]], format="csr")
    intercepts = np.hstack([first.intercepts, second.intercepts])
    return Fits(np.append(first.alphas, second.alphas), [coefs], intercepts)


def last_of_each_size(sizes: np.ndarray, most: int) -> np.ndarray:
    """A refit does not change while the support stands still, so one candidate there will do."""
    last = np.flatnonzero(np.append(np.diff(sizes), 1))
    return last[thinned(len(last), most)]


def _still_improving(results: Results) -> bool:
    """Whether the end is best, and the last decade of alpha gained more than a standard error."""
    alphas = results["alpha"]
    mean = results["mean_test_score"]
    simplest_good = alphas[choose(mean, results["sem_test_score"], "1se")]
    decade = 9.999 * alphas[-1]  # a grid has a point at exactly 10, which rounding must not decide
    return bool(simplest_good < decade and mean[-1] >= np.nanmax(mean))


def _goes_deeper(results: Results, depth: float) -> bool:
    first, last = results["alpha"][[0, -1]]
    return bool(0 < last <= 1.001 * depth * first and _still_improving(results))


def _by_moments(search: Search, options: Options) -> Search | None:
    """The same search on moments, where that is possible and quicker."""
    folds = search.folds
    if not (isinstance(folds, RowFolds) and options.loss == Squared() and options.is_lasso):
        return None
    if options.signs is not None:
        return None
    data = folds.data
    n, p = data.X.shape
    plain = isinstance(data.X, np.ndarray) and data.gaps is None and search.scoring.scorer is None
    tall = p <= MOST_COLUMNS and n >= len(folds) * max(p, FEWEST_ROWS)
    if not (plain and tall and _train_on_each_other(folds.splits, n)):
        return None
    y = data.y if data.offset is None else data.y - data.offset
    work = partial(_test_moments, data.X, y, data.weights)
    by_fold = list(Runner(work, IndexFolds(folds.splits), search.n_jobs).run())
    return replace(search, folds=MomentFolds(by_fold), scoring=MomentScoring())


def _test_moments(
    X: np.ndarray, y: np.ndarray, weights: np.ndarray, train: np.ndarray, test: np.ndarray
) -> Moments:
    parts = np.array_split(test, len(test) // ROWS_AT_ONCE + 1)
    return pool(Moments.of(np.column_stack([X[rows], y[rows]]), weights[rows]) for rows in parts)


def _train_on_each_other(splits: list[Split], n_rows: int) -> bool:
    """Whether each fold's training rows are the test rows of all the others."""
    tested = np.bincount(np.concatenate([test for _, test in splits]), minlength=n_rows)
    return len(splits) > 1 and all(
        np.array_equal(np.bincount(np.concatenate(split), minlength=n_rows), tested)
        for split in splits
    )


def _is_resolved(measures: np.ndarray, search: Search) -> bool:
    """Whether the (folds, 3, alphas) measures are as accurate as the rows would give them."""
    assert isinstance(search.folds, MomentFolds)
    variances = np.array([moments.covariance[-1, -1] for moments in search.folds.by_fold])
    return bool((measures[:, READABLE] > SMALLEST_ERROR * variances[:, None]).all())
