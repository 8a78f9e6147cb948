"""The commonest families once more, in a form that kernels can evaluate.

Each is known by a code, since Numba never caches a kernel that is passed a function. Any other
family, or a subclass of these, takes the general route, and the tests hold the two routes together.
"""

from math import factorial
from typing import NamedTuple

import numpy as np

from sparsewise._jit import inlined, part, vector_part
from sparsewise.losses.binary import LogisticFamily
from sparsewise.losses.cox import PartialLikelihood
from sparsewise.losses.gaussian import GaussianFamily
from sparsewise.losses.risk_sets import SAFE_RANGE, Layout, Risks, gather_one, scatter_one
from sparsewise.losses.smooth import ConvexLoss
from sparsewise.losses.tweedie import LARGEST_EXPONENT, TweedieFamily

GAUSSIAN, LOGISTIC, TWEEDIE, COX = range(4)
CODES: dict[type, int] = {
    GaussianFamily: GAUSSIAN,
    LogisticFamily: LOGISTIC,
    TweedieFamily: TWEEDIE,
    PartialLikelihood: COX,
}

# The rows of `Rows.table`. What is given comes first, and then what a kernel works out.
Y, WEIGHT, OFFSET, PREDICTOR, CHANGE, GRADIENT, CURVATURE, RISK, SPARE = range(9)

# Adding this rounds a number to an integer, which then stands in the last bits of the sum.
ROUNDER = 1.5 * 2.0**52
LOG_2_HIGH, LOG_2_LOW = 6.93147180369123816490e-01, 1.90821492927058770002e-10
TAYLOR = np.array([1 / factorial(power) for power in range(13, -1, -1)])


class Rows(NamedTuple):
    code: int
    power: float  # Tweedie's
    table: np.ndarray


class Sets(NamedTuple):
    """For Cox's model. The risks are all 1, since the true ones go in as values."""

    layout: Layout
    units: Risks
    by_event: np.ndarray  # the weights, the risk sets' totals, and scratch space
    by_link: np.ndarray
    by_set: np.ndarray


def code_of(loss: ConvexLoss) -> int | None:
    return CODES.get(type(getattr(loss, "family", loss)))


def for_kernels(loss: ConvexLoss, n_rows: int) -> tuple[Rows, Sets | None]:
    """Of a loss that has a code. Without sets, a kernel is compiled without Cox's part."""
    table = np.zeros((9, n_rows))
    fields = vars(loss)
    if fields["offset"] is not None:
        table[OFFSET] = fields["offset"]
    if not isinstance(loss, PartialLikelihood):
        table[Y], table[WEIGHT] = fields["y"], fields["weights"]
        family = fields["family"]
        return Rows(CODES[type(family)], float(getattr(family, "power", 0.0)), table), None
    sets = loss.sets
    table[Y], table[WEIGHT] = loss.observed, sets.weights
    table[OFFSET] -= sets.weights @ table[OFFSET]
    by_event = np.tile(sets.event_weights, (3, 1))
    spaces = np.empty(len(sets.layout.sets)), np.empty((2, len(sets.times)))
    return Rows(COX, 0.0, table), Sets(sets.layout, sets.unit_risks, by_event, *spaces)


@part
def differentiate(rows: Rows, sets: Sets | None, step: float) -> bool:
    """Set the gradient and curvature at predictor + step * change; False if that is too extreme."""
    table = rows.table
    y, weights, predictor, change = table[Y], table[WEIGHT], table[PREDICTOR], table[CHANGE]
    gradient, curvature, first, second = (
        table[GRADIENT],
        table[CURVATURE],
        table[RISK],
        table[SPARE],
    )
    for i in range(len(y)):
        first[i] = predictor[i] + step * change[i]
    if sets is not None:
        if count_beyond(first, SAFE_RANGE / 2):
            return False
        _exponentiate(first, 1.0, first)
        _expect_events(rows, sets)
    elif rows.code == LOGISTIC:
        for i in range(len(y)):
            first[i] *= y[i]
        _exponentiate(first, 1.0, first)
        for i in range(len(y)):
            error = 1 / (1 + first[i])
            gradient[i] = -weights[i] * y[i] * error
            curvature[i] = weights[i] * error * (1 - error)
    elif rows.code == TWEEDIE:
        rising, falling = 2 - rows.power, 1 - rows.power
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
    return True


@inlined
def _expect_events(rows: Rows, sets: Sets) -> None:
    table = rows.table
    risks, gradient, expected = table[RISK], table[GRADIENT], table[CURVATURE]
    observed, weights = table[Y], table[WEIGHT]
    event_weights, totals, hazards = sets.by_event[0], sets.by_event[1], sets.by_event[2]
    for i in range(len(risks)):
        risks[i] *= weights[i]
        expected[i] = 0.0
    by_link, at_risk, tied = sets.by_link, sets.by_set[0], sets.by_set[1]
    gather_one(sets.layout, sets.units, risks, by_link, at_risk, tied, totals)
    for event in range(len(totals)):
        hazards[event] = event_weights[event] / totals[event]
    scatter_one(sets.layout, sets.units, hazards, by_link, at_risk, tied, expected)
    for i in range(len(risks)):
        expected[i] *= risks[i]
        gradient[i] = expected[i] - observed[i]


@vector_part
def bend(rows: Rows, sets: Sets | None) -> float:
    """The second derivative along the change, where the loss was last differentiated."""
    curvature, change = rows.table[CURVATURE], rows.table[CHANGE]
    total = 0.0
    for i in range(len(change)):
        total += curvature[i] * change[i] * change[i]
    if sets is not None:
        risks, values, sums = rows.table[RISK], rows.table[SPARE], sets.by_event[2]
        for i in range(len(change)):
            values[i] = risks[i] * change[i]
        at_risk, tied = sets.by_set[0], sets.by_set[1]
        gather_one(sets.layout, sets.units, values, sets.by_link, at_risk, tied, sums)
        event_weights, totals = sets.by_event[0], sets.by_event[1]
        for event in range(len(sums)):
            mean = sums[event] / totals[event]
            total -= event_weights[event] * mean * mean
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
    for i in range(len(values)):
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
