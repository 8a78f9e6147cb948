import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.metrics import recall_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.utils.estimator_checks import parametrize_with_checks

import sparsewise as sw
from sparsewise.data.dataset import Dataset
from sparsewise.panels import separation
from sparsewise.panels.classifier import on_genes
from sparsewise.panels.moments import ClassMoments
from tests.panel_cases import TYPES, make_counts, true_type

X, Y = make_counts()


def fit(size=4, X=X, y=Y, **options):
    return sw.MarkerPanel(size, **{"cv": None} | options).fit(X, y)


@parametrize_with_checks(
    [sw.MarkerPanel(2, cv=None, normalize=False)],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{kind}_data": "the ridge depends on the row count"
        for kind in ("dense", "sparse")
    },
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_the_distances_are_mahalanobis_distances(monkeypatch):
    monkeypatch.setattr(separation, "OWN_VARIANCE", 0.0)
    values, codes, genes = (
        np.log1p(X.to_numpy()),
        np.unique(Y, return_inverse=True)[1],
        [7, 0, 1, 30],
    )
    found = separation.Separation(ClassMoments(Dataset(values, codes, np.full(320, 1 / 320))))
    for gene in genes:
        found.add(gene)
    parts = [values[codes == k][:, genes] for k in range(4)]
    within = np.mean([np.cov(part.T, bias=True) for part in parts], axis=0)
    within += np.diag(0.3 * within.diagonal() + 0.01 * values[:, genes].var(axis=0))
    gap = parts[0].mean(axis=0) - parts[2].mean(axis=0)
    assert found.distances[0, 2] == pytest.approx(gap @ np.linalg.solve(within, gap))
    np.testing.assert_allclose(found.correlations[0], np.corrcoef(values.T)[7], atol=1e-6)


def test_it_finds_each_types_markers_and_their_substitutes():
    panel = fit(8)
    assert len(set(panel.panel_)) == panel.get_support().sum() == 8
    assert all(true_type(g) == kind for kind, genes in panel.selected_.items() for g in genes)
    assert all(true_type(others[0]) == true_type(g) for g, others in fit().alternatives_.items())
    assert not set(panel.panel_) & {g for others in panel.alternatives_.values() for g in others}
    assert panel.panel_[:4] == fit().panel_
    assert panel.score(*make_counts(seed=1)) > 0.97
    pd.testing.assert_frame_equal(panel.detection_, (X > 0).groupby(Y).mean()[panel.panel_])
    np.testing.assert_array_equal(panel.transform(X), X[panel.get_feature_names_out()])


@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array, np.array])
@pytest.mark.parametrize("normalize", [None, True])
def test_every_storage_gives_one_panel_and_is_left_alone(form, normalize):
    matrix, expected = form(X.to_numpy(np.float32)), fit(normalize=normalize)
    panel = fit(X=matrix, normalize=normalize)
    assert [name[1:] for name in panel.panel_] == [name[1:] for name in expected.panel_]
    np.testing.assert_allclose(panel.predict_proba(matrix), expected.predict_proba(X), atol=1e-3)
    np.testing.assert_array_equal(sparse.csr_array(matrix).toarray(), X)


def test_units_and_copies_do_not_sway_the_choice():
    logs = np.log1p(X)
    assert fit(6, logs * np.geomspace(1e-4, 1e4, 40) - 3).panel_ == fit(6, logs).panel_
    twice = fit(4, logs.join(logs.add_suffix("copy")))
    assert len({name.removesuffix("copy") for name in twice.panel_}) == 4


def test_constraints():
    banned = fit().panel_
    panel = fit(9, include=["g39", 38], exclude=set(banned), min_per_class=1)
    assert panel.panel_[:2] == ["g39", "g38"]
    assert not set(banned) & {*panel.panel_, *np.concatenate(list(panel.alternatives_.values()))}
    lists = fit(8, min_per_class=2).selected_
    assert {kind: list(map(true_type, genes)) for kind, genes in lists.items()} == {
        kind: [kind, kind] for kind in TYPES
    }
    assert len(fit(41, X.assign(flat=1)).panel_) == 41


def test_positive_passes_over_a_marker_that_is_absent():
    lacking = X.drop(columns=["g0", "g1"]).assign(off=np.where(Y == "B", 0, 40 + X.g20))
    assert fit(X=lacking).markers_.loc["off", ["class", "direction"]].tolist() == ["B", "low"]
    panel = fit(X=lacking, positive=True)
    assert "off" not in panel.panel_
    assert (panel.markers_["class"] == panel.means_.idxmax()).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"size": 41}, "only 40"),
        ({"size": 0}, "size must be"),
        ({"include": ["g1x"]}, "Did you mean 'g1'"),
        ({"include": "g1", "exclude": [1]}, "both include and exclude"),
        ({"include": range(5)}, "cannot hold 5"),
        ({"min_per_class": 2}, "makes 8 genes"),
        ({"min_per_class": 1, "include": ["g0", "g1"]}, "leave too few"),
        ({"normalize": True, "X": X - 1}, "negative"),
        ({"X": X.assign(g3=np.nan)}, "NaN in column 'g3'"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        fit(**options)


def test_the_curve_is_what_refitting_in_each_fold_gives():
    (weak, y), folds = make_counts(fold=2.5), StratifiedKFold(3)
    panel = fit(5, weak, y, cv=folds)
    for size in (2, 5):
        guesses = cross_val_predict(clone(panel).set_params(size=size, cv=None), weak, y, cv=folds)
        assert panel.curve_.accuracy[size - 1] == pytest.approx(np.mean(guesses == y), abs=0.007)
    recalls = recall_score(y, guesses, average=None)
    np.testing.assert_allclose(list(panel.recall_.values()), recalls, atol=0.03)


def test_with_few_cells_spare_places_go_to_markers_and_not_to_luck(monkeypatch):
    """A type's markers rise and fall together, so a few of them say nearly all that there is."""
    rng, codes = np.random.default_rng(0), np.arange(152) % 4
    values = rng.normal(size=(152, 1000))
    programs = 2 * (codes[:, None] == np.arange(4)) + rng.normal(size=(152, 4))
    values[:, :60] += 2 * np.tile(programs, 15)
    markers = fit(40, values, codes).get_support()[:60].sum()
    monkeypatch.setattr(separation, "EXPLAINED", 0.0)
    assert markers >= 1.5 * fit(40, values, codes).get_support()[:60].sum()


def test_a_gene_that_only_cancels_anothers_noise_is_found():
    rng, codes = np.random.default_rng(0), np.arange(400) % 2
    values = rng.normal(size=(400, 300))
    values[:, :2] += 3 * rng.normal(size=(400, 1)) + np.outer(codes, [4, 0])
    assert fit(2, values, codes).panel_ == ["x0", "x1"]


def test_noise_scores_as_noise():
    noise = np.random.default_rng(0).normal(size=(80, 1000))
    panel = fit(10, noise, np.arange(80) % 2, cv=4)
    assert panel.curve_.accuracy.iloc[-1] < 0.65 < 0.85 < panel.score(noise, np.arange(80) % 2)


def test_folds_by_donor_do_not_reward_a_donors_own_genes():
    rng, donors = np.random.default_rng(0), np.arange(400) // 20
    values = rng.normal(size=(400, 30)) + 3 * rng.normal(size=(20, 30))[donors]
    plain = sw.MarkerPanel(8, cv=4).fit(values, donors % 2)
    by_donor = clone(plain).fit(values, donors % 2, groups=donors)
    assert by_donor.curve_.accuracy.iloc[-1] < 0.75 < 0.9 < plain.curve_.accuracy.iloc[-1]


def test_fewer_donors_than_folds_get_a_fold_each():
    donors = np.arange(320) % 3
    found, wanted = (sw.MarkerPanel(2, cv=cv).fit(X, Y, groups=donors).curve_ for cv in (5, 3))
    assert found.equals(wanted)


def test_a_class_is_never_said_to_be_high_in_a_gene_that_it_lacks():
    """As with a few antibodies, where one type is known only by being negative for all."""
    rng, codes = np.random.default_rng(0), np.arange(400) % 4
    values = rng.normal(size=(400, 6)) + 4 * (codes[:, None] == np.arange(6) % 3)
    markers = fit(4, values, codes, min_per_class=1).markers_.set_index("class")
    assert markers.direction.sort_index().tolist() == ["high", "high", "high", "low"]
    with pytest.raises(ValueError, match="Too few genes are high in 3"):
        fit(4, values, codes, min_per_class=1, positive=True)
    raised = np.c_[values, rng.normal(size=400) + 4 * (codes == 0) + 2 * (codes == 3)]
    assert fit(4, raised, codes, min_per_class=1, positive=True).selected_[3] == ["x6"]


def test_twins_are_named_and_a_lone_cell_counts_as_missed():
    y = np.where((Y == "T") & (np.arange(320) % 2 == 0), "T2", Y)
    y[0] = "one"
    panel = fit(y=y, cv=3)
    assert panel.recall_["one"] == 0
    pairs = panel.confused_.query("`class` != 'one'")[:2]
    assert set(pairs["class"]) == set(pairs["taken_for"]) == {"T", "T2"}


def test_new_cells_need_only_the_panel_unless_totals_are_taken():
    panel, scaled = fit(), fit(normalize=True)
    measured = X[panel.panel_].assign(slide="a")
    np.testing.assert_array_equal(panel.predict_proba(measured), panel.predict_proba(X))
    with pytest.raises(ValueError, match=f"needs '{panel.panel_[0]}'"):
        panel.predict(measured.iloc[:, 1:])
    with pytest.raises(ValueError, match="total count"):
        scaled.predict(X[scaled.panel_])
    with pytest.warns(UserWarning, match="2 of the training genes"):
        assert scaled.score(X.iloc[:, :-2], Y) > 0.9
    with pytest.warns(UserWarning, match="takes raw counts"):
        panel.predict(np.log1p(X))
    by_hand = np.log1p(X.div(X.sum(axis=1), axis=0) * X.sum(axis=1).median())
    np.testing.assert_allclose(scaled.predict_proba(3 * X), fit(X=by_hand).predict_proba(by_hand))


def test_a_sample_of_a_long_table_keeps_the_classes_shares():
    codes = (np.arange(3000) < 30).astype(int)
    some = on_genes(Dataset(np.ones((3000, 2)), codes, np.full(3000, 1 / 3000)), [0], 0, most=200)
    assert np.bincount(some.y).tolist() == [100, 30]
    np.testing.assert_allclose(np.bincount(some.y, some.weights), [0.99, 0.01])


def test_a_sparse_matrix_is_never_made_dense():
    rng = np.random.default_rng(0)
    places = rng.integers(20_000, size=(2, 50_000))
    matrix, y = sparse.csr_array((np.ones(50_000), places), (20_000,) * 2), np.arange(20_000) % 3
    fit()
    tracemalloc.start()
    fit(3, matrix, y).predict(matrix)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6  # of 3,200e6
