"""Time and memory of the piecewise paths at ten times the columns and ten times the rows."""

from functools import partial
from pathlib import Path

import sparsewise as sw
from benchmarks import problems
from benchmarks.scaling import peak_memory, size
from benchmarks.timing import best_time, duration, header, row
from sparsewise.losses.catalogue import implementation

SHAPES = [((200, 2000), (200, 20000)), ((2000, 100), (20000, 100))]


def run(data: Path) -> None:
    header(
        "Loss",
        "Shape",
        "Vertices",
        "Time",
        "Growth",
        "Growth of n²p",
        "Working memory, MB",
        "Bytes per vertex",
    )
    for loss in (sw.losses.Huber(1.0), sw.losses.Absolute(), sw.losses.Hinge()):
        for shapes in SHAPES:
            first = None
            for n, p in shapes:
                X, y = problems.correlated(n, p)
                y = problems.as_classes(y) if implementation(loss).for_classes else y
                solve = partial(sw.l1_path, X, y, loss, alpha_min_ratio=0.01)
                peak, path = peak_memory(solve)
                seconds, count = best_time(solve, budget=1.0)[0], len(path.alphas)
                growth = f"{seconds / first[0]:.1f}×|{n * n * p / first[1]:.0f}×" if first else "|"
                first = seconds, n * n * p
                stored = size(path.coefs) + path._crossings.nbytes + 4 * path.alphas.nbytes
                cells = f"{n} × {p}", count, duration(seconds), *growth.split("|")
                row(f"`{loss}`", *cells, f"{peak / 1e6:.0f}", stored // count)
