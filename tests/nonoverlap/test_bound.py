import numpy as np
import pytest
from scipy import sparse

from sparsewise import capacity, generalization_bound
from sparsewise.penalties.bound import largest_capacity


@pytest.mark.parametrize("form", [np.asarray, sparse.coo_array])
@pytest.mark.parametrize("shape", [(3, 8), (5, 2)])
def test_capacity_sums_the_eigenvalues_distances_from_one(form, shape):
    W = np.maximum(np.random.default_rng(0).normal(size=shape), 0)
    assert capacity(form(W)) == pytest.approx(np.abs(np.linalg.eigvalsh(W @ W.T) - 1).sum())


def test_the_divergence_bounds_the_capacity():
    rng = np.random.default_rng(0)
    for _ in range(500):
        m = rng.integers(1, 7)
        W = np.eye(m, 8) * rng.integers(2) + rng.normal(size=(m, 8)) * 10 ** rng.uniform(-3, 2)
        G, most = W @ W.T, largest_capacity(W)
        divergence = np.trace(G) - np.linalg.slogdet(G)[1] - m
        assert most / m - np.log1p(most / m) == pytest.approx(divergence / m, abs=1e-10)
        assert capacity(W) <= most * (1 + 1e-6)


def test_the_bound_where_it_can_be_worked_by_hand():
    # Equal eigenvalues above 1 make the limit on capacity exact: 2 * (4 - 1).
    bound = generalization_bound(2 * np.eye(2, 5), n_pairs=1400, diameter=3, delta=np.exp(-7))
    assert bound == pytest.approx(4 * 9 * 4 * 0.1 + (9 * 8 + 1) * 0.1)
    assert generalization_bound(np.eye(1), n_pairs=4, diameter=1, delta=1) == pytest.approx(2)


@pytest.mark.parametrize("W", [np.zeros((2, 3)), [[1, 2], [2, 4]], np.eye(3, 2)])
def test_dependent_rows_have_no_bound(W):
    assert generalization_bound(W, n_pairs=10, diameter=1) == np.inf


@pytest.mark.parametrize(
    ("name", "value"), [("n_pairs", 0), ("diameter", -1), ("delta", 0), ("W", [[np.nan]])]
)
def test_bad_arguments_are_named(name, value):
    with pytest.raises(ValueError, match=f"^{name} "):
        generalization_bound(**{"W": np.eye(2), "n_pairs": 5, "diameter": 1, name: value})
