"""Several yes/no labels at once: a sum of losses. In y, 1 is yes, -1 is no, and 0 is not known."""

from dataclasses import dataclass, replace

import numpy as np

from sparsewise.data.dataset import Dataset
from sparsewise.losses.base import Loss
from sparsewise.losses.multinomial import ChancesAt
from sparsewise.losses.smooth import SmoothLoss


@dataclass(frozen=True)
class Labels(Loss):
    """The loss as a score, for any loss on the margin."""

    margin_loss: Loss
    for_classes = True

    @property
    def familiar_score(self) -> str:
        return "average_precision"

    def fold_classes(self, y: np.ndarray) -> None:
        return None

    def mean_loss(self, data: Dataset, predictors: np.ndarray) -> np.ndarray:
        known = (replace(data, y=y, weights=data.weights * (y != 0)) for y in data.y.T)
        losses = map(self.margin_loss.mean_loss, known, predictors[:, None])
        return np.sum(list(losses), axis=0)


def each_label(data: Dataset) -> list[Dataset]:
    """The rows as a problem of two classes for each label. Where it is missing, a row weighs 0."""
    return [
        replace(data, y=np.where(y > 0, 1.0, -1.0), weights=weights)
        for y, weights in zip(data.y.T, data.weights * _shares(data), strict=True)
    ]


def _shares(data: Dataset) -> np.ndarray:
    """(labels, rows): what makes each label's known rows weigh 1 together."""
    known = data.y.T != 0
    totals = known @ data.weights
    return known / np.where(totals > 0, totals, 1.0)[:, None]


class LogisticLabels(SmoothLoss):
    """The sum over the labels of each one's mean logistic loss, for the nonoverlap solver."""

    def __init__(self, data: Dataset) -> None:
        self.signs = np.ascontiguousarray(data.y.T)
        self.weights = data.weights
        self.shares = _shares(data)

    def at(self, scores: np.ndarray) -> "LogisticLabelsAt":
        return LogisticLabelsAt(self, scores)


class LogisticLabelsAt(ChancesAt):
    coupling = 0.0

    def __init__(self, loss: LogisticLabels, scores: np.ndarray) -> None:
        self.weights = loss.weights
        margins = loss.signs * scores
        # Smaller odds change no sum, and their products would be slow subnormal numbers.
        odds = np.exp(-np.minimum(np.abs(margins), 100.0))
        totals = 1 + odds
        losses = np.log1p(odds) - np.minimum(margins, 0.0)
        self._value = float(((losses * loss.shares) @ loss.weights).sum())
        pulls = loss.shares / totals
        self.diagonal = pulls * odds / totals
        self.gradient = pulls * np.where(margins > 0, odds, 1.0) * loss.signs * -loss.weights

    @property
    def value(self) -> float:
        return self._value

    def curvature(self) -> np.ndarray:
        return self.diagonal * self.weights
