"""How often `analyze` finds signal in noise, and how often its held-out intervals hold."""

from argparse import Namespace
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import sparsewise as sw
from experiments.common import estimate, show

ROWS, COLUMNS = 100, 8
NOISES = ["normal", "skewed", "rates with weights", "survey weights", "random walks, with --time"]


def noise_selects(kind: str, seed: int) -> bool:
    rng, options = np.random.default_rng(seed), dict[str, Any]()
    X, sizes = rng.normal(size=(ROWS, COLUMNS + 1)), np.exp(rng.uniform(1, 8, ROWS)).round()
    X = np.exp(1.5 * X) if kind == "skewed" else X.cumsum(axis=0) if "walks" in kind else X
    frame = pd.DataFrame(X, columns=[*"abcdefgh", "y"])
    if "rates" in kind:
        frame["y"] = rng.poisson(0.15 * sizes) / sizes
    if "weights" in kind:
        frame["n"], options["weights"] = sizes, "n"
    if "walks" in kind:
        frame["t"], options["time"] = np.arange(ROWS), "t"
    return bool(sw.analyze(frame, "y", holdout=False, folds=5, **options).selected)


def intervals_hold(seed: int) -> list[bool]:
    """Whether each holds the score of the final model on very many new rows."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(20_000, COLUMNS)), columns=list("abcdefgh"))
    frame["y"] = frame.a - 0.5 * frame.b + rng.normal(size=len(frame))
    study = sw.analyze(frame[:600], "y", holdout=True, folds=5)
    found, truth = study.to_dict()["holdout"], study.score(frame[600:])
    return [found[key]["low"] <= truth[key]["value"] <= found[key]["high"] for key in ("r2", "mae")]


def run(options: Namespace) -> dict:
    def repeated(work: Callable[..., Any], count: int, *arguments: Any) -> np.ndarray:
        seeds = range(3 if options.quick else count)
        return np.array(
            Parallel(1 if options.quick else -1)(delayed(work)(*arguments, s) for s in seeds)
        )

    fired = {kind: {"rate": estimate(repeated(noise_selects, 400, kind))} for kind in NOISES}
    held = zip(("r2", "mae"), repeated(intervals_hold, 100).T, strict=True)
    return {
        "noise": show("Tables of noise in which something is selected", fired),
        "holdout": show("Coverage", {key: {"rate": estimate(values)} for key, values in held}),
    }
