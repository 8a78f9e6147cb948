"""What a piecewise loss's whole path should cost, and what its solutions at some alphas should.

The whole path has one to several vertices for each row, and each gets dearer with the rows. Points
cost a few passes over X and some factorizations each. The constants are microseconds on a 2 GHz
core, fitted to simulated problems. They are good to a factor of about three, which is enough.
"""

import sys
import warnings
from itertools import takewhile
from math import sqrt
from traceback import walk_stack

import numpy as np
from scipy.sparse import issparse

from sparsewise.design import Design
from sparsewise.solvers.piecewise import PiecewiseProblem
from sparsewise.solvers.piecewise.points import STEPS

QUICK = 0.5  # seconds, in which a whole path is traced even if points would be cheaper
BEARABLE = 60.0  # seconds, in which it is traced where points were not proved optimal
LONG = 240.0  # seconds, beyond which the user is warned
LARGEST_MODEL = 2000  # of a wide problem, whose path is seldom followed beyond that
DEEP = 0.01  # of the first alpha: a lasso followed further ends near its largest model


def path_seconds(problem: PiecewiseProblem, most: int) -> float:
    n, k = _shape(problem, most)
    per_row = 90 + 1.5 * k + 0.01 * k**2 if problem.curve.kink.any() else 70 + k + 0.002 * k**2
    return 1e-6 * n * per_row * max(sqrt(n / 12_000), 1.0)


def points_seconds(problem: PiecewiseProblem, count: int, most: int) -> float:
    n, k = _shape(problem, most)
    if problem.curve.kink.any():
        return 1e-6 * (count + 3) * (12_000 + 0.01 * n * k + 6 * k**2 + 0.02 * k**3)
    return 1e-6 * (count + 10) * (1500 + 0.006 * n * k + 0.001 * k**3)


def _shape(problem: PiecewiseProblem, most: int) -> tuple[int, int]:
    """The rows that count, and the size of the largest model."""
    n = int(np.count_nonzero(problem.weights))
    p = int(np.count_nonzero(problem.design.norms))
    return n, min(p, most, LARGEST_MODEL, p if problem.ridge.any() else n)


def points_are_cheaper(problem: PiecewiseProblem, grid: np.ndarray | int | None, most: int) -> bool:
    """A quick path is traced anyway, since it tells more."""
    count = len(grid) if isinstance(grid, np.ndarray) else grid or STEPS
    cheaper = path_seconds(problem, most) > max(QUICK, points_seconds(problem, count, most))
    return cheaper and len(problem.ramps.knots) > 0


def path_is_bearable(problem: PiecewiseProblem, most: int) -> bool:
    return path_seconds(problem, most) < BEARABLE


def warn_if_long(problem: PiecewiseProblem, ratio: float, most: int) -> None:
    if most and (1 - ratio) * path_seconds(problem, most) > LONG:
        _warn(
            f"The exact path on {problem.design.n_rows:,} rows has a vertex wherever a row crosses "
            "a knot of the loss, and may take many minutes. Pass alphas=100 to solve at just 100 "
            "points, each of them optimal, or end sooner with max_features or alpha_min_ratio."
        )


def warn_if_large(design: Design, ratio: float, most: int) -> None:
    """Under squared loss there are one or two vertices a variable, each quadratic in the model."""
    size = min(int(np.count_nonzero(design.weights)), int(np.count_nonzero(design.norms)), most)
    if ratio <= DEEP and 1e-6 * 0.0005 * size**3 > LONG:
        points = "Pass alphas=100 to solve a large model at just 100 points, or end"
        _warn(
            f"The exact path may reach {size:,} variables, and would then take many minutes. "
            f"{points if issparse(design.X) else 'End'} sooner with max_features or "
            "alpha_min_ratio."
        )


def _warn(message: str) -> None:
    """At the user's own line, however many of ours lie between."""
    names = (frame.f_globals.get("__name__", "") for frame, _ in walk_stack(sys._getframe()))
    ours = takewhile(lambda name: name.startswith("sparsewise."), names)
    warnings.warn(message, stacklevel=1 + len(list(ours)))
