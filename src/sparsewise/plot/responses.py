"""Which response uses which variable, and how much the responses share."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap

from sparsewise._checks import TableLike
from sparsewise.penalties.overlap import overlap as mean_overlap
from sparsewise.plot import canvas
from sparsewise.plot.inputs import Estimator, Weights, as_weights

MOST_NAMED = 45
MOST_BANDS = 300
NUMBER_WIDTH = 34  # points across a cell that can hold a number
# No pale middle, so that the smallest coefficient still differs from none.
SIGNED = ListedColormap(
    colormaps["RdBu_r"](np.append(np.linspace(0.04, 0.36, 128), np.linspace(0.62, 0.96, 128)))
)


def supports(model: Estimator | TableLike, /, ax: Axes | None = None) -> Axes:
    """Draw the map of which class, output or component uses which variable.

    A cell is red for a positive coefficient, blue for a negative one, and white for exactly zero.
    Variables are grouped under the response in which they are largest, its own before those that
    it shares, and unused ones are left out. If the names do not all fit, only each response's
    largest is named. Past 300 variables, neighbours are merged into bands that show their largest
    entry, so that no response vanishes, but sharing looks commoner than it is: `overlap` has the
    figures. Among more than 100 coefficients, the largest 2% all get the deepest colour.

    A single response is drawn as bars, as many of the largest as fit.

    Parameters
    ----------
    model : fitted model or `StabilitySelector`, or a (responses, variables) matrix
        Coefficients are drawn in the units of X. A data frame gives names to both sides.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on. `ax.figure.savefig(file)` saves the picture.

    Examples
    --------
    >>> import sparsewise as sw
    >>> ax = sw.plot.supports([[1.5, -2, 0, 0], [0, 0.3, 4, 0]])
    >>> ax.get_ylabel()
    '3 of 4 variables'
    """
    weights = as_weights(model, "supports")
    ax = draw_supports(weights, canvas.axes(ax, supports_size(weights)))
    return canvas.with_labels_in_view(ax)


def supports_size(weights: Weights) -> canvas.Size:
    lines = int(weights.values.any(axis=0).sum()) + _margin(weights)
    return canvas.size_for(lines, MOST_NAMED, _width(weights))


def _width(weights: Weights) -> float:
    """Inches enough to name the responses, up to 70 or so."""
    return float(np.clip(0.16 * len(weights.values), canvas.SIZE[0], 10))


def _margin(weights: Weights) -> int:
    """How many lines the responses' names may take, if they have to stand upright."""
    longest = min(max(len(str(name)) for name in weights.responses), 28)
    return longest // 2 if longest * len(weights.responses) > 45 else 0


def draw_supports(weights: Weights, ax: Axes) -> Axes:
    """The picture of `supports`."""
    used = np.flatnonzero(weights.values.any(axis=0))
    if not len(used):
        return canvas.say(ax, "No variable is selected.")
    size = np.abs(weights.values[:, used])
    used = used[np.lexsort((-size.max(axis=0), (size > 0).sum(axis=0) > 1, size.argmax(axis=0)))]
    ax.set_ylabel(f"{len(used):,} of {weights.values.shape[1]:,} variables")
    return (_draw_bars if len(size) == 1 else _draw_map)(weights, used, ax)


def _draw_bars(weights: Weights, used: np.ndarray, ax: Axes) -> Axes:
    shown = used[: canvas.lines_that_fit(ax)]
    values = weights.values[0, shown]
    places = np.arange(len(shown))
    ax.barh(places, values, height=0.7, color=SIGNED(np.where(values > 0, 0.85, 0.15)))
    ax.axvline(0, color="0.3", linewidth=0.8)
    canvas.name_rows(ax, places, [weights.names[j] for j in shown.tolist()])
    hidden = len(used) - len(shown)
    label = weights.meaning
    if hidden:
        label += f"\n({hidden:,} smaller ones are not shown)"
    ax.set(xlabel=label, ylim=(len(shown) - 0.5, -0.5), axisbelow=True)
    ax.grid(axis="y", color="0.92", linewidth=0.5)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _draw_map(weights: Weights, used: np.ndarray, ax: Axes) -> Axes:
    cells = weights.values[:, used].T
    count = len(weights.values)
    nonzero = np.abs(cells[cells != 0])
    limit = np.quantile(nonzero, 0.98) if len(nonzero) > 100 else nonzero.max()
    frame = (-0.5, count - 0.5, len(used) - 0.5, -0.5)
    image = ax.imshow(
        np.ma.masked_equal(_bands(cells), 0),
        SIGNED,
        vmin=-limit,
        vmax=limit,
        aspect="auto",
        interpolation="none",
        extent=frame,
    )
    capacity = max(canvas.lines_that_fit(ax) - _margin(weights) // 2, 2)
    named = np.arange(len(used)) if len(used) <= capacity else _leaders(cells, capacity)
    canvas.name_rows(ax, named, [weights.names[j] for j in used[named].tolist()])
    canvas.name_columns(ax, weights.responses)
    _rule(ax, len(used) if len(named) == len(used) else 0, count)
    if len(named) == len(used) and _holds_numbers(ax, count):
        _write_cells(ax, cells, cells != 0, limit)
        ax.set_title(weights.meaning.capitalize(), size="medium")
    else:
        extend = "both" if limit < nonzero.max() else "neither"
        canvas.colour_bar(ax, image, weights.meaning, extend=extend)
    return ax


def _rule(ax: Axes, rows: int, columns: int) -> None:
    """Faint lines between the cells, which lead the eye from a name across the white."""
    ax.hlines(np.arange(1, rows) - 0.5, *ax.get_xlim(), color="0.88", linewidth=0.5)
    if columns <= MOST_NAMED:
        ax.vlines(np.arange(1, columns) - 0.5, *ax.get_ylim(), color="0.88", linewidth=0.5)


def _bands(cells: np.ndarray) -> np.ndarray:
    """Runs of rows, each reduced to its entries of the largest magnitude."""
    starts = np.linspace(0, len(cells), min(len(cells), MOST_BANDS), endpoint=False).round()
    high, low = (ufunc.reduceat(cells, starts.astype(int)) for ufunc in (np.maximum, np.minimum))
    return np.where(high >= -low, high, low)


def _leaders(cells: np.ndarray, capacity: int) -> np.ndarray:
    """The row of each response's largest variable, unless its name would touch another."""
    size = np.abs(cells)
    owners = size.argmax(axis=1)
    peaks = size.max(axis=1)
    rows: list[int] = []
    for owner in np.unique(owners):
        row = int(np.argmax(peaks * (owners == owner)))
        if not rows or row - rows[-1] >= 0.8 * len(cells) / capacity:
            rows.append(row)
    return np.array(rows)


def _holds_numbers(ax: Axes, columns: int) -> bool:
    return 0.8 * canvas.room(ax)[0] / columns >= NUMBER_WIDTH


def _write_cells(ax: Axes, cells: np.ndarray, where: np.ndarray, limit: float) -> None:
    for row, column in np.argwhere(where):
        value = cells[row, column]
        text = canvas.number(value, 2)
        colour = "white" if abs(value) > 0.6 * limit else "black"
        ax.text(column, row, text, color=colour, ha="center", va="center", size="small")


def overlap(model: Estimator | TableLike, /, ax: Axes | None = None) -> Axes:
    """Draw, for each pair of responses, the share of their variables that both use.

    That is `|s & t| / |s | t|` for their supports s and t; the title gives the mean, `sw.overlap`.
    The diagonal is grey. The shares are written in if they fit; if not, the colours end at the
    largest share rather than at 1. Where the names do not fit, every second, third, ... is shown.

    Parameters
    ----------
    model : fitted model or `StabilitySelector`, or a (responses, variables) matrix
        With two responses or more.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on. `ax.figure.savefig(file)` saves the picture.

    Examples
    --------
    >>> import sparsewise as sw
    >>> ax = sw.plot.overlap([[1.5, -2, 0, 0], [0, 0.3, 4, 0]])
    >>> ax.get_title()
    'Mean overlap 0.33'
    """
    weights = as_weights(model, "overlap")
    if len(weights.values) < 2:
        raise ValueError(
            "plot.overlap needs a row of coefficients for each of two or more classes, outputs or "
            "components, but there is one. Draw it with plot.supports."
        )
    ax = draw_overlap(weights, canvas.axes(ax, overlap_size(weights)))
    return canvas.with_labels_in_view(ax)


def overlap_size(weights: Weights) -> canvas.Size:
    lines = max(len(weights.values), 12) + _margin(weights)
    return canvas.size_for(lines, MOST_NAMED, _width(weights))


def draw_overlap(weights: Weights, ax: Axes) -> Axes:
    """The picture of `overlap`."""
    support = (weights.values != 0).astype(float)
    both = support @ support.T
    count = len(support)
    either = both.diagonal() + both.diagonal()[:, None] - both
    jaccard = np.ma.masked_array(both / np.maximum(either, 1), np.eye(count, dtype=bool))
    step = int(np.ceil(0.8 * count / canvas.lines_that_fit(ax)))
    written = step == 1 and _holds_numbers(ax, count)
    limit = 1.0 if written else jaccard.max() or 1.0
    colours = colormaps["YlGn"].with_extremes(bad="0.85")
    image = ax.imshow(jaccard, colours, vmin=0, vmax=limit, aspect="auto", interpolation="none")
    canvas.name_rows(ax, range(0, count, step), weights.responses[::step])
    canvas.name_columns(ax, weights.responses)
    ax.set_title(f"Mean overlap {mean_overlap(support):.2g}", size="medium")
    if written:
        _rule(ax, count, count)
        _write_cells(ax, jaccard.data, ~np.eye(count, dtype=bool), limit)
    canvas.colour_bar(ax, image, "share of variables in common")
    return ax
