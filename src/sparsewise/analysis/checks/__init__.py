"""Checks for tables that mislead. Every outcome and every source goes through all of them."""

from sparsewise import outcomes
from sparsewise.analysis.checks.gaps import gap_warnings, many_gaps
from sparsewise.analysis.checks.leaks import leak_warnings, strongest_columns
from sparsewise.analysis.checks.order import order_warnings
from sparsewise.analysis.source import Selection
from sparsewise.outcomes.base import Caution, Fit, Outcome
from sparsewise.report.findings import HeldOut


def cautions_of(selection: Selection, n_rows: int, notes: list[str]) -> list[Caution]:
    fit, outcome = selection.fit, selection.model.outcome
    names = strongest_columns(fit, selection.scales)
    return [
        *_another_kind(fit, outcome),
        *gap_warnings(fit.table),
        *many_gaps(fit, selection.gaps, n_rows),
        *leak_warnings(fit.table, outcome, names),
        *order_warnings(fit),
        *outcome.cautions(fit, notes),
        *_raw_counts(fit),
    ]


def _another_kind(fit: Fit, outcome: Outcome) -> list[Caution]:
    """From the first kind of outcome that the target looks like, and was not fitted as."""
    for kind in outcomes.KINDS:
        if kind is not type(outcome) and (found := kind.overlooked(outcome, fit)):
            return found
    return []


def _raw_counts(fit: Fit) -> list[Caution]:
    scale, normalize = fit.table.normalization, fit.options.normalize
    if scale is None:
        return []
    if scale.log and scale.total is None:
        message = (
            "The values look like raw counts, so the model takes log(1 + x) of them. --normalize "
            "would first scale each cell by its library size, which an assay of the panel alone "
            "cannot measure; --no-normalize keeps them as they are."
        )
    elif scale.from_counts and normalize is None:
        message = (
            "The values look like raw counts, so deeply sequenced cells stand out in every gene. "
            "Give --normalize to scale each cell by its library size and take log(1 + x), which "
            "the model then does to new cells too; or --no-normalize to keep them."
        )
    elif normalize and not scale.from_counts:
        message = (
            "--normalize is for raw counts, and these values do not look like them. If they are "
            "normalized already, leave it out, or choose the counts with --layer."
        )
    else:
        return []
    return [Caution("raw_counts", [], message)]


def no_signal(selection: Selection, held_out: HeldOut | None) -> list[Caution]:
    """A tuned model is tested against chance instead."""
    if selection.panel is None or held_out is None or held_out.beats_guessing:
        return []
    message = (
        "On held-out rows the panel does no better than guessing, as far as can be told. A panel "
        "always fills its budget, so these variables may be there by chance."
    )
    return [Caution("no_signal", [], message)]
