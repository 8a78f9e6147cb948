import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import SelectFromModel
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold
from sklearn.preprocessing import scale
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import parametrize_with_checks

import sparsewise as sw

WINE, CULTIVAR = load_wine(return_X_y=True, as_frame=True)
CELLS, BENIGN = load_breast_cancer(return_X_y=True)
CELLS = scale(CELLS[:, :10])


@parametrize_with_checks(
    [
        sw.L1Classifier(),
        sw.L1Classifier(loss="squared_hinge"),
        sw.L1ClassifierCV(cv=2, alphas=4, alpha_min_ratio=0.03),
    ]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("classes", [2, 3])
def test_probabilities_meet_the_optimality_conditions(classes):
    X, y = scale(WINE), np.minimum(CULTIVAR.to_numpy(), classes - 1)
    model = sw.L1Classifier(0.02).fit(sparse.csr_array(X), y)
    pulls = ((np.eye(classes)[y] - model.predict_proba(X)).T @ X / len(y))[-len(model.coef_) :]
    assert np.abs(pulls).max() == pytest.approx(0.02, rel=1e-4)
    on = model.support_
    np.testing.assert_allclose(pulls[on], 0.02 * np.sign(model.coef_[on]), rtol=1e-4)


def test_one_against_the_rest_agrees_with_liblinear():
    X, options = scale(WINE), {"fit_intercept": False}
    model = sw.L1Classifier(0.05, loss="squared_hinge", **options).fit(X, CULTIVAR)
    peer = LinearSVC(penalty="l1", dual=False, C=1 / (0.05 * len(X)), tol=1e-10, max_iter=10**5)
    np.testing.assert_allclose(
        model.coef_, peer.set_params(**options).fit(X, CULTIVAR).coef_, atol=1e-5
    )
    assert not hasattr(model, "predict_proba")


def test_class_weights_are_sample_weights():
    labels = np.array(["ill", "well"])[BENIGN]
    by_rows = sw.L1Classifier().fit(CELLS, labels, np.where(BENIGN, 212, 357))
    for class_weight in ("balanced", {"ill": 357 / 212}):
        model = sw.L1Classifier(class_weight=class_weight).fit(CELLS, labels)
        np.testing.assert_allclose(model.coef_, by_rows.coef_, atol=1e-5)
    with pytest.raises(ValueError, match="class_weight names 'sick'"):
        sw.L1Classifier(class_weight={"sick": 2}).fit(CELLS, labels)


def test_a_relaxed_model_of_k_variables_is_nearly_unpenalized():
    model = sw.L1Classifier(0, max_features=3, relax=True).fit(CELLS, BENIGN)
    kept = CELLS[:, model.support_[0]]
    assert kept.shape[1] == 3
    plain = LogisticRegression(C=1e9, tol=1e-10).fit(kept, BENIGN)
    np.testing.assert_allclose(model.coef_[model.support_], plain.coef_[0], rtol=0.02)


@pytest.mark.parametrize("classes", [2, 3])
def test_folds_are_scored_by_log_loss(classes):
    X, y = WINE.to_numpy(), np.minimum(CULTIVAR.to_numpy(), classes - 1)
    cv = KFold(3, shuffle=True, random_state=0)
    model = sw.L1ClassifierCV(standardize=True, cv=cv, rule="1se", n_jobs=2).fit(X, y)
    train, test = next(cv.split(X))
    single = sw.L1Classifier(model.alpha_, standardize=True).fit(X[train], y[train])
    found = model.cv_results_["split0_test_score"][model.best_index_]
    assert found == pytest.approx(-log_loss(y[test], single.predict_proba(X[test])), rel=1e-3)
    whole = sw.L1Classifier(model.alpha_, standardize=True).fit(X, y)
    np.testing.assert_allclose(model.predict_proba(X), whole.predict_proba(X), atol=1e-3)


@pytest.mark.parametrize(
    ("loss", "options"),
    [
        *((loss, {}) for loss in ["exponential", "huberized_hinge"]),
        *(
            (loss, options)
            for loss in ["logistic", "hinge"]
            for options in [{}, {"relax": True}, {"rule": "ebic"}, {"scoring": "accuracy"}]
        ),
    ],
)
def test_tuning_with_a_class_of_one(loss, options):
    labels = np.array(["a", "b", "c"], object)[CULTIVAR[::2]]
    labels[0] = "rare"
    model = sw.L1ClassifierCV(loss=loss, standardize=True, cv=3, alpha_min_ratio=0.02, **options)
    model.fit(WINE[::2], labels)
    assert list(model.selected_) == ["a", "b", "c", "rare"]
    assert "proline" in model.selected_["a"]
    assert model.score(WINE[1::2], np.array(["a", "b", "c"])[CULTIVAR[1::2]]) > 0.85


def test_separable_classes_without_a_penalty_are_reported():
    with pytest.warns(ConvergenceWarning, match="separable"):
        model = sw.L1Classifier(0).fit(WINE, CULTIVAR == 0)
    assert model.alpha_ > 0


def test_select_from_model_keeps_exactly_the_support():
    selector = SelectFromModel(sw.L1Classifier(0.05, standardize=True)).fit(WINE, CULTIVAR)
    np.testing.assert_array_equal(selector.get_support(), selector.estimator_.support_.any(axis=0))


@pytest.mark.parametrize("classes", [2, 3])
def test_max_features_is_reached_between_grid_points(classes):
    for seed in range(12):
        rng = np.random.default_rng(seed)
        X, most = rng.normal(size=(60, 30)), [1, 3, 5, 10][seed % 4]
        y = (X[:, :classes] + rng.normal(size=(60, classes))).argmax(axis=1)
        assert sw.L1Classifier(0, max_features=most).fit(X, y).support_.sum(axis=1).max() == most


def test_a_level_with_only_one_class_has_no_unpenalized_fit():
    X = np.column_stack([CELLS[:, 1], BENIGN * (np.arange(len(BENIGN)) < 100)])
    with pytest.warns(ConvergenceWarning, match="at least in part"):
        sw.L1Classifier(0).fit(X, BENIGN)
    path = sw.l1_path(CELLS[:, [1, 4, 8]], BENIGN, "logistic", alpha_min_ratio=0)
    assert path.stop_reason == "complete"
    assert path.gaps.max() < 1e-6


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")
@pytest.mark.parametrize("scoring", ["roc_auc", "neg_log_loss", lambda m, X, y: m.score(X, y)])
def test_scorers_with_fewer_rows_of_a_class_than_folds(scoring):
    y = CELLS[:60, 0] >= np.sort(CELLS[:60, 0])[-3]
    model = sw.L1ClassifierCV(scoring=scoring, class_weight="balanced", alpha_min_ratio=0.1)
    assert np.isfinite(model.fit(CELLS[:60], y).cv_results_["mean_test_score"]).all()


def test_a_fold_that_an_unpenalized_column_misleads_does_not_choose_the_null_model():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=(80, 3)), np.zeros(80)])
    y = 2.5 * X[:, 0] + rng.logistic(size=80) > 0
    X[[*np.flatnonzero(y)[:2], np.flatnonzero(~y)[0]], 3] = 1
    model = sw.L1ClassifierCV(penalty_factor=[1, 1, 1, 0], rule="1se", standardize=True)
    with pytest.warns(UserWarning, match="separate the classes"):
        assert "x0" in model.fit(X, y).selected_
