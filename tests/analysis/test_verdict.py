"""The test that no column matters, in its two forms."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import sparsewise as sw
from sparsewise.data.dataset import Dataset
from sparsewise.data.moments import Moments
from sparsewise.inference.permutation_test import asymptotic_p_value, permutation_p_value

KEPT = np.arange(10) == 0


def draw(seed, n, effect=0.0):
    """Column 0 is kept, matters, and is correlated with all the others."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 10)) + rng.normal(size=(n, 1))
    return X, 2 * X[:, 0] + effect * X[:, 1] + rng.standard_t(5, n), rng.exponential(size=n)


def asymptotic(X, y, weights, seed):
    moments = Moments.of(np.c_[X, y], weights)
    return asymptotic_p_value(moments, KEPT, weights.sum() ** 2 / (weights @ weights), seed).p_value


def test_the_normal_limit_holds_its_level_under_weights_and_has_power():
    p_values = np.array([asymptotic(*draw(seed, 2000), seed) for seed in range(300)])
    assert np.mean(p_values <= 0.05) < 0.05 + 2 * 0.0126  # two standard errors
    assert np.mean(p_values) == pytest.approx(0.5, abs=3 * 0.0167)
    assert asymptotic(*draw(0, 2000, effect=0.2), 0) < 0.01


def test_shuffling_agrees_with_the_limit_and_for_sparse_columns():
    for seed in range(4):
        X, y, weights = draw(seed, 2000)
        weights /= weights.sum()
        residuals = y - np.polyval(np.polyfit(X[:, 0], y, 1, w=weights**0.5), X[:, 0])
        dense, scattered = (
            permutation_p_value(
                Dataset(form(X), y, weights), residuals[:, None], KEPT, False, seed
            ).p_value
            for form in (np.asarray, sparse.csr_array)
        )
        assert dense == scattered == pytest.approx(asymptotic(X, y, weights, seed), abs=0.12)


@pytest.mark.parametrize("small", [True, False])
def test_noise_that_fools_the_folds_selects_nothing_as_a_file_or_a_folder(
    tmp_path, monkeypatch, small
):
    pytest.importorskip("distributed")
    if not small:
        monkeypatch.setattr("sparsewise.analysis.folder_fit.MOST_SHUFFLED_ROWS", 0)
    overruled = 0
    for seed in range(25):
        frame = pd.DataFrame(np.random.default_rng(seed).normal(size=(40, 60))).add_prefix("g")
        expected = sw.analyze(frame, "g0", rule="1se")
        if "shuffled" in str(expected):
            frame.to_parquet(tmp_path / "part.parquet")
            found, overruled = sw.analyze(tmp_path, "g0", rule="1se"), overruled + 1
            assert found.selected == []
            assert str(found) == str(expected) or not small
    assert overruled


def test_a_category_of_numbers_is_labels_in_a_folder_as_in_a_file(tmp_path):
    pytest.importorskip("distributed")
    rng = np.random.default_rng(0)
    ward, x = rng.integers(1, 4, 200), rng.normal(size=200)
    y = x + 3 * (ward == 2) + rng.normal(size=200)
    frame = pd.DataFrame({"x": x, "ward": pd.Categorical(ward), "y": y})
    frame.to_parquet(file := tmp_path / "part.parquet")
    folder, single = sw.analyze(tmp_path, "y"), sw.analyze(file, "y")
    assert folder.selected == single.selected == ["ward", "x"]
    pd.testing.assert_frame_equal(folder.predict(tmp_path), single.predict(file))
    with pytest.raises(ValueError, match="target takes a column's name"):
        sw.analyze(frame, frame.y)
