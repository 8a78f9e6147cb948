"""L1-penalized regression at one alpha, given or tuned."""

from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.model_selection import GroupKFold, KFold
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from sparsewise._checks import as_count, as_flag, as_number
from sparsewise.data.checks import as_vector, as_weights, check_in_memory, is_dask
from sparsewise.data.dataset import Dataset
from sparsewise.estimators.l1.base import L1Model
from sparsewise.path.from_moments import check_traceable
from sparsewise.path.tasks import Paths
from sparsewise.selection import dask_folds, folds, moment_search
from sparsewise.selection.runner import check_jobs
from sparsewise.solvers.partitioned import dask_rows
from sparsewise.solvers.partitioned.columns import check_width, header_of, predict_on_dask
from sparsewise.solvers.partitioned.moments import Moments, pool


class _Regressor(RegressorMixin, L1Model):
    @property
    def selected_(self) -> list[str]:
        """The names of the variables in the model, in the order of the columns."""
        return self._names_of(self.support_)

    def predict(self, X: Any) -> Any:
        """The fitted value for each row of X: an array, or for Dask data a Dask array or series."""
        if not is_dask(X):
            return self._linear_predictor(X)
        check_is_fitted(self)
        validate_data(self, header_of(X), reset=False, skip_check_array=True)
        return predict_on_dask(X, self.coef_, self.intercept_)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The R^2 of `predict`."""
        if not is_dask(X):
            check_in_memory(y, "y")
            check_in_memory(sample_weight, "sample_weight")
            return super().score(X, y, sample_weight)
        fitted = self.predict(X)
        column = fitted.to_frame() if hasattr(X, "columns") else fitted[:, None]
        (both,) = dask_rows(column, y, sample_weight).summarize()
        error = both.squared_errors(np.ones((1, 1)), np.zeros(1))
        return float(moment_search.r_squared(error, both.covariance[-1, -1])[0])

    def _set_coefficients(self, coef: np.ndarray, intercept: np.ndarray) -> None:
        self.coef_, self.intercept_ = coef[0], float(intercept[0])

    def _pose(self, X: Any, y: Any, sample_weight: Any) -> tuple[Paths, Dataset]:
        if y is None:
            raise ValueError("fit requires y to be passed, but the target y is None.")
        X = self._check_X(X, reset=True)
        check_in_memory(y, "y")
        y = as_vector(column_or_1d(y, warn=True), "y", X.shape[0])
        rows = Dataset(X, y, as_weights(sample_weight, len(y)))
        return Paths(self._check_options(rows, on_margin=False)), rows

    def _pose_lazily(self, header: Any) -> Paths:
        """Check the options before any pass over the data. `header` is X without its rows."""
        check_traceable(self.loss, self.max_features)
        check_width(header.shape[1])
        self._check_ratio()
        as_flag(self.relax, "relax")
        validate_data(self, header, reset=True, skip_check_array=True)
        no_rows = Dataset(header, np.empty(0), np.empty(0))
        return moment_search.MomentPaths(self._check_options(no_rows, on_margin=False))


class L1Regressor(_Regressor):
    """The exact minimizer, at one `alpha`, of

        mean loss(y - X coef - intercept) + alpha * sum_j f_j |coef_j| + l2 / 2 * |coef|^2

    Parameters
    ----------
    alpha : float
        The strength of the L1 penalty, as in scikit-learn's `Lasso`.
    loss, penalty_factor, l2, positive, fit_intercept, standardize
        As in `l1_path`; any loss on the residual.
    alpha_min_ratio, max_features : optional
        If given, these may end the path above `alpha`; the model is then the path's last.
        So `alpha=0, max_features=5` gives a model of five variables, or of fewer if the fifth
        enters in a tie with the sixth.
    relax : bool
        Refit the selected variables without the L1 penalty, which undoes its shrinkage.

    Attributes
    ----------
    coef_ : ndarray (p,)
    intercept_ : float
    alpha_ : float
        The alpha at which the variables were selected.
    loss_ : object from `sparsewise.losses`
        With any parameter that was worked out from the data.
    support_ : boolean ndarray (p,)
    selected_ : list of str
    """

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        loss: Any = "squared",
        penalty_factor: Any = None,
        l2: float = 0.0,
        positive: bool = False,
        fit_intercept: bool = True,
        standardize: bool = False,
        alpha_min_ratio: float | None = None,
        max_features: int | None = None,
        relax: bool = False,
    ) -> None:
        super().__init__(
            loss,
            penalty_factor,
            l2,
            positive,
            fit_intercept,
            standardize,
            alpha_min_ratio,
            max_features,
            relax,
        )
        self.alpha = alpha

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Follow the path down to `alpha`. For squared loss the data may be Dask's."""
        if is_dask(X):
            task, _ = self._pose_lazily(header_of(X)), as_number(self.alpha, "alpha")
            self._fit_at_alpha(task, dask_rows(X, y, sample_weight).summarize()[0])
        else:
            self._fit_at_alpha(*self._pose(X, y, sample_weight))
        return self


class L1RegressorCV(_Regressor):
    """`L1Regressor`, with alpha chosen by cross-validation along each fold's exact path.

    The candidates are the knots of the path on all rows (at most 200), and 100 alphas between its
    ends. Standardizing and refitting are done inside each fold.

    Parameters
    ----------
    loss, penalty_factor, l2, positive, fit_intercept, standardize, max_features, relax
        As in `L1Regressor`.
    alpha_min_ratio : float, optional
        Where the search ends. By default at 0.001 of the largest alpha; further down if the
        columns differ in scale, or the score is still improving there.
    cv : int, splitter or list of (train, test) indices
        A number means that many folds of consecutive rows, or of whole groups if `fit` is given
        `groups`. If the rows are sorted, pass `KFold(shuffle=True)`.
    scoring : str or callable, optional
        A scikit-learn scorer. By default, the held-out mean of `loss`, negated.
    rule : "min", "1se" or "ebic"
        Take the best score, or the largest alpha within one standard error of it. "ebic" needs no
        folds: its score is the negated extended BIC, among models of at most n / 2 variables.
    n_jobs : int, optional
        How many folds to run at once; -1 for one on each core.

    Attributes
    ----------
    coef_, intercept_, alpha_, loss_, support_, selected_
        As in `L1Regressor`.
    path_ : Path
        The path on all rows.
    cv_results_ : dict of arrays
        For each candidate: `alpha`, `n_selected`, `mean_test_score`, its standard error
        `sem_test_score`, and `split0_test_score` and so on. For a loss that resists outliers,
        the standard error is that of the gain over the first candidate.
    best_index_ : int
        The chosen candidate's place in `cv_results_`.
    """

    def __init__(
        self,
        *,
        loss: Any = "squared",
        penalty_factor: Any = None,
        l2: float = 0.0,
        positive: bool = False,
        fit_intercept: bool = True,
        standardize: bool = False,
        alpha_min_ratio: float | None = None,
        max_features: int | None = None,
        relax: bool = False,
        cv: Any = 5,
        scoring: Any = None,
        rule: str = "min",
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            loss,
            penalty_factor,
            l2,
            positive,
            fit_intercept,
            standardize,
            alpha_min_ratio,
            max_features,
            relax,
        )
        self.cv = cv
        self.scoring = scoring
        self.rule = rule
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Choose alpha, and take the model there from the path on all rows.

        For squared loss the data may be Dask's, and is then read twice at most.
        """
        if is_dask(X):
            return self._fit_lazily(X, y, sample_weight, groups)
        task, rows = self._pose(X, y, sample_weight)

        def split() -> list[folds.Fold]:
            cv = self.cv
            if cv is None or np.isscalar(cv):
                count = as_count(5 if cv is None else cv, "cv", low=2)
                if count > len(rows.y):
                    raise ValueError(
                        f"cv={count} exceeds the rows (n_samples={len(rows.y)}); lower it."
                    )
                cv = KFold(count) if groups is None else GroupKFold(count)
            return folds.split(cv, rows.X, rows.y, groups, rows.weights)

        (self.path_,) = self._tune(task, rows, split, weighted=sample_weight is not None)
        return self

    def _fit_lazily(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> Self:
        header = header_of(X)
        task = self._pose_lazily(header)
        check_jobs(self.n_jobs)
        if self._check_rule() == "ebic":
            return self._tune_on_moments(task, dask_rows(X, y, sample_weight).summarize())
        moment_search.check_scoring(self.scoring)
        check_width(header.shape[1], dask_folds.count_folds(self.cv, groups is not None))
        rows = dask_rows(X, y, sample_weight, groups)
        return self._tune_on_moments(task, rows.summarize(dask_folds.assigners(rows, self.cv)))

    def _tune_on_moments(
        self, task: Paths, by_fold: list[Moments], fill: moment_search.Fill = moment_search.complete
    ) -> Self:
        splits = [] if self.rule == "ebic" else moment_search.leaving_each_out(len(by_fold))
        whole = pool(by_fold)
        common = task, fill(whole, whole), splits, None, self.relax, self.n_jobs
        search = moment_search.MomentSearch(
            *common, by_fold=by_fold, scoring=self.scoring, fill=fill
        )
        (self.path_,) = self._choose(search)
        return self
