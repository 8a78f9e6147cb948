"""The nonoverlap classifier, with its strengths chosen by cross-validation."""

from collections.abc import Callable
from typing import Any

import numpy as np

from sparsewise.data.dataset import Dataset
from sparsewise.estimators.nonoverlap.classifier import NonoverlapClassifier, SoftmaxModel
from sparsewise.estimators.nonoverlap.tuning import Tuned
from sparsewise.selection.class_folds import class_folds
from sparsewise.selection.folds import Fold
from sparsewise.solvers.nonoverlap.problem import MultiResponseProblem
from sparsewise.solvers.nonoverlap.solver import Solution


class NonoverlapClassifierCV(SoftmaxModel, Tuned):
    """`NonoverlapClassifier`, with alpha, ldd and exclusive chosen by cross-validation.

    With one row of W for each of m classes and `G = W @ W.T`, the objective is

        weighted mean softmax loss + alpha |W|_1 + l2 / 2 |W|^2
            + ldd (tr G - log det G - m) + exclusive sum_{i<j} |W_i| . |W_j|

    For each pair of ldd and exclusive it follows a warm-started path down alpha, in every fold
    and on all the rows. The final model is a point of the latter.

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
        Let each variable serve at most one class. `exclusives` then has no effect.
    max_overlap : float or None, default=None
        Choose only among the models whose `overlap_` is at most this.
    l2, fit_intercept, standardize, max_iter, verbose
        As in `NonoverlapClassifier`. Each fold is standardized by its own training rows.
    tol : float, default=1e-4
        The `stationarity_` of the final model. Candidates are fitted to its square root.
    cv : int, splitter or iterable of (train, test), default=5
        A number gives shuffled folds stratified by class, or `GroupKFold` if `fit` gets groups.
    scoring : str, callable or None, default=None
        A scikit-learn scorer. None is the held-out log loss, negated so that high is good.
    rule : "min" or "1se", default="min"
        The best score, or the smallest model within one standard error of it.
    n_jobs : int or None, default=None
        How many folds run at once.
    random_state : int, RandomState, Generator or None, default=None
        Shuffles the folds when `cv` is a number, and breaks ties in the start. None acts as 0.

    Attributes
    ----------
    alpha_, ldd_, exclusive_ : the chosen strengths.
    best_index_ : their position in `cv_results_`.
    cv_results_ : dict of arrays with one entry for each candidate: `alpha`, `ldd`, `exclusive`,
        `mean_test_score`, `sem_test_score`, `mean_test_accuracy`, and the `overlap` and the
        number of nonzero coefficients, `n_selected`, of its fit to all the rows.
    classes_, coef_, intercept_, support_, selected_, overlap_, n_iter_, stationarity_
        As in `NonoverlapClassifier`. `n_iter_` counts from the previous point of the path.
    """

    _single = NonoverlapClassifier
    _readable = "mean_test_accuracy"
    _fewest_rivals = 3  # of two classes, a variable for one is a variable against the other

    def _folds(self, sample: Dataset, groups: Any, seed: int) -> tuple[list[Fold], float]:
        return class_folds(self.cv, sample.X, sample.y, groups, sample.weights, seed)

    def _truth(self, sample: Dataset) -> np.ndarray:
        return sample.labels[sample.y]

    def _check_scoring(self) -> Callable[[MultiResponseProblem, Solution, Dataset], float] | None:
        # scikit-learn's own log loss fails on a fold that lacks a class.
        return None if self.scoring == "neg_log_loss" else super()._check_scoring()
