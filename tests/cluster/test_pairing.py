"""Each row of X meets its own y, whatever Dask has done to their order, or the fit is refused."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from dask.dataframe.dask_expr._shuffle import DiskShuffle

import sparsewise as sw
from sparsewise.distributed.row_order import repeatable_parts

COLUMNS = ["x", "z"]
RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(RNG.normal(size=(90, 2)), columns=COLUMNS).assign(key=RNG.integers(9, size=90))
TABLE = TABLE.assign(y=2 * TABLE.x, w=RNG.exponential(size=90))
TRAIN = TABLE.sample(70, random_state=0)
REPEATS, BY_Z = TRAIN.set_index("key"), TABLE.sort_values("z")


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
    with dask.config.set(scheduler="synchronous", **{"dataframe.shuffle.method": "disk"}):
        yield


def lazy(frame=TABLE, count=3, **options):
    return dd.from_pandas(frame, count, **options)


def merged(**options):
    return lazy().merge(lazy(pd.DataFrame({"key": range(9), "u": 1.0}), 2), on="key", **options)


def apart(frame, take_X, take_y=None):
    return take_X(frame[COLUMNS]), (take_y or take_X)(frame.y)


def same(data):
    return data


def values(data):
    return data.values


def sized(data):
    return data.to_dask_array(lengths=True)


def computed(data):
    return data.compute()


def persisted(data):
    return data.persist()


RIGHT = {
    "merged": lambda: apart(merged(), same),
    "merged, values": lambda: apart(merged(), values),
    "merged, to_dask_array": lambda: apart(merged(), sized),
    "merged, one as values": lambda: apart(merged(), same, values),
    "merged by tasks, computed": lambda: apart(merged(shuffle_method="tasks"), same, computed),
    "persisted whole, values": lambda: apart(merged().persist(), values),
    "cut again, persisted whole": lambda: apart(
        merged().repartition(npartitions=2).persist(), same
    ),
    "persisted whole, computed": lambda: apart(merged().persist(), same, computed),
    "shuffled, computed": lambda: apart(lazy().shuffle("key"), same, computed),
    "shuffled, persisted apart": lambda: apart(lazy().shuffle("key"), persisted),
    "shuffled, y as it was": lambda: (lazy().shuffle("key")[COLUMNS], TABLE.y),
    "indexed by ties, values": lambda: apart(lazy().set_index("key"), values),
    "split": lambda: (lazy(TRAIN[COLUMNS]), TRAIN.y),
    "split, repeated labels": lambda: (lazy(REPEATS[COLUMNS]), REPEATS.y),
    "split, both lazy": lambda: (lazy(TRAIN[COLUMNS]), lazy(TRAIN.y, 2)),
    "split, X as values": lambda: (lazy(TRAIN[COLUMNS]).values, TRAIN.y),
    "split, values and series": lambda: apart(lazy(TRAIN), values, same),
    "split, persisted": lambda: (lazy(TRAIN)[COLUMNS].persist(), TRAIN.y),
    "split, not sorted": lambda: (lazy(TRAIN[COLUMNS], sort=False), TRAIN.y.to_numpy()),
    "split, renumbered": lambda: (lazy(TRAIN[COLUMNS].reset_index(drop=True)), TRAIN.y),
    "in order, an array": lambda: (lazy(TRAIN.sort_index())[COLUMNS], TRAIN.y.sort_index().values),
    "in order, persisted apart": lambda: apart(lazy()[lazy().z > 0], persisted),
    "columns of an array": lambda: tuple(
        da.from_array(TABLE.to_numpy(), 40)[:, part].persist() for part in (slice(2), 3)
    ),
}
REFUSED = {
    "merged, computed": (lambda: apart(merged(), same, computed), "merge"),
    "merged, values and computed": (lambda: apart(merged(), values, computed), "merge"),
    "merged, persisted apart": (lambda: apart(merged(), persisted), "merge"),
    "merged, y persisted": (lambda: apart(merged(), same, persisted), "merge"),
    "merged, arrays persisted": (lambda: apart(merged(), lambda d: d.values.persist()), "merge"),
    "merged, y as it was": (lambda: (merged()[COLUMNS], TABLE.y.to_numpy()), "merge"),
    "merged, y of the source": (lambda: (merged()[COLUMNS], lazy().y), "merge"),
    "ties, computed": (lambda: apart(lazy().set_index("key"), same, computed), "merge"),
    "split, an array": (lambda: (lazy(TRAIN[COLUMNS]), TRAIN.y.to_numpy()), "sort=False"),
    "split, other labels": (lambda: (lazy(TRAIN[COLUMNS]), pd.Series(TRAIN.y.values)), "sort=F"),
    "split, one sorted": (lambda: (lazy(TRAIN[COLUMNS]), lazy(TRAIN.y, sort=False)), "sort=F"),
    "split, y sorted": (lambda: (da.from_array(TRAIN[COLUMNS].values), lazy(TRAIN.y)), "sort=F"),
    "the same labels": (
        lambda: (lazy()[COLUMNS].values, TABLE.y.sample(frac=1, random_state=0)),
        "different orders",
    ),
    "split, cut later": (
        lambda: (lazy(TRAIN[COLUMNS], 1).repartition(npartitions=3), TRAIN.y.to_numpy()),
        "sort=False",
    ),
}
DOUBTED = {
    "split": (lambda: (lazy(TRAIN[COLUMNS]).values, TRAIN.y.to_numpy()), "sort=False"),
    "all rows, sorted": (lambda: (lazy(BY_Z[COLUMNS]).values, BY_Z.y.to_numpy()), "sort=False"),
    "y a Dask array": (lambda: (sized(lazy(TRAIN[COLUMNS])), da.asarray(TRAIN.y.values)), "sort=F"),
    "filled": (lambda: (lazy(TRAIN[COLUMNS]).fillna(0).persist(), TRAIN.y.to_numpy()), "sort=F"),
    "an array persisted": (lambda: (sized(lazy(TRAIN[COLUMNS])).persist(), TRAIN.y), "apart"),
    "persisted twice": (lambda: apart(merged().persist(), persisted), "merge"),
    "cut again": (lambda: apart(merged().repartition(npartitions=2), persisted), "merge"),
}


@pytest.mark.parametrize("case", RIGHT)
def test_rows_are_matched(case):
    model = sw.L1Regressor(0.0).fit(*RIGHT[case]())
    np.testing.assert_allclose(model.coef_, [2, 0], atol=1e-10)


@pytest.mark.parametrize("case", REFUSED)
def test_what_cannot_be_matched_is_refused(case):
    make, cause = REFUSED[case]
    with pytest.raises(ValueError, match=f"y cannot be matched to the rows of X.*{cause}"):
        sw.l1_path(*make())


@pytest.mark.parametrize("case", DOUBTED)
def test_what_leaves_no_trace_gives_a_warning(case):
    make, cause = DOUBTED[case]
    with pytest.warns(UserWarning, match=f"by position, which may be wrong.*{cause}"):
        sw.l1_path(*make())


def test_weights_groups_and_scores_follow_their_rows(assert_same_fit):
    X, given = lazy(TRAIN[COLUMNS]), (TRAIN.y + TRAIN.w, TRAIN.w, TRAIN.key)
    found, expected = (sw.L1RegressorCV(cv=3).fit(each, *given) for each in (X, TRAIN[COLUMNS]))
    assert_same_fit(found, expected)
    assert found.score(X, *given[:2]) == pytest.approx(expected.score(TRAIN[COLUMNS], *given[:2]))
    with pytest.raises(ValueError, match="sample_weight cannot be matched"):
        found.fit(X, TRAIN.y, TRAIN.w.to_numpy())


def test_every_pass_sees_a_shuffle_in_one_order():
    frame = lazy().shuffle("key")
    assert len({tuple(frame.compute().index) for _ in range(3)}) > 1
    passes = [pd.concat(dask.compute(*repeatable_parts(frame))) for _ in range(3)]
    assert len({tuple(rows.index) for rows in passes}) == 1
    pd.testing.assert_frame_equal(passes[0].sort_index(), TABLE, check_index_type=False)
