"""The metric learner's time at ten times the rows, at its default settings."""

import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from sklearn.datasets import make_classification

import sparsewise as sw
from benchmarks.timing import duration, header, row

ROWS = 1000, 10_000, 100_000


def shifted(n: int) -> tuple[np.ndarray, np.ndarray]:
    """Four classes, each shifted in one of 50 Gaussian columns."""
    rng = np.random.default_rng(0)
    y = rng.integers(4, size=n)
    return rng.normal(size=(n, 50)) + 1.5 * np.eye(4, 50)[y], y


def clustered(n: int) -> tuple[np.ndarray, np.ndarray]:
    """Three classes of two clusters each, in 6 of 20 columns. The shape is the same for any n."""
    X, y = make_classification(max(ROWS), 20, n_informative=6, n_classes=3, random_state=0)
    return X[:n], y[:n]


PROBLEMS: dict[str, tuple[Callable, int]] = {
    "50 columns, 5 components": (shifted, 5),
    "20 columns, 20 components": (clustered, 20),
}


def run(data: Path) -> None:
    sw.NonoverlapMetric(2).fit(*shifted(100))  # compile
    header("Problem", "Rows", "Steps", "CPU time", "Growth")
    for name, (make, count) in PROBLEMS.items():
        before = None
        for n in ROWS:
            X, y = make(n)
            start = time.process_time()
            model = sw.NonoverlapMetric(count).fit(X, y)
            seconds = time.process_time() - start
            growth = f"{seconds / before:.1f}×" if before else ""
            row(name, f"{n:,}", model.n_iter_, duration(seconds), growth)
            before = seconds
