"""One browser for all the report's tests. It opens only files that they wrote."""

import base64
import os
import shutil

import numpy as np
import pandas as pd
import pytest
from selenium import webdriver
from selenium.webdriver.support.wait import WebDriverWait

import sparsewise as sw
from tests.report.cases import AWKWARD, HOUSES, MARKUP, PLAIN, SHARES

FLAGS = ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-sync"]
FLAGS += ["disable-background-networking", "disable-component-update", "disable-dev-shm-usage"]
FLAGS += ["no-proxy-server", "host-resolver-rules=MAP * ~NOTFOUND"]  # the browser stays offline
READ_TABLE = """
return [...document.querySelector(`#${arguments[0]} table`).rows].map((row) =>
    [...row.cells].filter((cell) => !cell.matches(".plot")).map((cell) =>
        arguments[1] && cell.dataset.value ? Number(cell.dataset.value) : cell.textContent))
"""
PASTE = """
const [type, done] = arguments;
navigator.clipboard.read().then(([item]) => item.getType(type)).then((b) => b.text()).then(done);
"""


class Reader:
    def __init__(self, browser, folder):
        self.browser, self.folder, self.run = browser, folder, browser.execute_script
        self._pages = {}

    def open(self, study, width=1366, height=657):
        if study not in self._pages:
            self._pages[study] = self.folder / f"{len(self._pages)}.html"
            study.report(self._pages[study])
        screen = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": width < 500}
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        self.browser.get(self._pages[study].as_uri())

    def __getitem__(self, selector):
        return self.browser.find_element("css selector", selector)

    def explore(self, study, *screen):
        """Open the page, and then its slider."""
        self.open(study, *screen)
        self["#explore summary"].click()
        self._wait(lambda: self.run("return document.activeElement.id") == "slider")

    def table(self, name, exact=False):
        header, *rows = self.run(READ_TABLE, name, exact)
        return pd.DataFrame(rows, columns=header)

    def copy(self, name):
        """What then lies on the clipboard, as text and as HTML."""
        self[f"#{name} .copy"].click()
        self._wait(lambda: self[f"#{name} [role=status]"].text == "Copied.")
        return [self.browser.execute_async_script(PASTE, f"text/{k}") for k in ("plain", "html")]

    def download(self, name, saved_as=None):
        (file := self.folder / f"{saved_as or name}.csv").unlink(missing_ok=True)
        self[f"#{name} .download"].click()
        self._wait(lambda: file.exists() and file.stat().st_size)
        return pd.read_csv(file, encoding="utf-8-sig")

    def print(self):
        pdf = self.browser.execute_cdp_cmd("Page.printToPDF", {"paperWidth": 8.27})["data"]
        (file := self.folder / "page.pdf").write_bytes(base64.b64decode(pdf))
        return file

    def _wait(self, condition):
        WebDriverWait(self.browser, 300, 0.02).until(lambda _: condition())


@pytest.fixture(scope="session")
def chromium(tmp_path_factory):
    program, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (program and driver):
        pytest.skip("needs chromium and chromedriver on PATH")
    options, folder = webdriver.ChromeOptions(), tmp_path_factory.mktemp("pages")
    options.binary_location = program
    as_root = hasattr(os, "geteuid") and os.geteuid() == 0
    profile = f"user-data-dir={tmp_path_factory.mktemp('profile')}"
    for flag in [*FLAGS, profile, *["no-sandbox"] * as_root]:
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        downloads = {"behavior": "allow", "downloadPath": str(folder)}
        browser.execute_cdp_cmd("Browser.setDownloadBehavior", downloads)
        clipboard = ["clipboardReadWrite", "clipboardSanitizedWrite"]
        browser.execute_cdp_cmd("Browser.grantPermissions", {"permissions": clipboard})
        yield Reader(browser, folder)


@pytest.fixture
def reader(chromium):
    yield chromium
    assert chromium.browser.get_log("browser") == []


@pytest.fixture(scope="session")
def long_list():
    """Over 44 variables, whose units span twenty powers of ten."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 50))
    y = X[:, :44] @ (np.linspace(3, 1, 44) * rng.choice([-1, 1], 44)) + rng.normal(size=200)
    names = AWKWARD + [f"gene{j:02}" for j in range(len(AWKWARD), 50)]
    frame = pd.DataFrame(X * np.geomspace(1e-11, 1e9, 50), columns=names)
    return sw.analyze(frame.assign(**{MARKUP: y}), MARKUP, folds=3, **PLAIN)


@pytest.fixture(scope="session")
def five_classes():
    """Each has twelve variables."""
    codes = np.arange(150) % 5
    X = np.random.default_rng(0).normal(size=(150, 60)) + (np.arange(60) // 12 == codes[:, None])
    labels = np.array(["=A1", MARKUP, "c", "d", "e"])[codes]
    frame = pd.DataFrame(X, columns=[f"gene{j:02}" for j in range(60)]).assign(kind=labels)
    return sw.analyze(frame, "kind", disjoint=True, folds=2, rule="min")


@pytest.fixture(scope="session")
def prices():
    return sw.analyze(HOUSES, "price", keep="agent", stability=True, holdout=True, folds=3)


@pytest.fixture(scope="session")
def plain_prices():
    return sw.analyze(HOUSES, "price", keep="agent", stability=True, folds=3, **PLAIN)


@pytest.fixture(scope="session")
def small_units():
    """One more unit of `share` is hundreds of standard deviations."""
    return sw.analyze(SHARES, "dear", holdout=False, folds=3, **PLAIN)
