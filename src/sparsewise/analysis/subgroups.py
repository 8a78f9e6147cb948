"""For a pair that was asked for: the effect of its first column in each subgroup of its second.

The same model is written with a variable for each such effect, in place of the first column and the
product. The tests of those variables are then the ones that are wanted.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from sparsewise.terms.base import Block, Levels, Term, Training, Variable
from sparsewise.terms.categories import Categories
from sparsewise.terms.encoding import Encoding
from sparsewise.terms.pairs import Pair

QUARTILES = (0.25, 0.75)  # of a measurement, which stand for its subgroups


@dataclass(frozen=True, eq=False)
class Nested(Term):
    pair: Pair  # whose tables are the effects
    effects: list[str]  # for each variable, of what
    subgroups: list[str]  # and among whom

    @classmethod
    def fit(cls, training: Training) -> list[Self]:
        """None: no model has them."""
        return []

    @classmethod
    def of(cls, pair: Pair, encoding: Encoding, second: pd.Series) -> Self:
        """`encoding` is one for contrasts, and `second` the values of that column."""
        (first, other), (name, by) = pair.sides, pair.columns
        contrasts = {name: pair.knots[0]}
        if isinstance(first, Categories):
            base = encoding.references[name]
            each = zip(first.levels, np.eye(len(first.levels)), strict=True)
            contrasts = {f"{name}={level} vs {base}": row for level, row in each if level != base}
        if isinstance(other, Categories):
            labels = [f"{by}={level}" for level in other.levels]
            subgroups = dict(zip(labels, np.eye(len(labels)), strict=True))
        else:
            low, high = second.quantile(QUARTILES, interpolation="nearest")
            if low == high:
                low, high = second.min(), second.max()
            share = (pair.knots[1] - low) / (high - low)
            subgroups = {f"{by}={low:.6g}": 1 - share, f"{by}={high:.6g}": share}
        cells = [(effect, subgroup) for effect in contrasts for subgroup in subgroups]
        tables = np.array([np.outer(contrasts[a], subgroups[b]) for a, b in cells])
        return cls(replace(pair, tables=tables), *map(list, zip(*cells, strict=True)))

    def within(self, encoding: Encoding) -> Encoding:
        """That encoding, with these variables for the pair's and its first column's."""
        others = set(encoding.groups) - {self.pair.columns[0], self.pair.name}
        return Encoding(encoding.names, [*encoding.select(others).terms, self])

    @property
    def sources(self) -> Levels:
        return self.pair.sources

    @property
    def variables(self) -> list[Variable]:
        each = zip(self.effects, self.subgroups, strict=True)
        return [Variable(self.pair.name, label=f"{effect} | {among}") for effect, among in each]

    def transform(self, frame: pd.DataFrame) -> Block:
        return self.pair.transform(frame)
