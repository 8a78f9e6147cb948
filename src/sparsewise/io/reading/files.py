"""Open a user's file with the reader for its format."""

import bz2
import gzip
import lzma
import zipfile
import zlib
from collections.abc import Callable, Collection
from pathlib import Path
from typing import IO, Any

from sparsewise.data.frames import as_pandas
from sparsewise.io.reading.cells import Cells, Reading
from sparsewise.io.reading.delimited import as_text, read_delimited
from sparsewise.io.reading.frames import cells_of, read_parquet
from sparsewise.io.reading.svmlight import SparseRows, is_svmlight, read_svmlight
from sparsewise.io.reading.workbook import read_workbook

MOST_BYTES = 2 * 10**9
WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
PARQUET = {".parquet", ".pq"}


def read_source(data: Any, wanted: Collection[str], reading: Reading) -> Cells | SparseRows:
    """The table in a file or a data frame."""
    if isinstance(data, Path):
        return read_file(data, wanted, reading)
    return cells_of(as_pandas(data), reading.transpose)


def read_file(file: Path, wanted: Collection[str], reading: Reading) -> Cells | SparseRows:
    """The table in a file. `wanted` names columns that it should have, to tell its header by."""
    wanted = () if reading.transpose else wanted
    suffix = file.suffix.lower()
    if reading.sheet is not None and suffix not in WORKBOOKS:
        raise ValueError(f"--sheet is for a workbook, and {file.name} is none. Leave it out.")
    if suffix in PARQUET:
        return read_parquet(file, reading.transpose)
    content = read_bytes(file)
    if suffix in WORKBOOKS:
        return read_workbook(content, file.name, wanted, reading)
    if is_svmlight(content):
        if reading != Reading():
            raise ValueError(f"{file.name} is svmlight, which takes no flag on how to read it.")
        return read_svmlight(content, file.name)
    if (text := as_text(content, reading.encoding)) is None:
        raise ValueError(
            f"{file.name} is not a text file that can be read. Give its --encoding, or save it "
            "as UTF-8 CSV, .xlsx or .parquet."
        )
    del content
    return read_delimited(text, file.name, wanted, reading)


def _only_member(file: Path, mode: str) -> IO[bytes]:
    with zipfile.ZipFile(file) as archive:
        members = [n for n in archive.namelist() if not (n.endswith("/") or "__MACOSX/" in n)]
        if len(members) != 1:
            raise ValueError(f"{file.name} holds {len(members)} files; unpack it and give one.")
        return archive.open(members[0])


OPENERS: dict[str, Callable[[Path, str], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _only_member,
}


def read_bytes(file: Path) -> bytes:
    """The file's content, unpacked."""
    try:
        with OPENERS.get(file.suffix.lower(), open)(file, "rb") as stream:
            if file.stat().st_size <= MOST_BYTES >= len(content := stream.read(MOST_BYTES + 1)):
                return content
    except (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as e:
        raise ValueError(f"{file.name} cannot be read ({e}); copy or save it again.") from None
    raise ValueError(
        f"{file.name} holds more than {MOST_BYTES / 1e9:g} GB, the most that is read whole. Use "
        "fewer rows or columns, or for regression give a folder of Parquet files."
    )
