"""What a reader of the page takes from it is true, and can be found."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sparsewise as sw
from tests.report.cases import HOUSES, PLAIN
from tests.report.test_page import BOTTOM, DOTS, TICKS
from tests.report.test_slider import DRAG

QUICK = {"folds": 2, "terms": "linear"}
FEW = HOUSES.head(200)
BROKEN_WORDS = """
const walker = document.createTreeWalker(document.querySelector("#variables tbody"), 4);
const broken = [], range = new Range();
while (walker.nextNode()) {
    for (const word of walker.currentNode.data.matchAll(/\\w+/g)) {
        range.setStart(walker.currentNode, word.index);
        range.setEnd(walker.currentNode, word.index + word[0].length);
        if (range.getClientRects().length > 1) broken.push(word[0]);
    }
}
return broken;
"""


@pytest.fixture(scope="module")
def claims():
    """Sex is coded 1 and 2, and the dose 0 and 10. Some rows have no count."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"sex": rng.integers(1, 3, 300), "dose": 10 * rng.integers(0, 2, 300)})
    frame = frame.assign(age=rng.normal(50, 9, 300), years=rng.uniform(2, 9, 300))
    rates = np.exp(-0.6 * frame.sex + 0.05 * frame.dose + 0.03 * frame.age)
    return frame.assign(claims=np.where(frame.index < 40, np.nan, rng.poisson(rates * frame.years)))


def test_a_column_of_two_values_is_a_contrast(reader, claims):
    reader.open(study := sw.analyze(claims, "claims", exposure="years", **QUICK))
    assert "sex = 1 (rather than 2)" in reader["#finding"].text
    table = reader.table("variables", exact=True).set_index("variable")
    assert table.loc["dose=10 vs 0", "rate ratio"] == pytest.approx(study.table.rate_ratio.dose**10)
    assert table.loc["sex=2 vs 1", "rows"] == (claims.dropna().sex == 2).sum()
    ratios, places = np.transpose(reader.run(TICKS))
    to_log = np.poly1d(np.polyfit(places, np.log(ratios), 1))
    for name in ("sex=2 vs 1", "dose=10 vs 0"):
        left, _, width = reader.run(DOTS)[table.index.get_loc(name)]
        ends = table.loc[name, ["lower 95%", "upper 95%"]].astype(float)
        np.testing.assert_allclose(np.exp(to_log([left, left + width])), ends, rtol=0.01)


@pytest.mark.parametrize("options", [{}, PLAIN], ids=["with intervals", "without"])
def test_a_rate_names_its_exposure_and_gives_ratios_throughout(reader, claims, options):
    reader.open(sw.analyze(claims, "claims", exposure="years", **QUICK, **options))
    assert reader["#variables h2"].text == "Effects on the rate of claims per years"
    assert "baseline rate per years" in reader["#variables"].text
    age = reader.table("variables", exact=True).set_index("variable").loc["age"]
    spread = claims.dropna().age.std(ddof=0)
    assert age["ratio per std. dev."] == pytest.approx(age["rate ratio"] ** spread)


def test_directions_and_colours_are_said_in_words(reader, prices):
    reader.open(prices)
    assert "Red goes with higher price, and ■ blue is the opposite" in reader["#colours"].text
    for phrase in ("higher area", "lower age", "garden = no", "district = hills"):
        assert phrase in reader["#directions"].text
    # Only the table's directions are red or blue here.
    for address in reader.run("return [...document.images].map((image) => image.src)"):
        svg = reader.run("return atob(arguments[0])", address.partition(",")[2])
        assert not re.search("#0072b2|#d55e00|#c4491c|#1670ab", svg)


def test_long_names_are_whole_and_quoted_and_break_only_between_words(reader):
    stem = "How satisfied were you with the communication about"
    codes = np.arange(150) % 5
    X = np.random.default_rng(0).normal(size=(150, 15)) + 2 * (np.arange(15) // 3 == codes[:, None])
    names = [f"{stem} item {j}" for j in range(14)] + ["immunohistochemically_determined"]
    frame = pd.DataFrame(X, columns=names).assign(kind=np.array(list("abcde"))[codes])
    reader.open(study := sw.analyze(frame, "kind", disjoint=True, folds=2, rule="min"))
    assert re.search(f'"{stem} item \\d+"', reader["#finding"].text)
    cut = """return [...document.querySelectorAll("#overview p > :first-child")].map(
        (name) => name.scrollWidth > name.clientWidth)"""
    assert set(reader.run(cut)) == {False}
    reader.open(study, 360, 700)
    assert names[-1] in reader["#variables"].text
    assert reader.run(BROKEN_WORDS) == []
    assert reader["#picture-supports .swipe"].is_displayed()
    assert not reader["#picture-cross_validation .swipe"].is_displayed()


def test_the_slider_says_when_it_skips_and_a_drag_lands_on_the_chosen_model(reader, long_list):
    reader.explore(long_list)
    reader.run(DRAG, 0)
    reader.run(DRAG, reader.run("return stops[models.chosen] + 0.003"))
    assert not reader["#variables h2"].text.startswith("Not")
    reader.explore(sw.analyze(FEW, "price", whole_columns=True, keep="age", **QUICK, **PLAIN))
    sizes, said = [], []
    reader.run("show(0)")
    for _ in range(4):
        sizes.append(reader.run("return termsAt(current).length"))
        said.append(reader["#skipped"].text)
        reader["#next"].click()
    assert max(np.diff(sizes)) > 1
    assert [bool(text) for text in said[1:]] == list(np.diff(sizes) > 1)


def test_a_panels_confusions_lead_the_page_with_their_counts(reader):
    codes = np.arange(240) % 4
    X = np.random.default_rng(0).normal(size=(240, 9)) + 4 * (
        np.arange(9) == codes[:, None].clip(1)
    )
    frame = pd.DataFrame(X).add_prefix("gene").assign(kind=np.array(list("abcd"))[codes])
    reader.open(study := sw.analyze(frame, "kind", panel=3, folds=3))
    assert "tell 2 of the 4 classes" in reader["#finding"].text
    wrong = ((frame.kind == "a") & (study.held_out.prediction == "b")).sum()
    assert f"a for b in {wrong} of 60 rows" in reader["#lead"].text
    assert reader.run(BOTTOM, "#lead") < 657
    assert wrong in reader.table("shapes-1", exact=True).rows.tolist()


def test_the_command_on_the_page_runs_in_a_shell_whatever_the_header(reader, tmp_path):
    frame = FEW[["area", "age", "price"]].rename(columns={"price": "it's\nsold", "age": "a\u202eb"})
    frame.to_csv(file := tmp_path / "houses.tsv", sep="\t", index=False)
    study = sw.analyze(file, "it's\nsold", keep="a\u202eb", separator="\t", holdout=False, **QUICK)
    reader.open(study)
    command = f"{sys.executable} -m {reader['#provenance code'].text} --json"
    again = json.loads(subprocess.check_output(["bash", "-c", command]))
    assert again["coefficients"] == study.to_dict()["coefficients"]


def test_a_copied_table_pastes_into_calc_as_names_and_numbers(reader, tmp_path):
    if not shutil.which("soffice"):
        pytest.skip("needs LibreOffice Calc and python3-uno")
    names = ["=1+1", "SEPT2", "007", "1-2", "TRUE", "1e5", "遺伝子", "<b>"]
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(99, 8)), columns=names)
    frame = X.assign(y=X @ np.geomspace(-9e3, -2e3, 8) + 99 * np.sin(X.index))
    reader.open(sw.analyze(frame, "y", **QUICK))
    script = Path(__file__).with_name("paste_into_calc.py")
    html = reader.copy("variables")[1].encode()
    pasted = json.loads(subprocess.check_output(["/usr/bin/python3", script, tmp_path], input=html))
    sheet = pd.DataFrame(pasted["cells"][1:], columns=pasted["cells"][0])
    assert not pasted["formulas"]
    assert set(sheet.variable) == {"'=1+1", *names[1:], "(intercept)"}
    shown = reader.table("variables", exact=True)
    assert sheet.estimate[:8].tolist() == pytest.approx(shown.estimate[:8].tolist(), rel=5e-3)
