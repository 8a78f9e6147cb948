"""Curves and pairs in `analyze` and the command."""

import json
import shlex

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import sparse, stats
from scipy.interpolate import RegularGridInterpolator
from sklearn.datasets import dump_svmlight_file

import sparsewise as sw
from sparsewise.cli import main
from sparsewise.terms.curves import Curve


def noise(n=300, p=4, seed=0):
    rng = np.random.default_rng(seed)
    return rng, pd.DataFrame(rng.normal(size=(n, p))).add_prefix("x")


def quick(frame, **options):
    return sw.analyze(frame, "y", **{"holdout": False, "folds": 4, **options})


def said(study):
    return " ".join(str(study).split())


@pytest.fixture(scope="module")
def trial():
    rng, frame = noise(700)
    frame["age"] = rng.integers(20, 80, 700).astype(float)
    frame["arm"] = rng.choice(["a", "b", "c"], 700)
    y = np.minimum(frame.age, 45) / 5 + frame.x0 * frame.x1 + frame.x2 * (1 + (frame.arm == "b"))
    frame["y"] = y + (frame.arm == "c") + rng.normal(size=700) / 2
    return frame, quick(frame)


def by_hand(record, rows):
    total = np.full(len(rows), record["intercept"])
    for term, coefficient in record["coefficients"].items():
        name, _, level = term.partition("=")
        total += coefficient * (
            rows[name] == level if level else rows[name].clip(*record["limits"][name])
        )
    for name, curve in record["curves"].items():
        total += np.interp(rows[name], curve["x"], curve["effect"])
    for pair in record["pairs"]:
        places = [
            rows[name].map(points.index)
            if isinstance(points[0], str)
            else np.interp(rows[name], points, range(len(points)))
            for name, points in zip(pair["columns"], (pair["x"], pair["y"]), strict=True)
        ]
        grid = range(len(pair["x"])), range(len(pair["y"]))
        total += RegularGridInterpolator(grid, pair["effect"])(np.column_stack(places))
    return total


def test_the_default_finds_says_and_confirms_whole_shapes(trial):
    _, study = trial
    record = study.to_dict()
    assert set(record["selected"]) >= set(record["confirmed"]) >= {"age", "arm", "x0", "x1", "x2"}
    assert list(record["curves"]) == ["age"]
    assert len(record["curves"]["age"]["x"]) <= 6
    assert [(pair["columns"], pair["confirmed"]) for pair in record["pairs"]] == [
        (["x0", "x1"], True),
        (["x2", "arm"], True),
    ]
    assert any(f"with age (rises until {age}, then flat)" in said(study) for age in range(43, 52))
    assert "the slope of x2 is highest where arm = b" in said(study)
    assert "each fold found its own knots" in record["methods"]
    assert study.table.p_value[["age", "x0:x1"]].max() < 1e-10


def test_the_json_and_a_saved_model_give_the_predictions(trial, tmp_path):
    frame, study = trial
    rows = pd.concat([frame, frame[:2].assign(x0=9.0, x2=[1e6, -1e6], age=200.0)])
    sw.save(study.model, tmp_path / "model.npz")
    with pytest.warns(UserWarning, match="far outside its training range"):
        predictions = sw.load(tmp_path / "model.npz").predict(rows)
    np.testing.assert_allclose(by_hand(json.loads(json.dumps(study.to_dict())), rows), predictions)
    assert np.abs(predictions).max() < 10 * frame.y.abs().max()


def test_a_few_odd_levels_of_many_do_not_bring_the_rest():
    rng = np.random.default_rng(0)
    x, codes = rng.normal(size=600), np.arange(600) % 60
    y = 2 * np.abs(x) + 3 * (codes < 2) + rng.normal(size=600)
    frame = pd.DataFrame({"x": x, "town": [f"town {k}" for k in codes], "y": y})
    found = quick(frame, use="town", intervals=False).to_dict()
    assert list(found["curves"]) == ["x"]
    assert set(found["coefficients"]) == {"town=town 0", "town=town 1"}


def test_a_band_is_that_of_least_squares_at_its_points():
    rng, frame = noise(p=1)
    frame["y"] = frame.x0**2 + rng.normal(size=300) / 2
    band = quick(frame, intervals=True).to_dict()["curves"]["x0"]["band"]
    others = np.array(band["x"]) != band["reference"]
    hats = [np.interp(frame.x0, band["x"], unit) for unit in np.eye(len(others))[others]]
    X = np.column_stack([*hats, np.ones(300)])
    coef, (squares,) = np.linalg.lstsq(X, frame.y)[:2]
    spare = 300 - X.shape[1]
    reach = stats.t.isf(0.025, spare) * np.sqrt(np.diag(np.linalg.inv(X.T @ X)) * squares / spare)
    np.testing.assert_allclose(np.array(band["low"])[others], (coef - reach)[:-1], rtol=1e-6)
    np.testing.assert_allclose(np.array(band["high"])[others], (coef + reach)[:-1], rtol=1e-6)


def test_the_pictures_have_each_shape(trial, tmp_path):
    _, study = trial
    age, product, by_arm = sw.plot.curves(study, figure=Figure())
    np.testing.assert_array_equal(age.lines[0].get_xdata(), study.to_dict()["curves"]["age"]["x"])
    assert (len(age.collections), len(product.images)) == (1, 1)
    assert [text.get_text() for text in by_arm.get_legend().get_texts()] == ["a", "b", "c"]
    study.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert page.count('id="picture-shape-') == 3
    assert "<h3>x0:x1: the slope of x0 rises with x1</h3>" in page


def test_a_straight_truth_gets_the_answer_of_straight_lines():
    same = 0
    for seed in range(10):
        rng, frame = noise(120, seed=seed)
        frame["y"] = frame.x0 - frame.x1 + rng.normal(size=120)
        first, second = (quick(frame, terms=terms).to_dict() for terms in ("auto", "linear"))
        same += all(first[key] == second[key] for key in ("coefficients", "inference", "p_value"))
    assert same >= 9


@pytest.mark.parametrize("effect", ["x0 ** 2", "x0 * x1"])
def test_the_verdict_sees_what_no_line_does(effect):
    rng, half = noise(100)
    half["y"] = half.eval(effect)
    frame = pd.concat([half, -half.assign(y=-half.y)])  # so that no line has any slope
    frame["y"] += rng.normal(size=200) / 2
    assert quick(frame, terms="linear").selected == []
    record = quick(frame).to_dict()
    assert record["p_value"] == 0.001
    assert sorted(record["confirmed"]) == sorted({effect[:2], effect[-2:]} - {" 2"})


def test_each_outer_fold_learns_its_own_knots(monkeypatch):
    sizes = set()
    offered = Curve.offered.__func__

    def recording(cls, name, fill, x, **keywords):
        sizes.add(len(x))
        return offered(cls, name, fill, x, **keywords)

    monkeypatch.setattr(Curve, "offered", classmethod(recording))
    rng, frame = noise(600, 1)
    study = quick(frame.assign(y=frame.x0**2 + rng.normal(size=600)), holdout=True, folds=2)
    # The ends of the U look like slips of the target at first, and are then taken back.
    assert sizes >= {600, 300, 480, 240}
    assert study.to_dict()["n_rows"] == 600
    assert study.to_dict()["holdout"]["r2"]["value"] == pytest.approx(2 / 3, abs=0.08)


def test_a_wild_value_costs_neither_its_column_nor_the_held_out_score():
    rng, frame = noise(600, 3)
    frame["y"] = frame.x0 + frame.x1 + rng.normal(size=600)
    frame.loc[5, "x0"] = 123_456
    study = quick(frame, holdout=True, use="x0")
    record = study.to_dict()
    assert sorted(record["confirmed"]) == ["x0", "x1"]
    assert study.table.estimate["x0"] == pytest.approx(1, abs=0.12)
    assert record["holdout"]["r2"]["value"] > 0.45
    assert any("as at 123,456" in note for note in study.notes)


@pytest.mark.parametrize(
    ("effects", "words"),
    [
        ([0, 2, 0], "race (differs by value: highest at 2; lowest at 1 and 3)"),
        ([0, -0.5, -1], "race = 1 (rather than 3)"),
    ],
)
def test_a_code_is_given_no_trend(effects, words):
    rng, frame = noise()
    frame["race"] = np.arange(300) % 3 + 1
    frame["y"] = np.array(effects)[frame.race - 1] + rng.normal(size=300)
    assert f"Higher y goes with {words}." in said(quick(frame))


def test_subgroups_are_those_of_the_cells_means(tmp_path, capsys):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"arm": rng.choice(["drug", "none"], 200), "sex": rng.integers(2, size=200)}
    )
    frame["y"] = (frame.arm == "drug") * (0.2 + frame.sex) + rng.normal(size=200)
    frame.to_csv(tmp_path / "trial.csv", index=False)
    flags = ["--target", "y", "--interact", "ARM:sex", "--reference", "arm=none", "--no-holdout"]
    assert main(["fit", str(tmp_path / "trial.csv"), *flags, "--json"]) == 0
    record = json.loads(capsys.readouterr().out)
    (pair,) = record["pairs"]
    cells = frame.groupby(["arm", "sex"]).y
    effects = cells.mean()["drug"] - cells.mean()["none"]
    assert [each["subgroup"] for each in pair["subgroups"]] == ["sex=0", "sex=1"]
    np.testing.assert_allclose([each["estimate"] for each in pair["subgroups"]], effects)
    variance = ((frame.y - cells.transform("mean")) ** 2).sum() / 196
    t = (effects[1] - effects[0]) / np.sqrt(variance * (1 / cells.size()).sum())
    assert pair["p_value"] == pytest.approx(2 * stats.t.sf(abs(t), 196))
    assert main(shlex.split(record["provenance"]["command"])[1:]) == 0
    assert "The effect of arm differs by sex (p " in " ".join(capsys.readouterr().out.split())


def test_a_slope_is_given_for_each_level_even_if_they_are_alike():
    rng, frame = noise(p=2)
    frame["site"] = rng.choice(list("nsw"), 300)
    frame["y"] = rng.logistic(size=300) < frame.x0
    study = quick(frame, interact=[("x0", "site")])
    rows = study.table.loc[[f"x0 | site={level}" for level in "nsw"]]
    assert ((rows.odds_ratio_low < np.e) & (np.e < rows.odds_ratio_high)).all()
    assert "The effect of x0 was not shown to differ by site" in said(study)


def test_a_sign_makes_a_curve_monotone_and_bars_a_line():
    rng, frame = noise()
    frame["y"] = 2 * frame.x0.abs() - frame.x1 + rng.normal(size=300)
    record = quick(frame, signs=["x0=-", "x1=+"]).to_dict()
    steps = np.diff(record["curves"]["x0"]["effect"])
    assert steps.max() <= 1e-12
    assert steps.sum() < -2
    assert "x1" not in record["selected"]
    assert "The effect of x0 could only fall." in record["methods"]


def test_an_effect_against_its_sign_brings_in_no_noise():
    rng, frame = noise()
    assert quick(frame.assign(y=rng.normal(size=300) - frame.x0), signs="x0=+").selected == []


def test_survival_times_bend():
    rng, frame = noise(p=2)
    times = rng.exponential(np.exp(-1.5 * frame.x0.abs()))
    study = quick(frame.assign(y=np.minimum(times, 1), died=times < 1), event="died")
    found = study.predict(pd.DataFrame({"x0": [-1, 0, 1], "x1": 0}), times=0.2)["survival_0.2"]
    np.testing.assert_allclose(found, np.exp(-0.2 * np.exp([1.5, 0, 1.5])), atol=0.1)
    assert study.to_dict()["hazard_ratios"] == {}


def test_each_of_three_classes_has_its_own_curve(tmp_path):
    rng, frame = noise(p=2)
    inside = frame.x0.abs() + rng.normal(size=300) / 5 < 0.5
    frame["y"] = np.where(inside, "middle", np.where(frame.x1 > 0, "up", "down"))
    study = quick(frame, folds=3, terms="curves", report=tmp_path / "report.html")
    curve = study.to_dict()["curves"]["middle"]["x0"]
    left, middle, right = np.interp([-1.5, 0, 1.5], curve["x"], curve["effect"])
    assert middle > max(left, right) + 2
    assert (study.predict(frame).prediction == frame.y).mean() > 0.85


def test_a_sparse_table_bends(tmp_path):
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 4, (400, 100)) * (rng.random((400, 100)) < np.r_[0.8, [0.05] * 99])
    y = np.abs(X[:, 0] - 2) * 2 + rng.normal(size=400)
    file = tmp_path / "rows.svm"
    dump_svmlight_file(sparse.csr_matrix(X), y, str(file))
    study = sw.analyze(file, folds=3, holdout=False)
    assert list(study.to_dict()["curves"]) == study.to_dict()["confirmed"] == study.selected[:1]
    assert np.mean((study.predict(file).prediction - y) ** 2) < 1.1


def test_the_command_predicts_with_a_saved_additive_estimator(tmp_path):
    rng, frame = noise(p=2)
    model = sw.AdditiveRegressor(cv=3).fit(frame, frame.x0**2 + frame.x1 + rng.normal(size=300))
    files = [str(tmp_path / name) for name in ("model.npz", "new.csv", "out.csv")]
    sw.save(model, files[0])
    (3 * frame).to_csv(files[1], index=False)
    assert main(["predict", *files[:2], "--out", files[2]]) == 0
    np.testing.assert_allclose(pd.read_csv(files[2]).prediction, model.predict(3 * frame))


def test_a_rule_keeps_the_plain_lasso_unless_curves_are_asked_for():
    rng, frame = noise()
    frame["y"] = frame.x0**2 + frame.x1 + rng.normal(size=300)
    plain = quick(frame, rule="1se")
    assert not plain.to_dict()["curves"]
    assert "rule= keeps every line straight" in said(plain)
    assert "x0" in quick(frame, rule="1se", terms="curves").to_dict()["curves"]


def test_a_folder_says_that_it_stays_straight(tmp_path):
    pytest.importorskip("distributed")
    rng, frame = noise()
    frame.assign(y=frame.x0 + rng.normal(size=300)).to_parquet(tmp_path / "part.parquet")
    assert any("straight lines only" in note for note in sw.analyze(tmp_path, "y").notes)
    assert sw.analyze(tmp_path, "y", terms="linear").notes == []
    with pytest.raises(ValueError, match="terms= needs the data in memory"):
        sw.analyze(tmp_path, "y", terms="curves")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"terms": "splines"}, "terms= must be"),
        ({"terms": "curves", "l1_ratio": 0.5}, "cannot go with l1_ratio="),
        ({"interact": "age"}, "interact= takes COLUMN:COLUMN"),
        ({"interact": "agee:arm"}, "interact='agee' is not a column. Did you mean 'age'"),
        ({"interact": "age:age"}, "two different columns"),
        ({"interact": "age:y"}, "interact="),
        ({"signs": {"arm": "+"}}, "no order"),
        ({"signs": {"age": "up"}}, r"signs= takes COLUMN=\+"),
        ({"signs": {"age": 1}, "interact": "age:arm"}, "one sign"),
    ],
)
def test_bad_requests_are_named(trial, options, message):
    with pytest.raises(ValueError, match=message):
        quick(trial[0], **options)


def test_a_few_doses_are_subgroups_and_not_points_on_a_line():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"arm": ["a", "b"] * 60, "dose": np.repeat([0.5, 1, 2], 40)})
    frame["y"] = 3 * ((frame.arm == "b") & (frame.dose == 1)) + 0.1 * rng.normal(size=120)
    study = sw.analyze(frame, "y", interact="arm:dose", reference={"arm": "a"})
    (pair,) = study.to_dict()["pairs"]
    assert [row["estimate"] for row in pair["subgroups"]] == pytest.approx([0, 3, 0], abs=0.1)
    assert study.predict(frame).prediction.to_numpy() == pytest.approx(frame.y, abs=0.5)


def test_a_sign_that_the_data_contradict_is_reported():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)), columns=["a", "b", "y"])
    frame["y"] += frame.a - frame.b
    text = " ".join(str(sw.analyze(frame, "y", signs={"a": "+", "b": "+"})).split())
    assert "against the sign that you gave to 'b'." in text
