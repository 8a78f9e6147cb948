"""What two columns do together, beyond what each does alone.

Each side has a few points: the knots of a column of numbers, or the levels of a categorical one. A
variable is a table over both sides' points, which is interpolated between knots.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from sparsewise.data.names import in_a_row
from sparsewise.terms.base import Block, Levels, Term, Training, Variable
from sparsewise.terms.categories import Categories
from sparsewise.terms.curves import check_knots, hats, hinges, knots_of
from sparsewise.terms.numbers import Numbers

QUANTILES = (0.25, 0.5, 0.75)
# Of two columns that nearly copy each other, a product is nearly a curve, and the rest is noise.
LEAST_OWN_SHARE = 0.05
LEAST_ASKED_SHARE = 1e-3  # for a pair that was asked for, whose wide interval will show that
FEWEST_ROWS = 5  # that a variable rests on in effect: (sum of squares)^2 / sum of fourth powers
RIDGE = 1e-4  # bounds what is taken out of a product where the two sides nearly agree


class Side(NamedTuple):
    """One column as it can enter pairs, with its training rows."""

    term: Numbers | Categories  # of this column alone
    knots: np.ndarray  # empty for categories
    weights: np.ndarray  # (rows, points)
    factors: np.ndarray  # (functions, points); centred, any line first

    @classmethod
    def of(cls, term: Numbers | Categories, linear: np.ndarray) -> Self:
        """`linear` is what `term` makes of the training rows, which must not all be alike."""
        if isinstance(term, Categories):
            knots = np.empty(0)
            weights = _weights(term, knots, linear)
            factors = np.eye(len(term.levels))[np.ptp(weights, axis=0) > 0]
            if len(factors) == 2:
                factors = factors[1:]
        else:
            knots = knots_of(np.sort(linear[:, 0]), QUANTILES)
            weights = _weights(term, knots, linear)
            factors = np.vstack([knots, hinges(knots, knots[1:-1])])
        factors = factors - (factors @ weights.mean(axis=0))[:, None]
        return cls(term, knots, weights, factors / (weights @ factors.T).std(axis=0)[:, None])

    @classmethod
    def plain(
        cls,
        term: Numbers | Categories,
        linear: np.ndarray,
        *,
        reference: str | None = None,
        quantiles: Sequence[float] = (),
    ) -> Self:
        """With no redundant factor: each is in the column's units, or is set against one level."""
        if isinstance(term, Categories):
            knots = np.empty(0)
            base = 0 if reference is None else term.levels.index(reference)
            factors = np.delete(np.eye(len(term.levels)), base, axis=0)
        else:
            knots = knots_of(np.sort(linear[:, 0]), quantiles)
            factors = np.vstack([knots, np.maximum(knots - knots[1:-1, None], 0.0)])
        weights = _weights(term, knots, linear)
        return cls(term, knots, weights, factors - (factors @ weights.mean(axis=0))[:, None])


@dataclass(frozen=True, eq=False)
class Pair(Term):
    sides: list[Numbers | Categories]  # two, each of one column
    knots: list[np.ndarray]  # for each side; empty for categories
    tables: np.ndarray  # (variables, first side's points, second side's points)
    always: bool = False  # whether it was asked for, and is then the plain product

    @classmethod
    def fit(cls, training: Training) -> list[Self]:
        """Those that were asked for. The search for shapes chooses any others."""
        pairs = []
        for names in training.interact:
            own = training._replace(frame=training.frame[list(names)], notes=[])
            terms: list[Numbers | Categories] = [*Numbers.fit(own), *Categories.fit(own)]
            sides = [
                Side.plain(side, _dense(side.transform(own.frame[[name]])))
                for name in names
                for term in terms
                if (side := term.select([name]))
            ]
            pairs.append(cls.asked_for(sides, list(training.frame)))
        return pairs

    @classmethod
    def asked_for(cls, sides: Sequence[Side], names: Collection[str]) -> Self:
        """The plain product, which says how one effect differs between subgroups."""
        pair = cls.offered(*sides, always=True)
        if not len(pair.tables):
            raise ValueError(
                f"{pair.columns[0]!r} and {pair.columns[1]!r} go together so closely that their "
                "interaction cannot be told from their own effects; leave that pair out."
            )
        if pair.name in names:
            raise ValueError(f"The pair {pair.name!r} has the name of a column; rename that.")
        return pair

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
        normal = alone @ gram @ alone.T
        normal += np.diag(RIDGE * normal.diagonal() + 1e-300)
        own = products - np.linalg.solve(normal, alone @ gram @ products.T).T @ alone
        squares = (own @ cells.T) ** 2
        size = squares.mean(axis=1)
        independent = np.outer(*np.split(normal.diagonal()[1:], [len(first.factors)])).ravel()
        whole = np.maximum(np.sum(products @ gram * products, 1), RIDGE * independent)
        is_new = size > (LEAST_ASKED_SHARE if always else LEAST_OWN_SHARE) * whole
        is_spread = len(cells) * size**2 >= FEWEST_ROWS * (squares**2).mean(axis=1)
        tables = own[is_new & (is_spread | always)].reshape(-1, *shape)
        return cls([first.term, second.term], [first.knots, second.knots], tables, always)

    def with_variables(self, places: np.ndarray) -> Self:
        return replace(self, tables=self.tables[places])

    def summed(self, coef: np.ndarray) -> Self:
        """With a variable for each row of coefficients, which is the table that they make."""
        return replace(self, tables=np.tensordot(coef, self.tables, 1))

    def for_contrasts(self, frame: pd.DataFrame, references: Mapping[str, str]) -> Self:
        """Products that owe nothing to the outcome: plain, or else with a bend at each median."""
        quantiles = () if self.always else (0.5,)
        sides = []
        for j, side in enumerate(self.sides):
            column = frame.iloc[:, [j]]
            linear = _dense(side.transform(column))
            reference = None
            if isinstance(side, Categories):
                reference = side.for_contrasts(column, references).reference
            sides.append(Side.plain(side, linear, reference=reference, quantiles=quantiles))
        pair = self.offered(*sides, always=True)
        return replace(pair, always=self.always) if len(pair.tables) else self

    def for_sharing(self, used: Collection[Variable], needed: Collection[str]) -> Self:
        return replace(
            self, sides=[side.for_sharing(side.variables, needed) for side in self.sides]
        )

    def tries(self, n_columns: int) -> float:
        return 1.0 if self.always else n_columns * (n_columns - 1) / 2

    def renamed(self, names: Mapping[str, str]) -> Self:
        return replace(self, sides=[side.renamed(names) for side in self.sides])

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
    def ends(self) -> dict[str, list[float]]:
        """By column of numbers, where it turns flat."""
        each = zip(self.columns, self.knots, strict=True)
        return {name: knots[[0, -1]].tolist() for name, knots in each if len(knots)}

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
        linear = dict(zip(self.columns, map(_dense, blocks), strict=True))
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
        if self.always:  # only its test can say whether there is anything to describe
            return "in the model because it was asked for"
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
        names = in_a_row([" by ".join(term.columns) for term in terms])
        return f"the model had the interaction{'s' if len(terms) > 1 else ''} of {names}"

    def phrase(self, variable: Variable, rising: bool) -> str:
        return " together with ".join(self.columns)

    @property
    def trend(self) -> int:
        return 0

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


def _dense(block: Block) -> np.ndarray:
    return block.values if isinstance(block.values, np.ndarray) else block.values.toarray()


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
