"""`--panel`: a fixed budget of variables that tell a table's classes apart."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import sparse

from sparsewise.analysis.counts import count_warnings
from sparsewise.analysis.findings import Caution, HeldOut, filling_note
from sparsewise.analysis.held_out import resampled_units
from sparsewise.analysis.metrics import Predicted, scores_of
from sparsewise.analysis.planning import CLASSIFICATION_FOLDS, check_targets, class_codes, folds_for
from sparsewise.analysis.request import Request
from sparsewise.data.counts import Normalization
from sparsewise.data.names import listed
from sparsewise.models.table_model import TableModel
from sparsewise.panels.curve import Fold
from sparsewise.panels.marker_panel import MarkerPanel
from sparsewise.panels.moments import dense_columns
from sparsewise.tables.table import Table
from sparsewise.terms.encoder import TableEncoder
from sparsewise.terms.encoding import Encoded, Encoding
from sparsewise.terms.numbers import Numbers


@dataclass(frozen=True)
class PanelFindings:
    panel: MarkerPanel
    model: TableModel
    class_sizes: list[int]
    notes: list[str]
    warnings: list[Caution] = field(default_factory=list)  # whose messages are among the notes
    held_out: HeldOut | None = None


def numbers_only(table: Table) -> Table:
    """A panel is of things to measure."""
    if sparse.issparse(table.X) or not (labels := list(table.X.select_dtypes("category"))):
        return table
    if kept := [name for name in table.kept if name in labels]:
        raise ValueError(f"--panel takes columns of numbers, and --keep {kept[0]!r} holds labels.")
    X, note = table.X.drop(columns=labels), f"Set aside as labels, for the panel: {listed(labels)}."
    return replace(table, X=X, names=list(X), notes=[*table.notes, note])


def examine_panel(table: Table, request: Request) -> PanelFindings:
    check_targets(table)
    notes = list(table.notes)
    codes, labels = class_codes(table, notes)
    encoding, encoded = _encoded(table)
    scored = request.holdout is not False
    panel = MarkerPanel(
        request.panel or 0,
        include=[table.names.index(name) for name in table.kept],
        positive=request.positive,
        min_per_class=request.min_per_class,
        normalize=False,
        cv=folds_for(table, CLASSIFICATION_FOLDS, request, True)[0] if scored else None,
        n_jobs=request.n_jobs,
        random_state=request.seed,
    )
    folds = panel._fit(encoded, codes, table.weights, table.groups)
    # Only these can ever need a fill.
    encoding.terms_of(Numbers)[0].fills[panel._genes] = np.median(
        dense_columns(encoded.X, panel._genes), axis=0
    )
    # From here on it is for the user's own columns, labels and counts.
    panel.feature_names_in_, panel.classes_ = (
        np.array(table.names, object),
        np.array(labels, object),
    )
    panel._normalization = scale = table.normalization or Normalization(False)
    panel.set_params(include=list(table.kept), normalize=request.normalize, cv=len(folds) or None)
    model = _as_model(panel, table, encoding, scale)
    outer = _held_out(folds, table, codes, model) if folds else None
    notes += _only_one_group(table, codes, labels) if folds else []
    cautions = count_warnings(table, request) + _no_signal(outer)
    notes = [*(c.message for c in cautions), *notes, *filling_note(encoded.n_missing, "median")]
    return PanelFindings(panel, model, np.bincount(codes).tolist(), notes, cautions, outer)


def _only_one_group(table: Table, codes: np.ndarray, labels: list[str]) -> list[str]:
    if table.groups is None:
        return []
    lone = [label for k, label in enumerate(labels) if len(set(table.groups[codes == k])) == 1]
    return [
        f"Only one value of {table.roles.group!r} has {listed(lone)}, so no fold can both learn "
        "and test that class. Its rows count as missed, and its markers may be that group's."
    ] * bool(lone)


def _encoded(table: Table) -> tuple[Encoding, Encoded]:
    if not table.names:
        raise ValueError("--panel chooses among columns of numbers, and the table has none.")
    X = table.X if sparse.issparse(table.X) else table.X.to_numpy()
    if sparse.issparse(X) or np.isfinite(X).all():
        return Encoding.of_numbers(table.names, np.zeros(X.shape[1])), Encoded(X, None, {}, [])
    encoding = TableEncoder().fit(table.X).encoding_
    return encoding, encoding.encode(table.X)


def _as_model(panel: Any, table: Table, encoding: Encoding, scale: Normalization) -> TableModel:
    coef, intercept, roles = panel.coef_, panel.intercept_, table.roles
    named = {"weights": roles.weights, "counts": roles.counts, "group": roles.group}
    return TableModel(
        encoding=encoding,
        coef=np.diff(coef, axis=0) if len(coef) == 2 else coef,
        intercept=np.diff(intercept) if len(coef) == 2 else intercept,
        targets=table.targets,
        classes=panel.classes_.tolist(),
        logistic=True,
        identifier=table.identifier,
        missing=tuple(table.missing),
        normalization=scale,
        null_prediction=panel._shares,
        scoring_columns={role: name for role, name in named.items() if name},
    )


def _held_out(folds: list[Fold], table: Table, codes: np.ndarray, model: TableModel) -> HeldOut:
    rows, sizes = np.concatenate([f.rows for f in folds]), [len(f.rows) for f in folds]
    values = np.concatenate([fold.probabilities for fold in folds])
    null = np.repeat([fold.null for fold in folds], sizes, axis=0)
    blocks = np.repeat(np.arange(len(folds)), sizes)
    weights = np.ones(len(rows)) if table.weights is None else table.weights[rows]
    by_repeat, units = (
        (values[None], null[None], blocks[None]),
        resampled_units(table, table.groups, rows),
    )
    predicted = Predicted(codes[rows, None].astype(float), *by_repeat, weights, units)
    return HeldOut(rows, predicted, scores_of(model, predicted), len(folds))


def beats_guessing(outer: HeldOut) -> bool:
    """Accuracy alone would not do: where one class is most of the rows, little can beat it."""
    scores = outer.scores
    if "auc" in scores:
        return scores["auc"]["low"] > 0.5
    lows = [figures["low"] for name, figures in scores.items() if name.startswith("recall_")]
    return scores["accuracy"]["low"] > scores["accuracy"]["null"] or sum(lows) > 1


def _no_signal(outer: HeldOut | None) -> list[Caution]:
    if outer is None or beats_guessing(outer):
        return []
    message = (
        "On held-out rows the panel does no better than guessing, as far as can be told. A panel "
        "always fills its budget, so these variables may be there by chance."
    )
    return [Caution("no_signal", [], message)]
