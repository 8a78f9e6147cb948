"""Choose the genes one at a time, within the user's constraints, and say which class each marks."""

import warnings
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from sparsewise.data.dataset import Dataset
from sparsewise.estimators.nonoverlap.classifier import NonoverlapClassifier
from sparsewise.panels.classifier import on_genes
from sparsewise.panels.moments import ClassMoments
from sparsewise.panels.separation import Separation

ALTERNATIVES = 3

# For the model that settles which class a gene marks.
MOST_ROWS = 3000  # a sample will do, since only the ranks of its coefficients count
NEAR_THE_TOP = 0.8  # of the way from the median class's mean to the furthest
STRENGTH = 0.05  # over the number of classes, as a class's share of the loss is


@dataclass(frozen=True, kw_only=True)
class Constraints:
    size: int
    include: list[int]
    allowed: np.ndarray  # a mask of the genes
    positive: bool
    min_per_class: int


class Panel(NamedTuple):
    genes: np.ndarray  # in order of choice
    promised: np.ndarray  # the class whose least number each gene counts towards, or -1
    alternatives: np.ndarray  # (genes, ALTERNATIVES), with -1 where there are fewer
    likeness: np.ndarray  # their correlations with the gene
    moments: ClassMoments


def choose_panel(data: Dataset, wanted: Constraints) -> Panel:
    moments = ClassMoments(data)
    separation = Separation(moments)
    free = wanted.allowed.copy()
    promised = []
    owed = np.full(len(moments.priors), wanted.min_per_class)
    preferred = (moments.total > 0) & ((moments.signs > 0) | (not wanted.positive))
    homes = moments.means.argmax(axis=0) if wanted.positive else moments.homes
    for step in range(wanted.size):
        if step < len(wanted.include):
            gene = wanted.include[step]
            home = homes[gene]
        elif owed.sum() < wanted.size - step:
            gene = _best(separation.gains(), free, moments.total > 0, preferred)
            home = homes[gene]
        else:  # every place that is left is owed, and the most confused class picks first
            errors = separation.confusion()[0].sum(axis=1)
            home = int(np.where(owed > 0, errors, -1).argmax())
            # With few genes, none may stand out most there. One must then at least lean its way.
            leans = moments.centred[home] * (1 if wanted.positive else moments.signs) > 0
            wishes = moments.total > 0, leans, homes == home, preferred
            gene = _best(separation.gains(home), free, *wishes)
        promised.append(home if owed[home] else -1)
        owed[home] = max(owed[home] - 1, 0)
        free[gene] = False
        separation.add(gene)
    alternatives, likeness = _alternatives(np.array(separation.correlations), free & preferred)
    return Panel(
        genes=np.array(separation.genes),
        promised=np.array(promised),
        alternatives=alternatives,
        likeness=likeness,
        moments=moments,
    )


def _best(gains: np.ndarray, free: np.ndarray, *wishes: np.ndarray) -> int:
    """Among the free genes, narrowed by each wish in turn that any of them meets."""
    for wish in wishes:
        if (free & wish).any():
            free = free & wish
    return int(np.where(free, gains, -np.inf).argmax())


def _alternatives(correlations: np.ndarray, free: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    correlations = correlations * free
    genes = np.array([np.argsort(-row, kind="stable")[:ALTERNATIVES] for row in correlations])
    likeness = np.maximum(np.take_along_axis(correlations, genes, axis=1), 0).astype(float)
    return np.where(likeness > 0, genes, -1), likeness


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
    sample = on_genes(panel.moments.data, panel.genes, seed, most=MOST_ROWS)
    coef = _coefficients(sample, signs) * rivals
    return np.where(in_doubt & coef.any(axis=0), coef.argmax(axis=0), owners)


def _coefficients(data: Dataset, signs: np.ndarray) -> np.ndarray:
    strength = STRENGTH / len(data.labels)
    model = NonoverlapClassifier(
        strength,
        ldd=0.0,
        exclusive=strength / 10,
        positive=True,
        standardize=True,
        class_weight="balanced",
        tol=0.02,
        verbose=False,
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # only ranks count
        return model.fit(data.X * signs, data.y, data.weights).coef_
