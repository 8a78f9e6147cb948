"""The files of SPSS, Stata and SAS."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from sparsewise.tables.reading import statistical
from sparsewise.tables.reading.cells import Reading
from sparsewise.tables.reading.options import as_reading
from tests.io.tables import CLEAN, ROWS, assert_predicts, assert_same, read, saved
from tests.io.test_formats import STORED, TRIAL

pyreadstat = pytest.importorskip("pyreadstat")

SITES = {1: "north", 2: "south", 3: "west"}
CODED = CLEAN.assign(
    site=CLEAN.site.map({label: code for code, label in SITES.items()}),
    mood=np.resize([1, 5, 2, 3, 4, 9], ROWS),
    loan=np.resize([1, 2], ROWS),
)
LABELS = {
    "site": SITES,
    "mood": {1: "Very low", 5: "Very high", 9: "Don't know"},
    "loan": {1: "Granted", 2: "Refused"},
}
MEANT = CLEAN.assign(mood=CODED.mood.replace(9, np.nan), loan=CODED.loan.map(LABELS["loan"]))


def written(folder, frame, suffix, labels=LABELS, **options):
    file = folder / f"survey.{suffix}"
    write = pyreadstat.write_dta if suffix == "dta" else pyreadstat.write_sav
    write(frame, str(file), variable_value_labels=labels, **options)
    return file


@pytest.mark.parametrize("suffix", ["sav", "dta"])
def test_labels_make_categories_only_where_every_value_has_one(tmp_path, suffix):
    table = read(file := written(tmp_path, CODED, suffix))
    assert_same(table, MEANT)
    assert_same(read(file, "loan"), MEANT, "loan")
    assert read(file, "site", {"amounts": True}).y.tolist() == CODED.site.tolist()
    assert read(file, roles={"weights": "loan"}).weights.tolist() == CODED.loan.tolist()
    as_levels = read(file, roles={"categorical": ["mood"]})
    assert as_levels.X.mood[:6].tolist() == ["Very low", "Very high", *"234", ""]
    for fitted in (table, as_levels):  # the first two moods both have labels, and the third none
        for count in (2, 3):
            assert_predicts(fitted, written(tmp_path, CODED[:count], suffix), slice(count))
    assert "In 'mood', took codes" in table.notes[0]


def test_declared_missing_codes_of_spss(tmp_path):
    frame = CLEAN.assign(age=np.resize([30, 999, 41, -2], ROWS), job=np.resize([*"abx"], ROWS))
    ranges = {"age": [999, {"lo": -9, "hi": -1}], "job": ["x"]}
    labels = {"age": {999: "withheld"}, "job": {"a": "clerk", "b": "cook"}}
    table = read(written(tmp_path, frame, "sav", labels, missing_ranges=ranges))
    np.testing.assert_equal(table.X.age[:4].tolist(), [30, np.nan, 41, np.nan])
    assert table.X.job[:3].tolist() == ["clerk", "cook", ""]


def test_extended_missing_codes_and_dates_of_stata(tmp_path):
    frame = CLEAN.assign(age=[30, "a", 41] * (ROWS // 3), seen=pd.date_range("2024", periods=ROWS))
    labels = {"age": {"a": "withheld"}}
    table = read(written(tmp_path, frame, "dta", labels, missing_user_values={"age": ["a"]}))
    np.testing.assert_equal(table.X.age[:3].tolist(), [30, np.nan, 41])
    assert table.set_aside == {"seen": "dates"}


def test_a_sas_catalog_is_found_beside_the_data(tmp_path):
    file = Path(shutil.copy(STORED / "trial.sas7bdat", tmp_path / "A.SAS7BDAT"))
    assert "no catalog" in read(file).notes[0]
    shutil.copy(STORED / "trial.sas7bcat", tmp_path / "Formats.sas7bcat")
    assert_same(table := read(file), TRIAL)
    assert table.notes == []


def test_a_catalog_that_sas_wrote(shared_file):
    table = read(shared_file("formats/hadley.sas7bdat"), "workshop")
    assert table.y[:2].tolist() == ["R", "SAS"]
    assert table.X.gender[2:5].tolist() == ["Female", "", "Male"]


def test_what_is_refused(tmp_path, monkeypatch):
    file = written(tmp_path, CODED, "sav")
    with pytest.raises(ValueError, match="takes no --transpose"):
        read(file, transpose=True)
    for suffix in statistical.READERS:
        with pytest.raises(ValueError, match="cannot be read"):
            read(saved(tmp_path, file.read_bytes()[:900], f"cut{suffix}"))
    monkeypatch.setattr(statistical, "find_spec", lambda name: None)
    with pytest.raises(ValueError, match=r"'\.\[stats\]'"):
        read(file)


def test_codes_that_share_a_label_or_have_a_blank_one_stay_apart(tmp_path):
    frame = CLEAN.assign(q=np.resize([1, 2, 3, 4], ROWS), job=np.resize([1, 2, 3], ROWS))
    labels = {"q": {1: "Never", 2: "..", 3: " ", 4: "Often"}, "job": {1: "Cook", 2: "Other"}}
    labels["job"][3] = "other"
    table = read(written(tmp_path, frame, "sav", labels))
    assert table.X.q[:4].tolist() == [1, 2, 3, 4]
    assert table.X.job[:3].tolist() == ["Cook", "Other (2)", "other (3)"]


@pytest.mark.parametrize(
    ("suffix", "form", "stored", "meant"),
    [
        ("sav", "TIME8", 49 * 3600, 49 / 24),
        ("sav", "DTIME11", 49 * 3600, 49 / 24),
        ("sav", "EDATE10", 13_630_723_200, "2014-09-22"),
        ("sav", "DATETIME20", 6.3e12, ""),
        ("dta", "%tdDD/NN/CCYY", 20_000, "2014-10-04"),
        ("dta", "%tm", 660, "2015-01-15"),
        ("dta", "%tcCCYY-NN-DD_HH:MM", 86_400_000 * 1.5, "1960-01-02 12:00:00"),
        ("dta", "%tcHH:MM", 43_200_000, 0.5),
        ("dta", "%ty", 2014, 2014),
        ("xpt", "DDMMYYP10.", 20_000, "2014-10-04"),
        ("xpt", "E8601DT19.", 86_400 * 1.5, "1960-01-02 12:00:00"),
        ("xpt", "HHMM5.", 49 * 3600, 49 / 24),
    ],
)
def test_the_declared_format_tells_dates_and_durations(tmp_path, suffix, form, stored, meant):
    file = tmp_path / f"t.{suffix}"
    write = getattr(pyreadstat, "write_xport" if suffix == "xpt" else f"write_{suffix}")
    write(pd.DataFrame({"t": [stored, np.nan], "y": 1.0}), str(file), variable_format={"t": form})
    cells = statistical.read_statistical(file, Reading())
    found, gap = cells.column(0)
    assert (type(meant)(found), gap) == (pytest.approx(meant), "")
    assert len(cells.notes) == (meant == "" or isinstance(meant, float))


def test_an_encoding_is_passed_on_in_the_readers_spelling(tmp_path):
    file = written(tmp_path, CLEAN.assign(site=np.resize(["@@@@", "b"], ROWS)), "sav", {})
    file.write_bytes(file.read_bytes().replace(b"@@@@", "서울".encode("euc-kr")))
    assert "서울" in statistical.read_statistical(file, as_reading(encoding="EUC-KR")).row(0)
