from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.utils.estimator_checks import parametrize_with_checks

import sparsewise as sw

COLUMNS = {
    "age": [30, None, 50, 70],
    "site": ["west", "North", None, "west"],
    "smoker": [True, False, None, True],
    "sex": ["m", "f", "f", "f"],
}
NAMES = ["age", "site=(missing)", "site=North", "site=west", "smoker", "sex=m"]
ENCODED = [[30, 0, 0, 1, 1, 1], [50, 0, 1, 0, 0, 0], [50, 1, 0, 0, 1, 0], [70, 0, 0, 1, 1, 0]]
FRAMES = {
    "pandas": pd.DataFrame(COLUMNS),
    "objects": pd.DataFrame(COLUMNS, dtype=object),
    "nullable": pd.DataFrame(COLUMNS).convert_dtypes(),
    "categories": pd.DataFrame(COLUMNS).astype({"site": "category", "sex": "category"}),
    "arrow in pandas": pa.table(COLUMNS).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame(COLUMNS),
    "polars categories": pl.DataFrame(COLUMNS).cast(
        {"site": pl.Categorical, "sex": pl.Enum(["m", "x", "f"])}
    ),
    "arrow": pa.table(COLUMNS),
    "arrow batch": pa.record_batch(
        COLUMNS | {"site": pa.array(COLUMNS["site"]).dictionary_encode()}
    ),
}


@parametrize_with_checks([sw.TableEncoder()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("fitted", FRAMES)
def test_every_kind_of_frame_gives_the_same_variables(fitted):
    encoder = sw.TableEncoder().fit(FRAMES[fitted])
    assert encoder.get_feature_names_out().tolist() == NAMES
    assert encoder.feature_groups_.tolist() == ["age", "site", "site", "site", "smoker", "sex"]
    assert encoder.n_missing_ == {"age": 1, "smoker": 1}
    for frame in FRAMES.values():
        np.testing.assert_array_equal(encoder.transform(frame), ENCODED)


def test_numbers_are_not_copied_and_the_frame_is_not_changed():
    values = np.random.default_rng(0).normal(size=(9, 3)).astype(np.float32)
    frame = pd.DataFrame(values, copy=False)
    assert np.shares_memory(sw.TableEncoder().fit_transform(frame), values)
    values[0, 0] = np.nan
    assert sw.TableEncoder().fit_transform(frame)[0, 0] == pytest.approx(np.nanmedian(values[:, 0]))
    assert np.isnan(frame.iloc[0, 0])


@pytest.mark.parametrize(
    ("column", "options"),
    [
        (pd.Categorical([3, 1, 2, 3, 1, 2]), {}),
        (
            pd.array(
                pa.array([3, 1, 2, 3, 1, 2]).dictionary_encode(),
                pd.ArrowDtype(pa.dictionary(pa.int32(), pa.int64())),
            ),
            {},
        ),
        ([3, 1, 2, 3, 1, 2], {"categorical": ["ward"]}),
        ([3.0, 1, 2, 3, 1, 2], {"categorical": "ward"}),
    ],
)
def test_numbers_can_be_labels_whatever_their_later_type(column, options):
    encoder = sw.TableEncoder(**options).fit(pd.DataFrame({"ward": column}))
    assert encoder.get_feature_names_out().tolist() == ["ward=1", "ward=2", "ward=3"]
    for later in ([2, 3], [2.0, 3.0], ["2", "3"]):
        assert encoder.transform(pd.DataFrame({"ward": later})).tolist() == [[0, 1, 0], [0, 0, 1]]


def test_numbers_held_as_text_are_amounts_unless_they_look_like_codes():
    def names(*values):
        return (
            sw.TableEncoder().fit(pd.DataFrame({"x": values * 2})).get_feature_names_out().tolist()
        )

    assert names("1.5", "2", "-3") == names(Decimal("1.5"), Decimal(2)) == ["x"]
    assert names("007", "12") == ["x=12"]
    assert len(names("038.9", "041.01", "486")) == 3
    assert names("10027", "19104") == ["x=19104"]
    with pytest.warns(UserWarning, match="as amounts.*category"):
        assert names("1", "2", "30") == ["x"]
    with pytest.warns(UserWarning, match="as amounts.*category"):
        sw.TableEncoder().fit(pd.DataFrame({"x": ["007", "012", "300"]}))


def test_what_training_never_showed_gives_a_warning():
    encoder = sw.TableEncoder().fit(FRAMES["pandas"].dropna(subset="age"))
    new = pd.DataFrame({"age": [None], "site": ["moon"], "smoker": [None], "sex": ["x"]})
    with pytest.warns(UserWarning, match="used") as caught:
        np.testing.assert_allclose(encoder.transform(new), [[50, 2 / 3, 1, 1 / 3]])
    assert [str(each.message).split()[0] for each in caught] == ["'age'", "'site'", "'sex'"]
    with pytest.warns(UserWarning, match="unseen category 'moon' in 1 row; used the average over"):
        found = sw.TableEncoder().fit(FRAMES["pandas"]).transform(new.assign(sex="f"))
    shares = FRAMES["pandas"].site.fillna("").value_counts(normalize=True).sort_index()
    np.testing.assert_allclose(found, [[50, *shares, 1, 0]])


def test_an_estimator_and_the_analysis_treat_a_new_level_alike():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.normal(size=300), "site": rng.choice([*"nsw"], 300)})
    y = frame.a + 9 * (frame.site == "w") + rng.normal(size=300)
    models = sw.L1RegressorCV().fit(frame, y), sw.analyze(frame.assign(y=y), "y").model
    for model in models:
        with pytest.warns(UserWarning, match="used the average over the known ones"):
            (found,) = model.predict(pd.DataFrame({"a": [frame.a.mean()], "site": ["e"]}))
        assert found == pytest.approx(y.mean())


def test_a_reference_has_no_variable_and_rare_levels_are_pooled():
    frame = pd.DataFrame({"maker": [*"aaabbbccc", "d", "e"]})
    encoder = sw.TableEncoder(reference={"maker": "b"}, min_level_rows=2).fit(frame)
    assert encoder.get_feature_names_out().tolist() == ["maker=(other)", "maker=a", "maker=c"]
    with pytest.warns(UserWarning, match=r"'z' in 1 row; used \(other\)"):
        found = encoder.transform(pd.DataFrame({"maker": list("bdza")}))
    assert found.tolist() == [[0, 0, 0], [1, 0, 0], [1, 0, 0], [0, 1, 0]]


def test_many_levels_are_sparse():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=3000), "code": [f"P{k:03}" for k in range(500)] * 6})
    frame.loc[::7, "x"] = np.nan
    X = sw.TableEncoder().fit_transform(frame)
    assert sparse.issparse(X)
    expected = pd.get_dummies(frame.fillna(frame.x.median()), dtype=float)
    np.testing.assert_array_equal(X.toarray(), expected)


@pytest.mark.parametrize(
    ("column", "options", "message"),
    [
        (pd.date_range("2020-01-01", periods=30), {}, "'x' holds neither numbers nor text"),
        ([[1]] * 30, {}, "'x' holds neither numbers nor text"),
        ([f"patient {k}" for k in range(30)], {}, "identifiers or free text"),
        ([*np.arange(29) / 7, "lost"], {}, "holds numbers, but has 'lost'"),
        ([f"${k}" for k in range(15)] * 2, {}, r"holds numbers, but has '\$0'"),
        ([1.0, np.nan, np.inf], {}, "infinity in column 'x', row 2"),
        ([1, 2], {"categorical": ["xx"]}, "Did you mean 'x'"),
        ([1, 2], {"reference": {"x": 1}}, "holds numbers"),
        (["a", "b"], {"reference": {"x": "c"}}, "'c' is no level"),
        (["a", "b"], {"reference": "a"}, "must be a dict"),
        (["a", "b"], {"min_level_rows": 0}, "min_level_rows must be"),
        ([], {}, "no rows"),
    ],
)
def test_mistakes_are_named(column, options, message):
    with pytest.raises(ValueError, match=message):
        sw.TableEncoder(**options).fit_transform(pd.DataFrame({"x": column}))


def test_a_lazy_frame_is_refused_with_the_cure():
    with pytest.raises(ValueError, match=r"collect\(\)"):
        sw.TableEncoder().fit(FRAMES["polars"].lazy())
