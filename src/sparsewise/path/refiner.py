"""Solutions between the points of a grid."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sparsewise._checks import warn_not_optimal
from sparsewise.data.dataset import Dataset
from sparsewise.losses.catalogue import implementation
from sparsewise.losses.smooth import Family
from sparsewise.path.options import Options
from sparsewise.solvers.smooth.newton import SmoothProblem
from sparsewise.solvers.smooth.tracer import Tracer


@dataclass(frozen=True, eq=False, repr=False)
class Refiner:
    """The rows and the objective, which a path on a grid keeps while it is in memory."""

    data: Dataset
    options: Options

    @cached_property
    def problem(self) -> SmoothProblem:
        options, family = self.options, implementation(self.options.loss)
        assert isinstance(family, Family)
        design, loss = options.design(self.data), family.on(self.data)
        return SmoothProblem(design, loss, options.factors, options.l2, options.positive)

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
        norm = np.abs(vertices.coefs[0]) @ self.options.factors[members]
        return coef, float(vertices.intercepts[0] - coef @ design.mean), float(norm)
