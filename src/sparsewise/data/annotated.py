"""AnnData objects, as a matrix and the genes' names. Asking whether X is one imports nothing."""

import warnings
from collections import Counter
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from sparsewise._checks import Matrix
from sparsewise.data.names import distinct, find_column, key, listed

if TYPE_CHECKING:
    from anndata import AnnData


def is_annotated(X: object) -> bool:
    """Also true of an AnnData's `raw`."""
    return hasattr(type(X), "var_names")


def layers_of(cells: "AnnData") -> list[str]:
    layers = [name for name in getattr(cells, "layers", ()) if name is not None]
    if getattr(cells, "raw", None) is not None:
        layers.append("raw")
    return layers


def as_in_training(cells: "AnnData", layer: str | None, notes: list[str]) -> str | None:
    """The layer that a model was fitted on, if new cells have it too."""
    if layer is None or layer in layers_of(cells):
        return layer
    notes.append(
        f"The model was fitted on the layer {layer!r}, which these cells lack, so it took their X. "
        "That must hold the same kind of values."
    )
    return None


def layer_of(cells: "AnnData", layer: str | None = None) -> tuple["AnnData", Matrix]:
    """What holds the matrix and its `var_names`, and the matrix as it is stored."""
    layers = layers_of(cells)
    if layer in layers:
        is_layer = layer in getattr(cells, "layers", ())
        return (cells, cells.layers[layer]) if is_layer else (cells.raw, cells.raw.X)
    others = f"The layers are {listed(layers, 12)}." if layers else "There are no layers."
    if layer not in (None, "X"):
        raise ValueError(f"--layer {layer!r} is not in the AnnData. {others}")
    try:
        stored = cells.X
    except KeyError:  # a backed file without one
        stored = None
    if stored is None:
        raise ValueError(f"The AnnData has no X. Choose a --layer, or set X to one. {others}")
    return cells, stored


def genes_of(cells: "AnnData", layer: str | None = None) -> tuple[Matrix, list[str]]:
    """The matrix in memory, uncopied if it is there, and its columns' names, which may repeat."""
    holder, X = layer_of(cells, layer)
    if hasattr(X, "__dask_graph__"):
        raise ValueError("The AnnData's matrix is Dask's; pass its to_memory().")
    if hasattr(X, "to_memory"):
        X = X.to_memory()
    if sparse.issparse(X):  # a view's own class would intercept writes
        X = sparse.csc_array(X) if X.format == "csc" else sparse.csr_array(X)
    else:
        X = np.asarray(X)
    if 0 in X.shape:
        raise ValueError(f"The AnnData has no {'genes' if X.shape[0] else 'cells'}.")
    return X, gene_names(holder)


def gene_names(cells: "AnnData") -> list[str]:
    return [str(name).strip() for name in cells.var_names]


def from_obs(X: object, **given: Any) -> list[Any]:
    """Each argument, or for an AnnData the column of `obs` that it names, in the cells' order."""
    return [_for_cells(X, values, role) for role, values in given.items()]


def _for_cells(X: "AnnData", given: Any, role: str) -> Any:
    import pandas as pd  # here, so that `l1_path` starts without it

    if not (is_annotated(X) and isinstance(given, str | pd.Series)):
        return given
    if isinstance(given, pd.Series):  # which AnnData too matches by the cells' names
        index = given.index
        cells = X.obs_names
        same = len(index) == len(cells) and cells.is_unique and cells.isin(index).all()
        return given.loc[cells] if same else given
    if not hasattr(X, "obs"):
        raise ValueError(f"An AnnData's raw has no obs to find {role} in. Give raw.to_adata().")
    return X.obs.iloc[:, find_column(list(map(str, X.obs.columns)), given, role)]


def places_of(names: Sequence[str], wanted: Sequence[str]) -> np.ndarray:
    """Where each wanted name is, or -1. Letter case counts only if it must."""
    exact = {name: j for j, name in enumerate(names)}
    taken = set(wanted)
    alike: dict[str, int] = {}
    if not taken <= exact.keys():
        for name in exact.keys() - taken:
            alike[key(name)] = -1 if key(name) in alike else exact[name]
    return np.array([exact[n] if n in exact else alike.get(key(n), -1) for n in wanted], int)


def repeats_in_doubt(
    names: Sequence[str], fitted: Sequence[str], needed: Collection[str]
) -> list[str]:
    """A note if a needed gene shares its name, and the order cannot settle which it is."""
    counts = Counter(names)
    places = places_of(distinct(names), fitted)
    wanted = (names[j] for gene, j in zip(fitted, places, strict=True) if j >= 0 and gene in needed)
    shared = [name for name in dict.fromkeys(wanted) if counts[name] > 1]
    if (np.diff(places[places >= 0]) > 0).all():
        known = Counter(names[j] for j in places[places >= 0])
        shared = [name for name in shared if known[name] < counts[name]]
    if not shared:
        return []
    return [
        f"Several genes are named {listed(shared)}, and they were told apart by their order, which "
        "may not be that of training. Give each gene a name of its own, in both."
    ]


def aligned(X: Matrix, names: Sequence[str], fitted: Sequence[str], needed: np.ndarray) -> Matrix:
    """X with the `fitted` columns in their order. One that is not `needed` may be absent."""
    numbered = distinct(names)
    if numbered == list(fitted):
        return X
    used = {fitted[j] for j in np.flatnonzero(needed).tolist()}
    for note in repeats_in_doubt(names, fitted, used):
        warnings.warn(note, stacklevel=2)
    places = places_of(numbered, fitted)
    if absent := [fitted[j] for j in np.flatnonzero(needed & (places < 0)).tolist()]:
        raise ValueError(
            f"The model needs {listed(absent)}, which X lacks. Its columns are {listed(names, 3)}: "
            "name them as in fit, or fit again on those that both have."
        )
    if places.min() >= 0:
        return X[:, places]
    found = np.flatnonzero(places >= 0)
    moves = np.ones(len(found), X.dtype), (places[found], found)
    return sparse.csr_array(X) @ sparse.csr_array(moves, shape=(len(names), len(fitted)))
