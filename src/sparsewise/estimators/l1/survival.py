"""Cox's proportional hazards model under the L1 penalty, at one alpha, given or tuned."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from sparsewise._checks import (
    CVLike,
    FeatureGroupsLike,
    RandomStateLike,
    ScoringLike,
    SignsLike,
    TableLike,
    TargetLike,
    as_seed,
)
from sparsewise.data.checks import as_weights
from sparsewise.data.dataset import Dataset
from sparsewise.data.survival import as_strata, as_survival
from sparsewise.design.storage import selected_product
from sparsewise.estimators.l1.base import L1Model, TunedL1Model
from sparsewise.losses.base import Loss
from sparsewise.losses.baseline_hazard import BaselineHazard, as_times
from sparsewise.losses.catalogue import Cox, NamedLoss
from sparsewise.losses.cox import CoxFamily
from sparsewise.selection.concordance import concordance
from sparsewise.selection.scores import Scorer, SurvivalScoring


class _Survival(L1Model):
    _purpose = "survival"
    fit_intercept = False
    ties: str

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    @property
    def loss(self) -> Cox:  # type: ignore[override]
        """What `ties` makes of the loss."""
        return Cox(self.ties)

    def predict(self, X: TableLike, *, offset: ArrayLike | None = None) -> np.ndarray:
        """Predict each row's log relative hazard.

        Parameters
        ----------
        X : array, sparse matrix, data frame or AnnData
            Rows with the columns that were fitted.
        offset : array-like of shape (n_samples,), optional
            Added to the linear predictor. Needed if `fit` had one.

        Returns
        -------
        ndarray of shape (n_samples,)
            `X @ coef_` plus any offset. Higher means an earlier event.
        """
        return self._with_offset(self._linear_predictor(X), offset)

    def predict_survival(
        self,
        X: TableLike,
        times: ArrayLike,
        *,
        offset: ArrayLike | None = None,
        strata: ArrayLike | None = None,
    ) -> np.ndarray:
        """Predict the probability of no event up to each time, if the row never changes.

        Parameters
        ----------
        X : array, sparse matrix, data frame or AnnData
            Rows with the columns that were fitted.
        times : array-like of shape (n_times,)
            When to evaluate the curves.
        offset : array-like of shape (n_samples,), optional
            Added to the linear predictor. Needed if `fit` had one.
        strata : array-like of shape (n_samples,), optional
            Each row's stratum. Needed if `fit` had strata.

        Returns
        -------
        ndarray of shape (n_samples, n_times)
            The curves, which are flat after the last event in training.
        """
        predictor = self.predict(X, offset=offset)
        codes = self._baseline.codes(*as_strata(strata, len(predictor)), len(predictor))
        return self._baseline.survival(predictor, codes, as_times(times))

    def score(
        self,
        X: TableLike,
        y: TargetLike,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
        strata: ArrayLike | None = None,
    ) -> float:
        """Score the predictions by Harrell's concordance.

        Parameters
        ----------
        X : array, sparse matrix, data frame or AnnData
            Rows with the columns that were fitted.
        y : array-like
            scikit-survival's structured array, or the columns (time, event) or (start, stop,
            event).
        sample_weight : array-like of shape (n_samples,), optional
            The rows' weights.
        offset : array-like of shape (n_samples,), optional
            Added to the linear predictor. Needed if `fit` had one.
        strata : array-like of shape (n_samples,), optional
            Only rows of one stratum are compared.

        Returns
        -------
        float
            0.5 for a guess, and 1 at best.
        """
        predictor = self.predict(X, offset=offset)
        weights = as_weights(sample_weight, len(predictor))
        codes, _ = as_strata(strata, len(predictor))
        data = Dataset(None, as_survival(y, weights), weights, strata=codes)
        return float(concordance(data, predictor[:, None])[0])

    @property
    def baseline_hazard_(self) -> pd.DataFrame:
        """The cumulative hazard at each event time, of a row whose `predict` is 0."""
        check_is_fitted(self)
        return self._baseline.to_frame()

    def _check_response(self, y: TargetLike, weights: np.ndarray) -> tuple[np.ndarray, ...]:
        return as_survival(y, weights), np.empty(0), weights

    def _kinds_of_rows(self, data: Dataset) -> np.ndarray:
        return data.y[:, -1].astype(int)  # the events

    def _ignores_shifts(self) -> bool:
        return True  # the baseline hazard takes them up

    def _set_coefficients(self, coef: np.ndarray, intercept: np.ndarray) -> None:
        self.coef_ = coef[0]
        self.intercept_ = 0.0

    def _fit(
        self, data: Dataset, strata: ArrayLike | None, sample_weight: ArrayLike | None
    ) -> Self:
        codes, labels = as_strata(strata, len(data.y))
        data = replace(data, strata=codes)
        self._solve(data, sample_weight)
        family = CoxFamily(efron=self.ties != "breslow")
        self._baseline = BaselineHazard.of(family, data, self._fitted_predictor(data), labels)
        return self

    def _fitted_predictor(self, data: Dataset) -> np.ndarray:
        return selected_product(data.X, self.coef_)

    def _solve(self, data: Dataset, sample_weight: ArrayLike | None) -> None:
        self._fit_at_alpha(self._task(data), data)


class L1Survival(_Survival):
    """Cox's proportional hazards model at one strength of the L1 penalty.

    It minimizes

        -log partial likelihood / rows + alpha * sum_j f_j |coef_j| + l2 / 2 * |coef|^2

    With weights, their sum takes the place of the number of rows.

    Parameters
    ----------
    alpha : float, default=0.01
        The strength of the penalty, on the scale of glmnet and scikit-survival's Coxnet.
    ties : {"efron", "breslow", "exact"}, default="efron"
        How events at one time are counted. R's survival uses the first, and glmnet the second.
        "exact" is conditional logistic regression, for matched sets as `strata` with one time.
    penalty_factor : array-like of shape (n_features,), optional
        The factors f, which are 1 by default. 0 keeps a variable in the model. A categorical column
        takes one factor, or one for each of its variables.
    l2 : float, default=0.0
        The strength of the ridge penalty.
    positive : bool, default=False
        Whether every coefficient must be at least 0.
    signs : array-like of shape (n_features,) or dict by column, optional
        1 holds a column's coefficient to at least 0, -1 to at most 0, and 0 leaves it free.
    standardize : bool, default=False
        Penalize the coefficients per standard deviation. Set it unless the columns share a unit.
        `coef_` is in the units of X either way.
    alpha_min_ratio : float, optional
        End the path at this share of the largest alpha, if that comes before `alpha`.
    max_features : int, optional
        End the path before it has more variables than this. So `alpha=0, max_features=5` gives five
        variables, or fewer if the fifth enters in a tie with the sixth.
    relax : bool, default=False
        Refit the selected variables with a thousandth of alpha, which undoes the shrinkage.
    l1_ratio : float, default=1.0
        The share of alpha that goes to the L1 penalty; the rest is a ridge, as in the elastic net.
    feature_groups : array-like, dict or "columns", optional
        Variables that enter or leave together, by the group lasso: a label for each column, a dict
        from label to columns, or "columns" for the levels of each categorical column.
    group_ratio : float, default=1.0
        The share of the L1 penalty that is on whole groups; the rest is on single variables.

    Attributes
    ----------
    coef_ : ndarray of shape (n_variables,)
        The log hazard ratio of each variable: a column of numbers, or a level of a categorical
        column.
    intercept_ : float
        Always 0.
    baseline_hazard_ : DataFrame
        `time` and `cumulative_hazard`, and `stratum` if there are any.
    support_ : ndarray of bool
        Where `coef_` is not zero.
    selected_ : list of str
        The columns of X that have a variable in the model.
    alpha_ : float
        The alpha at which the variables were selected.
    loss_ : object from `sparsewise.losses`
        The loss, with any parameter that was worked out from the data.
    encoder_ : TableEncoder or None
        What made the variables, if X was a data frame. Its `get_feature_names_out` names them.

    Examples
    --------
    >>> import numpy as np
    >>> import sparsewise as sw
    >>> rng = np.random.default_rng(1)
    >>> X = rng.normal(size=(200, 10))
    >>> times = rng.exponential(np.exp(X[:, 3] - X[:, 0]))
    >>> y = np.column_stack([np.minimum(times, 3), times < 3])  # (time, event)
    >>> model = sw.L1Survival(alpha=0.15).fit(X, y)
    >>> model.selected_
    ['x0', 'x3']
    >>> model.predict_survival(X[:5], times=[1, 2]).shape
    (5, 2)
    """

    def __init__(
        self,
        alpha: float = 0.01,
        *,
        ties: str = "efron",
        penalty_factor: ArrayLike | None = None,
        l2: float = 0.0,
        positive: bool = False,
        signs: SignsLike = None,
        standardize: bool = False,
        alpha_min_ratio: float | None = None,
        max_features: int | None = None,
        relax: bool = False,
        l1_ratio: float = 1.0,
        feature_groups: FeatureGroupsLike = None,
        group_ratio: float = 1.0,
    ) -> None:
        self.alpha = alpha
        self.ties = ties
        self.penalty_factor = penalty_factor
        self.l2 = l2
        self.positive = positive
        self.signs = signs
        self.standardize = standardize
        self.alpha_min_ratio = alpha_min_ratio
        self.max_features = max_features
        self.relax = relax
        self.l1_ratio = l1_ratio
        self.feature_groups = feature_groups
        self.group_ratio = group_ratio

    def fit(
        self,
        X: TableLike,
        y: TargetLike,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
        strata: ArrayLike | None = None,
    ) -> Self:
        """Follow the path down to `alpha`.

        Parameters
        ----------
        X : array, sparse matrix, data frame or AnnData
            The training rows. A frame may hold text and gaps.
        y : array-like
            scikit-survival's structured array, or the columns (time, event) or (start, stop,
            event).
        sample_weight : array-like of shape (n_samples,), optional
            The rows' weights.
        offset : array-like of shape (n_samples,), optional
            Added to the linear predictor.
        strata : array-like of shape (n_samples,), optional
            Each stratum has its own baseline hazard.

        Returns
        -------
        self
            The fitted estimator.
        """
        data = self._check_rows(X, y, sample_weight=sample_weight, offset=offset)
        return self._fit(data, strata, sample_weight)


class L1SurvivalCV(_Survival, TunedL1Model):
    """Cox's model, with the L1 penalty's strength chosen by cross-validation.

    At each alpha it minimizes

        -log partial likelihood / rows + alpha * sum_j f_j |coef_j| + l2 / 2 * |coef|^2

    The candidates come from the path on all rows. Encoding, standardizing and refitting are done
    inside each fold.

    Parameters
    ----------
    ties : {"efron", "breslow", "exact"}, default="efron"
        How events at one time are counted. R's survival uses the first, and glmnet the second.
        "exact" is conditional logistic regression, for matched sets as `strata` with one time.
    penalty_factor : array-like of shape (n_features,), optional
        The factors f, which are 1 by default. 0 keeps a variable in the model. A categorical column
        takes one factor, or one for each of its variables.
    l2 : float, default=0.0
        The strength of the ridge penalty.
    positive : bool, default=False
        Whether every coefficient must be at least 0.
    signs : array-like of shape (n_features,) or dict by column, optional
        1 holds a column's coefficient to at least 0, -1 to at most 0, and 0 leaves it free.
    standardize : bool, default=False
        Penalize the coefficients per standard deviation. Set it unless the columns share a unit.
        `coef_` is in the units of X either way.
    alpha_min_ratio : float, optional
        Where the search ends, as a share of the largest alpha. By default at 0.001; further down if
        the columns differ in scale or the score is still improving, and sooner on some wide tables
        if the best model is clearly past.
    max_features : int, optional
        End the path before it has more variables than this.
    relax : bool, default=False
        Refit each candidate's variables without the L1 penalty. The folds score the refits.
    l1_ratio : float or list of float, default=1.0
        The share of alpha that goes to the L1 penalty; the rest is a ridge. Of a list, the value
        that reaches the best score is taken, and `rule` then chooses alpha.
    feature_groups : array-like, dict or "columns", optional
        Variables that enter or leave together, by the group lasso: a label for each column, a dict
        from label to columns, or "columns" for the levels of each categorical column.
    group_ratio : float, default=1.0
        The share of the L1 penalty that is on whole groups; the rest is on single variables.
    alphas : int or array-like, optional
        So many candidates, or just these. By default they come from the path on all rows.
    cv : int, splitter or list of (train, test) indices, default=5
        A number gives folds that share out the events: of rows, or of whole groups if `fit` is
        given `groups`. Give those if one subject has several rows.
    scoring : "concordance" or callable, optional
        By default, what a fold adds to the log partial likelihood of its training rows. A callable
        gets y as a structured array.
    rule : {"min", "1se", "ebic"}, default="min"
        Take the best score, or the largest alpha within one standard error of it. "ebic" needs no
        folds: its score is the negated extended BIC, among models of at most n / 2 variables. With
        `prune`, "1se" takes the shortest refit within one paired standard error of the best refit,
        unless the best lasso model beats that by two.
    prune : bool, default=False
        Also try pruned refits: the lasso's variables, refitted without its penalty and then dropped
        or added by the size of their z statistic. They give a shorter list where effects are clear.
        Groups are pruned whole, and a penalty factor of 0 protects a variable.
    n_jobs : int, optional
        How many folds to run at once; -1 for one on each core.
    random_state : int, RandomState or Generator, optional
        Shuffles the rows when `cv` is a number. None acts as 0.

    Attributes
    ----------
    coef_ : ndarray of shape (n_variables,)
        The log hazard ratio of each variable: a column of numbers, or a level of a categorical
        column.
    intercept_ : float
        Always 0.
    baseline_hazard_ : DataFrame
        `time` and `cumulative_hazard`, and `stratum` if there are any.
    support_ : ndarray of bool
        Where `coef_` is not zero.
    selected_ : list of str
        The columns of X that have a variable in the model.
    alpha_ : float
        The alpha at which the variables were selected. For a pruned refit, one at which the
        lasso has as many variables.
    loss_ : object from `sparsewise.losses`
        The loss, with any parameter that was worked out from the data.
    encoder_ : TableEncoder or None
        What made the variables, if X was a data frame. Its `get_feature_names_out` names them.
    l1_ratio_ : float
        The chosen `l1_ratio`.
    pruned_ : bool
        Whether the model is a pruned refit.
    path_ : Path
        The path on all rows.
    cv_results_ : dict of ndarray
        For each candidate: `alpha`, `n_selected`, `mean_test_score`, its standard error
        `sem_test_score`, `mean_test_concordance`, `split0_test_score` and so on, and `l1_ratio` if
        that is a list. With `prune`, the refits follow the lasso's models, and `threshold` is the
        |z| that each asks of a variable, or NaN for the lasso's.
    best_index_ : int
        The chosen candidate's place in `cv_results_`.

    Examples
    --------
    >>> import numpy as np
    >>> import sparsewise as sw
    >>> rng = np.random.default_rng(1)
    >>> X = rng.normal(size=(200, 10))
    >>> times = rng.exponential(np.exp(X[:, 3] - X[:, 0]))
    >>> y = np.column_stack([np.minimum(times, 3), times < 3])  # (time, event)
    >>> model = sw.L1SurvivalCV(prune=True, rule="1se").fit(X, y)
    >>> model.selected_
    ['x0', 'x3']
    """

    _plain = L1Survival

    def __init__(
        self,
        *,
        ties: str = "efron",
        penalty_factor: ArrayLike | None = None,
        l2: float = 0.0,
        positive: bool = False,
        signs: SignsLike = None,
        standardize: bool = False,
        alpha_min_ratio: float | None = None,
        max_features: int | None = None,
        relax: bool = False,
        l1_ratio: float | Sequence[float] = 1.0,
        feature_groups: FeatureGroupsLike = None,
        group_ratio: float = 1.0,
        alphas: int | ArrayLike | None = None,
        cv: CVLike = 5,
        scoring: ScoringLike = None,
        rule: str = "min",
        prune: bool = False,
        n_jobs: int | None = None,
        random_state: RandomStateLike = None,
    ) -> None:
        self.ties = ties
        self.penalty_factor = penalty_factor
        self.l2 = l2
        self.positive = positive
        self.signs = signs
        self.standardize = standardize
        self.alpha_min_ratio = alpha_min_ratio
        self.max_features = max_features
        self.relax = relax
        self.l1_ratio = l1_ratio
        self.feature_groups = feature_groups
        self.group_ratio = group_ratio
        self.alphas = alphas
        self.cv = cv
        self.scoring = scoring
        self.rule = rule
        self.prune = prune
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(
        self,
        X: TableLike,
        y: TargetLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
        strata: ArrayLike | None = None,
    ) -> Self:
        """Choose a model on held-out rows, and fit it to all of them.

        Parameters
        ----------
        X : array, sparse matrix, data frame or AnnData
            The training rows. A frame may hold text and gaps.
        y : array-like
            scikit-survival's structured array, or the columns (time, event) or (start, stop,
            event).
        sample_weight : array-like of shape (n_samples,), optional
            The rows' weights.
        groups : array-like of shape (n_samples,), optional
            Rows with one label stay in one fold.
        offset : array-like of shape (n_samples,), optional
            Added to the linear predictor.
        strata : array-like of shape (n_samples,), optional
            Each stratum has its own baseline hazard.

        Returns
        -------
        self
            The fitted estimator.
        """
        data = self._check_rows(X, y, sample_weight=sample_weight, groups=groups, offset=offset)
        return self._fit(data, strata, sample_weight)

    def _solve(self, data: Dataset, sample_weight: ArrayLike | None) -> None:
        (self.path_,) = self._tune(data, as_seed(self.random_state), sample_weight)

    def _check_scoring(self, named_loss: NamedLoss | Loss) -> Callable[..., float] | None:
        return None if self.scoring == "concordance" else super()._check_scoring(named_loss)

    def _row_scoring(self, data: Dataset, loss: Loss, scorer: Scorer | None) -> SurvivalScoring:
        return SurvivalScoring(loss, scorer, by_concordance=self.scoring == "concordance")
