import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from sklearn import __version__ as sklearn_version
from sklearn import datasets
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression

from sparsewise import NonoverlapClassifier
from sparsewise.solvers.nonoverlap import descent
from tests.nonoverlap.oracle import draw, violation

KINDS = {
    "plain": lambda X, y: (X, y),
    "wide": lambda X, y: (X[:10], y[:10]),
    "duplicate columns": lambda X, y: (np.hstack([X, X, -X]), y),
    "constant columns": lambda X, y: (np.hstack([X, np.full((len(y), 2), 0.1)]), y),
    "binary": lambda X, y: (X > 0.5, y),
    "separable": lambda X, y: (X, X[:, :3].argmax(axis=1)),
    "two classes": lambda X, y: (X, y == 0),
    "more classes than columns": lambda X, y: (X[:, :2], y),
    "fewer usable columns than classes": lambda X, y: (X * (np.arange(12) < 2), y),
    "mixed units": lambda X, y: (X * np.logspace(-3, 3, 12) + 100, y),
    "a class of one": lambda X, y: (X, np.append(9, y[1:])),
}


@pytest.mark.parametrize("ldd", [0, 1e-3, 0.3])
@pytest.mark.parametrize("kind", KINDS)
def test_reaches_a_stationary_point(kind, ldd):
    for seed, alpha in enumerate([0.1, 0.01, 0.002]):
        X, y = KINDS[kind](*draw(seed, n_classes=4))
        assert violation(NonoverlapClassifier(alpha, ldd=ldd).fit(X, y), X, y) < 2e-4


@pytest.mark.parametrize("newton", [True, False])
@pytest.mark.parametrize("ldd", [0, 0.01])
@pytest.mark.parametrize("kind", KINDS)
def test_exclusive_and_disjoint_reach_a_stationary_point(kind, ldd, newton, monkeypatch):
    if not newton:
        monkeypatch.setattr(descent, "LARGEST_HESSIAN", -1)
    for seed, options in enumerate([{"exclusive": 0.005}, {"exclusive": 1e3}, {"disjoint": True}]):
        X, y = KINDS[kind](*draw(seed, n_classes=4))
        model = NonoverlapClassifier(0.02, ldd=ldd, standardize=not newton, **options).fit(X, y)
        assert violation(model, X, y) < 2e-4
        assert not model.disjoint or model.overlap_ == 0


def test_a_stronger_exclusive_term_shares_less():
    X, y = draw(0, n_rows=200, n_classes=4)
    fits = [NonoverlapClassifier(0.003, ldd=0, exclusive=e).fit(X, y) for e in (0, 0.02, 10)]
    assert fits[0].overlap_ > fits[1].overlap_ > fits[2].overlap_ == 0


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("newton", [True, False])
@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_options_with_either_kind_of_step(form, newton, standardize, fit_intercept, monkeypatch):
    if not newton:
        monkeypatch.setattr(descent, "LARGEST_HESSIAN", -1)
    X, y = draw(3)
    X, weights = np.maximum(X, 0) * np.arange(1, 13), np.random.default_rng(0).random(len(y))
    options = {"standardize": standardize, "fit_intercept": fit_intercept, "tol": 1e-8}
    model = NonoverlapClassifier(0.02, ldd=0.05, l2=0.1, **options).fit(form(X), y, weights)
    assert violation(model, X, y, weights) < 2e-8
    assert fit_intercept == model.intercept_.any()


@pytest.mark.parametrize("ldd", [0, 0.01])
@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "digits"])
def test_converges_on_unscaled_tables(name, ldd):
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    assert violation(NonoverlapClassifier(ldd=ldd).fit(X, y), X, y) < 2e-4


def test_converges_on_genes(shared_file):
    with np.load(shared_file("khan_srbct.npz")) as data:
        X, y = data["X"], data["y"]
    assert violation(NonoverlapClassifier().fit(X, y), X, y) < 2e-4


def test_converges_on_text(shared_file):
    file = shared_file("20newsgroups.npz")
    with np.load(file) as data:
        y = data["y"][::4]
    X = TfidfTransformer().fit_transform(sparse.load_npz(file)[::4, :1000].astype(float))
    assert violation(NonoverlapClassifier(1e-3, ldd=1e-3).fit(X, y), X, y) < 2e-4


@pytest.mark.parametrize("l2", [0, 0.05])
def test_without_ldd_it_is_scikit_learns_model(l2):
    X, y = draw(0)
    strength = 0.02 + l2
    old = {"penalty": "elasticnet"} if sklearn_version[:4] in {"1.6.", "1.7."} else {}
    options = {"solver": "saga", "tol": 1e-10, "max_iter": 100_000, "random_state": 0, **old}
    peer = LogisticRegression(C=1 / (len(y) * strength), l1_ratio=0.02 / strength, **options)
    model = NonoverlapClassifier(0.02, ldd=0, l2=l2, tol=1e-8).fit(X, y)
    np.testing.assert_allclose(model.coef_, peer.fit(X, y).coef_, atol=1e-6)
    np.testing.assert_allclose(model.predict_proba(X), peer.predict_proba(X), atol=1e-6)


def test_without_a_penalty_it_is_maximum_likelihood():
    X, y = draw(0, n_rows=300, n_columns=4)
    model = NonoverlapClassifier(0, ldd=0).fit(X, y)
    errors = model.predict_proba(X) - np.eye(3)[y]
    np.testing.assert_allclose(errors.T @ X / len(y), 0, atol=1e-5)
    with pytest.warns(ConvergenceWarning, match="separable"):
        model.fit(X, X[:, 0] > 0)


@pytest.mark.parametrize("unit", [1e-12, 1e12])
def test_stopping_does_not_depend_on_units(unit):
    X, y = draw(1)
    expected = NonoverlapClassifier(0.02, ldd=0).fit(X, y)
    model = NonoverlapClassifier(0.02 * unit, ldd=0).fit(X * unit, y)
    np.testing.assert_allclose(model.coef_ * unit, expected.coef_, atol=1e-3)


def test_stationarity_is_the_violation_and_stopping_early_warns():
    X, y = draw(2)
    with pytest.warns(ConvergenceWarning, match="Raise max_iter"):
        model = NonoverlapClassifier(max_iter=2, standardize=True).fit(X, y)
    assert model.n_iter_ == 2
    assert model.stationarity_ == pytest.approx(violation(model, X, y))


def test_gives_up_when_only_rounding_is_left():
    with pytest.warns(ConvergenceWarning, match="raise tol"):
        model = NonoverlapClassifier(tol=1e-30).fit(*draw(2))
    assert model.n_iter_ < model.max_iter / 10
    assert model.stationarity_ < 1e-10


def test_sparse_input_is_never_densified():
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=4000)
    rows = np.repeat(np.arange(4000), 5)
    columns = np.column_stack([y, rng.integers(3, 20_000, size=(4000, 4))]).ravel()
    X = sparse.csr_array((np.ones(len(rows)), (rows, columns)))
    tracemalloc.start()
    model = NonoverlapClassifier().fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.flatnonzero(model.support_.any(axis=0)).tolist() == [0, 1, 2]
    assert peak < 8 * np.prod(X.shape) / 20


def test_an_ldd_too_small_for_float64_warns():
    X, y = datasets.load_wine(return_X_y=True)
    with pytest.warns(ConvergenceWarning):
        model = NonoverlapClassifier(0.5, ldd=1e-20, max_iter=200).fit(X, y)
    assert np.isfinite(model.coef_).all()
