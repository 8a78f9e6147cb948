"""A folder of Parquet files as one table, which is only ever read a piece at a time."""

from collections.abc import Collection, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from sparsewise.data.lazy import DaskFrame
from sparsewise.data.spellings import MISSING
from sparsewise.distributed.folders.listing import Keys, list_table
from sparsewise.distributed.folders.schema import Schema
from sparsewise.tables.reading import values
from sparsewise.tables.reading.frames import exact_frame
from sparsewise.tables.reading.parquet import written_as_categories

CELLS_IN_A_PARTITION = 2**22  # unless one row group has more

Types = dict[str, pa.DataType]


class Piece(NamedTuple):
    """Some row groups of a file."""

    path: str
    keys: Keys  # what the names of its folders say of its rows
    row_groups: list[int] | None = None


class Folder:
    """The files' footers: `n_rows`, the `kinds` of the columns, and which were `categories`.

    `notes` says which files were left out.
    """

    def __init__(self, folder: Path) -> None:
        self.categories: set[str] = set()
        self._schema = Schema()
        self._files = list[tuple[Piece, np.ndarray]]()
        where = ""
        try:
            files, declared, self.notes = list_table(folder)
            for path, keys in files:
                where = f"{path.name}: "
                footer = parquet.read_metadata(path)
                self.categories |= written_as_categories(footer.metadata or {})
                stored = footer.schema.to_arrow_schema() if declared is None else declared
                self._schema.add(stored, keys, path.name)
                sizes = [footer.row_group(k).num_rows for k in range(footer.num_row_groups)]
                self._files.append((Piece(str(path), keys), np.array(sizes, int)))
        except (pa.ArrowException, OSError) as error:
            raise ValueError(
                f"{folder.name} must hold only Parquet files of one table ({where}{error})."
            ) from None
        self.n_rows = sum(int(sizes.sum()) for _, sizes in self._files)
        if not self.n_rows:
            raise ValueError(f"{folder.name} has no Parquet file with any rows.")
        self._schema.settle()
        self.kinds = self._schema.kinds
        self.conflicts = self._schema.conflicts

    def _types(self, names: Sequence[str], cure: str) -> Types:
        for name in filter(self.conflicts.__contains__, names):
            raise ValueError(f"{self.conflicts[name]}{cure}.")
        return {name: self._schema.types[name] for name in names}

    def frame(self, names: Sequence[str], as_text: Collection[str], target: str) -> DaskFrame:
        """These columns of the rows that have a target, as Dask floats and categories."""
        import dask.dataframe as dd

        dtypes = {name: "category" if name in as_text else "float64" for name in names}
        return dd.from_map(
            partial(_read, self._types(names, ", or name it in --drop"), dtypes, target),
            list(self.pieces(len(dtypes))),
            meta=pd.DataFrame(columns=list(dtypes)).astype(dtypes),
            enforce_metadata=False,
        )

    def read(self, piece: Piece, names: Sequence[str]) -> pd.DataFrame:
        """These columns of a piece, in their own types. What a folder's name gives is text."""
        return exact_frame(_as_table(self._types(names, ""), piece))

    def pieces(self, width: int) -> Iterator[Piece]:
        """Runs of row groups, in the order of the rows, for reading so many columns."""
        rows = max(CELLS_IN_A_PARTITION // width, 1)
        for file, sizes in self._files:
            bundles = (np.cumsum(sizes) - sizes) // rows
            for bundle in np.unique(bundles):
                yield file._replace(row_groups=np.flatnonzero(bundles == bundle).tolist())


def _as_table(types: Types, piece: Piece) -> pa.Table:
    try:
        with parquet.ParquetFile(piece.path, pre_buffer=False) as file:  # or bytes are held twice
            stored = types.keys() & file.schema_arrow.names
            table = file.read_row_groups(piece.row_groups, list(stored), use_threads=False)
            count = sum(file.metadata.row_group(k).num_rows for k in piece.row_groups or ())
        return pa.table(
            {
                name: table[name].cast(kind, safe=False)
                if name in stored
                else pa.repeat(_key(piece.keys.get(name), kind), count)
                for name, kind in types.items()
            }
        )
    except FileNotFoundError:
        raise ValueError(
            f"{piece.path} is not found. Every worker must see the folder under this path, and "
            "it must not change meanwhile."
        ) from None
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"{piece.path} cannot be read ({error}); write it again.") from None


def _key(text: str | None, kind: pa.DataType) -> pa.Scalar:
    return pa.scalar(None, kind) if text is None else pa.scalar(text).cast(kind)


def _read(types: Types, dtypes: dict[str, str], target: str, piece: Piece) -> pd.DataFrame:
    table = _as_table(types, piece)
    columns = {
        name: _as_text(table[name]) if dtype == "category" else _as_floats(table[name])
        for name, dtype in dtypes.items()
    }
    frame = pd.DataFrame(columns, copy=False)
    if dtypes[target] == "category":  # in which a lone "-" may be a class
        labels = frame[target].cat.categories
        gaps = [label for label in labels if label.lower() in MISSING - {"-"}]
        known = ~frame[target].isin(gaps).to_numpy()
    else:
        known = ~np.isnan(columns[target])
    return frame if known.all() else frame[known]


def _as_floats(column: pa.ChunkedArray) -> np.ndarray:
    if column.type == pa.large_string():  # from a folder's name
        gaps = pc.is_in(pc.utf8_lower(column), pa.array(values.MISSING, column.type))
        column = pc.if_else(gaps, None, column)
    return column.cast(pa.float64(), safe=False).to_numpy()


def _as_text(column: pa.ChunkedArray) -> pd.Series:
    if column.type == pa.bool_():
        column = pc.if_else(column, "True", "False")
    text = pc.utf8_trim_whitespace(pc.fill_null(column.cast(pa.large_string()), ""))
    return text.dictionary_encode().to_pandas()
