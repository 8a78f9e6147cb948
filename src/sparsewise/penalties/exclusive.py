"""The exclusive term: `sum_{i<j} sum_k |W[i, k]| |W[j, k]|`, zero when supports are disjoint."""

import numpy as np

from sparsewise._jit import kernel

SWEEPS = 3


def rivals(W: np.ndarray) -> np.ndarray:
    """For each entry, the total magnitude of the others in its column."""
    sizes = np.abs(W)
    return sizes.sum(axis=0) - sizes


def is_disjoint(W: np.ndarray) -> bool:
    return bool(np.count_nonzero(W, axis=0).max(initial=0) <= 1)


def strongest(merits: np.ndarray) -> np.ndarray:
    """A mask of the one largest entry in each column."""
    return np.arange(len(merits))[:, None] == merits.argmax(axis=0)


@kernel
def compete(wishes: np.ndarray, rates: np.ndarray, start: np.ndarray) -> np.ndarray:
    """Lower `sum((u - wishes)**2 / (2 rates)) + sum_{i<j} u_i u_j` over u >= 0, in each column.

    That is not convex. The answer is the better of coordinate descent from `start` and of the
    best single entry, which lets a variable change hands.
    """
    sizes = np.where(wishes > 0, start, 0.0)
    for k in range(wishes.shape[1]):
        wish, rate, size = wishes[:, k], rates[:, k], sizes[:, k]
        best, best_gain, n_wishes = 0, 0.0, 0
        for i in range(len(wish)):
            n_wishes += wish[i] > 0
            if wish[i] ** 2 > 2 * rate[i] * best_gain:
                best, best_gain = i, wish[i] ** 2 / (2 * rate[i])
        if n_wishes < 2 or _share(wish, rate, size) < best_gain * (1 - 1e-12):
            size[:] = 0.0
            size[best] = wish[best]
    return sizes


@kernel
def _share(wish: np.ndarray, rate: np.ndarray, size: np.ndarray) -> float:
    """Coordinate descent on one column. Returns its gain over a column of zeros."""
    for _ in range(SWEEPS):
        total = size.sum()
        for i in range(len(wish)):
            others = max(total - size[i], 0.0)
            size[i] = max(wish[i] - rate[i] * others, 0.0)
            total = others + size[i]
    gain = before = 0.0
    for i in range(len(wish)):
        gain += size[i] * ((wish[i] - size[i] / 2) / rate[i] - before)
        before += size[i]
    return gain
