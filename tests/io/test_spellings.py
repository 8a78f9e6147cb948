"""What a column's digits mean: amounts, codes, lists of answers, or numbers of rows."""

import numpy as np
import pandas as pd
import pytest

from sparsewise.tables.reading import files
from tests.io.tables import CLEAN, ROWS, assert_predicts, assert_same, csv, read, saved

EUROPEAN = str.maketrans(",.", ".,")
SHOWN = {
    "dollars": lambda v: f"${v:,}" if v >= 0 else f"(${-v:,})",
    "accounting": lambda v: f" $ {v:,.2f} " if v >= 0 else f" $ ({-v:,.2f})",
    "minus first": lambda v: f"{'-' * (v < 0)}£{abs(v):,}",
    "minus second": lambda v: f"US${v}",
    "euros": lambda v: f"{v:,.2f}\xa0€".translate(EUROPEAN),
    "francs": lambda v: f"CHF {v:,}".replace(",", "'"),
    "brackets": lambda v: f"{v:,}" if v >= 0 else f"({-v:,})",
    "percent": lambda v: f"{v} %",
    "percent in brackets": lambda v: f"{v}%" if v >= 0 else f"({-v}%)",
    "thousands": lambda v: f"{v:,}",
    "thin spaces": lambda v: f"{v:,}".replace(",", "\u2009"),
    "baht": lambda v: f"฿{v}",
    "pesos": lambda v: f"MXN {v}",
}


def with_column(values, **options):
    return csv(CLEAN.assign(z=np.resize(values, ROWS)), **options)


def assert_rows_alone_agree(tmp_path, table, text, rows=(0, 1, 2)):
    names, *lines = text.splitlines(keepends=True)
    for row in rows:
        assert_predicts(table, saved(tmp_path, names + lines[row]), [row])


@pytest.mark.parametrize("style", SHOWN)
@pytest.mark.parametrize("target", ["y", "pay"])
def test_amounts_as_a_spreadsheet_shows_them(tmp_path, style, target):
    text = csv(CLEAN.assign(pay=CLEAN.pay.map(SHOWN[style])))
    assert_same(table := read(saved(tmp_path, text), target), CLEAN, target)
    assert_rows_alone_agree(tmp_path, table, text, [0, CLEAN.pay.argmin()])


def test_an_accountants_dash_is_zero_and_a_gap_stays_one(tmp_path):
    table = read(saved(tmp_path, with_column(["$ -", "$5", "N/A", "$7.50"])))
    np.testing.assert_equal(table.X.z[:4].tolist(), [0, 5, np.nan, 7.5])


@pytest.mark.parametrize("odd", ["€7", "$7k", "($7", "free", "7%"])
def test_amounts_that_disagree_are_refused(tmp_path, odd):
    with pytest.raises(ValueError, match="'z' holds numbers, but has"):
        read(saved(tmp_path, with_column([*(f"${i}" for i in range(30)), odd])))


def test_amounts_in_thousands_are_refused_and_not_set_aside(tmp_path):
    with pytest.raises(ValueError, match="Move the unit"):
        read(saved(tmp_path, with_column([f"${i}.5K" for i in range(ROWS)])))


def test_digits_grouped_as_in_india(tmp_path):
    table = read(saved(tmp_path, with_column(["12,34,567", "1,23,45,678", "45,678", "912"])))
    assert table.X.z[:4].tolist() == [1234567, 12345678, 45678, 912]


def test_thousands_among_whole_numbers(tmp_path):
    frame = CLEAN.assign(dose=(100 * CLEAN.dose).round().astype(int), y=CLEAN.index % 7)
    shown = frame.assign(pay=frame.pay.map("{:,}".format))
    assert_same(table := read(saved(tmp_path, csv(shown))), frame)
    assert "to mark thousands. If not, give --decimal comma" in table.notes[0]
    assert read(tmp_path / "table.csv", decimal="comma").X.pay[0] == frame.pay[0] / 1000
    with pytest.raises(ValueError, match="decimals or thousands"):
        read(saved(tmp_path, csv(shown, sep="\t")))
    assert_same(read(saved(tmp_path, csv(shown.assign(pay="$" + shown.pay), sep=";"))), frame)


@pytest.mark.parametrize("separator", [",", "\t"])
def test_new_rows_take_their_decimal_mark_from_columns_that_the_model_does_not_use(
    tmp_path, separator
):
    frame = CLEAN.assign(dose=1 + CLEAN.pay.abs() / 1000)
    shown = frame.assign(dose=frame.dose.map("{:.3f}".format).str.replace(".", ","))
    text = csv(shown, sep=separator, decimal=",")
    table = read(saved(tmp_path, text))
    np.testing.assert_allclose(table.X.dose, frame.dose)
    assert_rows_alone_agree(tmp_path, table, text)


LABELS = {
    "postal codes": ["01002", "94305", "10027", "02139"],
    "one short code": ["94305"] * 30 + ["10027"] * 29 + ["02139"],
    "states": ["06", "36", "48"],
    "dialling codes": ["020", "0161", "01632"],
    "diagnoses": ["038.9", "410.71", "486"],
    "ticks": ["1,3", "2", "2,3", "1", "3", "1,2"],
    "two boxes": ["1", "2", "1,2"],
    "three ticks": ["1,3,5", "2", "4,5"],
    "ticks in any order": ["3,1", "2", "1,3", "2,1"],
    "spaced ticks": ["1, 3", "2", "2, 4"],
    "many boxes": ["1,10", "10", "2,12", "12", "1,2", *"3456789"],
}


@pytest.mark.parametrize("kind", LABELS)
@pytest.mark.parametrize("style", [{}, {"sep": ";", "decimal": ","}])
def test_digits_that_are_labels(tmp_path, monkeypatch, kind, style):
    text = with_column(LABELS[kind], **style)
    table = read(saved(tmp_path, text))
    assert table.X.z.tolist() == np.resize(LABELS[kind], ROWS).tolist()
    assert table.notes[0].startswith("Took 'z' as labels")
    monkeypatch.setattr(files, "START_BYTES", 300)
    pd.testing.assert_frame_equal(read(tmp_path / "table.csv").X, table.X)
    assert_rows_alone_agree(tmp_path, table, text, [0, 1, ROWS - 1])


def test_pairs_of_ticks_among_whole_numbers(tmp_path):
    frame = CLEAN[["pay"]].assign(y=CLEAN.index % 7, z=np.resize(["1,2", "1,3", "2,3"], ROWS))
    assert_same(read(saved(tmp_path, csv(frame))), frame)


@pytest.mark.parametrize("separator", [";", ","])
def test_short_columns_of_decimal_commas_are_not_taken_for_ticks(tmp_path, separator):
    rng = np.random.default_rng(0)
    numbers = rng.uniform(1, np.resize([3, 6, 10, 20], 200), (20, 200)).round(1)
    text = csv(pd.DataFrame(numbers), sep=separator, decimal=",", float_format="%g")
    np.testing.assert_array_equal(read(saved(tmp_path, text), "0").X, numbers[:, 1:])


def test_a_point_in_a_workbooks_text_may_mark_thousands_but_a_stored_one_never(tmp_path):
    frame = CLEAN.assign(stored=1.125 + CLEAN.index)
    shown = {
        name: frame[name].map(lambda v: f"{v:,}".translate(EUROPEAN)) for name in ("dose", "pay")
    }
    frame.assign(**shown).to_excel(tmp_path / "a.xlsx", index=False)
    assert_same(read(tmp_path / "a.xlsx"), frame)


@pytest.mark.parametrize("slip", ["New\xa0York", "New York.", "Ｎｅｗ York"])
def test_a_slip_in_typing_makes_no_new_level(tmp_path, slip):
    frame = CLEAN.replace({"north": "New York"})
    assert_same(table := read(saved(tmp_path, csv(frame).replace("New York", slip, 1))), frame)
    assert_predicts(table, tmp_path / "table.csv", slice(None))


def test_codes_are_found_after_a_spreadsheet_has_dropped_their_zeros(tmp_path):
    table = read(saved(tmp_path, with_column(LABELS["postal codes"])))
    assert_predicts(table, pd.read_csv(tmp_path / "table.csv"), slice(None))


def test_a_target_with_leading_zeros_stays_an_amount_with_a_note(tmp_path):
    table = read(saved(tmp_path, with_column([f"{i:03}" for i in range(40)])), "z")
    assert table.y[:3].tolist() == [0, 1, 2]
    assert "If they are labels, give --categorical" in table.notes[0]


@pytest.mark.parametrize(
    "values",
    [
        ["0", "0,5", "10", "100"],
        ["1", "1,5", "2", "2,5", "3", "4,5", "5"],
        ["1", "1,3", "1,7", "2", "2,3", "2,7", "3"],
        ["1,25", "1,5", "1,75", "2"],
        ["1,2", "2,1", "2,2", "1", "3,1"],
        ["05,25", "12,50", "07,75"],
        ["05", *map(str, range(ROWS - 1))],
    ],
)
def test_ordinary_numbers_stay_numbers(tmp_path, values):
    table = read(saved(tmp_path, with_column(values, sep=";", decimal=",")))
    assert table.X.z[: len(values)].tolist() == [float(v.replace(",", ".")) for v in values]
    assert table.notes == []


@pytest.mark.parametrize(
    ("values", "flags", "noted"),
    [
        (["None", "1", "2", "3"], {}, True),
        (["nil", "10", "20", "50.5"], {}, True),
        (["-", "$1", "$250"], {}, True),
        (["None", "0", "1", "2"], {}, False),
        (["None", "165", "180"], {}, False),
        (["NA", "1", "2", "3"], {}, False),
        (["None", "1", "2", "3"], {"missing": "none"}, False),
    ],
)
def test_a_word_that_may_mean_zero(tmp_path, monkeypatch, values, flags, noted):
    for start in (files.START_BYTES, 300):
        monkeypatch.setattr(files, "START_BYTES", start)
        table = read(saved(tmp_path, with_column(values)), **flags)
        assert np.isnan(table.X.z[0])
        assert (
            any(f"{values[0]!r} as missing, but it may mean zero" in n for n in table.notes)
            == noted
        )


@pytest.mark.parametrize("name", ["NO", "No", "index", "obs", "#"])
def test_a_doubtful_name_is_judged_by_its_values(name):
    rng = np.random.default_rng(0)
    for readings in (rng.choice(900, ROWS, replace=False), rng.integers(10, 45, ROWS)):
        table = read(CLEAN.assign(**{name: readings}))
        assert (name in table.names, table.notes) == (True, [])
    rows = np.arange(ROWS)
    for numbering in (rows, rng.permutation(ROWS), rows * 7, rows // 2):
        assert read(CLEAN.assign(**{name: numbering})).identifier == name
