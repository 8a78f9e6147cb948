"""The softmax loss."""

import numpy as np

from sparsewise.losses.protocol import set_blocks


class Multinomial:
    """`sum_i weights[i] * (logsumexp(scores[:, i]) - scores[codes[i], i])`."""

    scale, has_hessian = 1.0, True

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


class MultinomialAt:
    def __init__(self, loss: Multinomial, scores: np.ndarray) -> None:
        self._weights = loss.weights
        odds = np.subtract(scores, scores.max(axis=0), order="C")
        observed = odds.ravel()[loss.observed]
        # Smaller odds change no sum, and their products would be slow subnormal numbers.
        np.exp(np.maximum(odds, -100.0, out=odds), out=odds)
        totals = odds.sum(axis=0)
        self.value = float(loss.weights @ (np.log(totals) - observed))
        odds *= 1 / totals
        self._probabilities = odds
        self.slope = odds * loss.weights
        self.slope.ravel()[loss.observed] -= loss.weights

    def curvature(self) -> np.ndarray:
        return self._probabilities * (1 - self._probabilities) * self._weights

    def hessian(self, responses: np.ndarray, values: np.ndarray, rows: slice) -> np.ndarray:
        probabilities, weights = self._probabilities[:, rows], self._weights[rows]
        between = values * (probabilities * np.sqrt(weights))[responses]
        hessian = between @ between.T
        np.negative(hessian, out=hessian)
        values *= np.sqrt(probabilities * (1 - probabilities) * weights)[responses]
        set_blocks(hessian, responses, values)
        return hessian
