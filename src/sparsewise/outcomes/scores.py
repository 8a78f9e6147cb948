"""Scores of predictions for rows that a model never saw, each with an interval."""

from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import stats

from sparsewise.data.dataset import Dataset
from sparsewise.selection.concordance import concordance

RESAMPLES, FEWEST_RESAMPLES = 200, 30
CELLS = 400_000  # rows times resamples, beyond which fewer are drawn
QUANTILE = 0.975

Scores: TypeAlias = dict[str, dict[str, float]]


class Predicted(NamedTuple):
    """Rows with known outcomes. A first axis of `values`, `null` and `blocks` is for repeats."""

    truth: np.ndarray  # as `Outcome.truth` gives it
    values: np.ndarray  # as `Outcome.values` gives them
    null: np.ndarray  # the same from the null model
    blocks: np.ndarray  # only rows of one block are ranked against each other
    weights: np.ndarray
    units: np.ndarray  # codes of what is resampled whole


class Scale(Enum):
    """Where a score's interval is even."""

    ERROR = auto()  # on the log scale
    EXPLAINED = auto()  # as what it leaves is an error
    SHARE = auto()  # as Wilson's is


class Metric(NamedTuple):
    at: Callable[[np.ndarray], float]  # the score, for given weights of the rows
    scale: Scale = Scale.ERROR
    cases: int = 1  # how many rows a perfect share rests on


def scores_of(
    metrics: Callable[[Predicted, np.ndarray], dict[str, Metric]], rows: Predicted
) -> Scores:
    """Each has its `value`, a 95% interval from resampling the rows, and the `null` value."""
    ours, null = metrics(rows, rows.values), metrics(rows, rows.null)
    rng, count = np.random.default_rng(0), rows.units.max() + 1
    draws = int(np.clip(CELLS / rows.blocks.size, FEWEST_RESAMPLES, RESAMPLES))
    resampled = np.empty((draws, len(ours)))
    with np.errstate(invalid="ignore", divide="ignore"):  # a resample may lack a class
        for draw in resampled:
            sample = np.bincount(rng.integers(count, size=count), minlength=count)
            draw[:] = [metric.at(rows.weights * sample[rows.units]) for metric in ours.values()]
        found = {name: (ours[name].at(rows.weights), null[name].at(rows.weights)) for name in ours}
    scores, quantile = {}, stats.t.ppf(QUANTILE, max(count - 1, 1))
    for (name, (value, baseline)), values in zip(found.items(), resampled.T, strict=True):
        values = values[np.isfinite(values)]
        if np.isfinite(value) and len(values) > 1:
            low, high = _interval(ours[name], value, values, quantile)
            figures = {"value": value, "low": low, "high": high, "null": baseline}
            scores[name] = {key: float(figure) for key, figure in figures.items()}
    return scores


def _interval(
    metric: Metric, value: float, resampled: np.ndarray, quantile: float
) -> tuple[float, float]:
    if metric.scale is Scale.SHARE:
        return _wilson(value, resampled.var(ddof=1), quantile, metric.cases)
    if metric.scale is Scale.ERROR:
        return _of_an_error(value, resampled, quantile)
    low, high = _of_an_error(1 - value, 1 - resampled, quantile)
    return 1 - high, 1 - low


def _of_an_error(value: float, resampled: np.ndarray, quantile: float) -> tuple[float, float]:
    logs = np.log(np.maximum(resampled, 1e-6 * value + 1e-300))
    factor = np.exp(min(quantile * logs.std(ddof=1), 50))
    return value / factor, value * factor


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
    """R-squared, and each target's typical errors."""
    errors = values - rows.truth
    squares = (errors**2).mean(axis=0)
    centred = rows.truth - rows.truth.mean(axis=0)

    def r2(weights: np.ndarray) -> float:
        total = weights @ centred**2 - (weights @ centred) ** 2 / weights.sum()
        return float(np.mean(1 - weights @ squares / total))

    found = {"r2": Metric(r2, Scale.EXPLAINED)}
    for k, target in enumerate(targets):
        suffix = f"_{target}" if len(targets) > 1 else ""
        found[f"mae{suffix}"] = mean_error(np.abs(errors[..., k]).mean(axis=0))
        found[f"rmse{suffix}"] = mean_error(squares[:, k], power=0.5)
    return found


def mean_error(errors: np.ndarray, power: float = 1.0) -> Metric:
    return Metric(lambda weights: (weights @ errors / weights.sum()) ** power)


def share(right: np.ndarray, among: np.ndarray) -> Metric:
    def at(weights: np.ndarray) -> float:
        return (weights * among) @ right / (weights * among).sum()

    return Metric(at, Scale.SHARE, int(np.count_nonzero(among)))


def ranking(y: np.ndarray, risks: np.ndarray, blocks: np.ndarray, cases: int) -> Metric:
    """The concordance with times and events. One pass serves every repeat."""
    strata = (blocks + (blocks.max() + 1) * np.arange(len(blocks))[:, None]).ravel()
    outcomes = np.tile(y, (len(blocks), 1))

    def at(weights: np.ndarray) -> float:
        data = Dataset(None, outcomes, np.tile(weights, len(blocks)), strata=strata)
        return float(concordance(data, risks.reshape(-1, 1))[0])

    return Metric(at, Scale.SHARE, cases)
