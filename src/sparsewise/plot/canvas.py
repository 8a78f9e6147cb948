"""What the pictures share: their axes, colours and room."""

from collections.abc import Iterable, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.image import AxesImage
from matplotlib.ticker import EngFormatter, FuncFormatter, LogLocator, MaxNLocator, NullFormatter
from matplotlib.transforms import Bbox
from numpy.typing import ArrayLike

from sparsewise.plot.lettering import literally, shortened

Size = tuple[float, float]

SIZE: Size = (6.4, 4.2)
LINE = 11.5  # points from one name to the next
LETTER = 5.5  # points across a typical letter of a name
SMALLEST_TYPE = 6  # points
MOST_TICKS = 5  # under a forest plot, which is what a phone has room for
MARGINS = np.array([[-48, -40], [0, 30]])  # points around axes that labels usually take
# Dark enough to be read as text, and none grey, which is for what has no name. Blue and red come
# last, since they are for the direction of an effect.
COLOURS = [
    *("#6a3d9a", "#00875f", "#a67c00", "#b5367f", "#6b8e00"),
    *("#5c4033", "#12a3a3", "#1b2a6b", "#0072b2", "#d55e00"),
]
UP, DOWN = "#c4491c", "#1670ab"  # as in the report's style sheet
INK = "#37434d"  # for a picture of one thing


def axes(ax: Axes | None, size: Size = SIZE) -> Axes:
    """The given axes, or those of a new figure."""
    if ax is None:
        import matplotlib.pyplot as plt

        return plt.subplots(figsize=size, layout="constrained")[1]
    if not isinstance(ax, Axes):
        raise TypeError(f"ax must be one matplotlib Axes or None, not {type(ax).__name__}.")
    return ax


def with_labels_in_view(ax: Axes) -> Axes:
    """In a figure that has no layout engine, shrink the axes until their labels fit."""
    figure = ax.figure.figure
    if figure.get_layout_engine() is not None or ax.get_axes_locator() is not None:
        return ax
    box = ax.bbox.get_points().copy()
    allowed = np.clip(box + MARGINS * figure.dpi / 72, 3, np.subtract(figure.bbox.max, 3))
    excess = np.maximum((ax.get_tightbbox().get_points() - allowed) * [[-1], [1]], 0)  # type: ignore[union-attr]
    excess = np.minimum(excess, (box[1] - box[0]) / 2) * [[1], [-1]]
    ax.set_position(Bbox(box + excess).transformed(ax.figure.transSubfigure.inverted()))
    ax.set_in_layout(True)  # which set_position turned off, and a later tight_layout needs
    return ax


def size_for(lines: int, most: int, width: float = SIZE[0]) -> Size:
    """A figure tall enough for this many names, up to `most`."""
    return width, max(2.6, 1.5 + 0.2 * min(lines, most))


def room(ax: Axes) -> Size:
    """The width and height of the axes, in points."""
    points = 72 / ax.figure.dpi
    return ax.bbox.width * points, ax.bbox.height * points


def lines_that_fit(ax: Axes) -> int:
    return max(int(room(ax)[1] / LINE), 2)


def say(ax: Axes, message: str) -> Axes:
    """Explain why there is nothing to see."""
    ax.text(0.5, 0.6, message, ha="center", transform=ax.transAxes)
    ax.set(xticks=[], yticks=[])
    return ax


def number(value: float, digits: int) -> str:
    """With an exponent only if it is very large or small, and a true minus sign."""
    text = f"{value:.{digits}g}"
    short = float(text)
    if 1e6 <= abs(short) < 1e12:
        size, word = (1e6, "million") if abs(short) < 1e9 else (1e9, "billion")
        text = f"{short / size:.10g} {word}"
    elif 1e-5 <= abs(short) < 1e6:
        text = f"{short:,.15f}" if abs(short) < 1 else f"{short:,}"
        text = text.rstrip("0").rstrip(".")
    return text.replace("-", "−")


def plain_numbers(*axes: Axis) -> None:
    """Ticks that are written out, with no factor in a corner, and so few that they fit."""
    for axis in axes:
        if np.abs(axis.get_view_interval()).max() >= 1e4:
            axis.set_major_locator(MaxNLocator(3 if isinstance(axis, XAxis) else 5))
        axis.set_major_formatter(FuncFormatter(lambda value, _: number(value, 10)))


def axis_ticks(low: float, high: float, ratios: bool) -> list[tuple[float, str]]:
    """The places and labels of a few round numbers on an axis that holds 0.

    The limits and places of `ratios` are logarithms, so that the label at 0 is 1.
    """
    evenly = MaxNLocator(MOST_TICKS - 1, steps=[1, 2, 5, 10], min_n_ticks=1)
    if ratios:
        ends = np.exp(np.clip([low, high], -100, 100))  # separated classes would overflow
        locators = [
            LogLocator(numticks=2 * MOST_TICKS),
            LogLocator(subs=(2, 5), numticks=2 * MOST_TICKS),
            evenly,
            MaxNLocator(2 * MOST_TICKS, steps=[1, 2, 5, 10]),
        ]
        values = np.concatenate([[1.0], *(locator.tick_values(*ends) for locator in locators)])
        values = values[values > 0]
        places = np.log(values)
    else:
        places = values = np.r_[0.0, evenly.tick_values(low, high)]
    ticks: dict[float, float] = {}
    for place, value in zip(places.tolist(), values.tolist(), strict=True):  # the roundest first
        has_room = all(abs(place - other) > (high - low) / MOST_TICKS for other in ticks)
        if low <= place <= high and has_room:
            ticks[place] = value
    short = EngFormatter(sep="")
    return [
        (place, short(value) if 1e3 <= abs(value) < 1e12 else number(value, 12))
        for place, value in sorted(ticks.items())
    ]


def alpha_axis(ax: Axes, alphas: np.ndarray) -> None:
    """A log axis that falls to the right, so that models grow as one reads."""
    positive = alphas[alphas > 0]
    if len(positive) < len(alphas):
        ax.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(positive.min(initial=1.0))))
    else:
        ax.set_xscale("log")
        if alphas.max() < 100 * alphas.min():
            steps = (1, 2, 5) if alphas.max() > 5 * alphas.min() else range(1, 10)
            ax.xaxis.set_major_locator(LogLocator(subs=tuple(steps)))
    ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: number(value, 3)))
    ax.xaxis.set_minor_formatter(NullFormatter())
    ax.xaxis.set_inverted(True)
    ax.set_xlabel("penalty (alpha)")


def mark_chosen(ax: Axes, position: float) -> None:
    """A dotted line at the model that cross-validation chose."""
    ax.axvline(position, color="0.2", linestyle=":", linewidth=1.2, label="chosen")


def count_along_top(ax: Axes, positions: np.ndarray, counts: np.ndarray) -> None:
    """The sizes of the models at as many of `positions` as there is room for."""
    scale = ax.xaxis.get_transform()
    places = scale.transform(positions)
    ends = scale.transform(np.array(ax.get_xlim()))
    gap = abs(ends[1] - ends[0]) * 45 / room(ax)[0]
    kept = [0]
    for index, place in enumerate(places):
        if abs(places[kept[-1]] - place) >= gap:
            kept.append(index)
    top = ax.secondary_xaxis("top")
    if ax.get_xscale() == "symlog":  # which a secondary axis takes for linear
        top.set_xscale("function", functions=(scale.transform, scale.inverted().transform))
    ax.yaxis.get_offset_text().set(x=-0.02, horizontalalignment="right")
    top.set_xticks(positions[kept], [f"{count:,}" for count in counts[kept]], size="small")
    top.minorticks_off()
    top.set_xlabel("terms in the model", size="small")


def name_rows(ax: Axes, positions: ArrayLike, names: Iterable[object]) -> None:
    texts = shortened(names)
    ax.set_yticks(positions, texts, **literally(texts))


def name_columns(ax: Axes, names: Sequence[object]) -> None:
    """Name columns 0, 1, ...: level, or else upright, or smaller too, or else only every k-th."""
    width = 0.8 * room(ax)[0] / len(names)
    step = int(np.ceil(SMALLEST_TYPE / width))
    texts = shortened(names[::step])
    style = literally(texts, rotation=0 if LETTER * max(map(len, texts)) < width else 90)
    if width * step < 0.7 * LINE:
        style["fontsize"] = width * step
    ax.set_xticks(range(0, len(names), step), texts, **style)


def colour_bar(ax: Axes, image: AxesImage, label: str, extend: str = "neither") -> None:
    """A key beside the axes, which takes no room from their neighbours."""
    bar = ax.figure.colorbar(image, cax=ax.inset_axes((1.03, 0, 0.03, 1)), extend=extend)
    bar.set_label(label, size="small")
    bar.ax.tick_params(labelsize="small")
