"""Least squares for several outputs, each of which selects its own variables."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin

from sparsewise.data.annotated import from_obs
from sparsewise.data.responses import as_outputs
from sparsewise.estimators.nonoverlap.supervised import SingleFit, SupervisedModel
from sparsewise.estimators.nonoverlap.tuning import TunedFit
from sparsewise.losses.catalogue import Squared
from sparsewise.selection.scores import SQUARED
from sparsewise.solvers.nonoverlap.problem import Regression

WIDEST_RATIO = 30  # between the spreads of outputs that one alpha can serve


class OutputsModel(MultiOutputMixin, RegressorMixin, SupervisedModel):
    """What the regressor and its cross-validated form share."""

    _problem = Regression

    def predict(self, X: Any) -> np.ndarray:
        """Fitted values, (rows, outputs), or (rows,) if `y` had one dimension."""
        fitted = self._linear_predictor(X)
        return fitted[:, 0] if self._flat else fitted

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The R^2 of `predict`."""
        return super().score(X, *from_obs(X, y=y, sample_weight=sample_weight))

    def _check_response(self, y: Any, weights: np.ndarray) -> tuple[np.ndarray, ...]:
        outputs, labels = as_outputs(y, len(weights))
        self._flat = outputs.ndim == 1
        return outputs.reshape(len(weights), -1), labels, weights


class NonoverlapRegressor(OutputsModel, SingleFit):
    """Linear regression of several outputs, with penalties that give each its own variables.

    With one row of W for each of m outputs and `G = W @ W.T`, it finds a stationary point of

        weighted mean of |y - W x - intercept|^2 / 2 + alpha |W|_1 + l2 / 2 |W|^2
            + ldd (tr G - log det G - m) + exclusive sum_{i<j} |W_i| . |W_j|

    With `ldd=0` and `exclusive=0` that is a separate lasso for each output. The outputs are
    never rescaled, so give them comparable units.

    Parameters
    ----------
    alpha, ldd, exclusive, l2, disjoint, penalty_factor, positive, fit_intercept, standardize
    tol, max_iter, random_state, verbose
        As in `NonoverlapClassifier`, with outputs in the place of classes.

    Attributes
    ----------
    coef_ : (outputs, variables), also for a single output.
    intercept_ : (outputs,).
    selected_ : for each output, the names of its columns. Outputs without names are y0, y1, ...
    support_, overlap_, encoder_, n_iter_, stationarity_ : as in `NonoverlapClassifier`.
    """


class NonoverlapRegressorCV(OutputsModel, TunedFit):
    """`NonoverlapRegressor`, with alpha, ldd and exclusive chosen by cross-validation.

    With one row of W for each of m outputs and `G = W @ W.T`, the objective is

        weighted mean of |y - W x - intercept|^2 / 2 + alpha |W|_1 + l2 / 2 |W|^2
            + ldd (tr G - log det G - m) + exclusive sum_{i<j} |W_i| . |W_j|

    Parameters and attributes are those of `NonoverlapClassifierCV`, except that there is no
    `class_weight`, `scoring=None` is the first term above, negated, and `cv_results_` has
    `mean_test_squared_error`, the mean over rows and outputs, in place of the accuracy.
    """

    _plain, _loss, _named_loss = NonoverlapRegressor, SQUARED, Squared()

    def _check_response(self, y: Any, weights: np.ndarray) -> tuple[np.ndarray, ...]:
        outputs, labels, weights = super()._check_response(y, weights)
        offsets = outputs - outputs[weights.argmax()]
        spreads = np.sqrt(weights @ (offsets - weights @ offsets) ** 2)
        smallest = np.where(spreads > 0, spreads, np.inf).argmin()
        if spreads.max() > WIDEST_RATIO * spreads[smallest] > 0:
            warnings.warn(
                f"Output {str(labels[spreads.argmax()])!r} varies "
                f"{spreads.max() / spreads[smallest]:.0f} times as much as "
                f"{str(labels[smallest])!r}, so it alone will choose alpha and the others "
                "may select nothing. Divide each output by its standard deviation first.",
                stacklevel=4,
            )
        return outputs, labels, weights
