"""Multiple imputation: against the table before its values were lost, and Rubin's formulas."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import sparsewise as sw
from experiments.gaps import draw
from sparsewise.inference import standard_errors
from sparsewise.inference.pooling import of_p_values, pooled


@pytest.mark.parametrize("loss", ["squared", "logistic", "gamma", "cox"])
def test_gaps_that_go_with_the_outcome_leave_no_bias(loss, monkeypatch):
    monkeypatch.setattr("sparsewise.inference.gaps.MOST_TABLES", 5)
    X, y, _ = draw(loss, "", 6000, 3, seed=0)
    found = sw.infer(X, y, loss)
    assert (found._run.n_rows, found._run.imputed, found._run.filled) == (6000, ["x1"], [])
    table = found.table
    assert (np.abs(table.estimate - [0.5, 0.5, 0]) < 3 * table.std_error).all()
    if loss == "squared":
        complete = sw.infer(X.dropna(), y[X.x1.notna()]).table
        assert complete.high.x0 < 0.5


def test_lost_values_widen_the_interval_and_a_seed_fixes_it():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(400, 2)), columns=["a", "b"])
    y = 0.2 * X.a + X.b + rng.normal(size=400)
    gappy = X.assign(a=X.a.mask(X.index < 300))
    whole, found = sw.infer(X, y).table, sw.infer(gappy, y).table
    ratios = found.std_error / whole.std_error
    assert 1.5 < ratios.a < 2.8  # a quarter of the values
    assert 1.0 <= ratios.b < 1.2  # but all the rows
    pd.testing.assert_frame_equal(sw.infer(gappy, y).table, found)
    assert gappy.a.isna().sum() == 300


def test_pooling_follows_rubins_rules():
    estimates, errors = np.array([1.0, 1.4, 0.9, 1.3]), np.array([0.5, 0.4, 0.6, 0.5])
    tests = [
        standard_errors.model_test(np.array([each]), np.array([[error**2]]))
        for each, error in zip(estimates, errors, strict=True)
    ]
    within, between = np.mean(errors**2), 1.25 * estimates.var(ddof=1)
    degrees = 3 * (1 + within / between) ** 2
    found = pooled(tests)
    assert found.errors == pytest.approx([np.sqrt(within + between)])
    assert found.degrees == pytest.approx([degrees], rel=1e-5)
    assert found.p_value == pytest.approx(2 * stats.t.sf(1.15 / found.errors[0], degrees))
    assert of_p_values(np.full(5, 0.03), 4) == pytest.approx(0.03, rel=1e-4)
    assert of_p_values(np.array([0.001, 0.03, 0.03, 0.03, 0.4]), 4) > 0.1


def test_a_column_with_too_few_values_is_filled_with_a_warning():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(60, 2)), columns=["a", "b"])
    X.loc[12:, "a"] = np.nan
    with pytest.warns(UserWarning, match="gaps in 'a' hold the median"):
        run = sw.infer(X, 5 * X.a.fillna(0) + rng.normal(size=60))._run
    assert (run.imputations, run.imputed, run.filled) == (0, [], ["a"])


def test_a_nearly_empty_column_does_not_blur_a_treatments_effect():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"arm": np.arange(400) % 2, "packs": rng.normal(size=400)})
    X.loc[30:, "packs"] = np.nan
    y = 0.3 * X.arm + rng.normal(size=400)
    found, alone = (sw.infer(each, y, keep="arm").table.loc["arm"] for each in (X, X[["arm"]]))
    assert found.estimate == pytest.approx(alone.estimate, abs=0.2 * alone.std_error)
    assert found.std_error == pytest.approx(alone.std_error, rel=0.02)


def test_a_wide_table_imputes_only_what_it_tests():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 300))
    X[:, 2] = X[:, 1] + 0.02 * rng.normal(size=100)
    y = X[:, 0] + X[:, 1] + rng.normal(size=100)
    X[:, 3:][rng.random((100, 297)) < 0.03] = X[:20, 0] = np.nan
    frame = pd.DataFrame(X).add_prefix("x").assign(site=rng.choice(list("abc"), 100))
    found = sw.infer(frame, y, fdr=0.01)
    assert found.selected[0] == "x0"
    assert found.near_duplicates in ({"x1": ["x2"]}, {"x2": ["x1"]})
    assert "x0" in found._run.imputed
    assert len(found._run.imputed) < 20 < len(found._run.filled)


def test_a_sparse_matrix_of_levels_is_imputed_as_a_dense_one_is(monkeypatch):
    X, y, _ = draw("squared", "", 900, 2, seed=0)
    X["site"] = [f"s{k % 110}" for k in range(900)]
    monkeypatch.setattr("sparsewise.inference.gaps.MOST_TABLES", 5)
    found = sw.infer(X, y).table
    monkeypatch.setattr("sparsewise.terms.encoding.MOST_DENSE_INDICATORS", 1000)
    pd.testing.assert_frame_equal(found[:2], sw.infer(X, y).table[:2], atol=0.02)


def test_a_trial_keeps_every_patient_and_its_curve():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"arm": np.arange(400) % 2, "dose": rng.uniform(-2, 2, 400)})
    frame["y"] = 0.5 * frame.arm + 1.5 * frame.dose.abs() + rng.normal(size=400)
    frame.loc[rng.random(400) < 0.5 * frame.y.rank(pct=True), "dose"] = np.nan
    study = sw.analyze(frame, "y", keep="arm", holdout=False, folds=3)
    record = study.to_dict()
    table = record["inference"]["table"]
    assert (record["inference"]["n_rows"], list(record["curves"])) == (400, ["dose"])
    assert table["arm"]["low"] < 0.5 < table["arm"]["high"]
    assert table["dose"]["p_value"] < 1e-4
    assert table["dose=(missing)"]["low"] > 0


def test_gaps_are_drawn_within_matched_sets(monkeypatch):
    monkeypatch.setattr("sparsewise.inference.gaps.MOST_TABLES", 5)
    rng, sets = np.random.default_rng(0), np.arange(6000) // 3
    X = pd.DataFrame(rng.normal(size=(6000, 2)), columns=["a", "b"])
    X["a"] = 0.6 * X.b + 0.8 * X.a
    is_case = (0.5 * (X.a + X.b) + rng.gumbel(size=6000)).groupby(sets).rank() == 3
    X["b"] = (X.b + 2 * rng.normal(size=2000)[sets]).mask(rng.random(6000) < 0.2 + 0.3 * is_case)
    table = sw.infer(X, np.column_stack([np.ones(6000), is_case]), strata=sets).table
    assert table.estimate.tolist() == pytest.approx([0.5, 0.5], abs=0.15)
