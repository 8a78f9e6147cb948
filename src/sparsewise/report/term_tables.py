"""The table of a model's terms: one for all its classes or targets."""

import numpy as np
import pandas as pd

from sparsewise._numbers import decimal, per, percent, ratio, ratio_step, signed
from sparsewise.report.findings import Effect, Findings
from sparsewise.report.listing import Listing, Mark, Plot
from sparsewise.terms.base import Variable

INTERCEPT = "(intercept)"
NOTES = {
    "for": "more of it makes the class or label more likely",
    "against": "more of it makes the class or label less likely",
    "confirmed": "it holds the false discovery rate, so it is seldom there by chance",
    "column confirmed": "its levels are confirmed together, which says nothing sure of this one",
    "helps to predict": "it is in the model, but the evidence that it matters is not enough",
    "kept": "you asked for it, and it is in every model",
    "stable": "it was selected from most random halves of the rows",
    "curve": "its effect is no straight line, and so has no single figure",
    "pair": "what two columns do together, beyond what each does alone",
}


def term_frame(findings: Findings) -> pd.DataFrame:
    words = findings.words
    pairs = [
        (response, effect)
        for k, response in enumerate(findings.responses)
        for effect in _listed_effects(findings, k)
    ]
    effects = [effect for _, effect in pairs]
    figures: dict[str, list[float | None]] = {
        "shrunk_coefficient": [None if e.is_shape else e.coefficient for e in effects]
    }
    if words.ratio:
        ratios = [None if e.is_shape else e.ratio for e in effects]
        figures[f"shrunk_{words.ratio.replace(' ', '_')}"] = ratios
    figures["shrunk_per_std"] = [effect.per_deviation for effect in effects]
    if findings.stability is not None:
        figures["stability"] = [effect.frequency for effect in effects]
    names = [(response, e.label, e.variable.column, e.variable.level) for response, e in pairs]
    frame = pd.DataFrame(names, columns=[words.response, "term", "column", "level"])
    frame = frame.assign(**{name: np.array(values, float) for name, values in figures.items()})
    if findings.tests:
        views = dict(zip(findings.responses, findings.by_response, strict=True))
        frame["confirmed"] = [e.variable.column in views[k].confirmed_groups for k, e in pairs]
    if len(findings.responses) > 1:
        return frame.set_index([words.response, "term"])
    return frame.drop(columns=words.response).set_index("term")


def figure_names(findings: Findings) -> dict[str, str]:
    """The headers of a term's figures, by the names that the slider's script knows them by."""
    names = {
        "coefficient": "coefficient",
        "ratio": findings.words.ratio,
        "deviation": per_deviation_name(findings),
        "rows": "rows",
    }
    return {key: name for key, name in names.items() if name}


def per_deviation_name(findings: Findings) -> str:
    return "ratio per std. dev." if findings.words.ratio else "per std. dev."


def term_listing(findings: Findings) -> Listing:
    several, figures = len(findings.responses) > 1, figure_names(findings)
    rows: list[list[str]] = []
    marks: list[Mark | None] = []
    for k, response in enumerate(findings.responses):
        lead = [response] if several else []
        for effect in _listed_effects(findings, k):
            rows.append([*lead, *_cells(findings, effect, _standing(findings, k, effect))])
            size = effect.per_deviation / findings.unit(k)
            marks.append(Mark(size) if effect.coefficient and not effect.is_shape else None)
        if findings.words.has_intercept:
            intercept = findings.model.intercept[k]
            cells = [signed(intercept), ratio(intercept) if findings.words.ratio else ""]
            rows.append([*lead, INTERCEPT, *cells, *[""] * len(figures)])
            marks.append(None)
    names = [findings.words.response, "variable"] if several else ["variable"]
    choice = findings.choice
    return Listing(
        heading=table_heading(findings),
        header=[*names, *figures.values(), "stability", "note"],
        rows=rows,
        names=len(names),
        plot=Plot("direction and size", marks),
        legend=figures_legend(findings, choice.reassigned or choice.relaxed or choice.pruned)
        + explained_notes(rows),
    ).without_empty_columns()


def _listed_effects(findings: Findings, k: int) -> list[Effect]:
    """Those in the model, and then any others that are stable."""
    others = [each for each in findings.stable(k) if not (each.coefficient or each.is_shape)]
    return findings.effects(k) + others


def _standing(findings: Findings, k: int, effect: Effect) -> list[str]:
    """Which way an entry of one of several lists points, and what its test says."""
    if len(findings.responses) == 1 or not effect.coefficient:
        return []
    notes, name = [], effect.variable.column
    if findings.words.response != "target" and not effect.is_shape:
        notes.append("for" if effect.coefficient > 0 else "against")
    if name in findings.by_response[k].confirmed_groups:
        levels = findings.model.encoding.columns.get(name) or []
        notes.append("column confirmed" if len(levels) > 2 else "confirmed")
    elif findings.tests and name not in findings.kept:
        notes.append("helps to predict")
    return notes


def _cells(findings: Findings, effect: Effect, standing: list[str]) -> list[str]:
    stability, notes = stability_cells(findings, effect.variable.column, effect.frequency)
    notes = standing + notes
    if not effect.coefficient:
        notes.append("not in the model")
    if effect.is_shape:
        blanks = [""] * len(figure_names(findings))
        notes.insert(0, shape_note(findings, effect.variable.column))
        return [effect.variable.column, *blanks, stability, ", ".join(notes)]
    scale = float(findings.scales[effect.position])
    label, step = stepped(findings, effect.variable, effect.label, effect.coefficient, scale)
    figures = [signed(step * effect.coefficient), signed(effect.per_deviation)]
    if findings.words.ratio:
        figures[1:] = map(ratio, (step * effect.coefficient, effect.per_deviation))
    size = decimal(findings.level_sizes.get(effect.variable, np.nan), 0)
    return [label, *figures, size, stability, ", ".join(notes)]


def shape_note(findings: Findings, group: str) -> str:
    return "curve" if group in findings.model.encoding.columns else "pair"


def stepped(
    findings: Findings, variable: Variable, label: str, logarithm: float, scale: float
) -> tuple[str, float]:
    """A row's name, and the rise that its figures are for."""
    if findings.is_contrast(variable):
        return findings.contrast(variable, label)
    step = ratio_step(logarithm, scale) if findings.words.ratio else 1.0
    return label + per(step), step


def stability_cells(
    findings: Findings, column: str, frequency: float | None
) -> tuple[str, list[str]]:
    """A term's stability and its notes. A kept column never competed, and so has no stability."""
    if column in findings.kept:
        return "", ["kept"]
    if frequency is None or findings.stability is None:
        return "", []
    return percent(frequency), ["stable"] if frequency >= findings.stability.threshold else []


def table_heading(findings: Findings) -> str:
    words = findings.words
    if len(findings.responses) > 1:
        return f"The variables of each {words.response}"
    return words.heading or f"Effects on {words.subject}"


def explained_notes(rows: list[list[str]], meanings: dict[str, str] = NOTES) -> str:
    """A sentence for each word in the last column."""
    used = {note for row in rows for note in row[-1].split(", ")}
    return "".join(
        f" {note.capitalize()}: {text}." for note, text in meanings.items() if note in used
    )


def figures_legend(findings: Findings, refitted: bool) -> str:
    words = findings.words
    step = " (or for a step that follows the name)" if words.ratio else ""
    sentences = [
        f"Coefficients are the change in {words.scale} for one more unit{step}, with the others "
        "held still."
    ]
    if refitted:
        sentences.append("They were fitted again after selection, with little shrinkage.")
    else:
        sentences.append("They are shrunk towards 0, and so understate the effects.")
    if words.ratio:
        sentences.append(f"The {words.ratio} is that change as a factor, with 1 for none.")
        if words.has_intercept:
            sentences.append(f"For the intercept it is the {words.baseline}, with all terms at 0.")
    sentences.append(
        "The bars show the change for one standard deviation, so that units do not matter."
    )
    if any(effect.variable.level is not None for effect in findings.all_effects):
        sentences.append("A level is set against those of its variable that are not listed.")
    return " ".join(sentences)
