"""How far down alpha a search must go, whatever the columns' units and penalty factors."""

import numpy as np

from sparsewise.penalties.penalty import Penalty
from sparsewise.solvers.nonoverlap.solver import Solver

FEW_COLUMNS = 100  # up to this many, a search waits for every one of them
LEAST_GROUP = 0.05  # of more, it waits for this share of them,
UNIT_GAP = 100  # if they are so much smaller than the rest

# The nonoverlap models' grid.
DEPTH = 1e-4
PER_DECADE = 5
WIDEST_GAP = 1e6


def unit_ratio(norms: np.ndarray, factors: np.ndarray, waits_for_all: bool = False) -> float:
    """How much later than the first column the others may enter, just for their units."""
    penalized = (norms > 0) & (factors > 0)
    if not penalized.any():
        return 1.0
    sizes = np.sort(norms[penalized] / factors[penalized])
    least = sizes[0] if waits_for_all or len(sizes) <= FEW_COLUMNS else _typical_size(sizes)
    return min(3 * float(least / sizes[-1]), 1.0)


def _typical_size(sizes: np.ndarray) -> float:
    """The median of sorted sizes, or of a sizeable group of them in far smaller units."""
    ends = 1 + np.flatnonzero(sizes[1:] > UNIT_GAP * sizes[:-1])
    ends = ends[(ends >= LEAST_GROUP * len(sizes)) & (ends <= len(sizes) / 2)]
    return float(np.median(sizes[: ends.min(initial=len(sizes))]))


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
        norms = solver.design.norms
        scale = solver.loss.scale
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

    @property
    def _has_gap(self) -> bool:
        """Whether extreme units or factors put the first column far ahead of the rest."""
        return self.largest > WIDEST_GAP * self.typical

    def alphas(self, count: int | None = None) -> np.ndarray:
        """Decreasing values, evenly spaced in the logarithm, but for one step across any gap."""
        start = 10 * self.typical if self._has_gap else self.largest
        smallest = DEPTH * self.typical
        count = count or 1 + self._has_gap + round(PER_DECADE * np.log10(start / smallest))
        ahead = [self.largest] if self._has_gap else []
        return np.append(ahead, np.geomspace(start, smallest, count - len(ahead)))

    def solvable(self, alphas: np.ndarray, penalty: Penalty) -> np.ndarray:
        """Above a gap, the barrier would need coefficients that are too small for float64."""
        above = penalty.ldd and self._has_gap and len(alphas) > 1 and alphas[0] == self.largest
        return alphas[1:] if above else alphas
