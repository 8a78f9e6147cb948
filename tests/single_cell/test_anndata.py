import io
import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone

import sparsewise as sw
from sparsewise.cli import main
from tests.panel_cases import make_counts

anndata = pytest.importorskip("anndata")

COUNTS, Y = make_counts(160, 24)
LOGS = np.log1p(COUNTS)


def annotated(frame=LOGS, form=sparse.csr_matrix):
    obs = {"kind": pd.Categorical(Y), "donor": np.arange(160) % 4, "age": LOGS.g0.to_numpy()}
    obs |= {"is_b": Y == "B", "died": np.arange(160) % 3 > 0}
    names = pd.Index([f"cell{i}" for i in range(160)], object)
    var = pd.DataFrame(index=frame.columns.astype(object))
    layers = {"counts": form(COUNTS.to_numpy(np.int32))}
    return anndata.AnnData(form(frame.to_numpy()), pd.DataFrame(obs, names), var, layers=layers)


@pytest.fixture
def run(capsys):
    def run(*arguments, status=0):
        assert main(list(map(str, arguments))) == status
        return capsys.readouterr()

    return run


@pytest.mark.parametrize(
    ("model", "target", "method"),
    [
        (sw.L1Classifier(0.05), "is_b", "predict_proba"),
        (sw.L1RegressorCV(cv=2, random_state=0), "age", "predict"),
        (sw.NonoverlapClassifier(0.05, tol=1e-7), "kind", "predict_proba"),
        (sw.MarkerPanel(4, cv=None), "kind", "predict_proba"),
        (sw.StabilitySelector(sw.L1Regressor(0.1), n_subsamples=4), "age", "transform"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_estimators_match_genes_by_name(model, target, method):
    cells = annotated()
    fitted, plain = clone(model).fit(cells, target), clone(model).fit(LOGS, cells.obs[target])
    assert fitted.selected_ == plain.selected_
    used = COUNTS.columns[np.atleast_2d(fitted.support_).any(axis=0)]
    for new in (cells, cells[:, ::-1], cells[:, used[::-1]]):
        found = getattr(fitted, method)(new)
        found = found.toarray() if sparse.issparse(found) else found
        np.testing.assert_allclose(found, getattr(plain, method)(LOGS), atol=1e-4)
    with pytest.raises(ValueError, match=f"needs '{used[0]}'"):
        getattr(fitted, method)(cells[:, cells.var_names != used[0]])


def test_estimators_notice_raw_counts():
    with pytest.warns(UserWarning, match="raw counts"):
        sw.L1Classifier().fit(annotated(COUNTS), "is_b")


@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.csc_matrix, np.array])
def test_files_views_and_backed_objects_give_one_panel(form, tmp_path):
    cells, expected = annotated(form=form), sw.MarkerPanel(4, cv=None).fit(LOGS, Y).panel_
    cells.write_h5ad(file := tmp_path / "cells.h5ad")
    backed = anndata.read_h5ad(file, backed="r")
    for source in (cells, cells[::-1], file, backed, backed[:, :20]):
        study = sw.analyze(source, "kind", panel=4, holdout=False)
        assert study.to_dict()["panel"] == expected
    assert sw.MarkerPanel(4, cv=None).fit(backed, "kind").panel_ == expected
    assert study.predict(cells[5:, ::-1]).equals(study.predict(cells)[5:])
    backed.file.close()


@pytest.mark.parametrize("form", [sparse.csr_matrix, np.array])
def test_the_command_keeps_its_normalization(run, form, tmp_path):
    file, model = tmp_path / "cells.h5ad", tmp_path / "model.npz"
    annotated(form=form).write_h5ad(file)
    fit = "fit", file, "--target", "is_b", "--group", "donor", "--layer", "counts", "--json"
    (warning,) = [w for w in json.loads(run(*fit).out)["warnings"] if w["kind"] == "raw_counts"]
    assert "--normalize" in warning["message"]
    run(*fit, "--normalize", "--out", model)
    totals = COUNTS.sum(axis=1)
    by_hand = annotated(np.log1p(COUNTS.div(totals, axis=0) * totals.median()))
    expected = sw.analyze(by_hand, "is_b", group="donor").predict(by_hand)
    annotated(3 * COUNTS, form)[:, ::-1].copy().write_h5ad(deeper := tmp_path / "deeper.h5ad")
    found = pd.read_csv(io.StringIO(run("predict", model, deeper).out))
    np.testing.assert_allclose(found.probability_True, expected.probability_True, atol=1e-4)
    assert found.obs_names.tolist() == list(by_hand.obs_names)
    assert json.loads(run("score", model, deeper, "--json").out)["auc"]["value"] > 0.99
    assert "takes raw counts" in run("predict", model, file, "--layer", "X").err


def scaled():
    """As scanpy's tutorial leaves it: X is centred, and the logarithms are in raw."""
    cells = annotated()
    cells.raw = cells.copy()
    cells.X = ((LOGS - LOGS.mean()) / LOGS.std()).to_numpy()
    return cells


@pytest.mark.parametrize("layer", ["raw", "counts"])
@pytest.mark.parametrize("panel", [4, None])
def test_a_model_reads_the_layer_that_it_was_fitted_on(run, tmp_path, layer, panel):
    (cells := scaled()).write_h5ad(file := tmp_path / "cells.h5ad")
    model = tmp_path / "model.npz"
    study = sw.analyze(cells, "is_b", layer=layer, panel=panel, holdout=False, out=model)
    expected = study.predict(cells, layer=layer).probability_True
    found = [
        study.predict(cells).probability_True,
        sw.load(model).predict_proba(cells)[:, 1],
        pd.read_csv(io.StringIO(run("predict", model, file).out)).probability_True,
        *([study.panel.predict_proba(cells)[:, 1]] if panel else []),
    ]
    np.testing.assert_allclose(found, [expected] * len(found), atol=1e-6)
    assert study.score(cells) == study.score(cells, layer=layer)
    bare = anndata.AnnData(cells.raw.X if layer == "raw" else cells.layers[layer], var=cells.var)
    for predictor in filter(None, [study.model, study.panel]):
        with pytest.warns(UserWarning, match=f"layer '{layer}', which these cells lack"):
            np.testing.assert_allclose(predictor.predict_proba(bare)[:, 1], expected, atol=1e-6)


def test_centred_genes_are_noticed():
    with pytest.warns(UserWarning, match="detection rates"):
        panel = sw.MarkerPanel(4, cv=None).fit(scaled(), "kind")
    study = sw.analyze(scaled(), "kind", panel=4, holdout=False)
    assert "detection rates" in " ".join(study.notes)
    on_logs = sw.analyze(annotated(), "kind", panel=4, holdout=False)
    for model, other in ((panel, annotated), (study, annotated), (on_logs, scaled)):
        with pytest.warns(UserWarning, match="look centred"):
            model.predict(other())
    assert panel.score(scaled(), "kind") == study.score(scaled())["accuracy"]["value"]


def test_leaving_out_a_repeated_name_leaves_out_every_gene_that_has_it():
    cells = annotated()[:, [23, 0, *range(12, 20)]].copy()
    cells.var_names = ["g23", "g23", *cells.var_names[2:]]
    assert "g23.1" in sw.MarkerPanel(2, cv=None).fit(cells, Y).panel_
    panel = sw.MarkerPanel(2, exclude="g23", cv=None).fit(cells, Y)
    study = sw.analyze(cells, "kind", panel=2, drop="g23", holdout=False)
    assert not {"g23", "g23.1"} & {*panel.panel_, *study.panel.panel_}
    assert panel.set_params(include="g23.1").fit(cells, Y).panel_[0] == "g23.1"


@pytest.mark.parametrize("kind", ["panel", "lasso", "analysis"])
def test_a_repeated_name_is_not_matched_in_silence(kind):
    def fit(cells):
        if kind == "analysis":
            return sw.analyze(cells, "is_b", panel=3, holdout=False)
        model = sw.MarkerPanel(3, cv=None) if kind == "panel" else sw.L1Classifier(0.01)
        return model.fit(cells, "is_b")

    twins = annotated()
    twins.var_names = [*twins.var_names[:-1], "g0"]
    for training, new in ((twins, twins[:, ::-1]), (annotated(), twins)):
        with pytest.warns(UserWarning, match="Several genes are named 'g0'"):
            fit(training).predict(new)
    fit(twins).predict(twins[:5])


def test_labels_are_matched_to_the_cells_by_name():
    cells = annotated()
    panel = sw.MarkerPanel(4, cv=None).fit(cells, cells.obs.kind.sort_values())
    assert panel.score(cells, "kind") > 0.95
    with pytest.raises(ValueError, match="raw has no obs"):
        panel.fit(scaled().raw, "kind")


def test_a_saved_panel_serves_the_command(run, tmp_path):
    (cells := annotated(COUNTS)).write_h5ad(file := tmp_path / "cells.h5ad")
    panel = sw.MarkerPanel(4, normalize=True, cv=None).fit(cells, "kind")
    sw.save(panel, model := tmp_path / "panel.npz")
    found = pd.read_csv(io.StringIO(run("predict", model, file).out)).filter(like="probability")
    np.testing.assert_allclose(found, panel.predict_proba(cells), atol=1e-9)


def test_repeated_names_unlabelled_cells_numbered_clusters_and_raw():
    cells = annotated()
    cells.var_names = ["g1", *cells.var_names[1:]]
    cells.obs["leiden"] = pd.Categorical.from_codes(cells.obs.kind.cat.codes, [0, 1, 2, 3])
    cells.obs.loc[cells.obs_names[:7], "leiden"] = np.nan
    with pytest.warns(UserWarning, match="not unique"):
        cells.raw = cells.copy()
    study = sw.analyze(cells[:, 20:], "leiden", panel=12, layer="raw", folds=2)
    assert set(study.selected["0"]) == {"g1", "g1.1", "g2"}
    assert list(study.held_out.index) == list(cells.obs_names[7:])
    assert "Left out 7 rows" in " ".join(study.notes)
    assert study.score(cells)["accuracy"]["value"] > 0.97


def test_other_analyses_take_sparse_cells(tmp_path):
    cells, table = annotated(), LOGS.assign(age=LOGS.g0, died=np.arange(160) % 3 > 0)
    for options in ({"intervals": True}, {"event": "died"}):
        study = sw.analyze(cells, "age", drop="g0", report=tmp_path / "page.html", **options)
        dropped = ["g0", *["died"] * ("event" not in options)]
        assert study.selected == sw.analyze(table, "age", drop=dropped, **options).selected != []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "kinds"}, "Did you mean 'kind'"),
        ({"target": None}, "column of obs"),
        ({"target": "g3"}, "is a gene"),
        ({"layer": "spliced"}, "The layers are 'counts'"),
        ({"keep": "age"}, "only genes are variables"),
        ({"transpose": True}, "not for AnnData"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        sw.analyze(annotated(), **{"target": "kind"} | options)


def test_a_damaged_file_and_a_missing_extra(run, tmp_path, monkeypatch):
    (file := tmp_path / "cells.h5ad").write_text("a,b\n1,2\n")
    assert "cannot be read as AnnData" in run("fit", file, "--target", "a", status=2).err
    monkeypatch.setattr("sparsewise.tables.reading.annotated.find_spec", lambda name: None)
    assert "'.[anndata]'" in run("fit", file, "--target", "a", status=2).err


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (sw.L1Classifier(0.1), "is_b"),
        (sw.L1Regressor(0.1), "age"),
        (sw.NonoverlapClassifier(0.2), "kind"),
        (sw.NonoverlapRegressor(0.1), "age"),
        (sw.MarkerPanel(1, cv=None), "kind"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_fit_and_score_match_outcomes_and_weights_to_the_cells(model, target):
    cells = annotated()
    y, weights = cells.obs[target], cells.obs.donor
    plain = clone(model).fit(LOGS, y.to_numpy(), weights.to_numpy())
    expected = plain.score(LOGS, y.to_numpy(), weights.to_numpy())
    for given in ((target, "donor"), (y.sort_values(), weights.sort_values())):
        assert clone(model).fit(cells, *given).score(cells, *given) == pytest.approx(expected, 1e-4)


def test_donors_in_obs_are_the_group_and_uneven_depth_is_scaled_away():
    rng, donor = np.random.default_rng(0), np.arange(160) // 16
    ill = np.arange(160) % 2 == 1
    counts = rng.poisson(np.outer(1 + 2 * ill, rng.gamma(2, 2, 200)))
    obs = pd.DataFrame({"donor_id": donor, "ill": ill}, pd.Index(map(str, range(160)), object))
    cells = anndata.AnnData(sparse.csr_matrix(counts), obs)
    options = {"holdout": False, "intervals": False, "terms": "linear", "folds": 3}
    record = sw.analyze(cells, "ill", **options).to_dict()
    assert [w["kind"] for w in record["warnings"] if w["done"]] == ["repeated_rows", "raw_counts"]
    assert "grouped by donor_id" in record["methods"]
    assert "scaled to the median total" in record["methods"]
    assert not sw.analyze(cells, "ill", use="donor_id", normalize=False, **options).to_dict()[
        "warnings"
    ]
