"""A folder of Parquet files as one table, which is only ever read a piece at a time."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import dataset, fs

from sparsewise.io.reading.parquet import written_as_categories

CELLS_IN_A_PARTITION = 2**22  # unless one row group has more
UNNAMED_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")
NUMBERS, TEXT, DATES, OTHER = "numbers", "text", "dates", "neither numbers nor text"


class Piece(NamedTuple):
    """Some row groups of a file. Arrow's own fragment would keep the file's footer in memory."""

    path: str
    partition: Any  # what the names of its folders say of its rows
    row_groups: list[int] | None = None

    def open(self) -> Any:
        return dataset.ParquetFileFormat().make_fragment(
            self.path, fs.LocalFileSystem(), self.partition, self.row_groups
        )


class Folder:
    """The files' footers: `n_rows`, the `kinds` of the columns, and which were `categories`."""

    def __init__(self, folder: Path) -> None:
        self.categories: set[str] = set()
        try:
            files = dataset.dataset(folder.resolve(), format="parquet", partitioning="hive")
            self._schema, self._files = _plain(files.schema), list[tuple[Piece, np.ndarray]]()
            for file in sorted(files.get_fragments(), key=_in_counting_order):
                self._add(Piece(file.path, file.partition_expression))
        except (pa.ArrowException, OSError) as error:
            raise ValueError(
                f"{folder.name} must hold only Parquet files of one table ({error})."
            ) from None
        self.n_rows = sum(int(sizes.sum()) for _, sizes in self._files)
        if not self.n_rows:
            raise ValueError(f"{folder.name} has no Parquet file with any rows.")
        fields = (field for field in self._schema if not UNNAMED_INDEX.fullmatch(field.name))
        self.kinds = {field.name: _kind(field.type) for field in fields}

    def _add(self, file: Piece) -> None:
        footer = file.open()
        self.categories |= written_as_categories(footer.metadata.metadata or {})
        # A column can be integers in one file, and floats or all missing in the next.
        schemas = [self._schema, _plain(footer.physical_schema)]
        self._schema = pa.unify_schemas(schemas, promote_options="permissive")
        self._files.append((file, np.array([group.num_rows for group in footer.row_groups], int)))

    def frame(self, names: Sequence[str], as_text: Collection[str], target: str) -> Any:
        """These columns of the rows that have a target, as Dask floats and categories."""
        import dask.dataframe as dd

        dtypes = {name: "category" if name in as_text else "float64" for name in names}
        return dd.from_map(
            partial(_read, self._schema, dtypes, target),
            list(self.pieces(len(names))),
            meta=pd.DataFrame(columns=names).astype(dtypes),
            enforce_metadata=False,
        )

    def read(self, piece: Piece, names: Sequence[str]) -> pd.DataFrame:
        """These columns of a piece, in their own types."""
        return _as_table(self._schema, names, piece).to_pandas()

    def pieces(self, width: int) -> Iterator[Piece]:
        """Runs of row groups, in the order of the rows, for reading so many columns."""
        rows = max(CELLS_IN_A_PARTITION // width, 1)
        for file, sizes in self._files:
            bundles = (np.cumsum(sizes) - sizes) // rows
            for bundle in np.unique(bundles):
                yield file._replace(row_groups=np.flatnonzero(bundles == bundle).tolist())


def _in_counting_order(file: Any) -> list[Any]:
    """part.2 comes before part.10, as in Dask."""
    return [int(text) if k % 2 else text for k, text in enumerate(re.split(r"(\d+)", file.path))]


def _plain(schema: pa.Schema) -> pa.Schema:
    """Without dictionaries, which one file may use for a column and the next not."""
    return pa.schema((field.name, _of_values(field.type)) for field in schema)


def _of_values(kind: pa.DataType) -> pa.DataType:
    return kind.value_type if pa.types.is_dictionary(kind) else kind


def _kind(kind: pa.DataType) -> str:
    types = pa.types
    if types.is_integer(kind) or types.is_floating(kind) or types.is_decimal(kind):
        return NUMBERS
    if kind in (pa.string(), pa.large_string(), pa.string_view(), pa.bool_(), pa.null()):
        return TEXT
    return DATES if types.is_temporal(kind) else OTHER


def _as_table(schema: pa.Schema, names: Iterable[str], piece: Piece) -> pa.Table:
    lean = dataset.ParquetFragmentScanOptions(pre_buffer=False)  # or the bytes are held twice
    try:
        return piece.open().to_table(
            schema, columns=list(names), use_threads=False, fragment_scan_options=lean
        )
    except FileNotFoundError:
        raise ValueError(
            f"{piece.path} is not found. Every worker must see the folder under this path, and "
            "it must not change meanwhile."
        ) from None
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"{piece.path} cannot be read ({error}); write it again.") from None


def _read(schema: pa.Schema, dtypes: dict[str, str], target: str, piece: Piece) -> pd.DataFrame:
    table = _as_table(schema, dtypes, piece)
    columns = {
        name: _as_text(table[name]) if dtype == "category" else _as_floats(table[name])
        for name, dtype in dtypes.items()
    }
    frame, known = pd.DataFrame(columns, copy=False), ~np.isnan(columns[target])
    return frame if known.all() else frame[known]


def _as_floats(column: pa.ChunkedArray) -> np.ndarray:
    return column.cast(pa.float64(), safe=False).to_numpy()


def _as_text(column: pa.ChunkedArray) -> pd.Series:
    if column.type == pa.bool_():
        column = pc.if_else(column, "True", "False")
    text = pc.utf8_trim_whitespace(pc.fill_null(column.cast(pa.large_string()), ""))
    return text.dictionary_encode().to_pandas()
