import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectFromModel
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Lasso, LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import sparsewise as sw
from sparsewise.inference.stability import Halves


def regression(seed=0, n=80, p=60, effect=1.5):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    return X, effect * X[:, :3].sum(axis=1) + rng.normal(size=n)


def classes(sizes=(30, 30, 30), p=20):
    """Class k raises column k."""
    codes = np.repeat(np.arange(len(sizes)), sizes)
    X = np.random.default_rng(0).normal(size=(len(codes), p)) + 4 * np.eye(p)[codes]
    return X, np.array(list("abcdef"))[codes]


def select(model, *data, n_subsamples=20, fit=None, **options):
    return sw.StabilitySelector(model, n_subsamples=n_subsamples, **options).fit(*data, **fit or {})


def halves(n, codes=None, groups=None, weights=None, count=20):
    codes, weights = np.zeros(n, int) if codes is None else codes, weights or [1] * n
    source = Halves(np.array(weights), codes, groups, seed=0, count=count)
    return [source.pair(index)[0] for index in range(count)]


@parametrize_with_checks(
    [sw.StabilitySelector(sw.L1Regressor(0.01, max_features=8), n_subsamples=2)],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{kind}_data": "A row's copies can be in both halves."
        for kind in ("dense", "sparse")
    },
)
@pytest.mark.filterwarnings("ignore:No features were selected")
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("form", [np.array, sparse.coo_array, pd.DataFrame])
def test_frequencies_and_bound_are_those_of_an_independent_lasso_on_the_same_halves(form):
    X, y = regression()
    weights = np.random.default_rng(1).integers(0, 4, len(y)).tolist()
    selector = select(sw.L1Regressor(0.3), form(X), y, fit={"sample_weight": weights}, n_jobs=2)
    lassos = [
        Lasso(0.3, tol=1e-12, max_iter=10**5).fit(X[rows], y[rows], np.take(weights, rows))
        for rows in halves(len(y), weights=weights)
    ]
    expected = np.mean([lasso.coef_ != 0 for lasso in lassos], axis=0)
    np.testing.assert_array_equal(selector.frequencies_, expected)
    assert selector.false_selections_ == pytest.approx(expected.sum() ** 2 / (0.5 * 60))
    selector.set_params(threshold=1.0)
    assert selector.false_selections_ == pytest.approx(expected.sum() ** 2 / 60)
    assert selector.selected_ == ["x0", "x1", "x2"]


@pytest.mark.parametrize(("alpha", "limit"), [(0.45, None), (0.1, 1.0)])
def test_the_bound_holds_in_a_simulation_where_the_model_alone_breaks_it(alpha, limit):
    counts = []
    for seed in range(20):
        model = sw.L1Regressor(alpha)
        fitted = select(
            model, *regression(seed, 60, 300), threshold=0.7, max_false_selections=limit
        )
        kept, alone = fitted.support_, fitted.estimator_.support_
        counts.append([kept[:3].sum(), kept[3:].sum(), fitted.false_selections_, alone[3:].sum()])
    true, false, bound, false_alone = np.mean(counts, axis=0)
    assert false <= bound <= (limit or 2) and true > 2.5  # noqa: PT018
    assert limit is None or false_alone > 10 * bound


def test_pure_noise_selects_next_to_nothing():
    kept = [select(sw.L1RegressorCV(), *regression(seed, effect=0)).selected_ for seed in range(10)]
    assert sum(map(len, kept)) <= 5


def test_a_tuned_model_is_tuned_once_and_its_halves_use_the_chosen_alpha():
    (X, y), groups = regression(), np.arange(80) // 4
    options = {"rule": "1se", "standardize": True, "alpha_min_ratio": 0.05}
    tuned = select(sw.L1RegressorCV(**options), X, y, fit={"groups": groups})
    alpha = sw.L1RegressorCV(**options).fit(X, y, groups=groups).alpha_
    fixed = select(sw.L1Regressor(alpha, standardize=True), X, y, fit={"groups": groups})
    assert tuned.estimator_.alpha_ == alpha
    np.testing.assert_array_equal(tuned.frequencies_, fixed.frequencies_)


def test_unpenalized_and_constant_columns_stay_out_of_the_bound():
    X, y = regression()
    frame = pd.DataFrame(np.column_stack([X, np.ones((80, 40))])).add_prefix("g")
    factors = pd.Series(1.0, frame.columns).mask(frame.columns.isin(["g7", "g8"]), 0.0)[::-1]
    selector = select(sw.L1Regressor(0.1, penalty_factor=factors), frame, y, max_false_selections=1)
    assert selector.selected_ == ["g0", "g1", "g2", "g7", "g8"]
    assert selector.false_selections_ == pytest.approx(5**2 / (0.5 * 58))


def test_the_limit_keeps_the_largest_coefficients_per_standard_deviation():
    X, y = regression()
    X[:, :3] *= 1000
    selector = select(sw.L1Regressor(0.01, standardize=True), X, y, max_false_selections=0.31)
    assert selector.selected_ == ["x0", "x1", "x2"]
    assert selector.frequencies_.sum() == pytest.approx(3)


@pytest.mark.parametrize(
    "model",
    [
        sw.L1Classifier(0.1),
        sw.L1Classifier(0.2, loss="squared_hinge", class_weight={"a": 1.5}),
        sw.NonoverlapClassifier(0.1, ldd=0, exclusive=0.1),
        sw.NonoverlapClassifierCV(alphas=[0.1, 0.2], ldds=[0], disjoint=True, cv=2),
    ],
)
def test_each_class_has_its_own_frequencies_even_beside_a_class_of_one_row(model):
    selector = select(model, *classes((1, 30, 30, 30)), n_subsamples=10)
    assert selector.frequencies_.shape == (4, 20)
    assert selector.frequencies_[0].max() <= 0.5
    assert list(selector.selected_) == list("abcd")
    assert np.array_equal(selector.support_[1:, 1:4].diagonal(), [True] * 3)
    assert np.flatnonzero(selector.get_support()).tolist() == [1, 2, 3]


@pytest.mark.parametrize("sizes", [(30, 1), (30, 30, 1)])
def test_halves_that_are_left_with_one_class_or_two(sizes):
    selector = select(sw.L1Classifier(0.05), *classes(sizes), n_subsamples=10)
    assert 0 < selector.frequencies_[-1].max() <= 0.5


def test_each_output_has_its_own_frequencies():
    X = regression()[0]
    outputs = pd.DataFrame({"u": X[:, 4], "v": X[:, 9]}, index=np.arange(80)[::-1])
    selector = select(sw.NonoverlapRegressor(0.3), X, outputs, n_subsamples=4)
    assert selector.selected_ == {"u": ["x4"], "v": ["x9"]}


def test_atoms_are_matched_although_their_order_changes_between_halves():
    rng = np.random.default_rng(0)
    codes = np.eye(3)[np.arange(90) % 3] * rng.uniform(1, 2, (90, 1))
    X = codes @ np.kron(np.eye(3, 5), np.ones(3)) + 0.01 * rng.normal(size=(90, 15))
    selector = select(sw.NonoverlapDictionary(3, alpha=0.02), X, n_subsamples=10)
    np.testing.assert_array_equal(selector.frequencies_, selector.estimator_.support_)
    assert sorted(map(len, selector.selected_.values())) == [3, 3, 3]
    assert selector.false_selections_ == pytest.approx(9**2 / (0.5 * 15))


def test_a_metric_keeps_the_columns_that_tell_classes_apart():
    selector = select(sw.NonoverlapMetric(2, alpha=0.2), *classes(p=8), n_subsamples=4)
    assert set() < set(np.flatnonzero(selector.get_support())) <= {0, 1, 2}


def test_a_pipeline_imputes_inside_each_half_and_the_selector_is_a_step_itself():
    X, y = regression()
    frame = pd.DataFrame(X).add_prefix("g").mask(np.random.default_rng(1).random(X.shape) < 0.05)
    inner = make_pipeline(SimpleImputer(), sw.L1RegressorCV(rule="1se"))
    selector = sw.StabilitySelector(inner, n_subsamples=10, threshold=0.9)
    outer = make_pipeline(selector, SimpleImputer(), LinearRegression())
    outer.fit(frame, y, stabilityselector__sample_weight=np.ones(80))
    assert selector.selected_ == ["g0", "g1", "g2"] == list(selector.get_feature_names_out())
    assert outer.score(frame, y) > 0.7
    assert isinstance(selector.estimator_, sw.L1RegressorCV)


def test_select_from_model_keeps_exactly_the_support():
    selector = sw.StabilitySelector(sw.L1Regressor(0.5), n_subsamples=9)
    outer = SelectFromModel(selector).fit(*regression())
    np.testing.assert_array_equal(outer.get_support(), outer.estimator_.support_)
    assert set(outer.estimator_.frequencies_) <= set(np.arange(11) / 10)


def test_a_dask_frame_is_refused_with_the_cure():
    X, y = regression()
    frame = pytest.importorskip("dask.dataframe").from_pandas(pd.DataFrame(X).add_prefix("g"), 2)
    with pytest.raises(ValueError, match="needs the data in memory"):
        select(sw.L1Regressor(), frame, y)


def test_the_seed_decides_the_halves_and_the_work_survives_pickling():
    X, y = regression()
    first, again, other = (select(sw.L1Regressor(0.2), X, y, random_state=s) for s in (1, 1, 2))
    np.testing.assert_array_equal(first.frequencies_, again.frequencies_)
    assert not np.array_equal(first.frequencies_, other.frequencies_)
    with parallel_config(backend="loky"):
        elsewhere = select(sw.L1Regressor(0.2), X, y, random_state=1, n_jobs=2)
    np.testing.assert_array_equal(elsewhere.frequencies_, first.frequencies_)


def test_halves_are_complements_that_share_out_each_class():
    codes = np.repeat([0, 1, 2, 3], [21, 7, 2, 1])
    drawn = halves(31, codes)
    assert len({tuple(rows) for rows in drawn}) == 20
    for left, right in zip(drawn[::2], drawn[1::2], strict=True):
        assert sorted([*left, *right]) == list(range(31))
        difference = np.bincount(codes[left], minlength=4) - np.bincount(codes[right], minlength=4)
        assert np.abs(difference).max() == abs(difference.sum()) == 1


def test_halves_keep_groups_whole_and_part_the_groups_of_a_rare_class():
    groups, codes = np.repeat(list("abcdefgh"), 4), np.isin(np.arange(32), [0, 21]).astype(int)
    for rows in halves(32, codes, groups):
        assert np.unique(groups[rows], return_counts=True)[1].tolist() == [4] * 4
        assert codes[rows].sum() == 1


@pytest.mark.parametrize(
    ("options", "fit", "message"),
    [
        ({"estimator": Lasso()}, {}, "must be a sparsewise model"),
        ({"estimator": sw.MarkerPanel(2)}, {}, "MarkerPanel cannot be repeated"),
        ({"estimator": make_pipeline(PCA(), sw.L1Regressor())}, {}, "keep every column"),
        ({"estimator": sw.NonoverlapDictionary()}, {"sample_weight": 1}, "takes no sample_weight"),
        ({"threshold": 0.5}, {}, "above 0.5"),
        ({"n_subsamples": 1}, {}, "n_subsamples must be"),
        ({"max_false_selections": 0.01}, {}, "too small"),
        ({}, {"groups": [1, 2]}, "one value for each row"),
        ({}, {"groups": [1] * 80}, "only one value"),
        ({}, {"groups": [1, None] * 40}, "missing at row 1"),
    ],
)
def test_mistakes_are_named(options, fit, message):
    with pytest.raises(ValueError, match=message):
        sw.StabilitySelector(**{"estimator": sw.L1Regressor()} | options).fit(*regression(), **fit)
