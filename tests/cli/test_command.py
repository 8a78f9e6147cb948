import json
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread
from sklearn.datasets import load_wine


def test_regression_with_a_text_column(run, file):
    command = "fit", file, "--target", "yield", "--json", "--seed"
    result = json.loads(run(*command, 1).out)
    assert (result["task"], result["selected"]) == ("regression", ["a", "site"])
    assert result["coefficients"] == pytest.approx({"a": 3, "site=west": 4}, abs=0.4)
    assert 0.95 < result["cv_score"] < 1
    assert json.loads(run(*command, 1).out) == result != json.loads(run(*command, 2).out)


def test_two_classes_give_one_list(run, file):
    result = json.loads(run("fit", file, "--target", "ill", "--json").out)
    assert (result["task"], result["classes"]) == ("classification", ["no", "yes"])
    assert result["selected"][0] == "b"
    assert result["coefficients"]["b"] > 1


def test_numbered_classes_give_a_list_each_unless_told_otherwise(run, file):
    result = json.loads(run("fit", file, "--target", "kind", "--json").out)
    assert {k: names[0] for k, names in result["selected"].items()} == dict(
        zip("012", "def", strict=True)
    )
    assert "--task regression" in result["notes"][0]
    assert (
        "lasso regression of kind"
        in run("fit", file, "--target", "kind", "--task", "regression").out
    )


@pytest.mark.parametrize("loss", [["huber"], ["absolute"], ["quantile", "--quantile", 0.7]])
def test_robust_losses_see_past_outliers(run, file, loss):
    frame = pd.read_csv(file)
    frame.loc[::15, "yield"] = 1e4
    frame.to_csv(file, index=False)
    result = json.loads(run("fit", file, "--target", "yield", "--json", "--loss", *loss).out)
    assert result["selected"][:2] == ["a", "site"]
    assert "quantile" in loss or result["cv_score"] > 0.6


def test_a_margin_loss(run, file):
    assert "score for ill = yes" in run("fit", file, "--target", "ill", "--loss", "hinge").out
    out = run("fit", file, "--target", "kind", "--loss", "squared_hinge", "--jobs", 2).out
    assert "class 2 with higher f" in " ".join(out.split())


@pytest.mark.parametrize(("flags", "most"), [(["--disjoint"], 0), (["--max-overlap", 0.05], 0.05)])
def test_limits_on_overlap(run, tmp_path, flags, most):
    load_wine(as_frame=True).frame.to_csv(tmp_path / "wine.csv", index=False)
    out = run("fit", tmp_path / "wine.csv", "--target", "target", "--json", *flags).out
    lists = [set(names) for names in json.loads(out)["selected"].values()]
    assert np.mean([len(a & b) / len(a | b) for a, b in combinations(lists, 2)]) <= most
    assert json.loads(out)["cv_score"] > 0.9


def test_a_class_of_one_counts_as_missed(run, file):
    pd.read_csv(file).assign(ill=np.arange(150) == 0).to_csv(file, index=False)
    result = json.loads(run("fit", file, "--target", "ill", "--json").out)
    assert result["cv_score"] == pytest.approx(149 / 150, abs=0.002)


def test_noise_selects_nothing(run, file):
    assert "No variable could be told from chance" in run("fit", file, "--target", "c").out


def test_names_cannot_control_the_terminal(run, file):
    file.write_text(file.read_text().replace("a,b", "\x1b[2Ja,b", 1))
    assert r"\x1b[2Ja " in run("fit", file, "--target", "yield").out


def test_prostate(run, shared_file):
    result = json.loads(run("fit", shared_file("prostate.csv"), "--target", "lpsa", "--json").out)
    assert set(result["selected"]) == {"lcavol", "lweight", "svi"}


def test_khan(run, shared_file, tmp_path):
    with np.load(shared_file("khan_srbct.npz")) as data:
        frame = pd.DataFrame(data["X"], columns=data["feature_names"])
        frame["tumour"] = data["class_names"][data["y"]]
    frame.to_csv(tmp_path / "khan.csv", index=False)
    result = json.loads(run("fit", tmp_path / "khan.csv", "--target", "tumour", "--json").out)
    assert result["cv_score"] > 0.93
    assert all(1 <= len(genes) <= 20 for genes in result["selected"].values())
    assert "784224" in result["selected"]["RMS"]  # FGFR4, the published marker


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--target", "yeild"], "Did you mean 'yield'?"),
        (["--target", "site", "--task", "regression"], "holds text"),
        (["--target", "a", "--task", "classification"], "too many to be classes"),
        (["--target", "a", "--seed", "-1"], "--seed"),
        (["--target", "a", "--drop", "z"], "--drop 'z' is not a column"),
        (["--target", "ill", "--disjoint"], "three or more classes"),
        (["--target", "a", "--quantile", "0.9"], "needs --loss quantile"),
        (["--target", "a", "--loss", "huber", "--task", "classification"], "is for regression"),
        ([], "--target"),
    ],
)
def test_a_mistake_is_one_line(run, file, arguments, message):
    out, err = run("fit", file, *arguments, status=2)
    assert (out, err.count("\n")) == ("", 1)
    assert message in err


def test_demo(run, tmp_path):
    out = run("demo", "--picture", tmp_path / "demo.png").out
    assert "bmi enters" in out
    assert "Rows in each class: 1 (59), 2 (71), 3 (48)." in out
    assert out.endswith(f"in a browser: {tmp_path.resolve() / 'sparsewise-demo.html'}\n")
    assert "higher bmi" in (tmp_path / "sparsewise-demo.html").read_text("utf-8")
    assert imread(tmp_path / "demo.png").std() > 0.05
    assert "Cannot write" in run("demo", "--picture", tmp_path / "no" / "demo.png", status=2).err
