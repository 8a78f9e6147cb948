"""What an analysis found, in words and tables. `panel_summary` has the same names for a panel."""

from textwrap import wrap

import pandas as pd

from sparsewise.analysis.findings import Findings
from sparsewise.analysis.methods import methods
from sparsewise.analysis.published import published_frame, published_listing
from sparsewise.analysis.record import as_record
from sparsewise.analysis.score_tables import key_score, score_listing
from sparsewise.analysis.sentences import finding, in_a_row, p_value
from sparsewise.analysis.term_tables import INTERCEPT, term_frame, term_listing
from sparsewise.data.names import listed
from sparsewise.inference.result import Inference
from sparsewise.losses.catalogue import Poisson
from sparsewise.penalties.overlap import overlap
from sparsewise.report.listing import Listing
from sparsewise.report.numbers import brief

__all__ = ["as_frame", "as_lines", "as_record", "caveats", "finding", "headline", "key_score"]
__all__ += ["listings", "methods", "title"]

WIDTH = 96
MUCH_OVERLAP = 0.1
MOST_NAMED = 20


def as_lines(
    warnings: list[str],
    answer: list[str],
    tables: list[Listing],
    paragraphs: list[str],
    notes: list[str],
) -> list[str]:
    """For the terminal."""
    lines = []
    for warning in warnings:
        lines += [*_wrapped([f"Warning: {warning}"]), ""]
    lines += _wrapped(answer)
    for table in tables:
        lines += ["", *table.as_lines()]
    return [*lines, "", *_wrapped(paragraphs), *(f"Note: {note}" for note in notes)]


def _wrapped(paragraphs: list[str]) -> list[str]:
    return [line for text in paragraphs for line in wrap(text, WIDTH, break_on_hyphens=False)]


def as_frame(findings: Findings) -> pd.DataFrame:
    inference = findings.inference
    return term_frame(findings) if inference is None else published_frame(findings, inference)


def title(findings: Findings) -> str:
    model = findings.model
    outcome = "the time to the event" if model.baseline else in_a_row(model.targets)
    return f"What predicts {outcome}?"


def headline(findings: Findings) -> str:
    model, events = findings.model, findings.n_events
    per = f" per {model.inputs['exposure']}" if "exposure" in model.inputs else ""
    rows = f"{findings.n_rows:,} rows" + (f" with {events:,} events" if events else "")
    rows += f", in strata of {model.inputs['strata']}" if "strata" in model.inputs else ""
    logged = "the logarithm of " * (findings.ratio_name == "ratio")
    count, terms = len(model.selected_), len(findings.all_terms)
    ending = f", as {terms:,} terms" * (terms > count)
    if findings.inference is not None:  # whose table has terms of its own
        ending = f", and {len(findings.inference.selected):,} significant"
    return (
        f"{findings.method} of {logged}{', '.join(model.targets)}{per}, on {rows}: "
        f"{count:,} of {len(model.encoding.columns):,} variables selected{ending}."
    )


def listings(findings: Findings) -> list[Listing]:
    inference = findings.inference
    table = term_listing(findings) if inference is None else published_listing(findings, inference)
    tables = [table] if any(row[table.names - 1] != INTERCEPT for row in table.rows) else []
    if (held_out := findings.held_out) is None:
        return tables
    repeats = len(held_out.predicted.values)
    heading = f"Held-out scores, by {held_out.folds}-fold cross-validation of the whole analysis"
    heading += f", run {repeats} times" * (repeats > 1)
    return [*tables, score_listing(held_out.scores, heading)]


def caveats(findings: Findings) -> list[str]:
    """How far to trust it, a paragraph each."""
    paragraphs = [
        _evidence(findings),
        _tuning_score(findings),
        _shrinkage(findings),
        _kept(findings),
        findings.inference and _intervals(findings.inference),
        findings.stability and _stability(findings),
        _dispersion(findings),
        _class_sizes(findings),
        _overlap(findings),
    ]
    return [paragraph for paragraph in paragraphs if paragraph]


def _evidence(findings: Findings) -> str:
    if not findings.beats_null:
        leaning = "Cross-validation leaned towards some variables, but a shuffled target often "
        nothing = "nothing else" if findings.kept else "nothing"
        more = f"This does not show that {nothing} matters: more rows could reveal a weak effect."
        return f"{leaning}does as well. " * findings.choice.overruled + more
    alpha = f"penalty alpha = {brief(findings.choice.result('alpha'))}"
    other = "other " * bool(findings.kept)
    test = f"The test that no {other}variable matters gives {p_value(findings)}."
    if findings.choice.overruled:
        return (
            f"{test} But the evidence for these variables is weak: in {findings.folds} folds they "
            f"predict no more than a standard error better than none ({alpha})."
        )
    rule = "the smallest within one standard error of the best"
    rule = rule if findings.rule == "1se" else "the one that predicts best"
    return f"{test} The model is {rule}, in {findings.folds} folds ({alpha})."


def _tuning_score(findings: Findings) -> str:
    """Beside the held-out scores it would only be a second figure for the same thing."""
    if findings.held_out is not None:
        return ""
    value, name, context = key_score(findings)
    mean = ", averaged over the targets" * (len(findings.model.targets) > 1)
    return f"The tuning score is {value} {name}{mean}. {context}"


def _shrinkage(findings: Findings) -> str:
    stand_in = "variable may stand in for others that it is correlated with."
    if findings.inference is not None:
        return f"A {stand_in}" * findings.beats_null
    if findings.choice.reassigned:
        return (
            "Each selected variable was then given to the class with the best evidence for it, and "
            f"the coefficients were fitted again, so they may overstate the effects. A {stand_in}"
        )
    ratios = " and ratios towards 1" * findings.model.log_link
    return f"Coefficients are shrunk towards 0{ratios}, and a {stand_in}" * findings.beats_null


def _kept(findings: Findings) -> str:
    if not findings.kept:
        return ""
    test = "see its interval" if findings.inference else "--intervals tests it"
    single = len(findings.responses) == 1
    return (
        f"You asked to keep {listed(findings.kept)}. A kept variable is always selected, which is "
        f"no evidence that it matters{f': {test}' * single}."
    )


def _intervals(inference: Inference) -> str:
    kept = ", or for a kept variable p <= 0.05" if inference._run.kept else ""
    return (
        f"Significant means within a false discovery rate of {inference.fdr:g}"
        f"{kept}. Estimates and intervals "
        "are free of shrinkage, and each allows for the other variables."
        + " A variable's levels share one test."
        * bool(inference.references)
    )


def _stability(findings: Findings) -> str:
    selector, labels = findings.stability, findings.responses
    lists = [[str(term.variable) for term in findings.stable(k)] for k in range(len(labels))]
    opening = (
        f"Stability is the share of {selector.n_subsamples} random halves of the rows that select "
        "a term."
    )
    if not any(lists):
        return f"{opening} None reaches {selector.threshold:.0%}, so none can be relied on alone."
    named = "; ".join(
        f"for {findings.response_kind} {label}, " * (len(labels) > 1) + _some(names)
        for label, names in zip(labels, lists, strict=True)
        if names
    )
    bound = selector.false_selections_
    verdict = f"On average at most {brief(bound, 2)} of those would be there by chance."
    if bound >= sum(map(len, lists)):
        verdict = "With so large a share selected, there is no telling how many are by chance."
    return f"{opening} Stable, at {selector.threshold:.0%} or more: {named}. {verdict}"


def _some(names: list[str]) -> str:
    rest = len(names) - MOST_NAMED
    return in_a_row(names[:MOST_NAMED] + [f"{rest:,} more in the table"] * (rest > 0))


def _dispersion(findings: Findings) -> str:
    if findings.dispersion is None:
        return ""
    meaning = "where Poisson counts have 1"
    if findings.loss != Poisson():
        meaning = f"which is the variance divided by the mean to the power {findings.model.power:g}"
    return f"Dispersion: {brief(findings.dispersion)}, {meaning}."


def _class_sizes(findings: Findings) -> str:
    """Two stand in the table's heading."""
    if len(findings.class_sizes) <= 2:
        return ""
    sizes = zip(findings.responses, findings.class_sizes, strict=True)
    return f"Rows in each class: {', '.join(f'{label} ({size:,})' for label, size in sizes)}."


def _overlap(findings: Findings) -> str:
    if len(coef := findings.model.coef) == 1 or not findings.beats_null:
        return ""
    if not (shared := overlap(coef)):
        return f"No variable serves more than one {findings.response_kind}."
    crowded = shared > MUCH_OVERLAP and "exclusive" in findings.choice.strengths
    cure = " For shorter lists, give --max-overlap or --disjoint." * crowded
    share = brief(100 * shared, 2)
    return f"Overlap: two lists share {share}% of their variables on average.{cure}"
