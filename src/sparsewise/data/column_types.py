"""Whether a frame's column holds numbers or categories, and its values as either."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from sparsewise.data.checks import as_floats, is_category

NUMBERS = {"boolean", "decimal", "empty", "floating", "integer", "mixed-integer-float"}
TEXT = {"mixed", "mixed-integer", "string"}
FEW_LEVELS = 10  # up to this many different values, numbers among words are labels
FEWEST_IDENTIFIERS, FEWEST_DIGITS_IN_A_CODE = 20, 4


def is_numeric(dtype: Any) -> bool:
    return dtype.kind in "biuf" and not is_category(dtype)


def holds_categories(column: pd.Series, name: str) -> bool:
    """For a column whose dtype is not numeric. What is neither raises `ValueError`."""
    if is_category(column.dtype):
        return True
    kind = pd.api.types.infer_dtype(np.asarray(column.dropna(), object))
    if kind in NUMBERS:
        return False
    if kind not in TEXT or not all(map(np.isscalar, column.dropna().head(100))):
        raise ValueError(
            f"Column {name!r} holds neither numbers nor text (its type is {column.dtype}). Drop "
            "it, or turn it into numbers, such as the days since a start."
        )
    return _text_is_categories(pd.Series([t for t in labels_of(column)[1] if t]), len(column), name)


def _text_is_categories(values: pd.Series, n_rows: int, name: str) -> bool:
    if values.empty:
        return False
    numeric, repeated = pd.to_numeric(values, errors="coerce").notna(), len(values) <= n_rows / 2
    cure = "For categories, use astype('category')."
    if values.str.fullmatch(r"\d+").all():
        widths = values.str.len()
        fixed_width = widths.min() == widths.max() >= FEWEST_DIGITS_IN_A_CODE
        like_codes = fixed_width or values.str.match(r"0\d").any()
        if repeated and like_codes:
            return True
        if repeated or like_codes:
            warnings.warn(f"Took the text in column {name!r} as amounts. {cure}", stacklevel=2)
    if numeric.all():
        return False
    if len(values) > FEW_LEVELS and numeric.mean() > 0.5:
        raise ValueError(
            f"Column {name!r} holds numbers, but has {values[~numeric].iloc[0]!r}. Make that a "
            f"number, or missing. {cure}"
        )
    # Its levels would put the training rows' names in the model, and explain nothing.
    if len(values) > max(0.9 * n_rows, FEWEST_IDENTIFIERS):
        raise ValueError(
            f"Column {name!r} has {len(values)} different values in {n_rows} rows, so it seems to "
            f"hold identifiers or free text. Drop it. {cure}"
        )
    return True


def labels_of(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Each row's index into a list of text, in which "" is a gap. The list may repeat itself."""
    try:
        codes, values = pd.factorize(column)
    except TypeError as error:
        raise ValueError(
            f"Column {column.name!r} must hold one label in each row ({error})."
        ) from None
    labels = list(map(as_label, values.tolist()))
    return (
        (codes, labels) if codes.min(initial=0) >= 0 else (codes % (len(labels) + 1), [*labels, ""])
    )


def as_label(value: Any) -> str:
    """A gap turns a column's 3 into 3.0, which is still the same level."""
    whole = isinstance(value, float | np.floating) and float(value).is_integer()
    return str(int(value) if whole else value)


def numbers_of(frame: pd.DataFrame, names: list[str]) -> np.ndarray:
    """The frame as floats with NaN, uncopied where possible."""
    dtypes = set(frame.dtypes.tolist())
    if dtypes == {np.dtype(np.float32)}:
        return frame.to_numpy()
    if all(isinstance(dtype, np.dtype) and is_numeric(dtype) for dtype in dtypes):
        return frame.to_numpy(np.float64)
    numbers = np.empty(frame.shape, order="F")
    for j, (_, column) in enumerate(frame.items()):
        if is_numeric(column.dtype):
            numbers[:, j] = column.to_numpy(np.float64, na_value=np.nan)
        else:
            values = column.astype(object)
            numbers[:, j] = as_floats(values.mask(values.isin([""])), f"Column {names[j]!r} of X")
    return numbers
