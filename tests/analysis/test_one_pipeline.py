"""Every outcome and source gets the same checks, and the wording says what really ran."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

import sparsewise as sw
from sparsewise.analysis.panel import PanelRows
from sparsewise.options import Options


def noise(n=300, p=3):
    rng = np.random.default_rng(0)
    return rng, pd.DataFrame(rng.normal(size=(n, p))).add_prefix("x")


def leaks(data, target, **options):
    found = sw.analyze(data, target, folds=3, **options).to_dict()["warnings"]
    return [warning["columns"] for warning in found if warning["kind"] == "leakage"]


@pytest.mark.parametrize("copy", ["months / 12", "log(months)", "2 * dead"])
def test_a_copy_of_the_time_or_the_status_is_a_leak(copy):
    rng, frame = noise()
    frame["months"] = rng.exponential(30 * np.exp(-frame.x0))
    frame["dead"] = (rng.random(300) < 0.7).astype(int)
    assert leaks(frame, "months", event="dead") == []
    assert leaks(frame.eval(f"again = {copy}"), "months", event="dead") == [["again"]]


@pytest.mark.parametrize("as_folder", [False, True])
def test_a_counts_own_rate_is_a_leak(as_folder, tmp_path):
    rng, frame = noise()
    frame["years"] = rng.uniform(1, 30, 300)
    frame["claims"] = rng.poisson(frame.years * np.exp(0.5 * frame.x0))
    for expected, table in (([], frame), ([["rate"]], frame.eval("rate = claims / years"))):
        if as_folder:
            pytest.importorskip("distributed")
            table.to_parquet(tmp_path / "part.parquet")
        assert leaks(tmp_path if as_folder else table, "claims", exposure="years") == expected


@pytest.mark.parametrize("clusters", [4, 12])
def test_a_panels_own_cluster_number_is_a_leak(clusters):
    rng, frame = noise(p=6)
    cluster = rng.integers(clusters, size=300)
    kinds = np.array([0, 0, 1, 0, 1, 1, 2, 2, 3, 2, 3, 3] if clusters == 12 else [2, 0, 3, 1])
    frame["x0"] += kinds[cluster]
    frame["kind"] = np.array(list("ABCD"))[kinds[cluster]]
    assert leaks(frame, "kind", panel=3) == []
    assert leaks(frame.assign(leiden=cluster), "kind", panel=3) == [["leiden"]]


def test_a_folder_takes_a_group_and_stops_at_codes_and_slips(tmp_path):
    pytest.importorskip("distributed")
    rng, frame = noise(30_000)
    frame["y"] = frame.x0 + rng.normal(size=len(frame))
    frame["y"] += np.repeat(rng.normal(0, 0.3, 10), 3000)
    frame.loc[::7, "x1"] = 999
    frame.loc[12_345, "y"] = 5000
    frame.assign(donor=np.arange(len(frame)) // 3000).to_parquet(tmp_path / "part.parquet")
    with pytest.raises(ValueError, match=r"'x1' is 999 on row 8.* give one file"):
        sw.analyze(tmp_path, "y")
    with pytest.raises(ValueError, match="5000 on row 12346"):
        sw.analyze(tmp_path, "y", drop="x1")
    record = sw.analyze(tmp_path, "y", use=["x1", "y"], intervals=False).to_dict()
    assert "cross-validation grouped by donor" in record["methods"]


def test_a_source_refuses_an_option_that_it_has_never_heard_of(monkeypatch):
    from sparsewise import options

    @dataclass(frozen=True, kw_only=True)
    class Later(Options):
        smooth: bool = False

    monkeypatch.setitem(options.DECLARED, "smooth", options.DECLARED["stability"])
    monkeypatch.setitem(options.DEFAULTS, "smooth", False)
    PanelRows.check_options(Later())
    with pytest.raises(ValueError, match="takes no --smooth"):
        PanelRows.check_options(Later(smooth=True))
    pytest.importorskip("distributed")
    from sparsewise.analysis.folder import ParquetFolder

    with pytest.raises(ValueError, match="--smooth needs the data in memory"):
        ParquetFolder.check_options(Later(smooth=True))


def test_the_methods_say_how_the_intervals_dealt_with_gaps():
    rng, frame = noise(p=4)
    frame["y"] = frame.x0 + frame.x1 + rng.normal(size=300)
    frame.loc[:29, "x1"] = np.nan
    frame.loc[10:, "x2"] = np.nan
    record = sw.analyze(frame, "y", intervals=True, holdout=False).to_dict()
    assert (record["inference"]["n_rows"], record["inference"]["imputations"]) == (300, 10)
    assert "missing values of x1 were imputed 10 times" in record["methods"]
    assert "Gaps in x2 held the median" in record["methods"]


@pytest.mark.parametrize(
    ("limit", "value", "test"),
    [
        ("LARGE", 3e7, "A permutation test (999 permutations)"),
        ("LARGE", 100, "A permutation test (199 permutations)"),
        ("MOST_SHUFFLED_ROWS", 100, "A score test"),
    ],
)
def test_the_methods_name_the_test_that_ran(monkeypatch, limit, value, test):
    monkeypatch.setattr(f"sparsewise.inference.permutation_test.{limit}", value)
    rng, frame = noise()
    assert (
        test
        in sw.analyze(frame.assign(y=frame.x0 + rng.normal(size=300)), "y").to_dict()["methods"]
    )


@pytest.mark.parametrize("intervals", [False, True])
def test_a_level_and_a_column_of_one_name_keep_their_coefficients(intervals):
    rng, frame = noise()
    frame["k"] = rng.choice(["w", "x", "y"], 300, p=[0.5, 0.25, 0.25])
    frame["y"] = 3 * (frame.k == "x") + frame.x0 + 0.1 * rng.normal(size=300)
    study = sw.analyze(frame.rename(columns={"x0": "k=x"}), "y", intervals=intervals)
    expected = {"k=x": 1, "k=x (level)": 3}
    assert study.to_dict()["coefficients"] == pytest.approx(expected, abs=0.1)
    found = study.table.shrunk_coefficient[list(expected)].to_dict()
    assert found == pytest.approx(expected, abs=0.1)
