import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Lasso
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import sparsewise as sw

rng = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "arm": rng.choice(["a", "b", "c"], 300),
        "dose": rng.normal(size=300),
        "noise": rng.normal(size=300),
        "site": pd.Categorical(rng.choice(["north", "south", "west"], 300)),
    },
    index=np.arange(300) + 7,
)
Y = FRAME.dose + 2 * (FRAME.site == "west") + 0.1 * rng.normal(size=300)
FRAME.loc[10, "dose"] = np.nan


@pytest.mark.filterwarnings("ignore:No features were selected")
@parametrize_with_checks([sw.ColumnSelector(sw.L1Regressor(0.001))])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (sw.L1Regressor(0.1), Y),
        (sw.L1Classifier(0.06), Y > 1),
        (sw.NonoverlapClassifier(0.07), pd.qcut(Y, 3, labels=False)),
        (sw.L1Survival(0.1), pd.DataFrame({"time": np.exp(-Y), "event": True})),
    ],
)
def test_a_frame_keeps_its_names_types_gaps_and_index(model, y):
    selector = sw.ColumnSelector(model).fit(FRAME, y)
    pd.testing.assert_frame_equal(selector.transform(FRAME), FRAME[["dose", "site"]])
    assert selector.get_feature_names_out().tolist() == ["dose", "site"]
    assert selector.get_support().tolist() == [False, True, False, True]
    assert selector.selected_ == selector.estimator_.selected_


def test_polars_stays_polars_and_so_does_a_frame_of_numbers():
    polars = pytest.importorskip("polars")
    selector = sw.ColumnSelector(sw.L1Regressor(0.1))
    kept = selector.fit_transform(polars.from_pandas(FRAME), Y.to_numpy())
    assert (type(kept), kept.columns) == (polars.DataFrame, ["dose", "site"])
    numbers = FRAME[["noise", "dose"]].fillna(0)
    pd.testing.assert_frame_equal(selector.fit_transform(numbers, Y), numbers[["dose"]])


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_matrices_keep_a_column_whatever_its_units(form):
    X = FRAME[["noise", "dose"]].fillna(0).to_numpy() * 1e9
    selector = sw.ColumnSelector(sw.L1Regressor(0.2, standardize=True))
    assert (selector.fit_transform(form(X), Y) != form(X[:, 1:])).sum() == 0
    assert selector.get_feature_names_out().tolist() == ["x1"]


def test_it_is_tuned_in_a_pipeline_whose_next_step_reads_categories():
    pipeline = make_pipeline(
        sw.ColumnSelector(sw.L1Regressor()), HistGradientBoostingRegressor(max_iter=30)
    )
    search = GridSearchCV(pipeline, {"columnselector__estimator__alpha": [0.1, 0.7]}, cv=2)
    best = search.fit(FRAME, Y).best_estimator_
    assert best[-1].feature_names_in_.tolist() == ["dose", "site"]
    assert best[-1].is_categorical_.tolist() == [False, True]
    assert search.best_score_ > 0.85


def test_weights_reach_the_model_and_a_file_keeps_the_choice(tmp_path):
    weights = (FRAME.site != "west").to_numpy(float)
    selector = sw.ColumnSelector(sw.L1Regressor(0.1)).fit(FRAME, Y, sample_weight=weights)
    sw.save(selector, tmp_path / "selector.npz")
    assert list(sw.load(tmp_path / "selector.npz").transform(FRAME)) == ["dose"]


def test_mistakes_and_an_empty_choice_are_named():
    with pytest.raises(ValueError, match="must be a sparsewise model"):
        sw.ColumnSelector(Lasso()).fit(FRAME, Y)
    selector = sw.ColumnSelector(sw.L1Regressor(99)).fit(FRAME, Y)
    with pytest.warns(UserWarning, match="No column was selected"):
        assert selector.transform(FRAME).shape == (300, 0)
    with pytest.raises(ValueError, match="dose"):
        selector.transform(FRAME.drop(columns="dose"))
