"""The family in docs/architecture.md is added with no other change, and is then held to a peer."""

import re
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import minimize

import sparsewise as sw
from sparsewise.data.dataset import Dataset
from sparsewise.losses.catalogue import implementation
from sparsewise.losses.multinomial import Multinomial

PAGE = Path(__file__).resolve().parents[2] / "docs" / "architecture.md"


@pytest.fixture(scope="module")
def geometric():
    blocks = re.findall(r"```python\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)
    (code,) = [block for block in blocks if "class Geometric" in block]
    exec(code, names := {})
    return names["Geometric"]()


def counts(rate=2.0):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 15))
    return X, rng.poisson(rate * np.exp(0.6 * X[:, 0] - 0.4 * X[:, 1])).astype(float)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("rate", [0.2, 1e6])
def test_its_path_is_optimal_at_and_between_the_grid_points(geometric, form, rate):
    X, y = counts(rate)
    weights = np.random.default_rng(1).integers(0, 4, 200)
    path = sw.l1_path(form(X), y, geometric, sample_weight=weights)
    assert path.gaps.max() < 1e-5
    for alpha in [*path.alphas[1::20], 0.123 * path.alphas[0]]:
        coef, intercept = path.at(alpha)
        mean = np.exp(X @ coef + intercept)
        residuals = (y - mean) / (1 + mean) * weights / weights.sum()
        correlations, used = residuals @ X / alpha, coef != 0
        assert np.abs(correlations).max() < 1 + 1e-5
        np.testing.assert_allclose(correlations[used], np.sign(coef[used]), atol=1e-5)
        assert abs(residuals.sum()) < 1e-5 * alpha


def test_the_estimators_fit_predict_tune_and_resample_it(geometric):
    sm, (X, y) = pytest.importorskip("statsmodels.api"), counts()
    family = sm.families.NegativeBinomial(alpha=1.0)
    peer = sm.GLM(y, sm.add_constant(X), family).fit(tol=1e-13)
    model = sw.L1Regressor(0, loss=geometric).fit(X, y)
    np.testing.assert_allclose(model.predict(X), peer.predict(), rtol=1e-6)

    tuned = sw.L1RegressorCV(loss=geometric, cv=2, rule="1se").fit(X, y)
    half = tuned.with_best_params().fit(X[100:], y[100:])
    expected = -family.deviance(y[:100], half.predict(X[:100])) / 200
    assert tuned.cv_results_["split0_test_score"][tuned.best_index_] == pytest.approx(
        expected, 1e-5
    )
    for options in ({"rule": "ebic", "relax": True}, {"scoring": "neg_mean_poisson_deviance"}):
        assert {"x0", "x1"} <= set(sw.L1RegressorCV(loss=geometric, **options).fit(X, y).selected_)
    assert sw.StabilitySelector(tuned, n_subsamples=10).fit(X, y).selected_ == ["x0", "x1"]


def test_it_checks_its_response(geometric):
    X, y = counts()
    y[7] = -1
    for fit in (
        lambda: sw.l1_path(X, y, geometric),
        lambda: sw.L1RegressorCV(loss=geometric).fit(X, y),
    ):
        with pytest.raises(ValueError, match="row 7"):
            fit()


@pytest.mark.parametrize(
    "name", ["logistic", "exponential", "poisson", "gamma", "tweedie", "cox", "multinomial"]
)
def test_derivatives_and_duality_gaps_agree_with_the_value(name):
    rng = np.random.default_rng(0)
    codes, weights = rng.integers(3, size=30), rng.dirichlet(np.ones(30))
    if name == "multinomial":
        loss, shape = Multinomial(codes, weights), (3, 30)
    else:
        family, shape = implementation(name), (30,)
        y = np.sign(codes - 0.5) if family.for_classes else codes + (name == "gamma")
        y = np.column_stack([codes, np.arange(30) % 3 > 0]) if family.for_survival else y
        loss = family.on(Dataset(None, y, weights))
    predictor, direction = rng.normal(size=(2, *shape))
    at, ahead, behind = (loss.at(predictor + step * direction) for step in (0, 1e-6, -1e-6))
    assert (ahead.value - behind.value) / 2e-6 == pytest.approx(np.vdot(at.gradient, direction))
    change = (ahead.gradient - behind.gradient) / 2e-6
    np.testing.assert_allclose(at.hessian_product(direction), change, atol=1e-8)
    assert at.bend(direction) == pytest.approx(np.vdot(change, direction))
    if name != "multinomial":
        # The gap bounds how far the loss, less a share of its tangent, can fall.
        def tilted(change):
            point = loss.at(predictor + change)
            return point.value - 0.9 * at.gradient @ change, point.gradient - 0.9 * at.gradient

        fall = at.value - minimize(tilted, np.zeros(30), jac=True).fun
        assert abs(at.duality_gap(1.0)) < 1e-12 < fall <= at.duality_gap(0.9) + 1e-12
        assert loss.at(np.full(30, loss.null_fit())).gradient.sum() == pytest.approx(0, abs=1e-12)
