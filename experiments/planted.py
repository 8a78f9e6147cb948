"""Effects planted in real and simulated designs, for the experiments on inference."""

from argparse import Namespace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from experiments.common import data_file

FILES = {
    "Zeisel": "zeisel_cells.npz",
    "spam": "spam.npz",
    "riboflavin": "riboflavin.npz",
    "lymphoma": "dlbcl_survival.npz",
}


class Setting(NamedTuple):
    design: str
    rows: int
    columns: int
    size: float  # of each effect, per standard deviation
    loss: str = "squared"
    effects: int = 10
    bend: str = ""  # the assumption that fails

    def __str__(self) -> str:
        parts = [f"{self.design} {self.rows} × {self.columns}", self.loss]
        return ", ".join(filter(None, [*parts, f"{self.effects} of {self.size}", self.bend]))


class Draw(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    coef: np.ndarray
    options: dict[str, Any]


@cache
def _real(file: Path) -> np.ndarray:
    with np.load(file) as data:
        X = data["X"].astype(float)
    return np.log1p(X) if X.min() >= 0 and X.max() > 1000 else X  # counts and frequencies


def draw(setting: Setting, seed: int, options: Namespace) -> Draw:
    """Rows and columns are drawn anew each time, and so are the places and signs of the effects."""
    rng, n, p = np.random.default_rng(seed), setting.rows, setting.columns
    groups = np.arange(n) // 4
    if setting.design in FILES:
        X = _real(data_file(options, FILES[setting.design]))
        X = X[rng.permutation(len(X))[:n]]
        X = X[:, rng.permutation(np.flatnonzero(X.std(axis=0)))[:p]]
    else:
        X = rng.normal(size=(p, n))
        if setting.bend == "repeated measures":
            X = X + 1.5 * rng.normal(size=(p, n))[:, groups]
        for j in range(1, p):
            X[j] = 0.5 * X[j - 1] + np.sqrt(0.75) * X[j]
        X = X.T
    X, coef = (X - X.mean(axis=0)) / X.std(axis=0), np.zeros(X.shape[1])
    coef[rng.permutation(len(coef))[: setting.effects]] = setting.size
    coef *= rng.choice([-1, 1], len(coef))
    given = {"groups": groups} if setting.bend == "repeated measures" else {}
    return Draw(X, _outcome(rng, setting, X, X @ coef, groups), coef, given)


def _outcome(
    rng: np.random.Generator, setting: Setting, X: np.ndarray, signal: np.ndarray, groups: Any
) -> np.ndarray:
    n = len(signal)
    if setting.loss == "logistic":
        return (signal + rng.logistic(size=n) > 0).astype(float)
    if setting.loss == "poisson":
        spread = rng.gamma(2, 0.5, n) if setting.bend == "overdispersion" else 1
        return rng.poisson(np.exp(0.5 + signal) * spread).astype(float)
    if setting.loss == "cox":
        times, ends = rng.exponential(np.exp(-signal)), rng.exponential(2.5, n)
        return np.column_stack([np.minimum(times, ends), times <= ends])
    noise = {
        "heavy tails": lambda: rng.standard_t(3, n) / np.sqrt(3),
        "uneven noise": lambda: rng.normal(size=n) * np.sqrt((X[:, :3] ** 2).mean(axis=1)),
        "repeated measures": lambda: (rng.normal(size=n) + rng.normal(size=n)[groups]) / np.sqrt(2),
    }.get(setting.bend, lambda: rng.normal(size=n))
    return signal + noise()
