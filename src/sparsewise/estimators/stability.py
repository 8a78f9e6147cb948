"""Stability selection: how often each variable is selected from half of the rows."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn import config_context
from sklearn.base import MetaEstimatorMixin, clone, is_classifier
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags, _safe_indexing, get_tags, indexable
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from sparsewise._checks import Names, as_count, as_number, as_seed
from sparsewise.data.annotated import from_obs, is_annotated
from sparsewise.data.checks import as_groups, as_matrix, as_offset, as_weights, check_in_memory
from sparsewise.data.dataset import Dataset
from sparsewise.data.frames import as_pandas, is_frame, take_columns
from sparsewise.data.header import check_header
from sparsewise.data.responses import as_outputs, encode_labels
from sparsewise.data.survival import as_strata, as_survival
from sparsewise.estimators.base import SparseLinearModel
from sparsewise.estimators.l1.survival import L1Survival, L1SurvivalCV
from sparsewise.estimators.nonoverlap.components import ComponentsModel
from sparsewise.estimators.nonoverlap.dictionary import NonoverlapDictionary
from sparsewise.estimators.nonoverlap.metric import NonoverlapMetric
from sparsewise.estimators.pipelines import prepare, take_apart
from sparsewise.inference.half_samples import Halves
from sparsewise.inference.stability import HalfSampleFit, false_selection_bound, most_per_response
from sparsewise.losses.catalogue import implementation
from sparsewise.selection.runner import run_folds
from sparsewise.terms.encoding import Encoded


class StabilitySelector(SelectorMixin, MetaEstimatorMixin, SparseLinearModel):
    """Keep the variables that a model selects again and again from random halves of the rows.

    The halves come in complementary pairs. If a half selects q of p variables on average, the
    expected number of irrelevant ones among those kept is at most

        q^2 / ((2 threshold - 1) p)

    provided that all irrelevant variables are equally likely to be selected, and on average no
    more likely than the relevant ones (Meinshausen and Bühlmann, 2010). Without those conditions,
    it bounds the number kept whose chance of selection is at most q / p (Shah and Samworth, 2013).
    Rows, or else groups, must be independent.

    Parameters
    ----------
    estimator : any sparsewise estimator, or a Pipeline that ends in one
        A cross-validated one is tuned once, on all rows, and each half is fitted at those
        strengths. A pipeline's earlier steps are refitted on each half, and must keep the columns.
    n_subsamples : int, default=100
        The number of halves, rounded up to be even.
    threshold : float, default=0.75
        The least frequency of a variable that is kept: above 0.5, and at most 1. Changing it with
        `set_params` needs no new fit.
    max_false_selections : float, optional
        Hold `false_selections_` to this, by counting only the largest coefficients of each half,
        per standard deviation of their columns.
    n_jobs : int, optional
        How many halves to fit at once; -1 for one on each core.
    random_state : int, RandomState, Generator or None, default=None
        Draws the halves. None acts as 0.

    Attributes
    ----------
    frequencies_ : ndarray, shaped like the model's `support_`
        The share of halves that select each variable, for each class, output or component. A
        half's components are matched to those of `estimator_`, one to one, by their cosines.
    support_ : where `frequencies_` reaches `threshold`. `transform` keeps any column in it.
    selected_ : the names of those columns, in the form of the model's own `selected_`.
    false_selections_ : float
        The bound above, summed over classes or outputs. For components it counts each variable
        once. Unpenalized and constant columns count towards neither q nor p.
    estimator_ : the sparsewise model, fitted on all rows.
    feature_importances_ : each column's highest frequency, or 0 if it is not kept.
    """

    def __init__(
        self,
        estimator: Any,
        *,
        n_subsamples: int = 100,
        threshold: float = 0.75,
        max_false_selections: float | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.n_subsamples = n_subsamples
        self.threshold = threshold
        self.max_false_selections = max_false_selections
        self.n_jobs = n_jobs
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags, (steps, model) = super().__sklearn_tags__(), self._take_apart()
        tags.target_tags.required = get_tags(model).target_tags.required
        tags.input_tags.allow_nan = steps is not None and get_tags(steps[0]).input_tags.allow_nan
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        groups: Any = None,
        *,
        offset: Any = None,
        exposure: Any = None,
        strata: Any = None,
    ) -> Self:
        """Fit to all rows and then to the halves, which keep `groups` whole.

        `offset`, `exposure` and `strata` are for a model that takes them.
        """
        count = as_count(self.n_subsamples, "n_subsamples", low=2)
        (steps, model), seed = self._take_apart(), as_seed(self.random_state)
        threshold, limit = self._check_threshold(), self.max_false_selections
        limit = None if limit is None else as_number(limit, "max_false_selections")
        y, sample_weight, groups = from_obs(X, y=y, sample_weight=sample_weight, groups=groups)
        encoded = X if isinstance(X, Encoded) else None
        X = self._check_rows(encoded.X if encoded else X)
        Z = encoded or prepare(steps, X, None if isinstance(model, NonoverlapDictionary) else y)
        data = _responses_of(model, y, as_weights(sample_weight, X.shape[0]))
        codes, n_rows = _balanced_codes(model, data), len(data.y)
        halves = Halves(data.weights, codes, as_groups(groups, n_rows), seed, count + count % 2)
        inputs = {"offset": offset, "exposure": exposure, "strata": strata}
        inputs["sample_weight"] = sample_weight
        self.estimator_ = fitted = _fit_on_all_rows(model, Z, y, groups, inputs)
        offset, strata = as_offset(offset, exposure, n_rows), as_strata(strata, n_rows)[0]
        data = replace(data, offset=offset, strata=strata)
        data, template = _with_variables(data, fitted.encoder_, Z), _template(fitted)
        coef, scales = np.atleast_2d(fitted.coef_), _competing_scales(template, data)
        has_components = isinstance(fitted, ComponentsModel)
        responses = 1 if has_components else len(coef)
        most = None if limit is None else most_per_response(limit, threshold, scales, responses)
        subsample = partial(_subsample, data, fitted.encoder_, steps, None if steps is None else X)
        work = HalfSampleFit(
            template,
            coef,
            getattr(fitted, "classes_", None),
            subsample,
            sample_weight is not None,
            has_components,
            scales,
            most,
            implementation(getattr(fitted, "loss_", "squared")),
        )
        positions, sizes = zip(*run_folds(work, halves, self.n_jobs, "subsamples"), strict=True)
        hits = np.bincount(np.concatenate(positions), minlength=coef.size)
        self.frequencies_ = hits.reshape(fitted.coef_.shape) / len(halves)
        self._mean_sizes = np.mean(sizes, axis=0)
        self._n_competing = int(np.count_nonzero(scales))
        return self

    def transform(self, X: Any) -> Any:
        """The columns that are kept: as an array, or as a frame if the model's had text or gaps."""
        check_is_fitted(self)
        if is_annotated(X):
            return self._check_numbers(X, reset=False)[:, self.get_support(indices=True)]
        if not is_frame(X):
            return super().transform(X)
        frame = self._check_frame(X)
        if self._has_indicators or (self.encoder_ is not None and self.encoder_.n_missing_):
            return take_columns(X, np.flatnonzero(self.get_support()).tolist())
        if hasattr(self, "feature_names_in_") and hasattr(X, "iloc"):
            X = frame.set_axis(self.feature_names_in_, axis=1)  # as text, for scikit-learn
        with config_context(assume_finite=True):  # gaps are for the next step to fill
            return super().transform(X)

    @property
    def encoder_(self) -> Any:  # type: ignore[override]
        """That of `estimator_`."""
        return self.estimator_.encoder_

    @property
    def support_(self) -> np.ndarray:
        """Which frequencies reach the threshold."""
        check_is_fitted(self)
        return self.frequencies_ >= self._check_threshold()

    @property
    def false_selections_(self) -> float:
        """The bound on the expected number of false selections."""
        check_is_fitted(self)
        return false_selection_bound(self._mean_sizes, self._n_competing, self._check_threshold())

    @property
    def feature_importances_(self) -> np.ndarray:
        """What `SelectFromModel` reads."""
        by_variable = np.atleast_2d(self.support_ * self.frequencies_).max(axis=0)
        if self.encoder_ is None:
            return by_variable
        by_column = np.zeros(self.n_features_in_)
        np.maximum.at(by_column, self.encoder_.encoding_.owners, by_variable)
        return by_column

    def _responses(self) -> list[Any] | None:
        return self.estimator_._responses()

    @property
    def _column_names(self) -> Names:
        return getattr(self, "feature_names_in_", self.estimator_._column_names)

    def _get_support_mask(self) -> np.ndarray:
        return self.feature_importances_ > 0

    def _check_threshold(self) -> float:
        threshold = as_number(self.threshold, "threshold", high=1.0)
        if threshold <= 0.5:
            raise ValueError(
                f"threshold must be above 0.5 for the bound to hold, not {threshold:g}. "
                "For a longer list, read frequencies_."
            )
        return threshold

    def _take_apart(self) -> tuple[Any, Any]:
        steps, model = take_apart(self.estimator)
        if not isinstance(model, SparseLinearModel) or isinstance(model, StabilitySelector):
            raise ValueError(
                "estimator must be a sparsewise model, such as L1RegressorCV(), or a Pipeline that "
                f"ends in one, not {self.estimator!r}."
            )
        return steps, model

    def _check_rows(self, X: Any) -> Any:
        check_in_memory(X, "X")
        if not is_frame(X):
            return indexable(self._check_numbers(X, reset=True))[0]
        check_header(self, frame := as_pandas(X), reset=True)
        return frame  # a pipeline may need it, and the model checks its values


def _fit_on_all_rows(model: Any, X: Any, y: Any, groups: Any, inputs: dict[str, Any]) -> Any:
    given = {name: values for name, values in inputs.items() if values is not None}
    for name in given:
        if not has_fit_parameter(model, name):
            raise ValueError(f"{type(model).__name__} takes no {name}; leave it out.")
    extra = {"groups": groups} if has_fit_parameter(model, "groups") else {}
    return clone(model).fit(X, y, **given, **extra)


def _responses_of(model: Any, y: Any, weights: np.ndarray) -> Dataset:
    """The rows, as yet without X. Only classes have labels."""
    if isinstance(model, NonoverlapDictionary):
        return Dataset(None, np.zeros(len(weights)), weights)
    if is_classifier(model) or isinstance(model, NonoverlapMetric):
        labels, codes = encode_labels(y, len(weights))
        return Dataset(None, codes, weights, labels=labels)
    if isinstance(model, L1Survival | L1SurvivalCV):
        return Dataset(None, as_survival(y, weights), weights)
    outputs = as_outputs(y, len(weights))[0]
    return Dataset(None, outputs[:, 0] if outputs.shape[1:] == (1,) else outputs, weights)


def _balanced_codes(model: Any, data: Dataset) -> np.ndarray:
    """What the halves share out: the classes, or the events."""
    if isinstance(model, L1Survival | L1SurvivalCV):
        return data.y[:, -1].astype(int)
    return data.y if len(data.labels) else np.zeros(len(data.y), int)


def _with_variables(data: Dataset, encoder: Any, Z: Any) -> Dataset:
    """Every half has the variables of all rows. A level that it lacks is a column of zeros."""
    if isinstance(Z, Encoded):
        return replace(data, X=indexable(Z.X)[0], gaps=Z.gaps)
    if encoder is None:
        return replace(data, X=indexable(as_matrix(Z)[0])[0], gaps=None)
    X, gaps, *_ = encoder.encoding_.encode(as_pandas(Z))
    return replace(data, X=X, gaps=gaps)


def _subsample(data: Dataset, encoder: Any, steps: Any, X: Any, rows: np.ndarray) -> Dataset:
    """Some rows, prepared and filled as if there were no others."""
    if steps is not None:
        data = data.take(rows)
        y = data.labels[data.y] if len(data.labels) else data.y
        data = _with_variables(data, encoder, prepare(steps, _safe_indexing(X, rows), y))
        rows = np.arange(len(rows))
    return data.split(rows, rows[:1])[0]


def _template(fitted: Any) -> Any:
    """A quiet estimator that repeats the fit on the variables of any half."""
    template = fitted._repeated()
    settings = template.get_params()
    changes: dict[str, Any] = {"verbose": False} if "verbose" in settings else {}
    if settings.get("penalty_factor") is not None:
        changes["penalty_factor"] = fitted._check_factors(fitted.penalty_factor)
    if settings.get("feature_groups") is not None:
        changes["feature_groups"] = fitted._check_feature_groups(fitted.feature_groups)
    if isinstance(given := settings.get("class_weight"), Mapping):
        # Complete, so that it is accepted by a half that lacks a class.
        changes["class_weight"] = dict.fromkeys(fitted.classes_.tolist(), 1) | dict(given)
    return template.set_params(**changes)


def _competing_scales(model: Any, data: Dataset) -> np.ndarray:
    """The spread of each variable, or 0 if it is constant or free of the penalty."""
    if isinstance(model, NonoverlapDictionary):  # whose atoms are in the units of X already
        return np.sign(data.design(centre=False, standardize=False).norms)
    centre = getattr(model, "fit_intercept", True) or isinstance(model, L1Survival)
    norms = data.design(centre=centre, standardize=False).norms
    factors = getattr(model, "penalty_factor", None)
    return norms if factors is None else norms * (factors > 0)
