"""Bytes, single precision and mapped files give the answer of float64, and are not copied."""

import tracemalloc

import numpy as np
import pytest
from sklearn.base import clone

import sparsewise as sw
from sparsewise.design import storage
from tests.family_oracles import outcome


@pytest.fixture(autouse=True)
def all_are_large(monkeypatch):
    monkeypatch.setattr(storage, "LARGE", 1000)


def calls(n_rows=61, width=301):
    rng = np.random.default_rng(0)
    X = rng.binomial(2, rng.uniform(0.1, 0.5, width), (n_rows, width)).astype(np.int8)
    X[:, 5] = 1
    return rng, X, 1.0 * X[:, 0] - X[:, -1]


def mapped(X, folder):
    np.save(folder / "X.npy", X)
    return np.load(folder / "X.npy", mmap_mode="r")


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize(("dtype", "unit"), [(np.int8, -64), (np.uint8, 127), (np.float32, 0.25)])
@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_a_path_is_that_of_float64(tmp_path, loss, dtype, unit, order):
    rng, X, signal = calls(1030)  # which is more than one run of single precision
    X, y = X * float(unit), outcome(rng, loss, signal)
    narrow = mapped(X.astype(dtype, order), tmp_path)
    path, expected = (sw.l1_path(Z, y, loss, max_features=25) for Z in (narrow, X))
    for alpha in np.geomspace(path.alphas[0], path.alphas[-1], 4)[1:] * 1.01:
        np.testing.assert_allclose(path.predict(narrow, alpha), expected.predict(X, alpha), 0, 1e-5)


@pytest.mark.parametrize(
    ("loss", "model"),
    [
        ("squared", sw.L1RegressorCV(prune=True, signs={0: 1, 300: -1})),
        ("squared", sw.L1RegressorCV(relax=True, standardize=True)),
        ("logistic", sw.L1ClassifierCV(prune=True)),
        ("cox", sw.L1SurvivalCV()),
    ],
)
def test_folds_that_share_x_score_as_copies_do(monkeypatch, loss, model):
    rng, X, signal = calls()
    y, weights = outcome(rng, loss, signal), rng.integers(0, 3, len(X))
    model = clone(model).set_params(cv=3, alphas=5, alpha_min_ratio=0.3)
    narrow = clone(model).fit(X, y, weights)
    predicted = narrow.predict(X)
    monkeypatch.setattr(storage, "LARGE", np.inf)
    model.fit(X.astype(float), y, weights)
    for name, expected in model.cv_results_.items():
        np.testing.assert_allclose(narrow.cv_results_[name], expected, 1e-4, 1e-7, err_msg=name)
    np.testing.assert_allclose(predicted, model.predict(X), atol=1e-5)


def test_a_tuned_fit_and_a_prediction_need_less_memory_than_x(monkeypatch):
    monkeypatch.setattr(storage, "LARGE", 2**16)
    rng, X, signal = calls(1000, 400)
    X, y = np.tile(X, 40), outcome(rng, "logistic", signal)
    model = sw.L1ClassifierCV(cv=2, alphas=3, alpha_min_ratio=0.6).fit(X[:, :400].copy(), y)
    tracemalloc.start()
    model.fit(X, y).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.6 * X.nbytes


def test_a_prediction_reads_only_the_selected_columns():
    _, X, y = calls()
    model = sw.L1Regressor(0.1).fit(X := X.astype(float), y)
    expected = X @ model.coef_ + model.intercept_
    X[:, ~model.support_] = np.nan
    np.testing.assert_allclose(model.predict(X), expected)
    X[7, 300] = np.inf
    with pytest.raises(ValueError, match="infinity in column 300, row 7"):
        model.predict(X)


def test_a_path_notices_edits_to_the_x_that_it_shares(tmp_path):
    rng, X, signal = calls()
    path = sw.l1_path(X, outcome(rng, "logistic", signal), "logistic", alpha_min_ratio=0.5)
    between = path.alphas[-2:].mean()
    sw.save(path, tmp_path / "path.npz", keep_rows=True)
    np.testing.assert_allclose(sw.load(tmp_path / "path.npz").at(between)[0], path.at(between)[0])
    rng.shuffle(X)
    with pytest.raises(ValueError, match="X has changed"):
        path.at(between)
    with pytest.raises(ValueError, match="X has changed"):
        sw.save(path, tmp_path / "path.npz", keep_rows=True)


@pytest.mark.parametrize("large", [1000, np.inf])
def test_a_missing_call_is_not_taken_for_a_count(monkeypatch, large):
    monkeypatch.setattr(storage, "LARGE", large)
    _, X, y = calls()
    X[:, 1] = np.arange(-127, -127 + len(X))  # no genotype
    model = sw.L1Regressor(0.1).fit(X, y)
    X[3, 300] = -127
    for use in (model.predict, lambda X: sw.l1_path(X, y), lambda X: clone(model).fit(X, y)):
        with pytest.raises(ValueError, match="column 300, which marks a missing call"):
            use(X)
