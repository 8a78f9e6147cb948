"""What the L1 estimators share: their options, and the two ways to get alpha."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from sparsewise._checks import (
    FeatureGroupsLike,
    SignsLike,
    TableLike,
    TargetLike,
    as_flag,
    as_number,
)
from sparsewise.data.checks import as_offset, as_signs
from sparsewise.data.dataset import Dataset
from sparsewise.estimators.base import SparseLinearModel
from sparsewise.estimators.tuning import TunedModel
from sparsewise.losses.base import Loss
from sparsewise.losses.catalogue import Logistic, NamedLoss, implementation
from sparsewise.path.chosen_alphas import as_alphas
from sparsewise.path.empty_columns import Occupied
from sparsewise.path.fits import Fits
from sparsewise.path.multinomial import MultinomialGrid
from sparsewise.path.options import Options, check_options
from sparsewise.path.pilot import fitted_to
from sparsewise.path.result import Path
from sparsewise.path.tasks import LabelPaths, Paths, Task
from sparsewise.path.tracing import with_own_rows
from sparsewise.selection.path_search import PathSearch, best_of
from sparsewise.selection.pruning import check_prunable
from sparsewise.selection.runner import sharing_cores
from sparsewise.selection.search import Search, search_on

LossLike: TypeAlias = str | NamedLoss | Loss

ESTIMATORS = {
    "regression": "L1Regressor",
    "classification": "L1Classifier",
    "survival": "L1Survival",
    "ordinal": "L1Classifier",
    "proportion": "L1Regressor",
}


class L1Model(SparseLinearModel):
    alpha: float
    loss: LossLike
    penalty_factor: ArrayLike | None
    l2: float
    positive: bool
    signs: SignsLike
    fit_intercept: bool
    standardize: bool
    alpha_min_ratio: float | None
    max_features: int | None
    relax: bool
    l1_ratio: float | Sequence[float]
    feature_groups: FeatureGroupsLike
    group_ratio: float

    _keeps_bytes = True
    _purpose: str  # a key of ESTIMATORS
    _row_inputs: tuple[str, ...] = ()  # which of "offset" and "exposure" `fit` was given

    def _set_coefficients(self, coef: np.ndarray, intercept: np.ndarray) -> None:
        self.coef_ = coef
        self.intercept_ = intercept

    def _check_options(self) -> Options:
        """To be called once the columns are known. Of a list of `l1_ratio`, it has the least."""
        self._check_loss()
        as_flag(self.relax, "relax")
        self._check_ratio()
        signs = as_signs(self.signs, self.n_features_in_, self._column_names)
        return check_options(
            self.loss,
            factors=self._check_factors(self.penalty_factor),
            l2=self.l2,
            positive=self.positive,
            signs=signs if self.encoder_ is None else signs[self.encoder_.encoding_.owners],
            fit_intercept=self.fit_intercept,
            standardize=self.standardize,
            groups=self._check_feature_groups(self.feature_groups),
            group_ratio=self.group_ratio,
            l1_ratio=min(self._l1_ratios()),
        )

    def _check_loss(self) -> Loss:
        loss = implementation(self.loss)
        if ESTIMATORS[loss.task] != ESTIMATORS[self._purpose]:
            raise ValueError(
                f"loss={self.loss!r} is for {loss.task}; use it with {ESTIMATORS[loss.task]}."
            )
        return loss

    def _l1_ratios(self) -> list[float]:
        return [as_number(self.l1_ratio, "l1_ratio", high=1.0)]

    def _check_rows(
        self,
        X: TableLike,
        y: TargetLike,
        *,
        sample_weight: ArrayLike | None,
        groups: ArrayLike | None = None,
        offset: ArrayLike | None,
        exposure: ArrayLike | None = None,
    ) -> Dataset:
        self._check_loss().check_inputs(exposure, None)
        data = self._check_data(X, y, sample_weight, groups)
        if offset is not None and (many := self._many_responses(data)):
            raise ValueError(
                f"offset is added to the score of the second of two classes, but y has {many}. "
                "Put it in X, with a penalty_factor of 0."
            )
        self._row_inputs = names_given(offset, exposure)
        return replace(data, offset=as_offset(offset, exposure, len(data.y)))

    def _with_offset(
        self, predictor: np.ndarray, offset: ArrayLike | None, exposure: ArrayLike | None = None
    ) -> np.ndarray:
        """An exposure may stand in for an offset, and the reverse."""
        given = names_given(offset, exposure)
        if len(given) < len(self._row_inputs):
            name = next(name for name in self._row_inputs if name not in given)
            raise ValueError(
                f"The model was fitted with {name}, so it needs {name} for new rows too: one for "
                f"each, or {name}={int(name == 'exposure')} to do without."
            )
        if not given:
            return predictor
        implementation(self.loss_).check_inputs(exposure, None)
        if exposure is not None and not self._row_inputs:
            raise ValueError("The model was fitted without exposure; leave it out, or fit again.")
        if predictor.ndim > 1 and predictor.shape[1] > 1:
            raise ValueError("offset needs a model of two classes; leave it out.")
        return (predictor.T + as_offset(offset, exposure, len(predictor))).T

    def _check_ratio(self) -> float | None:
        ratio = self.alpha_min_ratio
        return None if ratio is None else as_number(ratio, "alpha_min_ratio", high=1.0)

    def _task(self, data: Dataset) -> Task:
        options = fitted_to(data, self.loss, self._check_options())
        if options.signs is not None and (many := self._many_responses(data)):
            raise ValueError(f"signs needs two classes, but y has {many}; leave it out.")
        if len(data.labels) and data.y.ndim > 1:
            return LabelPaths(options)
        joint = len(data.labels) > 2 and options.loss == Logistic()
        return (MultinomialGrid if joint else Paths)(options)

    def _fit_at_alpha(self, task: Task, data: Any) -> None:
        alpha = as_number(self.alpha, "alpha")
        ratio = self._check_ratio() or 0.0
        occupied = Occupied.of(data, task.options) if isinstance(data, Dataset) else None
        if occupied:
            data, options = occupied.narrow()
            task = replace(task, options=options)
        fit = task.fit(data, alpha, ratio, self.max_features)
        self._set_fit(task, data, fit, relax=self.relax)
        if occupied:
            self.coef_ = occupied.widen_coef(self.coef_)

    def _set_fit(self, task: Task, data: Any, fit: Fits, *, relax: bool) -> None:
        self.loss_ = task.options.loss
        self.alpha_ = float(fit.alphas[0])
        if relax:
            fit = task.relax(data, fit)
        self._set_coefficients(*fit.model(0))

    def _fixed_loss(self) -> dict[str, Any]:
        """Huber's delta is not to be worked out again."""
        return {"loss": self.loss_} if self.loss == "huber" else {}

    def _repeated(self) -> SparseLinearModel:
        return clone(self).set_params(**self._fixed_loss())

    def _many_responses(self, data: Dataset) -> str:
        """Their number in words, or nothing if one row of coefficients serves."""
        count = len(data.labels)
        if count and data.y.ndim > 1:
            return f"{count} labels"
        return str(count) if count > 2 and implementation(self.loss).for_classes else ""


def names_given(offset: object, exposure: object) -> tuple[str, ...]:
    inputs = {"offset": offset, "exposure": exposure}
    return tuple(name for name, values in inputs.items() if values is not None)


class TunedL1Model(TunedModel, L1Model):
    alphas: int | ArrayLike | None
    prune: bool

    # Set it before `fit`, to a code for each variable. Those of one code are then pruned as a
    # whole, though the penalty stays the plain lasso's.
    _units: np.ndarray
    _refits: Fits | None  # the pruned candidates of the last fit

    def _check_options(self) -> Options:
        options = super()._check_options()
        if as_flag(self.prune, "prune"):
            check_prunable(self.loss)
        return options

    def _l1_ratios(self) -> list[float]:
        if not np.ndim(self.l1_ratio):
            return super()._l1_ratios()
        ratios = list(cast(Sequence[float], self.l1_ratio))
        if not ratios:
            raise ValueError("l1_ratio is an empty list; give one value or more.")
        return [as_number(ratio, "l1_ratio", high=1.0) for ratio in ratios]

    def _tune(self, data: Dataset, seed: int | None, sample_weight: ArrayLike | None) -> list[Path]:
        task = self._task(data)
        if self.prune and (many := self._many_responses(data)):
            raise ValueError(
                f"prune=True needs two classes, but y has {many}. Leave it out, or use "
                "NonoverlapClassifierCV, which shortens its lists."
            )
        search = self._search(data, task.loss, task.options.loss, seed, sample_weight)
        # A user's own scorer may read any column.
        occupied = None if callable(self.scoring) else Occupied.of(data, task.options)
        if not occupied:
            return self._run(task, data, search)
        rows, options = occupied.narrow()
        search = search_on(search, occupied.columns, data.X.shape[1])
        paths = self._run(replace(task, options=options), rows, search, columns=occupied.columns)
        self.coef_ = occupied.widen_coef(self.coef_)
        if (refits := self._refits) is not None:
            self._refits = refits._replace(coefs=list(map(occupied.widen_rows, refits.coefs)))
        return [with_own_rows(occupied.widen_path(path)) for path in paths]

    def _run(
        self,
        task: Task,
        data: Any,
        search: Search,
        strategy: type[PathSearch] = PathSearch,
        columns: np.ndarray | slice = slice(None),
    ) -> list[Path]:
        """Take the model that the search chooses, and return the paths on all rows.

        `columns` says which of the variables `data` has.
        """
        units = self._units[columns] if hasattr(self, "_units") else None
        depth = self._check_ratio()
        alphas = as_alphas(self.alphas)
        ratios = self._l1_ratios()
        tasks = [replace(task, options=replace(task.options, l1_ratio=ratio)) for ratio in ratios]
        make_search = partial(
            strategy,
            relax=self.relax,
            prune=self.prune,
            units=units,
            max_features=self.max_features,
        )
        with sharing_cores(search.n_jobs):
            choices = [make_search(each, data, search).run(depth, alphas) for each in tasks]
        found, best = best_of(choices, ratios) if np.ndim(self.l1_ratio) else (choices[0], 0)
        self.cv_results_ = found.results
        self.best_index_ = found.best_index
        self.l1_ratio_ = ratios[best]
        self.pruned_ = found.is_pruned
        self._refits = found.refits
        self._set_fit(tasks[best], data, found.fit, relax=self.relax and not self.pruned_)
        return list(map(with_own_rows, found.paths))

    def _best_params(self) -> dict[str, Any]:
        chosen = {"alpha": self.alpha_, "l1_ratio": self.l1_ratio_, "alpha_min_ratio": None}
        # The nearest that one fit comes to a pruned refit is a relaxed lasso of the same size.
        return chosen | {"relax": self.relax or self.pruned_} | self._fixed_loss()
