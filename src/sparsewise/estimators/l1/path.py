"""`l1_path`, the public door to the paths, for rows in memory and for Dask data."""

from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from sparsewise._checks import FeatureGroupsLike, Names, SignsLike, TableLike, TargetLike, as_number
from sparsewise.data.checks import (
    as_matrix,
    as_offset,
    as_penalty_factors,
    as_signs,
    as_weights,
    column_names,
    is_dask,
)
from sparsewise.data.dataset import Dataset
from sparsewise.data.feature_groups import as_feature_groups
from sparsewise.data.lazy import header_of
from sparsewise.data.survival import as_strata
from sparsewise.losses.catalogue import LossLike, implementation
from sparsewise.path.chosen_alphas import as_alphas, trace_at
from sparsewise.path.options import Options, check_options
from sparsewise.path.pilot import fitted_to
from sparsewise.path.response import as_response
from sparsewise.path.result import Path
from sparsewise.path.tracing import trace, with_own_rows

DEFAULT_ALPHA_MIN_RATIO = 1e-3


def l1_path(
    X: TableLike,
    y: TargetLike,
    loss: LossLike = "squared",
    *,
    sample_weight: ArrayLike | None = None,
    penalty_factor: ArrayLike | None = None,
    l2: float = 0.0,
    positive: bool = False,
    signs: SignsLike = None,
    fit_intercept: bool = True,
    standardize: bool = False,
    alpha_min_ratio: float | None = None,
    max_features: int | None = None,
    alphas: int | ArrayLike | None = None,
    l1_ratio: float = 1.0,
    feature_groups: FeatureGroupsLike = None,
    group_ratio: float = 1.0,
    offset: ArrayLike | None = None,
    exposure: ArrayLike | None = None,
    strata: ArrayLike | None = None,
) -> Path:
    """Trace every L1-penalized model, from the null model down to a small alpha.

    At each alpha the model minimizes

        sum_i w_i loss(y_i, offset_i + x_i . coef + intercept) / sum_i w_i
            + alpha * l1_ratio * norm(coef) + (alpha * (1 - l1_ratio) + l2) / 2 * sum_j coef_j^2

    The norm is sum_j f_j |coef_j|. With groups g of p_g columns and mean factor f_g, it is

        group_ratio * sum_g f_g sqrt(p_g) |coef_g|_2 + (1 - group_ratio) * sum_j f_j |coef_j|

    Parameters
    ----------
    X : array, sparse matrix or data frame of shape (n, p)
        Never changed; a sparse matrix is never made dense. For the squared loss, Huber's and the
        smooth ones but Cox's, X may be a Dask array or data frame of any length, and what comes
        with each row may then be Dask data too.
    y : array of shape (n,)
        For a loss on the margin, two values; the one that sorts last counts as 1, the other as -1.
        For "ordinal", numbers or an ordered Categorical. For "binomial", shares between 0 and 1.
        For "cox", the columns (time, event) or (start, stop, event), or a structured array.
    loss : str or an object from `sparsewise.losses`, default="squared"
        "squared", "huber", "absolute", "quantile", "hinge", "squared_hinge" and "huberized_hinge"
        give exact paths; "logistic", "exponential", "ordinal", "binomial", "poisson", "gamma",
        "tweedie" and "cox" a grid of 100 solutions. By name, Huber's delta is 1.345 robust standard
        deviations of a small pilot model's residuals.
    sample_weight : array of shape (n,), optional
        The weights w. Only their proportions matter.
    penalty_factor : array of shape (p,), optional
        The factors f, used as given. A factor of 0 keeps a variable in the model.
    l2 : float, default=0.0
        The strength of the ridge, the same all along the path.
    positive : bool, default=False
        Whether every coefficient must be at least 0.
    signs : array-like of shape (n_features,) or dict by column, optional
        1 holds a column's coefficient to at least 0, -1 to at most 0, and 0 leaves it free.
    fit_intercept : bool, default=True
        Whether to fit an intercept, which is not penalized. Under "cox" and "ordinal" it is 0.
    standardize : bool, default=False
        Whether both penalties apply to the coefficients of columns divided by their weighted
        standard deviation. The result is in the units of X either way.
    alpha_min_ratio : float, optional
        The path ends at this share of its first alpha: 0.001 by default, 0 for the very end.
    max_features : int, optional
        End at the last vertex before more than this many coefficients are nonzero.
    alphas : int or array, optional
        Give vertices at just these alphas, largest first. A count is spread evenly in the
        logarithm, down to `alpha_min_ratio`. With many rows this is far quicker than the exact
        path, whose vertices grow in number with them.
    l1_ratio : float, default=1.0
        The elastic net, as in scikit-learn. Like groups, it needs the squared loss or a smooth one,
        and makes the path a grid.
    feature_groups : a label for each column, or a dict from label to columns, optional
        Columns that enter together. One that is in no group stands alone.
    group_ratio : float, default=1.0
        1 is the group lasso. Below 1, single coefficients of a selected group can be zero.
    offset, exposure : array of shape (n,), optional
        The offset is added to the linear predictor, and so is the logarithm of the exposure, which
        needs "poisson", "gamma" or "tweedie".
    strata : array of shape (n,), optional
        For "cox": rows with one label share a baseline hazard.

    Returns
    -------
    Path
        The solutions at the path's vertices. Its `at` gives the one at any alpha in between.

    Warns
    -----
    sklearn.exceptions.ConvergenceWarning
        If a vertex fails its certificate, or rounding ends the path early.
    UserWarning
        Before tracing an exact path that may take many minutes.

    See Also
    --------
    L1RegressorCV, L1ClassifierCV, L1SurvivalCV : Choose one alpha by cross-validation.

    Examples
    --------
    Of five columns, the first and the fourth matter. They are the first two to enter.

    >>> import numpy as np
    >>> import sparsewise as sw
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(200, 5))
    >>> y = 3 * X[:, 0] - 2 * X[:, 3] + rng.normal(size=200)
    >>> path = sw.l1_path(X, y)
    >>> [events[0].position for events in path.events[:2]]
    [0, 3]
    >>> coef, intercept = path.at(0.5)
    >>> coef.round(1).tolist()
    [2.5, 0.0, 0.0, -1.6, 0.0]
    """
    ratio = DEFAULT_ALPHA_MIN_RATIO if alpha_min_ratio is None else alpha_min_ratio
    ratio = as_number(ratio, "alpha_min_ratio", high=1.0)
    grid = as_alphas(alphas)
    kind = implementation(loss)
    kind.check_inputs(exposure, strata)

    def checked(width: int, names: Names) -> Options:
        return check_options(
            loss,
            factors=as_penalty_factors(penalty_factor, width, names),
            l2=l2,
            positive=positive,
            signs=as_signs(signs, width, names),
            fit_intercept=fit_intercept,
            standardize=standardize,
            l1_ratio=l1_ratio,
            groups=as_feature_groups(feature_groups, width, names),
            group_ratio=group_ratio,
        )

    if is_dask(X):
        from sparsewise.distributed.on_dask import Problem, check_request

        check_request(
            X, loss, signs=signs, max_features=max_features, offset=offset, exposure=exposure
        )
        names = column_names(X)
        problem = Problem(
            X,
            y,
            loss,
            checked(header_of(X).shape[1], names),
            names,
            sample_weight=sample_weight,
            offset=offset,
            exposure=exposure,
            label_of=_ranks,
        )
        return trace_at(problem.tracer(whole=grid is None), grid, ratio, max_features)

    matrix, names = as_matrix(X, keeps_bytes=True)
    n_rows, width = matrix.shape
    weights = as_weights(sample_weight, n_rows)
    data = Dataset(
        matrix,
        as_response(y, kind, weights),
        weights,
        names,
        offset=as_offset(offset, exposure, n_rows),
        strata=as_strata(strata, n_rows)[0],
    )
    options = fitted_to(data, loss, checked(width, names))
    traced = partial(trace, data, options, whole=grid is None)
    return with_own_rows(trace_at(traced, grid, ratio, max_features))


def _ranks(values: np.ndarray) -> np.ndarray:
    """A path takes any two values as classes, also such as 0.5 that an estimator would refuse."""
    return np.unique(values, return_inverse=True)[1]
