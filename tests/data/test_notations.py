import numpy as np
import pandas as pd
import pytest

from sparsewise.data.notations import plain_numbers
from sparsewise.tables.preparation import read_table
from sparsewise.tables.reading.cells import Reading
from sparsewise.tables.table import Roles


@pytest.mark.parametrize(
    ("write", "unit"),
    [
        (lambda k: f"{k // 8} {k % 8}/8".removesuffix(" 0/8").removeprefix("0 "), 1 / 8),
        (lambda k: f"PT{k // 60}M{k % 60}S", 1),
    ],
)
def test_mixed_fractions_and_iso_durations_are_numbers(tmp_path, write, unit):
    amounts, file = np.random.default_rng(0).permutation(200) + 1, tmp_path / "table.csv"
    pd.DataFrame({"size": map(write, amounts), "y": np.arange(200) % 7}).to_csv(file, index=False)
    assert read_table(file, Roles(["y"]), Reading()).X["size"].tolist() == list(unit * amounts)


def test_codes_that_only_look_like_them_are_left():
    assert plain_numbers(["PT12M", "PT13M", "PT14M"]) is None
    assert plain_numbers(["0/1", "1/1", "1/2"]) is None
