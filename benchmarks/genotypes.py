"""A tuned lasso on 4,000 × 50,000 genotypes, as bytes and as float64."""

import time
import tracemalloc
from pathlib import Path

import numpy as np

import sparsewise as sw
from benchmarks import problems
from benchmarks.timing import duration, header, row


def run(data: Path) -> None:
    calls = np.empty((4000, 50_000), np.int8, order="F")
    y = problems.genotypes(calls)
    header("X", "Tuned fit and prediction", "Extra memory, over X", "Variables")
    coefs = []
    for dtype in (np.int8, np.float64):
        X = calls.astype(dtype, copy=False)
        sw.L1RegressorCV(cv=2, max_features=50).fit(X[:, :2000], y)  # compile
        tracemalloc.start()
        start = time.process_time()
        model = sw.L1RegressorCV().fit(X, y)
        model.predict(X)
        seconds, peak = time.process_time() - start, tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        row(X.dtype, duration(seconds), f"{peak / X.nbytes:.2f}", model.support_.sum())
        coefs.append(model.coef_)
    print(f"\nThe coefficients differ by at most {np.abs(coefs[0] - coefs[1]).max():.0e}.")
