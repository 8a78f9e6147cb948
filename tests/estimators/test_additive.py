import json

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import sparse
from scipy.interpolate import RegularGridInterpolator
from sklearn.base import is_classifier
from sklearn.model_selection import KFold
from sklearn.utils.estimator_checks import parametrize_with_checks

import sparsewise as sw
from sparsewise.selection import shapes
from sparsewise.terms.curves import Curve
from sparsewise.terms.shapes import shapes_of


def normal(n=400, p=6, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n, p)), rng.normal(size=n)


@pytest.fixture(scope="module")
def trial():
    rng = np.random.default_rng(0)
    n = 900
    frame = pd.DataFrame(
        {
            "age": rng.integers(20, 80, n).astype(float),
            "dose": rng.uniform(0, 10, n),
            "arm": rng.choice(["a", "b", "c"], n),
            "weight": rng.normal(70, 10, n),
            "u": rng.normal(size=n),
            "v": rng.normal(size=n),
        }
    )
    y = np.minimum(frame.age, 45) / 5 + (frame.dose - 5) * (frame.arm == "b") * 0.6
    y += frame.weight / 10 + frame.u * frame.v + rng.normal(size=n) / 2
    frame["noise"] = rng.normal(size=n)
    frame.loc[:9, "age"] = np.nan
    return frame, y, sw.AdditiveRegressor().fit(frame, y)


@parametrize_with_checks([sw.AdditiveRegressor(cv=2), sw.AdditiveClassifier(cv=2)])
def test_scikit_learn_checks(estimator, check):
    if is_classifier(estimator) and "sparse" in check.func.__name__:
        pytest.skip("slow with several classes; the regressor's checks cover sparse input")
    check(estimator)


def test_it_finds_the_planted_shapes_and_says_them(trial):
    _, _, model = trial
    assert model.terms_ == "pairs"
    assert model.selected_ == ["age", "dose", "arm", "weight", "u", "v"]
    words = model.shapes_
    assert set(words) == {"age", "dose:arm", "u:v"}
    assert words["age"] in [f"rises until {age}, then flat" for age in range(43, 51)]
    assert words["dose:arm"] == "the slope of dose is highest where arm = b"
    assert words["u:v"] == "the slope of u rises with v"


def test_the_records_give_the_predictions_by_hand(trial):
    frame, _, model = trial
    rows = frame.dropna()
    curves, pairs = json.loads(json.dumps([model.curves_, model.pairs_]))
    straight = dict(zip(model.encoding_.labels, model.coef_, strict=True))
    total = model.intercept_ + sum(straight[f"arm={k}"] * (rows.arm == k) for k in "abc")
    total += sum(straight[name] * rows[name] for name in rows.columns.drop("arm"))
    total += sum(np.interp(rows[name], c["x"], c["effect"]) for name, c in curves.items())
    for pair in pairs:
        places = [
            rows[name].map(points.index)
            if isinstance(points[0], str)
            else np.interp(rows[name], points, range(len(points)))
            for name, points in zip(pair["columns"], (pair["x"], pair["y"]), strict=True)
        ]
        grid = range(len(pair["x"])), range(len(pair["y"]))
        total += RegularGridInterpolator(grid, pair["effect"])(np.column_stack(places))
    np.testing.assert_allclose(total, model.predict(rows))


def test_contributions_and_the_encoding_give_the_predictions(trial):
    frame, _, model = trial
    np.testing.assert_allclose(model.contributions(frame).sum(axis=1), model.predict(frame))
    encoded = model.encoding_.encode(frame).X
    np.testing.assert_allclose(encoded @ model.coef_ + model.intercept_, model.predict(frame))


def test_a_pair_holds_nothing_that_its_columns_could_alone(trial):
    frame, _, model = trial
    part = model.contributions(frame)["dose:arm"]
    assert part.groupby(frame.arm).mean().abs().max() < 1e-3 * part.std()
    assert abs(np.corrcoef(part, frame.dose)[0, 1]) < 1e-3


def test_it_saves_and_loads(trial, tmp_path):
    frame, _, model = trial
    sw.save(model, tmp_path / "model.npz")
    loaded = sw.load(tmp_path / "model.npz")
    np.testing.assert_array_equal(loaded.predict(frame), model.predict(frame))
    assert loaded.shapes_ == model.shapes_


def test_the_picture_has_the_curves_corners_and_a_line_for_each_level(trial):
    _, _, model = trial
    axes = {ax.get_xlabel(): ax for ax in sw.plot.curves(model, figure=Figure())}
    assert set(axes) == {"age", "dose", "u"}
    np.testing.assert_array_equal(axes["age"].lines[0].get_ydata(), model.curves_["age"]["effect"])
    assert [text.get_text() for text in axes["dose"].get_legend().get_texts()] == ["a", "b", "c"]
    assert len(axes["u"].images) == 1


def test_a_straight_truth_gets_the_linear_searchs_answer():
    straight = 0
    for seed in range(10):
        X, noise = normal(150, seed=seed)
        y = X[:, 0] - X[:, 1] / 2 + noise
        model = sw.AdditiveRegressor(cv=KFold(5)).fit(X, y)
        if model.terms_ == "linear":
            straight += 1
            plain = sw.L1RegressorCV(standardize=True, prune=True, rule="1se", cv=KFold(5))
            np.testing.assert_allclose(model.coef_, plain.fit(X, y).coef_, atol=1e-10)
    assert straight >= 9


def test_terms_is_the_most_that_the_model_may_use():
    X, noise = normal()
    y = X[:, 0] ** 2 + X[:, 1] * X[:, 2] + noise
    for terms in ("linear", "curves", "pairs"):
        assert sw.AdditiveRegressor(terms=terms).fit(X, y).terms_ == terms


def test_one_wild_value_costs_no_variable_and_explodes_no_prediction():
    X, noise = normal(200, p=5, seed=1)
    y = X[:, 0] + X[:, 1] + noise
    X[7, 0] = 1e6
    model = sw.AdditiveRegressor().fit(X, y)
    assert model.shapes_ == {"x0": "rises"}
    slopes = model.predict(np.eye(5)[:2]) - model.predict(np.zeros((1, 5)))
    np.testing.assert_allclose(slopes, 1, atol=0.25)
    assert np.abs(model.predict(np.full((1, 5), 1e9))) < 15


def test_a_code_is_given_no_trend():
    X, noise = normal()
    X[:, 0] = np.arange(400) % 3 + 1
    model = sw.AdditiveRegressor().fit(X, 2 * (X[:, 0] > 1) + noise / 2)
    assert model.shapes_ == {"x0": "differs by value: highest at 2 and 3; lowest at 1"}


@pytest.mark.parametrize(
    ("effect", "words"),
    [
        ([0, 1, 2, 3, 4], "rises"),
        ([4, 1, 0, 1, 4], "falls until 50, then rises"),
        ([0, 0, 0.05, -2, -4], "flat until 50, then falls"),
        ([0, 2.2, 3, 3.6, 4], "rises, most steeply at low values"),
        ([0, 1, 1, 2, 2], "rises until 75, then flat"),
        ([0, 1, 1, 1, 2], "rises until 25, flat until 75, then rises"),
        ([0, 3, 3, 3, 0], "rises until 25, flat until 75, then falls"),
    ],
)
def test_words(effect, words):
    knots = np.linspace(0, 100, 5)
    curve = Curve("x", 0.0, knots, np.array([effect], float), ["hinge"], below=knots / 100)
    assert curve.words(np.ones(1)) == words


@pytest.mark.parametrize(
    ("effect", "below", "words"),
    [
        ([0, 1, 0, 0, 6], [0, 0.5, 0.97, 0.99, 1], "rises until 1, then falls"),
        ([3, 0, 0, 3, 40], [0, 0.3, 0.6, 0.9, 1], "flat until 2, then rises"),
        ([3, 0, 0, 3, 4], [0, 0.3, 0.6, 0.9, 1], "falls until 1, flat until 2, then rises"),
    ],
)
def test_words_follow_the_rows_and_not_the_range(effect, below, words):
    knots = np.array([0.0, 1, 2, 3, 20])
    curve = Curve("x", 0.0, knots, np.array([effect], float), ["hinge"], np.array(below))
    assert curve.words(np.ones(1)) == words


@pytest.mark.parametrize("sign", [1, -1])
def test_signs_make_a_curve_monotone(sign):
    X, noise = normal()
    y = 2 * np.abs(X[:, 0]) - X[:, 1] + noise
    model = sw.AdditiveRegressor(signs={"x0": sign}).fit(X, y)
    steps = sign * np.diff(model.curves_["x0"]["effect"])
    assert steps.min() > -1e-10
    assert steps.sum() > 2
    assert "x1" in model.selected_


def test_interact_keeps_the_plain_product(trial):
    frame, y, _ = trial
    model = sw.AdditiveRegressor(terms="linear", interact=[("dose", "arm"), ("noise", "u")])
    subgroups, idle = model.fit(frame, y).pairs_
    assert idle["columns"] == ["noise", "u"]
    slopes = np.diff(subgroups["effect"], axis=0)[0] / np.ptp(subgroups["x"])
    np.testing.assert_allclose(slopes - slopes[0], [0, 0.6, 0], atol=0.12)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"terms": "splines"}, "terms must be"),
        ({"interact": ["age", "arm"]}, "list of pairs"),
        ({"interact": [("agee", "arm")]}, "Did you mean 'age'"),
        ({"interact": [("age", "age")]}, "two different columns"),
        ({"signs": {"arm": 1}}, "no order"),
        ({"signs": {"age": 2}}, "1, -1 or 0"),
        ({"signs": {"age": 1}, "interact": [("age", "arm")]}, "one sign"),
    ],
)
def test_bad_requests_are_named(trial, settings, message):
    with pytest.raises(ValueError, match=message):
        sw.AdditiveRegressor(**settings).fit(*trial[:2])


def test_each_of_several_classes_has_its_curves(tmp_path):
    X, noise = normal(300, 3)
    y = np.where(np.abs(X[:, 0]) + noise / 5 < 0.5, "middle", np.where(X[:, 1] > 0, "up", "down"))
    model = sw.AdditiveClassifier(terms="curves", cv=3).fit(X, y)
    curve = model.curves_["middle"]["x0"]
    left, middle, right = np.interp([-1.5, 0, 1.5], curve["x"], curve["effect"])
    assert middle > max(left, right) + 2
    parts = model.contributions(X)["up"].sum(axis=1)
    np.testing.assert_allclose(parts, model.decision_function(X)[:, 2])
    sw.save(model, tmp_path / "model.npz")
    assert sw.load(tmp_path / "model.npz").curves_ == model.curves_


def test_counts_bend_with_an_exposure():
    X, noise = normal(p=3)
    exposure = np.exp(noise)
    y = np.random.default_rng(0).poisson(exposure * np.exp(np.abs(X[:, 0])))
    model = sw.AdditiveRegressor(loss="poisson").fit(X, y, exposure=exposure)
    assert list(model.shapes_) == ["x0"]
    rates = model.predict([[-1, 0, 0], [0, 0, 0], [1, 0, 0]], exposure=1)
    np.testing.assert_allclose(np.log(rates), [1, 0, 1], atol=0.25)


def test_survival_curves_follow_the_bend(tmp_path):
    X, _ = normal(p=3)
    times = np.random.default_rng(1).exponential(np.exp(-1.5 * np.abs(X[:, 0])))
    model = sw.AdditiveSurvival().fit(X, np.column_stack([np.minimum(times, 1), times < 1]))
    sw.save(model, tmp_path / "model.npz")
    rows = np.outer([-1, 0, 1], [1, 0, 0])
    found = sw.load(tmp_path / "model.npz").predict_survival(rows, [0.2])[:, 0]
    np.testing.assert_allclose(found, np.exp(-0.2 * np.exp([1.5, 0, 1.5])), atol=0.08)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_u_is_found_among_many_columns(form):
    X, noise = normal(200, 300)
    model = sw.AdditiveRegressor(cv=3).fit(form(X), 1.5 * X[:, 250] ** 2 + X[:, 3] + noise)
    assert model.selected_ == ["x3", "x250"]
    assert list(model.shapes_) == ["x250"]


def test_a_long_table_is_searched_on_a_sample_and_fitted_on_all_rows(monkeypatch):
    monkeypatch.setattr(shapes, "SAMPLE_ROWS", 400)
    X, noise = normal(8000, 3)
    model = sw.AdditiveRegressor().fit(X, 2 * np.abs(X[:, 0]) + X[:, 1] + noise)
    assert [term.name for term, _ in shapes_of(model.encoding_, model.coef_)] == ["x0"]
    assert model.coef_[model.encoding_.labels.index("x1")] == pytest.approx(1, abs=0.03)


def test_no_fold_sees_its_test_rows(monkeypatch):
    sizes = []
    offered = Curve.offered.__func__

    def recording(cls, name, fill, x, **keywords):
        sizes.append(len(x))
        return offered(cls, name, fill, x, **keywords)

    monkeypatch.setattr(Curve, "offered", classmethod(recording))
    X, noise = normal(p=1)
    sw.AdditiveRegressor(terms="curves", cv=4).fit(X, X[:, 0] ** 2 + noise)
    assert sizes == [400, 300, 300, 300, 300]


def test_directions_are_those_of_the_straight_terms():
    X, noise = normal()
    model = sw.AdditiveRegressor().fit(X, 2 * np.abs(X[:, 0]) - X[:, 1] + noise)
    assert model.directions_ == {"x1": "-"}
