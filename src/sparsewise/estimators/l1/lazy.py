"""What the L1 regressors and classifiers do with Dask data."""

from collections.abc import Callable
from copy import copy
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.utils.validation import check_is_fitted, validate_data

from sparsewise._checks import as_number
from sparsewise.data.checks import is_dask
from sparsewise.data.dataset import Dataset
from sparsewise.data.frames import is_frame
from sparsewise.data.header import check_header
from sparsewise.data.moments import Moments
from sparsewise.distributed import dask_rows
from sparsewise.distributed.classes import find_classes
from sparsewise.distributed.columns import check_width, header_of, on_partitions
from sparsewise.distributed.dask_folds import (
    check_splitter,
    deal,
    moments_by_fold,
    warn_if_in_order,
)
from sparsewise.distributed.from_passes import Passes, PassPaths
from sparsewise.distributed.on_dask import check_lasso, check_request, survey
from sparsewise.distributed.partition import ByFold, Partition, pool_folds
from sparsewise.distributed.pass_search import PassSearch, check_scoring, pass_search, with_codes
from sparsewise.distributed.surveyed import Surveyed
from sparsewise.estimators.l1.base import L1Model, TunedL1Model, names_given
from sparsewise.losses.catalogue import Squared, implementation
from sparsewise.path.chosen_alphas import as_alphas
from sparsewise.path.from_moments import MomentPaths
from sparsewise.path.options import Options
from sparsewise.path.result import Path
from sparsewise.path.tasks import Paths
from sparsewise.selection.folds import MomentFolds
from sparsewise.selection.scores import MomentScoring
from sparsewise.selection.search import Search

if TYPE_CHECKING:
    from sparsewise.distributed.rows import DaskRows


class LazyModel(L1Model):
    """`inputs` are the offset and exposure, by name."""

    classes_: Any

    def _check_dask_header(self, X: Any, *, reset: bool) -> None:
        if is_frame(header := header_of(X)):
            check_header(self, header, reset=reset)
        else:
            validate_data(self, header, reset=reset, skip_check_array=True)

    def _dask_options(self, X: Any, offset: Any, exposure: Any = None) -> Options:
        """Check the options before any pass over the data."""
        self._check_loss()
        check_request(X, self.loss, self.max_features, offset, exposure)
        self._check_dask_header(X, reset=True)
        self.encoder_, self._row_inputs = None, names_given(offset, exposure)
        check_lasso(options := self._check_options())
        return options

    def _dask_rows(self, X: Any, y: Any, *others: Any, **inputs: Any) -> "DaskRows":
        for_classes = self._purpose == "classification"
        rows = dask_rows(X, y, *others, **inputs, labelled=for_classes)
        if for_classes:
            self.classes_ = find_classes(rows, self.get_params()["class_weight"]).labels
        return rows

    @property
    def _names(self) -> tuple[str, ...] | None:
        return None if self._column_names is None else tuple(self._column_names)

    def _small_table(self, data: Surveyed) -> Dataset:
        for_classes = self._purpose == "classification"
        return with_codes(data.sample, self.classes_) if for_classes else data.sample

    def _fit_on_dask(self, X: Any, y: Any, sample_weight: Any, **inputs: Any) -> None:
        options, _ = self._dask_options(X, **inputs), as_number(self.alpha, "alpha")
        rows = self._dask_rows(X, y, sample_weight, **inputs)
        if options.loss == Squared():
            return self._fit_at_alpha(MomentPaths(options, self._names), rows.summarize()[0])
        data, options = survey(rows, self.loss, options, self._names)
        if data.is_small:
            return self._fit_at_alpha(Paths(options), self._small_table(data))
        return self._fit_at_alpha(PassPaths(options), Passes(data, options))

    def _predicted(self, finish: str, X: Any, **inputs: Any) -> Any:
        """What the method named `finish` makes of the linear predictor: for Dask data, lazily."""
        if not is_dask(X):
            return getattr(self, finish)(self._with_offset(self._linear_predictor(X), **inputs))
        predict, example = self._for_workers(finish, X, inputs)
        return on_partitions(X, predict, example, inputs)

    def _for_workers(
        self, finish: str, X: Any, inputs: dict[str, Any]
    ) -> tuple[Callable[..., np.ndarray], np.ndarray]:
        """A function of one partition, and what it gives for no rows."""
        check_is_fitted(self)
        self._check_dask_header(X, reset=False)
        ones = {name: None if values is None else 1.0 for name, values in inputs.items()}
        example = self._with_offset(np.zeros((1, *np.shape(self.intercept_))), **ones)
        model = copy(self)
        model.__dict__.update(coef_=self.coef_.copy(), path_=None, cv_results_=None)
        example = getattr(self, finish)(example)[:0]
        return partial(_predict, model, finish, example, list(inputs)), example

    def _scored_on_dask(
        self, finish: str, X: Any, y: Any, sample_weight: Any, **inputs: Any
    ) -> Moments:
        """The moments of the prediction and y; for classes, of whether it is right, twice."""
        for_classes = self._purpose == "classification"
        work = partial(score, self._for_workers(finish, X, inputs)[0], for_classes)
        rows = dask_rows(X, y, sample_weight, **inputs, labelled=for_classes)
        return rows.checked(rows.reduce(work, pool_folds, "Scoring"))[0]


def _predict(
    model: LazyModel, finish: str, example: np.ndarray, names: list[str], X: Any, **inputs: Any
) -> np.ndarray:
    return model._predicted(finish, X, **dict.fromkeys(names) | inputs) if X.shape[0] else example


def score(predict: Callable[..., np.ndarray], for_classes: bool, part: Partition) -> ByFold:
    fitted, weights = predict(part.X, **part.inputs), part.given_weights
    both = [fitted == part.labels] * 2 if for_classes else [fitted, part.outcomes[0]]
    values = np.column_stack(both).astype(np.float64)[weights > 0]
    return {0: Moments.of(values, weights[weights > 0])} if len(values) else {}


class TunedLazyModel(LazyModel, TunedL1Model):
    def _tune_on_dask(
        self, X: Any, y: Any, sample_weight: Any, groups: Any, seed: int | None, **inputs: Any
    ) -> list[Path]:
        options, rule, _ = (
            self._dask_options(X, **inputs),
            self._check_rule(),
            as_alphas(self.alphas),
        )
        loss, has_folds = implementation(options.loss), rule != "ebic"
        if has_folds:
            check_scoring(self.scoring, options.loss, loss)
            count = check_splitter(self.cv, groups is not None, loss.for_classes)
            check_width(self.n_features_in_, count)
        rows = self._dask_rows(X, y, sample_weight, groups if has_folds else None, **inputs)
        if options.loss == Squared():
            return self._run(MomentPaths(options, self._names), *self._by_moments(rows, rule, seed))
        if has_folds:
            deal(rows, self.cv, seed)
        data, options = survey(rows, self.loss, options, self._names)
        if data.is_small:
            table, task = self._small_table(data), Paths(options)
            search = self._search(table, task.loss, options.loss, seed, sample_weight)
            return self._run(task, table, search)
        if has_folds:
            warn_if_in_order(rows, self.cv, seed, [data.by_fold[k] for k in sorted(data.by_fold)])
        passes = Passes(data, options)
        search = pass_search(passes, self.scoring, rule)
        return self._run(PassPaths(options), passes, search, PassSearch)

    def _by_moments(self, rows: "DaskRows", rule: str, seed: int | None) -> tuple[Any, Search]:
        if rule == "ebic":
            return rows.summarize()[0], Search(None, MomentScoring(), rule, self.n_jobs)
        folds = MomentFolds(moments_by_fold(rows, self.cv, seed))
        return folds.whole, Search(folds, MomentScoring(self.scoring), rule, self.n_jobs)
