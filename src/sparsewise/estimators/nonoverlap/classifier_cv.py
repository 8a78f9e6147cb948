"""The nonoverlap classifier, with its strengths chosen by cross-validation."""

from numpy.typing import ArrayLike

from sparsewise._checks import ClassWeightLike, CVLike, RandomStateLike, ScoringLike, as_flag
from sparsewise.estimators.nonoverlap.classifier import NonoverlapClassifier, SoftmaxModel
from sparsewise.estimators.nonoverlap.tuning import TunedFit
from sparsewise.losses.base import Loss
from sparsewise.losses.binary import LogisticFamily
from sparsewise.losses.catalogue import Logistic
from sparsewise.losses.labels import Labels
from sparsewise.losses.multinomial import LogLoss
from sparsewise.penalties.penalty import Penalty
from sparsewise.selection.grid_search import GridSearch, explore
from sparsewise.selection.short_lists import SecondPass, short_lists
from sparsewise.solvers.nonoverlap.solver import Settings


class NonoverlapClassifierCV(SoftmaxModel, TunedFit):
    """Multiclass logistic regression that gives each class its own variables, tuned in folds.

    With one row of W for each of m classes and `G = W @ W.T`, the objective is

        weighted mean softmax loss + alpha |W|_1 + l2 / 2 |W|^2
            + ldd (tr G - log det G - m) + exclusive sum_{i<j} |W_i| . |W_j|

    For each pair of ldd and exclusive it follows a warm-started path down alpha, in every fold
    and on all the rows. By default it then shortens the lists: see `prune`.
    Each fold is encoded and standardized by its own training rows.

    Parameters
    ----------
    alphas : sequence of floats, int or None, default=None
        The values to try, or how many to spread over the useful range. None takes five to a
        decade, and ends a path once the held-out results are clearly past their best or the
        training rows are fitted all but perfectly.
    ldds : sequence of floats or None, default=None
        The values of ldd to try with every exclusive. None tries 0. Where `prune` does not apply,
        it then raises ldd for as long as that helps.
    exclusives : sequence of floats or None, default=None
        The values of exclusive to try. None tries 0 and two that follow the data's scale, and
        stronger ones if `max_overlap` needs them. `ldds=[0], exclusives=[0]` tunes plain L1.
    disjoint : bool, default=False
        Let each variable serve at most one class. `exclusives` then has no effect.
    max_overlap : float or None, default=None
        Choose only among the models whose `overlap_` is at most this.
    prune : bool, default=True
        Consider only lists that are no longer than those of plain L1 under `rule`, and share no
        more. Give up as much as one standard error for lists that are shorter still. It does not
        apply with listed strengths, `disjoint` or `rule="ebic"`.
    reassign : bool, default=True
        With `prune`, let a second pass compete with the penalized models. It refits a model's
        variables at a quarter of alpha. Or it gives each to the class with the best Bayes factor
        for it, and refits under a light ridge alone.
    l2 : float, default=0.0
        Strength of the ridge penalty.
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
        The `stationarity_` of the final model. Candidates are fitted to its square root.
    cv : int, splitter or iterable of (train, test), default=5
        A number gives folds that share out each class: of shuffled rows, or of whole `groups`.
    scoring : str, callable or None, default=None
        A scikit-learn scorer. None is the held-out log loss, negated so that high is good.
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
    relaxed_, reassigned_ : bool
        Whether either kind of second pass was chosen. That row of `cv_results_` then describes it.
    cv_results_ : dict of ndarray
        An entry for each candidate: `alpha`, `ldd`, `exclusive`, `mean_test_score`,
        `sem_test_score`, `split0_test_score` and so on, and the `overlap` and the number of nonzero
        coefficients, `n_selected`, of its fit to all the rows.
        `mean_test_accuracy` is the held-out accuracy.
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
        The steps taken from the previous point of the path.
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
    >>> model = sw.NonoverlapClassifierCV(disjoint=True).fit(X, y)
    >>> model.coef_.argmax(axis=1).tolist()  # each class's strongest column
    [0, 1, 2]
    >>> model.overlap_
    0.0
    """

    _plain = NonoverlapClassifier
    _named_loss = Logistic()

    def __init__(
        self,
        *,
        alphas: ArrayLike | None = None,
        ldds: ArrayLike | None = None,
        exclusives: ArrayLike | None = None,
        l2: float = 0.0,
        disjoint: bool = False,
        max_overlap: float | None = None,
        prune: bool = True,
        reassign: bool = True,
        penalty_factor: ArrayLike | None = None,
        positive: bool = False,
        fit_intercept: bool = True,
        standardize: bool = False,
        cv: CVLike = 5,
        scoring: ScoringLike = None,
        rule: str = "min",
        n_jobs: int | None = None,
        class_weight: ClassWeightLike = None,
        tol: float = 1e-4,
        max_iter: int = 10_000,
        random_state: RandomStateLike = None,
        verbose: bool | None = None,
    ) -> None:
        super().__init__(
            alphas=alphas,
            ldds=ldds,
            exclusives=exclusives,
            l2=l2,
            disjoint=disjoint,
            max_overlap=max_overlap,
            penalty_factor=penalty_factor,
            positive=positive,
            fit_intercept=fit_intercept,
            standardize=standardize,
            cv=cv,
            scoring=scoring,
            rule=rule,
            n_jobs=n_jobs,
            tol=tol,
            max_iter=max_iter,
            random_state=random_state,
            verbose=verbose,
        )
        self.class_weight = class_weight
        self.prune = prune
        self.reassign = reassign

    @property
    def _loss(self) -> Loss:  # type: ignore[override]
        return Labels(LogisticFamily()) if self.multilabel_ else LogLoss()

    def _check_settings(self) -> Settings:
        as_flag(self.prune, "prune")
        as_flag(self.reassign, "reassign")
        return super()._check_settings()

    def _choose(
        self,
        grid: GridSearch,
        base: Penalty,
        ldds: list[float] | None,
        exclusives: list[float] | None,
        max_overlap: float,
    ) -> int:
        listed = any(given is not None for given in (self.alphas, ldds, exclusives))
        if listed or base.disjoint or self.rule == "ebic" or not self.prune:
            index = super()._choose(grid, base, ldds, exclusives, max_overlap)
            second_pass = SecondPass.NONE
        else:
            # LDD buys its little accuracy with dense rows, which could never be chosen.
            explore(grid, base, [0.0], None, max_overlap)
            constrained = base.l2 or base.positive or base.factors is not None
            index, second_pass = short_lists(
                grid,
                max_overlap,
                refit=self.reassign,
                reassign=not (constrained or self.multilabel_),
            )
        self.relaxed_ = second_pass is SecondPass.RELAXED
        self.reassigned_ = second_pass is SecondPass.REASSIGNED
        return index
