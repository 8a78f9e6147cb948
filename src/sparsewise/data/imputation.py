"""Fill missing numbers so that a fold's test rows have no say in what its training rows see."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from sparsewise._checks import Matrix

Refill = Callable[[Matrix, np.ndarray], Matrix]  # of X and a fold's training rows


def medians(X: np.ndarray) -> np.ndarray:
    """The median of each column's numbers, or 0 if it has none."""
    ordered, counts = np.sort(X, axis=0), np.sum(~np.isnan(X), axis=0)
    middle = np.take_along_axis(ordered, np.array([(counts - 1) // 2, counts // 2]), axis=0)
    return np.where(counts > 0, middle.mean(axis=0), 0.0)


def unchanged(X: Matrix, train: np.ndarray) -> Matrix:
    return X


@dataclass(frozen=True, eq=False, repr=False)
class ImputingFolds:
    """A splitter for an X whose `gaps` were filled from all rows. Each fold fills them anew."""

    splitter: Any
    gaps: np.ndarray

    def split(self, X: Matrix, y: Any = None, groups: Any = None) -> Any:
        return self.splitter.split(X, y, groups)

    def refill(self, X: np.ndarray, train: np.ndarray) -> np.ndarray:
        columns = np.flatnonzero(self.gaps.any(axis=0))
        gaps, X = self.gaps[:, columns], X.copy(order="K")
        known = np.where(gaps, np.nan, X[:, columns])
        X[:, columns] = np.where(gaps, medians(known[train]), known)
        return X


def refill_for(cv: Any) -> Refill:
    return cv.refill if isinstance(cv, ImputingFolds) else unchanged
