"""The rows of a folder that its first pass keeps for the checks."""

import numpy as np
import pandas as pd
import pytest

from sparsewise.distributed.folders import parquet_folder
from sparsewise.distributed.folders.parquet_folder import Folder
from sparsewise.distributed.folders.partitioned import PartitionedTable


def write(frame, folder, cuts):
    for k, (start, stop) in enumerate(zip([0, *cuts], [*cuts, len(frame)], strict=True)):
        frame.iloc[start:stop].to_parquet(folder / f"part{k}.parquet", index=False)
    return Folder(folder)


def test_a_small_table_is_kept_whole_from_one_read(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "x": np.where(rng.random(300) < 0.1, np.nan, rng.normal(size=300)),
            "same": 1.0,
            "town": rng.choice(["Oslo", "oslo", "Bergen", None], 300, p=[0.5, 0.1, 0.3, 0.1]),
            "y": rng.choice(["yes", "YES", "no", None], 300, p=[0.4, 0.1, 0.4, 0.1]),
            "w": rng.random(300),
            "family": rng.choice(list("abcdef"), 300),
        }
    )
    frame.loc[100:119, "y"] = None
    reads, read = [], parquet_folder._as_table
    monkeypatch.setattr(parquet_folder, "_as_table", lambda *a: reads.append(1) or read(*a))
    folder = write(frame, tmp_path, [100, 120, 200, 250])
    sample = PartitionedTable(folder, "y", weights="w", group="family").sample

    expected = frame.dropna(subset="y").drop(columns="same").reset_index(drop=True)
    expected["town"] = expected["town"].replace("oslo", "Oslo").fillna("")
    expected["y"] = expected["y"].str.lower()
    expected = expected.astype(dict.fromkeys(["town", "y", "family"], "category"))
    pd.testing.assert_frame_equal(sample, expected)
    assert len(reads) == 5


@pytest.mark.parametrize(
    ("n_rows", "n_columns", "cuts", "most"),
    [
        (190_000, 3, [10, 500, 19_000, 95_000, 189_993], 20_000),
        (90_000, 3, [], 20_000),
        (11_000, 500, [4_000], 1_000),
    ],
)
def test_a_large_table_gives_evenly_spaced_rows_and_the_extremes(
    tmp_path, n_rows, n_columns, cuts, most
):
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(rng.normal(size=(n_rows, n_columns))).add_prefix("x")
    frame.loc[::50, "x0"] = np.nan
    sample = PartitionedTable(write(frame, tmp_path, cuts), "x0").sample

    known = frame.dropna().reset_index(drop=True)
    pd.testing.assert_frame_equal(sample[known.columns], known.loc[sample.index])
    assert len(sample) == pytest.approx(len(known) / np.ceil(n_rows / most), abs=15)
    steps = np.diff([-1, *sample.index, len(known)])
    assert steps.min() >= 1
    assert steps.max() <= 2 * np.ceil(len(known) / most)
    order = known["x0"].argsort().to_numpy()
    assert {*order[:5], *order[-5:]} <= set(sample.index)
