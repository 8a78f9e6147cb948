"""The search on Dask data for losses that take several passes. Each pass serves all the folds."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from sparsewise._checks import ScoringLike
from sparsewise.data.dataset import Dataset
from sparsewise.data.moments import Moments
from sparsewise.distributed.from_passes import Passes, PassPaths
from sparsewise.distributed.iterate import Training
from sparsewise.distributed.partition import Partition, Slab
from sparsewise.losses.base import Loss
from sparsewise.losses.catalogue import Logistic, LossLike, Poisson, implementation
from sparsewise.path.fits import Fits
from sparsewise.path.pilot import robust_scale
from sparsewise.path.tasks import Task
from sparsewise.selection.path_search import PathSearch, Trial, last_of_each_size
from sparsewise.selection.pruning import Pruning
from sparsewise.selection.scores import MOMENT_SCORES, NEGATED_LOSS, READABLE, SCORE, RowScoring
from sparsewise.selection.search import Search

MOST_REFITS = 16  # each costs as much as one more alpha in every fold


def check_scoring(scoring: ScoringLike, loss: LossLike) -> None:
    """A score must follow from sums over rows."""
    names = [None, "accuracy"] if implementation(loss).for_classes else list(MOMENT_SCORES)
    if loss == Logistic():
        names.append("neg_log_loss")
    if loss == Poisson():
        names.append("neg_mean_poisson_deviance")
    if not (isinstance(scoring, str | None) and scoring in names):
        raise ValueError(
            f"scoring={scoring!r} needs the data in memory. On Dask data use one of "
            f"{', '.join(map(repr, names))}."
        )


@dataclass(frozen=True)
class PassFolds:
    """Those whose training rows have a best model."""

    numbers: list[int]
    weights: np.ndarray
    scored_share: float = 1.0

    @classmethod
    def of(cls, passes: Passes) -> "PassFolds":
        by_fold = passes.data.by_fold
        loss = passes.family
        if len(by_fold) < 2:
            raise ValueError("Only one fold has rows of positive weight; use other folds.")

        def is_usable(training: Moments) -> bool:
            if loss.for_classes:
                return bool(training.deviation[-1])
            return bool(training.mean[-1]) or not loss.has_log_link

        numbers = [k for k in sorted(by_fold) if is_usable(passes.data.pooled(k))]
        if not numbers:
            raise ValueError("cv gave no fold that trains on two classes; use other folds.")
        return cls(numbers, np.array([by_fold[k].weight for k in numbers]))


@dataclass(frozen=True)
class PassScoring:
    """`RowScoring`, on the workers."""

    by_rows: RowScoring
    scoring: ScoringLike

    @property
    def loss(self) -> Loss:
        return self.by_rows.loss

    def held_out(self, passes: Passes, trainings: list[Training], fits: list[Fits]) -> np.ndarray:
        """(folds, 3, models)."""
        models = {
            training.left_out: _of_columns(training, each)
            for training, each in zip(trainings, fits, strict=True)
            if training.left_out is not None
        }
        work = partial(score, self.by_rows, models, False)
        sums = passes.data.rows.reduce(work, _add, "Scoring")
        found = []
        for fold in models:
            test = passes.data.by_fold[fold]
            measures = sums[fold] / test.weight
            found.append(measures)
            if self.scoring == "accuracy":
                measures[SCORE] = measures[READABLE]
            elif self.scoring == "neg_mean_poisson_deviance":
                measures[SCORE] = 2 * measures[NEGATED_LOSS]
            elif self.scoring not in (None, "neg_log_loss"):
                variance = test.covariance[-1, -1]
                measures[SCORE] = MOMENT_SCORES[self.scoring](measures[READABLE], variance)
        return np.array(found)

    def training_loss(self, fits: Fits, passes: Passes) -> np.ndarray:
        models = dict.fromkeys(passes.data.by_fold, _of_columns(passes.whole, fits))
        sums = passes.data.rows.reduce(partial(score, self.by_rows, models, True), _add, "Scoring")
        return np.sum(list(sums.values()), axis=0) / passes.whole.weight

    def shape(self, passes: Passes) -> tuple[int, int]:
        return passes.data.whole.n_rows, passes.data.whole.n_columns


def _of_columns(training: Training, fits: Fits) -> Fits:
    return fits._replace(coefs=[(fits.coefs[0] @ training.expansion.T).tocsr()])


def score(
    scoring: RowScoring, models: dict[int, Fits], trained: bool, part: Partition
) -> dict[int, np.ndarray]:
    """For each fold, its rows' weight times their measures, or if `trained` on them their loss."""
    sums: dict[int, np.ndarray] = {}
    for fold, slab in part.slabs():
        fits = models.get(fold)
        if fits is not None:
            rows = _as_dataset(slab, scoring.loss)
            found = scoring.training_loss(fits, rows) if trained else scoring(fits, rows, rows)
            sums = _add(sums, {fold: slab.weights.sum() * found})
    return sums


def _as_dataset(slab: Slab, loss: Loss) -> Dataset:
    rows = Dataset(slab.X, slab.y, slab.weights / slab.weights.sum(), offset=slab.offset)
    return with_codes(rows, np.arange(2)) if loss.for_classes else rows


def with_codes(signed: Dataset, labels: np.ndarray) -> Dataset:
    """With classes as the estimators have them."""
    return replace(signed, y=(signed.y > 0).astype(int), labels=labels)


def _add(*parts: dict[int, np.ndarray]) -> dict[int, np.ndarray]:
    folds = sorted(set().union(*parts))
    return {fold: np.sum([part[fold] for part in parts if fold in part], axis=0) for fold in folds}


def row_scoring(loss: Loss, sample: Dataset) -> RowScoring:
    resists = loss.linear_beyond is not None and sample.weights.any()
    return RowScoring(loss, None, robust_scale(sample.y, sample.weights) if resists else 1.0)


def pass_search(passes: Passes, scoring: ScoringLike, rule: str) -> Search:
    by_rows = row_scoring(PassPaths(passes.options).loss, passes.data.sample)
    folds: Any = None if rule == "ebic" else PassFolds.of(passes)
    return Search(folds, PassScoring(by_rows, scoring), rule, None)


class PassSearch(PathSearch):
    """`data` is `Passes`, and `search` comes from `pass_search`."""

    def _measure(self, fits: Fits, task: Task) -> np.ndarray:
        folds = self.search.folds
        if not isinstance(folds, PassFolds):
            return super()._measure(fits, task)
        trainings = list(map(self.data.training, folds.numbers))
        models = self.data.at(trainings, fits.alphas)
        models = self.data.relax(trainings, models) if self.relax else models
        return self.search.scoring.held_out(self.data, trainings, models)

    def _refits(self, trial: Trial, pruning: Pruning) -> tuple[Fits, np.ndarray, np.ndarray]:
        """Each stepwise move would cost passes, so these are of the lasso's own lists.

        They end at the least extended BIC. Every fold of a long table lets in much the same noise,
        so the folds alone would often keep it.
        """
        best = int(np.nanargmax(trial.results["mean_test_score"]))
        lists = trial.fits.pick(last_of_each_size(trial.fits.sizes[: best + 1], MOST_REFITS))
        refits = self.task.relax(self.data, lists)
        short = np.arange(self._criterion(refits).argmin() + 1)
        measures = replace(self, relax=True)._measure(lists.pick(short), self.task)
        measures = np.concatenate([trial.measures, measures], axis=-1)
        return refits.pick(short), np.zeros(len(short)), measures
