"""Pass the columns that a model selects on to the next step of a pipeline."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import config_context
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from sparsewise._checks import Frame, Matrix, Names, TableLike, TargetLike
from sparsewise.data.annotated import is_annotated
from sparsewise.data.frames import is_frame, take_columns
from sparsewise.data.header import copy_header
from sparsewise.estimators.base import SparseLinearModel
from sparsewise.terms.encoder import TableEncoder


class Selector(SelectorMixin, MetaEstimatorMixin, SparseLinearModel):
    """Keeps whole columns of X, by what a fitted `estimator_` makes of their variables."""

    estimator_: SparseLinearModel

    def transform(self, X: TableLike) -> Matrix | Frame:
        """Keep only the selected columns.

        Parameters
        ----------
        X : array, sparse matrix, data frame or AnnData of shape (rows, columns)
            New rows, with the columns that `fit` was given.

        Returns
        -------
        array, sparse matrix or data frame of shape (rows, kept columns)
            A frame stays one, with its text and gaps. `StabilitySelector` makes an array of it if
            the training frame had neither.
        """
        check_is_fitted(self)
        if is_annotated(X):
            return self._check_numbers(X, reset=False)[:, self.get_support(indices=True)]
        if not is_frame(X):
            return super().transform(X)
        frame = self._check_frame(X)
        if self._keeps_frames:
            if not self.get_support().any():
                warnings.warn("No column was selected, so none is passed on.", stacklevel=2)
            return take_columns(X, np.flatnonzero(self.get_support()).tolist())
        if hasattr(self, "feature_names_in_") and hasattr(X, "iloc"):
            X = frame.set_axis(self.feature_names_in_, axis=1)  # as text, for scikit-learn
        with config_context(assume_finite=True):  # gaps are for the next step to fill
            return super().transform(X)

    @property
    def encoder_(self) -> TableEncoder | None:  # type: ignore[override]
        """What made the variables of `estimator_`, if X was a data frame."""
        return self.estimator_.encoder_

    @property
    def _keeps_frames(self) -> bool:
        return True

    @property
    def _column_names(self) -> Names:
        return getattr(self, "feature_names_in_", self.estimator_._column_names)

    def _responses(self) -> list[Any] | None:
        return self.estimator_._responses()


class ColumnSelector(Selector):
    """Fit a model, and keep the columns that it selects, under their names.

    A categorical column is kept whole if any of its levels is in the model. With several classes
    or outputs, a column is kept if any of them uses it. A data frame stays one.

    Parameters
    ----------
    estimator : estimator
        A sparsewise model, such as `L1RegressorCV()`.

    Attributes
    ----------
    estimator_ : estimator
        The fitted model.
    selected_ : list of str, or dict of such lists
        As in that model. `get_feature_names_out` gives one list, in the order of the columns.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> import sparsewise as sw
    >>> rng = np.random.default_rng(0)
    >>> X = pd.DataFrame(rng.normal(size=(200, 3)), columns=["age", "dose", "height"])
    >>> X["site"] = rng.choice(["north", "south", "west"], 200)
    >>> y = X.dose + 2 * (X.site == "west")
    >>> selector = sw.ColumnSelector(sw.L1Regressor(0.1)).fit(X, y)
    >>> list(selector.transform(X))
    ['dose', 'site']
    """

    def __init__(self, estimator: BaseEstimator) -> None:
        self.estimator = estimator

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = get_tags(self.estimator).target_tags.required
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def fit(self, X: TableLike, y: TargetLike | None = None, **inputs: ArrayLike) -> Self:
        """Fit a copy of the model.

        Parameters
        ----------
        X : array, sparse matrix, data frame or AnnData of shape (rows, columns)
            A frame may have text, categories and gaps.
        y : array or data frame, optional
            The target, in the form that the model takes.
        **inputs : array of shape (rows,)
            Passed on to the model's `fit`, such as `sample_weight` or `groups`.

        Returns
        -------
        self
            The fitted estimator.
        """
        if not isinstance(self.estimator, SparseLinearModel):
            raise ValueError(
                "estimator must be a sparsewise model, such as L1RegressorCV(), not "
                f"{self.estimator!r}. Put any other step before the ColumnSelector."
            )
        self.estimator_ = clone(self.estimator).fit(X, y, **inputs)
        copy_header(self.estimator_, self)
        return self

    @property
    def support_(self) -> np.ndarray:
        """Which of the model's coefficients are not zero. `get_support` has one for each column."""
        check_is_fitted(self)
        return self.estimator_.support_

    def _get_support_mask(self) -> np.ndarray:
        return self._needed_columns()
