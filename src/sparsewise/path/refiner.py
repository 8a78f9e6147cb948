"""Solutions between the points of a grid."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sparsewise import losses
from sparsewise._checks import Matrix, Names, warn_not_optimal
from sparsewise.design import make_design
from sparsewise.solvers.smooth.newton import SmoothProblem
from sparsewise.solvers.smooth.tracer import Tracer


@dataclass(frozen=True, eq=False, repr=False)
class Refiner:
    """The rows and the objective, which a path on a grid keeps. Model files store these fields."""

    X: Matrix
    y: np.ndarray
    weights: np.ndarray
    names: Names
    loss: losses._Smooth
    factors: np.ndarray
    l2: float
    positive: bool
    fit_intercept: bool
    standardize: bool

    @cached_property
    def problem(self) -> SmoothProblem:
        settings = {"centre": self.fit_intercept, "standardize": self.standardize}
        design = make_design(self.X, self.weights, names=self.names, **settings)
        return SmoothProblem(design, self.y, self.loss, self.factors, self.l2, self.positive)

    def __call__(
        self, alpha: float, coef: np.ndarray, intercept: float
    ) -> tuple[np.ndarray, float, float]:
        """From a guess in the units of X, the optimal coefficients, intercept and norm."""
        design = self.problem.design
        guess = np.append(coef * design.scale, intercept + coef @ design.mean)
        vertices = Tracer(self.problem).solve_from(guess, alpha)
        if not vertices.optimal[0]:
            warn_not_optimal(
                f"The solution at alpha={alpha:.3g} did not converge; try a larger alpha."
            )
        coef, members = np.zeros(len(coef)), vertices.members
        coef[members] = vertices.coefs[0] / design.scale[members]
        norm = np.abs(vertices.coefs[0]) @ self.factors[members]
        return coef, float(vertices.intercepts[0] - coef @ design.mean), float(norm)
