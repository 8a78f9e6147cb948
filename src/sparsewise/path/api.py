"""`l1_path`, the public door to the paths."""

from typing import Any

import numpy as np

from sparsewise._checks import as_number
from sparsewise.data.checks import (
    as_matrix,
    as_penalty_factors,
    as_vector,
    as_weights,
    check_in_memory,
    column_names,
    is_dask,
)
from sparsewise.data.dataset import Dataset
from sparsewise.losses.catalogue import implementation
from sparsewise.path.from_moments import check_traceable, trace_moments
from sparsewise.path.options import check_options
from sparsewise.path.pilot import fitted_to
from sparsewise.path.result import Path
from sparsewise.path.tracing import trace, with_own_rows
from sparsewise.solvers.partitioned import dask_rows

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
) -> Path:
    """Every solution, from the null model down to a small alpha, of the problem: minimize

        sum_i w_i loss(y_i, x_i . coef + intercept) / sum_i w_i
            + alpha * sum_j f_j |coef_j| + l2 / 2 * sum_j coef_j^2

    Parameters
    ----------
    X : array, sparse matrix or data frame (n, p)
        Never changed; a sparse matrix is never made dense. For squared loss, X may be a Dask
        array or data frame of any length, and y and sample_weight may then be Dask data too.
    y : array (n,)
        For a loss on the margin, two values; the one that sorts last counts as 1, the other as -1.
    loss : str or an object from `sparsewise.losses`
        "squared", "huber", "absolute", "quantile", "hinge", "squared_hinge" and "huberized_hinge"
        give exact paths; "logistic" and "exponential" a grid of 100 solutions. By name, Huber's
        delta is 1.345 robust standard deviations of a small pilot model's residuals.
    sample_weight : array (n,), optional
        The weights w. Only their proportions matter.
    penalty_factor : array (p,), optional
        The factors f, used as given. A factor of 0 keeps a variable in the model.
    l2 : float
        The strength of the ridge, the same all along the path.
    positive : bool
        Whether every coefficient must be at least 0.
    fit_intercept : bool
        Whether to fit an intercept, which is not penalized.
    standardize : bool
        Whether both penalties apply to the coefficients of columns divided by their weighted
        standard deviation. The result is in the units of X either way.
    alpha_min_ratio : float, optional
        The path ends at this share of its first alpha: 0.001 by default, 0 for the very end.
    max_features : int, optional
        End at the last vertex before more than this many coefficients are nonzero.

    Warns
    -----
    sklearn.exceptions.ConvergenceWarning
        If a vertex fails its certificate, or rounding ends the path early.
    """
    ratio = DEFAULT_ALPHA_MIN_RATIO if alpha_min_ratio is None else alpha_min_ratio
    ratio = as_number(ratio, "alpha_min_ratio", high=1.0)
    settings = l2, positive, fit_intercept, standardize
    if is_dask(X):
        from sparsewise.solvers.partitioned.columns import check_width, header_of

        check_traceable(loss, max_features)
        width, names = header_of(X).shape[1], column_names(X)
        check_width(width)
        options = check_options(loss, as_penalty_factors(penalty_factor, width, names), *settings)
        (moments,) = dask_rows(X, y, sample_weight).summarize()
        return trace_moments(moments, options, names, ratio=ratio, max_features=max_features)
    X, names = as_matrix(X)
    weights = as_weights(sample_weight, X.shape[0])
    for_classes = implementation(loss).for_classes
    y = _as_signs(y, weights) if for_classes else as_vector(y, "y", len(weights))
    data = Dataset(X, y, weights, names)
    factors = as_penalty_factors(penalty_factor, X.shape[1], names)
    options = fitted_to(data, loss, check_options(loss, factors, *settings))
    return with_own_rows(trace(data, options, ratio=ratio, max_features=max_features))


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
