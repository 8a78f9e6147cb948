"""The cross-validated score, in the form that is easiest to read."""

from typing import Any

import numpy as np
from sklearn.base import clone

from sparsewise.analysis.encoded import Table
from sparsewise.analysis.planning import Plan
from sparsewise.data.imputation import refill_for
from sparsewise.estimators.stability_refit import settled
from sparsewise.path.api import l1_path
from sparsewise.path.pilot import median
from sparsewise.selection.folds import split


def readable_score(table: Table, plan: Plan) -> tuple[str, float]:
    """Accuracy, or the share of a constant's error that is explained out of fold, and its name."""
    model = plan.model
    chosen = {name: float(values[model.best_index_]) for name, values in model.cv_results_.items()}
    if plan.classes:
        return "accuracy", chosen["mean_test_accuracy"]
    if len(table.targets) > 1:  # which have variance 1
        return "r2", 1 - chosen["mean_test_squared_error"]
    nothing = np.zeros((len(plan.y), 1))
    constant = l1_path(nothing, plan.y, model.loss_, sample_weight=table.weights).intercepts[0]
    errors = plan.y - constant
    typical = median(np.abs(errors), table.shares)
    if model.loss in ("huber", "absolute") and typical:
        # An outlier's own loss can be nearly all of the mean, whatever the model.
        left = median(np.abs(_held_out_errors(table, model)), table.shares)
        return "median_error_explained", float(1 - left / typical)
    metric = "r2" if model.loss == "squared" else "loss_explained"
    return metric, float(1 + chosen["mean_test_score"] / (table.shares @ model.loss_._at(errors)))


def _held_out_errors(table: Table, model: Any) -> np.ndarray:
    errors, single = np.zeros(len(table.y)), settled(model)
    for train, test in split(model.cv, table.X, table.y, table.groups, table.shares):
        X = refill_for(model.cv)(table.X, train)
        fitted = clone(single).fit(X[train], table.y[train], table.shares[train])
        errors[test] = table.y[test] - fitted.predict(X[test])
    return errors
