"""What estimators and searches ask of any loss, piecewise or smooth."""

from abc import ABC, abstractmethod

import numpy as np

from sparsewise.data.dataset import Dataset


class Loss(ABC):
    """A convex loss of the linear predictor `X @ coef + intercept`."""

    for_classes: bool = False
    """Whether y holds classes. A loss on the margin takes them as -1 and 1."""

    @abstractmethod
    def mean_loss(self, data: Dataset, predictors: np.ndarray) -> np.ndarray:
        """A fold's score: from (responses, rows, models) linear predictors, each model's loss."""

    def check_response(self, y: np.ndarray) -> None:  # noqa: B027
        """Raise `ValueError`, naming the row, if finite numbers are not enough."""

    def inverse_link(self, predictor: np.ndarray) -> np.ndarray:
        """What a regression predicts."""
        return predictor

    def deviance(self, mean_loss: np.ndarray, n_rows: int, n_responses: int) -> np.ndarray:
        """Twice the negated log-likelihood of some models, the null model first."""
        return 2 * n_rows * mean_loss

    @property
    def linear_beyond(self) -> float | None:
        """For a regression that resists outliers, the residual past which it grows linearly."""
        return None


def aligned_response(data: Dataset) -> np.ndarray:
    """y as (responses, rows, 1), to meet the predictors of several models."""
    return data.y.reshape(len(data.y), -1).T[:, :, None]
