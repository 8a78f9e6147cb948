"""`infer` against statsmodels where that applies, and against planted effects where it does not."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

import sparsewise as sw
from sparsewise.data.dataset import Dataset
from sparsewise.inference import nodewise
from sparsewise.inference.model_checks import proportional_hazards_test
from sparsewise.inference.refit import Refit, Rows
from sparsewise.losses.cox import CoxFamily
from sparsewise.losses.gaussian import GaussianFamily
from tests.family_oracles import outcome

sm = pytest.importorskip("statsmodels.api")


def problem(loss, n=1500, p=4, seed=0, size=0.4):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    return X * 3 + 1, outcome(rng, loss, size * (X[:, 0] - X[:, 1]))


@pytest.mark.parametrize("loss", ["squared", "logistic", "poisson", "cox"])
def test_few_columns_give_statsmodels_figures(loss):
    (X, y), offset = problem(loss, seed=1), 0.1 * np.cos(np.arange(1500))
    found = sw.infer(X, y, "poisson" if loss == "poisson" else "auto", offset=offset, level=0.9)
    if loss == "cox":
        peer = sm.PHReg(y[:, 0], X, y[:, 1], offset=offset, ties="efron").fit()
    else:
        kind = {"squared": "Gaussian", "logistic": "Binomial", "poisson": "Poisson"}[loss]
        response = y > 0 if loss == "logistic" else y
        peer = sm.GLM(response, sm.add_constant(X), getattr(sm.families, kind)(), offset).fit()
    table = found.table
    np.testing.assert_allclose(table.estimate, peer.params[-4:], atol=1e-7)
    np.testing.assert_allclose(table.std_error, peer.bse[-4:], rtol=1e-4)
    np.testing.assert_allclose(table[["low", "high"]], peer.conf_int(0.1)[-4:], atol=1e-4)
    np.testing.assert_allclose(table.p_value, peer.pvalues[-4:], atol=1e-3)
    assert found.errors == "model-based standard errors"
    np.testing.assert_allclose(table.q_value, stats.false_discovery_control(table.p_value))
    assert found.selected[:2] == ["x0", "x1"]
    assert (found.ratios is None) == (loss == "squared")


@pytest.mark.parametrize("loss", ["squared", "cox"])
def test_grouped_rows_get_the_cluster_sandwich(loss):
    (X, y), groups = problem(loss, 500), np.tile(np.arange(500), 3)
    single, tripled = sw.infer(X, y), sw.infer(X[groups], y[groups], groups=groups)
    np.testing.assert_allclose(tripled.table.std_error, single.table.std_error, rtol=0.1)
    if loss == "squared":
        peer = sm.OLS(y, sm.add_constant(X)).fit(cov_type="HC2")
        np.testing.assert_allclose(tripled.table.std_error, peer.bse[1:], rtol=1e-7)


def test_uneven_noise_and_overdispersion_widen_the_intervals():
    X, y = problem("squared")
    y = y * (X[:, 2] - 1)
    peer = sm.OLS(y, sm.add_constant(X)).fit(cov_type="HC2")
    found = sw.infer(X, y)
    np.testing.assert_allclose(found.table.std_error, peer.bse[1:])  # and not of x2 alone
    assert "HC2" in found.errors
    assert found.errors in repr(found)
    X, counts = problem("poisson")
    plain, spread = (sw.infer(X, k * counts, "poisson").table.std_error for k in (1, 9))
    np.testing.assert_allclose(spread, plain, rtol=0.12)


def test_weights_and_exposures_agree_for_rates():
    X, _ = problem("poisson", 800)
    years = np.exp(np.random.default_rng(1).uniform(0, 3, 800))
    counts = np.random.default_rng(2).poisson(years * np.exp(0.1 * X[:, 0]))
    exposed = sw.infer(X, counts, exposure=years).table
    weighted = sw.infer(X, counts / years, "poisson", sample_weight=years).table
    np.testing.assert_allclose(weighted.estimate, exposed.estimate, atol=1e-8)
    np.testing.assert_allclose(weighted.std_error, exposed.std_error, rtol=0.15)


def test_each_level_has_its_own_test_and_their_column_the_joint_one():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"x": rng.normal(size=600), "site": rng.choice(list("abc"), 600, p=[0.2, 0.6, 0.2])}
    )
    y = 0.3 * (frame.site == "c") + rng.normal(size=600)
    found = sw.infer(frame, y)
    table, run = found.table, found._run
    assert (found.references, found.selected) == ({"site": "b"}, ["site"])
    assert list(table.index) == ["x", "site", "site=a", "site=c"]
    assert (run.positions.tolist(), run.columns) == ([0, -1, 1, 2], ["x", "site", "site", "site"])
    assert run.adjusted_for == ["x", "site"]
    peer = sm.OLS(y, sm.add_constant(np.c_[frame.x, frame.site == "a", frame.site == "c"])).fit()
    np.testing.assert_allclose(table.estimate.drop("site"), peer.params[1:])
    np.testing.assert_allclose(table.p_value.drop("site"), peer.pvalues[1:])
    assert table.p_value["site"] == pytest.approx(peer.f_test(np.eye(4)[2:]).pvalue)
    assert table.loc["site", :"high"].isna().all()
    np.testing.assert_allclose(table.q_value[1:], 2 * table.p_value["site"])
    picture = found._intervals()
    assert dict(zip(picture.names, picture.selected, strict=True)) == {
        "site=c": True,
        "site=a": False,
        "x": False,
    }


def test_a_mixture_of_levels_is_the_reference_only_if_there_is_no_other():
    frame = pd.DataFrame({"maker": [*"abcdefgh", "", "", "", "big", "big"]})
    for rows, reference in ((frame, "big"), (frame[:-2], "(other)")):
        encoding = sw.TableEncoder(min_level_rows=2).fit(rows).encoding_
        assert encoding.for_contrasts(rows, {}).references == {"maker": reference}


@pytest.mark.parametrize("arms", [["a", "b", "a", None], [1, 2, 1, np.nan]])
def test_rows_without_a_kept_column_are_left_out_with_a_note(arms):
    X, y = problem("squared", 200)
    frame = pd.DataFrame(X, columns=list("abcd")).assign(arm=arms * 50)
    found, known = sw.infer(frame, y, keep="arm"), frame.arm.notna()
    expected = sw.infer(frame[known], y[known], keep="arm").table
    pd.testing.assert_frame_equal(found.table.loc[expected.index], expected)
    assert "Left out 50 rows where the kept column 'arm' is missing." in found.notes


@pytest.mark.parametrize("loss", ["squared", "logistic", "poisson", "cox"])
def test_wide_data_tests_some_columns_and_always_the_kept(loss):
    X, y = problem(loss, 250, 400, size=1.0 if loss == "logistic" else 0.6)
    found = sw.infer(X, y, loss, keep=399, fdr=0.05)
    assert set(found.selected) - {"x399"} == {"x0", "x1"}
    tested = found.table.low.notna()
    assert 3 < tested.sum() < 70
    assert tested.iloc[399]
    assert found.table.q_value.iloc[399] == found.table.p_value.iloc[399]
    assert (found.table.p_value[~tested] == 1).all()
    assert found.table[~tested].iloc[:, :4].isna().all(axis=None)
    again = sw.infer(sparse.csr_array(X), y, loss, keep="x399", fdr=0.05, n_jobs=2)
    pd.testing.assert_frame_equal(again.table, found.table, atol=1e-3)


def test_the_rate_and_the_coverage_hold_with_correlated_columns():
    false, covered = [], []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        X, coef = rng.normal(size=(120, 150)) + 0.7 * rng.normal(size=(120, 1)), np.zeros(150)
        coef[:4] = 0.8, -0.8, 0.8, 0.8
        table = sw.infer(X, X @ coef + rng.normal(size=120)).table
        selected = table.q_value.to_numpy() <= 0.1
        false.append(selected[4:].sum() / selected.sum())
        covered += list(((table.low < coef) & (coef < table.high))[:4])
    assert np.mean(false) < 0.1 + 2 * stats.sem(false)
    assert np.mean(covered) > 0.95 - 2.5 * np.sqrt(0.05 * 0.95 / 160)


@pytest.mark.parametrize("most_for_gram", [0, 1500])
def test_a_nodewise_residual_solves_the_square_root_lasso(monkeypatch, most_for_gram):
    monkeypatch.setattr(nodewise, "MOST_FOR_GRAM", most_for_gram)
    X, y = problem("squared", 100, 300)
    X[:, 5] += X[:, 6] + X[:, 0]
    fit = Refit(Rows(Dataset(X, y, np.full(100, 0.01)), GaussianFamily()), np.array([0, 1]))
    regressions = nodewise.Nodewise(fit, fit.members)
    (residual,) = regressions.residuals(np.array([5]), np.array([], int))
    sizes = np.abs(np.corrcoef(residual, X.T)[0, 1:]) / regressions.penalty
    assert sizes[:2].max() < 0.1
    assert np.delete(sizes, 5).max() == pytest.approx(1, abs=0.1)
    assert sizes[6] == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("p", [5, 300])
@pytest.mark.parametrize("noise", [0, 0.05])
def test_one_of_some_near_duplicates_is_said_to_matter(p, noise):
    X, y = problem("squared", 150, p, size=0.8)
    X[:, 2:4] = X[:, :1] + noise * np.random.default_rng(1).normal(size=(150, 2))
    found = sw.infer(X, y)
    ((name, others),) = found.near_duplicates.items()
    assert {name, *others} == {"x0", "x2", "x3"}
    assert {name, "x1"} <= set(found.selected)
    assert "At least one of" in str(found)
    assert found.table.low[name] < 0.8 / 3 < found.table.high[name]


def test_near_duplicates_are_told_apart_where_the_rows_allow():
    X, y = problem("squared", 3000, size=1.0)
    X[:, 2] = X[:, 0] + 0.2 * X[:, 2]
    found = sw.infer(X, y, fdr=0.01)
    assert (found.selected, found.near_duplicates) == (["x0", "x1"], {})


def test_a_separating_column_gets_a_test_and_no_interval():
    X, y = problem("logistic", 300)
    X[:, 3] = (y > 0) & (np.arange(300) < 60)
    with pytest.warns(UserWarning, match="No finite estimate exists for 'x3'"):
        table = sw.infer(X, y).table
    assert table.low.isna().tolist() == [False, False, False, True]
    assert table.p_value.iloc[3] < 1e-4


def test_constant_and_determined_columns_are_not_tested():
    X, y = problem("squared", 100, 6)
    X[:, 4], X[:, 5] = 1.0, X[:, 2] - X[:, 3]
    found = sw.infer(X, y)
    assert found.table.low.isna().tolist() == [False] * 4 + [True] * 2
    assert found.notes == ["Other columns determine 'x5', which cannot be tested."]


def test_groups_of_columns_share_a_test_and_the_picture_names_them():
    X, y = problem("squared", 300, 6)
    found = sw.infer(X, y, feature_groups={"g": [0, 5]})
    assert found.selected[:1] + found.selected[-1:] == ["x0", "x5"]
    ax = found.plot()
    assert {label.get_text() for label in ax.get_yticklabels()} == set(found.table.index)
    plt.close(ax.figure)


def test_the_test_of_proportional_hazards_is_that_of_r():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 3))
    y, strata = outcome(rng, "cox", X[:, 0], ties=True, starts=True), np.arange(80) % 2
    coef = sw.L1Survival(0).fit(X, y, strata=strata).coef_
    data = Dataset(X, y, np.full(80, 1 / 80), strata=strata)
    from_cox_zph = [0.12541, 0.86747, 0.19340]  # with transform="rank"
    np.testing.assert_allclose(
        proportional_hazards_test(CoxFamily(True), data, coef)[1], from_cox_zph, 1e-4
    )


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (None, {"fdr": 10}, "fdr"),
        (None, {"level": 1}, "level must lie"),
        (None, {"loss": "huber"}, "takes the squared, logistic,.* not Huber"),
        (None, {"keep": "dose"}, "no column"),
        (None, {"groups": np.arange(30) % 2}, "three groups"),
        (np.ones(30), {}, "does not vary"),
        (pd.Series(np.arange(30) % 3, dtype="category"), {"loss": "squared"}, "3 classes"),
        (np.arange(30).astype(str), {}, "too many to be classes"),
    ],
)
def test_mistakes_are_named(y, options, message):
    X, usual = problem("squared", 30)
    with pytest.raises(ValueError, match=message):
        sw.infer(X, usual if y is None else y, **options)
