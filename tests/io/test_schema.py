"""A file with one field edited is refused, or else gives a model that works."""

import copy
import io
import json
import pickle
import random
import warnings
import zipfile
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import sparsewise as sw
from sparsewise.models.schema import KEYS, MODELS
from sparsewise.models.settings import SETTINGS
from tests.io.model_cases import CASES, X, Y, behaviour

FILES = sorted(Path(__file__).parent.glob("version*/*.npz"))
REMOVED = object()
SECTIONS = {"arguments", "attributes", "fields", "settings"}


def members_of(file):
    with zipfile.ZipFile(file) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def fields_in(record):
    """Each field at any depth, as its dict and its key."""
    if isinstance(record, dict):
        for section in sorted(SECTIONS & set(record)):
            yield from ((record[section], key) for key in list(record[section]))
    if isinstance(record, dict | list):
        for item in list(record.values() if isinstance(record, dict) else record):
            yield from fields_in(item)


def edits(members, seed, count=24):
    """The files have most of their fields in common, so each tries a share of the edits."""
    description = json.loads(members["model.json"])
    fields = product(fields_in(description), (REMOVED, None, "text", 10**4, [1]))
    changes = (lambda a: a[..., :-1], lambda a: a[None], lambda a: a.astype(str))
    every = [*fields, *product(sorted(set(members) - {"model.json"}), changes)]
    for place, value in random.Random(seed).sample(every, min(len(every), count)):
        if isinstance(place, str):
            np.save(stream := io.BytesIO(), value(np.load(io.BytesIO(members[place]))))
            yield place, {place: stream.getvalue()}
            continue
        section, key = place
        before = section[key]
        section.pop(key) if value is REMOVED else section.update({key: value})
        yield f"{key}={value}", {"model.json": json.dumps(description)}
        section[key] = before


@pytest.mark.parametrize("source", FILES, ids=lambda file: f"{file.parent.name}-{file.stem}")
def test_no_edited_file_loads_and_then_fails(source, tmp_path):
    members, file, refused, failed = members_of(source), tmp_path / "edited.npz", 0, []
    for edit, changes in edits(members, source.name):
        with zipfile.ZipFile(file, "w") as archive:
            for name, content in (members | changes).items():
                archive.writestr(name, content)
        try:
            model = sw.load(file)
        except ValueError as error:
            refused += "damaged" in str(error)
            continue
        try:
            # Without names a model warns of a frame's, and in other units it may not converge.
            with warnings.catch_warnings(action="ignore"):
                behaviour(model)
        except Exception as error:
            failed.append((edit, error))
    assert failed == []
    assert refused > 6


@pytest.mark.parametrize("case", CASES)
def test_every_attribute_and_setting_is_declared(case):
    model = CASES[case]()
    declared = {attribute for attribute, _ in MODELS[KEYS[type(model)]].fields.values()}
    settings = set(model.get_params(deep=False)) if hasattr(model, "fit") else set()
    unsaved = {"_refits"}  # only `analyze` reads it, straight after the fit
    assert set(vars(model)) - settings - unsaved <= declared
    assert settings <= set(SETTINGS)


def test_a_model_that_was_tampered_with_is_not_written(tmp_path):
    model = sw.NonoverlapRegressor().fit(X, Y)
    del model._flat
    with pytest.raises(ValueError, match="y_was_vector"):
        sw.save(model, tmp_path / "model.npz")
    assert not list(tmp_path.iterdir())


def test_attributes_of_your_own_and_the_output_setting_are_kept(tmp_path):
    model = sw.NonoverlapDictionary(2).set_output(transform="pandas").fit(X)
    model.cohort = {"year": 2026}
    sw.save(model, tmp_path / "model.npz")
    loaded = sw.load(tmp_path / "model.npz")
    assert loaded.cohort == {"year": 2026}
    pd.testing.assert_frame_equal(loaded.transform(X), model.transform(X))


def patients(n=3000, p=12):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(n, p))
    return rows, rows[:, :3] @ [1.5, -1.0, 0.5] + rng.logistic(size=n) > 0


@pytest.mark.parametrize(
    "fit",
    [
        lambda X, y: sw.l1_path(X, y, "logistic"),
        lambda X, y: sw.l1_path(sparse.csr_array(X), y, "exponential"),
        lambda X, y: sw.L1ClassifierCV(cv=2).fit(pd.DataFrame(X), y),
        lambda X, y: sw.StabilitySelector(sw.L1ClassifierCV(cv=2), n_subsamples=2).fit(X, y),
        lambda X, y: sw.analyze(pd.DataFrame(X).assign(y=y), "y"),
    ],
)
def test_no_training_row_is_saved_or_pickled(fit, tmp_path):
    rows, ill = patients(3000)
    model, file = fit(rows, ill), tmp_path / "model.npz"
    sw.save(getattr(model, "model", model), file)
    for content in (b"".join(members_of(file).values()), pickle.dumps(model)):
        assert len(content) < rows.nbytes / 4
        assert not any(value.tobytes() in content for value in rows[::10, 0])


def test_keep_rows_and_copies_stay_exact(tmp_path):
    path = sw.l1_path(*patients(300), "logistic")
    sw.save(path, tmp_path / "path.npz", keep_rows=True)
    alpha = path.alphas[10:12].mean()
    for other in (sw.load(tmp_path / "path.npz"), copy.deepcopy(path), copy.copy(path)):
        np.testing.assert_array_equal(other.at(alpha)[0], path.at(alpha)[0])


def test_later_edits_of_the_rows_do_not_reach_a_path():
    rows, ill = patients(300)
    paths = sw.l1_path(rows, ill, "logistic"), sw.L1ClassifierCV(cv=2).fit(rows, ill).path_
    expected = sw.L1Classifier(0.05).fit(rows, ill).coef_[0]
    rows[:] = 0
    for path in paths:
        np.testing.assert_allclose(path.at(0.05)[0], expected, atol=1e-5)


@pytest.mark.parametrize("shape", [(300, 12), (60, 200)])
def test_a_path_without_its_rows_is_within_the_stated_error(shape, tmp_path):
    rows, ill = patients(*shape)
    path = sw.l1_path(rows, ill, "logistic")
    sw.save(path, tmp_path / "path.npz")
    loaded = sw.load(tmp_path / "path.npz")

    def objective(alpha, coef, intercept):
        margins = np.where(ill, 1, -1) * (rows @ coef + intercept)
        return np.logaddexp(0, -margins).mean() + alpha * np.abs(coef).sum()

    bounds, excesses = -np.diff(path.alphas) * np.diff(path.l1_norms) / 4, []
    for alpha in (path.alphas[1:] + path.alphas[:-1]) / 2:
        exact, interpolated = path.at(alpha), loaded.at(alpha)
        excesses.append(objective(alpha, *interpolated) - objective(alpha, *exact))
        assert np.abs(interpolated[0] - exact[0]).max() < 0.01 * np.abs(path.coefs.data).max()
    assert (np.array(excesses) <= bounds + 1e-12).all()
    assert max(excesses) > 1e-9
    np.testing.assert_array_equal(loaded.at(path.alphas[7])[0], path.at(path.alphas[7])[0])
    assert np.abs(loaded.at_norm(1.0)[0]).sum() == pytest.approx(1.0, rel=1e-3)


def test_keep_rows_says_when_there_are_none(tmp_path):
    path = pickle.loads(pickle.dumps(sw.l1_path(*patients(100), "logistic")))
    with pytest.warns(UserWarning, match="no rows to keep"):
        sw.save(path, tmp_path / "path.npz", keep_rows=True)


@pytest.mark.parametrize("name", ["classifier_cv", "regressor_cv"])
def test_a_version_1_file_opens_without_its_path_or_with_unused_folds(name, tmp_path):
    source = Path(__file__).parent / "version1" / f"{name}.npz"
    members = members_of(source)
    description = json.loads(members["model.json"])
    del description["model"]["attributes"]["path_"]
    description["model"]["arguments"] |= {"rule": "ebic", "cv": "none"}
    with zipfile.ZipFile(file := tmp_path / "slim.npz", "w") as archive:
        for member, content in (members | {"model.json": json.dumps(description)}).items():
            archive.writestr(member, content)
    slim = sw.load(file)
    assert slim.path_ is None
    np.testing.assert_array_equal(slim.predict(X), sw.load(source).predict(X))
