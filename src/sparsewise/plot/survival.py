"""Survival curves, with their bands and the numbers at risk."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from sparsewise.plot import canvas
from sparsewise.plot.lettering import literally, shortened

MOST_TICKS = 6
LINE = 13  # points from one row of numbers to the next


class Curve(NamedTuple):
    label: str
    colour: str
    times: np.ndarray  # evenly spaced, and the same for every curve in the picture
    share: np.ndarray
    low: np.ndarray
    high: np.ndarray
    at_risk: np.ndarray


def survival_size(curves: list[Curve], width: float) -> canvas.Size:
    return width, 2.9 + 2 * len(curves) * LINE / 72


def draw_survival(curves: list[Curve], time_name: str, as_incidence: bool, ax: Axes) -> Axes:
    """As an incidence a curve rises from 0, and the axis ends where the curves do."""
    labels = shortened(curve.label for curve in curves)
    times = curves[0].times
    ticks = slice(None, None, 10 if len(times) <= 10 * MOST_TICKS else 20)
    for k, curve in enumerate(curves):
        colour = curve.colour
        shares = np.array([curve.share, curve.low, curve.high])
        share, one_end, other_end = 1 - shares if as_incidence else shares
        ax.step(times, share, where="post", color=colour)
        ax.fill_between(times, one_end, other_end, step="post", color=colour, alpha=0.15, lw=0)
        depth = 46 + 2 * k * LINE
        _under(ax, f"at risk: {labels[k]}", times[0], depth, colour, "left")
        for time, count in zip(times[ticks], curve.at_risk[ticks], strict=True):
            _under(ax, f"{count:,}", time, depth + LINE, colour, "center")
    (name,) = shortened([time_name])
    ax.set_xlabel(name, **literally([name]))
    ax.set_xticks(times[ticks])
    ax.set_ylabel("with the event" if as_incidence else "without the event")
    ax.set_ylim(0, None if as_incidence else 1.03)
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _under(ax: Axes, text: str, time: float, depth: float, colour: str, side: str) -> None:
    ax.annotate(
        text,
        (time, 0),
        (0, -depth),
        ax.get_xaxis_transform(),
        "offset points",
        annotation_clip=False,
        color=colour,
        ha=side,
        **literally([text]),
    )
