"""A broken line in one column of numbers.

Each of its variables is given by its values at some knots: straight between them, and flat beyond
the outer two. So hinges, ramps and steps are all of one form, and so is any sum of them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Self

import numpy as np
import pandas as pd

from sparsewise.data.names import in_a_row
from sparsewise.terms.base import Block, Levels, Term, Training, Variable
from sparsewise.terms.numbers import Numbers

QUANTILES = (0.03, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.97)
FEWEST_ROWS = 8  # on a step; fewer would let an outlier make one
# Beyond a knot, unless the table is tiny. With fewer, real tables got steep, false tails.
FEWEST_BEYOND = 15
# A value is wild if it lies further from the bulk than the bulk is wide. The bulk lacks this share
# of the rows at each end, and at least two.
TAIL = 0.01
MOST_CODES = 30  # whole values, up to which a column may be a code, such as a hospital's number
FEW_CODES = 5  # so few are always described one by one

TESTS_OF_A_CURVE = 4  # a column's hinges are so alike that they count as about this many tests

NEIGHBOURS = 5  # rows, the fewest whose mean may be shown
ROWS_PER_STRETCH = 20  # between the points of a band, which a small table has fewer of

# For the words, as shares of the curve's height or width.
SLIGHT_SLOPE = 0.25
SLIGHT_CHANGE = 0.12
SHORT = 0.12  # or of the rows
PLATEAU = 0.4  # a shorter pause between two rises, or two falls, is not worth telling
BULK = 0.04  # of the rows at each end, whose knots the words leave out


@dataclass(frozen=True, eq=False)
class Curve(Term):
    name: str
    fill: float | None  # for a gap; None if the model was fitted on an array
    knots: np.ndarray  # rising, in the column's units
    values: np.ndarray  # (variables, knots); each variable averages 0 over the training rows
    kinds: list[str]  # of each variable: "line", "hinge", "ramp", "step", "curve" or "point"
    below: np.ndarray  # for each knot, about what share of the rows lies below it
    is_code: bool = False  # whether the knots are all the column's values, which may be labels

    @classmethod
    def fit(cls, training: Training) -> list[Self]:
        """None: the search for shapes chooses them."""
        return []

    @classmethod
    def offered(cls, name: str, fill: float, x: np.ndarray, *, rising: bool = False) -> Self:
        """Every variable that these values can bear, the line first. They must not all be equal.

        If each must be `rising`, the sums with positive coefficients are all the rising curves.
        """
        ordered = np.sort(x)
        knots = knots_of(ordered, QUANTILES)
        codes, counts = np.unique(ordered.clip(knots[0], knots[-1]), return_counts=True)
        is_code = 2 < len(codes) <= MOST_CODES and bool(np.all(codes == codes.round()))
        is_code = is_code and len(x) >= FEWEST_ROWS * len(codes)
        grid = codes if is_code else knots
        parts = {"line": grid[None], "hinge": hinges(grid, knots[1:-1])}
        parts["ramp"] = grid.clip(knots[1:-2, None], knots[2:-1, None])
        if is_code and not rising:
            parts["step"] = np.eye(len(grid))[counts >= FEWEST_ROWS]
        values = np.vstack(list(parts.values()))
        values -= (values @ hats(grid, x).mean(axis=0))[:, None]
        kinds = [kind for kind, part in parts.items() for _ in part]
        below = _shares_below(ordered, grid).round(2)
        return cls(name, None if np.isnan(fill) else fill, grid, values, kinds, below, is_code)

    def with_variables(self, places: np.ndarray) -> Self:
        kinds = [self.kinds[k] for k in places.tolist()]
        return replace(self, values=self.values[places], kinds=kinds)

    def summed(self, coef: np.ndarray) -> Self:
        """With a variable for each row of coefficients, which is the line that they make."""
        kind = "step" if "step" in self.kinds else "curve"
        return replace(self, values=coef @ self.values, kinds=[kind] * len(coef))

    @property
    def is_straight(self) -> bool:
        """Whether all that it does is to keep wild values within its ends."""
        return not any(self._bends(effect).any() for effect in self.values)

    def _bends(self, effect: np.ndarray) -> np.ndarray:
        """A mask of the inner knots."""
        slopes = np.diff(effect) / np.diff(self.knots)
        return np.abs(np.diff(slopes)) > 1e-6 * np.abs(slopes).max()

    def for_contrasts(self, frame: pd.DataFrame, references: Mapping[str, str]) -> Self:
        """For its test as a whole: the model's corners, which spend few degrees of freedom."""
        corners = [self.corners(own)[0] for own in np.eye(len(self.kinds))]
        return self._at(np.unique(np.concatenate(corners)), frame.iloc[:, 0])

    def for_band(self, column: pd.Series) -> Self:
        """At knots that owe nothing to the outcome. At the corners, a band would be too narrow."""
        knots = self.knots
        if not self.is_stepped:
            ordered = np.sort(column.dropna().to_numpy())
            knots = knots_of(ordered, QUANTILES)
            while len(knots) > max(len(ordered) / ROWS_PER_STRETCH, 5):
                knots = np.union1d(knots[::2], knots[-1:])
        return self._at(knots, column)

    def _at(self, knots: np.ndarray, column: pd.Series) -> Self:
        """A variable for the effect at each knot, less that at the middle one; or for one slope."""
        if self.is_straight or len(knots) == 2:
            return replace(self, values=self.knots[None], kinds=["line"])
        values = np.delete(np.eye(len(knots)), np.abs(knots - column.median()).argmin(), axis=0)
        below = _shares_below(np.sort(column.dropna().to_numpy()), knots)
        return replace(self, knots=knots, values=values, kinds=["point"] * len(values), below=below)

    @property
    def is_point(self) -> np.ndarray:
        """After `for_band`, a mask of the knots that have a variable: all but one."""
        return np.asarray(self.values.any(axis=0))

    def tries(self, n_columns: int) -> float:
        return 1.0 if self.is_straight else 1.0 + TESTS_OF_A_CURVE

    def renamed(self, names: Mapping[str, str]) -> Self:
        return replace(self, name=names[self.name])

    @property
    def sources(self) -> Levels:
        return {self.name: None}

    @property
    def variables(self) -> list[Variable]:
        if self.kinds[0] == "point":
            (middle,) = self.knots[~self.is_point]
            points = self.knots[self.is_point]
            labels = [f"{self.name}={x:.12g} vs {middle:.12g}" for x in points]
        elif len(self.kinds) == 1:
            labels = [self.name]
        else:
            labels = [f"{self.name} ({kind} {k})" for k, kind in enumerate(self.kinds, 1)]
        return [Variable(self.name, label=label) for label in labels]

    @property
    def ends(self) -> dict[str, list[float]]:
        """By column, where it turns flat."""
        return {self.name: self.knots[[0, -1]].tolist()}

    @property
    def basis(self) -> np.ndarray:
        """What turns `weights` into the variables."""
        return self.values

    def weights(self, linear: Mapping[str, np.ndarray]) -> np.ndarray:
        """(rows, knots), from the (rows, variables) that a linear model has of each column."""
        return hats(self.knots, linear[self.name][:, 0])

    def transform(self, frame: pd.DataFrame) -> Block:
        line = Numbers([self.name], np.array([self.fill], float)).transform(frame)
        values = self.weights({self.name: line.values}) @ self.values.T
        gaps = dict.fromkeys(range(len(self.kinds)), line.gaps[0]) if line.gaps else {}
        return Block(values, gaps)

    def corners(self, coef: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The ends of the line with these coefficients, and where it bends: x, and the effect."""
        effect = coef @ self.values
        shown = np.r_[True, self._bends(effect) | self.is_stepped, True]
        return self.knots[shown], effect[shown]

    def record(self, coef: np.ndarray) -> dict[str, list[float]]:
        """A row's effect is `numpy.interp(value, x, effect)`, with `fill` as the value of a gap."""
        x, effect = self.corners(coef)
        return {"x": x.tolist(), "effect": effect.tolist()}

    def words(self, coef: np.ndarray) -> str:
        """The shape, as in "rises until 45, then flat"."""
        x, effect, below = self.knots, coef @ self.values, self.below
        if not np.ptp(effect):
            return "flat"
        if self.is_stepped and (len(x) <= FEW_CODES or _has_spike(effect)):
            return _by_value(x, effect)
        # A steep end that holds a handful of rows would make all the rest seem flat.
        first, last = np.searchsorted(below, [BULK, 1 - BULK])
        bulk = slice(max(first - 1, 0), last + 1)
        if np.ptp(effect[bulk]) > SLIGHT_CHANGE * np.ptp(effect):
            x, effect, below = x[bulk], effect[bulk], below[bulk]
        return _in_stretches(x, effect, np.diff(below))

    @property
    def is_stepped(self) -> bool:
        """Whether it is told value by value. Many steps that all go one way are a trend."""
        rises = np.diff(self.values)
        goes_both_ways = bool(((rises > 0).any(axis=1) & (rises < 0).any(axis=1)).any())
        has_steps = "step" in self.kinds and goes_both_ways
        return self.is_code and (len(self.knots) <= FEW_CODES or has_steps)

    @classmethod
    def methods(cls, terms: Sequence[Self]) -> str:
        names = in_a_row([term.name for term in terms])
        what = "piecewise linear curves" if len(terms) > 1 else "a piecewise linear curve"
        return f"{names} entered as {what}, constant beyond robust limits"

    def phrase(self, variable: Variable, rising: bool) -> str:
        coef = np.array([each == variable for each in self.variables]) * (1.0 if rising else -1.0)
        words = self.words(coef)
        if words in ("rises", "falls"):
            return f"{'higher' if words == 'rises' else 'lower'} {self.name}"
        return f"{self.name} ({words})"

    @property
    def trend(self) -> int:
        """Slight turns do not count."""
        rises = np.diff(self.values)
        return int(np.sign(rises.sum())) if abs(rises.sum()) > np.abs(rises).sum() / 2 else 0

    def check(self) -> None:
        check_knots(self.knots)
        if not self.kinds or self.values.shape != (len(self.kinds), len(self.knots)):
            raise ValueError("expected a value of each variable at each knot")
        if not np.isfinite(self.values).all():
            raise ValueError("expected finite values")
        if self.below.shape != self.knots.shape or not (np.diff(self.below) >= 0).all():
            raise ValueError("expected a share of the rows below each knot")


def check_knots(knots: np.ndarray) -> None:
    is_list = knots.ndim == 1 and len(knots) > 1 and np.isfinite(knots).all()
    if not (is_list and (np.diff(knots) > 0).all()):
        raise ValueError("expected two or more finite knots, which rise")


def robust_limits(ordered: np.ndarray) -> tuple[float, float]:
    """The least and greatest of sorted values that are not wild."""
    tail = min(max(int(TAIL * len(ordered)), 2), (len(ordered) - 1) // 4)
    low, high = ordered[tail], ordered[-1 - tail]
    if low == high:
        return float(ordered[0]), float(ordered[-1])
    first = np.searchsorted(ordered, low - (high - low))
    last = np.searchsorted(ordered, high + (high - low), side="right") - 1
    return float(ordered[first]), float(ordered[last])


def knots_of(ordered: np.ndarray, quantiles: Sequence[float]) -> np.ndarray:
    """The robust limits of sorted values, and between them the quantiles that have enough rows."""
    low, high = robust_limits(ordered)
    inner = ordered[(ordered > low) & (ordered < high)]  # so a heap of zeros takes up no knots
    if not len(inner):
        return _short(np.array([low, high]))
    knots = np.unique(inner[(np.array(quantiles) * len(inner)).astype(int)])
    below = np.searchsorted(ordered, knots)
    above = len(ordered) - np.searchsorted(ordered, knots, side="right")
    fewest = np.clip(len(ordered) // 6, FEWEST_ROWS, FEWEST_BEYOND)
    return _short(np.r_[low, knots[np.minimum(below, above) >= fewest], high])


def _short(knots: np.ndarray) -> np.ndarray:
    """Rounded to a tenth of the way to a neighbour, so that they are read and tell no row's value.

    The ends go outwards.
    """
    gaps = np.diff(knots)
    if not gaps.all():
        return knots
    room = np.minimum(np.r_[np.inf, gaps], np.r_[gaps, np.inf])
    digits = (1 - np.floor(np.log10(room))).astype(int).tolist()
    short = list(map(round, knots.tolist(), digits))
    if short[0] > knots[0]:
        short[0] = round(short[0] - 10.0 ** -digits[0], digits[0])
    if short[-1] < knots[-1]:
        short[-1] = round(short[-1] + 10.0 ** -digits[-1], digits[-1])
    return np.array(short)


def blurred_percentiles(values: np.ndarray) -> np.ndarray:
    """The 0th to the 100th, of values that are each the mean of a few neighbours, and no row's."""
    ordered = np.sort(values[~np.isnan(values)])
    blocks = np.arange(len(ordered)) * max(len(ordered) // NEIGHBOURS, 1) // len(ordered)
    means = (np.bincount(blocks, ordered) / np.bincount(blocks))[blocks]
    found = np.percentile(means, range(101))
    return found if (ordered % 1).any() else found.round()


def hinges(grid: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """At the points of a grid, the lines that rise only after each knot, and only before it."""
    distances = grid - knots[:, None]
    return np.vstack([np.maximum(distances, 0.0), np.minimum(distances, 0.0)])


def hats(knots: np.ndarray, x: np.ndarray) -> np.ndarray:
    """(rows, knots): the weights that interpolate between the knots."""
    place = np.interp(x, knots, np.arange(len(knots)))
    left = np.minimum(place.astype(int), len(knots) - 2)
    rows = np.arange(len(x))
    weights = np.zeros((len(x), len(knots)))
    weights[rows, left + 1] = place - left
    weights[rows, left] = 1 - (place - left)
    return weights


def _shares_below(ordered: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Of sorted values. Those that equal a point count half."""
    ranks = ordered.searchsorted(points) + ordered.searchsorted(points, "right")
    return ranks / (2 * len(ordered))


def _has_spike(effect: np.ndarray) -> bool:
    """Whether one value stands out from both of its neighbours, as no amount's would."""
    rises = np.diff(effect)
    large = np.where(np.abs(rises) > SLIGHT_CHANGE * np.ptp(effect), rises, 0.0)
    return bool((large[1:] * large[:-1] < 0).any())


def _by_value(x: np.ndarray, effect: np.ndarray) -> str:
    def near(level: float) -> str:
        distances = np.abs(effect - level)
        values = x[distances <= SLIGHT_CHANGE * np.ptp(effect)]
        if len(values) <= 4:
            return in_a_row([f"{value:.0f}" for value in values])
        nearest = np.sort(x[np.argsort(distances, kind="stable")[:3]])
        return in_a_row([*(f"{value:.0f}" for value in nearest), f"{len(values) - 3} others"])

    return f"differs by value: highest at {near(effect.max())}; lowest at {near(effect.min())}"


def _in_stretches(x: np.ndarray, effect: np.ndarray, shares: np.ndarray) -> str:
    """`shares` are those of the rows between each point and the next."""
    widths = np.diff(x) / np.ptp(x)
    changes = np.diff(effect) / np.ptp(effect)
    signs = np.sign(changes)
    for slight, run in _runs(np.abs(changes) < SLIGHT_SLOPE * widths):
        if slight and abs(changes[run].sum()) < SLIGHT_CHANGE:
            signs[run] = 0
    for _, run in _runs(signs.copy()):
        if abs(changes[run].sum()) < SLIGHT_CHANGE:
            signs[run] = 0
    runs = [
        (sign, run)
        for sign, run in _runs(signs)
        if sign or max(widths[run].sum(), shares[run].sum()) >= SHORT
    ]
    around = [0, *(sign for sign, _ in runs), 0]
    runs = [
        (sign, run)
        for k, (sign, run) in enumerate(runs)
        if sign or around[k] * around[k + 2] <= 0 or widths[run].sum() >= PLATEAU
    ]
    # Leaving out a short pause may join two stretches of one direction.
    ends = [(sign, list(same)[-1][1][-1] + 1) for sign, same in groupby(runs, lambda run: run[0])]
    verbs = {1: "rises", 0: "flat", -1: "falls"}
    if not ends:
        return "uneven"
    sign = ends[-1][0]
    if len(ends) > 1:
        stretches = [f"{verbs[each]} until {_rounded(x[end], np.ptp(x))}" for each, end in ends]
        return ", ".join([*stretches[:-1], f"then {verbs[sign]}"])
    above_chord = (np.interp(x[[0, -1]].mean(), x, effect) - effect[[0, -1]].mean()) / np.ptp(
        effect
    )
    if not sign or abs(above_chord) < SLIGHT_CHANGE:
        return verbs[sign]
    return f"{verbs[sign]}, most steeply at {'low' if sign * above_chord > 0 else 'high'} values"


def _runs(labels: np.ndarray) -> list[tuple[int, list[int]]]:
    """Each stretch of one label: that label, and its positions."""
    return [(int(label), list(run)) for label, run in groupby(range(len(labels)), labels.item)]


def _rounded(value: float, width: float) -> str:
    """To a hundredth of the curve's width or so, but with two digits at least."""
    scale = min(width / 10, abs(value)) or width
    decimals = 1 - int(np.floor(np.log10(scale)))
    return np.format_float_positional(round(float(value), decimals), trim="-")
