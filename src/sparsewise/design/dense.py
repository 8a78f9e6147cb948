"""A dense X, read in place in its own precision and memory order."""

from collections.abc import Callable

import numpy as np
from scipy.linalg.blas import dsyrk

from sparsewise._jit import in_place_kernel, read_only, vector_kernel
from sparsewise.design.base import Columns, Design
from sparsewise.design.polyline import simplify
from sparsewise.design.storage import MISSING_CALL, refuse_missing_calls
from sparsewise.design.thin_products import rounding, thin_product

# Numbers in a temporary block: enough for BLAS to run at full speed, few enough to stay in cache.
BLOCK = 2**15
# Centring after a product cancels digits, by as much as a column's mean exceeds its spread.
LARGEST_OFFSET = 100.0


class DenseColumns(Columns):
    def __init__(self, transposed: np.ndarray) -> None:
        self.transposed = transposed

    def combine(self, coefs: np.ndarray) -> np.ndarray:
        return coefs @ self.transposed

    def correlate(self, values: np.ndarray) -> np.ndarray:
        return values @ self.transposed.T

    def gram(self, weights: np.ndarray, part: slice = slice(None)) -> np.ndarray:
        if part != slice(None):
            return self.transposed @ (self.transposed[part] * weights).T
        return _gram(self.rows, weights, len(self.transposed))

    def rows(self, indices: np.ndarray) -> np.ndarray:
        return self.transposed.T[indices]

    def transpose(self, part: slice) -> np.ndarray:
        return np.ascontiguousarray(self.transposed[part])

    def combine_squares(self, coefs: np.ndarray) -> np.ndarray:
        return coefs @ np.square(self.transposed)


class InPlaceColumns(Columns):
    """Each product passes over all of X, and is then centred and scaled."""

    def __init__(self, design: "DenseDesign", columns: np.ndarray) -> None:
        self.design, self.columns = design, columns
        self.mean, self.multiplier = design.mean[columns], design._multiplier[columns]

    def combine(self, coefs: np.ndarray) -> np.ndarray:
        spread = np.zeros((len(coefs), self.design.n_columns))
        spread[:, self.columns] = coefs * self.multiplier
        fits = spread @ self.design.X.T
        fits -= (spread @ self.design.mean)[:, None]
        return fits

    def correlate(self, values: np.ndarray) -> np.ndarray:
        products = (values @ self.design.X)[:, self.columns]
        return (products - values.sum(axis=1)[:, None] * self.mean) * self.multiplier

    def gram(self, weights: np.ndarray, part: slice = slice(None)) -> np.ndarray:
        gram = _gram(self._centred_rows, weights, len(self.columns))
        gram *= self.multiplier
        gram *= self.multiplier[:, None]
        return gram[:, part]

    def _centred_rows(self, indices: np.ndarray) -> np.ndarray:
        rows = self.design.X[indices]
        if not np.array_equal(self.columns, np.arange(self.design.n_columns)):
            rows = rows.take(self.columns, axis=1)
        return np.subtract(rows, self.mean, out=rows) if self.design.centred else rows

    def rows(self, indices: np.ndarray) -> np.ndarray:
        return self._centred_rows(indices) * self.multiplier

    def transpose(self, part: slice) -> np.ndarray:
        return self.design.take(self.columns[part]).transpose(slice(None))

    def combine_squares(self, coefs: np.ndarray) -> np.ndarray:
        return self.design.take(self.columns).combine_squares(coefs)


def _gram(read: Callable[[np.ndarray], np.ndarray], weights: np.ndarray, width: int) -> np.ndarray:
    """Some rows at a time, so that tall columns are never copied whole."""
    rows, step = np.flatnonzero(weights), max(2 * BLOCK // max(width, 1), 128)
    gram = np.zeros((width, width))
    for start in range(0, len(rows) if width else 0, step):
        rooted = read(part := rows[start : start + step])
        rooted *= np.sqrt(weights[part])[:, None]
        dsyrk(1.0, rooted.T, 1.0, gram.T, overwrite_c=True)  # which fills the lower half
    _mirror(gram)
    return gram


@vector_kernel
def _mirror(lower: np.ndarray) -> None:
    for i in range(len(lower)):
        for j in range(i):
            lower[j, i] = lower[i, j]


class DenseDesign(Design):
    def _arrange(self, X: np.ndarray) -> np.ndarray:
        return read_only(X if X.flags.forc else np.ascontiguousarray(X))

    def _moments(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        # Measuring from a row that has weight avoids cancellation, and makes constants exact.
        origin = self.X[self.weights.argmax()].astype(np.float64)
        first, second, size = np.zeros((3, self.n_columns))
        if self.X.flags.c_contiguous:
            _moments_by_row(self.X, self.weights, origin, first, second, size)
        else:
            _moments_by_column(self.X.T, self.weights, origin, first, second, size)
        if self.X.dtype == np.int8:
            marked = np.flatnonzero(size == -MISSING_CALL)[: self.columns_at_once]
            refuse_missing_calls(self.X[:, marked], marked, self.names)
        with np.errstate(all="ignore"):  # the caller reports what is not finite
            return origin + first, np.sqrt(np.maximum(second - first**2, 0.0)), size

    def take(self, columns: np.ndarray) -> DenseColumns:
        by_row = self.X.flags.c_contiguous
        if by_row and self.X.itemsize > 1:
            places = np.argsort(columns)
            rising, rows = (
                np.asarray(columns, np.intp)[places],
                np.empty((self.n_rows, len(places))),
            )
            mean, multiplier = self.mean[rising], self._multiplier[rising]
            _gather(self.X, rising, places, mean, multiplier, rows)
            return DenseColumns(rows.T)
        # Bytes are turned at little cost, and products with whole rows are the faster.
        stored = self.X.take(columns, axis=1).T if by_row else self.X.T[columns]
        transposed = stored.astype(np.float64, "C", copy=False)
        if self.centred:
            transposed -= self.mean[columns, None]
        transposed *= self._multiplier[columns, None]
        return DenseColumns(transposed)

    def reads_in_place(self, count: int) -> bool:
        near = np.abs(self.mean) * self._multiplier <= LARGEST_OFFSET * self.norms
        large = self.n_rows >= self.n_columns and self.X.size > BLOCK and 2 * count > self.n_columns
        return large and self.X.dtype == np.float64 and bool(near.all())

    def view(self, columns: np.ndarray) -> Columns:
        in_place = self.reads_in_place(len(columns))
        return InPlaceColumns(self, columns) if in_place else self.take(columns)

    def normal_equations(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        roots, even = np.sqrt(self.weights), self.weights.min() == self.weights.max()
        gram, products = np.zeros((self.n_columns, self.n_columns)), np.zeros(self.n_columns)
        in_place = even and not self.centred and self.X.dtype == np.float64
        step = self.n_rows if in_place else max(2 * BLOCK // self.n_columns, 2 * self.n_columns)
        for start in range(0, self.n_rows, step):
            rows = slice(start, start + step)
            block = self.X if in_place else self.X[rows] - self.mean
            products += (self.weights[rows] * values[rows]) @ block
            if not even:
                block *= roots[rows, None]
            gram += block.T @ block
        gram *= self._multiplier * (self.weights[0] if even else 1.0)
        gram *= self._multiplier[:, None]
        return gram, products * self._multiplier

    def bound_products(
        self, values: np.ndarray, probe: np.ndarray, tolerance: float
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        roots = np.sqrt(np.where(self.weights > 0, self.weights, 1.0))
        corners, distance = simplify(values / roots, tolerance)
        rows = np.vstack([values[corners], probe])
        sums = rows.sum(axis=1)
        low, high, estimate = np.empty((3, self.n_columns))
        step = max(BLOCK // len(rows), 1024)
        for start in range(0, self.n_columns, step):
            part = slice(start, start + step)
            products = thin_product(rows, self.X, part)
            if self.centred:
                products = products - np.outer(sums, self.mean[part])
            low[part], high[part] = products[:-1].min(axis=0), products[:-1].max(axis=0)
            estimate[part] = products[-1]
        share, underflow = rounding(self.X)
        size = self.norms * self.scale + np.abs(self.mean)
        slack = distance * self.norms + (share * size + underflow) * self._multiplier
        multiplier = self._multiplier
        return low * multiplier - slack, high * multiplier + slack, estimate * multiplier

    @property
    def columns_at_once(self) -> int:
        return min(max(BLOCK // self.n_rows, 64), 4096)


@in_place_kernel
def _gather(
    X: np.ndarray,
    rising: np.ndarray,
    places: np.ndarray,
    mean: np.ndarray,
    multiplier: np.ndarray,
    out: np.ndarray,
) -> None:
    """Each row is read from left to right, which lets the processor fetch ahead."""
    for i in range(len(X)):
        for k in range(len(rising)):
            out[i, np.uint64(places[k])] = (X[i, np.uint64(rising[k])] - mean[k]) * multiplier[k]


@vector_kernel
def _moments_by_row(
    X: np.ndarray,
    weights: np.ndarray,
    origin: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    size: np.ndarray,
) -> None:
    """Four rows at a time, to save reading and writing the sums."""
    last = len(X) - 1
    for i in range(0, len(X), 4):
        i1, i2, i3 = min(i + 1, last), min(i + 2, last), min(i + 3, last)
        w0, w1 = weights[i], weights[i1] * (i1 > i)
        w2, w3 = weights[i2] * (i2 > i1), weights[i3] * (i3 > i2)
        for j in range(X.shape[1]):
            x0, x1 = np.float64(X[i, j]), np.float64(X[i1, j])
            x2, x3 = np.float64(X[i2, j]), np.float64(X[i3, j])
            size[j] = max(max(max(abs(x0), abs(x1)), max(abs(x2), abs(x3))), size[j])
            x0, x1, x2, x3 = x0 - origin[j], x1 - origin[j], x2 - origin[j], x3 - origin[j]
            first[j] += w0 * x0 + w1 * x1 + w2 * x2 + w3 * x3
            second[j] += w0 * x0 * x0 + w1 * x1 * x1 + w2 * x2 * x2 + w3 * x3 * x3


@vector_kernel
def _moments_by_column(
    transposed: np.ndarray,
    weights: np.ndarray,
    origin: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    size: np.ndarray,
) -> None:
    for j in range(transposed.shape[0]):
        total = squares = 0.0
        for i in range(transposed.shape[1]):
            offset = transposed[j, i] - origin[j]
            total += weights[i] * offset
            squares += weights[i] * offset * offset
        low = high = transposed[j, 0]  # in X's own type, where bytes are quick
        for i in range(transposed.shape[1]):
            low, high = min(low, transposed[j, i]), max(high, transposed[j, i])
        first[j], second[j], size[j] = total, squares, max(-np.float64(low), np.float64(high))
