"""Random splits of the rows into two halves."""

from typing import Any

import numpy as np
import pandas as pd


class Halves:
    """Pairs of complementary half-samples, which keep groups whole and share out each class.

    A half is drawn when it is asked for, so that only the running fits hold a list of rows.
    """

    def __init__(
        self, weights: np.ndarray, codes: np.ndarray, groups: Any, seed: int, count: int
    ) -> None:
        self._count = count
        self._rows, self._seed = np.flatnonzero(weights), seed
        self._units = _units(groups, self._rows)
        # A group counts towards the rarest class in it, which most needs to be in both halves.
        codes = codes[self._rows]
        rarity = np.argsort(np.argsort(np.bincount(codes), kind="stable"))
        self._strata = np.full(self._units.max() + 1, len(rarity))
        np.minimum.at(self._strata, self._units, rarity[codes])

    def __len__(self) -> int:
        return self._count

    def pair(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        """A half's rows, and the other half's. Numbers 2k and 2k + 1 are complements."""
        pair, side = divmod(index, 2)
        rng = np.random.default_rng([self._seed, pair])
        turns = rng.permutation(self._strata.max() + 1)[self._strata]
        order = np.lexsort((rng.random(len(turns)), turns))
        inside = np.zeros(len(turns), dtype=bool)
        inside[order[side::2]] = True
        return self._rows[inside[self._units]], self._rows[~inside[self._units]]


def _units(groups: Any, rows: np.ndarray) -> np.ndarray:
    """For each of `rows`, the number of what stays whole: its group, or else itself."""
    if groups is None:
        if len(rows) < 2:
            raise ValueError("Two halves need two rows of positive weight, but X has 1 sample.")
        return np.arange(len(rows))
    units = pd.factorize(groups[rows])[0]
    if units.max() == 0:
        raise ValueError("groups has only one value, and two halves need two. Leave groups out.")
    return units
