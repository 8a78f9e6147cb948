"""Small fits that between them call every kernel, and so compile it."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy import sparse

import sparsewise as sw
from sparsewise.design.storage import LARGE


def _samples() -> Iterator[tuple[Any, Any]]:
    """A small table in each form of storage, since each needs kernels of its own."""
    rng = np.random.default_rng(0)
    X = rng.random((40, 300)).clip(0.5) - 0.5
    y = X[:, :3].sum(axis=1) + 0.1 * rng.random(40)
    for dtype in (np.float64, np.float32):
        yield from ((X.astype(dtype, order), y) for order in ("C", "F"))
    for index in (np.int32, np.int64):
        rows = sparse.csr_array(X)
        rows.indices, rows.indptr = rows.indices.astype(index), rows.indptr.astype(index)
        yield rows, y


def _lasso() -> None:
    for X, y in _samples():
        sw.l1_path(X, y)
    calls = np.random.default_rng(0).integers(0, 3, (256, LARGE // 256))
    for dtype in (np.int8, np.uint8):
        for order in ("C", "F"):
            sw.l1_path(calls.astype(dtype, order), calls[:, 0], max_features=1)
    sw.L1RegressorCV(prune=True, cv=2, random_state=0).fit(*next(_samples()))


def _piecewise() -> None:
    for X, y in _samples():
        for loss, response in (("huber", y), ("absolute", y), ("hinge", y > y.mean())):
            sw.l1_path(X, response, loss, max_features=10)
    # With so many rows, single points are cheaper than the whole path.
    X = np.random.default_rng(0).normal(size=(12_000, 3))
    for kind in (sw.losses.Huber(1.0), sw.losses.Absolute()):
        sw.L1Regressor(0.1, loss=kind).fit(X[:, 1:], X.sum(axis=1))
        # With some, a path watches only those near a knot.
        sw.l1_path(X[:1000, 1:], X[:1000].sum(axis=1), kind, alpha_min_ratio=0.5)


def _smooth() -> None:
    for X, y in _samples():
        for groups in (None, np.arange(X.shape[1]) // 2):
            classes = y > y.mean()
            sw.l1_path(X, classes, "logistic", alphas=5, alpha_min_ratio=0.2, feature_groups=groups)
    sw.l1_path(sparse.eye(100), np.arange(100), l1_ratio=0.5, alphas=5)  # a large, sparse model
    sw.l1_path(*next(_samples()), "ordinal", alphas=3, alpha_min_ratio=0.5)


def _survival() -> None:
    X, y = next(_samples())
    times = np.column_stack([y / 2, 1 + y, np.ones(len(y))])
    for outcome in (times, times[:, 1:]):
        sw.L1SurvivalCV(alphas=3, alpha_min_ratio=0.5, cv=2).fit(X, outcome)
    sw.l1_path(X, times, "cox", offset=-1e3 * y, alphas=1)  # extreme risks
    matched = np.column_stack([np.ones(len(y)), y > y.mean()])
    sw.l1_path(X, matched, sw.losses.Cox("exact"), alphas=3, alpha_min_ratio=0.5)


def _inference() -> None:
    sw.infer(*next(_samples()))


def _nonoverlap() -> None:
    for X, y in _samples():
        classes = y.argsort().argsort() % 3
        sw.NonoverlapClassifier(0.001, exclusive=0.1, max_iter=20).fit(X, classes)
        sw.NonoverlapMetric(2, alpha=0.01, max_iter=10).fit(X, classes)
        sw.NonoverlapDictionary(3, max_iter=5).fit_transform(X)
    for solver in ("cd", "admm"):
        model = sw.NonoverlapDictionary(3, alpha=0.01, ldd=0.1, exclusive=0.1, max_iter=50)
        model.set_params(solver=solver).fit(X)
    large = sparse.csr_array(np.random.default_rng(0).random((4000, 30)))
    sw.NonoverlapClassifier(0.003, ldd=0.0, max_iter=10).fit(large, np.arange(4000) % 10)


SOLVERS: dict[str, Callable[[], None]] = {
    "the lasso": _lasso,
    "robust and margin losses": _piecewise,
    "smooth losses and groups": _smooth,
    "survival models": _survival,
    "inference": _inference,
    "nonoverlap models": _nonoverlap,
}
