"""Learn the terms, tune the model and test it, on rows in memory. An outer fold repeats it all."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.base import clone

from sparsewise.analysis.folds import folds_for
from sparsewise.analysis.source import as_dataset, count_sizes, table_model
from sparsewise.analysis.verdict import judged, null_strengths
from sparsewise.data.dataset import Dataset
from sparsewise.inference.permutation_test import NullTest, permutation_p_value
from sparsewise.inference.prewhitening import prewhitened
from sparsewise.losses.catalogue import as_loss, implementation
from sparsewise.models.table_model import TableModel
from sparsewise.options import Options
from sparsewise.outcomes import rivals_of
from sparsewise.outcomes.base import Fit, Outcome, Plan, Setup, best_constant
from sparsewise.path.pilot import median
from sparsewise.report.findings import Choice, TuningScore
from sparsewise.selection.folds import row_folds
from sparsewise.selection.runner import run_folds
from sparsewise.selection.scores import SQUARED
from sparsewise.selection.splitters import units_of
from sparsewise.tables.table import Table
from sparsewise.terms.base import Training
from sparsewise.terms.encoding import Encoded, Encoding

FEWEST_FREE_ROWS = 10  # a smaller level of a kept column too often has only one outcome


class RowsFit(NamedTuple):
    model: TableModel
    fit: Fit
    plan: Plan  # whose estimator is now fitted
    choice: Choice
    test: NullTest
    folds: int
    gaps: dict[str, int]


def fit_rows(table: Table, outcome: Outcome, options: Options, notes: list[str]) -> RowsFit:
    """As the outcome that was claimed, unless a rival predicts the held-out rows better."""
    best = _fit_as(table, outcome, options, notes)
    # Where nothing beats chance, a second try would only be a second chance for noise.
    rivals = rivals_of(outcome, table, options) if best.choice.coef.any() else []
    if not rivals:
        return best
    fits = [best, *(_fit_as(table, rival, options, []) for rival in rivals)]
    best = min(fits, key=_held_out_error)
    beaten = [other.plan.model for other in fits if other is not best]
    return best._replace(fit=replace(best.fit, beaten=beaten))


def _held_out_error(found: RowsFit) -> float:
    """The squared error, which judges any family's means, and sees a log link explode."""
    error = found.choice.result("mean_test_squared_error")
    return error if found.choice.coef.any() and np.isfinite(error) else np.inf


def _fit_as(table: Table, outcome: Outcome, options: Options, notes: list[str]) -> RowsFit:
    outcome.check_rows(table, options, notes)
    encoding, encoded = learn_terms(table, outcome, notes)
    cv, folds = folds_for(table, outcome, options)
    tuning = {
        "standardize": True,
        "cv": cv,
        "rule": options.rule or "1se",
        "n_jobs": options.jobs,
        "random_state": options.random_state,
    }
    penalty = _penalty(table, outcome, options, encoding)
    plan = outcome.plan(Setup(table, options, tuning, penalty, notes))
    plan.estimator.fit(encoded, plan.y, table.weights, table.groups, **table.inputs)
    data = as_dataset(table, encoded, plan.y)
    choice, test = _verdict(plan, data, table, outcome, options, encoding.in_groups(table.kept))
    fit = Fit(
        table=table,
        options=options,
        encoding=encoding,
        data=data,
        loss=getattr(plan.estimator, "loss_", None) or as_loss(outcome.loss(options)),
        coef=choice.coef * plan.units[:, None],
        intercept=choice.intercept * plan.units,
        sizes=count_sizes(outcome, table),
        factors=penalty.get("penalty_factor"),
    )
    outcome, intercept = outcome.fitted(fit)
    model = table_model(outcome, fit, intercept)
    return RowsFit(model, fit, plan, choice, test, folds, encoded.n_missing)


def learn_terms(table: Table, outcome: Outcome, notes: list[str]) -> tuple[Encoding, Encoded]:
    if sparse.issparse(table.X):
        encoding = Encoding.of_numbers(table.names, np.zeros(len(table.names)))
        return encoding, Encoded(table.X, None, {}, [])
    rows = table if table.weights is None else table.take(np.flatnonzero(table.weights))
    encoding = Encoding.fit(Training(rows.X, outcome.parts(rows), table.kept, notes))
    return encoding, encoding.encode(table.X)


def _penalty(
    table: Table, outcome: Outcome, options: Options, encoding: Encoding
) -> dict[str, Any]:
    """What --keep and the flags on groups mean for each variable of an L1 estimator."""
    settings: dict[str, Any] = {"l1_ratio": options.l1_ratio}
    if table.kept:
        factors = 1.0 - encoding.in_groups(table.kept)
        if outcome.can_separate():
            _penalize_rare_levels(factors, table, encoding)
        settings["penalty_factor"] = factors
    if options.has_groups:
        labels = np.array([_group_of(name, table, options) for name in encoding.groups], object)
        settings |= {"feature_groups": labels[encoding.owners], "group_ratio": options.group_ratio}
    return settings


def _group_of(name: str, table: Table, options: Options) -> str | None:
    """A kept column is in none, since a group has one penalty factor."""
    if name in table.kept:
        return None
    if name in table.column_groups:
        return f"group {table.column_groups[name]}"
    return f"column {name}" if options.whole_columns else None


def _penalize_rare_levels(factors: np.ndarray, table: Table, encoding: Encoding) -> None:
    """Of a kept column: a level that has a single class, or no event, has no best fit.

    The commonest level is penalized too, or else the intercept would stand in for the rare ones.
    """
    for name in table.kept:
        if len(levels := encoding.columns[name] or []) > 2:
            sizes = table.X[name].value_counts()[levels].to_numpy()
            order = np.argsort(-sizes, kind="stable")
            penalized = sizes < min(FEWEST_FREE_ROWS, sizes[order[1]])
            penalized[order[0]] = True
            factors[encoding.in_groups([name])] = penalized


def _verdict(
    plan: Plan, data: Dataset, table: Table, outcome: Outcome, options: Options, kept: np.ndarray
) -> tuple[Choice, NullTest]:
    """The test has a seed of its own, so that the verdict does not hang on the user's."""

    def fitted(strengths: dict[str, float]) -> Any:
        return plain_at(plan, strengths).fit(data.X, data.y, data.weights, **data.inputs)

    def coefficients(strengths: dict[str, float]) -> tuple[np.ndarray, np.ndarray]:
        plain = fitted(strengths)
        return plain.coef_, plain.intercept_

    choice = _choice_of(plan.estimator)
    residuals = outcome.residuals(fitted(null_strengths(choice)), data)
    if table.times is None:
        rows = replace(data, groups=units_of(data))
    else:
        rows, residuals = prewhitened(data, residuals, table.times)
    test = permutation_p_value(rows, residuals, kept, outcome.by_ranks)
    trust = table.times is None
    return judged(choice, test.p_value, kept, coefficients, options.max_overlap, trust), test


def plain_at(plan: Plan, strengths: dict[str, float]) -> Any:
    """The unfitted estimator for one penalized fit, with no refit after it."""
    plain = plan.estimator.with_best_params().set_params(**strengths)
    return plain.set_params(relax=False) if "relax" in plain.get_params() else plain


def _choice_of(estimator: Any) -> Choice:
    path = getattr(estimator, "path_", None) or {}
    return Choice(
        coef=np.atleast_2d(estimator.coef_),
        intercept=np.atleast_1d(estimator.intercept_),
        results=estimator.cv_results_,
        index=estimator.best_index_,
        paths=list(path.values()) if isinstance(path, dict) else [path],
        refits=getattr(estimator, "_refits", None),
        reassigned=bool(getattr(estimator, "reassigned_", False)),
    )


def tuning_score(found: RowsFit, plain: Any) -> TuningScore:
    """The cross-validated score, in the form that is easiest to read."""
    data, choice, estimator = found.fit.data, found.choice, found.plan.estimator
    loss = implementation(found.fit.loss)
    if "mean_test_accuracy" in choice.results:
        return TuningScore("accuracy", choice.result("mean_test_accuracy"))
    if "mean_test_concordance" in choice.results:
        if np.isnan(concordance := choice.result("mean_test_concordance")):
            raise ValueError("No fold has an event and a row that outlasts it; add more rows.")
        return TuningScore("concordance", concordance)
    if data.y.ndim > 1:  # the targets have variance 1
        return TuningScore("r2", 1 - choice.result("mean_test_squared_error"))
    constant = best_constant(found.fit.loss, data)
    if estimator.loss in ("huber", "absolute"):
        if data.offset is not None:
            data = replace(data, y=data.y - data.offset, offset=None)
        if typical := median(abs(data.y - constant), data.weights):
            # An outlier's own loss can be nearly all of the mean, whatever the model.
            folds = row_folds(estimator.cv, data, SQUARED, estimator.random_state)
            errors = np.concatenate(run_folds(partial(_errors, plain), folds, estimator.n_jobs))
            weights = np.concatenate([data.weights[test] for _, test in folds.splits])
            return TuningScore("median_error_explained", 1 - median(errors, weights) / typical)
    (null_loss,) = loss.mean_loss(data, data.with_offset(np.full((1, len(data.y), 1), constant)))
    name = "deviance_explained" if loss.has_log_link else "loss_explained"
    share = 1 + choice.result("mean_test_score") / null_loss if null_loss else 0.0
    return TuningScore("r2" if estimator.loss == "squared" else name, float(share))


def _errors(plain: Any, train: Dataset, test: Dataset) -> np.ndarray:
    return np.abs(test.y - clone(plain).fit(train.X, train.y, train.weights).predict(test.X))
