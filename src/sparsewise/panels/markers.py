"""Which class each gene of a panel marks."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from sparsewise.data.dataset import Dataset
from sparsewise.estimators.nonoverlap.classifier import NonoverlapClassifier
from sparsewise.panels.greedy import Panel
from sparsewise.panels.refit import on_genes

MOST_ROWS = 3000
NEAR_THE_TOP = 0.8  # of the way from the median class's mean to the furthest
STRENGTH = 0.05  # over the number of classes, as a class's share of the loss is


def marked_classes(panel: Panel, signs: np.ndarray, seed: int) -> np.ndarray:
    """Of the classes in which a gene stands out, the one that the nonoverlap model favours."""
    means = panel.moments.means[:, panel.genes] * signs
    middle, top = np.quantile(means, [0.5, 1], axis=0)
    rivals = means >= np.minimum(middle + NEAR_THE_TOP * (top - middle), top)
    rivals &= means > np.bincount(panel.moments.data.y, panel.moments.data.weights) @ means
    owners = np.where(panel.promised >= 0, panel.promised, means.argmax(axis=0))
    in_doubt = (rivals.sum(axis=0) > 1) & (panel.promised < 0)
    if not in_doubt.any():
        return owners
    coef = _coefficients(on_genes(panel.moments.data, panel.genes, seed, MOST_ROWS), signs) * rivals
    return np.where(in_doubt & coef.any(axis=0), coef.argmax(axis=0), owners)


def _coefficients(data: Dataset, signs: np.ndarray) -> np.ndarray:
    strength = STRENGTH / len(data.labels)
    model = NonoverlapClassifier(strength, ldd=0.0, exclusive=strength / 10, positive=True)
    model.set_params(standardize=True, class_weight="balanced", tol=0.02, verbose=False)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # only ranks count
        return model.fit(data.X * signs, data.y, data.weights).coef_
