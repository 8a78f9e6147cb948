"""The squared-loss tracer, run on moments in the place of rows."""

from dataclasses import dataclass
from typing import Any, NamedTuple, cast

import numpy as np
from scipy import sparse

from sparsewise._checks import Names
from sparsewise.data.moments import Moments
from sparsewise.design import Design
from sparsewise.design.base import EPS
from sparsewise.path.fits import Fits
from sparsewise.path.options import Options
from sparsewise.path.result import Path
from sparsewise.path.tasks import Paths
from sparsewise.path.tracing import collect
from sparsewise.solvers import squared


class Scaling(NamedTuple):
    """The part of a `Design` that the tracer reads when it has the Gram matrix."""

    mean: np.ndarray
    scale: np.ndarray
    norms: np.ndarray

    @classmethod
    def of(cls, moments: Moments, options: Options) -> "Scaling":
        mean = moments.mean[:-1]
        deviation = moments.deviation[:-1]
        deviation[deviation <= 4 * EPS * np.abs(mean)] = 0.0
        scale = np.where(options.standardize & (deviation > 0), deviation, 1.0)
        if options.fit_intercept:
            return cls(mean, scale, deviation / scale)
        return cls(np.zeros_like(mean), scale, np.hypot(deviation, mean) / scale)


class _FromMoments(squared.LeastSquares):
    """The normal equations are those of the rows themselves, so the certificate is theirs too."""

    def __init__(self, moments: Moments, options: Options) -> None:
        scaling = Scaling.of(moments, options)
        products = moments.covariance
        if not options.fit_intercept:
            products = products + np.outer(moments.mean, moments.mean)
        multiplier = (scaling.norms > 0) / scaling.scale
        gram = products[:-1, :-1] * multiplier
        gram *= multiplier[:, None]
        self.design = cast(Design, scaling)
        self.l2 = options.l2
        self.baseline = float(moments.mean[-1]) if options.fit_intercept else 0.0
        self.response_norm = float(np.sqrt(products[-1, -1]))
        self.norms = np.sqrt(scaling.norms**2 + options.l2)
        self.normal_equations = gram, products[:-1, -1] * multiplier


def trace_moments(
    moments: Moments,
    options: Options,
    names: Names = None,
    *,
    ratio: float = 0.0,
    alpha: float = 0.0,
    max_features: int | None = None,
    grid: np.ndarray | int | None = None,
) -> Path:
    """As `trace`. An exact path has no use for a `grid`."""
    problem = _FromMoments(moments, options)
    tracer = squared.Tracer(problem, options.factors, options.one_sided)
    most = moments.n_columns if max_features is None else int(max_features)
    builder = collect(tracer, problem.design, options, ratio, alpha, most)
    return builder.finish(names, on_grid=False)


@dataclass(frozen=True)
class MomentPaths(Paths):
    """`Paths`, whose rows are `Moments`."""

    names: Names = None

    def norms(self, rows: Any) -> np.ndarray:
        return Scaling.of(rows, self.options).norms

    def _trace(self, rows: Any, **limits: Any) -> list[Path]:
        return [trace_moments(rows, self.options, self.names, **limits)]

    def at(self, rows: Any, alphas: np.ndarray) -> Fits:
        return Fits.along(self._trace(rows, alpha=alphas[-1]), alphas)

    def _refit(self, rows: Any, support: np.ndarray, alpha: float) -> tuple[Any, np.ndarray]:
        columns = np.flatnonzero(support)
        coef = np.zeros(support.shape)
        path = trace_moments(rows.select(columns), self._on(columns))
        coef[0, columns], intercept = path.at(path.alphas[-1])
        return sparse.csr_array(coef), np.array([intercept])
