"""Refit a model on a half-sample, and lay its selection over that of the fit to all rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.base import clone, is_classifier
from sklearn.preprocessing import normalize
from sklearn.utils import _safe_indexing

from sparsewise.data.checks import as_penalty_factors
from sparsewise.estimators.l1.base import L1Model
from sparsewise.estimators.l1.classifier import L1Classifier
from sparsewise.estimators.l1.regressor import L1Regressor
from sparsewise.estimators.nonoverlap.components import ComponentsModel
from sparsewise.estimators.nonoverlap.tuning import Tuned
from sparsewise.inference.half_samples import Halves


def settled(model: Any) -> Any:
    """An unfitted, quiet estimator that repeats a fitted one, with nothing left to tune."""
    kind, chosen = type(model), {"verbose": False}
    if isinstance(model, L1Model):
        chosen = _l1_choices(model)
        kind = L1Classifier if is_classifier(model) else L1Regressor
    elif isinstance(model, Tuned):
        chosen |= {name: getattr(model, f"{name}_") for name in ("alpha", "ldd", "exclusive")}
        kind = model._single
    elif isinstance(model, ComponentsModel):
        return clone(model).set_params(n_components=len(model.coef_), **chosen)
    known = kind().get_params()
    shared = {name: value for name, value in model.get_params(deep=False).items() if name in known}
    return kind(**shared | chosen)


def _l1_choices(model: Any) -> dict[str, Any]:
    factors = as_penalty_factors(model.penalty_factor, model.n_features_in_, model._names)
    chosen = {"loss": model.loss_, "penalty_factor": factors}
    if hasattr(model, "cv_results_"):
        chosen |= {"alpha": model.alpha_, "alpha_min_ratio": None}
    if isinstance(given := getattr(model, "class_weight", None), Mapping):
        # Complete, so that it is accepted by a half that lacks a class.
        chosen["class_weight"] = dict.fromkeys(model.classes_.tolist(), 1) | dict(given)
    return chosen


def prepare(steps: Any, X: Any, y: Any) -> Any:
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


@dataclass(frozen=True)
class Refit:
    """The work for one half-sample. Calling it changes nothing, so it can run anywhere."""

    reference: Any  # the model fitted on all rows
    template: Any
    steps: Any
    X: Any
    y: np.ndarray | None
    codes: np.ndarray | None  # of the classes, if there are any
    weights: np.ndarray | None
    halves: Halves
    scales: np.ndarray  # for each column that competes to be selected; 0 for the others
    most: int | None  # how many of them a response may keep

    def __call__(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        """The flat positions of what is selected, and how many competitors each response took."""
        try:
            coef = self._coefficients(self.halves.rows(number))
        except ValueError as error:
            raise ValueError(f"The fit to a half-sample failed. {error}") from error
        sizes = np.abs(coef) * self.scales
        if isinstance(self.reference, ComponentsModel):
            # Matching looks at all the rows, so the bound may count only on the union.
            sizes = sizes.max(axis=0, keepdims=True)
        if self.most is not None:
            weaker = np.argsort(-sizes, axis=1, kind="stable")[:, self.most :]
            np.put_along_axis(sizes, weaker, 0.0, axis=1)
        selected = (coef != 0) & ((sizes > 0) | (self.scales == 0))
        return np.flatnonzero(selected), np.count_nonzero(sizes, axis=1)

    def _coefficients(self, rows: np.ndarray) -> np.ndarray:
        """A fit to `rows`, with the reference's responses in the reference's order."""
        target = np.atleast_2d(self.reference.coef_)
        coef = np.zeros(target.shape)
        if self.codes is not None and not np.ptp(self.codes[rows]):
            return coef  # one class alone tells nothing apart
        y = None if self.y is None else self.y[rows]
        weighted = {} if self.weights is None else {"sample_weight": self.weights[rows]}
        model = clone(self.template).fit(
            prepare(self.steps, _safe_indexing(self.X, rows), y), y, **weighted
        )
        if isinstance(model, ComponentsModel):
            likeness = np.abs(normalize(target) @ normalize(model.coef_).T)
            return model.coef_[linear_sum_assignment(likeness, maximize=True)[1]]
        # A half may lack a rare class. Where two are left, one row serves both.
        lacking = is_classifier(model) and len(target) > 1
        present = np.isin(self.reference.classes_, model.classes_) if lacking else slice(None)
        coef[present] = model.coef_
        return coef
