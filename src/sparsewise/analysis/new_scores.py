"""How well a model predicts another table, beside the null model."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from sparsewise.analysis.metrics import Predicted, Scores, scores_of
from sparsewise.data.names import listed
from sparsewise.losses.tweedie import TweedieFamily
from sparsewise.models.predictions import read_for
from sparsewise.models.table_model import (
    TableModel,
    decide,
    source_inputs,
    source_offset,
    source_scores,
)
from sparsewise.tables.matching import Source, column_values, positions
from sparsewise.tables.reading.cells import Cells, Reading
from sparsewise.tables.reading.svmlight import SparseRows
from sparsewise.tables.row_inputs import survival_outcome
from sparsewise.tables.rows import as_counts
from sparsewise.terms.base import Levels


def as_values(model: TableModel, scores: np.ndarray) -> np.ndarray:
    """(rows, classes or targets): what `Predicted` holds."""
    return softmax(scores, axis=1) if model.classes else decide(model, scores).reshape(scores.shape)


def null_values(model: TableModel, count: int, offset: np.ndarray | None) -> np.ndarray:
    assert model.null_prediction is not None
    null = np.tile(model.null_prediction, (count, 1))
    if offset is None or model.classes or model.baseline:
        return null
    return null * np.exp(offset[:, None]) if model.log_link else null + offset[:, None]


def score_file(
    model: TableModel,
    data: Any,
    reading: Reading,
    drop: Sequence[str],
    notes: list[str],
    target: str | None,
) -> Scores:
    model = model if target is None else replace(model, targets=[target, *model.targets[1:]])
    source = read_for(model, data, reading, drop)
    values = as_values(model, source_scores(model, source, reading, notes))
    truth = (_survival if model.baseline else _truth)(model, source, reading, notes)
    weights, units, repeats = _row_roles(model, source, reading, notes, len(truth))
    rows = np.repeat(np.arange(len(truth)), repeats * ~np.isnan(truth).any(axis=1))
    if not ((weights[rows] >= 0).all() and np.count_nonzero(weights[rows]) > 1):
        raise ValueError(
            f"A score needs two rows or more with a value for {listed(model.targets)}, and for "
            "each such row any weight must be 0 or more."
        )
    if model.power is not None:
        TweedieFamily(model.power).check_response(np.nan_to_num(truth[:, 0], nan=1.0))
    if model.null_prediction is None:
        notes.append(
            "The model does not record its training mean, so the score without variables uses "
            "this table's."
        )
        seen = np.eye(values.shape[1])[truth[rows, 0].astype(int)] if model.classes else truth[rows]
        model = replace(model, null_prediction=np.average(seen, axis=0, weights=weights[rows]))
    null = null_values(model, len(truth), source_offset(model, source, reading, []))
    strata = source_inputs(model, source, reading, notes, "strata").get(
        "strata", np.zeros(len(truth))
    )
    units = np.arange(len(rows)) if units is None else pd.factorize(units[rows])[0]
    by_repeat = values[None, rows], null[None, rows], pd.factorize(strata[rows])[0][None]
    scores = scores_of(model, Predicted(truth[rows], *by_repeat, weights[rows], units))
    if not scores:
        raise ValueError("A score needs an event and a row that outlasts it; add other rows.")
    if len(model.classes or ()) == 2 and "auc" not in scores:
        notes.append("The table has only one of the classes, so there is no AUC.")
    return scores


def _row_roles(
    model: TableModel, source: Source, reading: Reading, notes: list[str], count: int
) -> tuple[np.ndarray, np.ndarray | None, np.ndarray]:
    """Weights, groups and counts, from the columns that had those roles. Groups may be absent."""
    names, found = model.scoring_columns, {}
    for role in {"weights", "counts", "group"} & set(names) if isinstance(source, Cells) else ():
        if role != "group" or positions(source.names, [names[role]]):
            needed: Levels = {names[role]: [] if role == "group" else None}
            (found[role],) = column_values(source, needed, reading, model.missing, notes).values()
    repeats = np.ones(count, int)
    if "counts" in found and isinstance(source, Cells):
        repeats = as_counts(found["counts"], repr(names["counts"]), source.place)
    return found.get("weights", np.ones(count)), found.get("group"), repeats


def _survival(model: TableModel, source: Source, reading: Reading, notes: list[str]) -> np.ndarray:
    names = {
        role: name for role, name in model.scoring_columns.items() if role in ("event", "start")
    }
    if "event" not in names or not isinstance(source, Cells):
        raise ValueError("This model does not record its event column; score it in Python.")
    name, levels = names["event"], list(model.statuses)
    needed: Levels = dict.fromkeys([*model.targets, *names.values()]) | {name: levels}
    values = column_values(source, needed, reading, model.missing, notes)
    _check_known(name, values[name], levels, "statuses")
    events = [level for level in levels if model.statuses[level]]
    y = survival_outcome(model.targets[0], names, values, events, source.place)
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
    _check_known(model.targets[0], columns[0], model.classes, "classes")
    codes = {label: float(code) for code, label in enumerate(model.classes)} | {"": np.nan}
    return np.array([codes[label] for label in columns[0]])[:, None]


def _check_known(name: str, column: Any, levels: list[str], what: str) -> None:
    if unknown := sorted(set(column) - {*levels, ""}):
        raise ValueError(
            f"{name!r} has {listed(unknown)}, but the model's {what} are {listed(levels, 12)}. "
            "Respell those rows, or leave them out."
        )
