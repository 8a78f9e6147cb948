"""Solve without the columns of a sparse matrix that hold nothing, as hashed features leave many."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from sparsewise._checks import Matrix, is_extreme
from sparsewise.data.dataset import Dataset
from sparsewise.path.options import Options
from sparsewise.path.refiner import Refiner
from sparsewise.path.result import Path

FEWEST_EMPTY = 2000  # fewer cost less than leaving them out does


def occupied_columns(X: Matrix, groups: np.ndarray | None = None) -> np.ndarray | None:
    """The positions of those that matter to a problem; None unless most are empty."""
    if not sparse.issparse(X) or X.shape[1] <= FEWEST_EMPTY:
        return None
    width = X.shape[1]
    if X.format == "csc":
        kept = X.indptr[1:] > X.indptr[:-1]
    else:
        X = X.tocsr()
        kept = np.zeros(width, bool)
        kept[X.indices] = True
    if groups is not None:  # a group's weight counts its empty columns too
        kept = np.isin(groups, groups[kept])
    columns = np.flatnonzero(kept)
    if not 0 < len(columns) <= min(width / 2, width - FEWEST_EMPTY):
        return None
    # The design refuses such values, and must name their column by its true position.
    sizes = np.abs(X.data, dtype=float)
    return None if np.isnan(sizes).any() or is_extreme(sizes).any() else columns


def narrowed(data: Dataset, columns: np.ndarray) -> Dataset:
    return replace(
        data,
        X=_indexable(data.X)[:, columns],
        gaps=None if data.gaps is None else data.gaps[:, columns],
        names=None if data.names is None else tuple(data.names[j] for j in columns.tolist()),
    )


def widened(coef: np.ndarray, columns: np.ndarray, width: int) -> np.ndarray:
    wide = np.zeros((*coef.shape[:-1], width))
    wide[..., columns] = coef
    return wide


def _indexable(X: Matrix) -> Matrix:
    return X if X.format == "csc" else X.tocsr()


@dataclass(frozen=True)
class Occupied:
    """An L1 problem's occupied columns, and the way back to all of them."""

    data: Dataset
    options: Options
    columns: np.ndarray

    @classmethod
    def of(cls, data: Dataset, options: Options) -> "Occupied | None":
        if (columns := occupied_columns(data.X, options.groups)) is None:
            return None
        return cls(replace(data, X=_indexable(data.X)), options, columns)

    def narrow(self) -> tuple[Dataset, Options]:
        groups = self.options.groups
        columns = self.columns
        codes = None if groups is None else np.unique(groups[columns], return_inverse=True)[1]
        options = replace(self.options.on(columns), groups=codes)
        return narrowed(self.data, columns), options

    def widen_coef(self, coef: np.ndarray) -> np.ndarray:
        return widened(coef, self.columns, self.data.X.shape[1])

    def widen_rows(self, coefs: sparse.csr_array) -> sparse.csr_array:
        shape = (coefs.shape[0], self.data.X.shape[1])
        indices = self.columns[coefs.indices].astype(coefs.indices.dtype)
        return sparse.csr_array((coefs.data, indices, coefs.indptr), shape=shape)

    def widen_path(self, path: Path) -> Path:
        whole = None if path._whole is None else self.widen_path(path._whole)
        refine = path._refine
        if refine is not None:
            rows = replace(refine.data, X=self.data.X, names=self.data.names, gaps=None)
            refine = Refiner(rows, replace(self.options, l1_ratio=refine.options.l1_ratio))
        return replace(
            path,
            coefs=self.widen_rows(path.coefs),
            feature_names=self.data.names,
            _whole=whole,
            _refine=refine,
        )
