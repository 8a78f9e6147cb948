"""Checked rows, with everything that belongs to each."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from sparsewise._checks import Matrix, Names
from sparsewise.data.imputation import filled, known_medians
from sparsewise.design import Design, make_design

PER_ROW = ("X", "y", "weights", "groups", "gaps", "offset", "strata")


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """What every fit, fold and score works on. A new input for each row is a field in `PER_ROW`."""

    X: Matrix
    y: np.ndarray  # numbers, a column for each of several outputs, class codes, or survival times
    weights: np.ndarray  # which sum to 1
    names: Names = None  # of the columns of X
    labels: np.ndarray = field(default_factory=lambda: np.empty(0))  # of the classes or outputs
    groups: np.ndarray | None = None  # rows with one label stay in one fold
    gaps: Any = None  # a sparse mask of the cells of X that hold a fill
    offset: np.ndarray | None = None  # added to the linear predictor
    strata: np.ndarray | None = None  # codes; each has a baseline hazard of its own
    share: float = 1.0  # of the weight of all the rows that these were taken from

    def take(self, rows: np.ndarray) -> "Dataset":
        given = {name: values for name in PER_ROW if (values := getattr(self, name)) is not None}
        taken = {name: values[rows] for name, values in given.items()}
        total = taken["weights"].sum()
        taken["weights"] = taken["weights"] / total
        return replace(self, share=self.share * float(total), **taken)

    def split(self, train: np.ndarray, test: np.ndarray) -> tuple["Dataset", "Dataset"]:
        """Two parts, both with their gaps filled from the first."""
        first, second = self.take(train), self.take(test)
        if self.gaps is None:
            return first, second
        fills = known_medians(first.X, first.gaps, np.unique(self.gaps.indices))
        return (
            replace(first, X=filled(first.X, first.gaps, fills)),
            replace(second, X=filled(second.X, second.gaps, fills)),
        )

    @property
    def inputs(self) -> dict[str, np.ndarray]:
        """Any offset and strata, as keywords of an estimator's `fit`."""
        given = {"offset": self.offset, "strata": self.strata}
        return {name: values for name, values in given.items() if values is not None}

    def with_offset(self, predictors: np.ndarray) -> np.ndarray:
        """The (responses, rows, models) predictors, plus any offset."""
        return predictors if self.offset is None else predictors + self.offset[:, None]

    def design(self, *, centre: bool, standardize: bool) -> Design:
        return make_design(
            self.X, self.weights, centre=centre, standardize=standardize, names=self.names
        )
