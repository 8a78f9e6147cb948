"""Multiclass logistic regression in which each class selects its own variables."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from sparsewise._checks import ClassWeightLike, RandomStateLike, warn_not_optimal
from sparsewise.estimators.labels import MultilabelClassifier
from sparsewise.estimators.nonoverlap.supervised import SingleFit, SupervisedModel
from sparsewise.penalties.penalty import Penalty
from sparsewise.solvers.nonoverlap.problem import Classification, Labelling, MultiResponseProblem
from sparsewise.solvers.nonoverlap.solver import Solution


class SoftmaxModel(MultilabelClassifier, SupervisedModel):
    """What the classifier and its cross-validated form share."""

    @property
    def _problem(self) -> type[Classification | Labelling]:  # type: ignore[override]
        return Labelling if self.multilabel_ else Classification

    @property
    def classes_(self) -> np.ndarray:
        """The classes that have positive weight, sorted; or the names of several labels."""
        check_is_fitted(self, "coef_")
        return self._labels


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
        Strength of the penalty on variables that classes share. If both this and `ldd` are 0, the
        model is plain multinomial L1.
    l2 : float, default=0.0
        Strength of the ridge penalty.
    disjoint : bool, default=False
        Let each variable serve at most one class, so that `overlap_` is exactly 0.
    penalty_factor : array of shape (columns,), optional
        Multiplies alpha for each column; 0 frees it of the L1 penalty. The other terms act on all
        columns. A categorical column takes one factor, or one for each of its variables.
    positive : bool, default=False
        Whether every coefficient must be at least 0, so that variables only speak for a class.
    fit_intercept : bool, default=True
        Whether each class has an intercept, which is not penalized.
    standardize : bool, default=False
        Penalize the coefficients of columns scaled to variance 1. `coef_` stays in the units of X.
    class_weight : dict or "balanced", optional
        Multiplies the rows' weights. "balanced" gives each class the same total.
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
    classes_ : ndarray of shape (classes,)
        The labels that have positive weight, sorted.
    coef_ : ndarray of shape (classes, variables)
        Two classes have two rows. A variable is a column of numbers, or a level of a category.
    intercept_ : ndarray of shape (classes,)
        They sum to zero.
    support_ : ndarray of bool
        Where the coefficients are not zero.
    selected_ : dict
        For each class, the names of its columns; x0, x1, ... if X had none.
    overlap_ : float
        How far the classes share their variables, from 0 for not at all to 1.
    encoder_ : TableEncoder or None
        What made the variables, if X was a data frame. `get_feature_names_out` names them.
    n_iter_ : int
        The steps taken.
    stationarity_ : float
        The largest violation of the optimality conditions, as a share of alpha.

    Examples
    --------
    Each class is high in a column of its own:

    >>> import numpy as np
    >>> import sparsewise as sw
    >>> X = np.random.default_rng(0).normal(size=(300, 10))
    >>> y = np.array(["a", "b", "c"]).repeat(100)
    >>> X[y == "a", 0] += 3
    >>> X[y == "b", 1] += 3
    >>> X[y == "c", 2] += 3
    >>> model = sw.NonoverlapClassifier(alpha=0.05, exclusive=0.1).fit(X, y)
    >>> model.selected_
    {'a': ['x0'], 'b': ['x1'], 'c': ['x2']}
    >>> model.overlap_
    0.0
    """

    def __init__(
        self,
        alpha: float = 0.01,
        *,
        ldd: float = 0.01,
        exclusive: float = 0.0,
        l2: float = 0.0,
        disjoint: bool = False,
        penalty_factor: ArrayLike | None = None,
        positive: bool = False,
        fit_intercept: bool = True,
        standardize: bool = False,
        class_weight: ClassWeightLike = None,
        tol: float = 1e-4,
        max_iter: int = 10_000,
        random_state: RandomStateLike = None,
        verbose: bool | None = None,
    ) -> None:
        super().__init__(
            alpha=alpha,
            ldd=ldd,
            exclusive=exclusive,
            l2=l2,
            disjoint=disjoint,
            penalty_factor=penalty_factor,
            positive=positive,
            fit_intercept=fit_intercept,
            standardize=standardize,
            tol=tol,
            max_iter=max_iter,
            random_state=random_state,
            verbose=verbose,
        )
        self.class_weight = class_weight

    def _review(self, problem: MultiResponseProblem, penalty: Penalty, solution: Solution) -> None:
        if not (penalty.alpha or penalty.ldd or penalty.l2) and problem.is_saturated(solution):
            warn_not_optimal(
                "The classes are separable, so without a penalty no finite coefficients are "
                "best and the size of these is arbitrary. Make alpha or l2 positive."
            )
