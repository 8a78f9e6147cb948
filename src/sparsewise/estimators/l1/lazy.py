"""How the L1 regressors and classifiers hand Dask data to `distributed`, which imports Dask."""

from collections.abc import Callable
from copy import copy
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.utils.validation import check_is_fitted, validate_data

from sparsewise._checks import TableLike, as_number
from sparsewise.data.checks import is_dask
from sparsewise.data.dataset import Dataset
from sparsewise.data.frames import is_frame
from sparsewise.data.header import check_header
from sparsewise.data.lazy import Block, DaskData, header_of
from sparsewise.data.moments import Moments
from sparsewise.estimators.l1.base import L1Model, TunedL1Model, names_given
from sparsewise.path.chosen_alphas import as_alphas
from sparsewise.path.options import Options
from sparsewise.path.result import Path
from sparsewise.path.tasks import Task
from sparsewise.selection.search import Search

if TYPE_CHECKING:
    from sparsewise.distributed.on_dask import Problem
    from sparsewise.distributed.rows import Vector


class LazyModel(L1Model):
    """`inputs` are the offset and exposure, by name.

    `finish` names the method that turns the linear predictor into predictions.
    """

    classes_: Any
    thresholds_: np.ndarray | None

    def _check_dask_header(self, X: DaskData, *, reset: bool) -> None:
        header = header_of(X)
        if is_frame(header):
            check_header(self, header, reset=reset)
        else:
            validate_data(self, header, reset=reset, skip_check_array=True)

    def _dask_options(
        self, X: DaskData, offset: "Vector | None", exposure: "Vector | None" = None
    ) -> Options:
        """Check the options before any pass over the data."""
        from sparsewise.distributed.on_dask import check_request

        self._check_loss()
        check_request(
            X,
            self.loss,
            signs=self.signs,
            max_features=self.max_features,
            offset=offset,
            exposure=exposure,
        )
        self._check_dask_header(X, reset=True)
        self.encoder_ = None
        self._row_inputs = names_given(offset, exposure)
        return self._check_options()

    def _dask_problem(
        self, X: DaskData, y: "Vector", options: Options, **vectors: "Vector | None"
    ) -> "Problem":
        from sparsewise.distributed.on_dask import Problem

        names = None if self._column_names is None else tuple(self._column_names)
        class_weight = getattr(self, "class_weight", None)
        problem = Problem(
            X, y, self.loss, options, names, class_weight=class_weight, label_of=None, **vectors
        )
        if problem.labels is not None:
            self.classes_ = problem.labels
            self.multilabel_ = False
            self.thresholds_ = None
        return problem

    def _fit_on_dask(
        self, X: DaskData, y: "Vector", sample_weight: "Vector | None", **inputs: "Vector | None"
    ) -> None:
        options = self._dask_options(X, **inputs)
        as_number(self.alpha, "alpha")
        problem = self._dask_problem(X, y, options, sample_weight=sample_weight, **inputs)
        self._fit_at_alpha(*problem.reduced())

    def _predicted(
        self, finish: str, X: TableLike, **inputs: "Vector | None"
    ) -> np.ndarray | DaskData:
        """The predictions, which for Dask data are lazy."""
        if not is_dask(X):
            return getattr(self, finish)(self._with_offset(self._linear_predictor(X), **inputs))
        from sparsewise.distributed.predictions import predict_lazily

        predict, empty = self._for_workers(finish, X, inputs)
        return predict_lazily(X, predict, empty, inputs)

    def _scored_on_dask(
        self,
        finish: str,
        X: DaskData,
        y: "Vector",
        sample_weight: "Vector | None",
        **inputs: "Vector | None",
    ) -> Moments:
        from sparsewise.distributed.predictions import moments_of_predictions

        predict, _ = self._for_workers(finish, X, inputs)
        for_classes = self._purpose == "classification"
        return moments_of_predictions(
            X, y, predict, sample_weight=sample_weight, inputs=inputs, for_classes=for_classes
        )

    def _for_workers(
        self, finish: str, X: DaskData, inputs: dict[str, "Vector | None"]
    ) -> tuple[Callable[..., np.ndarray], np.ndarray]:
        """A function of one partition, and what it gives for no rows."""
        check_is_fitted(self)
        self._check_dask_header(X, reset=False)
        ones = {name: None if values is None else 1.0 for name, values in inputs.items()}
        one_row = self._with_offset(np.zeros((1, *np.shape(self.intercept_))), **ones)
        model = copy(self)
        model.__dict__.update(coef_=self.coef_.copy(), path_=None, cv_results_=None)
        predict = partial(_predict, model, finish, **dict.fromkeys(inputs))
        return predict, getattr(self, finish)(one_row)[:0]


def _predict(model: LazyModel, finish: str, X: Block, **inputs: np.ndarray | None) -> np.ndarray:
    return model._predicted(finish, X, **inputs)


class TunedLazyModel(LazyModel, TunedL1Model):
    def _tune_on_dask(
        self,
        X: DaskData,
        y: "Vector",
        sample_weight: "Vector | None",
        groups: "Vector | None",
        seed: int | None,
        **inputs: "Vector | None",
    ) -> list[Path]:
        from sparsewise.distributed.on_dask import check_tuning

        def in_memory(task: Task, table: Dataset) -> Search:
            return self._search(table, task.loss, task.options.loss, seed, sample_weight)

        options = self._dask_options(X, **inputs)
        rule = self._check_rule()
        as_alphas(self.alphas)
        if rule == "ebic":
            groups = None
        else:
            check_tuning(options, self.cv, self.scoring, grouped=groups is not None)
        problem = self._dask_problem(
            X, y, options, sample_weight=sample_weight, groups=groups, **inputs
        )
        tuning = problem.tuning(
            cv=self.cv,
            seed=seed,
            scoring=self.scoring,
            rule=rule,
            n_jobs=self.n_jobs,
            in_memory=in_memory,
        )
        return self._run(*tuning)
