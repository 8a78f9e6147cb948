"""Huber's delta for a loss given by name: from the spread of a small robust model's residuals."""

from dataclasses import replace

import numpy as np
from scipy.sparse import issparse

from sparsewise import losses
from sparsewise._checks import check_finite
from sparsewise.data.dataset import Dataset
from sparsewise.design.storage import selected_product
from sparsewise.losses.catalogue import LossLike, implementation
from sparsewise.path.options import Options
from sparsewise.path.tracing import trace

# This many standard deviations keep 95% of least squares' efficiency under normal noise.
DEVIATIONS = 1.345
VARIABLES = 10  # in the pilot's model: few, so that it is quick and fits little noise
RATIO = 0.01  # ends the pilot's path, and keeps a perfect fit from making delta 0
ROUNDS = 2  # since the first starts from the spread of y, which is too large
PILOT_ROWS = 20_000  # so many of a longer table give delta within about 1%
FEWEST_ROWS = 100  # of those with weight; with fewer, the pilot sees every row


def fitted_to(data: Dataset, loss: LossLike, options: Options) -> Options:
    """The options, once the `loss` argument has checked y and taken what it needs from the rows."""
    implementation(loss).check_response(data.y)
    if not implementation(loss).has_signal(data):
        raise ValueError(implementation(loss).without_signal)
    if loss == "huber":
        return replace(options, loss=huber_from_residuals(data, options))
    return options


def pilot_rows(n_rows: int) -> np.ndarray:
    """The positions of the rows that the pilot sees. Dask data gathers just these."""
    if n_rows <= PILOT_ROWS:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(0).choice(n_rows, PILOT_ROWS, replace=False))


def _weighty_rows(weights: np.ndarray) -> np.ndarray:
    rows = pilot_rows(len(weights))
    return rows if np.count_nonzero(weights[rows]) >= FEWEST_ROWS else np.arange(len(weights))


def response_scale(data: Dataset) -> float:
    """The robust scale of y on the pilot's rows."""
    rows = _weighty_rows(data.weights)
    return robust_scale(data.y[rows], data.weights[rows])


def huber_from_residuals(data: Dataset, options: Options) -> losses.Huber:
    """The spread of y includes the signal, so it only starts the rounds."""
    rows = _weighty_rows(data.weights)
    if len(rows) < len(data.y):
        check_finite(data.X, data.names)  # while the rows have their own numbers
        data = replace(data, X=data.X.tocsr() if issparse(data.X) else data.X).take(rows)
    if data.offset is not None:
        data = replace(data, y=data.y - data.offset, offset=None)
    X = data.X
    y = data.y
    weights = data.weights
    pilot = Options(
        options.loss,
        factors=np.ones(X.shape[1]),
        l2=0.0,
        positive=options.positive,
        fit_intercept=True,
        standardize=True,
        signs=options.signs,
    )
    scale = first = robust_scale(y, weights)
    for _ in range(ROUNDS):
        pilot = replace(pilot, loss=losses.Huber(DEVIATIONS * scale))
        path = trace(data, pilot, ratio=RATIO, max_features=VARIABLES, whole=len(y) < PILOT_ROWS)
        residuals = y - selected_product(X, path.at(path.alphas[-1])[0])
        scale = float(np.clip(robust_scale(residuals, weights), RATIO * first, first))
    return losses.Huber(DEVIATIONS * scale)


def robust_scale(values: np.ndarray, weights: np.ndarray) -> float:
    """The median absolute deviation, as a standard deviation; of the rest if most values tie."""
    deviations = np.abs(values - median(values, weights))
    spread = median(deviations, weights)
    if spread == 0 and weights[deviations > 0].any():
        spread = median(deviations, weights * (deviations > 0))
    return 1.4826 * spread or 1.0


def median(values: np.ndarray, weights: np.ndarray) -> float:
    order = np.argsort(values)
    cumulative = np.cumsum(weights[order]) / weights.sum()
    return float(values[order[np.searchsorted(cumulative, [0.5 - 1e-10, 0.5 + 1e-10])]].mean())
