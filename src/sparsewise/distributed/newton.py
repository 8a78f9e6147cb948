"""Proximal Newton's method for many models at once, so that a pass over the data serves them all.

A pass gives each model its exact loss and gradient, which alone decide when it is solved. Hessians
cost a factor of the columns more, so a pass makes a few, and the models share them.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from sparsewise.distributed.derivatives import Query, Sums, add, differentiate
from sparsewise.distributed.fit import Fit
from sparsewise.distributed.hessians import Hessians
from sparsewise.distributed.partition import CHANGED
from sparsewise.distributed.surveyed import Surveyed
from sparsewise.losses.rowwise import RowwiseFamily

MOST_PASSES = 40


class Newton:
    """A pass works on Z = (X - centre) * multiplier, and a column of ones."""

    def __init__(self, data: Surveyed, family: RowwiseFamily, centred: bool) -> None:
        self.data, self.family, self.folds = data, family, sorted(data.by_fold)
        pooled = data.pooled()
        self.centre, self._n_rows = pooled.mean[:-1] * centred, pooled.n_rows
        norms = np.hypot(pooled.deviation[:-1], pooled.mean[:-1] - self.centre)
        self.multiplier = 1 / np.where(norms > 0, norms, 1.0)
        self.hessians = Hessians(self.folds, len(norms) + 1)

    def solve(self, fits: Sequence[Fit]) -> None:
        """Take each from its trial to its solution, or leave it not `done`.

        Either all leave out a fold, or none does.
        """
        for _ in range(MOST_PASSES):
            if not (fits := [fit for fit in fits if not fit.done]):
                return
            sums = self._evaluate(fits)
            for k, fit in enumerate(fits):
                values, gradients, training = sums.values[:, k], sums.gradients[:, k], fit.training
                gradient = training.basis.T @ gradients.sum(axis=0) / training.weight
                if fit.judge(values.sum() / training.weight, gradient):
                    fit.sums = values.copy(), gradients.copy()
                if fit.needs_step:
                    self.step(fit)

    def step(self, fit: Fit) -> None:
        fit.step(*self.hessians.near(fit.training, fit.point))

    def _evaluate(self, fits: Sequence[Fit]) -> Sums:
        points = np.array([fit.training.basis @ fit.trial for fit in fits])
        wanting = points[[fit.wants_hessian for fit in fits]]
        anchors = self.hessians.choose(wanting, any(fit.is_slow for fit in fits))
        left_out = np.array([fit.training.left_out for fit in fits])
        by_fold = fits[0].training.left_out is None
        given = self.centre, self.multiplier, self.folds, points, None if by_fold else left_out
        work = partial(differentiate, Query(self.family, *given, anchors))
        sums = self.data.rows.reduce(work, add, "Fitting")
        if sums.n_rows != self._n_rows:
            raise ValueError(CHANGED)
        self.hessians.add(anchors, sums.hessians)
        return sums

    def start_from(self, fit: Fit, solved: Fit) -> bool:
        """Put `fit` at a model of all rows, if the sums there give its loss without a pass."""
        training, theirs = fit.training, solved.training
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
