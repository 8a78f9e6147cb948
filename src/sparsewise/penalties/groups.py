"""The norms of the lasso and of the sparse group lasso, and their duals."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sparsewise._jit import kernel


@dataclass(frozen=True, eq=False)
class L1Norm:
    """`sum_j bounds[j] * |coef_j|`. The methods mean what those of `GroupNorm` do."""

    bounds: np.ndarray

    def restricted(self, variables: np.ndarray, scales: np.ndarray | float = 1.0) -> "L1Norm":
        return L1Norm(self.bounds[variables] / scales)

    def __call__(self, coefs: np.ndarray) -> Any:
        return np.abs(coefs) @ self.bounds

    def dual(self, sizes: np.ndarray) -> np.ndarray:
        return np.maximum(sizes, 0.0) / np.where(self.bounds > 0, self.bounds, np.inf)


@dataclass(frozen=True, eq=False)
class GroupNorm:
    """`sum_g weights[g] * |coef_g|_2 + sum_j factors[j] * |coef_j|`."""

    codes: np.ndarray  # each variable's group
    weights: np.ndarray
    factors: np.ndarray

    @classmethod
    def of(cls, codes: np.ndarray, factors: np.ndarray, group_ratio: float) -> "GroupNorm":
        """A group's weight is the root of its size, times the mean of its penalty factors."""
        weights = np.bincount(codes, factors) / np.sqrt(np.maximum(np.bincount(codes), 1))
        return cls(codes, group_ratio * weights, (1 - group_ratio) * factors)

    def restricted(self, variables: np.ndarray, scales: np.ndarray | float = 1.0) -> "GroupNorm":
        """The norm of some variables times `scales`, which are alike within a group."""
        groups, firsts, codes = np.unique(
            self.codes[variables], return_index=True, return_inverse=True
        )
        scales = np.broadcast_to(scales, len(variables))
        weights = self.weights[groups] / scales[firsts]
        return GroupNorm(codes, weights, self.factors[variables] / scales)

    @cached_property
    def order(self) -> np.ndarray:
        """The variables, group by group."""
        return np.argsort(self.codes, kind="stable")

    @cached_property
    def starts(self) -> np.ndarray:
        """Where each group begins in `order`, and where the last ends."""
        return np.append(0, np.cumsum(np.bincount(self.codes))).astype(np.int64)

    @cached_property
    def bounds(self) -> np.ndarray:
        """For each variable, about the largest correlation over alpha that leaves it at zero."""
        return self.factors + (self.weights / np.sqrt(np.diff(self.starts).clip(1)))[self.codes]

    def sums(self, values: np.ndarray) -> np.ndarray:
        """Along the last axis, from variables to groups, none of which may be empty."""
        return np.add.reduceat(values[..., self.order], self.starts[:-1], axis=-1)

    def __call__(self, coefs: np.ndarray) -> Any:
        """The norm along the last axis."""
        return np.sqrt(self.sums(coefs**2)) @ self.weights + np.abs(coefs) @ self.factors

    def dual(self, sizes: np.ndarray) -> np.ndarray:
        """For each group, the least alpha at which correlations of these sizes leave it at zero.

        Negative sizes count as 0, and so does an unpenalized group.
        """
        return _dual(
            np.ascontiguousarray(sizes), self.order, self.starts, self.weights, self.factors
        )


@kernel
def _dual(
    sizes: np.ndarray,
    order: np.ndarray,
    starts: np.ndarray,
    weights: np.ndarray,
    factors: np.ndarray,
) -> np.ndarray:
    """The root of |(sizes - alpha factors)+| - alpha weight, which is convex and falls."""
    alphas = np.zeros(len(weights))
    for group in range(len(weights)):
        alpha, weight = 0.0, weights[group]
        while weight > 0:
            squares = slope = 0.0
            for at in range(starts[group], starts[group + 1]):
                excess = max(sizes[order[at]] - alpha * factors[order[at]], 0.0)
                squares += excess * excess
                slope += excess * factors[order[at]]
            length = np.sqrt(squares)
            step = (length - alpha * weight) / (slope / length + weight) if length else 0.0
            alpha += step
            if not (slope > 0 and step > 1e-15 * alpha):
                break
        alphas[group] = alpha
    return alphas
