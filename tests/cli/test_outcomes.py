"""Survival times, counts and groups of columns, from the command and from `analyze`."""

import io
import json
import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import sparsewise as sw
from sparsewise.data.dataset import Dataset
from sparsewise.losses.catalogue import implementation
from sparsewise.selection.folds import row_folds
from tests.family_oracles import outcome

rng = np.random.default_rng(0)
BASE = pd.DataFrame(rng.normal(size=(200, 4)).round(3), columns=list("abcd"))
BASE["site"] = rng.choice(["north", "south", "west", "east"], 200)
TIMES = outcome(rng, "cox", BASE.a.to_numpy() - 0.8 * BASE.b.to_numpy())
DIED, YEARS = TIMES[:, 1] > 0, rng.uniform(0.2, 4, 200).round(2)
TRIAL = BASE.assign(months=(12 * TIMES[:, 0]).round(2) + 0.5, status=DIED.astype(int))
POLICIES = BASE.assign(years=YEARS, claims=rng.poisson(YEARS * np.exp(0.6 * BASE.a)))
SURVIVAL = ["--target", "months", "--event", "status"]


@pytest.fixture
def saved(tmp_path):
    def saved(frame, name="table.csv"):
        frame.to_csv(tmp_path / name, index=False)
        return tmp_path / name

    return saved


@pytest.fixture(scope="module", autouse=True)
def few_folds():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("sparsewise.outcomes.base.MANY_FOLDS", 4)
        patch.setattr("sparsewise.outcomes.survival.MANY_FOLDS", 4)
        patch.setattr("sparsewise.selection.path_search.DEFAULT_RATIOS", (0.01,))
        yield


@pytest.fixture(scope="module")
def study():
    return sw.analyze(TRIAL, "months", event="status")


def kinds(analysis):
    record = analysis.to_dict()
    assert all(warning["message"] in record["notes"] for warning in record["warnings"])
    return {warning["kind"]: warning["columns"] for warning in record["warnings"]}


def test_a_survival_table_gives_hazard_ratios_and_concordance(run, saved, study):
    record = json.loads(run("fit", saved(TRIAL), *SURVIVAL, "--json").out)
    assert record | {"provenance": None} == study.to_dict() | {"provenance": None}
    assert (record["task"], record["selected"]) == ("survival", ["a", "b"])
    assert (record["cv_metric"], record["n_events"]) == ("concordance", DIED.sum())
    model = sw.L1SurvivalCV(standardize=True, prune=True, rule="1se", cv=4)
    model.fit(BASE, TRIAL[["months", "status"]])
    assert record["hazard_ratios"]["b"] == pytest.approx(np.exp(model.coef_[1]), 1e-5)
    ratios = study.table.shrunk_hazard_ratio[study.selected].to_dict()
    assert ratios == pytest.approx(record["hazard_ratios"])
    assert "hazard ratio" in str(study)
    value = model.score(BASE, TRIAL[["months", "status"]])
    assert study.score(TRIAL)["concordance"]["value"] == pytest.approx(value)
    assert record["cv_score"] == pytest.approx(value, abs=0.03)


@pytest.mark.parametrize(
    ("event", "censored"),
    [
        (2, 1),
        (True, False),
        (1.0, 0.0),
        ("Dead", "Alive"),
        ("yes", "no"),
        ("1:DECEASED", "0:LIVING"),
        ("graft loss", "censored"),
        ("relapse", "no relapse"),
    ],
)
def test_events_are_understood_as_people_write_them(saved, study, event, censored):
    frame = TRIAL.assign(status=np.where(DIED, event, censored))
    found = sw.analyze(saved(frame), "months", event="STATUS")
    assert found.to_dict()["coefficients"] == study.to_dict()["coefficients"]
    assert f"Took '{event}' in 'status' as the event ({DIED.sum()} rows)" in found.notes[0]


@pytest.mark.parametrize(
    ("name", "values", "events"),
    [
        ("status", np.where(DIED, 2 - np.arange(200) % 2, 0), ["1", "2"]),
        ("status", np.where(DIED, "A", "B"), ["a"]),
        ("status", np.where(DIED, "dead", "transplant"), ["dead"]),
        ("censored", 1 - DIED, ["0"]),
        ("alive", ~DIED, ["false"]),
        ("no_relapse", 1 - DIED, ["0"]),
    ],
)
def test_a_doubtful_event_is_asked_about(run, saved, study, name, values, events):
    flags = [saved(TRIAL.drop(columns="status").assign(**{name: values})), *SURVIVAL[:3], name]
    assert "--event-value" in run("fit", *flags, status=2).err
    answer = [word for value in events for word in ("--event-value", value)]
    record = json.loads(run("fit", *flags, *answer, "--json").out)
    assert record["coefficients"] == study.to_dict()["coefficients"]


def test_predict_gives_relative_hazards_and_survival(run, saved, tmp_path):
    frame, model = TRIAL.assign(entry=TRIAL.months * 0.2), tmp_path / "model.npz"
    flags = ["--start", "entry", "--strata", "site", "--offset", "d", "--out", model, "--json"]
    record = json.loads(run("fit", saved(frame), *SURVIVAL, *flags, "--rule", "1se").out)
    expected = sw.L1Survival(record["alpha"], standardize=True)
    rows, y = frame[list("abc")], frame[["entry", "months", "status"]]
    expected.fit(rows, y, offset=frame.d, strata=frame.site)
    new = saved(BASE.rename(columns={"site": "centre"}).replace("north", "NORTH"), "new.csv")
    assert "no column 'site'" in run("predict", model, new, "--times", 6, status=2).err
    done = run("predict", model, new, "--times", "6,12", "--times", 999, "--strata", "centre")
    found, logs = pd.read_csv(io.StringIO(done.out)), expected.predict(rows, offset=frame.d)
    np.testing.assert_allclose(found.pop("prediction"), np.exp(logs - logs.mean()), 1e-4)
    curves = expected.predict_survival(rows, [6, 12, 999], offset=frame.d, strata=frame.site)
    np.testing.assert_allclose(
        found[["survival_6", "survival_12", "survival_999"]], curves, atol=1e-5
    )
    assert "No training row was followed beyond" in done.err
    np.testing.assert_allclose(sw.load(model).predict_survival(BASE, 6), curves[:, :1], atol=1e-5)


def test_matched_pairs_stay_together_and_risks_compare_within_strata():
    pairs = TRIAL.assign(pair=np.arange(200) // 2)
    pairs["a"] += np.arange(200) // 2 % 7 * 10
    found = sw.analyze(pairs, "months", event="status", strata="pair", holdout=True, folds=2)
    data = Dataset(TIMES, TIMES, np.full(200, 1 / 200), strata=pairs.pair.to_numpy())
    for train, test in row_folds(4, data, implementation("cox"), 0).splits:
        assert not set(train // 2) & set(test // 2)
    low, high = found._findings.risk_curves
    assert high.survival[high.times <= 6][-1] < low.survival[low.times <= 6][-1] - 0.15


def test_rates_with_weights_have_the_dispersion_of_their_counts():
    rates = POLICIES.assign(claims=POLICIES.claims / YEARS)
    found = sw.analyze(rates, "claims", loss="poisson", weights="years").to_dict()
    expected = sw.analyze(POLICIES, "claims", exposure="years").to_dict()
    assert found["dispersion"] == pytest.approx(expected["dispersion"], 0.01)


def test_an_effect_that_fades_is_reported(study, tmp_path):
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(rng.normal(size=(500, 3)), columns=["early", "steady", "noise"])
    first = rng.exponential(np.exp(-1.5 * frame.early - 0.7 * frame.steady))
    frame["t"] = np.where(first < 0.5, first, 0.5 + rng.exponential(np.exp(-0.7 * frame.steady)))
    found = sw.analyze(frame.assign(event=1), "t", event="event")
    assert kinds(found) == {"proportional_hazards": ["early"]}
    assert "falls over time" in found.notes[0]
    assert not kinds(study)


def test_counts_over_an_exposure_give_rate_ratios(run, saved, tmp_path):
    flags = ["--target", "claims", "--exposure", "years", "--out", tmp_path / "model.npz"]
    record = json.loads(run("fit", saved(POLICIES), *flags, "--json", "--stability").out)
    assert record["selected"] == record["stability"]["selected"] == ["a"]
    sm = pytest.importorskip("statsmodels.api")
    peer = sm.GLM(POLICIES.claims, sm.add_constant(BASE.a), sm.families.Poisson(), exposure=YEARS)
    assert record["rate_ratios"]["a"] == pytest.approx(np.exp(peer.fit().params["a"]), 0.02)
    assert record["dispersion"] == pytest.approx(peer.fit().pearson_chi2 / 198, 1e-3)
    assert (record["warnings"], record["notes"]) == ([], [])
    found = pd.read_csv(io.StringIO(run("predict", tmp_path / "model.npz", saved(POLICIES)).out))
    expected = YEARS * np.exp(record["intercept"]) * record["rate_ratios"]["a"] ** BASE.a
    np.testing.assert_allclose(found.prediction, expected)
    assert "needs its exposure" in run("predict", tmp_path / "model.npz", saved(BASE), status=2).err


def test_overdispersion_is_stated_and_scores_use_the_exposure():
    frame = POLICIES.assign(claims=POLICIES.claims * 4)
    found = sw.analyze(frame, "claims", exposure="years")
    assert "overdispersion" in found.notes[0]
    assert found.to_dict()["dispersion"] == pytest.approx(4, 0.2)
    null = YEARS * frame.claims.sum() / YEARS.sum()
    deviance = (
        2 * (stats.poisson.logpmf(frame.claims, [frame.claims, null]) * [[1], [-1]]).sum() / 200
    )
    assert found.score(frame)["deviance"]["null"] == pytest.approx(deviance)
    assert np.corrcoef(found.held_out.prediction, frame.claims)[0, 1] > 0.75


@pytest.mark.parametrize(
    ("loss", "options"), [("gamma", {}), ("tweedie", {"power": 1.3}), ("huber", {}), ("hinge", {})]
)
def test_every_loss_takes_an_offset(loss, options):
    y = np.exp(0.8 * BASE.a + BASE.b + 0.3 * np.cos(np.arange(200) ** 2))
    y = {"huber": np.log(y), "hinge": y > 1}.get(loss, y)
    found = sw.analyze(BASE.assign(y=y, known=BASE.b), "y", loss=loss, offset="known", **options)
    assert found.selected == ["a"] or loss == "hinge"
    assert found.to_dict()["cv_score"] > 0.6


def test_a_saved_estimator_predicts_means_from_the_command(run, saved, tmp_path):
    model = sw.L1Regressor(0.1, loss="poisson").fit(BASE, POLICIES.claims, exposure=YEARS)
    sw.save(model, tmp_path / "model.npz")
    out = run("predict", tmp_path / "model.npz", saved(POLICIES), "--exposure", "years").out
    np.testing.assert_allclose(
        pd.read_csv(io.StringIO(out)).prediction, model.predict(BASE, exposure=YEARS)
    )


@pytest.mark.parametrize(
    ("y", "warned"),
    [
        (np.minimum(rng.poisson(np.exp(0.4 + 0.5 * BASE.a)), 8), False),  # held-out rows choose
        (rng.poisson(np.exp(2 + 0.5 * BASE.a)), True),
        (rng.negative_binomial(0.7, 0.1, 200), True),
        (np.round(rng.normal(50, 10, 200)), False),
        (rng.integers(4, size=200), False),
        (rng.choice([1, 2, 3, 4, 5], 200, p=[0.4, 0.3, 0.15, 0.1, 0.05]), False),
        (rng.gamma(3, size=200), False),
    ],
)
def test_counts_under_another_loss_get_a_warning(y, warned):
    frame = BASE[["a", "b"]].assign(y=y)
    assert kinds(sw.analyze(frame, "y")).get("counts") == (["y"] if warned else None)
    assert not warned or not kinds(sw.analyze(frame, "y", loss="poisson"))


def test_whole_columns_and_groups_from_a_file(run, saved, tmp_path):
    frame = BASE.assign(y=2 * BASE.a + 3 * (BASE.site == "west") + np.cos(np.arange(200) ** 2))

    def terms(*flags):
        record = json.loads(run("fit", saved(frame), "--target", "y", "--json", *flags).out)
        return {term.replace("site=", "") for term in record["coefficients"]}

    assert terms() == {"a", "west"}
    assert terms("--whole-columns") == {"a", "west", "east", "north", "south"}
    texts = {
        "named.csv": "gene,pathway\nA,one\nc,One\nb,two\nd,two\nabsent,two\n",
        "wide.csv": "gene,note,Group,\na,x,one,\nc,y,one,\n",
        "bare.tsv": "one\ta\none\tc\n\ntwo\tb\n",
        "sets.gmt": "one\tabout it\ta\tc\ntwo\t\tb\td\n",
    }
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
        assert terms("--feature-groups", tmp_path / name) == {"a", "c", "west"}
    assert terms("--feature-groups", tmp_path / name, "--group-ratio", 0.1) == {"a", "west"}
    assert terms("--feature-groups", tmp_path / name, "--keep", "b") == {"a", "b", "c", "west"}
    with pytest.raises(ValueError, match="'c' in both 'one' and 'two'"):
        sw.analyze(frame, "y", feature_groups={"one": ["a", "c"], "two": "c"})


def test_three_classes_take_whole_columns():
    y = np.where(BASE.site == "west", "w", np.where(BASE.a + BASE.d / 3 > 0, "u", "v"))
    found = sw.analyze(BASE.drop(columns="d").assign(y=y), "y", whole_columns=True)
    assert sum(term.startswith("site=") for term in found.to_dict()["coefficients"]["w"]) == 4


def with_cell(frame, name, value):
    return frame.assign(**{name: frame[name].astype(object).mask(frame.index == 6, value)})


COUNTS = "--target claims --exposure years"


@pytest.mark.parametrize(
    ("frame", "flags", "message"),
    [
        (with_cell(POLICIES, "claims", -1), COUNTS, "'claims' is -1 on line 8"),
        (with_cell(POLICIES, "years", 0), COUNTS, "'years' is 0 on line 8"),
        (with_cell(POLICIES, "years", None), COUNTS, "'years' is missing on line 8"),
        (with_cell(POLICIES, "years", 0), "--target years --loss gamma", "0 on line 8.*Tweedie"),
        (with_cell(TRIAL, "months", -2), "--event status", "-2 on line 8"),
        (with_cell(TRIAL, "months", "long"), "--event status", "line 8"),
        (with_cell(TRIAL.assign(d=0), "d", 999), "--event status --start d", "line 8.*after the"),
        (TRIAL, "--event status --event-value dead", "'dead' is not in 'status'"),
        (TRIAL.assign(status=np.where(DIED, "1", "")), "--event status", "one value, and is empty"),
        (POLICIES.assign(d=YEARS * 50), "--target claims --loss poisson --offset d", "--exposure"),
        (TRIAL, "--strata site --use months", "--strata is for survival times, with --event"),
        (TRIAL, "--loss cox", "--loss cox needs --event"),
        (TRIAL, "--event status --loss huber", "fits a Cox model"),
        (TRIAL, "--event months", "both --target and --event"),
        (TRIAL.assign(status=np.arange(200) < 2), "--event status", "needs 3 events"),
        (POLICIES, f"{COUNTS} --loss squared", "--exposure needs --loss poisson"),
        (TRIAL, "--loss huber --whole-columns", "--whole-columns needs the squared loss"),
        (TRIAL, "--group-ratio 0.5", "--group-ratio needs"),
        (TRIAL, "--power 1.2", "--power needs --loss tweedie"),
    ],
)
def test_mistakes_are_named(run, saved, frame, flags, message):
    target = [] if "--target" in flags else ["--target", "months"]
    assert re.search(message, run("fit", saved(frame), *target, *flags.split(), status=2).err)
