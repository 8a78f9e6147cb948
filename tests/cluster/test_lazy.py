"""Dask data against the same rows in memory, on Dask's local scheduler."""

import pickle
import subprocess
import sys
from collections import Counter
from fractions import Fraction
from itertools import pairwise

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import lars_path
from sklearn.model_selection import GroupKFold, KFold, PredefinedSplit, TimeSeriesSplit

import sparsewise as sw
from sparsewise.distributed import folds as folds_on_dask
from sparsewise.distributed import partition, rows

EDGES = [0, 0, 1, 150, 150, 171, 403]  # uneven, and some empty
CHUNKS = tuple(np.diff(EDGES).tolist())


@pytest.fixture(autouse=True)
def _small_slabs_in_this_thread(monkeypatch):
    monkeypatch.setattr(partition, "SLAB_NUMBERS", 1)
    monkeypatch.setattr(partition, "FEWEST_SLAB_ROWS", 100)
    with dask.config.set(scheduler="synchronous"):
        yield


def lazy_frame(frame, reads=None):
    """Partitions of unknown lengths, which count how often they are read."""

    def read(k):
        if reads is not None:
            reads[k] += 1
        return frame.iloc[EDGES[k] : EDGES[k + 1]]

    return dd.from_map(read, range(len(CHUNKS)), meta=frame.iloc[:0])


def unreadable(columns):
    def fail():
        raise AssertionError("The data was computed.")

    X = da.from_delayed(dask.delayed(fail)(), (50, columns), float)
    return X, X[:, 0]


def assert_same_path(found, expected):
    assert found.exact
    assert found.stop_reason == expected.stop_reason
    np.testing.assert_allclose(found.alphas, expected.alphas, rtol=1e-8)
    np.testing.assert_allclose(found.coefs.toarray(), expected.coefs.toarray(), 1e-8, 1e-11)
    np.testing.assert_allclose(found.intercepts, expected.intercepts, 1e-8, 1e-10)
    np.testing.assert_allclose(found.l1_norms, expected.l1_norms, 1e-8)


def test_the_path_is_that_of_lars(table):
    X, y = table[0].to_numpy(), table[1]
    path = sw.l1_path(da.from_array(X, (CHUNKS, 3)), da.from_array(y, 99), alpha_min_ratio=0)
    alphas, _, coefs = lars_path(X - X.mean(axis=0), y - y.mean(), method="lasso")
    np.testing.assert_allclose(path.alphas, alphas, atol=1e-11)
    np.testing.assert_allclose(path.coefs.toarray(), coefs.T, atol=1e-10)


@pytest.mark.parametrize(
    "options",
    [
        {"standardize": True, "l2": 0.1, "alpha_min_ratio": 0},
        {"fit_intercept": False, "standardize": True},
        {"positive": True, "penalty_factor": [1, 2, 0, 1, 1, 0, 3, 1]},
        {"max_features": 3},
    ],
)
def test_a_weighted_path_takes_one_pass(table, options):
    X, y, weights, _ = table
    frame = lazy_frame(X.assign(y=y, w=weights), reads := Counter())
    path = sw.l1_path(frame[list(X)], frame.y, sample_weight=frame.w, **options)
    assert_same_path(path, sw.l1_path(X, y, sample_weight=weights, **options))
    assert path.feature_names == tuple(X)
    assert set(reads.values()) == {1}


def test_columns_of_any_type_constant_or_repeated(table):
    X, y, *_ = table
    X = X.astype({"a": "float32"}).assign(
        count=(X.b * 10).round().astype("Int64"),
        small=(X.c > 2).astype("uint8"),
        flag=X.d > 3,
        constant=0.1,
        twin=X.b,
        rounding=np.where(X.a > 0, 0.3, 0.1 + 0.2),
    )
    found, expected = (sw.l1_path(data, y, standardize=True) for data in (lazy_frame(X), X))
    assert found.exact
    assert not found.to_frame()[["constant", "rounding"]].any(axis=None)
    for alpha in expected.alphas[:-1]:
        np.testing.assert_allclose(found.predict(X, alpha), expected.predict(X, alpha), atol=1e-9)


@pytest.mark.parametrize("convert", [np.float32, np.int16, sparse.csr_matrix])
def test_chunks_of_any_type(table, convert):
    X, y = (table[0].to_numpy() * 10).round(), table[1]
    lazy = da.from_array(X, (90, -1)).map_blocks(convert)
    assert_same_path(sw.l1_path(lazy, y), sw.l1_path(X, y))


def test_the_certificate_holds_in_exact_arithmetic_under_huge_means(table):
    X, y = table[0].to_numpy() + 1e12, table[1] - 1e11
    path = sw.l1_path(da.from_array(X, (CHUNKS, -1)), y)
    exactly = np.vectorize(Fraction, otypes=[object])
    X, y = (values - values.sum(axis=0) / len(y) for values in (exactly(X), exactly(y)))
    assert path.exact
    for alpha, coef in zip(path.alphas, path.coefs.toarray(), strict=True):
        pulls = (X.T @ (y - X @ exactly(coef)) / len(y)).astype(float)
        assert np.abs(pulls).max() <= alpha * (1 + 1e-10)
        np.testing.assert_allclose(pulls[coef != 0], alpha * np.sign(coef[coef != 0]), 1e-10)


@pytest.mark.parametrize(
    ("settings", "grouped", "passes"),
    [
        ({"cv": 7}, False, 2),
        ({"cv": KFold(4, shuffle=True, random_state=3), "scoring": "r2"}, False, 2),
        ({"rule": "1se", "standardize": True, "relax": True}, True, 2),
        ({"scoring": "neg_root_mean_squared_error", "fit_intercept": False}, False, 2),
        ({"scoring": "neg_mean_squared_error", "n_jobs": 2}, True, 2),
        ({"cv": GroupKFold(3, shuffle=True, random_state=1)}, True, 2),
        ({"rule": "ebic", "relax": True}, False, 1),
    ],
)
def test_cross_validation_matches_memory(table, assert_same_fit, settings, grouped, passes):
    X, y, weights, groups = table
    frame = lazy_frame(X.assign(y=y, w=weights, group=groups), reads := Counter())
    found = sw.L1RegressorCV(**settings)
    found.fit(frame[list(X)], frame.y, frame.w, frame.group if grouped else None)
    expected = sw.L1RegressorCV(**settings).fit(X, y, weights, groups if grouped else None)
    assert_same_fit(found, expected)
    assert set(reads.values()) == {passes}
    assert b"dask" not in pickle.dumps(found)


def test_arguments_need_not_be_partitioned_alike(table, assert_same_fit):
    X, y, weights, groups = table
    labels = pd.Series(groups).astype(str)
    given = dd.from_pandas(pd.DataFrame({"y": y}), 4), weights, dd.from_pandas(labels, 2)
    found = sw.L1RegressorCV().fit(lazy_frame(X, reads := Counter()), *given)
    assert_same_fit(found, sw.L1RegressorCV().fit(X, y, weights, labels))
    assert set(reads.values()) == {2}


def test_what_is_in_one_fold_only_does_not_reach_the_others(table, assert_same_fit):
    X, y, weights, _ = table
    X = X.assign(rare=0.1)
    X.loc[0, "rare"], X.loc[400, "h"] = 1.0, 1e12
    weights[[0, 400]], weights[161:243] = 1.0, 0.0  # which empties the third fold
    found, expected = (
        sw.L1RegressorCV(standardize=True).fit(data, y, weights) for data in (lazy_frame(X), X)
    )
    assert_same_fit(found, expected, rtol=1e-7)


def test_a_perfect_fit_takes_no_spare_variable(table):
    X = table[0]
    model = sw.L1RegressorCV(rule="ebic", relax=True).fit(lazy_frame(X), X.a - X.g)
    np.testing.assert_allclose(model.coef_, [1, 0, 0, 0, 0, 0, -1, 0], atol=1e-12)


def folds_dealt(lazy, cv, groups):
    parts = [None if groups is None else groups[start:stop] for start, stop in pairwise(EDGES)]
    pairs = zip(folds_on_dask.assigners(lazy, cv), CHUNKS, parts, strict=True)
    return np.concatenate([deal(count, part) for deal, count, part in pairs])


@pytest.mark.parametrize("grouped", [False, True])
def test_past_the_limits_folds_are_dealt_without_a_list(
    table, monkeypatch, assert_same_fit, grouped
):
    monkeypatch.setattr(rows, "MOST_COUNTED_GROUPS", 10)
    monkeypatch.setattr(folds_on_dask, "MOST_SHUFFLED_ROWS", 10)
    X, y, *_ = table
    cv, groups = (
        (3, np.arange(403) % 100) if grouped else (KFold(3, shuffle=True, random_state=0), None)
    )
    folds = folds_dealt(rows.DaskRows(lazy_frame(X), y, None, groups), cv, groups)
    assert np.bincount(folds, minlength=3).min() > 90
    assert np.count_nonzero(np.diff(folds)) > 200
    assert np.array_equal(folds[100:], folds[:-100]) == grouped
    found = sw.L1RegressorCV(cv=cv).fit(lazy_frame(X), y, groups=groups)
    assert_same_fit(found, sw.L1RegressorCV(cv=PredefinedSplit(folds)).fit(X, y))


def test_hashed_groups_follow_the_seed(table, monkeypatch):
    monkeypatch.setattr(rows, "MOST_COUNTED_GROUPS", 10)
    groups = np.array([f"g{k % 100}" for k in range(403)], object)
    lazy = rows.DaskRows(lazy_frame(table[0]), table[1], None, groups)
    one, again, other = (
        folds_dealt(lazy, GroupKFold(4, shuffle=True, random_state=seed), groups)
        for seed in (0, 0, 1)
    )
    assert np.array_equal(one, again)
    assert np.array_equal(one[100:], one[:-100])
    assert len(set(zip(one, other, strict=True))) > 12  # not the same folds renumbered


def test_a_path_predicts_lazily_by_name(table):
    X, y, *_ = table
    path = sw.l1_path(lazy_frame(X), y)
    coef, intercept = path.at(0.1)
    fitted = path.predict(lazy_frame(X.assign(y=y).iloc[:, ::-1], reads := Counter()), 0.1)
    assert not reads
    np.testing.assert_allclose(fitted.compute(), X @ coef + intercept)
    with pytest.raises(ValueError, match="X has 3 columns"):
        path.predict(unreadable(3)[0], 0.1)


@pytest.mark.parametrize("as_frame", [False, True])
def test_what_was_fitted_lazily_survives_a_model_file(table, tmp_path, assert_same_fit, as_frame):
    X, y, *_ = table
    X = X if as_frame else X.to_numpy()
    lazy = lazy_frame(X) if as_frame else da.from_array(X, (CHUNKS, 5))

    def reloaded(model):
        sw.save(model, tmp_path / "model.npz")
        return sw.load(tmp_path / "model.npz")

    for model in (sw.L1Regressor(0.1), sw.L1RegressorCV(cv=KFold(3), relax=True)):
        loaded = reloaded(model.fit(lazy, y))
        assert_same_fit(loaded, model, rtol=0)
        assert np.array_equal(loaded.predict(X), model.predict(X))
        np.testing.assert_allclose(loaded.predict(lazy).compute(), model.predict(X))
    assert_same_path(loaded.path_, model.path_)
    assert_same_path(reloaded(sw.l1_path(lazy, y)), sw.l1_path(X, y))


@pytest.mark.parametrize("as_frame", [False, True])
def test_one_alpha_predicts_and_scores_lazily(table, assert_same_fit, as_frame):
    X, y, weights, _ = table
    X = X if as_frame else X.to_numpy()
    lazy = lazy_frame(X) if as_frame else da.from_array(X, (CHUNKS, 5))
    found, expected = (sw.L1Regressor(0.1, relax=True).fit(data, y, 2.0) for data in (lazy, X))
    assert_same_fit(found, expected)
    fitted = found.predict(lazy)
    assert isinstance(fitted, dd.Series if as_frame else da.Array)
    np.testing.assert_allclose(fitted.compute(), expected.predict(X))
    assert found.score(lazy, y, weights) == pytest.approx(expected.score(X, y, weights), 1e-12)
    with pytest.raises(ValueError, match="feature"):
        found.predict(lazy[list("bacdefgh")] if as_frame else lazy[:, 1:])


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("c", np.nan, "NaN in column 'c' of X"),
        ("c", np.inf, "infinity in column 'c' of X"),
        ("c", 1e200, "column 'c' of X reach"),
        ("y", np.nan, "NaN in y"),
        ("w", -1.0, "sample_weight is negative"),
        ("group", np.nan, "no group"),
    ],
)
def test_a_bad_value_is_named(table, column, value, message):
    X, y, _, groups = table
    frame = X.assign(y=y, w=1.0, group=groups * 1.0)
    frame.loc[333, column] = value
    frame = lazy_frame(frame)
    with pytest.raises(ValueError, match=message):
        sw.L1RegressorCV().fit(frame[list(X)], frame.y, frame.w, frame.group)


def test_other_bad_data_is_explained(table):
    X, y, *_ = table
    lazy = lazy_frame(X)
    with pytest.raises(ValueError, match="column 'site' of X must hold real numbers"):
        sw.l1_path(lazy_frame(X.assign(site="north")), y)
    with pytest.raises(ValueError, match="403 in all, not 402"):
        sw.l1_path(lazy, y[1:])
    with pytest.raises(ValueError, match="partition them alike"):
        sw.l1_path(lazy, dd.from_pandas(pd.Series(y), lazy.npartitions))
    with pytest.raises(ValueError, match="no row of positive weight"):
        sw.l1_path(lazy, y, sample_weight=0 * y)
    with pytest.raises(ValueError, match="Only one fold"):
        sw.L1RegressorCV().fit(lazy, y, np.arange(403) < 9)
    with pytest.raises(ValueError, match="exceeds the number of groups, 2"):
        sw.L1RegressorCV().fit(lazy, y, groups=y > 0)


@pytest.mark.parametrize(
    "model",
    [
        sw.L1Regressor(loss="quantile"),
        sw.L1RegressorCV(loss="absolute"),
        sw.L1RegressorCV(scoring="neg_mean_absolute_error"),
        sw.L1RegressorCV(cv=TimeSeriesSplit()),
        sw.L1Classifier(loss="hinge"),
        sw.L1ClassifierCV(scoring="roc_auc"),
        sw.NonoverlapClassifier(),
        sw.NonoverlapRegressorCV(),
        sw.NonoverlapMetric(),
        sw.NonoverlapDictionary(),
        sw.StabilitySelector(sw.L1Regressor()),
    ],
    ids=repr,
)
def test_what_cannot_be_served_says_so_without_computing(model):
    with pytest.raises(ValueError, match="needs the data in memory"):
        model.fit(*unreadable(3))


def test_mistakes_are_found_without_computing():
    X, y = unreadable(3)
    with pytest.raises(ValueError, match="loss='cox' needs the data in memory"):
        sw.l1_path(X, y, "cox")
    with pytest.raises(ValueError, match="y is a Dask collection"):
        sw.L1Regressor().fit(np.ones((50, 3)), y)
    for not_a_table in (y, dd.from_dask_array(y), dask.delayed(len)(X)):
        with pytest.raises(ValueError, match="X must be a Dask data frame, or"):
            sw.l1_path(not_a_table, y)
    with pytest.raises(ValueError, match="may have 5,000"):
        sw.l1_path(*unreadable(5001))
    with pytest.raises(ValueError, match="may have 15 folds"):
        sw.L1RegressorCV(cv=20).fit(*unreadable(4000))
    for name in ("rule", "relax", "n_jobs", "l2", "max_features", "alpha_min_ratio", "cv"):
        with pytest.raises(ValueError, match=name):
            sw.L1RegressorCV(**{name: "wrong"}).fit(X, y)


def test_a_fit_in_memory_does_not_import_dask():
    code = (
        "import sys, sparsewise as sw; X = [[1.0], [2.0], [4.0]]; "
        "sw.L1Regressor().fit(X, [1, 2, 3]).predict(X); sw.L1ClassifierCV(); print(*sys.modules)"
    )
    found = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert not {"dask", "distributed", "sparsewise.distributed"} & set(found.stdout.split())
