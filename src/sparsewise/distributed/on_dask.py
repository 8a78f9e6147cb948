"""The door from Dask data to a path or a search: what can be served, and by which means.

The squared loss needs only moments. Under another loss, a table no longer than the sample is
fitted in memory, and a longer one by passes.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from sparsewise._checks import ClassWeightLike, CVLike, Names, ScoringLike, as_count
from sparsewise.data.dataset import Dataset
from sparsewise.data.lazy import DaskData, header_of
from sparsewise.data.moments import Moments
from sparsewise.distributed import folds
from sparsewise.distributed.derivatives import family_of
from sparsewise.distributed.from_passes import Passes, PassPaths, trace_passes
from sparsewise.distributed.partition import check_width
from sparsewise.distributed.pass_search import PassSearch, check_scoring, pass_search, with_codes
from sparsewise.distributed.rows import DaskRows, Vector, check_given
from sparsewise.distributed.surveyed import Surveyed, find_classes, survey
from sparsewise.losses.catalogue import LossLike, Squared, as_loss, implementation
from sparsewise.path.from_moments import MomentPaths, trace_moments
from sparsewise.path.options import Options
from sparsewise.path.result import Path
from sparsewise.path.tasks import Paths, Task
from sparsewise.path.tracing import trace
from sparsewise.selection.folds import MomentFolds
from sparsewise.selection.path_search import PathSearch
from sparsewise.selection.scores import MomentScoring
from sparsewise.selection.search import Search


def is_served(loss: LossLike) -> bool:
    return as_loss(loss) == Squared() or family_of(as_loss(loss)) is not None


def check_request(
    X: DaskData,
    loss: LossLike,
    *,
    max_features: int | None,
    offset: Vector | None = None,
    exposure: Vector | None = None,
    signs: object = None,
) -> None:
    """Refuse now what would otherwise fail only after a pass over the data."""
    if signs is not None:
        raise ValueError("signs needs the data in memory. On Dask data there is positive=True.")
    if not is_served(loss):
        raise ValueError(
            f"loss={loss!r} needs the data in memory. On Dask data use the squared, Huber, "
            "logistic, exponential, binomial, Poisson, Gamma or Tweedie loss, or else pass "
            "X.compute(), or a sample of its rows."
        )
    implementation(loss).check_inputs(exposure, None)
    if offset is not None and as_loss(loss) == Squared():
        raise ValueError(
            "Under squared loss, offset needs the data in memory. On Dask data, subtract it from y."
        )
    if max_features is not None:
        as_count(max_features, "max_features", 0)
    check_width(header_of(X).shape[1])


def check_tuning(options: Options, cv: CVLike, scoring: ScoringLike, grouped: bool) -> None:
    """Likewise for cross-validation."""
    loss = implementation(options.loss)
    check_scoring(scoring, options.loss)
    check_width(len(options.factors), folds.check_splitter(cv, grouped, loss.for_classes))


class Reduced(NamedTuple):
    """What stands for the rows, and the task that can fit it."""

    task: Task
    data: Moments | Dataset | Passes


class Tuning(NamedTuple):
    task: Task
    data: Moments | Dataset | Passes
    search: Search
    strategy: type[PathSearch] = PathSearch


class Problem:
    """Dask rows under one objective. `loss` is as the user gave it, and so may lack a parameter.

    For classes it makes a pass at once, to find their `labels`. `label_of` takes the distinct
    values of y to those, if they are not the same.
    """

    def __init__(
        self,
        X: DaskData,
        y: Vector,
        loss: LossLike,
        options: Options,
        names: Names,
        *,
        sample_weight: Vector | None = None,
        groups: Vector | None = None,
        offset: Vector | None = None,
        exposure: Vector | None = None,
        class_weight: ClassWeightLike = None,
        label_of: Callable[[np.ndarray], np.ndarray] | None = None,
    ) -> None:
        if not options.is_lasso:
            raise ValueError(
                "l1_ratio and feature_groups need the data in memory. On Dask data get a ridge "
                "from l2, or pass X.compute(), or a sample of its rows."
            )
        check_given(y)
        for_classes = implementation(loss).for_classes
        self._loss = loss
        self._options = options
        self._names = names
        self._rows = DaskRows(
            X, y, sample_weight, groups, offset=offset, exposure=exposure, labelled=for_classes
        )
        self.labels: np.ndarray | None = None
        if for_classes:
            self.labels = find_classes(self._rows, class_weight, label_of).labels

    def tracer(self, whole: bool) -> Callable[..., Path]:
        """What `trace` is to rows in memory."""
        if self._options.loss == Squared():
            return partial(trace_moments, self._rows.summarize()[0], self._options, self._names)
        data, options = self._survey()
        if data.is_small:
            return partial(trace, data.sample, options, whole=whole)
        return partial(trace_passes, Passes(data, options))

    def reduced(self) -> Reduced:
        if self._options.loss == Squared():
            return Reduced(MomentPaths(self._options, self._names), self._rows.summarize()[0])
        data, options = self._survey()
        if data.is_small:
            return Reduced(Paths(options), self._small_table(data))
        return Reduced(PassPaths(options), Passes(data, options))

    def tuning(
        self,
        *,
        cv: CVLike,
        seed: int | None,
        scoring: ScoringLike,
        rule: str,
        n_jobs: int | None,
        in_memory: Callable[[Task, Dataset], Search],
    ) -> Tuning:
        """`in_memory` gives the search for a table that proves to be small."""
        rows = self._rows
        has_folds = rule != "ebic"
        if self._options.loss == Squared():
            if not has_folds:
                return Tuning(*self.reduced(), Search(None, MomentScoring(), rule, n_jobs))
            by_fold = MomentFolds(folds.moments_by_fold(rows, cv, seed))
            search = Search(by_fold, MomentScoring(scoring), rule, n_jobs)
            return Tuning(MomentPaths(self._options, self._names), by_fold.whole, search)
        if has_folds:
            folds.deal(rows, cv, seed)
        data, options = self._survey()
        if data.is_small:
            task = Paths(options)
            table = self._small_table(data)
            return Tuning(task, table, in_memory(task, table))
        if has_folds:
            folds.warn_if_in_order(rows, cv, seed, [data.by_fold[k] for k in sorted(data.by_fold)])
        passes = Passes(data, options)
        return Tuning(PassPaths(options), passes, pass_search(passes, scoring, rule), PassSearch)

    def _survey(self) -> tuple[Surveyed, Options]:
        return survey(self._rows, self._loss, self._options, self._names)

    def _small_table(self, data: Surveyed) -> Dataset:
        return data.sample if self.labels is None else with_codes(data.sample, self.labels)
