"""One method for a table: against R and statsmodels, and against planted effects."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import sparsewise as sw
from experiments import inference_errors
from sparsewise.data.moments import Moments
from sparsewise.inference.reporting import Question, has_test, infer_moments
from sparsewise.losses.catalogue import BY_NAME

sm = pytest.importorskip("statsmodels.api")

SHIPS = [
    ("A", 60, 60, 127, 0), ("A", 60, 75, 63, 0), ("A", 65, 60, 1095, 3),
    ("A", 65, 75, 1095, 4), ("A", 70, 60, 1512, 6), ("A", 70, 75, 3353, 18),
    ("A", 75, 75, 2244, 11), ("B", 60, 60, 44882, 39), ("B", 60, 75, 17176, 29),
    ("B", 65, 60, 28609, 58), ("B", 65, 75, 20370, 53), ("B", 70, 60, 7064, 12),
    ("B", 70, 75, 13099, 44), ("B", 75, 75, 7117, 18), ("C", 60, 60, 1179, 1),
    ("C", 60, 75, 552, 1), ("C", 65, 60, 781, 0), ("C", 65, 75, 676, 1),
    ("C", 70, 60, 783, 6), ("C", 70, 75, 1948, 2), ("C", 75, 75, 274, 1),
    ("D", 60, 60, 251, 0), ("D", 60, 75, 105, 0), ("D", 65, 60, 288, 0),
    ("D", 65, 75, 192, 0), ("D", 70, 60, 349, 2), ("D", 70, 75, 1208, 11),
    ("D", 75, 75, 2051, 4), ("E", 60, 60, 45, 0), ("E", 65, 60, 789, 7),
    ("E", 65, 75, 437, 7), ("E", 70, 60, 1157, 5), ("E", 70, 75, 2161, 12),
    ("E", 75, 75, 542, 1),
]  # fmt: skip


def columns(n, seed=0):
    rng = np.random.default_rng(seed)
    return rng, rng.normal(size=(n, 3))


def test_damage_to_ships_gets_the_quasi_poisson_figures():
    """McCullagh and Nelder's table of wave damage, with a dispersion of 1.69."""
    rows = pd.DataFrame(SHIPS, columns=["type", "year", "period", "service", "incidents"])
    X = rows[["type", "year", "period"]].astype("category")
    found = sw.infer(X, rows.incidents, exposure=rows.service)
    dummies = pd.get_dummies(X, prefix_sep="=", dtype=float)[found.table.dropna().index]
    model = sm.GLM(
        rows.incidents, sm.add_constant(dummies), sm.families.Poisson(), None, rows.service
    )
    peer = model.fit(scale="X2", use_t=True)
    assert peer.scale == pytest.approx(1.69, abs=0.005)
    assert "quasi" in found.errors
    np.testing.assert_allclose(found.table.dropna().std_error, peer.bse[1:], rtol=1e-5)
    np.testing.assert_allclose(found.table.dropna().p_value, peer.pvalues[1:], rtol=1e-4)


@pytest.mark.parametrize("p", [3, 150])
def test_the_unit_of_a_rate_does_not_matter(p):
    rng = np.random.default_rng(0)
    X, years = rng.normal(size=(200, p)), rng.uniform(500, 5000, 200)
    rate = rng.poisson(years * np.exp(0.4 * X[:, 0] - 5)) / years
    first, second = (sw.infer(X, unit * rate, "poisson").table for unit in (1, 1000))
    pd.testing.assert_frame_equal(first, second, rtol=1e-3)
    assert first.low.iloc[0] > 0
    assert first.estimate.iloc[0] == pytest.approx(0.4, abs=3 * first.std_error.iloc[0])


@pytest.mark.parametrize("power", [1.5, 2.0])
def test_amounts_get_statsmodels_figures(power):
    rng, X = columns(120)
    mean = 50 * np.exp(0.4 * X[:, 0])
    y = (
        mean * rng.gamma(3, 1 / 3, 120)
        if power == 2
        else rng.gamma(rng.poisson(mean**0.5 / 4), mean**0.5 * 4)
    )
    found = sw.infer(X, y, sw.losses.Tweedie(power))
    model = sm.GLM(y, sm.add_constant(X), sm.families.Tweedie(var_power=power))
    peer = model.fit(tol=1e-13, use_t=True)
    figures = np.c_[peer.params, peer.bse, peer.conf_int(), peer.pvalues][1:]
    np.testing.assert_allclose(found.table.loc[:, :"p_value"], figures, rtol=1e-4)
    assert found._run.ratio_name == "mean ratio"


def test_the_losses_that_have_a_test():
    tested = {name for name, loss in BY_NAME.items() if has_test(loss)}
    for_chances = {"logistic", "binomial", "ordinal"}
    assert tested == {"squared", "poisson", "gamma", "tweedie", "cox", *for_chances}


@pytest.mark.parametrize(
    ("noise", "n"),
    [("noise that grows with a column", 100), ("log-normal noise", 400), ("survey weights", 200)],
)
def test_intervals_hold_where_the_noise_is_not_the_models(noise, n):
    found = np.mean([inference_errors.measure(noise, n, seed) for seed in range(60)], axis=0)
    assert found[0] > 0.75  # the share of tables with the sandwich
    assert min(found[1:3]) > 0.95 - 2 * np.sqrt(0.05 * 0.95 / 60)


def test_overdispersed_counts_get_the_sandwich_after_screening():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 100))
    counts = rng.poisson(np.exp(1 + 0.6 * X[:, 0]) * rng.gamma(2, 0.5, 200))
    found = sw.infer(X, counts, "poisson")
    assert found._run.screened
    assert "HC2" in found.errors
    assert found.table.low["x0"] < 0.6 < found.table.high["x0"]


def test_a_small_level_without_any_cost_is_not_taken_for_certain():
    rng, X = columns(1000)
    X[:, 2] = np.arange(1000) < 6
    found = sw.infer(X, rng.lognormal(0, 1.5, 1000) * (1 - X[:, 2]))
    assert found.table.p_value["x2"] > 0.2
    assert "robust standard error of 'x2'" in found.notes[0]


def test_a_few_rare_events_in_a_rare_column_are_not_confirmed():
    alarms = 0
    for seed in range(10):
        rng = np.random.default_rng(seed)
        X = 1.0 * (rng.random((1500, 200)) < 0.01)
        alarms += bool(sw.infer(X, rng.random(1500) < 0.03).selected)
    assert alarms <= 2


@pytest.mark.parametrize("uneven", [False, True])
def test_memory_does_not_grow_with_rows_times_levels(uneven):
    rng, X = columns(20_000)
    frame = pd.DataFrame({"a": X[:, 0], "town": pd.Categorical(rng.integers(400, size=20_000))})
    y = X[:, 0] + X[:, 1] * (X[:, 0] if uneven else 1.0)
    sw.infer(frame[:4000], y[:4000])  # compile
    tracemalloc.start()
    found = sw.infer(frame, y, fdr=0.01)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.6 * 20_000 * 400 * 8
    assert (found.selected, "HC2" in found.errors) == (["a"], uneven)
    assert found.table.low.notna().sum() == 400


def test_too_many_levels_to_debias_are_tested_by_their_best():
    rng, X = columns(1200)
    frame = pd.DataFrame({"a": X[:, 0], "town": pd.Categorical(np.arange(1200) % 120)})
    y = rng.poisson(np.exp(2.5 * (frame.town == 7)))
    found = sw.infer(frame, y, "poisson")
    observed = np.log(y[frame.town == 7].mean() / y[frame.town != 7].mean())
    assert found.selected == ["town"]
    assert found.table.estimate["town=7"] == pytest.approx(observed, abs=0.05)
    assert found.table.p_value["town"] == pytest.approx(119 * found.table.p_value["town=7"], abs=0)


def test_moments_give_the_table_that_the_rows_do():
    rng, X = columns(300)
    frame = pd.DataFrame({"a": X[:, 0] + 1e4, "flat": 1.0, "site": rng.choice(list("abc"), 300)})
    frame["sum"] = frame.a + (frame.site == "a")
    y = X[:, 0] + (frame.site == "c") + X[:, 1]
    from_rows = sw.infer(frame, y, keep="site")
    encoding = from_rows._run.encoding
    moments = Moments.of(np.c_[encoding.encode(frame).X, y], np.ones(300))
    question = Question(sw.losses.Squared(), 0.1, 0.95, ["site"], None, 0, None)
    found = infer_moments(moments, 300, encoding, question)
    pd.testing.assert_frame_equal(found.table, from_rows.table, rtol=1e-6)
    assert (found.selected, found.notes) == (["a", "site"], from_rows.notes)
