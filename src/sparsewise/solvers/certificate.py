"""Prove each vertex optimal from its own coefficients, using nothing that the homotopy tracked.

The optimality conditions are linear along a segment, so they hold on it if they hold at its ends.
"""

import numpy as np

from sparsewise._jit import kernel

TOLERANCE = 1e-6  # on the optimality conditions, relative to alpha

# No float64 answer has an exact gradient, which matters where alpha or a penalty factor is 0.
# The allowance grows with the coefficients, up to a limit that keeps a wild answer from passing.
ROUNDING_ALLOWANCE, LARGEST_GROWTH = 1e-13, 1e3


def allowances(coefs: np.ndarray, norms: np.ndarray, response_norm: float) -> np.ndarray:
    """For each vertex, the rounding to forgive in the correlation of a column of norm 1."""
    terms = response_norm + np.abs(coefs) @ norms
    return ROUNDING_ALLOWANCE * np.minimum(terms, LARGEST_GROWTH * response_norm)


@kernel
def certify(
    alphas: np.ndarray,
    coefs: np.ndarray,
    correlations: np.ndarray,
    allowance: np.ndarray,
    norms: np.ndarray,
    factors: np.ndarray,
    one_sided: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The penalty's side of each vertex's certificate.

    Returns the factor by which the dual point must shrink to bring every correlation within its
    bound, the penalty's share of the duality gap there, and whether the optimality conditions hold.
    """
    shrinks, mismatches = np.empty(len(alphas)), np.empty(len(alphas))
    optimal = np.empty(len(alphas), np.bool_)
    for k in range(len(alphas)):
        shrink, penalty, product, sound = 1.0, 0.0, 0.0, True
        for j in range(len(norms)):
            value, correlation = coefs[k, j], correlations[k, j]
            bound, slack = alphas[k] * factors[j], allowance[k] * norms[j]
            size = correlation if one_sided[j] else abs(correlation)
            if shrink * size > bound + slack:
                shrink = (bound + slack) / size
            error = size - bound if value == 0 else abs(correlation - np.copysign(bound, value))
            sound &= error <= TOLERANCE * bound + slack
            penalty += bound * abs(value)
            product += correlation * value
        shrinks[k], mismatches[k], optimal[k] = shrink, abs(penalty - shrink * product), sound
    return shrinks, mismatches, optimal
