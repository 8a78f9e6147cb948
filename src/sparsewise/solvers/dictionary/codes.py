"""The codes for fixed atoms: one small lasso for each row, all sharing a Gram matrix."""

import numpy as np

from sparsewise._checks import Matrix
from sparsewise._jit import vector_kernel


def improve_codes(
    X: Matrix,
    W: np.ndarray,
    codes: np.ndarray,
    code_alpha: float,
    positive: bool,
    tol: float,
    most_sweeps: int,
) -> int:
    """Minimize `|x - a W|^2 / 2 + code_alpha |a|_1` for each row, in place from `codes`.

    A row is done once no step moves its fit by more than `tol` of the largest that one atom
    could. Returns how many rows were not done within `most_sweeps`.
    """
    products = np.ascontiguousarray(X @ W.T)
    return _descend(products, W @ W.T, codes, code_alpha, positive, tol, most_sweeps)


@vector_kernel
def _descend(
    products: np.ndarray,
    gram: np.ndarray,
    codes: np.ndarray,
    code_alpha: float,
    positive: bool,
    tol: float,
    most_sweeps: int,
) -> int:
    m, unfinished = len(gram), 0
    inverse, correlation = np.zeros(m), np.empty(m)
    for j in range(m):
        inverse[j] = 1 / gram[j, j] if gram[j, j] > 0 else 0.0
    for i in range(len(codes)):
        code, size = codes[i], 0.0
        for j in range(m):
            correlation[j] = products[i, j]
            size = max(size, correlation[j] ** 2 * inverse[j])
        if size == 0:
            code[:] = 0.0
        for j in range(m):
            if code[j] != 0:
                _update_correlations(correlation, gram, j, code[j])
        unfinished += 1
        for _ in range(most_sweeps):
            if _sweep(code, correlation, gram, inverse, code_alpha, positive) <= tol**2 * size:
                unfinished -= 1
                break
    return unfinished


@vector_kernel
def _sweep(
    code: np.ndarray,
    correlation: np.ndarray,
    gram: np.ndarray,
    inverse: np.ndarray,
    code_alpha: float,
    positive: bool,
) -> float:
    """One pass of coordinate descent. Returns the largest squared move of the fit."""
    largest = 0.0
    for j in range(len(code)):
        wish = correlation[j] + gram[j, j] * code[j]
        below = 0.0 if positive else min(wish + code_alpha, 0.0)
        value = (max(wish - code_alpha, 0.0) + below) * inverse[j]
        change = value - code[j]
        if change != 0:
            code[j] = value
            largest = max(largest, change * change * gram[j, j])
            _update_correlations(correlation, gram, j, change)
    return largest


@vector_kernel
def _update_correlations(correlation: np.ndarray, gram: np.ndarray, j: int, amount: float) -> None:
    for k in range(len(correlation)):
        correlation[k] -= amount * gram[j, k]
