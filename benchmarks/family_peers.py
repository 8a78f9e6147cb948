"""The peers in this interpreter, for Cox, Poisson and groups. Each gives (columns, alphas)."""

import multiprocessing
import warnings
from collections.abc import Callable
from functools import partial
from subprocess import TimeoutExpired
from typing import Any

import numpy as np

from benchmarks import external
from benchmarks.timing import best_time


def timed(solve: Callable[..., np.ndarray], *settings: Any) -> Callable[..., Any]:
    """In the form of the peers in `external`, and like them in a process that can be stopped."""

    def run(X: np.ndarray, y: np.ndarray, alphas: np.ndarray, tol: float) -> Any:
        X = np.asfortranarray(X)
        with warnings.catch_warnings(action="ignore"):  # the accuracy is measured instead
            solve(X, y, alphas[:3], tol, *settings)  # compile, before the process is copied
            with multiprocessing.get_context("fork").Pool(1) as pool:
                work = pool.apply_async(best_time, [partial(solve, X, y, alphas, tol, *settings)])
                try:
                    return work.get(external.LONGEST)
                except multiprocessing.TimeoutError:
                    raise TimeoutExpired(solve.__name__, external.LONGEST) from None

    return run


def coxnet(X: np.ndarray, y: np.ndarray, alphas: np.ndarray, tol: float) -> np.ndarray:
    from sksurv.linear_model import CoxnetSurvivalAnalysis
    from sksurv.util import Surv

    model = CoxnetSurvivalAnalysis(alphas=alphas, l1_ratio=1.0, tol=tol, max_iter=10**8)
    return model.fit(X, Surv.from_arrays(y[:, 1], y[:, 0])).coef_


def glum(X: np.ndarray, y: np.ndarray, alphas: np.ndarray, tol: float) -> np.ndarray:
    from glum import GeneralizedLinearRegressor

    options = {"l1_ratio": 1.0, "fit_intercept": False, "alpha_search": True, "gradient_tol": tol}
    model = GeneralizedLinearRegressor(family="poisson", alpha=alphas.tolist(), **options)
    return model.fit(X, y).coef_path_.T


def skglm_groups(
    X: np.ndarray, y: np.ndarray, alphas: np.ndarray, tol: float, loss: str, size: int
) -> np.ndarray:
    from skglm.datafits import LogisticGroup, QuadraticGroup
    from skglm.penalties import WeightedGroupL2
    from skglm.solvers import GroupBCD, GroupProxNewton
    from skglm.utils.data import grp_converter

    members, starts = grp_converter(size, X.shape[1])
    kinds = (QuadraticGroup, GroupBCD) if loss == "squared" else (LogisticGroup, GroupProxNewton)
    weights = np.full(len(starts) - 1, np.sqrt(size))
    coef, coefs = np.zeros(X.shape[1]), []
    for alpha in alphas:
        solver = kinds[1](tol=tol * alpha, fit_intercept=False, max_iter=1000)
        penalty = WeightedGroupL2(alpha, weights, starts, members)
        coef = solver.solve(X, y, kinds[0](starts, members), penalty, coef, X @ coef)[0]
        coefs.append(coef.copy())
    return np.array(coefs).T
