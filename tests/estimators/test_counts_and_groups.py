"""Offsets, exposures, groups and the elastic net in the L1 regressors and classifiers."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import sparse
from sklearn.linear_model import ElasticNetCV, PoissonRegressor
from sklearn.metrics import log_loss, mean_poisson_deviance
from sklearn.model_selection import KFold, cross_val_score

import sparsewise as sw
from tests.family_oracles import violation

rng = np.random.default_rng(0)
X, YEARS = rng.normal(size=(240, 8)), rng.uniform(0.2, 5, 240)
CLAIMS = rng.poisson(YEARS * np.exp(0.6 * X[:, 0] - 0.4 * X[:, 1]))
Y = X[:, 0] - X[:, 1] + rng.normal(size=240)
THREE = (X[:, [0, 2, 4]] + rng.gumbel(size=(240, 3)) / 2).argmax(axis=1)


def test_an_exposure_is_a_rate_with_weights():
    model = sw.L1Regressor(0, loss="poisson").fit(X, CLAIMS, exposure=YEARS)
    peer = PoissonRegressor(alpha=0, solver="newton-cholesky", tol=1e-12)
    expected = peer.fit(X, CLAIMS / YEARS, YEARS).predict(X)
    np.testing.assert_allclose(model.predict(X, exposure=1), expected, 1e-6)
    np.testing.assert_allclose(model.predict(X, offset=np.log(YEARS)), YEARS * expected, 1e-6)
    for forgetful in (lambda: model.predict(X), lambda: model.score(X, CLAIMS)):
        with pytest.raises(ValueError, match="fitted with exposure"):
            forgetful()
    assert model.fit(X, CLAIMS).predict(X).shape == (240,)


@pytest.mark.parametrize(("scoring", "factor"), [(None, 0.5), ("neg_mean_poisson_deviance", 1)])
def test_folds_are_scored_with_their_own_exposure(scoring, factor):
    tuned = sw.L1RegressorCV(loss="poisson", cv=2, scoring=scoring, alphas=12)
    tuned.fit(X, CLAIMS, exposure=YEARS)
    half = tuned.with_best_params().fit(X[120:], CLAIMS[120:], exposure=YEARS[120:])
    deviance = mean_poisson_deviance(CLAIMS[:120], half.predict(X[:120], exposure=YEARS[:120]))
    found = tuned.cv_results_["split0_test_score"][tuned.best_index_]
    assert found == pytest.approx(-factor * deviance, 1e-5)
    assert len(tuned.path_.alphas) == len(tuned.cv_results_["alpha"]) == 12


def test_scikit_learn_can_route_the_exposure():
    with sklearn.config_context(enable_metadata_routing=True):
        model = sw.L1Regressor(0.05, loss="poisson").set_fit_request(exposure=True)
        model.set_score_request(exposure=True)
        assert cross_val_score(model, X, CLAIMS, params={"exposure": YEARS}).min() > 0.5


@pytest.mark.parametrize("loss", ["squared", "huber", "absolute"])
def test_tuning_with_an_offset_is_tuning_on_what_it_leaves(loss):
    plain = sw.L1RegressorCV(loss=loss, cv=3).fit(X, Y)
    moved = sw.L1RegressorCV(loss=loss, cv=3).fit(X, Y + YEARS, offset=YEARS)
    np.testing.assert_allclose(moved.predict(X, offset=YEARS), plain.predict(X) + YEARS, atol=1e-7)


def test_a_classifier_adds_the_offset_to_its_log_odds():
    y, offset = Y + YEARS > 2.5, 2 * YEARS
    tuned = sw.L1ClassifierCV(cv=KFold(2), alphas=8).fit(X, y, offset=offset)
    half = tuned.with_best_params().fit(X[120:], y[120:], offset=offset[120:])
    expected = log_loss(y[:120], half.predict_proba(X[:120], offset=offset[:120]))
    assert tuned.cv_results_["split0_test_score"][tuned.best_index_] == pytest.approx(
        -expected, 1e-5
    )
    assert tuned.score(X, y, offset=offset) > 0.8
    with pytest.raises(ValueError, match="second of two classes"):
        sw.L1Classifier().fit(X, THREE, offset=offset)


def test_a_fold_whose_training_counts_are_all_zero_is_left_out():
    y = np.where(np.arange(240) < 4, 3, 0)
    assert "split4_test_score" not in sw.L1RegressorCV(loss="poisson").fit(X, y).cv_results_
    selector = sw.StabilitySelector(sw.L1Regressor(0.5, loss="poisson"), n_subsamples=4)
    assert selector.fit(X, np.arange(240) == 0).selected_ == []


def test_stability_selection_takes_the_exposure_along():
    both = np.column_stack([X, np.log(YEARS)])
    selector = sw.StabilitySelector(sw.L1Regressor(0.6, loss="poisson"), n_subsamples=10)
    assert selector.fit(both, CLAIMS, exposure=YEARS).selected_ == ["x0", "x1"]
    assert "x8" in selector.fit(both, CLAIMS).selected_


def test_a_list_of_ratios_is_searched_as_scikit_learn_does():
    shared = X[:, :1] + 0.3 * X
    y, alphas = shared.sum(axis=1) + 6 * Y, np.geomspace(5, 0.05, 9)
    tuned = sw.L1RegressorCV(l1_ratio=[1, 0.1, 0.6], alphas=alphas).fit(shared, y)
    peer = ElasticNetCV(l1_ratio=[1, 0.1, 0.6], alphas=alphas, tol=1e-13, max_iter=10**5)
    peer.fit(shared, y)
    assert (tuned.l1_ratio_, tuned.alpha_) == (peer.l1_ratio_, peer.alpha_)
    errors = tuned.cv_results_["mean_test_squared_error"]
    np.testing.assert_allclose(errors, peer.mse_path_.mean(axis=2).ravel(), 1e-5)
    assert tuned.cv_results_["l1_ratio"][tuned.best_index_] == tuned.l1_ratio_
    np.testing.assert_allclose(tuned.with_best_params().fit(shared, y).coef_, peer.coef_, atol=1e-4)


def test_a_categorical_column_enters_whole():
    site = np.resize(list("pqrs"), 240)
    frame, y = pd.DataFrame({"a": X[:, 0], "site": site, "b": X[:, 5]}), Y + 3 * (site == "q")
    assert sw.L1Regressor(0.2).fit(frame, y).support_.tolist() == [1, 0, 1, 0, 0, 0]
    for groups in ("columns", {"where": "site"}, ["a", "where", None]):
        model = sw.L1Regressor(0.2, feature_groups=groups)
        assert model.fit(frame, y).support_.tolist() == [1, 1, 1, 1, 1, 0]
        selector = sw.StabilitySelector(model, n_subsamples=4).fit(frame, y)
        assert selector.frequencies_[1:5].tolist() == [1] * 4
    refit = sw.L1Regressor(0.2, feature_groups="columns", l1_ratio=0.9, relax=True).fit(frame, y)
    plain = sw.L1Regressor(0).fit(frame[["a", "site"]], y)
    np.testing.assert_allclose(refit.predict(frame), plain.predict(frame[["a", "site"]]), atol=1e-8)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    "options",
    [
        {"l1_ratio": 0.4},
        {"l1_ratio": 0.4, "penalty_factor": [1] * 6 + [0, 0]},
        {"feature_groups": np.arange(8) // 2},
        {"feature_groups": np.arange(8) // 2, "positive": True, "l2": 0.1},
        {"feature_groups": np.arange(8) // 4, "group_ratio": 0.5, "l1_ratio": 0.7},
        {"feature_groups": np.arange(8) // 2, "l1_ratio": 0.5, "penalty_factor": [1] * 6 + [0, 0]},
    ],
)
@pytest.mark.parametrize("alpha", [0.02, 5])
def test_the_multinomial_model_is_optimal_under_every_penalty(form, options, alpha):
    Z, ratio = X + 1, options.get("l1_ratio", 1)
    model = sw.L1Classifier(alpha, **options).fit(form(Z), THREE, YEARS)
    residuals = (np.eye(3)[THREE] - model.predict_proba(Z)).T * YEARS / YEARS.sum()
    correlations = residuals @ Z - (options.get("l2", 0) + alpha * (1 - ratio)) * model.coef_
    factors = np.array(options.get("penalty_factor", [1] * 8))
    shape = options.get("feature_groups", np.arange(8)), options.get("group_ratio", 1)
    for own, coef in zip(correlations, model.coef_, strict=True):
        assert violation(own, coef, alpha * ratio, factors, *shape, model.positive) < 1e-4 * alpha
    assert np.abs(residuals.sum(axis=1)).max() < 1e-4 * alpha


def test_each_class_is_tuned_to_its_own_group():
    tuned = sw.L1ClassifierCV(feature_groups=np.arange(8) // 2, rule="1se", cv=3).fit(X, THREE)
    by_group = np.abs(tuned.coef_).reshape(3, 4, 2)
    assert by_group.sum(axis=2).argmax(axis=1).tolist() == [0, 1, 2]
    np.testing.assert_array_equal(by_group.all(axis=2), by_group.any(axis=2))
    assert not by_group[:, 3].any()


def test_dask_data_refuses_what_its_moments_cannot_give():
    lazy = pytest.importorskip("dask.array").from_array(X, chunks=(60, 8))
    with pytest.raises(ValueError, match="l1_ratio and feature_groups need the data in memory"):
        sw.L1RegressorCV(l1_ratio=[1, 0.5]).fit(lazy, Y)
    with pytest.raises(ValueError, match="offset needs the data in memory"):
        sw.L1Regressor().fit(lazy, Y, offset=YEARS)
    assert len(sw.L1RegressorCV(alphas=7).fit(lazy, Y).path_.alphas) == 7
