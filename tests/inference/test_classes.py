"""`infer` for several classes and labels, and for effects that defeat Wald's test."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import stats

import sparsewise as sw


def classes(n, seed, n_classes=3, effect=1.0):
    """Column k moves class k alone."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 6))
    scores = effect * X[:, :n_classes] + rng.gumbel(size=(n, n_classes))
    return X, pd.Categorical(scores.argmax(axis=1))


def test_a_variable_is_not_credited_to_the_classes_that_it_takes_rows_from():
    X, y = classes(3000, seed=0)
    found = sw.infer(X, y, fdr=0.01)
    assert found.selected == {0: ["x0"], 1: ["x1"], 2: ["x2"]}
    assert "x1" in sw.infer(X, y == 0, fdr=0.01).selected
    for k in range(3):
        row = found.table.loc[k, f"x{k}"]
        assert row.estimate == pytest.approx(1, abs=3 * row.std_error)


def test_many_classes_of_noise_seldom_give_a_discovery():
    """Each list alone has one in a tenth of the tables, and so some list in four tenths."""
    found = [sw.infer(*classes(400, seed, n_classes=5, effect=0)).selected for seed in range(30)]
    assert sum(any(lists.values()) for lists in found) <= 7


def test_each_label_is_its_own_regression_on_its_known_rows():
    X, y = classes(400, seed=1)
    Y = pd.get_dummies(y).astype(float).iloc[:, :2].set_axis(["u", "v"], axis=1)
    Y.loc[:99, "v"] = np.nan
    found = sw.infer(X, Y, "logistic").by_class["v"].table
    pd.testing.assert_frame_equal(found, sw.infer(X[100:], Y.v[100:]).table, atol=1e-6)


@pytest.mark.parametrize(
    "form",
    [
        lambda codes: codes.astype(str),
        lambda codes: pd.DataFrame({"y": codes}, dtype="category"),
        lambda codes: pa.array(codes).dictionary_encode(),
    ],
)
def test_categories_are_never_amounts(form):
    X, y = classes(300, seed=0)
    assert len(sw.infer(X, form(y.codes.astype(int))).by_class) == 3


def test_a_huge_effect_gets_its_likelihood_ratio():
    """A dose that is all but decisive: Wald's z falls as the evidence grows."""
    sm = pytest.importorskip("statsmodels.api")
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=400), (np.arange(400) < 60) * rng.uniform(0.5, 1, 400)])
    y = (X[:, 0] - 1 > rng.logistic(size=400)) | (X[:, 1] > 0)
    X[-1, 1], y[-1] = 0.1, False
    full, less = (sm.Logit(y, sm.add_constant(X[:, :k])).fit(disp=0, maxiter=200) for k in (2, 1))
    found = sw.infer(X, y).table.loc["x1"]
    assert found.std_error == pytest.approx(full.bse[2], rel=1e-3)
    assert full.pvalues[2] > 1e-3
    assert stats.chi2.sf(2 * (full.llf - less.llf), 1) * 0.99 <= found.p_value < 1e-15
