"""Counts, amounts and survival times, under every penalty: optimality, peers and hard cases."""

import warnings

import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import ElasticNet

import sparsewise as sw
from tests.family_oracles import assert_optimal_grid, cox_loss, outcome, worst_violation

FAMILIES = ["poisson", "gamma", "tweedie", "cox"]


def problem(loss, n=80, p=12, seed=0, **shape):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p)) + 0.5 * rng.normal(size=(n, 1))
    return X, outcome(rng, loss, 0.6 * X[:, 0] - 0.5 * X[:, 3], **shape)


@pytest.mark.parametrize("seed", range(14))
@pytest.mark.parametrize("loss", [*FAMILIES, "squared", "logistic"])
def test_random_problems_are_solved_at_and_between_the_points(loss, seed):
    rng = np.random.default_rng([seed, len(loss)])
    n, p = [(60, 10), (30, 70), (150, 6)][seed % 3]
    X = rng.normal(size=(n, p)) * (rng.random((n, p)) < 0.7) + rng.random(p) * (seed % 2)
    y = outcome(rng, loss, X[:, 0] - X[:, 1], ties=rng.random() < 0.5, starts=rng.random() < 0.4)
    X *= rng.choice([0.3, 1, 5], p)
    choices = {
        "sample_weight": rng.integers(0, 4, n) * rng.random(n),
        "penalty_factor": np.append(rng.choice([0.5, 1, 2], p - 1), 0),
        "l2": 0.05,
        "positive": True,
        "fit_intercept": loss == "cox",
        "standardize": True,
        "l1_ratio": rng.choice([0.1, 0.7]),
        "feature_groups": rng.integers(p // 3, size=p),
        "offset": rng.normal(size=n),
        **({"strata": rng.integers(3, size=n)} if loss == "cox" else {}),
        **({"exposure": rng.uniform(0.1, 3, n)} if loss in FAMILIES[:3] else {}),
    }
    options = {name: value for name, value in choices.items() if rng.random() < 0.4}
    if loss in ("squared", "logistic") and "l1_ratio" not in options:
        options["feature_groups"] = choices["feature_groups"]
    if "feature_groups" in options:
        options["group_ratio"] = rng.choice([1.0, 0.5, 0.05])
    loss = sw.losses.Cox("breslow") if loss == "cox" and seed % 2 else loss
    form = sparse.csr_array if rng.random() < 0.4 else np.asarray
    path = sw.l1_path(form(X), y, loss, alpha_min_ratio=0.01, **options)
    assert_optimal_grid(path, X, y, **options)
    assert len(path.alphas) == 100


@pytest.mark.parametrize("loss", FAMILIES[:3])
def test_the_end_of_the_path_is_statsmodels_fit(loss):
    sm = pytest.importorskip("statsmodels.api")
    X, y = problem(loss, 300, 5)
    weights, exposure = np.random.default_rng(1).uniform(0.5, 2, (2, 300))
    power = {"poisson": 1, "gamma": 2, "tweedie": 1.5}[loss]
    family = sm.families.Tweedie(sm.families.links.Log(), var_power=power)
    peer = sm.GLM(y, sm.add_constant(X), family, exposure=exposure, var_weights=weights)
    path = sw.l1_path(X, y, loss, sample_weight=weights, exposure=exposure, alpha_min_ratio=0)
    coef, intercept = path.at(0)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose([intercept, *coef], peer.fit(tol=1e-13).params, atol=1e-6)
    assert path.stop_reason == "complete"


@pytest.mark.parametrize("ties", ["efron", "breslow"])
@pytest.mark.parametrize("starts", [False, True])
def test_the_end_of_a_cox_path_is_statsmodels_fit(ties, starts):
    sm = pytest.importorskip("statsmodels.api")
    X, y = problem("cox", 200, 5, ties=True, starts=starts)
    strata, offset = np.arange(200) % 3, np.sin(np.arange(200))
    entry = y[:, 0] + 0.5 if starts else None  # statsmodels has a row at risk at its entry
    peer = sm.PHReg(y[:, -2], X, y[:, -1], entry, strata, offset, ties).fit()
    path = sw.l1_path(X, y, sw.losses.Cox(ties), strata=strata, offset=offset, alpha_min_ratio=0)
    np.testing.assert_allclose(path.at(0)[0], peer.params, atol=1e-6)
    assert not path.intercepts.any()


@pytest.mark.parametrize("l1_ratio", [1.0, 0.5])
def test_a_cox_path_is_that_of_glmnets_algorithm_in_scikit_survival(l1_ratio):
    peers = pytest.importorskip("sksurv.linear_model")
    X, y = problem("cox", 100, 30)
    records = np.rec.fromarrays([y[:, 1] > 0, y[:, 0]], names="died,months")
    path = sw.l1_path(X, records, "cox", alphas=20, alpha_min_ratio=0.05, l1_ratio=l1_ratio)
    peer = peers.CoxnetSurvivalAnalysis(alphas=path.alphas, l1_ratio=l1_ratio, tol=1e-14)
    np.testing.assert_allclose(path.coefs.toarray().T, peer.fit(X, records).coef_, atol=1e-4)


def test_l1_ratio_means_what_it_does_in_scikit_learn():
    X, y = problem("squared")
    for ratio in (0.3, 0.9):
        peer = ElasticNet(0.05, l1_ratio=ratio, tol=1e-14, max_iter=10**5).fit(X, y)
        np.testing.assert_allclose(
            sw.l1_path(X, y, l1_ratio=ratio).at(0.05)[0], peer.coef_, atol=1e-6
        )
    ridge = sw.l1_path(X, y, l1_ratio=0, alphas=[0.1, 2]).at(2)[0]
    Z = X - X.mean(axis=0)
    np.testing.assert_allclose(ridge, np.linalg.solve(Z.T @ Z / 80 + 2 * np.eye(12), y @ Z / 80))


def test_orthonormal_groups_shrink_by_their_closed_form():
    rng = np.random.default_rng(0)
    X, y = np.linalg.qr(rng.normal(size=(50, 9)))[0] * np.sqrt(50), rng.normal(size=50)
    groups = {"a": [0, 1, 2, 3], "b": ["x4", "x5"], "c": [7, 8]}
    path, plain = sw.l1_path(X, y, feature_groups=groups, fit_intercept=False), y @ X / 50
    coef, alpha = path.at(0.6 * path.alphas[0])[0], 0.6 * path.alphas[0]
    for own in ([0, 1, 2, 3], [4, 5], [6], [7, 8]):
        shrink = max(1 - alpha * np.sqrt(len(own)) / np.linalg.norm(plain[own]), 0)
        np.testing.assert_allclose(coef[own], shrink * plain[own], atol=1e-7)


@pytest.mark.parametrize("loss", ["squared", "huber", "absolute", "quantile"])
def test_an_offset_is_taken_from_y_under_a_loss_on_the_residual(loss):
    X, y = problem("squared")
    offset = 3 * np.cos(np.arange(80))
    given, taken = sw.l1_path(X, y + offset, loss, offset=offset), sw.l1_path(X, y, loss)
    np.testing.assert_allclose(given.at(0.05)[0], taken.at(0.05)[0], atol=1e-8)


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge", "huberized_hinge", "exponential"])
def test_an_offset_along_a_free_column_moves_only_its_coefficient(loss):
    X, y = problem("logistic")
    factors = np.append(0, np.ones(11))
    plain = sw.l1_path(X, y, loss, penalty_factor=factors).at(0.02)[0]
    moved = sw.l1_path(X, y, loss, penalty_factor=factors, offset=2 * X[:, 0]).at(0.02)[0]
    np.testing.assert_allclose(moved, plain - 2 * (factors == 0), atol=1e-5)


@pytest.mark.parametrize("loss", ["squared", "absolute", "poisson"])
def test_alphas_give_one_vertex_each(loss):
    X, y = problem("poisson")
    whole, chosen = sw.l1_path(X, y, loss), sw.l1_path(X, y, loss, alphas=[0.01, 50, 0.1])
    assert chosen.alphas.tolist() == [50, 0.1, 0.01]
    assert not chosen.exact
    for alpha, coef in zip(chosen.alphas, chosen.coefs.toarray(), strict=True):
        np.testing.assert_allclose(coef, whole.at(alpha)[0], atol=1e-6)
    np.testing.assert_allclose(chosen.at(0.03)[0], whole.at(0.03)[0], atol=1e-6)
    counted = sw.l1_path(X, y, loss, alphas=4).alphas
    np.testing.assert_allclose(counted, whole.alphas[0] * np.array([1, 0.1, 0.01, 0.001]))


@pytest.mark.parametrize("rate", [1e-2, 1e6, 1e12])
def test_counts_of_any_size(rate):
    X, _ = problem("poisson", 400)
    y = np.random.default_rng(0).poisson(rate * np.exp(X[:, 0])).astype(float)
    assert_optimal_grid(sw.l1_path(X, y, "poisson"), X, y)


@pytest.mark.parametrize("loss", ["poisson", "tweedie"])
@pytest.mark.parametrize("groups", [None, [0, 0, 0, 0, 1]])
def test_a_level_whose_counts_are_all_zero_has_no_unpenalized_fit(loss, groups):
    X, y = problem(loss, 120, 5)
    X[:, :4] = np.arange(120)[:, None] % 4 == np.arange(4)
    y[::4] = 0
    path = sw.l1_path(X, y, loss, alpha_min_ratio=0, feature_groups=groups)
    assert path.stop_reason == "separable"
    assert_optimal_grid(path, X, y, tolerance=1e-4, feature_groups=groups)
    with pytest.warns(ConvergenceWarning, match="separate the zeros"):
        sw.l1_path(X, y, loss, penalty_factor=[0, 1, 1, 1, 1])


@pytest.mark.parametrize("starts", [False, True])
def test_a_column_that_orders_the_events_has_no_unpenalized_fit(starts):
    X, y = problem("cox", 40, 4, starts=starts)
    X[:, 0] = -np.argsort(np.argsort(y[:, -2]))
    path = sw.l1_path(X, y, "cox", alpha_min_ratio=0)
    assert path.stop_reason == "separable"
    assert_optimal_grid(path, X, y, tolerance=1e-4)


def test_all_events_may_tie_and_a_stratum_may_have_none():
    X, y = problem("cox")
    strata = np.where(np.arange(80) < 20, "no events", "others")
    y[:20, 1], y[20:, 0] = 0, 5.0
    path = sw.l1_path(X, y, "cox", strata=strata)
    assert_optimal_grid(path, X, y, strata=strata)
    alone = sw.l1_path(X[20:], y[20:], "cox")
    np.testing.assert_allclose(path.at(0.03)[0], alone.at(0.04)[0], atol=1e-6)


def test_splitting_a_follow_up_changes_nothing():
    X, y = problem("cox", ties=True)
    cut = y[:, 0] * np.random.default_rng(1).uniform(0.1, 0.9, 80)
    parts = np.vstack([np.c_[0 * cut, cut, 0 * cut], np.c_[cut, y]])
    split = sw.l1_path(np.vstack([X, X]), parts, "cox").at(0.01)[0]
    np.testing.assert_allclose(split, sw.l1_path(X, y, "cox").at(0.02)[0], atol=1e-6)


@pytest.mark.parametrize("spread", [1, 30, 3000])
def test_late_entries_keep_their_digits_whatever_the_hazards(spread):
    from sparsewise.data.dataset import Dataset
    from sparsewise.losses.catalogue import implementation

    rng = np.random.default_rng(0)
    y, weights = problem("cox", starts=True)[1], rng.dirichlet(np.ones(80))
    loss, predictors = implementation("cox").on(Dataset(None, y, weights)), rng.normal(size=(2, 80))
    ours = [loss.at(spread * each) for each in predictors]
    values, gradients = zip(
        *(cox_loss(y, spread * each, weights) for each in predictors), strict=True
    )
    np.testing.assert_allclose([point.gradient for point in ours], gradients, atol=1e-14)
    assert ours[0].value - ours[1].value == pytest.approx(values[0] - values[1], rel=1e-10)


def test_copies_and_constants_within_groups():
    X, y = problem("poisson")
    X[:, 1], X[:, 5], X[:, 6], X[:, 9:] = X[:, 0], X[:, 0], 7.0, 0.0
    for ratio in (1.0, 0.5):
        options = {"feature_groups": np.arange(12) // 3, "group_ratio": ratio}
        assert_optimal_grid(sw.l1_path(X, y, "poisson", **options), X, y, **options)


def test_the_oracle_notices_a_wrong_solution():
    X, y = problem("cox")
    path = sw.l1_path(X, y, "cox")
    assert worst_violation(X, y, path.loss, 0.05, 1.001 * path.at(0.05)[0], 0) > 1e-4


def changed(values, row, value):
    values = np.array(values, float)
    values[row] = value
    return values


X, TIMES = problem("cox", starts=True)
ONES = np.ones(80)


@pytest.mark.parametrize(
    ("y", "loss", "options", "message"),
    [
        (changed(ONES, 7, -1), "poisson", {}, "-1 at row 7"),
        (changed(ONES, 8, 0), "gamma", {}, "0 at row 8.*Tweedie"),
        (0 * ONES, "poisson", {}, "0 in every row"),
        (ONES, "poisson", {"exposure": changed(ONES, 9, 0)}, "exposure is 0 at row 9"),
        (ONES, "poisson", {"offset": changed(ONES, 3, np.nan)}, "offset contains NaN at row 3"),
        (ONES, "squared", {"exposure": ONES}, "exposure needs"),
        (ONES, "poisson", {"strata": ONES}, "strata needs"),
        (changed(TIMES, (5, 0), 99), "cox", {}, "start 99 .* at row 5"),
        (changed(TIMES, (6, 2), 2), "cox", {}, "2 at row 6.*status == 2"),
        (changed(TIMES[:, 1:], (4, 0), -1), "cox", {}, "-1 at row 4"),
        (TIMES * [1, 1, 0], "cox", {}, "no event"),
        (ONES, "cox", {}, r"\(time, event\)"),
        (ONES, "huber", {"l1_ratio": 0.5}, "l1_ratio needs the squared loss"),
        (ONES, "absolute", {"feature_groups": np.arange(12) // 2}, "feature_groups needs"),
        (ONES, "squared", {"feature_groups": [0, 1]}, "each of the 12 columns"),
        (ONES, "squared", {"feature_groups": {"a": [0, 1], "b": [1]}}, "both 'a' and 'b'"),
        (ONES, "squared", {"feature_groups": {"a": ["x99"]}}, "no such column"),
        (ONES, "squared", {"group_ratio": 0.5}, "needs feature_groups"),
        (ONES, "squared", {"l1_ratio": 0}, "ridge"),
        (ONES, "squared", {"alphas": [0.1, -1]}, "alphas must be"),
    ],
)
def test_bad_input_is_named(y, loss, options, message):
    with pytest.raises(ValueError, match=message):
        sw.l1_path(X, y, loss, **options)


@pytest.mark.parametrize("loss", FAMILIES)
def test_columns_that_say_nothing_give_the_null_model(loss):
    with warnings.catch_warnings(action="error"):
        path = sw.l1_path(np.ones((80, 3)), problem(loss)[1], loss, feature_groups=[0, 0, 1])
    assert not path.coefs.nnz
