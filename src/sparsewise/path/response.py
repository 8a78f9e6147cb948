"""The y that a path is traced for: amounts, signs for two classes, grades or survival times."""

import numpy as np

from sparsewise._checks import TargetLike
from sparsewise.data.checks import as_vector, check_in_memory
from sparsewise.data.survival import as_survival
from sparsewise.losses.base import Loss


def as_response(y: TargetLike, loss: Loss, weights: np.ndarray) -> np.ndarray:
    if loss.for_survival:
        return as_survival(y, weights)
    if loss.for_grades:
        from sparsewise.data.responses import as_grades, grades_of  # loads pandas

        if grades_of(y) is not None:
            return as_grades(y, weights, None)[0].astype(float)
    return _as_signs(y, weights) if loss.for_classes else as_vector(y, "y", len(weights))


def _as_signs(y: TargetLike, weights: np.ndarray) -> np.ndarray:
    check_in_memory(y, "y")
    labels = np.asarray(y)
    if all(isinstance(label, str) for label in labels.ravel()):
        y = np.unique(labels, return_inverse=True)[1]
    y = as_vector(y, "y", len(weights))
    values = np.unique(y[weights > 0])
    if len(values) != 2:
        raise ValueError(
            f"y must take two values, such as -1 and 1, for a loss on the margin, but it takes "
            f'{len(values)}. For more classes use L1Classifier, and for shares loss="binomial".'
        )
    return np.where(y == values[1], 1.0, -1.0)
