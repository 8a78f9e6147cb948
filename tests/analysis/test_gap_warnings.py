"""Numbers that stand for gaps, and gaps that come from a table's layout."""

import numpy as np
import pandas as pd
import pytest

import sparsewise as sw
from sparsewise.analysis.checks.gaps import gap_warnings
from tests.io.tables import read

ROWS = 300


def table(seed=0):
    rng = np.random.default_rng(seed)
    return rng, pd.DataFrame(rng.normal(size=(ROWS, 3)), columns=["a", "b", "y"])


def warned(frame, **options):
    return {caution.kind: caution.columns for caution in gap_warnings(read(frame, **options))}


@pytest.mark.parametrize("name", ["age", "y"])
@pytest.mark.parametrize(
    ("low", "high", "codes"),
    [
        (20, 80, [999]),
        (20, 80, [99] * 15),
        (20, 80, [-1] * 15),
        (1, 6, [8, 9] * 9),
        (0, 2, [9] * 15),
        (0, 30, [-9, 97, 98] * 5),
        (0, 30, [999] * 280),
        (-10, 35, [-999.9] * 2),
        (20_000, 90_000, [999_999] * 9),
        (20_000, 90_000, [-99] * 9),
        (1, 6, [-1] * 15),
        (20, 80, [555] * 5),
        (20, 80, [-32768] * 5),
        (20, 80, [-999.25] * 5),
    ],
)
def test_a_code_for_unknown(name, low, high, codes):
    rng, frame = table()
    frame[name] = rng.permutation(np.r_[codes, rng.integers(low, high, ROWS - len(codes))])
    assert warned(frame) == {"missing_code": [name]}
    assert not warned(frame, missing=list(set(codes)))


def test_ordinary_columns_have_no_code():
    rng, frame = table()
    makers = [
        lambda: rng.integers(18, 100, ROWS),
        lambda: rng.integers(-1, 2, ROWS),
        lambda: rng.choice([-1, 1], ROWS),
        lambda: rng.choice([1, 3, 9], ROWS),
        lambda: rng.choice([-2, -1, 1, 2], ROWS),
        lambda: rng.choice([0, 1, 2, 5, 100], ROWS),
        lambda: rng.integers(150, 180, ROWS) * (rng.random(ROWS) < 0.9),
        lambda: rng.poisson(rng.uniform(0.5, 4), ROWS),
        lambda: rng.negative_binomial(0.3, 0.3, ROWS),
        lambda: np.minimum(rng.normal(70, 12, ROWS).round(), 99),
        lambda: rng.normal(8, 4, ROWS).round(),
        lambda: rng.choice([199, 499, 799, 999], ROWS),
        lambda: np.where(rng.random(ROWS) < 0.1, rng.random(ROWS) / 5, rng.random(ROWS) < 0.15),
    ]
    columns = {f"c{k}_{i}": make() for k, make in enumerate(makers) for i in range(40)}
    assert not warned(pd.concat([frame, pd.DataFrame(columns)], axis=1))


def test_the_cure_spares_true_values_in_other_columns():
    rng, frame = table()
    frame["age"] = np.where(rng.random(ROWS) < 0.05, 99, rng.integers(20, 70, ROWS))
    (warning,) = sw.analyze(frame, "y", holdout=False).to_dict()["warnings"]
    assert (warning["kind"], warning["columns"]) == ("missing_code", ["age"])
    assert warning["message"].endswith("give missing=99.")
    (caution,) = gap_warnings(read(frame.assign(pulse=np.arange(ROWS) % 60 + 50)))
    assert "remove true values from 'pulse'" in caution.message


def test_values_that_stand_on_other_rows():
    rng, frame = table()
    frame["record_id"], first = np.arange(ROWS) // 3, np.arange(ROWS) % 3 == 0
    expected = {"structural_gaps": ["a", "sex"]}
    once = frame.assign(a=frame.a.where(first), sex=np.where(first, rng.choice([*"fm"], ROWS), ""))
    assert warned(once.assign(y=frame.y.mask(first))) == expected
    assert warned(once.sample(frac=1, random_state=0)) == expected
    assert warned(once.drop(columns="record_id")) == expected
    farms = pd.Series([*"pqrst"], [0, 90, 91, 200, 250])
    assert warned(frame.assign(farm=farms)) == {"structural_gaps": ["farm"]}
    for share in (0.05, 0.4, 0.7):
        assert not warned(frame.assign(a=frame.a.mask(rng.random(ROWS) < share)))
    assert not warned(
        frame.assign(y=frame.y.mask(first), why=np.where(first, "lost", ""), c=np.nan)
    )
