"""Fill the budget a gene at a time, within the user's constraints."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sparsewise.data.dataset import Dataset
from sparsewise.panels.moments import ClassMoments
from sparsewise.panels.separation import Separation

ALTERNATIVES = 3


@dataclass(frozen=True)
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
    separation, free, promised = Separation(moments), wanted.allowed.copy(), []
    owed = np.full(len(moments.priors), wanted.min_per_class)
    preferred = (moments.total > 0) & ((moments.signs > 0) | (not wanted.positive))
    homes = moments.means.argmax(axis=0) if wanted.positive else moments.homes
    for step in range(wanted.size):
        if step < len(wanted.include):
            gene, home = wanted.include[step], homes[wanted.include[step]]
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
        owed[home] -= owed[home] > 0
        free[gene] = False
        separation.add(gene)
    found = _alternatives(np.array(separation.correlations), free & preferred)
    return Panel(np.array(separation.genes), np.array(promised), *found, moments)


def _best(gains: np.ndarray, free: np.ndarray, *wishes: np.ndarray) -> int:
    """Among the free genes, narrowed by each wish in turn that any of them meets."""
    for wish in wishes:
        free = free & wish if (free & wish).any() else free
    return int(np.where(free, gains, -np.inf).argmax())


def _alternatives(correlations: np.ndarray, free: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    correlations = correlations * free
    genes = np.array([np.argsort(-row, kind="stable")[:ALTERNATIVES] for row in correlations])
    likeness = np.maximum(np.take_along_axis(correlations, genes, axis=1), 0).astype(float)
    return np.where(likeness > 0, genes, -1), likeness
