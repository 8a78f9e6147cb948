"""The command's statistics: fit the planned model, doubt it, and collect what was found."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

from sparsewise.analysis import chance
from sparsewise.analysis.encoded import Table
from sparsewise.analysis.findings import Findings
from sparsewise.analysis.planning import Plan, plan
from sparsewise.analysis.request import Request
from sparsewise.analysis.scoring import readable_score
from sparsewise.estimators.stability import StabilitySelector
from sparsewise.estimators.stability_refit import settled
from sparsewise.io.table_model import TableModel
from sparsewise.path.api import l1_path

MOST_COMPANION_VARIABLES = 200


def analyse(table: Table, request: Request) -> Findings:
    notes = list(table.notes)
    planned = plan(table, request, notes)
    scales = table.scales  # names any column that the solvers would refuse
    model = planned.model.fit(table.X, planned.y, table.weights, table.groups)
    luck = _void_if_chance(table, planned, request.seed)
    metric, score = readable_score(table, planned)
    counts = np.bincount(planned.y) if planned.classes else np.empty(0, int)
    settings = vars(model.loss_) if hasattr(model, "loss_") else {}
    return Findings(
        method=planned.method + "".join(f" ({k} = {v:.3g})" for k, v in settings.items()),
        equation=_equation(table, planned),
        model=model,
        scales=scales,
        n_rows=len(table.y),
        folds=planned.folds,
        metric=metric,
        score=score,
        notes=notes,
        kept=list(table.kept),
        class_sizes=counts.tolist(),
        null_score=float(np.bincount(planned.y, table.shares).max()) if planned.classes else 0.0,
        units=planned.units,
        chance=luck,
        stability=_stability(table, planned, request) if request.stability else None,
        companions=None if getattr(model, "path_", None) else partial(_companions, table, planned),
    )


def _void_if_chance(table: Table, planned: Plan, seed: int) -> float | None:
    """Fall back on the null model if chance explains the selection, and return that chance."""
    model = planned.model
    penalized = np.ones(table.X.shape[1]) if table.penalty_factor is None else table.penalty_factor
    if not ((model.coef_ * penalized).any() and chance.is_in_doubt(model)):
        return None
    null = _null_model(model).fit(table.X, planned.y, table.weights)
    robust = not planned.classes and getattr(model, "loss", "squared") != "squared"
    share = chance.chance(table, _residuals(null, table, planned), robust, seed)
    if share <= chance.LEVEL:
        return None
    model.coef_, model.intercept_, model.best_index_ = null.coef_, null.intercept_, 0
    for name in {"alpha", "ldd", "exclusive"} & set(model.cv_results_):
        setattr(model, f"{name}_", float(model.cv_results_[name][0]))
    return share


def _null_model(model: Any) -> Any:
    beyond = {"alpha": 2 * model.cv_results_["alpha"][0], "ldd": 0.0}
    null = settled(model)
    return null.set_params(**{k: v for k, v in beyond.items() if k in null.get_params()})


def _residuals(null: Any, table: Table, planned: Plan) -> np.ndarray:
    if not planned.classes:
        return (planned.y - null.predict(table.X)).reshape(len(planned.y), -1)
    if not hasattr(null, "predict_proba"):
        null = clone(null).set_params(loss="logistic", alpha=1e6)
        null.fit(table.X, planned.y, table.weights)
    return np.eye(len(planned.classes))[planned.y] - null.predict_proba(table.X)


def _equation(table: Table, planned: Plan) -> TableModel:
    model = planned.model
    return TableModel(
        columns=table.columns,
        fills=table.fills,
        coef=np.atleast_2d(model.coef_) * planned.units[:, None],
        intercept=np.atleast_1d(model.intercept_) * planned.units,
        targets=table.targets,
        classes=planned.classes,
        logistic=hasattr(model, "predict_proba"),
        identifier=table.identifier,
        missing=tuple(table.missing),
    )


def _stability(table: Table, planned: Plan, request: Request) -> StabilitySelector:
    X, model = table.X, settled(planned.model)
    if table.gaps is not None:
        X = np.where(table.gaps, np.nan, X)
        model = make_pipeline(SimpleImputer(strategy="median", keep_empty_features=True), model)
    selector = StabilitySelector(model, n_jobs=request.n_jobs, random_state=request.seed)
    return selector.fit(X, planned.y, table.weights, table.groups)


def _companions(table: Table, planned: Plan) -> dict[str, Any]:
    """An exact lasso path for each target, or for each class against the rest."""
    labels = planned.classes or table.targets
    responses = np.eye(len(labels))[planned.y] if planned.classes else planned.y
    options: dict[str, Any] = {
        "sample_weight": table.weights,
        "penalty_factor": table.penalty_factor,
        "standardize": True,
        "alpha_min_ratio": 0.01,
        "max_features": MOST_COMPANION_VARIABLES + table.X.shape[1] * bool(table.kept),
    }
    return {label: l1_path(table.X, responses[:, k], **options) for k, label in enumerate(labels)}
