"""Residuals of the smooth families, and checks of what those models assume."""

import numpy as np
from scipy import stats

from sparsewise.data.dataset import Dataset
from sparsewise.losses.cox import CoxFamily
from sparsewise.losses.ordinal import ProportionalOdds
from sparsewise.losses.rowwise import RowwiseFamily
from sparsewise.losses.smooth import Family


def pearson_residuals(family: RowwiseFamily, y: np.ndarray, predictor: np.ndarray) -> np.ndarray:
    """The loss's pull on each row, in standard deviations of that pull."""
    variances = family.derivatives(family.inverse_link(predictor), predictor)[1]
    return -family.derivatives(y, predictor)[0] / np.sqrt(np.maximum(variances, 1e-100))


def martingale_residuals(family: Family, data: Dataset, predictor: np.ndarray) -> np.ndarray:
    """Each row's events less those expected, or the like. `predictor` lacks the offset."""
    gradient = family.on(data).at(predictor).gradient
    return -gradient / np.where(data.weights > 0, data.weights, 1.0)


def proportional_odds_test(data: Dataset, coef: np.ndarray) -> np.ndarray:
    """For each column of a dense X: a robust score z for its effect's trend over the thresholds."""
    loss = ProportionalOdds(data)
    point, rows, codes = loss.at(data.X @ coef), loss.grades.rows, loss.codes
    X = data.X - data.weights @ data.X
    X = (X / np.sqrt(data.weights @ X**2))[rows]
    up, down = point.pushes()
    own = np.eye(len(loss.levels))[codes]
    by_threshold = up[:, None] * own[:, :-1] - down[:, None] * own[:, 1:]
    trend = by_threshold @ (point.thresholds - point.thresholds.mean())
    scores = np.hstack([X * trend[:, None], X * (up - down)[:, None], by_threshold])
    tested, fitted = np.hsplit(scores, [X.shape[1]])
    # Weighted as the information is, of which these products are an estimate.
    roots = np.sqrt(loss.grades.weights)[:, None]
    left = tested - fitted @ np.linalg.lstsq(fitted / roots, tested / roots, rcond=1e-10)[0]
    if data.groups is not None:
        units = np.unique(data.groups[rows], return_inverse=True)[1]
        left = np.column_stack([np.bincount(units, column) for column in left.T])
    return left.sum(axis=0) / np.maximum(np.linalg.norm(left, axis=0), 1e-9)


def proportional_hazards_test(
    family: CoxFamily, data: Dataset, coef: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each column of a dense X: a score for its effect's trend over time, and the p-value.

    This is Grambsch and Therneau's test, against the rank of the time.
    """
    X = data.X - data.weights @ data.X
    X = X / np.sqrt(data.weights @ X**2)
    point = family.on(data).at(data.X @ coef)
    dead, weights = point.sets.layout.dead, point.sets.event_weights
    means, trend = point.risk_set_means(X.T), stats.rankdata(data.y[:, -2])[dead]
    trend = (trend - trend.mean()) / len(X)

    def score(by_event: np.ndarray) -> np.ndarray:
        return (data.weights[dead] * by_event) @ X[dead] - means @ (weights * by_event)

    def information(by_event: np.ndarray) -> np.ndarray:
        amounts = weights * by_event
        return (X.T * point.share_out(amounts[None])[0]) @ X - (means * amounts) @ means.T

    # Net of the coefficients themselves, which a penalty may have kept from their best values.
    ones, cross = np.ones(len(dead)), information(trend)
    slopes = cross @ np.linalg.pinv(information(ones), 1e-10, hermitian=True)
    variances = information(trend**2).diagonal() - (slopes * cross).sum(axis=1)
    variances = np.where(variances > 1e-12, variances, np.inf) * (data.weights @ data.weights)
    scores = (score(trend) - slopes @ score(ones)) / np.sqrt(variances)
    return scores, 2 * stats.norm.sf(np.abs(scores))
