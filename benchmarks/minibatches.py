"""A hundred atoms for 100,000 image patches, in minibatches, beside scikit-learn's."""

import time
import tracemalloc
import warnings
from pathlib import Path

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.decomposition import MiniBatchDictionaryLearning, sparse_encode

import sparsewise as sw
from benchmarks.timing import duration, header, row
from experiments.dictionary_defaults import patches

ATOMS, CODE_ALPHA, ROWS = 100, 0.05, 100_000


def quality(X: np.ndarray, W: np.ndarray) -> tuple[float, float]:
    """The objective and R² on new rows, with the same independent solver for everyone's codes."""
    codes = sparse_encode(X, W, algorithm="lasso_cd", alpha=CODE_ALPHA)
    squares = np.sum((X - codes @ W) ** 2)
    return (squares / 2 + CODE_ALPHA * np.abs(codes).sum()) / len(X), 1 - squares / np.sum(X**2)


def peak_bytes(model: BaseEstimator, X: np.ndarray) -> int:
    tracemalloc.start()
    clone(model).fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def run(data: Path) -> None:
    if not (file := data / "cifar10_subset.npz").exists():
        print(f"Left out: it needs {file.name} in {data}.")
        return
    images = np.load(file)["X"]
    X, new = patches(images[:4000], ROWS), patches(images[4000:], 2000)
    ours = sw.NonoverlapDictionary(ATOMS, code_alpha=CODE_ALPHA, batch_size=512)
    peer = MiniBatchDictionaryLearning(ATOMS, alpha=CODE_ALPHA, random_state=0)
    models = {
        "sparsewise, `alpha=0, exclusive=0`": clone(ours).set_params(alpha=0, exclusive=0),
        "sparsewise, default strengths": ours,
        "`MiniBatchDictionaryLearning`": peer,
        'with `fit_algorithm="cd"`': clone(peer).set_params(fit_algorithm="cd"),
    }
    sw.NonoverlapDictionary(3, batch_size=512).fit(X[:3000])  # compile
    header("Solver", "CPU time", "Held-out objective", "Held-out R²")
    for name, model in models.items():
        with warnings.catch_warnings(action="ignore"):  # the objective is the judge
            start = time.process_time()
            model.fit(X)
            seconds = time.process_time() - start
            objective, explained = quality(new, model.components_)
        row(name, duration(seconds), f"{objective:.4f}", f"{explained:.3f}")
    for count in (ROWS // 10, ROWS):
        print(f"\nBeside X, {count:,} rows take {peak_bytes(ours, X[:count]) / 1e6:.1f} MB.")
