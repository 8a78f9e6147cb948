"""Take out of a fitted curve the corners and the slopes that its rows cannot tell from none.

At the alpha that predicts best, the lasso uses nearly every hinge a little. That costs no accuracy,
but a reader would take each wiggle for a finding. So, one at a time, two neighbouring slopes are
made equal or one is made 0, whichever moves the fitted values least, while that is within noise.
"""

from dataclasses import replace

import numpy as np

from sparsewise.terms.curves import Curve

# The chi-squared that a corner or a slope must be worth, and that all the bends of a curve must be
# worth together, since they were the best of many.
PRICE = 4.0
PRICE_OF_BENDING = 9.0
SETTLED = 1e-9  # the share of its variance below which a constraint holds already


def with_few_corners(
    curve: Curve, x: np.ndarray, precision: np.ndarray, sign: int = 0
) -> tuple[Curve, np.ndarray]:
    """The simpler curve, and what each of its variables has handed to the intercept.

    Each variable is a fitted effect. `precision` is what each row tells of its own predictor, and
    with a `sign` no slope may turn the other way.
    """
    knots = curve.knots
    ramps = (x[:, None].clip(knots[:-1], knots[1:]) - knots[:-1]) / np.diff(knots)
    centre = precision @ ramps / precision.sum()
    information = (ramps - centre).T * precision @ (ramps - centre)
    information += np.diag(SETTLED * information.diagonal() + 1e-12)
    covariance = np.linalg.inv(information)
    # In terms of each stretch's rise: that it is flat, or as steep as the next.
    constraints = np.eye(len(knots) - 1)
    if not curve.is_stepped:
        constraints = np.vstack([constraints, np.diff(constraints / np.diff(knots), axis=0)])
    before = np.diff(curve.values)
    rises = np.array([_simplified(own, covariance, constraints, sign) for own in before])
    widths = np.diff(knots)
    lines = np.outer(before @ information @ widths / (widths @ information @ widths), widths)
    bends = before - lines
    if np.sum(bends @ information * bends) < PRICE_OF_BENDING and (sign * lines >= 0).all():
        rises = lines
    values = np.column_stack([np.zeros(len(rises)), rises.cumsum(axis=1)])
    values -= (rises @ ramps.mean(axis=0))[:, None]
    shifts = (before - rises) @ (centre - ramps.mean(axis=0))
    return replace(curve, values=values), shifts


def _simplified(
    rises: np.ndarray, covariance: np.ndarray, constraints: np.ndarray, sign: int
) -> np.ndarray:
    at_first = np.einsum("ki,ij,kj->k", constraints, covariance, constraints)
    rounding = SETTLED * np.abs(rises).max()
    for _ in rises:
        moves = constraints @ covariance
        variances = np.sum(moves * constraints, axis=1)
        is_open = variances > SETTLED * at_first
        steps = constraints @ rises / np.where(is_open, variances, np.inf)
        results = rises - steps[:, None] * moves
        # Whether the column matters at all is for the folds to say.
        is_open &= np.abs(results).max(axis=1) > 1e3 * rounding
        is_open &= (sign * results >= -rounding).all(axis=1)
        costs = np.where(is_open, steps**2 * variances, np.inf)
        best = int(costs.argmin())
        if costs[best] > PRICE:
            break
        rises = results[best]
        covariance = covariance - np.outer(moves[best], moves[best]) / variances[best]
    return np.where(np.abs(rises) > rounding, rises, 0.0)
