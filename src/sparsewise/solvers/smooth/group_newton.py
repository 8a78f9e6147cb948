"""Proximal Newton steps under the sparse group norm. The members stand group by group."""

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve

from sparsewise.penalties.groups import GroupNorm
from sparsewise.solvers.smooth.block_descent import Blocks, descend, gain, violation
from sparsewise.solvers.smooth.direction import DAMPING
from sparsewise.solvers.smooth.newton import Newton

MOST_STEPS = 400
MOST_ROUNDS = 50
FORCING = 0.03  # the share of the violation that a step's model is solved to
SLOW = 0.3  # a step that leaves more of the violation than this calls for a new Hessian
FEWEST_SWEEPS = 40  # before the support's own Newton step is tried


class GroupNewton(Newton):
    norm: GroupNorm
    _known: tuple[np.ndarray, np.ndarray] | None = None  # a Hessian, and the ridge that it holds

    def _scales(self) -> np.ndarray:
        """A group shares its largest, so that its norm stays round."""
        assert isinstance(self.problem.norm, GroupNorm)
        codes = self.problem.norm.codes[self.members]
        firsts = np.flatnonzero(np.diff(codes, prepend=-1))
        largest = np.maximum.reduceat(super()._scales(), firsts)
        return np.repeat(largest, np.diff(firsts, append=len(codes)))

    def _minimize(self, tolerances: np.ndarray, guess: np.ndarray | None) -> bool:
        norm = self.norm
        last = np.inf
        weights, bounds = (self.alpha * np.append(each, 0) for each in (norm.weights, norm.factors))
        blocks = Blocks(
            np.append(norm.starts, len(self.coef)), weights, bounds, self.one_sided, tolerances
        )
        if guess is not None and self.loss.is_quadratic:
            # The model is the objective itself, so the rows are needed only to confirm the result.
            correlations = self.correlations - self._model() @ (guess - self.coef)
            self.move_to(self._solve_model(blocks, guess, correlations, 0.9))
        elif guess is not None:
            self.move_to(guess)
        for _ in range(MOST_STEPS):
            if (worst := violation(blocks, self.coef, self.correlations)) <= 1:
                return True
            if worst > SLOW * last and not self.loss.is_quadratic:
                self._known = None
            goal = 0.9 if self.loss.is_quadratic else max(FORCING * worst, 0.7)
            last = worst
            new = self._solve_model(blocks, self.coef, self.correlations, goal)
            slope = -gain(blocks, self.coef, new, self.correlations, self.correlations)
            self._step(new - self.coef, slope, 1.0) if slope < 0 else self.move_to(new)
        return False

    def _model(self) -> np.ndarray:
        hessian, ridge = self._known or (self._hessian(), self.ridge)
        if ridge is not self.ridge:
            hessian[np.diag_indices(len(hessian))] += self.ridge - ridge
        self._known = hessian, self.ridge
        return hessian

    def _solve_model(
        self, blocks: Blocks, coef: np.ndarray, correlations: np.ndarray, goal: float
    ) -> np.ndarray:
        hessian = self._model()
        coef = coef.copy()
        correlations = correlations.copy()
        sweeps = FEWEST_SWEEPS + int(np.count_nonzero(coef)) // 8  # as costly as a factorization
        for _ in range(MOST_ROUNDS):
            if descend(hessian, blocks, coef, correlations, goal, sweeps):
                break
            coef, correlations = _step_on_support(hessian, blocks, coef, correlations)
        return coef


def _step_on_support(
    hessian: np.ndarray, blocks: Blocks, coef: np.ndarray, correlations: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Away from zeros the objective is smooth, and correlated columns do not slow this step."""
    used = np.flatnonzero(coef)
    codes = np.searchsorted(blocks.starts, used, "right") - 1
    values = coef[used]
    lengths = np.sqrt(np.bincount(codes, values**2))[codes]
    ridge = blocks.weights[codes] / lengths
    units = values / lengths
    system = hessian[np.ix_(used, used)] - np.outer(ridge * units, units) * (
        codes[:, None] == codes
    )
    system[np.diag_indices(len(used))] += ridge + DAMPING * (hessian[used, used] + ridge)
    residual = correlations[used] - ridge * values - blocks.bounds[used] * np.sign(values)
    try:
        direction = cho_solve(cho_factor(system, check_finite=False), residual, check_finite=False)
    except LinAlgError:
        return coef, correlations
    # It goes no further than where a group, or a variable with a kink of its own, turns back.
    along = np.bincount(codes, direction * units)[codes] / lengths * (ridge > 0)
    kinked = (blocks.bounds[used] > 0) | blocks.one_sided[used]
    step = -1 / min(along.min(initial=-1.0), (direction / values)[kinked].min(initial=-1.0))
    change = direction @ hessian[used]
    for _ in range(30):
        new = coef.copy()
        slopes = correlations - step * change
        new[used] += step * direction
        new[np.abs(new) <= 1e-14 * np.abs(coef)] = 0.0
        if gain(blocks, coef, new, correlations, slopes) > 0:
            return new, slopes
        step /= 2
    return coef, correlations
