"""Read a Parquet file, as the data frame that it holds."""

from base64 import b64decode
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import DTypeLike

from sparsewise.tables.reading.cells import Cells, check_cells
from sparsewise.tables.reading.frames import DeferredColumn, cells_of, cells_of_columns, exact_frame

if TYPE_CHECKING:
    from pyarrow.parquet import FileMetaData, ParquetFile

LONG_COLUMN = 50_000  # rows; a shorter column is not worth a read of its own


def read_parquet(file: Path, transpose: bool) -> Cells:
    with _opened(file) as source:
        metadata = source.metadata
        check_cells(metadata.num_rows * metadata.num_columns, file.name)
        categories = written_as_categories(metadata.metadata or {})
        names = source.schema_arrow.names
        if metadata.num_rows >= LONG_COLUMN and len(set(names)) == len(names) and not transpose:
            cells = _with_deferred_numbers(file, source)
        else:
            frame = exact_frame(source.read())
            if frame.empty:
                raise ValueError(f"{file.name} has no rows or no columns.")
            cells = cells_of(frame, transpose)
    return cells if transpose else replace(cells, categories=cells.categories | categories)


@contextmanager
def _opened(file: Path, metadata: "FileMetaData | None" = None) -> Iterator["ParquetFile"]:
    from pyarrow import parquet

    try:
        with file.open("rb") as stream:
            yield parquet.ParquetFile(stream, metadata=metadata, pre_buffer=False)
    except pa.ArrowException as error:
        raise ValueError(f"{file.name} is not a whole Parquet file ({error}).") from None


@dataclass(frozen=True)
class _Column(DeferredColumn):
    file: Path
    metadata: "FileMetaData"
    name: str

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self._read().column(0), dtype)

    def series(self) -> pd.Series:
        return exact_frame(self._read()).iloc[:, 0]

    def _read(self) -> pa.Table:
        with _opened(self.file, self.metadata) as source:
            return source.read([self.name], use_threads=False).select([self.name])


def _with_deferred_numbers(file: Path, source: "ParquetFile") -> Cells:
    """Numbers stay in the file until they have a place to go, so they are never held twice."""
    schema = source.schema_arrow
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    fields = [field for field in schema if field.name not in index]
    if not fields:
        raise ValueError(f"{file.name} has no rows or no columns.")
    deferred = {  # the first is read, to give the index its length
        field.name: _Column(file, source.metadata, field.name)
        for field in fields[1:]
        if pa.types.is_floating(field.type) or pa.types.is_integer(field.type)
    }
    rest = [name for name in schema.names if name not in deferred]
    frame = exact_frame(source.read(rest).select(rest))
    others = (column for _, column in frame.items())
    columns = [deferred.get(field.name) or next(others) for field in fields]
    return cells_of_columns(frame.index, schema.empty_table().to_pandas().columns, columns)


def written_as_categories(metadata: dict[bytes, bytes]) -> set[str]:
    """Categories of numbers come back from Parquet as numbers; only the writer's schema tells."""
    written = metadata.get(b"ARROW:schema")
    if not written:
        return set()
    schema = pa.ipc.read_schema(pa.py_buffer(b64decode(written)))
    return {field.name.strip() for field in schema if pa.types.is_dictionary(field.type)}
