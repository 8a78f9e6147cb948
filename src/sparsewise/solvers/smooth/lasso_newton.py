"""Newton's method under the L1 norm, on a set of active variables with fixed signs."""

import numpy as np
from scipy.linalg.lapack import dpotrf

from sparsewise.solvers.smooth.direction import DAMPING, Model, find_direction
from sparsewise.solvers.smooth.newton import Newton

STEPS_PER_HESSIAN = 16
MOST_HESSIANS = 100


class LassoNewton(Newton):
    _model: Model | None = None

    def _minimize(self, tolerances: np.ndarray, guess: np.ndarray | None) -> bool:
        if guess is not None:
            self.move_to(guess)
        bounds = self.alpha * self.bounds
        direction = np.empty(len(self.bounds))
        for _ in range(MOST_HESSIANS):
            model = self._model = self._model or self._new_model()
            model.memory[:] = 0.0
            for _ in range(STEPS_PER_HESSIAN):
                slope, longest = find_direction(
                    model, self.coef, self.correlations, bounds, tolerances, direction
                )
                if slope == 0:
                    return True
                self._step(direction, slope, longest)
            self._model = None
            del model  # before the next is made
        return False

    def _new_model(self) -> Model:
        hessian = self._hessian()
        count = len(self.coef)
        active = np.flatnonzero(self.coef)
        block = hessian[active].take(active, axis=1)
        block[np.diag_indices(len(active))] *= 1 + DAMPING
        lower, failed = dpotrf(block.T, lower=True, overwrite_a=True) if len(active) else (block, 0)
        R = np.empty((count, count | 8))
        if failed:  # the kernel adds them one at a time, with safe pivots
            active = active[:0]
        else:
            R[: len(active), : len(active)] = lower.T
        signs = np.zeros(count)
        signs[active] = np.sign(self.coef[active])
        free = (self.bounds == 0) & ~self.one_sided
        order = np.resize(np.append(active, 0), count)
        size = np.array([len(active)])
        memory = np.zeros((4, count))
        spare = np.zeros((3, count))
        return Model(hessian, R, order, size, signs, free, self.one_sided, memory, spare)
