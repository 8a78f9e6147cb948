"""The atoms for fixed codes by ADMM: Algorithm 1 of Xie et al. (2018).

One copy of W takes the smooth terms and another the kinked ones, which gives it true zeros.
"""

import numpy as np

from sparsewise.penalties.penalty import Penalty
from sparsewise.solvers.dictionary.atoms import (
    Barrier,
    Moments,
    best_atom_at_barrier,
    bounded,
    is_bounded,
)

MOST_STEPS = 100
MOST_SWEEPS = 5
MOST_TRIES = 12

# Each loop ends once its steps are this share of the distance that the atoms have moved.
PRECISION = 0.05


def admm_atoms(moments: Moments, W: np.ndarray, penalty: Penalty) -> np.ndarray:
    """New atoms. The problem is not convex, so rho is raised until they are an improvement."""
    curvature = moments.gram.diagonal().mean() + penalty.l2 + 2 * penalty.ldd
    rho = curvature or 1.0
    before = moments.value(W, penalty)
    for _ in range(MOST_TRIES):
        found = _run(moments, W, penalty, rho)
        if moments.value(found, penalty) <= before + 1e-14 * abs(before):
            return found
        rho *= 4
    return W


def _run(moments: Moments, start: np.ndarray, penalty: Penalty, rho: float) -> np.ndarray:
    smooth = start.copy()
    sparse = start
    rates = np.full(start.shape, 1 / rho)
    multipliers = _first_multipliers(moments, start, penalty)
    for _ in range(MOST_STEPS):
        for _ in range(MOST_SWEEPS):
            earlier = smooth.copy()
            _sweep(moments, smooth, rho * sparse - multipliers, penalty, rho)
            if np.linalg.norm(smooth - earlier) <= PRECISION * np.linalg.norm(smooth - start):
                break
        earlier = sparse
        sparse = penalty.shrink(smooth + multipliers / rho, rates, sparse)
        multipliers += rho * (smooth - sparse)
        residual = max(np.linalg.norm(smooth - sparse), np.linalg.norm(sparse - earlier))
        if residual <= PRECISION * np.linalg.norm(sparse - start) + 1e-14 * np.linalg.norm(start):
            break
    return bounded(sparse) if is_bounded(penalty) else sparse


def _first_multipliers(moments: Moments, W: np.ndarray, penalty: Penalty) -> np.ndarray:
    """The kinked part's subgradient that comes nearest to making W stationary."""
    descent = moments.products - moments.gram @ W - penalty.smooth_part(W).gradient()
    limits = np.broadcast_to(penalty.thresholds(W), W.shape)
    at_zero = np.clip(descent, -np.inf if penalty.positive else -limits, limits)
    return np.where(W == 0, at_zero, np.copysign(limits, W))


def _sweep(
    moments: Moments, W: np.ndarray, offsets: np.ndarray, penalty: Penalty, rho: float
) -> None:
    """Minimize the augmented Lagrangian over each row of W in turn, in place."""
    barrier = Barrier(W) if penalty.ldd else None
    for j in range(len(W)):
        correlation = moments.correlation(W, j) + offsets[j]
        bend = moments.gram[j, j] + penalty.l2 + 2 * penalty.ldd + rho
        if barrier is None:
            W[j] = correlation / (
                max(bend, np.linalg.norm(correlation)) if is_bounded(penalty) else bend
            )
        elif barrier.wide:
            barrier.replace(j, best_column(W, barrier, j, correlation, bend, penalty.ldd))
        else:  # the other rows span everything, and the closed form does not apply
            terms = barrier.dual(j), W[j], bend, penalty.ldd, False
            barrier.replace(
                j, best_atom_at_barrier(correlation, np.zeros_like(correlation), *terms)
            )


def best_column(
    W: np.ndarray, barrier: Barrier, j: int, correlation: np.ndarray, bend: float, ldd: float
) -> np.ndarray:
    """The row j that minimizes `bend |w|^2 / 2 - correlation . w - ldd log det G`.

    The determinant depends only on the part of w outside the span of the other rows.
    """
    own = barrier.dual(j)
    own /= np.linalg.norm(own)
    outside = (
        correlation - np.linalg.solve(barrier.gram, W @ correlation) @ W + (own @ correlation) * own
    )
    size = float(np.linalg.norm(outside))
    direction = outside / size if size > 1e-10 * np.linalg.norm(correlation) else own
    length = (size + np.sqrt(size**2 + 8 * bend * ldd)) / (2 * bend)
    return (correlation - outside) / bend + length * direction
