"""The coefficients along a path."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from scipy import sparse
from scipy.ndimage import binary_dilation

from sparsewise._checks import as_choice
from sparsewise._interpolation import interpolation
from sparsewise.data.names import names_or_positions
from sparsewise.plot import canvas
from sparsewise.plot.inputs import Estimator, PathLike, fitted, is_path, refusal
from sparsewise.plot.lettering import literally, shortened

MOST_GREY = 1000
GREY_POINTS = 400
GRID_POINTS = 200


def path(path: PathLike | Estimator, /, ax: Axes | None = None, *, by: str = "alpha") -> Axes:
    """Draw each coefficient along a path, in the units of X.

    The top counts the nonzero coefficients.

    Ten curves are named, or fewer on small axes: those that grow largest or, for a tuned model,
    first those that are largest at its alpha, which a dotted line marks. The next 1,000 are grey
    and pass through 400 points at most, and any others are left out. A log axis has no 0, so a
    complete path is drawn to a hundredth of its last positive knot.

    Parameters
    ----------
    path : Path, or a fitted `L1RegressorCV` or `L1ClassifierCV`
        For a classifier with a path for each class, pass `model.path_[label]`.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.
    by : "alpha" or "norm"
        What runs along the bottom: alpha on a log axis, or the path's `l1_norms`.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on. `ax.figure.savefig(file)` saves the picture.

    Examples
    --------
    >>> import sparsewise as sw
    >>> X, y, coef = sw.datasets.make_sparse_regression(100, n_features=20, random_state=0)
    >>> ax = sw.plot.path(sw.l1_path(X, y), by="norm")
    >>> ax.get_xlabel(), ax.get_ylabel()
    ('L1 norm', 'coefficient')
    """
    as_choice(by, "by", ("alpha", "norm"))
    model, names = fitted(path)
    model = getattr(model, "estimator_", model)  # a StabilitySelector's
    found = getattr(model, "path_", model)
    if isinstance(found, dict) and found:
        raise ValueError(
            f"There is a path for each class. Pass one, such as path_[{next(iter(found))!r}]."
        )
    if found is None and model is not None:
        raise ValueError(
            "A multinomial model has no path. Draw it with plot.supports, or pass l1_path of one "
            "class against the rest."
        )
    if not is_path(found):
        raise refusal("path", "the result of l1_path, an L1RegressorCV or an L1ClassifierCV", model)
    chosen = getattr(model, "alpha_", None)
    ax = draw_path(found, canvas.axes(ax), by=by, names=names, chosen=chosen)
    return canvas.with_labels_in_view(ax)


def draw_path(
    path: PathLike,
    ax: Axes,
    *,
    by: str = "alpha",
    names: Sequence[object] | None = None,
    scales: np.ndarray | None = None,
    chosen: float | None = None,
) -> Axes:
    """Draw each coefficient, times its entry in `scales`, and mark the `chosen` alpha."""
    ax.set(xlabel="alpha" if by == "alpha" else "L1 norm", ylabel="coefficient")
    ax.spines[["top", "right"]].set_visible(False)
    if not (path.l1_norms[-1] > 0 and path.alphas[0] > 0):
        return canvas.say(ax, "No variable enters.")
    ax.axhline(0, color="0.5", linewidth=0.8, zorder=1.5)
    coefs = path.coefs if scales is None else path.coefs @ sparse.diags_array(scales)
    x, mixture = _by_alpha(path.alphas) if by == "alpha" else _by_norm(path.l1_norms)
    order = ranked(path, coefs, chosen)
    named, rest = np.split(order, [min(len(canvas.COLOURS), canvas.lines_that_fit(ax))])
    _draw_grey(ax, x, mixture, coefs[:, rest[:MOST_GREY]])
    curves = (mixture @ coefs[:, named]).toarray().T
    for rank, (curve, colour) in enumerate(zip(curves, canvas.COLOURS, strict=False)):
        ax.plot(x, _while_in_the_model(curve), color=colour, linewidth=1.6, zorder=2 - rank / 100)
    if by == "alpha":
        canvas.alpha_axis(ax, x)
    ax.set_xlim(x[0], x[-1])
    canvas.count_along_top(ax, x, np.diff((mixture @ abs(path.coefs)).indptr))
    if chosen is not None:
        norm = (mixture_at(path, chosen) @ path.l1_norms)[0]
        canvas.mark_chosen(ax, chosen if by == "alpha" else norm)
    names = names_or_positions(path.feature_names if names is None else names, coefs.shape[1])
    _label_ends(ax, curves[:, -1], shortened(names[j] for j in named.tolist()))
    return ax


def _while_in_the_model(curve: np.ndarray) -> np.ndarray:
    """Masked along its stretches at zero, where all the curves would lie on one another."""
    return np.ma.masked_array(curve, ~binary_dilation(curve != 0))


def mixture_at(path: PathLike, alpha: float) -> sparse.csr_array:
    return interpolation(-path.alphas, np.array([-alpha]))


def ranked(path: PathLike, coefs: sparse.csr_array, chosen: float | None) -> np.ndarray:
    """The variables ever used: the largest at `chosen` first, and then the largest anywhere."""
    peaks = abs(coefs).max(axis=0).toarray().ravel()
    keys = [-peaks]
    if chosen is not None:
        keys.append(-np.abs((mixture_at(path, chosen) @ coefs).toarray()[0]))
    order = np.lexsort(keys)
    return order[peaks[order] > 0]


def _by_alpha(knots: np.ndarray) -> tuple[np.ndarray, sparse.csr_array]:
    """Every vertex, also where alpha repeats, and points between: segments bend on a log axis."""
    vertices = np.arange(len(knots), dtype=float)
    grid = np.geomspace(knots[0], knots[-1] or knots[knots > 0][-1] / 100, GRID_POINTS)
    places = np.union1d(vertices[knots > 0], interpolation(-knots, -grid) @ vertices)
    mixture = interpolation(vertices, np.append(0.0, places))
    return np.append(1.2 * knots[0], (mixture @ knots)[1:]), mixture


def _by_norm(norms: np.ndarray) -> tuple[np.ndarray, sparse.csr_array]:
    """Every vertex, and points between at which to count the variables."""
    vertices = np.arange(len(norms), dtype=float)
    grid = np.linspace(norms[0], norms[-1], GRID_POINTS)
    places = np.union1d(vertices, interpolation(np.maximum.accumulate(norms), grid) @ vertices)
    mixture = interpolation(vertices, places)
    return mixture @ norms, mixture


def _draw_grey(ax: Axes, x: np.ndarray, mixture: sparse.csr_array, coefs: sparse.csr_array) -> None:
    # Evenly spaced in the count of vertices, and more closely among the first, which lie far apart.
    positions = np.linspace(0, 1, GREY_POINTS) ** 2
    kept = np.arange(len(x))
    if len(x) > GREY_POINTS:
        kept = np.unique((positions * (len(x) - 1)).astype(int))
    lines = [np.column_stack([x[kept], curve]) for curve in (mixture[kept] @ coefs).toarray().T]
    ax.add_collection(
        LineCollection(lines, zorder=1, colors="0.8", linewidths=0.6, rasterized=len(lines) > 50)
    )


def _label_ends(ax: Axes, ends: np.ndarray, names: list[str]) -> None:
    low, high = ax.get_ylim()
    order = np.argsort(ends)
    levels = (ends - low) / (high - low)
    # Halfway between pushing crowded labels up and pushing them down, within the axes.
    gaps = np.arange(len(ends)) / canvas.lines_that_fit(ax)
    wanted = levels[order] - gaps
    up = np.maximum.accumulate(wanted)
    down = np.minimum.accumulate(wanted[::-1])[::-1]
    heights = np.clip((up + down) / 2, 0, 1 - gaps[-1]) + gaps
    style = literally(names, va="center", xycoords="axes fraction")
    for j, height in zip(order, heights, strict=True):
        colour = canvas.COLOURS[j]
        leader = {"arrowstyle": "-", "color": colour, "linewidth": 0.6, "relpos": (0, 0.5)}
        leader |= {"patchA": None, "shrinkB": 0}
        ax.annotate(
            names[j], (1, levels[j]), (1.05, height), color=colour, arrowprops=leader, **style
        )
