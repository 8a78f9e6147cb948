"""Cox's model: its growth with the rows, and cross-validation on lymphoma genes beside glmnet."""

from functools import partial
from pathlib import Path

import numpy as np
from sklearn.model_selection import PredefinedSplit, StratifiedKFold
from sksurv.metrics import concordance_index_censored

import sparsewise as sw
from benchmarks import external, problems
from benchmarks.families import peak_memory
from benchmarks.timing import RSCRIPT, best_time, duration, header, row


def growth() -> None:
    header("Outcome", "Rows of 50 columns", "100 alphas", "Peak memory, over X")
    for kind in ("(time, event)", "(start, stop, event)"):
        for n in (10_000, 100_000):
            X, y = problems.correlated(n, 50)
            y = problems.as_survival(y)
            if "start" in kind:
                y = np.column_stack([y[:, 0] * np.random.default_rng(0).random(n), y])
            solve = partial(sw.l1_path, X, y, "cox", alpha_min_ratio=0.01)
            seconds = best_time(solve, budget=5)[0]
            row(kind, f"{n:,}", duration(seconds), f"{peak_memory(solve) / X.nbytes:.2f}")


def lymphoma(file: Path) -> None:
    with np.load(file) as data:
        X, y = data["X"].astype(float), np.column_stack([data["time"], data["event"]])
    seconds = best_time(lambda: sw.L1SurvivalCV(standardize=True).fit(X, y))[0]
    print(f"\nL1SurvivalCV on {X.shape[0]} x {X.shape[1]}: {duration(seconds)}\n")
    if not RSCRIPT:
        return
    found = []
    for train, test in StratifiedKFold(10, shuffle=True, random_state=0).split(X, y[:, 1]):
        folds = np.empty(len(train), int)
        folds[np.argsort(y[train, 1], kind="stable")] = np.arange(len(train)) % 5
        model = sw.L1SurvivalCV(standardize=True, cv=PredefinedSplit(folds)).fit(X[train], y[train])
        # Its path ends early, since the saturated end takes minutes and is never chosen.
        short = {"nlambda": 30, "lambda.min.ratio": 0.25}
        coefs = (
            model.coef_,
            external.cv_glmnet(X[train], y[train], folds, "cox", **short)[1].ravel(),
        )
        score = partial(concordance_index_censored, y[test, 1] > 0, y[test, 0])
        found.append([score(X[test] @ coef)[0] for coef in coefs])
    ours, theirs = np.transpose(found)
    header("In ten outer folds", "Held-out concordance")
    scores = {"sparsewise": ours, "cv.glmnet": theirs, "difference": ours - theirs}
    for name, values in scores.items():
        row(name, _with_error(values))


def _with_error(values: np.ndarray) -> str:
    return f"{values.mean():.3f} ± {values.std(ddof=1) / np.sqrt(len(values)):.3f}"


def run(data: Path) -> None:
    growth()
    if (data / "dlbcl_survival.npz").exists():
        lymphoma(data / "dlbcl_survival.npz")
