"""Held-out scores: intervals that hold, calibration slopes, and figures that stay finite."""

import json
import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from click.testing import CliRunner
from scipy.special import expit, logit

import sparsewise as sw
from sparsewise.cli.score import score
from sparsewise.outcomes.amounts import Amounts
from sparsewise.outcomes.classes import Classes
from sparsewise.outcomes.scores import Predicted, scores_of
from sparsewise.report.account import _finite
from sparsewise.report.score_tables import score_listing

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
AMOUNTS, CLASSES = Amounts(targets=["y"]), Classes(targets=["y"], classes=["no", "yes"])
QUICK = {"folds": 3, "intervals": False}


def table(count, seed=0):
    rng = np.random.default_rng(seed)
    return rng, pd.DataFrame(rng.normal(size=(count, 3)), columns=list("abc"))


def predicted(y, values, null, blocks=None, **fields):
    count = len(y)
    rows = Predicted(
        truth=y[:, None].astype(float),
        values=values.reshape(1, count, -1),
        null=np.broadcast_to(null, values.shape).reshape(1, count, -1),
        blocks=np.zeros((1, count), int) if blocks is None else blocks[None],
        weights=np.ones(count),
        units=np.arange(count),
    )
    return rows._replace(**fields)


def chances(odds):
    return np.column_stack([expit(-odds), expit(odds)])


def quiet_score(study, frame):
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return study.score(frame)


# Intervals


def screened(X, y):
    """A quick and unsteady selection: the intercept and slopes of the columns that stand out."""
    chosen = np.abs((y - y.mean()) @ X) > 2.6 * y.std() * np.sqrt(len(y))
    coef = np.zeros(1 + X.shape[1])
    used = np.append(True, chosen)
    coef[used] = np.linalg.lstsq(sm.add_constant(X)[:, used], y)[0]
    return coef[0], coef[1:]


def test_intervals_from_folds_hold_the_true_score_of_the_final_model():
    count, effects = 100, np.append([0.3, -0.2, 0.15], np.zeros(7))
    folds, held, widths = np.arange(count) % 5, [], []
    for seed in range(150):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(count, len(effects)))
        y = X @ effects + rng.normal(size=count)
        values, null = np.empty((2, count))
        for test in folds == np.arange(5)[:, None]:
            intercept, coef = screened(X[~test], y[~test])
            values[test], null[test] = intercept + X[test] @ coef, y[~test].mean()
        intercept, coef = screened(X, y)
        true = 1 - (1 + intercept**2 + ((coef - effects) ** 2).sum()) / (1 + effects @ effects)
        rows, fitted = predicted(y, values, null, folds), (intercept + X @ coef)[:, None]

        def r2(rows, values):
            return {"r2": AMOUNTS.metrics(rows, values)["r2"]}

        both = [scores_of(r2, rows, each)["r2"] for each in (None, fitted)]
        held.append([each["low"] <= true <= each["high"] for each in both])
        widths.append([each["high"] - each["low"] for each in both])
    (plain, widened), (narrow, wide) = np.mean(held, axis=0), np.mean(widths, axis=0)
    assert plain < 0.88
    assert widened >= 0.93
    assert wide < 1.6 * narrow


def test_folds_that_found_nothing_do_not_rule_out_a_final_model_that_did():
    rng, frame = table(200)
    y = rng.random(200) < expit(frame.a.to_numpy())
    values = chances(np.zeros(200))
    values[:20] = chances(0.1 * frame.b.to_numpy()[:20])
    rows = predicted(y, values, np.full(2, 0.5), np.arange(200) // 40)
    assert scores_of(CLASSES.metrics, rows)["auc"]["high"] < 0.56
    assert scores_of(CLASSES.metrics, rows, chances(frame.a.to_numpy()))["auc"]["high"] > 0.6


def test_a_steady_model_keeps_a_narrow_interval():
    rng, frame = table(1000)
    frame["y"] = frame.a + rng.normal(size=1000)
    study = sw.analyze(frame, "y", holdout=True, **QUICK)
    folds, fixed = study.to_dict()["holdout"]["r2"], study.score(frame)["r2"]
    assert 1.02 < (folds["high"] - folds["low"]) / (fixed["high"] - fixed["low"]) < 1.15


# The calibration slope


def cohort(kind, count, seed, strength):
    rng, frame = table(count, seed)
    eta = strength * (frame.a - 0.5 * frame.b).to_numpy()
    if kind == "survival":
        times = rng.exponential(np.exp(-eta)).round(1) + 0.1
        return frame.assign(y=np.minimum(times, 2), died=(times < 2).astype(int))
    draws = {
        "squared": eta + rng.normal(size=count),
        "logged": np.exp(eta + rng.normal(size=count)),
        "logistic": np.where(rng.random(count) < expit(eta), "yes", "no"),
        "poisson": rng.poisson(np.exp(eta)),
        "gamma": rng.gamma(3, np.exp(eta)),
    }
    return frame.assign(y=draws[kind])


@pytest.mark.parametrize("kind", ["squared", "logged", "logistic", "poisson", "gamma", "survival"])
def test_the_slope_and_its_interval_are_those_of_statsmodels(kind):
    options = {"logged": {"log_target": True}, "survival": {"event": "died"}}
    options = options.get(kind, {"loss": kind})
    study = sw.analyze(cohort(kind, 200, 0, 1.0), "y", holdout=False, **options, **QUICK)
    new = cohort(kind, 400, 1, 0.6)
    x = sum(new[name] * value for name, value in study.to_dict()["coefficients"].items())
    if kind == "survival":
        fit = sm.PHReg(new.y, x.to_frame(), new.died, ties="efron").fit()
    else:
        family = {
            "logistic": sm.families.Binomial(),
            "poisson": sm.families.Poisson(),
            "gamma": sm.families.Gamma(sm.families.links.Log()),
        }.get(kind)
        y = np.log(new.y) if kind == "logged" else new.y == "yes" if kind == "logistic" else new.y
        fit = sm.GLM(y, sm.add_constant(x), family).fit(cov_type="HC0", tol=1e-12)
    slope, error = np.asarray(fit.params)[-1], np.asarray(fit.bse)[-1]
    found = quiet_score(study, new)["calibration_slope"]
    assert found["value"] == pytest.approx(slope, rel=1e-5)
    # For Cox's model, statsmodels gives the model's standard error, and ours is a sandwich.
    tolerance = 0.1 if kind == "survival" else 1e-3
    assert (found["high"] - found["low"]) / 2 == pytest.approx(1.966 * error, rel=tolerance)
    assert found["high"] < 1
    assert found["null"] is None


def test_the_held_out_slope_is_that_of_the_held_out_log_odds():
    frame = cohort("logistic", 600, 0, 1.0)
    study = sw.analyze(frame, "y", holdout=True, **QUICK)
    odds = logit(study.held_out.probability_yes)
    expected = sm.Logit(frame.y == "yes", sm.add_constant(odds)).fit(disp=False).params.iloc[1]
    found = study.to_dict()["holdout"]["calibration_slope"]
    assert found["value"] == pytest.approx(expected, abs=0.005)
    assert "calibration slope" in str(study)


def test_copies_of_a_row_in_one_group_add_no_certainty_to_a_slope():
    rng, frame = table(100)
    x = frame.a.to_numpy()
    y = 0.7 * x + rng.normal(size=100)
    once = scores_of(AMOUNTS.metrics, predicted(y, x, 0.0))["calibration_slope"]
    rows = predicted(np.tile(y, 3), np.tile(x, 3), 0.0, units=np.tile(np.arange(100), 3))
    assert scores_of(AMOUNTS.metrics, rows)["calibration_slope"] == pytest.approx(once)


def test_an_exposure_does_not_hide_a_poor_slope():
    def visits(seed, strength):
        rng, frame = table(400, seed)
        years = np.exp(rng.normal(0, 2, 400))
        return frame.assign(years=years, y=rng.poisson(years * np.exp(strength * frame.a)))

    study = sw.analyze(visits(0, 0.5), "y", exposure="years", holdout=False, **QUICK)
    slope = quiet_score(study, visits(1, 0.25))["calibration_slope"]
    assert slope["low"] < 0.5 < slope["high"] < 0.7


def test_there_is_no_slope_without_variation_or_under_separation():
    rng, frame = table(100)
    y, folds = rng.normal(size=100), np.arange(100) % 5
    means = np.array([y[folds != k].mean() for k in range(5)])[folds]
    assert "calibration_slope" not in scores_of(AMOUNTS.metrics, predicted(y, means, 0.0, folds))
    x = frame.a.to_numpy()
    for labels in (x > 0, np.ones(100)):
        scores = scores_of(CLASSES.metrics, predicted(labels, chances(x), np.full(2, 0.5)))
        assert "brier" in scores
        assert "calibration_slope" not in scores


def test_each_of_several_targets_has_a_slope():
    rng, frame = table(100)
    values = frame.to_numpy()[:, :2]
    truth = values * [1, 0.5] + rng.normal(0, 0.01, (100, 2))
    rows = predicted(truth[:, 0], values, 0.0, truth=truth)
    scores = scores_of(Amounts(targets=["u", "v"]).metrics, rows)
    assert scores["calibration_slope_v"]["value"] == pytest.approx(0.5, abs=0.01)
    assert any("calibration slope of v" in line for line in score_listing(scores, "").as_lines())


# Wild predictions


@pytest.mark.parametrize(("kind", "value"), [("poisson", 9999), ("gamma", -9999), ("logged", 9999)])
def test_a_wild_held_out_prediction_is_named_and_leaves_the_scores_finite(kind, value):
    frame = cohort(kind, 300, 0, 0.7)
    frame.loc[6, "a"] = value
    options = {"log_target": True} if kind == "logged" else {"loss": kind}
    study = sw.analyze(frame, "y", holdout=True, terms="linear", use="a", **options, **QUICK)
    record = json.loads(json.dumps(study.to_dict(), allow_nan=False))
    assert {"r2", "mae", "rmse"} <= set(record["holdout"])
    for figures in record["holdout"].values():
        assert -1e40 < figures["low"] <= figures["value"] <= figures["high"] < 1e40
    assert ("calibration_slope" in record["holdout"]) == bool(record["selected"])
    (warning,) = (each for each in record["warnings"] if each["kind"] == "wild_prediction")
    assert warning["columns"] == ["a"]
    assert "row 7" in warning["message"]
    assert max(map(len, str(study).split())) < 30


@pytest.mark.parametrize("kind", ["squared", "logged", "poisson", "logistic", "survival"])
def test_a_wild_value_in_a_new_cohort_leaves_the_json_valid(kind, tmp_path):
    options = {"logged": {"log_target": True}, "survival": {"event": "died"}}
    model, file = str(tmp_path / "model.npz"), str(tmp_path / "new.csv")
    frame = cohort(kind, 150, 0, 1.0)
    own = options.get(kind, {"loss": kind})
    sw.analyze(frame, "y", terms="linear", holdout=False, out=model, **own, **QUICK)
    frame.loc[6, "a"] = 1e200
    frame.to_csv(file, index=False)
    result = CliRunner().invoke(score, [model, file, "--json"], catch_exceptions=False)
    scores = json.loads(result.stdout, parse_constant=pytest.fail)
    assert {"r2", "auc", "concordance"} & set(scores)
    is_named = "The prediction for row 7" in result.stderr
    assert is_named == (kind not in ("logistic", "survival"))


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_scores_do_not_depend_on_the_unit_of_the_target(unit):
    rng, frame = table(50)
    x = frame.a.to_numpy()
    y = x + rng.normal(size=50)
    plain, scaled = (scores_of(AMOUNTS.metrics, predicted(k * y, k * x, 0.0)) for k in (1, unit))
    for name in ("r2", "calibration_slope"):
        assert scaled[name] == pytest.approx(plain[name])
    assert scaled["rmse"]["high"] / unit == pytest.approx(plain["rmse"]["high"])


def test_no_part_of_the_json_holds_a_number_that_json_lacks():
    record = {"table": {"a": {"high": np.inf}}, "curve": [{"error": np.nan, "size": 1.5}]}
    expected = {"table": {"a": {"high": None}}, "curve": [{"error": None, "size": 1.5}]}
    assert _finite(record) == expected


# Observed against predicted


@pytest.mark.parametrize("kind", ["squared", "logged", "poisson", "logistic"])
def test_a_shifted_cohort_shows_in_observed_against_predicted(kind):
    options = {"log_target": True} if kind == "logged" else {"loss": kind}
    study = sw.analyze(cohort(kind, 200, 0, 1.0), "y", holdout=False, **options, **QUICK)
    new = cohort(kind, 400, 1, 1.0)
    new["a"] -= 1
    scores, means = quiet_score(study, new), study.predict(new)
    y, means = (
        (new.y == "yes", means.probability_yes) if kind == "logistic" else (new.y, means.prediction)
    )
    if kind == "squared":
        found = scores["observed_less_predicted"]
        assert found["value"] == pytest.approx((y - means).mean())
        assert found["high"] - found["low"] == pytest.approx(3.93 * (y - means).sem(), rel=0.15)
    else:
        found = scores["observed_to_predicted"]
        assert 1 < found["low"] < found["value"] == pytest.approx(y.sum() / means.sum())


@pytest.mark.parametrize("rule", [None, "1se"])
@pytest.mark.parametrize("loss", ["gamma", "tweedie"])
def test_predictions_of_amounts_add_up_to_the_total(loss, rule):
    rng, frame = table(150)
    frame["years"] = rng.uniform(1, 5, 150)
    frame["y"] = frame.years * np.exp(frame.a + rng.normal(size=150))
    study = sw.analyze(frame, "y", loss=loss, rule=rule, exposure="years", holdout=False, **QUICK)
    scores = quiet_score(study, frame)["observed_to_predicted"]
    assert study.selected[0] == "a"
    assert (scores["value"], scores["null"]) == pytest.approx((1, 1))
