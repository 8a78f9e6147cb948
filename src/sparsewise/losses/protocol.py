"""What the solver asks of a loss. Scores are `W @ Z.T + intercept`: (responses, rows)."""

from typing import Protocol

import numpy as np


class LossAt(Protocol):
    """A loss at given scores."""

    value: float
    slope: np.ndarray
    """The gradient in the scores."""

    def curvature(self) -> np.ndarray:
        """The diagonal of the Hessian in the scores."""

    def hessian(self, responses: np.ndarray, values: np.ndarray, rows: slice) -> np.ndarray:
        """What some rows add to the Hessian among some coefficients.

        Coefficient e belongs to response `responses[e]`, in ascending order, and multiplies
        `values[e]` in those rows. `values` may be overwritten.
        """


class Loss(Protocol):
    """A smooth, weighted mean loss."""

    scale: float
    """The natural size of a row's slope, before weighting."""

    has_hessian: bool
    """Whether `LossAt.hessian` may be called, for Newton steps."""

    def at(self, scores: np.ndarray) -> LossAt: ...

    def sparsest_equivalent(self, W: np.ndarray, positive: bool) -> np.ndarray:
        """One fixed choice among the coefficients of least L1 norm that always fit as W does."""


def set_blocks(hessian: np.ndarray, responses: np.ndarray, values: np.ndarray) -> None:
    """Fill each response's diagonal block with the Gram matrix of its rows of `values`."""
    ends = np.cumsum(np.bincount(responses)).tolist()
    for start, stop in zip([0, *ends], ends, strict=False):
        within = values[start:stop]
        hessian[start:stop, start:stop] = within @ within.T
