"""The source for `--panel`: a fixed budget of variables that tell a table's classes apart."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from sparsewise.analysis.folds import folds_for
from sparsewise.analysis.held_out import resampled_units, values_for
from sparsewise.analysis.rows import RowsInMemory, on_log_scale
from sparsewise.analysis.source import Selection, as_dataset, count_sizes, table_model
from sparsewise.data.counts import CENTRED, Normalization
from sparsewise.data.names import listed
from sparsewise.losses.catalogue import Logistic
from sparsewise.models.table_model import TableModel
from sparsewise.options import READING, Options, in_section
from sparsewise.outcomes.base import Fit
from sparsewise.outcomes.scores import Predicted, scores_of
from sparsewise.panels.curve import Fold
from sparsewise.panels.marker_panel import MarkerPanel
from sparsewise.panels.moments import dense_columns
from sparsewise.report.findings import HeldOut
from sparsewise.tables.table import Table
from sparsewise.terms.encoder import TableEncoder
from sparsewise.terms.encoding import Encoded, Encoding
from sparsewise.terms.numbers import Numbers


class PanelRows(RowsInMemory):
    takes = frozenset(
        {"target", "drop", "keep", "use", "categorical", "group", "weights", "counts", "time"}
        | {"task", "loss", "complete_cases", "normalize", "panel", "positive", "min_per_class"}
        | {"folds", "holdout", "report", "out", "random_state", "n_jobs", "scheduler"}
        | set(in_section(READING))
    )

    def __init__(self, data: object, options: Options) -> None:
        self.check_options(options)
        if len(options.target) > 1:
            raise ValueError("--panel takes one --target, of classes.")
        if options.loss not in (None, "logistic"):
            raise ValueError(self.refusal(f"--loss {options.loss}"))
        if options.task not in (None, "classification"):
            raise ValueError(self.refusal(f"--task {options.task}"))
        super().__init__(data, replace(options, task="classification"))
        self._folds: list[Fold] = []

    @classmethod
    def refusal(cls, what: str) -> str:
        return f"--panel chooses variables for classes, and takes no {what}."

    def _prepared(self, table: Table, are_genes: bool) -> Table:
        """A panel is of things to measure."""
        labels = [] if sparse.issparse(table.X) else list(table.X.select_dtypes("category"))
        if kept := [name for name in table.kept if name in labels]:
            raise ValueError(
                f"--panel takes columns of numbers, and --keep {kept[0]!r} holds labels."
            )
        if labels:
            X = table.X.drop(columns=labels)
            table = replace(table, X=X, names=list(X))
            table.notes.append(f"Set aside as labels, for the panel: {listed(labels)}.")
        if not table.names:
            raise ValueError("--panel chooses among columns of numbers, and the table has none.")
        table = on_log_scale(table, self.options, log_counts=self.options.normalize is None)
        if are_genes and table.normalization is not None and table.normalization.centred:
            table.notes.append(
                f"{CENTRED} Choose values that start at 0 with --layer, such as raw."
            )
        return table

    def select(self) -> Selection:
        table, outcome = self.table, self.outcome
        outcome.check_rows(table, self.options, self.notes)
        encoding, encoded = _encoded(table)
        panel = self._fitted(encoded, scored=self.options.holdout is not False)
        used = dense_columns(encoded.X, panel._genes)
        scales = np.zeros(len(table.names))
        scales[panel._genes] = used.std(axis=0)
        # Only these can ever need a fill.
        encoding.terms_of(Numbers)[0].fills[panel._genes] = np.median(used, axis=0)
        coef, intercept = panel.coef_, panel.intercept_
        if len(coef) == 2:
            coef, intercept = np.diff(coef, axis=0), np.diff(intercept)
        fit = Fit(
            table=table,
            options=self.options,
            encoding=encoding,
            data=as_dataset(table, encoded, outcome.response(table)),
            loss=Logistic(),
            coef=coef,
            intercept=intercept,
            sizes=count_sizes(outcome, table),
        )
        outcome, intercept = outcome.fitted(fit)
        model = table_model(outcome, fit, intercept)
        return Selection(model, fit, scales, encoded.n_missing, {}, panel=panel)

    def _fitted(self, encoded: Encoded, scored: bool) -> MarkerPanel:
        table, options = self.table, self.options
        panel = MarkerPanel(
            options.panel or 0,
            include=[table.names.index(name) for name in table.kept],
            positive=options.positive,
            min_per_class=options.min_per_class,
            normalize=False,
            cv=folds_for(table, self.outcome, options)[0] if scored else None,
            n_jobs=options.jobs,
            random_state=options.random_state,
        )
        self._folds = panel._fit(encoded, self.outcome.response(table), table.weights, table.groups)
        # From here on it is for the user's own columns, labels and counts.
        panel.feature_names_in_ = np.array(table.names, object)
        panel.classes_ = np.array(self.outcome.labels, object)
        panel._normalization = table.normalization or Normalization(False)
        cv = len(self._folds) or None
        return panel.set_params(include=list(table.kept), normalize=options.normalize, cv=cv)

    def default_held_out(self, selection: Selection) -> HeldOut | None:
        if not self._folds:
            return None
        self._note_classes_of_one_group()
        return self.held_out(selection.model)

    def held_out(self, model: TableModel, repeats: int = 1) -> HeldOut:
        """From the folds of the panel's curve, each of which chose a panel of its own."""
        if not self._folds:
            self._fitted(_encoded(self.table)[1], scored=True)
        table, folds = self.table, self._folds
        rows = np.concatenate([fold.rows for fold in folds])
        sizes = [len(fold.rows) for fold in folds]
        predicted = Predicted(
            truth=model.outcome.truth(table)[rows],
            values=np.concatenate([fold.probabilities for fold in folds])[None],
            null=np.repeat([fold.null for fold in folds], sizes, axis=0)[None],
            blocks=np.repeat(np.arange(len(folds)), sizes)[None],
            weights=np.ones(len(rows)) if table.weights is None else table.weights[rows],
            units=resampled_units(table, table.groups, rows),
        )
        scores = scores_of(model.outcome.metrics, predicted, fitted=values_for(model, table)[rows])
        count = predicted.values.shape[-1]
        cells = predicted.truth[:, 0].astype(int) * count + predicted.values[0].argmax(axis=1)
        confusion = np.bincount(cells[predicted.weights > 0], minlength=count**2)
        return HeldOut(rows, predicted, scores, len(folds), confusion.reshape(count, count))

    def _note_classes_of_one_group(self) -> None:
        groups, codes = self.table.groups, self.outcome.response(self.table)
        if groups is None:
            return
        labels = enumerate(self.outcome.value_names)
        if lone := [label for k, label in labels if len(set(groups[codes == k])) == 1]:
            self.notes.append(
                f"Only one value of {self.table.roles.group!r} has {listed(lone)}, so no fold can "
                "both learn and test that class. Its rows count as missed, and its markers may be "
                "that group's."
            )


def _encoded(table: Table) -> tuple[Encoding, Encoded]:
    X = table.X if sparse.issparse(table.X) else table.X.to_numpy()
    if sparse.issparse(X) or np.isfinite(X).all():
        return Encoding.of_numbers(table.names, np.zeros(X.shape[1])), Encoded(X, None, {}, [])
    encoding = TableEncoder().fit(table.X).encoding_
    return encoding, encoding.encode(table.X)
