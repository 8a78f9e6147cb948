"""The squared loss as a smooth family, for the penalties under which its path is curved."""

import numpy as np

from sparsewise.losses.rowwise import RowwiseFamily


class GaussianFamily(RowwiseFamily):
    is_quadratic = True

    def value(self, y: np.ndarray, predictor: np.ndarray) -> np.ndarray:
        return (y - predictor) ** 2 / 2

    def derivatives(self, y: np.ndarray, predictor: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return predictor - y, np.ones(1)

    def link(self, mean: float) -> float:
        return mean

    def scale(self, y: np.ndarray, weights: np.ndarray) -> float:
        """A large mean costs the residuals their last digits."""
        mean = weights @ y
        return float(np.sqrt(weights @ (y - mean) ** 2) + 1e-3 * abs(mean)) or 1.0
