"""How much the responses share their variables."""

import numpy as np
from scipy import sparse

from sparsewise._checks import TableLike, check_finite
from sparsewise.data.checks import as_matrix


def overlap(W: TableLike) -> float:
    """The mean, over pairs of rows, of `|s & t| / |s | t|` for their supports s and t.

    It is 0 when no two rows share a variable and 1 when all use the same ones. A pair of
    empty rows counts as 0, and so does a single row, which has no pair.

    Parameters
    ----------
    W : array, sparse matrix or data frame, (responses, variables)
        Coefficients, or a boolean mask. Every entry that is not exactly zero is in the support.

    Returns
    -------
    float
        From 0 to 1.

    Examples
    --------
    The two rows use three variables in all, and share one:

    >>> import sparsewise as sw
    >>> round(sw.overlap([[1.5, -2, 0], [0, 0.3, 4]]), 3)
    0.333
    """
    if hasattr(W, "get_params"):
        raise ValueError("overlap takes a matrix, not a model; pass the model's support_.")
    matrix, names = as_matrix(W, "W")
    if sparse.issparse(matrix):
        matrix = sparse.csr_array(matrix, copy=True)
        matrix.sum_duplicates()
    check_finite(matrix, names, "W")
    n_pairs = matrix.shape[0] * (matrix.shape[0] - 1) // 2
    if n_pairs == 0:
        return 0.0
    support = (matrix != 0).astype(np.float64)
    shared = support @ support.T
    sizes = shared.diagonal()
    first, second = shared.nonzero()
    first, second = first[first < second], second[first < second]
    if len(first) == 0:
        return 0.0
    both = shared[first, second]
    return float(np.sum(both / (sizes[first] + sizes[second] - both)) / n_pairs)
