"""The command's report: one HTML page that needs nothing else."""

import io
import warnings
from base64 import b64encode
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import jinja2
import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sparsewise._version import __version__
from sparsewise.path.result import Path
from sparsewise.plot import canvas, tuning
from sparsewise.plot.frequencies import draw_stability, stability_size
from sparsewise.plot.inputs import Weights
from sparsewise.plot.lettering import visible
from sparsewise.plot.paths import draw_path
from sparsewise.plot.responses import draw_overlap, draw_supports, overlap_size, supports_size
from sparsewise.report import slider

PER_DEVIATION = "coefficient per standard deviation"
# Letters stay text, which the reader's browser draws in its own fonts, whatever the script.
SVG_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "sparsewise", "font.size": 11}

Drawing = tuple[str, canvas.Size, Callable[[Axes], Any]]  # the first is the template's name for it


class Listing(NamedTuple):
    """A table. The first cell of a row is a name, and the rest are formatted numbers."""

    heading: str
    header: list[str]
    rows: list[list[str]]


def render(
    *,
    title: str,
    findings: list[str],
    caveats: list[str],
    listings: list[Listing],
    notes: list[str],
    model: Any,
    names: list[str],
    scales: np.ndarray,
    responses: list[str],
    units: Any = 1.0,
    stability: Any = None,
    paths: dict[str, Path] | None = None,
) -> str:
    """The page for a cross-validated `model`. `paths` are companions for one that has no path.

    `names` and `scales` are the names and standard deviations of the columns of X, and `responses`
    label the rows of `coef_`. Each response was divided by its entry in `units` before the fit.
    """
    scales, own = np.asarray(scales, dtype=float), getattr(model, "path_", None)
    units = np.broadcast_to(units, len(responses))
    meaning = PER_DEVIATION if np.all(units == 1) else "standardized coefficient"
    weights = Weights(np.atleast_2d(model.coef_) * scales, responses, names, meaning)
    if own is not None:
        each = own.values() if isinstance(own, dict) else [own]
        paths = dict(zip(responses, each, strict=True))
    with style.context(["default", SVG_STYLE]):
        drawings = _drawings(model, weights, scales, stability)
        pictures = {name: _as_image(size, draw) for name, size, draw in drawings}
    return _template().render(
        title=title,
        findings=findings,
        caveats=caveats,
        listings=listings,
        notes=notes,
        pictures=pictures,
        model=model,
        stability=stability,
        companions=own is None,
        labels=list(paths or ()),
        paths=list(_packed(paths, model, names, scales, units)) if paths else [],
        version=__version__,
    )


def _packed(
    paths: dict[str, Path], model: Any, names: list[str], scales: np.ndarray, units: np.ndarray
) -> Iterator[dict]:
    """The slider's data. A companion's alpha is not the model's, so it opens at the same size."""
    own, budget = getattr(model, "path_", None) is not None, slider.BUDGET // len(paths)
    sizes = np.count_nonzero(np.atleast_2d(model.coef_), axis=1)
    for path, size, unit in zip(paths.values(), sizes, units.tolist(), strict=True):
        start = model.alpha_ if own else slider.alpha_for_size(path, size)
        yield slider.pack(path, start, names, scales, unit, budget)


def _drawings(model: Any, weights: Weights, scales: np.ndarray, selector: Any) -> Iterator[Drawing]:
    """The pictures that apply to this model."""
    if selector is not None:
        frequencies = weights._replace(values=np.atleast_2d(selector.frequencies_))
        yield "stability", stability_size(selector), partial(draw_stability, selector, frequencies)
    if len(weights.values) > 1 and weights.values.any():
        yield "supports", supports_size(weights), partial(draw_supports, weights)
        yield "overlap", overlap_size(weights), partial(draw_overlap, weights)
    yield "cross_validation", canvas.SIZE, partial(tuning.cross_validation, model)
    if weights.values.any() and np.any(model.cv_results_.get("overlap", 0)):
        yield "tradeoff", canvas.SIZE, partial(tuning.tradeoff, model)
    if isinstance(getattr(model, "path_", None), Path):

        def draw(ax: Axes) -> None:
            draw_path(model.path_, ax, names=weights.names, scales=scales, chosen=model.alpha_)
            ax.set_ylabel(PER_DEVIATION)

        yield "path", canvas.SIZE, draw


def _as_image(size: canvas.Size, draw: Callable[[Axes], Any]) -> str:
    """The address of a drawing that is held in the address itself."""
    figure, file = Figure(figsize=size, layout="constrained"), io.BytesIO()
    draw(figure.subplots())
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(file, format="svg", dpi=150, metadata={"Date": None})
    return f"data:image/svg+xml;base64,{b64encode(file.getvalue()).decode()}"


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("sparsewise.report", "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["visible"] = visible
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.get_template("report.html")
