"""Time and memory of `infer` at ten times the rows and ten times the levels, and on wide tables."""

import time
import tracemalloc
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

import sparsewise as sw
from benchmarks.timing import duration, header, row

SHAPES = [(10_000, 100), (100_000, 100), (10_000, 1000), (100_000, 1000), (100_000, 10_000)]


def tables(data: Path) -> Iterator[tuple[str, object, np.ndarray]]:
    for rows, levels in SHAPES:
        rng = np.random.default_rng(0)
        frame = pd.DataFrame(rng.normal(size=(rows, 3)), columns=["a", "b", "c"])
        frame["town"] = pd.Categorical(rng.integers(levels, size=rows))
        name = f"{rows:,} rows, {levels:,} levels"
        yield name, frame, frame.a + rng.normal(size=rows)
        if levels == 1000:
            yield f"{name}, uneven noise", frame, frame.a + frame.b * rng.normal(size=rows)
            yield f"{name}, two classes", frame, frame.a + rng.logistic(size=rows) > 0
    genes = np.random.default_rng(0).normal(size=(501, 20_000))
    yield "500 × 20,000, dense", genes[1:], genes[1:, :10].sum(axis=1) / 2 + genes[0, :500]
    if (file := data / "dexter.npz").exists():
        yield "Dexter, 600 × 20,000", sparse.load_npz(file).astype(float), np.load(file)["y"]


def run(data: Path) -> None:
    header("Table", "CPU time", "Peak memory, MB")
    sw.infer(*next(tables(data))[1:])  # loading the compiler takes memory of its own
    for name, X, y in tables(data):
        with warnings.catch_warnings(action="ignore"):
            tracemalloc.start()  # this run also compiles
            sw.infer(X, y)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            start = time.process_time()
            sw.infer(X, y)
        row(name, duration(time.process_time() - start), f"{peak / 1e6:.0f}")
