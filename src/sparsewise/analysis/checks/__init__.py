"""Checks for tables that mislead. Every outcome and every source goes through all of them.

Where the answer would be wrong, a check repairs the table before the fit, or raises `ValueError`.
What is found after the fit is a warning about an answer that is right as it is stated.
"""

from typing import NamedTuple

import numpy as np

from sparsewise import outcomes
from sparsewise.analysis.checks.depth import raw_counts
from sparsewise.analysis.checks.far_values import without_far_values
from sparsewise.analysis.checks.follow_up import refuse_coded_times, refuse_half_given
from sparsewise.analysis.checks.leaks import without_leaks
from sparsewise.analysis.checks.order import MANY_SERIES, in_order, series_in
from sparsewise.analysis.checks.units import grouped_by, with_groups
from sparsewise.analysis.source import Selection
from sparsewise.data.names import key, listed
from sparsewise.options import Options
from sparsewise.outcomes.base import Caution, Fit, Outcome, Target
from sparsewise.report.findings import HeldOut
from sparsewise.tables.table import Table


class Repaired(NamedTuple):
    table: Table
    outcome: Outcome
    cautions: list[Caution]


def repaired(
    table: Table, options: Options, outcome: Outcome | None = None, are_genes: bool = False
) -> Repaired:
    """The table as it is to be fitted. A source that has only a sample gives its own `outcome`.

    Among genes, a far count or a perfect marker is just what is looked for.
    """
    refuse_half_given(table)
    _refuse_structural_gaps(table)
    are_genes = are_genes or bool(options.normalize)
    table, groups = with_groups(table)
    given = table
    table, far = without_far_values(
        table,
        in_columns=not are_genes,
        in_targets=options.task != "classification" and not options.order,
        zeros=options.panel is None,
    )
    refuse_coded_times(given, table)
    if outcome is None:
        target = Target(table, np.unique(table.y), len(table.y))
        outcome = outcomes.outcome_of(target, options, table.notes)
        table = outcome.prepared(table, options, table.notes)
    named = set(map(key, [*table.kept, *table.signs, *options.reference]))
    asked = [name for name in table.names if key(name) in named]
    table, leaks = (table, []) if are_genes else without_leaks(table, outcome, asked)
    table, order = _with_order(table, options)
    return Repaired(table, outcome, [*leaks, *groups, *order, *far, *_notations(table)])


def slips_in(table: Table, outcome: Outcome, options: Options) -> np.ndarray:
    """The rows whose target is surely mistyped, unless the user vouches for it."""
    is_vouched_for = set(table.targets) & set(table.roles.use)
    return np.empty(0, int) if is_vouched_for else outcome.slips(table, options)


def _refuse_structural_gaps(table: Table) -> None:
    if names := [name for name in table.structural_gaps if name not in table.roles.use]:
        raise ValueError(
            f"The values of {listed(names)} seem to stand once for several rows, or only on rows "
            "that have no target, as in an export with a row for each form. Copy each value to all "
            "the rows that it belongs to. If the gaps are true, give those columns as --use."
        )


def _with_order(table: Table, options: Options) -> tuple[Table, list[Caution]]:
    if (series := series_in(table)) is None:
        return table, []
    if series.label is not None and len(np.unique(series.members)) >= MANY_SERIES:
        return grouped_by(table, series.label, series.members)
    if options.intervals or options.stability:
        raise ValueError(
            f"{table.targets[0]!r} and {listed(series.wandering, 3)} change slowly, as series in "
            "time do, but --intervals and --stability take rows as independent. Leave those out, "
            "or if the rows are independent, give the target as --use."
        )
    return in_order(table, series)


def _notations(table: Table) -> list[Caution]:
    return [
        Caution(
            "notation",
            [name],
            f"{name!r} was read as an amount in its smallest unit, so that {text} is {number}. If "
            "such values are labels, give it as --use.",
            f"We converted {name} to numbers in its smallest unit.",
        )
        for name, (text, number) in table.notations.items()
    ]


def cautions_of(selection: Selection, n_rows: int, notes: list[str]) -> list[Caution]:
    fit, outcome = selection.fit, selection.model.outcome
    return [
        *_another_kind(fit, outcome),
        *_many_gaps(fit, selection.gaps, n_rows),
        *outcome.cautions(fit, notes),
        *raw_counts(fit.table, fit.options),
    ]


def _many_gaps(fit: Fit, gaps: dict[str, int], n_rows: int) -> list[Caution]:
    """Of selected columns that are mostly filled in, with no variable that says where."""
    variables = (fit.encoding.variables[j] for j in fit.used) if gaps else ()
    names = [variable.column for variable in variables if variable.level is None]
    return [
        Caution(
            "many_gaps",
            [name],
            f"{name!r} is selected, but {gaps[name]} of its {n_rows} values are filled in. "
            "Compare with --complete-cases.",
        )
        for name in dict.fromkeys(names)
        if 2 * gaps.get(name, 0) > n_rows and name not in fit.encoding.flagged
    ]


def _another_kind(fit: Fit, outcome: Outcome) -> list[Caution]:
    """From the first kind of outcome that the target looks like, and was not fitted as."""
    for kind in outcomes.KINDS:
        if kind is not type(outcome) and (found := kind.overlooked(outcome, fit)):
            return found
    return []


def no_signal(selection: Selection, held_out: HeldOut | None) -> list[Caution]:
    """A tuned model is tested against chance instead."""
    if selection.panel is None or held_out is None or held_out.beats_guessing:
        return []
    message = (
        "On held-out rows the panel does no better than guessing, as far as can be told. A panel "
        "always fills its budget, so these variables may be there by chance."
    )
    return [Caution("no_signal", [], message)]
