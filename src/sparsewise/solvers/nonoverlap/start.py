"""A start inside the log-determinant barrier, which is infinite at zero."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from sparsewise.penalties.exclusive import rivals
from sparsewise.penalties.penalty import Penalty
from sparsewise.solvers.nonoverlap.objective import Point

# Far above rounding, so that the seed settles ties, and too small to overrule the data.
JITTER = 1e-3

# Beside the largest entry, a much smaller one would add no rank that float64 can see.
SMALLEST_SHARE = 1e-12


def lift_to_full_rank(point: Point, penalty: Penalty, seed: int) -> np.ndarray:
    """Give each response more of a variable of its own: the one it has most use for.

    `point` is near the optimum without the barrier. Returns new parameters.
    """
    params, curvature = point.params.copy(), point.curvature()[:, :-1]
    W = params[:, :-1]
    jitter = 1 + JITTER * np.random.default_rng(seed).random(W.shape)
    correlation = curvature * W - point.gradient[:, :-1]
    # What each entry would become if it alone held its row away from the barrier.
    signs = np.ones(W.shape) if penalty.positive else np.copysign(1.0, correlation)
    bend, push = curvature + 2 * penalty.ldd, signs * correlation - point.objective.local.alphas
    size = _positive_root(bend, push, 2 * penalty.ldd) * jitter
    gain = size * (push - bend * size / 2) + 2 * penalty.ldd * np.log(size)
    # Measured from what the entry achieves without the barrier.
    gain -= np.maximum(push, 0.0) ** 2 / (2 * bend)
    if penalty.separates:  # taking a variable costs those who use it now
        gain -= rivals(curvature * W * W / 2)
    chosen = linear_sum_assignment(gain, maximize=True)
    if penalty.disjoint:
        W[:, chosen[1]] = 0.0
    largest = np.append(np.abs(W), size[chosen]).max(initial=0.0)
    W[chosen] = signs[chosen] * np.maximum(size[chosen], SMALLEST_SHARE * largest)
    return params


def _positive_root(a: np.ndarray, b: np.ndarray, c: float) -> np.ndarray:
    """The positive t with `a t^2 - b t - c = 0`, without cancellation."""
    total = np.abs(b) + np.sqrt(b * b + 4 * a * c)
    return np.where(b > 0, total / (2 * a), 2 * c / total)
