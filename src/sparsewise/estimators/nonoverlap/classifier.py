"""Multiclass logistic regression in which each class selects its own variables."""

from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from sparsewise._checks import warn_not_optimal
from sparsewise.data.checks import as_weights
from sparsewise.data.dataset import Dataset
from sparsewise.data.labels import encode_labels
from sparsewise.estimators.nonoverlap.supervised import SingleFit, SupervisedModel
from sparsewise.penalties.penalty import Penalty
from sparsewise.solvers.nonoverlap.classification import Classification
from sparsewise.solvers.nonoverlap.problem import MultiResponseProblem
from sparsewise.solvers.nonoverlap.solver import Solution


class SoftmaxModel(ClassifierMixin, SupervisedModel):
    """What the classifier and its cross-validated form share."""

    _problem = Classification

    @property
    def classes_(self) -> np.ndarray:
        """The labels that have positive weight, sorted."""
        check_is_fitted(self, "coef_")
        return self._labels

    def decision_function(self, X: Any) -> np.ndarray:
        """Scores, (rows, classes). For two classes, the log odds of `classes_[1]`, (rows,)."""
        scores = self._linear_predictor(X)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def predict_proba(self, X: Any) -> np.ndarray:
        """Probabilities, (rows, classes), in the order of `classes_`."""
        return softmax(self._linear_predictor(X), axis=1)

    def predict(self, X: Any) -> np.ndarray:
        """The most probable class of each row."""
        best = self._linear_predictor(X).argmax(axis=1)
        return self.classes_[best]

    def _check_sample(self, X: Any, y: Any, sample_weight: Any) -> Dataset:
        X = self._check_X(X, reset=True)
        labels, codes = encode_labels(y, X.shape[0])
        weights = as_weights(sample_weight, X.shape[0])
        present = labels[np.unique(codes[weights > 0])]
        if len(present) < 2:
            where = "" if len(labels) < 2 else " among the rows of positive sample_weight"
            raise ValueError(
                f"y has only one class{where}, {present.tolist()[0]!r}; pass two or more."
            )
        return Dataset(X, codes, weights, self._names, labels)


class NonoverlapClassifier(SoftmaxModel, SingleFit):
    """Multiclass logistic regression, with penalties that give each class its own variables.

    With one row of W for each of m classes and `G = W @ W.T`, it finds a stationary point of

        weighted mean softmax loss + alpha |W|_1 + l2 / 2 |W|^2
            + ldd (tr G - log det G - m) + exclusive sum_{i<j} |W_i| . |W_j|

    The intercepts are not penalized. The last two terms are not convex. The defaults give the
    LDD-L1 model; `NonoverlapClassifierCV` finds strengths that suit the data.

    Parameters
    ----------
    alpha : float, default=0.01
        Strength of the L1 penalty. Larger values select fewer variables.
    ldd : float, default=0.01
        Strength of the log-determinant penalty, which draws the rows towards being orthogonal
        and of length 1, and keeps a variable for each class. With more classes than
        non-constant columns, `W.T @ W` takes the place of G and every column is kept.
    exclusive : float, default=0.0
        Strength of the penalty on variables that classes share. With `ldd=0` too, the model is
        plain multinomial L1.
    l2 : float, default=0.0
        Strength of the ridge penalty.
    disjoint : bool, default=False
        Let each variable serve at most one class, so that `overlap_` is exactly 0.
    fit_intercept : bool, default=True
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
    classes_ : the labels that have positive weight, sorted.
    coef_ : (classes, columns). Two classes have two rows.
    intercept_ : (classes,), summing to zero.
    support_ : where `coef_` is not zero.
    selected_ : for each label, the names of its columns; x0, x1, ... if X had none.
    overlap_ : the `overlap` of `coef_`.
    n_iter_ : the steps taken.
    stationarity_ : the largest violation of the optimality conditions, as a share of alpha.
    """

    def _review(self, problem: MultiResponseProblem, penalty: Penalty, solution: Solution) -> None:
        if not (penalty.alpha or penalty.ldd or penalty.l2) and problem.is_saturated(solution):
            warn_not_optimal(
                "The classes are separable, so without a penalty no finite coefficients are "
                "best and the size of these is arbitrary. Make alpha or l2 positive."
            )
