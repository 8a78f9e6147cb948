"""Stability selection: how often each variable is selected from half of the rows."""

from typing import Any, Self

import numpy as np
from sklearn.base import MetaEstimatorMixin, clone, is_classifier
from sklearn.feature_selection import SelectorMixin
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags, indexable
from sklearn.utils.validation import check_is_fitted, has_fit_parameter, validate_data

from sparsewise._checks import Matrix, Names, as_count, as_number
from sparsewise.data.checks import as_matrix, as_weights, check_in_memory
from sparsewise.data.labels import encode_labels
from sparsewise.design import make_design
from sparsewise.estimators.base import SparseLinearModel
from sparsewise.estimators.nonoverlap.base import as_seed
from sparsewise.estimators.nonoverlap.components import ComponentsModel
from sparsewise.estimators.nonoverlap.dictionary import NonoverlapDictionary
from sparsewise.estimators.nonoverlap.metric import NonoverlapMetric
from sparsewise.estimators.stability_refit import Refit, prepare, settled
from sparsewise.inference.half_samples import Halves
from sparsewise.selection.folds import run_folds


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
        tags, (steps, model) = super().__sklearn_tags__(), _take_apart(self.estimator)
        tags.target_tags.required = get_tags(model).target_tags.required
        tags.input_tags.allow_nan = steps is not None and get_tags(steps[0]).input_tags.allow_nan
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit to all rows and then to the halves, which keep `groups` whole."""
        count = as_count(self.n_subsamples, "n_subsamples", low=2)
        count += count % 2
        refit = self._pose(X, y, sample_weight, groups)
        tasks = [(number,) for number in range(count)]
        positions, sizes = zip(
            *run_folds(refit, tasks, self.n_jobs, progress="subsamples"), strict=True
        )
        self.estimator_, coef = refit.reference, refit.reference.coef_
        hits = np.bincount(np.concatenate(positions), minlength=coef.size)
        self.frequencies_ = hits.reshape(coef.shape) / count
        self._mean_sizes = np.mean(sizes, axis=0)
        self._n_competing = int(np.count_nonzero(refit.scales))
        return self

    @property
    def support_(self) -> np.ndarray:
        """Which frequencies reach the threshold."""
        check_is_fitted(self)
        return self.frequencies_ >= self._check_threshold()

    @property
    def selected_(self) -> list[str] | dict[Any, list[str]]:
        """The names of the variables kept; by response, if the model lists its own so."""
        names = list(map(self._names_of, np.atleast_2d(self.support_)))
        own = self.estimator_.selected_
        return dict(zip(own, names, strict=True)) if isinstance(own, dict) else names[0]

    @property
    def false_selections_(self) -> float:
        """The bound on the expected number of false selections."""
        check_is_fitted(self)
        p, margin = self._n_competing, 2 * self._check_threshold() - 1
        return float(np.minimum(self._mean_sizes**2 / (margin * max(p, 1)), p).sum())

    @property
    def feature_importances_(self) -> np.ndarray:
        """What `SelectFromModel` reads."""
        return np.atleast_2d(self.support_ * self.frequencies_).max(axis=0)

    @property
    def _names(self) -> Names:
        return getattr(self, "feature_names_in_", self.estimator_._names)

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

    def _pose(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> Refit:
        """Check the input, and fit the model on all rows."""
        (steps, model), seed = _take_apart(self.estimator), as_seed(self.random_state)
        allowance = self._allowance()
        X, y = self._check_rows(X), None if isinstance(model, NonoverlapDictionary) else y
        Z = prepare(steps, X, y)
        weights = as_weights(sample_weight, X.shape[0])
        labelled = is_classifier(model) or isinstance(model, NonoverlapMetric)
        codes = encode_labels(y, len(weights))[1] if labelled else None
        halves = Halves(
            weights, np.zeros(len(weights), int) if codes is None else codes, groups, seed
        )
        reference = _fit_on_all_rows(model, Z, y, sample_weight, groups)
        template, Z = settled(reference), as_matrix(Z)[0]
        scales = _competing_scales(template, Z, weights)
        return Refit(
            reference,
            template,
            steps,
            indexable(Z if steps is None else X)[0],
            None if y is None else _as_array(y),
            codes,
            None if sample_weight is None else weights,
            halves,
            scales,
            None if allowance is None else _most_per_response(allowance, reference, scales),
        )

    def _check_rows(self, X: Any) -> Any:
        check_in_memory(X, "X")
        if hasattr(X, "columns"):  # a pipeline may need the frame, and the model checks its values
            return validate_data(self, X, skip_check_array=True)
        return self._check_X(X, reset=True)

    def _allowance(self) -> float | None:
        """What q^2 / p may sum to."""
        margin = 2 * self._check_threshold() - 1
        if self.max_false_selections is None:
            return None
        return margin * as_number(self.max_false_selections, "max_false_selections")


def _take_apart(estimator: Any) -> tuple[Any, Any]:
    """A pipeline's earlier steps, or None, and the sparsewise model."""
    steps, model = [], estimator
    while isinstance(model, Pipeline):
        steps += [step for _, step in model.steps[:-1] if step not in (None, "passthrough")]
        model = model[-1]
    if not isinstance(model, SparseLinearModel) or isinstance(model, StabilitySelector):
        raise ValueError(
            "estimator must be a sparsewise model, such as L1RegressorCV(), or a Pipeline that "
            f"ends in one, not {estimator!r}."
        )
    return Pipeline([(str(k), step) for k, step in enumerate(steps)]) if steps else None, model


def _fit_on_all_rows(model: Any, X: Any, y: Any, sample_weight: Any, groups: Any) -> Any:
    extra = {"groups": groups} if has_fit_parameter(model, "groups") else {}
    if sample_weight is not None:
        if not has_fit_parameter(model, "sample_weight"):
            raise ValueError(f"{type(model).__name__} takes no sample_weight; leave it out.")
        extra["sample_weight"] = sample_weight
    return clone(model).fit(X, y, **extra)


def _as_array(y: Any) -> np.ndarray:
    """A checked response whose rows can be taken by position."""
    if hasattr(y, "toarray"):
        y = y.toarray()
    y = y.to_numpy() if hasattr(y, "to_numpy") else np.asarray(y)
    return y[:, 0] if y.shape[1:] == (1,) else y


def _competing_scales(model: Any, X: Matrix, weights: np.ndarray) -> np.ndarray:
    """The spread of each column, or 0 if it is constant or free of the penalty."""
    if isinstance(model, NonoverlapDictionary):  # whose atoms are in the units of X already
        return np.sign(make_design(X, weights, centre=False, standardize=False).norms)
    centre = getattr(model, "fit_intercept", True)
    norms = make_design(X, weights, centre=centre, standardize=False).norms
    return norms * (getattr(model, "penalty_factor", 1.0) > 0)


def _most_per_response(allowance: float, model: Any, scales: np.ndarray) -> int:
    responses = 1 if isinstance(model, ComponentsModel) else len(np.atleast_2d(model.coef_))
    columns = max(int(np.count_nonzero(scales)), 1)
    if most := int(np.sqrt(allowance * columns / responses)):
        return most
    raise ValueError(
        f"With {columns} variables for {responses} responses, max_false_selections is too small "
        "to let a half select even one. Raise it or threshold, or leave it None."
    )
