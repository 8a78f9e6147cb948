"""Shrunk linear discriminants, which choose a metric's columns and give it a start."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg

from sparsewise.solvers.dictionary.start import varimax

# The share of the scatter within classes that is replaced by a multiple of the identity. On cells,
# digits and text, anything from 0.3 to 0.6 finds neighbours about as well.
SHRINKAGE = 0.5

# There are fewer discriminants than classes. This much of the total scatter orders the directions
# beyond them by their variance, and they start with this length beside the others' 1.
SPARE_SCATTER = 1e-3
SPARE_LENGTH = 0.3

# Columns are dropped a few at a time, so that one of two near copies is left.
KEPT_SHARE = 0.7


@dataclass(frozen=True)
class Scatter:
    """The covariance of some `columns`, in `total` and `within` similar rows."""

    columns: np.ndarray
    total: np.ndarray
    within: np.ndarray

    def directions(self, count: int) -> np.ndarray:
        """At most `count` rows, turned to be sparse. Turning them changes no distance."""
        vectors, separations = self._discriminants(count)
        return varimax(vectors * np.clip(2 * separations, SPARE_LENGTH, 1.0)[:, None])

    def narrowed(self, size: int, count: int) -> Self:
        """The `size` columns on which the first `count` discriminants lean most."""
        scatter = self
        while len(scatter.columns) > size:
            vectors, separations = scatter._discriminants(count)
            weights = separations**2 @ vectors**2 * scatter.total.diagonal()
            kept = max(int(KEPT_SHARE * len(weights)), size)
            best = np.sort(np.argsort(-weights, kind="stable")[:kept])
            block = np.ix_(best, best)
            scatter = type(self)(scatter.columns[best], scatter.total[block], scatter.within[block])
        return scatter

    def _discriminants(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The best first, and the root of each one's share of variance between classes."""
        width = len(self.columns)
        typical = max(self.within.trace(), SPARE_SCATTER * self.total.trace()) / width
        shrunk = (1 - SHRINKAGE) * self.within + SHRINKAGE * typical * np.eye(width)
        between = (1 + SPARE_SCATTER) * self.total - self.within
        wanted = [max(width - count, 0), width - 1]
        ratios, vectors = linalg.eigh(between, shrunk, subset_by_index=wanted)
        vectors = vectors.T[::-1]
        ratios = np.maximum(ratios[::-1], 0.0)
        # An eigenvector's sign is arbitrary, and must not depend on rounding.
        signs = np.where(np.sum(vectors**3, axis=1, keepdims=True) < 0, -1.0, 1.0)
        return signs * vectors, np.sqrt(ratios / (1 + ratios))
