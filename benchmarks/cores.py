"""What a second core gives, through `n_jobs` or through BLAS, and what one core can do at most."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from threadpoolctl import threadpool_limits

import sparsewise as sw
from benchmarks import problems
from benchmarks.timing import best_time, duration, header, row


def _seconds(job: Callable[..., Any], blas: int, *n_jobs: int) -> float:
    with threadpool_limits(blas):
        return best_time(partial(job, *n_jobs), budget=1.0)[0]


def _tune(model: BaseEstimator, X: Any, y: np.ndarray, n_jobs: int) -> None:
    model.set_params(cv=10, n_jobs=n_jobs).fit(X, y)


def _cross_validation(data: Path) -> None:
    """Fits of a second or more."""
    header("Ten folds", "One core", "`n_jobs=2`")
    makers = problems.available(data)
    X, y = problems.correlated(5000, 1000)
    jobs = {
        "Lasso, wider": (sw.L1RegressorCV(), *makers["wider"]()),
        "Lasso, sparse": (sw.L1RegressorCV(), *makers["sparse"]()),
        "Logistic, 5000 × 1000": (sw.L1ClassifierCV(), X, problems.as_classes(y)),
        "Cox, 5000 × 1000": (sw.L1SurvivalCV(), X, problems.as_survival(y)),
    }
    for name, arguments in jobs.items():
        job = partial(_tune, *arguments)
        job(1)  # compile
        one, two = np.median([[_seconds(job, 1, count) for count in (1, 2)] for _ in range(3)], 0)
        row(name, duration(one), f"{one / two:.2f}×")


def _passes() -> None:
    header("One call", "One core", "Two BLAS threads")
    wide, tall = problems.correlated(500, 20_000), problems.correlated(50_000, 500)
    small, square = problems.correlated(200, 5000)[0], np.ones((1500, 1500))
    jobs = {
        "`l1_path`, 500 × 20,000": partial(sw.l1_path, *wide, alpha_min_ratio=0.01),
        "`l1_path`, 50,000 × 500": partial(sw.l1_path, *tall, alpha_min_ratio=0.01),
        "A product with 8 MB": partial(np.matmul, small, small[0]),
        "A product with 80 MB": partial(np.matmul, wide[0], wide[0][0]),
        "A matrix product of 6.75 GFLOP": partial(np.matmul, square, square),
    }
    for name, job in jobs.items():
        one, two = _seconds(job, 1), _seconds(job, 2)
        row(name, duration(one), f"{one / two:.2f}×")


def run(data: Path) -> None:
    _cross_validation(data)
    print()
    _passes()
