"""The conditional likelihood of matched sets: the chance of just these cases, given their number.

It is Cox's exact partial likelihood where each stratum has one time. Give every row of a set the
logistic chance of its predictor plus one shift, such that they expect about the set's cases. The
shift cancels, and the loss is the logistic one plus the logarithm of the chance of that many cases.
That chance comes from a recursion over the rows, in which all terms are positive and none is tiny.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sparsewise._jit import kernel, part
from sparsewise.data.dataset import Dataset
from sparsewise.losses.smooth import ConvexLoss, Derivatives, Family

# The recursion costs rows times cases. A set with more cases, and as many controls, gets its best
# shift as an intercept instead, which overstates a coefficient by under 1%.
MOST_EXACT = 50
MANY_SETS = 30  # enough for a sandwich to take each set as one observation


@dataclass(frozen=True)
class ConditionalFamily(Family):
    """y has the columns (time, case), and the strata are the sets."""

    for_survival = True
    has_intercept = False
    without_signal = "No stratum holds both a case and a control; check the strata."

    def on(self, data: Dataset) -> "ConditionalLikelihood":
        return ConditionalLikelihood(data)

    def mean_loss(self, data: Dataset, predictors: np.ndarray) -> np.ndarray:
        loss = ConditionalLikelihood(data)
        return np.array([SetsAt(loss, each).value for each in predictors[0].T])

    def has_signal(self, data: Dataset) -> bool:
        return bool(len(matched_sets(data).cases))


class Sets(NamedTuple):
    """Those with a case and a control. Where cases are the more, the two swap their parts."""

    rows: np.ndarray  # in the order of their sets
    starts: np.ndarray  # of each set, and the end
    cases: np.ndarray  # of each set
    signs: np.ndarray  # of each row: -1 if swapped
    is_case: np.ndarray
    weights: np.ndarray  # of each row: the mean of its set's


def matched_sets(data: Dataset) -> Sets:
    rows = np.flatnonzero(data.weights)
    strata = np.zeros(len(data.y), int) if data.strata is None else data.strata
    _, firsts, codes, sizes = np.unique(strata[rows], True, True, True)
    times = data.y[rows, :-1]
    if (times != times[firsts][codes]).any():
        raise ValueError(
            'ties="exact" is for matched sets, so the rows of a stratum must all have one time. '
            'Give the sets as strata, or use ties="efron".'
        )
    cases = np.bincount(codes, data.y[rows, -1]).astype(np.int64)
    weights = np.bincount(codes, data.weights[rows]) / sizes
    mixed, swapped = (cases > 0) & (cases < sizes), 2 * cases > sizes
    order = np.argsort(codes, kind="stable")
    order = order[mixed[codes[order]]]
    rows, codes = rows[order], codes[order]
    return Sets(
        rows=rows,
        starts=np.append(0, np.cumsum(sizes[mixed])),
        cases=np.minimum(cases, sizes - cases)[mixed],
        signs=1.0 - 2 * swapped[codes],
        is_case=((data.y[rows, -1] > 0) != swapped[codes]).astype(float),
        weights=weights[codes],
    )


class ConditionalLikelihood(ConvexLoss):
    has_hessian = is_diagonal = has_intercept = False
    separation = "tell the cases from their controls"

    def __init__(self, data: Dataset) -> None:
        self.sets, self.offset = matched_sets(data), data.offset
        self.sizes = np.diff(self.sets.starts)
        self.scale = float(self.sets.weights @ self.sets.is_case) or 1.0

    def at(self, predictor: np.ndarray) -> "SetsAt":
        return SetsAt(self, predictor if self.offset is None else predictor + self.offset)

    def null_fit(self) -> float:
        return 0.0


class SetsAt(Derivatives):
    def __init__(self, loss: ConditionalLikelihood, predictor: np.ndarray) -> None:
        self._sets, self._sizes = sets, _ = loss.sets, loss.sizes
        self._shifted = _shifted(sets, sets.signs * predictor[sets.rows])
        self._odds = np.exp(self._shifted.clip(-600.0, 600.0))
        none = np.empty((0, len(sets.rows)))
        self._chances, self._totals, _ = _condition(sets, self._odds, none)
        self.gradient = np.zeros(len(predictor))
        self.gradient[sets.rows] = sets.weights * sets.signs * (self._chances - sets.is_case)

    @cached_property
    def value(self) -> float:
        sets = self._sets
        losses = np.logaddexp(0.0, (1 - 2 * sets.is_case) * self._shifted)
        total = sets.weights @ losses + sets.weights[sets.starts[:-1]] @ np.log(self._totals)
        return max(float(total), 0.0)

    def curvature(self) -> np.ndarray:
        """Hajek's: about the Hessian, for a change that is centred in each set."""
        sets, sizes = self._sets, self._sizes
        curvature = np.zeros(len(self.gradient))
        variances = np.maximum(self._chances * (1 - self._chances), 0.0)
        curvature[sets.rows] = sets.weights * variances * np.repeat(sizes / (sizes - 1), sizes)
        return curvature

    def hessian_product(self, direction: np.ndarray) -> np.ndarray:
        sets, directions = self._sets, np.atleast_2d(direction)
        products = np.zeros(directions.shape)
        covariances = _condition(sets, self._odds, directions.take(sets.rows, axis=1))[2]
        products[:, sets.rows] = sets.weights * covariances
        return products.reshape(direction.shape)

    def score_terms(self, directions: np.ndarray) -> np.ndarray:
        """A set's rows depend on each other, so its first row has its whole share.

        If sets are too few for that, each row has its own, measured from its set's mean.
        """
        sets, firsts = self._sets, self._sets.starts[:-1]
        own, pulls = directions[:, sets.rows], -self.gradient[sets.rows]
        terms = np.zeros(directions.shape)
        if len(firsts) >= MANY_SETS:
            terms[:, sets.rows[firsts]] = np.add.reduceat(own * pulls, firsts, axis=1)
        elif len(firsts):
            curvature = self.curvature()[sets.rows] + 1e-300
            means = np.add.reduceat(own * curvature, firsts, 1) / np.add.reduceat(curvature, firsts)
            restored = np.repeat(np.sqrt(self._sizes / (self._sizes - 1)), self._sizes)
            terms[:, sets.rows] = (own - np.repeat(means, self._sizes, axis=1)) * pulls * restored
        return terms


@kernel
def _shifted(sets: Sets, predictor: np.ndarray) -> np.ndarray:
    """Shift each set's predictors in place, by Newton's method inside a bracket."""
    for s in range(len(sets.cases)):
        own, cases = predictor[sets.starts[s] : sets.starts[s + 1]], sets.cases[s]
        even = np.log(cases / (len(own) - cases))
        low, high, shift = even - own.max(), even - own.min(), even - own.mean()
        tolerance = 0.25 if cases <= MOST_EXACT else 1e-14 * len(own)
        for _ in range(100):
            excess, slope = -float(cases), 0.0
            for value in own:
                chance = 1 / (1 + np.exp(min(-value - shift, 600.0)))
                excess, slope = excess + chance, slope + chance * (1 - chance)
            if not abs(excess) > tolerance:
                break
            low, high = (low, shift) if excess > 0 else (shift, high)
            shift -= excess / slope
            if not low < shift < high:
                shift = (low + high) / 2
        for i in range(len(own)):
            own[i] += shift
    return predictor


@kernel
def _condition(
    sets: Sets, odds: np.ndarray, directions: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's chance to be a case given its set's number, and each set's of that number.

    Last come the covariances of being a case with the sums of (k, rows) directions over the cases.
    """
    chances, totals = np.empty(len(odds)), np.ones(len(sets.cases))
    covariances = np.empty(directions.shape)
    yes, no = odds / (1 + odds), 1 / (1 + odds)
    for s in range(len(sets.cases)):
        own, cases = slice(sets.starts[s], sets.starts[s + 1]), sets.cases[s]
        size = sets.starts[s + 1] - sets.starts[s]
        if cases > MOST_EXACT:
            for i in range(sets.starts[s], sets.starts[s + 1]):
                chances[i] = yes[i]
            for k in range(len(directions)):
                _about_intercept(yes[own], no[own], directions[k, own], covariances[k, own])
            continue
        tables = np.zeros((4, size + 1, cases + 1))
        totals[s] = _count(yes[own], no[own], tables, chances[own])
        for k in range(len(directions)):
            _covary(
                yes[own], no[own], tables, chances[own], directions[k, own], covariances[k, own]
            )
    return chances, totals, covariances


@part
def _count(yes: np.ndarray, no: np.ndarray, tables: np.ndarray, chances: np.ndarray) -> float:
    """`before[i, m]` is the chance of m cases before row i, and `after[i, m]` from row i on."""
    before, after = tables[0], tables[1]
    size, cases = len(yes), tables.shape[2] - 1
    before[0, 0] = after[size, 0] = 1.0
    for i in range(size):
        j = size - 1 - i
        before[i + 1, 0], after[j, 0] = before[i, 0] * no[i], after[j + 1, 0] * no[j]
        for m in range(1, cases + 1):
            before[i + 1, m] = before[i, m] * no[i] + before[i, m - 1] * yes[i]
            after[j, m] = after[j + 1, m] * no[j] + after[j + 1, m - 1] * yes[j]
    for i in range(size):
        others = 0.0
        for m in range(cases):
            others += before[i, m] * after[i + 1, cases - 1 - m]
        chances[i] = yes[i] * others / before[size, cases]
    return before[size, cases]


@part
def _covary(
    yes: np.ndarray,
    no: np.ndarray,
    tables: np.ndarray,
    chances: np.ndarray,
    direction: np.ndarray,
    out: np.ndarray,
) -> None:
    """The last two tables are as the first two, with each outcome times its sum over the cases."""
    before, after, left, right = tables[0], tables[1], tables[2], tables[3]
    size, cases = len(yes), tables.shape[2] - 1
    mean = 0.0  # about which the expected sum is 0
    for i in range(size):
        mean += chances[i] * direction[i] / cases
    for i in range(size):
        j = size - 1 - i
        first, last = direction[i] - mean, direction[j] - mean
        for m in range(1, cases):
            left[i + 1, m] = left[i, m] * no[i]
            left[i + 1, m] += (left[i, m - 1] + first * before[i, m - 1]) * yes[i]
            right[j, m] = right[j + 1, m] * no[j]
            right[j, m] += (right[j + 1, m - 1] + last * after[j + 1, m - 1]) * yes[j]
    for i in range(size):
        others = 0.0
        for m in range(cases):
            rest = cases - 1 - m
            others += left[i, m] * after[i + 1, rest] + before[i, m] * right[i + 1, rest]
        out[i] = chances[i] * (direction[i] - mean) + yes[i] * others / before[size, cases]


@part
def _about_intercept(
    yes: np.ndarray, no: np.ndarray, direction: np.ndarray, out: np.ndarray
) -> None:
    total, moved = 1e-300, 0.0
    for i in range(len(yes)):
        total, moved = total + yes[i] * no[i], moved + yes[i] * no[i] * direction[i]
    for i in range(len(yes)):
        out[i] = yes[i] * no[i] * (direction[i] - moved / total)
