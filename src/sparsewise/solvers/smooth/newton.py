"""Minimize a smooth loss plus the penalties, on a working set of variables."""

from dataclasses import dataclass

import numpy as np

from sparsewise.design import Design
from sparsewise.design.affine import AffineColumns
from sparsewise.losses.smooth import ConvexLoss
from sparsewise.solvers.certificate import TOLERANCE
from sparsewise.solvers.smooth.direction import DAMPING, Model, find_direction

STEPS_PER_HESSIAN, MOST_HESSIANS = 16, 100
ROUNDING = 1e-12  # in the correlation of a column of norm 1, as a share of the loss's scale


@dataclass(frozen=True)
class SmoothProblem:
    design: Design
    loss: ConvexLoss
    factors: np.ndarray
    l2: float
    positive: bool


class Newton:
    """Holds a point, with columns scaled to norm 1 and the intercept last, and improves it."""

    def __init__(self, problem: SmoothProblem, members: np.ndarray, point: np.ndarray) -> None:
        design = problem.design
        self.loss, self.weights = problem.loss, design.weights
        self.rounding = ROUNDING * problem.loss.scale
        self.norms = np.append(np.sqrt(design.norms[members] ** 2 + problem.l2), 1.0)
        self.columns = AffineColumns(design, members, self.norms[:-1])
        self.factors = np.append(problem.factors[members], 0.0) / self.norms
        self.ridge = np.append(problem.l2 / self.norms[:-1] ** 2, 0.0)
        self.one_sided = np.append(np.full(len(members), problem.positive), False)
        penalized = self.factors > 0
        least = 0.1 * self.factors[penalized].min() if penalized.any() else 0.0
        self.precision = 0.9 * TOLERANCE * np.where(penalized, self.factors, least)
        self.model: Model | None = None
        self.move_to(point * self.norms)

    def move_to(self, coef: np.ndarray) -> None:
        self.coef = coef
        self._set_predictor(self.columns.combine(coef[None])[0])

    def _set_predictor(self, predictor: np.ndarray) -> None:
        self.predictor, self.derivatives = predictor, self.loss.at(predictor)
        gradient = self.columns.correlate(self.derivatives.gradient[None])[0]
        self.correlations = -(gradient + self.ridge * self.coef)

    def solve(self, alpha: float) -> bool:
        """Move to the solution at `alpha`; return whether it was reached."""
        bounds, tolerances = alpha * self.factors, alpha * self.precision + self.rounding
        direction = np.empty(len(bounds))
        for _ in range(MOST_HESSIANS):
            model = self.model = self.model or self._model()
            model.memory[:] = 0.0
            for _ in range(STEPS_PER_HESSIAN):
                slope, longest = find_direction(
                    model, self.coef, self.correlations, bounds, tolerances, direction
                )
                if slope == 0:
                    return True
                self._step(direction, slope, longest, bounds)
            self.model = None
        return False

    def is_separable(self) -> bool:
        """Whether a point that passes for the unpenalized solution is on its way to infinity.

        Then some direction moves only predictors that are too extreme to have any curvature.
        """
        used = np.flatnonzero(self.coef)
        if self.ridge.any() or not len(used):
            return False
        plain, curved = (
            self.columns.gram(weights)[np.ix_(used, used)]
            for weights in (self.weights, self.derivatives.curvature() / self.loss.scale)
        )
        sizes, directions = np.linalg.eigh(plain)
        directions = directions[:, sizes > 1e-6] / np.sqrt(sizes[sizes > 1e-6])
        return bool(np.linalg.eigvalsh(directions.T @ curved @ directions).min() < 1e-8)

    def _model(self) -> Model:
        hessian, count = self.columns.gram(self.derivatives.curvature()), len(self.coef)
        hessian[np.diag_indices(count)] += self.ridge + 1e-30
        active = np.flatnonzero(self.coef)
        R, block = np.empty((count, count | 8)), hessian[active].take(active, axis=1)
        block[np.diag_indices(len(active))] *= 1 + DAMPING
        try:
            R[: len(active), : len(active)] = np.linalg.cholesky(block).T
        except np.linalg.LinAlgError:  # the kernel adds them one at a time, with safe pivots
            active = active[:0]
        signs = np.zeros(count)
        signs[active] = np.sign(self.coef[active])
        free = (self.factors == 0) & ~self.one_sided
        order, size = np.resize(np.append(active, 0), count), np.array([len(active)])
        return Model(hessian, R, order, size, signs, free, self.one_sided, *np.zeros((2, 3, count)))

    def _step(
        self, direction: np.ndarray, slope: float, longest: float, bounds: np.ndarray
    ) -> None:
        change = self.columns.combine(direction[None])[0]
        bend = self.derivatives.hessian_product(change) @ change + self.ridge @ direction**2
        step = min(-slope / max(bend, 1e-300), longest, 1e6)
        # The curvature changes by at most e per unit of the predictor, so a short step is safe.
        reach = np.abs(change).max()
        if step * reach > 1:
            before = self._objective(self.coef, self.predictor, bounds)
            while step * reach > 1 and not (
                self._objective(
                    self.coef + step * direction, self.predictor + step * change, bounds
                )
                <= before + 0.1 * step * slope
            ):
                step /= 2
        coef = self.coef + step * direction
        coef[np.abs(coef) <= 1e-14 * np.abs(self.coef)] = 0.0
        self.coef = coef
        self._set_predictor(self.predictor + step * change)

    def _objective(self, coef: np.ndarray, predictor: np.ndarray, bounds: np.ndarray) -> float:
        return self.loss.at(predictor).value + bounds @ abs(coef) + self.ridge @ coef**2 / 2
