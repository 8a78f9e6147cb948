"""With too many variables to fit at once: which to test, and which to adjust the tests for."""

import numpy as np
from scipy.special import ndtri

from sparsewise.data.dataset import Dataset
from sparsewise.inference.refit import Refit, Rows
from sparsewise.inference.standard_errors import Errors, Wald
from sparsewise.losses.base import Loss
from sparsewise.losses.catalogue import NamedLoss, Squared
from sparsewise.path.options import Options
from sparsewise.path.tracing import trace

FEWEST_CANDIDATES = 5
ROWS_PER_CANDIDATE = 8  # so that their refit is steady enough to rank them
MOST_AT_FIRST = 60  # candidates, since each costs a lasso of its own
MOST_CANDIDATES = 480  # however many prove strong, for the same reason
ROWS_TO_ADJUST_FOR_ALL = 2  # for each variable, which leaves half of them for a kept one's effect
MOST_TO_ADJUST_FOR_ALL = 500  # variables, since their fit costs the cube
# With fewer confounders than a fifth of the rows, simulations miss enough to show a bias. More
# only widen the interval.
ROWS_PER_CONFOUNDER = 5
MOST_CONFOUNDERS = 200  # for the time that their lasso takes
MOST_EXPLAINED = 10  # levels of one column that get a lasso each
# The chance that a randomized column seems predictable, by each of two checks. It is high, since a
# confounder that is missed biases the estimate, while one too many only widens its interval.
BY_CHANCE = 0.2
EXCESS_MEAN, EXCESS_VARIANCE = 0.0795, 0.278  # of max(z**2 - 4, 0), for a standard normal z


def screen(rows: Rows, loss: NamedLoss | Loss, kept: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first variables on the lasso path, and those of them that stand out from any noise."""
    factors = np.ones(rows.design.n_columns)
    factors[kept] = 1e-3  # not 0, since they may separate the outcomes
    options = _lasso(loss, factors)
    limit = min(int(rows.informative / 2), MOST_CANDIDATES)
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
    safe = kept
    while True:
        fit = Refit(rows, members, prior=True)
        staying = _eliminate(fit, ~np.isin(members, safe), threshold)
        if staying.all():
            return members
        doubtful = np.intersect1d(members[~staying], fit.steep if rows.is_plain else members[:0])
        strong = [j for j in doubtful if fit.likelihood_ratio(fit.without(j)) > threshold]
        safe = np.append(safe, np.array(strong, int))
        members = members[staying | np.isin(members, safe)]


def _eliminate(fit: Refit, optional: np.ndarray, threshold: float) -> np.ndarray:
    """On the quadratic that touches the loss, which for least squares is the loss itself."""
    coef = fit.newton.coef[:-1].copy()
    inverse = fit.inverse[:-1, :-1].copy()
    dispersion, spare = fit.dispersion, fit.spare
    staying = np.ones(len(coef), bool)
    design_effects = np.ones(len(coef))
    if fit.rows.data.groups is not None:
        contrasts = fit.contrasts(fit.members)
        variances = Wald(fit, Errors.CLUSTER).sandwich(contrasts)[0]
        design_effects = np.maximum(variances / dispersion / contrasts.bread.diagonal(), 1.0)
    # Elsewhere the quadratic is right only nearby, so the fit is repeated after a few have gone.
    for _ in range(len(coef) if fit.rows.is_quadratic else max(len(coef) // 3, 1)):
        rises = coef**2 / np.maximum(inverse.diagonal(), 1e-300)
        evidence = np.where(staying & optional, rises / design_effects, np.inf)
        if evidence.min(initial=np.inf) >= threshold * dispersion:
            break
        j = int(evidence.argmin())
        if fit.rows.is_quadratic:
            dispersion = (dispersion * spare + rises[j]) / (spare + 1)
            spare += 1
        staying[j] = False
        slopes = inverse[j] / inverse[j, j]
        coef -= slopes * coef[j]
        inverse -= np.outer(slopes, inverse[j])
    return staying


def can_adjust_for_all(rows: Rows) -> bool:
    """Whether the rows allow a kept variable's test to be adjusted for every other."""
    count = np.count_nonzero(rows.design.norms)
    return bool(count <= min(rows.informative / ROWS_TO_ADJUST_FOR_ALL, MOST_TO_ADJUST_FOR_ALL))


def confounders(rows: Rows, members: np.ndarray, own: np.ndarray) -> np.ndarray:
    """What predicts a kept column, whose variables are `own`, beyond the `members`.

    A confounder may be too weak to be selected for the outcome, so the lasso looks for it from the
    other side (the double selection of Belloni, Chernozhukov and Hansen). It goes deep there and
    not for the outcome, where fitting noise would shrink a real effect and its standard error.
    The result is empty if nothing seems to predict the column, as in a randomized trial.
    """
    explained = own[:: (len(own) - 1) // MOST_EXPLAINED + 1]
    # Given the other levels, a level's indicator is its contrast with the reference.
    residuals = [rows.residuals(explained[[k]], members)[0] for k in range(len(explained))]
    if not any(_seems_predictable(rows, left, members) for left in residuals):
        return members[:0]
    size = min(rows.informative / ROWS_PER_CONFOUNDER, MOST_CONFOUNDERS) / np.sqrt(len(explained))
    found = []
    for j, left in zip(explained, residuals, strict=True):
        factors = np.ones(rows.design.n_columns)
        factors[members] = 0.0
        factors[j] = 1e9  # so that it cannot explain itself
        options = _lasso(Squared(), factors)
        data = Dataset(rows.data.X, left, rows.data.weights)
        path = trace(data, options, ratio=1e-4, max_features=len(members) + int(size))
        found.append(path.coefs[[-1]].indices)
    return np.setdiff1d(np.concatenate(found), members)


def _seems_predictable(rows: Rows, residual: np.ndarray, members: np.ndarray) -> bool:
    """Whether one other variable follows the residual closely, or too many follow it a little."""
    weights = rows.data.weights
    scaled = weights * residual / np.sqrt(weights @ residual**2)
    tried = rows.design.norms > 0
    tried[members] = False
    correlations = rows.design.bound_products(scaled[None], scaled, 0.0)[2][tried]
    if not (count := len(correlations)):
        return False
    squares = correlations**2 / (weights @ weights)
    excess = np.maximum(squares - 4, 0.0).sum() - count * EXCESS_MEAN
    return bool(
        squares.max() > ndtri(BY_CHANCE / 2 / count) ** 2
        or excess > -ndtri(BY_CHANCE) * np.sqrt(count * EXCESS_VARIANCE)
    )


def _lasso(loss: NamedLoss | Loss, factors: np.ndarray) -> Options:
    return Options(loss, factors, l2=0.0, positive=False, fit_intercept=True, standardize=True)
