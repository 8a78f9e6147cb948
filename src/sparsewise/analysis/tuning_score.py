"""The cross-validated score, in the form that is easiest to read."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone

from sparsewise.analysis.planning import Plan
from sparsewise.analysis.verdict import Choice
from sparsewise.data.dataset import Dataset
from sparsewise.estimators.l1.path import l1_path
from sparsewise.losses.catalogue import implementation
from sparsewise.path.pilot import median
from sparsewise.selection.folds import row_folds
from sparsewise.selection.runner import run_folds
from sparsewise.selection.scores import SQUARED


def tuning_score(choice: Choice, plan: Plan, plain: Any, data: Dataset) -> tuple[str, float]:
    """Accuracy, or the share of a constant's error that is explained out of fold, and its name.

    `plain` is the unfitted estimator at the chosen strengths.
    """
    if plan.classes:
        return "accuracy", choice.result("mean_test_accuracy")
    if (loss := implementation(plan.loss)).for_survival:
        if np.isnan(concordance := choice.result("mean_test_concordance")):
            raise ValueError("No fold has an event and a row that outlasts it; add more rows.")
        return "concordance", concordance
    if data.y.ndim > 1:  # the targets have variance 1
        return "r2", 1 - choice.result("mean_test_squared_error")
    if data.offset is not None and not loss.has_log_link:
        data = replace(data, y=data.y - data.offset, offset=None)
    model, constant = plan.model, best_constant(plan.loss, data)
    if model.loss in ("huber", "absolute") and (
        typical := median(abs(data.y - constant), data.weights)
    ):
        # An outlier's own loss can be nearly all of the mean, whatever the model.
        folds = row_folds(model.cv, data, SQUARED, model.random_state)
        errors = np.concatenate(run_folds(partial(_errors, plain), folds, model.n_jobs))
        weights = np.concatenate([data.weights[test] for _, test in folds.splits])
        return "median_error_explained", float(1 - median(errors, weights) / typical)
    (null_loss,) = loss.mean_loss(data, data.with_offset(np.full((1, len(data.y), 1), constant)))
    metric = "deviance_explained" if loss.has_log_link else "loss_explained"
    share = 1 + choice.result("mean_test_score") / null_loss if null_loss else 0.0
    return "r2" if model.loss == "squared" else metric, float(share)


def best_constant(loss: Any, data: Dataset) -> float:
    nothing = np.zeros((len(data.y), 1))
    return l1_path(
        nothing, data.y, loss, sample_weight=data.weights, offset=data.offset
    ).intercepts[0]


def _errors(plain: Any, train: Dataset, test: Dataset) -> np.ndarray:
    return np.abs(test.y - clone(plain).fit(train.X, train.y, train.weights).predict(test.X))
