"""The analysis of a table in memory: fit the planned model, test it, and collect the findings."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone

from sparsewise.analysis.findings import Findings, filling_note
from sparsewise.analysis.planning import Plan, plan
from sparsewise.analysis.request import Request
from sparsewise.analysis.tuning_score import tuning_score
from sparsewise.analysis.verdict import Choice
from sparsewise.data.checks import as_weights
from sparsewise.data.dataset import Dataset
from sparsewise.data.encoding import Encoding
from sparsewise.estimators.stability import StabilitySelector
from sparsewise.inference.permutation_test import permutation_p_value
from sparsewise.io.table_model import TableModel
from sparsewise.io.tables.table import Table
from sparsewise.path.api import l1_path
from sparsewise.path.result import Path

MOST_SLIDER_VARIABLES = 200


def analyze_table(table: Table, request: Request) -> Findings:
    task_notes: list[str] = []
    planned = plan(table, request, task_notes)
    model = planned.model.fit(table.X, planned.y, table.weights, table.groups)
    data, encoding, n_missing = _encoded(table, planned.y, model.encoder_)
    choice = _verdict(model, data, planned, _unpenalized(encoding, table), request.seed)
    plain = model.with_best_params().set_params(**choice.strengths)
    metric, score = tuning_score(choice, planned, plain, data)
    settings = vars(model.loss_) if hasattr(model, "loss_") else {}
    selector = StabilitySelector(plain, n_jobs=request.n_jobs, random_state=request.seed)
    given = table.X, planned.y, table.weights, table.groups
    return Findings(
        method=planned.method + "".join(f" ({k} = {v:.3g})" for k, v in settings.items()),
        model=TableModel(
            encoding=encoding,
            coef=choice.coef * planned.units[:, None],
            intercept=choice.intercept * planned.units,
            targets=table.targets,
            classes=planned.classes,
            logistic=hasattr(model, "predict_proba"),
            identifier=table.identifier,
            missing=tuple(table.missing),
        ),
        choice=choice,
        scales=data.design(centre=True, standardize=False).norms,
        n_rows=len(table.y),
        folds=planned.folds,
        metric=metric,
        score=score,
        notes=[*table.notes, *filling_note(n_missing, "median"), *task_notes],
        null_prediction=(
            np.bincount(planned.y, data.weights)
            if planned.classes
            else np.atleast_1d(data.weights @ table.y)
        ),
        kept=list(table.kept),
        class_sizes=np.bincount(planned.y).tolist() if planned.classes else [],
        units=planned.units,
        max_overlap=request.max_overlap,
        stability=selector.fit(*given) if request.stability else None,
    )


def _encoded(table: Table, y: np.ndarray, encoder: Any) -> tuple[Dataset, Encoding, dict[str, int]]:
    """The rows as the estimator saw them, the encoding for new rows, and the count of gaps."""
    data = Dataset(table.X, y, as_weights(table.weights, len(y)), groups=table.groups)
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
    null.fit(data.X, data.y, data.weights)
    robust = not planned.classes and getattr(model, "loss", "squared") != "squared"
    p_value = permutation_p_value(data, _residuals(null, data, planned), kept, robust, seed)
    return choice.unless_noise(p_value, null.coef_, null.intercept_)


def _residuals(null: Any, data: Dataset, planned: Plan) -> np.ndarray:
    if not planned.classes:
        return (data.y - null.predict(data.X)).reshape(len(data.y), -1)
    if not hasattr(null, "predict_proba"):
        null = clone(null).set_params(loss="logistic", alpha=1e6).fit(data.X, data.y, data.weights)
    return np.eye(len(planned.classes))[data.y] - null.predict_proba(data.X)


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
