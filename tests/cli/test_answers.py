"""The verdict, held-out scores, `score` and `--intervals`."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import sparsewise as sw


def test_a_weak_signal_is_not_lost_to_the_one_standard_error_rule():
    frame = pd.DataFrame(np.random.default_rng(3).normal(size=(150, 9))).add_prefix("x")
    noise = frame.pop("x8")
    frame["y"] = 0.3 * frame.x0 + noise - frame.x0 * noise.cov(frame.x0) / frame.x0.var()
    found = [sw.analyze(frame, "y", random_state=seed) for seed in range(4)]
    assert len({each.to_dict()["p_value"] for each in found}) == 1
    assert all(each.selected[0] == "x0" for each in found)
    weak = next(each for each in found if "evidence for these" in " ".join(str(each).split()))
    assert weak.to_dict()["coefficients"] == {"x0": pytest.approx(0.3, abs=1e-6)}


def test_the_verdict_is_about_the_other_columns_and_claims_no_absence(run, file):
    flags = ["--target", "a", "--drop", "yield", "--keep", "site", "--folds", 4]
    text = " ".join(run("fit", file, *flags).out.split())
    assert "No other variable could be told from chance with 150 rows (p = " in text
    assert "keep 'site'. A kept variable is always selected, which is no evidence" in text
    assert "in 4 folds" in run("fit", file, "--target", "yield", "--folds", 4).out


def test_columns_that_act_only_together_are_found():
    rng = np.random.default_rng(0)
    before = rng.normal(size=60)
    frame = pd.DataFrame({"before": before, "after": before + 0.05 * rng.normal(size=60)})
    frame["y"] = 20 * (frame.after - frame.before) + rng.normal(size=60)
    assert sw.analyze(frame, "y").to_dict()["p_value"] < 0.01


def test_a_long_table_gets_the_same_test_in_its_limit(monkeypatch):
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(rng.exponential(size=(3000, 6))).add_prefix("x")
    shuffled = sw.analyze(frame, "x0").to_dict()["p_value"]
    monkeypatch.setattr("sparsewise.inference.permutation_test.MOST_SHUFFLED_ROWS", 10)
    assert sw.analyze(frame, "x0").to_dict()["p_value"] == pytest.approx(shuffled, abs=0.06)


def test_the_size_of_the_table_decides_on_outer_folds(run, file, monkeypatch):
    monkeypatch.setattr("sparsewise.analysis.held_out.SECONDS", 60)
    scores = json.loads(run("fit", file, "--target", "yield", "--json").out)["holdout"]
    assert list(scores) == ["r2", "mae", "rmse", "calibration_slope", "observed_less_predicted"]
    assert all(s["low"] < s["value"] < s["high"] for s in scores.values())
    assert scores["rmse"]["low"] < 0.56 < scores["rmse"]["high"] < 3 < scores["rmse"]["null"]
    assert '"holdout"' not in run("fit", file, "--target", "yield", "--json", "--no-holdout").out
    monkeypatch.setattr("sparsewise.analysis.held_out.SECONDS", 1)
    assert "holdout" not in run("fit", file, "--target", "yield", "--json").out


def test_a_middling_table_of_several_classes_gets_outer_folds(monkeypatch):
    monkeypatch.setattr("sparsewise.analysis.held_out.SECONDS", 60)
    rng, codes = np.random.default_rng(0), np.arange(300) % 3
    values = rng.normal(size=(300, 600)) + 3 * (codes[:, None] == np.arange(600))
    table = pd.DataFrame(values).add_prefix("x").assign(kind=np.array(list("abc"))[codes])
    assert sw.analyze(table, "kind", folds=2).to_dict()["holdout"]["accuracy"]["value"] > 0.9


def test_outer_folds_see_through_a_selection_that_only_fits_noise():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(60, 200))).add_prefix("x")
    r2 = sw.analyze(frame, "x0", holdout=True, rule="min", folds=3).to_dict()["holdout"]["r2"]
    assert r2["value"] < 0.02
    assert r2["null"] < 0


def test_score_gives_scikit_learns_figures_on_another_cohort(run, file, tmp_path):
    run("fit", file, "--target", "ill", "--out", model := tmp_path / "model.npz")
    cohort = pd.read_csv(file).assign(b=lambda frame: frame.b + frame.c).head(90)
    cohort.to_csv(other := tmp_path / "cohort.csv", index=False)
    scores = json.loads(run("score", model, other, "--json").out)
    ill, risk = cohort.ill == "yes", sw.load(model).predict_proba(cohort)[:, 1]
    expected = {
        "auc": metrics.roc_auc_score(ill, risk),
        "brier": metrics.brier_score_loss(ill, risk),
        "observed_to_predicted": ill.sum() / risk.sum(),
        "accuracy": metrics.accuracy_score(ill, risk > 0.5),
        "recall_no": metrics.recall_score(~ill, risk <= 0.5),
        "recall_yes": metrics.recall_score(ill, risk > 0.5),
    }
    assert scores.pop("calibration_slope")["null"] is None
    assert list(scores) == list(expected)
    assert {name: s["value"] for name, s in scores.items()} == pytest.approx(expected)
    share = (pd.read_csv(file).ill == "yes").mean()
    assert scores["brier"]["null"] == pytest.approx(np.mean((ill - share) ** 2))
    assert "Brier score" in run("score", model, other).out
    cohort.drop(columns="ill").to_csv(other, index=False)
    assert "'ill'" in run("score", model, other, status=2).err


def test_score_takes_a_saved_estimator(run, file, tmp_path):
    frame = pd.read_csv(file)
    estimator = sw.L1Regressor(0.1).fit(frame[["a", "site"]], frame["yield"])
    sw.save(estimator, model := tmp_path / "model.npz")
    scores = json.loads(run("score", model, file, "--target", "yield", "--json").out)
    assert scores["r2"]["value"] == pytest.approx(
        estimator.score(frame[["a", "site"]], frame["yield"])
    )


def test_intervals_are_those_of_infer_and_levels_face_a_reference(run, file):
    frame, flags = (
        pd.read_csv(file).drop(columns=["ill", "kind"]),
        ["--drop", "ill", "--drop", "kind"],
    )
    record = json.loads(run("fit", file, "--target", "yield", *flags, "--fdr", 0.01, "--json").out)
    expected = sw.infer(frame.drop(columns="yield"), frame["yield"], fdr=0.01)
    assert record["inference"]["selected"] == expected.selected == ["a", "site"]
    pd.testing.assert_frame_equal(
        pd.DataFrame(record["inference"]["table"]).T.rename_axis("term"), expected.table
    )
    table = sw.analyze(frame, "yield", intervals=True, reference="SITE=West", keep="f").table
    assert table.index[0] == "f"
    north = table.loc["site=north"]
    assert (north.reference, north.low < -4 < north.high) == ("west", True)
    assert north.estimate < north.shrunk_coefficient < -3


@pytest.mark.parametrize(
    ("target", "pictures"), [("yield", ["observed"]), ("ill", ["roc", "calibration"])]
)
def test_the_report_has_the_pictures_and_a_pickle_no_rows(
    file, tmp_path, target, pictures, monkeypatch
):
    monkeypatch.setattr("sparsewise.analysis.held_out.MOST_REPEATS", 1)
    study = sw.analyze(file, target, intervals=True, holdout=True, report=tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert all(f'id="picture-{name}"' in page for name in pictures)
    assert "plot interval" in page
    copy = pickle.loads(pickle.dumps(study))
    assert copy.to_dict() == study.to_dict()
    assert not copy._findings.held_out.predicted.truth.size
    copy.report(tmp_path / "page.html")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--target yield --intervals --loss huber", "Intervals need"),
        ("--target yield --reference site=west --no-intervals", "need the intervals"),
        ("--target yield --intervals --reference site=east", "no level of 'site'"),
        ("--target yield --intervals --reference a=1", "holds numbers"),
        ("--target yield --intervals --time a", "take rows as independent"),
        ("--target yield --time site", "holds no numbers or dates"),
        ("--target yield --offset a --offset b", "one column"),
    ],
)
def test_mistakes_are_named(run, file, flags, message):
    assert message in run("fit", file, *flags.split(), status=2).err
