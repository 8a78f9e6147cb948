"""Gradients and optimality conditions of the curved paths, slowly and from their definitions."""

from itertools import combinations

import numpy as np
from scipy import optimize, sparse, special


def cox_loss(y, predictor, weights, strata=None, ties="efron"):
    """Minus the log partial likelihood and its gradient, one event time after another."""
    start = y[:, 0] if y.shape[1] == 3 else np.full(len(y), -np.inf)
    stop, dead = y[:, -2], (y[:, -1] > 0) & (weights > 0)
    strata = np.zeros(len(y)) if strata is None else np.asarray(strata)
    value, gradient = -(weights * dead) @ predictor, -weights * dead
    for stratum, time in set(zip(strata[dead], stop[dead], strict=True)):
        at_risk = (strata == stratum) & (start < time) & (stop >= time) & (weights > 0)
        tied, top = at_risk & dead & (stop == time), predictor[at_risk].max()
        for k in range(tied.sum()):
            gone = tied * (k / tied.sum()) * (ties == "efron")
            risks = weights * (1 - gone) * np.exp(np.where(at_risk, predictor - top, -np.inf))
            value += weights[tied].mean() * (top + np.log(risks.sum()))
            gradient = gradient + weights[tied].mean() * risks / risks.sum()
    return value, gradient


def conditional_gradient(cases, predictor, weights, strata):
    """By listing every way to choose each set's cases."""
    gradient = np.zeros(len(cases))
    for stratum in set(strata):
        rows = np.flatnonzero((strata == stratum) & (weights > 0))
        ways = combinations(rows, int(cases[rows].sum()))
        ways = np.array([np.isin(rows, way) for way in ways], float)
        chances = special.softmax(ways @ predictor[rows]) @ ways
        gradient[rows] = weights[rows].sum() / max(len(rows), 1) * (chances - cases[rows])
    return gradient


def ordinal_gradient(y, predictor, weights):
    """At the thresholds that SciPy finds, with each chance a difference of two others."""
    rows = weights > 0
    codes, predictor, w = np.unique(y[rows], return_inverse=True)[1], predictor[rows], weights[rows]

    def parts(free):  # the first threshold, and the logarithms of the gaps
        cuts = np.concatenate([[-np.inf], np.cumsum([free[0], *np.exp(free[1:])]), [np.inf]])
        high, low = special.expit(cuts[[codes + 1, codes],] - predictor)
        chance = np.maximum(high - low, 1e-300)
        return chance, w * high * (1 - high) / chance, w * low * (1 - low) / chance

    def slopes(free):
        _, up, down = parts(free)
        by_cut = np.bincount(codes, down)[1:] - np.bincount(codes, up)[:-1]
        return np.cumsum(by_cut[::-1])[::-1] * np.append(1, np.exp(free[1:]))

    cuts = np.quantile(predictor, np.cumsum(np.bincount(codes))[:-1] / len(codes))
    free = np.append(cuts[0], np.log(np.diff(cuts) + 0.5))
    free = optimize.minimize(lambda free: -w @ np.log(parts(free)[0]), free, jac=slopes).x
    _, up, down = parts(optimize.root(slopes, free, tol=1e-13).x)
    gradient = np.zeros(len(y))
    gradient[rows] = up - down
    return gradient


def loss_gradient(loss, y, predictor, weights, strata=None):
    name = type(loss).__name__
    if name == "Ordinal":
        return ordinal_gradient(y, predictor, weights)
    if name == "Binomial":
        return weights * (special.expit(predictor) - y)
    if name == "Cox" and loss.ties == "exact":
        return conditional_gradient(y[:, -1], predictor, weights, strata)
    if name == "Cox":
        return cox_loss(y, predictor, weights, strata, loss.ties)[1]
    if name == "Squared":
        return weights * (predictor - y)
    if name == "Logistic":
        return -weights * y * special.expit(-y * predictor)
    power, mean = {"Poisson": 1, "Gamma": 2}.get(name) or loss.power, np.exp(predictor)
    return weights * (mean - y) * mean ** (1 - power)


def violation(correlations, coef, alpha, factors, groups, group_ratio, positive=False):
    """How far the negated gradient of the smooth part is from the norm's subdifferential."""
    worst = 0.0
    for group in np.unique(groups):
        own = groups == group
        c, b, bounds = correlations[own], coef[own], alpha * (1 - group_ratio) * factors[own]
        weight = alpha * group_ratio * np.sqrt(own.sum()) * factors[own].mean()
        beyond = np.maximum((c if positive else np.abs(c)) - bounds, 0)
        if not b.any():
            worst = max(worst, np.linalg.norm(beyond) - weight)
        else:
            miss = np.abs(c - weight * b / np.linalg.norm(b) - bounds * np.sign(b))
            worst = max(worst, np.where(b == 0, beyond, miss).max())
    return worst


def worst_violation(
    X,
    y,
    loss,
    alpha,
    coef,
    intercept,
    sample_weight=None,
    penalty_factor=None,
    l2=0.0,
    positive=False,
    fit_intercept=True,
    standardize=False,
    l1_ratio=1.0,
    feature_groups=None,
    group_ratio=1.0,
    offset=0.0,
    exposure=1.0,
    strata=None,
):
    """As a share of alpha, for the objective that `l1_path` states."""
    X = np.asarray(X.toarray() if sparse.issparse(X) else X, float)
    n, p = X.shape
    weights = np.ones(n) if sample_weight is None else np.asarray(sample_weight, float)
    weights = weights / weights.sum()
    spread = np.sqrt(weights @ (X - weights @ X) ** 2)
    scale = np.where(standardize & (np.ptp(X[weights > 0], axis=0) > 0), spread, 1.0)
    predictor = X @ coef + intercept + offset + np.log(exposure)
    gradient = loss_gradient(loss, y, predictor, weights, strata)
    centred = X - weights @ X if fit_intercept else X
    correlations = -gradient @ centred / scale - (l2 + alpha * (1 - l1_ratio)) * coef * scale
    factors = np.ones(p) if penalty_factor is None else np.asarray(penalty_factor, float)
    groups = np.arange(p) if feature_groups is None else np.asarray(feature_groups)
    shape = factors, groups, group_ratio, positive
    assert not positive or coef.min() >= 0
    worst = violation(correlations, coef * scale, alpha * l1_ratio, *shape)
    return max(worst, abs(gradient.sum()) * fit_intercept) / alpha


def assert_optimal_grid(path, X, y, every=9, tolerance=1e-5, **options):
    """Some grid points, the last among them, and alphas that lie between points."""
    alphas = path.alphas[path.alphas > 0]
    between = np.sqrt(alphas[1:] * alphas[:-1])[[0, len(alphas) // 2, -1]]
    assert not path.exact
    assert path.gaps.max() < 1e-5
    for alpha in [*alphas[::every], alphas[-1], *between]:
        assert worst_violation(X, y, path.loss, alpha, *path.at(alpha), **options) < tolerance


def outcome(rng, loss, predictor, ties=False, starts=False):
    """A draw from the model of a loss, by name."""
    n, mean = len(predictor), np.exp(predictor)
    if loss == "cox":
        times, censoring = rng.exponential(1 / mean), rng.exponential(2.0, n)
        stop = np.minimum(times, censoring)
        stop = np.ceil(3 * stop) if ties else stop
        start = [np.floor(stop * rng.random(n)) if ties else stop * rng.random(n)] * starts
        return np.column_stack([*start, stop, times <= censoring])
    return {
        "squared": lambda: predictor + rng.normal(size=n),
        "logistic": lambda: np.sign(predictor + rng.logistic(size=n)),
        "poisson": lambda: rng.poisson(mean).astype(float),
        "gamma": lambda: rng.gamma(2.0, mean / 2),
        "tweedie": lambda: rng.gamma(2.0 * rng.poisson(mean), 0.5),
    }[loss]()
