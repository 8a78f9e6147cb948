"""The Hessians that all models share. They only steer, so an error costs passes and no accuracy."""

import numpy as np

from sparsewise.distributed.fit import Training

# So many new Hessians in a pass, or the most if some model is slow, provided they fit in a task.
USUAL_ANCHORS, MOST_ANCHORS, NUMBERS_IN_A_PASS = 4, 12, 2**23


class Hessians:
    """Each fold's own, at some points: the anchors. A model takes a mixture of the nearest two."""

    def __init__(self, folds: list[int], width: int) -> None:
        self.folds = np.array(folds)
        self.most = int(np.clip(NUMBERS_IN_A_PASS // (len(folds) * width**2), 1, MOST_ANCHORS))
        self._points, self._by_fold = np.empty((0, width)), list[np.ndarray]()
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
        order = np.argsort(distances := np.linalg.norm(offsets, axis=1), kind="stable")
        first, along = order[0], offsets - offsets[order[0]]
        # The second anchor is the nearest on the other side of the point.
        beyond = order[offsets[order] @ offsets[first] < 0]
        if not len(beyond):
            return self._of(training, first), not distances[first]
        second = beyond[0]
        share = -(offsets[first] @ along[second]) / (along[second] @ along[second])
        return (1 - share) * self._of(training, first) + share * self._of(training, second), False

    def _of(self, training: Training, anchor: int) -> np.ndarray:
        if training is not self._training:
            self._training, self._summed = training, {}
        if anchor not in self._summed:
            total = self._by_fold[anchor][self.folds != training.left_out].sum(axis=0)
            self._summed[anchor] = training.basis.T @ (training.basis.T @ total).T / training.weight
        return self._summed[anchor]
