"""The kernel that loops over alphas gives what the general route does, and knows its limits."""

import numpy as np
import pytest

import sparsewise as sw
from sparsewise.losses.binary import LogisticFamily
from sparsewise.solvers.smooth import compiled_newton, formulas
from tests.family_oracles import outcome


def both_routes(monkeypatch, X, y, loss, **options):
    calls, solve_run = [], compiled_newton.solve_run
    monkeypatch.setattr(compiled_newton, "solve_run", lambda *a: calls.append(1) or solve_run(*a))
    compiled = sw.l1_path(X, y, loss, **options)
    assert calls
    monkeypatch.setattr(formulas, "CODES", {})
    calls.clear()
    general = sw.l1_path(X, y, loss, **options)
    assert not calls
    return compiled, general


@pytest.mark.parametrize("width", [6, 200])
@pytest.mark.parametrize("loss", ["squared", "logistic", "poisson", "gamma", "tweedie", "cox"])
def test_both_routes_agree(monkeypatch, loss, width):
    rng = np.random.default_rng(0)
    X = rng.normal(3, 1, size=(80, width))
    compiled, general = both_routes(
        monkeypatch,
        X,
        outcome(rng, loss, X[:, 0] - X[:, 1]),
        loss,
        alphas=20,
        alpha_min_ratio=0.05,
        l1_ratio=0.8,
        sample_weight=rng.integers(0, 3, 80),
        offset=rng.normal(size=80),
        penalty_factor=np.arange(width) != 2,
        signs={1: 1},
    )
    np.testing.assert_allclose(compiled.coefs.toarray(), general.coefs.toarray(), atol=2e-5)
    np.testing.assert_allclose(compiled.intercepts, general.intercepts, atol=1e-4)
    assert compiled.gaps.max() < 1e-6


def test_risks_too_extreme_for_the_kernel_go_the_general_way(monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 3))
    y = outcome(rng, "cox", X[:, 0])
    options = {"offset": 500.0 * (np.arange(40) % 2), "alphas": 5}
    compiled, general = both_routes(monkeypatch, X, y, "cox", **options)
    np.testing.assert_allclose(compiled.coefs.toarray(), general.coefs.toarray(), atol=1e-5)


def test_a_subclass_keeps_its_own_formulas():
    class Doubled(LogisticFamily):
        def derivatives(self, y, predictor):
            return tuple(2 * each for each in super().derivatives(y, predictor))

    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 3))
    y = outcome(rng, "logistic", X[:, 0])
    doubled = sw.l1_path(X, y, Doubled(), alphas=[0.1]).coefs.toarray()
    plain = sw.l1_path(X, y, "logistic", alphas=[0.05]).coefs.toarray()
    np.testing.assert_allclose(doubled, plain, atol=1e-5)
