"""Which standard errors `infer` chooses in small tables, and how often its intervals then hold."""

import warnings
from argparse import Namespace

import numpy as np
import pandas as pd
from scipy import stats

import sparsewise as sw
from experiments.common import estimate, show

SETTINGS = [
    ("even noise", 100),
    ("noise that grows with a column", 100),
    ("noise that grows with a column", 400),
    ("noise that is larger in a small level", 200),
    ("survey weights", 200),
    ("20 groups", 200),
    ("20 groups, two classes", 400),
    ("log-normal noise", 400),
    ("Poisson counts", 100),
    ("negative binomial counts", 200),
    ("Gamma amounts", 100),
    ("log-normal amounts, Gamma loss", 400),
]


def draw(name: str, n: int, seed: int) -> tuple[pd.DataFrame, np.ndarray, dict]:
    """Only the first of three numbers matters, by 0.5, and a column of three levels does not."""
    rng, groups = np.random.default_rng(seed), np.arange(n) % 20
    X = rng.normal(size=(n, 3))
    site = rng.permutation(np.resize(list("aaaaaabbbc"), n))
    noise = rng.normal(size=n)
    options: dict = {}
    if "groups" in name:
        X = (X + rng.normal(size=(20, 3))[groups]) / np.sqrt(2)
        noise = (noise + rng.normal(size=20)[groups]) / np.sqrt(2)
        options = {"groups": groups}
    signal = 0.5 * X[:, 0]
    if "grows" in name:
        noise *= np.exp(0.5 * X[:, 0])
    elif "small level" in name:
        noise *= np.where(site == "c", 2.5, 1.0)
    elif "weights" in name:
        options = {"sample_weight": rng.lognormal(size=n)}
    elif "log-normal" in name:
        noise = np.exp(1.5 * noise)
    y = signal + noise
    if "classes" in name:  # logistic noise, and still alike within a group
        y = signal + stats.logistic.ppf(stats.norm.cdf(noise)) > 0
    elif "counts" in name:
        spread = rng.gamma(1, 1, n) if "binomial" in name else 1.0
        y = rng.poisson(np.exp(1 + signal) * spread)
        options = {"loss": "poisson"}
    elif "amounts" in name:
        y = np.exp(signal) * (noise if "log-normal" in name else rng.gamma(2, 0.5, n))
        options = {"loss": "gamma"}
    return pd.DataFrame(X, columns=["x", "u", "v"]).assign(site=site), y, options


def measure(name: str, n: int, seed: int) -> list[bool]:
    X, y, options = draw(name, n, seed)
    with warnings.catch_warnings(action="ignore"):
        found = sw.infer(X, y, **options)
    table = found.table
    return [
        "sandwich" in found.errors,
        table.low["x"] <= 0.5 <= table.high["x"],
        table.p_value["site=c"] > 0.05,
        table.p_value["site"] <= 0.05,
    ]


def run(options: Namespace) -> dict:
    settings, draws = (SETTINGS[:2], 3) if options.quick else (SETTINGS, 300)
    headings = ["sandwich", "coverage, effect", "coverage, small level", "false joint tests"]
    table = {}
    for name, n in settings:
        found = np.transpose([measure(name, n, seed) for seed in range(draws)])
        table[f"{name}, {n} rows"] = dict(zip(headings, map(estimate, found), strict=True))
    return show("At a level of 0.95", table)
