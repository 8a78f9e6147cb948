"""Draw completed tables for multiple imputation, by chained equations that include the outcome.

The outcome enters as the null model's residuals and curvatures, so any loss will do. Under Cox's
loss those span the event and the Nelson-Aalen estimate (White and Royston, 2009).

The variables of a curve or a pair are missing together. One number stands for them in the chain,
their best predictor of the outcome, and a gap then takes them all from the row nearest in it.
"""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from scipy import linalg, sparse, stats
from sklearn import impute
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning

from sparsewise._checks import Matrix
from sparsewise.data.dataset import Dataset
from sparsewise.inference.refit import Refit
from sparsewise.selection.splitters import units_of
from sparsewise.terms.encoding import Encoding

if "IterativeImputer" not in vars(impute):  # before scikit-learn 1.10, from which this warns
    from sklearn.experimental import enable_iterative_imputer  # noqa: F401

ROUNDS = 3
NEARLY_NESTED = 0.03  # the share of the rows in which a column's gaps may break the nesting
DONORS = 16  # rows with a like prediction, of which one lends its residual
# Known values for each predictor beyond the first few. More predictors would only add noise to the
# draws, which weakens the column's effect.
ROWS_PER_PREDICTOR, FIRST_PREDICTORS = 12, 5
# Of a column that is to be imputed. The draws of an emptier one would blur every other estimate.
FEWEST_KNOWN, LEAST_KNOWN = DONORS, 0.2  # values, and a share of the rows
LEAST_LEFT = 0.25  # of the noise, in the residuals of a fit to few rows or uneven weights
RIDGE = 1e-4  # on standardized predictors, only against copies
UNDRAWN = 1e12  # a gap's value until its first draw, beyond any standardized one


class Gappy(NamedTuple):
    """Variables that are missing together."""

    name: str
    variables: np.ndarray
    rows: np.ndarray  # a mask

    @property
    def can_be_imputed(self) -> bool:
        return bool((~self.rows).sum() >= max(FEWEST_KNOWN, LEAST_KNOWN * len(self.rows)))


def gappy_groups(data: Dataset, encoding: Encoding) -> list[Gappy]:
    """The columns of numbers with gaps, and the terms that are made of several such."""
    if data.gaps is None:
        return []
    gaps = sparse.csc_array(data.gaps)
    found = {}
    for owner in np.unique(encoding.owners[np.diff(gaps.indptr) > 0]).tolist():
        variables = np.arange(*np.searchsorted(encoding.owners, [owner, owner + 1]))
        variables = variables[gaps.indptr[variables + 1] > gaps.indptr[variables]]
        rows = np.zeros(len(data.y), bool)
        rows[gaps.indices[gaps.indptr[variables[0]] : gaps.indptr[variables[0] + 1]]] = True
        found[encoding.groups[owner]] = Gappy(encoding.groups[owner], variables, rows)
    for owner in range(len(encoding.names), len(encoding.groups)):
        variables = np.arange(*np.searchsorted(encoding.owners, [owner, owner + 1]))
        sources = encoding.term_of(variables[0]).sources
        if masks := [found[name].rows for name in sources if name in found]:
            name = encoding.groups[owner]
            found[name] = Gappy(name, variables, np.any(masks, axis=0))
    return list(found.values())


def completed(
    fit: Refit, targets: list[Gappy], helpers: np.ndarray, count: int, seed: int
) -> Iterator[Matrix]:
    """X, `count` times. The `targets`, and the variables that help, come most important first.

    `fit` is on variables that have no gaps.
    """
    rows, data, rng = fit.rows, fit.rows.data, np.random.default_rng(seed)
    known = _standardized(np.column_stack([_outcome(fit), _dense(data.X, helpers)]))
    n_outcome = known.shape[1] - len(helpers)
    blocks = [_dense(data.X, each.variables) for each in targets]
    keys = [_Key.of(block, each.rows, known) for block, each in zip(blocks, targets, strict=True)]
    # Where a column has few values, the predictors at the end are the ones that it does without.
    split = n_outcome + min(len(helpers), len(targets))
    table = np.column_stack([known[:, :split], *(key.values for key in keys), known[:, split:]])
    strata = np.zeros(rows.count) if data.strata is None else data.strata
    labels = units_of(data)
    units = rows.clusters if labels is None else np.unique(labels, return_inverse=True)[1]
    rounds = 1 if _are_nested(targets) else ROUNDS
    unseen = [_unseen_levels(known[:, n_outcome:], each.rows) for each in targets]
    for _ in range(count):
        # A Bayesian bootstrap of the independent units carries the doubt in the regressions.
        weights = data.weights * rng.exponential(size=units.max() + 1)[units]
        imputer = impute.IterativeImputer(
            _LocalResiduals(rng),
            max_iter=rounds,
            tol=0.0,
            initial_strategy="constant",
            fill_value=UNDRAWN,
            skip_complete=True,
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            drawn = imputer.fit_transform(np.column_stack([table, strata, weights]))[:, split:]
        changes = []
        for k, each in enumerate(targets):
            values = drawn[each.rows, k]
            values -= unseen[k] @ (values @ unseen[k])
            changes.append(keys[k].variables(values) - blocks[k][each.rows])
        yield _changed(data.X, targets, changes)


def without(data: Dataset, variables: np.ndarray) -> Dataset:
    """With zeros for a mask of the variables, which no fit then uses."""
    if not variables.any():
        return data
    if sparse.issparse(data.X):
        return replace(data, X=sparse.csr_array(data.X.multiply(~variables)))
    return replace(data, X=data.X * ~variables)


def _unseen_levels(helpers: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """(gaps, levels): an orthonormal basis for the levels in which the column is never known.

    Their draws get the usual mean. Drawn from the outcome, they would take over the level's effect.
    """
    is_level = ((helpers == helpers.min(axis=0)) | (helpers == helpers.max(axis=0))).all(axis=0)
    levels = np.column_stack([np.ones(len(gaps)), helpers[:, is_level]])
    known = levels[~gaps]
    contrasts = levels[gaps] @ linalg.null_space(known.T @ known, rcond=1e-10)
    basis, sizes, _ = np.linalg.svd(contrasts, full_matrices=False)
    return basis[:, sizes > 1e-6]


def _are_nested(targets: list[Gappy]) -> bool:
    """Whether a gap implies one in every emptier column, as after drop-out. One round will do."""
    gaps = np.array(sorted((each.rows for each in targets), key=np.count_nonzero, reverse=True))
    return bool((gaps & ~np.logical_and.accumulate(gaps)).mean(axis=1).max() <= NEARLY_NESTED)


def _outcome(fit: Refit) -> np.ndarray:
    """What a gap's value may depend on, apart from the variables. Ranks tame a long tail."""
    rows, data, loss = fit.rows, fit.rows.data, fit.rows.problem.loss
    point = loss.at(np.full(rows.count, loss.null_fit()))
    residuals = point.gradient / data.weights
    scores = stats.norm.ppf(stats.rankdata(residuals.astype(np.float32)) / (rows.count + 1))
    parts = [residuals, scores]
    if not rows.is_quadratic:  # a residual says less of one variable where the curvature is high
        curvature = fit.curvature / data.weights
        parts.append(fit.point.gradient / data.weights / (curvature + curvature.mean()))
    if rows.family.has_log_link:  # a large count is no sign of a value that is larger in proportion
        parts = [np.arcsinh(2 * part / (part.std() or 1.0)) for part in parts]
    else:
        parts.append(point.curvature() / data.weights)
    if data.offset is not None:
        parts.append(data.offset)
    return np.column_stack([part for part in parts if np.ptp(part) > 1e-9 * np.abs(part).max()])


def _dense(X: Matrix, variables: np.ndarray) -> np.ndarray:
    return np.asarray(X[:, variables].toarray() if sparse.issparse(X) else X[:, variables], float)


def _standardized(values: np.ndarray) -> np.ndarray:
    spreads = values.std(axis=0)
    return (values - values.mean(axis=0)) / np.where(spreads > 0, spreads, 1.0)


def _changed(X: Matrix, targets: list[Gappy], changes: list[np.ndarray]) -> Matrix:
    cells = [np.meshgrid(each.variables, np.flatnonzero(each.rows)) for each in targets]
    variables, rows = (np.concatenate([own[k].ravel() for own in cells]) for k in (0, 1))
    values = np.concatenate([change.ravel() for change in changes])
    if sparse.issparse(X):
        places = rows.astype(X.indices.dtype), variables.astype(X.indices.dtype)
        return X + sparse.csr_array((values, places), X.shape)
    X = X.copy(order="K")
    X[rows, variables] += values
    return X


class _Key(NamedTuple):
    """The standardized number that stands for some variables in the chain."""

    values: np.ndarray  # NaN in a gap
    ordered: np.ndarray  # the known values, sorted
    block: np.ndarray  # the variables of those rows

    @classmethod
    def of(cls, block: np.ndarray, gaps: np.ndarray, known: np.ndarray) -> Self:
        block, slopes = block[~gaps], np.ones(1)
        standard = _standardized(block)
        if block.shape[1] > 1:
            residuals = known[~gaps, 0]
            slopes = np.linalg.lstsq(standard, residuals - residuals.mean(), rcond=1e-6)[0]
        values = np.full(len(gaps), np.nan)
        values[~gaps] = _standardized(standard @ slopes)
        order = np.argsort(values[~gaps])
        return cls(values, values[~gaps][order], block[order])

    def variables(self, drawn: np.ndarray) -> np.ndarray:
        """A single one is neither rounded nor clipped, since that would bias its estimate."""
        if self.block.shape[1] == 1:
            return self.block.mean() + self.block.std() * drawn[:, None]
        midpoints = (self.ordered[1:] + self.ordered[:-1]) / 2
        return self.block[np.searchsorted(midpoints, drawn)]


class _LocalResiduals(BaseEstimator):
    """Weighted least squares, plus the residual of a row with a like prediction.

    Such draws keep a column's skew and uneven spread (Schenker and Taylor, 1996). The imputer
    passes no strata or weights, so they come as the last two columns. Which predictors have been
    drawn is known only with the rows to predict, so the work waits for those.
    """

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng

    def __sklearn_clone__(self) -> Self:
        """Every step draws from one stream, and none keeps its rows for longer than it needs."""
        return self

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.known_, self.y_ = X, y
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        drawn = np.maximum(self.known_.max(axis=0), X.max(axis=0))[:-2] < UNDRAWN
        used = np.flatnonzero(drawn)[: FIRST_PREDICTORS + len(self.y_) // ROWS_PER_PREDICTOR]
        known, new = np.column_stack([self.known_[:, used], self.y_]), X[:, used]
        own, wanted = self.known_[:, -2].astype(int), X[:, -2].astype(int)
        sizes = np.bincount(own, minlength=wanted.max() + 1)
        telling, weights = sizes[own] > 1, self.known_[:, -1]
        if not (own.any() or wanted.any()) or np.count_nonzero(telling) < DONORS:
            return self._draws(known, weights, new)
        # Only differences within a stratum inform its likelihood, so those are what is drawn.
        members = sparse.csr_array((1 / sizes[own], (own, range(len(own)))), (len(sizes), len(own)))
        means = members @ known
        within = (known - means[own])[telling] / np.sqrt(1 - 1 / sizes[own[telling], None])
        slopes = np.linalg.lstsq(within[:, :-1], within[:, -1], rcond=1e-6)[0]
        spread = np.std(within[:, -1] - within[:, :-1] @ slopes) / np.sqrt(np.maximum(sizes, 1))
        levels = self.rng.normal(means[:, -1], spread)
        return levels[wanted] + self._draws(within, weights[telling], new - means[wanted, :-1])

    def _draws(self, rows: np.ndarray, weights: np.ndarray, new: np.ndarray) -> np.ndarray:
        """The known `rows` have the predictors, and then the value."""
        weights, y = weights / weights.sum(), rows[:, -1]
        means, mean = weights @ rows[:, :-1], weights @ y
        known, count = rows[:, :-1] - means, new.shape[1]
        gram = (known.T * weights) @ known + RIDGE * np.eye(count)
        slopes = np.linalg.solve(gram, (weights * y) @ known)
        fitted, predicted = known @ slopes, (new - means) @ slopes
        # Ties are shuffled, or else rows with one prediction would all have the same few donors.
        shuffled = self.rng.permutation(len(y))
        order = shuffled[np.argsort(fitted[shuffled], kind="stable")]
        low = np.searchsorted(fitted[order], predicted - 1e-9) - DONORS // 2
        high = np.searchsorted(fitted[order], predicted + 1e-9) + DONORS // 2
        low, high = low.clip(0, len(y) - DONORS), high.clip(DONORS, len(y))
        # Donors count by their weights too, or else their residuals would undo the bootstrap.
        totals = np.append(0.0, np.cumsum(weights[order]))
        places = np.searchsorted(totals, self.rng.uniform(totals[low], totals[high]))
        donors = order[np.maximum(places - 1, 0)]
        # The fit has taken part of the residuals, and without it the effect would be too large.
        left = max(1 - (count + 1) * (weights @ weights), LEAST_LEFT)
        return mean + predicted + (y[donors] - mean - fitted[donors]) / np.sqrt(left)
