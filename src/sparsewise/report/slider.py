"""The models that the report's slider runs through, packed for the page."""

from base64 import b64encode
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from sparsewise._text import visible
from sparsewise.plot.canvas import COLOURS
from sparsewise.report.listing import Listing

# What a page may spend on models, counted in coefficients, each of which takes 5.3 bytes.
BUDGET = 400_000
MODEL_COST = 10  # its alpha, intercept and number


class Models(NamedTuple):
    """From the strongest penalty to the weakest, in the table's units."""

    alphas: np.ndarray
    coefs: sparse.csr_array  # (models, responses * variables)
    intercepts: np.ndarray  # (models, responses)
    chosen: int
    exact: bool  # whether all that lies between two neighbours is a solution too


class Label(NamedTuple):
    """What the page needs to know of a column of `coefs`."""

    response: int
    name: str
    scale: float  # the variable's standard deviation
    rows: int | None  # of a level
    step: float  # between a level's two values


class Slider(NamedTuple):
    table: Listing  # with no rows, which the page's script writes
    data: dict[str, Any]


def pack(models: Models, label: Callable[[int], Label]) -> dict[str, Any]:
    """The models that the budget allows, which always include the chosen one.

    `numbers` holds each one's place among them all, so that the page can tell where some were
    left out. A term's values are stored as runs of consecutive models.
    """
    numbers = _affordable(np.diff(models.coefs.indptr) + MODEL_COST, BUDGET, models.chosen)
    coefs = sparse.csc_array(models.coefs[numbers])
    coefs.eliminate_zeros()
    coefs.sort_indices()
    terms, scaled = [], [np.empty(0)]
    for j in np.flatnonzero(np.diff(coefs.indptr)).tolist():
        own, about = slice(*coefs.indptr[j : j + 2]), label(j)
        # As shares of the peak, because single precision has too little range for some units.
        peak = float(np.abs(coefs.data[own]).max())
        scaled.append(coefs.data[own] / peak)
        stored = {"name": visible(about.name), "peak": peak, "runs": _runs(coefs.indices[own])}
        terms.append(about._asdict() | stored)
    return {
        "exact": models.exact,
        "chosen": int(np.searchsorted(numbers, models.chosen)),
        "numbers": numbers.tolist(),
        "alphas": models.alphas[numbers].tolist(),
        "intercepts": models.intercepts[numbers].T.tolist(),
        "terms": terms,
        "values": b64encode(np.concatenate(scaled).astype("<f4").tobytes()).decode(),
        "colours": COLOURS,
    }


def _affordable(costs: np.ndarray, budget: int, focus: int) -> np.ndarray:
    """Every model if possible; or else the first ones, those near `focus`, and every k-th."""
    every = np.arange(len(costs))
    if costs.sum() <= budget:
        return every
    nearest = np.argsort(np.abs(every - focus), kind="stable")
    close = [order[np.cumsum(costs[order]) <= budget / 3] for order in (every, nearest)]
    spread = every[:: int(np.ceil(3 * costs.sum() / budget))]
    return np.unique(np.concatenate([*close, spread, [focus, every[-1]]]))


def _runs(places: np.ndarray) -> list[list[int]]:
    """The first place and the length of each unbroken run."""
    runs = np.split(places, np.flatnonzero(np.diff(places) > 1) + 1)
    return [[int(run[0]), len(run)] for run in runs]
