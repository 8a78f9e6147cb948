"""Models at several alphas: the candidates of a search."""

from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from sparsewise._checks import Matrix
from sparsewise._interpolation import interpolation
from sparsewise.path.result import Path

PREDICTIONS_AT_ONCE = 2**20

Model: TypeAlias = tuple[Matrix, np.ndarray]
"""A (responses, columns) coef, dense or sparse, and its intercepts."""


class Fits(NamedTuple):
    """Models at decreasing alphas."""

    alphas: np.ndarray
    coefs: list[sparse.csr_array]  # for each response, sparse (alphas, columns)
    intercepts: np.ndarray  # (responses, alphas)

    @classmethod
    def of(cls, alphas: ArrayLike, models: list[Model]) -> "Fits":
        """From a model for each alpha."""
        stacked = sparse.vstack([sparse.csr_array(coef) for coef, _ in models], format="csr")
        count = len(models[0][1])
        coefs = [stacked[response::count] for response in range(count)]
        return cls(np.array(alphas), coefs, np.array([intercept for _, intercept in models]).T)

    @classmethod
    def along(cls, paths: list[Path], alphas: np.ndarray) -> "Fits":
        """From a path for each response."""
        mixtures = [(interpolation(-path.alphas, -alphas), path) for path in paths]
        intercepts = np.array([mixture @ path.intercepts for mixture, path in mixtures])
        return cls(alphas, [mixture @ path.coefs for mixture, path in mixtures], intercepts)

    def between(self, alphas: np.ndarray) -> "Fits":
        """Interpolated at these."""
        mixture = interpolation(-self.alphas, -alphas)
        coefs = [mixture @ each for each in self.coefs]
        return Fits(alphas, coefs, (mixture @ self.intercepts.T).T)

    def model(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        coef = np.vstack([_row(coefs, index) for coefs in self.coefs])
        return coef, self.intercepts[:, index].copy()

    def pick(self, indices: np.ndarray) -> "Fits":
        coefs = [coefs[indices] for coefs in self.coefs]
        return Fits(self.alphas[indices], coefs, self.intercepts[:, indices])

    @property
    def sizes(self) -> np.ndarray:
        return np.sum([np.diff(coefs.indptr) for coefs in self.coefs], axis=0)

    @property
    def used(self) -> np.ndarray:
        """The columns that are in some model."""
        used = np.zeros(self.coefs[0].shape[1], bool)
        for coefs in self.coefs:
            used[coefs.indices] = True
        return np.flatnonzero(used)

    def predictors(self, X: Matrix) -> Iterator[np.ndarray]:
        """The (responses, rows, models) linear predictors, some models at a time."""
        used = self.used
        coefs = self.coefs
        if len(used) < X.shape[1]:
            X = X[:, used]
            coefs = [each[:, used] for each in coefs]
        step = max(PREDICTIONS_AT_ONCE // max(X.shape) // len(coefs), 1)
        for start in range(0, len(self.alphas), step):
            part = slice(start, start + step)
            some = coefs if step >= len(self.alphas) else [each[part] for each in coefs]
            products = np.array([X @ each.toarray().T for each in some])
            yield products + self.intercepts[:, None, part]


def _row(matrix: sparse.csr_array, index: int) -> np.ndarray:
    """SciPy's own indexing takes longer than scoring a small model does."""
    stored = slice(*matrix.indptr[index : index + 2])
    row = np.zeros(matrix.shape[1])
    row[matrix.indices[stored]] = matrix.data[stored]
    return row
