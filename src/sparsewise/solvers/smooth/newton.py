"""The grid solver's problem, and what minimizing on a working set takes, whatever the norm."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sparsewise.design import Design
from sparsewise.design.affine import AffineColumns
from sparsewise.losses.smooth import ConvexLoss, Derivatives
from sparsewise.penalties.groups import GroupNorm, L1Norm
from sparsewise.solvers.certificate import TOLERANCE

ROUNDING = 1e-12  # in the correlation of a column of norm 1, as a share of the loss's scale
ROWS_FOR_DIAGONAL = 4
LONGEST_STRIDE = -0.5  # in log alpha, over which a start is extrapolated


@dataclass(frozen=True)
class SmoothProblem:
    """`loss + alpha * norm(coef) + (alpha * ridge_ratio + l2) / 2 * |coef|^2`."""

    design: Design
    loss: ConvexLoss
    norm: L1Norm | GroupNorm
    l2: float
    positive: bool | np.ndarray  # for all columns, or for each
    ridge_ratio: float = 0.0
    n_intercepts: int = 0  # the design's last columns, which are free of the ridge and of any sign
    tolerance: float = TOLERANCE

    @property
    def first_model_varies(self) -> bool:
        """Whether alpha acts, through the ridge, even before any penalized variable has entered."""
        free = self.design.norms * (self.norm.bounds == 0)
        return bool(self.ridge_ratio and free[: self.n_ridged].any())

    @cached_property
    def one_sided(self) -> np.ndarray:
        return self.positive & (np.arange(self.design.n_columns) < self.n_ridged)

    @property
    def n_ridged(self) -> int:
        return self.design.n_columns - self.n_intercepts

    @cached_property
    def null_intercept(self) -> float:
        return self.loss.null_fit() if self.design.centred else 0.0

    @cached_property
    def null(self) -> Derivatives:
        """Without any variable. No solution's objective exceeds this value."""
        return self.loss.at(np.full(self.design.n_rows, self.null_intercept))

    @cached_property
    def null_value(self) -> float:
        return self.null.value


class Solved(NamedTuple):
    """One grid point, in the units of Z, or with a first axis added, a block."""

    coef: np.ndarray
    gradient: np.ndarray  # for screening, and so empty if no column is left out
    gap: np.ndarray
    converged: np.ndarray

    @classmethod
    def stack(cls, points: list["Solved"]) -> "Solved":
        return cls(*map(np.array, zip(*points, strict=True)))


class Newton(ABC):
    """Holds a point, with columns scaled to norm 1 or less and the intercept last."""

    columns_kind = AffineColumns

    def __init__(self, problem: SmoothProblem, members: np.ndarray, point: np.ndarray) -> None:
        self.problem = problem
        self.loss = problem.loss
        self.members = members
        self.rounding = ROUNDING * problem.loss.scale
        self.alpha = 0.0
        self._n_hessians = 0
        self.has_all_columns = len(members) == np.count_nonzero(problem.design.norms)
        self.scales = np.append(self._scales(), 1.0)
        self.columns = self.columns_kind(
            problem.design, members, self.scales[:-1], problem.loss.has_intercept, copy=False
        )
        self.norm = problem.norm.restricted(members, self.scales[:-1])
        self.bounds = np.append(self.norm.bounds, 0.0)
        self._unit_ridge = np.append((members < problem.n_ridged) / self.scales[:-1] ** 2, 0.0)
        self.ridge = problem.l2 * self._unit_ridge
        self.one_sided = np.append(problem.one_sided[members], False)
        penalized = self.bounds > 0
        least = 0.1 * self.bounds[penalized].min() if penalized.any() else 0.0
        self.precision = 0.9 * problem.tolerance * np.where(penalized, self.bounds, least)
        self.move_to(point * self.scales)

    def _scales(self) -> np.ndarray:
        return np.sqrt(self.problem.design.norms[self.members] ** 2 + self.problem.l2)

    def move_to(self, coef: np.ndarray) -> None:
        self.coef = coef
        self._set_predictor(self.columns.combine(coef[None])[0])

    def _set_predictor(self, predictor: np.ndarray) -> None:
        self.predictor = predictor
        self.derivatives = self.loss.at(predictor)
        gradient = self.columns.correlate(self.derivatives.gradient[None])[0]
        self.correlations = -(gradient + self.ridge * self.coef)

    def solve(self, alpha: float, guess: np.ndarray | None = None) -> bool:
        """Move to the solution at `alpha`; return whether it was reached."""
        self.set_alpha(alpha)
        return self._minimize(alpha * self.precision + self.rounding, guess)

    def set_alpha(self, alpha: float) -> None:
        self.alpha = alpha
        if self.problem.ridge_ratio:
            ridge = (self.problem.l2 + alpha * self.problem.ridge_ratio) * self._unit_ridge
            self.correlations = self.correlations - (ridge - self.ridge) * self.coef
            self.ridge = ridge

    def follow(
        self, alphas: np.ndarray, velocity: np.ndarray, guesses: np.ndarray | None, most: int
    ) -> Solved:
        """Solve at each, up to the first model that has more than `most` variables.

        Each starts from its guess, or else by extrapolating the two before it. `velocity` is that
        of the present point, against log alpha.
        """
        points = []
        for index, alpha in enumerate(alphas):
            before = self.coef
            interval = np.log(alpha / self.alpha) if alpha else 0.0
            guess = before + max(interval, LONGEST_STRIDE) * velocity
            guess = guess * (guess * before > 0) if guesses is None else guesses[index]
            points.append(self.solved(self.solve(alpha, guess)))
            velocity = (self.coef - before) / (interval or np.inf)
            if np.count_nonzero(self.coef[:-1]) > most:
                break
        return Solved.stack(points)

    def solved(self, converged: bool) -> Solved:
        gradient = np.empty(0) if self.has_all_columns else self.derivatives.gradient
        gap = np.array(self.duality_gap())
        return Solved(self.coef / self.scales, gradient, gap, np.array(converged))

    @abstractmethod
    def _minimize(self, tolerances: np.ndarray, guess: np.ndarray | None) -> bool:
        """Step until each optimality condition holds to its tolerance."""

    def entering_alpha(self) -> float:
        """The least alpha at which these correlations would leave every penalized variable at 0."""
        sizes = self._sizes()[:-1]
        return float(self.norm.dual(sizes * (sizes > 10 * self.rounding)).max(initial=0.0))

    def _sizes(self) -> np.ndarray:
        return np.where(self.one_sided, self.correlations, np.abs(self.correlations))

    def duality_gap(self) -> float:
        """At the gradient, shrunk until it is a feasible dual point."""
        shrink, gap = self.penalty_gaps(self.alpha, self.coef, self.correlations, self.ridge)
        return float(abs(self.derivatives.duality_gap(float(shrink))) + gap)

    def penalty_gaps(
        self,
        alpha: float | np.ndarray,
        coef: np.ndarray,
        correlations: np.ndarray,
        ridge: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        """That shrinking factor, and the penalty's share of the gap, at one point or at a stack."""
        sizes = np.where(self.one_sided, correlations, np.abs(correlations))
        free = self.bounds == 0
        needed = self.norm.dual(sizes[..., :-1] - 2 * self.rounding).max(axis=-1, initial=0.0)
        shrink = np.where(needed > alpha, alpha / (needed + (needed == 0)), 1.0)
        # The dual point may miss an unpenalized variable's constraint by the solver's tolerance.
        allowed = np.multiply.outer(alpha, self.precision[free]) + 2 * self.rounding
        shrink = shrink / np.maximum(shrink * (sizes[..., free] / allowed).max(axis=-1), 1.0)
        mismatch = alpha * self.norm(coef[..., :-1]) - shrink * (correlations * coef).sum(axis=-1)
        return shrink, 0.5 * (1 - shrink) ** 2 * (ridge * coef**2).sum(axis=-1) + abs(mismatch)

    def is_separable(self) -> bool:
        """Whether a point that passes for the unpenalized solution is on its way to infinity.

        Then some direction moves only predictors that are too extreme to have any curvature.
        """
        used = np.flatnonzero(self.coef)
        if self.loss.is_quadratic or self.ridge.any() or not len(used):
            return False
        if self.loss.is_diagonal:
            plain = self.columns.gram(self.problem.design.weights)
        else:  # which may be flat in some directions from the start, as within strata
            plain = self.loss_hessian(self.loss.at(0 * self.predictor)) / self.loss.scale
        curved = self.loss_hessian(self.derivatives)[np.ix_(used, used)] / self.loss.scale
        sizes, directions = np.linalg.eigh(plain[np.ix_(used, used)])
        directions = directions[:, sizes > 1e-6] / np.sqrt(sizes[sizes > 1e-6])
        return bool((np.linalg.eigvalsh(directions.T @ curved @ directions) < 1e-8).any())

    def loss_hessian(self, derivatives: Derivatives) -> np.ndarray:
        if self.loss.is_diagonal:
            return self.columns.gram(derivatives.curvature())
        if (absorbed := derivatives.absorbed()) is None:
            hessian = self.columns.form(derivatives.hessian_product, len(self.predictor))
        else:
            products = self.columns.correlate(absorbed)
            hessian = self.columns.gram(derivatives.curvature()) - products.T @ products
        # It is a difference of sums, so rounding can leave a flat direction below zero.
        hessian[np.diag_indices(len(hessian))] = np.abs(hessian.diagonal()) + 0.01 * self.rounding
        return hessian

    def _hessian(self) -> np.ndarray:
        # With many rows for each variable, the diagonal alone serves at a fraction of the cost.
        rough = not self._n_hessians and len(self.predictor) > ROWS_FOR_DIAGONAL * len(self.coef)
        self._n_hessians += 1
        if rough:
            hessian = self.columns.gram(self.derivatives.curvature())
        else:
            hessian = self.loss_hessian(self.derivatives)
        hessian[np.diag_indices(len(hessian))] += self.ridge + 1e-30
        return hessian

    def _step(self, direction: np.ndarray, slope: float, longest: float) -> None:
        """Go to the least of the objective's parabola along `direction`, or less far."""
        change = self.columns.combine(direction[None])[0]
        bend = self.derivatives.bend(change) + self.ridge @ direction**2
        self._advance(direction, change, slope, min(-slope / max(bend, 1e-300), longest, 1e6))

    def _advance(
        self, direction: np.ndarray, change: np.ndarray, slope: float, step: float
    ) -> None:
        """Take this step, or a part of it that gains enough. `change` is that of the predictor."""
        # The curvature changes by at most e per unit of the predictor, so a short step is safe.
        reach = 0.0 if self.loss.is_quadratic else max(change.max(), -change.min())
        if step * reach > 1:
            before = self._objective(self.coef, self.derivatives)
            while step * reach > 1 and not (
                self._objective(
                    self.coef + step * direction, self.loss.at(self.predictor + step * change)
                )
                <= before + 0.1 * step * slope
            ):
                step /= 2
        coef = self.coef + step * direction
        coef[np.abs(coef) <= 1e-14 * np.abs(self.coef)] = 0.0
        self.coef = coef
        self._set_predictor(self.predictor + step * change)

    def _objective(self, coef: np.ndarray, derivatives: Derivatives) -> float:
        return derivatives.value + self.alpha * self.norm(coef[:-1]) + self.ridge @ coef**2 / 2
