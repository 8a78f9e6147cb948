import io
import json

import numpy as np
import pandas as pd
import pytest

import sparsewise as sw


@pytest.fixture
def predict(run, tmp_path):
    def predict(frame, status=0, **options):
        frame.to_csv(tmp_path / "new.csv", index=False, **options)
        out, err = run("predict", tmp_path / "model.npz", tmp_path / "new.csv", status=status)
        return pd.read_csv(io.StringIO(out)) if out else None, err

    return predict


@pytest.fixture
def fitted(run, file, tmp_path):
    out = run("fit", file, "--target", "yield", "--json", "--out", tmp_path / "model.npz").out
    result, frame = json.loads(out), pd.read_csv(file)
    a, west = result["coefficients"]["a"], result["coefficients"]["site=west"]
    return frame, lambda x, is_west: result["intercept"] + a * x + west * is_west


def test_columns_are_matched_by_name(fitted, predict, tmp_path):
    frame, formula = fitted
    expected = formula(frame.a, frame.site == "west")
    shouting = frame.assign(site=frame.site.str.upper()).rename(columns=str.upper)
    for new, options in ((frame.iloc[:, ::-1], {}), (shouting, {"sep": ";", "decimal": ","})):
        guesses, err = predict(new, **options)
        np.testing.assert_allclose(guesses.prediction, expected)
        assert not err
    np.testing.assert_allclose(sw.load(tmp_path / "model.npz").predict(frame), expected)


def test_only_selected_columns_are_needed(fitted, predict):
    assert "lacks 'b', which the model does not use" in predict(fitted[0].drop(columns="b"))[1]
    assert "needs 'site'" in predict(fitted[0].drop(columns="site"), status=2)[1]
    assert "'lost' on line 2" in predict(fitted[0][:1].assign(a="lost"), status=2)[1]


def test_gaps_and_unseen_categories_get_a_note(fitted, predict):
    frame, formula = fitted
    guesses, err = predict(frame[:2].assign(a=[np.nan, 1], site=["west", "moon"]))
    expected = formula(frame.a.median(), 1), formula(1, np.mean(frame.site == "west"))
    np.testing.assert_allclose(guesses.prediction, expected)
    assert "'a' is missing in 1 row" in err
    assert "unseen category 'moon' in 1 row" in err


def test_labels_cannot_be_formulas_and_rows_keep_their_names(run, file, predict, tmp_path):
    frame = pd.read_csv(file).replace({"yes": "=1+1", "no": "@SUM(A1)"})
    frame.insert(0, "who", [f"-P{i}" for i in range(150)])
    frame.to_csv(file, index=False)
    run("fit", file, "--target", "ill", "--out", tmp_path / "model.npz")
    guesses = predict(frame)[0]
    assert np.mean(guesses.prediction == "'" + frame.ill) > 0.85
    assert (guesses.who == "'" + frame.who).all()
    assert ((guesses["probability_=1+1"] > 0.5) == (guesses.prediction == "'=1+1")).all()


@pytest.mark.parametrize("named", [True, False])
def test_an_estimator_saved_in_python(file, predict, tmp_path, named):
    frame = pd.read_csv(file)
    X = frame[list("def")]
    given = X if named else X.to_numpy()
    model = sw.L1Classifier().fit(given, frame.kind)
    sw.save(model, tmp_path / "model.npz")
    guesses = predict(X)[0]
    np.testing.assert_array_equal(guesses.prediction, model.predict(given))
    np.testing.assert_allclose(guesses.iloc[:, 1:], model.predict_proba(given))
    if named:
        filled, note = predict(X.assign(d=np.nan))
        np.testing.assert_allclose(
            filled.iloc[:, 1:], model.predict_proba(X.assign(d=X.d.median()))
        )
        assert "'d' is missing in 150 rows" in note
    else:
        assert "no value to fill in" in predict(X.assign(d=np.nan), status=2)[1]


def test_an_estimator_that_encoded_a_frame(file, predict, tmp_path):
    frame = pd.read_csv(file).assign(tall=lambda frame: frame.b > 0)
    X = frame[["a", "site", "tall"]].assign(a=frame.a.mask(frame.index % 9 == 0))
    model = sw.L1Regressor(0.01).fit(X, frame["yield"] + frame.tall)
    sw.save(model, tmp_path / "model.npz")
    assert model.selected_ == list(X)
    np.testing.assert_allclose(predict(X)[0].prediction, model.predict(X))


def test_a_file_that_cannot_predict(file, predict, tmp_path):
    frame = pd.read_csv(file)
    sw.save(sw.l1_path(frame[["a"]], frame.b), tmp_path / "model.npz")
    assert "holds a Path" in predict(frame, status=2)[1]
    (tmp_path / "model.npz").write_text("a,b")
    assert "not a sparsewise model" in predict(frame, status=2)[1]


def test_true_and_false_may_come_back_as_numbers(run, file, predict, tmp_path):
    frame = pd.read_csv(file)[["a", "yield"]].assign(a=lambda frame: frame.a > 0)
    frame.to_csv(file, index=False)
    run("fit", file, "--target", "yield", "--out", tmp_path / "model.npz")
    expected, (guesses, err) = predict(frame)[0], predict(frame.astype({"a": int}))
    assert (guesses.prediction.nunique(), err) == (2, "")
    pd.testing.assert_frame_equal(guesses, expected)


def test_a_transposed_file_with_annotation(run, fitted, tmp_path):
    frame, formula = fitted
    turned = frame[:5].rename(index="S{}".format).T.assign(Description="a variable")
    turned.to_csv(tmp_path / "new.csv")
    command = "predict", tmp_path / "model.npz", tmp_path / "new.csv"
    assert "Give --transpose" in run(*command, status=2).err
    assert "its heading to --drop" in run(*command, "--transpose", status=2).err
    out = run(*command, "--transpose", "--drop", "description").out
    expected = formula(frame.a, frame.site == "west")[:5]
    np.testing.assert_allclose(pd.read_csv(io.StringIO(out)).prediction, expected)
