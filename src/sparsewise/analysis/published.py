"""The one table to publish: shrunk coefficients, and beside them the estimates with intervals."""

from typing import Any

import numpy as np
import pandas as pd

from sparsewise.analysis.findings import Findings
from sparsewise.analysis.term_tables import (
    NOTES,
    explained_notes,
    stability_cells,
    step_of,
    table_heading,
)
from sparsewise.data.names import counted
from sparsewise.inference.result import Inference
from sparsewise.report.listing import Listing, Mark, Plot
from sparsewise.report.numbers import decimal, per, probability, ratio, signed
from sparsewise.terms.base import Variable

KEPT_LEVEL = 0.05


def published_frame(findings: Findings, inference: Inference) -> pd.DataFrame:
    """Every term of a column that either method selected, or that was kept; the surest first."""
    shown = {*findings.model.selected_, *inference.selected, *findings.kept}
    places = [
        j
        for j, variable in enumerate(inference._run.encoding.variables)
        if variable.column in shown
    ]
    terms = [inference._run.encoding.variables[j] for j in places]
    shrunk = dict(zip(findings.variables, findings.model.coef[0], strict=True))

    def against_reference(term: Variable) -> float:
        reference = inference._run.encoding.references.get(term.column)
        base = 0.0 if reference is None else shrunk.get(term._replace(level=reference), 0.0)
        return shrunk.get(term, 0.0) - base

    frame = pd.DataFrame(
        [term[:2] for term in terms], inference.table.index[places], ["column", "level"]
    )
    frame["reference"] = [inference.references.get(term.column) for term in terms]
    frame["shrunk_coefficient"] = np.array(list(map(against_reference, terms)), float)
    frame["shrunk_per_std"] = frame.shrunk_coefficient * inference._run.scales[places]
    if findings.stability is not None:
        frequencies = dict(zip(findings.variables, findings.frequencies[0], strict=True))
        # Of two levels only one is in the model, and that may be the reference.
        others = (
            term._replace(level=inference._run.encoding.references.get(term.column))
            for term in terms
        )
        coded = [t if t in frequencies else other for t, other in zip(terms, others, strict=True)]
        frame["stability"] = np.array([frequencies.get(term, np.nan) for term in coded], float)
    frame[list(inference.table)] = inference.table.to_numpy()[places]
    if (ratios := inference.ratios) is not None:
        name = f"{inference._run.ratio_name}".replace(" ", "_")
        frame[[name, f"{name}_low", f"{name}_high"]] = ratios.to_numpy()[places]
    untested = -frame.shrunk_per_std.abs() * frame.low.isna()  # of those, the largest first
    order = np.lexsort((untested, frame.p_value, ~frame.column.isin(findings.kept)))
    return frame.iloc[order]


def published_rows(findings: Findings, inference: Inference) -> pd.DataFrame:
    """That table, with each row's `variable` and `scale`, and whether it is `significant`."""
    frame = published_frame(findings, inference)
    places = {str(variable): j for j, variable in enumerate(inference._run.encoding.variables)}
    own = [places[term] for term in frame.index]
    levels = np.where(frame.column.isin(findings.kept), KEPT_LEVEL, inference.fdr)
    return frame.assign(
        variable=pd.Series(
            [inference._run.encoding.variables[j] for j in own], frame.index, object
        ),
        scale=inference._run.scales[own],
        shared=frame.column.duplicated(keep=False),
        significant=frame.q_value <= levels,
    )


def published_listing(findings: Findings, inference: Inference) -> Listing:
    frame, name = published_rows(findings, inference), inference._run.ratio_name
    rows = [_cells(findings, inference, row) for row in frame.itertuples()]
    # The numbers are per unit, so the axis has to say why a dot is not where they would put it.
    scaled = any(variable not in findings.level_sizes for variable in frame.variable)
    label = "estimate and 95% interval" + " (measurements per std.\u00a0dev.)" * scaled
    marks = [_mark(findings, row) for row in frame.itertuples()]
    plot = Plot(label, marks, axis="ratio" if name else "linear")
    header = ["variable", name or "estimate", "lower 95%", "upper 95%", "per std. dev.", "p", "q"]
    selected, columns = len(findings.model.selected_), frame.column.nunique()
    count = counted(columns, "variable")
    count += " selected or significant" * (selected < columns)  # more than the headline counts
    count += f", as {len(frame)} terms" * (len(frame) > columns)
    heading, legend = f"{table_heading(findings)}: {count}", _legend(inference, rows)
    listing = Listing(
        heading, [*header, "shrunk", "rows", "stability", "note"], rows, 1, plot, legend
    )
    return listing.without_empty_columns()


def _cells(findings: Findings, inference: Inference, row: Any) -> list[str]:
    has_interval, step = np.isfinite(row.low), 1.0
    if inference._run.ratio_name:
        largest = np.nanmax(np.abs([row.low, row.high, row.shrunk_coefficient]))
        step = step_of(findings, row.variable, largest, row.scale)

    def figure(value: float) -> str:
        reach = row.high - row.estimate if has_interval else 0.0
        return ratio(step * value, step * reach) if inference._run.ratio_name else signed(value)

    label, sizes = str(row.variable) + per(step), findings.level_sizes
    size = decimal(sizes.get(row.variable, np.nan), 0)
    if (reference := inference._run.encoding.references.get(row.column)) is not None:
        label += f" vs {row.reference}"
        size += f" vs {sizes[Variable(row.column, reference)]:,}"
    tested = has_interval or row.p_value < 1
    stability, notes = stability_cells(findings, row.column, getattr(row, "stability", None))
    if row.significant:
        notes.append("significant" if _is_clear(row) else "shared test")
    notes += ["no interval"] * (not has_interval)
    return [
        label,
        *(figure(value) if has_interval else "" for value in (row.estimate, row.low, row.high)),
        _per_deviation(row, inference) if has_interval and row.variable not in sizes else "",
        *(probability(value) if tested else "" for value in (row.p_value, row.q_value)),
        figure(row.shrunk_coefficient) if row.shrunk_coefficient else "",
        size,
        stability,
        ", ".join(notes),
    ]


def _per_deviation(row: Any, inference: Inference) -> str:
    return (ratio if inference._run.ratio_name else signed)(row.estimate * row.scale)


def _is_clear(row: Any) -> bool:
    """A column can be significant because of its other levels."""
    return bool(row.significant and not (row.shared and row.low < 0 < row.high))


def _mark(findings: Findings, row: Any) -> Mark | None:
    if not np.isfinite(row.low):
        return None
    step = 1.0 if row.variable in findings.level_sizes else row.scale
    return Mark(step * row.estimate, (step * row.low, step * row.high), _is_clear(row))


def _legend(inference: Inference, rows: list[list[str]]) -> str:
    significant = (
        f"its q is at most {inference.fdr:g}, so about {inference.fdr:.0%} of such findings may be "
        "false. A hollow dot is not significant"
    )
    step = " (or for a step that follows the name)" * bool(inference._run.ratio_name)
    shared = "p and q are for the variable as a whole, and this level alone is in doubt"
    return (
        f"Each estimate is for one more unit{step}, with all other variables held still. A "
        "measurement is drawn per standard deviation, so that its units do not matter. “Shrunk” is "
        "the figure that the model predicts with, and is empty if the model does without the term."
    ) + explained_notes(rows, {"significant": significant, "shared test": shared} | NOTES)


def inference_record(inference: Inference) -> dict[str, Any]:
    """Terms that were not tested are left out."""
    table = inference.table
    if (ratios := inference.ratios) is not None:
        table = pd.concat(
            [table, ratios.set_axis(["ratio", "ratio_low", "ratio_high"], axis=1)], axis=1
        )
    table = table[table.low.notna() | (table.p_value < 1)]
    return {
        "selected": inference.selected,
        "table": {
            term: {key: None if np.isnan(value) else float(value) for key, value in row.items()}
            for term, row in table.iterrows()
        },
        "fdr": inference.fdr,
        "references": inference.references,
        "near_duplicates": inference.near_duplicates,
    }
