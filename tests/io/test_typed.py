"""Numbers held as numbers give what their text gives: in frames, Parquet and streamed CSV."""

import gzip

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet as arrow_parquet

from sparsewise.tables.matching import column_values
from sparsewise.tables.preparation import read_table
from sparsewise.tables.reading import files, frames, parquet, streaming
from sparsewise.tables.reading.cells import Reading
from sparsewise.tables.table import Roles

ROWS = 120
Y, PLAIN = Roles(["y"]), Reading()


def outcome(source, roles=Y, reading=PLAIN):
    """The whole table in a form that compares, or the message that refuses it."""
    try:
        table = read_table(source, roles, reading)
    except ValueError as error:
        return str(error)
    columns = {name: (column.dtype.name, repr(column.tolist())) for name, column in table.X.items()}
    rest = {k: v.tolist() if isinstance(v, np.ndarray) else v for k, v in vars(table).items()}
    codes = {name: repr(getattr(table, name)) for name in ("dates", "unused")}
    return rest | codes | {"X": columns, "places": None}


@pytest.fixture
def both_ways(tmp_path, monkeypatch):
    """What `read` gives for a file that is streamed in small blocks, and read whole."""
    monkeypatch.setattr(files, "LEAST_STARTS", 1)
    monkeypatch.setattr(streaming, "LEAST_BLOCK", 700)
    monkeypatch.setattr(streaming, "MOST_BLOCK", 700)

    def both_ways(content, read, name="table.csv"):
        file, results = tmp_path / name, []
        file.write_bytes(content)
        for start in (10**6, 600):
            monkeypatch.setattr(files, "START_BYTES", start)
            results.append(read(file))
        return results

    return both_ways


KINDS = {
    "real": lambda rng: repr(rng.normal()),
    "whole": lambda rng: str(rng.integers(2000)),
    "code": lambda rng: rng.choice(["01", "1", "1.0", "2"]),
    "thousands": lambda rng: f"{rng.uniform(1, 99):.3f}",
    "other thousands": lambda rng: f'"{rng.integers(1000, 9000):,}"',
    "other decimals": lambda rng: f'"{rng.integers(9)},{rng.integers(9)}"',
    "word": lambda rng: rng.choice(["north", "South", "south", '"a, b"', "cafe\u0301", "NA"]),
    "sparse": lambda rng: rng.choice(["", "NA", "n/a", "none", "-999", "2.5", "99.9", "99.90"]),
    "none": lambda rng: "none",
    "empty": lambda rng: "",
}
ODD_CELLS = ["inf", "-Infinity", "1e999", "-nan", "nan(1)", "NaN", "nA", "0x1F", "1 234", "−2"]
ODD_CELLS += ["+3", "1.", ".5", " 7 ", "\t7", " NA", "lost", "5%", "Total", "1.234", "\xa01", "\0a"]
ODD_CELLS += [
    '"1,5"',
    '"4"',
    '""',
    '"4"5',
    ' "4"',
    '"4',
    '4"',
    '"a\nb"',
    '"1\n"',
    '"a""b"',
    "1,2,3",
]


def awkward_csv(rng):
    kinds = ["real", *rng.choice(list(KINDS), 4, p=[0.24, 0.2] + [0.07] * 8)]
    rng.shuffle(kinds)
    rows = [[KINDS[kind](rng) for kind in kinds] for _ in range(ROWS)]
    for _ in range(rng.integers(3)):
        rows[rng.integers(ROWS)][rng.integers(5)] = rng.choice(ODD_CELLS)
    names = ["a", "b", "c", "d", "y"]
    odd_rows = [[""], [""] * 5, ["NA"] * 5, [" "] * 5, ["  "], names, ["1"] * 4, ["1"] * 5 + [""]]
    if rng.random() < 0.4:
        rows.insert(rng.integers(ROWS + 1), odd_rows[rng.integers(len(odd_rows))])
    title = [["Trial 4"], [""]] if rng.random() < 0.3 else []
    separator, end = rng.choice([",", ",", ";", "\t", ", "]), rng.choice(["\n", "\r\n"])
    text = end.join(map(separator.join, [*title, names, *rows])) + rng.choice(
        ["", end, "\r", end * 2]
    )
    if separator in ";\t" and rng.random() < 0.5:
        text = text.translate(str.maketrans(".,", ",."))
    return text.encode(rng.choice(["utf-8", "utf-8-sig"]))


def some_flags(rng):
    roles = [{}, {}, {"categorical": ["a"]}, {"group": "b"}, {"weights": "c"}, {"drop": ["a", "d"]}]
    reading = [
        {},
        {},
        {},
        {"decimal": ","},
        {"decimal": "."},
        {"missing": ["-999", "99.9", "Lost"]},
    ]
    return Roles(["y"], **rng.choice(roles)), Reading(**rng.choice(reading))


@pytest.mark.parametrize("seed", range(3))
def test_streaming_agrees_with_reading_whole(both_ways, seed):
    rng = np.random.default_rng(seed)
    for _ in range(20):
        content, (roles, reading) = awkward_csv(rng), some_flags(rng)

        def read(file, roles=roles, reading=reading):
            return outcome(file, roles, reading), for_a_model(file, reading)

        whole, streamed = both_ways(content, read)
        assert streamed == whole, content


def for_a_model(file, reading):
    """Some columns as a saved model asks for them, and the text of its identifier."""
    try:
        cells, notes = files.read_file(file, ["a", "c"], reading), []
        values = column_values(cells, {"a": None, "c": ["1", "2"]}, reading, ["2.5"], notes)
    except ValueError as error:
        return str(error)
    return repr([column.tolist() for column in values.values()]), notes, cells.column(1)


def ordinary_frame():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"dose": rng.normal(size=ROWS), "count": rng.integers(9, size=ROWS)})
    frame["site"] = rng.choice(["north", "café, south"], ROWS)
    frame["age"] = np.where(rng.random(ROWS) < 0.2, np.nan, rng.normal(size=ROWS))
    return frame.assign(y=rng.normal(size=ROWS))


FRAME = ordinary_frame()
CSV = FRAME.to_csv(index=False).encode()
ORDINARY = {
    "plain": CSV,
    "NA for gaps": FRAME.to_csv(index=False, na_rep="NA").encode(),
    "title and empty lines": b"Trial 4\n\n" + CSV.replace(b"\n", b"\n\n,,,,\n"),
    "semicolons": FRAME.to_csv(index=False, sep=";", decimal=",").encode(),
    "windows": FRAME.to_csv(index=False, lineterminator="\r\n").encode("utf-8-sig"),
    "a.csv.gz": gzip.compress(CSV),
}


@pytest.mark.parametrize("form", ORDINARY)
def test_ordinary_files_are_streamed_without_text_for_numbers(both_ways, monkeypatch, form):
    monkeypatch.setattr(streaming._Body, "_texts", None)

    def read(file):
        return files.read_file(file, ["y"], PLAIN).numeric.tolist(), outcome(file)

    _, (numeric, table) = both_ways(ORDINARY[form], read, form)
    assert (numeric, table) == ([True, True, False, True, True], outcome(FRAME))


def test_gaps_in_the_target_cost_one_pass_and_not_one_for_each_column(both_ways, monkeypatch):
    passes, texts = [], streaming._Body._texts

    def counted(*arguments):
        passes.append(arguments)
        return texts(*arguments)

    monkeypatch.setattr(streaming._Body, "_texts", counted)
    frame = FRAME.assign(y=FRAME.y.mask(FRAME.index % 10 == 3))
    whole, streamed = both_ways(frame.to_csv(index=False).encode(), outcome)
    assert (streamed, len(passes)) == (whole, 1)


@pytest.mark.parametrize("last", [b"1,2,caf\xe9,3,4\n", b"1,2,\x81\x8d,3,4\n", b"1,2,a,\xa03,4\n"])
def test_a_late_byte_that_is_not_utf_8(both_ways, last):
    whole, streamed = both_ways(CSV.replace("é".encode(), b"e") + last, outcome)
    assert streamed == whole


@pytest.mark.parametrize(
    ("limit", "most"), [("files.MOST_BYTES", len(CSV) - 1), ("cells.MOST_CELLS", 2 * ROWS)]
)
def test_limits_hold_while_streaming(both_ways, monkeypatch, limit, most):
    monkeypatch.setattr(f"sparsewise.tables.reading.{limit}", most)
    assert "folder of Parquet" in both_ways(gzip.compress(CSV), outcome, "a.gz")[1]


def test_a_file_that_changes_between_passes_is_refused(both_ways):
    file, cells = both_ways(CSV, lambda file: (file, files.read_file(file, ["y"], PLAIN)))[1]
    file.write_bytes(CSV + b"1,2,a,3,4\n")
    with pytest.raises(ValueError, match="changed while"):
        cells.column(0)


def awkward_frame(rng):
    def sometimes(values, odd):
        return np.where(rng.random(ROWS) < 0.03, odd, values)

    real, whole = rng.normal(size=ROWS), rng.integers(5, size=ROWS)
    options = [
        *(sometimes(rng.normal(size=ROWS), odd) for odd in (np.nan, np.inf, -999, 99.9, 0)),
        real.astype("float32"),
        whole.astype("uint8"),
        sometimes(whole, np.nan),
        pd.array(sometimes(whole, None), "Int64"),
        2**60 + whole,
        whole > 2,
        pd.Categorical(sometimes([*"ab"] * (ROWS // 2), None)),
        np.arange(ROWS),
        np.full(ROWS, np.nan),
        np.r_[whole[1:], whole[1:].sum()],
        sometimes(whole.astype(str), "lost"),
        pd.to_datetime(whole, unit="D"),
    ]
    frame = pd.DataFrame({name: options[rng.integers(len(options))] for name in "abcdy"})
    indexes = [frame.index, frame.index.rename("id"), [f"P{i}" for i in range(ROWS)]]
    return frame.set_axis(indexes[rng.integers(3)])


@pytest.mark.parametrize("seed", range(3))
def test_typed_columns_agree_with_their_text(tmp_path, monkeypatch, seed):
    rng, file = np.random.default_rng(seed), tmp_path / "a.parquet"
    for _ in range(20):
        frame, flags = awkward_frame(rng), some_flags(rng)
        frame.to_parquet(file, row_group_size=50)
        before, results = frame.copy(), [outcome(frame, *flags), outcome(file, *flags)]
        with monkeypatch.context() as patch:
            patch.setattr(parquet, "LONG_COLUMN", 1)
            results.append(outcome(file, *flags))
        with monkeypatch.context() as patch:
            patch.setattr(frames, "_as_numbers", lambda column: None)
            assert results == [outcome(frame, *flags)] * 3
        pd.testing.assert_frame_equal(frame, before)


def test_numbers_never_become_text_and_make_one_block(monkeypatch):
    monkeypatch.setattr(frames, "_as_text", None)
    frame = FRAME[["y", "count", "dose", "age"]].assign(lab=1, w=FRAME["count"] + 1.0)
    table = read_table(frame, Roles(["y"], weights="w"), Reading(missing=["-9", "99.9"]))
    X = table.X.to_numpy()
    assert X.flags.f_contiguous
    assert np.shares_memory(X, table.X.to_numpy())
    np.testing.assert_array_equal(X, frame[["count", "dose", "age"]])
    np.testing.assert_array_equal(np.c_[table.y, table.weights], frame[["y", "w"]])


def test_every_kind_of_frame_gives_the_table_of_its_csv(tmp_path):
    polars = pytest.importorskip("polars")
    frame = FRAME.assign(ill=FRAME["dose"] > 0, y=FRAME["y"].mask(FRAME.index == 3))
    frame.to_csv(tmp_path / "a.csv", index=False)
    table, expected = pa.Table.from_pandas(frame), outcome(tmp_path / "a.csv")
    assert expected["rows"] == [i for i in range(ROWS) if i != 3]
    for source in (frame, table, table.to_batches()[0], polars.from_arrow(table)):
        assert outcome(source) == expected


@pytest.mark.parametrize("as_text", [{}, {"P0": str}])
def test_a_transposed_frame(as_text):
    frame = FRAME.drop(columns="site").set_axis([f"P{i}" for i in range(ROWS)])
    turned = frame.T.astype(as_text).replace(r"\.0$", "", regex=True)
    roles = Roles(["y"], categorical=["count"])
    assert outcome(turned, roles, Reading(transpose=True)) == outcome(frame, roles)


def test_categories_of_numbers(tmp_path):
    frame = FRAME.assign(count=pd.Categorical(FRAME["count"], range(99)), y=np.arange(ROWS) % 3)
    frame = frame.astype({"y": "category"})
    file, coded = tmp_path / "a.parquet", pa.Table.from_pandas(frame).replace_schema_metadata()
    arrow_parquet.write_table(coded, file)
    for source, y in ((frame, [*"012"]), (coded, [*"012"]), (file, [0, 1, 2])):
        table = read_table(source, Y, PLAIN)
        assert list(table.X["count"].cat.categories) == [*"012345678"]
        assert table.y[:3].tolist() == y
    weights = read_table(frame, Roles(["y"], weights="count"), PLAIN).weights
    assert weights.tolist() == FRAME["count"].tolist()
    values = column_values(frames.cells_of(frame), {"count": None}, PLAIN, [], [])
    assert values["count"].tolist() == FRAME["count"].tolist()


def test_integer_labels_are_matched_by_their_text():
    table = read_table(FRAME.set_axis([4, 3, 2, 1, 0], axis=1), Roles(["0"], drop=["3"]), PLAIN)
    assert (table.names, table.y.tolist()) == (["4", "2", "1"], FRAME["y"].tolist())


def test_what_is_refused_in_a_frame():
    for flag in ("sheet", "separator", "encoding"):
        assert outcome(FRAME, Y, Reading(**{flag: "a"})).startswith(f"--{flag} is for a file")
    assert "no rows" in outcome(FRAME[:0])
    assert "'inf' on row 3" in outcome(
        FRAME.assign(dose=FRAME["dose"].mask(FRAME.index == 2, np.inf))
    )


@pytest.mark.parametrize("form", ["frame", "objects", "parquet", "xlsx"])
def test_a_duration_is_a_number_of_days(tmp_path, form):
    hours = np.resize([1.5, 25, 49, np.nan], ROWS)
    source = pd.DataFrame({"stay": pd.to_timedelta(hours, "h"), "y": np.arange(ROWS) % 7})
    if form == "objects":
        source = source.astype({"stay": object})
    elif form == "parquet":
        source.to_parquet(source := tmp_path / "t.parquet")
    elif form == "xlsx":
        book = pytest.importorskip("openpyxl").Workbook()
        for row in [list(source), *source.astype(object).where(source.notna(), None).to_numpy()]:
            book.active.append(list(row))
        book.save(source := tmp_path / "t.xlsx")
    table = read_table(source, Y, PLAIN)
    np.testing.assert_allclose(table.X.stay, hours / 24)
    assert "Took the durations in 'stay' as numbers of days." in table.notes


def test_a_column_of_bytes_is_set_aside_unless_it_is_text():
    rng = np.random.default_rng(0)
    digests, sites = [rng.bytes(16) for _ in range(ROWS)], np.resize([b"north", b"west"], ROWS)
    source = pa.table({"digest": digests, "site": sites.tolist(), "y": rng.normal(size=ROWS)})
    table = read_table(source, Y, PLAIN)
    assert (list(table.set_aside), table.X.site[:2].tolist()) == (["digest"], ["north", "west"])
