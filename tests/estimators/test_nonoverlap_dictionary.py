import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.decomposition import NMF, DictionaryLearning, MiniBatchDictionaryLearning
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.feature_selection import SelectFromModel
from sklearn.linear_model import Lasso
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from experiments import corpora
from experiments.dictionary_defaults import compare
from sparsewise import NonoverlapDictionary, load, overlap, save
from tests.nonoverlap.oracle import excesses


def planted(seed, n_rows=200, noise=0.05):
    """Rows made of four atoms with five columns each, five columns of noise, and the atoms."""
    rng = np.random.default_rng(seed)
    W = np.kron(np.eye(4, 5), np.ones(5)) * rng.uniform(0.5, 1.5, 25)
    W /= np.linalg.norm(W, axis=1, keepdims=True)
    codes = rng.exponential(size=(n_rows, 4)) * (rng.random((n_rows, 4)) < 0.4)
    return codes @ W + noise * rng.normal(size=(n_rows, 25)), W


def objective(X, A, W, code_alpha):
    return (np.sum((X - A @ W) ** 2) / 2 + code_alpha * np.abs(A).sum()) / len(X)


X, W = planted(0)
with_spare_atoms = pytest.mark.filterwarnings("ignore:No row uses")


@parametrize_with_checks([NonoverlapDictionary()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "options", [{}, {"positive": True}, {"disjoint": True}, {"solver": "admm"}]
)
@pytest.mark.parametrize(("seed", "unit"), [(0, 1), (1, 1e-8), (2, 1e8)])
def test_defaults_recover_planted_atoms_in_any_units(options, seed, unit):
    X, W = planted(seed)
    model = NonoverlapDictionary(4, **options).fit(X * unit)
    order = np.abs(W @ model.components_.T).argmax(axis=1)
    np.testing.assert_allclose(model.components_[order], W, atol=0.04)
    assert np.sum(model.support_[order] != (W != 0)) <= 1
    assert np.std(model.inverse_transform(model.transform(X * unit)) / unit - X) < 0.06


@with_spare_atoms
@pytest.mark.parametrize("solver", ["cd", "admm"])
@pytest.mark.parametrize(
    ("n_columns", "options"),
    [
        (25, {}),
        (25, {"exclusive": 0.02, "positive": True}),
        (25, {"disjoint": True}),
        (25, {"ldd": 0}),
        (2, {}),
        (2, {"disjoint": True}),
    ],
)
def test_reaches_a_stationary_point_of_the_stated_objective(solver, n_columns, options):
    X = planted(3, n_rows=60)[0][:, :: 25 // n_columns][:, :n_columns]
    strengths = {"code_alpha": 0.1, "alpha": 0.004, "ldd": 0.01, "l2": 0.02, "exclusive": 0}
    model = NonoverlapDictionary(3, solver=solver, tol=1e-11, **strengths | options).fit(X)
    A, W = model.transform(X), model.components_
    gradient = A.T @ (A @ W - X) / len(X) + 0.02 * W + 2 * model.ldd * (W - np.linalg.pinv(W).T)
    missed = excesses(W, gradient, 0.004, model.exclusive, model.disjoint, model.positive)
    assert missed.max() < 2e-5
    assert not model.positive or min(A.min(), W.min()) >= 0
    squares, sizes = np.linalg.svd(W, compute_uv=False) ** 2, np.abs(W)
    expected = objective(X, A, W, 0.1) + 0.004 * sizes.sum() + 0.01 * squares.sum()
    expected += model.ldd * np.sum(squares - np.log(squares) - 1)
    expected += model.exclusive * np.triu(sizes @ sizes.T, 1).sum()
    assert model.objective_ == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize("positive", [False, True])
def test_the_plain_problem_is_scikit_learns(positive):
    model = NonoverlapDictionary(
        4, code_alpha=0.2, alpha=0, exclusive=0, positive=positive, tol=1e-9
    )
    codes = model.fit_transform(X)
    lasso = Lasso(0.2 / X.shape[1], fit_intercept=False, positive=positive, tol=1e-12)
    expected = lasso.fit(model.components_.T, X.T).coef_
    np.testing.assert_allclose(codes, expected, atol=1e-6)
    if not positive:
        peer = DictionaryLearning(4, alpha=0.2, fit_algorithm="lars", random_state=0, tol=1e-6)
        reached = objective(X, peer.fit(X).transform(X), peer.components_, 0.2)
        assert objective(X, codes, model.components_, 0.2) <= reached + 1e-7


def test_fits_repeat_and_sparse_input_changes_nothing():
    table = np.maximum(X, 0)
    first, second, third = (
        NonoverlapDictionary(4, random_state=3).fit_transform(form(table))
        for form in (np.asarray, np.asarray, sparse.csc_matrix)
    )
    np.testing.assert_array_equal(first, second)
    np.testing.assert_allclose(first, third, atol=1e-8)


def test_sparse_input_is_never_densified():
    rng = np.random.default_rng(0)
    columns = np.column_stack([np.arange(4000) % 3, rng.integers(3, 20_000, 4000)]).ravel()
    table = sparse.csr_array((np.ones(8000), (np.arange(4000).repeat(2), columns)))
    model = NonoverlapDictionary(3).fit(table)
    tracemalloc.start()
    model.fit_transform(table)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sorted(model.components_.argmax(axis=1)) == [0, 1, 2]
    assert peak < 8 * np.prod(table.shape) / 20


@with_spare_atoms
@pytest.mark.parametrize("options", [{}, {"ldd": 0.001}, {"disjoint": True}])
def test_more_atoms_than_columns_and_a_constant_column(options):
    table = np.column_stack([X[:, ::10], np.ones(len(X)), np.zeros(len(X))])
    model = NonoverlapDictionary(8, **options).fit(table)
    assert np.abs(model.inverse_transform(model.transform(table)) - table).mean() < 0.06


def test_names_and_select_from_model():
    frame = pd.DataFrame(X).add_prefix("word")
    selector = SelectFromModel(NonoverlapDictionary(4, disjoint=True)).fit(frame)
    lists = selector.estimator_.selected_.values()
    assert sorted(name for names in lists for name in names) == sorted(
        selector.get_feature_names_out()
    )


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (X / np.linalg.norm(X, axis=1)[:, None], {"code_alpha": 1}, "code_alpha=1 is too large"),
        (X, {"code_alpha": 99, "ldd": 0.1}, "code_alpha=99 is too large"),
        (X, {"alpha": 99}, "shrinks the atoms to nothing"),
        (X * 0, {}, "only zeros"),
        (-np.abs(X), {"positive": True}, "no positive value"),
        (X, {"max_iter": 2}, "Raise max_iter"),
    ],
)
def test_an_empty_or_unfinished_fit_names_its_cause(table, options, message):
    with pytest.warns(ConvergenceWarning, match=message):
        assert np.isfinite(NonoverlapDictionary(4, **options).fit_transform(table)).all()


@pytest.mark.parametrize(
    ("name", "value"),
    [("n_components", 0), ("code_alpha", -1), ("solver", "lars"), ("positive", "yes")],
)
def test_bad_parameters_are_named(name, value):
    with pytest.raises(ValueError, match=f"^{name} "):
        NonoverlapDictionary(**{name: value}).fit(X)


def test_atoms_of_unequal_strength_and_a_very_long_row():
    rng = np.random.default_rng(0)
    codes = (rng.random((500, 5)) < 0.3) * rng.uniform(1, 2, (500, 5)) * [5, 5, 1, 1, 1]
    rows = codes @ np.kron(np.eye(5), np.ones(8)) / 8**0.5 + rng.normal(0, 0.05, (500, 40))
    for cure in ({"code_alpha": 0.05}, {"disjoint": True}):
        assert NonoverlapDictionary(5, **cure).fit(rows).support_.sum(axis=1).tolist() == [8] * 5
    rows[10] *= 1000
    assert NonoverlapDictionary(5).fit_transform(rows).any(axis=1).mean() > 0.8


@with_spare_atoms
def test_an_empty_column_gets_no_atom():
    rows = np.random.default_rng(0).random((60, 5)) * [1, 1, 1, 0, 1]
    assert not NonoverlapDictionary(8, ldd=0.05).fit(rows).support_[:, 3].any()


def test_free_codes_with_penalized_atoms_are_refused():
    with pytest.raises(ValueError, match="With code_alpha=0"):
        NonoverlapDictionary(4, code_alpha=0).fit(X)


def test_topics_report_the_objective_of_the_atoms_that_are_left():
    rows = np.random.default_rng(0).poisson(np.maximum(X, 0) * 3 + 0.2).astype(float)
    model = NonoverlapDictionary(4, positive=True).fit(rows)
    plain = NonoverlapDictionary(4, positive=True, alpha=0, exclusive=0).fit(rows)
    reached = objective(rows, model.transform(rows), model.components_, model.code_alpha_)
    assert model.objective_ == pytest.approx(reached, rel=1e-6)
    assert (model.alpha_, model.exclusive_) == (0, 0)
    assert model.overlap_ < plain.overlap_ / 2


@pytest.mark.parametrize(
    "options",
    [{}, {"disjoint": True}, {"ldd": 0.01}, {"alpha": 0.01}, {"code_alpha": 0}],
)
@pytest.mark.parametrize("table", [np.eye(3).repeat(4, axis=0), np.ones((1, 6)), np.abs(X[:9, :2])])
@with_spare_atoms
def test_more_topics_than_the_rows_hold(table, options):
    model = NonoverlapDictionary(5, positive=True, **options).fit(table)
    assert np.isfinite(model.objective_)
    assert np.abs(model.inverse_transform(model.transform(table)) - table).mean() < 0.1
    assert not (model.disjoint and model.overlap_)


def test_a_rare_atom_among_mixtures_is_not_lost_to_the_clusters():
    rng, atoms = np.random.default_rng(0), np.kron(np.eye(8), np.ones(8)) / 8**0.5
    present = rng.random((500, 8)) < [0.6, 0.6, 0.6, 0.4, 0.3, 0.1, 0.1, 0.03]
    rows = present * rng.uniform(1, 2, (500, 8)) @ atoms + rng.normal(0, 0.05, (500, 64))
    found = NonoverlapDictionary(8, positive=True).fit(rows).components_
    assert (atoms @ found.T / np.linalg.norm(found, axis=1)).max(axis=1).min() > 0.99


def test_topics_match_newsgroups_as_well_as_nmf_with_less_overlap(shared_file):
    corpus, gains = corpora.read(shared_file(corpora.NEWSGROUPS)), []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        groups = rng.choice(20, 4, replace=False)
        rows = rng.choice(np.flatnonzero(np.isin(corpus.y, groups)), 400, replace=False)
        table = TfidfTransformer().fit_transform(corpus.X[rows, :1000])
        ours, peer = NonoverlapDictionary(4, positive=True), NMF(4, max_iter=2000, random_state=0)
        strongest = (model.fit_transform(table).argmax(axis=1) for model in (ours, peer))
        gains.append(np.subtract(*(adjusted_rand_score(corpus.y[rows], s) for s in strongest)))
        assert ours.overlap_ < overlap(peer.components_) / 2
    assert np.mean(gains) > -0.02


@pytest.mark.parametrize(("count", "positive"), [(40, False), (20, True)])
def test_the_default_strengths_cost_little_and_leave_every_atom_in_use(count, positive):
    row = compare(load_digits().data[:1000], count, positive=positive)
    assert row["atoms in use"] == count
    assert row["R²"] > row["R² without"] - 0.02
    assert row["overlap"] < row["overlap without"]


MANY, ATOMS = planted(0, n_rows=6000)


@pytest.mark.parametrize("batch_size", [None, 256])
def test_unused_atoms_are_counted_in_a_warning(batch_size):
    model = NonoverlapDictionary(8, alpha=0.05, batch_size=batch_size)
    with pytest.warns(ConvergenceWarning, match="Lower n_components or alpha") as caught:
        codes = model.fit_transform(MANY[:2500])
    assert f"No row uses {np.sum(~codes.any(axis=0))} of the 8" in str(caught[0].message)


@pytest.mark.parametrize(
    "options",
    [{}, {"positive": True}, {"disjoint": True}, {"solver": "admm"}, {"ldd": 0.01, "l2": 0.01}],
)
def test_batches_reach_the_atoms_of_the_whole_fit(options):
    options = {"alpha": 0.002} | options  # the default follows the number of rows in hand
    whole = NonoverlapDictionary(4, **options).fit(MANY)
    fitted = NonoverlapDictionary(4, batch_size=256, **options).fit(MANY)
    streamed = NonoverlapDictionary(4, **options)
    for part in np.split(MANY, 6):
        streamed.partial_fit(part)
    for model in (fitted, streamed):
        order = np.abs(whole.components_ @ model.components_.T).argmax(axis=1)
        np.testing.assert_allclose(model.components_[order], whole.components_, atol=0.03)
        assert np.sum(model.support_[order] != whole.support_) <= 2
        assert model.objective_ == pytest.approx(whole.objective_, rel=0.1)


def test_batches_improve_on_their_start_as_far_as_scikit_learn_gets():
    rows = load_digits().data / 16
    model = NonoverlapDictionary(12, code_alpha=0.2, alpha=0, exclusive=0, batch_size=100)

    def reached(fitted):
        return objective(rows, fitted.transform(rows), fitted.components_, 0.2)

    start = reached(model.partial_fit(rows[:20]))
    for _ in range(10):
        model.partial_fit(rows)
    peer = MiniBatchDictionaryLearning(
        12, alpha=0.2, fit_algorithm="cd", max_iter=3, random_state=0
    )
    assert reached(model) < min(0.9 * start, 1.01 * reached(peer.fit(rows)))


def test_atoms_that_the_first_rows_cannot_supply_come_from_later_ones():
    model = NonoverlapDictionary(4, batch_size=64)
    with pytest.warns(ConvergenceWarning, match="No row uses 2 of the 4"):
        model.partial_fit(MANY[np.linalg.norm(MANY, axis=1) > 1][:2])
    model.partial_fit(MANY).partial_fit(MANY)
    assert np.abs(ATOMS @ model.components_.T).max(axis=1).min() > 0.98


@pytest.mark.parametrize("options", [{}, {"positive": True}])
def test_partial_fit_continues_a_fit_a_file_and_sparse_rows_alike(options, tmp_path):
    model = NonoverlapDictionary(4, **options).fit(MANY[:1000])
    before = model.components_.copy()
    save(model, tmp_path / "model.npz")
    loaded = load(tmp_path / "model.npz").partial_fit(sparse.csc_array(MANY[1000:1100]))
    model.partial_fit(MANY[1000:1100])
    np.testing.assert_allclose(loaded.components_, model.components_, atol=1e-10)
    assert 0 < np.abs(model.components_ - before).max() < 0.05


def test_the_memory_of_batches_does_not_grow_with_the_rows():
    model, peaks = NonoverlapDictionary(4, batch_size=256), []
    for rows in (MANY.astype(np.float32), np.tile(MANY.astype(np.float32), (40, 1))):
        clone(model).fit(MANY)
        tracemalloc.start()
        model.fit(rows)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.1 * peaks[0]


def test_batches_name_what_they_cannot_take():
    late_gap = np.vstack([MANY, np.full(25, np.nan)])
    with pytest.raises(ValueError, match=r"NaN in .* row 6000"):
        NonoverlapDictionary(4, batch_size=64).fit(late_gap)
    with pytest.raises(ValueError, match=r"^batch_size "):
        NonoverlapDictionary(batch_size=0).fit(X)
    with pytest.raises(ValueError, match="all zero"):
        NonoverlapDictionary(4).partial_fit(X * 0)
    model = NonoverlapDictionary(4).partial_fit(X)
    with pytest.raises(ValueError, match="25 features"):
        model.partial_fit(X[:, :5])
    with pytest.raises(ValueError, match="cannot change the 4 atoms"):
        model.set_params(n_components=5).partial_fit(X)
    old = load(Path(__file__).parents[1] / "io" / "version2" / "dictionary.npz")
    with pytest.raises(ValueError, match="saved before"):
        old.partial_fit(X)
