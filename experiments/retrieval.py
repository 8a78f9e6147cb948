"""The tuned metric on real data, beside no learning, NCA and shrunk linear discriminants.

The figure is the share of a held-out row's ten nearest training rows that are of its class. Each
peer is fitted to the columns as they are and standardized, and its better mean is shown.
"""

import time
import warnings
from argparse import Namespace

import numpy as np
from scipy import sparse
from sklearn.base import TransformerMixin, clone
from sklearn.datasets import load_digits
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.neighbors import NearestNeighbors, NeighborhoodComponentsAnalysis
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import sparsewise as sw
from experiments.common import Row, data_file, estimate, show

TRAINING_ROWS, TEST_ROWS, COLUMNS = 800, 1500, 500
SEEDS = range(20, 24)  # the defaults were chosen on other splits
PEERS = {
    "no learning": FunctionTransformer(),
    "NCA": NeighborhoodComponentsAnalysis(20),
    "shrunk LDA": LinearDiscriminantAnalysis(solver="eigen", shrinkage=0.5),
}
Labelled = tuple[np.ndarray, np.ndarray]


def cells(options: Namespace, labels: str) -> Labelled:
    """The most variable genes, as logarithms of counts per 10,000."""
    data = np.load(data_file(options, "zeisel_cells.npz"))
    y = data[labels]
    counts = data["X"][y >= 0].astype(float)
    X = np.log1p(1e4 * counts / counts.sum(axis=1, keepdims=True))
    return X[:, np.argsort(-X.var(axis=0))[:COLUMNS]], y[y >= 0]


def stories(options: Namespace) -> Labelled:
    file = data_file(options, "reuters_r8.npz")
    counts = sparse.load_npz(file).astype(float)[:, :COLUMNS]
    return TfidfTransformer().fit_transform(counts).toarray(), np.load(file)["y"]


def pictures(options: Namespace) -> Labelled:
    """Reduced to 8 x 8 pixels."""
    data = np.load(data_file(options, "cifar10_subset.npz"))
    return data["X"].reshape(-1, 8, 4, 8, 4, 3).mean(axis=(2, 4)).reshape(-1, 192), data["y"]


def precision(model: TransformerMixin, X: np.ndarray, y: np.ndarray, seed: int, rows: int) -> float:
    order = np.random.default_rng(seed).permutation(len(y))
    train, test = order[:rows], order[rows : rows + TEST_ROWS]
    finder = NearestNeighbors(n_neighbors=10).fit(model.fit(X[train], y[train]).transform(X[train]))
    return float(np.mean(y[train][finder.kneighbors(model.transform(X[test]))[1]] == y[test, None]))


def compare(X: np.ndarray, y: np.ndarray, seeds: range, rows: int) -> Row:
    row: Row = {}
    for name, peer in PEERS.items():
        with warnings.catch_warnings(action="ignore"):  # of classes with one row
            forms = clone(peer), make_pipeline(StandardScaler(), clone(peer))
            found = [[precision(form, X, y, seed, rows) for seed in seeds] for form in forms]
        row[name] = estimate(max(found, key=np.mean))
    model = sw.NonoverlapMetric()
    scores = []
    columns = []
    start = time.process_time()
    for seed in seeds:
        scores.append(precision(model, X, y, seed, rows))
        columns.append(int(model.support_.any(axis=0).sum()))
    seconds = (time.process_time() - start) / len(seeds)
    used = f"{max(columns)} of {X.shape[1]}"
    return row | {"ours": estimate(scores), "most columns": used, "CPU seconds": seconds}


def run(options: Namespace) -> dict:
    digits = load_digits(return_X_y=True)
    if options.quick:
        return show("Precision at 10", {"digits": compare(*digits, range(2), 100)})
    tables = {
        "digits": digits,
        "Zeisel's subclasses": cells(options, "subclass"),
        "R8": stories(options),
        "Zeisel's classes": cells(options, "y"),
        "CIFAR-10": pictures(options),
    }
    rows = {name: compare(*table, SEEDS, TRAINING_ROWS) for name, table in tables.items()}
    return show("Precision at 10", rows)
