"""Predict each row by an analysis that never saw it: outer folds around all that was learned."""

import warnings
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse

from sparsewise.analysis.findings import Findings, HeldOut
from sparsewise.analysis.in_memory import fit_table
from sparsewise.analysis.metrics import Predicted, scores_of
from sparsewise.analysis.new_scores import as_values, null_values
from sparsewise.analysis.planning import forward_folds
from sparsewise.analysis.request import Request
from sparsewise.data.dataset import Dataset
from sparsewise.data.survival import as_strata
from sparsewise.losses.catalogue import Squared, implementation
from sparsewise.losses.smooth import Family
from sparsewise.models.table_model import TableModel, as_scores, typed_scores
from sparsewise.selection.folds import IndexFolds, Split
from sparsewise.selection.runner import run_folds
from sparsewise.selection.splitters import as_splitter, seeded_splitter, units_of
from sparsewise.tables.table import Table

OUTER_FOLDS, FEWEST_ROWS = 5, 20
MOST_REPEATS, PREDICTIONS_WANTED = 4, 600
SECONDS, SECONDS_FOR_REPEATS = 60, 20  # on a typical core, as estimated from the table's size


def count_repeats(table: Table, request: Request, findings: Findings) -> int:
    """How many rounds of outer folds to run, which is 0 for none."""
    seconds = OUTER_FOLDS * _seconds(table, findings)
    if not (request.holdout or (request.holdout is None and seconds <= SECONDS)):
        return 0
    if len(table.y) < FEWEST_ROWS and not request.holdout:
        return 0
    wanted = 1 if table.times is not None else np.ceil(PREDICTIONS_WANTED / len(table.y))
    return int(np.clip(min(wanted, SECONDS_FOR_REPEATS // seconds), 1, MOST_REPEATS))


def _seconds(table: Table, findings: Findings) -> float:
    """About how long one analysis takes."""
    (responses, width), count = findings.model.coef.shape, len(table.y)
    cells = 10 * table.X.nnz if sparse.issparse(table.X) else count * width
    if responses > 1:
        smooth = findings.model.logistic or findings.loss == Squared()  # and so screened
        return responses * (0.7 + (1e-6 if smooth else 2e-5) * cells)
    if findings.loss == Squared():
        return 0.2 + 3e-6 * cells
    if isinstance(implementation(findings.loss), Family):
        return 0.6 + 1e-5 * cells
    return 0.5 + 5e-5 * cells + 5e-4 * count  # an exact path has vertices for each row


def outer_folds(table: Table, request: Request, findings: Findings, repeats: int) -> HeldOut:
    model, count = findings.model, len(table.y)
    codes = np.unique(table.y, return_inverse=True)[1] if model.classes else None
    truth = (table.y if codes is None else codes).reshape(count, -1).astype(float)
    strata = as_strata(table.inputs.get("strata"), count)[0]
    balanced = truth[:, -1].astype(int) * (findings.task != "regression")
    rows = Dataset(None, balanced, np.full(count, 1 / count), groups=table.groups, strata=strata)
    rows = replace(rows, groups=units_of(rows))
    rounds = [_splits(table, rows, findings, request.seed, k) for k in range(repeats)]
    inner = replace(request, task=findings.task, jobs=1, scheduler=None)
    folds = IndexFolds([split for splits in rounds for split in splits])
    with warnings.catch_warnings(action="ignore"):  # the fit to all rows has given them
        parts = iter(
            run_folds(partial(_predict, table, inner, model), folds, request.n_jobs, "outer folds")
        )
    values, null = np.zeros((2, repeats, count, len(model.classes or model.targets)))
    blocks = np.full((repeats, count), -1)
    for k, splits in enumerate(rounds):
        for fold, (_, test) in enumerate(splits):
            (values[k, test], null[k, test]), blocks[k, test] = next(parts), fold
    tested = np.flatnonzero(blocks[0] >= 0)
    blocks = blocks if strata is None else blocks + OUTER_FOLDS * strata
    weights = np.ones(count) if table.weights is None else table.weights
    by_repeat = values[:, tested], null[:, tested], blocks[:, tested]
    units = resampled_units(table, rows.groups, tested)
    predicted = Predicted(truth[tested], *by_repeat, weights[tested], units)
    return HeldOut(tested, predicted, scores_of(model, predicted), len(rounds[0]))


def _splits(table: Table, rows: Dataset, findings: Findings, seed: int, repeat: int) -> list[Split]:
    if table.times is not None:
        return forward_folds(table.times, OUTER_FOLDS)
    seed, balanced = (seed + repeat) % 2**32, findings.task != "regression"
    count = min(OUTER_FOLDS, len(rows.y if rows.groups is None else np.unique(rows.groups)))
    cv = seeded_splitter(count, rows.groups is not None, balanced, seed)
    return list(as_splitter(cv, rows, balanced, seed).split(rows.y, rows.y, rows.groups))


def resampled_units(table: Table, groups: np.ndarray | None, tested: np.ndarray) -> np.ndarray:
    """What is resampled whole. Neighbours in time stay together."""
    if table.times is not None:
        return pd.factorize(table.times[tested] // int(np.sqrt(table.times.max() + 1)))[0]
    return np.arange(len(tested)) if groups is None else pd.factorize(groups[tested])[0]


def _predict(
    table: Table, request: Request, whole: TableModel, train: np.ndarray, test: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The test rows' values from the analysis of the others, and from its null model."""
    try:
        model, new = fit_table(table.take(train), request).model, table.take(test)
    except ValueError as error:
        raise ValueError(f"An outer fold has too little to analyze. {error}") from error
    if sparse.issparse(new.X):
        offset = 0.0 if new.offset is None else new.offset[:, None]
        scores = as_scores(model, new.X @ model.coef.T + offset)
    else:
        scores = typed_scores(model, new.X, [], new.offset)
    found = as_values(model, scores), null_values(model, len(test), new.offset)
    if not (model.classes and whole.classes):
        return found
    places = np.equal.outer(model.classes, whole.classes)  # a class unseen here has probability 0
    return found[0] @ places, found[1] @ places


def as_frame(model: TableModel, held_out: HeldOut, positions: np.ndarray) -> pd.DataFrame:
    """The first repeat, with the columns that `predict` gives."""
    values = held_out.predicted.values[0]
    if model.classes_ is not None:
        columns = {"prediction": model.classes_[values.argmax(axis=1)].tolist()}
        names = [f"probability_{label}" for label in model.classes_] if model.logistic else []
    else:
        several = [f"prediction_{target}" for target in model.targets]
        columns, names = {}, several if len(several) > 1 else ["prediction"]
    columns |= zip(names, values.T, strict=False)
    return pd.DataFrame(columns, positions[held_out.rows]).sort_index(kind="stable")
