"""The logistic loss of pairs of rows, as a function of their projections."""

import numpy as np
from scipy.special import expit

from sparsewise._jit import vector_kernel
from sparsewise.losses.smooth import Derivatives, SmoothLoss


class PairLoss(SmoothLoss):
    """The mean of `log(1 + exp(+-(u - b)))`, with + for a similar pair.

    u is the squared distance between the scores of rows `ends[k, 0]` and `ends[k, 1]`. The
    threshold b is 0, or with `fit_threshold` the best one for those scores.
    """

    has_hessian = False  # pairs couple the rows

    def __init__(self, ends: np.ndarray, similar: np.ndarray, fit_threshold: bool) -> None:
        self.ends, self.similar = np.ascontiguousarray(ends, dtype=np.int64), similar
        self.signs, self.fit_threshold = np.where(similar, 1.0, -1.0), fit_threshold

    def at(self, scores: np.ndarray) -> "PairLossAt":
        return PairLossAt(self, scores)


class PairLossAt(Derivatives):
    def __init__(self, loss: PairLoss, scores: np.ndarray) -> None:
        self._ends, self._points = loss.ends, np.ascontiguousarray(scores.T)
        distances = _squared_distances(self._points, loss.ends)
        far = float(np.mean(~loss.similar))
        self.threshold = _best_threshold(distances, far) if loss.fit_threshold else 0.0
        margins = loss.signs * (distances - self.threshold)
        odds = np.exp(-np.minimum(np.abs(margins), 100.0))
        self._value = float(np.mean(np.maximum(margins, 0.0) + np.log1p(odds)))
        self._errors = np.where(margins > 0, 1.0, odds) / (1 + odds)
        slopes = loss.signs * self._errors * (2 / len(margins))
        self.gradient = _row_gradients(self._points, loss.ends, slopes).T

    @property
    def value(self) -> float:
        return self._value

    def curvature(self) -> np.ndarray:
        """The Hessian's diagonal, with what dissimilar pairs subtract counted as positive."""
        return _row_curvatures(self._points, self._ends, self._errors).T / len(self._errors)


def _best_threshold(distances: np.ndarray, far: float) -> float:
    """Where the predicted share of dissimilar pairs is the true one, `far`: guarded Newton."""
    shift = np.log(far / (1 - far))
    low, high = distances.min() - shift, distances.max() - shift
    threshold = float(np.quantile(distances[:: 1 + len(distances) // 500], 1 - far))
    for _ in range(100):
        threshold = threshold if low <= threshold <= high else (low + high) / 2
        fitted = expit(distances - threshold)
        excess, slope = fitted.mean() - far, fitted @ (1 - fitted) / len(fitted)
        low, high = (threshold, high) if excess > 0 else (low, threshold)
        step = excess / max(slope, 1e-100)
        threshold += step
        if abs(step) <= 1e-6:  # the error left is about the square of this
            break
    return float(min(max(threshold, low), high))


@vector_kernel
def _squared_distances(points: np.ndarray, ends: np.ndarray) -> np.ndarray:
    distances = np.empty(len(ends))
    for k in range(len(ends)):
        first, second, total = np.uint64(ends[k, 0]), np.uint64(ends[k, 1]), 0.0
        for j in range(points.shape[1]):
            total += (points[first, j] - points[second, j]) ** 2
        distances[k] = total
    return distances


@vector_kernel
def _row_gradients(points: np.ndarray, ends: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """For each row, the sum over its pairs of their slope times its offset from the other end."""
    sums = np.zeros(points.shape)
    for k in range(len(ends)):
        first, second, slope = np.uint64(ends[k, 0]), np.uint64(ends[k, 1]), slopes[k]
        for j in range(points.shape[1]):
            term = slope * (points[first, j] - points[second, j])
            sums[first, j] += term
            sums[second, j] -= term
    return sums


@vector_kernel
def _row_curvatures(points: np.ndarray, ends: np.ndarray, errors: np.ndarray) -> np.ndarray:
    sums = np.zeros(points.shape)
    for k in range(len(ends)):
        first, second, error = np.uint64(ends[k, 0]), np.uint64(ends[k, 1]), errors[k]
        for j in range(points.shape[1]):
            bend = error * (2 + 4 * (1 - error) * (points[first, j] - points[second, j]) ** 2)
            sums[first, j] += bend
            sums[second, j] += bend
    return sums
