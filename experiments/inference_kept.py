"""The test of a kept treatment whose confounders are too weak to be selected one by one."""

import warnings
from argparse import Namespace
from typing import NamedTuple

import numpy as np
import pandas as pd

import sparsewise as sw
from experiments.common import estimate, show

CONFOUNDERS = 10


class Setting(NamedTuple):
    loss: str
    rows: int
    columns: int
    effect: float  # of the treatment, where it has one
    arms: int = 2
    leaning: float = 0.4  # of the treatment on each confounder, as a log odds ratio

    def __str__(self) -> str:
        arms = f"{self.arms} arms" if self.leaning else f"{self.arms} randomized arms"
        return f"{self.loss}, {self.rows} × {self.columns}, {arms}, {self.effect}"


SETTINGS = [
    Setting("squared", 100, 40, 0.7),
    Setting("squared", 300, 400, 0.4),
    Setting("logistic", 300, 40, 0.8),
    Setting("logistic", 300, 400, 0.8),
    Setting("poisson", 100, 40, 0.5),
    Setting("poisson", 300, 400, 0.3),
    Setting("cox", 200, 40, 0.6),
    Setting("cox", 300, 400, 0.5),
    Setting("gamma", 300, 400, 0.3),
    Setting("squared", 300, 400, 0.5, arms=3),
    Setting("squared", 300, 400, 0.4, leaning=0.0),
]


def draw(setting: Setting, effect: float, seed: int) -> tuple[pd.DataFrame, np.ndarray]:
    """The confounders raise both the outcome and the chance of a later arm."""
    rng, n = np.random.default_rng(seed), setting.rows
    X = rng.normal(size=(n, setting.columns))
    risk = X[:, :CONFOUNDERS].sum(axis=1)
    leaning = setting.leaning * risk + rng.logistic(size=n)
    # The first arm is the largest, and so the reference.
    cuts = np.quantile(leaning, [0.51] if setting.arms == 2 else [0.4, 0.7])
    arm = np.searchsorted(cuts, leaning)
    signal = effect * (arm == setting.arms - 1)
    if setting.loss == "squared":
        y = signal + 0.15 * risk + rng.normal(size=n)
    elif setting.loss == "logistic":
        y = signal + 0.3 * risk + rng.logistic(size=n) > 0
    elif setting.loss == "poisson":
        y = rng.poisson(np.exp(0.5 + signal + 0.1 * risk))
    elif setting.loss == "gamma":
        y = np.exp(signal + 0.1 * risk) * rng.gamma(2, 0.5, n)
    else:
        times, ends = rng.exponential(np.exp(-signal - 0.17 * risk)), rng.exponential(2.5, n)
        y = np.column_stack([np.minimum(times, ends), times <= ends])
    return pd.DataFrame(X).add_prefix("x").assign(arm=np.array(list("abc"))[arm]), y


def measure(setting: Setting, effect: float, seed: int) -> list[bool]:
    """Whether the treatment is significant, and whether the last arm's interval holds the truth."""
    with warnings.catch_warnings(action="ignore"):
        found = sw.infer(*draw(setting, effect, seed), setting.loss, keep="arm")
    last = found.table.iloc[-1]
    return ["arm" in found.selected, last.low <= effect <= last.high]


def summary(setting: Setting, draws: int) -> dict:
    false, _ = np.transpose([measure(setting, 0.0, seed) for seed in range(draws)])
    real = [measure(setting, setting.effect, draws + seed) for seed in range(max(draws // 4, 2))]
    power, covered = np.transpose(real)
    return {
        "false alarms": estimate(false),
        "power": estimate(power),
        "coverage": estimate(covered),
    }


def run(options: Namespace) -> dict:
    settings, draws = (SETTINGS[:1], 4) if options.quick else (SETTINGS, 200)
    return show("At a level of 0.05", {str(s): summary(s, draws) for s in settings})
