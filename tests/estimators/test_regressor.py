from math import comb

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_diabetes
from sklearn.feature_selection import SelectFromModel
from sklearn.linear_model import Lasso, LinearRegression
from sklearn.metrics import mean_pinball_loss
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import sparsewise as sw

X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)


def lasso(alpha):
    return make_pipeline(StandardScaler(), Lasso(alpha, tol=1e-13, max_iter=10**6))


@parametrize_with_checks(
    [sw.L1Regressor(), sw.L1Regressor(loss="huber", relax=True), sw.L1RegressorCV()]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_agrees_with_coordinate_descent():
    model = sw.L1Regressor(10, standardize=True).fit(X, y)
    np.testing.assert_allclose(model.predict(X), lasso(10).fit(X, y).predict(X), rtol=1e-8)
    assert model.selected_ == ["bmi", "bp", "s3", "s5"]
    assert model.fit(X.to_numpy(), y).selected_ == ["x2", "x3", "x6", "x8"]


def test_a_model_of_k_variables():
    model = sw.L1Regressor(0, max_features=2, standardize=True).fit(X, y)
    assert model.selected_ == ["bmi", "s5"]
    np.testing.assert_allclose(model.predict(X), lasso(model.alpha_).fit(X, y).predict(X))


@pytest.mark.parametrize("scoring", [None, "neg_mean_absolute_error"])
@pytest.mark.parametrize("form", [np.array, sparse.coo_array])
def test_fold_scores_are_those_of_a_pipeline_that_scales_inside_each_fold(scoring, form):
    groups = np.arange(len(y)) % 7
    model = sw.L1RegressorCV(standardize=True, cv=3, scoring=scoring, n_jobs=2)
    results = model.fit(form(X), y, groups=groups).cv_results_
    for index in (0, 30, model.best_index_):
        expected = cross_val_score(
            lasso(results["alpha"][index]),
            X,
            y,
            groups=groups,
            cv=GroupKFold(3),
            scoring=scoring or "neg_mean_squared_error",
        ) / (1 if scoring else 2)
        found = [results[f"split{fold}_test_score"][index] for fold in range(3)]
        np.testing.assert_allclose(found, expected, rtol=1e-7)


def test_the_one_standard_error_rule():
    cv = KFold(13, shuffle=True, random_state=0)  # folds of equal size
    best, small = (sw.L1RegressorCV(cv=cv, rule=rule).fit(X, y) for rule in ("min", "1se"))
    scores = np.array([best.cv_results_[f"split{fold}_test_score"] for fold in range(13)])
    mean, alphas = scores.mean(axis=0), best.cv_results_["alpha"]
    error = scores[:, mean.argmax()].std(ddof=1) / np.sqrt(13)
    assert best.alpha_ == alphas[mean.argmax()]
    assert small.alpha_ == alphas[mean >= mean.max() - error].max() > best.alpha_
    np.testing.assert_array_equal(small.coef_, small.path_.at(small.alpha_)[0])
    assert small.cv_results_["n_selected"][small.best_index_] == len(small.selected_)


def test_the_search_goes_on_while_the_score_improves():
    response = X @ np.linspace(-1, 1, 10) * 5 + 300 * X["s5"]
    assert sw.L1RegressorCV().fit(X, response).score(X, response) > 1 - 1e-9
    assert sw.L1RegressorCV(alpha_min_ratio=1e-3).fit(X, response).score(X, response) < 0.9999


def test_a_constant_response_selects_nothing():
    model = sw.L1RegressorCV().fit(X, np.full(len(y), 3.3))
    assert (model.selected_, model.intercept_) == ([], 3.3)


def test_select_from_model_keeps_exactly_the_support():
    model = sw.L1Regressor(1.0, standardize=True)
    support = model.fit(X, y).support_
    np.testing.assert_array_equal(SelectFromModel(model).fit(X, y).get_support(), support)
    by_support = SelectFromModel(model, importance_getter="support_").fit(X * 1e9, y)
    np.testing.assert_array_equal(by_support.get_support(), support)


def test_grid_search():
    search = GridSearchCV(sw.L1Regressor(standardize=True), {"alpha": [0.5, 40.0]}).fit(X, y)
    assert search.best_params_ == {"alpha": 0.5}


@pytest.mark.parametrize(
    ("model", "data", "message"),
    [
        (sw.L1Regressor(alpha=-1), X, "alpha must be"),
        (sw.L1RegressorCV(rule="2se"), X, "rule must be one of 'min', '1se'"),
        (sw.L1RegressorCV(scoring="best"), X, "scoring"),
        (sw.L1RegressorCV(cv=1), X, "cv must be"),
        (sw.L1RegressorCV(n_jobs=0), X, "n_jobs must be"),
        (sw.L1RegressorCV(), X.assign(s1=np.inf), "infinity in column 's1'"),
        (sw.L1RegressorCV(), X.assign(s1=np.nan).to_numpy(), "NaN in column 4"),
        (sw.L1Regressor(), X.assign(day=pd.Timestamp(0)), "Column 'day'"),
    ],
)
def test_bad_input_is_named(model, data, message):
    with pytest.raises(ValueError, match=message):
        model.fit(data, y)


def wide_problem(seed, n=100, p=1000):
    rng = np.random.default_rng(seed)
    data = rng.normal(size=(n, p))
    return data, data[:, :4] @ [3.0, -3.0, 2.0, 2.0] + rng.normal(size=n)


@pytest.mark.parametrize("loss", ["huber", "absolute", sw.losses.Huber(1.0)])
def test_outliers_do_not_choose_alpha(loss):
    data, response = wide_problem(0, p=30)
    response[::10] += 500
    model = sw.L1RegressorCV(loss=loss).fit(data, response)
    np.testing.assert_allclose(model.coef_[:4], [3, -3, 2, 2], atol=0.8)
    assert sw.L1RegressorCV().fit(data, response).score(data[1::10], response[1::10]) < 0
    response[:20:5] += 1e6  # all in one fold
    assert sw.L1RegressorCV(loss=loss, rule="1se").fit(data, response).support_[:4].all()


def test_folds_are_scored_by_the_loss_itself():
    loss = sw.losses.Quantile(0.8)
    model = sw.L1RegressorCV(loss=loss, standardize=True, cv=2).fit(X, y)
    single = sw.L1Regressor(model.alpha_, loss=loss, standardize=True).fit(X[221:], y[221:])
    expected = -mean_pinball_loss(y[:221], single.predict(X[:221]), alpha=0.8)
    assert model.cv_results_["split0_test_score"][model.best_index_] == pytest.approx(expected)


def test_relax_is_least_squares_on_the_selection_also_inside_the_folds():
    model = sw.L1RegressorCV(relax=True, standardize=True, rule="1se", cv=2).fit(X, y)
    plain = LinearRegression().fit(X[model.selected_], y)
    np.testing.assert_allclose(model.coef_[model.support_], plain.coef_)
    chosen = lasso(model.alpha_).fit(X[221:], y[221:])[-1].coef_ != 0
    in_fold = LinearRegression().fit(X.loc[221:, chosen], y[221:])
    expected = -np.mean((y[:221] - in_fold.predict(X.loc[:220, chosen])) ** 2) / 2
    assert model.cv_results_["split0_test_score"][model.best_index_] == pytest.approx(expected)


@pytest.mark.parametrize("loss", ["squared", "huber", "absolute"])
def test_extended_bic_finds_the_true_variables_and_none_in_noise(loss):
    data, response = wide_problem(1)
    model = sw.L1RegressorCV(loss=loss, rule="ebic", relax=True, alpha_min_ratio=0.05)
    assert model.fit(data, response).selected_ == ["x0", "x1", "x2", "x3"]
    assert model.fit(data[:, 4:], response).selected_ == []


def test_extended_bic_has_the_published_formula():
    model = sw.L1RegressorCV(rule="ebic", standardize=True).fit(*(data := wide_problem(2)))
    k, residual = len(model.selected_), data[1] - model.predict(data[0])
    ebic = (
        100 * np.log(np.mean(residual**2) / 2) + k * np.log(100) + 2 * np.log(float(comb(1000, k)))
    )
    assert model.cv_results_["mean_test_score"][model.best_index_] == pytest.approx(-ebic)


def test_the_adaptive_lasso_recipe_drops_false_variables():
    data, response = wide_problem(3, p=200)
    first = sw.L1RegressorCV().fit(data, response)
    kept = first.support_
    second = sw.L1RegressorCV(penalty_factor=1 / abs(first.coef_[kept]), rule="1se")
    second.fit(data[:, kept], response)
    assert second.support_[:4].all()
    assert len(second.selected_) < len(first.selected_)


def test_a_classification_loss_is_refused():
    with pytest.raises(ValueError, match="use it with L1Classifier"):
        sw.L1Regressor(loss="hinge").fit(X, y)


@pytest.mark.parametrize("loss", ["squared", "huber"])
def test_a_noise_column_in_large_units_does_not_end_the_search(loss):
    data, response = wide_problem(0, p=10)
    data[:, 9] *= 1e5
    assert sw.L1RegressorCV(loss=loss).fit(data, response).support_[:4].all()


@pytest.mark.parametrize("loss", ["huber", "absolute"])
@pytest.mark.parametrize("rule", ["1se", "ebic"])
def test_the_size_of_an_outlier_does_not_matter(loss, rule):
    data, response = wide_problem(0, p=20)
    small, gross = (
        sw.L1RegressorCV(loss=loss, rule=rule).fit(data, np.r_[[outlier] * 3, response[3:]])
        for outlier in (1e3, 1e36)
    )
    assert small.support_[:4].all()
    np.testing.assert_allclose(gross.coef_, small.coef_)


def test_huber_by_name_sees_outliers_that_are_smaller_than_the_signal():
    rng = np.random.default_rng(0)
    data = rng.normal(size=(200, 10))
    response = 10 * data[:, 0] + rng.normal(0, 0.3, 200) + 12 * (data[:, 2] > 1.3)
    assert abs(sw.L1RegressorCV(loss="huber").fit(data, response).coef_[2]) < 0.5


def test_numbers_as_column_names_are_names():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 3)), columns=[2, 1, 0])
    model = sw.L1Regressor(0.1).fit(X, X[2])
    assert model.selected_ == ["2"]
    assert sw.StabilitySelector(model, n_subsamples=4).fit(X, X[2]).selected_ == ["2"]
    with pytest.raises(ValueError, match="same order"):
        model.predict(X[[0, 1, 2]])
