"""Some rows of a partitioned table, gathered in its first pass, for checks that work in memory.

No partition knows how many rows with a target come before it. So each keeps as many as the whole
sample may have, and every merge thins them again.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

# Enough rows to show a leak or a trend plainly, in at most 40 MB.
MOST_ROWS = 20_000
MOST_CELLS = 5_000_000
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


def take(target: str, frame: pd.DataFrame) -> Sample:
    """The sample of one partition."""
    frame = frame.reset_index(drop=True)
    spaced = frame.iloc[_evenly_spaced(np.arange(len(frame)), frame.shape[1])]
    return Sample(_plain(spaced), _plain(_extreme(frame, target)), len(frame))


def combine(target: str, *samples: Sample) -> Sample:
    """The sample of consecutive partitions."""
    spaced = []
    extreme = []
    start = 0
    for sample in samples:
        spaced.append(sample.spaced.set_axis(sample.spaced.index + start))
        extreme.append(sample.extreme.set_axis(sample.extreme.index + start))
        start += sample.n_rows
    positions = np.concatenate([rows.index for rows in spaced])
    kept = positions[_evenly_spaced(positions, spaced[0].shape[1])]
    thinned = pd.concat([rows[rows.index.isin(kept)] for rows in spaced])
    return Sample(thinned, _extreme(pd.concat(extreme), target), start)


def _evenly_spaced(positions: np.ndarray, n_columns: int) -> slice | np.ndarray:
    """Which of these rising positions are nearest to an even grid from the first to the last."""
    most = min(MOST_ROWS, MOST_CELLS // n_columns)
    if len(positions) <= most:
        return slice(None)
    grid = np.linspace(positions[0], positions[-1], most)
    midpoints = (positions[1:] + positions[:-1]) / 2
    return np.unique(np.searchsorted(midpoints, grid))


def _extreme(frame: pd.DataFrame, target: str) -> pd.DataFrame:
    y = frame[target]
    if y.dtype.kind != "f":
        return frame.iloc[:0].copy()
    return frame.loc[y.nsmallest(EXTREMES).index.union(y.nlargest(EXTREMES).index)]


def _plain(rows: pd.DataFrame) -> pd.DataFrame:
    """Categories would carry every value of their partition along."""
    plain = rows.copy(deep=False)
    for name in rows.select_dtypes("category"):
        plain[name] = rows[name].astype(object)
    return plain
