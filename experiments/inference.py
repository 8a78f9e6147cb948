"""The false discovery rate, power and coverage of `infer`, with planted effects."""

from argparse import Namespace

import numpy as np
from joblib import Parallel, delayed

import sparsewise as sw
from experiments.common import estimate, show
from experiments.planted import Setting, draw

SETTINGS = [
    Setting("AR(1)", 400, 1000, 0.25),
    Setting("spam", 400, 54, 0.4),
    Setting("Zeisel", 400, 1000, 0.4),
    Setting("riboflavin", 71, 1000, 1.0),
    Setting("lymphoma", 240, 1000, 0.5),
    Setting("Zeisel", 800, 1000, 0.6, "logistic"),
    Setting("AR(1)", 400, 500, 0.2, "poisson"),
    Setting("lymphoma", 240, 1000, 0.7, "cox"),
    Setting("Zeisel", 400, 400, 0.2, effects=25, bend="many weak effects"),
    Setting("spam", 400, 54, 0.2, effects=25, bend="many weak effects"),
    Setting("lymphoma", 240, 400, 0.2, effects=25, bend="many weak effects"),
    Setting("Zeisel", 400, 1000, 0.4, bend="heavy tails"),
    Setting("spam", 400, 54, 0.4, bend="uneven noise"),
    Setting("AR(1)", 400, 500, 0.25, bend="uneven noise"),
    Setting("AR(1)", 400, 500, 0.3, "poisson", bend="overdispersion"),
    Setting("AR(1)", 400, 500, 0.4, bend="repeated measures"),
]


def measure(setting: Setting, seed: int, options: Namespace) -> list[float]:
    """A column that stands for near-duplicates is false unless it has an effect itself."""
    X, y, coef, given = draw(setting, seed, options)
    table = sw.infer(X, y, setting.loss, **given).table
    selected, true = table.q_value.to_numpy() <= 0.1, coef != 0
    tested, covered = true & table.low.notna(), (table.low <= coef) & (coef <= table.high)
    false_share = (selected & ~true).sum() / max(selected.sum(), 1)
    return [
        false_share,
        selected[true].mean(),
        (tested & covered).sum(),
        tested.sum(),
    ]


def summary(setting: Setting, draws: int, options: Namespace) -> dict:
    work = (delayed(measure)(setting, seed, options) for seed in range(draws))
    false, power, covered, tested = np.transpose(Parallel(1 if options.quick else -1)(work))
    coverage = covered.sum() / tested.sum()
    return {
        "false discovery rate": estimate(false),
        "power": estimate(power),
        "coverage": estimate(coverage + (covered - coverage * tested) / tested.mean()),
    }


def run(options: Namespace) -> dict:
    settings, draws = (SETTINGS[:1], 3) if options.quick else (SETTINGS, 60)
    return show("At a target of 0.10", {str(s): summary(s, draws, options) for s in settings})
