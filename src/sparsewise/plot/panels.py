"""A marker panel: its dot plot, and its held-out accuracy against size."""

import re
from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Protocol

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from sparsewise.plot import canvas
from sparsewise.plot.inputs import Estimator, fitted, refusal
from sparsewise.plot.lettering import shortened

if TYPE_CHECKING:
    import pandas as pd

# In inches.
CELL = 0.2
WIDEST = 16.0
TALLEST = 14.0
KEY = (0.25, 0.5, 0.75, 1.0)


class PanelLike(Protocol):
    """What the pictures read of a fitted `MarkerPanel`, which sits above them."""

    @property
    def panel_(self) -> list[str]: ...
    @property
    def classes_(self) -> np.ndarray: ...
    @property
    def selected_(self) -> Mapping[Hashable, list[str]]: ...
    @property
    def markers_(self) -> "pd.DataFrame": ...
    @property
    def means_(self) -> "pd.DataFrame": ...
    @property
    def detection_(self) -> "pd.DataFrame": ...
    @property
    def curve_(self) -> "pd.DataFrame | None": ...


def dotplot(panel: Estimator, /, ax: Axes | None = None) -> Axes:
    """Draw each gene of a panel in each class, with the genes grouped by the class that they mark.

    A dot's area is the share of the class's cells in which the gene is above 0. Its colour is the
    class's mean, from the gene's lowest to its highest. A box holds each class's own markers.

    Parameters
    ----------
    panel : MarkerPanel
        Fitted.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on. `ax.figure.savefig(file)` saves the picture.

    Examples
    --------
    >>> import sparsewise as sw
    >>> import pandas as pd
    >>> X, y, coef = sw.datasets.make_nonoverlap_classes(200, n_classes=3, random_state=1)
    >>> cells = pd.DataFrame(X.clip(0)).add_prefix("gene")
    >>> ax = sw.plot.dotplot(sw.MarkerPanel(3, cv=None).fit(cells, y))
    >>> len(ax.get_xticks()), len(ax.get_yticks())  # genes and classes
    (3, 3)
    """
    found = _as_panel(panel, "dotplot")
    return canvas.with_labels_in_view(draw_dots(found, canvas.axes(ax, dots_size(found))))


def panel_curve(panel: Estimator, /, ax: Axes | None = None) -> Axes:
    """Draw held-out accuracy against a panel's size, with a band of one standard error.

    Parameters
    ----------
    panel : MarkerPanel
        Fitted, with a `cv` other than None.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on. `ax.figure.savefig(file)` saves the picture.

    Examples
    --------
    >>> import sparsewise as sw
    >>> import pandas as pd
    >>> X, y, coef = sw.datasets.make_nonoverlap_classes(200, n_classes=3, random_state=1)
    >>> cells = pd.DataFrame(X.clip(0)).add_prefix("gene")
    >>> ax = sw.plot.panel_curve(sw.MarkerPanel(3, cv=2).fit(cells, y))
    >>> ax.get_xlabel(), ax.get_ylabel()
    ('size of the panel', 'held-out accuracy')
    """
    curve = _as_panel(panel, "panel_curve").curve_
    if curve is None:
        raise ValueError("The panel has no curve, since cv is None. Fit it with cv=5.")
    return canvas.with_labels_in_view(draw_curve(curve, canvas.axes(ax)))


def _as_panel(thing: Estimator, function: str) -> PanelLike:
    panel, _ = fitted(thing)
    if not hasattr(panel, "panel_"):
        raise refusal(function, "a MarkerPanel", panel)
    return panel


def dots_size(panel: PanelLike) -> canvas.Size:
    down, across = (canvas.LETTER / 72 * max(map(len, shortened(n))) for n in panel.means_.axes)
    width = min(1.9 + down + CELL * max(len(panel.panel_), 6), WIDEST)
    return width, min(0.8 + across + CELL * max(len(panel.classes_), 11), TALLEST)


def draw_dots(panel: PanelLike, ax: Axes) -> Axes:
    labels = panel.classes_.tolist()
    selected = panel.selected_
    order = sorted(range(len(labels)), key=lambda k: _as_read(labels[k]))
    lists = [selected[labels[k]] for k in order]
    genes = [gene for own in lists for gene in own]
    means, detected = (table[genes].to_numpy()[order] for table in (panel.means_, panel.detection_))
    low, high = np.fmin.reduce(means), np.fmax.reduce(means)  # a tiny class has NaN, and no dots
    scaled = (means - low) / np.maximum(high - low, 1e-300)
    ax.set(xlim=(-0.6, len(genes) - 0.4), ylim=(len(lists) - 0.4, -0.6))
    area = min(0.9 * min(np.divide(canvas.room(ax), means.shape[::-1])), 13) ** 2
    rows, columns = np.indices(means.shape).reshape(2, -1)
    dots = ax.scatter(
        columns,
        rows,
        area * np.nan_to_num(detected).ravel(),
        scaled.ravel(),
        zorder=2,
        cmap="Reds",
        vmin=0,
        vmax=1,
        ec="0.35",
        lw=0.3,
    )
    sizes = np.array(list(map(len, lists)))
    own = np.flatnonzero(sizes)
    starts = np.cumsum(sizes) - sizes - 0.5
    ax.barh(own, sizes[own], 1.0, starts[own], color="0.94", edgecolor="0.6", linewidth=0.6)
    canvas.name_rows(ax, range(len(lists)), [labels[k] for k in order])
    low = panel.markers_["direction"] == "low"
    canvas.name_columns(ax, [f"{gene} (low)" if low[gene] else gene for gene in genes])
    _keys(ax, dots, area)
    return ax


def _as_read(label: float | str) -> list[float | str]:
    """Clusters are numbered in text, and "2" should come before "10"."""
    if not isinstance(label, str):
        return [label]
    return [int(part) if k % 2 else part for k, part in enumerate(re.split(r"(\d+)", label))]


def _keys(ax: Axes, dots: PathCollection, area: float) -> None:
    width, height = canvas.room(ax)
    handles = [
        Line2D([], [], marker="o", linestyle="", color="0.5", markersize=np.sqrt(area * share))
        for share in KEY
    ]
    labels = [f"{share:.0%}" for share in KEY]
    ax.legend(
        handles,
        labels,
        title="detected in",
        loc="upper left",
        bbox_to_anchor=(1, 1),
        fontsize="small",
        title_fontsize="small",
        frameon=False,
    )
    place = (1 + 14 / width, 0.02, 8 / width, min(70 / height, 0.36))
    bar = ax.figure.colorbar(dots, cax=ax.inset_axes(place), ticks=[0, 1])
    bar.set_ticklabels(["lowest\nmean", "highest\nmean"], size="small")


def draw_curve(curve: "pd.DataFrame", ax: Axes) -> Axes:
    size = curve["size"]
    accuracy = curve["accuracy"]
    error = curve["std_error"]
    first, second = canvas.COLOURS[:2]
    ax.fill_between(size, accuracy - error, accuracy + error, color=first, alpha=0.2, linewidth=0)
    ax.plot(size, accuracy, ".-", color=first, label="of all rows")
    ax.plot(size, curve["balanced_accuracy"], ".--", color=second, label="mean over the classes")
    ax.set(xlabel="size of the panel", ylabel="held-out accuracy")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(loc="lower right", frameon=False, fontsize="small")
    return ax
