"""Solutions on a grid, for losses whose path is curved."""

from sparsewise.solvers.smooth.newton import SmoothProblem
from sparsewise.solvers.smooth.tracer import Tracer

__all__ = ["SmoothProblem", "Tracer"]
