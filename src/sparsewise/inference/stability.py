"""Refit a model on a half-sample, and lay its selection over that of the fit to all rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.base import clone
from sklearn.preprocessing import normalize

from sparsewise.data.dataset import Dataset
from sparsewise.losses.base import Loss


@dataclass(frozen=True)
class HalfSampleFit:
    """The work for one half-sample. Calling it changes nothing, so it can run anywhere."""

    template: Any  # an unfitted estimator, with nothing left to tune
    reference: np.ndarray  # the (responses, variables) coefficients on all rows
    classes: np.ndarray | None  # of that fit
    subsample: Callable[[np.ndarray], Dataset]  # with labels only for classes
    weighted: bool
    has_components: bool  # which come in no fixed order
    scales: np.ndarray  # for each variable that competes to be selected; 0 for the others
    most: int | None  # how many of them a response may keep
    loss: Loss

    def __call__(self, rows: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The flat positions of what is selected, and how many competitors each response took."""
        try:
            coef = self._coefficients(self.subsample(rows))
        except ValueError as error:
            raise ValueError(f"The fit to a half-sample failed. {error}") from error
        sizes = np.abs(coef) * self.scales
        if self.has_components:
            # Matching looks at all the rows, so the bound may count only on the union.
            sizes = sizes.max(axis=0, keepdims=True)
        if self.most is not None:
            weaker = np.argsort(-sizes, axis=1, kind="stable")[:, self.most :]
            np.put_along_axis(sizes, weaker, 0.0, axis=1)
        selected = (coef != 0) & ((sizes > 0) | (self.scales == 0))
        return np.flatnonzero(selected), np.count_nonzero(sizes, axis=1)

    def _coefficients(self, half: Dataset) -> np.ndarray:
        """A fit to the half, with the reference's responses in the reference's order."""
        coef, y = np.zeros(self.reference.shape), half.y
        if len(half.labels):
            if not np.ptp(y):
                return coef  # one class alone tells nothing apart
            y = half.labels[y]
        if not self.loss.has_signal(half):
            return coef
        weighted = {"sample_weight": half.weights} if self.weighted else {}
        model = clone(self.template).fit(half.X, y, **weighted, **half.inputs)
        if self.has_components:
            likeness = np.abs(normalize(self.reference) @ normalize(model.coef_).T)
            return model.coef_[linear_sum_assignment(likeness, maximize=True)[1]]
        # A half may lack a rare class. Where two are left, one row serves both.
        if self.classes is not None and len(coef) > 1:
            coef[np.isin(self.classes, model.classes_)] = model.coef_
            return coef
        return np.atleast_2d(model.coef_)


def false_selection_bound(mean_sizes: np.ndarray, n_competing: int, threshold: float) -> float:
    """Meinshausen and Bühlmann's q^2 / ((2 threshold - 1) p), summed over the responses."""
    bounds = mean_sizes**2 / ((2 * threshold - 1) * max(n_competing, 1))
    return float(np.minimum(bounds, n_competing).sum())


def most_per_response(limit: float, threshold: float, scales: np.ndarray, responses: int) -> int:
    """How many variables a half may select if that bound is to stay within `limit`."""
    columns = max(int(np.count_nonzero(scales)), 1)
    if most := int(np.sqrt((2 * threshold - 1) * limit * columns / responses)):
        return most
    raise ValueError(
        f"With {columns} variables for {responses} responses, max_false_selections is too small "
        "to let a half select even one. Raise it or threshold, or leave it None."
    )
