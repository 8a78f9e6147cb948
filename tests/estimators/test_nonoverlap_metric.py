import tracemalloc

import numpy as np
import pytest
from scipy import linalg, sparse
from scipy.special import expit
from sklearn.datasets import load_digits, load_wine
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import scale
from sklearn.utils.estimator_checks import parametrize_with_checks

from sparsewise import NonoverlapMetric
from sparsewise.data.checks import as_weights
from sparsewise.design import make_design
from sparsewise.losses.pairs import PairLoss
from sparsewise.penalties.penalty import Penalty
from sparsewise.selection import metric_search
from sparsewise.selection.similarity import Classes, MarkedPairs
from sparsewise.solvers.nonoverlap import metric_learning, metric_newton
from sparsewise.solvers.nonoverlap.discriminant import Scatter
from sparsewise.solvers.nonoverlap.metric_learning import draw_near_pairs, draw_pairs
from sparsewise.solvers.nonoverlap.working_columns import working_columns
from tests.nonoverlap.oracle import draw, excesses

X, y = draw(0)
ENDS = np.random.default_rng(0).integers(len(y), size=(2, 400))
A, B, SIMILAR = X[ENDS[0]], X[ENDS[1]], y[ENDS[0]] == y[ENDS[1]]


@parametrize_with_checks([NonoverlapMetric(2, l2=0.1, max_features=2, cv=2, standardize=True)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("fit_threshold", [True, False])
@pytest.mark.parametrize("options", [{"ldd": 0}, {}, {"exclusive": 0.1}, {"disjoint": True}])
@pytest.mark.parametrize(("count", "form"), [(3, np.asarray), (14, sparse.csr_array)])
def test_reaches_a_stationary_point(fit_threshold, options, count, form):
    model = NonoverlapMetric(count, alpha=0.01, l2=0.01, standardize=False, **options)
    W = model.set_params(fit_threshold=fit_threshold).fit_pairs(form(A), B, SIMILAR).components_
    projected, signs = (A - B) @ W.T, 2 * SIMILAR - 1
    slopes = signs * expit(signs * (np.sum(projected**2, axis=1) - model.threshold_)) / len(A)
    gradient = 2 * (projected.T * slopes) @ (A - B) + 0.01 * W
    gradient += 2 * model.ldd * (W - np.linalg.pinv(W).T)
    assert W.any()
    assert excesses(W, gradient, 0.01, model.exclusive, model.disjoint).max() < 2e-5
    assert abs(slopes.sum() if fit_threshold else model.threshold_) < 1e-9


def test_recovers_what_noise_columns_take_from_nearest_neighbours():
    wine, grower = load_wine(return_X_y=True)
    noisy = np.hstack([scale(wine), np.random.default_rng(0).normal(size=(len(wine), 300))])
    neighbours = KNeighborsClassifier()
    pipeline = make_pipeline(NonoverlapMetric(3, l2=0.1, standardize=True), neighbours)
    clean, lost, learned = (
        cross_val_score(model, table, grower, cv=3).mean()
        for model, table in [(neighbours, scale(wine)), (neighbours, noisy), (pipeline, noisy)]
    )
    assert clean - lost > 0.15
    assert learned - lost > 0.85 * (clean - lost)


def test_drawn_pairs_are_labelled_truly_and_reach_every_partner():
    codes = np.array([2, 0, 1, 2, 0, 2])
    ends, similar = draw_pairs(codes, 200, seed=0)
    np.testing.assert_array_equal(similar, codes[ends[:, 0]] == codes[ends[:, 1]])
    assert set(map(tuple, ends)) == {(i, j) for i in range(6) for j in range(6) if i != j}


def test_units_and_constant_columns_change_nothing_and_the_seed_draws_the_pairs():
    model = NonoverlapMetric(3, l2=0.1, max_features=4, cv=2, standardize=True)
    expected = model.fit_transform(X, y)
    np.testing.assert_array_equal(model.fit_transform(X, y), expected)
    table = np.column_stack([X * np.logspace(-6, 6, 12), np.ones(len(y))])
    np.testing.assert_allclose(model.fit_transform(table, y), expected, atol=1e-3)
    scores = model.cv_results_["mean_test_score"]
    np.testing.assert_allclose(model.fit(X + 1e9, y).cv_results_["mean_test_score"], scores, 0.02)
    model.set_params(standardize=None)
    np.testing.assert_allclose(model.fit_transform(table, y), expected, atol=1e-3)
    assert not np.allclose(model.set_params(random_state=1).fit_transform(X, y), expected)


def test_memory_is_far_below_that_of_the_pairs_differences():
    rng = np.random.default_rng(0)
    table = rng.normal(size=(2000, 200))
    model = NonoverlapMetric(2, alpha=0.03).fit(X, y)
    tracemalloc.start()
    model.fit(table, table[:, 7] > 0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.abs(model.components_).max(axis=0).argmax() == 7
    assert peak < 20 * table.nbytes / 3


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (X, {"alpha": 9, "ldd": 0}, "Every component is zero"),
        (X * 0, {}, "Every component is zero"),
        (X, {"max_iter": 2}, "Raise max_iter"),
    ],
)
def test_an_empty_or_unfinished_fit_warns(table, options, message):
    with pytest.warns(ConvergenceWarning, match=message):
        NonoverlapMetric(**options).fit(table, y)


@pytest.mark.parametrize(
    ("method", "arguments", "message"),
    [
        ("fit", (X, y * 0), "only one class"),
        ("fit", (X, np.arange(len(y))), "no pair is similar"),
        ("fit_pairs", (A, B[1:], SIMILAR), "A and B must have one row for each pair"),
        ("fit_pairs", (A, B, SIMILAR * 0), "similar must mark"),
        ("fit_pairs", (A, B, SIMILAR[1:]), "similar must have one value"),
        ("fit_pairs", (A, B * np.nan, SIMILAR), "B contains NaN"),
    ],
)
def test_bad_data_is_named(method, arguments, message):
    with pytest.raises(ValueError, match=message):
        getattr(NonoverlapMetric(), method)(*arguments)


@pytest.mark.parametrize("fit_threshold", [True, False])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_hessian_is_the_gradients_derivative(fit_threshold, form, monkeypatch):
    monkeypatch.setattr(metric_newton, "COLUMNS_AT_ONCE", 5)
    design = make_design(form(X), as_weights(None, len(X)), centre=True, standardize=True)
    loss, penalty = PairLoss(ENDS.T, SIMILAR, fit_threshold), Penalty(0.0, ldd=0.02, l2=0.1)
    columns = working_columns(design, np.arange(12))
    objective = metric_newton.PairObjective(columns, np.arange(12), loss, penalty)
    params, change = np.random.default_rng(0).normal(0, 0.2, (2, 3, 13))
    up, down = (objective.at(params + step * change).gradient for step in (1e-5, -1e-5))
    hessian = objective.at(params).hessian(*np.nonzero(params))
    np.testing.assert_allclose(hessian @ change.ravel(), np.ravel(up - down) / 2e-5, atol=1e-5)


def test_many_rows_need_few_steps_to_a_stationary_point():
    rng = np.random.default_rng(0)
    labels = rng.integers(4, size=5000)
    table = rng.normal(size=(5000, 8)) + 1.5 * np.eye(4, 8)[labels]
    model = NonoverlapMetric(5, alpha=0.004, standardize=False).fit(table, labels)
    ends, similar = draw_pairs(labels, 10, seed=0)
    W, offsets, signs = model.components_, table[ends[:, 0]] - table[ends[:, 1]], 2 * similar - 1
    projected = offsets @ W.T
    slopes = signs * expit(signs * (np.sum(projected**2, axis=1) - model.threshold_)) / len(ends)
    gradient = 2 * (projected.T * slopes) @ offsets + 2 * model.ldd * (W - np.linalg.pinv(W).T)
    assert excesses(W, gradient, 0.004, 0, False).max() < 1e-5
    assert model.n_iter_ < 50


def precision(transform, train, y_train, test, y_test):
    finder = NearestNeighbors(n_neighbors=10).fit(transform(train))
    return np.mean(y_train[finder.kneighbors(transform(test))[1]] == y_test[:, None])


def test_tuning_finds_truer_neighbours_than_all_the_pixels_with_half_of_them():
    pixels, digits = load_digits(return_X_y=True)
    train, test = np.split(np.random.default_rng(0).permutation(len(digits)), [400])
    parts = pixels[train], digits[train], pixels[test], digits[test]
    model = NonoverlapMetric().fit(*parts[:2])
    assert model.support_.any(axis=0).sum() <= 32
    assert precision(model.transform, *parts) > precision(np.asarray, *parts) + 0.01
    results = model.cv_results_
    assert model.l2_ in results["l2"]
    assert 0.8 < results["mean_test_score"].max() < precision(model.transform, *parts)


def test_held_out_scores_are_those_of_chance_when_nothing_matters():
    rng = np.random.default_rng(0)
    model = NonoverlapMetric(2).fit(rng.normal(size=(120, 200)), np.arange(120) % 2)
    assert np.abs(model.cv_results_["mean_test_score"] - 0.5).max() < 0.1


def test_the_tuned_fit_is_stationary_for_its_pairs_on_its_columns():
    penalty, settings = Penalty(0.0, ldd=0.01), NonoverlapMetric()._check_settings()
    plan = metric_search.Plan(3, 3, 6, penalty, True, settings)
    training = metric_search.Training(X, Classes(np.unique(y, return_inverse=True)[1], 5, 0), plan)
    choice = metric_search.Choice(standardize=True, size=6, l2=0.1, alpha_share=0.2)
    metric, loss = training.fit(choice), training._problem(choice).loss
    used = training._problem(choice).columns
    W, Z = (metric.W * X.std(axis=0))[:, used], scale(X)[:, used]
    offsets = Z[loss.ends[:, 0]] - Z[loss.ends[:, 1]]
    projected = offsets @ W.T
    slopes = loss.signs * expit(loss.signs * (np.sum(projected**2, axis=1) - metric.threshold))
    gradient = 2 * (projected.T * slopes) @ offsets / len(offsets) + 0.1 * W
    gradient += 0.02 * (W - np.linalg.pinv(W).T)
    assert excesses(W, gradient, metric.penalty.alpha, 0, False).max() < 1e-4


def test_the_discriminant_is_scikit_learns():
    wine, grower = load_wine(return_X_y=True)
    Z = scale(wine)
    total = np.cov(Z.T, bias=True)
    scatter = Scatter(np.arange(13), total, Classes(grower, 1, 0).within(Z, total))
    ours = scatter.directions(2)
    peer = LinearDiscriminantAnalysis(solver="eigen", shrinkage=0.5).fit(Z, grower)
    assert linalg.subspace_angles(ours.T, peer.scalings_[:, :2]).max() < 0.15


@pytest.mark.parametrize("pool", [2000, 30])
def test_near_pairs_are_near_and_labelled_truly(pool, monkeypatch):
    monkeypatch.setattr(metric_learning, "POOL", pool)
    codes = np.append(np.arange(300) % 3, 3)
    ends, similar = draw_near_pairs(codes, np.arange(301.0)[:, None], per_row=2, seed=0)
    np.testing.assert_array_equal(similar, codes[ends[:, 0]] == codes[ends[:, 1]])
    assert np.bincount(ends[:, 0]).tolist() == [4] * 300 + [2]
    gaps = np.abs(ends[:, 0] - ends[:, 1])
    assert gaps.min() > 0
    assert pool < 301 or (gaps[similar].max() == 6 and gaps[~similar].max() <= 30)


def test_pairs_are_tuned_by_the_area_under_the_curve():
    marked = MarkedPairs(SIMILAR.astype(int))
    scores = marked.scores(X, marked, np.vstack([A, B]))
    assert scores.mean() == pytest.approx(roc_auc_score(~SIMILAR, np.sum((A - B) ** 2, axis=1)))
    wine, grower = load_wine(return_X_y=True)
    rng = np.random.default_rng(0)
    noisy = np.hstack([scale(wine), rng.normal(size=(len(wine), 50))])
    halves = np.split(rng.permutation(len(wine)), 2)
    (a, b), (c, d) = (rng.choice(half, (2, 400)) for half in halves)
    model = NonoverlapMetric(3).fit_pairs(noisy[a], noisy[b], grower[a] == grower[b])
    plain, learned = (
        roc_auc_score(grower[c] != grower[d], np.linalg.norm(rows[c] - rows[d], axis=1))
        for rows in (noisy, model.transform(noisy))
    )
    assert learned > plain + 0.1


def test_wide_sparse_rows_are_screened_and_stay_sparse(monkeypatch):
    monkeypatch.setattr(metric_search, "SCREENED_COLUMNS", 40)
    rng = np.random.default_rng(0)
    labels = np.arange(600) % 3
    columns = np.column_stack([labels, rng.integers(3, 20_000, (600, 2))]).ravel()
    table = sparse.csr_array((np.ones(1800), (np.arange(600).repeat(3), columns)))
    model = NonoverlapMetric(2, l2=0.1, max_features=4, cv=2).fit(table[:30], labels[:30])
    tracemalloc.start()
    model.fit(table, labels)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert set(np.flatnonzero(model.support_.any(axis=0))) <= {0, 1, 2}
    assert peak < 8 * np.prod(table.shape) / 3


def test_what_is_given_is_not_tuned():
    model = NonoverlapMetric(2, l2=0.07, max_features=3, cv=KFold(2)).fit(X, y)
    assert model.l2_ == 0.07
    assert model.support_.any(axis=0).sum() <= 3
    assert set(model.cv_results_["l2"]) == {0.07}
    fixed = NonoverlapMetric(2, alpha=0.05).fit(X, y)
    assert (fixed.alpha_, fixed.l2_, fixed.cv_results_) == (0.05, 0, None)
    with pytest.raises(ValueError, match="max_features limits the tuning"):
        NonoverlapMetric(alpha=0.05, max_features=3).fit(X, y)


@pytest.mark.parametrize("options", [{}, {"n_components": 20}, {"standardize": False}])
@pytest.mark.parametrize("labels", [[0, 0, 1], [0, 0, 1, 1], [0, 1, 2, 3, 3]])
def test_too_few_rows_to_tune_still_give_a_metric(labels, options):
    points = NonoverlapMetric(**options).fit_transform(X[: len(labels)], labels)
    assert np.isfinite(points).all()
    assert points.std(axis=0).max() > 0
