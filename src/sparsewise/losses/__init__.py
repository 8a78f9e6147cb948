"""Losses. A piecewise loss is data: its knots, and the quadratic on each piece between them.

Regression losses are functions of the residual r = y - fit. Classification losses are functions of
the margin m = y * fit, with y = -1 or 1.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
from scipy.special import xlog1py, xlogy

from sparsewise._checks import as_choice, as_number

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

_Pieces: TypeAlias = Sequence[Sequence[float]]

# Pieces typed to about ten digits still join.
_JOIN_TOLERANCE = 1e-9


class _Loss:
    @property
    def _on_margin(self) -> bool:
        raise NotImplementedError

    def _at(self, argument: np.ndarray) -> np.ndarray:
        """The loss of residuals or margins."""
        raise NotImplementedError

    def _value(self, y: np.ndarray, fit: np.ndarray) -> np.ndarray:
        return self._at(y * fit if self._on_margin else y - fit)


class _Piecewise(_Loss):
    def _table(self) -> tuple[Sequence[float], _Pieces]:
        """The knots, and the (a, b, c) of a t^2 + b t + c on each piece."""
        raise NotImplementedError

    def _at(self, argument: np.ndarray) -> np.ndarray:
        knots, pieces = self._table()
        a, b, c = np.array(pieces).T[:, np.searchsorted(knots, argument) if knots else 0]
        return (a * argument + b) * argument + c


class _OfResidual(_Piecewise):
    _on_margin = False


class _OfMargin(_Piecewise):
    _on_margin = True


@dataclass(frozen=True)
class Squared(_OfResidual):
    """r^2 / 2, so that alpha means what it does in scikit-learn and glmnet."""

    def _table(self) -> tuple[Sequence[float], _Pieces]:
        return (), [(0.5, 0.0, 0.0)]


@dataclass(frozen=True)
class Huber(_OfResidual):
    """r^2 / 2 if |r| <= delta, else delta |r| - delta^2 / 2. `delta` is in the units of y."""

    delta: float

    def __post_init__(self) -> None:
        if as_number(self.delta, "delta") == 0:
            raise ValueError("delta must be above 0; the limit is Absolute().")

    def _table(self) -> tuple[Sequence[float], _Pieces]:
        d = float(self.delta)
        return (-d, d), [(0.0, -d, -d * d / 2), (0.5, 0.0, 0.0), (0.0, d, -d * d / 2)]


@dataclass(frozen=True)
class Absolute(_OfResidual):
    """|r|, which fits the median."""

    def _table(self) -> tuple[Sequence[float], _Pieces]:
        return (0.0,), [(0.0, -1.0, 0.0), (0.0, 1.0, 0.0)]


@dataclass(frozen=True)
class Quantile(_OfResidual):
    """q r if r >= 0, else (q - 1) r, which fits the quantile q."""

    q: float = 0.5

    def __post_init__(self) -> None:
        if as_number(self.q, "q", high=1.0) in (0, 1):
            raise ValueError(f"q must lie strictly between 0 and 1, not {self.q!r}.")

    def _table(self) -> tuple[Sequence[float], _Pieces]:
        return (0.0,), [(0.0, float(self.q) - 1, 0.0), (0.0, float(self.q), 0.0)]


@dataclass(frozen=True)
class Hinge(_OfMargin):
    """max(1 - m, 0): the 1-norm support vector machine."""

    def _table(self) -> tuple[Sequence[float], _Pieces]:
        return (1.0,), [(0.0, -1.0, 1.0), (0.0, 0.0, 0.0)]


@dataclass(frozen=True)
class SquaredHinge(_OfMargin):
    """max(1 - m, 0)^2."""

    def _table(self) -> tuple[Sequence[float], _Pieces]:
        return (1.0,), [(1.0, -2.0, 1.0), (0.0, 0.0, 0.0)]


@dataclass(frozen=True)
class HuberizedHinge(_OfMargin):
    """The squared hinge for m > delta, and its tangent below. -1 is "modified Huber"."""

    delta: float = -1.0

    def __post_init__(self) -> None:
        if as_number(self.delta, "delta", low=-1e70, high=1.0) == 1:
            raise ValueError("delta must be below 1; the limit is Hinge().")

    def _table(self) -> tuple[Sequence[float], _Pieces]:
        d = float(self.delta)
        return (d, 1.0), [(0.0, 2 * (d - 1), 1 - d * d), (1.0, -2.0, 1.0), (0.0, 0.0, 0.0)]


@dataclass(frozen=True)
class PiecewiseQuadratic(_Piecewise):
    """Your own convex loss, which gets an exact path like the others.

    Parameters
    ----------
    knots : increasing sequence of k floats
    pieces : sequence of k + 1 triples
        From left to right, the (a, b, c) of a t^2 + b t + c. They must join, though the slope may
        jump upwards, and the whole must have a minimum.
    on : "residual" or "margin"
        What t is.
    """

    knots: Sequence[float]
    pieces: _Pieces
    on: str = "residual"

    def __post_init__(self) -> None:
        as_choice(self.on, "on", ("residual", "margin"))
        knots, pieces = _as_table(self.knots, self.pieces)
        object.__setattr__(self, "knots", knots)
        object.__setattr__(self, "pieces", pieces)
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

    @property
    def _on_margin(self) -> bool:
        return self.on == "margin"

    def _table(self) -> tuple[Sequence[float], _Pieces]:
        return self.knots, self.pieces


def _as_table(knots: Any, pieces: Any) -> tuple[tuple[float, ...], _Pieces]:
    try:
        knots, pieces = np.array(knots, float, ndmin=1), np.array(pieces, float)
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
    return jump if abs(jump) > _JOIN_TOLERANCE * np.abs(terms).sum() else 0.0


def _slope_jump(knot: float, left: Sequence[float], right: Sequence[float]) -> float:
    return _jump([2 * knot, 1, 0], left, right)


def _check_join(knot: float, left: Sequence[float], right: Sequence[float]) -> None:
    if step := _jump([knot**2, knot, 1], left, right):
        raise ValueError(
            f"The loss is not convex at the knot {knot:g}: its value jumps by {step:g}. "
            "Adjust c so that the pieces meet."
        )
    if (bend := _slope_jump(knot, left, right)) < 0:
        raise ValueError(
            f"The loss is not convex at the knot {knot:g}: its slope falls by {-bend:g}. "
            "The slope may only rise."
        )


class _Smooth(_Loss):
    """A margin loss with no exact path. Its pull is its negated slope, and its infimum is 0."""

    _on_margin = True

    def _pull_and_curvature(self, margins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        raise NotImplementedError

    def _dual(self, pulls: np.ndarray) -> np.ndarray:
        """The least value of loss(m) + pull * m."""
        raise NotImplementedError


@dataclass(frozen=True)
class Logistic(_Smooth):
    """log(1 + exp(-m))."""

    def _at(self, argument: np.ndarray) -> np.ndarray:
        return np.log1p(np.exp(-np.abs(argument))) + np.maximum(-argument, 0.0)

    def _pull_and_curvature(self, margins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        pulls = 1 / (1 + np.exp(np.minimum(margins, 600.0)))
        return pulls, pulls * (1 - pulls)

    def _dual(self, pulls: np.ndarray) -> np.ndarray:
        return -xlogy(pulls, pulls) - xlog1py(1 - pulls, -pulls)


@dataclass(frozen=True)
class Exponential(_Smooth):
    """exp(-m), the loss of AdaBoost."""

    def _at(self, argument: np.ndarray) -> np.ndarray:
        return np.exp(np.minimum(-argument, 300.0))

    def _pull_and_curvature(self, margins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        pulls = self._at(margins)
        return pulls, pulls

    def _dual(self, pulls: np.ndarray) -> np.ndarray:
        return pulls - xlogy(pulls, pulls)


_BY_NAME: dict[str, Any] = {
    "squared": Squared,
    "huber": Huber,
    "absolute": Absolute,
    "quantile": Quantile,
    "hinge": Hinge,
    "squared_hinge": SquaredHinge,
    "huberized_hinge": HuberizedHinge,
    "logistic": Logistic,
    "exponential": Exponential,
}


def _kind(loss: Any) -> Any:
    """The class of a loss that may be given by name."""
    return type(loss) if isinstance(loss, _Loss) else _BY_NAME[as_choice(loss, "loss", _BY_NAME)]


def _is_on_margin(loss: Any) -> bool:
    return bool((loss if isinstance(loss, _Loss) else _kind(loss))._on_margin)
