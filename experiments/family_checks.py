"""How often the tests that `analyze` makes of counts and survival times reject."""

from argparse import Namespace
from dataclasses import replace

import numpy as np

import sparsewise as sw
from experiments.common import estimate, show
from sparsewise.analysis import verdict
from sparsewise.data.dataset import Dataset
from sparsewise.inference.model_checks import martingale_residuals, pearson_residuals
from sparsewise.inference.permutation_test import permutation_p_value
from sparsewise.losses.cox import CoxFamily
from sparsewise.losses.tweedie import TweedieFamily
from sparsewise.options import Options
from sparsewise.outcomes.base import Fit
from sparsewise.outcomes.survival import hazard_warnings
from sparsewise.tables.table import Table
from sparsewise.terms.encoding import Encoding

ROWS, COLUMNS = 300, 10
COX, POISSON = CoxFamily(efron=True), TweedieFamily(1.0)
NULLS = [
    "Poisson",
    "overdispersed",
    "exposure follows a column",
    "Cox",
    "censoring follows a column",
]
HAZARDS = ["proportional", "heavy ties", "uneven weights", "a variable is omitted", "effect fades"]


def censored(rng: np.random.Generator, times: np.ndarray, rate: object = 0.5) -> np.ndarray:
    ends = rng.exponential(size=ROWS) / rate
    return np.column_stack([np.minimum(times, ends), times <= ends])


def noise_passes(setting: str, seed: int) -> bool:
    """Whether the shuffling test finds a signal in columns that have none."""
    rng = np.random.default_rng(seed)
    X, weights = rng.normal(size=(ROWS, COLUMNS)), np.full(ROWS, 1 / ROWS)
    logs = X[:, 0] if "follows" in setting else rng.normal(size=ROWS)
    if setting in NULLS[3:]:
        data = Dataset(X, censored(rng, rng.exponential(size=ROWS), 0.5 * np.exp(logs)), weights)
        residuals = martingale_residuals(COX, data, np.zeros(ROWS))
    else:
        spread = rng.gamma(0.5, 2, ROWS) if setting == "overdispersed" else 1
        data = Dataset(X, rng.poisson(np.exp(logs) * spread), weights, offset=logs)
        constant = np.log(data.y.sum() / np.exp(logs).sum())
        residuals = pearson_residuals(POISSON, data.y, logs + constant)
    p_value = permutation_p_value(
        data, residuals[:, None], np.zeros(COLUMNS, bool), False, seed
    ).p_value
    return p_value <= verdict.LEVEL


def hazards_warned_of(setting: str, seed: int) -> bool:
    rng = np.random.default_rng(seed)
    X, hidden = rng.normal(size=(ROWS, COLUMNS)), rng.normal(size=ROWS) * ("omitted" in setting)
    times = rng.exponential(np.exp(-0.8 * X[:, 0] - 0.5 * X[:, 1] - 0.8 * hidden))
    if setting == "effect fades":
        times = np.where(times < 0.5, times, 0.5 + rng.exponential(np.exp(-0.5 * X[:, 1])))
    data = Dataset(X, censored(rng, times), np.full(ROWS, 1 / ROWS))
    if setting == "heavy ties":
        data.y[:, 0] = np.ceil(4 * data.y[:, 0])
    if setting == "uneven weights":
        data = replace(data, weights=rng.dirichlet(np.full(ROWS, 2.0)))
    names = [f"x{j}" for j in range(COLUMNS)]
    model = sw.L1Survival(0.08).fit(X, data.y, data.weights)
    fit = Fit(
        table=Table(X, names, data.y[:, 0], ["time"], np.arange(ROWS)),
        options=Options(),
        encoding=Encoding.of_numbers(names),
        data=data,
        loss=COX,
        coef=model.coef_[None],
        intercept=np.zeros(1),
        sizes=[],
    )
    return bool(hazard_warnings(fit, []))


def run(options: Namespace) -> dict:
    draws = range(8 if options.quick else 500)
    checks = {"shuffling": (noise_passes, NULLS), "hazards": (hazards_warned_of, HAZARDS)}
    return {
        name: show(
            name, {s: {"rate": estimate([check(s, seed) for seed in draws])} for s in settings}
        )
        for name, (check, settings) in checks.items()
    }
