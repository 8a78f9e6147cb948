"""A model's curves and pairs in words and records, with their bands and their subgroups."""

from typing import Any

import numpy as np
import pandas as pd

from sparsewise._numbers import probability, ratio, signed
from sparsewise.report.findings import Findings
from sparsewise.report.listing import Listing
from sparsewise.terms.curves import Curve
from sparsewise.terms.pairs import Pair
from sparsewise.terms.shapes import Shape, shapes_of

LEVEL = 0.05  # of the test that an effect differs between subgroups


def shapes_in(findings: Findings, response: int) -> list[tuple[Shape, np.ndarray]]:
    """With their coefficients, the strongest first."""
    ranks = {effect.variable.column: k for k, effect in enumerate(findings.effects(response))}
    shapes = shapes_of(findings.model.encoding, findings.model.coef[response])
    return sorted(shapes, key=lambda each: ranks[each[0].name])


def curves_of(findings: Findings) -> dict[str, dict[str, Any]]:
    """Of a single response, for the JSON."""
    found: dict[str, dict[str, Any]] = {}
    for term, coef in shapes_in(findings, 0):
        if isinstance(term, Curve):
            found[term.name] = {**term.record(coef), "shape": term.words(coef)}
            found[term.name]["by_value"] = term.is_stepped
            if band := band_of(findings, term.name):
                found[term.name]["band"] = band
    return found


def pairs_of(findings: Findings) -> list[dict[str, Any]]:
    """Of a single response, for the JSON."""
    found = []
    for term, coef in shapes_in(findings, 0):
        if isinstance(term, Pair):
            record: dict[str, Any] = {**term.record(coef), "shape": term.words(coef)}
            if (intervals := findings.intervals) is not None:
                record["p_value"] = p_value_of(findings, term.name)
                record["confirmed"] = term.name in findings.confirmed_groups
                if term.always:
                    rows = subgroup_rows(findings)
                    rows = rows[rows.column == term.name].drop(columns="column")
                    record["subgroups"] = rows.to_dict("records") if intervals.subgroups else []
            found.append(record)
    return found


def band_of(findings: Findings, name: str) -> dict[str, Any] | None:
    """Pointwise intervals for a curve's effect at some points, less its effect at `reference`."""
    if findings.intervals is None or (inference := findings.intervals.bands) is None:
        return None
    (curve,) = (each for each in inference._run.encoding.terms_of(Curve) if each.name == name)
    run = inference._run
    positions = [run.encoding.variables.index(variable) for variable in curve.variables]
    own = np.isin(run.positions, positions)
    figures = inference.table[own][["estimate", "low", "high"]].to_numpy()
    if curve.is_straight:  # whose one figure is its slope
        middle = float(f"{findings.percentiles[name][50]:.6g}")
        x = np.unique([curve.knots[0], middle, curve.knots[-1]])
        ends = np.outer(x - middle, figures[0])
        ends[:, 1:].sort(axis=1)
    else:
        x, (middle,) = curve.knots, curve.knots[~curve.is_point].tolist()
        ends = np.zeros((len(x), 3))
        ends[curve.is_point] = figures
    known = np.isfinite(ends).all(axis=1)
    if known.sum() < 2:
        return None
    record = dict(zip(("estimate", "low", "high"), ends[known].T.tolist(), strict=True))
    return {"reference": middle, "x": x[known].tolist(), **record}


def p_value_of(findings: Findings, group: str) -> float:
    """Of all its terms together, which have the first row among them."""
    assert findings.intervals is not None
    inference = findings.intervals.inference
    return float(inference.table.p_value.iloc[inference._run.columns.index(group)])


def subgroup_rows(findings: Findings) -> pd.DataFrame:
    """Each effect in each subgroup, under the name of its pair in `column`."""
    assert findings.intervals is not None
    tables = [rows.assign(column=name) for name, rows in findings.intervals.subgroups.items()]
    return pd.concat(tables) if tables else pd.DataFrame(columns=["column"])


def shape_listings(findings: Findings) -> list[Listing]:
    several = len(findings.responses) > 1
    rows = [
        [*([label] if several else []), term.name, term.words(coef)]
        for k, label in enumerate(findings.responses)
        for term, coef in shapes_in(findings, k)
        if not (isinstance(term, Pair) and term.always and findings.tests)
    ]
    header = [*([findings.words.response] if several else []), "variable", "shape"]
    legend = f"Each says how {findings.words.scale} changes, with the other variables held still."
    listings = [Listing("Curves and pairs", header, rows, len(header) - 1, legend=legend)]
    for view, intervals in zip(findings.by_response, findings.tests, strict=False):
        listings += [_subgroup_listing(view, name) for name in intervals.subgroups]
    return [listing._replace(is_finding=True) for listing in listings if listing.rows]


def _subgroup_listing(findings: Findings, name: str) -> Listing:
    assert findings.intervals is not None
    figure = ratio if findings.words.ratio else signed
    rows = []
    for row in findings.intervals.subgroups[name].itertuples():
        cells = ["", "", "", ""]
        if np.isfinite(row.low):
            cells = [*map(figure, (row.estimate, row.low, row.high)), probability(row.p_value)]
        rows.append([row.effect, row.subgroup, *cells])
    (pair,) = (each for each in findings.model.encoding.terms_of(Pair) if each.name == name)
    first, second = pair.columns
    estimate = findings.words.ratio or "estimate"
    effect = f"The effect of {first} by {second}"
    if findings.only is not None:
        effect += f", for {findings.words.response} {findings.responses[0]}"
    return Listing(
        heading=f"{effect} (test of a difference: {_p(findings, name)})",
        header=["effect", "subgroup", estimate, "lower 95%", "upper 95%", "p"],
        rows=rows,
        names=2,
        legend=(
            "Only the test of a difference says whether the subgroups differ. That one of them has "
            "a small p and another has not does not show it."
        ),
    )


def differences(findings: Findings) -> list[str]:
    """A sentence for each pair that was asked for and tested."""
    sentences = []
    for pair in findings.model.encoding.terms_of(Pair) if findings.intervals else ():
        if pair.always:
            (first, second), p = pair.columns, _p(findings, pair.name)
            if p_value_of(findings, pair.name) <= LEVEL:
                sentences.append(f"The effect of {first} differs by {second} ({p}).")
            else:
                sentences.append(
                    f"The effect of {first} was not shown to differ by {second} ({p})."
                )
    return sentences


def _p(findings: Findings, group: str) -> str:
    text = probability(p_value_of(findings, group))
    return f"p < {text[1:]}" if text.startswith("<") else f"p = {text}"
