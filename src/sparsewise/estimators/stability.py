"""Stability selection: how often each variable is selected from half of the rows."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, _safe_indexing, get_tags, indexable
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from sparsewise._checks import (
    Matrix,
    RandomStateLike,
    TableLike,
    TargetLike,
    as_count,
    as_number,
    as_seed,
)
from sparsewise.data.annotated import from_obs
from sparsewise.data.checks import as_groups, as_matrix, as_offset, as_weights, check_in_memory
from sparsewise.data.dataset import Dataset
from sparsewise.data.frames import as_pandas, is_frame
from sparsewise.data.header import check_header
from sparsewise.data.survival import as_strata
from sparsewise.estimators.base import SparseLinearModel
from sparsewise.estimators.nonoverlap.base import ComponentsModel
from sparsewise.estimators.selector import Selector
from sparsewise.inference.stability import (
    HalfSampleFit,
    Halves,
    false_selection_bound,
    most_per_response,
)
from sparsewise.losses.catalogue import implementation
from sparsewise.selection.runner import run_folds
from sparsewise.terms.encoder import TableEncoder
from sparsewise.terms.encoding import Encoded


class StabilitySelector(Selector):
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
    estimator : estimator
        A sparsewise estimator other than `MarkerPanel`, or a Pipeline that ends in one.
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
    frequencies_ : ndarray of the shape of the model's coefficients
        The share of halves that select each variable, for each class, output or component. A
        half's components are matched to those of `estimator_`, one to one, by their cosines.
    support_ : ndarray of bool
        Where `frequencies_` reaches `threshold`. `transform` keeps any column in it.
    selected_ : list of str, or dict of such lists
        The names of those columns; by class, output or component if the model has several.
    false_selections_ : float
        The bound above, summed over classes or outputs. For components it counts each variable
        once. Unpenalized and constant columns count towards neither q nor p.
    estimator_ : estimator
        The sparsewise model, fitted on all rows.
    feature_importances_ : ndarray of shape (columns,)
        Each column's highest frequency, or 0 if it is not kept.

    Examples
    --------
    Only the first three of 100 columns matter:

    >>> import numpy as np
    >>> import sparsewise as sw
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(100, 100))
    >>> y = X[:, :3] @ [2, -2, 1] + rng.normal(size=100)
    >>> selector = sw.StabilitySelector(sw.L1RegressorCV(), max_false_selections=1).fit(X, y)
    >>> selector.selected_
    ['x0', 'x1', 'x2']
    >>> selector.transform(X).shape
    (100, 3)
    """

    def __init__(
        self,
        estimator: BaseEstimator,
        *,
        n_subsamples: int = 100,
        threshold: float = 0.75,
        max_false_selections: float | None = None,
        n_jobs: int | None = None,
        random_state: RandomStateLike = None,
    ) -> None:
        self.estimator = estimator
        self.n_subsamples = n_subsamples
        self.threshold = threshold
        self.max_false_selections = max_false_selections
        self.n_jobs = n_jobs
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        steps, model = self._take_apart()
        tags.target_tags.required = get_tags(model).target_tags.required
        tags.input_tags.allow_nan = steps is not None and get_tags(steps[0]).input_tags.allow_nan
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def fit(
        self,
        X: TableLike,
        y: TargetLike | None = None,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
        exposure: ArrayLike | None = None,
        strata: ArrayLike | None = None,
    ) -> Self:
        """Fit the model to all rows, and then to each half.

        Parameters
        ----------
        X : array, sparse matrix, data frame or AnnData of shape (rows, columns)
            A frame may have text, categories and gaps, which are encoded and filled.
        y : array or data frame, optional
            The target, in the form that the model takes.
        sample_weight : array of shape (rows,), optional
            How much each row counts. Only the ratios matter.
        groups : array of shape (rows,), optional
            Rows with one label, such as a patient's, stay in one half and in one fold.
        offset, exposure, strata : array of shape (rows,), optional
            Passed on to a model that takes them.

        Returns
        -------
        self
            The fitted estimator.
        """
        count = as_count(self.n_subsamples, "n_subsamples", low=2)
        steps, model = self._take_apart()
        seed = as_seed(self.random_state)
        threshold = self._check_threshold()
        limit = self.max_false_selections
        if limit is not None:
            limit = as_number(limit, "max_false_selections")

        y, sample_weight, groups = from_obs(X, y=y, sample_weight=sample_weight, groups=groups)
        if isinstance(X, Encoded):  # by `analyze`
            rows = self._check_rows(X.X)
            prepared = X
        else:
            rows = self._check_rows(X)
            prepared = _prepare(steps, rows, y if get_tags(model).target_tags.required else None)
        n_rows = rows.shape[0]
        data = model._outcomes(y, as_weights(sample_weight, n_rows))
        halves = Halves(
            weights=data.weights,
            codes=model._kinds_of_rows(data),
            groups=as_groups(groups, n_rows),
            seed=seed,
            count=count + count % 2,
        )

        inputs = {
            "offset": offset,
            "exposure": exposure,
            "strata": strata,
            "sample_weight": sample_weight,
        }
        fitted = _fit_on_all_rows(model, prepared, y, groups, inputs)
        self.estimator_ = fitted
        data = replace(
            data, offset=as_offset(offset, exposure, n_rows), strata=as_strata(strata, n_rows)[0]
        )
        data = _with_variables(data, fitted.encoder_, prepared)

        template = _template(fitted)
        coef = np.atleast_2d(fitted.coef_)
        scales = _competing_scales(template, data)
        has_components = isinstance(fitted, ComponentsModel)
        responses = 1 if has_components else len(coef)
        most = None if limit is None else most_per_response(limit, threshold, scales, responses)
        unprepared = None if steps is None else rows  # so that workers are not sent X twice
        work = HalfSampleFit(
            template=template,
            reference=coef,
            classes=getattr(fitted, "classes_", None),
            subsample=partial(_subsample, data, fitted.encoder_, steps, unprepared),
            weighted=sample_weight is not None,
            has_components=has_components,
            scales=scales,
            most=most,
            loss=implementation(getattr(fitted, "loss_", "squared")),
        )
        positions, sizes = zip(*run_folds(work, halves, self.n_jobs, "subsamples"), strict=True)
        hits = np.bincount(np.concatenate(positions), minlength=coef.size)
        self.frequencies_ = hits.reshape(fitted.coef_.shape) / len(halves)
        self._mean_sizes = np.mean(sizes, axis=0)
        self._n_competing = int(np.count_nonzero(scales))
        return self

    @property
    def _keeps_frames(self) -> bool:
        return self._has_indicators or bool(self.encoder_ is not None and self.encoder_.n_missing_)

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
        """Each column's highest frequency, or 0 if it is not kept. `SelectFromModel` reads it."""
        by_variable = np.atleast_2d(self.support_ * self.frequencies_).max(axis=0)
        if self.encoder_ is None:
            return by_variable
        by_column = np.zeros(self.n_features_in_)
        np.maximum.at(by_column, self.encoder_.encoding_.owners, by_variable)
        return by_column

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

    def _take_apart(self) -> tuple[Pipeline | None, SparseLinearModel]:
        """A pipeline's earlier steps, or None, and its last."""
        steps = []
        model = self.estimator
        while isinstance(model, Pipeline):
            steps += [step for _, step in model.steps[:-1] if step not in (None, "passthrough")]
            model = model[-1]
        if not isinstance(model, SparseLinearModel) or isinstance(model, Selector):
            raise ValueError(
                "estimator must be a sparsewise model, such as L1RegressorCV(), or a Pipeline that "
                f"ends in one, not {self.estimator!r}."
            )
        if type(model)._repeated is SparseLinearModel._repeated:
            raise ValueError(
                f"A {type(model).__name__} cannot be repeated on halves of the rows. Give a "
                "penalized model, such as NonoverlapClassifierCV()."
            )
        if not steps:
            return None, model
        return Pipeline([(str(k), step) for k, step in enumerate(steps)]), model

    def _check_rows(self, X: TableLike) -> Matrix:
        check_in_memory(X, "X")
        if not is_frame(X):
            return indexable(self._check_numbers(X, reset=True))[0]
        frame = as_pandas(X)
        check_header(self, frame, reset=True)
        return frame  # a pipeline may need it, and the model checks its values


def _prepare(steps: Pipeline | None, X: Matrix, y: TargetLike | None) -> Matrix:
    """X after a fresh fit of a pipeline's earlier steps, which must keep its columns."""
    if steps is None:
        return X
    steps = clone(steps)
    Z = steps.fit_transform(X, y)
    kept = Z.shape[1] == X.shape[1]
    if kept and all(hasattr(step, "get_feature_names_out") for _, step in steps.steps):
        names = getattr(steps, "feature_names_in_", [f"x{j}" for j in range(X.shape[1])])
        kept = list(steps.get_feature_names_out()) == list(names)
    if not kept:
        raise ValueError(
            "The pipeline's earlier steps must keep every column under its name and in its place. "
            "Give an imputer keep_empty_features=True, and put any step that drops, adds or mixes "
            "columns before the StabilitySelector."
        )
    return Z


def _fit_on_all_rows(
    model: SparseLinearModel,
    X: TableLike,
    y: TargetLike | None,
    groups: ArrayLike | None,
    inputs: Mapping[str, ArrayLike | None],
) -> SparseLinearModel:
    given = {name: values for name, values in inputs.items() if values is not None}
    for name in given:
        if not has_fit_parameter(model, name):
            raise ValueError(f"{type(model).__name__} takes no {name}; leave it out.")
    extra = {"groups": groups} if has_fit_parameter(model, "groups") else {}
    return clone(model).fit(X, y, **given, **extra)


def _with_variables(data: Dataset, encoder: TableEncoder | None, Z: TableLike) -> Dataset:
    """Every half has the variables of all rows. A level that it lacks is a column of zeros."""
    if isinstance(Z, Encoded):
        return replace(data, X=indexable(Z.X)[0], gaps=Z.gaps)
    if encoder is None:
        return replace(data, X=indexable(as_matrix(Z)[0])[0], gaps=None)
    encoded = encoder.encoding_.encode(as_pandas(Z))
    return replace(data, X=encoded.X, gaps=encoded.gaps)


def _subsample(
    data: Dataset,
    encoder: TableEncoder | None,
    steps: Pipeline | None,
    X: TableLike | None,
    rows: np.ndarray,
) -> Dataset:
    """Some rows, prepared and filled as if there were no others."""
    if steps is not None:
        data = data.take(rows)
        y = data.labels[data.y] if len(data.labels) else data.y
        data = _with_variables(data, encoder, _prepare(steps, _safe_indexing(X, rows), y))
        rows = np.arange(len(rows))
    return data.split(rows, rows[:1])[0]


def _template(fitted: SparseLinearModel) -> SparseLinearModel:
    """A quiet estimator that repeats the fit on the variables of any half."""
    template = fitted._repeated()
    settings = template.get_params()
    changes: dict[str, Any] = {"verbose": False} if "verbose" in settings else {}
    if settings.get("penalty_factor") is not None:
        changes["penalty_factor"] = fitted._check_factors(fitted.penalty_factor)
    if settings.get("feature_groups") is not None:
        changes["feature_groups"] = fitted._check_feature_groups(fitted.feature_groups)
    class_weight = settings.get("class_weight")
    if isinstance(class_weight, Mapping):
        # Complete, so that it is accepted by a half that lacks a class.
        changes["class_weight"] = dict.fromkeys(fitted.classes_.tolist(), 1) | dict(class_weight)
    return template.set_params(**changes)


def _competing_scales(model: SparseLinearModel, data: Dataset) -> np.ndarray:
    """The spread of each variable, or 0 if it is constant or free of the penalty."""
    norms = model._coefficient_scales(data)
    factors = getattr(model, "penalty_factor", None)
    return norms if factors is None else norms * (factors > 0)
