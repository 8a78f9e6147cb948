"""For grades, shares and matched sets: how often intervals cover, and how often noise passes."""

from argparse import Namespace
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit

import sparsewise as sw
from experiments.common import estimate, show

EFFECT = 0.7  # of x0, and negated of x1

Draw = tuple[pd.DataFrame, dict[str, object]]
"""A table with the target y, and the options that say what it is."""


def columns(
    rng: np.random.Generator, n: int, p: int, effect: float
) -> tuple[pd.DataFrame, np.ndarray]:
    X = rng.normal(size=(n, p)) + 0.5 * rng.normal(size=(n, 1))
    return pd.DataFrame(X).add_prefix("x"), effect * (X[:, 0] - X[:, 1])


def grades(n: int, p: int, rng: np.random.Generator, effect: float) -> Draw:
    frame, odds = columns(rng, n, p, effect)
    y = np.digitize(odds + rng.logistic(size=n), [-2, -0.5, 0.3, 3])
    return frame.assign(y=y), {"task": "ordinal"}


def shares(n: int, p: int, within: float, rng: np.random.Generator, effect: float) -> Draw:
    """`within` is the correlation of one row's trials, of which it has 3 to 300."""
    frame, odds = columns(rng, n, p, effect)
    trials, chances = (3 * 100 ** rng.random(n)).astype(int), expit(odds - 1.5)
    if within:
        chances = rng.beta(chances * (1 / within - 1), (1 - chances) * (1 / within - 1))
    return frame.assign(y=rng.binomial(trials, chances), trials=trials), {"trials": "trials"}


def sets(
    count: int, size: int, cases: int, p: int, rng: np.random.Generator, effect: float
) -> Draw:
    """The sets differ widely in x0. Rows are drawn until each set has just so many cases."""
    frame, odds = columns(rng, count * size, p, effect)
    y = np.zeros((count, size), int)
    while (wrong := y.sum(axis=1) != cases).any():
        y[wrong] = rng.random((wrong.sum(), size)) < expit(odds.reshape(count, size)[wrong] - 1)
    frame["x0"] += np.repeat(rng.normal(0, 3, count), size)
    return frame.assign(y=y.ravel(), set=np.repeat(np.arange(count), size)), {"strata": "set"}


SETTINGS: dict[str, Callable[[np.random.Generator, float], Draw]] = {
    "grades, 200 × 8": partial(grades, 200, 8),
    "grades, 200 × 100": partial(grades, 200, 100),
    "binomial, 60 × 8": partial(shares, 60, 8, 0.0),
    "beta-binomial, 60 × 8": partial(shares, 60, 8, 0.1),
    "beta-binomial, 150 × 100": partial(shares, 150, 100, 0.1),
    "150 pairs × 8": partial(sets, 150, 2, 1, 8),
    "150 pairs × 100": partial(sets, 150, 2, 1, 100),
    "30 sets of 3 cases and 7 controls × 8": partial(sets, 30, 10, 3, 8),
}


def analysis(draw: Draw, intervals: bool) -> sw.Analysis:
    frame, options = draw
    quick = {"terms": "linear", "holdout": False, "folds": 3, "n_jobs": 1}
    return sw.analyze(frame, "y", intervals=intervals, **quick, **options)


def figures(setting: str, seed: int) -> dict[str, float]:
    rng = np.random.default_rng(seed)
    study = analysis(SETTINGS[setting](rng, EFFECT), intervals=True)
    record = study.to_dict()
    tests, confirmed = record["inference"]["table"], record["confirmed"]
    truths = {name: truth for name, truth in (("x0", EFFECT), ("x1", -EFFECT)) if name in tests}
    return {
        "selected": np.isin(["x0", "x1"], study.selected).mean(),
        "coverage": sum(tests[n]["low"] < b < tests[n]["high"] for n, b in truths.items()) / 2,
        "false of confirmed": len(set(confirmed) - {"x0", "x1"}) / max(len(confirmed), 1),
        "noise passes": bool(analysis(SETTINGS[setting](rng, 0.0), intervals=False).selected),
    }


def run(options: Namespace) -> dict[str, object]:
    table = {}
    for setting in list(SETTINGS)[: 1 if options.quick else None]:
        draws = pd.DataFrame(figures(setting, seed) for seed in range(2 if options.quick else 100))
        table[setting] = {name: estimate(values) for name, values in draws.items()}
    return show("Two true effects among the columns, and then none", table)
