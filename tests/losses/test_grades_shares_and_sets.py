"""The ordinal, binomial and conditional families: optimality, peers, and their estimators."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, special
from sklearn.exceptions import ConvergenceWarning

import sparsewise as sw
from tests.family_oracles import assert_optimal_grid

EXACT = sw.losses.Cox("exact")


def problem(loss, n=60, p=8, seed=0, noise=1.0):
    """X, y and what else `l1_path` needs."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p)).round(0 if seed % 2 else 6)  # whole numbers make ties
    signal = X[:, 0] - 0.8 * X[:, 1]
    latent = signal + noise * rng.logistic(size=n)
    if loss == "ordinal":
        return X, np.array([1.0, 2, 5, 9])[np.digitize(latent, [-1.2, 0.1, 0.7])], {}
    if loss == "binomial":
        trials = rng.integers(1, 12, n)
        y = rng.binomial(trials, special.expit(signal / (noise + 1e-9))) / trials
        return X, y, {"sample_weight": trials}
    return X, np.column_stack([np.ones(n), latent > 0]), {"strata": np.arange(n) // 5}


@pytest.mark.parametrize("loss", ["ordinal", "binomial", EXACT], ids=str)
@pytest.mark.parametrize("case", ["plain", "ties", "wide", "separated", "empty grade", "groups"])
def test_paths_are_optimal(loss, case):
    shape = {"ties": {"seed": 1}, "wide": {"n": 30, "p": 50}, "separated": {"noise": 0.0}}
    X, y, options = problem(loss, **shape.get(case, {}))
    rng = np.random.default_rng(1)
    if case == "empty grade":
        weights = rng.uniform(0.5, 2, len(X)) * (y.reshape(len(y), -1)[:, 0] != 5)
        options |= {"sample_weight": weights * (np.arange(len(X)) > 2), "offset": X[:, 2] + 3}
    if case == "groups":
        options |= {"feature_groups": np.arange(8) // 2, "l1_ratio": 0.8, "standardize": True}
    path = sw.l1_path(sparse.csr_array(X) if case == "ties" else X, y, loss, **options)
    assert len(path.alphas) == 100
    assert_optimal_grid(path, X, y, every=33, tolerance=1e-4, **options)


def test_a_far_row_that_fits_changes_no_ordinal_fit():
    X, y, _ = problem("ordinal", p=2)
    plain = sw.L1Classifier(0, loss="ordinal").fit(X, y)
    far = sw.L1Classifier(0, loss="ordinal").fit([*X, [2e4, 0]], [*y, y.max()])
    np.testing.assert_allclose(far.coef_, plain.coef_, rtol=1e-4)
    np.testing.assert_allclose(far.thresholds_, plain.thresholds_, atol=1e-4)


def test_separated_grades_have_no_unpenalized_fit():
    X, y, _ = problem("ordinal", noise=0.0, p=2)
    with pytest.warns(ConvergenceWarning, match="separable"):
        model = sw.L1Classifier(0, loss="ordinal").fit(X, y)
    assert model.score(X, y) == 1


def test_ordinal_fits_and_intervals_are_statsmodels():
    models = pytest.importorskip("statsmodels.miscmodels.ordinal_model")
    X, y, _ = problem("ordinal", 150, 3)
    peer = models.OrderedModel(y, X, distr="logit").fit(method="newton", disp=False)
    names = ["low", "fair", "good", "best"]
    grades = pd.Categorical.from_codes(np.unique(y, return_inverse=True)[1], names, ordered=True)
    model = sw.L1Classifier(0, loss="ordinal").fit(X, grades)
    assert model.classes_.tolist() == names
    np.testing.assert_allclose(model.coef_[0], peer.params[:3], atol=1e-5)
    np.testing.assert_allclose(model.predict_proba(X), peer.predict(X), atol=1e-5)
    assert model.predict(X).tolist() == [names[k] for k in peer.predict(X).argmax(axis=1)]
    np.testing.assert_allclose(sw.infer(X, grades).table.std_error, peer.bse[:3], rtol=1e-3)
    # The sandwich must allow for the thresholds.
    scores = peer.model.score_obs(peer.params) @ peer.cov_params()
    robust = sw.infer(X, y, "ordinal", groups=np.arange(150)).table.std_error
    np.testing.assert_allclose(robust, np.linalg.norm(scores, axis=0)[:3], rtol=0.05)


def test_binomial_intervals_are_the_quasi_binomial_ones():
    sm = pytest.importorskip("statsmodels.api")
    X, y, options = problem("binomial", 80, 3)
    peer = sm.GLM(
        y, sm.add_constant(X), sm.families.Binomial(), var_weights=options["sample_weight"]
    )
    fit = peer.fit(tol=1e-12)
    table = sw.infer(X, y, "binomial", **options).table
    np.testing.assert_allclose(table.estimate, fit.params[1:], atol=1e-6)
    dispersion = fit.pearson_chi2 / fit.df_resid
    np.testing.assert_allclose(table.std_error, fit.bse[1:] * np.sqrt(dispersion), rtol=1e-4)


def test_sets_with_several_cases_get_the_exact_conditional_fit():
    models = pytest.importorskip("statsmodels.discrete.conditional_models")
    X, y, options = problem(EXACT, 100, 2)
    with pytest.warns(UserWarning, match="no within-group variance"):
        peer = models.ConditionalLogit(y[:, 1], X, groups=options["strata"])
    fit = peer.fit(method="newton", disp=False)
    table = sw.infer(X, y, EXACT, **options).table
    np.testing.assert_allclose(table.estimate, fit.params, atol=1e-6)
    np.testing.assert_allclose(table.std_error, fit.bse, rtol=1e-3)
    model = sw.L1Survival(0, ties="exact").fit(X, y, **options)
    np.testing.assert_allclose(model.coef_, fit.params, atol=1e-6)


def test_large_sets_get_an_intercept_each():
    X, y, _ = problem(EXACT, 400, 2)
    centres = np.arange(400) % 2
    plain = sw.infer(np.column_stack([X, centres]), y[:, 1]).table[:2]
    table = sw.infer(X, y, EXACT, strata=centres).table
    np.testing.assert_allclose(table[["estimate", "std_error"]], plain.iloc[:, :2], rtol=1e-5)


def test_a_tuned_ordinal_model_is_pruned_scored_and_saved(tmp_path):
    X, y, _ = problem("ordinal", 200)
    y[0] = 20  # which one fold never sees
    model = sw.L1ClassifierCV(loss="ordinal", prune=True, rule="1se", cv=3, alphas=15).fit(X, y)
    assert model.selected_ == ["x0", "x1"]
    sw.save(model, tmp_path / "model.npz", keep_rows=True)
    loaded = sw.load(tmp_path / "model.npz")
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    scored = sw.L1ClassifierCV(loss="ordinal", scoring="accuracy", cv=3, alphas=4).fit(X, y)
    results = scored.cv_results_
    np.testing.assert_allclose(results["mean_test_score"], results["mean_test_accuracy"])


@pytest.mark.parametrize(
    ("y", "loss", "message"),
    [
        (["low", "high", "fair"] * 4, "ordinal", "order is not known"),
        (np.ones(12), "ordinal", "only one value"),
        (np.arange(12) / 10, "binomial", "y is 1.1 at row 11"),
        (np.column_stack([np.arange(12), np.ones(12)]), EXACT, "must all have one time"),
        (np.ones((12, 2)), EXACT, "both a case and a control"),
    ],
)
def test_bad_responses_are_named(y, loss, message):
    with pytest.raises(ValueError, match=message):
        sw.l1_path(np.arange(24.0).reshape(12, 2) ** 2, y, loss)
