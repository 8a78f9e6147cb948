import runpy

import numpy as np
import pytest
from scipy import optimize, sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import ElasticNet

import sparsewise as sw
from sparsewise.solvers.squared import homotopy, problem
from tests.conftest import SHARED_DATA
from tests.hard_problems import KINDS, planted
from tests.oracles import Lasso, assert_optimal


@pytest.fixture(params=["gram", "screened"])
def route(request, monkeypatch):
    """Both ways through the solver, whatever the size of the problem."""
    monkeypatch.setattr(problem, "_gram_pays", lambda *_: request.param == "gram")


def check_kind(name, make):
    # Columns that agree to eight digits have no float64 solution below about 1e-9.
    ratio = 1e-6 if name == "near_collinear" else 0.0
    for seed in range(2 if name == "long_path" else 25):
        X, y = make(np.random.default_rng(seed))
        path = sw.l1_path(X, y, alpha_min_ratio=ratio)
        assert_optimal(path, X, y)
        assert path.alphas[-1] == ratio * path.alphas[0]
        assert np.diff(path.coefs.indptr).max() < len(y)
        assert name != "long_path" or len(path.alphas) > 500


@pytest.mark.usefixtures("route")
@pytest.mark.parametrize("name", KINDS)
def test_hard_kinds(name):
    check_kind(name, KINDS[name])


def test_shared_hard_cases():
    file = SHARED_DATA.parent / "hard_cases.py"
    if not file.exists():
        pytest.skip("needs ../shared/hard_cases.py")
    for name, make in runpy.run_path(str(file))["CASES"].items():
        check_kind(name, make)


@pytest.mark.usefixtures("route")
@pytest.mark.parametrize("name", [name for name in KINDS if name != "long_path"])
def test_hard_kinds_with_random_options(name):
    for seed in range(25):
        rng = np.random.default_rng(seed)
        X, y = KINDS[name](rng)
        n, p = X.shape
        lowest_factor = 0.3 if name == "near_collinear" else 0.0
        choices = {
            "sample_weight": rng.integers(0, 4, n),
            "penalty_factor": rng.choice([lowest_factor, 0.5, 1, 1, 1, 1, 2], p),
            "l2": 10.0 ** rng.integers(-6, 1),
            "positive": True,
            "fit_intercept": False,
            "standardize": True,
        }
        options = {key: value for key, value in choices.items() if rng.random() < 0.35}
        path = sw.l1_path(
            sparse.csr_array(X) if seed % 2 else X, y, alpha_min_ratio=1e-4, **options
        )
        assert_optimal(path, X, y, **options)


@pytest.mark.parametrize("form", [np.array, np.asfortranarray, np.float32, sparse.csc_array])
@pytest.mark.parametrize("positive", [False, True])
def test_wide_problems_where_screening_misses_variables(form, positive):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 3)) @ rng.normal(size=(3, 3000)) + rng.normal(size=(60, 3000)) + 5
    X, y = form(X * (rng.random(X.shape) < 0.6)), planted(rng, X, size=20)
    options = {"positive": positive, "sample_weight": rng.random(60), "standardize": True}
    assert_optimal(sw.l1_path(X, y, alpha_min_ratio=0, **options), X, y, **options)


def test_more_variables_tie_than_the_working_set_holds():
    X, y = np.eye(400), np.ones(400)
    path = sw.l1_path(sparse.csc_array(np.hstack([X, X])), y, fit_intercept=False, l2=0.1)
    assert len(path.alphas) == 2
    np.testing.assert_allclose(path.at(1 / 800)[0], (1 / 800) / (2 / 400 + 0.1))


@pytest.mark.parametrize("name", ["riboflavin", "golub_leukemia", "alon_colon", "spam", "dexter"])
@pytest.mark.parametrize("standardize", [False, True])
def test_real_data(name, standardize, shared_file):
    file = shared_file(f"{name}.npz")
    with np.load(file) as data:
        X, y = data["X"] if "X" in data else sparse.load_npz(file)[:150], data["y"]
    y = y[: X.shape[0]]
    assert_optimal(sw.l1_path(X, y, standardize=standardize), X, y, standardize=standardize)


def test_orthogonal_columns_give_soft_thresholding():
    X = KINDS["tied_entry"](np.random.default_rng(0))[0]
    effects = np.array([3.0, -3.0, 2.0, 0.0, -1.0, 1.0])
    path = sw.l1_path(X, X @ effects + 5, alpha_min_ratio=0)
    np.testing.assert_allclose(path.alphas, [3, 2, 1, 0])
    for alpha in (2.5, 1.0, 0.3):
        coef, intercept = path.at(alpha)
        expected = np.sign(effects) * np.maximum(np.abs(effects) - alpha, 0)
        np.testing.assert_allclose(coef, expected, atol=1e-12)
        assert intercept == pytest.approx(5)


def test_agrees_with_coordinate_descent_and_with_least_squares():
    X, y = KINDS["sign_change"](np.random.default_rng(1))
    peer = ElasticNet(alpha=0.25, l1_ratio=0.2, tol=1e-12, max_iter=10**6).fit(X, y)
    np.testing.assert_allclose(sw.l1_path(X, y, l2=0.2).at(0.05)[0], peer.coef_, atol=1e-8)
    whole = {"fit_intercept": False, "alpha_min_ratio": 0}
    np.testing.assert_allclose(sw.l1_path(X, y, **whole).at(0)[0], np.linalg.lstsq(X, y, None)[0])
    non_negative = sw.l1_path(X, y, positive=True, **whole).at(0)[0]
    np.testing.assert_allclose(non_negative, optimize.nnls(X, y)[0], atol=1e-10)


@pytest.mark.usefixtures("route")
def test_a_wrong_vertex_is_reported_with_its_true_gap(monkeypatch):
    follow = homotopy.follow

    def spoil_a_vertex(block, alpha, end, most, alphas, coefs):
        result = follow(block, alpha, end, most, alphas, coefs)
        coefs[2] *= 1.01
        return result

    monkeypatch.setattr(homotopy, "follow", spoil_a_vertex)
    X, y = KINDS["sign_change"](np.random.default_rng(0))
    with pytest.warns(ConvergenceWarning, match="1 of .* vertices fail"):
        path = sw.l1_path(X, y, alpha_min_ratio=0.01)
    assert not path.exact
    gap = Lasso(X, y).gap(path.coefs.toarray()[3], path.intercepts[3], path.alphas[3])
    assert gap > 1e-6
    assert path.gaps[3] == pytest.approx(gap, rel=1e-6)


def test_a_stall_is_reported(monkeypatch):
    monkeypatch.setattr(homotopy, "follow", lambda *_: (0, homotopy.STALLED))
    with pytest.warns(ConvergenceWarning, match="stalled"):
        path = sw.l1_path(*KINDS["steps"](np.random.default_rng(0)))
    assert (path.exact, path.stop_reason) == (False, "stalled")


def test_the_end_of_double_precision_is_reported_and_the_rest_is_right():
    X, y = KINDS["near_collinear"](np.random.default_rng(0))
    with pytest.warns(ConvergenceWarning, match="collinear"):
        path = sw.l1_path(X, y, alpha_min_ratio=0)
    above = path.alphas > 1e-7
    assert Lasso(X, y).violation(path.coefs.toarray()[above], path.alphas[above]).max() <= 1
    assert path.alphas[-1] == 0
    assert abs(path.coefs).max() < 10
