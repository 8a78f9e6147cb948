"""The variables of curves and pairs, made from those of a linear encoding and set beside them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from sparsewise._checks import Matrix
from sparsewise.data.dataset import Dataset
from sparsewise.path.tasks import Task
from sparsewise.selection.corners import with_few_corners
from sparsewise.terms.categories import Categories
from sparsewise.terms.curves import Curve
from sparsewise.terms.encoding import Encoding
from sparsewise.terms.numbers import Numbers
from sparsewise.terms.shapes import Shape, linear_part

# Of the many variables that a shape is offered, some fit noise by chance; so they cost more.
FACTORS = {"line": 1.0, "hinge": 1.3, "ramp": 1.3, "step": 1.5}
PAIR_FACTOR = 1.6
MOST_LEVELS = 12  # of a column that is pruned as a whole


@dataclass(frozen=True, eq=False)
class Columns:
    """The columns of a linear encoding, and what each may do."""

    encoding: Encoding
    signs: Mapping[str, int] = field(default_factory=dict)
    interact: Collection[tuple[str, str]] = ()  # the pairs that are in every model

    def is_taken(self, first: str, second: str) -> bool:
        return (first, second) in self.interact or (second, first) in self.interact

    def may_bend(self, name: str) -> bool:
        """The first column of such a pair is to have one slope in each subgroup."""
        return name in self.fills and all(name != first for first, _ in self.interact)

    @cached_property
    def places(self) -> dict[str, np.ndarray]:
        """The variables that hold each column's number or its levels."""
        encoding = self.encoding
        if encoding.is_numeric:
            return dict(zip(encoding.names, np.arange(len(encoding.names))[:, None], strict=True))
        positions = {variable: k for k, variable in enumerate(encoding.variables)}
        places: dict[str, list[int]] = {}
        for term in [*encoding.terms_of(Numbers), *encoding.terms_of(Categories)]:
            for variable in term.variables:
                places.setdefault(variable.column, []).append(positions[variable])
        return {name: np.array(places[name]) for name in encoding.names if name in places}

    @cached_property
    def fills(self) -> dict[str, float]:
        """Of the columns of numbers."""
        terms = self.encoding.terms_of(Numbers)
        return {n: fill for t in terms for n, fill in zip(t.names, t.fills.tolist(), strict=True)}

    @cached_property
    def categories(self) -> dict[str, Categories]:
        return {term.name: term for term in self.encoding.terms_of(Categories) if term.coded}

    def values(self, X: Matrix, names: Collection[str]) -> dict[str, np.ndarray]:
        """The (rows, variables) of each of these columns."""
        places = [self.places[name] for name in names]
        if not places:
            return {}
        block = dense(X[:, np.concatenate(places)])
        return dict(zip(names, np.hsplit(block, np.cumsum(list(map(len, places)))), strict=False))

    def term(self, name: str) -> Numbers | Categories:
        """Of this column alone."""
        return self.categories.get(name) or Numbers([name], np.array([self.fills[name]]))

    def variables(self, X: Matrix, shapes: list[Shape], straight: np.ndarray) -> Matrix:
        """From the linear variables, those at the places `straight` and then each shape's."""
        values = self.values(X, dict.fromkeys(name for shape in shapes for name in shape.sources))
        n_dense = 0 if sparse.issparse(X) else len(straight)
        ends = np.cumsum([n_dense, *(len(shape.basis) for shape in shapes)])
        found = np.empty((X.shape[0], ends[-1]), order="F")
        for shape, start, stop in zip(shapes, ends, ends[1:], strict=False):
            found[:, start:stop] = shape.weights(values) @ shape.basis.T
        if sparse.issparse(X):
            parts = [sparse.csc_array(X)[:, straight], sparse.csc_array(found)]
            return sparse.hstack(parts, format="csc")
        found[:, :n_dense] = X[:, straight]
        return found


def dense(X: Matrix) -> np.ndarray:
    return np.asarray(X.toarray() if sparse.issparse(X) else X, float)


@dataclass(frozen=True, eq=False)
class Basis:
    """The variables of one fit: the linear ones, less those that bend, and then the shapes'."""

    columns: Columns
    linear: Task
    shapes: list[Shape]

    @property
    def straight(self) -> np.ndarray:
        bent = [self.columns.places[s.name][0] for s in self.shapes if isinstance(s, Curve)]
        return np.delete(np.arange(len(self.linear.options.factors)), bent)

    @property
    def task(self) -> Task:
        options = self.linear.options
        straight = self.straight
        factors = [options.factors[straight]]
        signs = [] if options.signs is None else [options.signs[straight]]
        for shape in self.shapes:
            if isinstance(shape, Curve):
                own = np.array([FACTORS[kind] for kind in shape.kinds])
                own[0] = options.factors[self.columns.places[shape.name][0]]
            else:
                own = np.full(len(shape.basis), PAIR_FACTOR)
            factors.append(own)
            signs.append(np.full(len(own), self.columns.signs.get(shape.name, 0)))
        held = None if options.signs is None else np.concatenate(signs)
        options = replace(options, factors=np.concatenate(factors), signs=held)
        return replace(self.linear, options=options)

    @property
    def owners(self) -> np.ndarray:
        """For each variable its group in the encoding, or for a pair a code after all of those."""
        encoding = self.columns.encoding
        owners = [encoding.owners[self.straight]]
        for k, shape in enumerate(self.shapes):
            code = len(encoding.groups) + k
            if isinstance(shape, Curve):
                code = encoding.owners[self.columns.places[shape.name][0]]
            owners.append(np.full(len(shape.basis), code))
        return np.concatenate(owners)

    @property
    def bends(self) -> np.ndarray:
        """A mask of the curves' variables other than their lines."""
        parts = [isinstance(s, Curve) & (np.arange(len(s.basis)) > 0) for s in self.shapes]
        return np.concatenate([np.zeros(len(self.straight), bool), *parts])

    @property
    def units(self) -> np.ndarray:
        """What is pruned as a whole: a column, a pair, or a curve's bends without its line."""
        owners = self.owners
        straight = owners[: len(self.straight)]
        # The few of many levels that entered first are the lucky ones, and must not bring the rest.
        alone = np.flatnonzero(np.bincount(straight)[straight] > MOST_LEVELS)
        owners[alone] = owners.max() + 1 + np.arange(len(alone))
        return 2 * owners + self.bends

    def rows(self, data: Dataset) -> Dataset:
        X = self.columns.variables(data.X, self.shapes, self.straight)
        return replace(data, X=X, names=None, gaps=None)

    def split(self, coef: np.ndarray) -> list[np.ndarray]:
        """The straight variables' part of the last axis, and then each shape's."""
        sizes = [len(self.straight), *(len(shape.basis) for shape in self.shapes)]
        return np.split(coef, np.cumsum(sizes)[:-1], axis=-1)

    def narrowed(self, coef: np.ndarray) -> "Basis":
        """With just the shapes and variables that this model uses, and each curve's line."""
        shapes = []
        for shape, used in zip(
            self.shapes, self.split(np.asarray(coef.any(axis=0)))[1:], strict=True
        ):
            if used.any():
                used[0] |= isinstance(shape, Curve)
                shapes.append(shape.with_variables(np.flatnonzero(used)))
        return replace(self, shapes=shapes)

    def encoded(
        self, coef: np.ndarray, intercept: np.ndarray, data: Dataset, precision: np.ndarray
    ) -> tuple[Encoding, np.ndarray, np.ndarray]:
        """Each shape becomes one variable for each response that has it, and keeps few corners.

        A curve that neither bends nor clips a value goes back among the straight lines.
        """
        linear = self.columns.encoding
        straight = np.zeros((len(coef), len(linear.owners)))
        straight[:, self.straight], *parts = self.split(coef)
        intercept = intercept.astype(float)
        shapes = []
        coefs = [straight]
        for offered, own in zip(self.shapes, parts, strict=True):
            if not (users := own.any(axis=1)).any():
                continue
            used = np.flatnonzero(own.any(axis=0))
            shape = offered.with_variables(used).summed(own[users][:, used])
            if isinstance(shape, Curve):
                x = self.columns.values(data.X, [shape.name])[shape.name][:, 0]
                sign = self.columns.signs.get(shape.name, 0)
                shape, shifts = with_few_corners(shape, x, precision, sign)
                intercept[users] += shifts
                if shape.is_straight and shape.knots[0] <= x.min() and x.max() <= shape.knots[-1]:
                    slopes = (shape.values[:, -1] - shape.values[:, 0]) / np.ptp(shape.knots)
                    straight[users, self.columns.places[shape.name][0]] = slopes
                    intercept[users] += shape.values[:, 0] - slopes * shape.knots[0]
                    continue
            shapes.append(shape)
            coefs.append(np.eye(len(coef))[:, users])
        encoding = Encoding(linear.names, [*linear.terms, *shapes])
        if not self.linear.loss.has_intercept:
            intercept = np.zeros(len(coef))
        return encoding, np.hstack(coefs)[:, _order(linear, shapes, encoding)], intercept


def variables_of(encoding: Encoding, X: Matrix) -> Matrix:
    """All the variables of an encoding, from those of its `linear_part`."""
    shapes = [term for term in encoding.terms if isinstance(term, Shape)]
    if not shapes:
        return X
    linear = linear_part(encoding)
    return Columns(linear).variables(X, shapes, np.arange(X.shape[1]))[
        :, _order(linear, shapes, encoding)
    ]


def _order(linear: Encoding, shapes: list[Shape], both: Encoding) -> np.ndarray:
    """For each variable of `both`, its place among the linear ones and then the shapes'."""
    added = [variable for shape in shapes for variable in shape.variables]
    places = {variable: k for k, variable in enumerate([*linear.variables, *added])}
    return np.array([places[variable] for variable in both.variables])


def far_limits(X: Matrix) -> np.ndarray:
    """(variables, 2): each variable's range, widened by half of itself on either side."""
    low, high = (dense(end).ravel() for end in (X.min(axis=0), X.max(axis=0)))
    return np.column_stack([low - (high - low) / 2, high + (high - low) / 2])


def within(X: Matrix, limits: np.ndarray) -> Matrix:
    """X with its values clipped, so that a wild one cannot make a straight line explode."""
    if not sparse.issparse(X):
        return X.clip(limits[:, 0], limits[:, 1])
    X = sparse.csr_array(X, dtype=float, copy=True)
    X.data = X.data.clip(*limits[X.indices].T)
    return X
