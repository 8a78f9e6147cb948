"""`infer` beside hidimstat's debiased lasso and knockpy's knockoffs, both of which it needs."""

import time
import warnings
from argparse import Namespace

import numpy as np
from scipy import stats
from threadpoolctl import threadpool_limits

import sparsewise as sw
from experiments.common import estimate, show
from experiments.planted import Setting, draw

SETTINGS = [Setting("AR(1)", 400, 1000, 0.25), Setting("Zeisel", 400, 1000, 0.4)]


def ours(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    return sw.infer(X, y).table.q_value.to_numpy() <= 0.1


def hidimstat(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    from hidimstat import DesparsifiedLasso

    model = DesparsifiedLasso(random_state=0)
    model.fit_importance(X, y)
    return stats.false_discovery_control(np.ravel(model.pvalues_)) <= 0.1


def knockpy(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    from knockpy import KnockoffFilter

    return KnockoffFilter(fstat="lasso", ksampler="gaussian").forward(X=X, y=y, fdr=0.1) > 0


def run(options: Namespace) -> dict:
    table = {}
    for setting in SETTINGS:
        for method in (ours, hidimstat, knockpy):
            found = []
            for seed in range(2 if options.quick else 4):
                X, y, coef, _ = draw(setting, seed, options)
                with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
                    start = time.process_time()
                    selected = method(X, y)
                false = selected[coef == 0].sum() / max(selected.sum(), 1)
                found.append([false, selected[coef != 0].mean(), time.process_time() - start])
            false, power, seconds = np.transpose(found)
            figures = {"false": estimate(false), "power": estimate(power)}
            table[f"{setting}: {method.__name__}"] = figures | {
                "seconds": float(np.median(seconds))
            }
    return show("At a target of 0.10, on one thread", table)
