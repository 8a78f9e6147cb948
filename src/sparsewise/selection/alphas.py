"""How far down alpha a search must go, whatever the columns' units and penalty factors."""

import numpy as np

from sparsewise.penalties.penalty import Penalty
from sparsewise.solvers.nonoverlap.solver import Solver

FEW_COLUMNS = 100  # up to this many, a search waits for every one of them
DEPTH, PER_DECADE = 1e-4, 5  # of the nonoverlap models' grid


def unit_ratio(norms: np.ndarray, factors: np.ndarray) -> float:
    """How much later than the first column the others may enter, just for their units."""
    penalized = (norms > 0) & (factors > 0)
    if not penalized.any():
        return 1.0
    sizes = norms[penalized] / factors[penalized]
    least = sizes.min() if len(sizes) <= FEW_COLUMNS else np.median(sizes)
    return min(3 * float(least / sizes.max()), 1.0)


class Scales:
    """The natural sizes of a nonoverlap model's strengths.

    Attributes
    ----------
    largest : the alpha at which the first penalized variable enters.
    typical : the same, had that column not been favoured by its units or its penalty factor.
    exclusive : the strength at which a sizeable coefficient adds `typical` to its rivals' alpha.
    """

    def __init__(self, solver: Solver, penalty: Penalty) -> None:
        entry = solver.entry_thresholds(solver.fit_unpenalized(penalty), penalty.positive)
        norms, scale = solver.design.norms, solver.loss.scale
        factors = np.ones(len(norms)) if penalty.factors is None else penalty.factors
        penalized = (norms > 0) & (factors > 0)
        entry, norms, factors = entry[penalized], norms[penalized], factors[penalized]
        strength = entry / norms
        if strength.max(initial=0.0) <= 1e-12 * scale:  # no column says anything of the response
            norm = float(norms.max(initial=0.0)) or 1.0
            self.largest = self.typical = norm * scale
            self.exclusive = norm**2
            return
        first = strength.argmax()
        norm, size = (float(min(v[first], np.median(v))) for v in (norms, norms / factors))
        self.largest = float((entry / factors).max())
        # The grid must pass the columns in small units, also where those are the fewer.
        size = min(size, 1e3 * unit_ratio(norms, factors) * float((norms / factors).max()))
        self.typical = float(strength[first]) * size
        self.exclusive = float(strength[first]) * norm * norm / scale

    def alphas(self, count: int | None = None) -> np.ndarray:
        """Decreasing values, evenly spaced in the logarithm."""
        smallest = DEPTH * self.typical
        count = count or 1 + round(PER_DECADE * np.log10(self.largest / smallest))
        return np.geomspace(self.largest, smallest, count)
