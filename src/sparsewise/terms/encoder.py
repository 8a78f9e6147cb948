"""`TableEncoder`, which learns an `Encoding` from a data frame."""

import warnings
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from sparsewise._checks import Matrix, as_count
from sparsewise.data.annotated import is_annotated
from sparsewise.data.checks import as_matrix, check_in_memory
from sparsewise.data.column_types import as_label, holds_categories, is_numeric, numbers_of
from sparsewise.data.frames import as_pandas, is_frame
from sparsewise.data.header import check_header, refuse_reordered
from sparsewise.data.imputation import medians
from sparsewise.data.names import distinct, listed, names_or_positions, suggest
from sparsewise.terms.base import Term
from sparsewise.terms.categories import Categories, level_sizes
from sparsewise.terms.encoding import Encoded, Encoding
from sparsewise.terms.numbers import Numbers, missing_rows


class TableEncoder(TransformerMixin, BaseEstimator):
    """Turn a pandas, Polars or Arrow frame into numbers. Every supervised estimator uses one.

    Numbers and booleans stay as they are, and a gap among them gets the training median. Text and
    categories get an indicator for each level, named `column=level`, or one in all if there are
    two. A gap is a level of its own. The result is a sparse matrix if indicators add more than
    100 variables and three quarters of its cells are zero, and otherwise an array.

    A level that `fit` never saw gives a warning. It joins the pooled levels if there are any, and
    otherwise gets the training rows' average of each indicator.

    Parameters
    ----------
    categorical : list of column names, optional
        Columns whose numbers are labels.
    reference : dict from column name to level, optional
        A level that gets no indicator, so that the others are measured against it.
    min_level_rows : int, default=1
        Levels with fewer training rows are pooled, as the level `(other)`.

    Attributes
    ----------
    feature_groups_ : ndarray of str
        For each variable that `transform` gives, the name of its column.
    n_missing_ : dict
        For each numeric column that had gaps in `fit`, how many.

    Examples
    --------
    >>> import pandas as pd
    >>> import sparsewise as sw
    >>> frame = pd.DataFrame({"age": [40, None, 60], "site": ["north", "south", "west"]})
    >>> encoder = sw.TableEncoder().fit(frame)
    >>> encoder.get_feature_names_out().tolist()
    ['age', 'site=north', 'site=south', 'site=west']
    >>> encoder.transform(frame)[1].tolist()
    [50.0, 0.0, 1.0, 0.0]
    """

    def __init__(
        self, *, categorical: Any = None, reference: Any = None, min_level_rows: int = 1
    ) -> None:
        self.categorical = categorical
        self.reference = reference
        self.min_level_rows = min_level_rows

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.input_tags.string = True
        return tags

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn each column's type, levels and median. `y` is ignored."""
        fewest = as_count(self.min_level_rows, "min_level_rows")
        frame = self._check_frame(X, reset=True)
        names = names_or_positions(getattr(self, "feature_names_in_", None), frame.shape[1])
        names = names if len(set(names)) == len(names) else distinct(names)
        categorical = self._categorical_columns(frame, names)
        references = self._references(frame, names, categorical)
        terms: list[Term] = [
            _categories(names[j], frame.iloc[:, j], fewest, references.get(j)) for j in categorical
        ]
        self.n_missing_ = {}
        if len(numeric := np.delete(np.arange(len(names)), categorical)):
            own = [names[j] for j in numeric.tolist()]
            numbers = numbers_of(frame.iloc[:, numeric] if categorical else frame, own)
            terms.insert(0, Numbers(own, medians(numbers)))
            self.n_missing_ = {own[j]: len(rows) for j, rows in missing_rows(numbers, own).items()}
        self.encoding_ = Encoding(names, terms)
        return self

    def transform(self, X: Any) -> Matrix:
        """The variables, (rows, variables), of a frame with the same columns."""
        check_is_fitted(self)
        return encode_new_rows(self, self._check_frame(X, reset=False)).X

    @property
    def feature_groups_(self) -> np.ndarray:
        """For each variable, the name of its column."""
        check_is_fitted(self)
        return np.array(self.encoding_.groups, object)[self.encoding_.owners]

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of the variables. `input_features` name the columns, if X did not."""
        check_is_fitted(self)
        encoding = self.encoding_
        if input_features is None:
            return np.array(encoding.labels, object)
        given = list(input_features)
        if len(given) != self.n_features_in_:
            raise ValueError(f"input_features should have length equal to {self.n_features_in_}.")
        if given != list(getattr(self, "feature_names_in_", given)):
            raise ValueError("input_features is not equal to feature_names_in_.")
        return np.array(encoding.renamed(list(map(str, given))).labels, object)

    def _check_frame(self, X: Any, *, reset: bool) -> pd.DataFrame:
        check_in_memory(X, "X")
        if is_annotated(X):
            raise ValueError("An AnnData's genes need no encoding. For its obs, pass X.obs.")
        if not is_frame(X):
            options = {"dtype": None, "ensure_all_finite": False}
            return pd.DataFrame(validate_data(self, X, reset=reset, **options), copy=False)
        frame = as_pandas(X)
        if 0 in frame.shape:
            as_matrix(np.empty(frame.shape))  # which says what is lacking
        if not (reset or hasattr(self, "feature_names_in_")):
            refuse_reordered(frame)
        check_header(self, frame, reset=reset)
        return frame

    def _categorical_columns(self, frame: pd.DataFrame, names: list[str]) -> list[int]:
        given = () if self.categorical is None else self.categorical
        given = [given] if np.isscalar(given) else given
        named = {_position(frame, names, label, "categorical") for label in given}
        others = {dtype for dtype in set(frame.dtypes.tolist()) if not is_numeric(dtype)}
        return [
            j
            for j, dtype in enumerate(frame.dtypes if named or others else ())
            if j in named or (dtype in others and holds_categories(frame.iloc[:, j], names[j]))
        ]

    def _references(
        self, frame: pd.DataFrame, names: list[str], categorical: list[int]
    ) -> dict[int, str]:
        if not isinstance(self.reference, Mapping | None):
            raise ValueError(
                f"reference must be a dict from column to level, not {self.reference!r}."
            )
        found = {}
        for label, level in (self.reference or {}).items():
            if (j := _position(frame, names, label, "reference")) not in categorical:
                raise ValueError(
                    f"reference names {names[j]!r}, which holds numbers. Add it to categorical."
                )
            found[j] = as_label(level)
        return found


def _categories(name: str, column: pd.Series, fewest: int, reference: str | None) -> Categories:
    sizes = level_sizes(column)
    rare = [level for level, size in sizes.items() if size < fewest]
    term = Categories.of(name, sizes, rare, reference)
    if reference is not None and reference not in term.levels:
        raise ValueError(
            f"reference {reference!r} is no level of {name!r}, which has {listed(term.levels, 12)}."
        )
    return term


def encode_new_rows(encoder: TableEncoder, frame: pd.DataFrame) -> Encoded:
    """Encode a checked frame, and warn of what the training rows never showed."""
    encoded = encoder.encoding_.encode(frame)
    for note in encoded.notes(expected=encoder.n_missing_):
        warnings.warn(note, stacklevel=3)
    return encoded


def _position(frame: pd.DataFrame, names: list[str], label: Any, argument: str) -> int:
    for known in (frame.columns.tolist(), names):
        if label in known:
            return known.index(label)
    raise ValueError(
        f"{argument} names {label!r}, which is no column. {suggest(names, str(label))}"
    )
