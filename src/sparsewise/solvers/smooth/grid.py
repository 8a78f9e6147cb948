"""The alphas at which a curved path is solved."""

from itertools import pairwise

import numpy as np

GRID_POINTS = 100
LAST_BEFORE_ZERO = 1e-4  # of the first alpha
STEPS_PER_DECADE = 6  # at the least, because a warm start pays only from nearby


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
