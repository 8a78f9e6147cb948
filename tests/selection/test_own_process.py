"""The command's use of the machine: forked folds give what one process does."""

import gc
import os
import sys
import warnings

import numpy as np
import pandas as pd
import pytest

from sparsewise import _process
from sparsewise.cli import main
from sparsewise.selection import runner
from sparsewise.selection.folds import IndexFolds

pytestmark = [
    pytest.mark.skipif(not _process.CAN_FORK, reason="only Linux forks"),
    pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork"),
]
FOLDS = IndexFolds([(np.array([k]), np.array([])) for k in range(4)])


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    monkeypatch.setattr("joblib.cpu_count", lambda: 2)
    monkeypatch.setattr(runner, "cpu_count", lambda: 2)
    monkeypatch.setattr(runner, "WORTH_FORKING", 0.0)
    thresholds = gc.get_threshold()
    yield
    gc.set_threshold(*thresholds)
    gc.unfreeze()


def processes(n_jobs=None):
    return set(runner.run_folds(lambda *_: os.getpid(), FOLDS, n_jobs))


def test_only_the_command_forks_and_only_where_it_may(monkeypatch):
    assert processes(2) == {os.getpid()}
    with _process.owning_process():
        assert len(processes()) > 1
        assert processes(1) == {os.getpid()}
        monkeypatch.setenv("OMP_NUM_THREADS", "1")
        assert processes() == {os.getpid()}


def test_warnings_errors_and_a_lost_process_reach_the_caller():
    def work(train, test, mishap):
        if train[0] == 2:
            mishap()

    def run(mishap):
        with _process.owning_process():
            runner.run_folds(lambda *pair: work(*pair, mishap), FOLDS, None)

    with pytest.warns(UserWarning, match="odd"):
        run(lambda: warnings.warn("odd", stacklevel=1))
    with pytest.raises(ValueError, match="'x'"):
        run(lambda: int("x"))
    with pytest.raises(OSError, match="--jobs 1"):
        run(lambda: os._exit(1))


def test_the_answer_is_the_same_on_any_number_of_cores(tmp_path, monkeypatch, capsys):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(60, 3)), columns=list("abc"))
    table.assign(y=table.a + rng.normal(size=60) > 0).to_csv(tmp_path / "t.csv", index=False)
    command = ["sparsewise", "fit", str(tmp_path / "t.csv"), "--target=y", "--folds=3", "--holdout"]
    printed = []
    for flags in ([], ["--jobs=1"]):
        monkeypatch.setattr(sys, "argv", [*command, "--terms=linear", "--json", *flags])
        assert main() == 0
        printed.append(capsys.readouterr().out)
    assert printed[0] == printed[1]
