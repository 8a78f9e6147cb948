"""`cv`, `scoring`, `rule`, `random_state` and `cv_results_` mean the same in every tuned model."""

from math import comb

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GroupKFold, KFold, LeaveOneOut, PredefinedSplit

import sparsewise as sw
from sparsewise.selection.splitters import group_splitter

PLAIN = {"ldds": [0], "exclusives": [0]}
REGRESSORS = [sw.L1RegressorCV(), sw.NonoverlapRegressorCV(**PLAIN)]
CLASSIFIERS = [sw.L1ClassifierCV(), sw.NonoverlapClassifierCV(**PLAIN)]
each = pytest.mark.parametrize("model", REGRESSORS + CLASSIFIERS, ids=lambda m: type(m).__name__)


def problem(model, n=90, p=8, classes=3, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    y = 2 * X[:, 0] - 2 * X[:, 1] + rng.normal(size=n)
    return X, np.digitize(y, [-1, 1][: classes - 1]) if is_classifier(model) else y


def tuned(model, X, y, groups=None, **options):
    return clone(model).set_params(**options).fit(X, y, groups=groups)


@each
def test_the_results_have_the_same_columns(model):
    results = tuned(model, *problem(model), cv=3).cv_results_
    readable = "mean_test_accuracy" if is_classifier(model) else "mean_test_squared_error"
    folds = [f"split{fold}_test_score" for fold in range(3)]
    common = {"alpha", "n_selected", "mean_test_score", "sem_test_score", readable, *folds}
    assert set(results) - {"ldd", "exclusive", "overlap"} == common
    scores = np.array([results[name] for name in folds])
    np.testing.assert_allclose(results["mean_test_score"], scores.mean(axis=0))
    np.testing.assert_allclose(results["sem_test_score"], scores.std(axis=0, ddof=1) / 3**0.5)


@each
def test_more_folds_than_rows_leave_each_out(model):
    X, y = problem(model, n=12, p=2, classes=2)
    many, single = (tuned(model, X, y, cv=cv).cv_results_ for cv in (100, LeaveOneOut()))
    np.testing.assert_allclose(many["mean_test_score"], single["mean_test_score"])


@pytest.mark.parametrize("models", [REGRESSORS, CLASSIFIERS])
def test_a_seed_gives_every_model_the_same_folds(models):
    X, y = problem(models[0])

    def folds(model, seed):
        seen = {}
        tuned(model, X, y, random_state=seed, scoring=lambda _, X, y: seen.setdefault(X[0, 0], 0))
        return list(seen)

    assert folds(models[0], 3) == folds(models[1], 3) != folds(models[0], 4)


@each
def test_a_scorer_gets_a_model_that_predicts_and_lists(model):
    X, y = problem(model)

    def scorer(fitted, X, y):
        assert is_classifier(fitted) == is_classifier(model)
        assert ("x" in str(fitted.selected_)) == fitted.support_.any()
        return fitted.score(X, y)

    named = "accuracy" if is_classifier(model) else "r2"
    own, usual = (tuned(model, X, y, scoring=s, n_jobs=2).cv_results_ for s in (scorer, named))
    np.testing.assert_allclose(own["mean_test_score"], usual["mean_test_score"])


@each
def test_with_best_params_repeats_the_fit(model):
    X, y = problem(model)
    with pytest.raises(NotFittedError):
        model.with_best_params()
    fitted = tuned(model, X, y, standardize=True, rule="1se")
    plain = fitted.with_best_params()
    assert (type(plain).__name__, hasattr(plain, "coef_")) == (type(model).__name__[:-2], False)
    np.testing.assert_allclose(plain.fit(X, y).coef_, fitted.coef_, atol=1e-3)


@each
def test_the_extended_bic_finds_the_signal_and_none_in_noise(model):
    X, y = problem(model, n=200, p=50)
    assert np.atleast_2d(tuned(model, X, y, rule="ebic").coef_)[:, :2].any(axis=0).all()
    assert not tuned(model, X[:, 2:], y, rule="ebic").coef_.any()


def test_the_nonoverlap_models_extended_bic_has_the_published_formula():
    X, y = problem(CLASSIFIERS[1], n=200, p=50)
    model = sw.NonoverlapClassifierCV(rule="ebic", tol=1e-10).fit(X, y)
    k, likelihoods = int(model.support_.sum()), model.predict_proba(X)[np.arange(200), y]
    ebic = -2 * np.log(likelihoods).sum() + k * np.log(200) + 2 * np.log(float(comb(150, k)))
    assert model.cv_results_["mean_test_score"][model.best_index_] == pytest.approx(-ebic, 1e-4)


@pytest.mark.parametrize("ldd", [0, 0.01])
@pytest.mark.parametrize("positive", [False, True])
def test_nonoverlap_fits_are_stationary_under_factors_signs_and_class_weights(ldd, positive):
    X, y = problem(CLASSIFIERS[1], n=150)
    factors, alpha, exclusive = np.r_[0, np.linspace(0.5, 2, 7)], 0.02, 0.01
    options = {"penalty_factor": factors, "positive": positive, "class_weight": {0: 3}}
    model = sw.NonoverlapClassifier(alpha, ldd=ldd, exclusive=exclusive, tol=1e-7, **options)
    W, weights = model.fit(X, y).coef_, np.where(y == 0, 3.0, 1.0)
    errors = softmax(X @ W.T + model.intercept_, axis=1) - np.eye(3)[y]
    gradient = (errors.T * weights / weights.sum()) @ X
    if ldd:
        gradient += 2 * ldd * (W - np.linalg.solve(W @ W.T, W))
    limits = alpha * factors + exclusive * (np.abs(W).sum(axis=0) - np.abs(W))
    at_zero = (-gradient if positive else np.abs(gradient)) - limits
    assert np.where(W == 0, at_zero, np.abs(gradient + limits * np.sign(W))).max() < 1e-5 * alpha
    assert (W.min() >= 0) == positive


@each
@pytest.mark.parametrize("positive", [False, True])
def test_an_unpenalized_column_is_in_every_candidate(model, positive):
    X, y = problem(model)
    fitted = tuned(model, X, y, penalty_factor=np.arange(8) > 0, positive=positive)
    assert 0 < fitted.cv_results_["n_selected"][0] <= 3 < fitted.cv_results_["n_selected"].max()
    assert np.atleast_2d(fitted.coef_)[:, 0].any()
    assert (fitted.coef_.min() >= 0) == positive


@pytest.mark.parametrize("model", CLASSIFIERS, ids=lambda m: type(m).__name__)
def test_a_rare_class_at_two_sites_does_not_select_noise(model):
    groups = np.repeat(np.arange(10), 30)
    for seed in range(16):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(300, 20))
        together = np.unique(groups[next(GroupKFold(5).split(X, groups=groups))[1]])
        y = np.isin(groups, together) & (rng.random(300) < 0.3)
        fitted = tuned(model, X, y, groups, rule="1se")
        assert not fitted.coef_.any()
        assert "split4_test_score" in fitted.cv_results_  # no fold trains without the class


@pytest.mark.parametrize("seed", [None, *range(20)])
def test_grouped_folds_spread_every_class_and_keep_groups_whole(seed):
    rng = np.random.default_rng(seed or 0)
    groups = rng.integers(12, size=400)
    y = np.where(np.isin(groups, rng.choice(12, 2, replace=False)), 2, groups % 2)
    tests = [test for _, test in group_splitter(4, True, seed).split(y, y, groups)]
    assert sorted(np.concatenate(tests)) == list(range(400))
    assert sum(len(set(groups[test])) for test in tests) == 12
    assert [sum(code in y[test] for test in tests) for code in range(3)] == [4, 4, 2]


@pytest.mark.parametrize("model", CLASSIFIERS, ids=lambda m: type(m).__name__)
def test_a_class_that_no_fold_can_score_gives_a_warning(model):
    X, y = problem(model)
    with pytest.warns(UserWarning, match="both trains and tests on class 2"):
        tuned(model, X, y, np.where(y == 2, 9, np.arange(90) % 5))


@pytest.mark.parametrize(
    "shape", [lambda y: y, np.negative, np.exp, lambda y: np.maximum(y - 2, 0)]
)
def test_consecutive_folds_of_sorted_rows_give_a_warning(shape):
    X, y = problem(REGRESSORS[0], n=200)
    X, y = X[np.argsort(y)], shape(np.sort(y))
    for model in (sw.L1RegressorCV(), sw.NonoverlapRegressorCV(cv=KFold(3), **PLAIN)):
        with pytest.warns(UserWarning, match="sorted by y.*random_state"):
            model.fit(X, y)
    assert {"x0", "x1"} <= set(sw.L1RegressorCV(random_state=0).fit(X, y).selected_)


EXTREME = [
    (sw.L1RegressorCV(), 0),
    (sw.L1RegressorCV(loss="huber"), 0),
    (sw.L1RegressorCV(loss="absolute"), 0),
    (sw.L1RegressorCV(rule="ebic"), 0),
    (sw.L1ClassifierCV(), 2),
    (sw.L1ClassifierCV(loss="squared_hinge"), 2),
    (sw.L1ClassifierCV(loss="hinge"), 2),
    (sw.L1ClassifierCV(), 3),
    (sw.NonoverlapRegressorCV(), 0),
    (sw.NonoverlapClassifierCV(), 3),
]


@pytest.mark.parametrize("cause", ["timestamps", "factor"])
@pytest.mark.parametrize(("model", "classes"), EXTREME, ids=str)
def test_extreme_units_or_factors_do_not_end_the_search(model, classes, cause):
    X, y = problem(model, n=150, classes=classes or 3)
    expected = tuned(model, X, y).score(X, y)
    if cause == "timestamps":
        X[:, -1] = 1.7e18 + 1e16 * X[:, -1]
    fitted = tuned(model, X, y, penalty_factor=[1] * 7 + [1e-16] if cause == "factor" else None)
    assert np.atleast_2d(fitted.coef_)[:, :2].any(axis=0).all()
    assert fitted.score(X, y) == pytest.approx(expected, abs=0.04)


@pytest.mark.parametrize("model", [sw.L1RegressorCV(), sw.L1ClassifierCV()], ids=str)
def test_sorted_rows_are_noticed_whichever_splitter_made_the_folds(model):
    X, y = problem(model, n=200)
    X, y = X[np.argsort(y)], np.sort(y)
    for cv in (KFold(5), list(KFold(5).split(X))[::-1], PredefinedSplit(np.arange(200) // 40)):
        with pytest.warns(UserWarning, match="sorted by y"):
            tuned(model, X, y, cv=cv)


@pytest.mark.parametrize(("p", "large"), [(101, 60), (150, 90), (150, 140)])
def test_the_search_passes_a_majority_of_columns_in_large_units(p, large):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, p))
    y = 3 * X[:, 0] + rng.normal(size=400)
    X[:, -large:] *= 1e6
    assert sw.L1RegressorCV().fit(X, y).coef_[0] > 2.5


@each
def test_a_scorer_can_read_the_alpha_and_the_settings(model):
    def scorer(fold, X, y):
        return fold.alpha + fold.standardize

    results = tuned(model, *problem(model), scoring=scorer, standardize=True).cv_results_
    np.testing.assert_allclose(results["mean_test_score"], results["alpha"] + 1)
