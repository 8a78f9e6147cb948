"""The one analysis: select, check, test and score, whatever the source and the outcome."""

import warnings
from dataclasses import replace

from sparsewise.analysis.checks import cautions_of, no_signal
from sparsewise.analysis.held_out import wild_predictions
from sparsewise.analysis.intervals import checked_references, why_untested
from sparsewise.analysis.source import Selection, Source
from sparsewise.data.names import counted
from sparsewise.estimators.stability import StabilitySelector
from sparsewise.outcomes.base import Caution
from sparsewise.report.findings import Findings, Intervals, Provenance
from sparsewise.report.risk_curves import risk_curves
from sparsewise.terms.encoding import Encoded

MOST_COUNTED = 8


def examine(source: Source, provenance: Provenance) -> Findings:
    with warnings.catch_warnings():
        # The outcome's checks say this in the command's own terms.
        warnings.filterwarnings("ignore", "The unpenalized (variables|columns)")
        return _examine(source, provenance)


def _examine(source: Source, provenance: Provenance) -> Findings:
    options, notes = source.options, source.notes
    references = checked_references(source.table, options.reference)
    selection = source.select()
    fit, outcome = selection.fit, selection.model.outcome
    notes += filling_note(selection.gaps, source.fill)
    cautions = [*source.cautions, *cautions_of(selection, source.n_rows, notes)]
    tests, untested = _tests(source, selection, references)
    for label, intervals in zip(outcome.responses, tests, strict=False):
        if len(tests) == 1:
            _pass_on(intervals, "", cautions, notes)
        elif options.intervals:  # or else the estimates that these are about are not shown
            _pass_on(intervals, f"For {label!r}: ", cautions, notes)
    stability = _stability(selection) if options.stability else None
    held_out = source.default_held_out(selection)
    cautions += wild_predictions(source.table, outcome, held_out)
    findings = Findings(
        provenance=provenance,
        options=options,
        roles=source.table.roles,
        model=selection.model,
        words=outcome.words(fit),
        n_rows=source.n_rows,
        sizes=fit.sizes,
        scales=selection.scales,
        level_sizes=selection.level_sizes,
        percentiles=selection.percentiles,
        codes={**selection.codes, **_two_values(source, selection, tests)},
        gaps=selection.gaps,
        fill=source.fill,
        warnings=sorted(cautions + no_signal(selection, held_out), key=lambda each: not each.done),
        notes=notes,
        tuning=selection.tuning,
        panel=selection.panel,
        tests=tests,
        untested=untested,
        stability=stability,
        held_out=held_out,
    )
    return replace(findings, risk_curves=risk_curves(source.table, findings))


def _two_values(
    source: Source, selection: Selection, tests: list[Intervals]
) -> dict[str, tuple[float, float]]:
    """Of each column of numbers that counts as a level."""
    sizes = [selection.level_sizes, *(each.level_sizes for each in tests)]
    names = {variable.column for own in sizes for variable in own if variable.is_column}
    columns = {name: source.table.column(name) for name in names}
    return {name: (float(x.min()), float(x.max())) for name, x in columns.items()}


def _pass_on(intervals: Intervals, opening: str, cautions: list[Caution], notes: list[str]) -> None:
    """Add what the tests have to say. What has had a warning already becomes a note."""
    given = [(caution.kind, caution.columns) for caution in cautions]
    own = [each for each in intervals.inference._run.cautions if each[:2] not in given]
    cautions += [Caution(kind, columns, opening + message) for kind, columns, message in own]
    warned = {message for *_, message in own}
    notes += [opening + note for note in intervals.inference.notes if note not in warned]


def _tests(
    source: Source, selection: Selection, references: dict[str, str]
) -> tuple[list[Intervals], str]:
    """Or else why there are none. Only those that were asked for may stop the analysis."""
    if selection.tuning is None:
        return [], ""
    if untested := why_untested(selection.fit):
        if source.options.intervals:
            raise ValueError(f"{untested}; leave out --intervals, --fdr and --reference.")
        return [], untested
    try:
        return source.intervals(selection, references), ""
    except ValueError as error:
        if source.options.intervals:
            raise
        return [], f"Single variables could not be tested ({str(error).rstrip('.')})"


def _stability(selection: Selection) -> StabilitySelector:
    assert selection.tuning is not None
    table, data, options = selection.fit.table, selection.fit.data, selection.fit.options
    selector = StabilitySelector(
        selection.tuning.plain, n_jobs=options.jobs, random_state=options.random_state
    )
    encoded = Encoded(data.X, data.gaps, selection.gaps, [])
    return selector.fit(encoded, data.y, table.weights, table.groups, **table.inputs)


def filling_note(n_missing: dict[str, int], statistic: str) -> list[str]:
    if not n_missing:
        return []
    names = sorted(n_missing, key=lambda name: -n_missing[name])
    where = ", ".join(f"{name!r} ({n_missing[name]})" for name in names[:MOST_COUNTED])
    if len(names) == 1:
        where = repr(names[0])
    elif len(names) > MOST_COUNTED:
        where += f" and {len(names) - MOST_COUNTED} more"
    return [
        f"Filled {counted(sum(n_missing.values()), 'missing number')} with the column's "
        f"{statistic}, taken anew in each fold, in {where}."
    ]
