"""A loss on the margin, for class codes."""

from dataclasses import dataclass, replace

import numpy as np

from sparsewise.data.dataset import Dataset
from sparsewise.losses.base import Loss

ABSENT = -50.0  # the score of a class that a fold never saw


@dataclass(frozen=True)
class OneVsRest(Loss):
    """The sum over the classes of each one's loss against the rest. Of two, the second's."""

    margin_loss: Loss
    for_classes = True

    def mean_loss(self, data: Dataset, predictors: np.ndarray) -> np.ndarray:
        return self.margin_loss.mean_loss(replace(data, y=signs(data).T), predictors)


def signs(data: Dataset) -> np.ndarray:
    """(responses, rows): 1 where a row is of that response's class, and otherwise -1."""
    classes = np.arange(len(data.labels) == 2, len(data.labels))
    return np.where(data.y == classes[:, None], 1.0, -1.0)


def certainty(response: Dataset) -> float:
    """What stands in for the infinite score of a y that is all -1 or all 1; otherwise 0."""
    known = response.y[response.weights > 0]
    if not (known > 0).any():
        return ABSENT
    return 0.0 if (known < 0).any() else -ABSENT


def class_scores(predictors: np.ndarray) -> np.ndarray:
    """From (rows, responses) to (rows, classes): a single response is for the second of two."""
    single = predictors.shape[1] == 1
    return np.hstack([np.zeros_like(predictors), predictors]) if single else predictors
