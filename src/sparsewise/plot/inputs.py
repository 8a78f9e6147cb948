"""From what users pass to the model or matrix that is drawn."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol, TypeGuard

import numpy as np
from scipy import sparse

from sparsewise._checks import Matrix, Names, check_finite
from sparsewise.data.checks import as_matrix


class PathLike(Protocol):
    """What the pictures read of a `Path`, which sits above them."""

    @property
    def alphas(self) -> np.ndarray: ...
    @property
    def coefs(self) -> sparse.csr_array: ...
    @property
    def l1_norms(self) -> np.ndarray: ...
    @property
    def feature_names(self) -> Names: ...


class Estimator(Protocol):
    """A scikit-learn estimator, or a pipeline or search that holds one."""

    def get_params(self, deep: bool = True) -> dict[str, object]: ...


def is_path(thing: object) -> TypeGuard[PathLike]:
    return hasattr(thing, "l1_norms")


class Weights(NamedTuple):
    """A dense (responses, variables) matrix, with the names of both."""

    values: np.ndarray
    responses: Sequence[Any]
    names: Sequence[Any]
    meaning: str = "coefficient"


def fitted(thing: Any) -> tuple[Any, Sequence[object] | None]:
    """The model inside any pipeline or search, and the names of its columns if they are known."""
    names = None
    thing = getattr(thing, "best_estimator_", thing)
    while hasattr(thing, "steps"):
        last = thing[-1]
        before = thing[:-1]
        if len(before) and all(hasattr(step, "get_feature_names_out") for _, step in before.steps):
            _check_fitted(last)
            names = list(before.get_feature_names_out(names))
        thing = getattr(last, "best_estimator_", last)
    if hasattr(thing, "fit") and hasattr(thing, "get_params"):
        _check_fitted(thing)
    names = getattr(thing, "feature_names_in_", names)
    encoder = getattr(thing, "encoder_", None)
    return thing, names if encoder is None else encoder.get_feature_names_out(names)


def _check_fitted(model: object) -> None:
    from sklearn.utils.validation import check_is_fitted  # slow to import, and a Path needs none

    check_is_fitted(model)


def refusal(function: str, wanted: str, thing: object) -> TypeError:
    return TypeError(f"plot.{function} needs {wanted}, not {type(thing).__name__}.")


def as_weights(thing: object, function: str) -> Weights:
    """A model's coefficients, a selector's frequencies where it keeps a variable, or a matrix."""
    model, names = fitted(thing)
    if hasattr(model, "frequencies_"):
        kept = model.frequencies_ * model.support_
        return labelled(kept, model, names)._replace(meaning="frequency")
    if hasattr(model, "coef_"):
        return labelled(model.coef_, model, names)
    if is_path(model) or isinstance(model, dict | str) or not np.iterable(model):
        raise refusal(function, "a fitted model, or a matrix with a row for each response", model)
    if hasattr(model, "to_frame"):
        model = model.to_frame().T
    framed = hasattr(model, "columns")
    W, columns = as_matrix(model if framed or sparse.issparse(model) else np.atleast_2d(model), "W")
    check_finite(W, columns, "W")
    weights = labelled(W, None, None if columns is None else list(columns))
    return weights._replace(responses=list(model.index)) if framed else weights


def labelled(values: Matrix, model: object, names: Sequence[object] | None) -> Weights:
    """`values`, under the names that the model has for its rows."""
    values = np.atleast_2d(values.toarray() if sparse.issparse(values) else values)
    selected = getattr(model, "selected_", None)
    classes = getattr(getattr(model, "estimator_", model), "classes_", None)
    if isinstance(selected, dict):
        responses = list(selected)
    elif classes is not None:
        responses = list(classes[-len(values) :])  # one row of two classes is for the second
    else:
        responses = list(range(len(values))) if len(values) > 1 else [""]
    return Weights(
        values, responses, [f"x{j}" for j in range(values.shape[1])] if names is None else names
    )
