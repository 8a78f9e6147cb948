"""Columns that repeat another, perhaps in other units, such as both indicators of a yes/no.

Any split of a coefficient among them is optimal. Models that start from mixtures of others would
select them all, where a solver in memory selects one.
"""

from typing import NamedTuple

import numpy as np

from sparsewise.data.moments import Moments
from sparsewise.design.base import EPS


class Copies(NamedTuple):
    originals: np.ndarray  # for each column, the one that takes its coefficient: mostly itself
    signs: np.ndarray

    @classmethod
    def none(cls, count: int) -> "Copies":
        return cls(np.arange(count), np.ones(count))

    @classmethod
    def of(cls, cosines: np.ndarray, prices: np.ndarray, positive: bool) -> "Copies":
        """The original is the one with the least penalty for its size, or the first of those."""
        copies, alike = (
            cls.none(len(prices)),
            (cosines if positive else abs(cosines)) > 1 - 16 * EPS,
        )
        for j in np.flatnonzero(alike.sum(axis=1) > 1):
            same = np.flatnonzero(alike[j])
            original = same[np.argmax(prices[same] <= (1 + 1e-12) * prices[same].min())]
            copies.originals[j], copies.signs[j] = original, np.sign(cosines[j, original])
        # Rounding can make a column like a second, and that like a third.
        chained = np.flatnonzero(copies.originals[copies.originals] != copies.originals)
        copies.originals[chained], copies.signs[chained] = chained, 1.0
        return copies

    @property
    def are_original(self) -> np.ndarray:
        return self.originals == np.arange(len(self.originals))

    def merged(self, coef: np.ndarray) -> np.ndarray:
        """The same model on the originals alone, for columns of norm 1."""
        return np.bincount(self.originals, self.signs * coef, len(coef))


def cosines_of(moments: Moments, centred: bool) -> np.ndarray:
    """The Gram matrix of the columns, each of norm 1 or 0."""
    products, mean = moments.covariance[:-1, :-1], moments.mean[:-1]
    products = products.copy() if centred else products + np.outer(mean, mean)
    norms = np.sqrt(products.diagonal())
    inverse = (norms > 0) / np.where(norms > 0, norms, 1.0)
    products *= inverse
    products *= inverse[:, None]
    return products
