"""The source for a folder of Parquet files, which need not fit in memory."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path

import dask
import numpy as np

from sparsewise.analysis.checks import repaired, slips_in
from sparsewise.analysis.folder_fit import fit_by_moments, fit_by_passes
from sparsewise.analysis.folds import shuffled_folds
from sparsewise.analysis.intervals import intervals_from_moments
from sparsewise.analysis.request import roles_of
from sparsewise.analysis.source import Selection, Source, as_dataset, table_model
from sparsewise.data.names import counted, listed
from sparsewise.distributed.folders.parquet_folder import Folder
from sparsewise.distributed.folders.partitioned import PartitionedTable
from sparsewise.distributed.on_dask import is_served
from sparsewise.losses.catalogue import Squared
from sparsewise.options import Options
from sparsewise.outcomes import Amounts, Classes, Counts, outcome_of
from sparsewise.outcomes.base import Fit, Target
from sparsewise.outcomes.classes import class_labels
from sparsewise.outcomes.outliers import left_out
from sparsewise.report.findings import Intervals, Tuning
from sparsewise.tables.preparation import resolve
from sparsewise.tables.table import Roles, Table
from sparsewise.terms.encoding import Encoding


class ParquetFolder(Source):
    """The model comes from passes over all the rows, and the checks see a sample of them."""

    takes = frozenset(
        {"target", "drop", "keep", "use", "categorical", "group", "weights", "offset", "exposure"}
        | {"report", "out", "allow_personal", "random_state", "n_jobs", "scheduler"}
        | {"task", "event_value", "loss", "power", "rule", "folds", "intervals", "fdr", "reference"}
    )
    outcomes = (Amounts, Classes, Counts)
    fill = "mean"

    def __init__(self, folder: Path, options: Options) -> None:
        if not options.target:
            raise ValueError("Give --target, the column to explain.")
        if len(options.target) > 1:
            raise ValueError(self.refusal("Fitting several targets"))
        if not is_served(options.loss or "squared"):
            raise ValueError(self.refusal(f"--loss {options.loss}"))
        self.check_options(options)
        self.options, files = options, Folder(folder)
        roles = resolve(roles_of(options), list(files.kinds))
        self._open(files, roles)
        table, _, self.cautions = repaired(self.table, options, self.outcome)
        self._refuse_repairs(table)
        leaks = [name for name in self.table.names if name not in (*table.names, table.roles.group)]
        if len(table.names) < len(self.table.names):
            self._open(files, replace(table.roles, drop=[*roles.drop, *leaks]))

    def _refuse_repairs(self, table: Table) -> None:
        """The passes can leave out a column, or take one as the group. They can mend no rows."""
        slips = left_out(table, slips_in(table, self.outcome, self.options))
        for caution in [*self.cautions, *slips]:
            can_be_done = caution.kind == "leakage" or caution.columns == [table.roles.group]
            if caution.done and not can_be_done:
                seen = caution.message.split(". ")[0]
                names = listed(caution.columns[:1] or table.targets)
                raise ValueError(
                    f"{seen}. Repairing that needs the data in memory: give one file, or correct "
                    f"the folder. If it is right as it is, give {names} as --use."
                )

    def _open(self, files: Folder, roles: Roles) -> None:
        options = self.options
        with self._threads():
            self._rows = rows = PartitionedTable(
                files,
                roles.targets[0],
                drop=roles.drop,
                keep=roles.keep,
                categorical=roles.categorical,
                weights=roles.weights,
                group=roles.group,
                inputs=roles.inputs,
            )
        self.table, self.n_rows, self.notes = _sample(rows, roles), rows.n_rows, self._notes(roles)
        target = Target(self.table, rows.target_values, rows.n_rows, in_memory=False)
        if Classes.claims(target, options) and len(target.values) > 2:
            raise ValueError(_too_many_classes(target))
        self.outcome = outcome_of(target, options, self.notes)
        self._sorted_labels = None if self.outcome.labels is None else class_labels(target)
        self._check_served()

    @classmethod
    def refusal(cls, what: str) -> str:
        return f"{what} needs the data in memory. Give one file, not a folder."

    def _threads(self) -> AbstractContextManager[object]:
        return dask.config.set(num_workers=max(self.options.n_jobs or 0, 0) or None)  # None is all

    def _notes(self, roles: Roles) -> list[str]:
        rows, notes = self._rows, []
        if rows.n_dropped:
            dropped = counted(rows.n_dropped, "row")
            notes.append(f"Left out {dropped} where {roles.targets[0]!r} is missing.")
        notes += [f"Set aside as {why}: {listed(names)}." for why, names in rows.set_aside.items()]
        if len(rows.sample) < rows.n_rows:
            notes.append(
                f"The checks for misleading columns saw {len(rows.sample):,} of the rows, evenly "
                "spaced, with those whose targets are the most extreme."
            )
        if not self.options.straight_flag:
            notes.append("A folder gets straight lines only. Curves and pairs need one file.")
        return [*notes, *rows.notes]

    def _check_served(self) -> None:
        if type(self.outcome) not in self.outcomes:
            raise ValueError(self.refusal(f"The task {self.outcome.task!r}"))
        if self.outcome.loss(self.options) == "squared" and self.options.offset:
            raise ValueError(
                "Under squared loss, --offset needs the data in memory. Subtract it from the "
                "target, or give one file."
            )
        if gappy := [name for name in self.table.kept if name in self._rows.missing]:
            raise ValueError(
                f"--keep {gappy[0]!r} has gaps, and a kept column is never filled. Delete those "
                "rows, or give one file."
            )
        if self.outcome.labels is None or len(self.table.y) == self.n_rows:
            # A sample cannot tell how rare a class is, and may lack one.
            self.outcome.check_rows(self.table, self.options, self.notes)

    def select(self) -> Selection:
        rows, table, outcome, options = self._rows, self.table, self.outcome, self.options
        splitter, folds = shuffled_folds(table, outcome, options, rows.n_rows, rows.n_groups)
        rows.check_width(folds)
        kept = np.array([variable.column in table.kept for variable in rows.variables])
        with self._threads():
            sizes = []
            if outcome.labels is not None:
                sizes = rows.find_classes(swapped=outcome.labels != self._sorted_labels).sizes
            if (loss := outcome.loss(options)) == "squared":
                found = fit_by_moments(rows, splitter, kept, options)
            else:
                found = fit_by_passes(rows, splitter, kept, options, loss)
        encoding = Encoding.of_columns(rows.columns, found.whole.mean[:-1])
        data = as_dataset(table, encoding.encode(table.X), outcome.response(table))
        weights = data.weights * rows.is_spaced  # the extreme rows are no fair sample
        self._whole = found.whole
        fit = Fit(
            table=table,
            options=options,
            encoding=encoding,
            data=replace(data, weights=weights / weights.sum()),
            loss=found.loss,
            coef=found.choice.coef,
            intercept=found.choice.intercept,
            sizes=sizes,
            factors=1.0 - kept if kept.any() else None,
        )
        outcome = outcome.from_summary(found.whole.mean[-1], found.constant, bool(table.inputs))
        tuning = Tuning(
            penalty="lasso",
            model=outcome.model_name(options),
            loss=found.loss,
            choice=found.choice,
            folds=folds,
            score=found.score,
            test=found.test,
        )
        model, scales = table_model(outcome, fit, fit.intercept), found.whole.deviation[:-1]
        return Selection(model, fit, scales, rows.missing, rows.level_sizes, tuning=tuning)

    def intervals(self, selection: Selection, references: Mapping[str, str]) -> list[Intervals]:
        """From the sample, unless the moments of all the rows suffice and say more."""
        rows, fit, roles = self._rows, selection.fit, self.table.roles
        if len(rows.sample) == rows.n_rows or fit.loss != Squared() or roles.group or roles.weights:
            return super().intervals(selection, references)
        found = intervals_from_moments(fit, self._whole, rows.effective_rows, references)
        run = found.inference._run._replace(filled=list(rows.missing))
        inference = replace(found.inference, _run=run)
        return [found._replace(inference=inference, level_sizes=rows.level_sizes)]


def _sample(rows: PartitionedTable, roles: Roles) -> Table:
    sample = rows.sample
    target = sample[roles.targets[0]]
    unit = "usable row" if rows.n_dropped else "row"
    table = Table(
        X=sample[list(rows.columns)].reset_index(drop=True),
        names=list(rows.columns),
        y=target.to_numpy(object if target.dtype == "category" else float),
        targets=list(roles.targets),
        rows=sample.index.to_numpy(),
        kept=roles.keep,
        identifier=rows.identifier,
        roles=roles,
        inputs={role: sample[name].to_numpy() for role, name in roles.inputs.items()},
        places=(unit, range(1, rows.n_rows + 1)),
        set_aside={name: why for why, names in rows.set_aside.items() for name in names},
    )
    if roles.weights is not None:
        table = replace(table, weights=sample[roles.weights].to_numpy())
    if roles.group is not None:
        table = replace(table, groups=sample[roles.group].cat.codes.to_numpy(int))
    return table


def _too_many_classes(target: Target) -> str:
    message = (
        f"{target.table.targets[0]!r} seems to hold {len(target.values)} classes or more, and more "
        "than two needs the data in memory. Give one file"
    )
    if target.values.dtype == object:
        return f"{message}."
    return f"{message}, or for amounts --task regression or --loss poisson."
