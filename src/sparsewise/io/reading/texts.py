"""Read documents: the files of a folder, a column of a table, or the lines of a file."""

import csv
from collections.abc import Sequence
from io import StringIO
from pathlib import Path

from sparsewise.data.names import find_column
from sparsewise.io.reading.cells import Cells, Reading
from sparsewise.io.reading.delimited import LONGEST_CELL, SEPARATORS, as_text, read_delimited
from sparsewise.io.reading.files import PARQUET, WORKBOOKS, read_bytes, read_file

TABLE_SUFFIXES = {".csv", ".tsv"}


def read_texts(path: Path, column: str | None = None) -> tuple[list[str], list[str]]:
    """The documents that are not blank, and notes on how they were read."""
    notes: list[str] = []
    if path.is_dir():
        if column is not None:
            raise ValueError(f"--column is for a CSV file, but {path} is a folder. Leave it out.")
        texts: Sequence[str] = _read_folder(path, notes)
    elif path.suffix.lower() in WORKBOOKS | PARQUET:
        cells = read_file(path, [column] if column else [], Reading())
        assert isinstance(cells, Cells)
        texts = _pick(cells, column, notes)
    elif (text := as_text(read_bytes(path))) is None:
        raise ValueError(f"{path.name} is not a text file that can be read; save it as UTF-8.")
    elif column is None and TABLE_SUFFIXES.isdisjoint(map(str.lower, path.suffixes)):
        notes.append("Took each line as a document. If the file is a table, give --column.")
        texts = text.splitlines()
    else:
        texts = _read_column(path, text, column, notes)
    return [text for text in texts if text.strip()], notes


def _read_folder(folder: Path, notes: list[str]) -> list[str]:
    """Every file that is not hidden, in subfolders too."""
    texts = {
        file: as_text(file.read_bytes())
        for file in sorted(folder.rglob("*"))
        if file.is_file() and not any(p.startswith(".") for p in file.relative_to(folder).parts)
    }
    if unread := [file.name for file, text in texts.items() if text is None]:
        notes.append(f"Left out {len(unread)} of the files as not text, such as {unread[0]!r}.")
    return [text for text in texts.values() if text is not None]


def _read_column(file: Path, text: str, column: str | None, notes: list[str]) -> Sequence[str]:
    csv.field_size_limit(LONGEST_CELL)
    if lone := _lone_column(text, column):
        find_column(lone[:1], column or lone[0], "--column")
        return lone[1:]
    return _pick(
        read_delimited(text, file.name, [column] if column else [], Reading()), column, notes
    )


def _pick(cells: Cells, column: str | None, notes: list[str]) -> Sequence[str]:
    if column is not None:
        return cells.column(find_column(cells.names, column, "--column"))
    words = [len(" ".join(cells.column(j)).split()) for j in range(len(cells.names))]
    wordiest = words.index(max(words))
    name = cells.names[wordiest]
    notes.append(f"Took the column {name!r} as the text. To change that, give --column.")
    return cells.column(wordiest)


def _lone_column(text: str, column: str | None) -> Sequence[str]:
    """The header and the cells, if the table has only one column."""
    try:
        rows = [row for row in csv.reader(StringIO(text, newline=""), strict=True) if row]
    except csv.Error:
        return []
    cells = [",".join(row) for row in rows]
    if not cells or set(cells[0]) & set(SEPARATORS):
        return []
    named = column is not None and cells[0].strip().casefold() == column.strip().casefold()
    # Otherwise the first line may be a title, above a header that has separators.
    plain = all(len(row) == 1 for row in rows) and not set("".join(cells[:5])) & set(";\t|")
    return cells if named or plain else []
