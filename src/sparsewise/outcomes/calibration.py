"""Calibration: what was observed against what was predicted in all, and the slope.

The slope is that of the outcome's regression on its predictions, on the link's scale.
The null model's predictor is an offset, and the slope is that of what the variables add to it. An
exposure would otherwise pull any slope to 1. And an outer fold's mean falls as that of the rows
that it predicts rises, which would give a model without variables a steeply negative slope.
"""

import numpy as np

from sparsewise.data.dataset import Dataset
from sparsewise.losses.gaussian import GaussianFamily
from sparsewise.losses.smooth import Derivatives, Family, SmoothLoss
from sparsewise.outcomes.scores import CEILING, Metric, Predicted, Scale, across_repeats, mean_error

SLOPE, RATIO, EXCESS = "calibration_slope", "observed_to_predicted", "observed_less_predicted"
MOST_STEPS, MOST_HALVINGS, TOLERANCE = 40, 30, 1e-8
ROUNDING = 1e-12


def observed_to_predicted(y: np.ndarray, means: np.ndarray, rows: Predicted) -> dict[str, Metric]:
    """The ratio of the totals, for (repeats, rows) means. Empty if nothing was observed."""
    if not (rows.weights @ y > 0 and y.min() >= 0):
        return {}
    largest = float(y.max())
    observed, predicted = y / largest, np.minimum(means / largest, CEILING).mean(axis=0)
    return {RATIO: Metric(lambda weights: weights @ observed / (weights @ predicted), Scale.RATIO)}


def observed_less_predicted(y: np.ndarray, means: np.ndarray, size: float) -> dict[str, Metric]:
    """The mean error, for numbers of about this size that need not be positive."""
    errors = np.clip((y - means) / size, -CEILING, CEILING).mean(axis=0)
    return {EXCESS: mean_error(errors, unit=size)._replace(scale=Scale.DIFFERENCE, unit=size)}


def calibration(
    family: Family, y: np.ndarray, predictors: np.ndarray, null: np.ndarray, rows: Predicted
) -> dict[str, Metric]:
    """For (repeats, rows) predictors. Empty if they do not vary, or the slope is infinite."""
    repeats, count = predictors.shape
    added, blocks = (predictors - null).ravel(), across_repeats(rows.blocks)
    weights = np.tile(rows.weights / rows.weights.sum(), repeats) / repeats
    counted = weights > 0
    if not _varies(added[counted], blocks[counted], ROUNDING * np.abs(null).max()):
        return {}
    y, offset = np.concatenate([y] * repeats), null.ravel()
    added = added - weights @ added
    spread = np.sqrt(weights @ added**2)
    directions = np.array([added / spread, np.ones(len(added))])
    if family.has_intercept:
        data = Dataset(None, y, weights, offset=offset)
    else:
        data = Dataset(None, y, weights, offset=offset, strata=blocks)
        directions = directions[:1]
    if (found := _newton(family.on(data), directions)) is None:
        return {}
    coef, point, inverse = found
    influence = inverse[0] @ point.score_terms(directions) / spread
    influence = influence.reshape(repeats, count).sum(axis=0)
    return {SLOPE: Metric(lambda _: coef[0] / spread, Scale.PLAIN, influence=influence)}


def linear_calibration(
    y: np.ndarray, values: np.ndarray, null: np.ndarray, rows: Predicted
) -> dict[str, Metric]:
    """By least squares, in units that make the tolerances relative."""
    centre = np.median(y)
    unit = np.abs(y - centre).max() or 1.0
    y, values, null = (
        np.clip((each - centre) / unit, -CEILING, CEILING) for each in (y, values, null)
    )
    return calibration(GaussianFamily(), y, values, null, rows)


def logarithm(values: np.ndarray) -> np.ndarray:
    """Of predictions, which may have underflowed to 0."""
    return np.log(np.maximum(values, np.finfo(float).tiny))


def _varies(values: np.ndarray, blocks: np.ndarray, rounding: float) -> bool:
    """Within any block."""
    _, firsts, codes = np.unique(blocks, return_index=True, return_inverse=True)
    reach = np.abs(values - values[firsts][codes]).max()
    return bool(reach > max(rounding, ROUNDING * np.abs(values).max(), ROUNDING))


def _newton(
    loss: SmoothLoss, directions: np.ndarray
) -> tuple[np.ndarray, Derivatives, np.ndarray] | None:
    """The best coefficients, the loss there and its inverse Hessian; None if there are no best."""
    coef = np.zeros(len(directions))
    point = loss.at(coef @ directions)
    for _ in range(MOST_STEPS):
        hessian = point.hessian_product(directions) @ directions.T
        if not (np.isfinite(hessian).all() and np.linalg.cond(hessian) < 1 / ROUNDING):
            return None
        if hessian[0, 0] < ROUNDING * np.abs(point.curvature()).sum():
            return None
        inverse = np.linalg.inv(hessian)
        step = -inverse @ (directions @ point.gradient)
        if np.abs(step).max() < TOLERANCE * max(np.abs(coef).max(), 1):
            return coef + step, point, inverse
        for _ in range(MOST_HALVINGS):
            trial = loss.at((coef + step) @ directions)
            if trial.value <= point.value * (1 + ROUNDING) + ROUNDING * loss.scale:
                break
            step /= 2
        coef, point = coef + step, trial
    return None
