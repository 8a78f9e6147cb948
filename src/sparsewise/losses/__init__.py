"""Losses. A piecewise loss is data: its knots, and the quadratic on each piece between them.

Regression losses are functions of the residual r = y - fit. Classification losses are functions of
the margin m = y * fit, with y = -1 or 1. For counts and skewed amounts the mean is exp(fit), and
for survival times the hazard is proportional to it.
"""

from sparsewise.losses.catalogue import (
    Absolute,
    Binomial,
    Cox,
    Exponential,
    Gamma,
    Hinge,
    Huber,
    HuberizedHinge,
    Logistic,
    Ordinal,
    PiecewiseQuadratic,
    Poisson,
    Quantile,
    Squared,
    SquaredHinge,
    Tweedie,
)

__all__ = [
    "Absolute",
    "Binomial",
    "Cox",
    "Exponential",
    "Gamma",
    "Hinge",
    "Huber",
    "HuberizedHinge",
    "Logistic",
    "Ordinal",
    "PiecewiseQuadratic",
    "Poisson",
    "Quantile",
    "Squared",
    "SquaredHinge",
    "Tweedie",
]
