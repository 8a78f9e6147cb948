"""Large models of sparse columns, which are solved without a factor of the Hessian."""

import numpy as np
import pytest
from scipy import sparse

import sparsewise as sw
from sparsewise.path import tracing
from sparsewise.solvers.smooth import sparse_newton
from tests.family_oracles import assert_optimal_grid, outcome


@pytest.fixture
def budgets(monkeypatch):
    """Make small models count as large, and list what each descent left of its budget."""
    left, minimize = [], sparse_newton.minimize

    def recorded(*arguments):
        left.append(minimize(*arguments))
        return left[-1]

    monkeypatch.setattr(sparse_newton, "minimize", recorded)
    monkeypatch.setattr(sparse_newton, "FACTOR_COST", 10**4)
    monkeypatch.setattr(tracing, "ALWAYS_EXACT", 30)
    monkeypatch.setattr(tracing, "FULLEST", 1.0)
    return left


def problem(loss, seed=0):
    """Words: columns of 0 and 1, some of them repeated, and one that is nearly constant."""
    rng = np.random.default_rng(seed)
    X = (rng.random((150, 300)) < 0.03).astype(float)
    X[:, 250:], X[:, 0] = X[:, 1:51], 5 + rng.random(150)
    predictor = X[:, 1:40] @ rng.normal(0.2, 0.6, 39)
    return X, outcome(rng, loss, predictor), rng


@pytest.mark.parametrize("loss", ["squared", "logistic", "poisson"])
@pytest.mark.parametrize("variant", range(4))
def test_descent_meets_the_optimality_conditions(budgets, loss, variant):
    X, y, rng = problem(loss, variant)
    options = [
        {},
        {
            "fit_intercept": False,
            "sample_weight": rng.integers(0, 4, 150),
            "penalty_factor": np.arange(300) > 0,
        },
        {"positive": True, "standardize": True, "offset": rng.normal(0, 0.2, 150)},
        {"l2": 0.001, "penalty_factor": np.append(0, rng.uniform(0.5, 2, 299))},
    ][variant]
    path = sw.l1_path(sparse.csr_array(X), y, loss, alphas=20, alpha_min_ratio=0.02, **options)
    assert len(path.alphas) == 20
    assert min(budgets) > 0
    assert path.gaps.max() < 2e-6
    assert_optimal_grid(path, X, y, every=3, **options)


def test_descent_is_not_held_up_by_dependent_columns(budgets):
    for seed in range(8):
        X, y, rng = problem("squared", seed)
        options = {"sample_weight": rng.integers(0, 4, 150), "alpha_min_ratio": 0.02}
        sw.l1_path(sparse.csr_array(X), y, alphas=20, fit_intercept=False, **options)
    assert min(budgets) > 0


@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_of_two_equal_columns_one_is_selected(budgets, loss):
    X, y, _ = problem(loss)
    used = sw.l1_path(sparse.csr_array(X), y, loss, alphas=20, alpha_min_ratio=0.02).coefs != 0
    used = used.toarray()
    assert budgets
    assert used[-1, 1:51].sum() + used[-1, 250:].sum() > 10
    assert not (used[:, 1:51] & used[:, 250:]).any()


def test_a_descent_that_runs_out_hands_over_to_the_factor(budgets, monkeypatch):
    monkeypatch.setattr(sparse_newton, "FACTOR_COST", 0.5)
    monkeypatch.setattr(sparse_newton, "FEWEST_PRODUCTS", 0)
    X, y, _ = problem("squared")
    path = sw.l1_path(sparse.csr_array(X), y, alphas=20, alpha_min_ratio=0.02)
    assert min(budgets) <= 0
    assert_optimal_grid(path, X, y, every=3)


def test_estimators_agree_with_the_exact_path(budgets, tmp_path):
    X, y, _ = problem("squared")
    X = X[:, :250]
    exact = sw.l1_path(sparse.csr_array(X), y)
    assert exact.exact
    assert not budgets
    tuned = sw.L1RegressorCV(cv=2, alpha_min_ratio=0.02).fit(sparse.csr_array(X), y)
    assert not tuned.path_.exact
    np.testing.assert_allclose(tuned.predict(X), exact.predict(X, tuned.alpha_), atol=1e-4)
    sw.save(tuned, tmp_path / "model")
    np.testing.assert_array_equal(sw.load(tmp_path / "model").coef_, tuned.coef_)
    limited = sw.L1Regressor(0.02 * exact.alphas[0]).fit(sparse.csr_array(X), y)
    np.testing.assert_allclose(limited.predict(X), exact.predict(X, limited.alpha), atol=1e-4)
