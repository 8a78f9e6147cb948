"""Cox's proportional hazards model under the L1 penalty, at one alpha, given or tuned."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from sparsewise._checks import as_seed
from sparsewise.data.checks import as_weights
from sparsewise.data.dataset import Dataset
from sparsewise.data.survival import as_strata, as_survival
from sparsewise.estimators.l1.base import L1Model, TunedL1Model
from sparsewise.losses.baseline_hazard import BaselineHazard, as_times
from sparsewise.losses.catalogue import Cox, implementation
from sparsewise.selection.concordance import concordance


class _Survival(L1Model):
    _purpose, fit_intercept = "survival", False
    ties: str

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    @property
    def loss(self) -> Cox:
        """What `ties` makes of the loss."""
        return Cox(self.ties)

    def predict(self, X: Any, *, offset: Any = None) -> np.ndarray:
        """The log relative hazard, `X @ coef_` plus any offset. Higher means an earlier event."""
        return self._with_offset(self._linear_predictor(X), offset)

    def predict_survival(
        self, X: Any, times: Any, *, offset: Any = None, strata: Any = None
    ) -> np.ndarray:
        """(rows, times): the probability of no event up to each time, if the row never changes.

        The curves are flat after the last event in training.
        """
        predictor = self.predict(X, offset=offset)
        codes = self._baseline.codes(*as_strata(strata, len(predictor)), len(predictor))
        return self._baseline.survival(predictor, codes, as_times(times))

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None, strata: Any = None
    ) -> float:
        """Harrell's concordance: 0.5 for a guess, and 1 at best. Pairs stay within any strata."""
        predictor = self.predict(X, offset=offset)
        weights, codes = (
            as_weights(sample_weight, len(predictor)),
            as_strata(strata, len(predictor)),
        )
        data = Dataset(None, as_survival(y, weights), weights, strata=codes[0])
        return float(concordance(data, predictor[:, None])[0])

    @property
    def baseline_hazard_(self) -> pd.DataFrame:
        """The cumulative hazard at each event time, of a row whose `predict` is 0."""
        check_is_fitted(self)
        return self._baseline.to_frame()

    def _check_response(self, y: Any, weights: np.ndarray) -> tuple[np.ndarray, ...]:
        return as_survival(y, weights), np.empty(0), weights

    def _set_coefficients(self, coef: np.ndarray, intercept: np.ndarray) -> None:
        self.coef_, self.intercept_ = coef[0], 0.0

    def _fit(self, data: Dataset, strata: Any, sample_weight: Any) -> Self:
        codes, labels = as_strata(strata, len(data.y))
        self._solve(data := replace(data, strata=codes), sample_weight)
        family: Any = implementation(self.loss_)
        self._baseline = BaselineHazard.of(family, data, data.X @ self.coef_, labels)
        return self

    def _solve(self, data: Dataset, sample_weight: Any) -> None:
        self._fit_at_alpha(self._task(data), data)


class L1Survival(_Survival):
    """The minimizer, at one `alpha`, of

        -log partial likelihood / rows + alpha * sum_j f_j |coef_j| + l2 / 2 * |coef|^2

    y is scikit-survival's structured array, or has the columns (time, event) or (start, stop,
    event). With weights, their sum takes the place of the number of rows.

    Parameters
    ----------
    alpha : float
        The strength of the penalty, as in glmnet and scikit-survival's Coxnet.
    ties : "efron" or "breslow"
        How events at one time are counted. R's survival uses the first, and glmnet the second.
    penalty_factor, l2, positive, standardize, alpha_min_ratio, max_features, relax
        As in `L1Regressor`, and so are `l1_ratio`, `feature_groups` and `group_ratio`.

    Attributes
    ----------
    coef_ : ndarray (p,)
        Log hazard ratios.
    baseline_hazard_ : data frame
        `time` and `cumulative_hazard`, and `stratum` if there are any.
    alpha_, loss_, support_, selected_, encoder_
        As in `L1Regressor`. `intercept_` is 0.
    """

    def __init__(
        self,
        alpha: float = 0.01,
        *,
        ties: str = "efron",
        penalty_factor: Any = None,
        l2: float = 0.0,
        positive: bool = False,
        standardize: bool = False,
        alpha_min_ratio: float | None = None,
        max_features: int | None = None,
        relax: bool = False,
        l1_ratio: float = 1.0,
        feature_groups: Any = None,
        group_ratio: float = 1.0,
    ) -> None:
        self.alpha = alpha
        self.ties = ties
        self.penalty_factor = penalty_factor
        self.l2 = l2
        self.positive = positive
        self.standardize = standardize
        self.alpha_min_ratio = alpha_min_ratio
        self.max_features = max_features
        self.relax = relax
        self.l1_ratio = l1_ratio
        self.feature_groups = feature_groups
        self.group_ratio = group_ratio

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None, strata: Any = None
    ) -> Self:
        """Follow the path down to `alpha`. Each of the `strata` has its own baseline hazard."""
        return self._fit(self._check_rows(X, y, sample_weight, None, offset), strata, sample_weight)


class L1SurvivalCV(_Survival, TunedL1Model):
    """`L1Survival`, with alpha chosen as by `L1RegressorCV`.

    A number for `cv` gives folds that share out the events: of rows shuffled by `random_state`, for
    which None acts as 0, or of whole `groups`. Give those if one subject has several rows.

    Parameters
    ----------
    scoring : None, "concordance" or callable
        By default, what a fold adds to the log partial likelihood of its training rows. A callable
        gets y as a structured array.

    Attributes
    ----------
    cv_results_, best_index_, l1_ratio_, path_
        As in `L1RegressorCV`, with `mean_test_concordance` for the squared error.
    coef_, baseline_hazard_, support_, selected_, alpha_, loss_, encoder_
        As in `L1Survival`.
    """

    _plain = L1Survival

    def __init__(
        self,
        *,
        ties: str = "efron",
        penalty_factor: Any = None,
        l2: float = 0.0,
        positive: bool = False,
        standardize: bool = False,
        alpha_min_ratio: float | None = None,
        max_features: int | None = None,
        relax: bool = False,
        l1_ratio: Any = 1.0,
        feature_groups: Any = None,
        group_ratio: float = 1.0,
        alphas: Any = None,
        cv: Any = 5,
        scoring: Any = None,
        rule: str = "min",
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.ties = ties
        self.penalty_factor = penalty_factor
        self.l2 = l2
        self.positive = positive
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
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        *,
        offset: Any = None,
        strata: Any = None,
    ) -> Self:
        """Choose alpha, and take the model there from the path on all rows."""
        data = self._check_rows(X, y, sample_weight, groups, offset)
        return self._fit(data, strata, sample_weight)

    def _solve(self, data: Dataset, sample_weight: Any) -> None:
        (self.path_,) = self._tune(data, as_seed(self.random_state), sample_weight)
