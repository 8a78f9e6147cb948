"""The kinds that docs/architecture.md adds, each in one file, work with no other change."""

import json
import re
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import sparsewise as sw
from sparsewise.cli import main
from sparsewise.losses.catalogue import BY_NAME

PAGE = Path(__file__).resolve().parents[2] / "docs" / "architecture.md"
pytestmark = pytest.mark.usefixtures("own_registries")


def add(kind):
    blocks = re.findall(r"```python\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)
    (code,) = [block for block in blocks if f"class {kind}(" in block]
    exec(code, names := {"__name__": __name__})
    return names[kind]


@pytest.fixture
def through_the_command(tmp_path, capsys):
    """The JSON, the page and the predictions of a saved model."""

    def run(frame, *flags):
        table, model, page = (str(tmp_path / name) for name in ("t.csv", "m.npz", "r.html"))
        frame.to_csv(table, index=False)
        outputs = ["--json", "--holdout", "--out", model, "--report", page]
        assert main(["fit", table, "--folds", "3", *flags, *outputs]) == 0
        record = json.loads(capsys.readouterr().out)
        assert main(["predict", model, table]) == 0
        predictions = pd.read_csv(StringIO(capsys.readouterr().out)).prediction
        return record, Path(page).read_text("utf-8"), predictions

    return run


def noise(n=600):
    rng = np.random.default_rng(0)
    return rng, pd.DataFrame(rng.normal(size=(n, 3)), columns=["a", "b", "c"])


def test_a_new_kind_of_outcome(through_the_command):
    add("Share")
    rng, frame = noise()
    frame["turnout"] = rng.binomial(20, expit(1 + 2 * frame.a)) / 20
    record, page, predictions = through_the_command(frame, "--target", "turnout", "--task", "share")
    assert (record["task"], record["selected"][0]) == ("share", "a")
    assert record["coefficients"]["a"] == pytest.approx(2, abs=0.3)
    assert record["holdout"]["r2"]["value"] > 0.9
    assert "fractional logistic regression" in record["methods"]
    coefficients = pd.Series(record["coefficients"])
    by_hand = expit(record["intercept"] + frame[coefficients.index] @ coefficients)
    np.testing.assert_allclose(predictions, by_hand)
    assert "A larger share of turnout goes with higher a" in page
    assert "picture-observed" in page

    study = sw.analyze(frame.assign(copy=100 * frame.turnout), "turnout", task="share", folds=3)
    assert "odds ratio" in str(study)
    assert "Warning: 'copy' is the target, written again" in str(study)
    with pytest.raises(ValueError, match="disjoint=True is for several targets"):
        sw.analyze(frame, "turnout", task="share", disjoint=True)


def test_a_new_kind_of_term(through_the_command):
    add("BodyMassIndex")
    rng, frame = noise()
    frame = frame.assign(kg=rng.uniform(40, 140, 600), metres=rng.uniform(1.2, 2.1, 600))
    index = frame.kg / frame.metres**2
    frame["sugar"] = index + rng.normal(size=600)
    frame.loc[0, "kg"] = np.nan
    record, page, predictions = through_the_command(frame, "--target", "sugar", "--intervals")
    assert record["selected"][0] == record["inference"]["selected"][-1] == "bmi"
    assert record["coefficients"]["body mass index"] == pytest.approx(1, abs=0.05)
    assert record["holdout"]["r2"]["value"] > 0.95
    assert "the body mass index was computed" in record["methods"]
    np.testing.assert_allclose(predictions[1:], index[1:], rtol=0.05, atol=1)
    assert predictions[0] == pytest.approx(index[1:].median(), abs=2)
    assert "goes with higher body mass index" in page

    study = sw.analyze(frame[1:], "sugar", folds=3, rule="1se")
    assert "body mass index" in str(study)
    assert study.model.selected_ == ["kg", "metres"]


def test_a_registered_family_is_called_what_it_is(through_the_command):
    BY_NAME["geometric"] = add("Geometric")()
    rng, frame = noise()
    frame["y"] = rng.geometric(1 / (1 + np.exp(1 + frame.a))) - 1
    record, page, predictions = through_the_command(frame, "--target", "y", "--loss", "geometric")
    assert "Geometric regression of y, on 600 rows" in page
    assert "logarithm of y" not in page + record["methods"]
    assert record["dispersion"] == pytest.approx(1, abs=0.25)
    assert record["holdout"]["deviance"]["value"] < 0.7 * record["holdout"]["deviance"]["null"]
    assert predictions.mean() == pytest.approx(frame.y.mean(), rel=0.25)
