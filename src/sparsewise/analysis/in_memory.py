"""The analysis of a table in memory: fit the planned model, test it, and collect the findings."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone

from sparsewise.analysis.assumptions import estimated_dispersion, hazard_warnings
from sparsewise.analysis.findings import Events, Findings, filling_note
from sparsewise.analysis.planning import Plan, plan
from sparsewise.analysis.request import Request
from sparsewise.analysis.target_warnings import target_warnings
from sparsewise.analysis.tuning_score import best_constant, tuning_score
from sparsewise.analysis.verdict import Choice
from sparsewise.data.checks import as_weights
from sparsewise.data.dataset import Dataset
from sparsewise.data.encoding import Encoding
from sparsewise.data.survival import as_strata
from sparsewise.estimators.stability import StabilitySelector
from sparsewise.inference.model_checks import martingale_residuals, pearson_residuals
from sparsewise.inference.permutation_test import permutation_p_value
from sparsewise.io.table_model import TableModel
from sparsewise.io.tables.table import Table
from sparsewise.losses.baseline_hazard import BaselineHazard
from sparsewise.losses.catalogue import implementation
from sparsewise.losses.cox import CoxFamily
from sparsewise.losses.tweedie import TweedieFamily
from sparsewise.path.api import l1_path
from sparsewise.path.result import Path

MOST_SLIDER_VARIABLES = 200


def analyze_table(table: Table, request: Request) -> Findings:
    notes: list[str] = []
    planned = plan(table, request, notes)
    given = table.X, planned.y, table.weights, table.groups
    model = planned.model.fit(*given, **table.inputs)
    data, encoding, n_missing = _encoded(table, planned.y, model.encoder_)
    choice = _verdict(model, data, planned, _unpenalized(encoding, table), request.seed)
    plain = model.with_best_params().set_params(**choice.strengths)
    metric, score = tuning_score(choice, planned, plain, data)
    loss, cautions, dispersion = implementation(planned.loss), target_warnings(table, planned), None
    if isinstance(loss, TweedieFamily):
        dispersion = estimated_dispersion(loss, plain, data, notes)
    if isinstance(loss, CoxFamily):
        cautions += hazard_warnings(loss, plain, data, encoding.variables, notes)
    messages = [caution.message for caution in cautions]
    selector = StabilitySelector(plain, n_jobs=request.n_jobs, random_state=request.seed)
    return Findings(
        method=planned.method + _in_brackets(planned.loss),
        model=_table_model(table, planned, choice, data, encoding),
        choice=choice,
        scales=data.design(centre=True, standardize=False).norms,
        n_rows=len(table.y),
        folds=planned.folds,
        metric=metric,
        score=score,
        notes=[*messages, *table.notes, *filling_note(n_missing, "median"), *notes],
        null_prediction=_null_prediction(table, planned, data),
        kept=list(table.kept),
        class_sizes=np.bincount(planned.y).tolist() if planned.classes else [],
        units=planned.units,
        max_overlap=request.max_overlap,
        stability=selector.fit(*given, **table.inputs) if request.stability else None,
        warnings=cautions,
        loss=planned.loss,
        dispersion=dispersion,
        events=_events(table) if table.is_survival else None,
    )


def _in_brackets(loss: Any) -> str:
    numbers = {name: value for name, value in vars(loss).items() if not isinstance(value, str)}
    return "".join(f" ({name} = {value:.3g})" for name, value in numbers.items())


def _table_model(
    table: Table, planned: Plan, choice: Choice, data: Dataset, encoding: Encoding
) -> TableModel:
    loss, baseline, intercept = implementation(planned.loss), None, choice.intercept * planned.units
    if isinstance(loss, CoxFamily):
        labels = as_strata(table.inputs.get("strata"), len(table.y))[1]
        baseline = BaselineHazard.of(loss, data, data.X @ choice.coef[0], labels)
        intercept = np.array([0.0 - baseline.mean_predictor])
    return TableModel(
        encoding=encoding,
        coef=choice.coef * planned.units[:, None],
        intercept=intercept,
        targets=table.targets,
        classes=planned.classes,
        logistic=hasattr(planned.model, "predict_proba"),
        identifier=table.identifier,
        missing=tuple(table.missing),
        log_link=loss.has_log_link or loss.for_survival,
        inputs={role: table.roles.inputs[role] for role in table.inputs},
        baseline=baseline,
    )


def _null_prediction(table: Table, planned: Plan, data: Dataset) -> np.ndarray:
    if planned.classes:
        return np.bincount(planned.y, data.weights)
    if table.is_survival:
        return np.ones(1)
    if implementation(planned.loss).has_log_link:
        return np.exp([best_constant(planned.loss, data)])
    return np.atleast_1d(data.weights @ (table.y if data.offset is None else table.y - data.offset))


def _events(table: Table) -> Events:
    columns = {role: name for role, name in table.roles.inputs.items() if role not in table.inputs}
    values = list(table.roles.event_values), list(table.censored_values)
    return Events(columns, *values, int(table.y[:, -1].sum()))


def _encoded(table: Table, y: np.ndarray, encoder: Any) -> tuple[Dataset, Encoding, dict[str, int]]:
    """The rows as the estimator saw them, the encoding for new rows, and the count of gaps."""
    data = Dataset(table.X, y, as_weights(table.weights, len(y)), groups=table.groups)
    data = replace(
        data, offset=table.offset, strata=as_strata(table.inputs.get("strata"), len(y))[0]
    )
    if encoder is None:
        return data, Encoding(dict.fromkeys(table.names), np.zeros(len(table.names))), {}
    encoding = encoder.encoding_
    X, gaps, n_missing, _ = encoding.encode(table.X)
    # An unseen level gets the average over the known ones.
    indicators = [variable.level is not None for variable in encoding.variables]
    fills = np.where(indicators, X.mean(axis=0), encoding.fills)
    return replace(data, X=X, gaps=gaps), replace(encoding, fills=fills), n_missing


def _unpenalized(encoding: Encoding, table: Table) -> np.ndarray:
    return np.array([name in table.kept for name in encoding.columns])[encoding.owners]


def _verdict(model: Any, data: Dataset, planned: Plan, kept: np.ndarray, seed: int) -> Choice:
    if not (choice := Choice.of(model)).is_in_doubt(kept):
        return choice
    beyond = dict.fromkeys(choice.strengths, 0.0) | {"alpha": 2 * choice.results["alpha"][0]}
    null = model.with_best_params().set_params(**beyond)
    null.fit(data.X, data.y, data.weights, **data.inputs)
    robust = implementation(planned.loss).linear_beyond is not None and not planned.classes
    p_value = permutation_p_value(data, _residuals(null, data, planned), kept, robust, seed)
    return choice.unless_noise(p_value, null.coef_, null.intercept_)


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
    return np.eye(len(planned.classes))[data.y] - null.predict_proba(data.X, **data.inputs)


def lasso_paths(table: Table, findings: Findings) -> list[Path]:
    """For a model with no path of its own: one for each target, or each class against the rest."""
    encoding, classes = findings.model.encoding, findings.model.classes
    X = table.X if sparse.issparse(table.X) else encoding.encode(table.X).X
    if classes:
        responses = np.eye(len(classes))[np.unique(table.y, return_inverse=True)[1]]
    else:
        responses = table.y / findings.units
    options: dict[str, Any] = {
        "sample_weight": table.weights,
        "penalty_factor": 1.0 - _unpenalized(encoding, table),
        "standardize": True,
        "alpha_min_ratio": 0.01,
        "max_features": MOST_SLIDER_VARIABLES + X.shape[1] * bool(table.kept),
    }
    return [l1_path(X, response, **options) for response in responses.T]
