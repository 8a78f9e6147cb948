import inspect
import io
import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.metrics import brier_score_loss, r2_score, roc_auc_score
from sklearn.model_selection import KFold

import sparsewise as sw
from sparsewise.analysis import fitting
from sparsewise.cli import command, main
from sparsewise.inference.permutation_test import NullTest
from sparsewise.options import DEFAULTS
from sparsewise.outcomes import Amounts
from sparsewise.spelling import spelled


def plots(seed=0, n=150):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(n, 4)), columns=list("abcd"))
    frame["site"] = rng.choice(["north", "south", "west"], n)
    frame["crop"] = 3 * frame.a + 4 * (frame.site == "west") + rng.normal(0, 0.5, n)
    frame["ill"] = np.where(frame.b + rng.normal(0, 0.6, n) > 0, "yes", "no")
    frame["kind"] = frame[["b", "c", "d"]].idxmax(axis=1)
    frame.loc[::11, "a"] = np.nan
    return frame


FRAME = plots()


@pytest.fixture
def run(capsys):
    def run(*arguments):
        assert main(list(map(str, arguments))) == 0
        return capsys.readouterr().out

    return run


@pytest.fixture
def file(tmp_path):
    FRAME.to_csv(tmp_path / "plots.csv", index=False)
    return tmp_path / "plots.csv"


def test_the_keywords_are_the_flags():
    flags = {parameter.name for parameter in command.commands["fit"].params} - {"file", "as_json"}
    assert flags == set(inspect.signature(sw.analyze).parameters) - {"data"}
    assert flags == set(DEFAULTS)
    for name, default in sw.analyze.__kwdefaults__.items():
        assert (default or None) == (DEFAULTS[name] or None)
        assert (default is None) == (DEFAULTS[name] is None)
        assert f"\n{name}\n    " in sw.analyze.__doc__


@pytest.mark.parametrize(
    ("target", "options", "flags"),
    [
        ("crop", {"keep": "d", "random_state": 3}, "--keep d --seed 3"),
        (
            "ill",
            {"drop": ["kind", "crop"], "stability": True},
            "--drop kind --drop crop --stability",
        ),
        ("kind", {"max_overlap": 0.1}, "--max-overlap 0.1"),
    ],
)
def test_a_file_any_frame_and_the_command_agree(run, file, target, options, flags):
    arguments = "fit", file, "--target", target, "--folds", 2, *flags.split()
    expected, text = json.loads(spelled(run(*arguments, "--json"))), run(*arguments)
    for data in (str(file), FRAME, pl.from_pandas(FRAME), pa.Table.from_pandas(FRAME)):
        analysis = sw.analyze(data, target, folds=2, **options)
        assert analysis.to_dict() | {"provenance": None} == expected | {"provenance": None}
        assert (analysis.selected, analysis.notes) == (expected["selected"], expected["notes"])
        assert str(analysis).split() == spelled(" ".join(text.split())).split()


def test_predictions_and_the_saved_model_are_the_commands(run, file, tmp_path):
    model, report = tmp_path / "model.npz", tmp_path / "report.html"
    analysis = sw.analyze(FRAME.assign(id=range(150)), "ill", out=model, report=report)
    new = plots(1).dropna().assign(id=7)
    new.to_csv(file, index=False)
    expected = pd.read_csv(io.StringIO(run("predict", model, file)), dtype={"id": str})
    pd.testing.assert_frame_equal(analysis.predict(file), expected, check_dtype=False)
    pd.testing.assert_frame_equal(
        analysis.predict(new), expected.set_axis(new.index), check_dtype=False
    )
    assert analysis.model.predict(pl.from_pandas(new)).tolist() == expected.prediction.tolist()
    analysis.report(again := tmp_path / "again.html")
    assert again.read_text("utf-8") == report.read_text("utf-8")


def test_the_table_has_a_row_for_each_term_and_says_what_is_shrunk():
    analysis = sw.analyze(FRAME, "crop", stability=True, intervals=False)
    table = analysis.table
    assert (
        table.shrunk_coefficient[table.shrunk_coefficient != 0].to_dict()
        == analysis.to_dict()["coefficients"]
    )
    assert table.loc["site=west", ["column", "level", "stability"]].tolist() == ["site", "west", 1]
    spread = (FRAME.site == "west").std(ddof=0)
    assert table.shrunk_per_std["site=west"] == pytest.approx(
        table.shrunk_coefficient["site=west"] * spread
    )
    assert sw.analyze(FRAME, "kind").table.loc[("c", "c"), "shrunk_coefficient"] > 0
    assert sw.analyze(FRAME[["a", "b", "c"]], "c").table.empty


def test_a_notebook_gets_tables_and_names_stay_text():
    analysis = sw.analyze(FRAME.rename(columns={"a": "<b>a\x1b"}), "crop")
    assert "<table" in analysis._repr_html_()
    assert r"&lt;b&gt;a\x1b" in analysis._repr_html_()
    assert "\x1b" not in repr(analysis)


def test_held_out_repeats_the_whole_analysis_without_the_row():
    frame = FRAME.set_axis(range(1000, 850, -1)).assign(crop=lambda f: f.crop.mask(f.index == 997))
    found, known = sw.analyze(frame, "crop").held_out, frame.dropna(subset="crop")
    assert found.index.equals(known.index)
    train, test = next(KFold(5, shuffle=True, random_state=0).split(known))
    with pytest.warns(UserWarning, match="'a' is missing"):
        expected = sw.analyze(known.iloc[train], "crop").predict(known.iloc[test])
    pd.testing.assert_frame_equal(found.iloc[test], expected)


def test_held_out_probabilities_cover_a_class_that_a_fold_lacks():
    frame = FRAME.drop(columns="kind").assign(ill=FRAME.ill.mask(FRAME.index == 0, "maybe"))
    found = sw.analyze(frame, "ill", loss="logistic").held_out
    np.testing.assert_allclose(found.iloc[:, 1:].sum(axis=1), 1)
    assert found.probability_maybe[0] == 0


def test_scores_on_another_table():
    new = plots(1).dropna().assign(w=lambda f: f.d**2)
    analysis = sw.analyze(FRAME.assign(w=1), "crop", weights="w")
    expected = [
        r2_score(new.crop, guesses, sample_weight=new.w)
        for guesses in (analysis.predict(new).prediction, np.full(len(new), FRAME.crop.mean()))
    ]
    r2 = analysis.score(new)["r2"]
    assert [r2["value"], r2["null"]] == pytest.approx(expected)
    analysis, ill = sw.analyze(FRAME, "ill"), new.ill == "yes"
    scores, predicted = analysis.score(new), analysis.predict(new)
    assert scores["accuracy"]["value"] == pytest.approx(np.mean(predicted.prediction == new.ill))
    assert scores["auc"]["value"] == pytest.approx(roc_auc_score(ill, predicted.probability_yes))
    assert scores["auc"]["null"] == 0.5
    assert scores["brier"]["value"] == pytest.approx(
        brier_score_loss(ill, predicted.probability_yes)
    )
    with pytest.raises(ValueError, match="has 'dead', but the model's classes"):
        analysis.score(new.assign(ill="dead"))


def test_the_verdict_changes_no_fitted_model(monkeypatch):
    plans, plan = [], Amounts.plan
    monkeypatch.setattr(Amounts, "plan", lambda *given: plans.append(plan(*given)) or plans[-1])
    monkeypatch.setattr(fitting, "permutation_p_value", lambda *_: NullTest(0.5, 999))
    monkeypatch.setattr("sparsewise.analysis.verdict.BEYOND_DOUBT", np.inf)
    analysis = sw.analyze(FRAME[["b", "c"]].assign(y=FRAME.c + 0.5 * FRAME.d), "y")
    assert analysis.selected == []
    assert plans[0].estimator.selected_ == ["x1"]


def test_a_pickled_analysis_still_predicts_and_reports(tmp_path):
    analysis = sw.analyze(FRAME.dropna(), "kind")
    loaded = pickle.loads(pickle.dumps(analysis))
    pd.testing.assert_frame_equal(loaded.predict(FRAME.dropna()), analysis.predict(FRAME.dropna()))
    loaded.report(tmp_path / "report.html")
    with pytest.raises(ValueError, match="needs the rows"):
        _ = loaded.held_out


def test_integer_labels_and_a_code_for_missing():
    frame = FRAME[["a", "b", "crop"]].fillna(-999).set_axis([10, 20, 30], axis=1)
    analysis = sw.analyze(frame, 30, drop=20, missing=-999)
    assert analysis.selected == ["10"]
    assert "Filled 14 missing numbers" in analysis.notes[0]


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (FRAME.to_numpy(), {}, "a file, a folder or a data frame"),
        (FRAME, {"task": "ranking"}, "task= must be one of"),
        (FRAME, {"loss": "cubic"}, "loss= must be one of"),
        (FRAME, {"loss": "quantile", "quantile": 2}, "quantile= must be"),
        (FRAME, {"max_overlap": 2}, "^max_overlap= must"),
        (FRAME, {"stability": "no"}, "True or False"),
        (FRAME, {"n_jobs": 0}, "n_jobs="),
        (FRAME, {"random_state": -1}, "random_state must be"),
        (FRAME, {"weights": np.ones(150)}, "the name of one column"),
        (FRAME, {"decimal": "dot"}, "decimal= must be"),
        (FRAME, {"sheet": "first"}, "sheet="),
        (FRAME, {"report": "report.pdf"}, "name it report.html"),
    ],
)
def test_mistakes_are_named(data, options, message):
    with pytest.raises(ValueError, match=message):
        sw.analyze(data, "crop", **options)


def test_the_data_is_never_overwritten(file):
    with pytest.raises(FileNotFoundError, match="no file or folder"):
        sw.analyze(file.with_name("other.csv"), "crop")
    with pytest.raises(ValueError, match="another format"):
        sw.analyze(file, "crop").report(file)
