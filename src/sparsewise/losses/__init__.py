"""Losses. A piecewise loss is data: its knots, and the quadratic on each piece between them.

Regression losses are functions of the residual r = y - fit. Classification losses are functions of
the margin m = y * fit, with y = -1 or 1.
"""

from sparsewise.losses.catalogue import (
    Absolute,
    Exponential,
    Hinge,
    Huber,
    HuberizedHinge,
    Logistic,
    PiecewiseQuadratic,
    Quantile,
    Squared,
    SquaredHinge,
)

__all__ = [
    "Absolute",
    "Exponential",
    "Hinge",
    "Huber",
    "HuberizedHinge",
    "Logistic",
    "PiecewiseQuadratic",
    "Quantile",
    "Squared",
    "SquaredHinge",
]
