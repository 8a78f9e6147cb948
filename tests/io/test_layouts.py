"""Finding the table in a file: under more headers, above notes, between spaces, in merged cells."""

import gzip

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import parquet as arrow_parquet

from sparsewise.tables.reading import files, parquet
from sparsewise.tables.reading.delimited import as_text
from tests.io.tables import CLEAN, ROWS, assert_predicts, assert_same, csv, predictions, read, saved

QUESTIONS = 'What dose did you take?,"Where, roughly?",Pay (in dollars),How was it?\n'
CODES = ",".join(f'"{{""ImportId"":""QID{i}""}}"' for i in range(4)) + "\n"


def under_names(more):
    return lambda frame: csv(frame).replace("\n", "\n" + more, 1)


def above(notes):
    return lambda frame: csv(frame) + notes


def left_aligned(frame):
    rows = [frame.columns, *frame.astype(str).to_numpy()]
    return "".join("".join(f"{cell:<16}" for cell in row) + "\r\n" for row in rows)


LAYOUTS = {
    "source": above("\nSource: regional survey, second wave\n* provisional\n"),
    "padded notes": above(',,,\nNotes,,,\n"Pay is gross, in dollars",,,\n1 Estimated,,,\n'),
    "no space above": above("Source: census, 2021\n† revised\n"),
    "a note as wide as the table": above("\nSources: WHO, OECD, Eurostat, own figures\n"),
    "plain sentence": above("Figures for the west are provisional.\n"),
    "legend": above("\ndose,in milligrams\npay,per year\n"),
    "date": above("\nRetrieved on March 3, 2024\n"),
    "row count": above("(60 rows affected)\n"),
    "address": above("https://example.org/data\n"),
    "comment": above("# written on 2024-03-01\n"),
    "questions and codes": under_names(QUESTIONS + CODES),
    "questions": under_names(QUESTIONS),
    "units": under_names("mg,,$,\n"),
    "types": under_names("double,string,int,double\n"),
    "rule": under_names("----,----,---,---\n"),
    "aligned": lambda frame: frame.to_string(index=False),
    "left aligned": left_aligned,
    "aligned with margins": lambda frame: (
        f"Effect of dose on y in the trial\n\n{frame.to_string(index=False)}\n\nA log, 2nd ed."
    ),
    "aligned under a rule": lambda frame: left_aligned(frame).replace(
        "\n", "\n---- ---- --- -\n", 1
    ),
    "names in a comment": lambda frame: "# " + csv(frame, sep=" "),
    "spaces and a tab": lambda frame: csv(frame, sep=" ").replace("\n", "\n\t"),
    "single spaces": lambda frame: csv(frame, sep=" ", quoting=2),
    "markdown": lambda frame: "".join(
        f"| {line} |\n"
        for line in csv(frame, sep="|").replace("\n", "\n---|:---|---:|---\n", 1).split()
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_layout_gives_the_clean_table_and_so_do_its_first_rows(tmp_path, layout):
    table = read(saved(tmp_path, LAYOUTS[layout](CLEAN)))
    assert_same(table)
    for count in (1, 3):
        assert_predicts(table, saved(tmp_path, LAYOUTS[layout](CLEAN[:count])), slice(count))


@pytest.mark.parametrize("layout", ["source", "padded notes", "questions and codes"])
def test_what_is_left_out_is_noted_in_a_large_file_too(tmp_path, monkeypatch, layout):
    file = saved(tmp_path, LAYOUTS[layout](CLEAN))
    (note,) = read(file).notes
    assert note.startswith("Left out lines " + ("2 to 3" if "codes" in layout else "63 to 6"))
    monkeypatch.setattr(files, "START_BYTES", 300)
    assert_same(table := read(file))
    assert table.notes == [note]


def test_questions_above_answers_that_are_all_words(tmp_path):
    frame = CLEAN[["site"]].assign(y=np.where(CLEAN.y > 0, "Agree", "Disagree"))
    more = "Where do you live?,Do you agree?\n"
    assert_same(read(saved(tmp_path, under_names(more)(frame))), frame)


def test_statements_above_answers_that_are_all_words(tmp_path):
    frame = pd.DataFrame(
        {name: np.where(CLEAN[name] > 0, "Yes", "Not now") for name in ("dose", "pay", "y")}
    )
    more = "I take the full dose,My pay is fair,I would come again\n"
    assert_same(read(saved(tmp_path, under_names(more)(frame))), frame)


@pytest.mark.parametrize("names", [["New York", "Oslo"], ["New York", "San Jose"]])
def test_the_first_word_of_an_aligned_column_is_no_row_name(tmp_path, names):
    frame = CLEAN.assign(site=np.resize(names, ROWS))[["site", "dose", "y"]]
    assert_same(read(saved(tmp_path, frame.to_string(index=False))), frame)


@pytest.mark.parametrize("last", ["P61,,,,", "\nP61,,,,", "Ann Lee,,west,,", "P61,NA,NA,NA,NA"])
def test_a_last_row_that_is_mostly_empty_is_still_predicted(tmp_path, last):
    text = csv(CLEAN.assign(who=[f"P{i}" for i in range(ROWS)])[["who", *CLEAN]])
    columns, _ = predictions(read(saved(tmp_path, text)), saved(tmp_path, text + last))
    assert columns["who"][ROWS:] == [last.strip().split(",")[0]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (csv() + "0.5,west\n", "Line 62 has 2 cells"),
        (csv() + "\nSource: one\n0.5,west,1,2\n", "Line 63 has 1 cell"),
        (csv() + "\nTotal,,9,9\nSource: one\n", "Line 63 is labelled 'Total'"),
        (under_names("lost,west,1,2\n")(CLEAN), "'lost' on line 2"),
        (csv(sep=" ").replace(" north", "", 1), "has 3 cells"),
        (CLEAN.to_string(index=False).replace(" y", "yy"), "Did you mean 'yy'"),
        (
            "Some words\non a few lines, and\nno table at all\n",
            "not a column|no table|has \\d cell",
        ),
        (csv(header=False), "give --no-header, which names the columns x0 to x3"),
        (csv(CLEAN.assign(y=CLEAN.site, pay=CLEAN.site), header=False), "--no-header"),
        (csv().replace("y\n", "outcome\n", 1).replace("dose", "2020"), "not a column"),
    ],
    ids=range(10),
)
def test_a_fault_is_not_taken_for_a_layout(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        read(saved(tmp_path, text))


def test_a_second_header_in_a_frame_is_refused(tmp_path):
    with pytest.raises(ValueError, match="second header"):
        read(pd.read_csv(saved(tmp_path, under_names(QUESTIONS)(CLEAN))))


@pytest.mark.parametrize(
    "write", [left_aligned, lambda f: f.to_string(index=False), pd.DataFrame.to_string]
)
def test_aligned_columns_with_spaces_in_names_and_values_and_with_gaps(tmp_path, write):
    frame = CLEAN.replace({"north": "New York"}).rename(columns={"y": "blood pressure"})
    frame["dose"] = frame.dose.mask(frame.index % 7 == 3)
    text = write(frame.astype(object).where(frame.notna(), ""))
    assert_same(read(saved(tmp_path, text), "blood pressure"), frame, "blood pressure")


NAMELESS = CLEAN.set_axis(["x0", "x1", "x2", "x3"], axis=1)


@pytest.mark.parametrize(
    ("write", "flags"),
    [
        (lambda f: csv(f, header=False), {}),
        (lambda f: "Trial 4\n\n" + csv(f, header=False, sep=";", decimal=","), {}),
        (lambda f: f.to_string(index=False, header=False), {}),
        (lambda f: csv(f.T, header=False), {"transpose": True}),
    ],
)
def test_no_header(tmp_path, write, flags):
    table = read(saved(tmp_path, write(CLEAN)), "x3", no_header=True, **flags)
    assert_same(table, NAMELESS, "x3")
    assert_predicts(table, saved(tmp_path, write(CLEAN[:2])), slice(2), no_header=True, **flags)


def test_no_header_in_other_readers_and_with_a_column_left_out(tmp_path, monkeypatch):
    CLEAN.to_excel(tmp_path / "a.xlsx", header=False, index=False)
    assert_same(read(tmp_path / "a.xlsx", "x3", no_header=True), NAMELESS, "x3")
    monkeypatch.setattr(files, "START_BYTES", 300)
    file = saved(tmp_path, csv(header=False).encode("utf-8-sig"))
    assert_same(table := read(file, "x0", no_header=True), NAMELESS, "x0")
    with pytest.raises(ValueError, match="give --no-header"):
        predictions(table, file)
    with pytest.raises(ValueError, match="keep every column in its place"):
        predictions(table, saved(tmp_path, csv(CLEAN.iloc[:, 1:], header=False)), no_header=True)


def series_matrix(frame):
    def line(*cells):
        return "\t".join(f'"{c}"' if isinstance(c, str) else str(c) for c in cells) + "\n"

    traits = [
        [f"Site: {site}", f"y: {y}"] if site else [f"y: {y}", ""]
        for site, y in frame[["Site", "y"]].to_numpy()
    ]
    return "".join(
        [
            *[line("!Series_summary", "A study of y, at 3 sites: see the paper")] * 70,
            "\n",
            line("!Sample_title", *(f"sample {i}" for i in frame.index)),
            line("!Sample_source_name_ch1", *np.where(frame.y > 0, "tumour", "normal").tolist()),
            *(line("!Sample_characteristics_ch1", *row) for row in zip(*traits, strict=True)),
            "!series_matrix_table_begin\n",
            line("ID_REF", *(f"GSM{i}" for i in frame.index)),
            *(line(probe, *frame[probe]).replace("nan", "null") for probe in ("dose", "pay")),
            "!series_matrix_table_end\n",
        ]
    )


def test_a_series_matrix(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "START_BYTES", 300)
    frame = CLEAN.replace({"west": "", CLEAN.dose[4]: np.nan}).rename(columns={"site": "Site"})
    file = saved(
        tmp_path, gzip.compress(series_matrix(frame).encode()), "GSE1_series_matrix.txt.gz"
    )
    assert_same(table := read(file), frame)
    assert_same(read(file, transpose=True), frame)
    assert set(read(file, "source_name_ch1").y) == {"tumour", "normal"}
    few = saved(tmp_path, series_matrix(frame[:6]))
    assert_predicts(table, few, slice(6))
    assert predictions(table, few)[0]["ID_REF"][-1] == "GSM5"
    with pytest.raises(ValueError, match="no measurements"):
        read(saved(tmp_path, series_matrix(frame).split('"dose"')[0]))


@pytest.mark.parametrize("suffix", ["xlsb", "ods"])
def test_a_sheet_that_is_a_chart_is_passed_over(shared_file, suffix):
    table = read(shared_file(f"formats/any_sheets.{suffix}"), "x1", no_header=True)
    assert (table.X.x0.tolist(), table.y.tolist()) == ([1, 3, 5], [2, 4, 6])


def test_merged_cells_hold_their_value_throughout(tmp_path):
    frame, file = (
        CLEAN.assign(pay=CLEAN.index % 4 * 10).sort_values(["site", "pay"]),
        tmp_path / "a.xlsx",
    )
    frame.set_index(["site", "pay", "dose"]).to_excel(file, startrow=3, startcol=1)
    book = openpyxl.load_workbook(file)
    sheet = book.active
    assert len(sheet.merged_cells.ranges) == 15
    sheet["B1"], sheet["B3"], sheet["E3"], sheet["B66"] = "y", "Design", "y", "Pay is in dollars"
    for cells in ("B1:E1", "B3:D3", "E3:E4", "B66:E67", "K80:L90"):
        sheet.merge_cells(cells)
    book.save(file)
    assert_same(table := read(file), frame)
    assert_predicts(table, file, slice(None))


@pytest.mark.parametrize("long", [1, parquet.LONG_COLUMN])
@pytest.mark.parametrize("first", [10**18, 2**63, 123456789012])
def test_long_identifiers_with_a_null_are_written_as_they_are(tmp_path, monkeypatch, first, long):
    monkeypatch.setattr(parquet, "LONG_COLUMN", long)
    numbers = [None, *range(first, first + ROWS - 1)]
    stored = pa.Table.from_pandas(CLEAN).replace_schema_metadata()
    stored = stored.append_column(
        "user_id", pa.array(numbers, pa.uint64() if first >> 63 else None)
    )
    arrow_parquet.write_table(stored, tmp_path / "a.parquet")
    sources = [tmp_path / "a.parquet", stored, pl.from_arrow(stored)]
    for source in sources + [stored.to_pandas()] * (first < 2**53):
        assert_same(table := read(source))
        assert predictions(table, source)[0]["user_id"] == ["", *map(str, numbers[1:])]


@pytest.mark.parametrize(
    "word", ["IL-1β", "≤50K", "µg", "Zoë", "−2", "Łódź", "東京", "°C", "½", "É", "😀"]
)
def test_short_and_late_text_beyond_ascii(word):
    long = "a,y\n" + "1.5,2\n" * 60_000
    for text in (f"BMI,{word}\n1,2\n", csv().replace("north", word, 1), f"{long}{word},1\n"):
        for encoding in ("utf-8", "utf-8-sig", "utf-16", "cp1252"):
            if text.encode(encoding, "ignore").decode(encoding) == text:
                assert as_text(text.encode(encoding)) == text, encoding
    for gene in ("PAR1", "ID3", "MZ"):  # as some binary formats begin
        assert as_text(f"{gene},{word}\n1,2\n".encode()) == f"{gene},{word}\n1,2\n"
    assert as_text("\ufeffé".encode(), "utf-8") == "é"
    assert as_text(b"\xe9", "utf-8") is None
