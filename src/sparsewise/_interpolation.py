"""Linear interpolation between the vertices of a path."""

import numpy as np
from scipy import sparse


def interpolation(positions: np.ndarray, wanted: np.ndarray) -> sparse.csr_array:
    """The (wanted, vertices) matrix that interpolates between non-decreasing positions."""
    after = np.minimum(np.searchsorted(positions, wanted), len(positions) - 1)
    before = np.maximum(after - 1, 0)
    span = positions[after] - positions[before]
    share = np.where(span > 0, (wanted - positions[before]) / np.where(span > 0, span, 1), 1.0)
    share = np.clip(share, 0.0, 1.0)
    weights, vertices = np.column_stack([1 - share, share]), np.column_stack([before, after])
    return sparse.csr_array(
        (weights.ravel(), vertices.ravel(), np.arange(0, weights.size + 1, 2)),
        shape=(len(wanted), len(positions)),
    )
