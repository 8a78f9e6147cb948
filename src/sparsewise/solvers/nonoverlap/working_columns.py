"""Columns of Z followed by the intercept's, with the products that second derivatives need."""

from abc import ABC, abstractmethod

import numpy as np

from sparsewise.design import Design
from sparsewise.design.dense import DenseColumns
from sparsewise.design.sparse import SparseColumns


class WorkingColumns(ABC):
    """The matrix A = [Z[:, indices], constant]. The constant is 1, or 0 without an intercept."""

    product_cost: float
    """The time of a product with one response, in floating-point operations of dense BLAS."""

    @abstractmethod
    def combine(self, params: np.ndarray) -> np.ndarray:
        """`params @ A.T`."""

    @abstractmethod
    def correlate(self, values: np.ndarray) -> np.ndarray:
        """`values @ A`."""

    @abstractmethod
    def correlate_squares(self, values: np.ndarray) -> np.ndarray:
        """`values @ A**2`."""

    @abstractmethod
    def block(self, columns: np.ndarray, rows: slice) -> np.ndarray:
        """A new, dense `A[rows, columns].T`."""


def working_columns(design: Design, indices: np.ndarray) -> WorkingColumns:
    columns = design.take(indices)
    if isinstance(columns, DenseColumns):
        return _Dense(columns, float(design.centred))
    assert isinstance(columns, SparseColumns)
    return _Sparse(columns, float(design.centred))


class _Dense(WorkingColumns):
    def __init__(self, columns: DenseColumns, constant: float) -> None:
        n_columns, n_rows = columns.transposed.shape
        self._transposed = np.empty((n_columns + 1, n_rows))
        self._transposed[:-1], self._transposed[-1] = columns.transposed, constant
        self.product_cost = 4.0 * self._transposed.size

    def combine(self, params: np.ndarray) -> np.ndarray:
        return params @ self._transposed

    def correlate(self, values: np.ndarray) -> np.ndarray:
        return values @ self._transposed.T

    def correlate_squares(self, values: np.ndarray) -> np.ndarray:
        return values @ np.square(self._transposed).T

    def block(self, columns: np.ndarray, rows: slice) -> np.ndarray:
        return self._transposed[columns, rows]


class _Sparse(WorkingColumns):
    def __init__(self, columns: SparseColumns, constant: float) -> None:
        # The constant is an empty column with an offset.
        self._stored = columns.stored.tocsr()
        self._stored.resize(self._stored.shape[0], self._stored.shape[1] + 1)
        self._transposed = self._stored.T
        self._offsets = np.append(columns.offsets, -constant)
        self.product_cost = 20.0 * self._stored.nnz

    def combine(self, params: np.ndarray) -> np.ndarray:
        products = (self._stored @ params.T).T
        return np.subtract(products, (params @ self._offsets)[:, None], order="C")

    def correlate(self, values: np.ndarray) -> np.ndarray:
        return (self._transposed @ values.T).T - np.outer(values.sum(axis=1), self._offsets)

    def correlate_squares(self, values: np.ndarray) -> np.ndarray:
        excess = self._transposed.copy()
        excess.data *= excess.data - 2 * self._offsets[excess.indices]
        return (excess @ values.T).T + np.outer(values.sum(axis=1), self._offsets**2)

    def block(self, columns: np.ndarray, rows: slice) -> np.ndarray:
        block = self._stored[rows][:, columns].T.toarray(order="C")
        block -= self._offsets[columns, None]
        return block
