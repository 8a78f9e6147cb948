import numpy as np
import pytest
from scipy import sparse

import sparsewise as sw

SIGNS = np.array([1, -1, 0, 1, -1, 0, 0, 0])


def problem(loss, n=60):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, 8)) + 1
    y = X[:, :6] @ [1, -1, -1, -1, 1, 1] + rng.normal(size=n)
    return X, y > 0 if loss in ("logistic", "hinge") else y


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("loss", ["squared", "logistic", "absolute", "hinge"])
def test_signs_agree_with_positive_coefficients_of_mirrored_columns(loss, form):
    X, y = problem(loss)
    mirror = np.hstack([np.eye(8)[:, SIGNS >= 0], -np.eye(8)[:, SIGNS <= 0]])
    coef, intercept = sw.l1_path(form(X), y, loss, signs=SIGNS).at(0.0313)
    expected, expected_intercept = sw.l1_path(X @ mirror, y, loss, positive=True).at(0.0313)
    np.testing.assert_allclose(coef, mirror @ expected, atol=1e-4)
    assert intercept == pytest.approx(expected_intercept, abs=1e-4)
    assert np.sign(coef[:6]).tolist() == [1, -1, -1, 0, 0, 1]


@pytest.mark.parametrize("settings", [{"prune": True, "rule": "1se"}, {"relax": True}])
@pytest.mark.parametrize("kind", [sw.L1RegressorCV, sw.L1ClassifierCV])
def test_refits_keep_the_signs(kind, settings, tmp_path):
    X, y = problem("logistic" if kind is sw.L1ClassifierCV else "squared", n=1000)
    model = kind(signs={"x0": "+", "x1": "-", 3: 1, 4: -1}, **settings).fit(X, y)
    sw.save(model, tmp_path / "model.npz", keep_rows=True)
    coef = sw.load(tmp_path / "model.npz").coef_.ravel()
    assert np.sign(coef[:6]).tolist() == [1, -1, -1, 0, 0, 1]


def test_signs_are_refused_where_they_cannot_hold():
    X, y = problem("squared")
    with pytest.raises(ValueError, match="give that or signs"):
        sw.l1_path(X, y, signs=SIGNS, positive=True)
    with pytest.raises(ValueError, match="each of the 8 columns"):
        sw.l1_path(X, y, signs=[1])
    with pytest.raises(ValueError, match="two classes"):
        sw.L1Classifier(signs=SIGNS).fit(X, np.arange(60) % 3)
