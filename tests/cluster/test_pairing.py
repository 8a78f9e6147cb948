"""Each row of X meets its own y, whatever Dask has done to their order, or the fit is refused."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from dask.dataframe.dask_expr._shuffle import DiskShuffle

import sparsewise as sw

COLUMNS = ["x", "z"]
RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(RNG.normal(size=(90, 2)), columns=COLUMNS).assign(key=RNG.integers(9, size=90))
TABLE = TABLE.assign(y=2 * TABLE.x, w=RNG.exponential(size=90), id=RNG.permutation(90))
TRAIN = TABLE.sample(70, random_state=0)
REPEATS = TRAIN.set_index("key")
BY_Z = TABLE.sort_values("z")


@pytest.fixture(autouse=True)
def _writes_arrive_in_any_order(monkeypatch):
    """As they do from threads, but surely and with none: each shuffle takes its own order."""
    rng, write, barrier = np.random.default_rng(0), DiskShuffle._shuffle_group, dd.shuffle.barrier
    waiting = []

    def write_all(done):
        for k in rng.permutation(len(waiting)):
            write(*waiting[k])
        waiting.clear()
        return barrier(done)

    monkeypatch.setattr(DiskShuffle, "_shuffle_group", staticmethod(lambda *a: waiting.append(a)))
    monkeypatch.setattr("dask.dataframe.dask_expr._shuffle.barrier", write_all)
    with dask.config.set(scheduler="synchronous"):
        yield


def lazy(frame=TABLE, count=3, **options):
    return dd.from_pandas(frame, count, **options)


def in_files(frame=TABLE):
    """As from files: nothing is known of the index, which starts again in each partition."""
    return dd.from_map(lambda k: frame.iloc[30 * k : 30 * k + 30].reset_index(drop=True), range(3))


def merged(**options):
    keys = lazy(pd.DataFrame({"key": range(9), "u": 1.0}), 2)
    return in_files().merge(keys, on="key", **options)


def columns(frame):
    return frame[COLUMNS], frame.y


def sized(data):
    return data.to_dask_array(lengths=True)


def sliced(array):
    return array[:, :2], array[:, 2]


def standardized(X):
    return (X - X.mean()) / X.std() * X.std()


MOVES = {
    "groupby": lambda: in_files().groupby("id").mean(),
    "split_out": lambda: in_files().groupby("id").mean(split_out=3, shuffle_method="disk"),
    "groupby, reset": lambda: in_files().groupby("id").mean(split_out=3).reset_index(),
    "merge": lambda: merged(shuffle_method="disk"),
    "shuffle": lambda: lazy().shuffle("key"),
    "sort": lambda: in_files().sort_values("key"),
    "set_index": lambda: in_files().set_index("id"),
    "drop_duplicates": lambda: in_files().drop_duplicates(split_out=2),
    "from_pandas": lambda: lazy(BY_Z),
}
TOGETHER = {
    "columns": columns,
    "persisted whole": lambda frame: columns(frame.persist()),
    "slices of one array": lambda frame: sliced(frame[[*COLUMNS, "y"]].values),
}
APART = {
    "values": lambda X, y: (X.values, y.values),
    "to_dask_array": lambda X, y: (sized(X), sized(y)),
    "y as values": lambda X, y: (X, y.values),
    "persisted": lambda X, y: (X.persist(), y.persist()),
    "y persisted": lambda X, y: (X, y.persist()),
    "arrays persisted": lambda X, y: (sized(X).persist(), sized(y).persist()),
    "arrays changed and persisted": lambda X, y: (
        (X.values + 0).persist(),
        (y.values + 0).persist(),
    ),
    "y computed": lambda X, y: (X, y.compute()),
    "y in NumPy": lambda X, y: (X, y.compute().to_numpy()),
}


def assert_right(X, y):
    np.testing.assert_allclose(sw.L1Regressor(0.0).fit(X, y).coef_, [2, 0], atol=1e-10)


@pytest.mark.parametrize("move", MOVES)
def test_columns_of_one_frame_always_match(move):
    frame = MOVES[move]()
    for take in TOGETHER.values():
        assert_right(*take(frame))


@pytest.mark.parametrize("move", MOVES)
def test_what_was_computed_apart_is_right_or_refused(move):
    X, y = columns(MOVES[move]())
    wrong = []
    for name, take in APART.items():
        try:
            assert_right(*take(X, y))
        except (ValueError, AssertionError) as error:
            if "Take both" not in str(error):
                wrong.append((name, str(error)))
    assert not wrong


RIGHT = {
    "merged, changed": lambda: (standardized(merged()[COLUMNS].fillna(0)), merged().y + 0),
    "stored, y in NumPy": lambda: (in_files()[COLUMNS], TABLE.y.to_numpy()),
    "stored, y in pandas": lambda: (in_files()[COLUMNS], TABLE.y),
    "stored apart": lambda: (in_files(TABLE[COLUMNS]), lazy(TABLE.y, 2)),
    "stored, y a Dask array": lambda: (in_files()[COLUMNS], da.from_array(TABLE.y.to_numpy(), 40)),
    "stored, y in another order": lambda: (lazy(TRAIN.sort_index())[COLUMNS], TRAIN.y),
    "sorted within partitions": lambda: (
        lazy(TRAIN)[COLUMNS].map_partitions(pd.DataFrame.sort_values, "z"),
        lazy(TRAIN).y,
    ),
    "grouped apart": lambda: tuple(
        in_files().groupby("id")[part].mean() for part in (COLUMNS, "y")
    ),
    "grouped, computed": lambda: (MOVES["split_out"]()[COLUMNS], MOVES["groupby"]().y.compute()),
    "indexed, y in pandas": lambda: (MOVES["set_index"]()[COLUMNS], TABLE.set_index("id").y),
    "split": lambda: (lazy(TRAIN[COLUMNS]), TRAIN.y),
    "split, all rows": lambda: (lazy(BY_Z[COLUMNS]), BY_Z.y),
    "split, both lazy": lambda: (lazy(TRAIN[COLUMNS]), lazy(TRAIN.y, 2)),
    "split, persisted": lambda: (lazy(TRAIN)[COLUMNS].persist(), TRAIN.y),
    "split, not sorted": lambda: (lazy(TRAIN[COLUMNS], sort=False), TRAIN.y.to_numpy()),
    "split, renumbered": lambda: (lazy(TRAIN[COLUMNS].reset_index(drop=True)), TRAIN.y),
    "persisted, y in pandas": lambda: (lazy()[COLUMNS].persist(), TABLE.y),
    "filtered, persisted apart": lambda: [
        part.persist() for part in columns(lazy().query("z > 0"))
    ],
    "arrays persisted apart": lambda: tuple(
        da.from_array(TABLE.to_numpy(), 40)[:, part].persist() for part in (slice(2), 3)
    ),
    "arrays, masked": lambda: tuple(
        da.from_array(part.to_numpy(), 40)[da.from_array(TABLE.z.to_numpy(), 40) > 0]
        for part in columns(TABLE)
    ),
}
REFUSED = {
    "merged, one partition": (
        lambda: APART["persisted"](*columns(merged().repartition(npartitions=1))),
        "merge",
    ),
    "merged, delayed": (
        lambda: [dd.from_delayed(part.to_delayed()) for part in columns(merged())],
        "merge",
    ),
    "grouped, values": (lambda: APART["values"](*columns(MOVES["groupby"]())), "has no index"),
    "merged, computed": (lambda: (merged()[COLUMNS], merged().y.compute()), "merge"),
    "merged, y as it was": (lambda: (merged()[COLUMNS], TABLE.y.to_numpy()), "merge"),
    "merged, y of the source": (lambda: (merged()[COLUMNS], in_files().y), "merge"),
    "ties": (lambda: (lazy(REPEATS[COLUMNS]), REPEATS.y), "each once"),
    "split, an array": (lambda: (lazy(TRAIN[COLUMNS]), TRAIN.y.to_numpy()), "sort=False"),
    "split, other labels": (lambda: (lazy(TRAIN[COLUMNS]), pd.Series(TRAIN.y.values)), "same rows"),
    "split, renumbered y": (lambda: (lazy(BY_Z[COLUMNS]), pd.Series(BY_Z.y.values)), "same rows"),
    "split, renumbered X": (lambda: (lazy(BY_Z[COLUMNS].reset_index(drop=True)), BY_Z.y), "same"),
    "split, one sorted": (lambda: (lazy(TRAIN[COLUMNS]), lazy(TRAIN.y, 2, sort=False)), "same"),
    "split, y sorted": (lambda: (da.from_array(TRAIN[COLUMNS].values), lazy(TRAIN.y)), "sort=F"),
    "split, X as values": (lambda: (lazy(TRAIN[COLUMNS]).values, TRAIN.y), "has no index"),
    "split, persisted": (lambda: (lazy(TRAIN[COLUMNS]).persist(), TRAIN.y.to_numpy()), "order"),
}


@pytest.mark.parametrize("case", RIGHT)
def test_rows_are_matched(case):
    assert_right(*RIGHT[case]())


@pytest.mark.parametrize("case", REFUSED)
def test_what_cannot_be_matched_is_refused(case):
    make, cause = REFUSED[case]
    with pytest.raises(ValueError, match=f"y cannot be matched to the rows of X.*{cause}"):
        sw.l1_path(*make())


def test_weights_groups_and_scores_follow_their_rows(assert_same_fit):
    X, given = lazy(TRAIN[COLUMNS]), (TRAIN.y + TRAIN.w, TRAIN.w, TRAIN.key)
    found, expected = (sw.L1RegressorCV(cv=3).fit(each, *given) for each in (X, TRAIN[COLUMNS]))
    assert_same_fit(found, expected)
    assert found.score(X, *given[:2]) == pytest.approx(expected.score(TRAIN[COLUMNS], *given[:2]))
    with pytest.raises(ValueError, match="sample_weight cannot be matched"):
        found.fit(X, TRAIN.y, TRAIN.w.to_numpy())


def test_every_pass_sees_a_shuffle_in_one_order_or_says_so(assert_same_fit):
    def tuned(frame):
        model = sw.L1ClassifierCV(cv=2, alphas=3, alpha_min_ratio=0.3)
        return model.fit(frame[COLUMNS], frame.y + frame.w > 1)

    expected = tuned(merged(shuffle_method="tasks").compute())
    assert_same_fit(tuned(merged()), expected)
    with pytest.raises(ValueError, match="another order in each pass"):
        tuned(merged(shuffle_method="disk"))
