"""Time a call, and print tables."""

import math
import os
import shutil
import statistics
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from subprocess import TimeoutExpired
from typing import Any, NamedTuple

RSCRIPT = shutil.which(os.environ.get("RSCRIPT", "Rscript"))


GRID_GAP = 1e-6  # what a peer's grid must reach at every point, as a share of the null objective


class Timing(NamedTuple):
    seconds: float
    gap: float


def loosest(
    run: Callable[[float], Timing], tolerances: Iterable[float], goal: float = GRID_GAP
) -> Timing:
    """The timing at the first tolerance that reaches the goal, or else at the last that ends."""
    timing = Timing(math.inf, math.inf)
    with suppress(TimeoutExpired):
        for tolerance in tolerances:
            if (timing := run(tolerance)).gap <= goal:
                break
    return timing


def versus(peer: Timing | None, ours: Timing) -> str:
    if peer is None:
        return ""
    if peer.seconds == math.inf:
        return "stopped"
    return f"{duration(peer.seconds)}, **{peer.seconds / ours.seconds:.3g}×**, {peer.gap:.0e}"


def best_time(run: Callable[[], Any], budget: float = 2.0) -> tuple[float, Any]:
    """The least time of up to 50 runs within the budget, and the last result.

    The least is the figure that other work on the machine upsets least.
    """
    times: list[float] = []
    while sum(times) < budget and len(times) < 50:
        start = time.perf_counter()
        result = run()
        times.append(time.perf_counter() - start)
    return min(times), result


def cpu_time(run: Callable[[], Any]) -> tuple[float, Any]:
    """The median of three batches of at least 0.2 s, or of fewer once they have taken 4 s."""
    times: list[float] = []
    while len(times) < 3 and sum(times) < 4:
        start, count = time.process_time(), 0
        while (spent := time.process_time() - start) < 0.2:
            result, count = run(), count + 1
        times.append(spent / count)
    return statistics.median(times), result


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def header(*cells: str) -> None:
    row(*cells)
    row(*["---"] * len(cells))


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
