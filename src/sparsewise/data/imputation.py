"""Fill missing numbers with medians, so that test rows have no say in what training rows see."""

import numpy as np
from scipy import sparse

from sparsewise._checks import Matrix

CELLS_AT_ONCE = 2**15


def medians(X: np.ndarray) -> np.ndarray:
    """The median of each column's numbers, or 0 if it has none."""
    found = np.zeros(X.shape[1])
    step = max(CELLS_AT_ONCE // len(X), 1)
    for start in range(0, X.shape[1], step):
        block = np.array(X.T[start : start + step], order="C")
        has_gaps = np.isnan(block.min())
        found[start : start + step] = _of_sorted(block) if has_gaps else _of_complete(block)
    return found


def _of_sorted(block: np.ndarray) -> np.ndarray:
    block.sort()  # which puts NaN last
    counts = np.sum(~np.isnan(block), axis=1, keepdims=True)
    middle = np.take_along_axis(block, np.hstack([counts - 1, counts]) // 2, axis=1)
    return np.where(counts[:, 0], middle.mean(axis=1, dtype=float), 0.0)


def _of_complete(block: np.ndarray) -> np.ndarray:
    """Several times faster than `np.median`, since NumPy vectorizes a partition at one place."""
    half = block.shape[1] // 2
    block.partition(half)
    upper = block[:, half].astype(float)
    return upper if block.shape[1] % 2 else (block[:, :half].max(axis=1) + upper) / 2


def known_medians(X: Matrix, gaps: sparse.csr_array, columns: np.ndarray) -> np.ndarray:
    """For these columns, the medians of what is not marked in `gaps`; 0 for the others."""
    values = X[:, columns].toarray() if sparse.issparse(X) else X[:, columns]
    values[gaps[:, columns].nonzero()] = np.nan
    found = np.zeros(X.shape[1])
    found[columns] = medians(values)
    return found


def filled(X: Matrix, gaps: sparse.csr_array, fills: np.ndarray) -> Matrix:
    """X with each gap set to its column's fill. A dense X is overwritten."""
    if sparse.issparse(X):
        return sparse.csr_array(X - X.multiply(gaps) + gaps.multiply(fills))
    rows, columns = gaps.nonzero()
    X[rows, columns] = fills[columns]
    return X
