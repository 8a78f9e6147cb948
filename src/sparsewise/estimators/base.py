"""What every estimator shares: checked input, and its selection under the columns' names."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from sparsewise._checks import Matrix, Names, check_finite
from sparsewise.data.checks import as_matrix, check_in_memory


class SparseLinearModel(BaseEstimator):
    """A linear model whose `coef_` has exact zeros."""

    # SelectFromModel reads this to cut at 1e-5 rather than at the mean coefficient.
    penalty = "l1"

    coef_: np.ndarray
    intercept_: Any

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
    def _names(self) -> Names:
        return getattr(self, "feature_names_in_", None)

    def _names_of(self, support: np.ndarray) -> list[str]:
        """The names of the columns in a mask; x0, x1, ... where X had none."""
        names, columns = self._names, np.flatnonzero(support).tolist()
        return [f"x{j}" if names is None else str(names[j]) for j in columns]

    def _check_X(self, X: Any, *, reset: bool) -> Matrix:
        """Record or compare the columns. When fitting, `Design` looks for NaN and infinity."""
        check_in_memory(X, "X")
        if hasattr(X, "columns"):
            validate_data(self, self._headed(X, reset), reset=reset, skip_check_array=True)
            return as_matrix(X)[0]
        return validate_data(
            self,
            X,
            reset=reset,
            accept_sparse=["csc", "csr"],
            dtype=[np.float64, np.float32],
            ensure_all_finite=False,
        )

    def _headed(self, frame: Any, reset: bool) -> Any:
        """The frame's header as text. scikit-learn ignores other labels, such as gene numbers."""
        labels = list(frame.columns)
        if all(isinstance(label, str) for label in labels):
            return frame
        names = list(map(str, labels))
        known = not reset and self._names is not None and set(names) == set(self._names)
        named = known or labels != list(range(len(labels)))
        return frame.iloc[:0].set_axis(names, axis=1) if named else frame

    def _linear_predictor(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        X = self._check_X(X, reset=False)
        check_finite(X, self._names)
        return X @ self.coef_.T + self.intercept_
