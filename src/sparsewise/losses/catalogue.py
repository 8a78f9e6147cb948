"""The losses as users give them: by name, or as an object that holds only its parameters."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sparsewise._checks import as_choice, as_number
from sparsewise.losses.base import Loss
from sparsewise.losses.binary import ExponentialFamily, LogisticFamily
from sparsewise.losses.cox import CoxFamily
from sparsewise.losses.piecewise import KnotTable, Pieces, as_convex_table
from sparsewise.losses.tweedie import TweedieFamily


class NamedLoss(ABC):
    """Its `Loss` is a separate object, so that the solvers' interface is not public."""

    @abstractmethod
    def _implementation(self) -> Loss: ...


@dataclass(frozen=True)
class Squared(NamedLoss):
    """r^2 / 2, so that alpha means what it does in scikit-learn and glmnet."""

    def _implementation(self) -> Loss:
        return KnotTable((), [(0.5, 0.0, 0.0)])


@dataclass(frozen=True)
class Huber(NamedLoss):
    """r^2 / 2 if |r| <= delta, else delta |r| - delta^2 / 2. `delta` is in the units of y."""

    delta: float

    def __post_init__(self) -> None:
        if as_number(self.delta, "delta") == 0:
            raise ValueError("delta must be above 0; the limit is Absolute().")

    def _implementation(self) -> Loss:
        d = float(self.delta)
        return KnotTable((-d, d), [(0.0, -d, -d * d / 2), (0.5, 0.0, 0.0), (0.0, d, -d * d / 2)])


@dataclass(frozen=True)
class Absolute(NamedLoss):
    """|r|, which fits the median."""

    def _implementation(self) -> Loss:
        return KnotTable((0.0,), [(0.0, -1.0, 0.0), (0.0, 1.0, 0.0)])


@dataclass(frozen=True)
class Quantile(NamedLoss):
    """q r if r >= 0, else (q - 1) r, which fits the quantile q."""

    q: float = 0.5

    def __post_init__(self) -> None:
        if as_number(self.q, "q", high=1.0) in (0, 1):
            raise ValueError(f"q must lie strictly between 0 and 1, not {self.q!r}.")

    def _implementation(self) -> Loss:
        return KnotTable((0.0,), [(0.0, float(self.q) - 1, 0.0), (0.0, float(self.q), 0.0)])


@dataclass(frozen=True)
class Hinge(NamedLoss):
    """max(1 - m, 0): the 1-norm support vector machine."""

    def _implementation(self) -> Loss:
        return KnotTable((1.0,), [(0.0, -1.0, 1.0), (0.0, 0.0, 0.0)], for_classes=True)


@dataclass(frozen=True)
class SquaredHinge(NamedLoss):
    """max(1 - m, 0)^2."""

    def _implementation(self) -> Loss:
        return KnotTable((1.0,), [(1.0, -2.0, 1.0), (0.0, 0.0, 0.0)], for_classes=True)


@dataclass(frozen=True)
class HuberizedHinge(NamedLoss):
    """The squared hinge for m > delta, and its tangent below. -1 is "modified Huber"."""

    delta: float = -1.0

    def __post_init__(self) -> None:
        if as_number(self.delta, "delta", low=-1e70, high=1.0) == 1:
            raise ValueError("delta must be below 1; the limit is Hinge().")

    def _implementation(self) -> Loss:
        d = float(self.delta)
        return KnotTable(
            (d, 1.0),
            [(0.0, 2 * (d - 1), 1 - d * d), (1.0, -2.0, 1.0), (0.0, 0.0, 0.0)],
            for_classes=True,
        )


@dataclass(frozen=True)
class PiecewiseQuadratic(NamedLoss):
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
    pieces: Pieces
    on: str = "residual"

    def __post_init__(self) -> None:
        as_choice(self.on, "on", ("residual", "margin"))
        knots, pieces = as_convex_table(self.knots, self.pieces)
        object.__setattr__(self, "knots", knots)
        object.__setattr__(self, "pieces", pieces)

    def _implementation(self) -> Loss:
        return KnotTable(self.knots, self.pieces, for_classes=self.on == "margin")


@dataclass(frozen=True)
class Logistic(NamedLoss):
    """log(1 + exp(-m))."""

    def _implementation(self) -> Loss:
        return LogisticFamily()


@dataclass(frozen=True)
class Exponential(NamedLoss):
    """exp(-m), the loss of AdaBoost."""

    def _implementation(self) -> Loss:
        return ExponentialFamily()


@dataclass(frozen=True)
class Poisson(NamedLoss):
    """mu - y log(mu), for counts. The mean is mu = exp(fit)."""

    def _implementation(self) -> Loss:
        return TweedieFamily(1.0)


@dataclass(frozen=True)
class Gamma(NamedLoss):
    """y / mu + log(mu), for amounts above 0 whose spread grows with their mean mu = exp(fit)."""

    def _implementation(self) -> Loss:
        return TweedieFamily(2.0)


@dataclass(frozen=True)
class Tweedie(NamedLoss):
    """For amounts of 0 or more whose variance grows as mu^power, where mu = exp(fit).

    `power` lies from 1, which is `Poisson`, to 2, which is `Gamma`.
    """

    power: float = 1.5

    def __post_init__(self) -> None:
        as_number(self.power, "power", low=1.0, high=2.0)

    def _implementation(self) -> Loss:
        return TweedieFamily(float(self.power))


@dataclass(frozen=True)
class Cox(NamedLoss):
    """Minus the log partial likelihood. `ties` is "efron", as in R's survival, or "breslow"."""

    ties: str = "efron"

    def __post_init__(self) -> None:
        as_choice(self.ties, "ties", ("efron", "breslow"))

    def _implementation(self) -> Loss:
        return CoxFamily(self.ties == "efron")


BY_NAME: dict[str, NamedLoss] = {
    "squared": Squared(),
    "huber": Huber(1.0),  # until `huber_from_residuals` has seen the data
    "absolute": Absolute(),
    "quantile": Quantile(),
    "logistic": Logistic(),
    "exponential": Exponential(),
    "hinge": Hinge(),
    "squared_hinge": SquaredHinge(),
    "huberized_hinge": HuberizedHinge(),
    "poisson": Poisson(),
    "gamma": Gamma(),
    "tweedie": Tweedie(),
    "cox": Cox(),
}


def as_loss(loss: Any) -> NamedLoss | Loss:
    """The object for a `loss` argument, which may be a name."""
    return loss if isinstance(loss, NamedLoss | Loss) else BY_NAME[as_choice(loss, "loss", BY_NAME)]


def implementation(loss: Any) -> Loss:
    """What computes a `loss` argument."""
    loss = as_loss(loss)
    return loss if isinstance(loss, Loss) else loss._implementation()
