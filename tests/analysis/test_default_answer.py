"""The default is a short list with its evidence, and its predictions are means."""

import numpy as np
import pandas as pd
import pytest

import sparsewise as sw
from sparsewise.report.account import account_of


def noise(n=300, p=3, seed=0):
    rng = np.random.default_rng(seed)
    return rng, pd.DataFrame(rng.normal(size=(n, p))).add_prefix("x")


def said(study):
    return " ".join(str(study).split())


def listing(study):
    table = account_of(study._findings).listings[0]
    return pd.DataFrame(table.rows, columns=table.header, dtype=object).set_index("variable")


@pytest.fixture(scope="module")
def planted():
    rng, frame = noise(200, 80)
    return frame.assign(y=frame.iloc[:, :4].sum(axis=1) * 0.6 + rng.normal(size=200))


def test_the_default_is_a_pruned_refit_and_a_rule_gives_the_plain_lasso(planted):
    record = sw.analyze(planted, "y").to_dict()
    true = ["x0", "x1", "x2", "x3"]
    assert (sorted(record["selected"]), sorted(record["confirmed"])) == (true, true)
    least_squares = np.linalg.lstsq(planted[true].assign(one=1), planted.y)[0]
    np.testing.assert_allclose([record["coefficients"][x] for x in true], least_squares[:4], 0.01)
    assert record["pruned"]
    assert "The refit with |z| >" in record["methods"]
    for rule in ("1se", "min"):
        plain = sw.analyze(planted, "y", rule=rule).to_dict()
        lasso = sw.L1Regressor(plain["alpha"], standardize=True).fit(
            planted.iloc[:, :-1], planted.y
        )
        assert plain["coefficients"]["x0"] == pytest.approx(lasso.coef_[0])
        assert not plain["pruned"]
        assert "pruned" not in plain["methods"]


def test_there_is_one_list_and_the_finding_names_only_the_confirmed(planted):
    study = sw.analyze(planted, "y", rule="min")
    record, notes = study.to_dict(), listing(study).note
    assert set(record["confirmed"]) < set(record["selected"])
    assert (
        f"{len(study.selected)} of 80 variables selected, {len(record['confirmed'])} confirmed."
        in said(study)
    )
    assert set(notes.index[notes == "confirmed"]) == set(record["confirmed"])
    assert set(notes.index[notes.isin(["confirmed", "helps to predict"])]) == set(study.selected)
    named = set(account_of(study._findings).finding.replace(",", " ").rstrip(".").split())
    assert named & set(planted) - {"y"} <= set(record["confirmed"])
    assert "significant" not in said(study)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"loss": "huber"}, "no test of single variables under this loss"),
        ({"time": "day"}, "no test of single variables for a series in time"),
        ({"intervals": False}, "not tested, as you asked"),
    ],
)
def test_where_there_is_no_test_it_says_so(options, reason):
    rng, frame = noise(120)
    frame = frame.assign(y=frame.x0 + rng.normal(size=120), day=rng.permutation(120))
    study = sw.analyze(frame, "y", folds=3, **options)
    assert study.to_dict()["confirmed"] is None
    assert reason in said(study)


def test_a_test_that_cannot_be_made_stops_only_those_who_asked_for_it(monkeypatch):
    rng, frame = noise(60)
    frame["y"] = frame.x0 + frame.x1 + 0.1 * rng.normal(size=60)
    monkeypatch.setattr("sparsewise.inference.reporting.MOST_AT_ONCE", 1)
    study = sw.analyze(frame, "y", keep=["x0", "x1"], holdout=False)
    assert "Single variables could not be tested (The kept columns make 2" in said(study)
    with pytest.raises(ValueError, match="The kept columns make 2 variables"):
        sw.analyze(frame, "y", keep=["x0", "x1"], intervals=True)


def test_the_printed_tuning_score_is_the_one_that_chose_the_model():
    rng, frame = noise()
    study = sw.analyze(frame.assign(y=frame.x0 + rng.logistic(size=300) > 1), "y")
    scores = study._findings.choice.results["mean_test_score"]
    share = 1 - scores[study._findings.choice.index] / scores[0]
    assert f"The tuning score is {share:.0%} of the deviance explained." in said(study)
    assert "Guessing" not in said(study)


def test_a_null_arm_has_its_own_p_value_and_the_joint_test_its_own_row():
    rng, frame = noise(450)
    frame["arm"] = np.resize(["none", "useless", "good"], 450)
    frame["y"] = frame.x0 + (frame.arm == "good") + rng.normal(size=450)
    table = listing(sw.analyze(frame, "y", keep="arm", reference={"arm": "none"}))
    assert table.p["arm"].value < 1e-6 < 0.05 < table.p["arm=useless vs none"].value
    assert (table.note["arm"], table.estimate["arm"]) == ("kept, confirmed", "")
    assert (table.note["arm=useless vs none"], table.q["arm=useless vs none"]) == ("", "")
    assert list(table.note[["x1", "x2"]]) == ["adjusted for"] * 2


def test_the_printed_model_gives_the_predictions():
    rng, frame = noise()
    frame["site"] = rng.choice(["n", "s", "w"], 300, p=[0.5, 0.25, 0.25])
    frame["y"] = frame.x0 + 3 * (frame.site == "n") + rng.normal(size=300)
    study = sw.analyze(frame, "y")
    figures = {term: cell.value for term, cell in listing(study)["in model"].items() if cell}
    by_hand = figures["(intercept)"] + figures["x0"] * frame.x0
    by_hand += frame.site.map(lambda site: figures.get(f"site={site} vs n", 0.0))
    np.testing.assert_allclose(by_hand, study.predict(frame).prediction)


@pytest.mark.parametrize("centre", [0.0, 0.5])
def test_a_product_with_a_kept_column_is_printed_however_large_the_model(centre):
    rng, frame = noise(400, 30)
    frame["arm"] = rng.integers(2, size=400)
    frame["arm_by_x7"] = (frame.arm - centre) * (frame.x7 + 5)
    study = sw.analyze(frame.assign(y=frame.x0 + rng.normal(size=400)), "y", keep="arm")
    assert "arm_by_x7" in study.table.index
    assert len(study.table) < 10
    assert "'arm_by_x7' is a product with a kept column" in said(study)


def test_a_long_tail_is_data_and_predictions_are_means():
    rng, frame = noise(2000)
    costs = np.exp(3 + 0.5 * frame.x0 + 1.5 * rng.normal(size=2000)) * (rng.random(2000) < 0.8)
    study = sw.analyze(frame.assign(y=costs), "y", folds=5)
    record = study.to_dict()
    assert study.predict(frame).prediction.mean() == pytest.approx(costs.mean(), 1e-3)
    assert record["n_rows"] == record["inference"]["n_rows"] == 2000
    assert record["confirmed"] == ["x0"]


@pytest.mark.parametrize("multiplies", [True, False])
def test_held_out_rows_choose_the_family_of_a_skewed_target(multiplies, tmp_path):
    rng, frame = noise(800)
    frame["x0"] = frame.x0 if multiplies else np.exp(frame.x0)
    mean = np.exp(frame.x0) if multiplies else frame.x0
    frame["y"] = mean * rng.gamma(10, 0.1, 800)
    study = sw.analyze(frame, "y", folds=5, holdout=True, out=tmp_path / "model.npz")
    record = study.to_dict()
    assert record["model"] == ("Gamma regression" if multiplies else "regression")
    assert record["coefficients"]["x0"] == pytest.approx(1, abs=0.1)
    assert record["holdout"]["r2"]["value"] > 0.7
    assert record["warnings"] == []
    if multiplies:
        with pytest.warns(UserWarning, match="far outside"):
            (wild,) = sw.load(tmp_path / "model.npz").predict(frame[:1].assign(x0=999.0))
        assert frame.y.max() <= wild == record["ceiling"] <= 10 * frame.y.max()


def test_only_a_lone_slip_is_left_out():
    rng, frame = noise()
    frame["y"] = 50 + 3 * frame.x0 + rng.normal(size=300)
    slip = frame.assign(y=frame.y.mask(frame.index == 7, 5000))
    record, clean = (sw.analyze(rows, "y").to_dict() for rows in (slip, frame.drop(7)))
    assert record["coefficients"] == pytest.approx(clean["coefficients"])
    assert (record["n_rows"], record["inference"]["n_rows"]) == (299, 299)
    assert "5000 on row 8" in record["warnings"][0]["message"]
    assert "It was left out" in record["warnings"][0]["message"]
    assert sw.analyze(slip, "y", loss="squared").to_dict()["n_rows"] == 300
    large = frame.assign(y=frame.y.mask(frame.index < 5, 2000 + 1000 * frame.index))
    study = sw.analyze(large, "y")
    assert study.predict(large).prediction.mean() == pytest.approx(large.y.mean())


@pytest.mark.parametrize("options", [{"log_target": True}, {"loss": "gamma"}, {"loss": "logistic"}])
def test_an_offset_on_the_wrong_scale_is_refused(options):
    rng, frame = noise()
    frame["listed"] = rng.uniform(500, 5000, 300)
    frame["y"] = (
        frame.x0 > 0 if options.get("loss") == "logistic" else frame.listed * np.exp(frame.x0)
    )
    with pytest.raises(ValueError, match=r"offset= spans .* scale of a logarithm"):
        sw.analyze(frame, "y", offset="listed", **options)


@pytest.mark.parametrize("classes", [False, True])
def test_a_large_folder_confirms_from_its_moments_or_its_sample(classes, tmp_path, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("sparsewise.distributed.folders.sample.MOST_ROWS", 500)
    rng, frame = noise(2000)
    frame["site"] = rng.choice(["n", "s", "w"], 2000, p=[0.2, 0.6, 0.2])
    frame["ill"] = rng.choice(["no", "yes"], 2000, p=[0.3, 0.7])
    y = frame.x0 + 2 * (frame.site == "w") - 2 * (frame.ill == "no") + rng.normal(size=2000)
    frame["y"] = (y > 0).astype(int) if classes else y
    frame.to_parquet(tmp_path / "part.parquet")
    found, expected = (sw.analyze(data, "y", folds=3) for data in (tmp_path, frame))
    assert sorted(found.to_dict()["confirmed"]) == ["ill", "site", "x0"]
    assert found.to_dict()["inference"]["n_rows"] == (500 if classes else 2000)
    if not classes:
        columns = ["shrunk_coefficient", "estimate", "low", "high", "p_value"]
        pd.testing.assert_frame_equal(found.table[columns], expected.table[columns])
