"""The types of arguments, and checks of single ones. An error names its cause."""

import warnings
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse


class Frame(Protocol):
    """A data frame of pandas, Polars, Arrow or Dask."""

    @property
    def columns(self) -> Any: ...


class Cells(Protocol):
    """An AnnData, or its `raw`."""

    @property
    def var_names(self) -> Any: ...


class Splitter(Protocol):
    """A scikit-learn splitter, such as `KFold`."""

    def split(self, X: Any, y: Any, groups: Any) -> Iterable[tuple[np.ndarray, np.ndarray]]: ...


Sparse: TypeAlias = sparse.sparray | sparse.spmatrix

# Not `np.ndarray | Sparse`: SciPy ships no types, so `issparse` could not narrow that.
Matrix: TypeAlias = Any
"""A two-dimensional array of floats or, if large, of bytes; or a SciPy sparse matrix."""

Names: TypeAlias = Sequence[Any] | np.ndarray | None
"""The labels of columns, if they have any."""

# What a user may pass. A check at the public door turns each into arrays or numbers.
TableLike: TypeAlias = ArrayLike | Sparse | Frame | Cells
TargetLike: TypeAlias = ArrayLike | Frame  # a str names a column of an AnnData's `obs`
RandomStateLike: TypeAlias = int | np.random.RandomState | np.random.Generator | None
CVLike: TypeAlias = int | Splitter | Iterable[tuple[ArrayLike, ArrayLike]]
ScoringLike: TypeAlias = str | Callable[..., float] | None
ClassWeightLike: TypeAlias = Mapping[Any, float] | str | None
SignsLike: TypeAlias = Mapping[Any, int | str] | ArrayLike | None
FeatureGroupsLike: TypeAlias = Mapping[Any, Any] | Iterable[Hashable] | None  # or "columns"


def describe_column(index: int, names: Names) -> str:
    """How a message refers to a column."""
    return f"column {index}" if names is None else f"column {str(names[index])!r}"


def check_finite(
    X: Matrix, names: Names, name: str = "X", place: tuple[int, np.ndarray] | None = None
) -> None:
    """Raise, naming the first bad entry, if the matrix holds NaN or infinity.

    If it is a block of a larger one, `place` gives its first row and its columns there.
    """
    if X.dtype.kind in "biu":
        return
    if sparse.issparse(X):
        entries = X.tocoo()
        bad = ~np.isfinite(entries.data)
        rows, columns, values = entries.row[bad], entries.col[bad], entries.data[bad]
    else:
        rows, columns = np.nonzero(~np.isfinite(X))
        values = X[rows, columns]
    if len(values):
        if place is not None:
            rows, columns = rows + place[0], place[1][columns]
        raise ValueError(
            f"{name} contains {spell_non_finite(values[0])} in "
            f"{describe_column(columns[0], names)}, row {rows[0]}. "
            "Drop or impute such values first."
        )


def is_extreme(size: Any) -> Any:
    """Whether products of values this large, and their squares, could leave float64's range."""
    return (size > 1e70) | ((size > 0) & (size < 1e-70))


def check_size(size: float, name: str) -> None:
    """Raise if the largest magnitude in a column is extreme."""
    if is_extreme(size):
        raise ValueError(
            f"The values in {name} reach {size:.1e}. "
            "Change its units to bring that between 1e-70 and 1e70."
        )


def spell_non_finite(value: float) -> str:
    return "NaN" if np.isnan(value) else "infinity"


def as_number(value: object, name: str, low: float = 0.0, high: float = np.inf) -> float:
    """Return a finite number from `low` to `high`, both included."""
    if isinstance(value, Real) and not isinstance(value, bool):
        number = float(value)
        if np.isfinite(number) and low <= number <= high:
            return number
    limits = f"of at least {low:g}" if high == np.inf else f"from {low:g} to {high:g}"
    raise ValueError(f"{name} must be a finite number {limits}, not {value!r}.")


def as_count(value: object, name: str, low: int = 1) -> int:
    """Return a whole number of at least `low`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < low:
        raise ValueError(f"{name} must be a whole number of at least {low}, not {value!r}.")
    return int(value)


def as_flag(value: object, name: str) -> bool:
    """Return True or False, refusing values such as "no" that would count as true."""
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def as_choice(value: object, name: str, choices: Collection[str]) -> str:
    """Return one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
    return value


def as_seed(random_state: RandomStateLike) -> int:
    """Return a seed. None acts as 0, so that fits repeat."""
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        return int.from_bytes(random_state.bytes(4), "little")
    if random_state is None:
        return 0
    if not isinstance(random_state, Integral):
        raise ValueError(
            "random_state must be None, a whole number or a NumPy random generator, "
            f"not {random_state!r}."
        )
    return as_count(random_state, "random_state", low=0)


def warn_not_optimal(message: str) -> None:
    """Tell the user that a result is not certified, in the category that they already filter."""
    from sklearn.exceptions import ConvergenceWarning  # slow to import, and rarely needed

    warnings.warn(message, ConvergenceWarning, stacklevel=3)
