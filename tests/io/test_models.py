import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

import sparsewise as sw
from sparsewise import outcomes
from sparsewise.terms import encoding
from tests.io.model_cases import CASES, SAVED_IN_VERSION_3, THREE, X, Y, behaviour

VERSION_1 = Path(__file__).parent / "version1"
VERSION_2, VERSION_3 = VERSION_1.with_name("version2"), VERSION_1.with_name("version3")
EXPECTED, EXPECTED_2, EXPECTED_3 = (
    json.loads((folder / "expected.json").read_text("utf-8"))
    for folder in (VERSION_1, VERSION_2, VERSION_3)
)


@pytest.fixture
def file(tmp_path):
    sw.save(CASES["regressor"](), tmp_path / "model")
    return tmp_path / "model"


@pytest.mark.parametrize("case", CASES)
def test_a_loaded_model_is_identical(tmp_path, case):
    model = CASES[case]()
    sw.save(model, str(tmp_path / "model.npz"), keep_rows=True)
    loaded = sw.load(tmp_path / "model.npz")
    assert (type(loaded), repr(loaded)) == (type(model), repr(model))
    np.testing.assert_equal(behaviour(loaded), behaviour(model))  # NaN is equal to NaN
    with np.load(tmp_path / "model.npz", allow_pickle=False) as archive:
        assert json.loads(dict(archive)["model.json"])["version"] == 3


def test_every_public_estimator_has_a_case():
    estimators = {name for name in sw.__all__ if hasattr(getattr(sw, name), "fit")}
    models = [sw.load(VERSION_2 / f"{case}.npz") for case in EXPECTED_2]
    models += [sw.load(VERSION_3 / f"{case}.npz") for case in EXPECTED_3]
    assert estimators <= {type(model).__name__ for model in models}


def assert_includes(found, expected):
    if isinstance(expected, dict):
        for name in expected:
            assert_includes(found[name], expected[name])
    elif isinstance(expected, list) and expected and isinstance(expected[0], dict):
        for pair in zip(found, expected, strict=True):
            assert_includes(*pair)
    elif np.asarray(expected).dtype.kind == "f":
        np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-6)
    elif isinstance(expected, str) and expected.endswith("\n"):
        # A table. What is computed on opening differs between processors in its last digit.
        tables = (pd.read_csv(io.StringIO(text)) for text in (found, expected))
        pd.testing.assert_frame_equal(*tables, rtol=1e-12, atol=0)
    else:
        assert found == expected


@pytest.mark.parametrize("case", EXPECTED)
def test_version_1_opens_whole(case):
    assert_includes(behaviour(sw.load(VERSION_1 / f"{case}.npz")), EXPECTED[case])


@pytest.mark.parametrize("case", EXPECTED)
def test_version_1_can_be_saved_again(case, file):
    sw.save(sw.load(VERSION_1 / f"{case}.npz"), file, keep_rows=True)
    assert_includes(behaviour(sw.load(file)), EXPECTED[case])


@pytest.mark.parametrize("case", EXPECTED_2)
def test_version_2_opens_whole(case):
    assert_includes(behaviour(sw.load(VERSION_2 / f"{case}.npz")), EXPECTED_2[case])


@pytest.mark.parametrize("case", SAVED_IN_VERSION_3)
def test_version_3_opens_whole(case):
    assert_includes(behaviour(sw.load(VERSION_3 / f"{case}.npz")), EXPECTED_3[case])


def test_every_kind_of_outcome_and_term_has_a_file():
    models = [sw.load(file) for file in VERSION_3.glob("table_*.npz")]
    parts = [part for model in models for part in (model.outcome, *model.encoding.terms)]
    assert set(map(type, parts)) == {*outcomes.KINDS, *encoding.KINDS}


@pytest.mark.parametrize("case", EXPECTED)
def test_a_new_fit_has_every_attribute_of_version_1(case):
    def names(record):
        inner = [name for key in ("cv_results_", "path_") for name in record.get(key) or ()]
        return {*record, *inner}

    assert names(EXPECTED[case]) <= names(behaviour(CASES[case]()))


def test_a_loaded_estimator_fits_again(file):
    loaded = sw.load(file)
    np.testing.assert_array_equal(clone(loaded).fit(X, Y).coef_, loaded.coef_)


@pytest.mark.parametrize("labels", [[-1, 0, 7], [0.0, 1.0, 2.0], ["é", "=", ""]])
@pytest.mark.parametrize("kind", [sw.L1Classifier, sw.NonoverlapClassifier])
def test_labels_keep_their_type(file, kind, labels):
    model = kind().fit(X, THREE.map(dict(zip("abc", labels, strict=True))))
    sw.save(model, file)
    assert repr(sw.load(file).predict(X)) == repr(model.predict(X))


def test_no_damage_goes_unnoticed(file):
    content, expected, refused = file.read_bytes(), behaviour(sw.load(file)), 0
    for place in range(0, len(content), 3):
        flipped = content[:place] + bytes([content[place] ^ 0x21]) + content[place + 1 :]
        for damaged in (flipped, content[:place]):
            file.write_bytes(damaged)
            try:
                assert behaviour(sw.load(file)) == expected  # zip has bytes that mean nothing
            except ValueError as error:
                refused += "damaged" in str(error)
    assert refused > len(content) / 2


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b'"version": 3', b'"version": 4', "newer version.*Upgrade"),
        (b'"PiecewiseQuadratic"', b'"os.system"', "damaged"),
    ],
)
def test_a_file_that_this_version_did_not_write(file, old, new, message):
    with zipfile.ZipFile(file) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content.replace(old, new))
    with pytest.raises(ValueError, match=message):
        sw.load(file)


def test_a_failed_save_leaves_the_old_file(file, monkeypatch):
    def fill_the_disk(*_, **__):
        raise OSError(28, "No space left on device")

    before = file.read_bytes()
    monkeypatch.setattr(np, "save", fill_the_disk)
    with pytest.raises(OSError, match="No space left"):
        sw.save(CASES["path"](), file)
    assert (list(file.parent.iterdir()), file.read_bytes()) == ([file], before)


def test_what_cannot_be_saved(file):
    with pytest.raises(ValueError, match="not fitted"):
        sw.save(sw.L1Regressor(), file)
    with pytest.raises(ValueError, match="save the sparsewise step"):
        sw.save(make_pipeline(sw.L1Regressor()).fit(X, Y), file)
    model = sw.L1RegressorCV(scoring=lambda model, X, y: model.score(X, y), cv=2).fit(X, Y)
    with pytest.warns(UserWarning, match="scoring holds a function"):
        sw.save(model, file)
    np.testing.assert_array_equal(sw.load(file).predict(X), model.predict(X))
