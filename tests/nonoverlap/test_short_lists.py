"""The tuned classifier's default lists, beside those of the tuned L1."""

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.datasets import load_digits

import sparsewise as sw


@pytest.fixture(scope="module")
def digits():
    X, y = load_digits(return_X_y=True)
    rows = np.random.default_rng(0).permutation(np.flatnonzero(y > 4))
    X, y = X[rows] / 16, y[rows]
    settings = {}, {"ldds": [0], "exclusives": [0]}
    return X, y, *(sw.NonoverlapClassifierCV(cv=3, **s).fit(X[:300], y[:300]) for s in settings)


def test_they_are_shorter_share_less_and_are_about_as_often_right(digits):
    X, y, model, plain = digits
    assert model.support_.sum() <= 0.85 * plain.support_.sum()
    assert model.overlap_ <= sw.overlap(plain.coef_)
    assert model.score(X[300:], y[300:]) > plain.score(X[300:], y[300:]) - 0.02
    assert model.ldd_ == 0


def test_a_relaxed_model_is_the_lasso_on_its_support_at_a_quarter_of_alpha(digits):
    X, y, model, _ = digits
    assert model.relaxed_
    errors = softmax(X[:300] @ model.coef_.T + model.intercept_, axis=1)
    errors -= y[:300, None] == model.classes_
    excess = errors.T @ X[:300] / 300 + model.alpha_ / 4 * np.sign(model.coef_)
    assert np.abs(excess[model.support_]).max() < 1e-4 * model.alpha_
    assert model.cv_results_["n_selected"][model.best_index_] == model.support_.sum()


def test_directions_are_the_signs_of_the_coefficients(digits):
    model = digits[2]
    for label, row in zip(model.classes_, model.coef_, strict=True):
        assert list(model.directions_[label]) == model.selected_[label]
        assert [sign == "+" for sign in model.directions_[label].values()] == list(
            row[row != 0] > 0
        )
    assert "-" in model.directions_[8].values()
