"""What every estimator shares: checked input, and its selection under the columns' names."""

import warnings
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from sparsewise._checks import (
    ClassWeightLike,
    FeatureGroupsLike,
    Matrix,
    Names,
    Sparse,
    TableLike,
    TargetLike,
    check_finite,
)
from sparsewise.data.annotated import aligned, from_obs, genes_of, is_annotated
from sparsewise.data.checks import (
    as_groups,
    as_matrix,
    as_penalty_factors,
    as_weights,
    check_in_memory,
    is_sparse_frame,
)
from sparsewise.data.counts import are_counts
from sparsewise.data.dataset import Dataset
from sparsewise.data.feature_groups import as_feature_groups
from sparsewise.data.frames import as_pandas, is_frame
from sparsewise.data.header import check_header, copy_header, refuse_reordered
from sparsewise.data.names import distinct
from sparsewise.data.responses import as_classes, encode_labels
from sparsewise.design.storage import (
    is_large,
    refuse_in_converted,
    selected_product,
    stays_in_bytes,
)
from sparsewise.losses import ordinal
from sparsewise.losses.one_vs_rest import class_scores
from sparsewise.terms.encoder import TableEncoder, encode_new_rows
from sparsewise.terms.encoding import Encoded

if TYPE_CHECKING:
    from anndata import AnnData


class SparseLinearModel(BaseEstimator):
    """A linear model whose `coef_` has exact zeros, and an entry for each variable.

    The variables are the columns of X, unless `encoder_` has turned some into indicators.
    """

    # SelectFromModel reads this to cut at 1e-5 rather than at the mean coefficient.
    penalty = "l1"

    coef_: np.ndarray
    intercept_: Any
    encoder_: TableEncoder | None = None
    _keeps_bytes = False  # whether a large int8 or uint8 matrix is used as it is

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    @property
    def support_(self) -> np.ndarray:
        """Which coefficients are not zero."""
        check_is_fitted(self)
        return self.coef_ != 0

    @property
    def selected_(self) -> Any:
        """The names of the columns in the model: a list, or one for each class or output."""
        lists = [self._names_of(row) for row in np.atleast_2d(self.support_)]
        responses = self._responses()
        return lists[0] if responses is None else dict(zip(responses, lists, strict=True))

    @property
    def directions_(self) -> Any:
        """Which way each selected variable points: "+" raises the prediction, and "-" lowers it.

        It is a dict by variable, or like `selected_` one for each class or output. A level of a
        categorical column is a variable of its own.
        """
        lists = list(map(self._directions_of, np.atleast_2d(self.coef_)))
        responses = self._responses()
        return lists[0] if responses is None else dict(zip(responses, lists, strict=True))

    def _directions_of(self, coef: np.ndarray) -> dict[str, str]:
        names = self._variable_names
        return {
            f"x{j}" if names is None else str(names[j]): "+" if coef[j] > 0 else "-"
            for j in np.flatnonzero(coef).tolist()
        }

    def _responses(self) -> list[Any] | None:
        """The name of each row of `coef_`, or None if there is a single list of variables."""
        return None

    @property
    def _has_indicators(self) -> bool:
        return self.encoder_ is not None and not self.encoder_.encoding_.is_numeric

    @property
    def _column_names(self) -> Names:
        return getattr(self, "feature_names_in_", None)

    @property
    def _variable_names(self) -> Names:
        if self.encoder_ is not None and self._has_indicators:
            return self.encoder_.get_feature_names_out()
        return self._column_names

    def _columns_of(self, support: np.ndarray) -> np.ndarray:
        """The positions of the columns that have a variable in this mask."""
        if self.encoder_ is None:
            return np.flatnonzero(support)
        return np.unique(self.encoder_.encoding_.owners[support])

    def _names_of(self, support: np.ndarray) -> list[str]:
        """The names of those columns; x0, x1, ... where X had none."""
        return self._named(self._columns_of(support))

    def _named(self, columns: np.ndarray) -> list[str]:
        names = self._column_names
        return [f"x{j}" if names is None else str(names[j]) for j in columns.tolist()]

    def _check_factors(self, given: ArrayLike | None) -> np.ndarray:
        """A penalty factor for each variable, from one for each variable or for each column."""
        if self.encoder_ is None:
            return as_penalty_factors(given, self.n_features_in_, self._column_names)
        owners = self.encoder_.encoding_.owners
        if given is not None and np.shape(given) == owners.shape != (self.n_features_in_,):
            return as_penalty_factors(given, len(owners), self._variable_names)
        return as_penalty_factors(given, self.n_features_in_, self._column_names)[owners]

    def _check_feature_groups(self, given: FeatureGroupsLike) -> np.ndarray | None:
        owners = None if self.encoder_ is None else self.encoder_.encoding_.owners
        return as_feature_groups(given, self.n_features_in_, self._column_names, owners)

    def _check_data(
        self,
        X: TableLike,
        y: TargetLike,
        sample_weight: ArrayLike | None,
        groups: ArrayLike | None = None,
    ) -> Dataset:
        y, sample_weight, groups = from_obs(X, y=y, sample_weight=sample_weight, groups=groups)
        values, gaps = self._check_table(X, sample_weight)
        weights = as_weights(sample_weight, values.shape[0])
        response, labels, weights = self._check_response(y, weights)
        groups = as_groups(groups, len(response))
        names = None if self._variable_names is None else tuple(self._variable_names)
        return Dataset(
            values, response, weights, names=names, labels=labels, groups=groups, gaps=gaps
        )

    def _check_table(
        self, X: TableLike, sample_weight: ArrayLike | None = None
    ) -> tuple[Matrix, Sparse | None]:
        """The training rows' variables and gaps. In an array, `Design` refuses NaN and infinity."""
        check_in_memory(X, "X")
        if isinstance(X, Encoded):  # by `analyze`
            self.encoder_ = None
            return self._check_numbers(X.X, reset=True), X.gaps
        frame = as_pandas(X) if is_frame(X) else None
        if frame is None or is_sparse_frame(frame):
            self.encoder_ = None
            numbers = self._check_numbers(X, reset=True)
            if is_annotated(X) and are_counts(numbers):
                warnings.warn(
                    "X holds raw counts, so cells differ most in their totals. Normalize it first "
                    "and take log(1 + x), or use analyze(normalize=True), whose model does so too.",
                    stacklevel=4,
                )
            return numbers, None
        counted = frame
        if sample_weight is not None:
            has_weight = as_weights(sample_weight, len(frame)) > 0
            counted = frame if has_weight.all() else frame.iloc[has_weight]
        self.encoder_ = TableEncoder().fit(counted)
        copy_header(self.encoder_, self)
        encoded = self.encoder_.encoding_.encode(frame)
        return encoded.X, encoded.gaps

    def _check_response(self, y: TargetLike, weights: np.ndarray) -> tuple[np.ndarray, ...]:
        """The y, labels and weights of a `Dataset`."""
        raise NotImplementedError

    def _check_numbers(self, X: TableLike, *, reset: bool) -> Matrix:
        """Record or compare the columns of an X that is not to be encoded."""
        check_in_memory(X, "X")
        if is_annotated(X):
            values = self._check_named(*genes_of(X), reset=reset)
            return as_matrix(values if values.dtype.kind in "fc" else values.astype(float))[0]
        if is_frame(X):
            frame = as_pandas(X)
            check_header(self, frame, reset=reset)
            return as_matrix(frame, new_rows=not reset)[0]
        keeps_bytes = self._keeps_bytes and stays_in_bytes(X)
        if not keeps_bytes:
            refuse_in_converted(X)
        return validate_data(
            self,
            X,
            reset=reset,
            accept_sparse=["csc", "csr"],
            dtype=None if keeps_bytes else [np.float64, np.float32],
            ensure_all_finite=False,
        )

    def _check_named(self, X: Matrix, names: list[str], *, reset: bool) -> Matrix:
        """New rows may have their columns in any order, and lack those that the model ignores."""
        if not reset and self._column_names is not None:
            fitted = list(self._column_names)
            X = aligned(X, names, fitted, self._needed_columns())
            names = fitted
        header = pd.DataFrame(np.empty((0, len(names))), columns=distinct(names))
        check_header(self, header, reset=reset)
        return X

    def _needed_columns(self) -> np.ndarray:
        needed = np.zeros(self.n_features_in_, bool)
        used = np.asarray(np.atleast_2d(self.support_).any(axis=0))
        needed[self._columns_of(used)] = True
        return needed

    def _check_frame(self, X: TableLike) -> pd.DataFrame:
        """New rows, if they have the columns of the frame that was fitted."""
        check_in_memory(X, "X")
        if is_annotated(X):
            frame = cast("AnnData", X).to_df()
        else:
            frame = as_pandas(X) if is_frame(X) else pd.DataFrame(X)
        if self.encoder_ is not None and not hasattr(self, "feature_names_in_"):
            refuse_reordered(frame)
        check_header(self, frame, reset=False)
        return frame

    def _new_rows(self, X: TableLike) -> Matrix:
        """The variables of rows to predict or transform."""
        check_is_fitted(self)
        if self.encoder_ is not None and (is_frame(X) or self._has_indicators):
            return encode_new_rows(self.encoder_, self._check_frame(X)).X
        values = self._check_numbers(X, reset=False)
        check_finite(values, self._column_names)
        return values

    def _linear_predictor(self, X: TableLike) -> np.ndarray:
        return self._products(X) + self.intercept_

    def _products(self, X: TableLike) -> np.ndarray:
        if not (self._keeps_bytes and is_large(X)) or self._has_indicators:
            return self._new_rows(X) @ self.coef_.T
        check_is_fitted(self)
        return selected_product(self._check_numbers(X, reset=False), self.coef_, self._column_names)

    # What stability selection asks of a model.

    def _repeated(self) -> "SparseLinearModel":
        """An unfitted estimator that repeats this fit, with nothing left to work out."""
        raise NotImplementedError

    def _outcomes(self, y: TargetLike, weights: np.ndarray) -> Dataset:
        """The checked rows, as yet without X. Only classes have labels, and none is reweighted."""
        return Dataset(None, self._check_response(y, weights)[0], weights)

    def _kinds_of_rows(self, data: Dataset) -> np.ndarray:
        """A code for each row. A subsample is to have its share of each code."""
        return data.y if len(data.labels) else np.zeros(len(data.y), int)

    def _ignores_shifts(self) -> bool:
        """Whether adding a constant to a column leaves the coefficients as they are."""
        return getattr(self, "fit_intercept", True)

    def _coefficient_scales(self, data: Dataset) -> np.ndarray:
        """What makes the sizes of coefficients comparable; 0 for a column that can say nothing."""
        return data.design(centre=self._ignores_shifts(), standardize=False).norms


class LinearClassifier(ClassifierMixin, SparseLinearModel):
    """`coef_` has a row for each class, or for two classes perhaps only one."""

    class_weight: ClassWeightLike
    classes_: Any  # an array, which some subclasses give as a property
    thresholds_: np.ndarray | None = None  # between ordered classes, which share one row

    def decision_function(self, X: TableLike) -> np.ndarray:
        """Score each class for each row.

        Parameters
        ----------
        X : array, sparse matrix, data frame or AnnData of shape (rows, columns)
            New rows, with the columns that `fit` was given.

        Returns
        -------
        ndarray of shape (rows, classes)
            For two classes the shape is (rows,), and a positive score favours `classes_[1]`.
        """
        return self._decisions(self._linear_predictor(X))

    def predict(self, X: TableLike) -> np.ndarray:
        """Give each row the class with the highest score.

        Parameters
        ----------
        X : array, sparse matrix, data frame or AnnData of shape (rows, columns)
            New rows, with the columns that `fit` was given.

        Returns
        -------
        ndarray of shape (rows,)
            Labels from `classes_`.
        """
        return self._best_classes(self._linear_predictor(X))

    @available_if(lambda self: self._is_logistic())
    def predict_proba(self, X: TableLike) -> np.ndarray:
        """Give each row a probability for each class. Only the logistic loss has them.

        Parameters
        ----------
        X : array, sparse matrix, data frame or AnnData of shape (rows, columns)
            New rows, with the columns that `fit` was given.

        Returns
        -------
        ndarray of shape (rows, classes)
            In the order of `classes_`.
        """
        return self._probabilities(self._linear_predictor(X))

    def score(self, X: TableLike, y: TargetLike, sample_weight: ArrayLike | None = None) -> float:
        """Measure the accuracy of `predict`.

        Parameters
        ----------
        X : array, sparse matrix, data frame or AnnData of shape (rows, columns)
            New rows, with the columns that `fit` was given.
        y : array of shape (rows,), or str
            The true labels. For an AnnData, it may name a column of `obs`.
        sample_weight : array of shape (rows,), optional
            How much each row counts. Only the ratios matter.

        Returns
        -------
        float
            The weighted share of rows that get their true label.
        """
        y, sample_weight = from_obs(X, y=y, sample_weight=sample_weight)
        return self._accuracy(y, self.predict(X), sample_weight)

    def _accuracy(self, y: Any, predicted: np.ndarray, sample_weight: ArrayLike | None) -> float:
        return accuracy_score(y, predicted, sample_weight=sample_weight)

    def _probabilities(self, predictors: np.ndarray) -> np.ndarray:
        if self.thresholds_ is not None:
            return ordinal.probabilities(self.thresholds_, predictors)
        return softmax(class_scores(predictors), axis=1)

    def _class_scores(self, predictors: np.ndarray) -> np.ndarray:
        if self.thresholds_ is None:
            return class_scores(predictors)
        return np.log(np.maximum(self._probabilities(predictors), np.finfo(float).tiny))

    def _decisions(self, predictors: np.ndarray) -> np.ndarray:
        scores = self._class_scores(predictors)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def _best_classes(self, predictors: np.ndarray) -> np.ndarray:
        best = self._class_scores(predictors).argmax(axis=1)
        return self.classes_[best]

    def _is_logistic(self) -> bool:
        return True

    def _responses(self) -> list[Any] | None:
        return self.classes_.tolist() if len(self.coef_) > 1 else None

    def _check_response(self, y: TargetLike, weights: np.ndarray) -> tuple[np.ndarray, ...]:
        return as_classes(y, weights, self.class_weight)

    def _outcomes(self, y: TargetLike, weights: np.ndarray) -> Dataset:
        return labelled_rows(y, weights)


def labelled_rows(y: TargetLike, weights: np.ndarray) -> Dataset:
    """Rows of classes, as yet without X."""
    labels, codes = encode_labels(y, len(weights))
    return Dataset(None, codes, weights, labels=labels)
