"""Whether a column holds numbers, codes or labels, and its values as either.

Files, folders and the estimators' frames all ask `judge_text`, and differ in what they then do.
"""

import warnings
from collections import Counter
from collections.abc import Collection, Mapping
from enum import Enum, auto
from typing import NamedTuple

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionDtype

from sparsewise.data.checks import as_floats, is_category
from sparsewise.data.notations import are_in_parts
from sparsewise.data.spellings import EITHER_NUMBER, are_codes, are_ticks, having_units

NUMBERS = {"boolean", "decimal", "empty", "floating", "integer", "mixed-integer-float"}
TEXT = {"mixed", "mixed-integer", "string"}
FEW_LEVELS = 10  # up to this many different values, as on a scale, numbers among words are labels
RARE, MOST_SLIPS = 0.03, 10  # a share of the rows, and a number of them
FEWEST_IDENTIFIERS = 20  # in fewer rows, true levels may well occur only once
FEWEST_DIGITS_IN_A_CODE = 4  # shorter amounts, such as ages and heights, often have one width


class Kind(Enum):
    """What a column of text holds."""

    NUMBERS = auto()
    NUMBERS_OR_CODES = auto()  # whole numbers with one sign of being codes, but not both
    CODES = auto()  # digits that name something, as 02139
    TICKS = auto()  # lists of ticked boxes, as 1,3
    LABELS = auto()
    FEW_NUMBERS = auto()  # a few amounts, and words that are common enough to be answers too
    SPOILT_NUMBERS = auto()  # too many amounts to serve as labels, or a scale with a rare stray
    IN_PARTS = auto()  # amounts such as 4:45 or 128/84


class Verdict(NamedTuple):
    kind: Kind
    strays: list[str]  # the values that cannot be read as numbers
    with_units: list[str]  # those that are amounts all the same, as 61 mg


def judge_text(
    counts: Mapping[str, int],
    *,
    readable: Collection[str] | None = None,
    chosen_for_rows: int | None = None,
    among_points: bool = False,
    alone_with_commas: bool = False,
) -> Verdict:
    """What a column holds, from how often it has each value other than a gap.

    Parameters
    ----------
    readable
        The values that the caller can turn into numbers. By default, any spelling of one.
    chosen_for_rows
        The number of rows, if the column's author chose text where numbers were to be had. That
        is itself a sign of codes.
    among_points, alone_with_commas
        Whether other columns have decimal points, and whether only this one has commas in a file
        that commas separate. Either makes 1,3 likelier to be a list.
    """
    amounts = [text for text in counts if not text[0].isalpha()]  # spares most identifiers
    if readable is None:
        readable = set(filter(EITHER_NUMBER.match, amounts))
    strays = [text for text in counts if text not in readable]
    unread = [text for text in amounts if text not in readable]
    with_units = having_units(unread)
    words = len(strays) - len(with_units) - sum(bool(EITHER_NUMBER.match(t)) for t in unread)
    if not counts:
        kind = Kind.NUMBERS
    elif chosen_for_rows is not None and not strays and all(map(str.isdecimal, counts)):
        kind = _kind_of_digits(counts, chosen_for_rows)
    elif are_codes(counts):
        kind = Kind.CODES
    elif are_ticks(counts, among_points, alone_with_commas):
        kind = Kind.TICKS
    elif not strays:
        kind = Kind.NUMBERS
    elif are_in_parts(counts):
        kind = Kind.IN_PARTS
    elif _are_slips(strays, counts):
        kind = Kind.SPOILT_NUMBERS
    elif 2 * words >= len(counts):
        kind = Kind.LABELS
    else:
        kind = Kind.SPOILT_NUMBERS if len(counts) > FEW_LEVELS else Kind.FEW_NUMBERS
    return Verdict(kind, strays, with_units)


def _are_slips(strays: list[str], counts: Mapping[str, int]) -> bool:
    """Whether so few rows hold no number that they must not decide what the column is."""
    total, odd = sum(counts.values()), sum(counts[text] for text in strays)
    is_scale = total >= FEWEST_IDENTIFIERS and len(counts) - len(strays) > 1
    return is_scale and odd <= np.clip(RARE * total, 1, MOST_SLIPS)


def _kind_of_digits(values: Collection[str], n_rows: int) -> Kind:
    widths = set(map(len, values))
    one_width = len(widths) == 1 and min(widths) >= FEWEST_DIGITS_IN_A_CODE
    like_codes = one_width or any(len(text) > 1 and text[0] == "0" for text in values)
    repeated = len(values) <= n_rows / 2
    if like_codes and repeated:
        return Kind.CODES
    return Kind.NUMBERS_OR_CODES if like_codes or repeated else Kind.NUMBERS


def is_numeric(dtype: np.dtype | ExtensionDtype) -> bool:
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
    return _text_is_categories(column, name)


def _text_is_categories(column: pd.Series, name: str) -> bool:
    codes, labels = labels_of(column)
    counts: Counter[str] = Counter()
    for label, count in zip(labels, np.bincount(codes).tolist(), strict=True):
        counts[label] += count
    del counts[""]
    values = pd.Series(list(counts), dtype=object)
    readable = set(values[pd.to_numeric(values, errors="coerce").notna()])
    verdict = judge_text(counts, readable=readable, chosen_for_rows=len(column))
    cure = "For categories, use astype('category')."
    if verdict.kind is Kind.NUMBERS_OR_CODES:
        warnings.warn(f"Took the text in column {name!r} as amounts. {cure}", stacklevel=2)
    if verdict.kind in (Kind.NUMBERS, Kind.NUMBERS_OR_CODES):
        return False
    if verdict.kind in (Kind.SPOILT_NUMBERS, Kind.IN_PARTS):
        raise ValueError(
            f"Column {name!r} holds numbers, but has {verdict.strays[0]!r}. Make that a plain "
            f"number, or missing. {cure}"
        )
    # Its levels would put the training rows' names in the model, and explain nothing.
    if len(counts) > max(0.9 * len(column), FEWEST_IDENTIFIERS):
        raise ValueError(
            f"Column {name!r} has {len(counts)} different values in {len(column)} rows, so it "
            f"seems to hold identifiers or free text. Drop it. {cure}"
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
    if codes.min(initial=0) >= 0:
        return codes, labels
    return np.where(codes < 0, len(labels), codes), [*labels, ""]


def as_label(value: object) -> str:
    """A gap turns a column's 3 into 3.0, which is still the same level."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value)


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
