"""Every supervised estimator takes frames with text, categories, booleans and gaps."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from matplotlib.figure import Figure
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Lasso
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import sparsewise as sw

rng = np.random.default_rng(0)
FRAME = pd.DataFrame(rng.normal(size=(120, 2)), columns=["dose", "noise"]).assign(
    site=rng.choice(["north", "south", "west", None], 120),
    ward=pd.Categorical(rng.integers(1, 4, 120)),
    smoker=rng.random(120) < 0.4,
)
Y = (2 * FRAME.dose + 3 * (FRAME.site == "west") + 3 * (FRAME.ward == 2)).to_numpy()
Y = Y + 0.3 * rng.normal(size=120)
FRAME.loc[::5, "dose"] = np.nan
CLASSES = np.digitize(Y, [1, 3.5])
SHORT = {"alphas": [0.05, 0.1], "ldds": [0], "exclusives": [0]}
MODELS = [
    (sw.L1Regressor(0.1), Y),
    (sw.L1RegressorCV(loss="huber"), Y),
    (sw.L1Classifier(0.03), CLASSES > 0),
    (sw.L1ClassifierCV(alpha_min_ratio=0.1), CLASSES),
    (sw.NonoverlapClassifier(), CLASSES),
    (sw.NonoverlapClassifierCV(**SHORT), CLASSES),
    (sw.NonoverlapRegressor(0.1), np.c_[Y, FRAME.noise]),
    (sw.NonoverlapRegressorCV(**SHORT), Y),
    (sw.NonoverlapMetric(3, alpha=0.02), CLASSES),
]


def in_library(frame, library):
    table = pa.Table.from_pandas(frame)
    if library == "polars":
        return pl.from_arrow(table).with_columns(
            pl.col("ward").cast(pl.String).cast(pl.Categorical)
        )
    return table if library == "arrow" else frame


@pytest.mark.parametrize("library", ["pandas", "polars", "arrow"])
@pytest.mark.parametrize(("model", "y"), MODELS, ids=lambda value: type(value).__name__)
def test_a_frame_gives_the_model_of_its_dummies(model, y, library):
    dummies = pd.get_dummies(FRAME.fillna({"dose": FRAME.dose.median(), "site": ""}), dtype=float)
    dummies = dummies[[*dummies.columns.drop("smoker"), "smoker"]].to_numpy(float)
    found = clone(model).fit(frame := in_library(FRAME, library), y)
    plain = found.with_best_params() if hasattr(found, "with_best_params") else clone(model)
    method = "transform" if hasattr(model, "transform") else "predict"
    np.testing.assert_allclose(found.coef_, plain.fit(dummies, y).coef_, atol=2e-3)
    np.testing.assert_allclose(
        getattr(found, method)(frame), getattr(plain, method)(dummies), atol=5e-3
    )
    lists = found.selected_.values() if isinstance(found.selected_, dict) else [found.selected_]
    assert {"dose", "site", "ward"} <= set().union(*lists) <= set(FRAME)
    assert found.feature_names_in_.tolist() == list(FRAME)


@pytest.mark.parametrize("levels", [3, 150], ids=["dense", "sparse"])
@pytest.mark.parametrize(
    "model", [sw.L1RegressorCV(), sw.NonoverlapRegressorCV(**SHORT, tol=1e-14)]
)
def test_each_fold_learns_its_own_levels_and_medians(model, levels):
    rng, cv = np.random.default_rng(1), KFold(4, shuffle=True, random_state=0)
    frame = pd.DataFrame({"x": rng.exponential(size=400), "code": rng.integers(levels, size=400)})
    frame.loc[0, "code"] = -1  # which only one fold has
    y = frame.x + 4 * (frame.code % 3 == 0) + rng.normal(size=400)
    frame = frame.assign(x=frame.x.mask(rng.random(400) < 0.4), code=frame.code.map("c{}".format))
    results = clone(model).set_params(cv=cv).fit(frame, y).cv_results_
    index = np.abs(results["alpha"] - 0.01).argmin()
    steps = make_column_transformer(
        (SimpleImputer(strategy="median"), ["x"]),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), ["code"]),
    )
    peer = make_pipeline(steps, Lasso(results["alpha"][index], tol=1e-12, max_iter=10**5))
    expected = cross_val_score(peer, frame, y, cv=cv, scoring="neg_mean_squared_error") / 2
    found = [results[f"split{fold}_test_score"][index] for fold in range(4)]
    np.testing.assert_allclose(found, expected, rtol=1e-5)


@pytest.mark.parametrize("kind", [sw.L1Regressor, sw.NonoverlapRegressor])
def test_a_column_takes_one_penalty_factor_or_one_for_each_variable(kind):
    by_column = pd.Series([1, 1, 1, 0, 1], FRAME.columns)
    model = kind(50.0, penalty_factor=by_column[::-1])
    model = model.set_params(ldd=0) if hasattr(model, "ldd") else model
    assert "'ward'" in str(model.fit(FRAME, Y).selected_)
    assert "'site'" not in str(model.selected_)
    for factors in (list(by_column), by_column[model.encoder_.feature_groups_].to_numpy()):
        other = clone(model).set_params(penalty_factor=factors).fit(FRAME, Y)
        np.testing.assert_allclose(other.predict(FRAME), model.predict(FRAME))


@pytest.mark.parametrize("library", ["pandas", "polars", "arrow"])
def test_stability_keeps_whole_columns_in_their_own_types(library):
    frame = in_library(FRAME, library)
    selector = sw.StabilitySelector(sw.L1RegressorCV(rule="1se"), n_subsamples=20).fit(frame, Y)
    assert selector.selected_ == ["dose", "site", "ward"] == list(selector.get_feature_names_out())
    assert selector.frequencies_.shape == selector.encoder_.get_feature_names_out().shape
    kept = selector.transform(frame)
    assert type(kept) is type(frame)
    assert sw.L1Regressor(0.01).fit(kept, Y).score(kept, Y) > 0.8


@pytest.mark.parametrize("labels", [[30, 10, 20], [2, 0, 1], [0, 1, 2]])
def test_columns_labelled_by_integers_are_not_mixed_up(labels):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 3)), columns=labels)
    y = frame[labels[0]]
    selector = sw.StabilitySelector(sw.L1Regressor(0.1), n_subsamples=4).fit(frame, y)
    np.testing.assert_array_equal(selector.transform(frame)[:, 0], y)
    for apply in (selector.transform, selector.estimator_.predict):
        with pytest.raises(ValueError, match="same order"):
            apply(frame[labels[::-1]])


def test_pairs_of_frames_share_one_encoding():
    first, second = FRAME[:60], FRAME[60:].assign(ward=pd.Categorical([1, 9] * 30))
    model = sw.NonoverlapMetric(2, alpha=0.01).fit_pairs(
        first, second, CLASSES[:60] == CLASSES[60:]
    )
    assert "ward=9" in model.encoder_.get_feature_names_out()
    assert model.transform(FRAME).shape == (120, 2)


def test_pictures_name_the_variables():
    model = sw.L1RegressorCV().fit(FRAME, Y)
    for draw in (sw.plot.path, sw.plot.supports):
        ax = draw(model, Figure().subplots())
        assert "site=west" in [text.get_text() for text in [*ax.texts, *ax.get_yticklabels()]]


def test_what_cannot_encode_says_so():
    frame = FRAME[["noise", "ward"]]
    for fit in (lambda X: sw.l1_path(X, Y), sw.NonoverlapDictionary().fit):
        with pytest.raises(ValueError, match=r"'ward' holds categories.*TableEncoder"):
            fit(frame)
    numbers = pa.Table.from_pandas(FRAME[["noise", "smoker"]])
    assert sw.l1_path(numbers, Y).predict(numbers.select([1, 0]), 0.1).shape == (120,)


def test_rows_without_weight_have_no_say_in_fills_or_levels():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"dose": rng.normal(size=100), "arm": list("ab") * 20 + ["c"] * 60})
    y = 2 * frame.dose + (frame.arm == "a")
    frame.loc[:5, "dose"], frame.loc[40:, "dose"] = np.nan, 100.0
    weighted = sw.L1Regressor(0.01).fit(frame, y, np.arange(100) < 40)
    np.testing.assert_allclose(weighted.coef_, sw.L1Regressor(0.01).fit(frame[:40], y[:40]).coef_)


def test_a_selector_hands_its_gaps_on_to_the_next_step():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 3)), columns=list("abc"))
    y, frame.loc[:5, "a"] = 2 * frame.a.copy(), np.nan
    steps = sw.StabilitySelector(sw.L1Regressor(0.5), n_subsamples=4), sw.L1Regressor(0.01)
    assert make_pipeline(*steps).fit(frame, y)[-1].selected_ == ["a"]


def test_one_slope_takes_a_category_of_numbers_as_those_numbers():
    rows = np.random.default_rng(0).integers(2, size=(30, 2))
    frame = pd.DataFrame({0: pd.Categorical(rows[:, 0] > 0), 1: pd.Categorical(rows[:, 1])})
    by_hand = sw.L1Regressor()
    by_hand.coef_, by_hand.intercept_, by_hand.n_features_in_ = np.array([1.0, 2.0]), 0.0, 2
    path = sw.l1_path(rows, rows @ [1, 2], alpha_min_ratio=0)
    for predictions in (by_hand.predict(frame), path.predict(frame, 0.0)):
        np.testing.assert_allclose(predictions, rows @ [1, 2], atol=1e-9)


def test_polars_dates_among_numbers_are_days():
    days = np.arange(20)
    frame = pl.DataFrame({"x": days % 3, "day": pl.Series(days, dtype=pl.Int32).cast(pl.Date)})
    np.testing.assert_allclose(sw.L1Regressor(0).fit(frame, 2 * days).coef_, [0, 2], atol=1e-9)
    with pytest.raises(ValueError, match="'day' holds neither numbers nor text"):
        sw.L1Regressor().fit(frame.with_columns(arm=pl.lit("a")), days)


def test_odd_new_rows_are_explained_or_served():
    model = sw.L1Regressor(0.01).fit(frame := pd.DataFrame({"arm": list("abc") * 4}), np.arange(12))
    assert model.predict(frame[:0]).shape == (0,)
    with pytest.raises(ValueError, match="'arm' must hold one label in each row"):
        model.predict(pd.DataFrame({"arm": [["a"], ["b"]]}))
