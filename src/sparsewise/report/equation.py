"""The whole prediction equation, as a paper would print it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sparsewise._numbers import Number, brief
from sparsewise.models.table_model import TableModel
from sparsewise.report.findings import Findings
from sparsewise.report.listing import Listing
from sparsewise.terms.curves import Curve
from sparsewise.terms.numbers import Numbers
from sparsewise.terms.shapes import Shape, shapes_of
from sparsewise.terms.words import Words

DIGITS = 6  # so that a column far from 0, such as a year, loses nothing to the rounding
MOST_TERMS = 600  # beyond which nobody would compute it by hand
MOST_TIMES, MOST_BASELINES = 10, 8


class Equation(NamedTuple):
    sums: list[str]  # of each linear predictor
    paragraphs: list[str]  # from those to the prediction, and how to read them
    listings: list[Listing]  # of what the sums only name


def equation_of(findings: Findings) -> Equation:
    model = findings.model
    models = {"": model, **model.companions}
    if sum(np.count_nonzero(each.coef) for each in models.values()) > MOST_TERMS:
        return Equation([], [f"It has over {MOST_TERMS} terms. They are in the JSON."], [])
    sums, listings = [], list[Listing]()
    for cause, each in models.items():
        responses = each.outcome.responses if len(each.coef) > 1 else [cause]
        for k, response in enumerate(responses):
            sums.append(f"{_predictor(response)} = {_sum(each, k, listings)}")
    listings += [_baselines(findings, models), _columns(list(models.values()))]
    paragraphs = [model.outcome.equation(), *_conventions(model, sums)]
    listings = [listing.without_empty_columns() for listing in listings if listing.rows]
    return Equation(sums, list(filter(None, paragraphs)), listings)


def _predictor(response: str) -> str:
    return f"η({response})" if response else "η"


def _figure(value: float) -> str:
    return Number(brief(value, DIGITS).replace(",", ""), value) if np.isfinite(value) else ""


def _sum(model: TableModel, response: int, tables: list[Listing]) -> str:
    """Each curve and pair is named by its place in `tables`, to which it is added."""
    encoding, coef = model.encoding, model.coef[response]
    parts = [_figure(model.intercept[response])]
    for j in np.flatnonzero(coef).tolist():
        if isinstance(encoding.term_of(j), Shape):
            continue
        variable, name = encoding.variables[j], encoding.labels[j]
        if variable.level is not None or not name.isidentifier():
            name = f"[{name}]"
        parts.append(f"{'+' if coef[j] > 0 else '-'} {_figure(abs(coef[j]))} × {name}")
    for shape, own in shapes_of(encoding, coef):
        name = f"f{len(tables) + 1}({', '.join(shape.sources)})"
        parts.append(f"+ {name}")
        tables.append(_table_of(shape, own, name))
    for role, form in (("offset", "+ [{}]"), ("exposure", "+ log([{}])")):
        if role in model.inputs:
            parts.append(form.format(model.inputs[role]))
    return " ".join(parts)


def _table_of(shape: Shape, coef: np.ndarray, name: str) -> Listing:
    def points(values: list) -> list[str]:
        return [each or "(missing)" if isinstance(each, str) else _figure(each) for each in values]

    if isinstance(shape, Curve):
        rows = [list(map(_figure, corner)) for corner in zip(*shape.corners(coef), strict=True)]
        return Listing(name, [shape.name, "value"], rows, names=0)
    record = shape.record(coef)
    first, second = shape.columns
    header = [first, *(f"{second} = {point}" for point in points(record["y"]))]
    grid = zip(points(record["x"]), record["effect"], strict=True)
    return Listing(name, header, [[point, *map(_figure, row)] for point, row in grid])


def _baselines(findings: Findings, models: dict[str, TableModel]) -> Listing:
    """At some of the round times of the survival curves."""
    curves = findings.risk_curves
    times = curves[0].times[10::10][:MOST_TIMES] if curves else np.empty(0)
    columns = {
        " ".join(filter(None, ["H", cause and f"of {cause}", stratum and f"in {stratum}"])): values
        for cause, model in models.items()
        for stratum, values in model.outcome.baseline_hazards(times).items()
    }
    rows = [list(map(_figure, row)) for row in zip(times, *columns.values(), strict=True)]
    if not 0 < len(columns) <= MOST_BASELINES:
        rows = []
    return Listing("The cumulative baseline hazard", ["t", *columns], rows, names=0)


def _columns(models: list[TableModel]) -> Listing:
    rows = {}
    for model in models:
        encoding = model.encoding.select(model.groups)
        limits = model.column_limits if model.clips else {}
        fills = {curve.name: curve.fill for curve in encoding.terms_of(Curve)}
        sides = [side for term in encoding.terms for side in getattr(term, "sides", [term])]
        for numbers in (side for side in sides if isinstance(side, Numbers)):
            fills |= zip(numbers.names, numbers.fills, strict=True)
        for name, fill in fills.items():
            rows[name] = [
                name,
                *map(_figure, [np.nan if fill is None else fill, *limits.get(name, [np.nan] * 2)]),
            ]
    legend = "In a straight term, a value beyond the lowest or the highest counts as that limit."
    return Listing(
        heading="Missing and far values",
        header=["column", "if missing", "lowest", "highest"],
        rows=list(rows.values()),
        legend=legend if any(row[-1] for row in rows.values()) else "",
    )


def _conventions(model: TableModel, sums: list[str]) -> Iterator[str]:
    encoding = model.encoding.select(model.groups)
    if any("=" in text.partition("[")[2] for text in sums):
        yield "A level in brackets, as in [column=level], is 1 for a row that has it, and else 0."
    if any(isinstance(term, Shape) for term in encoding.terms):
        yield (
            "Each f is in a table below. Between two of its numbers it is a straight line, and "
            "beyond them it is flat."
        )
    if encoding.terms_of(Words):
        yield "A word stands for its TF-IDF weight in the text, which the saved model computes."
    if (scale := model.normalization) is not None and scale.log:
        total = "" if scale.total is None else f"scaled to a total of {scale.total:,.6g}, and "
        yield f"Each row's counts are first {total}taken as log(1 + count)."
