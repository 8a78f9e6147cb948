"""A piecewise-quadratic problem, in units in which every column has norm about 1."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.sparse import issparse

from sparsewise._jit import vector_kernel
from sparsewise.data.dataset import Dataset
from sparsewise.design import Design
from sparsewise.design.affine import AffineColumns
from sparsewise.losses.piecewise import KnotTable
from sparsewise.solvers.certificate import ROUNDING_ALLOWANCE, certify
from sparsewise.solvers.piecewise.curve import curve_of, least_value
from sparsewise.solvers.piecewise.ramps import ramps_of, slopes_at
from sparsewise.solvers.vertices import Vertices

KINKED_GAP = 1e-9  # where slopes are not unique, the gap is the whole certificate


class PiecewiseProblem:
    """Sample i has the argument t = base - orientation * fit. The intercept is variable p."""

    def __init__(
        self, design: Design, data: Dataset, loss: KnotTable, l2: float, positive: np.ndarray
    ) -> None:
        self.design, self.weights, self.positive = design, design.weights, positive
        self.one_sided = np.append(positive, False)  # with the intercept last
        y, self.curve = data.y, (curve := curve_of(loss))
        self.orientation = -y if loss.for_classes else np.ones(len(y))
        self.ramps, self.signed_weights = ramps_of(curve), self.weights * self.orientation
        self.base = np.zeros(len(y)) if loss.for_classes else y
        if data.offset is not None:
            self.base = self.base - self.orientation * data.offset
        self.baseline = self._near_best_intercept() if design.centred else 0.0
        self.base = self.base - self.orientation * self.baseline
        self.loss, self.least_loss = loss, least_value(curve)
        self.null_objective = self.mean_loss(self.base)
        # The median, so that a gross outlier cannot coarsen the tolerances for the other rows.
        sizes = np.abs(self.base[(self.weights > 0) & (self.base != 0)])
        self.typical_t = float(np.median(sizes)) if len(sizes) and not loss.for_classes else 1.0
        psi = slopes_at(self.ramps, self.base)
        jumps = curve.psi_high[curve.kink] - curve.psi_low[curve.kink]
        self.typical_psi = float(self.weights @ np.abs(psi) + jumps.max(initial=0.0))
        self.stiffness = max(float(curve.curvature.max()), self.typical_psi / self.typical_t) or 1.0
        norms = np.sqrt(design.norms**2 + l2 / self.stiffness)
        self.norms = np.append(np.where(design.norms > 0, norms, 1.0), 1.0)
        self.ridge = np.append(l2 / self.norms[:-1] ** 2, 0.0)

    def _near_best_intercept(self) -> float:
        """A start for the intercept that spares it a long path: the best of the samples' knots."""
        knots = self.curve.t_high[:-1] if len(self.curve.kink) > 1 else np.zeros(1)
        rows = self.weights > 0
        options = np.unique((self.base[rows] - np.unique(knots)[:, None]) * self.orientation[rows])
        low, high = 0, len(options) - 1
        while low < high:
            middle = (low + high) // 2
            t = self.base - self.orientation * options[middle : middle + 2].mean()
            descent = self.signed_weights @ slopes_at(self.ramps, t)
            low, high = (middle + 1, high) if descent > 0 else (low, middle)
        # A knot far beyond the data would cost the residuals their digits.
        span = self.base[rows].min(), self.base[rows].max()
        return float(options[low] if np.ptp(self.orientation) else np.clip(options[low], *span))

    def mean_loss(self, t: np.ndarray) -> float:
        """Measured from the least value that the loss takes."""
        return float(self.weights @ self.loss.at(t)) - self.least_loss

    def rows(self, columns: AffineColumns, samples: np.ndarray) -> np.ndarray:
        """Dense, and oriented: how fast each sample's t falls with each coefficient."""
        design, variables = self.design, columns.indices
        if issparse(design.X):
            return columns.rows(samples) * self.orientation[samples, None]
        scales = columns.scales / design.scale[variables]
        shape = design.mean[variables], scales, columns.constant, self.orientation
        return _gather(design.X, samples, variables, *shape)

    def allowance(self, coefs: np.ndarray) -> np.ndarray:
        """For each row of coefficients, the rounding to forgive in a correlation."""
        terms = np.minimum(self.typical_t + np.abs(coefs).sum(axis=1), 1e3 * self.typical_t)
        return 20 * ROUNDING_ALLOWANCE * (self.typical_psi + self.stiffness * terms)

    def certify(
        self,
        alphas: np.ndarray,
        coefs: np.ndarray,
        correlations: np.ndarray,
        fenchel: np.ndarray,
        factors: np.ndarray,
        one_sided: np.ndarray,
        largest_objective: Callable[[], float],
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each solution's duality gap over the null objective, and whether it is optimal.

        `fenchel` is the loss's share of the gap, at the slopes that gave the correlations.
        """
        allowance, norms = self.allowance(coefs), np.ones(len(factors))
        shrink, mismatch, optimal = certify(
            alphas, coefs, correlations, allowance, norms, factors, one_sided
        )
        # Shrinking a dual point towards 0 costs at most that share of the objective.
        gaps = fenchel + mismatch
        if (shrink < 1).any():
            gaps += (1 - shrink) * largest_objective()
        gaps /= self.null_objective or np.inf
        return gaps, gaps <= KINKED_GAP if self.curve.kink.any() else optimal

    def vertices(
        self,
        variables: np.ndarray,
        alphas: np.ndarray,
        coefs: np.ndarray,
        gaps: np.ndarray,
        optimal: np.ndarray,
    ) -> Vertices:
        """From coefficients of these variables and the intercept, in this problem's units."""
        slopes, intercepts = coefs[:, :-1] / self.norms[variables], self.baseline + coefs[:, -1]
        return Vertices(variables, alphas, slopes, intercepts, gaps, optimal)


@vector_kernel
def _gather(
    X: np.ndarray,
    samples: np.ndarray,
    variables: np.ndarray,
    mean: np.ndarray,
    scales: np.ndarray,
    constant: float,
    orientation: np.ndarray,
) -> np.ndarray:
    """One pass, where NumPy would make five."""
    rows = np.empty((len(samples), len(variables) + 1))
    for k in range(len(samples)):
        i, sign = np.uint64(samples[k]), orientation[samples[k]]
        for j in range(len(variables)):
            rows[k, j] = (X[i, np.uint64(variables[j])] - mean[j]) * (sign * scales[j])
        rows[k, len(variables)] = sign * constant
    return rows


@dataclass(frozen=True)
class State:
    """A point of the path, and the way onwards from it."""

    alpha: float
    coef: np.ndarray
    signs: np.ndarray
    segments: np.ndarray  # of every sample
    logged: np.ndarray  # the segments as of the last vertex
    variables: np.ndarray  # in the basis, in slot order
    samples: np.ndarray  # likewise: those on a kink
    kink_psi: np.ndarray
    direction: np.ndarray
    inverse: np.ndarray | None  # None where it has to be formed afresh
