"""An additive model's curves and pairs, in the units of their columns."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from sparsewise.plot import canvas
from sparsewise.plot.inputs import Estimator, fitted, refusal
from sparsewise.plot.lettering import literally, shortened

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PANEL: canvas.Size = (3.3, 2.6)
ACROSS = 3
MAP_POINTS = 60  # along each side of a map
FEW_CORNERS = 15  # so many are marked

Points = Sequence[float] | Sequence[str]


def curves(model: Estimator, *, label: object = None, figure: "Figure | None" = None) -> np.ndarray:
    """Draw each curve and each pair of an additive model, the strongest first.

    All lines share one vertical scale, that of the linear predictor. The ticks beneath a curve are
    the column's percentiles in training. A pair is a map, or else a line for each level.

    Parameters
    ----------
    model : AdditiveRegressor, AdditiveClassifier or AdditiveSurvival
        Fitted. It may be inside a pipeline or a search.
    label : class label, optional
        With three or more classes, draw just this one. By default each class has a line in each
        curve, and a panel for each of its pairs.
    figure : Figure, optional
        An empty figure to draw in. By default a new one.

    Returns
    -------
    ndarray of Axes
        One for each panel.

    Examples
    --------
    >>> import numpy as np
    >>> import sparsewise as sw
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(300, 4))
    >>> model = sw.AdditiveRegressor().fit(X, X[:, 2] ** 2 + rng.normal(size=300))
    >>> [ax.get_xlabel() for ax in sw.plot.curves(model)]
    ['x2']
    """
    model, _ = fitted(model)
    if not hasattr(model, "curves_"):
        raise refusal("curves", "an additive model, such as AdditiveRegressor", model)
    lines, pairs = _by_class(model, label)
    spreads = model.percentiles_
    heights: dict[str, float] = {}
    for own in lines.values():
        for name, curve in own.items():
            height = float(np.interp(spreads[name], curve["x"], curve["effect"]).std())
            heights[name] = max(heights.get(name, 0.0), height)
    maps = [(title, pair) for title, own in pairs.items() for pair in own]
    maps.sort(key=lambda item: -np.ptp(item[1]["effect"]))
    axes = _panels(max(len(heights) + len(maps), 1), figure)
    for ax, name in zip(axes, sorted(heights, key=lambda name: -heights[name]), strict=False):
        for k, (title, own) in enumerate(lines.items()):
            if name in own:
                colour = canvas.COLOURS[k % len(canvas.COLOURS)]
                draw_curve(ax, name, **own[name], colour=colour, label=title)
        draw_spread(ax, spreads[name])
    for ax, (title, pair) in zip(axes[len(heights) :], maps, strict=False):
        draw_pair(ax, **pair, spreads=spreads)
        ax.set_title(title, size="small", **literally([title]))
    with_lines = [ax for ax in axes if not ax.images]
    limits = [ax.get_ylim() for ax in with_lines]
    for ax in with_lines:
        ax.set_ylim(np.min(limits), np.max(limits))
    if not (heights or maps):
        canvas.say(axes[0], "The model has no curve and no pair.")
    return axes


def _by_class(model: object, label: object) -> tuple[dict[str, dict], dict[str, list]]:
    """The curves and the pairs, under each class's name, or else under ""."""
    lines, pairs = model.curves_, model.pairs_  # type: ignore[attr-defined]
    if not isinstance(pairs, dict):
        if label is not None:
            raise ValueError("label needs a model of three or more classes; leave it out.")
        return {"": lines}, {"": pairs}
    if label is not None and label not in pairs:
        raise ValueError(f"label must be one of {list(pairs)}, not {label!r}.")
    labels = list(pairs) if label is None else [label]
    return {str(k): lines[k] for k in labels}, {str(k): pairs[k] for k in labels}


def _panels(count: int, figure: "Figure | None") -> np.ndarray:
    across = 2 if count == 4 else min(count, ACROSS)
    down = -(-count // across)
    if figure is None:
        import matplotlib.pyplot as plt

        figure = plt.figure(figsize=(PANEL[0] * across, PANEL[1] * down), layout="constrained")
    axes = np.empty(count, object)
    axes[:] = [figure.add_subplot(down, across, k + 1) for k in range(count)]
    return axes


def draw_curve(
    ax: Axes,
    name: str,
    x: ArrayLike,
    effect: ArrayLike,
    *,
    band: tuple[ArrayLike, ArrayLike] | None = None,
    colour: str = canvas.COLOURS[0],
    label: str = "",
) -> Axes:
    """A broken line through its corners. A `band` has a lower and an upper limit at each."""
    if band is not None:
        ax.fill_between(x, *band, color=colour, alpha=0.15, linewidth=0)
    marker = "o" if np.size(x) <= FEW_CORNERS else ""
    ax.plot(x, effect, color=colour, marker=marker, markersize=2.5, label=label)
    _dress(ax, name, "effect")
    if label:
        _legend(ax)
    canvas.plain_numbers(ax.xaxis, ax.yaxis)
    return ax


def draw_spread(ax: Axes, values: ArrayLike) -> Axes:
    """A tick along the bottom at each value, such as each percentile, that is in view."""
    values = np.asarray(values)
    bottom = np.zeros(len(values))
    (ticks,) = ax.plot(values, bottom, "|", transform=ax.get_xaxis_transform(), scalex=False)
    ticks.set(color="0.25", alpha=0.4, markersize=9, markeredgewidth=0.7)
    return ax


def draw_pair(
    ax: Axes,
    columns: Sequence[str],
    x: Points,
    y: Points,
    effect: ArrayLike,
    spreads: Mapping[str, ArrayLike] | None = None,
) -> Axes:
    """`effect[i][j]` is at `x[i]` and `y[j]`, which are levels or numbers."""
    table = np.asarray(effect, float)
    spreads = spreads or {}
    first, second = columns

    def groups(name: str, points: Points) -> list[str] | None:
        if isinstance(points[0], str):
            return [str(level) or "(missing)" for level in points]
        is_binary = name in spreads and np.isin(spreads[name], points).mean() > 0.98
        return [f"{point:g}" for point in points] if len(points) == 2 and is_binary else None

    across, by = groups(first, x), groups(second, y)
    if across and (not by or len(across) < len(by)):
        return draw_pair(ax, [second, first], y, x, table.T, spreads)
    if by:
        places = np.arange(len(x)) if across else np.asarray(x)
        for k, level in enumerate(shortened(by)):
            colour = canvas.COLOURS[k % len(canvas.COLOURS)]
            ax.plot(places, table[:, k], "o:" if across else "-", color=colour, label=level)
        _dress(ax, first, "added effect")
        _legend(ax, second)
        canvas.plain_numbers(ax.yaxis)
    else:
        _draw_map(ax, columns, np.asarray(x), np.asarray(y), table)
    if across:
        canvas.name_columns(ax, across)
    else:
        canvas.plain_numbers(ax.xaxis)
        draw_spread(ax, spreads.get(first, []))
    return ax


def _draw_map(
    ax: Axes, columns: Sequence[str], x: np.ndarray, y: np.ndarray, table: np.ndarray
) -> None:
    def weights(knots: np.ndarray) -> np.ndarray:
        fine = np.linspace(knots[0], knots[-1], MAP_POINTS)
        return np.array([np.interp(fine, knots, unit) for unit in np.eye(len(knots))])

    reach = np.abs(table).max()
    image = ax.imshow(
        weights(y).T @ table.T @ weights(x),
        cmap="RdBu_r",
        vmin=-reach,
        vmax=reach,
        origin="lower",
        aspect="auto",
        interpolation="bilinear",
        extent=(x[0], x[-1], y[0], y[-1]),
    )
    first, second = shortened(columns)
    ax.set_xlabel(first, **literally([first]))
    ax.set_ylabel(second, **literally([second]))
    canvas.plain_numbers(ax.yaxis)
    canvas.colour_bar(ax, image, "added effect")


def _dress(ax: Axes, name: str, meaning: str) -> None:
    (text,) = shortened([name])
    ax.set_xlabel(text, **literally([text]))
    ax.set_ylabel(meaning)
    ax.axhline(0, color="0.85", linewidth=0.8, zorder=0)
    ax.spines[["top", "right"]].set_visible(False)


def _legend(ax: Axes, title: str = "") -> None:
    legend = ax.legend(
        title=shortened([title])[0], fontsize="x-small", title_fontsize="x-small", frameon=False
    )
    for text in [legend.get_title(), *legend.get_texts()]:
        text.set(**literally([text.get_text()]))
