"""A 0/1 matrix as y: several labels at once, of which some may be missing."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.model_selection import KFold

import sparsewise as sw
from tests.nonoverlap.oracle import excesses
from tests.nonoverlap.test_many_classes import as_if_large, sweeps_alone  # noqa: F401

KINDS = [sw.L1Classifier, sw.L1ClassifierCV, sw.NonoverlapClassifier, sw.NonoverlapClassifierCV]


def draw(n_rows=200, missing=0.15, seed=0):
    """Label k depends on columns 2k and 2k + 1."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 10))
    log_odds = 2 * X[:, 0:6:2] - 1.5 * X[:, 1:6:2] - [0, 1, 2]
    Y = (log_odds > rng.logistic(size=log_odds.shape)).astype(float)
    Y[rng.random(Y.shape) < missing] = np.nan
    return X, Y


@pytest.mark.parametrize(
    "model", [sw.L1Classifier(0.02), sw.NonoverlapClassifier(0.02, ldd=0)], ids=repr
)
def test_each_label_is_scikit_learns_fit_to_its_known_rows(model):
    X, Y = draw()
    model.fit(X, Y)
    for k, y in enumerate(Y.T):
        known = ~np.isnan(y)
        peer = LogisticRegression(C=1 / (0.02 * known.sum()), l1_ratio=1, solver="saga", tol=1e-8)
        peer.set_params(max_iter=5000).fit(X[known], y[known])
        assert model.coef_[k] == pytest.approx(peer.coef_[0], abs=1e-3)
        assert model.predict_proba(X)[:, k] == pytest.approx(peer.predict_proba(X)[:, 1], abs=1e-3)


@pytest.mark.parametrize("by_sweeps", [False, True])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_exclusive_fit_is_stationary(by_sweeps, form, request):
    if by_sweeps:
        request.getfixturevalue("sweeps_alone")
    X, Y = draw()
    weights = np.random.default_rng(1).uniform(0.5, 2, len(X))
    model = sw.NonoverlapClassifier(0.005, ldd=0, exclusive=0.01).fit(form(X), Y, weights)
    shares = weights[:, None] * ~np.isnan(Y)
    errors = np.nan_to_num(expit(X @ model.coef_.T + model.intercept_) - Y) * shares / shares.sum(0)
    assert excesses(model.coef_, errors.T @ X, 0.005, 0.01, False).max() < 2e-4 * 0.005
    assert np.abs(errors.sum(axis=0)).max() < 1e-6


@pytest.mark.parametrize("kind", KINDS)
def test_two_named_labels_are_not_two_classes(kind, tmp_path):
    X, Y = draw()
    labels = pd.DataFrame(Y[:, :2], columns=["rash", "fever"]).astype("boolean")
    sw.save(kind().fit(X, labels), tmp_path / "model.npz")
    model = sw.load(tmp_path / "model.npz")
    assert model.multilabel_
    assert model.classes_.tolist() == list(model.selected_) == ["rash", "fever"]
    assert model.directions_["fever"].items() >= {"x2": "+", "x3": "-"}.items()
    predicted = model.predict(X)
    assert np.array_equal(predicted, model.predict_proba(X) > 0.5)
    assert np.array_equal(predicted, model.decision_function(X) > 0)
    right = ((predicted == Y[:, :2]) | np.isnan(Y[:, :2])).all(axis=1)
    assert model.score(X, labels) == pytest.approx(right.mean())
    assert not model.fit(X, X[:, 0] > 0).multilabel_


def test_the_folds_scores_are_those_of_separate_fits():
    X, Y = draw(missing=0)
    search = sw.L1ClassifierCV(alphas=[0.03], cv=KFold(2), scoring="average_precision").fit(X, Y)
    expected = [
        average_precision_score(Y[b], sw.L1Classifier(0.03).fit(X[a], Y[a]).predict_proba(X[b]))
        for a, b in KFold(2).split(X)
    ]
    for name in ("mean_test_score", "mean_test_average_precision"):
        assert search.cv_results_[name] == pytest.approx([np.mean(expected)], abs=1e-3)


def test_the_default_lists_are_true_and_shorter_than_l1s():
    X, Y = draw(600)
    model, plain = sw.NonoverlapClassifierCV().fit(X, Y), sw.L1ClassifierCV().fit(X, Y)
    assert model.support_[np.repeat(range(3), 2), range(6)].all()
    assert model.support_.sum() <= 8 < plain.support_.sum()


@pytest.mark.parametrize("kind", [sw.L1ClassifierCV, sw.NonoverlapClassifierCV])
@pytest.mark.parametrize("usual", [0, 1])
def test_a_fold_may_lack_one_value_of_a_label(kind, usual):
    X, Y = draw(missing=0)
    Y[:, 2] = np.where(np.arange(len(Y)) == 0, 1 - usual, usual)
    model = kind(cv=3).fit(X, Y)
    assert {"x0", "x1"} <= set(model.selected_[0])
    assert model.predict_proba(X)[:, 2].mean() == pytest.approx(Y[:, 2].mean(), abs=1e-3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda Y: Y * [1, 2, 1], "label of 0 and 1, but column 1 is 2.0"),
        (lambda Y: Y * [1, 1, 0], "Label 2 is never 1"),
        (lambda Y: Y[1:], "one row for each row of X"),
        (lambda Y: pd.DataFrame(Y, columns=list("aab")), "two columns of the same name"),
    ],
)
def test_bad_labels_are_named(change, message):
    X, Y = draw()
    with pytest.raises(ValueError, match=message):
        sw.NonoverlapClassifier().fit(X, change(Y))


def test_what_needs_one_label_for_each_row_is_refused():
    X, Y = draw()
    with pytest.raises(ValueError, match="class_weight needs one label"):
        sw.L1Classifier(class_weight="balanced").fit(X, Y)
    with pytest.raises(ValueError, match="y has 2 labels"):
        sw.L1Classifier().fit(X, Y[:, :2], offset=X[:, 0])
