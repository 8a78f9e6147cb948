"""The log-determinant divergence between a Gram matrix and the identity."""

from functools import cached_property

import numpy as np

from sparsewise.design.base import EPS


class Divergence:
    """`tr G - log det G - m` and its derivatives at one W, with `G = W @ W.T` of order m.

    Where W has more rows than columns that G is always singular, so `W.T @ W` takes its place.
    `value` is infinite unless W has full rank, and the derivatives then do not exist.
    """

    def __init__(self, W: np.ndarray) -> None:
        self._tall = W.shape[0] > W.shape[1]
        self._wide = W.T if self._tall else W
        # Forming G would square the condition number, which badly scaled columns make large.
        self._right, self._singular, self._left = np.linalg.svd(self._wide.T, full_matrices=False)
        s = self._singular
        full_rank = len(s) == 0 or s[-1] > 16 * EPS * s[0]
        self.value = float(np.sum(s * s - 2 * np.log(s) - 1)) if full_rank else np.inf

    def gradient(self) -> np.ndarray:
        """`2 (W - inv(G) @ W)`."""
        return self._like_W(2 * (self._wide - self._dual))

    def curvature(self) -> np.ndarray:
        """The Hessian's diagonal, with its negative term counted as positive."""
        outside = np.maximum(1 - np.sum(self._right**2, axis=1), 0.0)
        bend = np.outer(self._inverse_gram.diagonal(), outside)
        return self._like_W(2 * (1 + self._dual**2 + bend))

    def hessian(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Second derivatives among the entries `W[rows, columns]`."""
        if self._tall:
            rows, columns = columns, rows
        crossed = self._dual[:, columns][rows]
        right = self._right[columns]
        outside = (columns[:, None] == columns) - right @ right.T
        hessian = crossed * crossed.T - self._inverse_gram[:, rows][rows] * outside
        hessian.flat[:: len(rows) + 1] += 1
        return 2 * hessian

    @cached_property
    def _dual(self) -> np.ndarray:
        return (self._left.T / self._singular) @ self._right.T

    @cached_property
    def _inverse_gram(self) -> np.ndarray:
        return (self._left.T / self._singular**2) @ self._left

    def _like_W(self, wide: np.ndarray) -> np.ndarray:
        return wide.T if self._tall else wide
