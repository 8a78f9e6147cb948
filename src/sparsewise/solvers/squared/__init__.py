"""The path for a loss of one quadratic piece, which needs only inner products of columns."""

from sparsewise.solvers.squared.problem import LeastSquares
from sparsewise.solvers.squared.tracer import Tracer

__all__ = ["LeastSquares", "Tracer"]
