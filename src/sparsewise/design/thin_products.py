"""A few vectors times a large dense matrix.

BLAS first copies the matrix into a layout of its own, which then takes longer than the product.
"""

import numpy as np

from sparsewise._jit import vector_kernel

MOST_VECTORS = 8
RUN = 1024  # rows that are summed in single precision, before the sum goes into a double


def thin_product(vectors: np.ndarray, X: np.ndarray, part: slice) -> np.ndarray:
    """`vectors @ X[:, part]` for a contiguous X, in single precision unless X has double."""
    count, (start, stop, _) = len(vectors), part.indices(X.shape[1])
    is_double = X.dtype == np.float64
    if is_double and not 1 < count <= MOST_VECTORS:
        return vectors @ X[:, part]
    # The kernels take four vectors, and four rows, at a time.
    kind = np.float64 if is_double else np.float32
    padded = np.zeros((count + -count % 4, len(X) + -len(X) % 4), kind)
    padded[:count, : len(X)] = vectors
    products = np.zeros((len(padded), stop - start))
    if not X.flags.c_contiguous:
        _by_column(padded, X.T[part], products)
        return products[:count]
    step = len(X) if is_double else RUN
    for first in range(0, len(X), step):
        sums = np.zeros(products.shape, kind)
        for k in range(0, count, 4):
            some = np.ascontiguousarray(padded[k : k + 4, first : first + step + 3])
            _by_row(some, X[first : first + step], start, *sums[k : k + 4])
        products += sums
    return products[:count]


def rounding(X: np.ndarray) -> tuple[float, float]:
    """Bounds on that product's error: a share of the sum of its terms' sizes, and the underflow."""
    is_double = X.dtype == np.float64
    precision = np.finfo(np.float64 if is_double else np.float32)
    terms = len(X) if is_double else min(len(X), RUN)
    return (terms + 8) * float(precision.eps), (len(X) + 8) * float(precision.tiny)


@vector_kernel
def _by_row(
    V: np.ndarray,
    X: np.ndarray,
    start: int,
    a: np.ndarray,
    b: np.ndarray,
    c: np.ndarray,
    d: np.ndarray,
) -> None:
    last, kind = len(X) - 1, V.dtype.type
    for i in range(0, len(X), 4):
        r0, r1 = X[i, start:], X[min(i + 1, last), start:]
        r2, r3 = X[min(i + 2, last), start:], X[min(i + 3, last), start:]
        a0, a1, a2, a3 = V[0, i], V[0, i + 1], V[0, i + 2], V[0, i + 3]
        b0, b1, b2, b3 = V[1, i], V[1, i + 1], V[1, i + 2], V[1, i + 3]
        c0, c1, c2, c3 = V[2, i], V[2, i + 1], V[2, i + 2], V[2, i + 3]
        d0, d1, d2, d3 = V[3, i], V[3, i + 1], V[3, i + 2], V[3, i + 3]
        for j in range(len(a)):
            x0, x1, x2, x3 = kind(r0[j]), kind(r1[j]), kind(r2[j]), kind(r3[j])
            a[j] += a0 * x0 + a1 * x1 + a2 * x2 + a3 * x3
            b[j] += b0 * x0 + b1 * x1 + b2 * x2 + b3 * x3
            c[j] += c0 * x0 + c1 * x1 + c2 * x2 + c3 * x3
            d[j] += d0 * x0 + d1 * x1 + d2 * x2 + d3 * x3


@vector_kernel
def _by_column(V: np.ndarray, transposed: np.ndarray, out: np.ndarray) -> None:
    """Two columns at a time, which halves the reading of V."""
    kind, n_rows = V.dtype.type, transposed.shape[1]
    for j in range(0, len(transposed), 2):
        other = min(j + 1, len(transposed) - 1)
        for k in range(0, len(V), 4):
            for first in range(0, n_rows, RUN):
                a = b = c = d = e = f = g = h = kind(0)
                for i in range(np.uint64(first), np.uint64(min(first + RUN, n_rows))):
                    x, z = kind(transposed[j, i]), kind(transposed[other, i])
                    v0, v1, v2, v3 = V[k, i], V[k + 1, i], V[k + 2, i], V[k + 3, i]
                    a, b, c, d = a + x * v0, b + x * v1, c + x * v2, d + x * v3
                    e, f, g, h = e + z * v0, f + z * v1, g + z * v2, h + z * v3
                out[k, j] += a
                out[k + 1, j] += b
                out[k + 2, j] += c
                out[k + 3, j] += d
                if other > j:
                    out[k, other] += e
                    out[k + 1, other] += f
                    out[k + 2, other] += g
                    out[k + 3, other] += h
