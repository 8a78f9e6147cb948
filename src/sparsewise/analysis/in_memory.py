"""Fit the planned model to a table in memory, and test it. An outer fold repeats all of this."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import logsumexp
from sklearn.base import clone

from sparsewise.analysis.planning import Plan, plan
from sparsewise.analysis.request import Request
from sparsewise.analysis.tuning_score import best_constant
from sparsewise.analysis.variables import Variables, variables_of_table
from sparsewise.analysis.verdict import Choice
from sparsewise.data.checks import as_weights
from sparsewise.data.dataset import Dataset
from sparsewise.data.survival import as_strata
from sparsewise.inference.model_checks import martingale_residuals, pearson_residuals
from sparsewise.inference.permutation_test import permutation_p_value
from sparsewise.inference.prewhitening import prewhitened
from sparsewise.losses.baseline_hazard import BaselineHazard
from sparsewise.losses.catalogue import implementation
from sparsewise.losses.cox import CoxFamily
from sparsewise.losses.tweedie import TweedieFamily
from sparsewise.models.table_model import TableModel
from sparsewise.selection.splitters import units_of
from sparsewise.tables.table import Table


class TableFit(NamedTuple):
    plan: Plan
    variables: Variables
    data: Dataset  # as the estimator saw it
    choice: Choice
    model: TableModel
    notes: list[str]


def fit_table(table: Table, request: Request) -> TableFit:
    notes: list[str] = []
    variables = variables_of_table(table, notes)
    planned, (X, gaps, *_) = plan(table, request, variables.encoding, notes), variables.encoded
    planned.model.fit(variables.encoded, planned.y, table.weights, table.groups, **table.inputs)
    weights, strata = as_weights(table.weights, len(table.y)), table.inputs.get("strata")
    data = Dataset(X, planned.y, weights, groups=table.groups, gaps=gaps, offset=table.offset)
    data = replace(data, strata=as_strata(strata, len(weights))[0])
    choice = _verdict(planned, data, variables.kept, table.times, request.max_overlap)
    model = _table_model(table, planned, choice, data, variables)
    model = _in_own_units(model, data) if request.log_target else model
    return TableFit(planned, variables, data, choice, model, notes)


def _table_model(
    table: Table, planned: Plan, choice: Choice, data: Dataset, variables: Variables
) -> TableModel:
    loss, baseline, intercept = implementation(planned.loss), None, choice.intercept * planned.units
    if isinstance(loss, CoxFamily):
        labels = as_strata(table.inputs.get("strata"), len(table.y))[1]
        baseline = BaselineHazard.of(loss, data, data.X @ choice.coef[0], labels)
        intercept = np.array([0.0 - baseline.mean_predictor])
    roles = table.roles
    named = {"weights": roles.weights, "counts": roles.counts, "group": roles.group, **roles.inputs}
    return TableModel(
        encoding=variables.encoding,
        coef=choice.coef * planned.units[:, None],
        intercept=intercept,
        targets=table.targets,
        classes=planned.classes,
        logistic=hasattr(planned.model, "predict_proba"),
        identifier=table.identifier,
        missing=tuple(table.missing),
        log_link=loss.has_log_link or loss.for_survival,
        inputs={role: roles.inputs[role] for role in table.inputs},
        baseline=baseline,
        limits=None if sparse.issparse(table.X) else _limits(data.X, choice.coef.any(axis=0)),
        null_prediction=_null_prediction(table, planned, data),
        power=getattr(loss, "power", None),
        normalization=table.normalization,
        scoring_columns={k: name for k, name in named.items() if name and k not in table.inputs},
        statuses=dict.fromkeys(roles.event_values, True)
        | dict.fromkeys(table.censored_values, False),
    )


def _limits(X: Any, used: Any) -> np.ndarray:
    """The range, widened by its own length on each side, and rounded to hide any row's value."""
    limits = np.zeros((len(used), 2))
    for j in np.flatnonzero(used):
        low, high = float(X[:, [j]].min()), float(X[:, [j]].max())
        digits = 1 - int(np.floor(np.log10(high - low or 1.0)))
        limits[j] = round(2 * low - high, digits), round(2 * high - low, digits)
    return limits


def _in_own_units(model: TableModel, data: Dataset) -> TableModel:
    """Duan's smearing: the mean is exp(fit) times the mean of exp(residual)."""
    offset = 0.0 if data.offset is None else data.offset
    intercept = logsumexp(data.y - offset - data.X @ model.coef[0], b=data.weights)
    null = np.exp([logsumexp(data.y - offset, b=data.weights)])
    return replace(model, intercept=np.array([intercept]), log_link=True, null_prediction=null)


def _null_prediction(table: Table, planned: Plan, data: Dataset) -> np.ndarray:
    if planned.classes:
        return np.bincount(planned.y, data.weights)
    if table.is_survival:
        return np.ones(1)
    if implementation(planned.loss).has_log_link:
        return np.exp([best_constant(planned.loss, data)])
    return np.atleast_1d(data.weights @ (table.y if data.offset is None else table.y - data.offset))


def _verdict(
    planned: Plan, data: Dataset, kept: np.ndarray, times: Any, max_overlap: float | None
) -> Choice:
    """The test has a seed of its own, so that the verdict does not hang on the user's."""

    def fitted(strengths: dict[str, float]) -> Any:
        plain = planned.model.with_best_params().set_params(**strengths)
        return plain.fit(data.X, data.y, data.weights, **data.inputs)

    def fit(strengths: dict[str, float]) -> tuple[Any, Any]:
        return (plain := fitted(strengths)).coef_, plain.intercept_

    choice, loss = Choice.of(planned.model), implementation(planned.loss)
    residuals = _residuals(fitted(choice.null_strengths), data, planned)
    rows = replace(data, groups=units_of(data))
    if times is not None:
        rows, residuals = prewhitened(data, residuals, times)
    by_ranks = loss.task == "regression" and not loss.has_log_link
    p_value = permutation_p_value(rows, residuals, kept, by_ranks).p_value
    return choice.judged(p_value, kept, fit, max_overlap, trust=times is None)


def _residuals(null: Any, data: Dataset, planned: Plan) -> np.ndarray:
    if isinstance(loss := implementation(planned.loss), CoxFamily):
        return martingale_residuals(loss, data, data.X @ null.coef_)[:, None]
    if isinstance(loss, TweedieFamily):
        return pearson_residuals(loss, data, data.X @ null.coef_ + null.intercept_)[:, None]
    if not planned.classes:
        return (data.y - null.predict(data.X, **data.inputs)).reshape(len(data.y), -1)
    if not hasattr(null, "predict_proba"):
        null = clone(null).set_params(loss="logistic", alpha=1e6)
        null.fit(data.X, data.y, data.weights, **data.inputs)
    residuals = np.eye(len(planned.classes))[data.y] - null.predict_proba(data.X, **data.inputs)
    return residuals[:, len(planned.classes) == 2 :]
