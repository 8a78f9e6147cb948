"""What an analysis found, as words and tables for a person, or as a record for JSON."""

from collections.abc import Callable
from textwrap import wrap
from typing import Any

import numpy as np
import pandas as pd

from sparsewise._text import aligned
from sparsewise.analysis.findings import Findings, Term
from sparsewise.data.names import listed
from sparsewise.losses.catalogue import Poisson
from sparsewise.penalties.overlap import overlap
from sparsewise.report.listing import Listing

WIDTH = 96
LEAST_REPORTED_FREQUENCY = 0.1
MUCH_OVERLAP = 0.1


def as_record(findings: Findings) -> dict[str, Any]:
    model = findings.model
    return {
        "task": findings.task,
        "target": model.targets if len(model.targets) > 1 else model.targets[0],
        "n_rows": findings.n_rows,
        **({"classes": model.classes} if model.classes else {}),
        "selected": _each(findings, lambda k: _columns(findings.terms(k))),
        "coefficients": _each(
            findings, lambda k: {str(t.variable): t.coefficient for t in findings.terms(k)}
        ),
        **_family_record(findings),
        "intercept": _each(findings, lambda k: float(model.intercept[k])),
        **findings.choice.strengths,
        **({"overlap": overlap(model.coef)} if len(model.coef) > 1 else {}),
        "cv_score": findings.score,
        "cv_metric": findings.metric,
        "cv_score_kind": "tuning",
        "beats_null": findings.beats_null,
        **({} if findings.stability is None else {"stability": _stability_record(findings)}),
        "warnings": [caution._asdict() for caution in findings.warnings],
        "notes": findings.notes,
    }


def _family_record(findings: Findings) -> dict[str, Any]:
    if findings.ratio_name is None:
        return {}
    ratios = {str(term.variable): term.ratio for term in findings.terms(0)}
    if (events := findings.events) is None:
        return {"rate_ratios": ratios, "dispersion": findings.dispersion}
    event = {"column": events.columns["event"], "values": events.values}
    return {"hazard_ratios": ratios, "event": event, "n_events": events.n_events}


def _each(findings: Findings, extract: Callable[[int], Any]) -> Any:
    values = {label: extract(k) for k, label in enumerate(findings.responses)}
    return values if len(values) > 1 else extract(0)


def _columns(terms: list[Term]) -> list[str]:
    return list(dict.fromkeys(term.variable.column for term in terms))


def _stability_record(findings: Findings) -> dict[str, Any]:
    selector = findings.stability

    def frequencies(k: int) -> dict[str, float | None]:
        terms = [*findings.by_frequency(k, LEAST_REPORTED_FREQUENCY), *findings.terms(k)]
        return {str(term.variable): term.frequency for term in terms}

    return {
        "selected": _each(
            findings, lambda k: _columns(findings.by_frequency(k, selector.threshold))
        ),
        "frequencies": _each(findings, frequencies),
        "threshold": selector.threshold,
        "false_selections": selector.false_selections_,
    }


def as_text(findings: Findings) -> list[str]:
    lines = [headline(findings)]
    for heading, header, rows in listings(findings):
        lines += ["", *filter(None, [heading]), *aligned([header, *rows])]
    lines.append("")
    for paragraph in explanation(findings):
        lines += wrap(paragraph, WIDTH, break_on_hyphens=False)
    return lines + labelled_notes(findings)


def labelled_notes(findings: Findings) -> list[str]:
    warned = {caution.message for caution in findings.warnings}
    return [f"{'Warning' if note in warned else 'Note'}: {note}" for note in findings.notes]


def as_frame(findings: Findings) -> pd.DataFrame:
    """A row for each term of the listings."""
    several, kind = len(findings.responses) > 1, "class" if findings.model.classes else "target"
    columns = [kind, "term", "column", "level", "shrunk_coefficient", "shrunk_per_std", "stability"]
    rows = [
        (label, str(term.variable), *term.variable, *term[1:])
        for k, label in enumerate(findings.responses)
        for term in _listed_terms(findings, k)
    ]
    frame = pd.DataFrame(rows, columns=columns).astype(dict.fromkeys(columns[4:], float))
    if findings.ratio_name:
        ratios = [term.ratio for term in _listed_terms(findings, 0)]
        frame.insert(5, f"shrunk_{findings.ratio_name.replace(' ', '_')}", np.array(ratios))
    unused = [kind] * (not several) + ["stability"] * (findings.stability is None)
    return frame.drop(columns=unused).set_index([kind, "term"] if several else "term")


def headline(findings: Findings) -> str:
    model, events = findings.model, findings.events
    per = f" per {model.inputs['exposure']}" if "exposure" in model.inputs else ""
    rows = f"{findings.n_rows} rows" + (f" with {events.n_events} events" if events else "")
    return (
        f"{findings.method} of {', '.join(model.targets)}{per}, on {rows}: "
        f"{len(model.selected_)} of {len(model.encoding.columns)} variables selected."
    )


def listings(findings: Findings) -> list[Listing]:
    header = ["variable", "coefficient", *filter(None, [findings.ratio_name]), "per std. dev."]
    header += [] if findings.stability is None else ["stability"]
    tables = []
    for k, intercept in enumerate(findings.model.intercept):
        rows = [_row(term, findings.model.log_link) for term in _listed_terms(findings, k)]
        if findings.events is None:
            rows.append(["(intercept)", f"{intercept:+.4g}", "", "", ""][: len(header)])
        tables.append(Listing(_heading(findings, k), header, rows))
    return tables


def _listed_terms(findings: Findings, k: int) -> list[Term]:
    """Those in the model, and then any others that are stable."""
    if findings.stability is None:
        return findings.terms(k)
    stable = findings.by_frequency(k, findings.stability.threshold)
    return findings.terms(k) + [term for term in stable if not term.coefficient]


def _row(term: Term, with_ratio: bool) -> list[str]:
    ratio = [f"{term.ratio:#.4g}".rstrip(".")] * with_ratio
    row = [str(term.variable), f"{term.coefficient:+.4g}", *ratio, f"{term.per_deviation:+.3g}"]
    return row if term.frequency is None else [*row, f"{term.frequency:.0%}"]


def _heading(findings: Findings, k: int) -> str:
    model, sizes = findings.model, findings.class_sizes
    if model.classes is None:
        return f"Target {model.targets[k]}" if len(model.targets) > 1 else ""
    labels = [f"{label} ({size} rows)" for label, size in zip(model.classes, sizes, strict=True)]
    if len(labels) == 2:
        return f"{'Log odds of' if model.logistic else 'Score for'} {labels[1]} against {labels[0]}"
    return f"Class {labels[k]}"


def explanation(findings: Findings) -> list[str]:
    """The verdict and how far to trust it, a paragraph each."""
    strengths = ", ".join(
        f"{name} = {value:.3g}" for name, value in findings.choice.strengths.items()
    )
    paragraphs = [_score(findings)]
    if findings.dispersion is not None:
        poisson = findings.loss == Poisson()
        meaning = ", where Poisson counts have 1" if poisson else ", the variance over mean^power"
        paragraphs.append(f"Dispersion: {findings.dispersion:.3g}{meaning}.")
    if not findings.beats_null:
        paragraphs.insert(0, _null_verdict(findings))
    else:
        if len(coef := findings.model.coef) > 1:
            cure = " For shorter lists, give --max-overlap or --disjoint."
            shared = overlap(coef)
            crowded = shared > MUCH_OVERLAP and "exclusive" in findings.choice.strengths
            paragraphs.append(
                f"Overlap between the lists: {shared:.3f} (0 is none).{cure * crowded}"
            )
        paragraphs += [
            f"{strengths}: the smallest model within one standard error of the best, "
            f"in {findings.folds} folds.",
            f"Coefficients are shrunk towards 0{' and ratios towards 1' * findings.model.log_link},"
            " and a variable may stand in for others that it is correlated with.",
        ]
    return paragraphs + ([] if findings.stability is None else [_stability(findings)])


def _null_verdict(findings: Findings) -> str:
    content = f"only {listed(findings.kept)}" if findings.kept else "no variables"
    verdict = f"Nothing beats the null model, which has {content}."
    if findings.choice.p_value is None:
        return verdict
    return (
        f"{verdict} Cross-validation leaned towards some, but a shuffled target matches the "
        f"columns as well in {findings.choice.p_value:.0%} of tries."
    )


def _score(findings: Findings) -> str:
    if findings.metric == "accuracy":
        baseline = f"always guessing the largest class: {findings.null_prediction.max():.3f}"
        score = f"accuracy: {findings.score:.3f} ({baseline})"
    elif findings.metric == "concordance":
        score = f"concordance: {findings.score:.3f} (guessing: 0.5)"
    elif findings.metric == "r2":
        mean = ", averaged over the targets" * (len(findings.model.targets) > 1)
        score = f"R^2{mean}: {findings.score:z.3f}"
    else:
        score = f"share of the {findings.metric.replace('_', ' ')}: {findings.score:z.3f}"
    return (
        f"Cross-validated {score}. This is the tuning score: it also chose the model, so it is "
        "optimistic for new data."
    )


def _stability(findings: Findings) -> str:
    selector = findings.stability
    bound, stable = selector.false_selections_, selector.support_.sum()
    verdict = f"The expected number of false selections among those is at most {bound:.2g}."
    if bound >= stable:
        verdict = f"The bound on false selections, {bound:.2g}, is too loose to say anything here."
    if not stable:
        verdict = "So no single variable can be relied on."
    return (
        f"Stability is the share of {selector.n_subsamples} random halves of the rows that select "
        f"a variable. Stable, at {selector.threshold:.0%} or more: {stable}. {verdict}"
    )
