"""Some columns of Z, rescaled, and followed by the intercept's column of ones."""

from collections.abc import Callable
from functools import cached_property
from typing import cast

import numpy as np

from sparsewise.design.base import Columns, Design
from sparsewise.design.dense import DenseColumns

NUMBERS_AT_ONCE = 2**17


class AffineColumns:
    """The matrix [Z[:, indices] / norms, 1]. Without an intercept the last column is zero."""

    def __init__(
        self,
        design: Design,
        indices: np.ndarray,
        norms: np.ndarray,
        intercept: bool = True,
        copy: bool = True,
    ) -> None:
        self.indices, self.scales = indices, 1 / norms
        self.constant = float(design.centred and intercept)
        self.columns = self._read(design, copy)

    def _read(self, design: Design, copy: bool) -> Columns:
        return (design.take if copy else design.view)(self.indices)

    def combine(self, coefs: np.ndarray) -> np.ndarray:
        fits = self.columns.combine(coefs[:, :-1] * self.scales)
        fits += self.constant * coefs[:, -1:]
        return fits

    def correlate(self, values: np.ndarray) -> np.ndarray:
        products = np.empty((len(values), len(self.indices) + 1))
        products[:, :-1] = self.columns.correlate(values) * self.scales
        products[:, -1] = self.constant * values.sum(axis=1)
        return products

    def rows(self, indices: np.ndarray) -> np.ndarray:
        rows = np.full((len(indices), len(self.indices) + 1), self.constant)
        np.multiply(self.columns.rows(indices), self.scales, out=rows[:, :-1])
        return rows

    def gram(self, weights: np.ndarray) -> np.ndarray:
        gram = np.zeros((len(self.indices) + 1,) * 2)
        np.multiply(self.columns.gram(weights), self.scales, out=gram[:-1, :-1])
        gram[:-1] *= self.scales[:, None]
        gram[-1] = gram[:, -1] = self.constant * self.correlate(weights[None])[0]
        return gram

    def form(self, operator: Callable[[np.ndarray], np.ndarray], n_rows: int) -> np.ndarray:
        """`Z.T @ A @ Z`, without an intercept, for the symmetric A that `operator` applies."""
        count, step = len(self.indices), max(NUMBERS_AT_ONCE // n_rows, 4)
        form = np.zeros((count + 1, count + 1))
        for start in range(0, count, step):
            part = slice(start, min(start + step, count))
            form[part, :-1] = self.columns.correlate(operator(self.columns.transpose(part)))
        form[:, :-1] *= self.scales
        form[:-1] *= self.scales[:, None]
        return form

    @cached_property
    def row_norms(self) -> np.ndarray:
        return np.sqrt(np.abs(self.columns.combine_squares(self.scales**2)) + self.constant)


class PackedColumns(AffineColumns):
    """The same, of a dense design. `packed` is its transpose as one array, for kernels."""

    def _read(self, design: Design, copy: bool) -> Columns:
        self.packed = np.empty((len(self.indices) + 1, design.n_rows))
        own, step = self.packed[:-1], design.columns_at_once
        for start in range(0, len(own), step):
            part = slice(start, start + step)
            some = cast(DenseColumns, design.take(self.indices[part])).transposed
            np.multiply(some, self.scales[part, None], out=own[part])
        self.packed[-1] = self.constant
        self.scales = np.ones(len(own))
        return DenseColumns(own)
