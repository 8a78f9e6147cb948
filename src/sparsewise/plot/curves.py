"""An additive model's curves and pairs, in the units of their columns."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from sparsewise.plot import canvas
from sparsewise.plot.inputs import fitted, refusal
from sparsewise.plot.lettering import literally, shortened

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PANEL: canvas.Size = (3.3, 2.6)
ACROSS = 3
MARGIN = 0.2  # of the curves' height, above and below them, which leaves room for bands
MAP_POINTS = 60  # along each side of a map
FEW_CORNERS = 15  # so many are marked

Points = Sequence[float] | Sequence[str]


class Parts(NamedTuple):
    """The records of `curves_` and `pairs_`, under each class's name, or else under ""."""

    curves: dict[str, dict[str, dict[str, Any]]]
    pairs: dict[str, list[dict[str, Any]]]
    percentiles: Mapping[str, np.ndarray]


class Panel(NamedTuple):
    name: str  # of the curve or the pair
    label: str  # the class, if it is for one of several
    draw: Callable[[Axes], None]


def curves(model: object, *, label: object = None, figure: "Figure | None" = None) -> np.ndarray:
    """Draw each curve and each pair of an analysis or an additive model, the strongest first.

    All curves share one vertical scale, that of the linear predictor. The ticks beneath a curve are
    the column's percentiles in training, and an analysis adds its band. A pair is a map, or else a
    line for each level.

    Parameters
    ----------
    model : Analysis, AdditiveRegressor, AdditiveClassifier or AdditiveSurvival
        An estimator must be fitted, and may be inside a pipeline or a search.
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
    parts = _parts_of(model)
    if label is not None:
        if "" in parts.curves:
            raise ValueError("label needs a model of three or more classes; leave it out.")
        if (name := str(label)) not in parts.curves:
            raise ValueError(f"label must be one of {list(parts.curves)}, not {label!r}.")
        parts = Parts({name: parts.curves[name]}, {name: parts.pairs[name]}, parts.percentiles)
    panels = panels_of(parts)
    axes = _axes(max(len(panels), 1), figure)
    for ax, panel in zip(axes, panels, strict=False):
        panel.draw(ax)
    if not panels:
        canvas.say(axes[0], "The model has no curve and no pair.")
    return axes


def _parts_of(model: Any) -> Parts:
    if hasattr(model, "_parts"):  # an analysis
        return model._parts
    if not hasattr(model, "curves_"):
        raise refusal("curves", "an analysis, or a model such as AdditiveRegressor", model)
    lines, pairs = model.curves_, model.pairs_
    if not isinstance(pairs, dict):
        return Parts({"": lines}, {"": pairs}, model.percentiles_)
    lines, pairs = ({str(label): own for label, own in each.items()} for each in (lines, pairs))
    return Parts(lines, pairs, model.percentiles_)


def panels_of(parts: Parts) -> list[Panel]:
    """The curves, which share one vertical scale, and then the pairs; each the strongest first."""
    heights: dict[str, float] = {}
    reach = [0.0]
    for own in parts.curves.values():
        for name, curve in own.items():
            height = float(np.interp(parts.percentiles[name], curve["x"], curve["effect"]).std())
            heights[name] = max(heights.get(name, 0.0), height)
            reach += curve["effect"]
    margin = MARGIN * np.ptp(reach)
    limits = min(reach) - margin, max(reach) + margin
    panels = [
        Panel(name, "", partial(_draw_curves, parts, name, limits))
        for name in sorted(heights, key=lambda name: -heights[name])
    ]
    maps = [(label, pair) for label, own in parts.pairs.items() for pair in own]
    for label, pair in sorted(maps, key=lambda item: -np.ptp(item[1]["effect"])):
        draw = partial(_draw_titled_pair, pair, parts.percentiles, label)
        panels.append(Panel(":".join(pair["columns"]), label, draw))
    return panels


def _draw_curves(parts: Parts, name: str, limits: tuple[float, float], ax: Axes) -> None:
    """A line for each class, through its corners."""
    for k, (label, own) in enumerate(parts.curves.items()):
        if name not in own:
            continue
        x, effect = own[name]["x"], own[name]["effect"]
        colour = canvas.COLOURS[k % len(canvas.COLOURS)] if label else canvas.INK
        marker = "o" if len(x) <= FEW_CORNERS else ""
        # Between the values of a code there is nothing.
        line = ":" if own[name].get("by_value") else "-"
        ax.plot(x, effect, line, color=colour, marker=marker, markersize=3, label=label)
        if band := own[name].get("band"):
            # It is for differences, so it is moved to the curve's own average.
            rows = parts.percentiles[name]
            gaps = np.interp(rows, x, effect) - np.interp(rows, band["x"], band["estimate"])
            low, high = np.array([band["low"], band["high"]]) + gaps.mean()
            ax.fill_between(band["x"], low, high, color=colour, alpha=0.15, linewidth=0)
    _dress(ax, name, "effect")
    if "" not in parts.curves:
        _legend(ax)
    canvas.plain_numbers(ax.xaxis, ax.yaxis)
    if not (parts.percentiles[name] % 1).any():
        ax.locator_params(axis="x", integer=True)
    _draw_spread(ax, parts.percentiles[name])
    ax.set_ylim(limits)


def _draw_titled_pair(
    pair: Mapping[str, Any], spreads: Mapping[str, np.ndarray], title: str, ax: Axes
) -> None:
    _draw_pair(ax, pair["columns"], pair["x"], pair["y"], pair["effect"], spreads)
    ax.set_title(title, size="small", **literally([title]))


def _axes(count: int, figure: "Figure | None") -> np.ndarray:
    across = 2 if count == 4 else min(count, ACROSS)
    down = -(-count // across)
    if figure is None:
        import matplotlib.pyplot as plt

        figure = plt.figure(figsize=(PANEL[0] * across, PANEL[1] * down), layout="constrained")
    axes = np.empty(count, object)
    axes[:] = [figure.add_subplot(down, across, k + 1) for k in range(count)]
    return axes


def _draw_spread(ax: Axes, values: ArrayLike) -> Axes:
    """A tick along the bottom at each value, such as each percentile, that is in view."""
    values = np.asarray(values)
    bottom = np.zeros(len(values))
    (ticks,) = ax.plot(values, bottom, "|", transform=ax.get_xaxis_transform(), scalex=False)
    ticks.set(color="0.25", alpha=0.4, markersize=9, markeredgewidth=0.7)
    return ax


def _draw_pair(
    ax: Axes,
    columns: Sequence[str],
    x: Points,
    y: Points,
    effect: ArrayLike,
    spreads: Mapping[str, np.ndarray],
) -> Axes:
    """`effect[i][j]` is at `x[i]` and `y[j]`, which are levels or numbers."""
    table = np.asarray(effect, float)
    first, second = columns

    def groups(name: str, points: Points) -> list[str] | None:
        if isinstance(points[0], str):
            return [str(level) or "(missing)" for level in points]
        is_binary = name in spreads and np.isin(spreads[name], points).mean() > 0.98
        return [f"{point:g}" for point in points] if len(points) == 2 and is_binary else None

    across, by = groups(first, x), groups(second, y)
    if across and (not by or len(across) < len(by)):
        return _draw_pair(ax, [second, first], y, x, table.T, spreads)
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
        _draw_spread(ax, spreads.get(first, []))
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
