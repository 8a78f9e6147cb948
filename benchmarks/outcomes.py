"""The binomial and ordinal paths beside the logistic one, on the same matrix, in CPU time."""

import time
from pathlib import Path

import numpy as np
from scipy.special import expit

import sparsewise as sw
from benchmarks import problems
from benchmarks.timing import duration, header, row

GRADES, TRIALS, ROUNDS = 5, 10, 5
MATRICES = {
    "500 × 30": lambda: problems.correlated(500, 30),
    "2,000 × 200": lambda: problems.correlated(2000, 200),
    "50,000 × 50": lambda: problems.correlated(50_000, 50),
    "200 × 5,000": lambda: problems.correlated(200, 5000),
    "5,000 × 1,000, 1% stored": lambda: problems.scattered(5000, 1000, 0.01),
}


def responses(amounts: np.ndarray) -> dict[str, np.ndarray]:
    """Of each loss, from the same amounts."""
    rng = np.random.default_rng(0)
    odds = 1.5 * (amounts - amounts.mean()) / amounts.std()
    latent = odds + rng.logistic(size=len(odds))
    return {
        "logistic": latent > 0,
        "binomial": rng.binomial(TRIALS, expit(odds)) / TRIALS,
        "ordinal": np.digitize(latent, np.quantile(latent, np.arange(1, GRADES) / GRADES)),
    }


def run(data: Path) -> None:
    header("Matrix", "Logistic", "Binomial", f"Ordinal, {GRADES} classes")
    for name, make in MATRICES.items():
        X, amounts = make()
        targets = responses(amounts)
        least = dict.fromkeys(targets, np.inf)
        for _ in range(ROUNDS):  # in turn, so that other work on the machine upsets all alike
            for loss, y in targets.items():
                start = time.process_time()
                sw.l1_path(X, y, loss, alpha_min_ratio=0.01, standardize=True)
                least[loss] = min(least[loss], time.process_time() - start)
        first, *others = least.values()
        row(name, duration(first), *(f"{duration(t)}, **{t / first:.2f}×**" for t in others))
