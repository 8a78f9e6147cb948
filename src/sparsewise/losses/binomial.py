"""Half the binomial deviance of a share, under the logit link. Its trials are the row's weight."""

from dataclasses import dataclass

import numpy as np
from scipy.special import entr, expit, logit

from sparsewise.data.dataset import Dataset
from sparsewise.losses.rowwise import RowwiseFamily


@dataclass(frozen=True)
class BinomialFamily(RowwiseFamily):
    for_shares = True
    without_signal = "y is always 0 or always 1 in the rows of positive weight; add other rows."

    def value(self, y: np.ndarray, predictor: np.ndarray) -> np.ndarray:
        # The two linear terms never cancel, so a share of 0 or 1 keeps its digits.
        linear = np.maximum(predictor, 0.0) * (1 - y) - np.minimum(predictor, 0.0) * y
        loss = np.log1p(np.exp(-np.abs(predictor))) + linear
        return np.maximum(loss - entr(y) - entr(1 - y), 0.0)

    def derivatives(self, y: np.ndarray, predictor: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        against = np.exp(np.minimum(-predictor, 600.0))
        mean = 1 / (1 + against)
        rest = against * mean
        return mean * (1 - y) - rest * y, mean * rest

    def duality_gaps(self, y: np.ndarray, predictor: np.ndarray, shrink: float) -> np.ndarray:
        """A Kullback-Leibler divergence, bounded by chi-squared or by a bound on the value."""
        first, second = self.derivatives(y, predictor)
        pearson = first**2 / np.maximum(second, 1e-300)
        return (1 - shrink) * np.minimum((1 - shrink) * pearson, 1 + np.abs(predictor))

    def link(self, mean: float) -> float:
        return logit(mean)

    def inverse_link(self, predictor: np.ndarray) -> np.ndarray:
        return expit(predictor)

    def scale(self, y: np.ndarray, weights: np.ndarray) -> float:
        mean = float(weights @ y)
        return min(mean, 1 - mean) or 1.0

    def check_response(self, y: np.ndarray) -> None:
        if (wrong := (y < 0) | (y > 1)).any():
            row = int(wrong.argmax())
            raise ValueError(
                f"y is {y[row]:g} at row {row}, and a share lies between 0 and 1. Divide the "
                "successes by the trials, and give the trials as sample_weight."
            )

    def has_signal(self, data: Dataset) -> bool:
        return bool(data.weights @ data.y and data.weights @ (1 - data.y))

    def informative(self, y: np.ndarray) -> float:
        return min(2.0 * np.count_nonzero(y > 0), 2.0 * np.count_nonzero(y < 1), len(y))

    def deviance(self, mean_loss: np.ndarray, n_rows: int, n_responses: int) -> np.ndarray:
        """Each model estimates its own dispersion, since weights do not tell the trials' number."""
        return n_rows * np.log(np.maximum(2 * mean_loss, 1e-24 * mean_loss[0] + 1e-300))
