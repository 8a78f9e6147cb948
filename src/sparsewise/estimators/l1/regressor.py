"""L1-penalized regression at one alpha, given or tuned."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score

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
from sparsewise.data.annotated import from_obs
from sparsewise.data.checks import check_in_memory, is_dask
from sparsewise.data.responses import as_amounts
from sparsewise.estimators.l1.base import LossLike
from sparsewise.estimators.l1.lazy import LazyModel, TunedLazyModel
from sparsewise.losses.catalogue import implementation
from sparsewise.selection.scores import r_squared


class _Regressor(RegressorMixin, LazyModel):
    _purpose = "regression"

    def predict(
        self, X: TableLike, *, offset: ArrayLike | None = None, exposure: ArrayLike | None = None
    ) -> Any:
        """Predict y for each row.

        Parameters
        ----------
        X : array, sparse matrix, data frame or AnnData
            Rows with the columns that were fitted.
        offset : array-like of shape (n_samples,), optional
            Added to the linear predictor. Needed if `fit` had one.
        exposure : array-like of shape (n_samples,), optional
            Multiplies the mean, under a log link. Needed if `fit` had one.

        Returns
        -------
        ndarray of shape (n_samples,)
            The fitted values, which under a log link are means. For Dask data, a Dask array or
            series.
        """
        return self._predicted("_means", X, offset=offset, exposure=exposure)

    def _means(self, predictor: np.ndarray) -> np.ndarray:
        if not hasattr(self, "loss_"):  # the coefficients were set by hand
            return predictor
        return implementation(self.loss_).inverse_link(predictor)

    def score(
        self,
        X: TableLike,
        y: TargetLike,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
        exposure: ArrayLike | None = None,
    ) -> float:
        """Score the predictions by R^2.

        Parameters
        ----------
        X : array, sparse matrix, data frame or AnnData
            Rows with the columns that were fitted.
        y : array-like of shape (n_samples,)
            The amounts or counts.
        sample_weight : array-like of shape (n_samples,), optional
            The rows' weights.
        offset : array-like of shape (n_samples,), optional
            Added to the linear predictor. Needed if `fit` had one.
        exposure : array-like of shape (n_samples,), optional
            Multiplies the mean, under a log link. Needed if `fit` had one.

        Returns
        -------
        float
            1 for perfect predictions, and 0 for the mean of y.
        """
        if not is_dask(X):
            fitted = self.predict(X, offset=offset, exposure=exposure)
            check_in_memory(y, "y")
            check_in_memory(sample_weight, "sample_weight")
            y, sample_weight = from_obs(X, y=y, sample_weight=sample_weight)
            return r2_score(y, fitted, sample_weight=sample_weight)
        both = self._scored_on_dask("_means", X, y, sample_weight, offset=offset, exposure=exposure)
        error = both.squared_errors(np.ones((1, 1)), np.zeros(1))
        return float(r_squared(error, both.covariance[-1, -1])[0])

    def _set_coefficients(self, coef: np.ndarray, intercept: np.ndarray) -> None:
        self.coef_ = coef[0]
        self.intercept_ = float(intercept[0])

    def _check_response(self, y: TargetLike, weights: np.ndarray) -> tuple[np.ndarray, ...]:
        return as_amounts(y, len(weights)), np.empty(0), weights


class L1Regressor(_Regressor):
    """A sparse regression at one strength of the L1 penalty.

    It minimizes

        mean loss(y, X coef + intercept) + alpha * sum_j f_j |coef_j| + l2 / 2 * |coef|^2

    Parameters
    ----------
    alpha : float, default=1.0
        The strength of the L1 penalty, on the scale of scikit-learn's `Lasso`.
    loss : str or object from `sparsewise.losses`, default="squared"
        "squared", "huber", "absolute" or "quantile", of the residual; or "poisson", "gamma" or
        "tweedie", under which the mean is exp(X coef + intercept); or "binomial", for shares.
    penalty_factor : array-like of shape (n_features,), optional
        The factors f, which are 1 by default. 0 keeps a variable in the model. A categorical column
        takes one factor, or one for each of its variables.
    l2 : float, default=0.0
        The strength of the ridge penalty.
    positive : bool, default=False
        Whether every coefficient must be at least 0.
    signs : array-like of shape (n_features,) or dict by column, optional
        1 holds a column's coefficient to at least 0, -1 to at most 0, and 0 leaves it free.
    fit_intercept : bool, default=True
        Whether to fit an intercept, which is not penalized.
    standardize : bool, default=False
        Penalize the coefficients per standard deviation. Set it unless the columns share a unit.
        `coef_` is in the units of X either way.
    alpha_min_ratio : float, optional
        End the path at this share of the largest alpha, if that comes before `alpha`.
    max_features : int, optional
        End the path before it has more variables than this. So `alpha=0, max_features=5` gives five
        variables, or fewer if the fifth enters in a tie with the sixth.
    relax : bool, default=False
        Refit the selected variables without the L1 penalty, which undoes its shrinkage. A smooth
        loss keeps a thousandth of alpha, since it may have no unpenalized fit.
    l1_ratio : float, default=1.0
        The share of alpha that goes to the L1 penalty; the rest is a ridge, as in the elastic net.
        Below 1 it needs the squared loss or a smooth one.
    feature_groups : array-like, dict or "columns", optional
        Variables that enter or leave together, by the group lasso: a label for each column, a dict
        from label to columns, or "columns" for the levels of each categorical column.
    group_ratio : float, default=1.0
        The share of the L1 penalty that is on whole groups; the rest is on single variables.

    Attributes
    ----------
    coef_ : ndarray of shape (n_variables,)
        The coefficient of each variable: a column of numbers, or a level of a categorical column.
    intercept_ : float
        The constant of the linear predictor.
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
    >>> y = 2 * X[:, 0] - X[:, 3] + rng.normal(size=200)
    >>> model = sw.L1Regressor(alpha=0.3).fit(X, y)
    >>> model.selected_
    ['x0', 'x3']
    """

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        loss: LossLike = "squared",
        penalty_factor: ArrayLike | None = None,
        l2: float = 0.0,
        positive: bool = False,
        signs: SignsLike = None,
        fit_intercept: bool = True,
        standardize: bool = False,
        alpha_min_ratio: float | None = None,
        max_features: int | None = None,
        relax: bool = False,
        l1_ratio: float = 1.0,
        feature_groups: FeatureGroupsLike = None,
        group_ratio: float = 1.0,
    ) -> None:
        self.loss = loss
        self.penalty_factor = penalty_factor
        self.l2 = l2
        self.positive = positive
        self.signs = signs
        self.fit_intercept = fit_intercept
        self.standardize = standardize
        self.alpha_min_ratio = alpha_min_ratio
        self.max_features = max_features
        self.relax = relax
        self.l1_ratio = l1_ratio
        self.feature_groups = feature_groups
        self.group_ratio = group_ratio
        self.alpha = alpha

    def fit(
        self,
        X: TableLike,
        y: TargetLike,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
        exposure: ArrayLike | None = None,
    ) -> Self:
        """Follow the path down to `alpha`.

        For the squared, Huber's and the log-link losses, the data may be Dask's.

        Parameters
        ----------
        X : array, sparse matrix, data frame or AnnData
            The training rows. A frame may hold text and gaps.
        y : array-like of shape (n_samples,)
            The amounts or counts.
        sample_weight : array-like of shape (n_samples,), optional
            The rows' weights.
        offset : array-like of shape (n_samples,), optional
            Added to the linear predictor.
        exposure : array-like of shape (n_samples,), optional
            Multiplies the mean, under a log link.

        Returns
        -------
        self
            The fitted estimator.
        """
        if is_dask(X):
            self._fit_on_dask(X, y, sample_weight, offset=offset, exposure=exposure)
        else:
            data = self._check_rows(
                X, y, sample_weight=sample_weight, offset=offset, exposure=exposure
            )
            self._fit_at_alpha(self._task(data), data)
        return self


class L1RegressorCV(_Regressor, TunedLazyModel):
    """A sparse regression, with the L1 penalty's strength chosen by cross-validation.

    At each alpha it minimizes

        mean loss(y, X coef + intercept) + alpha * sum_j f_j |coef_j| + l2 / 2 * |coef|^2

    The candidates come from the path on all rows. Encoding, standardizing and refitting are done
    inside each fold.

    Parameters
    ----------
    loss : str or object from `sparsewise.losses`, default="squared"
        "squared", "huber", "absolute" or "quantile", of the residual; or "poisson", "gamma" or
        "tweedie", under which the mean is exp(X coef + intercept); or "binomial", for shares.
    penalty_factor : array-like of shape (n_features,), optional
        The factors f, which are 1 by default. 0 keeps a variable in the model. A categorical column
        takes one factor, or one for each of its variables.
    l2 : float, default=0.0
        The strength of the ridge penalty.
    positive : bool, default=False
        Whether every coefficient must be at least 0.
    signs : array-like of shape (n_features,) or dict by column, optional
        1 holds a column's coefficient to at least 0, -1 to at most 0, and 0 leaves it free.
    fit_intercept : bool, default=True
        Whether to fit an intercept, which is not penalized.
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
        A number means that many folds of rows, or of whole groups if `fit` is given `groups`. With
        fewer rows than that, each is a fold.
    scoring : str or callable, optional
        A scikit-learn scorer. By default, the held-out mean of the loss, negated.
    rule : {"min", "1se", "ebic"}, default="min"
        Take the best score, or the largest alpha within one standard error of it. "ebic" needs no
        folds: its score is the negated extended BIC, among models of at most n / 2 variables. With
        `prune`, "1se" takes the shortest refit within one paired standard error of the best refit,
        unless the best lasso model beats that by two.
    prune : bool, default=False
        Also try pruned refits: the lasso's variables, refitted without its penalty and then dropped
        or added by the size of their z statistic. They give a shorter list where effects are clear.
        Groups are pruned whole, and a penalty factor of 0 protects a variable. It needs the
        squared, Poisson, Gamma or Tweedie loss.
    n_jobs : int, optional
        How many folds to run at once; -1 for one on each core.
    random_state : int, RandomState or Generator, optional
        Shuffles the rows when `cv` is a number. None keeps them in order, with a warning if they
        seem sorted by y.

    Attributes
    ----------
    coef_ : ndarray of shape (n_variables,)
        The coefficient of each variable: a column of numbers, or a level of a categorical column.
    intercept_ : float
        The constant of the linear predictor.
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
        `sem_test_score`, `mean_test_squared_error`, `split0_test_score` and so on, and `l1_ratio`
        if that is a list. With `prune`, the refits follow the lasso's models, and `threshold` is
        the |z| that each asks of a variable, or NaN for the lasso's.
    best_index_ : int
        The chosen candidate's place in `cv_results_`.

    Examples
    --------
    >>> import numpy as np
    >>> import sparsewise as sw
    >>> rng = np.random.default_rng(1)
    >>> X = rng.normal(size=(200, 10))
    >>> y = 2 * X[:, 0] - X[:, 3] + rng.normal(size=200)
    >>> model = sw.L1RegressorCV(prune=True, rule="1se").fit(X, y)
    >>> model.selected_
    ['x0', 'x3']
    """

    _plain = L1Regressor

    def __init__(
        self,
        *,
        loss: LossLike = "squared",
        penalty_factor: ArrayLike | None = None,
        l2: float = 0.0,
        positive: bool = False,
        signs: SignsLike = None,
        fit_intercept: bool = True,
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
        self.loss = loss
        self.penalty_factor = penalty_factor
        self.l2 = l2
        self.positive = positive
        self.signs = signs
        self.fit_intercept = fit_intercept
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
        exposure: ArrayLike | None = None,
    ) -> Self:
        """Choose a model on held-out rows, and fit it to all of them.

        For the squared, Huber's and the log-link losses, the data may be Dask's.

        Parameters
        ----------
        X : array, sparse matrix, data frame or AnnData
            The training rows. A frame may hold text and gaps.
        y : array-like of shape (n_samples,)
            The amounts or counts.
        sample_weight : array-like of shape (n_samples,), optional
            The rows' weights.
        groups : array-like of shape (n_samples,), optional
            Rows with one label stay in one fold.
        offset : array-like of shape (n_samples,), optional
            Added to the linear predictor.
        exposure : array-like of shape (n_samples,), optional
            Multiplies the mean, under a log link.

        Returns
        -------
        self
            The fitted estimator.
        """
        seed = None if self.random_state is None else as_seed(self.random_state)
        if is_dask(X):
            (self.path_,) = self._tune_on_dask(
                X, y, sample_weight, groups, seed, offset=offset, exposure=exposure
            )
        else:
            data = self._check_rows(
                X, y, sample_weight=sample_weight, groups=groups, offset=offset, exposure=exposure
            )
            (self.path_,) = self._tune(data, seed, sample_weight)
        return self
