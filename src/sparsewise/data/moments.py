"""All that squared loss needs to know of any number of rows."""

from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple

import numpy as np


class Moments(NamedTuple):
    """Weighted means and covariances of the columns of X and, last, of y.

    A mean is kept as one row's value plus an offset, and moments are only ever added, never
    subtracted. So a huge mean costs no digits, and a constant has a variance of exactly 0.
    """

    n_rows: int  # of positive weight
    weight: float
    origin: np.ndarray
    offset: np.ndarray
    covariance: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, weights: np.ndarray) -> "Moments":
        """From rows of positive weight. `values` is overwritten."""
        fractions = weights / weights.sum()
        origin = values[weights.argmax()].copy()
        values -= origin
        offset = fractions @ values
        values -= offset
        values *= np.sqrt(fractions)[:, None]
        return cls(len(values), float(weights.sum()), origin, offset, values.T @ values)

    @property
    def mean(self) -> np.ndarray:
        return self.origin + self.offset

    @property
    def deviation(self) -> np.ndarray:
        return np.sqrt(np.diag(self.covariance))

    @property
    def n_columns(self) -> int:
        return len(self.origin) - 1

    def select(self, columns: np.ndarray) -> "Moments":
        """The moments of these columns of X, and of y."""
        kept = np.append(columns, self.n_columns)
        parts = self.origin[kept], self.offset[kept], self.covariance[np.ix_(kept, kept)]
        return Moments(self.n_rows, self.weight, *parts)

    def squared_errors(self, coefs: np.ndarray, intercepts: np.ndarray) -> np.ndarray:
        """The mean squared error of each of some models, with coefs of shape (models, columns)."""
        residual = np.column_stack([-coefs, np.ones(len(coefs))])
        variances = np.einsum("kj,kj->k", residual @ self.covariance, residual)
        biases = residual @ self.origin - intercepts + residual @ self.offset
        return np.maximum(variances, 0.0) + biases**2


def pool(parts: Iterable[Moments]) -> Moments:
    """The moments of all the parts' rows together."""
    with np.errstate(over="ignore", invalid="ignore"):  # extreme columns are named afterwards
        return reduce(_pool_two, parts)


def _pool_two(one: Moments, other: Moments) -> Moments:
    heavy, light = (one, other) if one.weight >= other.weight else (other, one)
    weight = heavy.weight + light.weight
    share = light.weight / weight
    step = (light.origin - heavy.origin) + (light.offset - heavy.offset)
    between = step * np.sqrt(share * (1 - share))
    covariance = (1 - share) * heavy.covariance + share * light.covariance
    covariance += np.outer(between, between)
    n_rows = heavy.n_rows + light.n_rows
    return Moments(n_rows, weight, heavy.origin, heavy.offset + share * step, covariance)
