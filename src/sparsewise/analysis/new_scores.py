"""How well a model predicts another table, beside the null model."""

from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.metrics import mean_tweedie_deviance, r2_score, roc_auc_score

from sparsewise.analysis.findings import Events, Findings
from sparsewise.data.dataset import Dataset
from sparsewise.data.names import listed
from sparsewise.data.survival import as_strata
from sparsewise.data.variables import Levels
from sparsewise.io.reading.cells import Cells, Reading
from sparsewise.io.reading.svmlight import SparseRows
from sparsewise.io.table_model import (
    TableModel,
    decide,
    source_inputs,
    source_offset,
    source_scores,
)
from sparsewise.io.tables.matching import Source, column_values
from sparsewise.io.tables.row_inputs import survival_outcome
from sparsewise.losses.catalogue import implementation
from sparsewise.losses.tweedie import TweedieFamily
from sparsewise.selection.concordance import concordance


def score_source(
    findings: Findings, source: Source, reading: Reading, weights: str | None, notes: list[str]
) -> dict[str, dict[str, float]]:
    """`weights` names their column."""
    model = findings.model
    scores = source_scores(model, source, reading, notes)
    if findings.events is None:
        truth = _truth(model, source, reading, notes)
    else:
        truth = _survival_truth(model, findings.events, source, reading, notes)
    known, given = ~np.isnan(truth).any(axis=1), np.ones(len(truth))
    if weights is not None:
        given = column_values(source, {weights: None}, reading, model.missing, notes)[weights]
    if not ((given[known] >= 0).all() and np.count_nonzero(given[known]) > 1):
        raise ValueError(
            f"A score needs two rows or more with a value for {listed(model.targets)}, and for "
            "each such row any weight must be 0 or more."
        )
    if findings.events is not None:
        strata = source_inputs(model, source, reading, notes, "strata").get("strata")
        rows = Dataset(None, truth, given, strata=as_strata(strata, len(truth))[0])
        (value,) = concordance(rows.take(np.flatnonzero(known)), scores[known])
        return {"concordance": {"value": float(value), "null": 0.5}}
    null = np.broadcast_to(findings.null_prediction, scores.shape)
    if not model.classes and (offset := source_offset(model, source, reading, [])) is not None:
        null = null * np.exp(offset[:, None]) if model.log_link else null + offset[:, None]
    predictions = softmax(scores, axis=1) if model.classes else decide(model, scores)
    ours, baseline = (
        _metrics(findings, truth[known], p.reshape(scores.shape)[known], given[known])
        for p in (predictions, null)
    )
    return {name: {"value": ours[name], "null": baseline[name]} for name in ours}


def _survival_truth(
    model: TableModel, events: Events, source: Source, reading: Reading, notes: list[str]
) -> np.ndarray:
    name, levels = events.columns["event"], [*events.values, *events.censored_values]
    needed: Levels = dict.fromkeys([*model.targets, *events.columns.values()]) | {name: levels}
    values = column_values(source, needed, reading, model.missing, notes)
    if unknown := sorted(set(values[name]) - {*levels, ""}):
        raise ValueError(
            f"{name!r} has {listed(unknown)}, but the model was fitted on {listed(levels, 12)}. "
            "Respell those rows, or leave them out."
        )
    assert isinstance(source, Cells)
    y = survival_outcome(model.targets[0], events.columns, values, events.values, source.place)
    return np.where(values[name][:, None] == "", np.nan, y)


def _truth(model: TableModel, source: Source, reading: Reading, notes: list[str]) -> np.ndarray:
    """(rows, targets): numbers or class codes, and NaN where a target is missing."""
    columns: list[Any]
    if isinstance(source, SparseRows):
        columns = [[f"{value:.15g}" for value in source.y] if model.classes else source.y]
    else:
        needed: Levels = dict.fromkeys(model.targets, model.classes)
        columns = list(column_values(source, needed, reading, model.missing, notes).values())
    if model.classes is None:
        return np.column_stack(columns)
    codes = {label: float(code) for code, label in enumerate(model.classes)} | {"": np.nan}
    if unknown := sorted(set(columns[0]) - set(codes)):
        raise ValueError(
            f"{model.targets[0]!r} has {listed(unknown)}, but the model's classes are "
            f"{listed(model.classes, 12)}. Respell those rows, or leave them out."
        )
    return np.array([codes[label] for label in columns[0]])[:, None]


def _metrics(
    findings: Findings, truth: np.ndarray, predictions: np.ndarray, weights: np.ndarray
) -> dict[str, float]:
    if (model := findings.model).classes is None:
        scores = {"r2": float(r2_score(truth, predictions, sample_weight=weights))}
        if isinstance(loss := implementation(findings.loss), TweedieFamily):
            options = {"sample_weight": weights, "power": loss.power}
            scores["deviance"] = float(mean_tweedie_deviance(truth, predictions, **options))
        return scores
    codes = truth[:, 0].astype(int)
    found = {"accuracy": np.average(predictions.argmax(axis=1) == codes, weights=weights)}
    if len(model.classes) == 2 and np.ptp(codes[weights > 0]):
        found["auc"] = roc_auc_score(codes, predictions[:, 1], sample_weight=weights)
    if len(model.classes) == 2 and model.logistic:
        found["brier"] = np.average((predictions[:, 1] - codes) ** 2, weights=weights)
    return {name: float(value) for name, value in found.items()}
