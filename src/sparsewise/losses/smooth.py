"""What both smooth solvers ask of a loss, all of it in the linear predictor.

The predictor is (rows,) for the grid solver, and (responses, rows) for the nonoverlap solver.
Nothing here assumes a loss for each row: pairs of rows have none, nor does a partial likelihood.
"""

from abc import ABC, abstractmethod

import numpy as np

from sparsewise.data.dataset import Dataset
from sparsewise.losses.base import Loss


class Derivatives(ABC):
    """A weighted mean loss at one predictor."""

    gradient: np.ndarray

    @property
    @abstractmethod
    def value(self) -> float:
        """Never negative, since duality gaps are shares of it."""

    @abstractmethod
    def curvature(self) -> np.ndarray:
        """The Hessian's diagonal, or a positive stand-in for it."""

    def hessian_product(self, direction: np.ndarray) -> np.ndarray:
        """The Hessian times a change of the predictor. Override it unless that is diagonal.

        The grid solver may pass several changes, as rows.
        """
        return self.curvature() * direction

    def absorbed(self) -> np.ndarray | None:
        """A (k, rows) V, if the Hessian is the diagonal of `curvature` less V'V for a small k."""
        return None

    def bend(self, direction: np.ndarray) -> float:
        """The second derivative along a change of the predictor."""
        return float(np.vdot(self.hessian_product(direction), direction))

    def score_terms(self, directions: np.ndarray) -> np.ndarray:
        """(k, rows): each row's independent share of the loss's fall along k directions."""
        return -self.gradient * directions

    def duality_gap(self, shrink: float) -> float:
        """`value + conjugate(g) - g . predictor`, or a bound on it, for g = shrink * gradient.

        The conjugate is convex and at most 0 at 0, which gives this bound for any loss.
        """
        return (1 - shrink) * self.value

    def hessian(self, responses: np.ndarray, values: np.ndarray, rows: slice) -> np.ndarray:
        """What some rows add to the Hessian among some coefficients of several responses.

        Coefficient e belongs to response `responses[e]`, in ascending order, and multiplies
        `values[e]` in those rows. `values` may be overwritten.
        """
        values *= np.sqrt(self.curvature()[:, rows])[responses]
        hessian = np.zeros((len(responses), len(responses)))
        set_blocks(hessian, responses, values)
        return hessian


class SmoothLoss(ABC):
    """A smooth loss of given rows, whose weights it includes."""

    scale: float = 1.0
    """The natural size of a row's gradient before weighting, by which rounding is judged."""

    has_hessian: bool = True
    """Whether the Hessian is a sum over rows, so that `Derivatives.hessian` may be called."""

    @abstractmethod
    def at(self, predictor: np.ndarray) -> Derivatives: ...

    def sparsest_equivalent(self, W: np.ndarray, positive: bool) -> np.ndarray:
        """One fixed choice among the coefficients of least L1 norm that always fit as W does."""
        return W


class ConvexLoss(SmoothLoss):
    """One whose solutions the grid solver can certify.

    Its curvature must change by no more than a factor of e for each unit of the predictor, as
    under the log and logit links: the solver takes shorter steps than that unchecked.
    """

    is_quadratic: bool = False
    """Whether the Hessian is the same everywhere."""

    is_diagonal: bool = True
    """Whether `Derivatives.curvature` is the whole Hessian."""

    has_intercept: bool = True
    """False if a constant added to every predictor changes nothing."""

    separation: str = "separate the classes"
    """What variables do if the loss falls for ever along them."""

    @abstractmethod
    def null_fit(self) -> float:
        """The best intercept alone, or a start near it."""


class Family(Loss):
    """A smooth loss of one response, before it has met any rows. Its path is a grid."""

    @abstractmethod
    def on(self, data: Dataset) -> ConvexLoss:
        """The loss of these rows, with their offset. Work done once, such as a sort, goes here."""


def set_blocks(hessian: np.ndarray, responses: np.ndarray, values: np.ndarray) -> None:
    """Fill each response's diagonal block with the Gram matrix of its rows of `values`."""
    ends = np.cumsum(np.bincount(responses)).tolist()
    for start, stop in zip([0, *ends], ends, strict=False):
        within = values[start:stop]
        hessian[start:stop, start:stop] = within @ within.T
