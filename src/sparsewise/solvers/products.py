"""Matrix-vector products over scattered rows, four at a time to save memory traffic."""

import numpy as np

from sparsewise._jit import vector_part


@vector_part
def combine_rows(
    matrix: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray,
    count: int,
    out: np.ndarray,
    start: int,
) -> None:
    """Set `out` to the weighted sum of the first `count` listed rows, from column `start` on."""
    size = len(out)
    for j in range(size):
        out[j] = 0.0
    whole = count - count % 4
    for i in range(0, whole, 4):
        r0, r1 = matrix[rows[i], start:], matrix[rows[i + 1], start:]
        r2, r3 = matrix[rows[i + 2], start:], matrix[rows[i + 3], start:]
        w0, w1, w2, w3 = weights[i], weights[i + 1], weights[i + 2], weights[i + 3]
        for j in range(size):
            out[j] += w0 * r0[j] + w1 * r1[j] + w2 * r2[j] + w3 * r3[j]
    for i in range(whole, count):
        r0, w0 = matrix[rows[i], start:], weights[i]
        for j in range(size):
            out[j] += w0 * r0[j]


@vector_part
def multiply_rows(
    matrix: np.ndarray,
    rows: np.ndarray,
    count: int,
    vector: np.ndarray,
    out: np.ndarray,
    start: int,
) -> None:
    """Add to `out` each listed row's product with the vector, from column `start` on."""
    whole = count - count % 4
    for i in range(0, whole, 4):
        r0, r1 = matrix[rows[i], start:], matrix[rows[i + 1], start:]
        r2, r3 = matrix[rows[i + 2], start:], matrix[rows[i + 3], start:]
        s0 = s1 = s2 = s3 = 0.0
        for j in range(len(vector)):
            s0, s1 = s0 + r0[j] * vector[j], s1 + r1[j] * vector[j]
            s2, s3 = s2 + r2[j] * vector[j], s3 + r3[j] * vector[j]
        out[rows[i]] += s0
        out[rows[i + 1]] += s1
        out[rows[i + 2]] += s2
        out[rows[i + 3]] += s3
    for i in range(whole, count):
        r0, s0 = matrix[rows[i], start:], 0.0
        for j in range(len(vector)):
            s0 += r0[j] * vector[j]
        out[rows[i]] += s0


@vector_part
def dot(first: np.ndarray, second: np.ndarray) -> float:
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total
