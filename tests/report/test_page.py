"""The page in a browser: on a laptop, on a phone, on paper and on the clipboard."""

import io
import re
import shutil
import subprocess
from base64 import b64decode
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import sparsewise as sw
from sparsewise._text import visible
from sparsewise.inference.permutation_test import NullTest
from sparsewise.spelling import in_command
from tests.report.cases import AWKWARD, HOUSES, MARKUP, REWRITE

FEW = HOUSES.head(150)
TIMES = FEW.assign(price=FEW.price.rank(), sold=np.arange(150) % 4 > 0)
CAUSES = TIMES.assign(sold=np.array(["censored", "sold", "sold", "burnt"])[np.arange(150) % 4])
PAIRS = FEW.assign(pair=np.arange(150) // 2)
PAIRS["price"] = PAIRS.groupby("pair").price.rank() > 1
KINDS = {
    "two classes": (FEW.assign(price=FEW.price > 5e5), "price", {}),
    "several targets": (FEW, ["price", "age"], {"max_overlap": 1}),
    "counts": (FEW.assign(price=FEW.price // 5e4), "price", {"loss": "poisson"}),
    "survival": (TIMES, "price", {"event": "sold", "event_value": True, "intervals": True}),
    "competing": (CAUSES, "price", {"event": "sold", "event_value": "sold", "keep": "garden"}),
    "grades": (FEW.assign(price=pd.qcut(FEW.price, 4, list("abcd"))), "price", {}),
    "shares": (FEW.assign(price=FEW.price // 5e4, of=20 + FEW.age % 3), "price", {"trials": "of"}),
    "matched": (PAIRS, "price", {"strata": "pair"}),
    "panel": (
        FEW.assign(price=pd.qcut(FEW.price, 3, list("abc")).astype(str)),
        "price",
        {"panel": 2},
    ),
}
BOTTOM = "return document.querySelector(arguments[0]).getBoundingClientRect().bottom"
HIDDEN_WIDTH = """
const box = document.querySelector("#variables .scroll");
return box.scrollWidth - box.clientWidth;
"""
DOTS = """
return [...document.querySelectorAll("#variables td.interval")].map((cell) => {
    const [line, dot] = ["::before", "::after"].map((part) => getComputedStyle(cell, part));
    return [line.left, dot.left, line.width].map(parseFloat);
})
"""
TICKS = """
return [...document.querySelectorAll("#variables i")].map(
    (tick) => [Number(tick.dataset.tick), parseFloat(getComputedStyle(tick).left)])
"""


@pytest.fixture(scope="module")
def studies(prices, five_classes):
    found = {
        kind: sw.analyze(*given, folds=2, **{"terms": "linear"} if kind != "panel" else {}, **more)
        for kind, (*given, more) in KINDS.items()
    }
    return found | {"numbers": prices, "many classes": five_classes}


def coefficients(study):
    """By class and name, as the page spells them."""
    found = study.to_dict()["coefficients"]
    lists = found if "overlap" in study.to_dict() else {"": found}
    return {(k, visible(name)): value for k, own in lists.items() for name, value in own.items()}


@pytest.mark.parametrize("kind", ["numbers", "many classes", *KINDS])
def test_the_answer_is_on_the_first_screen_and_the_page_fits_a_phone(reader, studies, kind):
    reader.open(studies[kind])
    for part in ("#finding", "#score", "#variables tbody tr:nth-child(2) .plot"):
        assert reader.run(BOTTOM, part) < 657
    assert reader["#finding"].text in " ".join(str(studies[kind]).split())
    text = reader["main"].text
    assert not re.search(r"\de[+]\d|R\^2|null model|\bbends?\b|not being|minus|\bnan\b", text)
    assert studies[kind].to_dict()["provenance"]["command"] in text

    reader.open(studies[kind], 360, 700)
    assert reader.run("return document.documentElement.scrollWidth") == 360
    assert not reader.run(HIDDEN_WIDTH)
    images = reader.run("return [...document.images].map((i) => [i.src, i.width, i.alt])")
    assert images
    for address, width, alt in images:
        svg = b64decode(address.partition(",")[2]).decode()
        points = min(map(float, re.findall(r"font(?:-size)?: ([\d.]+)px", svg)))
        assert points * width / float(re.search(r'width="([\d.]+)pt', svg)[1]) >= 11
        assert alt


def test_the_first_screen_has_every_class_with_its_strongest_variables(reader, five_classes):
    reader.open(five_classes)
    assert reader.run(BOTTOM, "#overview") < 657
    lists = five_classes.selected.items()
    expected = [line for label, names in lists for line in (label, *names[:3])]
    assert reader["#overview > div"].text.splitlines() == expected


def test_on_a_phone_each_figure_has_its_label(reader, studies):
    reader.explore(studies["survival"], 360, 700)
    for _ in ("the chosen model", "another"):
        header = list(reader.table("variables"))[1:]
        labels = """return [...document.querySelector("#variables tbody tr").cells].slice(2).map(
            (cell) => getComputedStyle(cell, "::before").content)"""
        assert reader.run(labels) == [f'"{name} "' for name in header]
        assert not reader.run(HIDDEN_WIDTH)
        reader["#previous"].click()


def test_the_forest_draws_each_interval_on_its_axis(reader, studies):
    reader.open(study := studies["survival"])
    ratios, places = np.transpose(reader.run(TICKS))
    to_log = np.poly1d(np.polyfit(places, np.log(ratios), 1))
    left, dot, width = np.transpose(reader.run(DOTS))
    table = study.table.dropna(subset="estimate")  # a joint test has none
    steps = [
        TIMES[row.column].std(ddof=0) if pd.isna(row.level) else 1 for row in table.itertuples()
    ]
    expected = table[["low", "estimate", "high"]].to_numpy().T * steps
    np.testing.assert_allclose(to_log([left, dot, left + width]), expected, atol=0.01)
    saved = reader.download("variables")["hazard ratio"]
    np.testing.assert_allclose(saved, study.table.hazard_ratio)


@pytest.mark.parametrize("case", ["long_list", "five_classes"])
@pytest.mark.parametrize("slid", [False, True])
def test_every_row_of_the_chosen_model_is_printed(reader, request, case, slid):
    if not shutil.which("pdftotext"):
        pytest.skip("needs pdftotext on PATH")
    (reader.explore if slid else reader.open)(study := request.getfixturevalue(case))
    rows = reader.table("variables").query("variable.str.startswith('gene')")
    if slid:
        reader["#previous"].click()
    before = reader["main"].text
    text = subprocess.check_output(["pdftotext", "-layout", reader.print(), "-"], text=True)
    assert reader["main"].text == before
    assert "effect of one standard deviation" in text
    assert len(rows) == sum("gene" in name for _, name in coefficients(study)) > 30
    for row in rows.to_dict("records"):
        figures = (re.escape(row[name]) for name in ("variable", "coefficient", "per std. dev."))
        assert len(re.findall(r" +".join(figures), text)) == 1
    assert "Download" not in text
    assert "Seed" in text


@pytest.mark.parametrize("case", ["long_list", "five_classes"])
@pytest.mark.parametrize("name", ["variables", "other-model"])
def test_copy_and_download_give_the_whole_table_and_no_formula(reader, request, case, name):
    reader.open(study := request.getfixturevalue(case))
    if name == "other-model":
        reader.run(REWRITE)
    text, html = reader.copy("variables")
    pasted, saved = pd.read_csv(io.StringIO(text), sep="\t"), reader.download("variables", name)
    expected = {
        tuple(re.sub("^(?=[=-])", "'", part) for part in key): value
        for key, value in coefficients(study).items()
    }
    assert any(part.startswith("'=") for key in expected for part in key)
    for table, tolerance in ((pasted, 5e-3), (saved, 1e-6)):
        terms = table[table.variable != "(intercept)"]
        keys = zip(terms.get("class", [""] * len(terms)), terms.variable, strict=True)
        assert dict(zip(keys, terms.coefficient, strict=True)) == pytest.approx(
            expected, rel=tolerance, abs=0
        )
        assert len(table) == len(expected) + len(study.model.coef)
    assert html.count("<tr") == len(pasted) + 1
    assert not re.search("<td[^>]*>=|<b>", html)
    assert re.search("<td[^>]*mso-number-format[^>]*@[^>]*>gene", html)  # Excel's for text
    assert re.search(r"<td>-?\d", html)


def test_a_table_selected_by_hand_has_a_line_for_each_row(reader, long_list):
    reader.open(long_list)
    for script in ("", REWRITE):
        reader.run(script)
        select = "getSelection().selectAllChildren(arguments[0]); return getSelection().toString()"
        lines = reader.run(select, reader["#variables tbody"]).strip().splitlines()
        rows = reader.table("variables")
        assert [line.split("\t")[0] for line in lines] == rows.variable.tolist()
        assert all(value in line for value, line in zip(rows.coefficient, lines, strict=True))


@pytest.mark.parametrize("case", ["long_list", "five_classes"])
def test_names_stay_text_and_nothing_is_fetched(reader, request, case):
    reader.open(request.getfixturevalue(case), 360, 700)
    assert reader.run("return document.documentElement.scrollWidth") == 360
    assert not reader.run(HIDDEN_WIDTH)
    assert MARKUP in reader["#finding"].text
    assert reader.run("return [document.querySelector('b'), document.scripts.length]") == [None, 2]
    assert reader.run("return performance.getEntriesByType('resource')") == []


def test_pictures_hold_names_as_text_and_nothing_is_external(tmp_path):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 8)), columns=AWKWARD)
    frame = X.assign(u=X.iloc[:, :4].sum(axis=1), v=X.iloc[:, 4:].sum(axis=1))
    sw.analyze(frame, ["u", "v"], disjoint=True, folds=2, report=tmp_path / "page.html")
    addresses = re.findall(r'(?:src|href)="([^"]*)"', (tmp_path / "page.html").read_text("utf-8"))
    assert all(address.startswith(("data:", "#")) for address in addresses)
    first = next(address for address in addresses if address.startswith("data:image"))
    picture = ElementTree.fromstring(b64decode(first.partition(",")[2]))
    assert {r"$\oops$", "</script><b>", "遺伝子"} < set(picture.itertext())


def test_an_emptied_model_gives_the_true_reason_and_offers_no_other(reader, monkeypatch):
    monkeypatch.setattr(
        "sparsewise.analysis.fitting.permutation_p_value", lambda *_: NullTest(0.5, 999)
    )
    monkeypatch.setattr("sparsewise.analysis.verdict.BEYOND_DOUBT", np.inf)
    reader.open(sw.analyze(FEW, "price", folds=3))
    assert reader["#finding"].text.startswith("No variable could be told from chance")
    assert "shuffled" in (caption := reader["#picture-cross_validation"].text)
    assert "smallest within" not in caption
    assert reader.run("return document.querySelector('#explore, #variables')") is None


def test_an_empty_model_has_no_picture_of_predictions(reader):
    reader.open(study := sw.analyze(FEW[["noise", "age"]], "age", holdout=True, folds=2))
    assert not study.selected
    assert reader.run("return document.images.length") == 1


def test_a_flag_is_not_broken_across_lines(reader):
    study = sw.analyze(FEW.assign(price=FEW.price.mask(FEW.index == 3, 9e9)), "price", folds=2)
    with in_command():
        reader.open(study)
    assert reader[".flag"].text == "--use"
    assert "give the target as --use." in reader["main"].text
