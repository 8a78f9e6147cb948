"""How far a point is from stationary, measured so that the units of X do not matter."""

import numpy as np

from sparsewise.penalties.penalty import Penalty

# Violations are never measured against less than this share of a gradient's natural size,
# or a tiny alpha would ask for digits that rounding has removed.
FINEST = 1e-6

# The share that stands in for alpha when there is no L1 term, and so no selection to settle.
WITHOUT_L1 = 1e-2


def violations(
    params: np.ndarray, gradient: np.ndarray, thresholds: np.ndarray | float, positive: bool
) -> np.ndarray:
    """The magnitude of the smallest subgradient, entry by entry."""
    at_zero = np.maximum((-gradient if positive else np.abs(gradient)) - thresholds, 0.0)
    return np.where(params == 0, at_zero, np.abs(gradient + np.copysign(thresholds, params)))


def column_units(sizes: np.ndarray, penalty: Penalty) -> np.ndarray:
    """What a violation is divided by, in columns whose gradients have these natural sizes.

    It is alpha, which decides what is selected, kept within the range of the column's gradient.
    """
    # The barrier holds rows near length 1, where each smooth term acts with its full strength.
    sizes = sizes + (penalty.ldd + penalty.l2 if penalty.ldd else 0.0)
    if not penalty.alpha:
        return WITHOUT_L1 * sizes
    alphas = penalty.alphas
    if penalty.factors is not None:
        alphas = np.where(penalty.factors > 0, alphas, penalty.alpha)
    return np.minimum(np.maximum(alphas, FINEST * sizes), sizes)


def intercept_unit(largest_norm: float, scale: float, penalty: Penalty) -> float:
    """The same for an intercept, held to the precision that the largest column needs."""
    if not (penalty.alpha and largest_norm):
        return WITHOUT_L1 * scale
    return min(max(penalty.alpha / largest_norm, FINEST * scale), scale)
