"""Checked rows, with everything that belongs to each."""

from dataclasses import dataclass, field, replace

import numpy as np

from sparsewise._checks import Matrix, Names
from sparsewise.design import Design, make_design


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """What every fit, fold and score works on."""

    X: Matrix
    y: np.ndarray  # numbers, with a column for each output if there are several; or class codes
    weights: np.ndarray  # which sum to 1
    names: Names = None  # of the columns of X
    labels: np.ndarray = field(default_factory=lambda: np.empty(0))  # of the classes or outputs

    def take(self, rows: np.ndarray) -> "Dataset":
        weights = self.weights[rows] / self.weights[rows].sum()
        return replace(self, X=self.X[rows], y=self.y[rows], weights=weights)

    def design(self, *, centre: bool, standardize: bool) -> Design:
        return make_design(
            self.X, self.weights, centre=centre, standardize=standardize, names=self.names
        )
