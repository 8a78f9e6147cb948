"""Checks of y: one column of numbers, several outputs, classes of any type, or yes/no labels."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import column_or_1d

from sparsewise._checks import (
    ClassWeightLike,
    Matrix,
    TargetLike,
    as_choice,
    as_number,
    check_finite,
    check_size,
)
from sparsewise.data.checks import as_matrix, as_vector, check_in_memory
from sparsewise.data.frames import as_pandas, is_frame


def _check_given(y: object) -> None:
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None.")
    check_in_memory(y, "y")


def as_amounts(y: TargetLike | None, n_rows: int) -> np.ndarray:
    _check_given(y)
    return as_vector(column_or_1d(y, warn=True), "y", n_rows)


def as_outputs(y: TargetLike | None, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Floats in the shape of y, (rows,) or (rows, outputs), and the outputs' names."""
    _check_given(y)
    table: Matrix = y
    if sparse.issparse(table):
        table = table.toarray()
    elif not is_frame(table) and not hasattr(table, "ndim"):
        table = np.asarray(table)
    flat = not is_frame(table) and table.ndim == 1
    if flat:
        name = getattr(y, "name", None)
        table = pd.DataFrame({"y0" if name in (None, "") else name: table})
    outputs, names = as_matrix(table, "y")
    if len(outputs) != n_rows:
        raise ValueError(
            f"y must have one row for each row of X, {n_rows} in all, not {len(outputs)}."
        )
    check_finite(outputs, names, "y")
    check_size(float(np.abs(outputs).max()), "y")
    labels = [f"y{k}" for k in range(outputs.shape[1])] if names is None else names
    if len(set(labels)) < len(labels):
        raise ValueError("y has two columns of the same name; rename one.")
    return (outputs[:, 0] if flat else outputs).astype(np.float64), np.fromiter(labels, object)


def as_classes(
    y: TargetLike | None, weights: np.ndarray, class_weight: ClassWeightLike
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's code, the labels that have weight, and the rows' weights under `class_weight`."""
    labels, codes = encode_labels(y, len(weights))
    if class_weight is not None:
        weights = weights * _class_factors(class_weight, labels, codes, weights)[codes]
    present = np.unique(codes[weights > 0])
    if len(present) < 2:
        where = (
            "" if len(labels) < 2 else " among the rows of positive sample_weight and class_weight"
        )
        which = "".join(f", {label!r}" for label in labels[present].tolist())
        raise ValueError(f"y has only one class{where}{which}; pass two or more.")
    # Rows of a class without weight count for nothing, so any code will do for them.
    codes = np.minimum(np.searchsorted(present, codes), len(present) - 1)
    return codes, labels[present], weights / weights.sum()


def grades_of(y: TargetLike | None) -> list[object] | None:
    """The levels of an ordered Categorical, lowest first. Otherwise y must hold numbers."""
    _check_given(y)
    column = as_pandas(y, "y").iloc[:, 0] if is_frame(y) else y
    dtype = getattr(column, "dtype", None)
    if isinstance(dtype, pd.CategoricalDtype) and dtype.ordered:
        return dtype.categories.tolist()
    if any(isinstance(value, str) for value in np.ravel(np.asarray(column))[:1]):
        raise ValueError(
            "y holds text, whose order is not known. Give numbers, or "
            'pandas.Categorical(y, ["low", "high"], ordered=True) with the lowest class first.'
        )
    return None


def as_grades(
    y: TargetLike | None, weights: np.ndarray, class_weight: ClassWeightLike
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """As `as_classes`, with the labels from lowest to highest."""
    levels = grades_of(y)
    codes, labels, weights = as_classes(y, weights, class_weight)
    if levels is None:
        return codes, labels, weights
    order = np.argsort([levels.index(label) for label in labels.tolist()])
    return np.argsort(order)[codes], labels[order], weights


def encode_labels(y: TargetLike | None, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The sorted labels, and each row's index among them."""
    _check_given(y)
    # Left to scikit-learn, pandas' nullable integers and booleans would become floats.
    given = column_or_1d(y.to_numpy() if isinstance(y, pd.Series) else y, warn=True)
    if len(given) != n_rows:
        raise ValueError(
            f"y must have one label for each row of X, {n_rows} in all, not {len(given)}."
        )
    missing = ~np.isfinite(given) if given.dtype.kind == "f" else pd.isna(given)
    if missing.any():
        raise ValueError(f"y contains NaN or infinity at row {missing.argmax()}. Drop that row.")
    try:
        labels, codes = np.unique(given, return_inverse=True)
    except TypeError:
        raise ValueError("y mixes labels of different types; convert them all to text.") from None
    # Repeated, because scikit-learn warns about a target whose values are mostly unique.
    kind = type_of_target(np.repeat(labels, 3), input_name="y")
    if kind not in {"binary", "multiclass"}:
        raise ValueError(
            f"Unknown label type: {kind}. y must hold text, or whole numbers of a numeric dtype. "
            "For a continuous response use L1Regressor."
        )
    return labels, codes


def has_columns(y: TargetLike | None) -> bool:
    """Whether y is a table of two columns or more."""
    _check_given(y)
    shape = getattr(y, "shape", None) or np.asarray(y, object).shape
    return len(shape) == 2 and shape[1] > 1


def as_labels(y: TargetLike, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As `label_signs`, for rows in which every label takes both values."""
    signs, names = label_signs(y, len(weights))
    for sign in (1, -1):
        lacking = ~(signs[weights > 0] == sign).any(axis=0)
        if lacking.any():
            raise ValueError(
                f"Label {names.tolist()[lacking.argmax()]!r} is never {max(sign, 0)} in a row of "
                "positive weight, so there is nothing to learn. Leave that column of y out."
            )
    return signs, names


def label_signs(y: TargetLike, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """(rows, labels) of 1 for yes, -1 for no and 0 for missing; and their names or positions."""
    given: Matrix = y
    if is_frame(given):
        table = as_pandas(given, "y")
    else:
        table = pd.DataFrame(given.toarray() if sparse.issparse(given) else np.asarray(given))
    if len(table) != n_rows:
        raise ValueError(
            f"y must have one row for each row of X, {n_rows} in all, not {len(table)}."
        )
    if table.columns.has_duplicates:
        raise ValueError("y has two columns of the same name; rename one.")
    yes, no = (table.isin([value, bool(value)]).to_numpy(bool) for value in (1, 0))
    if (other := ~(yes | no | table.isna().to_numpy())).any():
        row, column = np.argwhere(other)[0].tolist()
        raise ValueError(
            f"y has several columns, so each must be a label of 0 and 1, but column "
            f"{table.columns.tolist()[column]!r} is {table.iloc[:, column].tolist()[row]!r} at row "
            f"{row}. Recode it, or fit that column alone."
        )
    return yes.astype(float) - no, np.array(table.columns.to_numpy())


def _class_factors(
    class_weight: ClassWeightLike, labels: np.ndarray, codes: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    if not isinstance(class_weight, Mapping):
        as_choice(class_weight, "class_weight, unless a dict,", ["balanced"])
        totals = np.bincount(codes, weights)
        return 1 / np.where(totals > 0, totals, 1.0)
    known = labels.tolist()
    # A spare key is no mistake if every class has one: a fold may lack a class.
    spare = set(class_weight) - set(known)
    if spare and set(known) - set(class_weight):
        raise ValueError(f"class_weight names {spare.pop()!r}, which is not among {known}.")
    return np.array([as_number(class_weight.get(key, 1), "class_weight") for key in known])
