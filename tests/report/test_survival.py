"""The curves of what was observed over time."""

from base64 import b64decode

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import sparsewise as sw
from sparsewise.report.risk_curves import kaplan_meier

QUICK = {"event": "died", "folds": 2, "holdout": True, "terms": "linear"}


def trial(effect, seed=0, n=140):
    """The arm does nothing, and age has this effect."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"arm": rng.integers(1, 3, n), "age": rng.normal(size=n)})
    days, end = rng.exponential(100 * np.exp(-effect * frame.age)), rng.uniform(50, 600, n)
    return frame.assign(days=np.ceil(np.minimum(days, end)), died=1 * (days <= end))


def picture(reader, name):
    return b64decode(reader[f"#picture-{name} img"].get_attribute("src").partition(",")[2]).decode()


@pytest.mark.filterwarnings("ignore:The confidence interval is undefined")
def test_a_kept_arm_is_drawn_by_arm_and_noise_is_not_split(reader):
    frame = trial(0)
    study = sw.analyze(frame, "days", keep="arm", **QUICK)
    curves = study.to_dict()["survival_curves"]
    assert [curve["group"] for curve in curves] == ["arm = 1", "arm = 2"]
    for curve, (_, rows) in zip(curves, frame.groupby("arm"), strict=True):
        table = pd.DataFrame(curve).dropna()
        peer = stats.ecdf(stats.CensoredData.right_censored(rows.days, rows.died == 0)).sf
        np.testing.assert_allclose(table.survival, peer.evaluate(table.times), atol=1e-12)
        assert table.at_risk.tolist() == [(rows.days >= time).sum() for time in table.times]
        assert table.at_risk.min() >= 5
        table, band = table[table.survival < 1], peer.confidence_interval(method="log-log")
        np.testing.assert_allclose(table.low, band.low.evaluate(table.times), atol=1e-6)
        np.testing.assert_allclose(table.high, band.high.evaluate(table.times), atol=1e-6)
    reader.open(study)
    assert "what to expect of new rows" not in reader["main"].text
    for text in ("at risk: arm = 2", f">{(frame.arm == 2).sum()}<"):
        assert text in picture(reader, "arms")


def test_real_risks_are_split_the_right_way_round(reader):
    reader.open(study := sw.analyze(trial(1), "days", **QUICK))
    low, high = (
        pd.DataFrame(each).set_index("times") for each in study.to_dict()["survival_curves"]
    )
    assert (low.group[0], high.group[0]) == ("low risk", "high risk")
    assert high.high[50] < low.low[50]
    assert "what to expect of new rows" in reader["#picture-survival"].text


def test_without_evidence_there_is_one_curve():
    study = sw.analyze(trial(0), "days", **QUICK)
    assert [curve["group"] for curve in study.to_dict()["survival_curves"]] == ["all rows"]


def test_rows_are_at_risk_only_after_they_enter():
    y = np.repeat([[0, 2, 1], [0, 5, 1], [2, 4, 1], [4, 6, 0.0]], 5, axis=0)
    survival, *_, at_risk = kaplan_meier(y, np.ones(20), np.array([1, 3, 4.5, 5.5]))
    np.testing.assert_allclose(survival, [1, 1 / 2, 1 / 4, 1 / 8])
    assert at_risk.tolist() == [10, 10, 10, 5]
