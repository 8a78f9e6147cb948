"""Some rows of a partitioned table, gathered in its first pass, for checks that work in memory.

No partition knows how many rows with a target come before it. So each keeps at least as many as the
whole sample may have, and every merge thins them again.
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
    frame = _plain(frame)
    most = _most_rows(frame)
    # A view of every k-th row costs nothing, so the thinning proper is left to the merge.
    spaced = frame.iloc[:: max(len(frame) // (2 * most), 1)]
    return Sample(spaced, _extreme(frame, target), len(frame))


def combine(target: str, *samples: Sample) -> Sample:
    """The sample of consecutive partitions."""
    *starts, n_rows = np.cumsum([0, *(sample.n_rows for sample in samples)]).tolist()
    spaced = []
    extreme = []
    for sample, start in zip(samples, starts, strict=True):
        spaced.append(sample.spaced.set_axis(sample.spaced.index + start))
        extreme.append(sample.extreme.set_axis(sample.extreme.index + start))
    positions = np.concatenate([rows.index for rows in spaced])
    kept = _evenly_spaced(positions, _most_rows(spaced[0]))
    thinned = pd.concat([rows.iloc[np.flatnonzero(rows.index.isin(kept))] for rows in spaced])
    return Sample(thinned, _extreme(pd.concat(extreme), target), n_rows)


def _most_rows(frame: pd.DataFrame) -> int:
    return min(MOST_ROWS, MOST_CELLS // frame.shape[1])


def _evenly_spaced(positions: np.ndarray, most: int) -> np.ndarray:
    """Those of these rising positions that are nearest to an even grid from first to last."""
    if len(positions) <= most:
        return positions
    grid = np.linspace(positions[0], positions[-1], most)
    midpoints = (positions[1:] + positions[:-1]) / 2
    return positions[np.unique(np.searchsorted(midpoints, grid))]


def _extreme(frame: pd.DataFrame, target: str) -> pd.DataFrame:
    y = frame[target].to_numpy()
    if y.dtype.kind != "f":
        return frame.iloc[:0].copy()
    order = np.argsort(y, kind="stable")
    return frame.iloc[np.union1d(order[:EXTREMES], order[-EXTREMES:])].copy()


def _plain(frame: pd.DataFrame) -> pd.DataFrame:
    """Numbered from 0, and without categories, which differ from partition to partition."""
    plain = frame.copy(deep=False)
    plain.index = pd.RangeIndex(len(frame))
    for name in frame.select_dtypes("category"):
        plain[name] = plain[name].astype(object)
    return plain
