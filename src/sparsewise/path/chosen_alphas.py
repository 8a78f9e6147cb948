"""The `alphas` argument: a path with a vertex at each of them, and nowhere else."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from sparsewise._checks import as_count
from sparsewise._interpolation import interpolation
from sparsewise.data.checks import as_floats
from sparsewise.path.result import END_ROUNDING, Path
from sparsewise.solvers.smooth.grid import geometric_grid

Alphas: TypeAlias = np.ndarray | int | None


def as_alphas(alphas: ArrayLike | None) -> Alphas:
    """None, a count, or distinct values that decrease."""
    if alphas is None:
        return None
    if np.ndim(alphas) == 0:
        return as_count(alphas, "alphas, unless a list,")
    values = as_floats(alphas, "alphas").astype(float)
    if values.ndim != 1 or not (len(values) and np.isfinite(values).all() and values.min() >= 0):
        raise ValueError("alphas must be a count, or a list of finite numbers of at least 0.")
    return np.unique(values)[::-1].copy()


def trace_at(trace: Callable[..., Path], alphas: Alphas, ratio: float, most: int | None) -> Path:
    """`trace` takes the limits that `tracing.trace` does. A list of alphas overrides `ratio`."""
    if isinstance(alphas, np.ndarray):
        return restricted(trace(alpha=alphas[-1], max_features=most, grid=alphas), alphas)
    whole = trace(ratio=1.0 if alphas == 1 else ratio, max_features=most, grid=alphas)
    if alphas is None:
        return whole
    return restricted(whole, geometric_grid(whole.alphas[0], ratio * whole.alphas[0], alphas))


def within_reach(alphas: np.ndarray, end: float) -> np.ndarray:
    """Those that a path reached before `max_features` or separation ended it."""
    if alphas[0] < end * (1 - END_ROUNDING):
        raise ValueError(
            f"The path ends at alpha={end:.6g}, above all of alphas. Add a larger one, or raise "
            "any max_features."
        )
    return alphas[alphas >= end * (1 - END_ROUNDING)]


def restricted(whole: Path, alphas: np.ndarray) -> Path:
    """The path as seen at these alphas, each of which is a vertex or lies on an exact segment."""
    alphas = within_reach(alphas, whole.alphas[-1])
    if not whole.exact and np.array_equal(alphas, whole.alphas):
        return whole
    mixture = interpolation(-whole.alphas, -alphas)
    mixture.eliminate_zeros()
    names = "coefs", "intercepts", "l1_norms", "gaps"
    vertices = {name: mixture @ getattr(whole, name) for name in names}
    vertices["coefs"].sort_indices()
    return replace(
        whole,
        alphas=alphas,
        exact=False,
        _crossings=whole._crossings[:0],
        _refine=None,
        _whole=whole,
        **vertices,
    )
