import copy
import runpy
import signal

import numpy as np
import pytest
from scipy import optimize, sparse
from sklearn.exceptions import ConvergenceWarning

import sparsewise as sw
from sparsewise.losses import Huber, HuberizedHinge, PiecewiseQuadratic, Quantile
from sparsewise.path import tracing
from sparsewise.solvers.piecewise import pivoting, tracer
from tests.conftest import SHARED_DATA
from tests.hard_problems import KINDS, planted
from tests.oracles import Differentiable, LinearProgram, assert_optimal_under_loss, smooth_slope

REGRESSION = ["huber", Huber(1e-3), "absolute", Quantile(0.8)]
MARGIN = ["hinge", "squared_hinge", HuberizedHinge(0.9), "logistic", "exponential"]
QUICK_KINDS = [name for name in KINDS if name != "long_path"]


def response(y, loss):
    """Balanced classes, where the loss needs classes."""
    return np.where(y.argsort().argsort() < len(y) // 2, -1.0, 1.0) if loss in MARGIN else y


@pytest.fixture(params=["all at once", "few at a time", "few move"])
def _working_sets(request, monkeypatch):
    """Small working sets overlook variables and samples often, so that blocks are run again."""
    if request.param != "all at once":
        for name, value in {"FEWEST": 3, "LENGTH": 16, "ALL_MOVE": 2}.items():
            monkeypatch.setattr(tracer, name, value)
    if request.param == "few at a time":
        monkeypatch.setattr(tracer, "UNSCREENED", 0)


@pytest.mark.parametrize("loss", REGRESSION + MARGIN, ids=str)
@pytest.mark.parametrize("name", QUICK_KINDS)
def test_hard_kinds(name, loss):
    for seed in range(1 if name == "float32_tall" else 2):
        X, y = KINDS[name](np.random.default_rng(seed))
        X, y = X[:400], response(y[:400], loss)
        ratio = 1e-4 if name == "near_collinear" or loss in MARGIN[3:] else 0
        if name == "near_collinear" and loss == Huber(1e-3):
            ratio = 1e-2  # below that, a millionth of alpha is under 1e-12 of the data
        path = sw.l1_path(X, y, loss, alpha_min_ratio=ratio)
        # At alpha = 0 only rounding is forgiven, 1e-13 of the data. A tiny delta can exceed that.
        slack = 5 if loss == Huber(1e-3) else 1
        assert_optimal_under_loss(path, X, y, probes=2, slack_at_zero=slack)
        assert path.alphas[-1] == ratio * path.alphas[0]
        assert np.diff(path.coefs.indptr).max() <= len(y)


@pytest.mark.parametrize("loss", [Huber(1.0), "absolute", *MARGIN], ids=str)
def test_shared_hard_cases(loss):
    file = SHARED_DATA.parent / "hard_cases.py"
    if not file.exists():
        pytest.skip("needs ../shared/hard_cases.py")
    for name, make in runpy.run_path(str(file))["CASES"].items():
        X, y = make(np.random.default_rng(0))
        X, y = X[:150], response(y[:150], loss)
        path = sw.l1_path(X, y, loss, alpha_min_ratio=0.05 if name == "long_path" else 1e-4)
        assert_optimal_under_loss(path, X, y, probes=1)


def test_nearly_equal_columns_with_a_nearly_singular_hessian():
    for seed in range(100):
        X, y = KINDS["near_collinear"](np.random.default_rng(seed))
        assert_optimal_under_loss(sw.l1_path(X, y, Huber(0.01), alpha_min_ratio=0.01), X, y)


def test_many_correlated_columns_need_no_second_attempt(monkeypatch):
    """Their inverse wears quickly, which the shortcuts for large models must notice."""
    monkeypatch.setattr(tracing, "ATTEMPTS", 1)
    for seed in range(25):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(50, 1)) + 0.1 * rng.normal(size=(50, 150))
        y, factors = 10 * planted(rng, X) + rng.standard_t(2, 50), np.arange(150).clip(0, 1)
        path = sw.l1_path(X, y, Huber(0.3), penalty_factor=factors)
        assert_optimal_under_loss(path, X, y, penalty_factor=factors)


@pytest.mark.usefixtures("_working_sets")
@pytest.mark.parametrize("loss", REGRESSION + MARGIN, ids=str)
def test_random_options(loss):
    for seed, name in enumerate(QUICK_KINDS):
        rng = np.random.default_rng(seed)
        X, y = KINDS[name](rng)
        X, y = X[:100], response(y[:100], loss)
        choices = {
            "sample_weight": rng.integers(0, 4, len(y)),
            "penalty_factor": np.r_[0, rng.choice([0.5, 1, 2], X.shape[1] - 1)],
            "l2": 0.01 * (loss not in ("absolute", "hinge", Quantile(0.8))),
            "positive": True,
            "fit_intercept": False,
            "standardize": True,
        }
        options = {key: value for key, value in choices.items() if rng.random() < 0.4}
        path = sw.l1_path(sparse.csr_array(X) if seed % 2 else X, y, loss, **options)
        assert_optimal_under_loss(path, X, y, probes=2, **options)


@pytest.mark.parametrize("loss", ["huber", "absolute", "hinge", "squared_hinge", "logistic"])
@pytest.mark.parametrize("name", ["riboflavin", "golub_leukemia", "alon_colon", "spam", "dexter"])
def test_real_data(name, loss, shared_file):
    file = shared_file(f"{name}.npz")
    with np.load(file) as data:
        X, y = data["X"] if "X" in data else sparse.load_npz(file)[:60], data["y"]
    X, y = (X[::12], y[::12]) if name == "spam" else (X[:, :1500], y[: X.shape[0]])
    if loss in MARGIN:
        y = response(y, loss) if name == "riboflavin" else np.where(y > 0, 1.0, -1.0)
    path = sw.l1_path(X, y, loss, standardize=True, alpha_min_ratio=0.01)
    assert_optimal_under_loss(path, X, y, probes=1, standardize=True)


@pytest.mark.parametrize("loss", ["huber", "absolute", "hinge", "huberized_hinge"])
def test_tall_problems_where_most_samples_are_not_watched(loss):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 12))
    y = planted(rng, X) + rng.standard_t(2, 1500)
    y = np.sign(y) if loss.endswith("hinge") else y
    assert_optimal_under_loss(sw.l1_path(X, y, loss), X, y, probes=3)


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_separable_classes_end_with_no_loss(loss):
    X = np.random.default_rng(0).normal(size=(60, 5))
    y = np.sign(X[:, 0] - X[:, 1])
    path = sw.l1_path(X, y, loss, alpha_min_ratio=0)
    assert_optimal_under_loss(path, X, y)
    assert (y * path.predict(X, 0)).min() == pytest.approx(1)
    assert sw.l1_path(X, y, "logistic", alpha_min_ratio=0).stop_reason == "separable"
    with pytest.warns(ConvergenceWarning, match="unpenalized variables separate"):
        sw.l1_path(X, y, "logistic", penalty_factor=[0, 0, 1, 1, 1])


@pytest.mark.parametrize(("n", "p", "seed"), [(50, 2000, 1), (100, 1000, 0), (100, 4000, 0)])
def test_a_wide_path_ends_at_the_perfect_fit_of_least_norm(n, p, seed):
    X, y, _ = sw.datasets.make_sparse_regression(n, n_features=p, random_state=seed)
    path = sw.l1_path(X, y, Huber(1.0), fit_intercept=False, alpha_min_ratio=0)
    lasso = sw.l1_path(X, y, fit_intercept=False, alpha_min_ratio=0)
    assert np.count_nonzero(path.alphas < 1e-9) == 1
    np.testing.assert_allclose(path.at(0)[0], lasso.at(0)[0], atol=1e-8)


def test_the_median_of_a_small_problem_by_hand():
    path = sw.l1_path(
        [[1], [1], [1]], [1, 2, 6], "absolute", fit_intercept=False, alpha_min_ratio=0
    )
    np.testing.assert_allclose(path.alphas, [1, 1, 1 / 3, 1 / 3, 0])
    np.testing.assert_allclose(path.coefs.toarray().ravel(), [0, 1, 1, 2, 2])
    assert path.events == ((("enter", 0),), *((("cross", i),) for i in (0, 0, 1)), ())
    assert path.at_norm(1.5)[0] == pytest.approx(1.5)


def test_your_own_linear_loss():
    X, y = KINDS["sign_change"](np.random.default_rng(0))
    insensitive = PiecewiseQuadratic([-0.5, 0.5], [(0, -1, -0.5), (0, 0, 0), (0, 1, -0.5)])
    path = sw.l1_path(X, y, insensitive)
    program = LinearProgram(X, y, [(-1, -0.5), (0, 0), (1, -0.5)], on_margin=False)
    for alpha in np.geomspace(2 * path.alphas[0], path.alphas[-1], 7):
        best = program.objective(*program.solve(alpha), alpha)
        assert program.objective(*path.at(alpha), alpha) == pytest.approx(best, rel=1e-9)


def test_your_own_differentiable_loss():
    X, y = KINDS["binary_ties"](np.random.default_rng(0))
    path = sw.l1_path(X, y, PiecewiseQuadratic([0], [(0.1, 0, 0), (0.9, 0, 0)]))
    expectile = Differentiable(X, y, lambda r: np.where(r > 0, 1.8, 0.2) * r, on_margin=False)
    assert expectile.breach(path.coefs.toarray(), path.intercepts, path.alphas).max() <= 1


@pytest.mark.usefixtures("_working_sets")
@pytest.mark.parametrize("name", ["binary_ties", "repeated_rows", "duplicate_columns"])
@pytest.mark.parametrize(("bend", "l2"), [(0.0, 0.05), (0.3, 0.0), (0.3, 0.05)])
def test_kinks_together_with_curvature_against_a_quadratic_program(name, bend, l2):
    X, y = KINDS[name](np.random.default_rng(0))
    (n, p), loss = X.shape, PiecewiseQuadratic([0], [(0, -1, 0), (bend, 0.5, 0)])
    path = sw.l1_path(X, y, loss, l2=l2, fit_intercept=False)
    assert path.exact
    for alpha in path.alphas[0] * np.array([0.5, 0.05]):
        # The variables are the positive and negative parts of coef and of the residual.
        linear = np.r_[np.full(2 * p, alpha), np.repeat([0.5, 1], n) / n]
        square = np.r_[np.full(2 * p, l2 / 2), np.repeat([bend, 0], n) / n]
        fit = optimize.LinearConstraint(np.hstack([X, -X, np.eye(n), -np.eye(n)]), y, y)
        best = optimize.minimize(
            lambda v, a=square, b=linear: (a @ v**2 + b @ v, 2 * a * v + b),
            np.r_[np.zeros(2 * p), np.maximum(y, 0), np.maximum(-y, 0)],
            jac=True,
            method="SLSQP",
            bounds=optimize.Bounds(0),
            constraints=fit,
            options={"ftol": 1e-14, "maxiter": 2000},
        ).fun
        coef = path.at(alpha)[0]
        parts = np.maximum(np.r_[coef, -coef, y - X @ coef, X @ coef - y], 0)
        assert square @ parts**2 + linear @ parts == pytest.approx(best, rel=1e-7)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: PiecewiseQuadratic([2], [(0.5, 0, 0), (0, 0, 2)]), "knot 2: its slope falls by 2"),
        (lambda: PiecewiseQuadratic([1], [(1, 0, 0), (1, 0, 1)]), "knot 1: its value jumps"),
        (lambda: PiecewiseQuadratic([0], [(1, 0, 0), (-1, 0, 0)]), "between the knots 0 and inf"),
        (lambda: PiecewiseQuadratic([0], [(0, 1, 0), (0, 2, 0)]), "falls without end"),
        (lambda: PiecewiseQuadratic([1, 0], [(1, 0, 0)] * 3), "increasing"),
        (lambda: PiecewiseQuadratic([0], [(1, 0, 0)]), "must hold 2 finite triples"),
        (lambda: PiecewiseQuadratic([], [(1, 0, 0)], on="fit"), "on must be one of"),
        (lambda: Huber(0), "delta must be above 0"),
        (lambda: Quantile(1), "strictly between"),
        (lambda: HuberizedHinge(1), "below 1"),
        (lambda: sw.l1_path(np.eye(3), [0, 1, 2], "hinge"), "y must take two values"),
    ],
)
def test_bad_losses_are_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.parametrize("name", ["outliers_large_units", "many_zero_responses"])
def test_huber_by_name_does_not_depend_on_units(name):
    X, y = KINDS[name](np.random.default_rng(0))
    path, other = sw.l1_path(X, y, "huber"), sw.l1_path(X, 1e-7 * y + 3e-6, "huber")
    assert other.loss.delta == pytest.approx(1e-7 * path.loss.delta)
    np.testing.assert_allclose(other.coefs.toarray(), 1e-7 * path.coefs.toarray(), rtol=1e-6)


@pytest.mark.parametrize("loss", REGRESSION, ids=str)
def test_a_constant_response_gives_the_null_model(loss):
    path = sw.l1_path(np.eye(5), np.full(5, 0.3), loss)
    assert (list(path.alphas), path.coefs.nnz, path.at(0)[1]) == ([0], 0, 0.3)


@pytest.mark.parametrize("loss", REGRESSION + MARGIN, ids=str)
def test_the_path_starts_where_a_variable_enters_and_max_features_ends_it(loss):
    X, y = KINDS["tiny_scale"](np.random.default_rng(0))
    path = sw.l1_path(X, response(y, loss), loss, max_features=5)
    sizes = np.diff(path.coefs.indptr)
    assert (sizes[0], sizes[1] > 0, sizes.max(), path.stop_reason) == (0, True, 5, "max_features")


@pytest.mark.parametrize("loss", ["logistic", "exponential"])
def test_between_grid_points_a_path_solves_from_its_own_copy_of_the_data(loss):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(50, 400))
    y, given = np.sign(planted(rng, X)), X.copy()
    path = sw.l1_path(given, y, loss, standardize=True)
    given[:] = 0
    path = copy.deepcopy(path)
    alphas = np.sqrt(path.alphas[1:] * path.alphas[:-1])[::7]
    coefs, intercepts = map(np.array, zip(*map(path.at, alphas), strict=True))
    problem = Differentiable(X, y, lambda m: smooth_slope(path.loss, m), True, standardize=True)
    assert problem.breach(coefs, intercepts, alphas).max() <= 1
    assert 0 < path.gaps.max() < 1e-6
    norm = np.abs(coefs[3]) @ X.std(axis=0)
    np.testing.assert_allclose(path.at_norm(norm)[0], coefs[3], atol=1e-4)


@pytest.mark.parametrize("loss", ["huber", "absolute"])
def test_a_wrong_vertex_is_reported(loss, monkeypatch):
    follow = pivoting.follow

    def spoil_a_vertex(block, basis, limits, log, *rest):
        count, status = follow(block, basis, limits, log, *rest)
        log.coefs[20:21] *= 1.001
        return count, status

    monkeypatch.setattr(pivoting, "follow", spoil_a_vertex)
    with pytest.warns(ConvergenceWarning, match="fail the optimality certificate"):
        assert not sw.l1_path(*KINDS["sign_change"](np.random.default_rng(0)), loss).exact


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs POSIX timers")
def test_ctrl_c_reaches_a_long_path(monkeypatch):
    rng = np.random.default_rng(0)
    sw.l1_path(np.eye(3), [1, 2, 4], "absolute")  # compile
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    blocks, follow = [], pivoting.follow

    def interrupt_in_the_third_block(*arguments):
        blocks.append(arguments)
        if len(blocks) == 3:
            signal.setitimer(signal.ITIMER_REAL, 1e-4)
        return follow(*arguments)

    monkeypatch.setattr(pivoting, "follow", interrupt_in_the_third_block)
    with pytest.raises(KeyboardInterrupt):
        sw.l1_path(rng.normal(size=(1000, 500)), rng.normal(size=1000), "absolute")
    signal.signal(signal.SIGALRM, previous)
    assert len(blocks) <= 4


@pytest.mark.parametrize("loss", [Huber(1.0), "absolute", "squared_hinge", "hinge"])
@pytest.mark.parametrize("seed", range(4))
def test_a_column_in_huge_units_is_as_good_as_unpenalized(loss, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(150, 8))
    y = 2 * X[:, 0] - 2 * X[:, 1] + rng.normal(size=150)
    y = np.sign(y) if "hinge" in str(loss) else y
    expected = sw.l1_path(X, y, loss, penalty_factor=[1] * 7 + [0]).at(0.05)[0]
    X[:, 7] = 1.7e18 + 1e16 * X[:, 7]  # nanosecond timestamps
    found = sw.l1_path(X, y, loss, alpha_min_ratio=1e-19).at(0.05)[0]
    np.testing.assert_allclose(found[:7], expected[:7], atol=1e-8)
