from itertools import product

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GroupKFold, KFold, LeaveOneOut, cross_val_score

from sparsewise import NonoverlapClassifier, NonoverlapClassifierCV
from tests.nonoverlap.oracle import draw, violation

X, y = draw(0)


@pytest.mark.parametrize("scoring", [None, "accuracy", "roc_auc_ovr"])
def test_scores_are_those_of_separate_fits(scoring):
    scaled, options = X * np.arange(1, 13), {"standardize": True, "tol": 1e-12}
    model = NonoverlapClassifierCV(
        alphas=[0.01, 0.1], ldds=[0], exclusives=[0], cv=KFold(3), scoring=scoring, **options
    )
    results = model.fit(scaled, y).cv_results_
    assert results["alpha"].tolist() == [0.1, 0.01]
    for index, alpha in enumerate(results["alpha"]):
        single = NonoverlapClassifier(alpha, ldd=0, **options)
        scores = cross_val_score(single, scaled, y, cv=KFold(3), scoring=scoring or "neg_log_loss")
        assert results["mean_test_score"][index] == pytest.approx(scores.mean(), 1e-5)
        assert results["sem_test_score"][index] == pytest.approx(
            scores.std(ddof=1) / np.sqrt(3), 1e-4
        )
        accuracy = cross_val_score(single, scaled, y, cv=KFold(3)).mean()
        assert results["mean_test_accuracy"][index] == pytest.approx(accuracy)


@pytest.mark.parametrize("rule", ["min", "1se"])
def test_the_final_model_is_the_chosen_candidate(rule):
    model = NonoverlapClassifierCV(rule=rule, prune=False).fit(X, y)
    results, index = model.cv_results_, model.best_index_
    assert len({len(values) for values in results.values()}) == 1
    assert (model.alpha_, model.ldd_) == (results["alpha"][index], results["ldd"][index])
    assert model.exclusive_ == results["exclusive"][index]
    assert model.overlap_ == pytest.approx(results["overlap"][index])
    assert model.support_.sum() == results["n_selected"][index]
    assert results["n_selected"][0] == 0
    assert violation(model, X, y) < 2e-4
    scores, best = results["mean_test_score"], results["mean_test_score"].argmax()
    near = scores >= scores[best] - results["sem_test_score"][best] * (rule == "1se")
    assert near[index]
    assert results["n_selected"][index] == results["n_selected"][near].min()


@pytest.mark.parametrize("bound", [0, 0.1])
def test_max_overlap_takes_the_best_model_within_it(bound):
    X, y = draw(0, n_rows=200, n_classes=4)
    assert NonoverlapClassifierCV(ldds=[0]).fit(X, y).overlap_ > bound
    assert NonoverlapClassifierCV(max_overlap=bound, cv=2).fit(X, y).overlap_ <= bound
    model = NonoverlapClassifierCV(max_overlap=bound, reassign=False).fit(X, y)
    scores, within = model.cv_results_["mean_test_score"], model.cv_results_["overlap"] <= bound
    assert model.overlap_ <= bound
    assert scores[model.best_index_] == scores[within].max()
    assert model.score(X, y) > NonoverlapClassifierCV(disjoint=True).fit(X, y).score(X, y) - 0.05


def test_a_bound_that_no_listed_candidate_meets_is_an_error():
    with pytest.raises(ValueError, match="No candidate is within max_overlap=0; the least"):
        NonoverlapClassifierCV(alphas=[1e-3], exclusives=[0], max_overlap=0).fit(X, y)


def test_every_disjoint_candidate_is_disjoint():
    model = NonoverlapClassifierCV(disjoint=True).fit(X, y)
    assert not model.cv_results_["overlap"].any()
    assert violation(model, X, y) < 2e-4


def test_listed_strengths_are_all_combined():
    grid = {"alphas": [0.1, 0.02], "ldds": [0, 0.01], "exclusives": [0, 0.3]}
    results = NonoverlapClassifierCV(cv=2, **grid).fit(X, y).cv_results_
    tried = zip(results["alpha"], results["ldd"], results["exclusive"], strict=True)
    assert sorted(tried) == sorted(product(*grid.values()))


def test_separate_supports_are_found_better_than_by_l1():
    rng = np.random.default_rng(0)
    W, table = np.kron(np.eye(6), [1, -0.7, 0.5]), rng.normal(size=(3000, 18))
    labels = (table @ W.T).argmax(axis=1)
    tuned = NonoverlapClassifierCV().fit(table[:200], labels[:200])
    l1 = NonoverlapClassifierCV(ldds=[0], exclusives=[0]).fit(table[:200], labels[:200])
    assert tuned.support_[W != 0].all()
    assert tuned.support_.sum() < l1.support_.sum() / 2
    assert 1 - tuned.score(table, labels) < 0.7 * (1 - l1.score(table, labels))


def test_the_automatic_grid_stops_past_the_best_and_a_given_one_does_not():
    automatic = NonoverlapClassifierCV(ldds=[0], exclusives=[0]).fit(X, y)
    full = NonoverlapClassifierCV(alphas=21, ldds=[0], exclusives=[0]).fit(X, y)
    assert len(automatic.cv_results_["alpha"]) < len(full.cv_results_["alpha"]) == 21
    assert automatic.alpha_ == pytest.approx(full.alpha_, rel=0.2)


def test_the_grid_reaches_past_a_useless_column_in_large_units():
    noise = 1e5 * np.random.default_rng(1).normal(size=(len(y), 1))
    model = NonoverlapClassifierCV(ldds=[0]).fit(np.hstack([noise, X]), y)
    assert model.support_[:, 1:].sum() > 3


def test_the_grid_reaches_a_rare_class_behind_two_easy_ones():
    labels = np.repeat([0, 1, 2], [1500, 1500, 5])
    table = np.column_stack([labels == 0, labels == 2]) * 1.0
    model = NonoverlapClassifierCV(ldds=[0], standardize=True).fit(table, labels)
    assert model.score(table, labels) == 1


def test_threads_and_sparse_input_change_nothing_and_the_seed_moves_the_folds():
    def scores(X, **options):
        model = NonoverlapClassifierCV(alphas=4, ldds=[0, 0.01], **options)
        return model.fit(X, y).cv_results_["mean_test_score"]

    expected = scores(X)
    np.testing.assert_array_equal(scores(X, n_jobs=2), expected)
    np.testing.assert_allclose(scores(sparse.csr_array(X)), expected, rtol=1e-2)
    assert not np.allclose(scores(X, random_state=1), expected, rtol=1e-3)


def test_groups_are_kept_together_when_cv_is_a_number():
    groups = np.arange(len(y)) // 6
    results = [
        NonoverlapClassifierCV(alphas=3, cv=cv).fit(X, y, groups=groups).cv_results_
        for cv in (3, list(GroupKFold(3).split(X, y, groups)))
    ]
    np.testing.assert_array_equal(*(result["mean_test_score"] for result in results))


@pytest.mark.parametrize(
    ("sizes", "cv"),
    [
        ([12, 12, 1], 5),
        ([1, 12, 12], LeaveOneOut()),
        ([3, 2, 3], 5),
        ([2, 2], 5),
        ([12, 12, 4], KFold(4)),
    ],
)
@pytest.mark.parametrize("scoring", ["neg_log_loss", "accuracy"])
@pytest.mark.filterwarnings("ignore:The rows seem sorted")
def test_rare_classes_and_folds_that_lack_one(sizes, cv, scoring):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    table = np.eye(4)[labels] + 0.05 * np.random.default_rng(0).normal(size=(len(labels), 4))
    model = NonoverlapClassifierCV(alphas=4, ldds=[0, 0.01], cv=cv, scoring=scoring)
    results = model.fit(table, labels).cv_results_
    assert all(np.isfinite(values).all() for values in results.values())
    assert len(model.classes_) == len(sizes)
    assert model.score(table, labels) > 0.8
    if 1 in sizes:  # never seen when it is held out, so always an error
        assert results["mean_test_accuracy"].max() == pytest.approx(1 - 1 / len(labels))


def test_short_gene_lists_that_predict_new_tumours(shared_file):
    with np.load(shared_file("khan_srbct.npz")) as data:
        genes, tumour, train = data["X"], data["y"], data["is_train"]
    model = NonoverlapClassifierCV(standardize=True, rule="1se").fit(genes[train], tumour[train])
    assert all(1 <= len(names) <= 20 for names in model.selected_.values())
    assert model.score(genes[~train], tumour[~train]) >= 0.9


def test_tunes_an_unscaled_table():
    wine, grower = load_wine(return_X_y=True)
    model = NonoverlapClassifierCV(ldds=[0, 0.01]).fit(wine[::2], grower[::2])
    assert model.score(wine[1::2], grower[1::2]) > 0.88


def test_unconverged_fits_give_one_warning():
    with pytest.warns(ConvergenceWarning, match="of the 72 fits") as caught:
        NonoverlapClassifierCV(alphas=3, ldds=[0, 0.01], exclusives=[0, 0.1], max_iter=1).fit(X, y)
    assert len(caught) == 1


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("alphas", 0),
        ("alphas", 0.1),
        ("alphas", [0.1, -1]),
        ("ldds", []),
        ("exclusives", 0.1),
        ("max_overlap", 5),
        ("cv", 1),
        ("cv", [([0], [1])]),
        ("rule", "best"),
        ("scoring", "luck"),
        ("n_jobs", 0),
    ],
)
def test_bad_parameters_are_named(name, value):
    with pytest.raises(ValueError, match=f"{name} (must|gave)"):
        NonoverlapClassifierCV(**{name: value}).fit(X, y)
