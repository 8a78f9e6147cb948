"""The commonest families once more, in a form that kernels can evaluate.

Each is known by a code, since Numba never caches a kernel that is passed a function. Any other
family, or a subclass of these, takes the general route, and the tests hold the two routes together.
"""

from math import factorial
from typing import NamedTuple, TypeAlias

import numpy as np

from sparsewise._jit import part, vector_part
from sparsewise.losses.binary import LogisticFamily
from sparsewise.losses.binomial import BinomialFamily
from sparsewise.losses.cox import PartialLikelihood
from sparsewise.losses.gaussian import GaussianFamily
from sparsewise.losses.ordinal import LAST_STEP, ProportionalOdds
from sparsewise.losses.risk_sets import SAFE_RANGE, Layout, Risks, gather_into, scatter_onto
from sparsewise.losses.smooth import ConvexLoss
from sparsewise.losses.thresholds import (
    ODDS,
    Grades,
    Work,
    follow,
    solve_thresholds,
    sort_predictor,
)
from sparsewise.losses.tweedie import LARGEST_EXPONENT, TweedieFamily
from sparsewise.solvers.certificate import TOLERANCE

GAUSSIAN, LOGISTIC, TWEEDIE, COX, ORDINAL = range(5)
CODES: dict[type, int] = {
    GaussianFamily: GAUSSIAN,
    LogisticFamily: LOGISTIC,
    BinomialFamily: LOGISTIC,
    TweedieFamily: TWEEDIE,
    PartialLikelihood: COX,
    ProportionalOdds: ORDINAL,
}

# The rows of a kernel's table. What is given comes first, and then what a kernel works out.
Y, WEIGHT, OFFSET, PREDICTOR, CHANGE, GRADIENT, CURVATURE, RISK, SPARE = range(9)

# Adding this rounds a number to an integer, which then stands in the last bits of the sum.
ROUNDER = 1.5 * 2.0**52
LOG_2_HIGH, LOG_2_LOW = 6.93147180369123816490e-01, 1.90821492927058770002e-10
TAYLOR = np.array([1 / factorial(power) for power in range(13, -1, -1)])


class Rowwise(NamedTuple):
    code: int
    power: float  # Tweedie's


class Sets(NamedTuple):
    """For Cox's model. The risks are all 1, since the true ones go in as values."""

    layout: Layout
    units: Risks
    by_event: np.ndarray  # the weights, the risk sets' totals, and scratch space
    spare: np.ndarray


class Ordered(NamedTuple):
    """For proportional odds. The work holds the thresholds from one step to the next."""

    grades: Grades
    work: Work


ForKernels: TypeAlias = tuple[np.ndarray, Rowwise | None, Sets | None, Ordered | None]


def code_of(loss: ConvexLoss) -> int | None:
    return CODES.get(type(getattr(loss, "family", loss)))


def for_kernels(loss: ConvexLoss, n_rows: int) -> ForKernels:
    """Of a loss that has a code. Numba compiles nothing for the kind that is None."""
    table = np.zeros((9, n_rows))
    fields = vars(loss)
    if fields["offset"] is not None:
        table[OFFSET] = fields["offset"]
    if isinstance(loss, ProportionalOdds):
        return table, None, None, Ordered(loss.grades, loss.new_work())
    if not isinstance(loss, PartialLikelihood):
        family = fields["family"]
        table[Y] = fields["y"] > 0 if family.for_classes else fields["y"]
        table[WEIGHT] = fields["weights"]
        return table, Rowwise(CODES[type(family)], float(getattr(family, "power", 0.0))), None, None
    sets = loss.sets
    table[Y], table[WEIGHT] = loss.observed, sets.weights
    table[OFFSET] -= sets.weights @ table[OFFSET]
    by_event = np.tile(sets.event_weights, (3, 1))
    spare = np.empty((3, len(sets.layout.sets)))
    return table, None, Sets(sets.layout, sets.unit_risks, by_event, spare), None


@part
def differentiate_rows(table: np.ndarray, family: Rowwise | None) -> None:
    """Set the gradient and the curvature at the predictor in `table[RISK]`."""
    if family is None:
        return
    y, weights, first, second = table[Y], table[WEIGHT], table[RISK], table[SPARE]
    gradient, curvature = table[GRADIENT], table[CURVATURE]
    if family.code == LOGISTIC:
        _exponentiate(first, 1.0, first)
        for i in range(len(y)):
            rest = 1 / (1 + first[i])
            mean = first[i] * rest
            gradient[i] = weights[i] * (mean * (1 - y[i]) - rest * y[i])
            curvature[i] = weights[i] * mean * rest
    elif family.code == TWEEDIE:
        rising, falling = 2 - family.power, 1 - family.power
        if falling:
            _exponentiate(first, falling, second)
        _exponentiate(first, rising, first)
        for i in range(len(y)):
            down = y[i] * second[i] if falling else y[i]
            gradient[i] = weights[i] * (first[i] - down)
            curvature[i] = weights[i] * (rising * first[i] - falling * down)
    else:
        for i in range(len(y)):
            gradient[i] = weights[i] * (first[i] - y[i])
            curvature[i] = weights[i]


@part
def differentiate_sets(table: np.ndarray, sets: Sets | None) -> bool:
    """Likewise, unless the predictor is too extreme."""
    if sets is None:
        return True
    layout, units, by_event, spare = sets
    risks, gradient, expected = table[RISK], table[GRADIENT], table[CURVATURE]
    if count_beyond(risks, SAFE_RANGE / 2):
        return False
    _exponentiate(risks, 1.0, risks)
    for i in range(len(risks)):
        risks[i] *= table[WEIGHT, i]
        expected[i] = 0.0
    gather_into(layout, units, table[RISK : RISK + 1], by_event[1:2], spare)
    for event in range(by_event.shape[1]):
        by_event[2, event] = by_event[0, event] / by_event[1, event]
    scatter_onto(layout, units, by_event[2:], table[CURVATURE : CURVATURE + 1], spare)
    for i in range(len(risks)):
        expected[i] *= risks[i]
        gradient[i] = expected[i] - table[Y, i]
    return True


@part
def differentiate_grades(table: np.ndarray, ordered: Ordered | None, alpha: float) -> None:
    """The gradient alone, to a hundredth of the solver's tolerance at this alpha."""
    if ordered is None:
        return
    grades, work = ordered
    sort_predictor(grades, work, table[RISK])
    _exponentiate(work.by_row[ODDS], 1.0, work.by_row[ODDS])
    solve_thresholds(grades, work, table[GRADIENT], LAST_STEP + np.sqrt(0.1 * TOLERANCE * alpha))


@vector_part
def bend(table: np.ndarray, sets: Sets | None, ordered: Ordered | None) -> float:
    """The second derivative along the change, where the loss was last differentiated."""
    if ordered is not None:
        return follow(ordered.grades, ordered.work, table[CHANGE])
    total = 0.0
    for i in range(table.shape[1]):
        total += table[CURVATURE, i] * table[CHANGE, i] * table[CHANGE, i]
    if sets is not None:
        layout, units, by_event, spare = sets
        values = table[SPARE]
        for i in range(len(values)):
            values[i] = table[RISK, i] * table[CHANGE, i]
        gather_into(layout, units, table[SPARE:], by_event[2:], spare)
        for event in range(by_event.shape[1]):
            mean = by_event[2, event] / by_event[1, event]
            total -= by_event[0, event] * mean * mean
    return total


@vector_part
def count_beyond(values: np.ndarray, limit: float) -> int:
    """Counting, unlike taking a maximum, can use vector instructions."""
    count = 0
    for i in range(len(values)):
        count += abs(values[i]) > limit
    return count


@part
def _exponentiate(values: np.ndarray, rate: float, out: np.ndarray) -> None:
    """exp(rate * values) to the last digit but one, several times faster than the C library's."""
    for i in range(len(values)):  # on its own, since `values` may be `out`
        out[i] = min(max(rate * values[i], -700.0), LARGEST_EXPONENT)
    for i in range(len(values)):
        rounded = out[i] * np.log2(np.e) + ROUNDER
        doublings = rounded - ROUNDER
        rest = out[i] - doublings * LOG_2_HIGH - doublings * LOG_2_LOW
        series = 0.0
        for term in range(len(TAYLOR)):
            series = series * rest + TAYLOR[term]
        bits = (np.float64(rounded).view(np.int64) + 1023) << 52
        out[i] = series * np.int64(bits).view(np.float64)
