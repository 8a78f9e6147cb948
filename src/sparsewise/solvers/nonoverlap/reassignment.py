"""A second pass that gives each selected variable to the class with the best evidence for it.

The penalties give a variable to the class whose fit gains most. A large class always gains a
little from noise, and a small one, already separated, gains next to nothing from a true variable.
A Bayes factor also counts that the large class has shown its coefficient to be near zero.
"""

import numpy as np
from scipy.special import logsumexp, softmax

from sparsewise.penalties.exclusive import strongest
from sparsewise.penalties.penalty import Penalty
from sparsewise.solvers.nonoverlap.descent import LARGEST_HESSIAN
from sparsewise.solvers.nonoverlap.newton import line_search
from sparsewise.solvers.nonoverlap.objective import Objective, Point
from sparsewise.solvers.nonoverlap.solver import Solution, Solver

PASSES = 3
MOST_NEWTON_STEPS = 50
LIKELY = 0.3  # the posterior probability at which a second class keeps a variable too
MOST_WORK = 5e9  # multiplications in one Hessian


def can_reassign(solution: Solution, n_rows: int) -> bool:
    """It takes the Hessian among all classes' coefficients of the selected variables."""
    size = solution.params.size
    return size <= LARGEST_HESSIAN and n_rows * size**2 <= MOST_WORK


def reassign(solver: Solver, solution: Solution, tol: float) -> Solution:
    """The ridge fit on the new assignment. The ridge is a normal prior as wide as the fit's W."""
    sizes = np.abs(solution.params[:, :-1])
    n_rows = 1 / np.sum(solver.design.weights**2)
    if not sizes.any():
        return solution
    ridge = Penalty(0.0, l2=float(1 / (n_rows * np.mean(sizes.max(axis=0) ** 2))))
    objective = solver.objective(solution.indices, ridge)
    point = _refit(objective, solution.params, strongest(sizes), tol)
    for remaining in reversed(range(PASSES)):
        factors = _log_bayes_factors(point, n_rows)
        probabilities = softmax(factors, axis=0)
        owned = strongest(probabilities) | ((probabilities > LIKELY) & (remaining == 0))
        owned &= logsumexp(factors, axis=0) > 0  # or else it is likelier that no class uses it
        point = _refit(objective, point.params, owned, tol)
    residual = float(point.violations[point.params != 0].max(initial=0.0))
    return Solution(solution.indices, point.params, residual, solution.n_iter)


def _free(objective: Objective, owned: np.ndarray) -> np.ndarray:
    """With the intercepts, of which the first stays, since only their differences matter."""
    return np.column_stack([owned, (np.arange(len(owned)) > 0) & objective.has_intercept])


def _refit(objective: Objective, start: np.ndarray, owned: np.ndarray, tol: float) -> Point:
    rows, columns = np.nonzero(_free(objective, owned))
    point = objective.at(np.column_stack([start[:, :-1] * owned, start[:, -1]]))
    for _ in range(MOST_NEWTON_STEPS):
        if point.violations[point.params != 0].max(initial=0.0) <= tol and point.W[owned].all():
            break
        gradient = point.gradient[rows, columns]
        step = -_inverse(point.hessian(rows, columns)) @ gradient
        end = point.params[rows, columns] + step
        if (reached := line_search(point, (rows, columns), end, gradient @ step)[0]) is None:
            break
        point = reached
    return point


def _inverse(hessian: np.ndarray) -> np.ndarray:
    """Damped a little: a class that is fitted with certainty leaves its intercept flat."""
    diagonal = hessian.diagonal()
    return np.linalg.inv(hessian + np.diag(1e-10 * diagonal + 1e-14 * diagonal.min()))


def _log_bayes_factors(point: Point, n_rows: float) -> np.ndarray:
    """(classes, variables): for that class alone using the variable, against none using it.

    These are Laplace's approximations, in which all the other coefficients may adjust.
    """
    shape = point.params.shape
    ridge = point.objective.penalty.l2
    rows, columns = np.indices(shape).reshape(2, -1)
    hessian = point.hessian(rows, columns)
    free = np.flatnonzero(_free(point.objective, point.W != 0))
    covariance = _inverse(hessian[np.ix_(free, free)])
    factors = np.empty(point.W.shape)
    for j in range(shape[1] - 1):
        rivals = np.flatnonzero(columns == j)
        own = int(np.argmax(columns[free] == j))
        # Take the variable from its owner, and let the rest make up for it.
        shares = covariance[own] / covariance[own, own] * point.W[:, j].any()
        coupling = hessian[np.ix_(rivals, free)]
        slopes = point.gradient[:, j] - coupling @ shares * point.params.flat[free[own]]
        explained = np.sum(coupling @ covariance * coupling, axis=1)
        explained -= (coupling @ shares) ** 2 * covariance[own, own]
        curvatures = np.maximum(hessian[rivals, rivals] - explained, ridge)
        factors[:, j] = (n_rows * slopes**2 / curvatures - np.log(curvatures / ridge)) / 2
    return factors
