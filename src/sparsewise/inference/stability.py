"""Stability selection: random halves of the rows, a model's refit on each, and the bound."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from sklearn.base import BaseEstimator, clone
from sklearn.preprocessing import normalize

from sparsewise.data.dataset import Dataset
from sparsewise.losses.base import Loss


class Halves:
    """Pairs of complementary half-samples, which keep groups whole and share out each class.

    A half is drawn when it is asked for, so that only the running fits hold a list of rows.
    """

    def __init__(
        self,
        weights: np.ndarray,
        codes: np.ndarray,
        groups: np.ndarray | None,
        seed: int,
        count: int,
    ) -> None:
        self._count = count
        self._seed = seed
        self._rows = np.flatnonzero(weights)
        self._units = _units(groups, self._rows)
        # A group counts towards the rarest class in it, which most needs to be in both halves.
        codes = codes[self._rows]
        rarity = np.argsort(np.argsort(np.bincount(codes), kind="stable"))
        self._strata = np.full(self._units.max() + 1, len(rarity))
        np.minimum.at(self._strata, self._units, rarity[codes])

    def __len__(self) -> int:
        return self._count

    def pair(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        """A half's rows, and the other half's. Numbers 2k and 2k + 1 are complements."""
        pair, side = divmod(index, 2)
        rng = np.random.default_rng([self._seed, pair])
        turns = rng.permutation(self._strata.max() + 1)[self._strata]
        order = np.lexsort((rng.random(len(turns)), turns))
        inside = np.zeros(len(turns), dtype=bool)
        inside[order[side::2]] = True
        return self._rows[inside[self._units]], self._rows[~inside[self._units]]


def _units(groups: np.ndarray | None, rows: np.ndarray) -> np.ndarray:
    """For each of `rows`, the number of what stays whole: its group, or else itself."""
    if groups is None:
        if len(rows) < 2:
            raise ValueError("Two halves need two rows of positive weight, but X has 1 sample.")
        return np.arange(len(rows))
    units = pd.factorize(groups[rows])[0]
    if units.max() == 0:
        raise ValueError("groups has only one value, and two halves need two. Leave groups out.")
    return units


@dataclass(frozen=True, kw_only=True)
class HalfSampleFit:
    """The work for one half-sample. Calling it changes nothing, so it can run anywhere."""

    template: BaseEstimator  # unfitted, with nothing left to tune
    reference: np.ndarray  # the (responses, variables) coefficients on all rows
    classes: np.ndarray | None  # of that fit
    subsample: Callable[[np.ndarray], Dataset]  # with labels only for a classifier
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
        coef = np.zeros(self.reference.shape)
        y = half.y
        if len(half.labels) and y.ndim > 1:
            varied = (y > 0).any(axis=0) & (y < 0).any(axis=0)
            if varied.sum() < 2:
                return coef
            y = pd.DataFrame(np.where(y, y > 0, np.nan)[:, varied], columns=half.labels[varied])
        elif len(half.labels):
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
        # A half may lack a rare class or label. Where two classes are left, one row serves both.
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
    most = int(np.sqrt((2 * threshold - 1) * limit * columns / responses))
    if most > 0:
        return most
    raise ValueError(
        f"With {columns} variables for {responses} responses, max_false_selections is too small "
        "to let a half select even one. Raise it or threshold, or leave it None."
    )
