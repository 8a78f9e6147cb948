import numpy as np
import pytest
from scipy import sparse
from scipy.special import softmax
from sklearn.exceptions import ConvergenceWarning

from sparsewise.solvers.nonoverlap.plain import MultinomialL1
from tests.nonoverlap.oracle import draw


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize(("l2", "fit_intercept"), [(0, True), (0, False), (0.05, True)])
@pytest.mark.parametrize("n_free", [0, 2])
def test_optimal_along_a_path(form, positive, l2, fit_intercept, n_free):
    rng = np.random.default_rng(1)
    X, y = draw(1, n_classes=4)
    weights, factors = rng.dirichlet(np.full(len(y), 5)), rng.uniform(0.3, 3, 12)
    factors[:n_free] = 0
    options = {"l2": l2, "positive": positive, "fit_intercept": fit_intercept}
    model = MultinomialL1(form(X), y, weights, factors=factors, **options)
    for share in [2, 1, 0.999, 0.3, 0.005, 0.1]:
        alpha = share * model.largest_alpha
        W, intercept = model.solve(alpha)
        assert W[:, n_free:].any() == (share < 1)
        assert not positive or W.min() >= 0
        errors = (softmax(X @ W.T + intercept, axis=1) - np.eye(4)[y]) * weights[:, None]
        gradient, limits = errors.T @ X + l2 * W, alpha * factors
        at_zero = (-gradient if positive else np.abs(gradient)) - limits
        excess = np.where(W == 0, at_zero, np.abs(gradient + limits * np.sign(W)))
        assert excess.max() < 1e-4 * alpha
        assert np.abs(errors.sum(axis=0) if fit_intercept else intercept).max() < 1e-4 * alpha


def test_unpenalized_columns_that_separate_the_classes_warn():
    X = draw(0)[0]
    with pytest.warns(ConvergenceWarning, match="separate the classes"):
        MultinomialL1(X, X[:, :3].argmax(axis=1), np.full(90, 1 / 90), factors=np.arange(12) // 3)
