"""The findings as a page."""

from sparsewise.analysis.findings import Findings, Term
from sparsewise.analysis.summary import explanation, headline, listings, other_notes
from sparsewise.data.names import listed
from sparsewise.path.result import Path
from sparsewise.plot.frequencies import Stability
from sparsewise.plot.held_out import Predictions
from sparsewise.plot.inputs import Weights
from sparsewise.plot.survival import Curve
from sparsewise.plot.tuning import Tuning
from sparsewise.report.page import Fit, render

MOST_IN_WORDS, MOST_RESPONSES_IN_WORDS = 3, 8


def as_page(findings: Findings, lasso_paths: list[Path], curves: list[Curve]) -> str:
    """`lasso_paths` serve the slider if the model has no path of its own."""
    if findings.beats_null:
        answer, caveats = _answer(findings), explanation(findings)
    else:
        answer, caveats = explanation(findings), []
    if findings.kept:
        caveats.append(
            f"You asked to keep {listed(findings.kept)}. A kept column is always selected, "
            "which is no evidence that it matters."
        )
    return render(
        title=f"What explains {', '.join(findings.model.targets)}",
        warnings=[caution.message for caution in findings.warnings],
        findings=[headline(findings), *answer],
        caveats=caveats,
        listings=[
            listing._replace(heading=listing.heading or "The model")
            for listing in listings(findings)
        ],
        notes=other_notes(findings),
        fit=_as_fit(findings, lasso_paths)._replace(curves=curves),
    )


def _as_fit(findings: Findings, lasso_paths: list[Path]) -> Fit:
    choice, names, stability = findings.choice, list(map(str, findings.variables)), None
    if (selector := findings.stability) is not None:
        frequencies = Weights(findings.frequencies, findings.responses, names)
        stability = Stability(frequencies, selector.threshold, selector.false_selections_)
    return Fit(
        coef=choice.coef,
        responses=findings.responses,
        names=names,
        scales=findings.scales,
        for_classes=findings.task == "classification",
        tuning=Tuning(choice.results, choice.index, max_overlap=findings.max_overlap),
        paths=choice.paths or lasso_paths,
        own_paths=bool(choice.paths),
        units=findings.units,
        stability=stability,
        for_survival=findings.task == "survival",
        intervals=findings.inference._intervals() if findings.inference else None,
        held_out=_held_out(findings),
    )


def _held_out(findings: Findings) -> Predictions | None:
    """For one target of numbers, or two classes."""
    if findings.held_out is None or findings.task == "survival" or len(findings.responses) > 1:
        return None
    if not (rows := findings.held_out.predicted).values.size:  # after pickling
        return None
    given = rows.truth[:, 0], rows.values[0, :, -1], rows.weights
    return Predictions(findings.responses[0], *given, findings.model.logistic)


def _answer(findings: Findings) -> list[str]:
    count = len(findings.responses)
    answer = [_in_words(findings, k) for k in range(min(count, MOST_RESPONSES_IN_WORDS))]
    if count > len(answer):
        answer.append(f"The tables below cover all {count}.")
    return answer


def _in_words(findings: Findings, response: int) -> str:
    label, terms = findings.responses[response], findings.terms(response)
    if not terms:
        return f"No variable is selected for {label}."
    *others, last = map(_direction, terms[:MOST_IN_WORDS])
    subject = {
        "regression": f"Higher {label}",
        "classification": f"The class {label}",
        "survival": "A higher hazard, and so an earlier event,",
    }[findings.task]
    if not others:
        return f"{subject} goes with {last}."
    rest = len(terms) - len(others) - 1
    weaker = f" {rest:,} more {'is' if rest == 1 else 'are'} weaker." * (rest > 0)
    return f"{subject} goes with {', '.join(others)} and {last}, in order of strength.{weaker}"


def _direction(term: Term) -> str:
    variable, rising = term.variable, term.coefficient > 0
    if variable.level is None:
        return f"{'higher' if rising else 'lower'} {variable}"
    return f"{variable.column} {'being' if rising else 'not being'} {variable.level or 'missing'}"
