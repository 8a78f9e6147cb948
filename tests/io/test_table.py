import bz2
import datetime
import gzip
import io
import lzma
import zipfile
from types import SimpleNamespace

import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy import sparse

from sparsewise import TableEncoder
from sparsewise._files import replacing
from sparsewise.analysis.pipeline import filling_note
from sparsewise.tables.preparation import read_table
from sparsewise.tables.reading.cells import Reading
from sparsewise.tables.table import Roles

ROWS = [["dose", "café", "weight", "y"]] + [
    [f"{i / 4 - 1}", ["north", "south", "west"][i % 3], str(900 + 37 * i), f"{i * i / 8}"]
    for i in range(14)
]


def text(rows=ROWS, separator=",", end="\n"):
    return "".join(separator.join(row) + end for row in rows)


def saved_by(write):
    file = io.BytesIO()
    write(file)
    return file.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    return saved_by(book.save)


def zipped(*contents):
    def write(file):
        with zipfile.ZipFile(file, "w") as archive:
            for number, content in enumerate(contents):
                archive.writestr(f"{number}.csv", content)

    return saved_by(write)


FRAME = pd.read_csv(io.StringIO(text()))
TYPED = [ROWS[0], *FRAME.to_numpy().tolist()]


def with_column(name, values):
    return text([[*row, cell] for row, cell in zip(ROWS, [name, *values], strict=True)])


def encoded(table):
    """The table as the estimators see it."""
    if sparse.issparse(table.X):
        return SimpleNamespace(**vars(table), columns=dict.fromkeys(table.names))
    encoding = TableEncoder().fit(table.X).encoding_
    X, gaps, n_missing, _ = encoding.encode(table.X)
    found = {"X": X, "gaps": gaps, "notes": table.notes + filling_note(n_missing, "median")}
    return SimpleNamespace(
        **vars(table) | found, columns=encoding.columns, variables=encoding.variables
    )


@pytest.fixture
def read(tmp_path):
    def read(content, target="y", name="table.csv", **options):
        file = tmp_path / name
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        reading = {key: options.pop(key) for key in vars(Reading()) if key in options}
        return encoded(read_table(file, Roles([target], **options), Reading(**reading)))

    return read


SAVED_AS = {
    "clean": text(),
    "tabs": text(separator="\t"),
    "semicolons and decimal commas": text(separator=";").replace(".", ","),
    "spaces": text(separator=" , "),
    "quotes": text([[f'"{cell}"' for cell in row] for row in ROWS], ", "),
    "carriage returns": text(end="\r"),
    "byte order mark": text(end="\r\n").encode("utf-8-sig"),
    "utf-16": text().encode("utf-16"),
    "decomposed accents": text().replace("é", "e\u0301"),
    "windows": text().encode("cp1252"),
    "title": "Trial 4, final; y\ny,,,\n\n" + text(),
    "empty rows and columns": text(end=",,\n,,,,,\n\n"),
    "repeated header": text([*ROWS[:5], ROWS[0], *ROWS[5:]]),
    "upper-case target": text().replace(",y\n", ",Y\n"),
    "thousands": text(ROWS[:1] + [[a, b, f'"{int(c):,}"', d] for a, b, c, d in ROWS[1:]]),
    "a.csv.gz": gzip.compress(text().encode()),
    "a.TSV.BZ2": bz2.compress(text(separator="\t").encode()),
    "a.csv.xz": lzma.compress(text().encode()),
    "a.zip": zipped(text()),
    "a.xlsx": workbook(notes=[["About", "this"]], data=[["Trial 4"], [], *TYPED, []]),
    "numbers as text.xlsx": workbook(data=[[c.replace(".", ",") for c in row] for row in ROWS]),
    "a.parquet": saved_by(FRAME.to_parquet),
    "typed.parquet": saved_by(FRAME.astype({"café": "category", "dose": "float32"}).to_parquet),
}
WITH_FLAGS = [
    (
        text(zip(ROWS[0], ["Length", "7", "1500", "0"], *ROWS[1:], strict=True)),
        {"transpose": True, "drop": ["length"]},
    ),
    (text(zip(*ROWS, strict=True)), {"transpose": True}),
    (workbook(a=zip(*TYPED, strict=True)), {"transpose": True, "name": "a.xlsx"}),
    (
        saved_by(
            FRAME.set_index("dose").astype(str).T.rename(columns=str).rename_axis("dose").to_parquet
        ),
        {"transpose": True, "name": "a.parquet"},
    ),
    (workbook(old=TYPED[:9], new=TYPED), {"sheet": "NEW", "name": "a.xlsx"}),
    (text(separator=" "), {"separator": " "}),
    (text().encode("mac_roman"), {"encoding": "mac-roman"}),
]


@pytest.mark.parametrize("case", range(len(WITH_FLAGS)))
def test_files_that_need_a_flag(read, case):
    content, flags = WITH_FLAGS[case]
    assert_is_the_clean_table(read(content, **flags))


@pytest.mark.parametrize("form", SAVED_AS)
def test_files_as_people_save_them(read, form):
    assert_is_the_clean_table(read(SAVED_AS[form], name=form))


def assert_is_the_clean_table(table):
    i = np.arange(14)
    names = ["dose", "café=north", "café=south", "café=west", "weight"]
    assert list(map(str, table.variables)) == names
    expected = [i / 4 - 1, i % 3 == 0, i % 3 == 1, i % 3 == 2, 900 + 37 * i]
    np.testing.assert_array_equal(table.X.T, expected)
    np.testing.assert_array_equal(table.y, i * i / 8)
    assert table.notes == []


@pytest.mark.parametrize(
    ("name", "values", "note"),
    [
        ("who", [f"P{i}" for i in range(14)], "identifiers or free text: 'who'"),
        ("patient_id", map(str, range(14)), "identifiers: 'patient_id'"),
        ("", map(str, range(14)), "identifiers: '(unnamed)'"),
        ("Sample No.", map(str, range(1001, 1029, 2)), "identifiers: 'Sample No.'"),
        ("day", ["2024-01-05", "3 Feb 2024"] * 7, "dates: 'day'"),
        ("lab", ["A"] * 14, "constant: 'lab'"),
    ],
)
def test_columns_that_cannot_explain_are_set_aside(read, name, values, note):
    table = read(with_column(name, values))
    assert (table.X.shape[1], table.notes) == (5, [f"Set aside as {note}."])


def test_missing_values_are_counted(read):
    table = read(with_column("age", ["NA", " ", "n/a", *"1111111119", "3"]).replace("21.125", ""))
    np.testing.assert_array_equal(table.X[:, -1], [1] * 12 + [9])
    assert table.notes == [
        "Left out 1 row where 'y' is '', which counts as missing.",
        "Filled 3 missing numbers with the column's median, taken anew in each fold, in 'age'.",
    ]


def test_labels_keep_their_meaning(read):
    assert set(read(with_column("drug", ["None", "A"] * 7), "drug").y) == {"None", "A"}
    assert set(read(with_column("test", "+-" * 7), "test").y) == {"+", "-"}
    table = read(with_column("gene", ["Aa", "aa"] * 7), drop=["DOSE", "café"])
    assert list(map(str, table.variables)) == ["weight", "gene=aa"]
    assert "differ only in letter case" in table.notes[0]


def test_letter_case_in_words_does_not_matter(read):
    table = read(text().replace("north", "NORTH", 1))
    np.testing.assert_array_equal(table.X, read(text()).X)
    assert "'north', 'NORTH'" in table.notes[0]


def test_labels_that_start_with_a_number_are_not_amounts(read):
    table = read(with_column("stage", ["1a", "1b", "2a", "2b", "3c", "3c", "4"] * 2))
    assert len(table.columns["stage"]) == 6


def test_a_group_is_the_identifier(read):
    content = with_column("patient", [f"P{i // 2}" for i in range(14)])
    assert (read(content, group="patient").notes, read(content, group="patient").identifier) == (
        [],
        "patient",
    )


def test_repeated_names_stay_apart(read):
    assert str(read(with_column("dose", "12" * 7)).variables[-1]) == "dose.1"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no table"),
        (b"PK\x03\x04\x00\x00\x81\x8d" * 9, "not a text file"),
        (text(ROWS[:1]), "no rows"),
        (text().replace(",y", ",yy"), "Did you mean 'yy'"),
        (text().replace("dose", "y"), "matches 2 columns"),
        (text().replace("937", "lost"), "'weight' holds numbers, but has 'lost' on line 3"),
        (text().replace("937", "inf"), "'weight' holds numbers, but has 'inf' on line 3"),
        (text().replace("937", "9,37"), "Line 3 has 5 cells"),
        (text().replace(",937", ""), "Line 3 has 3 cells"),
        (text().replace("937", '"937'), "Line 3 is not valid CSV"),
        (text() + "Total,,9,9\n", "Line 16 is labelled 'Total'"),
        (with_column("share", ["0.5", *(f"{i}%" for i in range(13))]), "'share' holds numbers"),
        (text() + "Mean,,9,9\nSD,,1,1\n", "Line 16 is labelled 'Mean'"),
        (text() + "8.75,,15967,102.4\n", "Line 16 is the sum of other lines"),
        (with_column("iron", [f"{i} mg/l" for i in range(14)]), "'0 mg/l' .* Move the unit"),
        ("a;y\n1,234;1\n2,345;2\n", "decimals or thousands"),
    ],
)
def test_a_file_that_cannot_be_trusted_is_refused(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        (workbook(old=TYPED, new=TYPED), {"name": "a.xlsx"}, "'old', 'new'; give --sheet"),
        (workbook(old=TYPED), {"name": "a.xlsx", "sheet": "new"}, "not among 'old'"),
        (workbook(a=[*TYPED, [1, "west", "x", 1]]), {"name": "a.xlsx"}, "'x' on row 16"),
        (text(), {"name": "a.xlsx"}, "not a workbook"),
        (text(), {"name": "a.parquet"}, "not a whole Parquet"),
        (gzip.compress(text().encode())[:-9], {"name": "a.gz"}, "cannot be read"),
        (zipped(text(), text()), {"name": "a.zip"}, "holds 2 files"),
        (text(zip(*ROWS, strict=True)), {}, "Give --transpose"),
        ("gene,s1,s2,s3,s4\ny,ill,well,ill,well\ng1,1,2,3,4\ng2,4,2,1,1\n", {}, "Give --transpose"),
        (text(), {"transpose": True}, "Leave out --transpose"),
        ("a;y\n1.234;1\n900;2\n", {}, "--decimal comma"),
        (text(), {"keep": ["dose"], "drop": ["Dose"]}, "both --drop and --keep"),
        (text(), {"weights": "dose"}, "negative on line 2"),
        (text().replace("south", "", 1), {"group": "café"}, "missing on line 3"),
        (with_column("lab", "A" * 14), {"keep": ["lab"]}, "constant"),
        ("1 2:1 1:3\n", {}, "not valid svmlight"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_the_message_names_the_cure(read, content, flags, message):
    with pytest.raises(ValueError, match=message):
        read(content, **flags)


def test_flags_settle_what_is_ambiguous(read):
    for mark, first in ((",", 1.234), (".", 1234)):
        assert read("a;y\n1,234;1\n2,345;2\n", decimal=mark).X[0, 0] == first
    table = read(text().replace("937", "LOST").replace("974", "-9.0"), missing=["lost", "-9"])
    assert np.argwhere(table.gaps.toarray()).tolist() == [[1, 4], [2, 4]]
    assert read(with_column("ward", "123" * 4 + "12"), categorical=["ward"]).columns["ward"] == [
        *"123"
    ]


def test_a_stray_word_among_few_numbers_is_named(read):
    assert "has 'oops'" in read(with_column("stage", [*"1231231231231", "oops"])).notes[0]


def test_row_names_from_r_and_dates_from_excel(read):
    table = read(text([ROWS[0], *([f"P{i}", *row] for i, row in enumerate(ROWS[1:]))]))
    np.testing.assert_array_equal(table.X, read(text()).X)
    days = ["day", *(datetime.datetime(2024, 1, 1 + i % 3) for i in range(14))]
    book = workbook(a=[[*row, day] for row, day in zip(TYPED, days, strict=True)])
    assert read(book, name="a.xlsx").notes == ["Set aside as dates: 'day'."]


def test_svmlight_stays_sparse_under_its_own_indices(read):
    table = read("# made by hand\n1 qid:1 3:0.5 2000000000:2\n-1 qid:2 7:1\n", group="qid")
    assert list(table.columns) == ["x3", "x7", "x2000000000"]
    assert table.X.toarray().tolist() == [[0.5, 0, 2], [0, 1, 0]]
    assert (table.y.tolist(), table.groups.tolist()) == ([1, -1], [1, 2])


@pytest.mark.parametrize("form", ["clean", "a.csv.gz", "a.parquet"])
@pytest.mark.parametrize("limit", ["files.MOST_BYTES", "cells.MOST_CELLS"])
def test_limits_on_size(read, monkeypatch, form, limit):
    monkeypatch.setattr(f"sparsewise.tables.reading.{limit}", 10)
    monkeypatch.setattr("sparsewise.tables.reading.cells.MOST_CELLS", 10)
    with pytest.raises(ValueError, match="folder of Parquet"):
        read(SAVED_AS[form], name=form)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    file = tmp_path / "picture.png"
    file.write_text("old")

    def interrupted_write():
        with replacing(file) as draft:
            draft.write_text("half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted_write()
    assert (list(tmp_path.iterdir()), file.read_text()) == ([file], "old")
