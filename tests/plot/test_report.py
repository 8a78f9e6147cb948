import json
import os
import re
import shutil
from base64 import b64decode
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from selenium import webdriver
from selenium.webdriver import Keys
from selenium.webdriver.support.select import Select

import sparsewise as sw
from sparsewise._text import visible
from sparsewise.analysis.verdict import Choice
from sparsewise.cli import main
from sparsewise.plot.frequencies import Stability
from sparsewise.plot.inputs import Weights
from sparsewise.plot.tuning import Tuning
from sparsewise.report import slider
from sparsewise.report.listing import Listing
from sparsewise.report.page import Fit, render

MARKUP = "</script><b>bold</b> & {{ 1 + 1 }}"
FLAGS = ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-sync"]
FLAGS += ["disable-background-networking", "disable-component-update", "disable-dev-shm-usage"]
FLAGS += ["no-proxy-server", "host-resolver-rules=MAP * ~NOTFOUND"]  # the browser stays offline
READ_MODEL = """
return [...document.querySelectorAll("#model tbody tr")].map(
    (row) => [0, 2, 3].map((k) => row.cells[k].textContent))
"""
DRAG = """
const slider = document.getElementById("slider");
slider.value = arguments[0];
slider.dispatchEvent(new Event("input"));
"""


def page(model, table, responses=(MARKUP,), stability=None, paths=None, units=1.0):
    choice, names, responses = Choice.of(model), list(table), list(responses)
    if stability is not None:
        frequencies = Weights(np.atleast_2d(stability.frequencies_), responses, names)
        stability = Stability(frequencies, stability.threshold, stability.false_selections_)
    fit = Fit(
        choice.coef,
        responses,
        names,
        table.std(ddof=0).to_numpy(),
        hasattr(model, "classes_"),
        Tuning(choice.results, choice.index),
        choice.paths or list(paths.values()),
        bool(choice.paths),
        units,
        stability,
    )
    return render(
        warnings=[],
        title=MARKUP,
        findings=[MARKUP],
        caveats=[MARKUP],
        listings=[Listing(MARKUP, ["variable", MARKUP], [[name, "1.5"] for name in table] * 2)],
        notes=[MARKUP],
        fit=fit,
    )


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    program, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (program and driver):
        pytest.skip("needs chromium and chromedriver on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = program
    as_root = hasattr(os, "geteuid") and os.geteuid() == 0
    profile = f"user-data-dir={tmp_path_factory.mktemp('profile')}"
    for flag in [*FLAGS, profile, *["no-sandbox"] * as_root]:
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        yield browser


class Reader:
    def __init__(self, browser, file):
        self.browser, self.file, self.run = browser, file, browser.execute_script

    def open(self, html):
        self.file.write_text(html, "utf-8")
        self.browser.get(self.file.as_uri())

    def __getitem__(self, name):
        return self.browser.find_element("id", name)

    @property
    def alpha(self):
        return float(self["alpha"].get_property("value"))

    @property
    def intercept(self):
        return float(self["summary"].text.split()[-1][:-1])

    def assert_shows(self, coef, table):
        shown = {
            name: (float(effect), float(value)) for name, effect, value in self.run(READ_MODEL)
        }
        values = np.array([shown.pop(visible(name), (0, 0)) for name in table]).T
        expected = [coef * table.std(ddof=0), coef]
        np.testing.assert_allclose(values, expected, rtol=6e-4, atol=1e-7)
        assert not shown


@pytest.fixture
def reader(chromium, tmp_path):
    yield Reader(chromium, tmp_path / "report.html")
    assert chromium.get_log("browser") == []


@pytest.fixture(scope="module")
def lasso_page(lasso, table):
    return page(lasso, table)


@pytest.fixture(scope="module")
def markers_page(markers, selector, table, codes):
    labels = [MARKUP, "$x$", "_c"]
    paths = {label: sw.l1_path(table, codes == k) for k, label in enumerate(labels)}
    return page(markers, table, labels, stability=selector, paths=paths, units=[1, 50, 1]), paths


def test_the_slider_shows_the_exact_model_anywhere_and_returns(reader, lasso_page, lasso, table):
    reader.open(lasso_page)
    reader.assert_shows(lasso.coef_, table)
    seen = []
    for position in (0, 0.13, 0.4, 0.77, 1):
        reader.run(DRAG, position)
        coef, intercept = lasso.path_.at(max(reader.alpha, lasso.path_.alphas[-1]))
        reader.assert_shows(coef, table)
        assert reader.intercept == pytest.approx(intercept, rel=6e-4)
        seen.append(reader.alpha)
    assert seen[::4] == pytest.approx(lasso.path_.alphas[[0, -1]])
    assert not np.isclose(seen[2], lasso.path_.alphas).any()
    reader["reset"].click()
    assert reader.alpha == pytest.approx(lasso.alpha_)
    assert reader["summary"].text.startswith("The chosen model.")
    assert "exact" in reader["precision"].text


def test_the_keyboard_moves_the_slider_and_types_an_alpha(reader, lasso_page, lasso, table):
    reader.open(lasso_page)
    reader["slider"].send_keys(Keys.ARROW_RIGHT)
    assert reader.alpha < 0.99 * lasso.alpha_
    reader["slider"].send_keys(Keys.HOME)
    reader["next"].send_keys(Keys.ENTER, Keys.ENTER)
    assert reader.alpha == pytest.approx(lasso.path_.alphas[2])
    reader["alpha"].send_keys(Keys.CONTROL, "a", Keys.NULL, "1.234", Keys.ENTER)
    reader.assert_shows(lasso.path_.at(1.234)[0], table)


def test_the_slider_reaches_the_middle_of_a_jump_at_fixed_alpha(reader, table, response):
    model = sw.L1RegressorCV(loss="absolute", standardize=True, cv=2).fit(table, response)
    reader.open(page(model, table))
    reader.assert_shows(model.coef_, table)
    first = np.flatnonzero(np.diff(model.path_.l1_norms))[0]
    assert model.path_.alphas[first] == model.path_.alphas[first + 1] == model.path_.alphas[0]
    reader["slider"].send_keys(Keys.HOME)
    reader["next"].send_keys(Keys.ENTER * int(first + 1))
    reader.run(DRAG, float(reader["slider"].get_property("value")) * (first + 0.5) / (first + 1))
    reader.assert_shows(model.path_.coefs[[first + 1]].toarray()[0] / 2, table)


def test_a_grid_is_called_a_grid(reader, table, codes):
    model = sw.L1ClassifierCV(standardize=True, cv=2, max_features=6).fit(table, codes == 0)
    reader.open(page(model, table))
    reader.assert_shows(model.coef_[0], table)
    assert "grid" in reader["precision"].text
    reader.run(DRAG, 0.3333)
    assert "approximate" in reader["precision"].text


def test_each_class_has_its_own_path(reader, table, codes):
    model = sw.L1ClassifierCV(loss="squared_hinge", standardize=True, cv=2, max_features=6)
    reader.open(page(model.fit(table, codes), table, "abc"))
    Select(reader["response"]).select_by_visible_text("c")
    reader.assert_shows(model.coef_[2], table)
    assert "separate lassos" not in reader["explore"].text


def test_separate_lassos_open_at_the_size_of_the_model_and_keep_their_units(
    reader, markers_page, markers, table
):
    html, paths = markers_page
    reader.open(html)
    Select(reader["response"]).select_by_visible_text("$x$")
    assert len(reader.run(READ_MODEL)) == markers.support_[1].sum()
    reader.run(DRAG, 0.5)
    coef, intercept = paths["$x$"].at(reader.alpha)
    reader.assert_shows(50 * coef, table)
    assert reader.intercept == pytest.approx(50 * intercept, rel=6e-4)
    assert "not the model itself" in reader["explore"].text


def test_names_stay_text_and_everything_fits_a_phone(reader, markers_page):
    phone = {"width": 360, "height": 700, "deviceScaleFactor": 1, "mobile": True}
    reader.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
    reader.open(markers_page[0])
    width = reader.run("return document.documentElement.scrollWidth")
    reader.browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
    assert width == 360
    assert reader.browser.title == MARKUP
    assert reader.run("return document.body.innerText").count(MARKUP) >= 6
    assert reader.run("return [document.querySelector('b'), document.scripts.length]") == [None, 2]
    assert reader.run("return performance.getEntriesByType('resource')") == []
    loaded = reader.run("return [...document.images].map((i) => i.naturalWidth > 0 && !!i.alt)")
    assert loaded == [True] * 5


def test_pictures_hold_names_as_text_and_nothing_is_external(lasso_page):
    addresses = re.findall(r'(?:src|href)="([^"]*)"', lasso_page)
    assert all(address.startswith(("data:", "#")) for address in addresses)
    picture = ElementTree.fromstring(b64decode(addresses[-1].partition(",")[2]))
    assert {r"$\oops$", "</script><b>", "遺伝子", "_first"} < set(picture.itertext())


def test_a_path_beyond_the_budget_is_thinned_and_says_where(reader, table, response, monkeypatch):
    monkeypatch.setattr(slider, "BUDGET", 600)
    model = sw.L1RegressorCV(loss="huber", standardize=True, cv=2).fit(table, response)
    reader.open(page(model, table))
    reader.assert_shows(model.coef_, table)
    kinds = set()
    for position in np.linspace(0.01, 0.99, 12):
        reader.run(DRAG, position)
        kinds.add(approximate := reader["precision"].text.startswith("Approximate"))
        if not approximate:
            reader.assert_shows(model.path_.at(reader.alpha)[0], table)
    assert kinds == {True, False}


def test_a_long_path_stays_within_its_budget():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 300))
    path = sw.l1_path(X, X[:, 0] + rng.normal(size=1500), "huber", alpha_min_ratio=0)
    packed = slider.pack(
        path, 0.01, list(map(str, range(300))), X.std(axis=0), 1.0, path.coefs.nnz // 5
    )
    assert len(packed["values"]) < 16 / 3 * path.coefs.nnz / 5
    assert packed["alphas"][packed["start"]] == 0.01
    assert packed["alphas"][-1] == path.alphas[-1]


def test_the_command_writes_a_page_that_agrees_with_its_json(reader, tmp_path, capsys):
    X = np.random.default_rng(0).normal(size=(80, 7))
    frame = pd.DataFrame(X[:, :5], columns=[MARKUP, *"bcde"])
    frame.assign(u=X[:, 1] + X[:, 5] / 2, v=1000 * (X[:, 6] / 2 - X[:, 0])).to_csv(
        file := tmp_path / "table.csv", index=False
    )
    flags = ["--target", "u", "--target", "v", "--stability", "--json"]
    main(["fit", str(file), *flags, "--report", str(reader.file)])
    coefficient = json.loads(capsys.readouterr().out)["coefficients"]["v"][MARKUP]
    reader.browser.get(reader.file.as_uri())
    assert f"Higher v goes with lower {MARKUP}" in reader["findings"].text
    assert f"{MARKUP} {coefficient:+.4g}" in reader["variables"].text
    assert "Blue bars reach" in reader["picture-stability"].text
    Select(reader["response"]).select_by_visible_text("v")
    reader["slider"].send_keys(Keys.END)
    name, _, value = reader.run(READ_MODEL)[0]
    assert (name, float(value)) == (MARKUP, pytest.approx(-1000, rel=0.2))


def test_a_column_that_is_kept_on_request_is_not_passed_off_as_a_finding(tmp_path, table, response):
    table.iloc[:, 6:].assign(y=response).to_csv(file := tmp_path / "table.csv", index=False)
    main(["fit", str(file), "--target", "y", "--keep", "g9", "--report", str(tmp_path / "r.html")])
    assert re.search("asked to keep .*g9.* no evidence", (tmp_path / "r.html").read_text("utf-8"))


def test_a_model_that_selects_nothing_has_a_page(reader, table):
    reader.open(page(sw.L1RegressorCV().fit(table, np.ones(60)), table))
    reader.run(DRAG, 0.5)
    assert "No variables" in reader["summary"].text
    assert "none of them proved useful" in reader["picture-path"].text
