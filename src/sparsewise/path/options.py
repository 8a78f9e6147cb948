"""Everything that defines an L1 objective but the rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sparsewise._checks import as_flag, as_number
from sparsewise.data.dataset import Dataset
from sparsewise.design import Design
from sparsewise.losses.catalogue import as_loss


@dataclass(frozen=True, eq=False)
class Options:
    loss: Any  # an object, as the user would give it
    factors: np.ndarray
    l2: float
    positive: bool
    fit_intercept: bool
    standardize: bool

    def design(self, data: Dataset) -> Design:
        return data.design(centre=self.fit_intercept, standardize=self.standardize)


def check_options(
    loss: Any,
    factors: np.ndarray,
    l2: Any,
    positive: Any,
    fit_intercept: Any,
    standardize: Any,
) -> Options:
    return Options(
        as_loss(loss),
        factors.copy(),
        as_number(l2, "l2"),
        as_flag(positive, "positive"),
        as_flag(fit_intercept, "fit_intercept"),
        as_flag(standardize, "standardize"),
    )
