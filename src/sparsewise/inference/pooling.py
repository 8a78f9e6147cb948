"""Rubin's rules: one test from those of several completed tables."""

import numpy as np
from scipy import special, stats

from sparsewise.inference.standard_errors import Test

MANY_DEGREES = 1e9  # stands for infinitely many


def pooled(tests: list[Test]) -> Test:
    """Of the same variables, in the same units. The degrees of freedom are Barnard and Rubin's."""
    count = len(tests)
    estimates, errors, degrees, p_values = (
        np.array([getattr(test, name) for test in tests])
        for name in ("estimates", "errors", "degrees", "p_values")
    )
    degrees = np.minimum(degrees, MANY_DEGREES)
    between = (1 + 1 / count) * estimates.var(axis=0, ddof=1)
    total = np.mean(errors**2, axis=0) + between
    lost, complete = between / total, degrees.mean(axis=0)
    observed = (complete + 1) / (complete + 3) * complete * (1 - lost)
    freedom = 1 / (lost**2 / (count - 1) + 1 / np.maximum(observed, 1.0))
    estimate, error = estimates.mean(axis=0), np.sqrt(total)
    p_value = _two_sided(estimate, error, freedom)
    # A huge or infinite estimate has a score test, which its standard error does not tell.
    is_wald = np.isclose(p_values, _two_sided(estimates, errors, degrees), rtol=1e-3, atol=1e-300)
    for k in np.flatnonzero(~is_wald.all(axis=0)).tolist():
        p_value[k] = of_p_values(p_values[:, k], 1)
    joint = float(p_value[0])
    if len(estimate) > 1 or not np.isclose(tests[0].p_value, p_values[0, 0], atol=0):
        joint = of_p_values(np.array([test.p_value for test in tests]), len(estimate))
    thin = np.any([test.thin for test in tests], axis=0)
    return Test(estimate, error, freedom, p_value, joint, thin)


def of_p_values(p_values: np.ndarray, size: int) -> float:
    """For tests of `size` variables, by the D2 rule of Li, Meng, Raghunathan and Rubin (1991)."""
    count = len(p_values)
    statistics = stats.chi2.isf(np.maximum(p_values, 1e-300), size)
    increase = (1 + 1 / count) * np.sqrt(statistics).var(ddof=1) + 1e-12
    statistic = (statistics.mean() / size - (count + 1) / (count - 1) * increase) / (1 + increase)
    freedom = size ** (-3 / count) * (count - 1) * (1 + 1 / increase) ** 2
    return float(special.fdtrc(size, min(freedom, MANY_DEGREES), max(statistic, 0.0)))


def _two_sided(estimates: np.ndarray, errors: np.ndarray, degrees: np.ndarray) -> np.ndarray:
    return 2 * special.stdtr(degrees, -np.abs(estimates) / errors)
