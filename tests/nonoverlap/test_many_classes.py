"""The steps and the search that large problems take, on problems small enough to check."""

import io
import re

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import log_softmax
from tqdm import tqdm

import sparsewise as sw
from sparsewise.selection import fold_problems
from sparsewise.selection.grid_search import SearchProgress
from sparsewise.solvers.nonoverlap import descent, objective, problem, working_columns
from tests.nonoverlap.oracle import draw, violation
from tests.nonoverlap.test_solver import KINDS


@pytest.fixture
def as_if_large(monkeypatch):
    monkeypatch.setattr(descent, "MANY_SCORES", 0)
    for module in (objective, working_columns, problem):
        monkeypatch.setattr(module, "SMALL", 0)


@pytest.fixture
def sweeps_alone(as_if_large, monkeypatch):
    """No other kind of step can finish what the sweeps leave."""
    monkeypatch.setattr(descent, "LARGEST_HESSIAN", -1)
    monkeypatch.setattr(descent, "MOST_FAILURES", 0)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"l2": 0.1, "tol": 1e-8},
        {"ldd": 0.002},
        {"exclusive": 0.02},
        {"disjoint": True},
        {"fit_intercept": False},
        {"standardize": True},
    ],
    ids=str,
)
def test_sweeps_alone_reach_a_stationary_point(sweeps_alone, form, options):
    for seed in range(3):
        X, y = draw(seed, n_rows=150, n_columns=20, n_classes=5)
        X, weights = np.maximum(X, 0) * np.arange(1, 21), np.random.default_rng(seed).random(150)
        model = sw.NonoverlapClassifier(0.03, **{"ldd": 0} | options).fit(form(X), y, weights)
        assert violation(model, X, y, weights) < 2 * model.tol


@pytest.mark.parametrize("kind", KINDS)
def test_hard_problems_that_start_with_sweeps(as_if_large, kind):
    for seed, options in enumerate([{"ldd": 0}, {"ldd": 0.01}, {"ldd": 0, "exclusive": 0.01}]):
        X, y = KINDS[kind](*draw(seed, n_classes=4))
        assert violation(sw.NonoverlapClassifier(0.01, **options).fit(X, y), X, y) < 2e-4


@pytest.mark.parametrize("unit", [1e-30, 1e30])
def test_single_precision_does_not_limit_the_units(sweeps_alone, unit):
    X, y = draw(0)
    plain, scaled = (sw.NonoverlapClassifier(0.02 * u, ldd=0).fit(X * u, y) for u in (1, unit))
    np.testing.assert_allclose(scaled.coef_ * unit, plain.coef_, atol=1e-3)


def test_sweeps_keep_signs_and_factors(request):
    X, y = draw(1, n_rows=200, n_classes=5)
    model = sw.NonoverlapClassifier(0.01, ldd=0, positive=True, penalty_factor=np.arange(1, 13) / 6)
    expected = model.fit(X, y).coef_
    request.getfixturevalue("sweeps_alone")
    np.testing.assert_allclose(model.fit(X, y).coef_, expected, atol=2e-3)
    assert model.coef_.min() == 0


def test_neither_compressing_nor_keeping_the_folds_changes_the_search(monkeypatch):
    X, y = draw(2, n_rows=150)
    X, model = X * (X > 1.4), sw.NonoverlapClassifierCV(cv=3, alphas=5, ldds=[0], exclusives=[0])
    expected = model.fit(X, y).cv_results_["mean_test_score"]
    monkeypatch.setattr(problem, "SMALL", 0)
    monkeypatch.setattr(fold_problems, "MOST_KEPT", 0)
    np.testing.assert_allclose(model.fit(X, y).cv_results_["mean_test_score"], expected, rtol=1e-5)


def test_the_bar_tells_the_time_left_and_ends_full(capsys):
    sw.NonoverlapClassifierCV(cv=2, verbose=True).fit(*draw(0))
    assert re.search(r"100%.* so far, about 00:00 left\s*$", capsys.readouterr().err)


def test_the_bar_never_overtakes_a_path_that_is_longer_than_expected():
    with tqdm(total=0, file=io.StringIO()) as bar:
        progress = SearchProgress(bar, fits_per_alpha=1)
        progress.expect(2)
        progress.start(100, prune=True)
        for place in range(30):
            progress.fitted(place)
        assert 0.9 < bar.n < 1
        progress.finish(30)
        assert bar.n == pytest.approx(1)


@pytest.fixture(scope="module")
def own_variables():
    X, y, true = sw.datasets.make_nonoverlap_classes(300, n_classes=5, random_state=3)
    fits = [sw.NonoverlapClassifierCV(cv=3, prune=flag).fit(X, y) for flag in (False, True)]
    return X, y, true, *fits


def test_reassigning_drops_false_selections():
    false = np.zeros(2)
    for seed in range(3):
        X, y, true = sw.datasets.make_nonoverlap_classes(500, random_state=seed)
        for flag in (False, True):
            model = sw.NonoverlapClassifierCV(cv=2, reassign=flag).fit(X, y)
            false[int(flag)] += np.sum(model.support_ & (true[model.classes_] == 0))
    assert false[1] < 0.75 * false[0]


def test_the_results_describe_the_reassigned_model(own_variables):
    X, y, _, first, second = own_variables
    assert (first.reassigned_, second.reassigned_) == (False, True)
    assert violation(first, X, y) < 2e-4
    assert second.cv_results_["n_selected"][second.best_index_] == second.support_.sum()
    assert second.cv_results_["overlap"][second.best_index_] == second.overlap_


def test_the_reassigned_model_is_the_ridge_fit_on_its_support(own_variables):
    X, y, _, first, second = own_variables
    assert (first.alpha_, first.exclusive_) == (second.alpha_, second.exclusive_)
    sizes = np.abs(first.coef_).max(axis=0)
    free = np.column_stack([second.support_, np.ones(len(second.classes_), bool)])
    observed = y[:, None] == second.classes_

    def posterior(values):
        params = np.zeros(free.shape)
        params[free] = values
        prior = np.sum(params[:, :-1] ** 2) / np.mean(sizes[sizes > 0] ** 2) / 2
        return prior - log_softmax(X @ params[:, :-1].T + params[:, -1], axis=1)[observed].sum()

    found = np.column_stack([second.coef_, second.intercept_])[free]
    assert posterior(found) <= minimize(posterior, 0.9 * found).fun + 1e-4


def test_a_large_search_stops_sooner_at_no_real_loss(own_variables, monkeypatch):
    X, y, _, whole, _ = own_variables
    monkeypatch.setattr("sparsewise.selection.grid_search.LARGE", 0)
    short = sw.NonoverlapClassifierCV(cv=3, prune=False).fit(X, y).cv_results_
    scores, errors = (whole.cv_results_[f"{name}_test_score"] for name in ("mean", "sem"))
    assert len(short["alpha"]) < len(scores)
    assert short["mean_test_score"].max() > scores.max() - errors[scores.argmax()] / 2


def test_shared_variables_are_not_forced_apart():
    X, y, _ = sw.datasets.make_nonoverlap_classes(400, n_classes=5, n_shared=5, random_state=0)
    model = sw.NonoverlapClassifierCV(cv=3).fit(X, y)
    assert not model.reassigned_
    assert model.overlap_ > 0.1


def test_a_wrong_flag_is_refused_before_the_search():
    with pytest.raises(ValueError, match="reassign"):
        sw.NonoverlapClassifierCV(reassign="yes").fit(None, None)
