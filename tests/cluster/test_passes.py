"""Losses that take several passes over Dask data, against memory and optimality conditions."""

import pickle
from collections import Counter

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import StratifiedKFold

import sparsewise as sw

N, EDGES = 1500, [0, 0, 600, 1500]
RNG = np.random.default_rng(0)
X = RNG.normal(size=(N, 5)) + RNG.normal(size=(N, 1))
ETA = X[:, :3] @ [1.0, -0.7, 0.4]
X = X * np.geomspace(0.5, 2, 5) + np.arange(5)
Y = {
    "logistic": np.where(RNG.random(N) < expit(ETA), "yes", "no"),
    "poisson": RNG.poisson(np.exp(ETA / 2)),
    "huber": ETA + RNG.standard_t(2, N),
}
WEIGHTS, YEARS = RNG.exponential(size=N) * (RNG.random(N) > 0.1), RNG.uniform(0.5, 2, N)
FREE = [1, 1, 1, 0, 2]


@pytest.fixture(autouse=True)
def _a_small_sample_in_this_thread(monkeypatch):
    monkeypatch.setattr("sparsewise.path.pilot.PILOT_ROWS", 300)
    with dask.config.set(scheduler="synchronous"):
        yield


def lazy(values, reads=None):
    """An array that counts how often its chunks are read."""

    def read(chunk, block_id=None):
        if reads is not None:
            reads[block_id] += 1
        return chunk

    chunks = tuple(np.diff(EDGES).tolist()), *values.shape[1:]
    return da.from_array(values, chunks).map_blocks(read, meta=values[:0])


def assert_close(found, expected):
    assert found.selected_ == expected.selected_
    for name in ("coef_", "intercept_", "alpha_"):
        np.testing.assert_allclose(getattr(found, name), getattr(expected, name), 0, 1e-6)
    for key, values in getattr(expected, "cv_results_", {}).items():
        np.testing.assert_allclose(found.cv_results_[key], values, 1e-6, 1e-6, err_msg=key)


@pytest.mark.parametrize("loss", Y)
def test_every_point_of_a_path_is_optimal(loss):
    path = sw.l1_path(lazy(X, reads := Counter()), Y[loss], loss, sample_weight=WEIGHTS, alphas=12)
    assert max(reads.values()) <= 15
    fitted = (path.coefs @ X.T).T + path.intercepts
    if loss == "huber":
        in_memory = sw.l1_path(X, Y[loss], loss, sample_weight=WEIGHTS, alphas=1)
        assert path.loss.delta == pytest.approx(in_memory.loss.delta, 1e-12)
        pulls = np.clip(Y[loss][:, None] - fitted, -path.loss.delta, path.loss.delta)
    elif loss == "poisson":
        pulls = Y[loss][:, None] - np.exp(fitted)
    else:
        pulls = (Y[loss] == "yes")[:, None] - expit(fitted)
    pulls, coefs = pulls.T * WEIGHTS / WEIGHTS.sum(), path.coefs.toarray()
    np.testing.assert_allclose(pulls.sum(axis=1), 0, atol=1e-7)
    shares = pulls @ X / path.alphas[:, None]
    assert np.abs(shares).max(axis=1) == pytest.approx(1, abs=2e-6)
    np.testing.assert_allclose(shares[coefs != 0], np.sign(coefs[coefs != 0]), 2e-6)
    assert coefs[-1].all()
    assert path.gaps.max() < 1e-6


@pytest.mark.parametrize(
    ("model", "given", "passes"),
    [
        (sw.L1ClassifierCV(cv=3, random_state=1), {"sample_weight": WEIGHTS}, 18),
        (
            sw.L1ClassifierCV(cv=3, relax=True, class_weight="balanced", l2=0.01, rule="1se"),
            {"groups": np.arange(N) % 17, "offset": YEARS},
            30,
        ),
        (sw.L1ClassifierCV(cv=StratifiedKFold(2), scoring="accuracy", standardize=True), {}, 18),
        (
            sw.L1RegressorCV(loss="poisson", cv=3, penalty_factor=FREE, random_state=0),
            {"exposure": YEARS, "sample_weight": WEIGHTS},
            22,
        ),
        (sw.L1RegressorCV(loss="poisson", rule="ebic", positive=True, fit_intercept=False), {}, 12),
        (sw.L1RegressorCV(loss="huber", cv=3, scoring="r2", standardize=True), {}, 22),
    ],
    ids=["logistic", "relaxed", "accuracy", "poisson", "ebic", "huber"],
)
def test_cross_validation_matches_memory(model, given, passes):
    model, y = clone(model).set_params(alphas=8, alpha_min_ratio=0.003), Y[model.loss]
    found = clone(model).fit(lazy(X, reads := Counter()), y, **given)
    assert_close(found, model.fit(X, y, **given))
    assert max(reads.values()) <= passes
    assert b"dask" not in pickle.dumps(found)


@pytest.mark.parametrize("loss", Y)
def test_columns_that_the_sample_or_a_fold_lacks(loss):
    """Rare ones with large effects, a copy and a constant. Full Newton steps would overshoot."""
    rng, rare = np.random.default_rng(1), np.zeros((N, 2))
    rare[np.setdiff1d(np.arange(N), sw.path.pilot.pilot_rows(N))[::100], 0] = rare[:9, 1] = 1
    wide, eta = np.column_stack([X + 1e4, rare, 3 * X[:, 0], np.ones(N)]), ETA + rare @ [5, 3]
    y = {
        "logistic": rng.random(N) < expit(eta - 4),
        "poisson": rng.poisson(np.exp(eta / 2)),
        "huber": 30 * eta + rng.standard_cauchy(N),
    }[loss]
    tuned = sw.L1ClassifierCV if loss == "logistic" else sw.L1RegressorCV
    model = tuned(loss=loss, cv=2, alphas=4, alpha_min_ratio=1e-3)
    found = clone(model).fit(lazy(wide, reads := Counter()), y)
    assert max(reads.values()) <= 40
    np.testing.assert_allclose(found.coef_, model.fit(wide, y).coef_, atol=1e-5)
    scores = (each.cv_results_["mean_test_score"] for each in (found, model))
    np.testing.assert_allclose(*scores, rtol=1e-6)


def test_a_small_table_takes_one_pass_and_is_fitted_in_memory(assert_same_fit):
    small, y, reads = X[:300], Y["huber"][:300], Counter()
    rows = da.from_array(small, (100, 5)).map_blocks(lambda b: reads.update([len(b)]) or b)
    assert_same_fit(*(sw.L1RegressorCV(loss="huber", cv=2).fit(x, y) for x in (rows, small)))
    assert reads[100] == 3


def test_a_frame_is_fitted_predicted_scored_and_saved(tmp_path):
    table = pd.DataFrame(X, columns=list("abcde")).assign(years=YEARS, **Y)
    frame, names = dd.from_pandas(table, 2), list("abcde")
    rows, here = frame[names], table[names]
    found = sw.L1Classifier(0, max_features=3).fit(rows, frame.logistic)
    assert_close(found, sw.L1Classifier(0, max_features=3).fit(here, table.logistic))
    sw.save(found, tmp_path / "model.npz")
    found = sw.load(tmp_path / "model.npz")
    assert found.predict(rows).compute().tolist() == found.predict(here).tolist()
    np.testing.assert_allclose(found.predict_proba(rows).compute(), found.predict_proba(here))
    assert found.score(rows, frame.logistic) == pytest.approx(found.score(here, table.logistic))

    rate = sw.L1Regressor(0.01, loss="poisson").fit(rows, frame.poisson, exposure=frame.years)
    means = rate.predict(here, exposure=YEARS)
    for years in (frame.years, YEARS):
        np.testing.assert_allclose(rate.predict(rows, exposure=years).compute(), means)
    score = rate.score(rows, frame.poisson, exposure=2)
    assert score == pytest.approx(rate.score(here, table.poisson, exposure=2))
    with pytest.raises(ValueError, match="needs exposure"):
        rate.predict(rows)


def test_any_classifier_predicts_an_array_lazily():
    three, two = (sw.L1Classifier().fit(X, np.digitize(ETA, cuts)) for cuts in ([-1, 1], [0]))
    for model, given in ((three, {}), (two, {}), (two, {"offset": YEARS})):
        for method in (model.predict, model.predict_proba, model.decision_function):
            found = method(lazy(X, reads := Counter()), **given)
            assert not reads
            expected = method(X, **given)
            assert found.shape == expected.shape
            np.testing.assert_allclose(found.compute(), expected)


def test_what_has_no_solution_or_was_not_solved_says_so(monkeypatch):
    with pytest.warns(ConvergenceWarning, match="unpenalized variables separate"):
        sw.L1Classifier(penalty_factor=FREE).fit(lazy(X), X[:, 3] > 3)
    monkeypatch.setattr("sparsewise.distributed.newton.MOST_PASSES", 1)
    with pytest.warns(ConvergenceWarning) as caught:
        sw.L1ClassifierCV(alphas=3, cv=2, alpha_min_ratio=0.1).fit(lazy(X), Y["logistic"])
    assert "fail the optimality certificate" in str(caught[0].message)
    assert "models of the folds" in str(caught[1].message)


@pytest.mark.parametrize(
    ("model", "y", "given", "message"),
    [
        (sw.L1Classifier(), np.arange(N) % 3, {}, "3 classes, and more than two"),
        (sw.L1Classifier(), np.ones(N), {}, "only one class"),
        (sw.L1Classifier(), ETA, {}, "Unknown label type"),
        (sw.L1Classifier(), np.where(ETA > 2, np.nan, ETA > 0), {}, "NaN in y"),
        (sw.L1Classifier(), np.arange(N - 1) % 2, {}, "1500 in all, not 1499"),
        (sw.L1Regressor(loss="poisson"), -np.ones(N), {}, "y is -1 in some row"),
        (sw.L1Regressor(loss="poisson"), np.zeros(N), {}, "no rate fits"),
        (sw.L1Regressor(loss="poisson"), YEARS, {"exposure": WEIGHTS}, "exposure is 0 in some"),
        (sw.L1Regressor(loss="huber"), ETA, {"exposure": YEARS}, "exposure needs the loss"),
        (sw.L1Regressor(loss="huber"), ETA, {"sample_weight": ETA > 2}, "Too few rows"),
    ],
)
def test_bad_data_is_explained(model, y, given, message):
    with pytest.raises(ValueError, match=message):
        model.fit(lazy(X), y, **given)


@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize("loss", Y)
def test_of_a_column_and_its_copies_only_one_is_selected(loss, positive):
    """In the sample a rare column and its near copy are alike, and so they are in one fold."""
    rare = np.zeros((N, 2))
    rare[::50] = 1
    rare[np.setdiff1d(np.arange(400), sw.path.pilot.pilot_rows(N))[-1], 0] = 1
    wide = np.column_stack([X[:, :2], X[:, 0], 7 - 3 * X[:, 1], rare])
    y = X[:, 0] > 0 if loss == "logistic" else Y[loss]
    tuned = sw.L1ClassifierCV if loss == "logistic" else sw.L1RegressorCV
    model = tuned(loss=loss, cv=3, alphas=8, standardize=True, positive=positive)
    found, expected = clone(model).fit(lazy(wide), y), model.fit(wide, y)
    used = found.path_.coefs.toarray() != 0
    assert not used[:, 2].any()
    assert positive or not used[:, 3].any()
    np.testing.assert_allclose(found.path_.l1_norms, expected.path_.l1_norms, 1e-5)
    assert found.cv_results_["n_selected"].tolist() == expected.cv_results_["n_selected"].tolist()


def test_separation_is_noticed_though_the_sample_has_gone_all_the_way():
    level = np.arange(N) % 20 == 0
    wide, y = np.column_stack([X, level]), (Y["logistic"] == "yes") & ~level
    with pytest.warns(ConvergenceWarning, match="unpenalized variables separate"):
        sw.L1Classifier(penalty_factor=[1, 1, 1, 1, 1, 0]).fit(lazy(wide), y)
    counts = Y["poisson"] * ~level
    with pytest.warns(ConvergenceWarning, match="unpenalized variables separate"):
        sw.L1Regressor(loss="poisson", penalty_factor=[1, 1, 1, 1, 1, 0]).fit(lazy(wide), counts)


@pytest.mark.parametrize("most", [1, 3])
def test_max_features_ends_huber_where_the_exact_path_does(most):
    model = sw.L1Regressor(0, loss="huber", max_features=most)
    found = clone(model).fit(lazy(X, reads := Counter()), Y["huber"])
    assert_close(found, model.fit(X, Y["huber"]))
    assert max(reads.values()) <= 30
