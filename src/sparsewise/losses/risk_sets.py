"""Sums over the rows at risk at each event time, without ever subtracting.

A row is at risk in a run of consecutive sets. Runs that begin at the same set are nested, so one
cumulative sum serves them all, and without start times each stratum is one such chain. Any other
run is cut at its roundest index, into a piece that ends there and one that begins there. Those are
nested too, at the cost of at most log2(sets) links for each set.
"""

from typing import NamedTuple

import numpy as np

from sparsewise._jit import in_place_kernel, kernel

SAFE_RANGE = 200.0  # of predictors whose exponentials one shift keeps far from underflow


class Layout(NamedTuple):
    """Pieces add rows to links, links add up along chains, and each link adds to a set."""

    rows: np.ndarray  # of each piece
    links: np.ndarray  # of each piece
    continues: np.ndarray  # of each link: 1, or 0 where a chain begins
    sets: np.ndarray  # of each link
    dead: np.ndarray  # the rows that have an event, in the order of their sets
    dead_sets: np.ndarray
    fractions: np.ndarray  # for each event, the share of its ties that Efron takes as gone


class Risks(NamedTuple):
    """Weighted exponentials, as factors that never exceed 1."""

    pieces: np.ndarray
    steps: np.ndarray  # from the link before
    links: np.ndarray  # to its set
    dead: np.ndarray
    shifts: np.ndarray  # the logarithm of each set's unit


class RiskSets:
    """One set for each event time of each stratum, in that order. Rows of weight 0 are in none."""

    def __init__(
        self, y: np.ndarray, weights: np.ndarray, strata: np.ndarray | None, efron: bool
    ) -> None:
        self.weights = weights
        times, ranks = np.unique(y[:, :-1], return_inverse=True)
        origins = len(times) * (np.zeros(len(y), np.int64) if strata is None else strata)
        keys = origins[:, None] + ranks.reshape(len(y), -1)
        dead = np.flatnonzero((y[:, -1] > 0) & (weights > 0))
        dead = dead[np.argsort(keys[dead, -1], kind="stable")]
        events, firsts, dead_sets, ties = np.unique(
            keys[dead, -1], return_index=True, return_inverse=True, return_counts=True
        )
        self.strata, self.times = events // len(times), times[events % len(times)]
        self.totals = np.bincount(dead_sets, weights[dead], len(events))  # each set's dead weight
        self.event_weights = (self.totals / ties)[dead_sets]
        fractions = efron * (np.arange(len(dead)) - firsts[dead_sets]) / ties[dead_sets]
        earliest = np.searchsorted(events, origins)
        low = np.searchsorted(events, keys[:, 0], "right") if y.shape[1] == 3 else earliest
        high = np.searchsorted(events, keys[:, -1], "right")
        rows = np.flatnonzero((low < high) & (weights > 0))
        rows, links, continues, sets = _chains(rows, low[rows], high[rows], earliest[rows])
        self.layout = Layout(rows, links, continues, sets, dead, dead_sets, fractions)
        self._unit_factors = np.ones(len(self.layout.sets))

    @property
    def unit_risks(self) -> Risks:
        """For callers that weight the values themselves, which is safe within `SAFE_RANGE`."""
        layout = self.layout
        pieces, dead = np.ones(len(layout.rows)), np.ones(len(layout.dead))
        return Risks(pieces, layout.continues, self._unit_factors, dead, np.zeros(len(self.times)))

    def risks(self, predictor: np.ndarray) -> Risks:
        layout, top = self.layout, predictor.max()
        if top - predictor.min() < SAFE_RANGE:
            risks, shifts = self.weights * np.exp(predictor - top), np.full(len(self.times), top)
            factors = layout.continues, self._unit_factors
            return Risks(risks[layout.rows], *factors, risks[layout.dead], shifts)
        peaks, shifts = _running_maxima(layout, predictor, len(self.times))
        return Risks(
            self.weights[layout.rows] * np.exp(predictor[layout.rows] - peaks[layout.links]),
            layout.continues * np.exp(np.minimum(np.roll(peaks, 1) - peaks, 0.0)),
            np.exp(peaks - shifts[layout.sets]),
            self.weights[layout.dead] * np.exp(predictor[layout.dead] - shifts[layout.dead_sets]),
            shifts,
        )


def _chains(
    rows: np.ndarray, low: np.ndarray, high: np.ndarray, earliest: np.ndarray
) -> tuple[np.ndarray, ...]:
    """The first four fields of a `Layout`, for rows at risk in the sets from `low` up to `high`."""
    bits = np.maximum(np.frexp(low ^ (high - 1))[1].astype(np.int64) - 1, 0)
    pivots = np.where(low == earliest, low, (high - 1) >> bits << bits)
    cut = pivots > low
    # A chain's name is twice its pivot, plus 1 if its sets lie before that.
    names, chain = np.unique(np.append(2 * pivots, 2 * pivots[cut] + 1), return_inverse=True)
    lengths, sizes = np.append(high - pivots, (pivots - low)[cut]), np.zeros(len(names), np.int64)
    np.maximum.at(sizes, chain, lengths)
    ends, owner = np.cumsum(sizes), np.repeat(np.arange(len(names)), sizes)
    distance = ends[owner] - 1 - np.arange(len(owner))  # from the pivot, which comes last
    sets = names[owner] // 2 + np.where(names[owner] % 2, -1 - distance, distance)
    continues = (distance < sizes[owner] - 1).astype(float)
    return np.append(rows, rows[cut]), ends[chain] - lengths, continues, sets


@kernel
def _running_maxima(
    layout: Layout, predictor: np.ndarray, n_sets: int
) -> tuple[np.ndarray, np.ndarray]:
    """The largest predictor in each link's sum, and in each set."""
    peaks, shifts = np.full(len(layout.sets), -np.inf), np.full(n_sets, -np.inf)
    for piece in range(len(layout.rows)):
        link = layout.links[piece]
        peaks[link] = max(peaks[link], predictor[layout.rows[piece]])
    for link in range(len(peaks)):
        if layout.continues[link]:
            peaks[link] = max(peaks[link], peaks[link - 1])
        shifts[layout.sets[link]] = max(shifts[layout.sets[link]], peaks[link])
    return peaks, shifts


def gather(layout: Layout, risks: Risks, values: np.ndarray) -> np.ndarray:
    """From (k, rows) to (k, events): the sum of risk times value over each event's risk set."""
    sums = np.empty((len(values), len(layout.dead)))
    gather_into(layout, risks, values, sums, np.empty((3, len(layout.sets))))
    return sums


def scatter(layout: Layout, risks: Risks, amounts: np.ndarray, n_rows: int) -> np.ndarray:
    """The transpose of `gather`: from (k, events) to (k, rows)."""
    shares = np.zeros((len(amounts), n_rows))
    scatter_onto(layout, risks, amounts, shares, np.empty((3, len(layout.sets))))
    return shares


@in_place_kernel
def gather_into(
    layout: Layout, risks: Risks, values: np.ndarray, out: np.ndarray, spare: np.ndarray
) -> None:
    """`spare` has three rows with room for the links, of which every set has at least one."""
    rows, links, continues, sets, dead, dead_sets, fractions = layout
    pieces, steps, to_set, dead_risks, _ = risks
    by_link, at_risk, tied = spare[0], spare[1], spare[2]
    for k in range(len(values)):
        own_values = values[k]
        for link in range(len(by_link)):
            by_link[link] = at_risk[link] = tied[link] = 0.0
        for piece in range(len(rows)):
            by_link[np.uint64(links[piece])] += pieces[piece] * own_values[np.uint64(rows[piece])]
        running = 0.0
        for link in range(len(continues)):
            running = running * steps[link] + by_link[link]
            at_risk[np.uint64(sets[link])] += running * to_set[link]
        for event in range(len(dead)):
            value = own_values[np.uint64(dead[event])]
            tied[np.uint64(dead_sets[event])] += dead_risks[event] * value
        for event in range(len(dead)):
            own = np.uint64(dead_sets[event])
            out[k, event] = at_risk[own] - fractions[event] * tied[own]


@in_place_kernel
def scatter_onto(
    layout: Layout, risks: Risks, amounts: np.ndarray, out: np.ndarray, spare: np.ndarray
) -> None:
    rows, links, continues, sets, dead, dead_sets, fractions = layout
    pieces, steps, to_set, dead_risks, _ = risks
    by_link, at_risk, tied = spare[0], spare[1], spare[2]
    for k in range(len(amounts)):
        shares = out[k]
        for link in range(len(by_link)):
            at_risk[link] = tied[link] = 0.0
        for event in range(len(dead)):
            own = np.uint64(dead_sets[event])
            at_risk[own] += amounts[k, event]
            tied[own] += fractions[event] * amounts[k, event]
        carried = 0.0
        for link in range(len(continues) - 1, -1, -1):
            total = carried + at_risk[np.uint64(sets[link])] * to_set[link]
            by_link[link], carried = total, total * steps[link]
        for piece in range(len(rows)):
            shares[np.uint64(rows[piece])] += pieces[piece] * by_link[np.uint64(links[piece])]
        for event in range(len(dead)):
            shares[np.uint64(dead[event])] -= dead_risks[event] * tied[np.uint64(dead_sets[event])]
