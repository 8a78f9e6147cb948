"""Find a model of a given size between two points of a grid."""

from collections.abc import Callable
from typing import TypeVar

Model = TypeVar("Model")
HALVINGS = 16  # after these, the variables enter together for any practical purpose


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
        high, found = alpha, (alpha, model)
        if size(model) == most:
            break
    return found
