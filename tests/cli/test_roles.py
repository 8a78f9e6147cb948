import json

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import dump_svmlight_file
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Lasso
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import sparsewise as sw
from sparsewise.data.dataset import Dataset
from sparsewise.inference.permutation_test import permutation_p_value


@pytest.fixture
def fit(run, tmp_path):
    def fit(frame, *flags):
        frame.to_csv(tmp_path / "table.csv", index=False)
        return json.loads(run("fit", tmp_path / "table.csv", "--json", *flags).out)

    return fit


def normal(rows, columns, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(rng.normal(size=(rows, len(columns))), columns=list(columns))


@pytest.mark.parametrize("target", ["yield", "ill", "kind"])
def test_a_kept_column_is_in_every_list(fit, file, target):
    selected = fit(pd.read_csv(file), "--target", target, "--keep", "C")["selected"]
    assert all("c" in names for names in (selected.values() if target == "kind" else [selected]))


def test_weights_decide_which_rows_count(fit):
    frame = normal(120, "abe").assign(w=[0, 1] * 60)
    frame["y"] = np.where(frame.w, frame.a, 5 * frame.b) + 0.1 * frame.pop("e")
    result = fit(frame, "--target", "y", "--weights", "w")
    assert result["coefficients"]["a"] == pytest.approx(1, abs=0.05)
    assert result["coefficients"].get("b", 0) == pytest.approx(0, abs=0.05)
    assert 0.97 < result["cv_score"] < 1


def test_groups_keep_repeated_subjects_from_passing_for_signal(fit):
    frame = normal(20, [*(f"g{j}" for j in range(40)), "y"]).assign(
        who=list("abcdefghijklmnopqrst")
    )
    frame = pd.concat([frame] * 5)
    assert fit(frame, "--target", "y", "--drop", "who", "--use", "y")["cv_score"] > 0.9
    assert fit(frame, "--target", "y", "--drop", "who")["cv_score"] < 0.1
    assert fit(frame, "--target", "y", "--group", "who")["cv_score"] < 0.1


def test_several_targets_in_different_units(fit):
    frame = normal(100, "abcde")
    frame = frame.assign(u=frame.a + 0.1 * frame.pop("d"), v=1e4 * (frame.b + 0.1 * frame.pop("e")))
    result = fit(frame, "--target", "u", "--target", "v", "--disjoint")
    assert result["selected"] == {"u": ["a"], "v": ["b"]}
    assert result["coefficients"]["v"]["b"] == pytest.approx(1e4, rel=0.1)
    assert 0.97 < result["cv_score"] < 1


def test_each_fold_fills_gaps_from_its_own_rows(fit):
    frame = normal(40, "abe")
    frame["y"] = frame.a + frame.b + 0.3 * frame.pop("e")
    frame.loc[::3, "a"] = np.nan
    result = fit(frame, "--target", "y", "--rule", "1se")
    steps = SimpleImputer(strategy="median"), StandardScaler(), Lasso(result["alpha"], tol=1e-12)
    cv = KFold(10, shuffle=True, random_state=0)
    guesses = cross_val_predict(make_pipeline(*steps), frame[["a", "b"]], frame.y, cv=cv)
    assert result["cv_score"] == pytest.approx(
        1 - ((frame.y - guesses) ** 2).mean() / frame.y.var(ddof=0)
    )


def test_the_nonoverlap_search_fills_gaps_in_each_fold_too():
    X = normal(30, "abc").to_numpy(copy=True)
    Y = X[:, :2] + normal(30, "de", seed=1).to_numpy()
    X[::3, 0], cv = np.nan, KFold(3)
    model = sw.NonoverlapRegressorCV(alphas=[0.05], ldds=[0], exclusives=[0], cv=cv, tol=1e-14)
    peer = make_pipeline(SimpleImputer(strategy="median"), Lasso(0.05, tol=1e-12))
    expected = np.mean((cross_val_predict(peer, X, Y, cv=cv) - Y) ** 2)
    error = model.fit(pd.DataFrame(X), Y).cv_results_["mean_test_squared_error"][0]
    assert error == pytest.approx(expected, rel=1e-5)


QUICK = {"terms": "linear", "intervals": False}


def test_noise_that_fools_the_folds_is_seldom_reported():
    found = []
    for seed in range(30):
        X = np.random.default_rng(seed).normal(size=(40, 100))
        found.append(sw.analyze(pd.DataFrame(X).assign(y=np.arange(40.0) % 2), "y", **QUICK))
    overruled = [
        analysis for analysis in found if "shuffled target" in " ".join(str(analysis).split())
    ]
    assert overruled
    assert not any(analysis.model.coef.any() for analysis in overruled)
    assert sum(bool(analysis.selected) for analysis in found) <= 3


def test_stability_with_gaps(fit, file):
    frame = pd.read_csv(file)
    frame.loc[::9, "b"] = np.nan
    stability = fit(frame, "--target", "yield", "--stability")["stability"]
    assert stability["selected"] == ["a", "site"]
    assert stability["frequencies"]["a"] == 1


def test_svmlight_in_and_out(run, tmp_path):
    X = normal(80, "abcd").to_numpy()
    file, model = tmp_path / "rows", tmp_path / "model.npz"
    dump_svmlight_file(X, np.sign(X[:, 2]), str(file), zero_based=False)
    assert json.loads(run("fit", file, "--json", "--out", model).out)["selected"][0] == "x3"
    guesses = [line.split(",")[0] for line in run("predict", model, file).out.splitlines()[1:]]
    assert np.mean(np.array(guesses, float) == np.sign(X[:, 2])) > 0.95


def test_a_folder_gives_the_result_of_one_file(fit, run, file, tmp_path):
    pytest.importorskip("distributed")
    frame = pd.read_csv(file)
    frame.to_parquet(tmp_path / "one.parquet")
    (tmp_path / "parts").mkdir()
    for k in range(3):
        frame[50 * k : 50 * k + 50].to_parquet(tmp_path / "parts" / f"{k}.parquet", index=False)
    command = "fit", tmp_path / "parts", "--target"
    parts, whole = json.loads(run(*command, "yield", "--json").out), fit(frame, "--target", "yield")
    for name in ("coefficients", "intercept", "alpha", "cv_score"):
        assert parts[name] == pytest.approx(whole[name])
    for flags in (["yield", "--loss", "absolute"], ["kind"]):
        assert "needs the data in memory" in run(*command, *flags, status=2).err


@pytest.mark.parametrize("target", ["yield", "kind"])
def test_the_report_has_the_findings_and_keeps_names_as_text(run, file, tmp_path, target):
    file.write_text(file.read_text().replace("a,b,c,d", "<b>a,b,c,<b>d", 1))
    run("fit", file, "--target", target, "--report", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "higher &lt;b&gt;" in page
    assert "tuning score" in page
    assert "<b>a" not in page
    assert "<b>d" not in page


def test_an_interruption_leaves_no_file(run, file, tmp_path, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(np, "save", interrupt)
    outputs = "--report", tmp_path / "report.html", "--out", tmp_path / "model.npz"
    run("fit", file, "--target", "yield", *outputs, status=130)
    assert list(tmp_path.iterdir()) == [file]


def test_the_data_is_never_overwritten(run, file):
    assert "overwritten" in run("fit", file, "--target", "a", "--out", file, status=2).err


def test_many_numbered_classes_are_not_taken_as_amounts_in_silence(fit):
    result = fit(normal(120, "ab").assign(y=np.arange(120) % 12), "--target", "y")
    assert result["task"] == "regression"
    assert "--task classification" in result["notes"][0]


def test_groups_of_noise_are_seldom_reported_but_a_signal_within_few_groups_is():
    found = 0
    for seed in range(20):
        rng, groups = np.random.default_rng(seed), np.arange(80) // 4
        X = rng.normal(size=(20, 200))[groups] + 0.3 * rng.normal(size=(80, 200))
        y = (groups % 2).astype(float)
        frame = pd.DataFrame(X).assign(y=y, g=groups)
        found += bool(sw.analyze(frame, "y", group="g", **QUICK).selected)
    assert found <= 2
    X, batches = rng.normal(size=(80, 200)), np.arange(80) % 3
    data = Dataset(X, X[:, 7] + rng.normal(size=80), np.full(80, 1 / 80), groups=batches)
    assert (
        permutation_p_value(data, data.y[:, None], np.zeros(200, bool), False, seed=0).p_value
        < 0.01
    )


@pytest.mark.parametrize("seed", range(3))
def test_a_rare_level_of_a_kept_column_does_not_hide_a_signal(fit, seed):
    frame, rng = normal(80, "abc", seed), np.random.default_rng(seed + 9)
    frame["y"] = np.where(2.5 * frame.a + rng.logistic(size=80) > 0, "case", "control")
    frame["site"] = rng.choice(["N", "S"], 80)
    frame.loc[frame.index[frame.y == "case"][:2], "site"] = "E"
    result = fit(frame, "--target", "y", "--keep", "site")
    assert result["selected"][0] == "a"
    assert "site" in result["selected"]


def test_a_mistyped_label_is_pointed_out(fit, file):
    frame = pd.read_csv(file)[["b", "c", "ill"]]
    frame.loc[0, "ill"] = "yse"
    assert "slip for 'yes'" in fit(frame, "--target", "ill")["notes"][0]


def test_an_output_is_not_named_as_another_format(run, file, tmp_path):
    flags = "--target", "a", "--report", tmp_path / "r.pdf"
    assert "name it r.html" in run("fit", file, *flags, status=2).err
