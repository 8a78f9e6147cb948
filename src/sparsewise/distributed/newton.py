"""Proximal Newton's method for many models at once, so that a pass over the data serves them all.

A pass gives each model its exact loss and gradient, which alone decide when it is solved. Hessians
cost a factor of the columns more, so a pass makes a few, and the models share them.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from sparsewise.distributed.derivatives import Query, Sums, add, differentiate
from sparsewise.distributed.iterate import Iterate, Training
from sparsewise.distributed.partition import CHANGED
from sparsewise.distributed.surveyed import Surveyed
from sparsewise.losses.rowwise import RowwiseFamily

MOST_PASSES = 40  # ordinary data takes 10 to 20 in all

# So many new Hessians in a pass, or the most if some model is slow, provided they fit in a task.
USUAL_ANCHORS = 4
MOST_ANCHORS = 12
NUMBERS_IN_A_PASS = 2**23


class Newton:
    """A pass works on Z = (X - centre) * multiplier, and a column of ones."""

    def __init__(self, data: Surveyed, family: RowwiseFamily, centred: bool) -> None:
        self.data = data
        self.family = family
        self.folds = sorted(data.by_fold)
        pooled = data.pooled()
        self.centre = pooled.mean[:-1] * centred
        self._n_rows = pooled.n_rows
        norms = np.hypot(pooled.deviation[:-1], pooled.mean[:-1] - self.centre)
        self.multiplier = 1 / np.where(norms > 0, norms, 1.0)
        self.hessians = Hessians(self.folds, len(norms) + 1)

    def solve(self, fits: Sequence[Iterate]) -> None:
        """Take each from its trial to its solution, or leave it not `done`.

        Either all leave out a fold, or none does.
        """
        for _ in range(MOST_PASSES):
            fits = [fit for fit in fits if not fit.done]
            if not fits:
                return
            sums = self._evaluate(fits)
            for k, fit in enumerate(fits):
                values = sums.values[:, k]
                gradients = sums.gradients[:, k]
                training = fit.training
                gradient = training.basis.T @ gradients.sum(axis=0) / training.weight
                if fit.judge(values.sum() / training.weight, gradient):
                    fit.sums = values.copy(), gradients.copy()
                if fit.needs_step:
                    self.step(fit)

    def step(self, fit: Iterate) -> None:
        fit.step(*self.hessians.near(fit.training, fit.point))

    def _evaluate(self, fits: Sequence[Iterate]) -> Sums:
        points = np.array([fit.training.basis @ fit.trial for fit in fits])
        wanting = points[[fit.wants_hessian for fit in fits]]
        anchors = self.hessians.choose(wanting, any(fit.is_slow for fit in fits))
        left_out = np.array([fit.training.left_out for fit in fits])
        by_fold = fits[0].training.left_out is None
        query = Query(
            family=self.family,
            centre=self.centre,
            multiplier=self.multiplier,
            folds=self.folds,
            points=points,
            left_out=None if by_fold else left_out,
            anchors=anchors,
        )
        sums = self.data.rows.reduce(partial(differentiate, query), add, "Fitting")
        if sums.n_rows != self._n_rows:
            raise ValueError(CHANGED)
        self.hessians.add(anchors, sums.hessians)
        return sums

    def start_from(self, fit: Iterate, solved: Iterate) -> bool:
        """Put `fit` at a model of all rows, if the sums there give its loss without a pass."""
        training = fit.training
        theirs = solved.training
        point = training.point(*theirs.model(solved.point)) * fit.objective.allowed
        shift = training.basis @ point - theirs.basis @ solved.point
        if not solved.sums or np.abs(shift).max() > 1e-9 * fit.objective.unit:
            fit.guess(point)  # these rows fill gaps otherwise, or have a constant column
            fit.wants_hessian = False
            return False
        value, gradient = (each[self.hessians.folds != training.left_out] for each in solved.sums)
        gradient = training.basis.T @ gradient.sum(axis=0) / training.weight
        fit.start(point, value.sum() / training.weight, gradient)
        fit.sums = solved.sums
        return True


class Hessians:
    """Each fold's own, at some points: the anchors. A model takes a mixture of the nearest two.

    They only steer, so an error costs passes and no accuracy.
    """

    def __init__(self, folds: list[int], width: int) -> None:
        self.folds = np.array(folds)
        self.most = int(np.clip(NUMBERS_IN_A_PASS // (len(folds) * width**2), 1, MOST_ANCHORS))
        self._points = np.empty((0, width))
        self._by_fold = list[np.ndarray]()
        self._training: Training | None = None
        self._summed: dict[int, np.ndarray] = {}

    def choose(self, points: np.ndarray, many: bool) -> np.ndarray:
        """New anchors among the points: each as far as can be from the old and from each other."""
        distances = np.full(len(points), np.inf)
        for anchor in self._points:
            distances = np.minimum(distances, np.linalg.norm(points - anchor, axis=1))
        chosen: list[int] = []
        count = self.most if many else min(self.most, USUAL_ANCHORS)
        while len(chosen) < count and distances.max(initial=0.0) > 0:
            chosen.append(int(distances.argmax()))
            distances = np.minimum(distances, np.linalg.norm(points - points[chosen[-1]], axis=1))
        return points[chosen]

    def add(self, anchors: np.ndarray, by_fold: np.ndarray) -> None:
        """`by_fold` is (folds, anchors, columns, columns). The oldest make room."""
        room = max(4 * self.most, 8)
        self._points = np.vstack([anchors, self._points])[:room]
        self._by_fold = [*(each.copy() for each in by_fold.swapaxes(0, 1)), *self._by_fold][:room]
        self._training = None

    def near(self, training: Training, point: np.ndarray) -> tuple[np.ndarray, bool]:
        """The Hessian of the training rows' mean loss, and whether the point is an anchor."""
        offsets = self._points - training.basis @ point
        distances = np.linalg.norm(offsets, axis=1)
        order = np.argsort(distances, kind="stable")
        first = order[0]
        along = offsets - offsets[first]
        # The second anchor is the nearest on the other side of the point.
        beyond = order[offsets[order] @ offsets[first] < 0]
        if not len(beyond):
            return self._of(training, first), not distances[first]
        second = beyond[0]
        share = -(offsets[first] @ along[second]) / (along[second] @ along[second])
        return (1 - share) * self._of(training, first) + share * self._of(training, second), False

    def _of(self, training: Training, anchor: int) -> np.ndarray:
        if training is not self._training:
            self._training = training
            self._summed = {}
        if anchor not in self._summed:
            total = self._by_fold[anchor][self.folds != training.left_out].sum(axis=0)
            self._summed[anchor] = training.basis.T @ (training.basis.T @ total).T / training.weight
        return self._summed[anchor]
