"""How well the tests of several classes hold: for `infer`, and for the mark of confirmed."""

import warnings
from argparse import Namespace
from typing import NamedTuple

import numpy as np
import pandas as pd

import sparsewise as sw
from experiments import corpora
from experiments.common import data_file, estimate, show


class Setting(NamedTuple):
    rows: int
    columns: int
    classes: int
    moved: int  # of the classes; each has three variables of its own
    effect: float
    design: str = "independent"

    def __str__(self) -> str:
        shape = f"{self.design} {self.rows} × {self.columns}"
        return f"{shape}, {self.moved} of {self.classes} classes, {self.effect}"


SETTINGS = [
    Setting(600, 12, 3, 3, 0.8),
    Setting(600, 200, 4, 4, 1.0),
    Setting(800, 200, 4, 4, 1.0, "Zeisel"),
    Setting(1500, 300, 3, 3, 4.0, "words"),
    Setting(900, 30, 6, 1, 0.8),
    Setting(300, 30, 5, 0, 0.0),
]


def draw(
    setting: Setting, options: Namespace, seed: int
) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(setting.rows, setting.columns))
    if setting.design == "Zeisel":
        with np.load(data_file(options, "zeisel_cells.npz")) as arrays:
            counts = rng.permutation(arrays["X"])[: setting.rows]
        X = np.log1p(counts[:, rng.permutation(counts.shape[1])[: setting.columns]])
        X = (X - X.mean(axis=0)) / X.std(axis=0)
    if setting.design == "words":  # whether a story of R8 has each of some common words
        counts = corpora.load(options, corpora.R8).X
        rows, columns = rng.permutation(counts.shape[0]), rng.permutation(setting.columns)
        X = (counts[rows[: setting.rows]][:, columns] > 0).toarray().astype(float)
    W = np.zeros((setting.classes, setting.columns))
    for k in range(setting.moved):
        W[k, 3 * k : 3 * k + 3] = setting.effect * rng.choice([-1, 1], 3)
    y = (X @ W.T + rng.gumbel(size=(setting.rows, setting.classes))).argmax(axis=1)
    return pd.DataFrame(X).add_prefix("x"), y, W


def measure(setting: Setting, options: Namespace, seed: int) -> dict[str, float]:
    """An entry is false if the variable is not that class's own, even if it is another's."""
    X, y, W = draw(setting, options, seed)
    with warnings.catch_warnings(action="ignore"):
        found = sw.infer(X, y, "logistic")
        study = sw.analyze(X.assign(y=y), "y", terms="linear", holdout=False, folds=3)
    selected, confirmed = (
        np.array([X.columns.isin(names) for names in lists.values()])
        for lists in (found.selected, study.to_dict()["confirmed"])
    )
    true, table = W != 0, found.table
    figures = {
        "infer's false share": (selected & ~true).sum() / max(selected.sum(), 1),
        "false share of confirmed": (confirmed & ~true).sum() / max(confirmed.sum(), 1),
    }
    if true.any():
        held = (table.low <= W.ravel()) & (W.ravel() <= table.high)
        figures["power of confirmed"] = confirmed[true].mean()
        figures["coverage"] = held[true.ravel() & table.low.notna()].mean()
    return figures


def run(options: Namespace) -> dict:
    settings, draws = ([Setting(200, 9, 3, 3, 0.8)], 2) if options.quick else (SETTINGS, 30)
    table = {}
    for setting in settings:
        figures = pd.DataFrame(measure(setting, options, seed) for seed in range(draws))
        table[str(setting)] = {name: estimate(column) for name, column in figures.items()}
    return show("At a false discovery rate of 0.1", table)
