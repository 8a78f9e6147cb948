"""Effects that are too weak to be selected must not be credited to another column."""

import numpy as np
import pytest

import sparsewise as sw
from experiments.inference_kept import Setting, draw, measure

sm = pytest.importorskip("statsmodels.api")


def test_with_twice_as_many_rows_as_columns_a_treatment_is_adjusted_for_all():
    X, y = draw(Setting("squared", 100, 40, 0.0), 0.0, seed=0)
    found = sw.infer(X, y, keep="arm")
    peer = sm.OLS(y, sm.add_constant(X.assign(arm=1.0 * (X.arm == "b")))).fit()
    assert found._run.screened
    assert {*found._run.adjusted_for, *found._run.confounders} == set(X)
    assert found.table.p_value["arm=b"] == pytest.approx(peer.pvalues["arm"])


@pytest.mark.parametrize(
    ("loss", "arms"), [("squared", 2), ("squared", 3), ("logistic", 2), ("poisson", 2), ("cox", 2)]
)
def test_a_treatment_with_more_columns_than_rows_is_adjusted_for_its_confounders(loss, arms):
    scores = []
    for seed in range(5):
        found = sw.infer(*draw(Setting(loss, 300, 310, 0.0, arms), 0.0, seed), loss, keep="arm")
        adjusted = {*found._run.adjusted_for, *found._run.confounders}
        assert len(adjusted & {f"x{j}" for j in range(10)}) >= 7
        scores.append(found.table.estimate.iloc[-1] / found.table.std_error.iloc[-1])
    assert abs(np.mean(scores)) < 2.5 / np.sqrt(5)  # without them it is about 2


def test_a_real_effect_is_found_and_not_shrunk():
    setting = Setting("squared", 300, 310, 1.5)
    found, covered = np.sum([measure(setting, 1.5, seed) for seed in range(10)], axis=0)
    assert (found, covered >= 8) == (10, True)


def test_many_weak_effects_in_correlated_columns_hold_the_rate():
    false, found = [], 0
    for seed in range(25):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(200, 15)) @ rng.normal(size=(15, 200)) / 4 + rng.normal(
            size=(200, 200)
        )
        y = X[:, :25] @ rng.choice([-0.2, 0.2], 25) + rng.normal(size=200)
        selected = sw.infer(X, y).table.q_value.to_numpy() <= 0.1
        false.append(selected[25:].sum() / max(selected.sum(), 1))
        found += selected[:25].sum()
    assert np.mean(false) <= 0.12
    assert found > 25
