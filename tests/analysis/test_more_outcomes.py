"""Grades, shares, matched sets, competing events and dated follow-up, through `analyze`."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import sparsewise as sw

QUICK = {"holdout": False, "folds": 3, "terms": "linear"}
GRADES = ["low", "fair", "high", "top"]


def columns(n, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(rng.normal(size=(n, 4)).round(3), columns=list("abcd")), rng


def graded(n=200):
    frame, rng = columns(n)
    codes = np.digitize(1.5 * frame.a - frame.b + rng.logistic(size=n), [-1.5, 0, 2])
    return frame.assign(y=np.array(GRADES)[codes]), codes


def screened(n=80):
    frame, rng = columns(n)
    trials = np.exp(rng.uniform(1, 5, n)).astype(int)
    return frame.assign(tested=trials, ill=rng.binomial(trials, expit(frame.a - frame.b / 2 - 1)))


def matched(sets=80, size=2):
    """One case in each set. The sets differ widely in a, whose odds ratio within them is e."""
    frame, rng = columns(sets * size)
    odds = np.exp(frame.a.to_numpy()).reshape(sets, size)
    case = np.concatenate([rng.multinomial(1, row / row.sum()) for row in odds])
    frame["a"] = (frame.a + np.repeat(rng.normal(0, 3, sets), size)).round(3)
    return frame.assign(pair=np.repeat(np.arange(sets) + 1, size), case=case)


def followed(n=300):
    """Relapse follows a, and death, which comes first more often, follows b."""
    frame, rng = columns(n)
    scales = [np.full(n, 3.0), 2 * np.exp(-frame.a), np.exp(-frame.b)]
    times = rng.exponential(scales)
    status = np.array(["censored", "relapse", "death"])[times.argmin(axis=0)]
    return frame.assign(days=np.ceil(300 * times.min(axis=0)), status=status)


def saved(study, folder):
    sw.save(study.model, folder / "model.npz")
    return sw.load(folder / "model.npz")


def has_note(study, text):
    return any(text in note for note in study.notes)


def test_ordered_classes_get_one_list_and_keep_their_order(tmp_path):
    frame, _ = graded()
    study = sw.analyze(frame, "y", order="low,fair,high,top,beyond", **QUICK)
    found = study.to_dict()
    assert (found["task"], found["classes"], study.selected) == ("ordinal", GRADES, ["a", "b"])
    assert has_note(study, "No row has 'beyond'")
    assert study.table.low["a"] < 1.5 < study.table.high["a"]
    scores = study.score(frame)
    assert scores["concordance"]["low"] > 0.6
    assert 1 < scores["calibration_slope"]["value"] < 1.1  # on its own rows, it is only shrunk
    predictor = frame[["a", "b"]] @ pd.Series(found["coefficients"])
    below = expit(np.subtract.outer(found["thresholds"], predictor.to_numpy())).T
    chances = saved(study, tmp_path).predict_proba(frame)
    np.testing.assert_allclose(chances.cumsum(axis=1)[:, :-1], below)
    assert list(study.predict(frame))[1:] == [f"probability_{grade}" for grade in GRADES]


def test_an_ordered_categorical_says_so_also_in_a_file(tmp_path):
    frame, codes = graded()
    frame["y"] = pd.Categorical.from_codes(codes, ["z", "y", "x", "w"], ordered=True)
    frame.to_parquet(tmp_path / "table.parquet")
    found = sw.analyze(tmp_path / "table.parquet", "y", intervals=False, **QUICK).to_dict()
    assert (found["classes"], found["directions"]) == (list("zyxw"), {"a": "+", "b": "-"})


@pytest.mark.parametrize("kind", ["ordered classes", "classes", "counts"])
def test_held_out_rows_choose_what_a_few_whole_numbers_are(kind):
    frame, codes = graded(300)
    rng = np.random.default_rng(1)
    frame["y"] = {
        "ordered classes": codes + 1,
        "classes": np.array([2, 0, 3, 1])[codes],
        "counts": rng.poisson(np.exp(0.5 * frame.a - 0.3)),
    }[kind]
    study = sw.analyze(frame[["a", "b", "y"]], "y", intervals=False, **QUICK)
    assert has_note(study, f"in 'y' as {kind}, since")


def test_odds_that_are_not_proportional_get_a_warning():
    frame, rng = columns(500)
    # b moves rows only between the two highest classes.
    codes = np.digitize(frame.a + rng.logistic(size=500), [-1, 0.5])
    frame["y"] = codes + (codes == 2) * (rng.random(500) < expit(3 * frame.b))
    found = sw.analyze(frame, "y", task="ordinal", keep="b", intervals=False, **QUICK).to_dict()
    assert [(each["kind"], each["columns"]) for each in found["warnings"]] == [
        ("proportional_odds", ["b"])
    ]


def test_successes_of_trials_are_the_binomial_fit(tmp_path):
    sm = pytest.importorskip("statsmodels.api")
    frame = screened()
    frame.loc[3, ["tested", "ill"]] = 0
    frame["well"] = frame.tested - frame.ill
    study = sw.analyze(frame, "ill", trials="tested", **QUICK)
    assert (study.to_dict()["task"], study.selected) == ("proportion", ["a", "b"])
    assert has_note(study, "1 row where 'tested' is 0")
    assert has_note(study, "themselves: 'well'")
    rows = frame.drop(3)
    X = sm.add_constant(rows[list("abcd")])
    peer = sm.GLM(rows[["ill", "well"]], X, sm.families.Binomial()).fit()
    np.testing.assert_allclose(study.table.estimate[["a", "b"]], peer.params[["a", "b"]], 1e-5)
    predicted = saved(study, tmp_path).predict(frame[["a", "b"]])
    np.testing.assert_allclose(predicted @ frame.tested, frame.ill.sum(), rtol=1e-3)
    errors = np.abs(predicted - frame.ill / frame.tested).drop(3)
    assert study.score(frame)["mae"]["value"] == pytest.approx(
        np.average(errors, weights=rows.tested)
    )
    # The same, as a share with its trials for weights.
    shares = rows.assign(ill=(rows.ill / rows.tested).round(4))
    again = sw.analyze(shares, "ill", loss="logistic", weights="tested", **QUICK)
    np.testing.assert_allclose(again.table.estimate[:2], study.table.estimate[:2], rtol=1e-3)


def test_a_share_stays_between_0_and_1_and_a_rescaled_amount_is_none():
    frame, rng = columns(100)
    latent = 2 * frame.a + rng.normal(size=100)
    study = sw.analyze(frame.assign(y=expit(latent)), "y", intervals=False, **QUICK)
    assert study.predict(frame * 1.5).prediction.between(0, 1).all()
    rescaled = frame.assign(y=(latent - latent.min()) / np.ptp(latent))
    assert sw.analyze(rescaled, "y", intervals=False, **QUICK).to_dict()["task"] == "regression"


@pytest.mark.parametrize(
    "options",
    [
        {"target": "case", "strata": "pair"},
        {"target": "case", "group": "pair"},
        {"target": "one", "event": "case", "strata": "pair"},
    ],
)
def test_matched_sets_get_the_conditional_odds_ratio(options, tmp_path):
    models = pytest.importorskip("statsmodels.discrete.conditional_models")
    frame = matched().assign(one=1)
    peer = models.ConditionalLogit(frame.case, frame[list("abcd")], groups=frame.pair)
    peer = peer.fit(method="newton", disp=False)
    study = sw.analyze(frame, **options, **QUICK)
    assert study.selected == ["a"]
    found = study.table.loc["a", ["estimate", "std_error"]]
    np.testing.assert_allclose(found.to_numpy(float), [peer.params["a"], peer.bse["a"]], rtol=1e-3)
    ratios = saved(study, tmp_path).predict(frame[["a"]])
    assert np.log(ratios).mean() == pytest.approx(0, abs=1e-9)
    assert study.score(frame.assign(pair=frame.pair + 1000))["concordance"]["value"] > 0.65


def test_large_sets_stay_whole_and_useless_ones_are_named():
    frame = matched(sets=20, size=12).assign(age=lambda rows: 40 + rows.pair % 7)
    frame.loc[frame.pair == 7, "case"] = 0
    study = sw.analyze(frame, "case", strata="pair", **QUICK | {"folds": 2})
    assert has_note(study, "1 set of 'pair' without a row of '1', since only rows of one set are")
    assert has_note(study, "compared: '7'")
    assert has_note(study, "allowed for: 'age'")
    outer = study._outer
    sets = frame.pair[frame.pair != 7].to_numpy()[outer.rows]
    assert pd.Series(outer.predicted.blocks[0]).groupby(sets).nunique().max() == 1
    with pytest.raises(ValueError, match="no probabilities"):
        study.model.predict_proba(frame)


def aalen_johansen(frame, time):
    free, risk = 1.0, 0.0
    for day in np.unique(frame.days[frame.days <= time]):
        at_risk, ended = (frame.days >= day).sum(), frame.status[frame.days == day]
        risk += free * (ended == "relapse").sum() / at_risk
        free *= 1 - (ended != "censored").sum() / at_risk
    return risk, free


def test_the_incidence_allows_for_a_competing_event(tmp_path):
    frame = followed()
    options = {"event": "status", "event_value": "relapse", "intervals": False} | QUICK
    study = sw.analyze(frame, "days", **options)
    found = study.to_dict()
    assert (study.selected, found["competing"]["death"]["selected"][0]) == (["a"], "b")
    predicted = study.predict(frame, times=[100, 400])
    (curve,) = found["survival_curves"]
    for time in (100, 400):
        risk, free = aalen_johansen(frame, time)
        assert predicted[f"incidence_{time}"].mean() == pytest.approx(risk, abs=0.02)
        assert predicted[f"survival_{time}"].mean() == pytest.approx(free, abs=0.02)
        assert curve["incidence"][curve["times"].index(time)] == pytest.approx(risk)
    loaded = saved(study, tmp_path).predict_survival(frame, [400])
    np.testing.assert_array_equal(loaded[:, 0], predicted["survival_400"])
    plain = sw.analyze(frame, "days", censored=["censored", "death"], **options)
    assert list(plain.predict(frame, times=400)) == ["prediction", "survival_400"]


@pytest.mark.parametrize("spelling", ["%Y-%m-%d", "%d/%m/%Y"])
def test_follow_up_as_two_dates_is_their_difference(spelling):
    frame = followed(100).assign(status=lambda rows: (rows.status != "censored").astype(int))
    first = pd.Timestamp("2015-01-01") + pd.to_timedelta(np.arange(100) * 37 % 900, "D")
    last = first + pd.to_timedelta(frame.days.to_numpy(), "D")
    dated = frame.assign(diagnosed=first.strftime(spelling), days=last.strftime(spelling))
    options = {"event": "status", "intervals": False} | QUICK
    study = sw.analyze(dated, "days", start="diagnosed", **options)
    plain = sw.analyze(frame, "days", **options)
    assert study.to_dict()["coefficients"] == plain.to_dict()["coefficients"] != {}
    assert study.score(dated) == plain.score(frame)


@pytest.mark.parametrize(
    ("yes", "no", "given"), [("case", "control", ()), ("AD", "healthy", ()), ("a", "b", "A")]
)
def test_the_case_is_the_class_that_is_modelled(yes, no, given):
    frame, rng = columns(100)
    frame["y"] = np.where(2 * frame.a + rng.logistic(size=100) > 0, yes, no)
    study = sw.analyze(frame, "y", event_value=given, **QUICK)
    assert study.to_dict()["classes"] == [no, yes]
    assert study.table.odds_ratio["a"] > 2
    assert study.predict(frame)[f"probability_{yes}"].corr(frame.a) > 0.9


def test_rows_without_exposure_are_left_out():
    frame, rng = columns(100)
    frame["years"] = rng.uniform(1, 3, 100) * (np.arange(100) > 4)
    frame["claims"] = rng.poisson(frame.years * np.exp(frame.a))
    study = sw.analyze(frame, "claims", exposure="years", intervals=False, **QUICK)
    assert has_note(study, "Left out 5 rows with no 'years'")
    assert study.to_dict()["n_rows"] == 95
    assert study.predict(frame).prediction[:5].tolist() == [0] * 5
    with pytest.warns(UserWarning, match="5 rows without exposure"):
        assert study.score(frame) == study.score(frame[5:])


DATES = {"first": "2020-03-01", "last": ["2020-02-01"] + ["2021-01-13"] * 29, "dead": 1}


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (graded(30)[0], {"target": "y", "order": GRADES[:3]}, "has 'top', which order= lacks"),
        (graded(30)[0], {"target": "y", "order": [*GRADES, "low"]}, "'low' twice"),
        (graded(30)[0], {"target": "y", "task": "ordinal"}, "whose order is not known"),
        (graded(30)[0], {"target": "y", "strata": "a"}, "two classes"),
        (
            screened(30).assign(tested=3),
            {"target": "ill", "trials": "tested"},
            "On row .*'tested' is 3",
        ),
        (screened(30).assign(tested=-1), {"target": "ill", "trials": "tested"}, "is -1 on row 1"),
        (screened(30), {"target": "ill", "task": "proportion"}, "a share lies between 0 and 1"),
        (screened(30), {"target": "ill", "trials": "tested", "weights": "a"}, "leave out weights"),
        (matched(15).assign(s=range(30)), {"target": "case", "strata": "s"}, "has both '0', '1'"),
        (matched(15), {"target": "case", "event_value": "ill"}, "one of the two classes"),
        (matched(15).assign(t=0), {"target": "case", "exposure": "t"}, "needs it above 0"),
        (
            followed(30),
            {"target": "days", "event": "status", "event_value": "death", "censored": "lost"},
            "'lost' is not among",
        ),
        (
            columns(30)[0].assign(**DATES),
            {"target": "last", "start": "first", "event": "dead"},
            "On row 1, 'last' is 2020-02-01, before 'first'",
        ),
        (columns(30)[0].assign(**DATES), {"target": "last", "event": "dead"}, "first as start="),
    ],
)
def test_bad_input_is_named(frame, options, message):
    with pytest.raises(ValueError, match=message):
        sw.analyze(frame, **options)
