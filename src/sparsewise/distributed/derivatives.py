"""A worker's part in Newton's method: to sum a loss and its derivatives at many points."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sparsewise.distributed.partition import Partition
from sparsewise.losses.catalogue import Huber, LossLike, implementation
from sparsewise.losses.rowwise import RowwiseFamily

# The size of a block, which is to stay in cache.
NUMBERS_AT_ONCE = 2**15
FEWEST_ROWS = 256

OUTER_CURVATURE = 1e-3  # it only steers Newton's steps, and leaves the solution as it is


@dataclass(frozen=True)
class HuberFamily(RowwiseFamily):
    """Huber's loss has a gradient, which is all that decides the solution."""

    delta: float

    def value(self, y: np.ndarray, predictor: np.ndarray) -> np.ndarray:
        size = np.abs(y - predictor)
        inner = np.minimum(size, self.delta)
        return inner * (size - inner / 2)

    def derivatives(self, y: np.ndarray, predictor: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A little curvature beyond delta keeps the Hessian regular where few rows lie within."""
        excess = predictor - y
        share = self.delta / np.maximum(np.abs(excess), self.delta)
        return share * excess, np.where(share == 1, 1.0, OUTER_CURVATURE * share)

    def link(self, mean: float) -> float:
        return mean

    def scale(self, y: np.ndarray, weights: np.ndarray) -> float:
        return min(self.delta, float(np.ptp(y))) or self.delta


def family_of(loss: LossLike) -> RowwiseFamily | None:
    """The formulas of a loss that passes can minimize."""
    if isinstance(loss, Huber):
        return HuberFamily(float(loss.delta))
    found = implementation(loss)
    return found if isinstance(found, RowwiseFamily) else None


class Sums(NamedTuple):
    """Weighted sums over rows. The first axis is the fold, or has one entry for all folds."""

    values: np.ndarray  # (folds, points)
    gradients: np.ndarray  # (folds, points, columns)
    hessians: np.ndarray  # (folds, anchors, columns, columns), always by fold
    n_rows: int


def add(*parts: Sums) -> Sums:
    return Sums._make(sum(each[1:], each[0]) for each in zip(*parts, strict=True))


class Query(NamedTuple):
    """Where to evaluate. A point has a coefficient for each column of Z, and the intercept last."""

    family: RowwiseFamily
    centre: np.ndarray
    multiplier: np.ndarray  # Z = (X - centre) * multiplier
    folds: list[int]
    points: np.ndarray
    left_out: np.ndarray | None  # a fold for each point; or None, to keep all folds' sums apart
    anchors: np.ndarray  # the points at which the Hessian is wanted


def differentiate(query: Query, part: Partition) -> Sums:
    count, width = query.points.shape
    n_folds = len(query.folds)
    slots = n_folds if query.left_out is None else 1
    n_rows = 0
    values = np.zeros((slots, count))
    gradients = np.zeros((slots, count, width))
    hessians = np.zeros((n_folds, len(query.anchors), width, width))
    # The multiplier goes on the points and on the sums, which spares a sweep over the rows.
    family = query.family
    scales = np.append(query.multiplier, 1.0)
    anchors = query.anchors * scales
    step = max(NUMBERS_AT_ONCE // max(count, width), FEWEST_ROWS)
    centred, spare = np.ones((2, step, width))
    for fold, slab in part.slabs():
        place = query.folds.index(fold)
        n_rows = n_rows + len(slab.y)
        slot, used = (place, slice(None)) if query.left_out is None else (0, query.left_out != fold)
        points = query.points[used] * scales
        value = np.zeros(len(points))
        gradient = np.zeros(points.shape)
        for start in range(0, len(slab.y), step):
            X, y, weights, offset = (each[start : start + step] for each in slab)
            block = centred[: len(y)]
            np.subtract(X, query.centre, out=block[:, :-1])
            predictors = points @ block.T + offset
            value += family.value(y, predictors) @ weights
            gradient += (family.derivatives(y, predictors)[0] * weights) @ block
            if len(anchors):
                curvatures = family.derivatives(y, anchors @ block.T + offset)[1] * weights
                roots = np.broadcast_to(np.sqrt(curvatures), (len(anchors), len(y)))
                for hessian, root in zip(hessians[place], roots, strict=True):
                    rooted = np.multiply(block, root[:, None], out=spare[: len(y)])
                    hessian += rooted.T @ rooted
        values[slot, used] += value
        gradients[slot, used] += gradient * scales
    hessians *= np.outer(scales, scales)
    return Sums(values, gradients, hessians, n_rows)
