"""The regression problems that the benchmarks time."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

Problem = tuple[Any, np.ndarray]


def _response(rng: np.random.Generator, X: Any) -> np.ndarray:
    """Twenty true variables and a signal-to-noise ratio of 3, in variances."""
    coef = np.zeros(X.shape[1])
    coef[rng.choice(X.shape[1], 20, replace=False)] = rng.standard_normal(20)
    signal = X @ coef
    return signal + signal.std() / np.sqrt(3) * rng.standard_normal(len(signal))


def correlated(n: int, p: int) -> Problem:
    """Gaussian columns, AR(1) with correlation 0.5."""
    rng = np.random.default_rng(0)
    columns = rng.standard_normal((p, n))
    for j in range(1, p):
        columns[j] = 0.5 * columns[j - 1] + np.sqrt(0.75) * columns[j]
    X = np.ascontiguousarray(columns.T)
    return X, _response(rng, X)


def scattered(n: int, p: int, density: float) -> Problem:
    """Gaussian entries at random places."""
    rng = np.random.default_rng(0)
    X = sparse.random(n, p, density, format="csc", random_state=rng, data_rvs=rng.standard_normal)
    return X, _response(rng, X)


def expression(file: Path) -> Problem:
    """Gene expression, standardized beforehand so that every solver gets the same matrix."""
    with np.load(file) as data:
        X, y = data["X"].astype(float), data["y"].astype(float)
    return (X - X.mean(axis=0)) / X.std(axis=0), y - y.mean()


def word_counts(file: Path) -> Problem:
    """Sparse counts, with each word scaled to a largest count of 1."""
    X = sparse.csc_matrix(sparse.load_npz(file), dtype=float)
    largest = np.maximum(X.max(axis=0).toarray().ravel(), 1.0)
    with np.load(file) as data:
        return sparse.csc_matrix(X @ sparse.diags(1 / largest)), data["y"].astype(float)


def available(data: Path) -> dict[str, Callable[[], Problem]]:
    """The simulated problems, and the real ones whose files are in `data`."""
    problems: dict[str, Callable[[], Problem]] = {
        "wide": partial(correlated, 200, 5000),
        "wider": partial(correlated, 500, 20000),
        "square": partial(correlated, 1000, 500),
        "tall": partial(correlated, 5000, 100),
        "sparse": partial(scattered, 2000, 20000, 0.005),
    }
    for name, file, load in [
        ("riboflavin", data / "riboflavin.npz", expression),
        ("golub", data / "golub_leukemia.npz", expression),
        ("dexter", data / "dexter.npz", word_counts),
    ]:
        if file.exists():
            problems[name] = partial(load, file)
    return problems


def as_classes(y: np.ndarray) -> np.ndarray:
    return np.where(y > np.median(y), 1.0, -1.0)


def as_counts(y: np.ndarray) -> np.ndarray:
    """Poisson counts whose log mean is y, scaled to a standard deviation of 0.7."""
    return np.random.default_rng(1).poisson(np.exp(0.7 * y / y.std())).astype(float)


def as_survival(y: np.ndarray) -> np.ndarray:
    """Untied times, a third of them censored, whose log hazard is y at a deviation of 1."""
    times, ends = np.random.default_rng(1).exponential(size=(2, len(y))) * [[1], [2.3]]
    times /= np.exp(y / y.std())
    return np.column_stack([np.minimum(times, ends), times <= ends])


def genotypes(X: np.ndarray, n_covariates: int = 0, n_true: int = 50) -> np.ndarray:
    """Fill an int8 matrix, which may be a file, and return a response of heritability 0.5.

    Allele frequencies run from 0.05 to 0.5, and each haplotype copies the variant before it half of
    the time. The first columns are normal covariates, in steps of a 25th of their deviation.
    """
    rng = np.random.default_rng(0)
    n, p = X.shape
    for start in range(0, p, 200):
        count = min(200, p - start)
        draws = rng.bit_generator.random_raw(count * n // 2).view(np.uint8).reshape(2, count, 2, n)
        levels, copies = draws[0], draws[1] < 128
        for j in range(1, count):
            levels[j] += copies[j] * (levels[j - 1] - levels[j])
        alleles = (levels < rng.integers(13, 128, (count, 1, 1), np.uint8)).view(np.int8)
        X[:, start : start + count] = (alleles[:, 0] + alleles[:, 1]).T
    X[:, :n_covariates] = np.rint(25 * rng.standard_normal((n, n_covariates)).clip(-5, 5))
    signal = X[:, rng.choice(np.arange(n_covariates, p), n_true, replace=False)]
    signal = signal @ rng.standard_normal(n_true)
    known = X[:, :n_covariates] @ rng.normal(0, 0.1 / 25, n_covariates)
    return (signal - signal.mean()) / signal.std() + known + rng.standard_normal(n)
