"""Build and run the Dask graph of one pass over the partitions."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import dask
import distributed
from dask.base import get_scheduler
from dask.callbacks import Callback
from dask.delayed import Delayed

from sparsewise._progress import progress_bar

FAN_IN = 4


class Reduction(NamedTuple):
    """A delayed result, and the task for each partition that leads to it."""

    result: Delayed
    leaves: Sequence[Delayed]


def reduction(combine: Callable[..., object], leaves: Sequence[Delayed]) -> Reduction:
    """Combine in a tree of fixed shape, so that no bit depends on which worker did what."""
    level = leaves
    merge = dask.delayed(combine)
    while len(level) > 1:
        level = [merge(*level[k : k + FAN_IN]) for k in range(0, len(level), FAN_IN)]
    return Reduction(level[0], leaves)


def run(reductions: Sequence[Reduction], label: str) -> Sequence[Any]:
    """Compute the results together, so that each partition is read once for all of them."""
    results = [each.result for each in reductions]
    leaves = reductions[0].leaves
    client = getattr(get_scheduler(), "__self__", None)
    with progress_bar(None, label, total=len(leaves), unit=" partitions") as bar:
        if bar.disable:
            return dask.compute(*results)
        if isinstance(client, distributed.Client):
            return _watch(client, results, leaves, bar.update)
        keys = {leaf.key for leaf in leaves}
        with Callback(posttask=lambda key, *_: bar.update(key in keys)):
            return dask.compute(*results)


def _watch(
    client: distributed.Client,
    results: list[Delayed],
    leaves: Sequence[Delayed],
    tick: Callable[[], object],
) -> list[Any]:
    # Waiting on the leaves themselves would keep every partition's moments in memory.
    futures = client.compute(results + [dask.delayed(id)(leaf) for leaf in leaves])
    try:
        for marker in distributed.as_completed(futures[len(results) :]):
            marker.result()
            marker.release()
            tick()
        return client.gather(futures[: len(results)])
    finally:
        client.cancel(futures)
