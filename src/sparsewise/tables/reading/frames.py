"""Read a data frame as the CSV of it would be read, but keep its numbers."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import TypeAlias

import narwhals as nw
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from narwhals.typing import IntoDataFrame
from numpy.typing import DTypeLike
from pandas.api.types import infer_dtype

from sparsewise.data.checks import is_category
from sparsewise.data.frames import as_pandas
from sparsewise.data.names import listed
from sparsewise.tables.reading.cells import Cells, Numbers, Reading, check_cells, joined

LONG_INTEGERS = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}


class DeferredColumn(ABC):
    """A column of numbers that is read only when it is needed."""

    @abstractmethod
    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray: ...

    @abstractmethod
    def series(self) -> pd.Series: ...


Column: TypeAlias = pd.Series | DeferredColumn


def read_frame(source: IntoDataFrame, reading: Reading) -> Cells:
    """The cells of a pandas, Polars or Arrow frame."""
    for option in ("sheet", "separator", "encoding"):
        if getattr(reading, option) is not None:
            raise ValueError(f"--{option} is for a file, and this is a data frame. Leave it out.")
    if reading.no_header:
        raise ValueError("--no-header is for a file, and this is a data frame. Leave it out.")
    frame = _as_frame(source)
    if frame.empty:
        raise ValueError("The data frame has no rows or no columns.")
    check_cells(frame.size, "The data frame")
    return cells_of(frame, reading.transpose)


def exact_frame(table: pa.Table) -> pd.DataFrame:
    """As `to_pandas`, which would round long integers to floats if one of them is null."""
    rounded = any(column.type in LONG_INTEGERS and column.null_count for column in table.columns)
    return table.to_pandas(types_mapper=LONG_INTEGERS.get if rounded else None)


def _as_frame(given: IntoDataFrame) -> pd.DataFrame:
    if isinstance(given, pa.Table | pa.RecordBatch):
        return exact_frame(given)
    frame = as_pandas(given, "data", keep_dates=True)
    return frame if frame is given else exact_frame(nw.from_native(given).to_arrow())


def cells_of(source: IntoDataFrame, transpose: bool = False) -> Cells:
    frame = _as_frame(source)
    columns = [column for _, column in frame.items()]
    return cells_of_columns(frame.index, frame.columns, columns, transpose)


def cells_of_columns(
    index: pd.Index, labels: pd.Index, columns: list[Column], transpose: bool = False
) -> Cells:
    """From the parts of a frame. An index that has a name, or is text, becomes a column."""
    headings = list(labels)
    if any(index.names) or index.inferred_type == "string":
        levels = pd.DataFrame(index=index, columns=labels[:0]).reset_index(allow_duplicates=True)
        columns = [column for _, column in levels.items()] + columns
        headings[:0] = ["level_0"] if index.names == [None] and "index" in headings else levels
    names = joined([pa.array(map(str, headings), pa.large_string())]).to_pylist()
    spans = [j for j, column in enumerate(columns) if _holds_durations(column)]
    columns = [_in_days(column) if j in spans else column for j, column in enumerate(columns)]
    cells = _transposed(names, columns) if transpose else _upright(names, columns, len(index))
    return replace(cells, notes=durations_note([names[j] for j in spans]))


def durations_note(names: list[str]) -> list[str]:
    return [f"Took the durations in {listed(names)} as numbers of days."] if names else []


def _holds_durations(column: Column) -> bool:
    if isinstance(column, DeferredColumn):
        return False
    return column.dtype.kind == "m" or (
        column.dtype == object and infer_dtype(column) == "timedelta"
    )


def _in_days(column: pd.Series) -> pd.Series:
    return pd.to_timedelta(column).dt.total_seconds() / 86_400


def _upright(names: list[str], columns: list[Column], length: int) -> Cells:
    def spell(which: np.ndarray, rows: np.ndarray) -> pa.Array:
        chosen = (columns[j] for j in which)
        loaded = (c.series() if isinstance(c, DeferredColumn) else c for c in chosen)
        return joined(_as_text(column.iloc[rows]) for column in loaded)

    numbers = [c if isinstance(c, DeferredColumn) else _as_numbers(c) for c in columns]
    numeric = np.array([column is not None for column in numbers], bool)
    others: dict[int, pd.Series] = {j: columns[j] for j in np.flatnonzero(~numeric).tolist()}
    cells = Cells.of_columns(
        names,
        map(_as_text, others.values()),
        numeric=numeric,
        numbers=Numbers(numbers, spell),
        places=np.arange(1, length + 1),
        unit="row",
    )
    categories = frozenset(names[j] for j, column in others.items() if is_category(column.dtype))
    ordered = {j: c.cat.categories for j, c in others.items() if getattr(c.dtype, "ordered", False)}
    orders = {names[j]: levels.astype(str).tolist() for j, levels in ordered.items()}
    return replace(cells, typed=True, categories=categories, orders=orders)


def _transposed(headings: list[str], columns: list[pd.Series]) -> Cells:
    """The first column holds the names of the variables, and each of the others is a sample."""
    names = [headings[0], *joined([_as_text(columns[0])]).to_pylist()]
    samples = columns[1:]

    def spell(variables: np.ndarray, rows: np.ndarray) -> pa.Array:
        text = joined(_as_text(samples[i].iloc[variables - 1]) for i in rows)
        return text.take(np.arange(len(text)).reshape(len(rows), len(variables)).T.ravel())

    matrix = np.empty((len(names), len(samples)))
    numeric = np.arange(len(names)) > 0
    texts = [pa.array(headings[1:], pa.large_string())]
    for i, sample in enumerate(samples):
        numbers = _as_numbers(sample)
        if numbers is None:  # then every variable has some text
            texts.append(spell(np.flatnonzero(numeric), np.arange(len(samples))))
            numeric[:] = False
            break
        matrix[1:, i] = numbers
    cells = Cells.of_columns(
        names,
        texts,
        numeric=numeric,
        numbers=Numbers(list(matrix), spell),
        places=np.arange(2, len(columns) + 1),
        unit="column",
    )
    return replace(cells, typed=True)


def _as_numbers(column: pd.Series) -> np.ndarray | None:
    if column.dtype.kind not in "fiu":
        return None
    if isinstance(column.dtype, np.dtype):
        return column.to_numpy()
    return column.to_numpy(float, na_value=np.nan)


def _as_text(column: pd.Series) -> pa.Array:
    if column.dtype.kind == "f":  # the shortest digits of a float32 are another float64
        numbers = column.to_numpy(float, na_value=np.nan)
        values = pa.array(numbers, from_pandas=True).cast(pa.string())
        # Arrow writes long whole numbers with an exponent, which would spoil an identifier.
        whole = (np.abs(numbers) < 2**53) & (np.round(numbers) == numbers)
        digits = pa.array(np.where(whole, numbers, 0).astype(np.int64)).cast(pa.string())
        values = pc.if_else(whole, digits, values)
    elif column.dtype.kind in "iu":
        values = pa.array(column)
    elif isinstance(column.dtype, pd.CategoricalDtype):
        codes = column.cat.codes.to_numpy()
        levels = pa.array(_spelt(column.cat.categories.to_series()), pa.string())
        values = levels.take(pa.array(codes, mask=codes < 0))
    else:
        gaps = column.isna().to_numpy()
        values = pa.array(_spelt(column), pa.string(), mask=gaps)
    return pc.fill_null(values.cast(pa.large_string()), "")


def _spelt(column: pd.Series) -> np.ndarray:
    try:
        return column.astype(str).to_numpy(object)
    except UnicodeDecodeError:  # bytes that are no text, such as a digest
        return np.array(list(map(repr, column)), object)
