"""Columns of Z followed by the intercept's, with the products that second derivatives need."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from sparsewise._checks import Matrix
from sparsewise.design import Design
from sparsewise.design.dense import DenseColumns
from sparsewise.design.sparse import Compressed, SparseColumns, compressed
from sparsewise.solvers.nonoverlap.column_kernels import (
    add_combination,
    add_outer_products,
)

# With fewer multiplications than this in a product, a kernel is not worth compiling.
SMALL = 10**6


class WorkingColumns(ABC):
    """The matrix A = [Z[:, indices], constant]. The constant is 1, or 0 without an intercept."""

    sizes: np.ndarray
    """How many numbers each column of Z stores."""

    offsets: np.ndarray
    """What Z subtracts from each column as it is stored."""

    stored: Compressed

    COST: float
    """The time of a product with one stored number, in floating-point operations of dense BLAS."""

    def __init__(self, norms: np.ndarray, constant: float) -> None:
        self.norms = norms
        self.constant = constant

    @cached_property
    def rounded(self) -> Compressed:
        """The stored columns over their norms, in single precision."""
        starts, rows, values = self.stored
        rounded = np.empty(len(values), np.float32)
        norms = np.where(self.norms > 0, self.norms, 1)
        for first in range(0, len(norms), 256):
            some = slice(first, first + 256)
            part = slice(starts[first], starts[min(first + 256, len(norms))])
            rounded[part] = values[part] / np.repeat(norms[some], self.sizes[some])
        return Compressed(starts, rows, rounded)

    @abstractmethod
    def subset(self, indices: np.ndarray) -> "WorkingColumns":
        """A copy of some of these columns."""

    def combine_by_entry(self, params: np.ndarray, indices: np.ndarray) -> np.ndarray:
        """`subset(indices).combine(params)`, for parameters that are mostly zero."""
        W = np.ascontiguousarray(params[:, :-1])
        scores = np.empty((len(params), self.n_rows))
        scores[:] = (self.constant * params[:, -1] - W @ self.offsets[indices])[:, None]
        add_combination(*self.stored, np.asarray(indices, np.int64), W, scores)
        return scores

    @property
    @abstractmethod
    def n_rows(self) -> int: ...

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
    norms = design.norms[indices]
    if isinstance(columns, DenseColumns):
        return _Dense(columns.transposed, norms, float(design.centred))
    assert isinstance(columns, SparseColumns)
    return _Sparse(columns.stored, columns.offsets, norms, float(design.centred))


class _Dense(WorkingColumns):
    COST = 4.0

    def __init__(self, transposed: np.ndarray, norms: np.ndarray, constant: float) -> None:
        super().__init__(norms, constant)
        self._transposed = np.ascontiguousarray(transposed)
        self.sizes = np.full(len(norms), self.n_rows)
        self.offsets = np.zeros(len(norms))
        starts = np.arange(len(norms) + 1, dtype=np.uint64) * np.uint64(self.n_rows)
        self.stored = Compressed(starts, np.empty(0, np.uint32), self._transposed.ravel())

    @property
    def n_rows(self) -> int:
        return self._transposed.shape[1]

    def subset(self, indices: np.ndarray) -> WorkingColumns:
        return _Dense(self._transposed[indices], self.norms[indices], self.constant)

    def combine(self, params: np.ndarray) -> np.ndarray:
        scores = params[:, :-1] @ self._transposed
        scores += self.constant * params[:, -1:]
        return scores

    def correlate(self, values: np.ndarray) -> np.ndarray:
        return self._beside_sums(values @ self._transposed.T, values)

    def correlate_squares(self, values: np.ndarray) -> np.ndarray:
        return self._beside_sums(values @ np.square(self._transposed).T, values)

    def _beside_sums(self, products: np.ndarray, values: np.ndarray) -> np.ndarray:
        return np.concatenate([products, self.constant * values.sum(axis=1)[:, None]], axis=1)

    def block(self, columns: np.ndarray, rows: slice) -> np.ndarray:
        part = self._transposed[:, rows]
        if not len(part):
            return np.full((len(columns), part.shape[1]), self.constant)
        block = part[np.minimum(columns, len(part) - 1)]
        block[columns == len(part)] = self.constant
        return block


class _Sparse(WorkingColumns):
    COST = 20.0

    def __init__(
        self, stored: Matrix, offsets: np.ndarray, norms: np.ndarray, constant: float
    ) -> None:
        super().__init__(norms, constant)
        self.sizes = np.diff(stored.indptr)
        self.offsets = offsets
        # The constant is an empty column with an offset.
        stored.resize(stored.shape[0], stored.shape[1] + 1)
        self._by_column = stored
        self._offsets = np.append(offsets, -constant)
        self.stored = compressed(stored)

    @property
    def n_rows(self) -> int:
        return self._by_column.shape[0]

    @cached_property
    def _by_row(self) -> Matrix:
        return self._by_column.tocsr()

    @cached_property
    def _stored_by_row(self) -> Compressed:
        return compressed(self._by_row)

    def subset(self, indices: np.ndarray) -> WorkingColumns:
        some = self._by_column[:, indices]
        return _Sparse(some, self.offsets[indices], self.norms[indices], self.constant)

    def combine(self, params: np.ndarray) -> np.ndarray:
        products = (self._by_column @ params.T).T
        return np.subtract(products, (params @ self._offsets)[:, None], order="C")

    def correlate(self, values: np.ndarray) -> np.ndarray:
        if self._by_column.nnz * len(values) < SMALL:
            products = self._by_column.T @ values.T
        else:
            products = np.zeros((len(self._offsets), len(values)))
            add_outer_products(*self._stored_by_row, np.ascontiguousarray(values.T), products)
        return np.subtract(products.T, np.outer(values.sum(axis=1), self._offsets), order="C")

    def correlate_squares(self, values: np.ndarray) -> np.ndarray:
        excess = self._by_row.T.copy()
        excess.data *= excess.data - 2 * self._offsets[excess.indices]
        return (excess @ values.T).T + np.outer(values.sum(axis=1), self._offsets**2)

    def block(self, columns: np.ndarray, rows: slice) -> np.ndarray:
        block = self._by_row[rows][:, columns].T.toarray(order="C")
        block -= self._offsets[columns, None]
        return block
