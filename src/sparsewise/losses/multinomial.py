"""The softmax loss."""

from functools import cached_property

import numpy as np

from sparsewise.data.dataset import Dataset
from sparsewise.losses.base import Loss
from sparsewise.losses.smooth import ConvexLoss, Derivatives, SmoothLoss, set_blocks


class LogLoss(Loss):
    """The softmax loss as a score, for class codes in y."""

    for_classes = True

    def mean_loss(self, data: Dataset, predictors: np.ndarray) -> np.ndarray:
        loss = Multinomial(data.y, data.weights)
        return np.array([loss.at(scores).value for scores in np.moveaxis(predictors, 2, 0)])


class Multinomial(SmoothLoss):
    """`sum_i weights[i] * (logsumexp(scores[:, i]) - scores[codes[i], i])`."""

    def __init__(self, codes: np.ndarray, weights: np.ndarray) -> None:
        self.codes, self.weights = codes, weights
        self.observed = codes * len(codes) + np.arange(len(codes))  # flat indices into scores

    def at(self, scores: np.ndarray) -> "MultinomialAt":
        return MultinomialAt(self, scores)

    def sparsest_equivalent(self, W: np.ndarray, positive: bool) -> np.ndarray:
        """Subtract from each column its median: softmax ignores what all classes share.

        An even number of classes leaves a choice. The lower median gives a variable to the
        classes that it speaks for.
        """
        return W - np.sort(W, axis=0)[0 if positive else (len(W) - 1) // 2]


class ChancesAt(Derivatives):
    """With d its `diagonal`, a row's Hessian is its weight times diag(d) - coupling d d'."""

    weights: np.ndarray
    diagonal: np.ndarray  # (responses, rows)
    coupling: float  # 1 for classes, whose chances compete, and 0 for labels


class MultinomialAt(ChancesAt):
    coupling = 1.0

    def __init__(self, loss: Multinomial, scores: np.ndarray) -> None:
        self.weights, self._observed = loss.weights, loss.observed
        odds = np.subtract(scores, scores.max(axis=0), order="C")
        observed = odds.ravel()[loss.observed]
        # Smaller odds change no sum, and their products would be slow subnormal numbers.
        np.exp(np.maximum(odds, -100.0, out=odds), out=odds)
        self._odds, self._totals = odds, odds.sum(axis=0)
        self._value = float(loss.weights @ (np.log(self._totals) - observed))

    @cached_property
    def probabilities(self) -> np.ndarray:
        return np.multiply(self._odds, 1 / self._totals, out=self._odds)

    @property
    def diagonal(self) -> np.ndarray:  # type: ignore[override]
        return self.probabilities

    @cached_property
    def gradient(self) -> np.ndarray:  # type: ignore[override]
        gradient = self.probabilities * self.weights
        gradient.ravel()[self._observed] -= self.weights
        return gradient

    @property
    def value(self) -> float:
        return self._value

    def curvature(self) -> np.ndarray:
        return self.probabilities * (1 - self.probabilities) * self.weights

    def hessian_product(self, direction: np.ndarray) -> np.ndarray:
        mean = (self.probabilities * direction).sum(axis=-2, keepdims=True)
        return self.probabilities * (direction - mean) * self.weights

    def hessian(self, responses: np.ndarray, values: np.ndarray, rows: slice) -> np.ndarray:
        probabilities, weights = self.probabilities[:, rows], self.weights[rows]
        between = values * (probabilities * np.sqrt(weights))[responses]
        hessian = between @ between.T
        np.negative(hessian, out=hessian)
        values *= np.sqrt(probabilities * (1 - probabilities) * weights)[responses]
        set_blocks(hessian, responses, values)
        return hessian


class StackedMultinomial(ConvexLoss):
    """The same loss for the grid solver, whose one predictor holds the classes end to end."""

    has_hessian = is_diagonal = has_intercept = False

    def __init__(self, codes: np.ndarray, weights: np.ndarray) -> None:
        self.loss, self.shape = Multinomial(codes, weights), (codes.max() + 1, len(codes))

    def at(self, predictor: np.ndarray) -> Derivatives:
        return _StackedAt(self.loss.at(predictor.reshape(self.shape)))

    def null_fit(self) -> float:
        return 0.0


class _StackedAt(Derivatives):
    def __init__(self, point: MultinomialAt) -> None:
        self._point, self.gradient = point, point.gradient.ravel()

    @property
    def value(self) -> float:
        return self._point.value

    def curvature(self) -> np.ndarray:
        return self._point.curvature().ravel()

    def hessian_product(self, direction: np.ndarray) -> np.ndarray:
        changes = direction.reshape(-1, *self._point.gradient.shape)
        return self._point.hessian_product(changes).reshape(direction.shape)
