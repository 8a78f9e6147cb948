"""Data frames of any library, as pandas frames. Asking whether X is one imports nothing."""

from typing import TYPE_CHECKING, Any

from sparsewise._checks import Frame

if TYPE_CHECKING:
    import pandas as pd


def is_frame(X: object) -> bool:
    # Polars warns when a lazy frame is asked for its columns.
    return hasattr(X, "collect_schema") or hasattr(X, "columns")


def as_pandas(frame: Any, name: str = "X", *, keep_dates: bool = False) -> "pd.DataFrame":
    """The frame itself if it is pandas', and otherwise a copy with the same types.

    Polars takes dates among nothing but numbers as numbers, and so does this.
    """
    if hasattr(frame, "iloc"):
        return frame
    import narwhals as nw
    import pyarrow as pa

    if isinstance(frame, pa.RecordBatch):
        frame = pa.Table.from_batches([frame])
    if not keep_dates and nw.dependencies.is_polars_dataframe(frame):
        others = [c for c in frame if not c.dtype.is_numeric() and str(c.dtype) != "Boolean"]
        if all(column.dtype.is_temporal() for column in others):
            frame = frame.with_columns(column.to_physical() for column in others)
    try:
        return nw.from_native(frame, eager_only=True).to_pandas()
    except TypeError:
        raise ValueError(
            f"{name} is a {type(frame).__name__}, but this needs a pandas, Polars or Arrow frame "
            f"in memory. For a lazy frame, pass {name}.collect()."
        ) from None


def take_columns(frame: Any, positions: list[int]) -> Frame:
    """Some columns, as a frame of the same library."""
    if hasattr(frame, "iloc"):
        return frame.iloc[:, positions]
    return frame.select(positions) if hasattr(frame, "column_names") else frame[:, positions]


def stack_frames(first: "pd.DataFrame", second: "pd.DataFrame") -> "pd.DataFrame":
    """Two pandas frames with the same columns as one. Categories stay so, even if they differ."""
    import pandas as pd

    coded = [name for name, dtype in first.dtypes.items() if isinstance(dtype, pd.CategoricalDtype)]
    both = pd.concat([first, second.set_axis(first.columns, axis=1)])
    return both.astype(dict.fromkeys(coded, "category"))
