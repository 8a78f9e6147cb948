"""From checked input to a `Path`: choose the tracer for the loss, and run it."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import issparse

from sparsewise import losses
from sparsewise._checks import Matrix, Names, as_count
from sparsewise.design import Design, make_design
from sparsewise.path.builder import PathBuilder
from sparsewise.path.refiner import Refiner
from sparsewise.path.result import Path
from sparsewise.solvers import piecewise, smooth, squared
from sparsewise.solvers.vertices import Tracer

ATTEMPTS = 4  # at a piecewise path that rounding defeats; see its tracer


@dataclass(frozen=True)
class Options:
    """Everything that defines the objective but the rows."""

    names: Names
    loss: losses._Loss
    factors: np.ndarray
    l2: float
    positive: bool
    fit_intercept: bool
    standardize: bool


def trace(
    X: Matrix,
    y: np.ndarray,
    weights: np.ndarray,
    options: Options,
    *,
    ratio: float = 0.0,
    alpha: float = 0.0,
    max_features: int | None = None,
    grid: np.ndarray | None = None,
) -> Path:
    """The path for checked input, down to `alpha` or to `ratio` times the first alpha.

    A loss with no exact path is solved at the decreasing alphas in `grid`, if that is given.
    """
    most = X.shape[1] if max_features is None else as_count(max_features, "max_features", 0)
    limits = ratio, alpha, most
    loss, factors, l2, positive = options.loss, options.factors, options.l2, options.positive
    details = {"loss": loss, "feature_names": options.names}
    if isinstance(loss, losses._Smooth):
        # Such a path keeps the data to solve between its points, so later edits must not reach it.
        kept = X.copy() if issparse(X) else X.copy(order="K")
        refiner = Refiner(kept, y, weights, **vars(options))
        problem = refiner.problem
        builder = _collect(smooth.Tracer(problem, grid), problem.design, factors, *limits)
        return builder.finish(on_grid=True, _refine=refiner, **details)
    settings = {"centre": options.fit_intercept, "standardize": options.standardize}
    design = make_design(X, weights, names=options.names, **settings)
    if loss == losses.Squared():
        squares = squared.LeastSquares(design, y, l2, most)
        builder = _collect(squared.Tracer(squares, factors, positive), design, factors, *limits)
    else:
        assert isinstance(loss, losses._Piecewise)
        pieces = piecewise.PiecewiseProblem(design, y, loss, l2, positive)
        for attempt in range(ATTEMPTS):
            builder = _collect(piecewise.Tracer(pieces, factors, attempt), design, factors, *limits)
            if builder.proved:
                break
    return builder.finish(on_grid=False, _refine=None, **details)


def _collect(
    tracer: Tracer, design: Design, factors: np.ndarray, ratio: float, alpha: float, most: int
) -> PathBuilder:
    builder, first = PathBuilder(design, factors), tracer.start()
    if (kept := np.count_nonzero(first.coefs)) > most:
        raise ValueError(
            f"max_features={most} is less than the {kept} variables that "
            "penalty_factor keeps in the model; raise it."
        )
    builder.add(first)
    for stretch in tracer.follow(max(alpha, ratio * tracer.alpha), most):
        builder.add(stretch)
    builder.status = tracer.status
    return builder
