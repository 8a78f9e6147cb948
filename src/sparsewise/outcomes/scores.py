"""Scores of predictions for rows that a model never saw, each with an interval.

Resampling rows shows how a fixed model's score would vary. That is too little for outer folds,
which stand in for a final model: their errors are correlated, their models had fewer rows, and
those may have selected other variables, or none. All three grow with the *gap* between the held-out
score and the final model's apparent score, on its own rows. So the gap widens the interval, and it
costs no fit. A steady model of many rows has next to no gap, and keeps a narrow interval.
"""

from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple, TypeAlias, TypedDict

import numpy as np
from scipy import stats

from sparsewise.data.dataset import Dataset
from sparsewise.selection.concordance import concordance

RESAMPLES, FEWEST_RESAMPLES = 200, 30
CELLS = 400_000  # rows times resamples, beyond which fewer are drawn
QUANTILE = 0.975

# These give a coverage of about 0.95 in simulations, which `experiments/verdict.py` checks.
SHARED = 1.1  # times the variance, since each row also trains the other folds' models
UNSTEADY = 0.25  # of the gap is a further standard error
LEAN = 0.4  # of the gap moves the end on its side; the true coefficients would score about halfway
WIDEST_GAP = 2  # of a share, in a coin's standard errors: a panel fits even noise perfectly

WILD = 100  # times the largest target: such a prediction outweighs 10,000 ordinary rows
CEILING = 1e12  # times the largest target: no error counts for more, so that scores stay finite


class Score(TypedDict):
    value: float
    low: float
    high: float
    null: float | None  # None where a model without variables has no such score


Scores: TypeAlias = dict[str, Score]


class Predicted(NamedTuple):
    """Rows with known outcomes. A first axis of `values`, `null` and `blocks` is for repeats."""

    truth: np.ndarray  # as `Outcome.truth` gives it
    values: np.ndarray  # as `Outcome.values` gives them
    null: np.ndarray  # the same from the null model
    blocks: np.ndarray  # only rows of one block are ranked against each other
    weights: np.ndarray
    units: np.ndarray  # codes of what is resampled whole

    @property
    def sizes(self) -> np.ndarray:
        """Each target's largest magnitude among the rows that count, or 1 if that is 0."""
        largest = np.abs(self.truth[self.weights > 0]).max(axis=0)
        return np.where(largest > 0, largest, 1.0)


class Scale(Enum):
    """Where a score's interval is even."""

    ERROR = auto()  # on the log scale
    EXPLAINED = auto()  # as what it leaves is an error
    SHARE = auto()  # as Wilson's is
    PLAIN = auto()
    # These compare totals. The final model matches those of its own rows, so they have no gap.
    RATIO = auto()  # on the log scale
    DIFFERENCE = auto()


class Metric(NamedTuple):
    at: Callable[[np.ndarray], float]  # the score, for given weights of the rows
    scale: Scale = Scale.ERROR
    cases: int = 1  # how many rows a perfect share rests on
    influence: np.ndarray | None = None  # each row's part in the score's error, if that is known
    unit: float = 1.0  # of a difference, in which its square does not overflow


class _Doubt(NamedTuple):
    """What is known of a score's error. For an error, the variance is that of its logarithm."""

    variance: float
    quantile: float
    apparent: float | None  # the final model's score on its own rows, if the rows are folds


def scores_of(
    metrics: Callable[[Predicted, np.ndarray], dict[str, Metric]],
    rows: Predicted,
    fitted: np.ndarray | None = None,
) -> Scores:
    """Each has its `value`, a 95% interval and the `null` value. All are finite, or left out.

    If the rows come from folds, `fitted` is the final model's (rows, columns) values for them.
    """
    rows = rows._replace(weights=rows.weights / rows.weights.max())

    def values_of(found: dict[str, Metric]) -> dict[str, float]:
        values = {name: float(metric.at(rows.weights)) for name, metric in found.items()}
        return {name: value for name, value in values.items() if np.isfinite(value)}

    scores: Scores = {}
    with np.errstate(all="ignore"):  # a resample may lack a class, and a prediction may be wild
        ours, null, apparent = metrics(rows, rows.values), values_of(metrics(rows, rows.null)), {}
        if fitted is not None:
            apparent = values_of(metrics(rows, np.broadcast_to(fitted, rows.values.shape)))
        samples = _samples(rows)
        for name, value in values_of(ours).items():
            variance, freedom = _variance(ours[name], value, rows, samples)
            if not np.isfinite(variance):
                continue
            doubt = _Doubt(variance, stats.t.ppf(QUANTILE, max(freedom, 1)), apparent.get(name))
            low, high = np.nan_to_num(_interval(ours[name], value, doubt)).tolist()
            scores[name] = {"value": value, "low": low, "high": high, "null": null.get(name)}
    return scores


def _samples(rows: Predicted) -> list[np.ndarray]:
    """How often each resample draws each unit."""
    rng, count = np.random.default_rng(0), rows.units.max() + 1
    draws = int(np.clip(CELLS / rows.blocks.size, FEWEST_RESAMPLES, RESAMPLES))
    counts = (np.bincount(rng.integers(count, size=count), minlength=count) for _ in range(draws))
    return [each.astype(np.uint8) for each in counts]


def _variance(
    metric: Metric, value: float, rows: Predicted, samples: list[np.ndarray]
) -> tuple[float, int]:
    """With its degrees of freedom, which few resamples limit as few rows do."""
    freedom = int(rows.units.max())
    if metric.influence is not None:
        return float((np.bincount(rows.units, metric.influence) ** 2).sum()), freedom
    values = np.array([metric.at(rows.weights * sample[rows.units]) for sample in samples])
    values = values[np.isfinite(values)]
    if len(values) < 2:
        return np.nan, 0
    if metric.scale is Scale.EXPLAINED:
        value, values = 1 - value, 1 - values
    if metric.scale is Scale.RATIO:  # a resample may have observed nothing
        values = values / value
    if metric.scale in (Scale.ERROR, Scale.EXPLAINED):
        values = np.log(np.maximum(values, 1e-6 * value + 1e-300))
    return float((values / metric.unit).var(ddof=1)), min(freedom, len(values) - 1)


def _interval(metric: Metric, value: float, doubt: _Doubt) -> tuple[float, float]:
    if metric.scale is Scale.RATIO:
        return _of_an_error(value, doubt._replace(apparent=None))
    if metric.scale is Scale.DIFFERENCE:
        reach = doubt.quantile * np.sqrt(doubt.variance) * metric.unit
        return value - reach, value + reach
    if metric.scale is Scale.ERROR:
        return _of_an_error(value, doubt)
    if metric.scale is Scale.EXPLAINED:
        apparent = None if doubt.apparent is None else 1 - doubt.apparent
        low, high = _of_an_error(1 - value, doubt._replace(apparent=apparent))
        return 1 - high, 1 - low
    gap = None if doubt.apparent is None else doubt.apparent - value
    if metric.scale is Scale.PLAIN:
        variance, down, up = _allowing_for(gap, doubt.variance)
        reach = doubt.quantile * np.sqrt(variance)
        return value - reach - down, value + reach + up
    if gap is not None:
        widest = WIDEST_GAP * 0.5 / np.sqrt(max(metric.cases, 1))
        gap = np.clip(gap, -widest, widest)
    variance, down, up = _allowing_for(gap, doubt.variance)
    low, high = _wilson(value, variance, doubt.quantile, metric.cases)
    return max(low - down, 0.0), max(min(high + up, 1.0), value)


def _allowing_for(gap: float | None, variance: float) -> tuple[float, float, float]:
    """The variance about the final model's true score, and how far each end is moved out."""
    if gap is None:
        return variance, 0.0, 0.0
    return SHARED * variance + (UNSTEADY * gap) ** 2, LEAN * max(-gap, 0), LEAN * max(gap, 0)


def _of_an_error(value: float, doubt: _Doubt) -> tuple[float, float]:
    gap = None
    if doubt.apparent is not None:  # about the log of their ratio, but finite for a perfect fit
        gap = 2 * (doubt.apparent - value) / ((doubt.apparent + value) or 1.0)
    variance, down, up = _allowing_for(gap, doubt.variance)
    reach = min(doubt.quantile * np.sqrt(variance), np.log(CEILING))
    return value * np.exp(-reach - down), value * np.exp(reach + up)


def _wilson(value: float, variance: float, quantile: float, cases: int) -> tuple[float, float]:
    """With as many trials as would give that variance."""
    binomial = max(value * (1 - value), 0.0)
    per_trial = variance / binomial if min(variance, binomial) > 1e-12 else 1 / max(cases, 1)
    k = quantile**2 * per_trial
    centre = (value + k / 2) / (1 + k)
    reach = np.sqrt(k * binomial + k * k / 4) / (1 + k)
    low = np.clip(centre - reach, 0, value)
    high = np.clip(centre + reach, value, max(value, 1))
    return float(low), float(high)


def error_metrics(rows: Predicted, values: np.ndarray, targets: list[str]) -> dict[str, Metric]:
    """R-squared, and each target's typical errors. In units of `sizes`, no square overflows."""
    sizes = rows.sizes
    errors = np.clip((values - rows.truth) / sizes, -CEILING, CEILING)
    squares = (errors**2).mean(axis=0)
    centred = rows.truth / sizes
    centred -= np.average(centred, axis=0, weights=rows.weights)

    def r2(weights: np.ndarray) -> float:
        whole = weights @ centred**2
        total = whole - (weights @ centred) ** 2 / weights.sum()
        total[total < 1e-12 * whole] = 0  # what rounding leaves of a constant target
        return float(np.mean(1 - weights @ squares / total))

    found = {"r2": Metric(r2, Scale.EXPLAINED)}
    for k, suffix in enumerate(suffixes(targets)):
        found[f"mae{suffix}"] = mean_error(np.abs(errors[..., k]).mean(axis=0), unit=sizes[k])
        found[f"rmse{suffix}"] = mean_error(squares[:, k], power=0.5, unit=sizes[k])
    return found


def suffixes(targets: list[str]) -> list[str]:
    """What follows the name of each target's score."""
    return [f"_{target}" for target in targets] if len(targets) > 1 else [""]


def wild_note(wild: np.ndarray, first: str, noun: str = "prediction") -> str:
    """For a mask of rows with wild predictions, and the place of the first."""
    which = f"The {noun} for {first} is"
    if (count := np.count_nonzero(wild)) > 1:
        which = f"The {noun}s for {count:,} rows, such as {first}, are"
    return f"{which} out of all proportion to the target, and swamps the scores."


def mean_error(errors: np.ndarray, power: float = 1.0, unit: float = 1.0) -> Metric:
    return Metric(lambda weights: unit * (weights @ errors / weights.sum()) ** power)


def share(right: np.ndarray, among: np.ndarray) -> Metric:
    def at(weights: np.ndarray) -> float:
        return (weights * among) @ right / (weights * among).sum()

    return Metric(at, Scale.SHARE, int(np.count_nonzero(among)))


def across_repeats(blocks: np.ndarray) -> np.ndarray:
    """The blocks of all the repeats in a row, with no code in two repeats."""
    return (blocks + (blocks.max() + 1) * np.arange(len(blocks))[:, None]).ravel()


def ranking(y: np.ndarray, risks: np.ndarray, blocks: np.ndarray, cases: int) -> Metric:
    """The concordance with times and events. One pass serves every repeat."""
    strata = across_repeats(blocks)
    outcomes = np.tile(y, (len(blocks), 1))

    def at(weights: np.ndarray) -> float:
        data = Dataset(None, outcomes, np.tile(weights, len(blocks)), strata=strata)
        return float(concordance(data, risks.reshape(-1, 1))[0])

    return Metric(at, Scale.SHARE, cases)
