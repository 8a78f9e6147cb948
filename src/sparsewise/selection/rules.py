"""From the folds' scores to a choice."""

import numpy as np

RULES = ("min", "1se", "ebic")


def average(scores: np.ndarray, fold_weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean of (folds, candidates) scores, and its standard error.

    A fold counts by the weight of its test rows, so the mean is that over all held-out rows. One
    on which the score is undefined, as the ROC area is without both classes, does not count.
    """
    defined = ~np.isnan(scores).all(axis=1) | np.isnan(scores).all()
    scores, fold_weights = scores[defined], fold_weights[defined]
    mean = np.average(scores, axis=0, weights=fold_weights)
    if len(scores) == 1:
        return mean, np.zeros(len(mean))
    with np.errstate(over="ignore"):  # a log link can extrapolate hugely
        variance = np.average((scores - mean) ** 2, axis=0, weights=fold_weights)
    return mean, np.sqrt(variance / (len(scores) - 1))


def choose(mean: np.ndarray, error: np.ndarray, rule: str) -> int:
    """The index that `rule` picks among scores ordered from the simplest model; high is good."""
    if np.isnan(mean).all():
        raise ValueError("scoring gave NaN for every model; use another scoring or fewer folds.")
    best = int(np.nanargmax(mean))
    return int(np.argmax(mean >= mean[best] - error[best])) if rule == "1se" else best
