"""Least squares for several outputs, each of which selects its own variables."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin

from sparsewise._checks import check_finite, check_size
from sparsewise.data.checks import as_matrix, as_weights
from sparsewise.data.dataset import Dataset
from sparsewise.estimators.nonoverlap.supervised import SingleFit, SupervisedModel
from sparsewise.estimators.nonoverlap.tuning import Tuned
from sparsewise.selection.class_folds import as_splitter
from sparsewise.selection.folds import Fold, split
from sparsewise.solvers.nonoverlap.regression import Regression

WIDEST_RATIO = 30  # between the spreads of outputs that one alpha can serve


class OutputsModel(MultiOutputMixin, RegressorMixin, SupervisedModel):
    """What the regressor and its cross-validated form share."""

    _problem = Regression
    _flat = False

    def predict(self, X: Any) -> np.ndarray:
        """Fitted values, (rows, outputs), or (rows,) if `y` had one dimension."""
        fitted = self._linear_predictor(X)
        return fitted[:, 0] if self._flat else fitted

    def _check_sample(self, X: Any, y: Any, sample_weight: Any) -> Dataset:
        X = self._check_X(X, reset=True)
        if y is None:
            raise ValueError("fit requires y to be passed, but the target y is None.")
        if hasattr(y, "toarray"):
            y = y.toarray()
        elif not hasattr(y, "ndim"):
            y = np.asarray(y)
        self._flat = y.ndim == 1
        if self._flat:
            y = y.to_frame("y0" if y.name is None else y.name) if hasattr(y, "name") else y[:, None]
        outputs, names = as_matrix(y, "y")
        if len(outputs) != X.shape[0]:
            raise ValueError(
                f"y must have one row for each row of X, {X.shape[0]} in all, not {len(outputs)}."
            )
        check_finite(outputs, names, "y")
        check_size(float(np.abs(outputs).max()), "y")
        weights = as_weights(sample_weight, X.shape[0])
        labels = _output_labels(names, outputs.shape[1])
        return Dataset(X, outputs.astype(np.float64), weights, self._names, labels)


class NonoverlapRegressor(OutputsModel, SingleFit):
    """Linear regression of several outputs, with penalties that give each its own variables.

    With one row of W for each of m outputs and `G = W @ W.T`, it finds a stationary point of

        weighted mean of |y - W x - intercept|^2 / 2 + alpha |W|_1 + l2 / 2 |W|^2
            + ldd (tr G - log det G - m) + exclusive sum_{i<j} |W_i| . |W_j|

    With `ldd=0` and `exclusive=0` that is a separate lasso for each output. The outputs are
    never rescaled, so give them comparable units.

    Parameters
    ----------
    alpha, ldd, exclusive, l2, disjoint, fit_intercept, standardize
    tol, max_iter, random_state, verbose
        As in `NonoverlapClassifier`, with outputs in the place of classes.

    Attributes
    ----------
    coef_ : (outputs, columns), also for a single output.
    intercept_ : (outputs,).
    selected_ : for each output, the names of its columns. Outputs without names are y0, y1, ...
    support_, overlap_, n_iter_, stationarity_ : as in `NonoverlapClassifier`.
    """


class NonoverlapRegressorCV(OutputsModel, Tuned):
    """`NonoverlapRegressor`, with alpha, ldd and exclusive chosen by cross-validation.

    With one row of W for each of m outputs and `G = W @ W.T`, the objective is

        weighted mean of |y - W x - intercept|^2 / 2 + alpha |W|_1 + l2 / 2 |W|^2
            + ldd (tr G - log det G - m) + exclusive sum_{i<j} |W_i| . |W_j|

    Parameters and attributes are those of `NonoverlapClassifierCV`, except that folds are not
    stratified, `scoring=None` is the first term above, negated, and `cv_results_` has
    `mean_test_squared_error`, the mean over rows and outputs, in place of the accuracy.
    """

    _single = NonoverlapRegressor
    _readable = "mean_test_squared_error"

    def _check_sample(self, X: Any, y: Any, sample_weight: Any) -> Dataset:
        sample = super()._check_sample(X, y, sample_weight)
        offsets = sample.y - sample.y[sample.weights.argmax()]
        spreads = np.sqrt(sample.weights @ (offsets - sample.weights @ offsets) ** 2)
        smallest = np.where(spreads > 0, spreads, np.inf).argmin()
        if spreads.max() > WIDEST_RATIO * spreads[smallest] > 0:
            warnings.warn(
                f"Output {str(sample.labels[spreads.argmax()])!r} varies "
                f"{spreads.max() / spreads[smallest]:.0f} times as much as "
                f"{str(sample.labels[smallest])!r}, so it alone will choose alpha and the others "
                "may select nothing. Divide each output by its standard deviation first.",
                stacklevel=3,
            )
        return sample

    def _folds(self, sample: Dataset, groups: Any, seed: int) -> tuple[list[Fold], float]:
        if len(sample.y) < 2:
            raise ValueError("Cross-validation needs two rows or more, but X has 1 sample.")
        cv = as_splitter(self.cv, np.zeros(len(sample.y)), groups, sample.weights, seed)
        return split(cv, sample.X, sample.y, groups, sample.weights), 1.0

    def _truth(self, sample: Dataset) -> np.ndarray:
        return sample.y


def _output_labels(names: Any, count: int) -> np.ndarray:
    labels = [f"y{k}" for k in range(count)] if names is None else names
    if len(set(labels)) < count:
        raise ValueError("y has two columns of the same name; rename one.")
    return np.fromiter(labels, dtype=object)
