"""The command on a folder of Parquet files, against the same table in one file."""

import json
from io import StringIO

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import sparsewise as sw


@pytest.mark.parametrize(
    "flags",
    [[], ["--weights", "w", "--group", "family", "--keep", "h", "--drop", "c", "--seed", 4]],
    ids=["plain", "roles"],
)
def test_a_folder_gives_what_one_file_gives(visits, run, assert_same_record, flags):
    found, expected = (
        run("fit", source, "--target", "cost", "--terms", "linear", "--json", "--jobs", 2, *flags)
        for source in (visits, visits.with_suffix(".parquet"))
    )
    assert_same_record(found, expected)
    assert {"a", "b", "site"} <= set(json.loads(found.out)["selected"])


@pytest.mark.parametrize(
    ("flags", "sampled"),
    [
        ("--target sick --weights w --group family --keep h --rule 1se", 100),
        ("--target visits --exposure years --folds 3 --rule min", 100),
        ("--target cost --loss huber --folds 3", 403),
    ],
)
def test_so_do_other_losses(visits, run, monkeypatch, flags, sampled):
    monkeypatch.setattr("sparsewise.path.pilot.PILOT_ROWS", sampled)
    monkeypatch.setattr("sparsewise.path.tasks.GRID_POINTS", 12)
    rng, model, frames = np.random.default_rng(0), visits.parent / "model.npz", []
    for file in (visits / f"part.{k}.parquet" for k in range(11)):
        frame = pd.read_parquet(file)
        frame["years"] = rng.uniform(1, 2, len(frame))
        frame["visits"] = rng.poisson(frame.years * np.exp(frame.cost / 4))
        frame["sick"] = np.where(frame.pop("cost") > rng.logistic(1, size=len(frame)), "yes", "no")
        frames.append(frame.assign(cost=frame.a + rng.standard_t(2, len(frame))))
        frames[-1].sick = frames[-1].sick.mask((frame.index == 7) & ("sick" in flags), "NA")
        file.unlink()
    (whole := pd.concat(frames)).to_parquet(visits.with_suffix(".parquet"))
    for k, rows in enumerate((whole[:150], whole[150:])):
        rows.to_parquet(visits / f"{k}.parquet")
    expected = sw.analyze(whole, **options(flags), holdout=False)
    found = json.loads(run("fit", visits, "--json", "--out", model, *flags.split()).out)
    for key in ("task", "selected", "n_rows"):
        assert found[key] == expected.to_dict()[key]
    for key in ("coefficients", "intercept", "p_value", *["cv_score"] * ("huber" not in flags)):
        assert found[key] == pytest.approx(expected.to_dict()[key], abs=1e-6)
    assert sw.load(model).outcome.null == pytest.approx(expected.model.outcome.null)
    predicted = pd.read_csv(StringIO(run("predict", model, visits).out))
    pd.testing.assert_frame_equal(
        predicted.drop(columns="visit_id"),
        expected.predict(whole).drop(columns="visit_id"),
        check_dtype=False,
    )


def options(flags):
    pairs = zip(*[iter(flags.replace("--", "").split())] * 2, strict=True)
    return {name: int(value) if value.isdigit() else value for name, value in pairs}


def test_the_model_and_the_report_are_written_and_the_model_predicts_a_folder(visits, run):
    model, report, out = (visits.parent / name for name in ("model.npz", "report.html", "out.csv"))
    fit = run("fit", visits, "--target", "cost", "--json", "--out", model, "--report", report)
    assert "site=west" in report.read_text("utf-8")

    record, frame = json.loads(fit.out), pd.read_parquet(visits.with_suffix(".parquet"))
    X = pd.get_dummies(frame, columns=["site", "smoker"], prefix_sep="=", dtype=float)
    by_hand = record["intercept"] + sum(X[name] * c for name, c in record["coefficients"].items())
    printed = run("predict", model, visits).out
    found = pd.read_csv(StringIO(printed))
    assert found.prediction.tolist() == pytest.approx(by_hand.tolist())
    assert found.visit_id.equals(frame.visit_id)
    assert sw.load(model).predict(frame) == pytest.approx(by_hand.to_numpy())
    with pytest.raises(ValueError, match="needs the data in memory"):
        sw.load(model).predict(dd.read_parquet(visits))
    run("predict", model, visits, "--out", out)
    assert out.read_text("utf-8") == printed


def test_predict_says_where_in_a_folder_something_is_amiss(visits, run):
    model, out = visits.parent / "model.npz", visits.parent / "out.csv"
    run("fit", visits, "--target", "cost", "--out", model)
    frames = {file: pd.read_parquet(file) for file in visits.iterdir()}

    def predict(change, status):
        for file, frame in frames.items():
            change(frame).to_parquet(file)
        return run("predict", model, visits, "--out", out, status=status).err

    notes = predict(lambda frame: frame.assign(site="east"), 0)
    assert "In rows 38 to 74: 'site' has the unseen category 'east' in 37 rows" in notes
    assert "6 more notes" in notes
    whole = out.read_text()
    assert "Did you mean 'sites'?" in predict(lambda f: f.rename(columns={"site": "sites"}), 2)
    spoilt = predict(lambda f: f.assign(a=f.a.astype(str).mask(f.index == 400, "high")), 2)
    assert "from part.10.parquet" in spoilt
    assert out.read_text() == whole


def test_noise_in_a_folder_explains_nothing(visits, run, monkeypatch):
    monkeypatch.setattr("sparsewise.analysis.verdict.LEVEL", 0.01)  # this draw has p = 0.02
    model = visits.parent / "model.npz"
    found = run("fit", visits, "--target", "w", "--drop", "visit_id", "--out", model)
    assert "No variable could be told from chance" in found.out
    predictions = pd.read_csv(StringIO(run("predict", model, visits).out)).prediction
    assert predictions.tolist() == pytest.approx([pd.read_parquet(visits).w.mean()] * 403)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--target cost --loss absolute", "--loss absolute needs the data in memory"),
        ("--target cost --stability", "--stability needs the data in memory"),
        ("--target cost --target a", "several targets needs the data in memory"),
        ("--target site", "more than two needs the data in memory"),
        ("--target family", "seems to hold 7 classes"),
        ("--target cost --group smoker", "--group has 2 different values"),
        ("--target cost --loss poisson", ". This loss needs values of 0 or more"),
        ("--target smoker --loss huber", "Regression needs numbers"),
        ("--target family --exposure w", "--exposure 'w' is 0 or less in some row"),
        ("--target cost --offset w", "Under squared loss, --offset needs"),
        ("--target cots", "Did you mean 'cost'?"),
        ("", "Give --target"),
    ],
)
def test_what_a_folder_cannot_serve_is_one_line(visits, run, flags, message):
    (line,) = run("fit", visits, *flags.split(), status=2).err.splitlines()
    assert message in line
