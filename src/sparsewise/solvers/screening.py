"""Choose the variables worth watching, and prove afterwards that no other one mattered.

The residual over alpha changes gradually along a path, so one pass over X can bound every
correlation at every vertex of a block. Only the variables that this does not clear are checked one
vertex at a time, and the path stays exact.
"""

import numpy as np

from sparsewise.design import Design
from sparsewise.penalties.groups import GroupNorm

LOOK_AHEAD = 1.5  # how far to extrapolate the second half of a block, in its lengths


class Screen:
    """Checks the optimality conditions of the variables outside the working set."""

    slack = 0.3  # how loose a bound on a typical correlation may be, as a share of its limit

    def __init__(self, design: Design, factors: np.ndarray, positive: np.ndarray) -> None:
        self.design, self.factors, self.positive = design, factors, positive
        usable = design.norms > 0
        self.unpenalized = np.flatnonzero(usable & (factors == 0))
        self.penalized = usable & (factors > 0)
        self.per_factor = self.penalized / np.where(self.penalized, factors, 1.0)
        self.sensitivity = float((design.norms * self.per_factor).mean())
        self.scores = np.zeros(design.n_columns)
        self.violators = np.empty(0, np.intp)

    def strongest(self, residual: np.ndarray) -> np.ndarray:
        """A few variables, among them the first to enter from this residual."""
        values = self.design.weights * residual / (self._lengths(residual[None]) or 1.0)
        low, high, _ = self.design.bound_products(values[None], values, 0.0)
        self.scores = self._largest_correlation(low, high)
        surely = self._largest_correlation(high, low).max()
        return np.flatnonzero(self.penalized & (self.scores >= surely))

    def candidates(self, width: int, taken: np.ndarray) -> np.ndarray:
        """The unpenalized variables, and the `width` others not `taken` that should enter first."""
        scores = self.scores.copy()
        scores[self.violators] += np.ptp(scores) + 1
        eligible = np.flatnonzero(self.penalized & ~taken)
        if len(eligible) > width:
            eligible = eligible[np.argpartition(scores[eligible], -width)[-width:]]
        return np.concatenate([eligible, self.unpenalized])

    def arrange(self, taken: np.ndarray) -> np.ndarray:
        """The working set for a mask of variables."""
        return np.flatnonzero(taken)

    def count_optimal(
        self, members: np.ndarray, residuals: np.ndarray, alphas: np.ndarray, allowance: np.ndarray
    ) -> int:
        """How many leading vertices leave every variable outside `members` within its bound."""
        peaks, self.scores = self._survey(residuals, alphas, allowance)
        suspect = self.penalized & (peaks > 1)
        suspect[members] = False
        return self._check_exactly(np.flatnonzero(suspect), residuals, alphas, allowance)

    def _survey(
        self, residuals: np.ndarray, alphas: np.ndarray, allowance: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Bounds on the share of its limit that each correlation reaches, and a forecast of it."""
        lengths = self._lengths(residuals)
        # A residual no longer than rounding cannot push anything past its bound.
        matters = lengths > 0.5 * allowance
        if (alphas[matters] == 0).any():
            return np.full(len(self.scores), np.inf), self.scores
        inverse = matters / np.where(matters, alphas, 1.0)
        longest = float((lengths * inverse).max()) or 1.0
        values = residuals * (inverse / longest)[:, None] * self.design.weights
        earlier = values[(len(values) - 1) // 2]
        ahead = values[-1] + LOOK_AHEAD * (values[-1] - earlier)
        tolerance = self.slack / (longest * self.sensitivity or 1.0)
        low, high, forecast = self.design.bound_products(values, ahead, tolerance)
        return longest * self._largest_correlation(low, high), self._largest_correlation(
            forecast, forecast
        )

    def _check_exactly(
        self, suspects: np.ndarray, residuals: np.ndarray, alphas: np.ndarray, allowance: np.ndarray
    ) -> int:
        first_failure = np.empty(len(suspects), np.intp)
        weighted, step = residuals * self.design.weights, self.design.columns_at_once
        for start in range(0, len(suspects), step):
            columns = suspects[start : start + step]
            broken = self._excess(columns, weighted, alphas, allowance) > 0
            first = np.where(broken.any(axis=0), broken.argmax(axis=0), len(alphas))
            first_failure[start : start + step] = first
        count = int(first_failure.min(initial=len(alphas)))
        self.violators = suspects[first_failure < len(alphas)]
        return count

    def _excess(
        self, columns: np.ndarray, weighted: np.ndarray, alphas: np.ndarray, allowance: np.ndarray
    ) -> np.ndarray:
        """(vertices, columns): how far each correlation lies beyond the bound of the L1 part."""
        correlations = self.design.take(columns).correlate(weighted)
        limits = np.column_stack([alphas, 0.5 * allowance]) @ np.vstack(
            [self.factors[columns], self.design.norms[columns]]
        )
        return np.where(self.positive[columns], correlations, np.abs(correlations)) - limits

    def _lengths(self, residuals: np.ndarray) -> np.ndarray:
        return np.sqrt(np.square(residuals) @ self.design.weights)

    def _largest_correlation(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """Among correlations in a range, the largest that could enter, over the factor."""
        return np.where(self.positive, high, np.maximum(high, -low)) * self.per_factor


class GroupScreen(Screen):
    """Groups enter whole, so each variable has the score of its group."""

    slack = 0.1  # a group's length varies less than one correlation, and so lies nearer its limit

    def __init__(self, design: Design, norm: GroupNorm, positive: np.ndarray) -> None:
        super().__init__(design, norm.bounds, positive)
        self.norm, self.factors = norm, norm.factors

    def arrange(self, taken: np.ndarray) -> np.ndarray:
        whole = np.bincount(self.norm.codes, taken)[self.norm.codes] * self.design.norms > 0
        return self.norm.order[whole[self.norm.order]]

    def _check_exactly(
        self, suspects: np.ndarray, residuals: np.ndarray, alphas: np.ndarray, allowance: np.ndarray
    ) -> int:
        weighted, step = residuals * self.design.weights, self.design.columns_at_once
        excess, norm = np.empty((len(alphas), len(suspects))), self.norm.restricted(suspects)
        for start in range(0, len(suspects), step):
            part = slice(start, start + step)
            excess[:, part] = self._excess(suspects[part], weighted, alphas, allowance)
        broken = np.sqrt(norm.sums(np.maximum(excess, 0.0) ** 2)) > np.outer(alphas, norm.weights)
        self.violators = suspects[broken.any(axis=0)[norm.codes]]
        return int(broken.any(axis=1).argmax()) if len(self.violators) else len(alphas)

    def _largest_correlation(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        sizes = np.where(self.positive, high, np.maximum(high, -low))
        return self.norm.dual(sizes)[self.norm.codes]
