"""Random splits of the rows into two halves."""

from typing import Any

import numpy as np
import pandas as pd


class Halves:
    """Pairs of complementary half-samples, which keep groups whole and share out each class.

    A half is drawn when it is asked for, so that only the running fits hold a list of rows.
    """

    def __init__(self, weights: np.ndarray, codes: np.ndarray, groups: Any, seed: int) -> None:
        self._rows, self._seed = np.flatnonzero(weights), seed
        self._units = _units(groups, self._rows, len(weights))
        # A group counts towards the rarest class in it, which most needs to be in both halves.
        codes = codes[self._rows]
        rarity = np.argsort(np.argsort(np.bincount(codes), kind="stable"))
        self._strata = np.full(self._units.max() + 1, len(rarity))
        np.minimum.at(self._strata, self._units, rarity[codes])

    def rows(self, number: int) -> np.ndarray:
        """The rows of a half. Numbers 2k and 2k + 1 are complements."""
        pair, side = divmod(number, 2)
        rng = np.random.default_rng([self._seed, pair])
        turns = rng.permutation(self._strata.max() + 1)[self._strata]
        dealt = np.lexsort((rng.random(len(turns)), turns))
        inside = np.zeros(len(turns), dtype=bool)
        inside[dealt[side::2]] = True
        return self._rows[inside[self._units]]


def _units(groups: Any, rows: np.ndarray, n_rows: int) -> np.ndarray:
    """For each of `rows`, the number of what is dealt whole: its group, or else itself."""
    if groups is None:
        if len(rows) < 2:
            raise ValueError("Two halves need two rows of positive weight, but X has 1 sample.")
        return np.arange(len(rows))
    groups = np.asarray(groups)
    if groups.shape != (n_rows,):
        raise ValueError(
            f"groups must have one value for each row of X, {n_rows} in all, "
            f"but its shape is {groups.shape}."
        )
    units = pd.factorize(groups[rows])[0]
    if units.min() < 0:
        raise ValueError(f"groups is missing at row {rows[units.argmin()]}; give it a group.")
    if units.max() == 0:
        raise ValueError("groups has only one value, and two halves need two. Leave groups out.")
    return units
