"""Scores of risks over time, against scikit-survival."""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import sparsewise as sw
from sparsewise.cli.score import score

metrics = pytest.importorskip("sksurv.metrics")
curves = pytest.importorskip("sksurv.nonparametric")

QUICK = {"folds": 2, "intervals": False, "terms": "linear", "event": "status"}


def cohort(count, seed, hazard=1.0, other=1e-9):
    rng = np.random.default_rng(seed)
    a = rng.normal(size=count)
    times = rng.exponential(size=(3, count)) / [0.5 + 0 * a, hazard * np.exp(a), other + 0 * a]
    return pd.DataFrame({"a": a, "t": times.min(axis=0), "status": times.argmin(axis=0)})


@pytest.fixture(scope="module")
def study():
    return sw.analyze(cohort(300, 0), "t", times=[0.5, 1], **QUICK)


def test_the_brier_score_is_scikit_survivals(study, tmp_path):
    new = cohort(400, 1, hazard=2)
    new.to_csv(file := tmp_path / "new.csv", index=False)
    sw.save(study.model, model := tmp_path / "m.npz")
    found = json.loads(CliRunner().invoke(score, f"{model} {file} --times 0.5,1 --json").stdout)
    y = np.rec.fromarrays([new.status > 0, new.t])
    expected = metrics.brier_score(y, y, study.model.predict_survival(new, [0.5, 1]), [0.5, 1])[1]
    assert [found[f"brier_{t}"]["value"] for t in (0.5, 1)] == pytest.approx(expected)
    assert 1.6 < found["observed_to_predicted"]["low"] < 2 < found["observed_to_predicted"]["high"]


def test_the_observed_risk_is_kaplan_and_meiers_even_with_ties(study):
    new = cohort(400, 1, hazard=2)
    new["t"] = np.ceil(4 * new.t) / 4
    found = study.score(new, times=1)
    times, survival = curves.kaplan_meier_estimator(new.status > 0, new.t)
    risk, predicted = 1 - survival[times == 1][0], 1 - study.model.predict_survival(new, 1).mean()
    assert found["observed_to_predicted_1"]["value"] == pytest.approx(risk / predicted)
    assert found["brier_1"]["null"] == pytest.approx(risk * (1 - risk))


def test_held_out_risks_are_scored_as_new_rows_would_be(study):
    found, truth = study.to_dict()["holdout"], study.score(cohort(4000, 2), times=1)
    for name in ("brier_1", "observed_to_predicted_1", "observed_to_predicted"):
        assert found[name]["low"] < truth[name]["value"] < found[name]["high"]
    assert "Brier score at 0.5" in str(study)


def test_with_competing_events_the_observed_risk_is_aalen_and_johansens():
    frame = cohort(200, 0, other=1.0)
    study = sw.analyze(frame, "t", event_value=1, censored=0, times=1, **QUICK)
    times, risks = curves.cumulative_incidence_competing_risks(frame.status, frame.t)
    ratio = risks[1, times <= 1][-1] / study.predict(frame, times=1).incidence_1.mean()
    assert study.score(frame, times=1)["observed_to_predicted_1"]["value"] == pytest.approx(ratio)
    held_out = study.to_dict()["holdout"]["observed_to_predicted_1"]
    assert held_out["value"] == pytest.approx(1, abs=0.05)


def test_rows_that_enter_late_are_expected_only_their_own_events():
    frame = cohort(200, 0).assign(site=np.resize(["n", "s"], 200))
    frame["entry"] = frame.t * np.resize([0, 0.3, 0.6], 200)
    options = {"start": "entry", "strata": "site", "ties": "breslow", "holdout": False}
    study = sw.analyze(frame, "t", **options, **QUICK)
    assert study.score(frame)["observed_to_predicted"]["value"] == pytest.approx(1)
    with pytest.raises(ValueError, match="some rows start later"):
        study.score(frame, times=1)


def test_times_that_cannot_be_scored_are_refused(study):
    with pytest.raises(ValueError, match="99 cannot be scored"):
        study.score(cohort(50, 1), times=99)
    with pytest.raises(ValueError, match="for the held-out scores"):
        sw.analyze(cohort(50, 1), "t", times=1, holdout=False, **QUICK)
