"""Record a model's columns when it is fitted, and compare them afterwards."""

import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data


def check_header(model: BaseEstimator, frame: pd.DataFrame, *, reset: bool) -> None:
    """As scikit-learn does for text, but also for other labels, such as gene numbers.

    The labels 0, 1, 2, ... in order are pandas' way of having none.
    """
    labels = frame.columns.tolist()
    if not all(isinstance(label, str) for label in labels):
        names = list(map(str, labels))
        fitted = getattr(model, "feature_names_in_", ())
        if labels != list(range(len(labels))) or (not reset and set(names) == set(fitted)):
            frame = frame.iloc[:0].set_axis(names, axis=1)
    validate_data(model, frame, reset=reset, skip_check_array=True)


def copy_header(source: BaseEstimator, model: BaseEstimator) -> None:
    """Record the columns that `source` was just fitted on, without a second pass over them."""
    model.n_features_in_ = source.n_features_in_
    vars(model).pop("feature_names_in_", None)
    if hasattr(source, "feature_names_in_"):
        model.feature_names_in_ = source.feature_names_in_


def refuse_reordered(frame: pd.DataFrame) -> None:
    """For a model that was fitted on a frame with the labels 0, 1, 2, ..."""
    labels = frame.columns.tolist()
    expected = list(range(frame.shape[1]))
    if labels != expected and set(labels) == set(expected):
        raise ValueError(
            "The columns must be in the same order as they were in fit: 0, 1, 2, ... "
            "Pass X.sort_index(axis=1)."
        )
