"""Pictures of paths and models. Each function draws on `ax`, or on new axes, and returns them.

Names are drawn as text, never as mathematics. One of more than 28 characters loses its middle, and
a control character is shown by its escape. A character that no installed font has becomes a box.
"""

from sparsewise.plot.curves import curves
from sparsewise.plot.frequencies import stability
from sparsewise.plot.panels import dotplot, panel_curve
from sparsewise.plot.paths import path
from sparsewise.plot.responses import overlap, supports
from sparsewise.plot.tuning import cross_validation, tradeoff

__all__ = [
    "cross_validation",
    "curves",
    "dotplot",
    "overlap",
    "panel_curve",
    "path",
    "stability",
    "supports",
    "tradeoff",
]
