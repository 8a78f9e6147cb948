"""On a real cluster of two worker processes, which these tests start and share."""

import os
import socket
import threading
import warnings
from collections import Counter
from functools import partial

import dask
import dask.dataframe as dd
import numpy as np
import pytest
from dask.utils import key_split
from distributed import Client, KilledWorker, LocalCluster, get_task_stream
from joblib import parallel_config
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from tqdm import tqdm

import sparsewise as sw
from sparsewise.distributed import cluster, graphs
from sparsewise.selection.folds import IndexFolds
from sparsewise.selection.runner import recording, run_folds

PRIVATE = {
    "host": "127.0.0.1",
    "dashboard_address": None,
    "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
}
# Older Dask warns of this.
bypasses_the_client = pytest.mark.filterwarnings("ignore:Running on a single-machine scheduler")


@pytest.fixture(scope="module")
def client():
    with (
        # Or a worker that was fetching from one that has stopped waits half a minute for it.
        dask.config.set({"distributed.comm.timeouts.connect": "5s"}),
        LocalCluster(n_workers=2, threads_per_worker=1, **PRIVATE) as started,
        Client(started) as client,
    ):
        yield client


def stopper(marker):
    """A function that ends, without notice, the first worker to call it."""
    test_process = os.getpid()

    def stop_once():
        assert os.getpid() != test_process
        try:
            marker.touch(exist_ok=False)
        except FileExistsError:
            return
        os._exit(1)

    return stop_once


@pytest.mark.parametrize(
    ("model", "response"),
    [
        (sw.L1RegressorCV(relax=True, scoring="neg_mean_absolute_error"), "amount"),
        (sw.L1ClassifierCV(cv=3, alpha_min_ratio=0.1), "classes"),
        (sw.NonoverlapClassifierCV(cv=3, ldds=[0.01], disjoint=True), "classes"),
        (sw.NonoverlapRegressorCV(cv=3, ldds=[0], exclusives=[0.1], scoring="r2"), "outputs"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_folds_on_the_cluster_match_those_here(client, table, assert_same_fit, model, response):
    X, y, weights, _ = table
    responses = {"amount": y, "classes": np.digitize(y, [-1, 1]), "outputs": np.c_[y, X.h - y]}
    data = X, responses[response], weights
    with parallel_config(backend="dask"), get_task_stream(client) as stream:
        found = clone(model).fit(*data)
    assert_same_fit(found, clone(model).fit(*data), rtol=1e-10)
    ran = [task["key"].split("-")[0] for task in stream.data]
    assert ran.count("recording") >= 3
    assert ran.count("_unchanged") == 1  # which is the sending of X


@bypasses_the_client
@pytest.mark.parametrize(
    ("source", "flags", "tasks"),
    [
        ("visits.parquet", ["--stability", "--terms", "linear"], {"recording": 3 + 100}),
        ("visits", [], {"survey": 11, "summarize": 11, "recording": 3}),
    ],
    ids=["file", "folder"],
)
def test_the_command_works_on_the_workers(
    client, visits, run, assert_same_record, source, flags, tasks
):
    fit = "fit", visits.parent / source, "--target", "cost", "--json", "--folds", 3, *flags
    with get_task_stream(client) as stream:
        found = run(*fit, "--scheduler", client.scheduler.address)
    ran = Counter(key_split(task["key"]) for task in stream.data)
    assert {name: ran[name] for name in tasks} == tasks
    assert len({task["worker"] for task in stream.data}) == 2
    with dask.config.set(scheduler="synchronous"):
        assert_same_record(found, run(*fit))


def test_a_cluster_that_cannot_serve_is_explained(client, visits, run, monkeypatch):
    def error(address):
        return run("fit", visits, "--target", "cost", "--scheduler", address, status=2).err

    with monkeypatch.context() as patch, socket.socket() as deaf:
        patch.setattr(cluster, "SECONDS_TO_CONNECT", 0.2)
        deaf.bind(("127.0.0.1", 0))
        assert "No Dask scheduler answers" in error(f"127.0.0.1:{deaf.getsockname()[1]}")
    with LocalCluster(n_workers=0, **PRIVATE) as idle:
        assert "has no workers" in error(idle.scheduler_address)
    versions = client.get_versions(packages=["sparsewise"])
    versions["client"]["packages"]["sparsewise"] = "99"
    monkeypatch.setattr(Client, "get_versions", lambda *_, **__: versions)
    assert "Install version 99 there" in error(client.scheduler.address)


def test_work_that_the_cluster_gives_up_is_explained(client):
    with (
        pytest.raises(ValueError, match="lack of memory"),
        cluster.working_on(client.scheduler.address),
    ):
        raise KilledWorker("task", None, 3)

    def cancelled():
        # Only now, since a client that connects as the scheduler announces this fails to start.
        future = client.submit(abs, -1, workers=["nobody"])
        future.cancel()
        future.result()

    with pytest.raises(ValueError, match="cancelled"), cluster.working_on(client.scheduler.address):
        cancelled()


def test_rows_stay_matched_after_a_filter_and_a_shuffle(client, table):
    X, y, *_ = table
    frame = dd.from_pandas(X.assign(y=y), 5)
    frame = frame[frame.a > -0.3].shuffle("b")
    path, kept = sw.l1_path(frame[list(X)], frame.y), X.a > -0.3
    np.testing.assert_allclose(path.alphas, sw.l1_path(X[kept], y[kept]).alphas)


def test_an_outer_search_may_use_the_cluster_too(client, table):
    X, y, *_ = table
    with parallel_config(backend="dask"):
        found = cross_val_score(sw.L1RegressorCV(), X, y, cv=2)
    np.testing.assert_allclose(found, cross_val_score(sw.L1RegressorCV(), X, y, cv=2))


def test_warnings_and_errors_of_workers_reach_the_user(client):
    def work(number):
        warnings.warn(f"from fold {number}", FutureWarning, stacklevel=1)
        return os.getpid() // number

    with parallel_config(backend="dask"):
        with pytest.warns(FutureWarning) as caught:
            results = run_folds(work, IndexFolds([(1,), (2,)]), None)
        with pytest.raises(ZeroDivisionError):
            run_folds(work, IndexFolds([(0,)]), None)
    assert [str(warning.message) for warning in caught] == ["from fold 1", "from fold 2"]
    assert results[0] != os.getpid()


def test_threads_of_one_worker_keep_their_own_warnings():
    started, ended, records = threading.Event(), threading.Event(), []

    def outlast_the_other():
        started.set()
        ended.wait()
        warnings.warn("late", stacklevel=1)

    other = threading.Thread(target=lambda: records.append(recording(outlast_the_other)))
    filters = list(warnings.filters)
    assert recording(lambda: other.start() or started.wait()) == (True, [])
    ended.set()
    other.join()
    assert records == [(None, [("late", UserWarning)])]
    assert warnings.filters == filters


def test_an_interrupt_does_not_wait_for_queued_folds():
    begun, release = [], threading.Event()

    def work(number):
        begun.append(number)
        if number == 0:
            raise KeyboardInterrupt
        release.wait()

    with pytest.raises(KeyboardInterrupt):
        run_folds(work, IndexFolds([(number,) for number in range(50)]), 2)
    release.set()
    assert len(begun) <= 5


@bypasses_the_client
@pytest.mark.parametrize("scheduler", ["distributed", "synchronous"])
def test_the_progress_bar_counts_partitions(client, table, monkeypatch, capsys, scheduler):
    X, y, *_ = table
    shown = partial(tqdm, mininterval=0, miniters=1)
    monkeypatch.setattr(graphs, "progress_bar", shown)
    with dask.config.set(scheduler=client if scheduler == "distributed" else scheduler):
        frame = dd.from_pandas(X.assign(y=y), 6)
        path = sw.l1_path(frame[list(X)], frame.y)
    np.testing.assert_allclose(path.alphas, sw.l1_path(X, y).alphas)
    assert "6/6" in capsys.readouterr().err


def test_a_worker_may_stop_midway_through_the_folds(client, table, tmp_path, assert_same_fit):
    X, y, *_ = table
    stop_once = stopper(tmp_path / "stopped")

    def error(model, X, y):
        return -np.abs(y - model.predict(X)).mean()

    def fatal(model, X, y):
        stop_once()
        return error(model, X, y)

    with parallel_config(backend="dask"):
        found = sw.L1RegressorCV(scoring=fatal).fit(X, y)
    assert (tmp_path / "stopped").exists()
    assert_same_fit(found, sw.L1RegressorCV(scoring=error).fit(X, y))


def test_a_worker_may_stop_midway_through_parquet(
    client, table, tmp_path, monkeypatch, assert_same_fit
):
    X, y, *_ = table
    monkeypatch.setattr(graphs, "progress_bar", tqdm)  # as on a terminal, which waits on more
    monkeypatch.setattr("sparsewise.path.pilot.PILOT_ROWS", 200)
    dd.from_pandas(X.assign(y=y > 0), 3).to_parquet(tmp_path / "table")
    model = sw.L1ClassifierCV(cv=2, alphas=5, alpha_min_ratio=0.03)
    stop_once, reads = stopper(tmp_path / "stopped"), tmp_path / "reads"

    def fatal(part):
        with reads.open("a") as log:
            log.write("x")
        if reads.stat().st_size > 3 * 6 + 1:  # into the seventh pass, amid Newton's steps
            stop_once()
        return part

    frame = dd.read_parquet(tmp_path / "table")
    calm, stopped = (
        clone(model).fit(each[list(X)], each.y)
        for each in (frame, frame.map_partitions(fatal, meta=frame.head(0)))
    )
    assert (tmp_path / "stopped").exists()
    # A standard error is a difference of scores, and so has their error, however small it is.
    assert_same_fit(stopped, model.fit(X, y > 0), rtol=1e-6, atol=1e-8)
    assert np.array_equal(stopped.coef_, calm.coef_)
    client.wait_for_workers(2)  # so that none is starting as the cluster closes
