"""The ticks of a forest plot."""

import numpy as np
import pytest

from sparsewise.plot.canvas import MOST_TICKS, axis_ticks


@pytest.mark.parametrize(
    ("low", "high", "labels"),
    [
        (0.9, 1.15, ["0.9", "0.95", "1", "1.1"]),
        (0.2, 9, ["0.2", "1", "5"]),
        (0.04, 30, ["0.1", "1", "10"]),
    ],
)
def test_round_ratios_stand_at_their_logarithms(low, high, labels):
    places, found = zip(*axis_ticks(np.log(low), np.log(high), ratios=True), strict=True)
    assert list(found) == labels
    np.testing.assert_allclose(np.exp(places), list(map(float, labels)))


def test_large_numbers_are_short():
    assert axis_ticks(-2500, 2000, ratios=False) == [(-2000, "−2k"), (0, "0"), (2000, "2k")]


@pytest.mark.parametrize("ratios", [False, True])
@pytest.mark.parametrize(("low", "high"), [(0, 1e-9), (-3, 0), (-0.01, 7), (-5e3, 9e4)])
def test_any_axis_has_its_origin_and_few_ticks(low, high, ratios):
    ticks = axis_ticks(low, high, ratios)
    assert (0, "1" if ratios else "0") in ticks
    assert len(ticks) <= MOST_TICKS
    assert len({label for _, label in ticks}) == len(ticks)
    assert all(low <= place <= high for place, _ in ticks)
