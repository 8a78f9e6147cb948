"""prune=True: its refits against other libraries', and what it must respect."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.optimize import nnls
from sklearn.base import clone
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import KFold, TimeSeriesSplit

import sparsewise as sw
from sparsewise.data.moments import Moments
from sparsewise.losses.catalogue import Squared
from sparsewise.path.from_moments import MomentPaths
from sparsewise.path.options import Options
from sparsewise.selection import refits
from sparsewise.selection.folds import MomentFolds
from sparsewise.selection.path_search import PathSearch
from sparsewise.selection.pruning import shortest_good
from sparsewise.selection.scores import MomentScoring
from sparsewise.selection.search import Search
from sparsewise.selection.stepwise import make_moves

TRUE = [0, 3, 7]
SETTINGS = {"prune": True, "rule": "1se", "standardize": True, "random_state": 0}


def planted(n=300, p=20, seed=0):
    rng = np.random.default_rng(seed)
    Z = rng.normal(size=(n, p)) + 0.5 * rng.normal(size=(n, 1))
    return rng, Z * rng.uniform(0.5, 20, p) + 3, Z[:, TRUE] @ [1.0, -1.0, 0.8]


def amounts(**shape):
    rng, X, signal = planted(**shape)
    return X, signal + rng.normal(size=len(X))


@pytest.fixture
def wide_prior(monkeypatch):
    monkeypatch.setattr(refits, "NARROWEST_PRIOR", refits.WIDEST_PRIOR)


def chosen(model):
    return np.flatnonzero(model.coef_).tolist()


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("shape", [(300, 20), (80, 200), (1500, 20)])
def test_the_refit_is_least_squares_on_a_short_list(shape, fit_intercept):
    rng, X, signal = planted(*shape)
    X -= 3
    weights, offset = rng.uniform(0.5, 2, len(X)), rng.normal(size=len(X))
    y = signal + offset + 5 * fit_intercept + 0.5 * rng.normal(size=len(X))
    model = sw.L1RegressorCV(fit_intercept=fit_intercept, **SETTINGS)
    model.fit(X, y, weights, offset=offset)
    used = chosen(model)
    exact = LinearRegression(fit_intercept=fit_intercept).fit(X[:, used], y - offset, weights)
    assert model.pruned_
    assert set(TRUE) <= set(used)
    assert len(used) <= 4
    assert model.coef_[used] == pytest.approx(exact.coef_, rel=1e-7)
    assert model.intercept_ == pytest.approx(exact.intercept_, abs=1e-7)


@pytest.mark.usefixtures("wide_prior")
def test_a_logistic_refit_has_only_its_prior():
    rng, X, signal = planted()
    y = 1.5 * signal + rng.logistic(size=len(X)) > 1
    model = sw.L1ClassifierCV(**SETTINGS).fit(X, y)
    scale = X[:, TRUE].std(axis=0)
    exact = LogisticRegression(C=refits.WIDEST_PRIOR**2, tol=1e-10).fit(X[:, TRUE] / scale, y)
    assert model.pruned_
    assert chosen(model) == TRUE
    assert model.coef_[0, TRUE] * scale == pytest.approx(exact.coef_[0], rel=1e-5)
    assert model.intercept_ == pytest.approx(exact.intercept_, abs=1e-5)


@pytest.mark.parametrize("loss", ["poisson", "gamma", "tweedie"])
@pytest.mark.usefixtures("wide_prior")
def test_log_link_refits_match_statsmodels(loss):
    sm = pytest.importorskip("statsmodels.api")
    rng, X, signal = planted()
    exposure, weights = rng.uniform(1, 5, (2, len(X)))
    mean = exposure * np.exp(signal / 2)
    y = rng.gamma(3, mean / 3) if loss == "gamma" else rng.poisson(mean)
    model = sw.L1RegressorCV(loss=loss, **SETTINGS).fit(X, y, weights, exposure=exposure)
    family = sm.families.Tweedie(var_power=2 if loss == "gamma" else 1.5)
    family = sm.families.Poisson() if loss == "poisson" else family
    columns = sm.add_constant(X[:, TRUE])
    exact = sm.GLM(y, columns, family, offset=np.log(exposure), var_weights=weights).fit()
    assert model.pruned_
    assert chosen(model) == TRUE
    assert np.abs([model.intercept_, *model.coef_[TRUE]] - exact.params).max() < 0.01
    assert (np.abs(model.coef_[TRUE] - exact.params[1:]) < 0.03 * exact.bse[1:]).all()


@pytest.mark.usefixtures("wide_prior")
def test_a_cox_refit_with_strata_and_ties_matches_statsmodels():
    sm = pytest.importorskip("statsmodels.api")
    rng, X, signal = planted()
    strata, offset = np.arange(len(X)) % 2, rng.normal(size=len(X)) / 2
    times = np.ceil(20 * rng.exponential(np.exp(strata - signal - offset)))
    events = rng.random(len(X)) < 0.8
    model = sw.L1SurvivalCV(**SETTINGS)
    model.fit(X, np.column_stack([times, events]), strata=strata, offset=offset)
    exact = sm.PHReg(times, X[:, TRUE], events, strata=strata, offset=offset, ties="efron").fit()
    assert model.pruned_
    assert chosen(model) == TRUE
    assert (np.abs(model.coef_[TRUE] - exact.params) < 0.03 * exact.bse).all()


@pytest.mark.parametrize("seed", range(5))
def test_no_single_move_improves_where_the_sweeps_end(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(60, 12)) + rng.normal(size=(60, 1))
    y = X @ rng.normal(size=12) / 4 + rng.normal(size=60)
    starts = np.array([0, 1, 2, 5, 6, 7, 9, 10, 11, 12])
    sizes, inside = np.diff(starts), rng.random(9) < 0.5
    prices = 2.0 + 2 * sizes
    positive = np.zeros(12, bool)
    table = X.T @ np.c_[X, y]
    make_moves(table, 0 * table, starts, inside, np.ones(9, bool), prices, positive, 12, 100)

    def cost(*flipped):
        units = inside ^ np.isin(np.arange(9), flipped)
        columns = X[:, np.repeat(units, sizes)]
        return np.sum((y - columns @ np.linalg.lstsq(columns, y, None)[0]) ** 2) + prices @ units

    singles = np.flatnonzero(sizes == 1)
    swaps = [pair for pair in combinations(singles, 2) if inside[pair[0]] != inside[pair[1]]]
    assert cost() < min(cost(*move) for move in [*zip(range(9)), *swaps])


@pytest.mark.parametrize(
    ("lasso", "short", "expected"), [(1.9, -0.9, 3), (1.9, -1.1, 2), (2.1, -0.9, 1)]
)
def test_the_rule_counts_in_paired_standard_errors(lasso, short, expected):
    hardness, wobble = np.array([[0, 50, -80, 20], [1, -1, 1, -1]])
    error = wobble.std(ddof=1) / 2
    gains = [np.full(4, -9.0), lasso * error + wobble, np.zeros(4), short * error - wobble]
    scores = np.column_stack(gains) + hardness[:, None]
    assert shortest_good(scores, np.ones(4), np.array([0, 20, 6, 4]), n_lasso=2) == expected


def test_many_weak_effects_keep_the_lasso_and_noise_keeps_nothing():
    rng = np.random.default_rng(0)
    X, noise = rng.normal(size=(200, 80)), rng.normal(size=200)
    model = sw.L1RegressorCV(cv=10, **SETTINGS).fit(X, X.sum(axis=1) / 5 + noise)
    assert not model.pruned_
    assert model.best_index_ == model.cv_results_["mean_test_score"].argmax()
    assert not chosen(model.fit(X, noise))


def test_results_hold_the_lasso_unchanged_and_then_the_refits():
    X, y = amounts()
    model = sw.L1RegressorCV(**SETTINGS).fit(X, y)
    plain = clone(model).set_params(prune=False).fit(X, y)
    table = pd.DataFrame(model.cv_results_)
    lasso = table[table.threshold.isna()].drop(columns="threshold")
    pd.testing.assert_frame_equal(lasso, pd.DataFrame(plain.cv_results_))
    assert not plain.pruned_
    best = table.iloc[model.best_index_]
    assert best.n_selected == 3
    assert best.alpha == model.alpha_
    assert best.threshold > 0
    train, test = next(KFold(5).split(X))
    model.set_params(cv=[(train, test)], rule="min").fit(X, y)
    errors = y[test] - LinearRegression().fit(X[train][:, TRUE], y[train]).predict(X[test][:, TRUE])
    scores = model.cv_results_["mean_test_score"]
    assert scores[-1] == pytest.approx(-np.mean(errors**2) / 2)
    assert scores[model.best_index_] == scores.max()


def test_the_plain_estimator_and_stability_use_a_lasso_of_the_same_size():
    X, y = amounts()
    model = sw.L1RegressorCV(**SETTINGS).fit(X, y)
    assert model.with_best_params().fit(X, y).coef_ == pytest.approx(model.coef_)
    selector = sw.StabilitySelector(model, n_subsamples=10, random_state=0).fit(X, y)
    assert np.flatnonzero(selector.get_support()).tolist() == TRUE


def test_a_kept_column_stays_and_signs_hold():
    X, y = amounts()
    factors = np.where(np.arange(20) == 11, 0.0, 1.0)
    model = sw.L1RegressorCV(penalty_factor=factors, **SETTINGS).fit(X, y)
    assert model.pruned_
    assert chosen(model) == [*TRUE, 11]
    model = sw.L1RegressorCV(positive=True, **SETTINGS).fit(X, y)
    assert model.pruned_
    assert chosen(model) == [0, 7]
    used = X[:, [0, 3, 7]]
    assert model.coef_[TRUE] == pytest.approx(nnls(used - used.mean(axis=0), y - y.mean())[0])
    model = sw.L1ClassifierCV(positive=True, **SETTINGS).fit(X, y > 0)
    assert model.coef_.min() == 0
    assert chosen(model) == [0, 7]


def test_a_ridge_and_a_limit_on_size_hold_for_refits():
    X, y = amounts()
    model = sw.L1RegressorCV(l2=0.5, **SETTINGS | {"standardize": False}).fit(X, y)
    exact = Ridge(0.5 * len(y)).fit(X[:, model.support_], y)
    assert model.pruned_
    assert model.coef_[model.support_] == pytest.approx(exact.coef_)
    model = sw.L1RegressorCV(max_features=2, **SETTINGS).fit(X, y)
    assert model.cv_results_["n_selected"].max() == 2


@pytest.mark.parametrize("by_penalty", [True, False])
def test_groups_and_units_are_pruned_whole(by_penalty):
    X, y = amounts()
    codes = np.arange(20) // 2
    model = sw.L1RegressorCV(feature_groups=codes if by_penalty else None, **SETTINGS)
    if not by_penalty:
        model._units = codes
    table = pd.DataFrame(model.fit(X, y).cv_results_).dropna()
    assert (table.n_selected % 2 == 0).all()
    assert table.n_selected.iloc[-1] == 6
    assert chosen(model) == [0, 1, 2, 3, 6, 7]


@pytest.mark.parametrize("kind", [sw.L1RegressorCV, sw.L1ClassifierCV])
def test_storage_empty_columns_and_threads_change_nothing(kind):
    X, y = amounts()
    X, y = X * (X > 0), y if kind is sw.L1RegressorCV else y > 0
    dense = kind(**SETTINGS).fit(X, y)
    padded = sparse.hstack([sparse.csr_array((len(y), 3000)), sparse.csr_array(X)], format="csr")
    other = kind(n_jobs=2, **SETTINGS).fit(padded, y)
    assert dense.pruned_
    assert other.coef_[..., 3000:] == pytest.approx(dense.coef_, rel=1e-5)


def test_moments_give_the_answer_of_the_rows():
    X, y = amounts()
    splits = list(KFold(5).split(X))
    folds = MomentFolds([Moments.of(np.c_[X, y][test], np.ones(60)) for _, test in splits])
    options = Options(Squared(), np.ones(20), 0.0, False, fit_intercept=True, standardize=True)
    search = Search(folds, MomentScoring(), "1se", None)
    found = PathSearch(MomentPaths(options), folds.whole, search, prune=True).run()
    model = sw.L1RegressorCV(cv=splits, **SETTINGS).fit(X, y)
    assert found.is_pruned
    assert found.fit.model(0)[0][0] == pytest.approx(model.coef_)
    assert found.results["mean_test_score"] == pytest.approx(model.cv_results_["mean_test_score"])


def test_dask_data_are_pruned_from_moments_or_refitted_by_passes(monkeypatch):
    da = pytest.importorskip("dask.array")
    X, y = amounts()
    groups = np.arange(len(y)) // 3
    lazy = [da.from_array(each, chunks=100) for each in (X, y, groups)]
    model = sw.L1RegressorCV(**SETTINGS).fit(*lazy[:2], groups=lazy[2])
    assert model.pruned_
    assert model.coef_ == pytest.approx(clone(model).fit(X, y, groups=groups).coef_)
    monkeypatch.setattr("sparsewise.distributed.surveyed.Surveyed.is_small", False)
    classes = y + 2 * np.random.default_rng(0).normal(size=len(y)) > 0
    model = sw.L1ClassifierCV(**SETTINGS).fit(lazy[0], da.from_array(classes, chunks=100))
    used = np.flatnonzero(model.coef_)
    plain = LogisticRegression(C=np.inf, tol=1e-8).fit(X[:, used], classes)
    assert model.pruned_
    assert 0 < len(used) <= 5
    assert model.coef_[0, used] == pytest.approx(plain.coef_[0], rel=0.01)


@pytest.mark.parametrize(
    "settings",
    [
        {"cv": TimeSeriesSplit(4)},
        {"rule": "ebic"},
        {"relax": True},
        {"l1_ratio": [0.5, 1]},
        {"scoring": "neg_mean_absolute_error"},
    ],
)
def test_other_settings_and_a_frame_with_gaps(settings):
    X, y = amounts()
    frame = pd.DataFrame(X).add_prefix("x").assign(kind=list("abc") * 100)
    frame.loc[::30, "x3"] = np.nan
    model = sw.L1RegressorCV(**SETTINGS | settings).fit(frame, y)
    assert model.selected_ == ["x0", "x3", "x7"]


def test_copies_perfect_fits_and_constants():
    _, X, signal = planted()
    X = np.column_stack([X, X[:, TRUE], np.ones(len(X))])
    model = sw.L1RegressorCV(**SETTINGS).fit(X, signal)
    assert len(chosen(model)) == 3
    assert model.predict(X) == pytest.approx(signal, abs=1e-6)
    model = sw.L1ClassifierCV(**SETTINGS).fit(X, X[:, 5] > 3)
    assert model.score(X, X[:, 5] > 3) > 0.97
    assert model.cv_results_["n_selected"][-1] == 1
    model = sw.L1RegressorCV(**SETTINGS).fit(X, np.ones(len(X)))
    assert not chosen(model)
    assert model.intercept_ == pytest.approx(1)


def test_a_saved_model_remembers_that_it_was_pruned(tmp_path):
    X, y = amounts()
    model = sw.L1RegressorCV(**SETTINGS).fit(X, y)
    sw.save(model, tmp_path / "model.npz")
    loaded = sw.load(tmp_path / "model.npz")
    assert loaded.prune
    assert loaded.pruned_
    assert np.array_equal(loaded.predict(X), model.predict(X))


def test_what_cannot_be_pruned_is_refused():
    X, y = amounts()
    with pytest.raises(ValueError, match="needs two classes, but y has 3"):
        sw.L1ClassifierCV(prune=True).fit(X, np.arange(len(y)) % 3)
    with pytest.raises(ValueError, match=r"squared loss or a smooth one.*relax=True"):
        sw.L1RegressorCV(loss="huber", prune=True).fit(X, y)
    with pytest.raises(ValueError, match="prune must be True or False"):
        sw.L1RegressorCV(prune="yes").fit(X, y)
