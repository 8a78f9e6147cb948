"""Encode a partitioned table so that its missing numbers can be filled after the last pass.

Each gap gets a provisional value, and each column with gaps an extra one that marks them. Any
other fill adds a multiple of the mark to the column, which can be done to the moments alone.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from sparsewise.data.variables import Variable
from sparsewise.solvers.partitioned.moments import Moments

# A variance that filling brings below this share of what it was is only rounding.
ROUNDING = 1e-13


@dataclass(frozen=True)
class Encoder:
    variables: list[Variable]
    levels: dict[str, dict[str, str]]  # for each text column, the level of each spelling
    holed: np.ndarray  # the positions of the variables with gaps
    provisional: np.ndarray  # a typical value of each of those

    @property
    def width(self) -> int:
        return len(self.variables) + len(self.holed)

    def __call__(self, rows: pd.DataFrame) -> np.ndarray:
        """The variables, and then the marks."""
        X = np.zeros((len(rows), self.width), order="F")
        places = {variable: j for j, variable in enumerate(self.variables)}
        numeric = {name: j for (name, level), j in places.items() if level is None}
        X[:, list(numeric.values())] = rows[list(numeric)].to_numpy()
        for name, levels in self.levels.items():
            codes, spellings = pd.factorize(rows[name])
            where = np.array([places.get(Variable(name, levels[s]), -1) for s in spellings])[codes]
            X[np.flatnonzero(where >= 0), where[where >= 0]] = 1.0
        X[:, len(self.variables) :] = gaps = np.isnan(X[:, self.holed])
        X[:, self.holed] = np.where(gaps, self.provisional, X[:, self.holed])
        return X

    def fill(self, moments: Moments, training: Moments) -> Moments:
        """The moments of the variables and y, had gaps been filled with the training means."""
        holed, marks = self.holed, np.arange(len(self.variables), self.width)
        known = 1 - training.mean[marks]
        excess = training.origin[holed] - self.provisional + training.offset[holed]
        shift = np.divide(excess, known, out=np.zeros(len(holed)), where=known > 0)
        offset, covariance = moments.offset.copy(), moments.covariance.copy()
        offset[holed] += shift * moments.mean[marks]
        covariance[holed] += shift[:, None] * covariance[marks]
        covariance[:, holed] += shift * covariance[:, marks]
        flat = holed[covariance[holed, holed] <= ROUNDING * moments.covariance[holed, holed]]
        covariance[flat] = covariance[:, flat] = 0.0
        filled = moments._replace(offset=offset, covariance=covariance)
        return filled.select(np.arange(len(self.variables)))
