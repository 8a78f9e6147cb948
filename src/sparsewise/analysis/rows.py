"""The source for a file, a data frame or an AnnData, whose rows are all in memory."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from sparsewise.analysis.checks import repaired, slips_in
from sparsewise.analysis.checks.depth import depth_misleads
from sparsewise.analysis.fitting import RowsFit, fit_rows, plain_for, tuning_score, with_companions
from sparsewise.analysis.held_out import count_repeats, outer_folds, values_for
from sparsewise.analysis.intervals import yes_or_no_sizes
from sparsewise.analysis.request import reading_of, roles_of
from sparsewise.analysis.shapes import codes, percentiles, wild_value_notes, with_requests
from sparsewise.analysis.source import Selection, Source
from sparsewise.data.counts import Normalization
from sparsewise.models.predictions import Extras
from sparsewise.models.table_model import TableModel
from sparsewise.options import DECLARED, Options
from sparsewise.outcomes.follow_up import check_times
from sparsewise.outcomes.outliers import left_out
from sparsewise.report.findings import HeldOut, Tuning
from sparsewise.tables.column_groups import column_groups
from sparsewise.tables.preparation import read_table
from sparsewise.tables.reading.annotated import is_annotated_source
from sparsewise.tables.table import Table

EXTREME = 0.02  # of the predictions, at each end; a slip seldom falls there by chance


class RowsInMemory(Source):
    takes = frozenset(DECLARED)

    def __init__(self, data: object, options: Options) -> None:
        self.check_options(options)
        self.options = options
        table = with_requests(read_table(data, roles_of(options), reading_of(options)), options)
        if options.feature_groups is not None:
            groups = column_groups(options.feature_groups, table.names, table.notes)
            table = replace(table, column_groups=groups)
        are_genes = is_annotated_source(data)
        table, self.outcome, self._repairs = repaired(table, options, are_genes=are_genes)
        self._all_rows = table = self._prepared(table, are_genes)
        self.notes = list(table.notes)
        self._leave_out(slips_in(table, self.outcome, options))

    def _leave_out(self, slips: np.ndarray) -> None:
        table = self._all_rows
        self._slips = slips
        self.cautions = [*self._repairs, *left_out(table, slips)]
        if len(slips):
            table = table.take(np.delete(np.arange(len(table.y)), slips))
        self.table, self.n_rows = table, len(table.y)

    def _fit(self) -> RowsFit:
        """A far value of the target is no slip if a curve or a pair points to it."""
        notes: list[str] = []
        found = fit_rows(self.table, self.outcome, self.options, notes)
        if len(self._slips) and found.choice.has_shapes:
            values = values_for(found.model, self._all_rows)[:, 0]
            low, high = np.quantile(values, [EXTREME, 1 - EXTREME])
            y = self._all_rows.y
            is_expected = np.where(y > np.median(y), values >= high, values <= low)[self._slips]
            if is_expected.any():
                self._leave_out(self._slips[~is_expected])
                return self._fit()
        self.notes += notes
        return found

    def _prepared(self, table: Table, are_genes: bool) -> Table:
        """Counts are expected only of genes."""
        options = self.options
        if are_genes and options.normalize is None and depth_misleads(table, self.outcome):
            options = replace(options, normalize=True)
        if options.normalize or are_genes:
            return on_log_scale(table, options, log_counts=False)
        return table

    def select(self) -> Selection:
        if (times := Extras.of(self.options.times).times) is not None:
            check_times(self.outcome.truth(self.table), times)
        found = self._fit()
        table, options = self.table, self.options
        fit, plan, model = found.fit, found.plan, with_companions(found)
        self.notes += wild_value_notes(fit)
        plain = plain_for(found)
        tuning = Tuning(
            penalty=plan.penalty or penalty_name(options),
            model=plan.model,
            loss=fit.loss,
            choice=found.choice,
            folds=found.folds,
            score=tuning_score(found, plain),
            test=found.test,
            units=plan.units,
            plain=plain,
            tried="linear" if options.straight_flag else options.terms,
        )
        sizes = yes_or_no_sizes(table, [*model.selected_, *table.kept])
        if not sparse.issparse(table.X):
            sizes |= fit.encoding.sizes(table.X)
        scales = fit.data.design(centre=True, standardize=False).norms
        return Selection(
            model,
            fit,
            scales,
            found.gaps,
            sizes,
            tuning=tuning,
            percentiles=percentiles(fit),
            codes=codes(fit),
        )

    def default_held_out(self, selection: Selection) -> HeldOut | None:
        if not (repeats := count_repeats(selection.fit)):
            return None
        try:
            return self.held_out(selection.model, repeats)
        except ValueError as error:
            if self.options.holdout:
                asked = "--times" if self.options.times else "--holdout"
                raise ValueError(f"{error} Leave out {asked}.") from error
            self.notes.append(f"There is no held-out score. {error}")
            return None

    def held_out(self, model: TableModel, repeats: int = 1) -> HeldOut:
        """Where rivals predict different things, every fold takes the kind that all rows chose."""
        outcome, options = self.outcome, self.options
        if outcome.by_likelihood:
            outcome, options = model.outcome, replace(options, task=model.outcome.task)
        return outer_folds(self.table, outcome, options, repeats, model)


def penalty_name(options: Options) -> str:
    if options.has_groups:
        return "group lasso" if options.group_ratio == 1 else "sparse group lasso"
    return "elastic net" if options.l1_ratio < 1 else "lasso"


def on_log_scale(table: Table, options: Options, log_counts: bool) -> Table:
    """The table with any normalization done and recorded."""
    is_sparse = sparse.issparse(table.X)
    if not is_sparse and len(labels := table.X.select_dtypes("category").columns):
        raise ValueError(f"--normalize needs counts, but {labels[0]!r} holds labels; --drop it.")
    X = table.X if is_sparse else table.X.to_numpy()
    scale = Normalization.of(X, bool(options.normalize), log_counts)
    scale = replace(scale, layer=None if options.layer == "X" else options.layer)
    if not scale.log:
        return replace(table, normalization=scale)
    X = scale.apply(X)
    if scale.total is not None:
        table.notes.append(
            f"Scaled each row's counts to a total of {scale.total:,.6g}, and took log(1 + x)."
        )
    X = X if is_sparse else pd.DataFrame(X, columns=table.names, copy=False)
    return replace(table, X=X, normalization=scale)
