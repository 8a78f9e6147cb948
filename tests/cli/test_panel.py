import io
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import sparsewise as sw
from sparsewise.report import panel_summary
from tests.panel_cases import TYPES, make_counts, true_type

X, Y = make_counts()
CELLS = X.assign(kind=Y, donor=np.resize(list("abcd"), len(Y)))


@pytest.fixture
def cells(tmp_path):
    CELLS.to_csv(tmp_path / "cells.csv", index=False)
    return tmp_path / "cells.csv"


@pytest.mark.parametrize("normalize", [None, True])
def test_the_command_is_the_estimator(run, cells, tmp_path, normalize):
    flags = ["--panel", 5, "--group", "donor", "--keep", "g20", "--drop", "g0", "--positive"]
    flags += ["--normalize"] * bool(normalize) + ["--out", model := tmp_path / "model.npz"]
    record = json.loads(run("fit", cells, "--target", "kind", *flags, "--json").out)
    rows = X.drop(columns="g0")
    panel = sw.MarkerPanel(5, include="g20", positive=True, normalize=normalize, cv=None)
    assert record["panel"] == panel.fit(rows, Y).panel_
    assert record["selected"] == panel.selected_
    assert sorted(map(true_type, record["panel"][1:])) == TYPES
    assert record["holdout"]["accuracy"]["value"] == pytest.approx(record["curve"][-1]["accuracy"])
    assert [w["kind"] for w in record["warnings"]] == ["raw_counts"] * (not normalize)
    found = pd.read_csv(io.StringIO(run("predict", model, cells).out)).filter(like="probability")
    np.testing.assert_allclose(found, panel.predict_proba(rows), atol=1e-6)


def test_two_classes_with_gaps_and_the_report(tmp_path):
    table = np.log1p(X).assign(kind=np.where(Y == "B", "<b>$x$", "rest"), site=CELLS.donor)
    table.loc[:9, "g0"] = np.nan
    study = sw.analyze(table, "kind", panel=3, report=tmp_path / "page.html")
    assert set(study.table.index) == set(study.selected["<b>$x$"]) == {"g0", "g1", "g2"}
    assert np.mean(study.held_out.prediction == table.kind) > 0.97
    assert study.score(table[10:])["auc"]["value"] > 0.99
    page = (tmp_path / "page.html").read_text("utf-8")
    assert "picture-dots" in page
    assert "picture-curve" in page
    assert "<b>" not in page + study._repr_html_()
    assert str(pickle.loads(pickle.dumps(study))) == str(study)


def test_a_panel_of_noise_says_so():
    study = sw.analyze(np.log1p(X.iloc[:, 12:]).assign(kind=Y), "kind", panel=3)
    assert [warning["kind"] for warning in study.to_dict()["warnings"]] == ["no_signal"]
    assert "Still confused" in str(study)


def test_a_class_of_one_donor_is_named():
    cells = CELLS.assign(donor=np.where(Y == "NK", "a", CELLS.donor))
    study = sw.analyze(cells, "kind", panel=4, group="donor")
    assert study.panel.recall_["NK"] == 0
    assert "Only one value of 'donor' has 'NK'," in " ".join(study.notes)


def test_the_dots_are_detection_rates():
    panel = sw.analyze(CELLS, "kind", panel=4, holdout=False).panel
    ax = sw.plot.dotplot(panel, Figure().subplots())
    genes = [label.get_text() for label in ax.get_xticklabels()]
    assert list(map(true_type, genes)) == TYPES
    rates, areas = (X > 0).groupby(Y).mean()[genes].to_numpy(), ax.collections[0].get_sizes()
    np.testing.assert_allclose(areas / areas.max(), rates.ravel() / rates.max())
    with pytest.raises(ValueError, match="no curve"):
        sw.plot.panel_curve(panel)


def test_numbered_clusters_are_drawn_in_their_order():
    names = dict(zip(TYPES, ["1", "2", "10", "11"], strict=True))
    panel = sw.MarkerPanel(4, cv=None).fit(X, [names[kind] for kind in Y])
    ax = sw.plot.dotplot(panel, Figure().subplots())
    assert [label.get_text() for label in ax.get_yticklabels()] == list(names.values())
    assert [true_type(label.get_text()) for label in ax.get_xticklabels()] == TYPES
    np.testing.assert_allclose(ax.collections[0].get_array().reshape(4, 4).diagonal(), 1)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--positive"], "--positive needs --panel"),
        (["--panel", 3, "--stability"], "takes no --stability"),
        (["--panel", 3, "--target", "g1"], "one --target"),
        (["--panel", 3, "--keep", "donor"], "holds labels"),
        (["--panel", 99], "only 40"),
        (["--normalize"], "'donor' holds labels"),
        (["--layer", "counts"], "--layer is for AnnData"),
    ],
)
def test_refusals(run, cells, flags, message):
    assert message in run("fit", cells, "--target", "kind", *flags, status=2).err


def test_values_below_zero_get_bars_of_their_differences_and_no_detection_rates():
    logs = np.log1p(X)
    study = sw.analyze((logs - logs.mean()).assign(kind=Y), "kind", panel=4, holdout=False)
    markers = panel_summary.listings(study._findings)[0]
    differences = [
        logs[gene][kind == Y].mean() - logs[gene][kind != Y].mean()
        for gene, kind in study.table["class"].items()
    ]
    np.testing.assert_allclose([mark.value for mark in markers.plot.marks], differences, 1e-5)
    assert "detected there" not in markers.header
