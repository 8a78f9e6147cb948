"""Open a user's file with the reader for its format."""

import bz2
import gzip
import lzma
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator
from functools import partial
from io import BufferedIOBase
from pathlib import Path
from typing import IO, TYPE_CHECKING

from sparsewise.tables.reading.annotated import is_annotated_source, read_annotated
from sparsewise.tables.reading.cells import Cells, Reading
from sparsewise.tables.reading.delimited import BYTES_TO_FIND_HEADER, as_text, read_delimited
from sparsewise.tables.reading.frames import read_frame
from sparsewise.tables.reading.parquet import read_parquet
from sparsewise.tables.reading.statistical import READERS, read_statistical
from sparsewise.tables.reading.streaming import stream_table
from sparsewise.tables.reading.svmlight import SparseRows, is_svmlight, read_svmlight
from sparsewise.tables.reading.workbook import read_workbook

if TYPE_CHECKING:
    from anndata import AnnData
    from narwhals.typing import IntoDataFrame

MOST_BYTES = 2 * 10**9
START_BYTES = 4 * BYTES_TO_FIND_HEADER  # read as text, to see how to stream the rest
LEAST_STARTS = 3  # a text file must be so many times as long for that to pay
WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
PARQUET = {".parquet", ".pq"}


def read_source(
    source: "Path | IntoDataFrame | AnnData",
    wanted: Collection[str],
    reading: Reading,
    labels: Collection[str] = (),
) -> Cells | SparseRows:
    """The table in a file or a data frame."""
    if is_annotated_source(source):
        return read_annotated(source, wanted, reading)
    if reading.layer is not None:
        raise ValueError("--layer is for AnnData and .h5ad files. Leave it out.")
    if isinstance(source, Path):
        return read_file(source, wanted, reading, labels)
    return read_frame(source, reading)


def read_file(
    file: Path, wanted: Collection[str], reading: Reading, labels: Collection[str] = ()
) -> Cells | SparseRows:
    """The table in a file. `wanted` names columns that it should have, to tell its header by.

    Naming the columns that will be taken as `labels` can save a second pass over the file.
    """
    suffix = file.suffix.lower()
    if reading.sheet is not None and suffix not in WORKBOOKS:
        raise ValueError(f"--sheet is for a workbook, and {file.name} is none. Leave it out.")
    if suffix in READERS:
        return read_statistical(file, reading)
    if suffix in PARQUET:
        if reading.no_header:
            raise ValueError(f"{file.name} has its own column names; leave out --no-header.")
        return read_parquet(file, reading.transpose)
    if suffix not in WORKBOOKS and file.is_file():  # a pipe can be read only once
        opener = partial(_blocks, file)
        start = next(opener(START_BYTES), b"")
        long = len(start) > START_BYTES and next(opener(1, LEAST_STARTS * START_BYTES), b"")
        if long and not is_svmlight(start):
            cells = stream_table(start, opener, file.name, wanted, reading, labels)
            if cells is not None:
                return cells
    content = read_bytes(file)
    if suffix in WORKBOOKS:
        return read_workbook(content, file.name, () if reading.transpose else wanted, reading)
    if is_svmlight(content):
        if reading != Reading():
            raise ValueError(f"{file.name} is svmlight, which takes no flag on how to read it.")
        return read_svmlight(content, file.name)
    text = as_text(content, reading.encoding)
    if text is None:
        raise ValueError(
            f"{file.name} is not a text file that can be read: it holds NUL bytes, or letters in "
            "another encoding. Give its --encoding, or save it as UTF-8 CSV, .xlsx or .parquet."
        )
    del content
    return read_delimited(text, file.name, wanted, reading, labels)


def _only_member(file: Path, mode: str) -> IO[bytes]:
    with zipfile.ZipFile(file) as archive:
        members = [n for n in archive.namelist() if not (n.endswith("/") or "__MACOSX/" in n)]
        if len(members) != 1:
            raise ValueError(f"{file.name} holds {len(members)} files; unpack it and give one.")
        return archive.open(members[0])


OPENERS: dict[str, Callable[..., IO[bytes] | BufferedIOBase]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _only_member,
}


def read_bytes(file: Path) -> bytes:
    """The file's content, unpacked."""
    return b"".join(_blocks(file, MOST_BYTES + 1))


def _blocks(file: Path, size: int, skip: int = 0) -> Iterator[bytes]:
    """The unpacked content after `skip` bytes, in blocks that go on to the end of a line."""
    try:
        with OPENERS.get(file.suffix.lower(), open)(file, "rb") as stream:
            room = MOST_BYTES - len(stream.read(skip))
            while file.stat().st_size <= MOST_BYTES:
                block = stream.read(size)
                block += stream.readline(max(room + 1 - len(block), 0))
                if not block:
                    return
                room -= len(block)
                if room < 0:
                    break
                yield block
    except (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as e:
        raise ValueError(f"{file.name} cannot be read ({e}); copy or save it again.") from None
    raise ValueError(
        f"{file.name} holds more than {MOST_BYTES / 1e9:g} GB, the most that is read whole. Use "
        "fewer rows or columns, or give a folder of Parquet files."
    )
