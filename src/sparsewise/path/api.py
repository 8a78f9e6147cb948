"""`l1_path`, the public door to the paths."""

from functools import partial
from typing import Any

import numpy as np

from sparsewise._checks import Names, as_number
from sparsewise.data.checks import (
    as_matrix,
    as_offset,
    as_penalty_factors,
    as_vector,
    as_weights,
    check_in_memory,
    is_dask,
)
from sparsewise.data.dataset import Dataset
from sparsewise.data.feature_groups import as_feature_groups
from sparsewise.data.survival import as_strata, as_survival
from sparsewise.losses.base import Loss
from sparsewise.losses.catalogue import implementation
from sparsewise.path.chosen_alphas import as_alphas, trace_at
from sparsewise.path.options import Options, check_options
from sparsewise.path.pilot import fitted_to
from sparsewise.path.result import Path
from sparsewise.path.tracing import trace, with_own_rows

DEFAULT_ALPHA_MIN_RATIO = 1e-3


def l1_path(
    X: Any,
    y: Any,
    loss: Any = "squared",
    *,
    sample_weight: Any = None,
    penalty_factor: Any = None,
    l2: float = 0.0,
    positive: bool = False,
    fit_intercept: bool = True,
    standardize: bool = False,
    alpha_min_ratio: float | None = None,
    max_features: int | None = None,
    alphas: Any = None,
    l1_ratio: float = 1.0,
    feature_groups: Any = None,
    group_ratio: float = 1.0,
    offset: Any = None,
    exposure: Any = None,
    strata: Any = None,
) -> Path:
    """Every solution, from the null model down to a small alpha, of the problem: minimize

        sum_i w_i loss(y_i, offset_i + x_i . coef + intercept) / sum_i w_i
            + alpha * l1_ratio * norm(coef) + (alpha * (1 - l1_ratio) + l2) / 2 * sum_j coef_j^2

    The norm is sum_j f_j |coef_j|. With groups g of p_g columns and mean factor f_g, it is

        group_ratio * sum_g f_g sqrt(p_g) |coef_g|_2 + (1 - group_ratio) * sum_j f_j |coef_j|

    Parameters
    ----------
    X : array, sparse matrix or data frame (n, p)
        Never changed; a sparse matrix is never made dense. For the squared loss, Huber's and the
        smooth ones but Cox's, X may be a Dask array or data frame of any length, and what comes
        with each row may then be Dask data too.
    y : array (n,)
        For a loss on the margin, two values; the one that sorts last counts as 1, the other as -1.
        For "cox", the columns (time, event) or (start, stop, event), or a structured array.
    loss : str or an object from `sparsewise.losses`
        "squared", "huber", "absolute", "quantile", "hinge", "squared_hinge" and "huberized_hinge"
        give exact paths; "logistic", "exponential", "poisson", "gamma", "tweedie" and "cox" a grid
        of 100 solutions. By name, Huber's delta is 1.345 robust standard deviations of a small
        pilot model's residuals.
    sample_weight : array (n,), optional
        The weights w. Only their proportions matter.
    penalty_factor : array (p,), optional
        The factors f, used as given. A factor of 0 keeps a variable in the model.
    l2 : float
        The strength of the ridge, the same all along the path.
    positive : bool
        Whether every coefficient must be at least 0.
    fit_intercept : bool
        Whether to fit an intercept, which is not penalized. Under "cox" it is always 0.
    standardize : bool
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
    l1_ratio : float
        The elastic net, as in scikit-learn. Like groups, it needs the squared loss or a smooth one,
        and makes the path a grid.
    feature_groups : a label for each column, or a dict from label to columns, optional
        Columns that enter together. One that is in no group stands alone.
    group_ratio : float
        1 is the group lasso. Below 1, single coefficients of a selected group can be zero.
    offset, exposure : array (n,), optional
        The offset is added to the linear predictor, and so is the logarithm of the exposure, which
        needs "poisson", "gamma" or "tweedie".
    strata : array (n,), optional
        For "cox": rows with one label share a baseline hazard.

    Warns
    -----
    sklearn.exceptions.ConvergenceWarning
        If a vertex fails its certificate, or rounding ends the path early.
    UserWarning
        Before tracing an exact path that may take many minutes.
    """
    ratio = DEFAULT_ALPHA_MIN_RATIO if alpha_min_ratio is None else alpha_min_ratio
    ratio = as_number(ratio, "alpha_min_ratio", high=1.0)
    alphas, kind = as_alphas(alphas), implementation(loss)

    def checked(width: int, names: Names) -> Options:
        factors = as_penalty_factors(penalty_factor, width, names)
        shape = l1_ratio, as_feature_groups(feature_groups, width, names), group_ratio
        return check_options(loss, factors, l2, positive, fit_intercept, standardize, *shape)

    if is_dask(X):
        from sparsewise.distributed.on_dask import (
            dask_tracer,  # which loads pandas and scikit-learn
        )

        kind.check_inputs(exposure, strata)
        given = {"sample_weight": sample_weight, "offset": offset, "exposure": exposure}
        tracer = dask_tracer(X, y, loss, checked, max_features, alphas is None, **given)
        return trace_at(tracer, alphas, ratio, max_features)
    X, names = as_matrix(X)
    weights = as_weights(sample_weight, X.shape[0])
    kind.check_inputs(exposure, strata)
    offset, strata = as_offset(offset, exposure, len(weights)), as_strata(strata, len(weights))[0]
    data = Dataset(X, as_response(y, kind, weights), weights, names, offset=offset, strata=strata)
    options = fitted_to(data, loss, checked(X.shape[1], names))
    traced = partial(trace, data, options, whole=alphas is None)
    return with_own_rows(trace_at(traced, alphas, ratio, max_features))


def as_response(y: Any, loss: Loss, weights: np.ndarray) -> np.ndarray:
    if loss.for_survival:
        return as_survival(y, weights)
    return _as_signs(y, weights) if loss.for_classes else as_vector(y, "y", len(weights))


def _as_signs(y: Any, weights: np.ndarray) -> np.ndarray:
    check_in_memory(y, "y")
    if all(isinstance(label, str) for label in np.ravel(y)):
        y = np.unique(y, return_inverse=True)[1]
    y = as_vector(y, "y", len(weights))
    values = np.unique(y[weights > 0])
    if len(values) != 2:
        raise ValueError(
            f"y must take two values, such as -1 and 1, for a loss on the margin, but it takes "
            f"{len(values)}. For more classes use L1Classifier."
        )
    return np.where(y == values[1], 1.0, -1.0)
