"""What two columns do together, beyond what each does alone.

Each side has a few points: the knots of a column of numbers, or the levels of a categorical one. A
variable is a table over both sides' points, which is interpolated between knots.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from sparsewise.terms.base import Block, Levels, Term, Training, Variable
from sparsewise.terms.categories import Categories
from sparsewise.terms.curves import check_knots, hats, hinges, knots_of
from sparsewise.terms.numbers import Numbers

QUANTILES = (0.25, 0.5, 0.75)
# Of two columns that nearly copy each other, a product is nearly a curve, and the rest is noise.
LEAST_OWN_SHARE = 0.05
FEWEST_ROWS = 5  # that a variable rests on in effect: (sum of squares)^2 / sum of fourth powers
RIDGE = 1e-4  # bounds what is taken out of a product where the two sides nearly agree


class Side(NamedTuple):
    """One column as it can enter pairs, with its training rows."""

    term: Numbers | Categories  # of this column alone
    knots: np.ndarray  # empty for categories
    weights: np.ndarray  # (rows, points)
    factors: np.ndarray  # (functions, points); centred and standardized, any line first

    @classmethod
    def of(cls, term: Numbers | Categories, linear: np.ndarray, *, bending: bool = True) -> Self:
        """`linear` is what `term` makes of the training rows, which must not all be alike."""
        if isinstance(term, Categories):
            knots = np.empty(0)
            weights = _weights(term, knots, linear)
            factors = np.eye(len(term.levels))[np.ptp(weights, axis=0) > 0]
            if len(factors) == 2 or not bending:
                factors = factors[1:]
        else:
            knots = knots_of(np.sort(linear[:, 0]), QUANTILES if bending else ())
            weights = _weights(term, knots, linear)
            factors = np.vstack([knots, hinges(knots, knots[1:-1])])
        factors = factors - (factors @ weights.mean(axis=0))[:, None]
        return cls(term, knots, weights, factors / (weights @ factors.T).std(axis=0)[:, None])


@dataclass(frozen=True, eq=False)
class Pair(Term):
    sides: list[Numbers | Categories]  # two, each of one column
    knots: list[np.ndarray]  # for each side; empty for categories
    tables: np.ndarray  # (variables, first side's points, second side's points)

    @classmethod
    def fit(cls, training: Training) -> list[Self]:
        """None: the search for shapes chooses them."""
        return []

    @classmethod
    def offered(cls, first: Side, second: Side, *, always: bool = False) -> Self:
        """The products of both sides' factors, less what a curve in each could fit. Maybe none.

        Those of a pair that is `always` in the model may rest on few rows.
        """
        shape = first.weights.shape[1], second.weights.shape[1]
        products = np.kron(first.factors, second.factors)
        constant = np.ones((1, shape[0] * shape[1]))
        alone = np.vstack(
            [
                constant,
                np.kron(first.factors, np.ones(shape[1])),
                np.kron(np.ones(shape[0]), second.factors),
            ]
        )
        cells = _cells(first.weights, second.weights)
        gram = cells.T @ cells / len(cells)
        normal = alone @ gram @ alone.T + RIDGE * np.eye(len(alone))
        own = products - np.linalg.solve(normal, alone @ gram @ products.T).T @ alone
        squares = (own @ cells.T) ** 2
        size = squares.mean(axis=1)
        is_new = size > LEAST_OWN_SHARE * np.maximum(np.sum(products @ gram * products, 1), RIDGE)
        is_spread = len(cells) * size**2 >= FEWEST_ROWS * (squares**2).mean(axis=1)
        tables = own[is_new & (is_spread | always)].reshape(-1, *shape)
        return cls([first.term, second.term], [first.knots, second.knots], tables)

    def with_variables(self, places: np.ndarray) -> Self:
        return replace(self, tables=self.tables[places])

    @property
    def columns(self) -> list[str]:
        return list(self.sources)

    @property
    def name(self) -> str:
        return ":".join(self.columns)

    @property
    def sources(self) -> Levels:
        return self.sides[0].sources | self.sides[1].sources

    @property
    def variables(self) -> list[Variable]:
        if len(self.tables) == 1:
            return [Variable(self.name, label=self.name)]
        numbers = range(1, len(self.tables) + 1)
        return [Variable(self.name, label=f"{self.name} ({number})") for number in numbers]

    @property
    def basis(self) -> np.ndarray:
        """What turns `weights` into the variables."""
        return self.tables.reshape(len(self.tables), -1)

    def weights(self, linear: Mapping[str, np.ndarray]) -> np.ndarray:
        """(rows, cells), from the (rows, variables) that a linear model has of each column."""
        each = zip(self.sides, self.knots, self.columns, strict=True)
        return _cells(*(_weights(side, knots, linear[name]) for side, knots, name in each))

    def transform(self, frame: pd.DataFrame) -> Block:
        blocks = [side.transform(frame.iloc[:, [j]]) for j, side in enumerate(self.sides)]
        linear = {
            name: block.values if isinstance(block.values, np.ndarray) else block.values.toarray()
            for name, block in zip(self.columns, blocks, strict=True)
        }
        notes = [note for block in blocks for note in block.notes]
        return Block(self.weights(linear) @ self.basis.T, notes=notes)

    def record(self, coef: np.ndarray) -> dict[str, list]:
        """`effect[i][j]` is at `x[i]` of the first column and `y[j]` of the second.

        These are levels, or else numbers, between which the effect is straight in each column and
        beyond which it is flat.
        """
        x, y = (
            side.levels if isinstance(side, Categories) else knots.tolist()
            for side, knots in zip(self.sides, self.knots, strict=True)
        )
        effect = np.tensordot(coef, self.tables, 1)
        return {"columns": self.columns, "x": x, "y": y, "effect": effect.tolist()}

    def words(self, coef: np.ndarray) -> str:
        """As in "the slope of age rises with dose"."""
        effect = np.tensordot(coef, self.tables, 1)
        order = [1, 0] if isinstance(self.sides[0], Categories) else [0, 1]
        first, second = (self.sides[k] for k in order)
        one, other = (self.columns[k] for k in order)
        if isinstance(first, Categories):
            return f"the effect of {other} depends on {one}"
        rises = np.diff(effect.transpose(order), axis=0)
        slack = 0.1 * np.ptp(rises, axis=1).max()
        if isinstance(second, Categories):
            top = int(rises.sum(axis=0).argmax())
            if (rises[:, top] >= rises.max(axis=1) - slack).all():
                level = second.levels[top] or "missing"
                return f"the slope of {one} is highest where {other} = {level}"
        elif (np.diff(rises) >= -slack).all():
            return f"the slope of {one} rises with {other}"
        elif (np.diff(rises) <= slack).all():
            return f"the slope of {one} falls with {other}"
        return f"the effect of {one} depends on {other}"

    @classmethod
    def methods(cls, terms: Sequence[Self]) -> str:
        names = ", ".join(" by ".join(term.columns) for term in terms)
        return f"interactions were included for {names}"

    def phrase(self, variable: Variable, rising: bool) -> str:
        return " together with ".join(self.columns)

    def check(self) -> None:
        widths = [len(side.sources) for side in self.sides]
        if widths != [1, 1] or len(self.sources) != 2 or len(self.knots) != 2:
            raise ValueError("expected two sides, each of one column")
        points = []
        for side, knots in zip(self.sides, self.knots, strict=True):
            if isinstance(side, Numbers):
                check_knots(knots)
            points.append(len(side.levels if isinstance(side, Categories) else knots))
        if list(self.tables.shape[1:]) != points or not len(self.tables):
            raise ValueError("expected a table over both sides' points for each variable")
        if not np.isfinite(self.tables).all():
            raise ValueError("expected finite tables")


def _weights(term: Numbers | Categories, knots: np.ndarray, linear: np.ndarray) -> np.ndarray:
    if isinstance(term, Numbers):
        return hats(knots, linear[:, 0])
    is_coded = np.isin(term.levels, term.coded)
    weights = np.empty((len(linear), len(term.levels)))
    weights[:, is_coded] = linear
    weights[:, ~is_coded] = 1 - linear.sum(axis=1, keepdims=True)
    return weights


def _cells(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    cells = first[:, :, None] * second[:, None, :]
    return cells.reshape(len(first), first.shape[1] * second.shape[1])
