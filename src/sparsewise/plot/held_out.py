"""Held-out predictions against what was observed."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from sklearn.metrics import roc_curve

from sparsewise.plot import canvas
from sparsewise.plot.lettering import literally, shortened

MOST_POINTS = 2000
MOST_BINS = 10
ROWS_PER_BIN = 25


class Predictions(NamedTuple):
    name: str  # of the target, or of the class that counts as 1
    observed: np.ndarray
    predicted: np.ndarray
    weights: np.ndarray


def draw_observed(rows: Predictions, ax: Axes) -> Axes:
    """In bins, since a dot for each row would tell its value to whoever has the page."""
    for predicted, mean, variance, _ in _bins(rows, MOST_BINS * 2, ROWS_PER_BIN // 3):
        ax.errorbar(predicted, mean, np.sqrt(variance), fmt="o", color=canvas.INK)
    return _finish(ax, rows, "predicted {}", "observed {}", float(np.mean(rows.predicted)))


def draw_roc(rows: Predictions, ax: Axes) -> Axes:
    false, true, _ = roc_curve(rows.observed, rows.predicted, sample_weight=rows.weights)
    shown = np.unique(np.linspace(0, len(true) - 1, MOST_POINTS).round().astype(int))
    ax.plot(false[shown], true[shown], color=canvas.INK)
    return _finish(ax, rows, "others taken for {}", "share of {} found")


def draw_calibration(rows: Predictions, ax: Axes) -> Axes:
    for predicted, share, variance, size in _bins(rows, MOST_BINS, ROWS_PER_BIN):
        ax.errorbar(predicted, share, np.sqrt(variance / size), fmt="o", color=canvas.INK)
    return _finish(ax, rows, "predicted chance of {}", "observed share of {}")


def _bins(rows: Predictions, most: int, least_rows: int) -> Iterator[tuple[float, ...]]:
    """Of like predictions: their mean, the mean and variance observed, and the effective rows."""
    order = np.argsort(rows.predicted)
    order = order[rows.weights[order] > 0]
    for part in np.array_split(order, int(np.clip(len(order) // least_rows, 2, most))):
        weights = rows.weights[part] / rows.weights[part].sum()
        mean = weights @ rows.observed[part]
        variance = weights @ (rows.observed[part] - mean) ** 2
        yield weights @ rows.predicted[part], mean, variance, 1 / (weights @ weights)


def _finish(ax: Axes, rows: Predictions, across: str, up: str, through: float = 0.0) -> Axes:
    ax.axline((through, through), slope=1, color="0.5", linewidth=0.8, linestyle="--")
    (name,) = shortened([rows.name])
    ax.set_xlabel(across.format(name), **literally([name]))
    ax.set_ylabel(up.format(name), **literally([name]))
    canvas.plain_numbers(ax.xaxis, ax.yaxis)
    ax.spines[["top", "right"]].set_visible(False)
    return ax
