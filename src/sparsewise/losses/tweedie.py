"""Half the deviance of a response whose variance is a power of its mean, under the log link.

The power is 1 for Poisson counts, 2 for Gamma amounts, and between them for amounts with zeros.
"""

from dataclasses import dataclass

import numpy as np

from sparsewise.data.dataset import Dataset
from sparsewise.losses.rowwise import RowwiseFamily

LARGEST_EXPONENT = 300.0  # the square of its exponential is still finite


def _exp(values: np.ndarray) -> np.ndarray:
    return np.exp(np.minimum(values, LARGEST_EXPONENT))


@dataclass(frozen=True)
class TweedieFamily(RowwiseFamily):
    power: float
    has_log_link = True

    def value(self, y: np.ndarray, predictor: np.ndarray) -> np.ndarray:
        """Written in log(mean / y), which keeps its digits where the fit is close."""
        rising, falling, positive = 2 - self.power, 1 - self.power, y > 0
        excess = predictor - np.log(np.where(positive, y, 1.0))
        up, down = (
            np.expm1(np.minimum(rate * excess, LARGEST_EXPONENT)) / rate if rate else excess
            for rate in (rising, falling)
        )
        return np.where(positive, y**rising * (up - down), up + 1 / (rising or 1.0))

    def derivatives(self, y: np.ndarray, predictor: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self.power == 1:
            mean = _exp(predictor)
            return mean - y, mean
        up, down = _exp((2 - self.power) * predictor), y * _exp((1 - self.power) * predictor)
        return up - down, (2 - self.power) * up + (self.power - 1) * down

    def link(self, mean: float) -> float:
        return np.log(mean)

    def inverse_link(self, predictor: np.ndarray) -> np.ndarray:
        return _exp(predictor)

    def scale(self, y: np.ndarray, weights: np.ndarray) -> float:
        return float(weights @ y or 1.0) ** (2 - self.power)

    def is_impossible(self, y: np.ndarray) -> np.ndarray:
        return y <= 0 if self.power == 2 else y < 0

    @property
    def requirement(self) -> str:
        if self.power == 2:
            return "The Gamma loss needs amounts above 0; the Tweedie loss allows zeros."
        return "This loss needs values of 0 or more: correct or drop that row."

    def check_response(self, y: np.ndarray) -> None:
        if (wrong := self.is_impossible(y)).any():
            row = int(wrong.argmax())
            raise ValueError(f"y is {y[row]:g} at row {row}. {self.requirement}")

    def has_signal(self, data: Dataset) -> bool:
        return bool(data.weights @ data.y)

    def deviance(self, mean_loss: np.ndarray, n_rows: int, n_responses: int) -> np.ndarray:
        """Each model estimates its own dispersion, which for counts is at least 1."""
        dispersion = np.maximum(2 * mean_loss, 1e-24 * mean_loss[0] + 1e-300)
        if self.power > 1:
            return n_rows * np.log(dispersion)
        return n_rows * np.where(dispersion > 1, 1 + np.log(dispersion), dispersion)
