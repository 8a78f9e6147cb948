"""Some rows of a partitioned table, gathered in its first pass, for checks that work in memory."""

from typing import NamedTuple

import numpy as np
import pandas as pd

# Enough rows to show a leak or a trend plainly, at a small share of the cost of one pass.
MOST_ROWS = 20_000
MOST_CELLS = 500_000
# A few wild targets can ruin a fit, and evenly spaced rows would miss them.
EXTREMES = 5


class Sample(NamedTuple):
    """Rows indexed by their positions among the `n_rows` that they were taken from."""

    spaced: pd.DataFrame
    extreme: pd.DataFrame  # those with the largest and the smallest targets
    n_rows: int

    def rows(self) -> pd.DataFrame:
        others = self.extreme[~self.extreme.index.isin(self.spaced.index)]
        return pd.concat([self.spaced, others]).sort_index()


def step_for(n_rows: int, n_columns: int) -> int:
    """Every so many rows are taken."""
    return -(-n_rows // min(MOST_ROWS, MOST_CELLS // n_columns))


def take(target: str, step: int, frame: pd.DataFrame) -> Sample:
    """The sample of one partition."""
    spaced = _rows_at(frame, np.arange(step // 2, len(frame), step))
    return Sample(spaced, _rows_at(frame, _extremes(frame[target])), len(frame))


def combine(target: str, *samples: Sample) -> Sample:
    """The sample of consecutive partitions."""
    *starts, n_rows = np.cumsum([0, *(sample.n_rows for sample in samples)]).tolist()
    placed = list(zip(samples, starts, strict=True))
    spaced = pd.concat([own.spaced.set_axis(own.spaced.index + start) for own, start in placed])
    extreme = pd.concat([own.extreme.set_axis(own.extreme.index + start) for own, start in placed])
    return Sample(spaced, extreme.iloc[_extremes(extreme[target])], n_rows)


def _extremes(y: pd.Series) -> np.ndarray:
    if y.dtype.kind != "f":
        return np.empty(0, int)
    order = np.argsort(y.to_numpy())
    return np.union1d(order[:EXTREMES], order[-EXTREMES:])


def _rows_at(frame: pd.DataFrame, rows: np.ndarray) -> pd.DataFrame:
    """In one block, and without categories, which differ from partition to partition."""
    taken = frame.iloc[rows].set_axis(rows)
    return taken.astype(dict.fromkeys(taken.select_dtypes("category"), object)).copy()
