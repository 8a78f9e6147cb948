"""How often intervals hold when a confounder is missing more often at high outcomes."""

import warnings
from argparse import Namespace

import numpy as np
import pandas as pd
from scipy import stats

import sparsewise as sw
from experiments.common import estimate, show

EFFECT = 0.5
SETTINGS = [  # the loss, what is special, the rows and the columns
    ("squared", "", 300, 4),
    ("logistic", "", 400, 4),
    ("poisson", "", 300, 4),
    ("gamma", "", 300, 4),
    ("cox", "", 300, 4),
    ("squared", "a skewed confounder", 300, 4),
    ("squared", "a yes or no confounder", 300, 4),
    ("squared", "30 groups", 300, 4),
    ("squared", "gaps in every column", 80, 6),
    ("squared", "screened", 150, 100),
]


def draw(loss: str, twist: str, n: int, p: int, seed: int) -> tuple[pd.DataFrame, np.ndarray, dict]:
    """A treatment and its confounder have the same effect. Two fifths of the latter are gaps."""
    rng, options = np.random.default_rng(seed), {}
    X, noise = rng.normal(size=(n, p)), rng.normal(size=n)
    if "groups" in twist:
        options["groups"] = groups = np.arange(n) % 30
        X, noise = ((each + each[groups + 30]) / np.sqrt(2) for each in (X, noise))
    if "skewed" in twist:
        X[:, 1] = rng.exponential(size=n) - 1
    elif "yes or no" in twist:
        X[:, 1] = np.sign(X[:, 1])
    X[:, 0] = 0.6 * X[:, 1] + 0.8 * X[:, 0]
    signal = EFFECT * (X[:, 0] + X[:, 1])
    times, censoring = rng.exponential(np.exp(-signal)), rng.exponential(2, n)
    y = {
        "squared": signal + noise,
        "logistic": 1.0 * (signal + rng.logistic(size=n) > 0),
        "poisson": rng.poisson(np.exp(signal)),
        "gamma": np.exp(signal) * rng.gamma(2, 0.5, n),
        "cox": np.column_stack([np.minimum(times, censoring), times < censoring]),
    }[loss]
    ranks = stats.rankdata(y if y.ndim == 1 else -y[:, 0]) / n
    if "every" in twist:
        X[:, 2:][rng.random((n, p - 2)) < 0.2] = np.nan
    X[rng.random(n) < 0.8 * ranks, 1] = np.nan
    return pd.DataFrame(X).add_prefix("x"), y, options


def measure(loss: str, twist: str, n: int, p: int, seed: int) -> list[float]:
    X, y, options = draw(loss, twist, n, p, seed)
    known = X.x1.notna().to_numpy()
    with warnings.catch_warnings(action="ignore"):
        table = sw.infer(X, y, loss, keep="x0", random_state=seed, **options).table
        options = {name: values[known] for name, values in options.items()}
        complete = sw.infer(X[known], y[known], loss, keep="x0", **options).table
    holds, held = ((each.low <= EFFECT) & (each.high >= EFFECT) for each in (table, complete))
    return [table.estimate.x0, holds.x0, holds.x1, complete.estimate.x0, held.x0]


def run(options: Namespace) -> dict:
    settings, draws = (SETTINGS[:1], 2) if options.quick else (SETTINGS, 150)
    headings = [
        "treatment",
        "coverage",
        "of the confounder",
        "complete rows",
        "their coverage",
    ]
    table = {}
    for loss, twist, n, p in settings:
        found = np.transpose([measure(loss, twist, n, p, seed) for seed in range(draws)])
        name = ", ".join(filter(None, [loss, f"{n} x {p}", twist]))
        table[name] = dict(zip(headings, map(estimate, found), strict=True))
    return show(f"A treatment's effect of {EFFECT}, at a level of 0.95", table)
