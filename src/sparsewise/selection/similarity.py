"""What is known of which rows are alike, and how well a metric agrees on held-out rows."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse
from scipy.stats import rankdata
from sklearn.neighbors import NearestNeighbors

from sparsewise._checks import Matrix
from sparsewise.solvers.nonoverlap.metric_learning import Pairs, draw_near_pairs, draw_pairs

NEIGHBOURS = 10


@dataclass(frozen=True)
class Similarity(ABC):
    """It has a label for each of its units, which are what a fold keeps whole."""

    labels: np.ndarray

    @property
    @abstractmethod
    def has_both(self) -> bool:
        """Whether there are similar pairs and dissimilar ones."""

    def subset(self, units: np.ndarray) -> Self:
        return replace(self, labels=self.labels[units])

    @abstractmethod
    def rows_of(self, units: np.ndarray) -> np.ndarray:
        """The rows of X that go with `subset(units)`."""

    @abstractmethod
    def pairs(self, points: np.ndarray | None = None) -> Pairs:
        """The pairs to learn from, given a rough projection of the rows if there is one."""

    @abstractmethod
    def within(self, X: Matrix, total: np.ndarray) -> np.ndarray:
        """The covariance among similar rows, given that of all rows."""

    @abstractmethod
    def scores(self, points: np.ndarray, held_out: Self, held_out_points: np.ndarray) -> np.ndarray:
        """For each held-out unit, a score from 0 to 1, given the projections of all rows."""


@dataclass(frozen=True)
class Classes(Similarity):
    """Rows of one class are similar. The labels are the classes' codes."""

    per_row: int
    seed: int

    @property
    def has_both(self) -> bool:
        return 1 < len(np.unique(self.labels)) < len(self.labels)

    def rows_of(self, units: np.ndarray) -> np.ndarray:
        return units

    def pairs(self, points: np.ndarray | None = None) -> Pairs:
        if points is None:
            return draw_pairs(self.labels, self.per_row, self.seed)
        return draw_near_pairs(self.labels, points, self.per_row, self.seed)

    def within(self, X: Matrix, total: np.ndarray) -> np.ndarray:
        _, codes, sizes = np.unique(self.labels, return_inverse=True, return_counts=True)
        means = _dense(sparse.csr_array((1 / sizes[codes], (codes, np.arange(len(codes))))) @ X)
        shares = sizes / len(codes)
        means -= shares @ means
        return total - (means.T * shares) @ means

    def scores(self, points: np.ndarray, held_out: Self, held_out_points: np.ndarray) -> np.ndarray:
        """The share of a row's nearest training rows that are of its class."""
        count = min(NEIGHBOURS, len(points) // len(np.unique(self.labels)))
        centre = points.mean(axis=0)  # far from the origin, distances would lose their digits
        finder = NearestNeighbors(n_neighbors=count, algorithm="brute").fit(points - centre)
        nearest = finder.kneighbors(held_out_points - centre, return_distance=False)
        return np.mean(self.labels[nearest] == held_out.labels[:, None], axis=1)


@dataclass(frozen=True)
class MarkedPairs(Similarity):
    """X holds the pairs' first rows, and then their second rows. A label of 1 means similar."""

    @property
    def has_both(self) -> bool:
        return len(np.unique(self.labels)) == 2

    def rows_of(self, units: np.ndarray) -> np.ndarray:
        return np.concatenate([units, units + len(self.labels)])

    def pairs(self, points: np.ndarray | None = None) -> Pairs:
        return np.arange(2 * len(self.labels)).reshape(2, -1).T, self.labels > 0

    def within(self, X: Matrix, total: np.ndarray) -> np.ndarray:
        similar = np.flatnonzero(self.labels)
        offsets = X[similar] - X[similar + len(self.labels)]
        return _dense(offsets.T @ offsets) / (2 * len(similar))

    def scores(self, points: np.ndarray, held_out: Self, held_out_points: np.ndarray) -> np.ndarray:
        """The share of the pairs of the other kind that lie on the right side of a pair."""
        first, second = np.split(held_out_points, 2)
        distances = np.sum((first - second) ** 2, axis=1)
        ranks = rankdata(distances)
        scores = np.empty(len(ranks))
        for similar in (True, False):
            own = (held_out.labels > 0) == similar
            nearer = (ranks[own] - rankdata(distances[own])) / max(np.sum(~own), 1)
            scores[own] = 1 - nearer if similar else nearer
        return scores


def _dense(matrix: Matrix) -> np.ndarray:
    return matrix.toarray() if sparse.issparse(matrix) else matrix
