"""Values of a target that lie far from all the others, as a slip of the unit or the key gives."""

import numpy as np

from sparsewise._numbers import brief
from sparsewise.data.checks import as_weights
from sparsewise.data.names import counted
from sparsewise.outcomes.base import Caution
from sparsewise.path.pilot import median, robust_scale
from sparsewise.tables.table import Table

FEWEST_ROWS, FEWEST_VALUES, MOST_SHARE = 12, 5, 0.02
FAR = 7.0  # robust deviations
APART, DOMINANT = 2.5, 0.2  # and so many times as far as the next, or such a share of all variance
FAR_IN_LOGS = 6.0
ROWS_PER_SLIP, MOST_SLIPS = 100, 3  # any more are a tail, or a group of their own
MOST_NAMED = 3


def gross_outliers(y: np.ndarray, given_weights: np.ndarray | None) -> np.ndarray:
    """Their rows, the farthest first. The tail of a skewed target has none."""
    if len(y) < FEWEST_ROWS or len(np.unique(y)) < FEWEST_VALUES:
        return np.empty(0, int)
    weights = as_weights(given_weights, len(y))
    distances = _distances(y, weights)
    order = np.argsort(-distances)[: max(int(MOST_SHARE * len(y)), 1) + 1]
    sizes, squares = distances[order], weights * distances**2
    dominant = squares[order[:-1]].cumsum() > DOMINANT * squares.sum()
    dominant &= sizes[1:] <= FAR  # or else they only lead a long tail
    ends = np.flatnonzero((sizes[:-1] > FAR) & (dominant | (sizes[:-1] > APART * sizes[1:])))
    rows = order[: ends.max(initial=-1) + 1]
    if y.min() < 0:
        return rows
    logs = _deviations(np.arcsinh(y / np.median(y[y > 0])), weights)
    return rows[np.abs(logs[rows]) > FAR_IN_LOGS]


def lone_slips(y: np.ndarray, given_weights: np.ndarray | None) -> np.ndarray:
    """The outliers, if they are very few and the rest have a short tail. A long tail is data."""
    rows = gross_outliers(y, given_weights)
    if not 0 < len(rows) <= np.clip(len(y) // ROWS_PER_SLIP, 1, MOST_SLIPS):
        return rows[:0]
    distances = _distances(y, as_weights(given_weights, len(y)))
    return rows if np.delete(distances, rows).max() <= FAR else rows[:0]


def _distances(y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """A row of little weight may be a mean of few, and so lie far out."""
    trust = np.sqrt(np.minimum(weights / np.median(weights[weights > 0]), 1.0))
    return np.abs(_deviations(y, weights)) * trust


def outlier_warning(
    table: Table,
    target: str,
    y: np.ndarray,
    rows: np.ndarray,
    effect: str = "Under this loss it can hide real effects and make false ones.",
) -> list[Caution]:
    places = list(dict.fromkeys(f"{y[row]:.12g} on {table.place(row)}" for row in rows))
    if not places:
        return []
    named = ", ".join(places[:MOST_NAMED])
    if len(places) > MOST_NAMED:
        named += f" and {len(places) - MOST_NAMED} more"
    message = (
        f"{target!r} is {named}, far from the others, whose median is {brief(np.median(y), 6)}. "
        f"Check it for a slip. {effect}"
    )
    return [Caution("outlier", [target], message)]


def left_out(table: Table, slips: np.ndarray) -> list[Caution]:
    """The repair of leaving out these rows."""
    if not len(slips):
        return []
    found = []
    effect = "It was left out; if it is true, give the target as --use."
    for target, y in zip(table.targets, table.y.reshape(len(table.y), -1).T, strict=True):
        own = slips if table.y.ndim == 1 else slips[np.isin(slips, lone_slips(y, table.weights))]
        done = (
            f"We left out {counted(len(own), 'observation')} with an implausible value of {target}."
        )
        found += [
            each._replace(done=done) for each in outlier_warning(table, target, y, own, effect)
        ]
    return found


def _deviations(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return (values - median(values, weights)) / robust_scale(values, weights)
