"""What a search leaves out to save time does not change its answer."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.linear_model import Lasso
from sklearn.model_selection import KFold, ShuffleSplit, TimeSeriesSplit

import sparsewise as sw
from sparsewise.path import tracing
from sparsewise.selection import path_search
from sparsewise.solvers.nonoverlap.solver import Solver
from tests.family_oracles import outcome

PLACES = np.arange(30) * 200 + 7


def spread_out(loss):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 30)) * (rng.random((60, 30)) < 0.5)
    wide = np.zeros((60, 6000))
    wide[:, PLACES] = X
    y = rng.integers(0, 3, 60) if loss == "multinomial" else outcome(rng, loss, X[:, 0] - X[:, 9])
    return wide, y


@pytest.mark.parametrize(
    ("loss", "model"),
    [
        ("squared", sw.L1RegressorCV(penalty_factor=np.linspace(0.5, 2, 6000), relax=True)),
        ("squared", sw.L1RegressorCV(l1_ratio=[0.5, 1], feature_groups=np.arange(6000) // 3)),
        ("squared", sw.L1RegressorCV(rule="ebic")),
        ("squared", sw.L1RegressorCV(scoring=lambda model, X, y: -abs(model.coef_[7] - 0.8))),
        ("multinomial", sw.L1ClassifierCV()),
        ("cox", sw.L1SurvivalCV()),
    ],
)
def test_empty_columns_change_nothing(loss, model):
    X, y = spread_out(loss)
    model = model.set_params(alphas=6, alpha_min_ratio=0.1, cv=2)
    dense, narrowed = clone(model).fit(X, y), clone(model).fit(sparse.csr_array(X), y)
    np.testing.assert_allclose(narrowed.coef_, dense.coef_, atol=1e-3)
    scores = (each.cv_results_["mean_test_score"] for each in (dense, narrowed))
    np.testing.assert_allclose(*scores, rtol=1e-3)
    if dense.path_ is not None:
        alpha = dense.path_.alphas[2:4].mean()
        np.testing.assert_allclose(narrowed.path_.at(alpha)[0], dense.path_.at(alpha)[0], atol=1e-4)


@pytest.mark.parametrize(
    "model",
    [
        sw.L1Classifier(0.02, relax=True),
        sw.L1ClassifierCV(rule="ebic", alphas=4, alpha_min_ratio=0.3),
        sw.NonoverlapClassifier(0.02, exclusive=0.01, penalty_factor=np.linspace(0.5, 2, 6000)),
        sw.NonoverlapClassifierCV(alphas=[0.1, 0.03], ldds=[0.01], exclusives=[0], cv=2),
        sw.NonoverlapRegressor(0.05, positive=True),
        sw.NonoverlapRegressorCV(alphas=[0.3, 0.1], ldds=[0], exclusives=[0.1], rule="ebic"),
    ],
    ids=lambda model: type(model).__name__,
)
def test_models_of_several_responses_leave_out_empty_columns(model, monkeypatch):
    X, y = spread_out("multinomial")
    y = y if is_classifier(model) else X[:, PLACES[:2]] + 0.1 * y[:, None]
    dense, widths, make = clone(model).fit(X, y), set(), Solver.__init__
    monkeypatch.setattr(Solver, "__init__", lambda *a: widths.add(a[1].n_columns) or make(*a))
    narrowed = clone(model).fit(sparse.csr_array(X), y)
    assert max(widths) == 30
    assert narrowed.selected_ == dense.selected_
    np.testing.assert_allclose(narrowed.coef_, dense.coef_, atol=1e-3)
    if hasattr(dense, "cv_results_"):
        scores = (each.cv_results_["mean_test_score"] for each in (dense, narrowed))
        np.testing.assert_allclose(*scores, rtol=1e-3)


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csc_array, sparse.coo_array])
def test_no_solver_sees_empty_columns_and_errors_name_the_true_one(form, monkeypatch):
    widths, collect = [], tracing.collect
    monkeypatch.setattr(tracing, "collect", lambda *a: widths.append(a[1].n_columns) or collect(*a))
    X, y = spread_out("squared")
    assert sw.l1_path(form(X), y).coefs.shape[1] == 6000
    assert sw.L1RegressorCV(cv=2).fit(form(X), y).selected_[0] == "x7"
    assert set(widths) == {30}
    X[3, 407] = np.nan
    with pytest.raises(ValueError, match="column 407, row 3"):
        sw.L1RegressorCV().fit(form(X), y)


@pytest.mark.parametrize("noise", [1.0, 1e-9])
@pytest.mark.parametrize(
    "cv", [KFold(3), TimeSeriesSplit(3), ShuffleSplit(3, test_size=0.3, random_state=0)]
)
def test_tall_folds_are_scored_as_on_their_rows(cv, noise):
    rng = np.random.default_rng(0)
    X, weights, offset = rng.normal(50, 1, (700, 5)), rng.integers(0, 3, 700), rng.normal(size=700)
    y, alphas = X[:, 0] - X[:, 1] + noise * rng.normal(size=700), [0.3, 0.01, 1e-7]
    model = sw.L1RegressorCV(cv=cv, alphas=alphas).fit(X, y + offset, weights, offset=offset)
    for fold, (train, test) in enumerate(cv.split(X)):
        peers = [Lasso(a, tol=1e-14).fit(X[train], y[train], weights[train]) for a in alphas]
        errors = [(peer.predict(X[test]) - y[test]) ** 2 for peer in peers]
        expected = -np.average(errors, axis=1, weights=weights[test]) / 2
        np.testing.assert_allclose(model.cv_results_[f"split{fold}_test_score"], expected, 1e-4)


def wide_search(loss, strength=1.0, units=1.0, **settings):
    """The default search, and the same without its short cuts."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(130, 400))
    y = outcome(rng, loss, strength * X[:, :3].sum(axis=1))
    X[:, 0] *= units
    kind = {"logistic": sw.L1ClassifierCV, "cox": sw.L1SurvivalCV}.get(loss, sw.L1RegressorCV)
    model = kind(**settings) if loss == "cox" else kind(loss=loss, **settings)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(path_search, "LARGE", np.inf)
        whole = clone(model).fit(X, y)
    return model.fit(X, y), whole


@pytest.mark.parametrize("loss", ["logistic", "poisson", "cox"])
def test_a_large_search_ends_early_with_the_same_certified_model(loss):
    model, whole = wide_search(loss, strength=0.6)
    scores, all_scores = (each.cv_results_["mean_test_score"] for each in (model, whole))
    assert model.best_index_ < len(scores) < 0.7 * len(all_scores)
    assert model.path_.stop_reason == "alpha_min_ratio"
    assert model.path_.gaps.max() < 1e-6
    np.testing.assert_allclose(scores, all_scores[: len(scores)], rtol=2e-3)
    assert model.alpha_ == pytest.approx(whole.alpha_)
    np.testing.assert_allclose(model.coef_, whole.coef_, atol=1e-5)


def test_it_goes_on_for_columns_that_nearly_cancel():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 130))
    y = X[:, 0] + X[:, 2] + 0.2 * rng.normal(size=500)
    model = sw.L1RegressorCV(l1_ratio=0.999)
    assert model.fit(X, y).cv_results_["n_selected"][-1] <= 65
    X[:, 0] = X[:, 1] + 0.02 * X[:, 0]
    assert model.fit(X, y).score(X, y) > 0.9


@pytest.mark.parametrize("case", [{"strength": 100.0}, {"units": 0.02}])
def test_it_goes_on_while_the_score_improves_or_a_column_in_small_units_waits(case):
    model, whole = wide_search("squared", l1_ratio=0.9, cv=3, **case)
    assert model.alpha_ == pytest.approx(whole.alpha_, rel=0.1)
    assert ("x0" in model.selected_) == ("x0" in whole.selected_)
