"""Encode a partitioned table so that its missing numbers can be filled after the last pass.

Each gap gets a provisional value, and each column with gaps an extra one that marks them. Any
other fill adds a multiple of the mark to the column, which can be done to the moments alone.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from sparsewise._checks import Names
from sparsewise.data.moments import Moments
from sparsewise.distributed.surveyed import Gaps
from sparsewise.terms.encoding import Encoding

# A variance that filling brings below this share of what it was is only rounding.
ROUNDING = 1e-13


@dataclass(frozen=True)
class MarkedEncoding(Gaps):
    encoding: Encoding
    fills: np.ndarray  # the encoding's provisional ones, for each variable
    spellings: dict[str, dict[str, str]]  # for each text column, the level of each spelling
    with_gaps: np.ndarray  # the positions of the variables that have any

    @property
    def width(self) -> int:
        return len(self.fills) + len(self.with_gaps)

    def __call__(self, rows: pd.DataFrame) -> np.ndarray:
        """The variables, and then the marks."""
        frame = rows[list(self.encoding.columns)].copy(deep=False)
        for name, levels in self.spellings.items():
            frame[name] = frame[name].map(levels)
        X, gaps, *_ = self.encoding.encode(frame)
        marks = np.zeros((len(rows), len(self.with_gaps)))
        if gaps is not None:
            marks = gaps[:, self.with_gaps].toarray()
        return np.hstack([X.toarray() if sparse.issparse(X) else X, marks])

    def names_of_columns(self, names: Names) -> Names:
        return None if names is None else (*names, *(names[j] for j in self.with_gaps))

    def _shift(self, training: Moments) -> np.ndarray:
        """From each provisional fill to the mean of the training rows' known values."""
        places = self.with_gaps
        known = 1 - training.mean[len(self.fills) : -1]
        excess = training.origin[places] - self.fills[places] + training.offset[places]
        return np.divide(excess, known, out=np.zeros(len(places)), where=known > 0)

    def expansion(self, training: Moments) -> sparse.csr_array:
        identity = sparse.eye_array(len(self.fills), format="csr")
        marks = identity[self.with_gaps] * self._shift(training)[:, None]
        return sparse.vstack([identity, marks], format="csr")

    def fill(self, moments: Moments, training: Moments) -> Moments:
        """The moments of the variables and y, had gaps been filled with the training means."""
        count = len(self.fills)
        places = self.with_gaps
        marks = np.arange(count, self.width)
        shift = self._shift(training)
        offset = moments.offset.copy()
        covariance = moments.covariance.copy()
        offset[places] += shift * moments.mean[marks]
        covariance[places] += shift[:, None] * covariance[marks]
        covariance[:, places] += shift * covariance[:, marks]
        flat = places[covariance[places, places] <= ROUNDING * moments.covariance[places, places]]
        covariance[flat] = covariance[:, flat] = 0.0
        filled = moments._replace(offset=offset, covariance=covariance)
        return filled.select(np.arange(count))
