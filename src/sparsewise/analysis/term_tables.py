"""The table of a model's terms: one for all its classes or targets."""

import numpy as np
import pandas as pd

from sparsewise.analysis.findings import Findings, Term
from sparsewise.report.listing import Listing, Mark, Plot
from sparsewise.report.numbers import decimal, per, percent, ratio, ratio_step, signed
from sparsewise.terms.base import Variable

INTERCEPT = "(intercept)"
NOTES = {
    "kept": "you asked for it, and it is in every model",
    "stable": "it was selected from most random halves of the rows",
}


def term_frame(findings: Findings) -> pd.DataFrame:
    several, kind = len(findings.responses) > 1, findings.response_kind
    columns = [kind, "term", "column", "level", "shrunk_coefficient", "shrunk_per_std", "stability"]
    rows = [
        (label, str(term.variable), *term.variable[:2], *term[1:])
        for k, label in enumerate(findings.responses)
        for term in _listed_terms(findings, k)
    ]
    frame = pd.DataFrame(rows, columns=columns).astype(dict.fromkeys(columns[4:], float))
    if findings.ratio_name:
        ratios = [term.ratio for term in _listed_terms(findings, 0)]
        frame.insert(5, f"shrunk_{findings.ratio_name.replace(' ', '_')}", np.array(ratios))
    unused = [kind] * (not several) + ["stability"] * (findings.stability is None)
    return frame.drop(columns=unused).set_index([kind, "term"] if several else "term")


def figure_names(findings: Findings) -> dict[str, str]:
    """The headers of a term's figures, by the names that the slider's script knows them by."""
    two_classes = findings.model.logistic and len(findings.responses) == 1
    name = "odds ratio" if two_classes else findings.ratio_name
    names = {"coefficient": "coefficient", "ratio": name, "deviation": "per std. dev."}
    return {key: name for key, name in names.items() if name} | {"rows": "rows"}


def term_listing(findings: Findings) -> Listing:
    names = [findings.response_kind] * (len(findings.responses) > 1) + ["variable"]
    figures = figure_names(findings)
    rows, marks = [], list[Mark | None]()
    for k, label in enumerate(findings.responses):
        lead = [label] * (len(names) > 1)
        for term in _listed_terms(findings, k):
            rows.append([*lead, *_cells(findings, term, "ratio" in figures)])
            marks.append(Mark(term.per_deviation / findings.unit(k)) if term.coefficient else None)
        if findings.model.baseline is None:
            blanks = [""] * (len(figures) + 1)
            rows.append([*lead, INTERCEPT, signed(findings.model.intercept[k]), *blanks])
            marks.append(None)
    header = [*names, *figures.values(), "stability", "note"]
    plot = Plot("direction and size", marks)
    legend = figures_legend(findings) + explained_notes(rows)
    listing = Listing(table_heading(findings), header, rows, len(names), plot, legend)
    return listing.without_empty_columns()


def _listed_terms(findings: Findings, k: int) -> list[Term]:
    """Those in the model, and then any others that are stable."""
    return findings.terms(k) + [term for term in findings.stable(k) if not term.coefficient]


def _cells(findings: Findings, term: Term, with_ratio: bool) -> list[str]:
    size = findings.level_sizes.get(term.variable, np.nan)
    stability, notes = stability_cells(findings, term.variable.column, term.frequency)
    scale = term.per_deviation / (term.coefficient or 1.0)
    step = step_of(findings, term.variable, term.coefficient, scale) if with_ratio else 1.0
    return [
        str(term.variable) + per(step),
        signed(step * term.coefficient),
        *[ratio(step * term.coefficient)] * with_ratio,
        signed(term.per_deviation),
        decimal(size, 0),
        stability,
        ", ".join(notes + ["not in the model"] * (not term.coefficient)),
    ]


def step_of(findings: Findings, variable: Variable, logarithm: float, scale: float) -> float:
    """The rise that a row's ratios are for. A level can only be had or not."""
    is_level = variable.level is not None or variable in findings.level_sizes
    return 1.0 if is_level else ratio_step(logarithm, scale)


def stability_cells(
    findings: Findings, column: str, frequency: float | None
) -> tuple[str, list[str]]:
    """A term's stability and its notes. A kept column never competed, and so has no stability."""
    if column in findings.kept:
        return "", ["kept"]
    if frequency is None:
        return "", []
    return percent(frequency), ["stable"] * bool(frequency >= findings.stability.threshold)


def table_heading(findings: Findings) -> str:
    model, sizes = findings.model, findings.class_sizes
    if len(findings.responses) > 1:
        return f"The variables of each {findings.response_kind}"
    if model.classes is None:
        return f"Effects on {'the risk of the event' if model.baseline else model.targets[0]}"
    no, yes = (f"{label} ({size:,} rows)" for label, size in zip(model.classes, sizes, strict=True))
    scale = "odds of" if model.logistic else "score for"
    return f"Effects on the {scale} {model.targets[0]} = {yes} against {no}"


def explained_notes(rows: list[list[str]], meanings: dict[str, str] = NOTES) -> str:
    """A sentence for each word in the last column."""
    used = {note for row in rows for note in row[-1].split(", ")}
    return "".join(
        f" {note.capitalize()}: {text}." for note, text in meanings.items() if note in used
    )


def figures_legend(findings: Findings) -> str:
    ratio_name = figure_names(findings).get("ratio")
    if findings.model.classes:
        scale = "the log odds" if ratio_name else "the class’s score"
    else:
        scale = "the logarithm of the prediction" if ratio_name else "the prediction"
        scale = "the log hazard" if findings.model.baseline else scale
    text = f"Coefficients are the change in {scale} for one more unit"
    text += " (or for a step that follows the name)" * bool(ratio_name)
    text += ", with the others held still. "
    if findings.choice.reassigned:
        text += "They were fitted again after selection, with little shrinkage."
    else:
        text += "They are shrunk towards 0, and so understate the effects."
    text += f" The {ratio_name} is that change as a factor, with 1 for none." * bool(ratio_name)
    text += " The bars show the change for one standard deviation, so that units do not matter."
    if any(term.variable.level is not None for term in findings.all_terms):
        text += " A level is set against those of its variable that are not listed."
    return text
