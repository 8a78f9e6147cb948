"""With too many variables to fit at once: which to test, and which to adjust every test for."""

import numpy as np

from sparsewise.inference.refit import Refit, Rows
from sparsewise.losses.catalogue import NamedLoss
from sparsewise.path.options import Options
from sparsewise.path.tracing import trace

FEWEST_CANDIDATES, ROWS_PER_CANDIDATE, MOST_AT_FIRST = 5, 8, 60


def screen(rows: Rows, loss: NamedLoss, kept: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first variables on the lasso path, and those of them that stand out from any noise."""
    factors = np.ones(rows.design.n_columns)
    factors[kept] = 1e-3  # not 0, since they may separate the outcomes
    options, limit = Options(loss, factors, 0.0, False, True, True), int(rows.informative / 2)
    size = int(np.clip(rows.informative / ROWS_PER_CANDIDATE, FEWEST_CANDIDATES, MOST_AT_FIRST))
    while True:
        most = len(kept) + max(min(size, limit), 1)
        path = trace(rows.data, options, ratio=1e-7, max_features=most, grid=200)
        entered = np.setdiff1d(path.coefs[[-1]].indices, kept)
        strong = _strong(rows, rows.independent(np.append(kept, entered)), kept)
        if 2 * (len(strong) - len(kept)) <= size or size >= limit or len(entered) < size / 2:
            return np.append(kept, entered), strong
        size *= 2


def _strong(rows: Rows, members: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """Drop the weakest until every |z| passes sqrt(2 log p), which noise seldom does."""
    threshold = 2 * np.log(rows.design.n_columns)
    while True:
        fit = Refit(rows, members, prior=True)
        staying = _eliminate(fit, ~np.isin(members, kept), threshold)
        if staying.all():
            return members
        members = members[staying]


def _eliminate(fit: Refit, optional: np.ndarray, threshold: float) -> np.ndarray:
    """On the quadratic that touches the loss, which for least squares is the loss itself."""
    coef, inverse = fit.newton.coef[:-1].copy(), fit.inverse[:-1, :-1].copy()
    dispersion, spare, staying = fit.dispersion, fit.spare, np.ones(len(coef), bool)
    effects = np.ones(len(coef))
    if fit.rows.data.groups is not None:
        for j in np.flatnonzero(optional).tolist():
            test = fit.test(fit.members[[j]])
            effects[j] = max(test.errors[0] ** 2 / dispersion / inverse[j, j], 1) if test else 1e9
    # Elsewhere the quadratic is right only nearby, so the fit is repeated after a few have gone.
    for _ in range(len(coef) if fit.rows.is_quadratic else max(len(coef) // 3, 1)):
        rises = np.where(
            staying & optional, coef**2 / np.maximum(inverse.diagonal(), 1e-300), np.inf
        )
        if not len(rises) or (rises / effects).min() >= threshold * dispersion:
            break
        j = int(np.argmin(rises / effects))
        if fit.rows.is_quadratic:
            dispersion, spare = (dispersion * spare + rises[j]) / (spare + 1), spare + 1
        slopes, staying[j] = inverse[j] / inverse[j, j], False
        coef, inverse = coef - slopes * coef[j], inverse - np.outer(slopes, inverse[j])
    return staying
