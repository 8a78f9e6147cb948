import json
import warnings

import numpy as np
import pandas as pd
import pytest

from sparsewise import NonoverlapDictionary
from sparsewise.cli import main
from sparsewise.data.words import split_words, weigh_words
from sparsewise.tables.reading.texts import read_texts

THEMES = [
    ["orbit", "rocket", "moon", "launch"],
    ["café", "butter", "oven", "flour"],
    ["goal", "coach", "league", "season"],
]
rng = np.random.default_rng(0)
TEXTS = ["The " + ", and ".join(rng.choice(THEMES[k % 3], 12)) + "." for k in range(30)]


def topics(capsys, *arguments):
    assert main(["topics", *map(str, arguments), "--topics", "3", "--json"]) == 0
    out, err = capsys.readouterr()
    return json.loads(out), err


def assert_finds_the_themes(result):
    assert sorted(sorted(t["words"]) for t in result["topics"]) == sorted(map(sorted, THEMES))
    assert [topic["n_documents"] for topic in result["topics"]] == [10] * 3
    assert (result["n_documents"], result["overlap"]) == (30, 0)


def test_documents_without_a_topic_are_counted(tmp_path, capsys):
    (file := tmp_path / "posts.txt").write_text(
        "\n".join([*TEXTS, "BRCA1", "", "unheard"]), "utf-8"
    )
    assert "No topic fits 2 of the documents" in topics(capsys, file)[1]


def test_a_folder(tmp_path, capsys):
    (tmp_path / "inner").mkdir()
    for k, text in enumerate(TEXTS):
        file = tmp_path / ("inner" * (k % 2)) / f"{k}.txt"
        file.write_text(text, encoding="utf-16" if k < 4 else "utf-8")
    (tmp_path / ".hidden").write_text(TEXTS[0])
    (tmp_path / "empty.txt").touch()
    (tmp_path / "photo.png").write_bytes(b"\x89PNG\0\0\0\x01\x81")
    result, err = topics(capsys, tmp_path, "--disjoint")
    assert_finds_the_themes(result)
    assert "'photo.png'" in err


@pytest.mark.parametrize("flags", [[], ["--column", "Body"]])
@pytest.mark.parametrize(("columns", "separator"), [(["body"], ","), (["id", "body"], ";")])
def test_a_column(tmp_path, capsys, flags, columns, separator):
    frame = pd.DataFrame({"id": range(30), "body": [TEXTS[0] + " the" * 40_000, *TEXTS[1:]]})
    frame[columns].to_csv(tmp_path / "posts.csv", sep=separator, index=False)
    assert_finds_the_themes(topics(capsys, tmp_path / "posts.csv", *flags)[0])


def test_lines_as_a_table_of_words(tmp_path, capsys):
    (tmp_path / "posts.txt").write_text("\n\n".join(TEXTS), encoding="utf-8")
    assert main(["topics", str(tmp_path / "posts.txt"), "--topics", "3", "--words", "3"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert lines[0].startswith("30 documents, 12 words")
    assert [line.endswith("(and 1 more)") for line in lines[3:]] == [True] * 3


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        ("id,body\n1,a b\n", ["--column", "bodi"], "Did you mean 'body'?"),
        ("body\nonly one\n", [], "at least 3 documents"),
        ("body\nthe cat\nthe dog\nthe fox\n", [], "No word"),
        ("body\n", ["--topics", "0"], "--topics"),
        ("\0\0\0", [], "not a text file"),
    ],
)
def test_a_mistake_is_one_line(tmp_path, capsys, content, flags, message):
    (tmp_path / "posts.csv").write_text(content)
    assert main(["topics", str(tmp_path / "posts.csv"), *flags]) == 2
    out, err = capsys.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert message in err


def test_words_with_combining_marks_stay_whole(tmp_path, capsys):
    themes = ["क्रिकेट मैच गेंद", "सरकार चुनाव संसद"]
    (tmp_path / "lines.txt").write_text("\n".join(themes * 10), encoding="utf-8")
    assert main(["topics", str(tmp_path / "lines.txt"), "--topics", "2", "--json"]) == 0
    found = [sorted(topic["words"]) for topic in json.loads(capsys.readouterr().out)["topics"]]
    assert sorted(found) == sorted(sorted(theme.split()) for theme in themes)


def saved(capsys, tmp_path, *arguments):
    result, _ = topics(capsys, *arguments, "--out", tmp_path / "out.csv")
    return result, pd.read_csv(tmp_path / "out.csv")


@pytest.mark.parametrize("form", ["folder", "lines", "lone column", "table"])
def test_each_documents_topics_line_up_with_the_input(tmp_path, capsys, form):
    texts, path = [*TEXTS[:4], " ", "=cmd|unheard\x0cof", *TEXTS[4:]], tmp_path / "posts.csv"
    if form == "folder":
        (path := tmp_path / "posts").mkdir()
        places = [f"{k:02}.txt" for k in range(32)]
        for name, text in zip(places, texts, strict=True):
            (path / name).write_text(text, "utf-8")
    elif form == "lines":
        (path := tmp_path / "posts.txt").write_text("\r\n".join(texts), "utf-8", newline="")
        places = list(range(1, 33))
    else:
        frame = pd.DataFrame({"body": texts, "id": range(32)})
        frame.iloc[:, : 1 + (form == "table")].to_csv(path, index=False)
        places = list(range(2, 34))
    result, table = saved(capsys, tmp_path, path, *["--column", "body"] * (path.suffix == ".csv"))
    assert table.iloc[:, 0].tolist() == places
    assert table["topic"].isna().tolist() == [k in (4, 5) for k in range(32)]
    assert table["opening"][5] == "'=cmd|unheard of"
    table = table.dropna(subset="topic")
    for k, number in enumerate(table["topic"].astype(int)):
        assert sorted(result["topics"][number - 1]["words"]) == sorted(THEMES[k % 3])
        assert table.filter(like="topic_").iloc[k].idxmax() == f"topic_{number}"


@pytest.mark.parametrize("listed", ["# Not rocket\r\nMOON\r\nCafé; goal\r\n", None])
def test_stop_words_from_a_file_or_the_flag(tmp_path, capsys, listed):
    for k, text in enumerate(TEXTS):
        (tmp_path / f"{k}.txt").write_text(text, "utf-8")
    flags = ["--stop-words", "MOON, café", "--stop-words", "goal"]
    if listed:
        (tmp_path / "stop.txt").write_text(listed, "utf-8-sig")
        flags = ["--stop-words", tmp_path / "stop.txt"]
    result, _ = topics(capsys, tmp_path, *flags)
    found = {word for topic in result["topics"] for word in topic["words"]}
    assert found == set(np.ravel(THEMES)) - {"moon", "café", "goal"}
    assert result["n_documents"] == 30


def test_the_strengths_are_the_estimators(tmp_path, capsys):
    (tmp_path / "posts.txt").write_text("\n".join(TEXTS), "utf-8")
    strengths = {"code_alpha": 0.1, "alpha": 0.02, "exclusive": 0.1, "ldd": 0.01, "l2": 0.03}
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in strengths.items()]
    _, table = saved(capsys, tmp_path, tmp_path / "posts.txt", *flags)
    model = NonoverlapDictionary(3, positive=True, **strengths)
    expected = model.fit_transform(weigh_words(TEXTS, 1000)[0])
    np.testing.assert_allclose(table.filter(like="topic_"), expected, atol=1e-6)


def test_strengths_that_leave_no_topic_are_named(tmp_path, capsys):
    (tmp_path / "posts.txt").write_text("\n".join(TEXTS), "utf-8")
    flags = ["--code-alpha", "5", "--out", tmp_path / "out.csv"]
    with warnings.catch_warnings(action="always"):
        result, err = topics(capsys, tmp_path / "posts.txt", *flags)
    assert result["topics"] == []
    assert "code_alpha=5 is too large" in err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("posts.csv --out posts.csv", "would be overwritten"),
        ("posts.csv --stop-words stop.csv --out stop.csv", "would be overwritten"),
        (". --out topics.csv", "in the folder of documents"),
        ("posts.csv --stop-words stpo.csv", "is not a file"),
        ("posts.csv --stop-words 1,2", "holds no word"),
        ("posts.csv --stop-words posts.csv", "fewer --stop-words"),
        ("posts.csv --alpha -1", "--alpha"),
    ],
)
def test_a_mistaken_flag_changes_no_file(tmp_path, capsys, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame({"body": TEXTS}).to_csv("posts.csv", index=False)
    (tmp_path / "stop.csv").write_text("moon\n")
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    assert main(["topics", *arguments.split()]) == 2
    assert message in capsys.readouterr().err
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


def test_plain_text_is_split_like_any_other():
    text = "It's x86_64 R2D2 e-mail, snake_case; WORDS a bc"
    assert split_words(text) == split_words(text + " é") == ["it", "mail", "words", "bc"]


CELLS = ["Butter; flour", "Moon, orbit, rocket", "Goal\tcoach", "Oven, hot", "League"]


@pytest.mark.parametrize(
    ("content", "column"),
    [
        ("body\r\n" + "\r\n".join(CELLS), None),
        ("Export of May\n\nBody\n" + "\n".join(CELLS), "body"),
        ("sep=;\nbody\n" + "\n".join(f'"{cell}"' for cell in CELLS), None),
        ("body,\n" + "".join(f'"{cell}",\n' for cell in CELLS), None),
        ("Export of May\n\nid;body\n" + "".join(f'7;"{cell}"\n' for cell in CELLS), None),
        ("Export\nid,body,note\n" + "".join(f'7,"{cell}",\n' for cell in CELLS), None),
    ],
)
def test_a_column_as_people_save_it(tmp_path, content, column):
    (tmp_path / "posts.csv").write_text(content, newline="")
    assert list(read_texts(tmp_path / "posts.csv", column)[0].texts) == CELLS
