"""Folders as lakehouses and other writers leave them."""

import os
import shutil

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import sparsewise as sw
from sparsewise.distributed.folders.parquet_folder import Folder
from sparsewise.distributed.folders.partitioned import PartitionedTable

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame({"x": RNG.normal(size=120), "dose": RNG.choice([0.5, 2.0], 120)})
TABLE["store"] = RNG.choice(["001", "002", "a/b %"], 120)
TABLE["y"] = TABLE.x + TABLE.dose + 3 * (TABLE.store == "002") + RNG.normal(size=120) / 10


@pytest.fixture(autouse=True)
def _in_this_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def assert_holds(folder, expected):
    files = Folder(folder)
    found = files.frame(list(expected), {"store"}, "y").compute()
    assert files.n_rows == len(expected)
    rows = (
        each.astype({"store": str}).sort_values("x").values.tolist() for each in (found, expected)
    )
    assert next(rows) == next(rows)


def test_a_delta_table_has_only_its_live_rows(tmp_path, monkeypatch):
    delta, folder = pytest.importorskip("deltalake"), tmp_path / "table"
    keys = {"partition_by": ["store", "dose"]}
    delta.write_deltalake(folder, TABLE.assign(y=0.0), **keys)
    delta.write_deltalake(folder, TABLE[:60].reset_index(drop=True), mode="overwrite", **keys)
    delta.write_deltalake(folder, TABLE[60:].reset_index(drop=True), mode="append", **keys)
    delta.DeltaTable(folder).optimize.compact()
    delta.DeltaTable(folder).delete("x > 1")
    assert_holds(folder, live := TABLE[TABLE.x <= 1])
    assert_holds(folder / "store=002", live[live.store == "002"])
    with pytest.raises(ValueError, match=r"holds the Delta Lake table .*table\. Give that"):
        Folder(tmp_path)
    marked = {"delta.enableDeletionVectors": "true"}
    delta.write_deltalake(tmp_path / "marked", TABLE, configuration=marked)
    with pytest.raises(ValueError, match=r"deletionVectors.*Write a copy"):
        Folder(tmp_path / "marked")
    monkeypatch.setattr("sparsewise.distributed.folders.listing.find_spec", lambda name: None)
    with pytest.raises(ValueError, match=r"its extra: '\.\[delta\]'"):
        Folder(folder)


@pytest.mark.parametrize("given", ["", "data", "data/store=001"])
def test_an_iceberg_table_is_refused(tmp_path, given):
    TABLE.to_parquet(tmp_path / "data", partition_cols=["store"])
    (tmp_path / "metadata").mkdir()
    (tmp_path / "metadata" / "00001-a.metadata.json").write_text("{}")
    with pytest.raises(ValueError, match="is an Iceberg table"):
        Folder(tmp_path / given)


def test_parts_that_metadata_does_not_list_are_left_out(tmp_path):
    dd.from_pandas(TABLE, 3).to_parquet(tmp_path)
    dd.from_pandas(TABLE, 2).to_parquet(tmp_path, write_metadata_file=True)
    assert_holds(tmp_path, TABLE)
    assert "does not list: 'part.2.parquet'" in PartitionedTable(Folder(tmp_path), "y").notes[0]
    later = (tmp_path / "_metadata").stat().st_mtime + 60
    os.utime(tmp_path / "part.2.parquet", (later, later))  # as if it had been appended
    with pytest.raises(ValueError, match=r"does not describe part\.2\.parquet"):
        Folder(tmp_path)
    dd.from_pandas(TABLE, 4).to_parquet(tmp_path)
    with pytest.raises(ValueError, match=r"does not describe part\.0\.parquet"):
        Folder(tmp_path)


@pytest.mark.parametrize("writer", ["pandas", "polars"])
def test_keys_mean_the_same_in_every_folder(tmp_path, writer):
    if writer == "pandas":
        TABLE.to_parquet(tmp_path / "all", partition_cols=["store", "dose"])
    else:
        frame = pytest.importorskip("polars").from_pandas(TABLE)
        frame.write_parquet(tmp_path / "all", partition_by=["store", "dose"])
    assert_holds(tmp_path / "all", TABLE)
    found = sw.analyze(tmp_path / "all", "y", folds=2)
    assert found.model.encoding.columns["dose"] is None
    sizes = PartitionedTable(Folder(tmp_path / "all"), "y", weights="dose").level_sizes
    assert {term.level: size for term, size in sizes.items()} == dict(TABLE.store.value_counts())
    shutil.copytree(tmp_path / "all" / "store=002", tmp_path / "new" / "store=002")
    expected = np.sort(found.model.predict(TABLE[TABLE.store == "002"]))
    assert expected == pytest.approx(np.sort(TABLE.y[TABLE.store == "002"]), abs=0.5)
    for folder in ("new", "new/store=002"):
        assert np.sort(found.predict(tmp_path / folder).prediction) == pytest.approx(expected)


def test_many_codes_are_labels_and_many_prices_are_not(tmp_path):
    months = [f"{k % 12 + 1:02}" for k in TABLE.index]
    table = TABLE.assign(month=months, price=[f"${k % 40}" for k in TABLE.index])
    table.to_parquet(tmp_path, partition_cols=["month"])
    assert (
        list(PartitionedTable(Folder(tmp_path), "y", drop=["price"]).columns["month"])
        == months[:12]
    )
    with pytest.raises(ValueError, match="'price' holds numbers stored as text"):
        PartitionedTable(Folder(tmp_path), "y")


def test_a_key_may_be_missing(tmp_path):
    table = TABLE.assign(dose=TABLE.dose.mask(TABLE.index < 7))
    table.to_parquet(tmp_path, partition_cols=["dose"])
    assert PartitionedTable(Folder(tmp_path), "y").missing == {"dose": 7}


def test_files_may_differ_in_a_column_that_is_not_used(tmp_path):
    long_ids = pd.array([None, *range(10**18 + 1, 10**18 + 60)], "Int64")
    first = TABLE[:60].assign(code=1, seen=pd.Timestamp(0), row_id=long_ids)
    first.to_parquet(tmp_path / "0.parquet")
    texts = [f"r{k}" for k in range(60)]
    TABLE[60:].assign(code="a", seen="today", row_id=texts).to_parquet(tmp_path / "1.parquet")
    with pytest.raises(ValueError, match=r"'code' is int64 in 0\.parquet and .*string in 1.*drop="):
        sw.analyze(tmp_path, "y")
    found = sw.analyze(tmp_path, "y", drop="code", folds=2)
    predicted = found.predict(tmp_path)
    assert predicted.prediction.tolist() == pytest.approx(found.model.predict(TABLE).tolist())
    assert predicted.row_id[[1, 60]].tolist() == ["1000000000000000001", "r0"]
