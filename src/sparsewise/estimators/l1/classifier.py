"""L1-penalized classification at one alpha, given or tuned."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.metaestimators import available_if

from sparsewise._checks import (
    ClassWeightLike,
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
from sparsewise.data.dataset import Dataset
from sparsewise.data.responses import as_classes, as_grades
from sparsewise.design.storage import selected_product
from sparsewise.estimators.base import LinearClassifier
from sparsewise.estimators.l1.base import LossLike
from sparsewise.estimators.l1.lazy import LazyModel, TunedLazyModel
from sparsewise.estimators.labels import MultilabelClassifier
from sparsewise.losses.catalogue import Logistic, Ordinal
from sparsewise.losses.ordinal import ProportionalOdds
from sparsewise.path.result import Path


class _Classifier(LinearClassifier, LazyModel):
    _purpose = "classification"

    def decision_function(self, X: TableLike, *, offset: ArrayLike | None = None) -> Any:
        """Compute each row's score for each class.

        Parameters
        ----------
        X : array, sparse matrix, data frame or AnnData
            Rows with the columns that were fitted.
        offset : array-like of shape (n_samples,), optional
            Added to the score of the second of two classes. Needed if `fit` had one.

        Returns
        -------
        ndarray of shape (n_samples, n_classes) or (n_samples,)
            For two classes there is one score, which is positive for `classes_[1]`. For Dask data
            it is lazy.
        """
        return self._predicted("_decisions", X, offset=offset)

    def predict(self, X: TableLike, *, offset: ArrayLike | None = None) -> Any:
        """Predict the class of each row.

        Parameters
        ----------
        X : array, sparse matrix, data frame or AnnData
            Rows with the columns that were fitted.
        offset : array-like of shape (n_samples,), optional
            Added to the score of the second of two classes. Needed if `fit` had one.

        Returns
        -------
        ndarray of shape (n_samples,)
            The class with the highest score. For Dask data it is lazy.
        """
        return self._predicted("_best_classes", X, offset=offset)

    @available_if(lambda self: self._is_logistic())
    def predict_proba(self, X: TableLike, *, offset: ArrayLike | None = None) -> Any:
        """Predict each class's probability. Only the logistic and ordinal losses have this method.

        Parameters
        ----------
        X : array, sparse matrix, data frame or AnnData
            Rows with the columns that were fitted.
        offset : array-like of shape (n_samples,), optional
            Added to the score of the second of two classes. Needed if `fit` had one.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of `classes_`. For Dask data it is lazy.
        """
        return self._predicted("_probabilities", X, offset=offset)

    def score(
        self,
        X: TableLike,
        y: TargetLike,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
    ) -> float:
        """Score the predictions by their accuracy.

        Parameters
        ----------
        X : array, sparse matrix, data frame or AnnData
            Rows with the columns that were fitted.
        y : array-like of shape (n_samples,)
            The classes.
        sample_weight : array-like of shape (n_samples,), optional
            The rows' weights.
        offset : array-like of shape (n_samples,), optional
            Added to the score of the second of two classes. Needed if `fit` had one.

        Returns
        -------
        float
            The weighted share of rows whose class is predicted.
        """
        if is_dask(X):
            right = self._scored_on_dask("_best_classes", X, y, sample_weight, offset=offset)
            return float(right.mean[-1])
        check_in_memory(y, "y")
        check_in_memory(sample_weight, "sample_weight")
        y, sample_weight = from_obs(X, y=y, sample_weight=sample_weight)
        return self._accuracy(y, self.predict(X, offset=offset), sample_weight)

    def _is_logistic(self) -> bool:
        return self.loss in ("logistic", Logistic()) or self._is_ordinal()

    def _is_ordinal(self) -> bool:
        return self.loss in ("ordinal", Ordinal())

    def _check_response(self, y: TargetLike, weights: np.ndarray) -> tuple[np.ndarray, ...]:
        check = as_grades if self._is_ordinal() else as_classes
        return check(y, weights, self.class_weight)

    def _outcomes(self, y: TargetLike, weights: np.ndarray) -> Dataset:
        if self._is_ordinal():  # whose labels would lose their order
            return Dataset(None, as_grades(y, weights, None)[0], weights)
        return super()._outcomes(y, weights)

    def _set_classes(self, data: Dataset) -> None:
        self.classes_ = data.labels
        self.thresholds_ = None
        if self._is_ordinal():
            self.thresholds_ = ProportionalOdds(data).at(self._fitted_predictor(data)).thresholds

    def _fitted_predictor(self, data: Dataset) -> np.ndarray:
        return selected_product(data.X, self.coef_[0])


class L1Classifier(MultilabelClassifier, _Classifier):
    """A sparse classifier at one strength of the L1 penalty.

    For two classes, coded y = -1 and 1, it minimizes

        mean loss(y (X coef + intercept)) + alpha * sum_j f_j |coef_j| + l2 / 2 * |coef|^2

    With more, the logistic loss becomes the multinomial, and any other is fitted for each class
    against the rest.

    Parameters
    ----------
    alpha : float, default=0.01
        The strength of the L1 penalty; scikit-learn's `C` is 1 / (n alpha).
    loss : str or object from `sparsewise.losses`, default="logistic"
        "logistic", "exponential", "hinge", "squared_hinge" or "huberized_hinge", of which only the
        first gives probabilities. "ordinal" does too: it is proportional odds, for numbers or an
        ordered Categorical, with one row of coefficients for all the classes.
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
        End the path before a class has more variables than this. So `alpha=0, max_features=5` gives
        five variables, or fewer if the fifth enters in a tie with the sixth.
    relax : bool, default=False
        Refit the selected variables without the L1 penalty, which undoes its shrinkage. A smooth
        loss keeps a thousandth of alpha, since it may have no unpenalized fit. A multinomial refit
        lets every class use every selected variable.
    l1_ratio : float, default=1.0
        The share of alpha that goes to the L1 penalty; the rest is a ridge, as in the elastic net.
        Below 1 it needs the squared loss or a smooth one.
    feature_groups : array-like, dict or "columns", optional
        Variables that enter or leave together, by the group lasso: a label for each column, a dict
        from label to columns, or "columns" for the levels of each categorical column. Each class
        takes or leaves a group for itself.
    group_ratio : float, default=1.0
        The share of the L1 penalty that is on whole groups; the rest is on single variables.
    class_weight : dict or "balanced", optional
        Multiplies the rows' weights. "balanced" gives each class the same total.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels that have positive weight, sorted.
    coef_ : ndarray of shape (1, n_variables) or (n_classes, n_variables)
        One row for two classes, or else one for each. A variable is a column of numbers, or a level
        of a categorical column.
    intercept_ : ndarray of shape (1,) or (n_classes,)
        The constant of each row of `coef_`.
    thresholds_ : ndarray of shape (n_classes - 1,), or None
        Under the ordinal loss, P(y <= classes_[k]) is sigmoid(thresholds_[k] - X coef).
    support_ : ndarray of bool
        Where `coef_` is not zero.
    selected_ : list of str, or dict of them by class
        The columns of X that have a variable in the model. It is a dict with three or more classes.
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
    >>> y = np.where(3 * X[:, 0] - 2 * X[:, 3] + rng.logistic(size=200) > 0, "ill", "well")
    >>> model = sw.L1Classifier(alpha=0.08).fit(X, y)
    >>> model.selected_
    ['x0', 'x3']
    >>> model.predict([[2] + [0] * 9]).tolist()
    ['ill']
    """

    def __init__(
        self,
        alpha: float = 0.01,
        *,
        loss: LossLike = "logistic",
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
        class_weight: ClassWeightLike = None,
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
        self.class_weight = class_weight

    def fit(
        self,
        X: TableLike,
        y: TargetLike,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
    ) -> Self:
        """Follow the path down to `alpha`.

        With two classes and a smooth loss, the data may be Dask's.

        Parameters
        ----------
        X : array, sparse matrix, data frame or AnnData
            The training rows. A frame may hold text and gaps.
        y : array-like of shape (n_samples,)
            The classes.
        sample_weight : array-like of shape (n_samples,), optional
            The rows' weights.
        offset : array-like of shape (n_samples,), optional
            Added to the score of the second of two classes.

        Returns
        -------
        self
            The fitted estimator.
        """
        if is_dask(X):
            self._fit_on_dask(X, y, sample_weight, offset=offset)
            return self
        data = self._check_rows(X, y, sample_weight=sample_weight, offset=offset)
        self._fit_at_alpha(self._task(data), data)
        self._set_classes(data)
        return self


class L1ClassifierCV(MultilabelClassifier, _Classifier, TunedLazyModel):
    """A sparse classifier, with the L1 penalty's strength chosen by cross-validation.

    For two classes, coded y = -1 and 1, at each alpha it minimizes

        mean loss(y (X coef + intercept)) + alpha * sum_j f_j |coef_j| + l2 / 2 * |coef|^2

    With more, the logistic loss becomes the multinomial, and any other is fitted for each class
    against the rest. One alpha serves all classes. The candidates come from the path on all rows.
    Encoding, standardizing and refitting are done inside each fold.

    Parameters
    ----------
    loss : str or object from `sparsewise.losses`, default="logistic"
        "logistic", "exponential", "hinge", "squared_hinge" or "huberized_hinge", of which only the
        first gives probabilities. "ordinal" does too: it is proportional odds, for numbers or an
        ordered Categorical, with one row of coefficients for all the classes.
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
    class_weight : dict or "balanced", optional
        Multiplies the rows' weights. "balanced" gives each class the same total.
    cv : int, splitter or list of (train, test) indices, default=5
        A number gives folds that share out each class: of rows, or of whole groups if `fit` is
        given `groups`. Test rows of a class that the fold never saw are not scored.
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
        ordinal loss, or two classes and the logistic or exponential loss.
    n_jobs : int, optional
        How many folds to run at once; -1 for one on each core.
    random_state : int, RandomState or Generator, optional
        Shuffles the rows when `cv` is a number. None acts as 0.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels that have positive weight, sorted.
    coef_ : ndarray of shape (1, n_variables) or (n_classes, n_variables)
        One row for two classes, or else one for each. A variable is a column of numbers, or a level
        of a categorical column.
    intercept_ : ndarray of shape (1,) or (n_classes,)
        The constant of each row of `coef_`.
    thresholds_ : ndarray of shape (n_classes - 1,), or None
        Under the ordinal loss, P(y <= classes_[k]) is sigmoid(thresholds_[k] - X coef).
    support_ : ndarray of bool
        Where `coef_` is not zero.
    selected_ : list of str, or dict of them by class
        The columns of X that have a variable in the model. It is a dict with three or more classes.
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
    path_ : Path, dict of Path by class, or None
        The path on all rows: one for two classes, one for each class against the rest, and none for
        the multinomial loss.
    cv_results_ : dict of ndarray
        For each candidate: `alpha`, `n_selected`, `mean_test_score`, its standard error
        `sem_test_score`, `mean_test_accuracy`, `split0_test_score` and so on, and `l1_ratio` if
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
    >>> y = np.where(3 * X[:, 0] - 2 * X[:, 3] + rng.logistic(size=200) > 0, "ill", "well")
    >>> model = sw.L1ClassifierCV(prune=True, rule="1se").fit(X, y)
    >>> model.selected_
    ['x0', 'x3']
    """

    _plain = L1Classifier
    path_: Path | dict[Any, Path] | None

    def __init__(
        self,
        *,
        loss: LossLike = "logistic",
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
        class_weight: ClassWeightLike = None,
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
        self.class_weight = class_weight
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
    ) -> Self:
        """Choose a model on held-out rows, and fit it to all of them.

        With two classes and a smooth loss, the data may be Dask's.

        Parameters
        ----------
        X : array, sparse matrix, data frame or AnnData
            The training rows. A frame may hold text and gaps.
        y : array-like of shape (n_samples,)
            The classes.
        sample_weight : array-like of shape (n_samples,), optional
            The rows' weights.
        groups : array-like of shape (n_samples,), optional
            Rows with one label stay in one fold.
        offset : array-like of shape (n_samples,), optional
            Added to the score of the second of two classes.

        Returns
        -------
        self
            The fitted estimator.
        """
        seed = as_seed(self.random_state)
        if is_dask(X):
            (self.path_,) = self._tune_on_dask(X, y, sample_weight, groups, seed, offset=offset)
            return self
        data = self._check_rows(X, y, sample_weight=sample_weight, groups=groups, offset=offset)
        paths = self._tune(data, seed, sample_weight)
        self._set_classes(data)
        by_class = dict(zip(self.classes_.tolist(), paths, strict=False))
        self.path_ = paths[0] if len(paths) == 1 else by_class or None
        return self
