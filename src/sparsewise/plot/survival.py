"""Survival curves."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from sparsewise.plot import canvas
from sparsewise.plot.lettering import literally, shortened

MOST_STEPS = 2000
MOST_MARKS = 300


class Curve(NamedTuple):
    label: str
    times: np.ndarray
    survival: np.ndarray  # from each time on
    censored: np.ndarray  # whether a row was, at each time


def draw_survival(curves: list[Curve], time_name: str, ax: Axes) -> Axes:
    for (label, times, survival, censored), colour in zip(curves, canvas.COLOURS, strict=False):
        shown = np.unique(np.linspace(0, len(times) - 1, MOST_STEPS).round().astype(int))
        ax.step(times[shown], survival[shown], where="post", color=colour, label=label)
        if censored.sum() <= MOST_MARKS:
            ax.plot(times[censored], survival[censored], "|", color=colour, markersize=6)
    (name,) = shortened([time_name])
    ax.set_xlabel(name, **literally([name]))
    ax.set(ylabel="share without the event", ylim=(0, 1.03))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(fontsize="small", frameon=False)
    return ax
