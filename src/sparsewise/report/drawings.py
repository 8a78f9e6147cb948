"""Which pictures a report has, and what their captions need to know."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import groupby

import numpy as np
from matplotlib.axes import Axes

from sparsewise.plot import canvas
from sparsewise.plot.curves import Parts, panels_of
from sparsewise.plot.frequencies import Stability, draw_stability, stability_size
from sparsewise.plot.held_out import Predictions, draw_calibration, draw_observed, draw_roc
from sparsewise.plot.inputs import Weights
from sparsewise.plot.lettering import short
from sparsewise.plot.panels import dots_size, draw_curve, draw_dots
from sparsewise.plot.responses import (
    MOST_NAMED,
    draw_overlap,
    draw_supports,
    overlap_size,
    supports_size,
)
from sparsewise.plot.survival import Curve, draw_survival, survival_size
from sparsewise.plot.tuning import Tuning, draw_cross_validation, draw_tradeoff
from sparsewise.report.findings import Findings
from sparsewise.report.page import SIZE, Drawing
from sparsewise.report.shapes import curves_of, pairs_of, shapes_in
from sparsewise.terms.shapes import has_shapes

CELL, LEAST_CELL, KEY, WIDEST = 0.6, 0.2, 0.9, 10.0  # inches across a map
UNNAMED_HEIGHT = 5.0  # of one with too many variables to name them all
MOST_SHAPES = 24  # pictures of them, the strongest first
GROUP_COLOURS = {"low risk": canvas.DOWN, "high risk": canvas.UP, "all rows": canvas.INK}
STRENGTHS = ("ldd", "exclusive")


def drawings(findings: Findings) -> Iterator[Drawing]:
    if (panel := findings.panel) is None:
        yield from _shapes(findings)
        for name in findings.words.pictures:
            yield from HELD_OUT[name](findings)
        yield from _of_model(findings)
        return
    yield Drawing("dots", partial(draw_dots, panel), dots_size(panel))
    if panel.curve_ is not None:
        yield Drawing("curve", partial(draw_curve, panel.curve_))


def _shapes(findings: Findings) -> Iterator[Drawing]:
    parts = parts_of(findings)
    words = {
        (label, term.name): term.words(coef)
        for k, label in enumerate(parts.curves)
        for term, coef in shapes_in(findings, k)
    }
    for k, panel in enumerate(panels_of(parts)[:MOST_SHAPES]):
        facts = {
            "name": panel.name,
            "words": words.get((panel.label, panel.name), ""),
            "is_curve": panel.name in findings.model.encoding.columns,
            "has_band": any("band" in own.get(panel.name, {}) for own in parts.curves.values()),
            "scale": findings.words.scale,
        }
        yield Drawing(f"shape-{k + 1}", panel.draw, facts=facts)


def parts_of(findings: Findings) -> Parts:
    labels = findings.responses if len(findings.responses) > 1 else [""]
    return Parts(
        curves=dict(zip(labels, map(curves_of, findings.by_response), strict=True)),
        pairs=dict(zip(labels, map(pairs_of, findings.by_response), strict=True)),
        percentiles=findings.percentiles,
    )


def _of_model(findings: Findings) -> Iterator[Drawing]:
    names = findings.shown_labels
    if (selector := findings.stability) is not None:
        competing = Weights(findings.frequencies * ~findings.is_kept, findings.responses, names)
        found = Stability(competing, selector.threshold, selector.false_selections_)
        labels = _inches(findings.responses) if len(findings.responses) > 1 else 0.0
        width = max(SIZE[0], 2.2 + _inches(_used(competing)) + labels)
        size, facts = (width, stability_size(found)[1]), {"any_stable": found.kept.any()}
        yield Drawing("stability", partial(draw_stability, found), size, facts)
    if (
        len(findings.responses) > 1
        and findings.beats_null
        and not has_shapes(findings.model.encoding)
    ):
        yield from _lists(findings, names)
    choice = findings.choice
    own = {k: v[choice.own_grid] for k, v in choice.results.items() if k not in STRENGTHS}
    tuning = Tuning(own, int(np.count_nonzero(choice.own_grid[: choice.index])))
    draw = partial(draw_cross_validation, tuning)
    yield Drawing("cross_validation", draw, facts={"reason": _reason(findings)})


def _predictions(
    name: str, draw: Callable[[Predictions, Axes], object], findings: Findings
) -> Iterator[Drawing]:
    """For one target of numbers, or two classes."""
    if findings.held_out is None or len(findings.responses) > 1:
        return
    found, outcome = findings.held_out.predicted, findings.model.outcome
    # With no variable, predictions differ only by fold, and a picture would magnify that.
    if not (found.values.size and findings.model.coef.any()):
        return
    (label,) = findings.responses
    if outcome.labels and len(label) <= len("false"):  # which says nothing by itself
        label = f"{outcome.targets[0]} = {label}"
    predictions = Predictions(label, found.truth[:, 0], found.values[0, :, -1], found.weights)
    yield Drawing(name, partial(draw, predictions))


def _survival(findings: Findings) -> Iterator[Drawing]:
    for by, own in groupby(findings.risk_curves, lambda curve: curve.by):
        curves = [
            Curve(each.group, GROUP_COLOURS.get(each.group, canvas.COLOURS[k]), *each[2:])
            for k, each in enumerate(own)
        ]
        competing = bool(findings.model.companions)
        draw = partial(draw_survival, curves, findings.model.outcome.targets[0], competing)
        name = "arms" if by == "arm" else "survival"
        facts = {"split": by == "risk", "competing": competing}
        yield Drawing(name, draw, survival_size(curves, SIZE[0]), facts)


HELD_OUT: dict[str, Callable[[Findings], Iterator[Drawing]]] = {
    "observed": partial(_predictions, "observed", draw_observed),
    "roc": partial(_predictions, "roc", draw_roc),
    "calibration": partial(_predictions, "calibration", draw_calibration),
    "survival": _survival,
}
"""The pictures that an outcome's `Words` may ask for."""


def _lists(findings: Findings, names: list[str]) -> Iterator[Drawing]:
    choice, labels = findings.choice, findings.responses
    weights = Weights(choice.coef * findings.scales, labels, names, "effect per std. dev.")
    cells = max(min(CELL * len(labels), 3.0), LEAST_CELL * len(labels))
    width = float(np.clip(KEY + cells + _inches(_used(weights)), SIZE[0], WIDEST))
    height = supports_size(weights)[1] if len(_used(weights)) <= MOST_NAMED else UNNAMED_HEIGHT

    def draw(ax: Axes) -> None:
        draw_supports(weights, ax).set_ylabel("")  # which would count terms as variables

    facts = {"for_classes": findings.words.response != "target"}
    yield Drawing("supports", draw, (width, height), facts)
    if (np.count_nonzero(choice.coef, axis=0) > 1).any() and len(labels) > 2:
        width = float(np.clip(KEY + cells + _inches(labels), SIZE[0], WIDEST))
        size = width, min(overlap_size(weights)[1], 0.8 * width)
        yield Drawing("overlap", partial(draw_overlap, weights), size)
    if np.any(choice.results.get("overlap", 0)):
        results = {name: values for name, values in choice.results.items() if name not in STRENGTHS}
        tuning = Tuning(results, choice.index, max_overlap=findings.options.max_overlap)
        yield Drawing("tradeoff", partial(draw_tradeoff, tuning))


def _used(weights: Weights) -> list[str]:
    return [weights.names[j] for j in np.flatnonzero(weights.values.any(axis=0)).tolist()]


def _inches(names: Sequence[str]) -> float:
    """The room that the longest takes."""
    return canvas.LETTER / 72 * max((len(short(name)) for name in names), default=0)


def _reason(findings: Findings) -> str:
    """Why the chosen model is where it is on the curve."""
    if not findings.beats_null and findings.choice.overruled:
        return (
            "The curve dips, but a shuffled outcome often matches the variables as well. So the "
            "dip may be luck, and nothing was selected."
        )
    if not findings.beats_null:
        return "No larger model predicts clearly better, so nothing was selected."
    if findings.choice.overruled:
        return (
            "No model is clearly better than the smallest. But a separate test shows that "
            "something matters, so the likeliest candidates are listed."
        )
    if findings.choice.has_shapes:
        return "These are the models of the kind that was chosen, with curves or pairs."
    if findings.choice.pruned:
        return "It is the shortest pruned refit within one standard error of the best."
    if findings.choice.are_refits.any():
        return "It is the lasso's best model, which beat the pruned refits."
    if findings.choice.shortened:
        return "It has short lists, and is within one standard error of the best model."
    among = ""
    if findings.options.max_overlap is not None:
        among = " among those within your limit on sharing"
    if findings.options.rule == "min":
        return f"It has the least error{among}."
    if "exclusive" in findings.choice.results and not among:
        among = ", whatever its penalty on sharing"
    return f"It is the smallest within one standard error of the best model{among}."
