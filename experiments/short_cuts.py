"""Does the choice of alpha suffer when a large search ends early, and solves its folds coarsely?

Each table is tuned by default, and again without the short cuts. Both models then score new rows.
"""

from argparse import Namespace
from typing import Any
from unittest.mock import patch

import numpy as np
from sklearn.base import clone

import sparsewise as sw
from experiments.common import Row, estimate, show
from sparsewise.data.dataset import Dataset
from sparsewise.losses.catalogue import implementation
from sparsewise.selection import path_search

NEW_ROWS = 2000
TRUTHS = ("few strong", "many weak", "none", "pairs that cancel", "mixed units")
MODELS = {
    "logistic": sw.L1ClassifierCV(),
    "poisson": sw.L1RegressorCV(loss="poisson"),
    "cox": sw.L1SurvivalCV(),
    "squared": sw.L1RegressorCV(),
}
# The loss, rows and columns.
TABLES = [
    *((loss, 200, 400) for loss in ("logistic", "poisson", "cox")),
    *((loss, 1000, 60) for loss in ("logistic", "poisson", "cox")),
    ("squared", 600, 400),
]


def draw(
    rng: np.random.Generator, truth: str, loss: str, n: int, p: int
) -> tuple[np.ndarray, np.ndarray]:
    X = rng.normal(size=(n, p))
    count = {"many weak": 60, "none": 0}.get(truth, 4)
    signal = X[:, :count].sum(axis=1) / np.sqrt(count or 1)
    if truth == "pairs that cancel":  # which enter late
        X[:, :4] = X[:, 4:8] + [0.3, 0.1, 0.03, 0.03] * X[:, :4]
    if truth == "mixed units":
        X[:, :2] *= 0.1
    if loss == "cox":
        times, ends = rng.exponential(np.exp(-signal)), rng.exponential(2.0, n)
        return X, np.column_stack([np.minimum(times, ends), times <= ends])
    if loss == "logistic":
        return X, np.where(1.5 * signal + rng.logistic(size=n) > 0, 1.0, -1.0)
    return X, rng.poisson(np.exp(0.7 * signal)) if loss == "poisson" else rng.normal(signal)


def trial(seed: int, truth: str, loss: str, n: int, p: int) -> tuple[bool, bool, float]:
    """Whether it ended early, whether it chose another alpha, and the loss that this added."""
    model = MODELS[loss]
    X, y = draw(np.random.default_rng(seed), truth, loss, n + NEW_ROWS, p)
    quick = clone(model).fit(X[:n], y[:n])
    with patch.object(path_search, "LARGE", np.inf):
        whole = clone(model).fit(X[:n], y[:n])
    new = Dataset(None, y[n:], np.full(NEW_ROWS, 1 / NEW_ROWS))
    predictors = np.column_stack([X[n:] @ m.coef_.ravel() + m.intercept_ for m in (quick, whole)])
    ours, theirs = implementation(loss).mean_loss(new, predictors[None])
    early = quick.path_.alphas[-1] > 1.01 * whole.path_.alphas[-1]
    # The lasso's candidates are its knots, thinned, and so never quite the same.
    return early, abs(np.log(quick.alpha_ / whole.alpha_)) > 0.1, 100 * (ours / theirs - 1)


def summary(trials: list[tuple[bool, bool, float]]) -> Row:
    early, moved, added = np.transpose(trials)
    return {
        "tables": len(trials),
        "ended early": int(early.sum()),
        "alpha moved over 10%": int(moved.sum()),
        "added loss, %": estimate(added),
        "worst, %": float(added.max()),
    }


def run(options: Namespace) -> dict[str, Any]:
    truths, tables, seeds = (TRUTHS[:1], TABLES[:4:3], 1) if options.quick else (TRUTHS, TABLES, 10)
    found = {
        truth: [trial(seed, truth, *table) for table in tables for seed in range(seeds)]
        for truth in truths
    }
    found["all"] = [each for trials in found.values() for each in trials]
    return show("The default against the whole search", {k: summary(v) for k, v in found.items()})
