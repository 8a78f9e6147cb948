"""Tables on which a plain analysis goes wrong without a word."""

import numpy as np
import pandas as pd
import pytest

import sparsewise as sw


def table(n=200, seed=0, noise=1.0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(n, 5)), columns=["dose", "age", "u", "v", "w"])
    return rng, frame.assign(y=frame.dose - 0.7 * frame.age + noise * rng.normal(size=n))


def kinds(analysis):
    return {w["kind"]: w["columns"] for w in analysis.to_dict()["warnings"]}


def test_an_ordinary_table_gets_no_warning():
    _, frame = table()
    assert not kinds(sw.analyze(frame, "y"))
    assert not kinds(sw.analyze(frame.assign(y=frame.y > 0), "y"))
    assert not kinds(sw.analyze(frame.sort_values("y"), "y"))


def test_a_skewed_target_is_fitted_on_its_logarithm_without_bias():
    _, frame = table(3000, noise=0.8)
    frame["y"] = 100 * np.exp(frame.y * 0.8)
    plain = sw.analyze(frame, "y", loss="squared")
    logged = sw.analyze(frame, "y", log_target=True, rule="min")
    assert str(plain).startswith("Warning: 'y' is skewed")
    assert "log_target=True" in plain.notes[0]
    assert not kinds(logged)
    assert logged.to_dict()["ratios"]["dose"] == pytest.approx(np.exp(0.8), 0.05)
    assert logged.predict(frame).prediction.mean() == pytest.approx(frame.y.mean(), 0.05)
    with pytest.raises(ValueError, match=r"is 0 on row 4.*tweedie"):
        sw.analyze(frame.assign(y=frame.y.mask(frame.index == 3, 0)), "y", log_target=True)


@pytest.mark.parametrize("slip", [1000, -40, 1e-3])
def test_a_mistyped_target_is_named_and_hides_nothing(tmp_path, slip):
    _, frame = table()
    frame["y"] = 170 + 5 * frame.y
    frame.loc[30, "y"] *= slip
    frame.to_csv(tmp_path / "table.csv", index=False)
    found = sw.analyze(tmp_path / "table.csv", "y", intervals=True)
    assert (kinds(found), found.selected[:2]) == ({"outlier": ["y"]}, ["dose", "age"])
    assert "on line 32" in found.notes[0]
    assert found.table.low["dose"] < 5 < found.table.high["dose"] < 7


@pytest.mark.parametrize("levels", [["main"], ["left", "right"]])
def test_a_level_of_two_rows_gets_no_coefficient(levels):
    _, frame = table(noise=0.5)
    frame["maker"] = ["tiny"] * 2 + list(np.resize(levels, 198))
    frame.loc[:1, "y"] += 4
    found = sw.analyze(frame, "y", rule="min")
    assert not [
        term for term in found.to_dict()["coefficients"] if "tiny" in term or "other" in term
    ]
    assert "maker" not in found.selected or len(levels) > 1
    assert np.isfinite(found.predict(frame).prediction).all()


def test_counts_give_the_expanded_tables_answer():
    _, frame = table(600)
    rows = (frame[["dose", "age", "y"]] > 0).astype(int).sort_values(["dose", "age", "y"])
    counted = rows.value_counts(sort=False).reset_index(name="n")
    found, expected = (
        sw.analyze(source, "y", intervals=True, holdout=True, **given)
        for source, given in ((counted, {"counts": "n"}), (rows, {}))
    )
    assert found.to_dict() | {"provenance": None} == expected.to_dict() | {"provenance": None}
    assert found.score(counted) == expected.score(rows)
    with pytest.raises(ValueError, match=r"no whole number .* on row 1"):
        sw.analyze(counted.assign(n=counted.n + 0.5), "y", counts="n")


def walks(seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(120, 6)).cumsum(axis=0), columns=[*"abcde", "y"])
    return rng, frame.assign(day=pd.date_range("2020-01-01", periods=120, freq="5D"))


def test_unrelated_series_get_a_warning_and_with_their_time_select_nothing():
    assert "time_order" in kinds(sw.analyze(walks(0)[1], "y"))
    assert "time_order" in kinds(sw.analyze(walks(0)[1].drop(columns="day"), "y"))
    assert (
        sum(bool(sw.analyze(walks(seed)[1], "y", time="day").selected) for seed in range(12)) <= 2
    )


@pytest.mark.parametrize("spelling", ["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y", "%d %b %Y"])
def test_related_series_are_found_in_any_order_and_spelling(spelling):
    rng, frame = walks(1)
    frame["y"] = 2 * frame.c + rng.normal(size=120)
    expected = sw.analyze(frame, "y", time="day")
    shuffled = frame.assign(day=frame.day.dt.strftime(spelling)).sample(frac=1, random_state=0)
    found = sw.analyze(shuffled, "y", time="day")
    assert found.selected[0] == "c"
    assert found.to_dict()["coefficients"] == expected.to_dict()["coefficients"]
    assert sorted(found.held_out.index) == list(range(40, 120))


def test_a_column_that_gives_the_target_away_is_named():
    rng, frame = table(300)
    died = frame.y > 0.5
    classes = frame.assign(y=died)
    leaks = {
        "cause": np.where(died & (rng.random(300) < 0.8), "heart", ""),
        "discharge_day": np.where(died, np.nan, rng.integers(1, 30, 300)),
        "fee": np.where(died, 0, rng.uniform(10, 90, 300)),
    }
    for name, values in leaks.items():
        assert kinds(sw.analyze(classes.assign(**{name: values}), "y"))["leakage"] == [name]
    assert kinds(sw.analyze(frame.assign(inches=(frame.y / 2.54).round(2)), "y")) == {
        "leakage": ["inches"]
    }
    ordered = classes.sort_values("y").assign(sequence=np.arange(300) + 5001)
    assert kinds(sw.analyze(ordered, "y"))["leakage"] == ["sequence"]


def test_a_row_number_is_set_aside_though_rows_are_missing():
    _, frame = table()
    frame = frame.assign(y=np.where(frame.y > 0, "yes", "no")).sort_values("y", ignore_index=True)
    frame.insert(0, "nr", np.arange(200))
    frame.loc[[20, 150], "y"] = ""
    assert sw.analyze(frame.drop(index=[7, 8]), "y").selected == ["dose", "age"]


def test_a_gap_that_tells_something_is_a_variable(tmp_path):
    rng, frame = table(300)
    measured = rng.random(300) < 0.4
    frame = frame.assign(
        lab=np.where(measured, rng.normal(size=300), np.nan), y=frame.y + 3 * measured
    )
    frame["u"] = frame.u.mask(frame.index < 12)
    found = sw.analyze(frame, "y", out=tmp_path / "model.npz", stability=True)
    assert next(iter(found.to_dict()["coefficients"])) == "lab=(missing)"
    assert found.table.confirmed[["lab", "lab=(missing)"]].tolist() == [False, True]
    assert found.to_dict()["gaps"] == {"u": 12, "lab": (~measured).sum()}
    assert f"'lab' ({(~measured).sum()}), 'u' (12)" in str(found)
    new = frame.iloc[[50, 50]].assign(lab=[0.0, np.nan])
    assert -np.diff(sw.load(tmp_path / "model.npz").predict(new)) == pytest.approx(3, abs=0.6)
    assert sw.analyze(frame, "y", complete_cases=True).to_dict()["n_rows"] == measured[12:].sum()


def test_a_selected_column_that_is_mostly_filled_gets_a_warning():
    _, frame = table(600)
    frame["dose"] = frame.dose.mask(frame.index % 5 < 3)
    assert kinds(sw.analyze(frame, "y")) == {"many_gaps": ["dose"]}


@pytest.mark.parametrize("arms", [[1.0, 2.0, np.nan], ["drug", "placebo", ""]])
def test_a_kept_column_is_never_filled(arms):
    frame = table(300)[1].assign(arm=np.resize(arms, 300))
    found = sw.analyze(frame, "y", keep="arm")
    assert found.to_dict()["n_rows"] == 200
    assert "never filled" in found.notes[0]


def test_separation_is_said_in_the_commands_terms():
    _, frame = table(300, noise=0.0)
    assert kinds(sw.analyze(frame.assign(y=frame.y > 0), "y"))["separation"][:2] == ["dose", "age"]
    _, frame = table(300)
    frame = frame.assign(y=frame.y > 0, arm=(frame.y > 0) & (frame.u > 1))
    assert kinds(sw.analyze(frame, "y", keep="arm")) == {"separation": ["arm"]}


def test_predict_notes_values_far_outside_the_training_range():
    _, frame = table()
    study = sw.analyze(frame, "y")
    study.predict(frame.assign(dose=frame.dose * 1.5, u=1e9))
    with pytest.warns(UserWarning, match="'dose' is far outside its training range in 1 row"):
        study.predict(frame.assign(dose=frame.dose.mask(frame.index == 4, 800)))


@pytest.mark.parametrize("seed", range(3))
def test_rates_of_very_uneven_weight_show_their_effect(seed):
    rng, frame = table(64, 5)
    people = np.exp(rng.uniform(1, 8, 64)).round()
    rates = rng.poisson(people * 0.15 * np.exp(0.12 * frame.dose)) / people
    found = sw.analyze(frame.assign(y=rates, n=people), "y", weights="n", random_state=seed)
    assert found.selected[0] == "dose"
    assert found.to_dict()["p_value"] < 0.01


def test_series_are_noticed_when_shuffled_stacked_or_made_classes():
    frame = walks(0)[1]
    stacked = pd.concat([walks(k)[1].assign(firm=f"f{k}") for k in range(3)]).sort_values("day")
    classes = frame.assign(y=frame.y > frame.y.median())
    for rows in (frame.sample(frac=1, random_state=0), stacked.reset_index(drop=True), classes):
        assert "time_order" in kinds(sw.analyze(rows, "y"))


def test_a_slip_is_named_under_a_log_link_and_among_several_targets():
    rng, frame = table()
    frame["y"] = rng.poisson(np.exp(1.5 + 0.4 * frame.dose))
    frame.loc[9, "y"] = 3000
    assert "3000 on row 10" in sw.analyze(frame, "y", loss="poisson").notes[0]
    assert kinds(sw.analyze(frame, ["u", "y"]))["outlier"] == ["y"]


def test_a_column_with_telling_gaps_lends_no_effect_to_its_neighbour():
    rng, frame = table()
    gaps = frame.y + rng.normal(size=200) > 0.5
    frame = frame.assign(u=frame.dose + 0.5 * frame.u, dose=frame.dose.mask(gaps))
    found = sw.analyze(frame, "y", intervals=True).to_dict()["inference"]
    assert "u" not in found["selected"]
    assert found["table"]["dose"]["low"] < 1 < found["table"]["dose"]["high"]


def test_a_kept_arm_has_its_interval_whatever_the_gaps():
    _, frame = table()
    frame["arm"] = np.resize(["drug", "placebo"], 200)
    treated = frame.arm == "drug"
    trial = frame.assign(dose=frame.dose.mask(treated), y=frame.y + 2 * treated)
    arm = sw.analyze(trial, "y", keep="arm", intervals=True).table.iloc[0]
    assert arm.low < -2 < arm.high  # the imputed doses do not take over the arm's effect
    X = frame.drop(columns="y")
    without, expected = X.assign(arm=X.arm.mask(X.index < 40)), sw.infer(X[40:], frame.y[40:]).table
    found = sw.infer(without, frame.y, keep="arm").table.dropna()
    np.testing.assert_allclose(found.p_value, expected.p_value)
