"""The classifier on a panel's genes: multinomial regression with a ridge."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
from sklearn.linear_model import LogisticRegression

from sparsewise.data.dataset import Dataset
from sparsewise.panels.moments import dense_columns

MOST_ROWS = 20_000  # of a longer table a sample is fitted, to bound the time
FEWEST_OF_A_CLASS = 500  # in that sample, however many classes there are
RIDGE = 5.0  # on standardized genes, against the sum of the rows' losses


def on_genes(data: Dataset, genes: np.ndarray, seed: int, most: int = MOST_ROWS) -> Dataset:
    """Those columns, dense. Of a long table, a sample of each class bears its whole weight."""
    rows = np.flatnonzero(data.weights)
    if len(rows) > most:
        rows = np.random.default_rng(seed).permutation(rows)
        count = data.y.max() + 1
        share = max(most // count, FEWEST_OF_A_CLASS * most // MOST_ROWS)
        rows = np.sort(np.concatenate([rows[data.y[rows] == k][:share] for k in range(count)]))
    some = replace(data, X=data.X[:, genes], names=None, gaps=None).take(rows)
    factors = np.bincount(data.y, data.weights) / np.bincount(some.y, some.weights)
    X = dense_columns(some.X, np.arange(len(genes)))
    return replace(some, X=X, weights=some.weights * factors[some.y])


def refits(data: Dataset, sizes: Iterable[int]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each size, (classes, size) coefficients of the first columns, and the intercepts."""
    mean = data.weights @ data.X
    scales = np.sqrt(data.weights @ (data.X - mean) ** 2)
    scales = np.where(np.ptp(data.X, axis=0) > 0, scales, np.inf)
    X = (data.X - mean) / scales
    # The weights set the ridge, since scikit-learn 1.10 renames its own parameter for that.
    model = LogisticRegression(tol=3e-4, max_iter=500)
    for size in sizes:
        if hasattr(model, "coef_"):
            model.warm_start = True
            model.coef_ = np.pad(model.coef_, ((0, 0), (0, size - model.coef_.shape[1])))
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The number of unique classes", UserWarning)
            model.fit(X[:, :size], data.y, data.weights * len(X) / RIDGE)
        coef = model.coef_ / scales[:size]
        intercept = model.intercept_ - coef @ mean[:size]
        if len(coef) == 1:
            coef = np.vstack([-coef, coef]) / 2
            intercept = np.r_[-intercept, intercept] / 2
        yield coef, intercept
