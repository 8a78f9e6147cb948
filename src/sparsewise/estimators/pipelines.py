"""A Pipeline that ends in a sparsewise model, as stability selection takes it apart."""

from typing import Any

from sklearn.base import clone
from sklearn.pipeline import Pipeline


def take_apart(estimator: Any) -> tuple[Pipeline | None, Any]:
    """A pipeline's earlier steps, or None, and its last."""
    steps, model = [], estimator
    while isinstance(model, Pipeline):
        steps += [step for _, step in model.steps[:-1] if step not in (None, "passthrough")]
        model = model[-1]
    return Pipeline([(str(k), step) for k, step in enumerate(steps)]) if steps else None, model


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
