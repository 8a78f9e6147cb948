"""Section 3.2: a learned distance finds the real columns of a table among 300 of noise.

The figures are the accuracy of five nearest neighbours, with each row held out once in five folds.
"""

from argparse import Namespace

import numpy as np
from sklearn import datasets
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import scale

import sparsewise as sw
from experiments.common import Row, estimate, show

TABLES, NOISE_COLUMNS = ("iris", "wine", "breast_cancer", "digits"), 300
METRICS = {
    "defaults": {},
    "the paper's loss": {"fit_threshold": False},
    "L1 alone": {"ldd": 0},
    "disjoint": {"disjoint": True},
}


def accuracy(X: np.ndarray, y: np.ndarray, n_folds: int, *steps: object) -> dict[str, float]:
    folds = StratifiedKFold(n_folds, shuffle=True, random_state=0)
    model = make_pipeline(*steps, KNeighborsClassifier())
    return estimate(cross_val_predict(model, X, y, cv=folds) == y)


def compare(name: str, quick: bool) -> Row:
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    noisy = np.hstack([scale(X), np.random.default_rng(0).normal(size=(len(y), NOISE_COLUMNS))])
    n_folds = 2 if quick else 5
    row = {"clean": accuracy(scale(X), y, n_folds), "noisy": accuracy(noisy, y, n_folds)}
    for variant in ["defaults"] if quick else METRICS:
        row[variant] = accuracy(noisy, y, n_folds, sw.NonoverlapMetric(**METRICS[variant]))
    clean, lost, learned = (row[column]["mean"] for column in ("clean", "noisy", "defaults"))
    return row | {"recovered": (learned - lost) / (clean - lost)}


def run(options: Namespace) -> dict:
    names = TABLES[:1] if options.quick else TABLES
    return show(
        "Accuracy of five nearest neighbours",
        {name: compare(name, options.quick) for name in names},
    )
