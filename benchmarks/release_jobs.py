"""Jobs on the released interface alone. As a program, it runs those named on standard input."""

import contextlib
import io
import json
import sys
import time
import warnings
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

import sparsewise as sw
from benchmarks import problems
from sparsewise.cli import main

SAME_WORK = ["--no-holdout"] * hasattr(sw, "infer")  # the first release has no outer folds

SHAPES = ["wide", "square", "tall", "sparse"]
DENSE_SETS = ["riboflavin", "golub_leukemia", "alon_colon", "khan_srbct", "spam", "zeisel_cells"]
SPARSE_SETS = ["dexter", "reuters_r8"]
MOST_WORDS = 2000

Job = Callable[[], Any]  # gives the coefficients, or the command's JSON


@cache
def problem(shape: str, classes: int = 0) -> problems.Problem:
    X, y = problems.available(Path())[shape]()
    return X, np.digitize(y, np.quantile(y, np.arange(1, classes) / classes)) if classes else y


def path(shape: str, loss: str, classes: int = 0) -> np.ndarray:
    found = sw.l1_path(*problem(shape, classes), loss, fit_intercept=False, alpha_min_ratio=0.01)
    return found.at(found.alphas[-1])[0]


def fit(model: Any, shape: str, classes: int = 0, form: Callable = lambda X: X) -> np.ndarray:
    X, y = problem(shape, classes)
    found = model.fit(form(X), y)
    return found.frequencies_ if hasattr(found, "frequencies_") else found.coef_


def command(file: Path, target: str) -> dict[str, Any]:
    with contextlib.redirect_stdout(io.StringIO()) as out:
        assert main(["fit", str(file), "--target", target, "--json", *SAME_WORK]) == 0
    return json.loads(out.getvalue())


def write_tables(data: Path, folder: Path) -> None:
    """The real data sets, as a user would hold them."""
    for name in [*DENSE_SETS, *SPARSE_SETS]:
        if not (data / f"{name}.npz").exists():
            continue
        with np.load(data / f"{name}.npz") as stored:
            y = stored["y"]
            if name in SPARSE_SETS:
                X = sparse.load_npz(data / f"{name}.npz").astype(float)
                X = X[:, :MOST_WORDS] if name == "reuters_r8" else X
                dump_svmlight_file(X, y, str(folder / f"{name}.svm"))
            else:
                y = stored["class_names"][y] if "class_names" in stored else y
                frame = pd.DataFrame(stored["X"]).add_prefix("g").assign(y=y)
                frame.to_csv(folder / f"{name}.csv", index=False)
    if (data / "prostate.csv").exists():
        prostate = pd.read_csv(data / "prostate.csv").rename(columns={"lpsa": "y"})
        prostate.to_csv(folder / "prostate.csv", index=False)


def jobs(tables: Path) -> dict[str, Job]:
    found: dict[str, Job] = {}
    for shape in SHAPES:
        found[f"Lasso path, {shape}"] = partial(path, shape, "squared")
        found[f"Logistic path, {shape}"] = partial(path, shape, "logistic", 2)
    for shape in SHAPES[:3]:
        for loss, classes in {"huber": 0, "absolute": 0, "squared_hinge": 2, "hinge": 2}.items():
            found[f"Path of the {loss} loss, {shape}"] = partial(path, shape, loss, classes)
        found[f"`L1RegressorCV`, {shape}"] = partial(fit, sw.L1RegressorCV(), shape)
    found |= {
        "`L1RegressorCV`, wide frame": partial(fit, sw.L1RegressorCV(), "wide", 0, pd.DataFrame),
        "`L1RegressorCV`, tall frame": partial(fit, sw.L1RegressorCV(), "tall", 0, pd.DataFrame),
        "`L1RegressorCV`, Huber, tall": partial(fit, sw.L1RegressorCV(loss="huber"), "tall"),
        "`L1ClassifierCV`, wide": partial(fit, sw.L1ClassifierCV(), "wide", 2),
        "`L1ClassifierCV`, tall": partial(fit, sw.L1ClassifierCV(), "tall", 2),
        "Multinomial `L1ClassifierCV`, tall": partial(fit, sw.L1ClassifierCV(), "tall", 4),
        "`NonoverlapClassifier`, square": partial(fit, sw.NonoverlapClassifier(), "square", 4),
        "`NonoverlapClassifierCV`, wide": partial(fit, sw.NonoverlapClassifierCV(), "wide", 4),
        "`NonoverlapRegressorCV`, tall": partial(fit, sw.NonoverlapRegressorCV(), "tall"),
        "`NonoverlapMetric`, square": partial(fit, sw.NonoverlapMetric(5, alpha=0.03), "square", 4),
        "`NonoverlapDictionary`, square": partial(fit, sw.NonoverlapDictionary(), "square"),
        "`StabilitySelector`, wide": partial(fit, sw.StabilitySelector(sw.L1Regressor()), "wide"),
    }
    files = sorted(tables.iterdir())
    return found | {f"The command on {file.stem}": partial(command, file, "y") for file in files}


def numbers_in(result: Any) -> dict[str, float]:
    """Each nonzero coefficient, under a name."""
    if not isinstance(result, dict):
        return {str(j): float(result.flat[j]) for j in np.flatnonzero(result)}
    return pd.json_normalize(result["coefficients"]).iloc[0].to_dict() | {"": result["cv_score"]}


if __name__ == "__main__":
    known = jobs(Path(sys.argv[1]))
    warnings.simplefilter("ignore")
    for line in sys.stdin:
        start = time.perf_counter()
        result = known[line.strip()]()
        print(json.dumps([time.perf_counter() - start, numbers_in(result)]), flush=True)
