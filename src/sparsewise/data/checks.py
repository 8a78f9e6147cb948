"""Checks of X and of what comes with its rows and columns. An error names the column or the row."""

from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from sparsewise._checks import (
    Matrix,
    Names,
    SignsLike,
    TableLike,
    TargetLike,
    check_size,
    describe_column,
    spell_non_finite,
)
from sparsewise.data.annotated import genes_of, is_annotated
from sparsewise.data.frames import as_pandas, is_frame
from sparsewise.data.names import distinct, names_or_positions, suggest
from sparsewise.design.storage import refuse_in_converted, stays_in_bytes

if TYPE_CHECKING:
    import pandas as pd

SIGNS: dict[object, int] = {1: 1, -1: -1, 0: 0, "+": 1, "-": -1, "1": 1, "-1": -1}


def is_dask(values: object) -> bool:
    """Whether this is a Dask collection. Asking does not import Dask."""
    kind = type(values)
    return kind.__module__.startswith("dask") and hasattr(kind, "__dask_graph__")


def check_in_memory(values: object, name: str) -> None:
    """Refuse a Dask collection, which NumPy would compute whole, whatever its size."""
    if is_dask(values):
        raise ValueError(
            f"{name} is a Dask collection, but this needs the data in memory: pass "
            f"{name}.compute(). Only l1_path and the L1 regressors and classifiers work on Dask "
            "data, and X must then be Dask's too."
        )


def column_names(X: object) -> Names:
    return tuple(X.columns) if hasattr(X, "columns") else None


def as_matrix(
    given: TableLike, name: str = "X", *, new_rows: bool = False, keeps_bytes: bool = False
) -> tuple[Matrix, Names]:
    """Return a table as a real matrix, uncopied where possible, and its column names if it has any.

    Values are not scanned here: `Design` finds NaN and infinity in its own pass over them.
    In `new_rows` a category of numbers is those numbers, since the model has one slope for it.
    """
    check_in_memory(given, name)
    if keeps_bytes and stays_in_bytes(given):
        return np.asarray(given), None
    refuse_in_converted(given)
    X: Matrix = as_pandas(given, name) if is_frame(given) else given
    if is_annotated(X):
        X, genes = genes_of(X)
        return as_matrix(X, name)[0], tuple(distinct(genes))
    names = column_names(X)
    if names and not new_rows and any(map(is_category, set(X.dtypes.tolist()))):
        _refuse_categories(X, name)
    if names and is_sparse_frame(X):
        X = X.sparse.to_coo()
    if not sparse.issparse(X):
        X = as_floats(X, name, names)
    elif X.dtype.kind == "c":
        raise ValueError(f"{name} is complex; pass real numbers.")
    if X.ndim != 2:
        raise ValueError(
            f"{name} must have two dimensions, rows by columns, but its shape is {X.shape}. "
            f"For a single variable pass {name}.reshape(-1, 1)."
        )
    if 0 in X.shape:
        missing = "rows" if X.shape[0] == 0 else "columns"
        raise ValueError(f"{name} has no {missing} (its shape is {X.shape}); pass at least one.")
    return X, names


def is_category(dtype: object) -> bool:
    """pandas' own categories, or Arrow's."""
    return str(dtype).startswith(("category", "dictionary"))


def _refuse_categories(frame: "pd.DataFrame", name: str) -> None:
    column = describe_column(list(map(is_category, frame.dtypes)).index(True), frame.columns)
    raise ValueError(
        f"{name} must hold real numbers, but {column} holds categories. Encode it first, with "
        "sparsewise.TableEncoder, or if they are amounts use astype(float)."
    )


def is_sparse_frame(frame: "pd.DataFrame") -> bool:
    return {getattr(dtype, "fill_value", None) for dtype in set(frame.dtypes.tolist())} == {0}


def as_floats(values: Any, name: str, names: Names = None) -> np.ndarray:
    check_in_memory(values, name)
    if name == "y" and getattr(getattr(values, "dtype", None), "names", None):
        raise ValueError('y is a survival target; use L1Survival, or in l1_path the loss "cox".')
    if np.ma.isMaskedArray(values):
        values = np.ma.filled(values.astype(float), np.nan)
    try:
        array = np.asarray(values)
        if array.dtype.kind == "O" and hasattr(values, "isna"):
            array = np.where(values.isna(), np.nan, array)
        if array.dtype.kind in "cmM":
            raise TypeError(f"its type is {array.dtype}")
        return array if array.dtype == np.float32 else array.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        if names is not None:
            for column in range(len(names)):
                where = f"{describe_column(column, names)} of {name}"
                as_floats(np.asarray(values)[:, column], where)
        raise ValueError(
            f"{name} must hold real numbers ({error}). Encode text and dates as numbers first."
        ) from None


def as_vector(values: TargetLike | None, name: str, length: int, per: str = "row") -> np.ndarray:
    """Return finite float64 values, one for each row (or `per`) of X."""
    if values is None:
        raise ValueError(f"{name} is None; pass one value for each {per} of X.")
    vector = as_floats(values, name).astype(np.float64, copy=False)
    if vector.shape not in {(length,), (length, 1)}:
        raise ValueError(
            f"{name} must have one value for each {per} of X, {length} in all, "
            f"but its shape is {vector.shape}."
        )
    vector = np.ascontiguousarray(vector.ravel())
    if not np.isfinite(vector).all():
        first = np.flatnonzero(~np.isfinite(vector))[0]
        raise ValueError(
            f"{name} contains {spell_non_finite(vector[first])} at {per} {first}. "
            "Drop or replace it."
        )
    check_size(np.abs(vector).max(initial=0.0), name)
    return vector


def _for_each_row(given: ArrayLike | Real, name: str, n_rows: int) -> np.ndarray:
    """A single number stands for every row."""
    return as_vector(np.full(n_rows, given) if isinstance(given, Real) else given, name, n_rows)


def as_weights(sample_weight: ArrayLike | Real | None, n_rows: int) -> np.ndarray:
    """Return non-negative sample weights that sum to 1."""
    if sample_weight is None:
        return np.full(n_rows, 1 / n_rows)
    weights = _for_each_row(sample_weight, "sample_weight", n_rows)
    if weights.min() < 0:
        raise ValueError(
            f"sample_weight is negative at row {weights.argmin()}; weights must be 0 or more."
        )
    if weights.max() == 0:
        raise ValueError("sample_weight is zero for every row; at least one must be positive.")
    weights = weights / weights.max()
    return weights / weights.sum()


def as_offset(
    offset: ArrayLike | None, exposure: ArrayLike | None, n_rows: int
) -> np.ndarray | None:
    """What is added to the linear predictor: the offset, and the logarithm of the exposure."""
    if offset is None and exposure is None:
        return None
    offset = _for_each_row(0.0 if offset is None else offset, "offset", n_rows)
    exposure = _for_each_row(1.0 if exposure is None else exposure, "exposure", n_rows)
    if (exposure <= 0).any():
        row = int(np.argmax(exposure <= 0))
        raise ValueError(
            f"exposure is {exposure[row]:g} at row {row}, and must be above 0. A row that was "
            "never exposed says nothing of the rate: drop it."
        )
    return offset + np.log(exposure)


def as_groups(groups: ArrayLike | None, n_rows: int, name: str = "groups") -> np.ndarray | None:
    """Return a label for each row, if any are given."""
    if groups is None:
        return None
    import pandas as pd

    check_in_memory(groups, name)
    groups = np.asarray(groups)
    if groups.shape not in {(n_rows,), (n_rows, 1)}:
        raise ValueError(
            f"{name} must have one value for each row of X, {n_rows} in all, "
            f"but its shape is {groups.shape}."
        )
    missing = pd.isna(groups)
    if missing.any():
        raise ValueError(f"{name} is missing at row {missing.argmax()}; give that row a label.")
    return groups.ravel()


def as_penalty_factors(
    penalty_factor: ArrayLike | None, n_columns: int, names: Names
) -> np.ndarray:
    """Return one non-negative factor for each column."""
    if penalty_factor is None:
        return np.ones(n_columns)
    if names is not None and hasattr(penalty_factor, "iloc"):
        penalty_factor = _in_order_of(penalty_factor, list(names))
    factors = as_floats(penalty_factor, "penalty_factor")
    if factors.shape == (n_columns,) and not np.isfinite(factors).all():
        first = int(np.isfinite(factors).argmin())
        raise ValueError(
            f"penalty_factor contains {spell_non_finite(factors[first])} for "
            f"{describe_column(first, names)}. Give a finite factor, or drop the column."
        )
    factors = as_vector(factors, "penalty_factor", n_columns, per="column")
    if factors.min() < 0:
        raise ValueError(
            f"penalty_factor is negative for {describe_column(int(factors.argmin()), names)}; "
            "factors must be 0 or more."
        )
    return factors


def as_signs(signs: SignsLike, n_columns: int, names: Names) -> np.ndarray:
    """Return 1, -1 or 0 for each column, from as many, or from a dict by name or position."""
    found = np.zeros(n_columns, int)
    if signs is None:
        return found
    if hasattr(signs, "items"):  # a dict or a Series
        labels = list(map(str, names_or_positions(names, n_columns)))
        places = {str(j): j for j in range(n_columns)} | {n: j for j, n in enumerate(labels)}
        given = {str(column): sign for column, sign in signs.items()}
        if unknown := [column for column in given if column not in places]:
            hint = suggest(labels, unknown[0])
            raise ValueError(f"signs names {unknown[0]!r}, which is no column. {hint}")
        by_place = {places[column]: sign for column, sign in given.items()}
    elif np.shape(signs) == (n_columns,):
        by_place = dict(enumerate(np.asarray(signs, object)))
    else:
        raise ValueError(f"signs needs an entry for each of the {n_columns} columns, or a dict.")
    for place, sign in by_place.items():
        if not np.isscalar(sign) or sign not in SIGNS:
            raise ValueError(f"signs must be 1, -1 or 0, not {sign!r}.")
        found[place] = SIGNS[sign]
    return found


def _in_order_of(factors: "pd.Series", names: list[Any]) -> "pd.Series":
    """Labelled factors go by their labels, unless those are only positions."""
    labels = list(factors.index)
    if labels == names or all(isinstance(label, Integral) for label in labels):
        return factors
    for name in names:
        if name not in factors.index:
            raise ValueError(f"penalty_factor has no entry labelled {name!r}; add one.")
    return factors.loc[names]
