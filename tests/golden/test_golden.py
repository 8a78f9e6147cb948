"""Released defaults keep their results."""

import json
from pathlib import Path

import numpy as np
import pytest

from tests.golden.cases import CASES

EXPECTED = json.loads(Path(__file__).with_name("expected.json").read_text("utf-8"))

# Candidates of the nonoverlap solver are fitted only roughly, so rounding moves their scores.
ROUGH = {"nonoverlap", "disjoint", "outputs", "outputs_grouped", "multinomial"}
ROUGH |= {"command_three", "command_kept_three", "command_outputs"}


def assert_includes(found, expected, tolerance):
    if isinstance(expected, dict):
        for name in expected:
            assert_includes(found[name], expected[name], tolerance)
    elif np.asarray(expected).dtype.kind == "f":
        np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance / 10)
    else:
        assert found == expected


@pytest.mark.parametrize("case", CASES)
def test_the_results_are_those_of_the_release(case, monkeypatch):
    monkeypatch.setattr("sparsewise.analysis.variables.HANDFUL", 0)  # the release pooled no level
    if "folder" in case:
        pytest.importorskip("distributed")
    assert_includes(CASES[case](), EXPECTED[case], 2e-3 if case in ROUGH else 1e-5)
