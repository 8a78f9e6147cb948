"""Standard errors and Wald tests, by one method for a whole table.

The model's own errors are exact in small tables, but only if the noise is as the model says. The
sandwich asks nothing of the noise, but is itself noisy. So the model's serve unless the rows have
groups or weights, or the residuals speak against it.
"""

from collections.abc import Iterator
from enum import Enum
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from sparsewise.inference.refit import Contrasts, Refit
from sparsewise.losses.tweedie import TweedieFamily

BLOCK = 16  # directions that are held at once, so that memory does not grow with the levels
UNEVEN = 0.04  # the level of each check for uneven noise; together they err in 1 table of 20
CORRELATED = 0.2  # that for a share's trials, which is lenient since they so often are
LARGER = 1.2  # a ratio of variances that brings a 95% interval's coverage down to 93%
# The kurtosis beyond which those checks have too little power, so that the sandwich is used anyway.
# Under a log link the model itself expects a long tail: an exponential amount has 9.
LONG_TAILED, LONG_TAILED_AMOUNTS = 9.0, 25.0
FEWEST_DEGREES = 4  # of freedom, for a sandwich variance to be believed where it is the smaller
MOST_PULL = 0.75  # a leverage, which doubles a residual
MOST_LEVERAGE = 0.99  # beyond this, the fit has left nothing of a residual


class Errors(Enum):
    """Each value is a noun phrase for a methods paragraph."""

    MODEL = "model-based standard errors"
    QUASI = "quasi-likelihood standard errors, with Pearson's estimate of the dispersion"
    SANDWICH = "robust (HC2 sandwich) standard errors"
    CLUSTER = "cluster-robust (sandwich) standard errors"


class Test(NamedTuple):
    """Of some variables, in the units of standardized columns."""

    estimates: np.ndarray
    errors: np.ndarray
    degrees: np.ndarray  # of freedom of each error
    p_values: np.ndarray  # of each alone
    p_value: float  # of all together
    thin: np.ndarray  # a mask of those with too few rows for a sandwich, raised to the model's


def model_test(estimates: np.ndarray, covariance: np.ndarray, degrees: float = np.inf) -> Test:
    """The t test of each estimate, and the F test of them all."""
    count = len(estimates)
    errors = np.sqrt(covariance.diagonal())
    p_values = 2 * special.stdtr(degrees, -np.abs(estimates) / errors)
    joint = p_values[0]
    if count > 1:
        statistic = np.sum((_whitening(covariance) @ estimates) ** 2) / count
        joint = special.fdtrc(count, min(degrees, 1e9), statistic)
    return Test(
        estimates=estimates,
        errors=errors,
        degrees=np.full(count, degrees),
        p_values=p_values,
        p_value=float(joint),
        thin=np.zeros(count, bool),
    )


def choose_errors(fit: Refit, tested: Refit, probes: np.ndarray, screened: bool) -> Errors:
    """`tested` has all the variables to be tested. Its `probes` are checked for uneven noise."""
    rows = fit.rows
    if rows.data.groups is not None:
        return Errors.CLUSTER
    # Hazards that are proportional given all the variables are not so given only some.
    weighted = rows.weighted and (screened or not _weights_are_trials(tested))
    if weighted or (screened and not rows.problem.loss.is_diagonal):
        return Errors.SANDWICH
    if not fit.has_dispersion:
        return Errors.MODEL
    # Screening has fitted the noisiest large means, which hides how the variance grows with them.
    # Under the Gamma loss they weigh no more than the rest.
    hidden = screened and rows.family.has_log_link and rows.family != TweedieFamily(2.0)
    if hidden or _is_uneven(tested, probes):
        return Errors.SANDWICH
    return Errors.MODEL if rows.is_quadratic else Errors.QUASI


def _weights_are_trials(fit: Refit) -> bool:
    """Whether y is a share whose noise falls with them, as that of independent trials does."""
    if not fit.rows.family.for_shares:
        return False
    squares = fit.point.gradient**2 / fit.curvature
    trials = fit.rows.data.weights * fit.rows.count
    return _least_p_value(np.log(trials)[None], squares / (squares.mean() or 1.0)) > CORRELATED


def _is_uneven(fit: Refit, probes: np.ndarray) -> bool:
    """Whether the noise is larger in the rows that some estimate leans on.

    That has little power in a small table. So a trend of the noise along a variable or the fitted
    mean counts too, if some sandwich variance is indeed a good deal larger than the model's.
    """
    rows = fit.rows
    if not len(probes) or fit.estimated_dispersion <= 1e4 * fit.least_dispersion:
        return False
    squares = fit.point.gradient**2 / fit.curvature
    squares /= squares.mean()
    if np.mean(squares**2) > (LONG_TAILED if rows.is_quadratic else LONG_TAILED_AMOUNTS):
        return True
    sizes = np.sqrt(squares) if rows.is_quadratic else squares  # counts' roots follow their means
    contrasts = fit.contrasts(probes)
    predictor = rows.data.with_offset(fit.newton.predictor[:, None]).T
    trend = _least_p_value(np.vstack([predictor, -predictor]), sizes) * 4
    leaning, ratio = 1.0, 0.0
    for part, directions in _directions(contrasts, contrasts.loadings):
        shares = directions**2 * fit.curvature / contrasts.bread.diagonal()[part, None]
        ratio = max(ratio, (shares @ squares).max())
        leaning = min(leaning, _least_p_value(shares, squares) * len(probes))
        along = min(_least_p_value(directions, sizes), _least_p_value(-directions, sizes))
        trend = min(trend, along * 4 * len(probes))
    return leaning < UNEVEN or (trend < UNEVEN and ratio > LARGER)


def _least_p_value(patterns: np.ndarray, sizes: np.ndarray) -> float:
    """Koenker's test that the residuals' sizes rise with each of (k, rows) patterns."""
    patterns = patterns - patterns.mean(axis=1, keepdims=True)
    sizes = sizes - sizes.mean()
    powers = patterns * patterns
    spreads = np.sqrt(np.mean(sizes * sizes) * powers.sum(axis=1)) + 1e-12
    # A few rows can carry an estimate, so the tail is that of a Gamma with the same skewness.
    skews = np.mean(sizes * sizes * sizes) * np.einsum("kn,kn->k", powers, patterns) / spreads**3
    shapes = 4 / np.maximum(skews, 0.01) ** 2
    beyond = np.maximum(shapes + np.sqrt(shapes) * (patterns @ sizes) / spreads, 0.0)
    return float(special.gammaincc(shapes, beyond).min())


def _directions(contrasts: Contrasts, loadings: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    for start in range(0, len(loadings), BLOCK):
        part = slice(start, start + BLOCK)
        yield part, np.ascontiguousarray(contrasts.expand(loadings[part]))


def _whitening(covariance: np.ndarray) -> np.ndarray:
    """W, where W C W' is the identity. The estimates' scales may differ without limit."""
    scales = np.sqrt(covariance.diagonal())
    sizes, directions = np.linalg.eigh(covariance / np.outer(scales, scales))
    return (directions / np.sqrt(np.maximum(sizes, 1e-15))) @ directions.T / scales


class Wald:
    """Tests of the contrasts of one fit."""

    def __init__(self, fit: Refit, method: Errors) -> None:
        self.fit = fit
        self.is_robust = method in (Errors.SANDWICH, Errors.CLUSTER)
        estimated = method is Errors.QUASI or fit.rows.is_quadratic
        if estimated or (self.is_robust and fit.has_dispersion):
            self.dispersion = fit.estimated_dispersion
            self.degrees = float(fit.spare)
        else:
            self.dispersion = fit.nominal_dispersion
            self.degrees = np.inf

    def test(self, contrasts: Contrasts) -> Test:
        return self.tests(contrasts, [np.arange(len(contrasts.estimates))])[0]

    def tests(self, contrasts: Contrasts, parts: list[np.ndarray]) -> list[Test]:
        """One for each array of positions among the contrasts."""
        if not self.is_robust:
            return [
                model_test(own.estimates, self.dispersion * own.bread, self.degrees)
                for own in map(contrasts.take, parts)
            ]
        variances, degrees, thin = self.sandwich(contrasts)
        errors = np.sqrt(variances)
        p_values = 2 * special.stdtr(degrees, -np.abs(contrasts.estimates) / errors)
        found = []
        for part in parts:
            joint = p_values[part[0]]
            if len(part) > 1:
                joint = self._joint(contrasts.take(part), degrees[part], thin[part].any())
            each = contrasts.estimates[part], errors[part], degrees[part], p_values[part]
            found.append(Test(*each, p_value=float(joint), thin=thin[part]))
        return found

    def sandwich(self, contrasts: Contrasts) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each contrast's variance and degrees of freedom, and whether it is thin."""
        clusters = self._clusters
        variances, degrees, skews = np.empty((3, len(contrasts.estimates)))
        for part, directions in _directions(contrasts, contrasts.loadings):
            scores = clusters.scores(directions)
            # A cluster's share of the variance, and the root of the part that is due to its mean.
            means = clusters.sum(directions * self.fit.curvature) / clusters.roots
            between = means * means
            shares = clusters.sum(directions**2 * self.fit.curvature) if clusters.any else between
            totals = shares.sum(axis=1)
            variances[part] = np.einsum("kn,kn->k", scores, scores)
            variances[part] += self.dispersion * (between @ clusters.absorbed)
            # Satterthwaite's, with Bell and McCaffrey's allowance for leverage.
            squares = np.einsum("kn,kn->k", shares, shares) + between**2 @ clusters.odds
            degrees[part] = totals**2 / squares
            skews[part] = clusters.skew * np.einsum("kn,kn->k", between, means) / totals**1.5
        most = min(self.fit.rows.n_clusters - 1, self.fit.spare)
        degrees = np.clip(degrees, 1.0, most)
        # By Edgeworth's expansion, an estimate's skewness widens the tails of its t statistic as
        # much as 1 / skewness**2 degrees of freedom do. The expansion fails where that is few.
        effective = 1 / (1 / degrees + skews**2)
        degrees = np.maximum(effective, np.minimum(degrees, FEWEST_DEGREES))
        if not (clusters.any or self.fit.rows.problem.loss.is_diagonal):
            # A partial likelihood's curvature is too noisy to count by, but for the thinnest.
            degrees = np.where(effective < FEWEST_DEGREES, degrees, most)
        bread = contrasts.bread.diagonal()
        thin = (effective < FEWEST_DEGREES) & (variances < self.dispersion * bread)
        least = np.where(thin, self.dispersion, self.fit.least_dispersion) * bread
        return np.maximum(variances, least), degrees, thin

    def _joint(self, contrasts: Contrasts, degrees: np.ndarray, has_thin: bool) -> float:
        """Rao and Scott's test: the model's statistic, against its distribution by the sandwich.

        Unlike the inverse of the sandwich, that is not upset by rare levels. It needs the mean and
        the mean square of the design effects, and of many levels some pairs stand for all.
        """
        count = len(degrees)
        whitening = _whitening(self.dispersion * contrasts.bread)
        trace = squares = products = 0.0
        pairs = 0
        for _, directions in _directions(contrasts, whitening @ contrasts.loadings):
            scores = self._clusters.scores(directions)
            means = self._clusters.sum(directions * self.fit.curvature) / self._clusters.roots
            effects = scores @ scores.T
            effects += self.dispersion * (means * self._clusters.absorbed) @ means.T
            trace += effects.trace()
            squares += np.sum(effects.diagonal() ** 2)
            products += np.sum(np.triu(effects, 1) ** 2)
            pairs += len(effects) * (len(effects) - 1) // 2
        squares += products * count * (count - 1) / pairs
        spread = max(trace, count if has_thin else 1e-300)
        statistic = np.sum((whitening @ contrasts.estimates) ** 2) / spread
        freedom = min(degrees.sum(), self.fit.rows.n_clusters - 1, self.fit.spare)
        return float(special.fdtrc(max(trace**2 / max(squares, 1e-300), 1.0), freedom, statistic))

    @cached_property
    def _clusters(self) -> "_Clusters":
        return _Clusters(self.fit)


class _Clusters:
    """The independent parts of a fit's rows: its groups, or else each row."""

    def __init__(self, fit: Refit) -> None:
        rows = fit.rows
        self.point = fit.point
        self.any = rows.data.groups is not None
        self._matrix = sparse.csr_array(
            (np.ones(rows.count), (rows.clusters, np.arange(rows.count)))
        )
        totals = self.sum(fit.curvature)
        self.roots = np.sqrt(totals)
        leverage = np.zeros(len(totals))
        for start in range(0, len(fit.root), BLOCK):
            values = fit.newton.columns.combine(fit.root[start : start + BLOCK])
            means = self.sum(values * fit.curvature) / self.roots
            leverage += np.einsum("kn,kn->n", means, means)
        # Where the fit has absorbed the mean residual, the model's variance stands in for it.
        self.absorbed = (leverage > MOST_LEVERAGE).astype(float)
        leverage = np.minimum(leverage, MOST_LEVERAGE)
        self.odds = leverage / (1 - leverage)
        residuals = -self.sum(fit.point.gradient)
        # The fit has drawn in each cluster's mean residual, and this restores it.
        # Under the Gamma loss a large amount pulls harder than was to be expected.
        pull = self.sum(fit.point.curvature() * np.ones(rows.count)) / totals
        drawn = np.maximum(leverage, np.minimum(leverage * pull, MOST_PULL))
        shifts = ((1 - drawn) ** -0.5 - 1) * residuals / totals
        self._restored = fit.curvature * shifts[rows.clusters]
        spread = np.sqrt(residuals @ residuals / totals.sum()) + 1e-300
        self.skew = np.sum((residuals / spread) ** 3) / np.sum(self.roots**3)

    def sum(self, values: np.ndarray) -> np.ndarray:
        """From (..., rows) to (..., clusters)."""
        return (self._matrix @ values.T).T if self.any else values

    def scores(self, directions: np.ndarray) -> np.ndarray:
        """(k, clusters): each one's share of the errors of k estimates."""
        return self.sum(self.point.score_terms(directions) + directions * self._restored)
