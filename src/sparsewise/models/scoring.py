"""How well a model predicts another table, beside the null model."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from sparsewise.data.names import counted, listed
from sparsewise.models.predictions import read_for
from sparsewise.models.table_model import NewRows, TableModel
from sparsewise.outcomes.base import Outcome
from sparsewise.outcomes.follow_up import events_score, risk_scores, risks_of
from sparsewise.outcomes.scores import Predicted, Scores, scores_of, wild_note
from sparsewise.tables.matching import count_rows, positions
from sparsewise.tables.reading.cells import Cells, Reading
from sparsewise.tables.rows import as_counts
from sparsewise.terms.base import Levels


def score_file(
    model: TableModel,
    data: object,
    reading: Reading,
    drop: Sequence[str],
    notes: list[str],
    target: str | None = None,
    times: np.ndarray | None = None,
) -> Scores:
    """`target` is the name of the model's first, if the table has another for it."""
    outcome = model.outcome
    if target is not None:
        outcome = replace(outcome, targets=[target, *outcome.targets[1:]])
        model = replace(model, outcome=outcome)
    new = NewRows(model, read_for(model, data, reading, drop), reading, notes)
    values, truth = new.values(), _truth(new, outcome)
    weights, groups, repeats = _row_roles(new)
    if (unexposed := np.isinf(new.offset())).any():
        notes.append(f"Left out {counted(unexposed.sum(), 'row')} without exposure.")
        repeats = repeats * ~unexposed
    rows = np.repeat(np.arange(len(truth)), repeats * ~np.isnan(truth).any(axis=1))
    if not ((weights[rows] >= 0).all() and np.count_nonzero(weights[rows]) > 1):
        raise ValueError(
            f"A score needs two rows or more with a value for {listed(outcome.targets)}, and for "
            "each such row any weight must be 0 or more."
        )
    if outcome.null is None:
        notes.append(
            "The model does not record its training mean, so the score without variables uses "
            "this table's."
        )
        outcome = replace(outcome, null=outcome.mean_values(truth[rows], weights[rows]))
    strata = new.inputs("strata").get("strata", np.zeros(len(truth)))
    predicted = Predicted(
        truth=truth[rows],
        values=values[None, rows],
        null=outcome.null_values(new.offset())[None, rows],
        blocks=pd.factorize(strata[rows])[0][None],
        weights=weights[rows],
        units=np.arange(len(rows)) if groups is None else pd.factorize(groups[rows])[0],
    )
    scores = scores_of(outcome.metrics, predicted)
    if not scores:
        raise ValueError("A score needs an event and a row that outlasts it; add other rows.")
    inputs = {role: own[rows] for role, own in new.inputs("strata").items()}
    events = outcome.events_in(predicted.truth, new.predictors()[rows], inputs)
    scores |= events_score(predicted, events[None])
    if times is not None:
        risks = risks_of(new.at_times(times))[None, rows]
        causes = [_truth(new, each)[rows] for each in outcome.companions().values()]
        scores |= risk_scores(predicted, causes, risks, times)
    if (wild := outcome.is_wild(predicted)).any():
        first = f"row {rows[wild.argmax()] + 1}"
        notes.append(f"{wild_note(wild, first)} Check the values there, and their units.")
    if len(outcome.labels or ()) == 2 and "auc" not in scores:
        notes.append("The table has only one of the classes, so there is no AUC.")
    return scores


def _truth(new: NewRows, outcome: Outcome) -> np.ndarray:
    source = new.source
    if isinstance(source, Cells):
        return outcome.read_truth(new.read, source.place)

    def read(needed: Levels) -> dict[str, np.ndarray]:
        if len(needed) > 1:
            raise ValueError(f"A score needs {listed(list(needed))}; svmlight has one. Give CSV.")
        ((name, levels),) = needed.items()
        labels = np.array([f"{value:.15g}" for value in source.y], object)
        return {name: source.y if levels is None else labels}

    return outcome.read_truth(read, lambda row: f"row {row + 1}")


def _row_roles(new: NewRows) -> tuple[np.ndarray, np.ndarray | None, np.ndarray]:
    """Weights, groups and counts, from the columns that had those roles. Groups may be absent."""
    source, names, count = new.source, new.model.scoring_columns, count_rows(new.source)
    weights, groups, repeats = np.ones(count), None, np.ones(count, int)
    if not isinstance(source, Cells):
        return weights, groups, repeats
    if name := names.get("weights"):
        weights = new.read({name: None})[name]
    if (name := names.get("group")) and positions(source.names, [name]):
        groups = new.read({name: []})[name]
    if name := names.get("counts"):
        repeats = as_counts(new.read({name: None})[name], repr(name), source.place)
    return weights, groups, repeats
