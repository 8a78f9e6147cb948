"""Curves and pairs in `analyze`: how often they are found, invented, confirmed and covered."""

import warnings
from argparse import Namespace
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

import sparsewise as sw
from experiments.common import Table, estimate, show

OUTCOMES = ["number", "classes", "survival"]
COLUMNS = 10
CURVES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "x0": lambda x: 0.5 * x**2,
    "x1": lambda x: 1.5 * np.minimum(x, 0.3),
    "x2": lambda x: np.sin(1.5 * x),
}


def analyzed(
    outcome: str, rows: int, seed: int, mean: Callable[[pd.DataFrame], Any], **options: Any
) -> dict[str, Any]:
    """Neighbouring columns have a correlation of 0.3, and two more are coin tosses."""
    rng = np.random.default_rng([seed, rows, OUTCOMES.index(outcome)])
    X = rng.normal(size=(rows, COLUMNS + 1))
    frame = pd.DataFrame(0.95 * X[:, 1:] + 0.32 * X[:, :-1]).add_prefix("x")
    frame[["arm", "sex"]] = rng.integers(2, size=(rows, 2))
    predictor = np.zeros(rows) + mean(frame)
    predictor -= predictor.mean()
    if outcome == "number":
        frame["y"] = predictor + rng.normal(size=rows)
    elif outcome == "classes":
        frame["y"] = predictor > rng.logistic(size=rows)
    else:
        times, ends = rng.exponential(np.exp(-predictor)), rng.exponential(3, rows)
        frame["y"], frame["died"] = np.minimum(times, ends), times < ends
        options["event"] = "died"
    return sw.analyze(frame, "y", holdout=False, folds=5, **options).to_dict()


def rates(outcome: str, seed: int) -> dict[str, bool]:
    """Classes say about a quarter as much as numbers, so their weak effects are doubled."""
    size = 2.0 if outcome == "classes" else 1.0

    def of(mean: Callable[[pd.DataFrame], Any]) -> dict[str, Any]:
        return analyzed(outcome, 300, seed, mean, intervals=False)

    lines = of(lambda X: X.x0 - 0.6 * X.x3 + 0.4 * X.x6)
    u, product = of(lambda X: 0.35 * size * X.x0**2), of(lambda X: 0.5 * size * X.x0 * X.x5)
    return {
        "noise selects": bool(of(lambda X: 0.0)["selected"]),
        "straight stays straight": not (lines["curves"] or lines["pairs"]),
        "U found": "x0" in u["curves"],
        "product found": ["x0", "x5"] in [pair["columns"] for pair in product["pairs"]],
    }


def bands(outcome: str, seed: int) -> dict[str, float]:
    """Three curves, a line and a pair matter."""

    def mean(X: pd.DataFrame) -> pd.Series:
        return sum(curve(X[name]) for name, curve in CURVES.items()) + X.x3 / 2 + X.x4 * X.x7 / 2

    record = analyzed(outcome, 800, seed, mean)
    covered = []
    for name, curve in CURVES.items():
        if band := record["curves"].get(name, {}).get("band"):
            x = np.array(band["x"])
            truth = curve(x) - curve(np.array(band["reference"]))
            covered += list(
                ((band["low"] <= truth) & (truth <= band["high"]))[x != band["reference"]]
            )
    false = set(record["confirmed"]) - {*CURVES, "x3", "x4", "x7"}
    return {
        "coverage": np.mean(covered) if covered else np.nan,
        "false share of confirmed": len(false) / max(len(record["confirmed"]), 1),
    }


def summarized(draws: list[dict[str, Any]]) -> dict[str, Any]:
    return {name: estimate(own.dropna().astype(float)) for name, own in pd.DataFrame(draws).items()}


def run(options: Namespace) -> dict[str, Table]:
    outcomes = OUTCOMES[:1] if options.quick else OUTCOMES
    many, few = (range(2), range(2)) if options.quick else (range(20), range(15))
    studies: dict[str, tuple[Callable[[str, int], dict[str, Any]], range]] = {
        "bands": (bands, few),
        "rates": (rates, many),
    }
    with warnings.catch_warnings(action="ignore"):
        return {
            name: show(
                name, {kind: summarized([work(kind, k) for k in seeds]) for kind in outcomes}
            )
            for name, (work, seeds) in studies.items()
        }
