"""A forest plot."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from sparsewise.plot import canvas

MOST_ROWS = 25


class Intervals(NamedTuple):
    names: list[str]  # the most important first
    values: np.ndarray  # (names, 3): the estimate, and its interval's ends
    selected: np.ndarray
    level: float

    @property
    def size(self) -> canvas.Size:
        return canvas.size_for(len(self.names), MOST_ROWS)


def draw_intervals(intervals: Intervals, ax: Axes | None) -> Axes:
    ax = canvas.axes(ax, intervals.size)
    if not intervals.names:
        return canvas.say(ax, "No variable has an interval.")
    count = min(len(intervals.names), MOST_ROWS, canvas.lines_that_fit(ax))
    (estimate, low, high) = intervals.values[:count].T
    selected = intervals.selected[:count]
    for own, colour, label in (
        (selected, canvas.INK, "selected"),
        (~selected, "0.5", "not selected"),
    ):
        rows = np.flatnonzero(own)
        if len(rows):
            ax.hlines(rows, low[own], high[own], colour)
            ax.plot(estimate[own], rows, "o", color=colour, markersize=4, label=label)
    ax.axvline(0, color="0.2", linewidth=0.8)
    canvas.name_rows(ax, np.arange(count), intervals.names[:count])
    ax.set_ylim(count - 0.4, -0.6)
    ax.set_xlabel(f"estimate and {intervals.level:.0%} interval, per standard deviation")
    if count < len(intervals.names):
        ax.set_title(f"{count} of {len(intervals.names)} tested", size="small", loc="left")
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(fontsize="x-small", framealpha=0.9, edgecolor="0.8", fancybox=False)
    return canvas.with_labels_in_view(ax)
