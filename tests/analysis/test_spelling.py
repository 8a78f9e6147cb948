"""In Python, messages name keywords, and in the command, flags."""

import numpy as np
import pandas as pd
import pytest

import sparsewise as sw
from sparsewise.cli import main
from sparsewise.spelling import spelled


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("--loss squared keeps it.", "loss='squared' keeps it."),
        ("Leave out --task and --loss.", "Leave out task= and loss=."),
        ("Leave out --no-holdout for it", "Leave out holdout=False for it"),
        ("give --no-header or --disjoint.", "give no_header=True or disjoint=True."),
        ("give --missing -1 --missing 9.5.", "give missing=[-1, 9.5]."),
        ("--group 'g' is missing", "group='g' is missing"),
        ("--jobs must be 1", "n_jobs= must be 1"),
        ("'a' holds labels; --drop it.", "'a' holds labels; give it as drop=."),
        ("--rule 1se does", "rule='1se' does"),
        ("'--drop' and --other stay", "'--drop' and --other stay"),
    ],
)
def test_flags_become_keywords(message, expected):
    assert spelled(message) == expected


def test_each_door_speaks_its_own_language(tmp_path, capsys):
    frame = pd.DataFrame({"x": np.sin(np.arange(30.0)), "y": np.arange(30.0) % 7})
    frame.to_csv(file := tmp_path / "table.csv", index=False)
    assert main(["fit", str(file), "--target", "y", "--keep", "z"]) == 2
    assert "--keep 'z'" in capsys.readouterr().err
    with pytest.raises(ValueError, match=r"^keep='z' is not a column"):
        sw.analyze(frame, "y", keep="z")
    with pytest.raises(ValueError, match="at times=; leave"):
        sw.analyze(frame, "y", folds=2, terms="linear").predict(frame, times=1)
