"""What the page and the terminal say, and the record of how a result was made."""

import json
import re
import shlex
from datetime import date

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_diabetes

import sparsewise as sw
from sparsewise import _numbers as numbers
from sparsewise.cli import main
from sparsewise.report.account import account_of
from sparsewise.report.score_tables import key_score
from tests.report.cases import HOUSES, SHARES


def said(study):
    return " ".join(str(study).split())


def rows(study):
    listing = account_of(study._findings).listings[0]
    return pd.DataFrame(listing.rows, columns=listing.header, dtype=object).set_index("variable")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (numbers.signed(72_513.2), "+72,500"),
        (numbers.signed(-0.09996), "-0.100"),
        (numbers.signed(999.6), "+1,000"),
        (numbers.signed(3.2e-9), "+3.20e-9"),
        (numbers.signed(np.nan), ""),
        (numbers.brief(1200.0), "1,200"),
        (numbers.brief(0.25), "0.25"),
        (numbers.ratio(np.log(1.00042)), "1.00042"),
        (numbers.ratio(np.log(0.5)), "0.500"),
        (numbers.probability(3e-12), "<0.0001"),
    ],
)
def test_numbers_are_written_out(text, expected):
    assert text == expected


def test_variables_and_terms_are_counted_apart_and_levels_have_their_rows(plain_prices):
    prices = plain_prices
    table = rows(prices).drop("(intercept)")
    assert len(table) > len(prices.selected)
    assert f"{len(prices.selected)} of 6 variables selected, as {len(table)} terms." in said(prices)
    for term, size in table.rows.items():
        column, _, level = term.partition("=")
        assert size == (str((HOUSES[column] == level).sum()) if level else "")


def test_stable_terms_are_named_and_marked_and_a_kept_one_has_no_stability(plain_prices):
    table = rows(plain_prices)
    named = re.search(r"75% or more: (.*?)\. ", said(plain_prices))[1]
    assert set(re.split(", | and ", named)) == set(table.index[table.note == "stable"]) >= {"area"}
    kept = table[table.index.str.startswith("agent")]
    assert (set(kept.stability), set(kept.note)) == ({""}, {"kept"})
    assert plain_prices.table.query("column == 'agent'").stability.eq(1).all()
    assert re.search("asked to keep 'agent'.* no evidence", said(plain_prices))


def test_beside_a_pruned_model_the_real_effects_are_stable_and_noise_is_not(prices):
    stable = prices.to_dict()["stability"]["selected"]
    assert set(stable) - {"agent"} == {"area", "age", "garden", "district"}
    assert rows(prices).note["area"] == "stable, confirmed"


def test_the_finding_names_the_level_that_goes_with_the_outcome():
    frame = HOUSES[["garden", "noise"]].assign(sold=1 * (HOUSES.noise > (HOUSES.garden == "yes")))
    study = sw.analyze(frame.drop(columns="noise"), "sold", folds=2)
    assert said(study).startswith("A higher chance of sold = 1 goes with garden = no. ")


def test_with_intervals_the_finding_and_the_marks_follow_the_table():
    frame = HOUSES[["district", "price"]]
    study = sw.analyze(frame, "price", reference="district=harbour", intervals=True, folds=2)
    assert said(study).startswith("Higher price goes with district = hills (rather than harbour). ")
    table, sizes = rows(study), HOUSES.district.value_counts()
    assert table.rows["district=hills vs harbour"] == f"{sizes.hills} vs {sizes.harbour}"
    assert table.note["district"] == "confirmed"
    assert table.p["district=hills vs harbour"].value < 0.001
    assert table.p["district=centre vs harbour"].value > 0.05


def test_a_confirmed_variable_without_a_finite_estimate_is_still_the_finding():
    frame = HOUSES[["garden", "noise"]].head(60).assign(green=HOUSES.garden == "no")
    study = sw.analyze(frame, "green", use="garden", intervals=True, folds=2)
    assert rows(study).note.iloc[0] == "confirmed, no interval"
    assert "green = True goes with garden = no. " in said(study)


def test_a_ratio_is_for_a_step_that_the_data_can_take(small_units):
    own = small_units.to_dict()["coefficients"]["share"]
    assert rows(small_units)["odds ratio"]["share (per 0.001)"].value == pytest.approx(
        np.exp(own / 1000)
    )
    study = sw.analyze(SHARES, "dear", intervals=True, holdout=False, folds=3)
    shown = rows(study).loc[
        "share (per 0.001)", ["odds ratio", "lower 95%", "upper 95%", "in model"]
    ]
    expected = study.table.loc["share", ["estimate", "low", "high", "shrunk_coefficient"]] / 1000
    np.testing.assert_allclose([cell.value for cell in shown], np.exp(expected.astype(float)))
    assert "age" in rows(study).index


def test_a_table_with_more_variables_than_were_selected_says_why():
    frame = load_diabetes(as_frame=True).frame[:350]
    study = sw.analyze(frame, "target", intervals=True, holdout=False)
    assert len(study.selected) < len(study.table)
    notes = rows(study).note.drop("(intercept)")
    names = notes.index[notes != "adjusted for"].str.replace("=.*", "", regex=True)
    assert set(names) == set(study.selected)


def test_other_kinds_of_model_are_named_and_explained():
    frame = HOUSES[["area", "age", "price"]].head(90)
    amounts = sw.analyze(frame, "price", loss="gamma", folds=2)
    assert "the variance divided by the mean to the power 2." in said(amounts)
    counts = sw.analyze(frame.assign(price=frame.price // 1e4), "price", loss="poisson", folds=2)
    assert said(counts).startswith("A higher rate of price goes")
    bands = frame.assign(price=pd.qcut(frame.price, 3, list("abc")))
    classes = sw.analyze(bands, "price", keep="age", task="classification", folds=2)
    assert "(lasso) multinomial regression" in classes.to_dict()["methods"]


def test_an_outlier_does_not_decide_the_leading_score(monkeypatch):
    monkeypatch.setattr("sparsewise.analysis.held_out.MOST_REPEATS", 1)
    frame = (
        HOUSES[["area", "price"]].head(60).assign(price=lambda f: f.price.mask(f.index == 3, 9e9))
    )
    study = sw.analyze(frame, "price", loss="huber", holdout=True, folds=2)
    errors = (study.held_out.prediction - frame.price).abs()
    assert key_score(study._findings).value.value == pytest.approx(errors.median(), rel=0.05)


def test_the_recorded_command_repeats_the_analysis(tmp_path, capsys):
    HOUSES.rename(columns={"age": "it's old"}).to_csv(file := tmp_path / "a b.csv", index=False)
    options = {"drop": pd.Index(["it's old"]), "reference": {"garden": "yes"}, "missing": -999}
    options |= {"fdr": 0.05, "holdout": False, "folds": np.int64(3), "group": "agent", "n_jobs": 1}
    before = date.today().isoformat()
    record = sw.analyze(file, "price", random_state=np.random.default_rng(1), **options).to_dict()
    made = record["provenance"]
    assert (made["data"], made["version"]) == (str(file), sw.__version__)
    assert before <= made.pop("date") <= date.today().isoformat()
    assert f"--seed {made['seed']}" in made["command"]
    assert main([*shlex.split(made["command"])[1:], "--json"]) == 0
    again = json.loads(capsys.readouterr().out)
    del again["provenance"]["date"]
    assert again == record
    for fact in ("3-fold cross-validation grouped by agent", "controlled at 0.05", "600 obs"):
        assert fact in record["methods"]
    assert "outer" not in record["methods"]


def test_a_frame_is_recorded_as_a_call(prices):
    made = prices.to_dict()["provenance"]
    options = "target='price', keep='agent', folds=3, stability=True, holdout=True"
    assert (made["data"], made["command"]) == (
        "a data frame",
        f"sparsewise.analyze(data, {options})",
    )
