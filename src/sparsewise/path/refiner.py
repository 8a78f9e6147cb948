"""Solutions between the points of a grid."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sparsewise._checks import warn_not_optimal
from sparsewise.data.dataset import Dataset
from sparsewise.design import Design
from sparsewise.design.storage import checksum_of
from sparsewise.losses.catalogue import Squared, implementation
from sparsewise.losses.gaussian import GaussianFamily
from sparsewise.losses.piecewise import KnotTable
from sparsewise.path.options import Options
from sparsewise.solvers.piecewise import PiecewiseProblem, PointSolver
from sparsewise.solvers.smooth import SmoothProblem, Tracer


@dataclass(frozen=True, eq=False, repr=False)
class Refiner:
    """The rows and the objective, which a path on a grid keeps while it is in memory."""

    data: Dataset
    options: Options
    checksum: int | None = None  # of an X that is the user's own, and could be edited

    def check_rows(self) -> None:
        if self.checksum is not None and checksum_of(self.data.X) != self.checksum:
            raise ValueError(
                "X has changed since the fit, and was too large for the path to copy. Fit again, "
                "or ask only for the path's own alphas."
            )

    @cached_property
    def problem(self) -> SmoothProblem:
        return self.problem_on(self.options.design(self.data))

    def problem_on(self, design: Design) -> SmoothProblem:
        options = self.options
        family = self.options.family or GaussianFamily()
        return SmoothProblem(
            design,
            family.on(self.data),
            options.norm,
            l2=options.l2,
            positive=options.one_sided,
            ridge_ratio=1 - options.l1_ratio,
            tolerance=options.tolerance,
        )

    @cached_property
    def _pieces(self) -> PiecewiseProblem:
        options = self.options
        loss = implementation(self.options.loss)
        assert isinstance(loss, KnotTable)
        design = options.design(self.data)
        return PiecewiseProblem(design, self.data, loss, options.l2, options.one_sided)

    @property
    def first_model_varies(self) -> bool:
        return self.options.family is not None and self.problem.first_model_varies

    def __call__(
        self, alpha: float, coef: np.ndarray, intercept: float
    ) -> tuple[np.ndarray, float, float]:
        """From a guess in the units of X, the optimal coefficients, intercept and norm."""
        self.check_rows()
        smooth = self.options.family is not None or self.options.loss == Squared()
        design = self.problem.design if smooth else self._pieces.design
        has_intercept = implementation(self.options.loss).has_intercept
        mean = design.mean if has_intercept else np.zeros_like(design.mean)
        mean = mean * self.options.flips
        scale = design.scale * self.options.flips
        guess = np.append(coef * scale, intercept + coef @ mean)
        solver = Tracer(self.problem) if smooth else PointSolver(self._pieces, self.options.factors)
        vertices = solver.solve_from(guess, alpha)
        if not vertices.optimal[0]:
            warn_not_optimal(
                f"The solution at alpha={alpha:.3g} did not converge; try a larger alpha."
            )
        coef = np.zeros(len(coef))
        members = vertices.members
        coef[members] = vertices.coefs[0] / scale[members]
        (norm,) = self.options.penalty(members, vertices.coefs)
        return coef, float(vertices.intercepts[0] - coef @ mean), float(norm)
