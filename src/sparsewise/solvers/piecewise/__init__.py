"""The exact path for any convex piecewise-quadratic loss."""

from sparsewise.solvers.piecewise.problem import PiecewiseProblem
from sparsewise.solvers.piecewise.tracer import Tracer

__all__ = ["PiecewiseProblem", "Tracer"]
