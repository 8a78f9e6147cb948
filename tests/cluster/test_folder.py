"""The command's fit to a folder of Parquet files, against pandas and scikit-learn."""

from decimal import Decimal
from types import SimpleNamespace

import dask
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Lasso
from sklearn.metrics import log_loss
from sklearn.model_selection import GroupKFold, KFold

import sparsewise as sw
from sparsewise.analysis.folder_fit import fit_by_passes, tune
from sparsewise.distributed.folders import parquet_folder
from sparsewise.distributed.folders.parquet_folder import Folder
from sparsewise.distributed.folders.partitioned import PartitionedTable
from sparsewise.options import Options
from sparsewise.selection.splitters import seeded_splitter


@pytest.fixture(autouse=True)
def _in_this_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.fixture
def frame(table):
    X, y, weights, groups = table
    rng = np.random.default_rng(1)
    site = rng.choice(["north", "South", "west", None], 403)
    frame = X[["a", "b", "c"]].assign(site=site, smoker=X.d > 3, w=weights, family=groups)
    frame["y"] = (y + 2 * (site == "west")) * np.where(np.arange(403) % 50, 1, np.nan)
    frame["a"] = frame.a.mask(rng.random(403) < 0.3) + 1e6
    frame["b"] = frame.b.mask(np.arange(403) < 150)  # all of the first file
    return frame


def write(frame, folder, files=3):
    for k, rows in enumerate(np.array_split(np.arange(len(frame)), files)):
        frame.iloc[rows].to_parquet(folder / f"part{k}.parquet", row_group_size=50)
    return Folder(folder)


def tuned(table, count, seed, grouped=False, kept=()):
    folds = table.folds(seeded_splitter(count, grouped, False, seed))
    choice = tune(folds, np.array([v.column in kept for v in table.variables]), Options(rule="1se"))
    whole = folds.whole
    return SimpleNamespace(
        choice=choice,
        fills=whole.mean[:-1],
        scales=whole.deviation[:-1],
        target_scale=whole.deviation[-1],
    )


def encoded(frame):
    site = {level: frame.site.fillna("") == level for level in ("", "north", "South", "west")}
    return frame[["a", "b", "c"]].assign(**site, smoker=frame.smoker).to_numpy(float)


def lasso(X, y, weights, alpha):
    """The fills, the deviations, and a function that predicts."""
    fills = np.ma.average(np.ma.masked_invalid(X), axis=0, weights=weights).filled(0)

    def centred(X):
        return np.where(np.isnan(X), 0, X - fills)

    scales = np.sqrt(np.average(centred(X) ** 2, axis=0, weights=weights))
    divisors = np.where(scales > 1e-9, scales, np.inf)
    model = Lasso(alpha, tol=1e-13, max_iter=10**5).fit(centred(X) / divisors, y, weights)
    return fills, scales, lambda X: model.predict(centred(X) / divisors)


def assert_folds_match(fit, X, y, weights, folds):
    results = fit.choice.results
    for index in (fit.choice.index, 60):
        for k, (train, test) in enumerate(folds):
            predict = lasso(X[train], y[train], weights[train], results["alpha"][index])[2]
            loss = np.average((y[test] - predict(X[test])) ** 2, weights=weights[test]) / 2
            assert -results[f"split{k}_test_score"][index] == pytest.approx(loss, rel=1e-7)


@pytest.mark.parametrize("grouped", [False, True])
def test_each_fold_fills_gaps_from_its_training_rows(frame, tmp_path, monkeypatch, grouped):
    reads, read = [], parquet_folder._read
    monkeypatch.setattr(parquet_folder, "_read", lambda *given: reads.append(1) or read(*given))
    monkeypatch.setattr(parquet_folder, "CELLS_IN_A_PARTITION", 700)
    role = {"group": "family"} if grouped else {"drop": ["family"]}
    table = PartitionedTable(write(frame, tmp_path), "y", weights="w", **role)
    fit, frame = tuned(table, 4, 5, grouped), frame.dropna(subset="y")
    assert len(reads) == 2 * 6
    assert (table.n_rows, table.n_dropped) == (394, 9)
    assert table.missing == {"a": frame.a.isna().sum(), "b": 147}
    levels = ["site=(missing)", "site=north", "site=South", "site=west", "smoker=True"]
    assert list(map(str, table.variables)) == ["a", "b", "c", *levels]

    X, y, weights = encoded(frame), frame.y.to_numpy(), frame.w.to_numpy()
    fills, scales, predict = lasso(X, y, weights, fit.choice.result("alpha"))
    np.testing.assert_allclose([fit.fills, fit.scales], [fills, scales], rtol=1e-9)
    assert fit.target_scale**2 == pytest.approx(np.cov(y, aweights=weights, bias=True))
    filled = np.where(np.isnan(X), fit.fills, X)
    np.testing.assert_allclose(
        filled @ fit.choice.coef[0] + fit.choice.intercept, predict(X), atol=1e-7
    )
    if grouped:
        folds = GroupKFold(4, shuffle=True, random_state=5).split(
            X, groups=frame.family.astype(str)
        )
    else:
        folds = KFold(4, shuffle=True, random_state=5).split(X)
    assert_folds_match(fit, X, y, weights, list(folds))


def test_so_does_each_fold_of_a_loss_that_takes_passes(frame, tmp_path, monkeypatch):
    monkeypatch.setattr("sparsewise.path.tasks.GRID_POINTS", 8)
    monkeypatch.setattr("sparsewise.analysis.folder_fit.MOST_SHUFFLED_ROWS", 0)
    frame = frame.drop(columns=["w", "family"]).dropna(subset="y").assign(y=lambda f: f.y > 1)
    table, splitter = PartitionedTable(write(frame, tmp_path, 2), "y"), KFold(2)
    table.find_classes()
    fit = fit_by_passes(table, splitter, np.zeros(8, bool), Options(rule="1se"), "logistic")
    assert fit.test.p_value == 0.001
    X, y, alpha = encoded(frame), frame.y.to_numpy(), fit.choice.results["alpha"][3]
    for k, (train, test) in enumerate(splitter.split(X)):
        filled = np.where(np.isnan(X), np.nanmean(X[train], axis=0), X)
        model = sw.L1Classifier(alpha, standardize=True).fit(filled[train], y[train])
        loss = log_loss(y[test], model.predict_proba(filled[test]))
        assert -fit.choice.results[f"split{k}_test_score"][3] == pytest.approx(loss, abs=1e-6)


def test_a_column_that_a_fold_sees_as_constant_or_empty_stays_out_of_it(frame, tmp_path):
    frame = frame.dropna(subset="y").reset_index(drop=True)
    folds = list(KFold(3, shuffle=True, random_state=0).split(frame))
    held_out = frame.index.isin(folds[0][1])
    frame["b"] = frame.y.where(held_out, np.where(frame.index % 3, 7.1, np.nan))
    frame["c"] = frame.c.where(held_out)
    table = PartitionedTable(write(frame, tmp_path), "y", drop=["w", "family"])
    ones = np.ones(len(frame))
    assert_folds_match(tuned(table, 3, 0), encoded(frame), frame.y.to_numpy(), ones, folds)


def test_columns_are_set_aside_kept_or_respelt(tmp_path):
    rng, count = np.random.default_rng(0), np.arange(2400)
    noise = {"line": count, "noise": rng.normal(size=2400), "y": rng.normal(size=2400)}
    frame = pd.DataFrame(noise).assign(
        patient_id=count * 7,
        site_id=count % 3,
        index=count,
        NO=rng.integers(140, size=2400),
        name=[f"person {k}" for k in count],
        town=[f"{'NS'[k % 2]} town {k % 1100}" for k in count],
        seen=pd.Timestamp("2020-01-01") + pd.to_timedelta(count, "D"),
        born=lambda frame: frame.seen.astype(str),
        same=1.5,
        nothing=None,
        tags=[[1]] * 2400,
        price=[Decimal(int(k % 5)) / 4 for k in count],
        sex=pd.Categorical(rng.choice(["male", "male", " Male ", "female"], 2400)),
    )
    table = PartitionedTable(write(frame, tmp_path), "y", keep=["noise"], categorical=["site_id"])
    assert table.set_aside == {
        "identifiers": ["line", "patient_id", "index"],
        "identifiers or free text": ["name"],
        "having more than 1,000 different values": ["town"],
        "dates": ["seen", "born"],
        "constant": ["same"],
        "empty": ["nothing"],
        "neither numbers nor text": ["tags"],
    }
    text = {"site_id": ["0", "1", "2"], "sex": ["female", "male"]}
    assert table.columns == {"noise": None, "NO": None, "price": None, **text}
    assert "letter case" in table.notes[0]
    assert np.flatnonzero(tuned(table, 5, 0, kept=["noise"]).choice.coef).tolist() == [0]


def test_files_may_differ_in_type_and_lie_in_named_folders(tmp_path):
    parts = {"north": [1, 2, 3], "south": [None] * 3, "west": [0.5, 1.5, 3.5]}
    for site, x in parts.items():
        (tmp_path / f"site={site}").mkdir()
        pd.DataFrame({"x": x, "y": [1, 2, 4]}).to_parquet(tmp_path / f"site={site}" / "0.parquet")
    (tmp_path / "_SUCCESS").touch()
    table = PartitionedTable(Folder(tmp_path), "y")
    assert table.columns == {"x": None, "site": list(parts)}
    np.testing.assert_allclose(tuned(table, 3, 0).fills, [11.5 / 6, 1 / 3, 1 / 3, 1 / 3])


@pytest.mark.parametrize(
    ("change", "roles", "message"),
    [
        ({"y": pd.Timestamp(0)}, {}, "'y' is dates"),
        ({"y": 3.0}, {}, "'y' is constant"),
        ({"y": np.nan}, {}, "'y' is empty"),
        ({"c": np.inf}, {}, "'c' holds infinity"),
        ({"c": ["high", *map(str, range(402))][::-1]}, {}, "'c' holds numbers stored as text"),
        ({"c": 1.0}, {"keep": ["c"]}, "--keep 'c' cannot be a variable"),
        ({}, {"weights": "a"}, "--weights 'a' is missing or negative"),
        ({"w": 0}, {"weights": "w"}, "--weights 'w' is 0 for every row"),
        ({}, {"group": "site"}, "--group 'site' is missing"),
    ],
)
def test_a_bad_table_is_explained(frame, tmp_path, change, roles, message):
    with pytest.raises(ValueError, match=message):
        PartitionedTable(write(frame.assign(**change), tmp_path), "y", **roles)


def test_one_missing_group_is_found_among_more_than_are_counted(tmp_path):
    count = np.arange(7000)
    frame = pd.DataFrame({"x": count % 9, "y": count % 13, "g": [*(count[1:] // 2), None]})
    with pytest.raises(ValueError, match="--group 'g' is missing"):
        PartitionedTable(write(frame, tmp_path), "y", group="g")


def test_a_file_that_is_gone_or_damaged_by_the_second_pass_is_named(frame, tmp_path):
    table, file = PartitionedTable(write(frame, tmp_path), "y"), tmp_path / "part1.parquet"
    file.write_bytes(file.read_bytes()[:100])
    with pytest.raises(ValueError, match=r"part1\.parquet cannot be read"):
        tuned(table, 3, 0)
    file.unlink()
    with pytest.raises(ValueError, match=r"part1\.parquet is not found. Every worker"):
        tuned(table, 3, 0)


def test_a_bad_folder_is_explained(frame, tmp_path):
    with pytest.raises(ValueError, match="no Parquet file"):
        Folder(tmp_path)
    write(frame, tmp_path)
    (tmp_path / "readme.txt").write_text("These are the files.")
    with pytest.raises(ValueError, match=r"only Parquet files.*readme\.txt"):
        Folder(tmp_path)
