"""Capacity, and the bound that it puts on a learned metric's generalization error."""

import numpy as np
from scipy import sparse
from scipy.optimize import brentq

from sparsewise._checks import TableLike, as_count, as_number, check_finite, check_size
from sparsewise.data.checks import as_matrix


def capacity(W: TableLike) -> float:
    """The sum of `|eigenvalue - 1|` over the eigenvalues of `W @ W.T`.

    It is 0 exactly when the rows are orthogonal and of length 1.

    Parameters
    ----------
    W : array, sparse matrix or data frame, (responses, variables)
        Coefficients, such as a model's `coef_` or a dictionary's `components_`.

    Returns
    -------
    float
        0 or more.

    Examples
    --------
    >>> import sparsewise as sw
    >>> sw.capacity([[1, 0, 0], [0, 1, 0]])
    0.0
    >>> sw.capacity([[2, 0, 0], [0, 1, 0]])
    3.0
    """
    return float(np.abs(_eigenvalues(_as_weights(W)) - 1).sum())


def generalization_bound(
    W: TableLike, *, n_pairs: int, diameter: float, delta: float = 0.05
) -> float:
    """How far the expected loss of the metric `|W (x - y)|^2` can exceed its training loss.

    With probability `1 - delta` over N independent pairs with `|x - y| <= B`, the loss
    `log(1 + exp(+-|W (x - y)|^2))` has a gap of at most

        4 B^2 |W|_1 sqrt(m (C + 1) / N) + (B^2 (C + m) + 1) sqrt(2 log(1 / delta) / N)

    where W has m rows, and `C = m g^-1(LDD / m)` bounds the `capacity`, with
    `g(x) = x - log(1 + x)` and `LDD = tr G - log det G - m` for `G = W @ W.T`.

    The statement is about all matrices whose L1 norm and LDD are within limits fixed
    beforehand; here the limits are those of `W` itself. It is infinite unless the rows of W
    are linearly independent.

    Parameters
    ----------
    W : array, sparse matrix or data frame, (responses, variables)
        The map that defines the metric.
    n_pairs : int
        N, the number of training pairs.
    diameter : float
        B, the largest possible distance between the two rows of a pair.
    delta : float, default=0.05
        The chance that the bound fails.

    Returns
    -------
    float
        The largest gap, in the units of the loss.

    Notes
    -----
    This is the paper's Lemma 1 with its Lemma 2, and is never above its Theorem 1. Our copy of the
    paper lost its square roots, so the constant under the last root is not confirmed. The pairs
    that `NonoverlapMetric.fit` draws share rows, and so are not independent.

    References
    ----------
    Xie et al. (2018), Nonoverlap-Promoting Variable Selection, ICML.

    Examples
    --------
    >>> import sparsewise as sw
    >>> W = [[1, 0, 0], [0, 1, 0]]
    >>> round(sw.generalization_bound(W, n_pairs=10_000, diameter=1.0), 3)
    0.187
    """
    W = _as_weights(W)
    n = as_count(n_pairs, "n_pairs")
    squared = as_number(as_number(diameter, "diameter"), "diameter", high=1e70) ** 2
    if as_number(delta, "delta", high=1.0) == 0:
        raise ValueError("delta is 0, but no bound holds with certainty; use a value such as 0.05.")
    m = len(W)
    most = largest_capacity(W)
    if np.isinf(most):
        return np.inf
    complexity = 4 * squared * np.abs(W).sum() * np.sqrt(m * (most + 1) / n)
    return float(complexity + (squared * (most + m) + 1) * np.sqrt(-2 * np.log(delta) / n))


def largest_capacity(W: np.ndarray) -> float:
    """`m g^-1(LDD / m)`, which no matrix of this log-determinant divergence exceeds."""
    eigenvalues = _eigenvalues(W)
    if eigenvalues.min() <= (max(W.shape) * np.finfo(float).eps) ** 2 * eigenvalues.max():
        return np.inf
    level = max(float(np.mean(eigenvalues - 1 - np.log(eigenvalues))), 0.0)
    # g(x) >= x^2 / (2 (1 + x)), which passes the level before the end of this interval.
    return len(W) * brentq(lambda x: x - np.log1p(x) - level, 0.0, 2 * level + 2, xtol=1e-14)


def _eigenvalues(W: np.ndarray) -> np.ndarray:
    squares = np.linalg.svd(W, compute_uv=False) ** 2
    return np.pad(squares, (0, len(W) - len(squares)))


def _as_weights(W: TableLike) -> np.ndarray:
    """W in dense form, less any empty columns of a sparse one."""
    matrix, names = as_matrix(W, "W")
    check_finite(matrix, names, "W")
    if sparse.issparse(matrix):
        matrix = sparse.csr_array(matrix)
        matrix = matrix[:, np.union1d(matrix.indices, [0])].toarray()
    check_size(max(float(np.abs(matrix).max()), 1.0), "W")
    return matrix.astype(np.float64, copy=False)
