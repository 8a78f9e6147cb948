"""A path as the data behind the report's slider."""

from base64 import b64encode
from typing import Any

import numpy as np
from scipy import sparse

from sparsewise._text import visible
from sparsewise.path.result import Path
from sparsewise.plot.canvas import COLOURS
from sparsewise.plot.paths import mixture_at, ranked

# What a page may spend on paths, counted in coefficients, each of which takes 5.3 bytes.
BUDGET = 400_000
VERTEX_COST = 10  # its alpha, intercept and number


def alpha_for_size(path: Path, size: int) -> float:
    """The first alpha at which the path has this many variables, or else its last."""
    enough = np.diff(path.coefs.indptr) >= size
    return float(path.alphas[enough.argmax() if enough.any() else -1])


def pack(
    path: Path, chosen: float, names: list[str], scales: np.ndarray, unit: float, budget: int
) -> dict:
    """The vertices that `budget` allows, and among them the point at the `chosen` alpha.

    Coefficients and intercepts are multiplied by `unit`.

    `numbers` holds each one's place on the whole path, so that the page can tell where vertices
    were left out. A variable's values are stored as runs of consecutive vertices.
    """
    chosen = max(chosen, float(path.alphas[-1]))
    numbers, alphas, intercepts, coefs = _vertices(path, chosen, budget)
    coefs = sparse.csc_array(coefs)
    coefs.eliminate_zeros()
    coefs.sort_indices()
    order = ranked(path, path.coefs @ sparse.diags_array(np.where(scales, scales, 1.0)), chosen)
    order = order[np.diff(coefs.indptr)[order] > 0]
    columns = [slice(*coefs.indptr[j : j + 2]) for j in order]
    peaks = [float(np.abs(coefs.data[column]).max()) for column in columns]
    # As shares of the peak, because single precision has too little range for some units.
    scaled = [coefs.data[column] / peak for column, peak in zip(columns, peaks, strict=True)]
    return {
        "exact": bool(path.exact),
        "count": len(path.alphas),
        "start": int(np.searchsorted(-alphas, -chosen)),
        "numbers": numbers.tolist(),
        "alphas": alphas.tolist(),
        "intercepts": (unit * intercepts).tolist(),
        "names": [visible(names[j]) for j in order],
        "scales": scales[order].tolist(),
        "peaks": [unit * peak for peak in peaks],
        "runs": [_runs(coefs.indices[column]) for column in columns],
        "values": b64encode(np.concatenate([[], *scaled]).astype("<f4").tobytes()).decode(),
        "colours": COLOURS,
    }


def _vertices(path: Path, chosen: float, budget: int) -> tuple[Any, ...]:
    """The numbers, alphas, intercepts and coefficients of the vertices that the page holds."""
    number = float((mixture_at(path, chosen) @ np.arange(len(path.alphas)))[0])
    kept = _affordable(np.diff(path.coefs.indptr) + VERTEX_COST, budget, round(number))
    parts = kept, path.alphas[kept], path.intercepts[kept]
    if chosen in path.alphas[kept] and number in kept:
        return *parts, path.coefs[kept]
    (coef, intercept), place = path.at(chosen), int(np.searchsorted(kept, number))
    values = number, chosen, intercept
    joined = [np.insert(a.astype(float), place, v) for a, v in zip(parts, values, strict=True)]
    blocks = [path.coefs[kept[:place]], sparse.csr_array(coef[None]), path.coefs[kept[place:]]]
    return *joined, sparse.vstack(blocks)


def _affordable(costs: np.ndarray, budget: int, focus: int) -> np.ndarray:
    """Every vertex if possible; or else the first ones, those near `focus`, and every k-th."""
    every = np.arange(len(costs))
    if costs.sum() <= budget:
        return every
    nearest = np.argsort(np.abs(every - focus), kind="stable")
    close = [order[np.cumsum(costs[order]) <= budget / 3] for order in (every, nearest)]
    spread = every[:: int(np.ceil(3 * costs.sum() / budget))]
    return np.unique(np.concatenate([*close, spread, every[-1:]]))


def _runs(vertices: np.ndarray) -> list[list[int]]:
    """The first vertex and the length of each unbroken run."""
    runs = np.split(vertices, np.flatnonzero(np.diff(vertices) > 1) + 1)
    return [[int(run[0]), len(run)] for run in runs]
