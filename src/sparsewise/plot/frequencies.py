"""How often each variable is selected."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from sparsewise.plot import canvas
from sparsewise.plot.inputs import Estimator, Weights, fitted, labelled, refusal
from sparsewise.plot.lettering import literally, shortened

MOST_BARS = 40
RUNNERS_UP = 12


class Stability(NamedTuple):
    """What stability selection found."""

    frequencies: Weights
    threshold: float
    false_selections: float

    @property
    def kept(self) -> np.ndarray:
        return self.frequencies.values >= self.threshold


def stability(selector: Estimator, /, ax: Axes | None = None) -> Axes:
    """Draw the highest selection frequencies, with the threshold and the bound on false selections.

    Variables that are kept come first, in colour, and then up to twelve of the others in grey. New
    axes hold 40 bars or so. If more are kept than fit, each response shows its most frequent, and
    the label says how many are left out.

    Parameters
    ----------
    selector : StabilitySelector
        Fitted, alone or as the last step of a pipeline.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on. `ax.figure.savefig(file)` saves the picture.

    Examples
    --------
    >>> import sparsewise as sw
    >>> X, y, coef = sw.datasets.make_sparse_regression(100, n_features=20, random_state=0)
    >>> selector = sw.StabilitySelector(sw.L1Regressor(alpha=0.5), n_subsamples=20, random_state=0)
    >>> ax = sw.plot.stability(selector.fit(X, y))
    >>> ax.get_title()
    '3 stable; expect ≤ 2.1 false'
    """
    model, names = fitted(selector)
    if not hasattr(model, "frequencies_"):
        raise refusal("stability", "a StabilitySelector", model)
    frequencies = labelled(model.frequencies_, model, names)
    found = Stability(frequencies, model.threshold, model.false_selections_)
    ax = draw_stability(found, canvas.axes(ax, stability_size(found)))
    return canvas.with_labels_in_view(ax)


def stability_size(found: Stability) -> canvas.Size:
    bars = min(found.kept.sum() + RUNNERS_UP, np.count_nonzero(found.frequencies.values))
    return canvas.size_for(int(bars), MOST_BARS)


def draw_stability(found: Stability, ax: Axes) -> Axes:
    """The picture of `stability`."""
    frequencies = found.frequencies
    kept = found.kept
    if not frequencies.values.any():
        return canvas.say(ax, "No subsample selects a variable.")
    rows, columns = _most_frequent(frequencies.values, kept, canvas.lines_that_fit(ax))
    places = np.arange(len(rows))
    shown = kept[rows, columns]
    colours = np.where(shown, canvas.INK, "0.75").tolist()
    ax.barh(places, frequencies.values[rows, columns], height=0.7, color=colours)
    ax.axvline(found.threshold, color="0.1", linestyle="--", linewidth=1)
    canvas.name_rows(ax, places, [frequencies.names[j] for j in columns.tolist()])
    if len(kept) > 1:
        _name_responses(ax, rows, frequencies)
    hidden = kept.sum() - shown.sum()
    label = "share of halves that select it"
    label += f"\n({hidden:,} more are stable)" if hidden else ""
    ax.set(xlim=(0, 1), ylim=(len(rows) - 0.5, -0.5), xlabel=label)
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.spines[["top", "right"]].set_visible(False)
    ax.set_title(_verdict(int(kept.sum()), found.false_selections), size="medium")
    return ax


def _verdict(kept: int, bound: float) -> str:
    if not kept:
        return "None reaches the threshold"
    if bound >= kept:
        return f"{kept:,} stable; some may be chance"
    return f"{kept:,} stable; expect ≤ {canvas.number(bound, 2)} false"


def _most_frequent(values: np.ndarray, kept: np.ndarray, room: int) -> tuple[np.ndarray, ...]:
    """The rows and columns of the entries to draw, in order. The rows take turns at the room."""
    rows, columns = values.nonzero()
    order = np.lexsort((-values[rows, columns], rows))
    rows = rows[order]
    columns = columns[order]
    turns = np.where(
        kept[rows, columns], np.arange(len(rows)) - np.searchsorted(rows, rows), np.inf
    )
    first = np.lexsort((-values[rows, columns], turns))[: min(room, kept.sum() + RUNNERS_UP)]
    return rows[np.sort(first)], columns[np.sort(first)]


def _name_responses(ax: Axes, rows: np.ndarray, frequencies: Weights) -> None:
    responses, starts, counts = np.unique(rows, return_index=True, return_counts=True)
    texts = shortened(frequencies.responses[k] for k in responses)
    style = literally(texts, va="center", transform=ax.get_yaxis_transform())
    for text, start, count in zip(texts, starts, counts, strict=True):
        ax.text(1.02, start + (count - 1) / 2, text, **style)
        if start:
            ax.axhline(start - 0.5, xmax=1.1, color="0.4", linewidth=0.6, clip_on=False)
