"""The penalty on W, split into a smooth part and the kinked part that makes zeros."""

from dataclasses import dataclass, field, replace

import numpy as np

from sparsewise.penalties.exclusive import compete, rivals, strongest
from sparsewise.penalties.ldd import Divergence


@dataclass(frozen=True)
class Penalty:
    """With `G = W @ W.T`:

        alpha |W|_1 + l2 / 2 |W|^2 + ldd (tr G - log det G - m) + exclusive sum_{i<j} |W_i| . |W_j|

    `disjoint` allows one nonzero in each column, and `positive` no negative entry. `factors`
    multiply alpha, column by column. A column of zeros adds nothing to the value and has no
    gradient, so the solver may leave such columns out. A refit has a `support`, a mask of its own
    W, outside which no entry may leave zero.
    """

    alpha: float
    ldd: float = 0.0
    l2: float = 0.0
    exclusive: float = 0.0
    disjoint: bool = False
    positive: bool = False
    factors: np.ndarray | None = field(default=None, compare=False)
    support: np.ndarray | None = field(default=None, compare=False)

    @property
    def alphas(self) -> np.ndarray | float:
        return self.alpha if self.factors is None else self.alpha * self.factors

    @property
    def separates(self) -> bool:
        """Whether the entries of a column compete."""
        return self.disjoint or self.exclusive > 0

    def on(self, indices: np.ndarray) -> "Penalty":
        """The penalty on some of the columns."""
        return self if self.factors is None else replace(self, factors=self.factors[indices])

    def nonsmooth_value(self, W: np.ndarray) -> float:
        """The L1 and exclusive terms, for a W that obeys the constraints."""
        slopes = self.alphas + self.exclusive / 2 * rivals(W) if self.exclusive else self.alphas
        return float(np.sum(slopes * np.abs(W)))

    def thresholds(self, W: np.ndarray) -> np.ndarray | float:
        """For each entry, the slope of the kinked part in that entry's magnitude."""
        if self.support is not None:
            return np.where(self.support, self.alphas, np.inf)
        return self.thresholds_beside(rivals(W)) if self.separates else self.alphas

    def thresholds_beside(self, others: np.ndarray) -> np.ndarray:
        """The same, for entries whose rivals have these total magnitudes."""
        if self.disjoint:
            return np.where(others > 0, np.inf, self.alphas)
        return self.alphas + self.exclusive * others

    def shrink(self, moved: np.ndarray, rates: np.ndarray, start: np.ndarray) -> np.ndarray:
        """The kinked part's proximal map at `moved`, with a step length for each entry.

        Under the exclusive term it is a point that is no worse than `start`.
        """
        sizes = np.maximum((moved if self.positive else np.abs(moved)) - rates * self.alphas, 0.0)
        if self.support is not None:
            sizes *= self.support
        elif self.disjoint:
            sizes *= strongest(sizes * sizes / rates)
        elif self.exclusive:
            arrays = sizes, self.exclusive * rates, np.abs(start)
            sizes = compete(*map(np.ascontiguousarray, arrays))
        return np.copysign(sizes, moved) + 0.0  # adding 0 turns -0 into 0

    def smooth_part(self, W: np.ndarray) -> "SmoothPart":
        return SmoothPart(self, W)


class SmoothPart:
    """The ridge and log-determinant terms at one W. Without full rank `value` may be infinite."""

    def __init__(self, penalty: Penalty, W: np.ndarray) -> None:
        self._W = W
        self._l2 = penalty.l2
        self._ldd = penalty.ldd
        self._divergence = Divergence(W) if penalty.ldd else None
        self.value = self._l2 / 2 * float(np.sum(W * W)) if self._l2 else 0.0
        if self._divergence:
            self.value += self._ldd * self._divergence.value

    def gradient(self) -> np.ndarray:
        ridge = self._l2 * self._W
        return ridge + self._ldd * self._divergence.gradient() if self._divergence else ridge

    def curvature(self) -> np.ndarray | float:
        """A positive stand-in for the Hessian's diagonal."""
        return self._l2 + (self._ldd * self._divergence.curvature() if self._divergence else 0.0)

    def add_hessian(self, hessian: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> None:
        """Add the second derivatives among the entries `W[rows, columns]`."""
        hessian[np.diag_indices(len(rows))] += self._l2
        if self._divergence:
            hessian += self._ldd * self._divergence.hessian(rows, columns)
