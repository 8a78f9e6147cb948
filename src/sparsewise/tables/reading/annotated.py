"""Read an AnnData object or an .h5ad file: the columns of `obs`, and the genes as one matrix."""

import warnings
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import DTypeLike
from scipy import sparse

from sparsewise._checks import Matrix
from sparsewise.data.annotated import as_in_training, genes_of, is_annotated
from sparsewise.data.names import distinct
from sparsewise.tables.reading.cells import Cells, Reading
from sparsewise.tables.reading.frames import DeferredColumn, cells_of_columns

if TYPE_CHECKING:
    from anndata import AnnData

IDENTIFIER = "obs_names"


class Annotated(NamedTuple):
    X: Matrix
    genes: list[str]  # with any repeats numbered
    obs: pd.DataFrame  # whose first column has the cells' names
    stored_names: list[str]  # of the genes
    notes: list[str]


@dataclass(frozen=True)
class GeneCells(Cells):
    """Its first columns are those of `genes`."""

    genes: Matrix = None
    stored_names: Sequence[str] = ()


def is_annotated_source(source: object) -> bool:
    return source.suffix.lower() == ".h5ad" if isinstance(source, Path) else is_annotated(source)


def open_annotated(
    source: "Path | AnnData", reading: Reading, fitted_layer: str | None = None
) -> Annotated:
    for option in ("transpose", "sheet", "separator", "encoding", "decimal"):
        if getattr(reading, option):
            raise ValueError(f"--{option} is not for AnnData, whose layout is known. Leave it out.")
    if not isinstance(source, Path):
        return _parts(source, reading.layer, fitted_layer)
    if find_spec("anndata") is None:
        raise ValueError(
            f"{source.name} needs anndata. Install sparsewise with its extra: '.[anndata]'."
        )
    with warnings.catch_warnings(action="ignore"):  # of repeated names, and of old formats
        import anndata

        try:
            stored = anndata.read_h5ad(source, backed="r")
        except Exception as error:  # anndata and HDF5 raise many kinds
            raise ValueError(
                f"{source.name} cannot be read as AnnData ({error}); copy or save it again."
            ) from None
        try:
            return _parts(stored, reading.layer, fitted_layer)
        finally:
            stored.file.close()


def _parts(cells: "AnnData", layer: str | None, fitted_layer: str | None) -> Annotated:
    if not hasattr(cells, "obs"):
        raise ValueError("An AnnData's raw has no obs. Give the AnnData itself, with --layer raw.")
    names = distinct([IDENTIFIER, *map(str, cells.obs.columns)])
    obs = cells.obs.reset_index(allow_duplicates=True).set_axis(names, axis=1)
    notes: list[str] = []
    X, genes = genes_of(cells, layer or as_in_training(cells, fitted_layer, notes))
    return Annotated(X, distinct(genes), obs, genes, notes)


def read_annotated(
    source: "Path | AnnData",
    wanted: Collection[str],
    reading: Reading,
    fitted_layer: str | None = None,
) -> GeneCells:
    """All of it as a table. A gene keeps a name that `obs` has too only if it is `wanted`."""
    X, genes, obs, stored_names, notes = open_annotated(source, reading, fitted_layer)
    X = X.tocsc() if sparse.issparse(X) else X
    taken = {name for name in obs if name not in wanted}
    names = [f"{name} (gene)" if name in taken else name for name in genes]
    columns = [*(_Gene(X, j) for j in range(len(genes))), *(obs[name] for name in obs)]
    cells = cells_of_columns(obs.index, pd.Index([*names, *obs]), columns)
    return GeneCells(**vars(replace(cells, notes=notes)), genes=X, stored_names=stored_names)


@dataclass(frozen=True)
class _Gene(DeferredColumn):
    X: Matrix
    index: int

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        column = self.X[:, [self.index]]
        return np.asarray(column.toarray() if sparse.issparse(column) else column, float)[:, 0]

    def series(self) -> pd.Series:
        return pd.Series(np.asarray(self))
