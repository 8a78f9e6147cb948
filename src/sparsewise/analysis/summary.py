"""What the command found, as words and tables for a person, or as a record for JSON."""

from collections.abc import Callable
from textwrap import wrap
from typing import Any

from sparsewise._text import aligned
from sparsewise.analysis.findings import Findings, Term
from sparsewise.data.names import listed
from sparsewise.penalties.overlap import overlap

WIDTH = 96
LEAST_REPORTED_FREQUENCY = 0.1
MUCH_OVERLAP = 0.1

Tabulated = tuple[str, list[str], list[list[str]]]  # a heading, a header and rows


def as_record(findings: Findings) -> dict[str, Any]:
    equation = findings.equation
    return {
        "task": findings.task,
        "target": equation.targets if len(equation.targets) > 1 else equation.targets[0],
        "n_rows": findings.n_rows,
        **({"classes": equation.classes} if equation.classes else {}),
        "selected": _each(findings, lambda k: _columns(findings.terms(k))),
        "coefficients": _each(
            findings, lambda k: {str(t.variable): t.coefficient for t in findings.terms(k)}
        ),
        "intercept": _each(findings, lambda k: float(equation.intercept[k])),
        **findings.strengths,
        **({"overlap": overlap(equation.coef)} if len(equation.coef) > 1 else {}),
        "cv_score": findings.score,
        "cv_metric": findings.metric,
        "cv_score_kind": "tuning",
        "beats_null": findings.beats_null,
        **({} if findings.stability is None else {"stability": _stability_record(findings)}),
        "notes": findings.notes,
    }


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
    return lines + [f"Note: {note}" for note in findings.notes]


def headline(findings: Findings) -> str:
    equation = findings.equation
    return (
        f"{findings.method} of {', '.join(equation.targets)}, on {findings.n_rows} rows: "
        f"{len(equation.selected_)} of {len(equation.columns)} variables selected."
    )


def listings(findings: Findings) -> list[Tabulated]:
    header = ["variable", "coefficient", "per std. dev."]
    header += [] if findings.stability is None else ["stability"]
    tables = []
    for k, intercept in enumerate(findings.equation.intercept):
        terms = findings.terms(k)
        if findings.stability is not None:
            stable = findings.by_frequency(k, findings.stability.threshold)
            terms += [term for term in stable if not term.coefficient]
        last = ["(intercept)", f"{intercept:+.4g}", "", ""][: len(header)]
        tables.append((_heading(findings, k), header, [*map(_row, terms), last]))
    return tables


def _row(term: Term) -> list[str]:
    row = [str(term.variable), f"{term.coefficient:+.4g}", f"{term.per_deviation:+.3g}"]
    return row if term.frequency is None else [*row, f"{term.frequency:.0%}"]


def _heading(findings: Findings, k: int) -> str:
    equation, sizes = findings.equation, findings.class_sizes
    if equation.classes is None:
        return f"Target {equation.targets[k]}" if len(equation.targets) > 1 else ""
    labels = [f"{label} ({size} rows)" for label, size in zip(equation.classes, sizes, strict=True)]
    if len(labels) == 2:
        return (
            f"{'Log odds of' if equation.logistic else 'Score for'} {labels[1]} against {labels[0]}"
        )
    return f"Class {labels[k]}"


def explanation(findings: Findings) -> list[str]:
    """The verdict and how far to trust it, a paragraph each."""
    strengths = ", ".join(f"{name} = {value:.3g}" for name, value in findings.strengths.items())
    paragraphs = [_score(findings)]
    if not findings.beats_null:
        paragraphs.insert(0, _null_verdict(findings))
    else:
        if len(coef := findings.equation.coef) > 1:
            cure = " For shorter lists, give --max-overlap or --disjoint."
            shared = overlap(coef)
            crowded = shared > MUCH_OVERLAP and "exclusive" in findings.strengths
            paragraphs.append(
                f"Overlap between the lists: {shared:.3f} (0 is none).{cure * crowded}"
            )
        paragraphs += [
            f"{strengths}: the smallest model within one standard error of the best, "
            f"in {findings.folds} folds.",
            "Coefficients are shrunk towards 0, and a variable may stand in for others that it is "
            "correlated with.",
        ]
    return paragraphs + ([] if findings.stability is None else [_stability(findings)])


def _null_verdict(findings: Findings) -> str:
    content = f"only {listed(findings.kept)}" if findings.kept else "no variables"
    verdict = f"Nothing beats the null model, which has {content}."
    if findings.chance is None:
        return verdict
    return (
        f"{verdict} Cross-validation leaned towards some, but a shuffled target matches the "
        f"columns as well in {findings.chance:.0%} of tries."
    )


def _score(findings: Findings) -> str:
    if findings.metric == "accuracy":
        baseline = f"always guessing the largest class: {findings.null_score:.3f}"
        score = f"accuracy: {findings.score:.3f} ({baseline})"
    elif findings.metric == "r2":
        mean = ", averaged over the targets" * (len(findings.equation.targets) > 1)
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
