"""Simulated data whose true coefficients are known, as in the two works behind this library.

Each function returns `(X, y, coef)`, and its defaults are those of its source. `random_state` is
a whole number or a NumPy `Generator`; None gives new data on each call. With the same number,
`coef` does not depend on `n_samples`.
"""

import numpy as np

from sparsewise._checks import as_count, as_number

__all__ = ["make_contaminated_regression", "make_nonoverlap_classes", "make_sparse_regression"]


def make_sparse_regression(
    n_samples: int = 50,
    *,
    n_features: int = 300,
    n_nonzero: int = 10,
    noise_to_signal: float = 0.1,
    random_state: int | np.random.Generator | None = None,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The "bet on sparsity" of Zhu et al. (2003): `y = X @ coef + noise`, all of it Gaussian.

    Parameters
    ----------
    n_samples, n_features : int
        The shape of X, whose entries are independent with variance 1.
    n_nonzero : int
        The first so many coefficients are standard normal, and the others 0.
    noise_to_signal : float
        The variance of the noise over that of `X @ coef`.
    random_state : int, Generator or None
        None gives new data on each call. With one number, `coef` is the same for any `n_samples`.

    Returns
    -------
    X : array of shape (n_samples, n_features)
    y : array of shape (n_samples,)
    coef : array of shape (n_features,)
        The true coefficients.

    Examples
    --------
    >>> import sparsewise as sw
    >>> X, y, coef = sw.datasets.make_sparse_regression(n_nonzero=3, random_state=0)
    >>> X.shape, y.shape
    ((50, 300), (50,))
    >>> coef[:5].round(2)
    array([ 0.13, -0.13,  0.64,  0.  ,  0.  ])
    """
    shape = as_count(n_samples, "n_samples"), as_count(n_features, "n_features")
    _check_at_most(as_count(n_nonzero, "n_nonzero"), "n_nonzero", n_features, "n_features")
    ratio = as_number(noise_to_signal, "noise_to_signal")
    rng = _generator(random_state)
    coef = np.pad(rng.standard_normal(n_nonzero), (0, n_features - n_nonzero))
    X = rng.standard_normal(shape)
    return X, X @ coef + rng.normal(0, np.sqrt(ratio * coef @ coef), n_samples), coef


def make_contaminated_regression(
    n_samples: int = 100,
    *,
    n_features: int = 80,
    contamination: float = 0.1,
    random_state: int | np.random.Generator | None = None,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The outliers of Zhu et al. (2003): y is 10 times the first column, plus noise.

    Parameters
    ----------
    n_samples, n_features : int
        The shape of X, whose entries are independent and standard normal.
    contamination : float
        The probability that a row's Gaussian noise has standard deviation 10, not 1.
    random_state : int, Generator or None
        None gives new data on each call. With one number, `coef` is the same for any `n_samples`.

    Returns
    -------
    X : array of shape (n_samples, n_features)
    y : array of shape (n_samples,)
    coef : array of shape (n_features,)
        The true coefficients.

    Examples
    --------
    >>> import sparsewise as sw
    >>> X, y, coef = sw.datasets.make_contaminated_regression(random_state=0)
    >>> X.shape, coef[:3]
    ((100, 80), array([10.,  0.,  0.]))
    >>> int((abs(y - X @ coef) > 4).sum())  # outliers
    9
    """
    shape = as_count(n_samples, "n_samples"), as_count(n_features, "n_features")
    probability = as_number(contamination, "contamination", high=1.0)
    rng = _generator(random_state)
    X = rng.standard_normal(shape)
    coef = np.pad([10.0], (0, n_features - 1))
    spreads = np.where(rng.random(n_samples) < probability, 10.0, 1.0)
    return X, X @ coef + rng.normal(0, spreads), coef


def make_nonoverlap_classes(
    n_samples: int = 1000,
    *,
    n_classes: int = 10,
    n_nonzero: int = 5,
    n_shared: int = 0,
    correlation: float = 0.0,
    label_noise: float = 0.0,
    random_state: int | np.random.Generator | None = None,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The simulation of Xie et al. (2018), in which each class has variables of its own.

    A row's class is the largest entry of `coef @ x + bias`. Nonzero coefficients are uniform from
    -1 to 1, and X and the biases standard normal. So a class may be rare, or missing from `y`.

    Parameters
    ----------
    n_samples, n_classes : int
        How many rows and classes there are.
    n_nonzero : int
        How many variables each class depends on.
    n_shared : int
        How many of those it draws from a pool of `2 * n_shared` columns common to all classes.
        The columns that this frees are noise.
    correlation : float
        From 0 to 1. Columns i and j have correlation `correlation ** abs(i - j)`.
    label_noise : float
        The probability that a row's class is replaced by one drawn uniformly.
    random_state : int, Generator or None
        None gives new data on each call. With one number, `coef` is the same for any `n_samples`.

    Returns
    -------
    X : array of shape (n_samples, n_classes * n_nonzero)
    y : array of shape (n_samples,)
        Each row's class, as a whole number that indexes the rows of `coef`.
    coef : array of shape (n_classes, n_classes * n_nonzero)
        The true coefficients.

    Examples
    --------
    >>> import sparsewise as sw
    >>> X, y, coef = sw.datasets.make_nonoverlap_classes(n_classes=3, n_nonzero=2, random_state=0)
    >>> (coef != 0).astype(int)
    array([[1, 1, 0, 0, 0, 0],
           [0, 0, 1, 1, 0, 0],
           [0, 0, 0, 0, 1, 1]])
    >>> sw.overlap(coef)
    0.0
    """
    n_samples = as_count(n_samples, "n_samples")
    n_classes = as_count(n_classes, "n_classes", 2)
    n_nonzero = as_count(n_nonzero, "n_nonzero")
    n_shared = as_count(n_shared, "n_shared", 0)
    _check_at_most(n_shared, "n_shared", n_nonzero, "n_nonzero")
    correlation = as_number(correlation, "correlation", high=1.0)
    probability = as_number(label_noise, "label_noise", high=1.0)
    rng = _generator(random_state)
    coef = _class_weights(rng, n_classes, n_nonzero, n_shared)
    bias = rng.standard_normal(n_classes)
    X = rng.standard_normal((n_samples, coef.shape[1]))
    for j in range(1, X.shape[1]):
        X[:, j] = correlation * X[:, j - 1] + np.sqrt(1 - correlation**2) * X[:, j]
    y = (X @ coef.T + bias).argmax(axis=1)
    wrong = rng.random(n_samples) < probability
    return X, np.where(wrong, rng.integers(n_classes, size=n_samples), y), coef


def _class_weights(
    rng: np.random.Generator, n_classes: int, n_nonzero: int, n_shared: int
) -> np.ndarray:
    """The columns are each class's own in turn, then the pool, then noise."""
    coef = np.zeros((n_classes, n_classes * n_nonzero))
    n_own = n_nonzero - n_shared
    for k, row in enumerate(coef):
        shared = n_classes * n_own + rng.permutation(2 * n_shared)[:n_shared]
        row[np.append(k * n_own + np.arange(n_own), shared)] = rng.uniform(-1, 1, n_nonzero)
    return coef


def _check_at_most(value: int, name: str, limit: int, limit_name: str) -> None:
    if value > limit:
        raise ValueError(f"{name} must be at most {limit_name}, which is {limit}, not {value}.")


def _generator(random_state: int | np.random.Generator | None) -> np.random.Generator:
    if not (random_state is None or isinstance(random_state, np.random.Generator)):
        as_count(random_state, "random_state, unless None or a NumPy Generator,", 0)
    return np.random.default_rng(random_state)
