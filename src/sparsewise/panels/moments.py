"""Each gene's mean and variance in each class. X is read in place, and never made dense."""

from functools import cached_property

import numpy as np
from scipy import sparse

from sparsewise._checks import Matrix
from sparsewise.data.counts import BLOCK
from sparsewise.data.dataset import Dataset

LOPSIDED = 2.0  # a gene is a low marker if it falls this many times further than it rises
ROUNDING = 1e-12  # of a mean square: a smaller variance is none


class ClassMoments:
    """Every class must have a row of positive weight."""

    def __init__(self, data: Dataset) -> None:
        self.data = data
        totals = np.bincount(data.y, data.weights)
        self.sizes = np.bincount(data.y[data.weights > 0])
        # Halfway from counting cells to counting classes, so that rare classes are served too.
        self.priors = np.sqrt(totals) / np.sqrt(totals).sum()
        self._within = data.weights / totals[data.y]
        members = sparse.csc_array((self._within, data.y, np.arange(len(data.y) + 1)))
        self.means, squares = _sums(members, data.X)
        self.variances = np.maximum(squares - self.means**2, 0.0)
        self.centred = self.means - self.priors @ self.means
        self.pooled = self.priors @ self.variances
        total = self.pooled + self.priors @ self.centred**2
        self.total = np.where(total > ROUNDING * (self.priors @ squares), total, 0.0)

    def covariances(self, gene: int) -> np.ndarray:
        """Of one gene with every gene, pooled within the classes."""
        X = self.data.X
        codes = self.data.y
        if sparse.issparse(X) and X.format == "csr":  # one pass, where indexing takes two
            values = X @ (np.arange(X.shape[1]) == gene).astype(X.dtype)
        else:
            values = dense_columns(X, [gene])[:, 0]
        residuals = values - self.means[codes, gene]
        # In X's own type, or the product would copy X.
        weighted = (self._within * self.priors[codes] * residuals).astype(X.dtype)
        return X.T @ weighted - np.bincount(codes, weighted) @ self.means

    def correlations(self, gene: int, covariances: np.ndarray) -> np.ndarray:
        """With every gene, over all classes together."""
        both = covariances + (self.priors * self.centred[:, gene]) @ self.centred
        scales = np.sqrt(self.total[gene] * self.total)
        return np.clip(both / np.where(scales > 0, scales, np.inf), -1, 1)

    @cached_property
    def signs(self) -> np.ndarray:
        """1 for a gene that stands out by being high in some classes, and -1 by being low."""
        low, middle, high = np.quantile(self.means, [0, 0.5, 1], axis=0)
        return np.where(middle - low > LOPSIDED * (high - middle), -1, 1)

    @cached_property
    def homes(self) -> np.ndarray:
        """The class in which each gene stands out most."""
        return (self.means * self.signs).argmax(axis=0)


def dense_columns(X: Matrix, genes: np.ndarray | list[int]) -> np.ndarray:
    columns = X[:, genes]
    return (columns.toarray() if sparse.issparse(columns) else columns).astype(float)


def _sums(members: Matrix, X: Matrix) -> np.ndarray:
    """`members @ X`, and the same of the squares."""
    sums = np.zeros((2, members.shape[0], X.shape[1]))
    by_column = sparse.issparse(X) and X.format == "csc"
    length = X.shape[1 if by_column else 0]
    step = max(BLOCK * length // max(X.size, 1), 1)
    for start in range(0, length, step):
        part = slice(start, start + step)
        rows, columns = (slice(None), part) if by_column else (part, slice(None))
        block = X[rows, columns].astype(float)
        shares = members[:, rows].tocsr()
        for total, values in zip(sums, (block, block**2), strict=True):
            product = shares @ values
            total[:, columns] += product.toarray() if sparse.issparse(product) else product
    return sums
