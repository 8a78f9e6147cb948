"""Run the peers that live in another interpreter, through a folder of raw arrays."""

import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from benchmarks.timing import RSCRIPT

ADELIE_PYTHON = os.environ.get("ADELIE_PYTHON")  # adelie needs NumPy 1, so its own environment
LONGEST = 14  # seconds, after which a peer is stopped


def _run(
    program: Any,
    script: str,
    X: Any,
    y: np.ndarray,
    alphas: np.ndarray,
    *settings: object,
    longest: float | None = None,
) -> tuple[float, np.ndarray]:
    """The time that the script reports, and its (columns, alphas) coefficients."""
    arrays = {"y": y.ravel(order="F"), "alphas": alphas}
    if sparse.issparse(X):
        arrays |= {"data": X.data, "indices": X.indices, "indptr": X.indptr}
    else:
        arrays["data"] = X.ravel(order="F")
    with tempfile.TemporaryDirectory() as folder:
        for name, values in arrays.items():
            values.astype(float).tofile(Path(folder, name))
        command = [program, Path(__file__).with_name(script), folder, *X.shape, *settings]
        done = subprocess.run(
            list(map(str, command)),
            check=True,
            stdout=subprocess.PIPE,
            timeout=longest or LONGEST,
            cwd=Path(__file__).parent,
        )
        return float(done.stdout), np.fromfile(Path(folder, "coefs")).reshape(-1, X.shape[1]).T


def glmnet(
    X: Any, y: np.ndarray, alphas: np.ndarray, thresh: float, family: str
) -> tuple[float, np.ndarray]:
    return _run(RSCRIPT, "glmnet.R", X, y, alphas, thresh, family)


def adelie(
    X: Any, y: np.ndarray, alphas: np.ndarray, tol: float, family: str = "binomial", size: int = 1
) -> tuple[float, np.ndarray]:
    """`size` consecutive columns form a group."""
    return _run(ADELIE_PYTHON, "run_adelie.py", X, y, alphas, tol, family, size)


def cv_glmnet(
    X: Any, y: np.ndarray, folds: np.ndarray, family: str, **settings: float
) -> tuple[float, np.ndarray]:
    """At its defaults, but for `settings`. Without `folds` it is only the path, at its end."""
    outcomes = np.column_stack([y, folds + 1 if len(folds) else np.zeros(len(y))])
    given = [f"{name}={value}" for name, value in settings.items()]
    return _run(RSCRIPT, "cv_glmnet.R", X, outcomes, np.empty(0), family, *given, longest=600)


def quantreg(X: np.ndarray, y: np.ndarray, alpha: float, q: float) -> tuple[float, np.ndarray]:
    """One lasso fit under the quantile loss. Its first coefficient is the intercept."""
    with_ones = np.column_stack([np.ones(len(y)), X])
    return _run(RSCRIPT, "quantreg.R", with_ones, y, np.array([alpha]), q, longest=600)
