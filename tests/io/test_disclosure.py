"""What leaves the machine: a model file, the JSON and the page hold nothing of single people."""

import json
import re
import zipfile
from base64 import b64decode

import numpy as np
import pandas as pd
import pytest

import sparsewise as sw
from sparsewise.terms.curves import blurred_percentiles, knots_of

QUICK = {"holdout": False, "folds": 3, "terms": "linear"}
NUMBERS = [f"MRN{k:04}" for k in range(40)]


def table(count=200):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(count, 2)), columns=["a", "b"])
    return rng, frame.assign(y=frame.a + rng.normal(size=count))


def described(file):
    with zipfile.ZipFile(file) as archive:
        return archive.read("model.json").decode()


def named(text, names):
    return [name for name in names if name in text]


def test_no_note_names_one_of_many_levels():
    rng, frame = table()
    frame = frame.assign(code=np.repeat(NUMBERS, 5), a=np.repeat(rng.normal(size=40), 5))
    notes = " ".join(sw.infer(frame[["a", "code"]], frame.y, keep="a").notes)
    assert "'code'" in notes
    assert not named(notes, NUMBERS)


def test_no_file_names_the_levels_of_a_column_that_was_not_selected(tmp_path):
    rng, frame = table()
    frame = frame.assign(code=np.repeat(NUMBERS, 5), ward=rng.choice(["Ash", "Elm", "Oak"], 200))
    out, page = tmp_path / "m.npz", tmp_path / "r.html"
    study = sw.analyze(frame, "y", use="code", stability=True, out=out, report=page, **QUICK)
    assert study.selected == ["a"]
    html = page.read_text()
    pictures = [b64decode(each).decode() for each in re.findall(r"svg\+xml;base64,([^\"]+)", html)]
    assert "code (a level)" in html
    for text in (described(out), json.dumps(study.to_dict()), html, *pictures):
        assert not named(text, NUMBERS)
    assert not named(described(out), ["Ash", "Elm", "Oak"])
    assert sw.load(out).encoding.terms[0].fills[1] == 0
    np.testing.assert_allclose(sw.load(out).predict(frame), study.predict(frame).prediction)


@pytest.mark.parametrize("n_rare", [0, 8])
def test_a_selected_column_keeps_only_the_levels_that_predictions_need(tmp_path, n_rare):
    _, frame = table(400)
    towns, rare = [f"Town{k:02}" for k in range(20)], [f"Farm{k}" for k in range(n_rare)]
    frame["town"] = [*rare, *np.resize(towns, 400 - n_rare)]
    frame["y"] += 5 * (frame.town == "Town03")
    study = sw.analyze(frame, "y", out=(out := tmp_path / "m.npz"), **QUICK)
    assert named(described(out), towns + rare) == ["Town03"]
    new = frame.assign(town=frame.town.mask(frame.index == 399, "Elsewhere"))
    with pytest.warns(UserWarning, match="unseen category 'Elsewhere'"):
        expected = study.predict(new).prediction
    np.testing.assert_allclose(sw.load(out).predict(new), expected)


def test_pooled_levels_are_not_named_even_in_a_pair(tmp_path):
    rng, frame = table(400)
    farms = [f"Farm{k}" for k in range(12)]
    frame["site"] = [*farms, *rng.choice(["north", "south"], 388)]
    frame["y"] += 4 * frame.site.isin(farms) + 3 * frame.a * (frame.site == "north")
    study = sw.analyze(frame, "y", out=(out := tmp_path / "m.npz"), **QUICK | {"terms": "pairs"})
    assert study.to_dict()["pairs"]
    assert not named(described(out), farms)
    with pytest.warns(UserWarning, match="rare or unseen category 'Farm0'"):
        np.testing.assert_allclose(sw.load(out).predict(frame), study.predict(frame).prediction)


def test_a_model_without_variables_of_a_table_of_labels_is_saved(tmp_path):
    rng, frame = table()
    frame = frame[["y"]].assign(ward=rng.choice(["Ash", "Elm", "Oak"], 200))
    sw.analyze(frame, "y", out=(out := tmp_path / "m.npz"), **QUICK)
    np.testing.assert_allclose(sw.load(out).predict(frame), frame.y.mean())


def test_a_file_holds_only_the_words_that_the_model_uses(tmp_path):
    rng, frame = table()
    words = rng.choice(["fever", "cough", "rested", "walked"], (200, 2))
    frame["note"] = [" ".join(own) for own in words]
    frame.loc[:2, "note"] += " Jablonski"
    frame["y"] += 4 * frame.note.str.contains("fever")
    study = sw.analyze(frame, "y", text="note", out=(out := tmp_path / "m.npz"), **QUICK)
    assert named(described(out), ["fever", "jablonski"]) == ["fever"]
    np.testing.assert_allclose(sw.load(out).predict(frame), study.predict(frame).prediction)


def test_effects_of_single_people_are_saved_only_on_request(tmp_path):
    _, frame = table()
    frame["code"], out = np.repeat(NUMBERS, 5), tmp_path / "m.npz"
    frame["y"] += 9 * (frame.code == NUMBERS[7])
    with pytest.raises(ValueError, match=r"values of 'code'.*allow_personal=True"):
        sw.analyze(frame, "y", use="code", out=out, **QUICK)
    with pytest.raises(ValueError, match="allow_personal"):
        sw.save(sw.L1Regressor(0.1).fit(frame[["a", "code"]], frame.y), out)
    assert not out.exists()
    sw.analyze(frame, "y", use="code", out=out, allow_personal=True, **QUICK)
    assert named(described(out), NUMBERS) == [NUMBERS[7]]


def test_the_event_times_of_small_strata_are_saved_only_on_request(tmp_path):
    rng, frame = table()
    y, out = np.column_stack([rng.exponential(np.exp(-frame.a)), np.ones(200)]), tmp_path / "m.npz"
    sw.save(sw.L1Survival(0.01).fit(frame, y, strata=np.arange(200) // 10), out)
    families = sw.L1Survival(0.01).fit(frame, y, strata=np.arange(200) // 2)
    with pytest.raises(ValueError, match="events in 100 named strata of under 10 rows"):
        sw.save(families, out)
    sw.save(families, out, allow_personal=True)
    np.testing.assert_array_equal(sw.load(out).coef_, families.coef_)


def test_a_panel_does_not_describe_a_lone_cell(tmp_path):
    X = np.random.default_rng(0).poisson(2, (61, 12)).astype(float)
    cells = pd.DataFrame(X).add_prefix("g").assign(kind=["A"] * 30 + ["B"] * 30 + ["rare"])
    study = sw.analyze(cells, "kind", panel=6, holdout=False, report=tmp_path / "r.html")
    assert not re.search(r"\bnan\b", str(study), re.IGNORECASE)
    sw.save(study.panel, tmp_path / "p.npz")
    panel = sw.load(tmp_path / "p.npz")
    for figures in (panel.means_, panel.detection_):
        assert figures.isna().all(axis=1).tolist() == [False, False, True]


def test_knots_and_percentiles_are_no_ones_value():
    incomes = np.sort(np.random.default_rng(0).lognormal(10, 0.5, 101).round())
    for figures in (knots_of(incomes, [0.25, 0.5, 0.75]), blurred_percentiles(incomes)):
        assert not np.isin(figures, incomes).any()
    assert blurred_percentiles(incomes)[50] == pytest.approx(np.median(incomes), rel=0.03)
