"""The penalized minimum of a quadratic model, by the grid solver's own active-set steps."""

import numpy as np

from sparsewise.solvers.smooth.lasso_newton import LassoNewton


class _OnQuadratic(LassoNewton):
    """It has no rows: the Hessian alone says how a step changes the gradient."""

    def __init__(
        self,
        hessian: np.ndarray,
        gradient: np.ndarray,
        start: np.ndarray,
        bounds: np.ndarray,
        one_sided: np.ndarray,
    ) -> None:
        self.matrix, self.correlations, self.coef = hessian, -gradient, start.copy()
        self.alpha, self.bounds, self.one_sided = 1.0, bounds, one_sided

    def _hessian(self) -> np.ndarray:
        return self.matrix

    def _step(self, direction: np.ndarray, slope: float, longest: float) -> None:
        change = self.matrix @ direction
        step = min(-slope / max(direction @ change, 1e-300), longest, 1e6)
        coef = self.coef + step * direction
        coef[np.abs(coef) <= 1e-14 * np.abs(self.coef)] = 0.0
        self.coef, self.correlations = coef, self.correlations - step * change


def minimize_quadratic(
    hessian: np.ndarray,
    gradient: np.ndarray,
    start: np.ndarray,
    bounds: np.ndarray,
    one_sided: np.ndarray,
    tolerances: np.ndarray,
) -> np.ndarray:
    """The x that minimizes `gradient . d + d . hessian . d / 2 + bounds . |x|`; d is x - start."""
    solver = _OnQuadratic(hessian, gradient, start, bounds, one_sided)
    solver._minimize(tolerances, None)
    return solver.coef
