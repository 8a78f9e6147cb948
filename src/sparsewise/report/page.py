"""The report: one HTML page that needs nothing else."""

import io
from base64 import b64encode
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple
from warnings import catch_warnings, filterwarnings

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sparsewise.plot.canvas import Size, axis_ticks
from sparsewise.report.account import Account
from sparsewise.report.equation import Equation
from sparsewise.report.listing import template
from sparsewise.report.slider import Slider

# Drawn for a phone, on which the smallest letters are then 11 pixels high. A wider picture scrolls.
SIZE: Size = (3.6, 2.9)
PIXELS_PER_INCH = 92
# Letters stay text, which the reader's browser draws in its own fonts, whatever the script.
SVG_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "sparsewise", "font.size": 11}
SVG_STYLE |= dict.fromkeys(["axes.labelsize", "xtick.labelsize", "ytick.labelsize"], "small")


class Drawing(NamedTuple):
    name: str  # which picks its heading and caption in `pictures.html`
    draw: Callable[[Axes], Any]
    size: Size = SIZE
    facts: Mapping[str, Any] = {}  # what the caption needs


class Image(NamedTuple):
    address: str  # which holds the picture itself
    least_width: int
    is_wide: bool
    facts: Mapping[str, Any]


def render(
    account: Account, drawings: Sequence[Drawing], slider: Slider | None, equation: Equation
) -> str:
    with style.context(["default", SVG_STYLE]):
        pictures = {drawing.name: _as_image(drawing) for drawing in drawings}
    page = template("report.html", axis_ticks=axis_ticks)
    return page.render(pictures=pictures, slider=slider, equation=equation, **account._asdict())


def _as_image(drawing: Drawing) -> Image:
    figure, file = Figure(figsize=drawing.size, layout="constrained"), io.BytesIO()
    with catch_warnings():
        filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        drawing.draw(figure.subplots())
        figure.savefig(file, format="svg", dpi=150, metadata={"Date": None})
    address = f"data:image/svg+xml;base64,{b64encode(file.getvalue()).decode()}"
    width = drawing.size[0]
    return Image(address, round(PIXELS_PER_INCH * width), width > SIZE[0], drawing.facts)
