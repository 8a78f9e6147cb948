"""A piecewise-quadratic loss as data: its knots, and the quadratic on each piece between them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from sparsewise.data.dataset import Dataset
from sparsewise.losses.base import Loss, aligned_response

Pieces: TypeAlias = Sequence[Sequence[float]]

# Pieces typed to about ten digits still join.
JOIN_TOLERANCE = 1e-9


@dataclass(frozen=True)
class KnotTable(Loss):
    """Each piece is the (a, b, c) of a t^2 + b t + c, in the residual or for classes the margin."""

    knots: Sequence[float]
    pieces: Pieces
    for_classes: bool = False

    def at(self, t: np.ndarray) -> np.ndarray:
        a, b, c = np.array(self.pieces).T[:, np.searchsorted(self.knots, t) if self.knots else 0]
        return (a * t + b) * t + c

    def value(self, y: np.ndarray, predictor: np.ndarray) -> np.ndarray:
        """Each row's loss."""
        return self.at(y * predictor if self.for_classes else y - predictor)

    def mean_loss(self, data: Dataset, predictors: np.ndarray) -> np.ndarray:
        return (data.weights @ self.value(aligned_response(data), predictors)).sum(axis=0)

    def deviance(self, mean_loss: np.ndarray, n_rows: int, n_responses: int) -> np.ndarray:
        """Each regression estimates its own scale of noise, the same for all its responses."""
        if self.for_classes:
            return super().deviance(mean_loss, n_rows, n_responses)
        power = 2 if any(a for a, _, _ in self.pieces) else 1
        rounding = 1e-12**power * mean_loss[0] + 1e-300
        return 2 * n_rows * n_responses / power * np.log(np.maximum(mean_loss, rounding))

    @property
    def linear_beyond(self) -> float | None:
        if self.for_classes or self.pieces[0][0] or self.pieces[-1][0]:
            return None
        return float(np.abs(self.knots).max(initial=0.0))


def as_convex_table(knots: Sequence[float], pieces: Pieces) -> tuple[tuple[float, ...], Pieces]:
    """A user's knots and pieces as tuples, if they make a convex loss that has a minimum."""
    knots, pieces = _as_table(knots, pieces)
    for (a, _, _), (low, high) in zip(pieces, pairwise([-np.inf, *knots, np.inf]), strict=True):
        if a < 0:
            raise ValueError(
                f"The loss is not convex between the knots {low:g} and {high:g}: "
                f"a is {a:g} there, and must be 0 or more."
            )
    for knot, (left, right) in zip(knots, pairwise(pieces), strict=True):
        _check_join(knot, left, right)
    if (pieces[0][0] == 0 and pieces[0][1] > 0) or (pieces[-1][0] == 0 and pieces[-1][1] < 0):
        raise ValueError("The loss falls without end; its outer pieces must rise or be flat.")
    return knots, pieces


def _as_table(given_knots: ArrayLike, given_pieces: ArrayLike) -> tuple[tuple[float, ...], Pieces]:
    try:
        knots = np.array(given_knots, float, ndmin=1)
        pieces = np.array(given_pieces, float)
    except (TypeError, ValueError):
        raise ValueError("knots must list numbers, and pieces triples (a, b, c).") from None
    if knots.ndim != 1 or not np.isfinite(knots).all() or (np.diff(knots) <= 0).any():
        raise ValueError(f"knots must be finite and increasing, not {knots.tolist()}.")
    if pieces.shape != (len(knots) + 1, 3) or not np.isfinite(pieces).all():
        raise ValueError(
            f"pieces must hold {len(knots) + 1} finite triples (a, b, c), one more than the knots."
        )
    return tuple(knots.tolist()), tuple(map(tuple, pieces.tolist()))


def _jump(powers: Sequence[float], left: Sequence[float], right: Sequence[float]) -> float:
    """The change in a sum of terms from one piece to the next, or 0 if it is only rounding."""
    terms = np.array([left, right]) * powers
    jump = float(terms[1].sum() - terms[0].sum())
    return jump if abs(jump) > JOIN_TOLERANCE * np.abs(terms).sum() else 0.0


def slope_jump(knot: float, left: Sequence[float], right: Sequence[float]) -> float:
    return _jump([2 * knot, 1, 0], left, right)


def _check_join(knot: float, left: Sequence[float], right: Sequence[float]) -> None:
    if step := _jump([knot**2, knot, 1], left, right):
        raise ValueError(
            f"The loss is not convex at the knot {knot:g}: its value jumps by {step:g}. "
            "Adjust c so that the pieces meet."
        )
    if (bend := slope_jump(knot, left, right)) < 0:
        raise ValueError(
            f"The loss is not convex at the knot {knot:g}: its slope falls by {-bend:g}. "
            "The slope may only rise."
        )
