"""The alphas at which a curved path is solved, and the search between two for a model's size."""

from collections.abc import Callable
from itertools import pairwise
from typing import TypeVar

import numpy as np

GRID_POINTS = 100
LAST_BEFORE_ZERO = 1e-4  # of the first alpha
STEPS_PER_DECADE = 6  # at the least, because a warm start pays only from nearby
HALVINGS = 16  # after these, the variables enter together for any practical purpose

Model = TypeVar("Model")


def geometric_grid(first: float, end: float, count: int) -> np.ndarray:
    """So many alphas from `first` down to `end`, which may be 0."""
    if end >= first or count == 1:
        return np.array([first])
    if end > 0:
        return np.geomspace(first, end, count)
    return np.append(first * np.geomspace(1, LAST_BEFORE_ZERO, count - 1), 0.0)


def with_warm_starts(alphas: np.ndarray) -> np.ndarray:
    """The decreasing alphas, and steps across each long gap between them."""
    steps = [alphas]
    for high, low in pairwise(alphas.tolist()):
        low = low or min(LAST_BEFORE_ZERO * alphas[0], high)
        if (count := int(np.ceil(STEPS_PER_DECADE * np.log10(high / low)))) > 1:
            steps.append(np.geomspace(high, low, count + 1)[1:-1])
    return np.unique(np.concatenate(steps))[::-1].copy()


def largest_within(
    most: int,
    high: float,
    low: float,
    solve: Callable[[float], Model],
    size: Callable[[Model], int],
) -> tuple[float, Model] | None:
    """An alpha below `high` whose model has `most` variables, or as near from below as exists."""
    found = None
    for _ in range(HALVINGS):
        alpha = (high + low) / 2
        model = solve(alpha)
        if size(model) > most:
            low = alpha
            continue
        high = alpha
        found = (alpha, model)
        if size(model) == most:
            break
    return found
