"""Least squares for several outputs, each of which selects its own variables."""

import warnings

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MultiOutputMixin, RegressorMixin

from sparsewise._checks import TableLike, TargetLike
from sparsewise.data.annotated import from_obs
from sparsewise.data.dataset import Dataset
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

    def predict(self, X: TableLike) -> np.ndarray:
        """Predict every output.

        Parameters
        ----------
        X : array, sparse matrix, data frame or AnnData of shape (rows, columns)
            New rows, with the columns that `fit` was given.

        Returns
        -------
        ndarray of shape (rows, outputs)
            The shape is (rows,) if `y` had one dimension in `fit`.
        """
        fitted = self._linear_predictor(X)
        return fitted[:, 0] if self._flat else fitted

    def score(self, X: TableLike, y: TargetLike, sample_weight: ArrayLike | None = None) -> float:
        """Measure the R^2 of `predict`.

        Parameters
        ----------
        X : array, sparse matrix, data frame or AnnData of shape (rows, columns)
            New rows, with the columns that `fit` was given.
        y : array or data frame of shape (rows, outputs), or str
            The true values. For an AnnData, it may name a column of `obs`.
        sample_weight : array of shape (rows,), optional
            How much each row counts. Only the ratios matter.

        Returns
        -------
        float
            The mean over the outputs: 1 at best, and 0 for predicting their means.
        """
        return super().score(X, *from_obs(X, y=y, sample_weight=sample_weight))

    def _check_response(self, y: TargetLike, weights: np.ndarray) -> tuple[np.ndarray, ...]:
        outputs, labels = as_outputs(y, len(weights))
        self._flat = outputs.ndim == 1
        return outputs.reshape(len(weights), -1), labels, weights

    def _outcomes(self, y: TargetLike, weights: np.ndarray) -> Dataset:
        outputs = as_outputs(y, len(weights))[0]
        return Dataset(None, outputs[:, 0] if outputs.shape[1:] == (1,) else outputs, weights)


class NonoverlapRegressor(OutputsModel, SingleFit):
    """Linear regression of several outputs, with penalties that give each its own variables.

    With one row of W for each of m outputs and `G = W @ W.T`, it finds a stationary point of

        weighted mean of |y - W x - intercept|^2 / 2 + alpha |W|_1 + l2 / 2 |W|^2
            + ldd (tr G - log det G - m) + exclusive sum_{i<j} |W_i| . |W_j|

    With `ldd=0` and `exclusive=0` that is a separate lasso for each output. The outputs are
    never rescaled, so give them comparable units.

    Parameters
    ----------
    alpha : float, default=0.01
        Strength of the L1 penalty. Larger values select fewer variables.
    ldd : float, default=0.01
        Strength of the log-determinant penalty, which draws the rows towards being orthogonal
        and of length 1, and keeps a variable for each output. With more outputs than
        non-constant columns, `W.T @ W` takes the place of G and every column is kept.
    exclusive : float, default=0.0
        Strength of the penalty on variables that outputs share.
    l2 : float, default=0.0
        Strength of the ridge penalty.
    disjoint : bool, default=False
        Let each variable serve at most one output, so that `overlap_` is exactly 0.
    penalty_factor : array of shape (columns,), optional
        Multiplies alpha for each column; 0 frees it of the L1 penalty. The other terms act on all
        columns. A categorical column takes one factor, or one for each of its variables.
    positive : bool, default=False
        Whether every coefficient must be at least 0.
    fit_intercept : bool, default=True
        Whether each output has an intercept, which is not penalized.
    standardize : bool, default=False
        Penalize the coefficients of columns scaled to variance 1. `coef_` stays in the units of X.
    tol : float, default=1e-4
        Stop once `stationarity_` is at most this.
    max_iter : int, default=10000
        The most steps. Stopping short of `tol` gives a `ConvergenceWarning`.
    random_state : int, RandomState, Generator or None, default=None
        Breaks ties between equally good starts when `ldd > 0`. None acts as 0.
    verbose : bool or None, default=None
        Show progress on standard error. None shows it on a terminal, once a fit proves long.

    Attributes
    ----------
    coef_ : ndarray of shape (outputs, variables)
        Also for a single output. A variable is a column of numbers, or a level of a category.
    intercept_ : ndarray of shape (outputs,)
        Zeros, unless `fit_intercept` is set.
    support_ : ndarray of bool
        Where the coefficients are not zero.
    selected_ : dict
        For each output, the names of its columns; x0, x1, ... if X had none.
        Outputs without names are y0, y1, ...
    overlap_ : float
        How far the outputs share their variables, from 0 for not at all to 1.
    encoder_ : TableEncoder or None
        What made the variables, if X was a data frame. `get_feature_names_out` names them.
    n_iter_ : int
        The steps taken.
    stationarity_ : float
        The largest violation of the optimality conditions, as a share of alpha.

    Examples
    --------
    Each of two outputs follows two columns:

    >>> import numpy as np
    >>> import sparsewise as sw
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(200, 10))
    >>> Y = np.column_stack([X[:, 0] + X[:, 1], X[:, 2] - X[:, 3]])
    >>> Y += 0.3 * rng.normal(size=Y.shape)
    >>> model = sw.NonoverlapRegressor(alpha=0.1, exclusive=0.1).fit(X, Y)
    >>> model.selected_
    {'y0': ['x0', 'x1'], 'y1': ['x2', 'x3']}
    >>> model.predict(X).shape
    (200, 2)
    """


class NonoverlapRegressorCV(OutputsModel, TunedFit):
    """Linear regression that gives each of several outputs its own variables, tuned in folds.

    With one row of W for each of m outputs and `G = W @ W.T`, the objective is

        weighted mean of |y - W x - intercept|^2 / 2 + alpha |W|_1 + l2 / 2 |W|^2
            + ldd (tr G - log det G - m) + exclusive sum_{i<j} |W_i| . |W_j|

    For each pair of ldd and exclusive it follows a warm-started path down alpha, in every fold
    and on all the rows. The final model is a point of the latter. Each fold is encoded and
    standardized by its own training rows. The outputs are never rescaled, so give them comparable
    units.

    Parameters
    ----------
    alphas : sequence of floats, int or None, default=None
        The values to try, or how many to spread over the useful range. None takes five to a
        decade, and ends a path once the held-out results are clearly past their best or the
        training rows are fitted all but perfectly.
    ldds : sequence of floats or None, default=None
        The values of ldd to try with every exclusive. None tries 0, and then, with the best
        exclusive, raises ldd for as long as that helps.
    exclusives : sequence of floats or None, default=None
        The values of exclusive to try. None tries 0 and two that follow the data's scale, and
        stronger ones if `max_overlap` needs them. `ldds=[0], exclusives=[0]` tunes plain L1.
    disjoint : bool, default=False
        Let each variable serve at most one output. `exclusives` then has no effect.
    max_overlap : float or None, default=None
        Choose only among the models whose `overlap_` is at most this.
    l2 : float, default=0.0
        Strength of the ridge penalty.
    penalty_factor : array of shape (columns,), optional
        Multiplies alpha for each column; 0 frees it of the L1 penalty. The other terms act on all
        columns. A categorical column takes one factor, or one for each of its variables.
    positive : bool, default=False
        Whether every coefficient must be at least 0.
    fit_intercept : bool, default=True
        Whether each output has an intercept, which is not penalized.
    standardize : bool, default=False
        Penalize the coefficients of columns scaled to variance 1. `coef_` stays in the units of X.
    tol : float, default=1e-4
        The `stationarity_` of the final model. Candidates are fitted to its square root.
    cv : int, splitter or iterable of (train, test), default=5
        A number gives folds of shuffled rows, or of whole `groups`.
    scoring : str, callable or None, default=None
        A scikit-learn scorer. None is the held-out first term above, negated so that high is good.
    rule : "min", "1se" or "ebic", default="min"
        The best score, the smallest model within one standard error of it, or without folds the
        least extended BIC.
    n_jobs : int or None, default=None
        How many folds run at once.
    random_state : int, RandomState, Generator or None, default=None
        Shuffles the folds when `cv` is a number, and breaks ties in the start. None acts as 0.
    max_iter : int, default=10000
        The most steps. Stopping short of `tol` gives a `ConvergenceWarning`.
    verbose : bool or None, default=None
        Show progress on standard error. None shows it on a terminal, once a fit proves long.

    Attributes
    ----------
    alpha_, ldd_, exclusive_ : float
        The chosen strengths.
    best_index_ : int
        Their position in `cv_results_`.
    cv_results_ : dict of ndarray
        An entry for each candidate: `alpha`, `ldd`, `exclusive`, `mean_test_score`,
        `sem_test_score`, `split0_test_score` and so on, and the `overlap` and the number of nonzero
        coefficients, `n_selected`, of its fit to all the rows.
        `mean_test_squared_error` is the held-out mean over rows and outputs.
    coef_ : ndarray of shape (outputs, variables)
        Also for a single output. A variable is a column of numbers, or a level of a category.
    intercept_ : ndarray of shape (outputs,)
        Zeros, unless `fit_intercept` is set.
    support_ : ndarray of bool
        Where the coefficients are not zero.
    selected_ : dict
        For each output, the names of its columns; x0, x1, ... if X had none.
        Outputs without names are y0, y1, ...
    overlap_ : float
        How far the outputs share their variables, from 0 for not at all to 1.
    encoder_ : TableEncoder or None
        What made the variables, if X was a data frame. `get_feature_names_out` names them.
    n_iter_ : int
        The steps taken from the previous point of the path.
    stationarity_ : float
        The largest violation of the optimality conditions, as a share of alpha.

    Examples
    --------
    Each of two outputs follows two columns:

    >>> import numpy as np
    >>> import sparsewise as sw
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(200, 10))
    >>> Y = np.column_stack([X[:, 0] + X[:, 1], X[:, 2] - X[:, 3]])
    >>> Y += 0.3 * rng.normal(size=Y.shape)
    >>> model = sw.NonoverlapRegressorCV(rule="1se").fit(X, Y)
    >>> model.selected_
    {'y0': ['x0', 'x1'], 'y1': ['x2', 'x3']}
    """

    _plain = NonoverlapRegressor
    _loss = SQUARED
    _named_loss = Squared()

    def _check_response(self, y: TargetLike, weights: np.ndarray) -> tuple[np.ndarray, ...]:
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
