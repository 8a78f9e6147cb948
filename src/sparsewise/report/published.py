"""The one table to publish: shrunk coefficients, and beside them the estimates with intervals."""

from typing import Any

import numpy as np
import pandas as pd

from sparsewise._numbers import decimal, per, probability, ratio, signed
from sparsewise.data.names import counted
from sparsewise.report.findings import Findings, Intervals
from sparsewise.report.listing import Listing, Mark, Plot
from sparsewise.report.term_tables import (
    NOTES,
    explained_notes,
    stability_cells,
    step_of,
    table_heading,
)
from sparsewise.terms.base import Variable

KEPT_LEVEL = 0.05
WORKING_COLUMNS = ["position", "variable", "scale", "shared", "significant"]


def with_ratios(table: pd.DataFrame, name: str | None) -> pd.DataFrame:
    """With the exponentials of the estimates and their ends, if those have a name."""
    if name is None:
        return table
    ratios = np.exp(table[["estimate", "low", "high"]].clip(upper=700))
    name = name.replace(" ", "_")
    return table.join(ratios.set_axis([name, f"{name}_low", f"{name}_high"], axis=1))


def published_frame(findings: Findings, intervals: Intervals) -> pd.DataFrame:
    return published_rows(findings, intervals).drop(columns=WORKING_COLUMNS)


def published_rows(findings: Findings, intervals: Intervals) -> pd.DataFrame:
    """Every term of a column that either method selected, or that was kept; the surest first."""
    inference, run = intervals.inference, intervals.inference._run
    shown = {*findings.model.groups, *inference.selected, *findings.kept}
    places = [k for k, column in enumerate(run.columns) if column in shown]
    positions = run.positions[places]
    variables = [run.encoding.variables[j] for j in positions]
    references = run.encoding.references
    # Each is the variable of the column's reference, if it has one.
    bases = [Variable(each.column, references.get(each.column), each.label) for each in variables]
    own = findings.model.encoding.variables
    shrunk = dict(zip(own, findings.model.coef[0], strict=True))
    coefficients = [
        shrunk.get(each, 0.0) - (shrunk.get(base, 0.0) if each.column in references else 0.0)
        for each, base in zip(variables, bases, strict=True)
    ]

    names = [(each.column, each.level) for each in variables]
    frame = pd.DataFrame(names, inference.table.index[places], ["column", "level"])
    frame["reference"] = [inference.references.get(each.column) for each in variables]
    frame["shrunk_coefficient"] = np.array(coefficients, float)
    frame["shrunk_per_std"] = frame.shrunk_coefficient * run.scales[positions]
    if findings.stability is not None:
        frequencies = dict(zip(own, findings.frequencies[0], strict=True))
        # Of two levels only one is in the model, and that may be the reference.
        pairs = zip(variables, bases, strict=True)
        found = [frequencies.get(each, frequencies.get(base, np.nan)) for each, base in pairs]
        frame["stability"] = np.array(found, float)
    frame = frame.join(with_ratios(inference.table.iloc[places], findings.words.ratio))
    is_kept = frame.column.isin(findings.kept)
    frame = frame.assign(
        position=positions,
        variable=pd.Series(variables, frame.index, object),
        scale=run.scales[positions],
        shared=frame.column.duplicated(keep=False),
        significant=frame.q_value <= np.where(is_kept, KEPT_LEVEL, inference.fdr),
    )
    untested = -frame.shrunk_per_std.abs() * frame.low.isna()  # of those, the largest first
    return frame.iloc[np.lexsort((untested, frame.p_value, ~is_kept))]


def published_listing(findings: Findings, intervals: Intervals) -> Listing:
    frame, name = published_rows(findings, intervals), findings.words.ratio
    rows = [_cells(findings, intervals, row) for row in frame.itertuples()]
    # The numbers are per unit, so the axis has to say why a dot is not where they would put it.
    label = "estimate and 95% interval"
    if any(variable not in intervals.level_sizes for variable in frame.variable):
        label += " (measurements per std.\u00a0dev.)"
    marks = [_mark(intervals, row) for row in frame.itertuples()]
    columns = frame.column.nunique()
    count = counted(columns, "variable")
    if len(findings.model.groups) < columns:  # more than the headline counts
        count += " selected or significant"
    if len(frame) > columns:
        count += f", as {len(frame)} terms"
    estimates = [name or "estimate", "lower 95%", "upper 95%", "per std. dev.", "p", "q"]
    return Listing(
        heading=f"{table_heading(findings)}: {count}",
        header=["variable", *estimates, "shrunk", "rows", "stability", "note"],
        rows=rows,
        plot=Plot(label, marks, axis="ratio" if name else "linear"),
        legend=_legend(findings, intervals.inference.fdr, rows),
    ).without_empty_columns()


def _cells(findings: Findings, intervals: Intervals, row: Any) -> list[str]:
    has_interval, as_ratios = np.isfinite(row.low), findings.words.ratio is not None
    sizes, step = intervals.level_sizes, 1.0
    if as_ratios:
        largest = np.nanmax(np.abs([row.low, row.high, row.shrunk_coefficient]))
        step = step_of(row.variable, sizes, largest, row.scale)

    def figure(value: float) -> str:
        reach = row.high - row.estimate if has_interval else 0.0
        return ratio(step * value, step * reach) if as_ratios else signed(value)

    label = row.Index + per(step)
    size = decimal(sizes.get(row.variable, np.nan), 0)
    reference = intervals.inference._run.encoding.references.get(row.column)
    if reference is not None:
        label += f" vs {row.reference}"
        size += f" vs {sizes[Variable(row.column, reference)]:,}"
    stability, notes = stability_cells(findings, row.column, getattr(row, "stability", None))
    if row.significant:
        notes.append("significant" if _is_clear(row) else "shared test")
    estimates, tests = ["", "", "", ""], ["", ""]
    if has_interval:
        estimates[:3] = map(figure, (row.estimate, row.low, row.high))
        if row.variable not in sizes:
            estimates[3] = (ratio if as_ratios else signed)(row.estimate * row.scale)
    else:
        notes.append("no interval")
    if has_interval or row.p_value < 1:
        tests = [probability(row.p_value), probability(row.q_value)]
    shrunk = figure(row.shrunk_coefficient) if row.shrunk_coefficient else ""
    return [label, *estimates, *tests, shrunk, size, stability, ", ".join(notes)]


def _is_clear(row: Any) -> bool:
    """A column can be significant because of its other levels."""
    return bool(row.significant and not (row.shared and row.low < 0 < row.high))


def _mark(intervals: Intervals, row: Any) -> Mark | None:
    if not np.isfinite(row.low):
        return None
    step = 1.0 if row.variable in intervals.level_sizes else row.scale
    return Mark(step * row.estimate, (step * row.low, step * row.high), _is_clear(row))


def _legend(findings: Findings, fdr: float, rows: list[list[str]]) -> str:
    significant = (
        f"its q is at most {fdr:g}, so about {fdr:.0%} of such findings may be false. A hollow dot "
        "is not significant"
    )
    step = " (or for a step that follows the name)" if findings.words.ratio else ""
    shared = "p and q are for the variable as a whole, and this level alone is in doubt"
    return (
        f"Each estimate is for one more unit{step}, with all other variables held still. A "
        "measurement is drawn per standard deviation, so that its units do not matter. “Shrunk” is "
        "the figure that the model predicts with, and is empty if the model does without the term."
    ) + explained_notes(rows, {"significant": significant, "shared test": shared} | NOTES)
