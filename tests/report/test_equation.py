"""A reader who has only the page can compute the model's predictions."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.interpolate import RegularGridInterpolator
from scipy.special import expit, softmax

import sparsewise as sw

rng = np.random.default_rng(0)
ROWS = pd.DataFrame({"year": rng.uniform(1990, 2020, 400), "body mass": rng.normal(size=400)})
ROWS["site"] = rng.choice(["north", "south", "east"], 400)
SIGNAL = (ROWS.year - 2005) / 9 - ROWS["body mass"] + (ROWS.site == "east")
NOISY = SIGNAL + rng.logistic(size=400)
YEARS = rng.uniform(1, 5, 400)
QUICK = {"folds": 2, "intervals": False}


def tables(reader):
    sheets = reader.browser.find_elements("css selector", "#equation .sheet")
    return {
        sheet.find_element("css selector", "h3").text: reader.table(sheet.get_attribute("id"), True)
        for sheet in sheets
    }


def by_hand(reader, rows):
    """(rows, sums), from the page's text alone."""
    found, sums = tables(reader), []

    def value(factor):
        if factor in found:
            table, columns = found[factor], factor.partition("(")[2][:-1].split(", ")
            x, effect = table.iloc[:, 0].astype(float), table.iloc[:, 1:].to_numpy(float)
            if len(columns) == 1:
                return np.interp(rows[columns[0]], x, effect[:, 0])
            y = [float(name.rpartition(" = ")[2]) for name in table.columns[1:]]
            points = rows[columns].clip([min(x), min(y)], [max(x), max(y)], axis=1)
            return RegularGridInterpolator((x, y), effect)(points)
        if factor.startswith("log("):
            return np.log(value(factor[4:-1]))
        column, _, level = factor.strip("[]").partition("=")
        return rows[column] == level if level else rows[column]

    for text in reader.run("return [...document.querySelectorAll('.sum')].map((p) => p.innerText)"):
        constant, *parts = re.split(" (?=[+−])", text.replace("\xa0", " ").partition(" = ")[2])
        total = np.full(len(rows), float(constant))
        for part in parts:
            weight, _, factor = part[2:].rpartition(" × ")
            total += (1 if part[0] == "+" else -1) * float(weight or 1) * np.array(value(factor))
        sums.append(total)
    return np.column_stack(sums)


def test_curves_and_pairs(reader):
    frame = ROWS.assign(dose=np.cos(ROWS.index), y=NOISY / 3 + 2 * ROWS["body mass"].abs())
    frame["y"] += 2 * frame.dose * (frame.year - 2005) / 9
    study = sw.analyze(frame, "y", **QUICK)
    assert study.to_dict()["curves"]
    assert study.to_dict()["pairs"]
    reader.open(study)
    np.testing.assert_allclose(by_hand(reader, frame), study.predict(frame), atol=5e-3)
    gaps = tables(reader)["Missing and far values"].set_index("column")["if missing"]
    empty = frame.assign(**dict.fromkeys(gaps.index, np.nan))[:9]
    with pytest.warns(UserWarning, match="is missing in 9 rows"):
        expected = study.predict(empty)
    np.testing.assert_allclose(by_hand(reader, empty.fillna(gaps)), expected, atol=5e-3)


@pytest.mark.parametrize(
    ("y", "options", "words", "link"),
    [
        (NOISY > 0, {}, "chance of y = True is 1 / (1 + exp(-η))", expit),
        (rng.poisson(YEARS * np.exp(SIGNAL / 3)), {"exposure": "years"}, "is exp(η)", np.exp),
        (pd.qcut(NOISY, 3, list("bca")).astype(str), {}, "divided by the sum", softmax),
    ],
    ids=["two classes", "rates", "three classes"],
)
def test_each_link(reader, y, options, words, link):
    frame = ROWS.assign(y=y, years=YEARS)
    reader.open(study := sw.analyze(frame, "y", terms="linear", **QUICK, **options))
    assert words in reader["#equation"].text
    found = np.array([link(row) for row in by_hand(reader, frame)])
    expected = study.predict(frame).to_numpy()[:, -found.shape[1] :].astype(float)
    np.testing.assert_allclose(found, expected, rtol=5e-3)


def test_ordered_classes(reader):
    frame = ROWS.assign(y=pd.qcut(NOISY, 3, ["low", "fair", "high"]))
    reader.open(study := sw.analyze(frame, "y", terms="linear", **QUICK))
    threshold = float(re.search(r"θ is (\S+) for low", reader["#equation"].text)[1])
    lowest = expit(threshold - by_hand(reader, frame)[:, 0])
    np.testing.assert_allclose(lowest, study.predict(frame).probability_low, rtol=1e-2)


def test_survival(reader):
    days = np.random.default_rng(1).exponential(100 * np.exp(-SIGNAL / 2))
    frame = ROWS.assign(days=days, died=1 * (ROWS.index % 4 > 0))
    reader.open(study := sw.analyze(frame, "days", event="died", terms="linear", **QUICK))
    baseline = tables(reader)["The cumulative baseline hazard"]
    found = np.exp(-baseline.H.to_numpy() * np.exp(by_hand(reader, frame)))
    expected = study.model.predict_survival(frame, baseline.t)
    np.testing.assert_allclose(found, expected, atol=2e-3)
