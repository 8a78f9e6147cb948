"""The one table to publish: each term's estimate and interval, beside its place in the model."""

from typing import Any

import numpy as np
import pandas as pd

from sparsewise._numbers import decimal, probability, ratio, rounded, signed
from sparsewise.report.findings import Findings, Intervals
from sparsewise.report.listing import Listing, Mark, Plot
from sparsewise.report.shapes import subgroup_rows
from sparsewise.report.term_tables import (
    INTERCEPT,
    NOTES,
    explained_notes,
    per_deviation_name,
    shape_note,
    stability_cells,
    stepped,
    table_heading,
)
from sparsewise.terms.base import Variable
from sparsewise.terms.curves import Curve
from sparsewise.terms.shapes import Shape

SMALL_MODEL = 20  # terms, which a reader can take in, and a paper would print in full
MOST_LEVELS = 12  # of one column in the listing, unless the model has more
WORKING_COLUMNS = ["position", "variable", "scale", "in_model", "is_shape"]


def with_ratios(table: pd.DataFrame, name: str | None) -> pd.DataFrame:
    """With the exponentials of the estimates and their ends, if those have a name."""
    if name is None:
        return table
    ratios = np.exp(table[["estimate", "low", "high"]].clip(upper=700))
    name = name.replace(" ", "_")
    return table.join(ratios.set_axis([name, f"{name}_low", f"{name}_high"], axis=1))


def published_frame(findings: Findings) -> pd.DataFrame:
    frames = list(map(_frame, findings.by_response, findings.tests))
    if len(frames) == 1:
        return frames[0]
    return pd.concat(frames, keys=findings.responses, names=[findings.words.response])


def _frame(findings: Findings, intervals: Intervals) -> pd.DataFrame:
    """The effects in any subgroups come last."""
    frame = published_rows(findings, intervals)
    frame = frame.drop(columns=WORKING_COLUMNS)
    if not intervals.subgroups:
        return frame
    rows = with_ratios(subgroup_rows(findings), findings.words.ratio).assign(confirmed=False)
    return pd.concat([frame, rows[frame.columns.intersection(rows.columns)]])


def _shown_columns(findings: Findings, intervals: Intervals) -> list[str]:
    """The model's columns, kept ones first, and then others that the estimates allow for."""
    run, selected = intervals.inference._run, findings.selected_groups
    stable = [effect.variable.column for effect in findings.stable(0)]
    if not (selected or stable):
        return []
    confirmed = findings.confirmed_groups
    adjusted = [*run.adjusted_for, *run.confounders]
    passed = intervals.inference.selected if findings.beats_null else []
    if findings.only is not None:  # or else every list would have them all
        adjusted, passed = [], []
    if np.count_nonzero(run.encoding.in_groups(adjusted)) > SMALL_MODEL:
        adjusted = []
    others = [*intervals.products, *stable, *passed, *adjusted]
    return list(dict.fromkeys([*findings.kept, *confirmed, *selected, *others]))


def published_rows(findings: Findings, intervals: Intervals) -> pd.DataFrame:
    """Every term of each column that is shown, with a row for any joint test of its terms."""
    inference, run = intervals.inference, intervals.inference._run
    ranks = {name: k for k, name in enumerate(_shown_columns(findings, intervals))}
    places = [k for k, column in enumerate(run.columns) if column in ranks]
    places.sort(key=lambda k: ranks[run.columns[k]])
    positions = run.positions[places]
    is_term = positions >= 0
    variables = [
        run.encoding.variables[j] if j >= 0 else Variable(run.columns[k])
        for k, j in zip(places, positions, strict=True)
    ]
    own, references = findings.model.encoding.variables, run.encoding.references
    model = dict(zip(own, findings.model.coef[0], strict=True))
    shapes = [term for term in run.encoding.terms if isinstance(term, Shape)]
    of_shapes = {each for term in shapes for each in [Variable(term.name), *term.variables]}
    is_shape = np.array([each in of_shapes for each in variables], bool)
    base_of = {column: Variable(column, level) for column, level in references.items()}
    bases = [base_of.get(each.column, Variable("")) for each in variables]
    pairs = list(zip(variables, bases, strict=True))

    names = [(each.column, each.level) for each in variables]
    frame = pd.DataFrame(names, inference.table.index[places], ["column", "level"])
    frame["reference"] = [inference.references.get(each.column) for each in variables]
    coefficients = [model.get(each, 0.0) - model.get(base, 0.0) for each, base in pairs]
    frame["shrunk_coefficient"] = np.where(is_term & ~is_shape, coefficients, np.nan)
    if findings.words.ratio:
        name = f"shrunk_{findings.words.ratio.replace(' ', '_')}"
        frame[name] = np.exp(frame.shrunk_coefficient.clip(upper=700))
    frame["shrunk_per_std"] = frame.shrunk_coefficient * run.scales[positions]
    # A shape's first row is its test as a whole, and has the spread of its effect.
    is_first = is_shape & ~frame.column.where(is_shape).duplicated()
    wholes = {effect.variable.column: effect for effect in findings.effects(0) if effect.is_shape}
    for name, whole in wholes.items():
        frame.loc[is_first & (frame.column == name), "shrunk_per_std"] = whole.per_deviation
    if findings.stability is not None:
        frequencies = dict(zip(own, findings.frequencies[0], strict=True))
        # Of two levels only one is in the model, and that may be the reference.
        found = [frequencies.get(each, frequencies.get(base, np.nan)) for each, base in pairs]
        frame["stability"] = np.where(is_term & ~is_shape, found, np.nan)
        for name, whole in wholes.items():
            frame.loc[is_first & (frame.column == name), "stability"] = whole.frequency
    frame = frame.join(with_ratios(inference.table.iloc[places], findings.words.ratio))
    levels = np.where(frame.column.isin(findings.kept), 1 - inference.level, inference.fdr)
    frame = frame.assign(
        # A column's gaps are tested apart from its slope, and only one of the two need pass.
        confirmed=frame.column.isin(findings.confirmed_groups) & (frame.q_value <= levels),
        position=positions,
        variable=pd.Series(variables, frame.index, object),
        scale=np.where(is_term, run.scales[positions], np.nan),
        in_model=np.array([bool(model.get(each)) for each in variables], bool) & is_term,
        is_shape=is_shape,
    )
    return frame[is_first | ~is_shape]  # the variables that a shape is tested by mean nothing alone


def published_listing(findings: Findings) -> Listing:
    """One table, whose first column is the class or target if there are several."""
    views = findings.by_response
    parts = list(map(_listing, views, findings.tests))
    if len(parts) == 1:
        return parts[0].without_empty_columns()
    rows = [
        [*view.responses, *row]
        for view, part in zip(views, parts, strict=True)
        for row in part.rows
    ]
    plots = [part.plot for part in parts if part.plot]
    marks = [mark for plot in plots for mark in plot.marks]
    return Listing(
        heading=table_heading(findings),
        header=[findings.words.response, *parts[0].header],
        rows=rows,
        names=2,
        plot=max(plots, key=lambda plot: len(plot.label))._replace(marks=marks),
        legend=_legend(views[0], findings.tests[0].inference.fdr, rows),
    ).without_empty_columns()


def _listing(findings: Findings, intervals: Intervals) -> Listing:
    whole, name = published_rows(findings, intervals), findings.words.ratio
    frame = _without_many_levels(whole, findings.kept)
    joint = frame.column[(frame.position < 0) & ~frame.is_shape]
    frame = frame.assign(has_joint_test=frame.column.isin(joint))
    rows = [_cells(findings, intervals, row) for row in frame.itertuples()]
    marks = [_mark(findings, intervals, row) for row in frame.itertuples()]
    estimates = [
        name or "estimate",
        "lower 95%",
        "upper 95%",
        per_deviation_name(findings),
        "p",
        "q",
    ]
    header = ["variable", *estimates, "in model", "rows", "stability", "note"]
    if findings.words.has_intercept and len(frame) == len(whole):
        intercept = _intercept(findings, intervals)
        cells = {"variable": INTERCEPT, "in model": signed(intercept)}
        if name and findings.only is None:  # the odds, rate or mean where every term is 0
            baseline = rounded(np.exp(min(intercept, 700.0)))
            cells = {"variable": f"({findings.words.baseline})", "in model": baseline}
        rows.append([cells.get(column, "") for column in header])
        marks.append(None)
    # The numbers are per unit, so the axis has to say why a dot is not where they would put it.
    label = "estimate and 95% interval"
    if any(row[header.index(per_deviation_name(findings))] for row in rows):
        label += " (measurements per std.\u00a0dev.)"
    heading = table_heading(findings)
    if hidden := len(whole) - len(frame):
        heading += f" ({hidden:,} more levels are in the JSON)"
    return Listing(
        heading=heading,
        header=header,
        rows=rows,
        plot=Plot(label, marks, axis="ratio" if name else "linear"),
        legend=_legend(findings, intervals.inference.fdr, rows),
    )


def _without_many_levels(frame: pd.DataFrame, kept: list[str]) -> pd.DataFrame:
    """Of a column with very many, only its joint test and those that the model has."""
    few = frame.groupby("column").position.transform("size") <= MOST_LEVELS + 1
    return frame[few | frame.column.isin(kept) | frame.in_model | (frame.position < 0)]


def _intercept(findings: Findings, intervals: Intervals) -> float:
    """The model's, with every column at its reference."""
    model = dict(zip(findings.model.encoding.variables, findings.model.coef[0], strict=True))
    references = intervals.inference._run.encoding.references.items()
    return findings.model.intercept[0] + sum(model.get(Variable(*each), 0.0) for each in references)


def _cells(findings: Findings, intervals: Intervals, row: Any) -> list[str]:
    is_joint = row.position < 0
    stability, notes = stability_cells(findings, row.column, getattr(row, "stability", None))
    tests = ["", ""]
    if np.isfinite(row.low) or row.p_value < 1:
        tests = [probability(row.p_value), probability(row.q_value)]
    if row.has_joint_test and not is_joint:  # what holds for the whole column stands in its row
        tests[1], notes = "", [note for note in notes if note != "kept"]
    else:
        notes += _status(findings, row)
    if row.is_shape:
        notes.append(shape_note(findings, row.column))
        if not _has_slope(intervals, row):
            return [row.column, *[""] * 4, *tests, "", "", stability, ", ".join(notes)]
    if is_joint:
        return [row.Index, *[""] * 4, *tests, "", "", "", ", ".join(notes)]
    if not np.isfinite(row.low):
        notes.append("no interval")
    elif row.low < 0 < row.high and row.p_value < 0.04:  # beyond any rounding of 0.05
        notes.append("interval too wide")
    label, *estimates, in_model = _figures(findings, row)
    size = decimal(intervals.level_sizes.get(row.variable, np.nan), 0)
    reference = intervals.inference._run.encoding.references.get(row.column)
    if reference is not None:
        label += f" vs {row.reference}"
        if size and (base := Variable(row.column, reference)) in intervals.level_sizes:
            size += f" vs {intervals.level_sizes[base]:,}"
    return [label, *estimates, *tests, in_model, size, stability, ", ".join(notes)]


def _status(findings: Findings, row: Any) -> list[str]:
    if row.confirmed:
        return ["confirmed"]
    if row.column in findings.kept:
        return []
    is_whole = row.position < 0 or row.is_shape
    if row.column in findings.model.groups if is_whole else row.shrunk_coefficient:
        return ["helps to predict"]
    is_paired = row.column in findings.selected and row.column not in findings.selected_groups
    return ["in a pair" if is_paired else "adjusted for"]


def _has_slope(intervals: Intervals, row: Any) -> bool:
    """Whether a shape's row is that of a straight line, which only leaves out wild values."""
    curves = intervals.inference._run.encoding.terms_of(Curve)
    return any(curve.name == row.column and curve.is_straight for curve in curves)


def _figures(findings: Findings, row: Any) -> list[str]:
    """The name, the estimate, its ends, that per standard deviation, and the model's figure."""
    has_interval, as_ratios = np.isfinite(row.low), findings.words.ratio is not None
    largest = np.nan_to_num(np.abs([row.low, row.high, row.shrunk_coefficient]), posinf=0).max()
    label, step = stepped(findings, row.variable, row.Index, largest, row.scale)

    def figure(value: float) -> str:
        reach = row.high - row.estimate if has_interval else 0.0
        return ratio(step * value, step * reach) if as_ratios else signed(step * value)

    estimates = ["", "", "", ""]
    if has_interval:
        estimates[:3] = map(figure, (row.estimate, row.low, row.high))
        if not findings.is_contrast(row.variable):
            estimates[3] = (ratio if as_ratios else signed)(row.estimate * row.scale)
    in_model = figure(row.shrunk_coefficient) if np.nan_to_num(row.shrunk_coefficient) else ""
    return [label, *estimates, in_model]


def _mark(findings: Findings, intervals: Intervals, row: Any) -> Mark | None:
    if not np.isfinite(row.low) or (row.is_shape and not _has_slope(intervals, row)):
        return None
    step = row.scale
    if findings.is_contrast(row.variable):
        _, step = findings.contrast(row.variable, "")
    # A column can be confirmed because of its other levels.
    sure = bool(row.confirmed and not (row.has_joint_test and row.low < 0 < row.high))
    return Mark(step * row.estimate, (step * row.low, step * row.high), sure)


def _legend(findings: Findings, fdr: float, rows: list[list[str]]) -> str:
    meanings = {
        "confirmed": (
            f"it is in the model and its q is at most {fdr:g}, so about {fdr:.0%} of such findings "
            "may be false"
        ),
        "adjusted for": "the estimates allow for it, and the model predicts without it",
        "interval too wide": "it all but decides the outcome, so trust its p and not its interval",
        "in a pair": "the model has it only together with another column",
    }
    step = " (or for a step that follows the name)" if findings.words.ratio else ""
    return (
        f"Each estimate is for one more unit{step}, with all other variables held still. A "
        "measurement is drawn per standard deviation, so that its units do not matter. “In model” "
        "is the figure that predictions use. A row with no estimate tests all of a column's terms "
        "together."
    ) + explained_notes(rows, NOTES | meanings)
