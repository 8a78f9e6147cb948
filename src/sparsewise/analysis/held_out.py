"""Predict each row by an analysis that never saw it: outer folds around all that was learned."""

import warnings
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse

from sparsewise.analysis.fitting import fit_rows, with_companions
from sparsewise.analysis.folds import forward_folds
from sparsewise.data.dataset import Dataset
from sparsewise.data.survival import as_strata
from sparsewise.losses.catalogue import Squared, implementation
from sparsewise.losses.smooth import Family
from sparsewise.models.predictions import Extras
from sparsewise.models.table_model import TableModel
from sparsewise.options import Options
from sparsewise.outcomes.base import Caution, Fit, Outcome
from sparsewise.outcomes.calibration import SLOPE
from sparsewise.outcomes.follow_up import events_score, risk_scores, risks_of
from sparsewise.outcomes.scores import Predicted, scores_of, wild_note
from sparsewise.report.findings import HeldOut
from sparsewise.selection.folds import IndexFolds, Split
from sparsewise.selection.runner import run_folds
from sparsewise.selection.splitters import as_splitter, seeded_splitter, units_of
from sparsewise.tables.table import Table
from sparsewise.terms.shapes import has_shapes

OUTER_FOLDS, FEWEST_ROWS = 5, 20
MOST_REPEATS, PREDICTIONS_WANTED = 4, 600  # repeats steady the score of a small table
SECONDS, SECONDS_FOR_REPEATS = 60, 20  # on a typical core, as estimated from the table's size
COST_OF_SHAPES = 3  # times that of the straight lines alone
FAR = 10  # times a column's median distance from its median: about 7 standard deviations


def count_repeats(fit: Fit) -> int:
    """How many rounds of outer folds to run, which is 0 for none."""
    table, asked, seconds = fit.table, fit.options.holdout, OUTER_FOLDS * _seconds(fit)
    if has_shapes(fit.encoding):
        seconds *= COST_OF_SHAPES
    if asked is False or (asked is None and (seconds > SECONDS or len(table.y) < FEWEST_ROWS)):
        return 0
    wanted = 1 if table.times is not None else np.ceil(PREDICTIONS_WANTED / len(table.y))
    return int(np.clip(min(wanted, SECONDS_FOR_REPEATS // seconds), 1, MOST_REPEATS))


def _seconds(fit: Fit) -> float:
    """About how long one analysis takes."""
    (responses, width), count = fit.coef.shape, len(fit.table.y)
    cells = count * width
    if sparse.issparse(fit.data.X):
        cells = min(10 * fit.data.X.nnz, cells)
    is_smooth = fit.loss == Squared() or isinstance(implementation(fit.loss), Family)
    if responses > 1:
        return responses * (0.7 + (1e-6 if is_smooth else 2e-5) * cells)
    if fit.loss == Squared():
        return 0.2 + 3e-6 * cells
    if is_smooth:
        return 0.6 + 1e-5 * cells
    return 0.5 + 5e-5 * cells + 5e-4 * count  # an exact path has vertices for each row


def outer_folds(
    table: Table, outcome: Outcome, options: Options, repeats: int, final: TableModel
) -> HeldOut:
    count, balance = len(table.y), outcome.balance(table)
    strata = as_strata(table.inputs.get("strata"), count)[0]
    codes = np.zeros(count, int) if balance is None else balance
    rows = Dataset(None, codes, np.full(count, 1 / count), groups=table.groups, strata=strata)
    rows = replace(rows, groups=units_of(rows))
    seeds = [(options.random_state + k) % 2**32 for k in range(repeats)]
    rounds = [_splits(table, rows, balance is not None, seed) for seed in seeds]
    times = Extras.of(options.times).times
    work = partial(_predict, table, outcome, replace(options, n_jobs=1, scheduler=None), times)
    folds = IndexFolds([split for splits in rounds for split in splits])
    with warnings.catch_warnings(action="ignore"):  # the fit to all rows has given them
        parts = iter(run_folds(work, folds, options.jobs, "outer folds"))
    values, null = np.zeros((2, repeats, count, len(outcome.value_names)))
    events = np.zeros((repeats, count, 2))
    risks = np.zeros((repeats, count, 0 if times is None else len(times)))
    blocks = np.full((repeats, count), -1)
    for k, splits in enumerate(rounds):
        for fold, (_, test) in enumerate(splits):
            values[k, test], null[k, test], events[k, test], risks[k, test] = next(parts)
            blocks[k, test] = fold
    tested = np.flatnonzero(blocks[0] >= 0)
    if strata is not None:
        blocks += OUTER_FOLDS * strata
    predicted = Predicted(
        truth=outcome.truth(table)[tested],
        values=values[:, tested],
        null=null[:, tested],
        blocks=blocks[:, tested],
        weights=np.ones(len(tested)) if table.weights is None else table.weights[tested],
        units=resampled_units(table, rows.groups, tested),
    )
    scores = scores_of(outcome.metrics, predicted, fitted=values_for(final, table)[tested])
    scores |= events_score(predicted, events[:, tested])
    if times is not None:
        causes = [each.truth(table)[tested] for each in outcome.companions().values()]
        fitted = _risks(final, table, times)[tested]
        scores |= risk_scores(predicted, causes, risks[:, tested], times, fitted)
    if not final.coef.any():  # it has no slope, even if some fold's model has
        scores = {name: score for name, score in scores.items() if not name.startswith(SLOPE)}
    return HeldOut(tested, predicted, scores, len(rounds[0]))


def wild_predictions(table: Table, outcome: Outcome, held_out: HeldOut | None) -> list[Caution]:
    if held_out is None or not (wild := outcome.is_wild(held_out.predicted)).any():
        return []
    row = int(held_out.rows[wild.argmax()])
    message = wild_note(wild, table.place(row), "held-out prediction")
    if (name := _furthest_column(table, row)) is None:
        return [Caution("wild_prediction", [], f"{message} Check that row.")]
    message += f" Check {name!r}, which is {table.X[name].iloc[row]:g} there."
    return [Caution("wild_prediction", [name], message)]


def _furthest_column(table: Table, row: int) -> str | None:
    """That in which the row lies furthest from the others, if it lies far out in any."""
    if sparse.issparse(table.X):
        return None
    numbers = table.X.select_dtypes("number")
    distances = (numbers - numbers.median()).abs()
    usual = distances.where(distances > 0).median()
    far = (distances.iloc[row] / usual).dropna()
    return far.idxmax() if (far > FAR).any() else None


def _splits(table: Table, rows: Dataset, balanced: bool, seed: int) -> list[Split]:
    if table.times is not None:
        return forward_folds(table.times, OUTER_FOLDS)
    count = min(OUTER_FOLDS, len(rows.y if rows.groups is None else np.unique(rows.groups)))
    cv = seeded_splitter(count, rows.groups is not None, balanced, seed)
    return list(as_splitter(cv, rows, balanced, seed).split(rows.y, rows.y, rows.groups))


def resampled_units(table: Table, groups: np.ndarray | None, tested: np.ndarray) -> np.ndarray:
    """What is resampled whole. Neighbours in time stay together."""
    if table.times is not None:
        return pd.factorize(table.times[tested] // int(np.sqrt(table.times.max() + 1)))[0]
    return np.arange(len(tested)) if groups is None else pd.factorize(groups[tested])[0]


def _predict(
    table: Table,
    whole: Outcome,
    options: Options,
    times: np.ndarray | None,
    train: np.ndarray,
    test: np.ndarray,
) -> tuple[np.ndarray, ...]:
    """The test rows' values from the analysis of the others, its null model's, events and risks."""
    known, new = table.take(train), table.take(test)
    try:
        found = fit_rows(known, whole.for_rows(known), options, [])
        model = found.model if times is None else with_companions(found)
    except ValueError as error:
        raise ValueError(f"An outer fold has too little to analyze. {error}") from error
    offset = np.zeros(len(test)) if new.offset is None else new.offset
    # A class that these training rows lack has probability 0.
    places = np.equal.outer(model.outcome.value_names, whole.value_names)
    predictors = _predictors(model, new)
    return (
        model.outcome.values(predictors + model.intercept) @ places,
        model.outcome.null_values(offset) @ places,
        model.outcome.events_in(whole.truth(new), predictors, new.inputs),
        np.empty((len(test), 0)) if times is None else _risks(model, new, times),
    )


def _risks(model: TableModel, table: Table, times: np.ndarray) -> np.ndarray:
    others = list(model.companions.values())
    predictors = np.hstack([_predictors(each, table) for each in (model, *others)])
    outcomes = [each.outcome for each in others]
    return risks_of(model.outcome.at_times(predictors, table.inputs, times, [], outcomes))


def values_for(model: TableModel, table: Table) -> np.ndarray:
    return model.outcome.values(_predictors(model, table) + model.intercept)


def _predictors(model: TableModel, table: Table) -> np.ndarray:
    """With any offset, but without the intercept."""
    if sparse.issparse(table.X):
        predictors = model.encoding.encode(table.X).X @ model.coef.T
    else:
        predictors = model.products(table.X, [])
    return predictors if table.offset is None else predictors + table.offset[:, None]
