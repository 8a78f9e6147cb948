import itertools
import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import sparsewise as sw
from tests.family_oracles import cox_loss, outcome

rng = np.random.default_rng(0)
X = rng.normal(size=(150, 10))
Y, TIED = (outcome(rng, "cox", X[:, 0] - X[:, 1], ties=ties) for ties in (False, True))
WEIGHTS, STRATA = rng.uniform(0.5, 2, 150), rng.choice(["a", "b"], 150)


def records(y):
    return np.array(list(zip(y[:, 1] > 0, y[:, 0], strict=True)), [("died", bool), ("t", float)])


def test_every_form_of_target_gives_one_model():
    frame = pd.DataFrame({"t": Y[:, 0], "died": Y[:, 1] > 0})
    expected = sw.L1Survival(0.05).fit(X, Y)
    assert expected.intercept_ == 0
    assert expected.selected_[:2] == ["x0", "x1"]
    for y in (records(Y), records(Y)[["t", "died"]], frame, Y.tolist(), np.c_[-np.ones(150), Y]):
        found = sw.L1Survival(0.05).fit(sparse.csr_array(X), y)
        np.testing.assert_allclose(found.coef_, expected.coef_, atol=1e-7)


def test_coefficients_curves_and_score_are_scikit_survivals():
    peers, metrics = (pytest.importorskip(f"sksurv.{name}") for name in ("linear_model", "metrics"))
    peer = peers.CoxPHSurvivalAnalysis(tol=1e-14).fit(X + 3, records(TIED))
    model = sw.L1Survival(0, ties="breslow").fit(X + 3, records(TIED))
    np.testing.assert_allclose(model.predict(X + 3), peer.predict(X + 3), atol=1e-6)
    times = [1, 2.5, 4]
    curves = [curve(times) for curve in peer.predict_survival_function(X + 3)]
    np.testing.assert_allclose(model.predict_survival(X + 3, times), curves, atol=1e-6)
    hazard = model.baseline_hazard_
    np.testing.assert_allclose(
        hazard.cumulative_hazard, peer.cum_baseline_hazard_(hazard.time), 1e-5
    )
    assert model.score(X + 3, TIED) == pytest.approx(peer.score(X + 3, records(TIED)))
    ours = model.predict_survival(X + 3, times)
    brier = partial(metrics.integrated_brier_score, records(TIED), records(TIED), times=times)
    assert brier(ours) < brier(np.tile(ours.mean(axis=0), (150, 1))) - 0.03
    wrapped = metrics.as_concordance_index_ipcw_scorer(sw.L1Survival(), tau=4)
    assert wrapped.fit(X, records(TIED)).score(X, records(TIED)) > 0.7


def test_without_variables_each_stratum_gets_its_nelson_aalen_curve():
    model = sw.L1Survival(10, ties="breslow").fit(X, TIED, WEIGHTS, strata=STRATA)
    for label in "ab":
        (time, event), weights = TIED[label == STRATA].T, WEIGHTS[label == STRATA]
        steps = [weights @ (event * (time == t)) / (weights @ (time >= t)) for t in (1, 2, 3)]
        found = model.predict_survival(X[:1], [0.5, 1, 2, 3], strata=[label])[0]
        np.testing.assert_allclose(found, np.exp(-np.cumsum([0, *steps])))
    with pytest.raises(ValueError, match="needs strata"):
        model.predict_survival(X, 1)
    with pytest.raises(ValueError, match="'c' has no baseline"):
        model.predict_survival(X[:1], 1, strata=["c"])


@pytest.mark.parametrize("seed", range(4))
def test_concordance_counts_every_pair_whose_order_is_known(seed):
    y = outcome(np.random.default_rng(seed), "cox", X[:, 0], ties=True, starts=seed % 2)
    model, rounded = sw.L1Survival(0, max_features=1).fit(X, y), X.round()
    risk, start = model.predict(rounded), y[:, 0] if seed % 2 else np.zeros(150)
    (stop, event), agree, total = y[:, -2:].T, 0, 0
    for i, j in itertools.permutations(range(150), 2):
        outlasts = stop[j] > stop[i] or (stop[j] == stop[i] and not event[j])
        if event[i] and outlasts and start[j] < stop[i] and STRATA[i] == STRATA[j]:
            total += WEIGHTS[i] * WEIGHTS[j]
            agree += WEIGHTS[i] * WEIGHTS[j] * (1 + np.sign(risk[i] - risk[j])) / 2
    assert model.score(rounded, y, WEIGHTS, strata=STRATA) == pytest.approx(agree / total)


def test_a_fold_scores_what_it_adds_to_the_partial_likelihood():
    offset, train = 0.3 * X[:, 5], np.arange(150) >= 50
    tuned = sw.L1SurvivalCV(cv=KFold(3, shuffle=False), alphas=[0.2, 0.03])
    tuned.fit(X, TIED, WEIGHTS, offset=offset, strata=STRATA)
    losses = []
    for alpha in (0.2, 0.03):
        given = {"offset": offset[train], "strata": STRATA[train]}
        model = sw.L1Survival(alpha).fit(X[train], TIED[train], WEIGHTS[train], **given)
        predictor = model.predict(X, offset=offset)
        whole, part = (cox_loss(TIED, predictor, w, STRATA)[0] for w in (WEIGHTS, WEIGHTS * train))
        losses.append((whole - part) / WEIGHTS[~train].sum())
    assert np.diff(tuned.cv_results_["split0_test_score"]) == pytest.approx(-np.diff(losses))


def test_folds_share_out_the_events():
    y, seen = Y.copy(), []
    y[np.flatnonzero(y[:, 1])[5:], 1] = 0

    def scorer(model, X, y):
        seen.append(y["event"].sum())
        return float(model.predict(X).std())

    sw.L1SurvivalCV(scoring=scorer, alphas=[0.02]).fit(X, y)
    assert seen == [1] * 5


def test_folds_without_events_do_no_harm():
    order = np.argsort(-Y[:, 1], kind="stable")
    events = int(Y[:, 1].sum())
    rows = np.arange(150)
    folds = [(rows[:140], rows[140:]), (rows[events:], rows[:events]), (rows[40:], rows[:40])]
    tuned = sw.L1SurvivalCV(cv=folds).fit(X[order], Y[order])
    assert "split2_test_score" not in tuned.cv_results_
    assert np.isfinite(tuned.cv_results_["mean_test_concordance"]).all()
    assert {"x0", "x1"} <= set(tuned.selected_)


@pytest.mark.parametrize(
    "options",
    [{"rule": "1se"}, {"rule": "ebic"}, {"relax": True}, {"scoring": "concordance", "rule": "1se"}],
)
def test_tuning_finds_the_planted_variables(options):
    tuned = sw.L1SurvivalCV(**options).fit(X, Y)
    assert {"x0", "x1"} <= set(tuned.selected_)
    assert len(tuned.selected_) < 6
    np.testing.assert_allclose(tuned.with_best_params().fit(X, Y).coef_, tuned.coef_, atol=1e-5)


def test_it_works_with_scikit_learn_stability_and_files(tmp_path):
    pipeline = make_pipeline(StandardScaler(), sw.L1Survival())
    search = GridSearchCV(pipeline, {"l1survival__alpha": [5, 0.05]}, cv=3).fit(X, records(Y))
    assert search.best_params_ == {"l1survival__alpha": 0.05}
    selector = sw.StabilitySelector(sw.L1Survival(0.15), n_subsamples=20)
    assert selector.fit(X, records(Y), strata=STRATA, offset=0.1 * X[:, 2]).selected_ == [
        "x0",
        "x1",
    ]
    model = sw.L1SurvivalCV(alphas=10).fit(X, Y, strata=STRATA)
    sw.save(model, tmp_path / "model.npz", keep_rows=True)
    expected = model.predict_survival(X, [1, 2], strata=STRATA)
    for copy in (sw.load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.predict_survival(X, [1, 2], strata=STRATA), expected)
    between = sw.load(tmp_path / "model.npz").path_.at(0.0123)[0]
    np.testing.assert_allclose(between, model.path_.at(0.0123)[0], atol=1e-9)


def test_a_regressor_points_to_the_survival_model():
    with pytest.raises(ValueError, match="L1Survival"):
        sw.L1Regressor(loss="cox").fit(X, Y)


def test_the_lymphoma_genes_rank_new_patients(shared_file):
    with np.load(shared_file("dlbcl_survival.npz")) as data:
        genes, y = data["X"], np.column_stack([data["time"], data["event"]])
    model = sw.L1SurvivalCV(standardize=True).fit(genes, y)
    assert model.cv_results_["mean_test_concordance"][model.best_index_] > 0.6
    assert model.path_.gaps.max() < 1e-6
