"""The steps on the atoms, against a generic optimizer."""

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import minimize

from sparsewise.penalties.penalty import Penalty
from sparsewise.solvers.dictionary.admm import admm_atoms, best_column
from sparsewise.solvers.dictionary.atoms import Barrier, Moments, sweep_atoms
from sparsewise.solvers.dictionary.learner import Learner, State
from sparsewise.solvers.dictionary.products import code_sums, times
from sparsewise.solvers.nonoverlap.solver import Settings

TIGHT = {"ftol": 1e-15, "gtol": 1e-10, "maxfun": 10**6}


def test_the_column_update_is_the_minimum():
    rng = np.random.default_rng(0)
    W, pull = rng.normal(size=(3, 6)), rng.normal(size=6)

    def value(w):
        rows = np.vstack([W[0], w, W[2]])
        return 1.5 * w @ w / 2 - pull @ w - 0.4 * np.linalg.slogdet(rows @ rows.T)[1]

    expected = minimize(value, pull, tol=1e-9).x
    np.testing.assert_allclose(best_column(W, Barrier(W), 1, pull, 1.5, 0.4), expected, atol=1e-5)


@pytest.mark.parametrize("step", [sweep_atoms, admm_atoms])
@pytest.mark.parametrize("shape", [(2, 5), (3, 2)])
@pytest.mark.parametrize("exclusive", [0, 0.1])
def test_the_atoms_for_fixed_codes(step, shape, exclusive):
    rng = np.random.default_rng(1)
    A, start = rng.normal(size=(30, shape[0])), rng.normal(size=shape)
    # The barrier splits the problem into basins. A dominant diagonal puts start and end in one.
    truth = 3 * np.eye(*shape) + start * (rng.random(shape) < 0.6)
    X = A @ truth + 0.3 * rng.normal(size=(30, shape[1]))
    start = truth + 0.3 * rng.normal(size=shape)

    def value(parts):  # W is a positive part less a negative one, which makes this smooth
        up, down = parts.reshape(2, *shape)
        W, sizes = up - down, up + down
        G = W @ W.T if shape[0] < shape[1] else W.T @ W
        smooth = np.sum((X - A @ W) ** 2) / 60 + 0.05 * np.trace(G)
        barrier = 0.02 * (np.trace(G) - np.linalg.slogdet(G)[1])
        return smooth + barrier + 0.15 * sizes.sum() + exclusive * np.triu(sizes @ sizes.T, 1).sum()

    parts = np.maximum([start, -start], 0).ravel()
    best = minimize(value, parts, bounds=[(0, None)] * len(parts), options=TIGHT).x
    expected = np.subtract(*best.reshape(2, *shape))
    W, moments = start, Moments(A.T @ A / 30, A.T @ X / 30)
    for _ in range(40):
        W = step(moments, W, Penalty(0.15, ldd=0.02, l2=0.1, exclusive=exclusive))
    np.testing.assert_allclose(W, expected, atol=1e-5)
    np.testing.assert_array_equal(W == 0, np.abs(expected) < 1e-6)


def test_unused_atoms_are_revived():
    X = np.eye(3).repeat([30, 20, 10], axis=0)
    learner = Learner(X, 0.1, sweep_atoms, Settings(1e-8, 1000, 0))
    state = learner.finish(State(np.eye(3) * [1, 0, 0], np.zeros((60, 3))), Penalty(0.0))
    np.testing.assert_allclose(state.W[state.ranking], np.eye(3), atol=1e-6)


@pytest.mark.parametrize("density", [0.1, 0.9])
def test_the_sparse_products_are_numpys(density):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 13)) * (rng.random((40, 13)) < np.linspace(0, 1, 40)[:, None])
    codes = rng.normal(size=(40, 19)) * (rng.random((40, 19)) < density)
    B = rng.normal(size=(13, 19))
    np.testing.assert_allclose(times(sparse.csr_array(X), B), X @ B, atol=1e-12)
    expected = codes.T @ codes, codes.T @ X, np.abs(codes).sum()
    for found, wanted in zip(code_sums(codes, sparse.csr_array(X)), expected, strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-12)
