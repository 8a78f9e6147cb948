"""Multinomial regression under L1 and ridge alone, with a penalty factor for each column."""

from dataclasses import replace

import numpy as np

from sparsewise._checks import Matrix, Names, warn_not_optimal
from sparsewise.data.dataset import Dataset
from sparsewise.penalties.penalty import Penalty
from sparsewise.solvers.nonoverlap.problem import Classification, compressed
from sparsewise.solvers.nonoverlap.solver import Settings, Solution

SETTINGS = Settings(tol=1e-5, max_iter=20_000, seed=0)

# Warm starts pay only from nearby: after a longer jump down, the support would overshoot.
LONGEST_JUMP = 0.05


class MultinomialL1:
    """Minimizes `weighted mean softmax loss + alpha sum_j factors[j] |W[:, j]|_1 + l2 / 2 |W|^2`.

    An `l1_ratio` below 1 moves the rest of alpha from the first penalty to the second.
    `codes` run from 0 to m - 1, each with some weight, and `weights` sum to 1.
    `largest_alpha` is where the first penalized variable enters, or 0 if none ever does.
    """

    def __init__(
        self,
        X: Matrix,
        codes: np.ndarray,
        weights: np.ndarray,
        *,
        factors: np.ndarray | None = None,
        l2: float = 0.0,
        l1_ratio: float = 1.0,
        positive: bool = False,
        fit_intercept: bool = True,
        standardize: bool = False,
        names: Names = None,
    ) -> None:
        data = compressed(Dataset(X, codes, weights, names, np.arange(codes.max() + 1)))
        self._problem = Classification(
            data, SETTINGS, fit_intercept=fit_intercept, standardize=standardize
        )
        factors = np.ones(X.shape[1]) if factors is None else factors
        self._penalty = Penalty(0.0, l2=l2, positive=positive, factors=factors)
        self._free = factors == 0
        self._l1_ratio = l1_ratio
        self._null = self._problem.solver.fit_unpenalized(self._penalty)
        if self._free.any():
            self._review(self._null, np.inf)
        entry = self._problem.solver.entry_thresholds(self._null, positive)[~self._free]
        self.largest_alpha = float((entry / factors[~self._free]).max(initial=0.0)) / l1_ratio
        self._last = self.largest_alpha, self._null

    def solve(self, alpha: float) -> tuple[np.ndarray, np.ndarray]:
        """The coefficients, (classes, columns) in the units of X, and the intercepts."""
        last_alpha, solution = self._last
        ridge = alpha * (1 - self._l1_ratio)
        penalty = replace(self._penalty, alpha=alpha * self._l1_ratio, l2=self._penalty.l2 + ridge)
        if alpha >= self.largest_alpha and not (ridge and self._free.any()):
            solution = self._null
        else:
            starts = [solution] if alpha >= LONGEST_JUMP * last_alpha else []
            solution = self._problem.solver.solve(penalty, starts)
            self._review(solution, alpha)
            self._last = alpha, solution
        if not (penalty.l2 or penalty.positive):
            solution = self._centred(solution)
        return self._problem.coefficients(solution)

    def _review(self, solution: Solution, alpha: float) -> None:
        unchecked = alpha == 0 or self._free[solution.indices].all()
        if not solution.stationarity <= SETTINGS.tol:
            warn_not_optimal(
                f"The multinomial fit at alpha={alpha:.3g} misses its optimality conditions by "
                f"{solution.stationarity:.2g} of alpha. Set standardize=True, or raise alpha or l2."
            )
        elif unchecked and not self._penalty.l2 and self._problem.is_saturated(solution):
            warn_not_optimal(
                "The unpenalized columns separate the classes, so no finite coefficients are "
                "best and the size of these is arbitrary. Penalize them, or make l2 positive."
            )

    def _centred(self, solution: Solution) -> Solution:
        """Nothing fixes what all classes share of an unpenalized column: let it sum to zero."""
        params = solution.params.copy()
        free = np.append(self._free[solution.indices], False)
        params[:, free] -= params[:, free].mean(axis=0)
        return replace(solution, params=params)
