"""Read documents: the files of a folder, a column of a table, or the lines of a file."""

import os
from collections import Counter
from collections.abc import Sequence
from io import StringIO
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from sparsewise.data.names import find_column
from sparsewise.data.words import split_words
from sparsewise.tables.reading.cells import Cells, Reading
from sparsewise.tables.reading.delimited import SEPARATORS, as_text, read_delimited
from sparsewise.tables.reading.files import PARQUET, WORKBOOKS, read_bytes, read_file
from sparsewise.tables.reading.splitting import split_rows

TABLE_SUFFIXES = {".csv", ".tsv"}
MOST_TITLES = 20  # lines above the header of a single column


class Documents(NamedTuple):
    """Texts, blank ones too, and where each is: its file, or the number of its line or row."""

    texts: Sequence[str]
    places: Sequence[str | int]
    unit: str


def read_texts(
    path: Path, column: str | None = None, skipped: Sequence[Path] = ()
) -> tuple[Documents, list[str]]:
    """The documents, and notes on how they were read. A folder's `skipped` files are not read."""
    notes: list[str] = []
    if path.is_dir():
        if column is not None:
            raise ValueError(f"--column is for a CSV file, but {path} is a folder. Leave it out.")
        return _read_folder(path, skipped, notes), notes
    if path.suffix.lower() in WORKBOOKS | PARQUET:
        cells = read_file(path, [column] if column else [], Reading())
        assert isinstance(cells, Cells)
        return _pick(cells, column, notes), notes
    text = _read_text(path)
    if column is None and TABLE_SUFFIXES.isdisjoint(map(str.lower, path.suffixes)):
        notes.append("Took each line as a document. If the file is a table, give --column.")
        lines = StringIO(text, newline=None).readlines()
        return Documents(lines, range(1, len(lines) + 1), "line"), notes
    return _read_column(path, text, column, notes), notes


def read_stop_words(sources: Sequence[str]) -> tuple[list[str], list[Path]]:
    """The words in these files or lists of words, and the files among them."""
    words: list[str] = []
    files: list[Path] = []
    for source in sources:
        if os.path.exists(source) and not os.path.isdir(source):
            files.append(Path(source))
            lines = _read_text(files[-1]).splitlines()
            text = " ".join(line for line in lines if not line.lstrip().startswith("#"))
        elif "," not in source and set(source) & set("./\\"):
            raise ValueError(
                f"--stop-words {source!r} is not a file. Name a text file, or give the words "
                "themselves, such as edu,com."
            )
        else:
            text = source
        found = split_words(text)
        if not found:
            raise ValueError(f"--stop-words {source!r} holds no word of two or more letters.")
        words += found
    return list(dict.fromkeys(words)), files


def _read_text(path: Path) -> str:
    text = as_text(read_bytes(path))
    if text is None:
        raise ValueError(f"{path.name} is not a text file that can be read; save it as UTF-8.")
    return text


def _read_folder(folder: Path, skipped: Sequence[Path], notes: list[str]) -> Documents:
    """Every file that is not hidden, in subfolders too."""
    texts = {
        file.relative_to(folder): as_text(file.read_bytes())
        for file in sorted(folder.rglob("*"))
        if file.is_file()
        and not any(part.startswith(".") for part in file.relative_to(folder).parts)
        and not any(map(file.samefile, skipped))
    }
    if unread := [file.name for file, text in texts.items() if text is None]:
        notes.append(f"Left out {len(unread)} of the files as not text, such as {unread[0]!r}.")
    read = {file.as_posix(): text for file, text in texts.items() if text is not None}
    return Documents(list(read.values()), list(read), "file")


def _read_column(file: Path, text: str, column: str | None, notes: list[str]) -> Documents:
    lone = _lone_column(text, column)
    if not lone:
        cells = read_delimited(text, file.name, [column] if column else [], Reading())
        return _pick(cells, column, notes)
    header, *texts = lone.values()
    if column is None:
        notes.append(f"Took {header[:40]!r} as the header. If it is a title, give --column.")
    else:
        find_column([header.strip()], column, "--column")
    return Documents(texts, list(lone)[1:], "line")


def _pick(cells: Cells, column: str | None, notes: list[str]) -> Documents:
    if column is not None:
        index = find_column(cells.names, column, "--column")
    else:
        words = [len(" ".join(cells.column(j)).split()) for j in range(len(cells.names))]
        index = words.index(max(words))
        name = cells.names[index]
        notes.append(f"Took the column {name!r} as the text. To change that, give --column.")
    return Documents(cells.column(index), cells.places.tolist(), cells.unit)


def _lone_column(text: str, column: str | None) -> dict[int, str]:
    """The header and the cells by the line that each starts on, if the table has one column."""
    first = text.lstrip().partition("\n")[0].rstrip("\r")
    separator = first[-1] if first.endswith(tuple(SEPARATORS)) else ","
    rows = _rows(text, separator)
    cells = {line: separator.join(row).rstrip(separator) for line, row in rows.items()}
    if first.casefold() == f"sep={separator}" and cells:  # a hint for Excel
        del cells[min(cells)]
    wanted = (column or "").strip().casefold()
    for line, cell in islice(cells.items(), MOST_TITLES if wanted else 0):
        if cell.strip().casefold() == wanted:
            return {place: cell for place, cell in cells.items() if place >= line}
    if not cells or set(cells[min(cells)]) & set(SEPARATORS):
        return {}
    # The first line may also be a title, above a table whose rows have equally many cells.
    for separator in SEPARATORS:
        rows = _rows(text, separator)
        widths = Counter(len(row) for row in rows.values() if any(row[1:]))
        if max(widths.values(), default=0) > max(len(rows) / 2, 1):
            return {}
    return cells


def _rows(text: str, separator: str) -> dict[int, list[str]]:
    """The rows by the line that each starts on, or none if the quotes do not fit the separator."""
    try:
        grid = split_rows(text.encode(), separator, usual_width=1)
    except ValueError:
        return {}
    # An empty line is no row, but "" is a document without words.
    lines = StringIO(text, newline=None).readlines()
    places = enumerate(grid.places.tolist())
    return {place: grid.cells(row) for row, place in places if lines[place - 1] != "\n"}
