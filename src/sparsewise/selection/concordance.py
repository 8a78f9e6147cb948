"""Harrell's concordance, in n log n steps."""

import numpy as np

from sparsewise._jit import kernel, part
from sparsewise.data.dataset import Dataset


def concordance(data: Dataset, predictors: np.ndarray) -> np.ndarray:
    """For (rows, models) log hazards: the share of pairs in which the riskier row fails first.

    A pair is an event and a row of its stratum that is known to outlast it. It counts by the
    product of its weights, and by half if its hazards tie. Without any pair the result is NaN.
    """
    y, count = data.y, len(data.y)
    rows, times, events = np.arange(count), y[:, -2], y[:, -1] > 0
    # Going back in time, a row leaves at its start. At one time, those that leave go first, then
    # the censored join, then events are compared, and then those join too.
    steps = [(rows[~events], times[~events], 1), (rows[events], times[events], 2)]
    steps += [(rows[events], times[events], 3)]
    if y.shape[1] == 3 or data.strata is not None:
        steps += [(rows, y[:, 0] if y.shape[1] == 3 else np.full(count, -np.inf), 0)]
    rows, times = (np.concatenate([step[k] for step in steps]) for k in (0, 1))
    actions = np.concatenate([np.full(len(step[0]), step[2]) for step in steps])
    order = np.lexsort((actions, -times, 0 * rows if data.strata is None else data.strata[rows]))
    rows, actions, weights = rows[order], actions[order], data.weights / data.weights.max()
    by_model = np.ascontiguousarray(predictors.T)
    order = by_model.argsort(axis=1)
    rises = np.diff(np.take_along_axis(by_model, order, axis=1), axis=1) != 0
    ranks = np.zeros(by_model.shape, np.intp)
    np.put_along_axis(ranks, order[:, 1:], rises.cumsum(axis=1), axis=1)
    return np.array([_count_pairs(rows, actions, each, weights) for each in ranks])


@kernel
def _count_pairs(
    rows: np.ndarray, actions: np.ndarray, ranks: np.ndarray, weights: np.ndarray
) -> float:
    """A Fenwick tree holds the weight at risk under each rank."""
    tree, concordant, pairs, at_risk = np.zeros(len(ranks) + 1), 0.0, 0.0, 0
    for step in range(len(rows)):
        rank, weight = ranks[rows[step]], weights[rows[step]]
        if actions[step] != 2:
            sign, node = 1 if actions[step] else -1, rank + 1
            at_risk += sign * (weight > 0)
            while node < len(tree):
                tree[node] += sign * weight
                node += node & -node
        elif at_risk:
            concordant += weight * (_below(tree, rank) + _below(tree, rank + 1)) / 2
            pairs += weight * _below(tree, len(ranks))
    return concordant / pairs if pairs else np.nan


@part
def _below(tree: np.ndarray, rank: int) -> float:
    total = 0.0
    while rank:
        total += tree[rank]
        rank &= rank - 1
    return total
