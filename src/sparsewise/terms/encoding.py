"""From a table's columns to the matrix of its variables, through a list of terms."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self, TypeVar

import numpy as np
import pandas as pd
from scipy import sparse

from sparsewise._checks import Matrix
from sparsewise.data.names import counted, distinct
from sparsewise.terms.base import Block, Levels, Term, Training, Variable
from sparsewise.terms.categories import Categories, coded_levels
from sparsewise.terms.curves import Curve
from sparsewise.terms.numbers import Missing, Numbers
from sparsewise.terms.pairs import Pair
from sparsewise.terms.words import Words

KINDS: list[type[Term]] = [Numbers, Categories, Missing, Curve, Pair, Words]
"""An analysis asks each for its terms, and a model file may hold any of them."""

# X is sparse if indicators add more than so many variables, and leave most of its cells zero.
MOST_DENSE_INDICATORS, MOST_SPARSE_DENSITY = 100, 0.25

Kind = TypeVar("Kind", bound=Term)


class Encoded(NamedTuple):
    X: Matrix
    gaps: sparse.csr_array | None  # a mask of the numbers that were filled
    n_missing: dict[str, int]  # for each numeric column that has gaps
    unseen: list[str]  # a note for each column that has new levels

    def notes(self, expected: Collection[str] = ()) -> list[str]:
        """What had to be assumed, but for gaps in the `expected` columns."""
        return [
            f"{name!r} is missing in {counted(count, 'row')}; used the typical training value."
            for name, count in self.n_missing.items()
            if name not in expected
        ] + self.unseen


@dataclass(frozen=True, eq=False, repr=False)
class Encoding:
    """All that is learned from the training rows.

    The variables stand in the order of their groups: the columns', and then any others.
    """

    names: list[str]  # of the source columns
    terms: list[Term]

    @classmethod
    def fit(cls, training: Training) -> Self:
        return cls(list(training.frame), [term for kind in KINDS for term in kind.fit(training)])

    @classmethod
    def of_numbers(cls, names: list[str], fills: np.ndarray | None = None) -> Self:
        """For columns that are variables already. Without `fills`, a gap is refused."""
        return cls(names, [Numbers(names, np.full(len(names), np.nan) if fills is None else fills)])

    @classmethod
    def of_columns(cls, columns: Levels, fills: np.ndarray) -> Self:
        """`fills` has each variable's value where a number is missing or a level is unseen."""
        terms: list[Term] = []
        numeric: dict[str, int] = {}
        start = 0
        for name, levels in columns.items():
            width = 1 if levels is None else len(coded_levels(levels))
            if levels is None:
                numeric[name] = start
            else:
                terms.append(Categories(name, levels, fills[start : start + width]))
            start += width
        if numeric:
            terms.insert(0, Numbers(list(numeric), fills[list(numeric.values())]))
        return cls(list(columns), terms)

    def __repr__(self) -> str:
        return f"<{counted(len(self.names), 'column')} as {counted(len(self.owners), 'variable')}>"

    @cached_property
    def columns(self) -> Levels:
        """How each source column is to be read."""
        columns: Levels = dict.fromkeys(self.names)
        for term in self.terms:
            columns |= term.sources
        return columns

    @cached_property
    def is_numeric(self) -> bool:
        """Whether the variables are just the columns."""
        return len(self.terms) == 1 and isinstance(self.terms[0], Numbers)

    @cached_property
    def groups(self) -> list[str]:
        """What is selected as a whole: each column, and then any term of several columns."""
        if self.is_numeric:
            return self.names
        own = (group for term in self.terms for group in term.groups)
        return list(dict.fromkeys([*self.names, *own]))

    @cached_property
    def owners(self) -> np.ndarray:
        """For each variable, the position of its group."""
        return np.sort(self._owners_by_term)

    @cached_property
    def variables(self) -> list[Variable]:
        by_term = [variable for term in self.terms for variable in term.variables]
        return [by_term[k] for k in self._order.tolist()]

    @cached_property
    def labels(self) -> list[str]:
        """The variables' names, no two alike. A column `k=x` keeps its name before a level."""
        taken = set(self.names)
        labels = [
            f"{variable} (level)" if variable.level is not None and text in taken else text
            for variable, text in zip(self.variables, map(str, self.variables), strict=True)
        ]
        return labels if len(set(labels)) == len(labels) else distinct(labels)

    def term_of(self, variable: int) -> Term:
        return self.terms[int(np.searchsorted(self._ends, self._order[variable], "right"))]

    def terms_of(self, kind: type[Kind]) -> list[Kind]:
        return [term for term in self.terms if isinstance(term, kind)]

    @property
    def references(self) -> dict[str, str]:
        """The levels that have no variable, by column."""
        terms = self.terms_of(Categories)
        return {term.name: term.reference for term in terms if term.reference is not None}

    @property
    def flagged(self) -> list[str]:
        """The numeric columns whose gaps are a second variable."""
        return [term.name for term in self.terms_of(Missing)]

    def in_groups(self, groups: Collection[str]) -> np.ndarray:
        """A mask of the variables."""
        wanted = set(groups)
        return np.array([group in wanted for group in self.groups], bool)[self.owners]

    def groups_of(self, variables: np.ndarray) -> list[str]:
        """Those of the variables at these positions, in order."""
        return [self.groups[k] for k in np.unique(self.owners[variables]).tolist()]

    def select(self, groups: Collection[str]) -> "Encoding":
        """The encoding that gives just the variables in these groups, from just their columns."""
        wanted = set(groups)
        terms = [part for term in self.terms if (part := term.select(wanted)) is not None]
        needed = {name for term in terms for name in term.sources}
        return Encoding([name for name in self.names if name in needed], terms)

    def for_sharing(self, used: np.ndarray) -> "Encoding":
        """For a model that uses the variables at these positions. Others may be left out."""
        variables = {self.variables[j] for j in used.tolist()}
        needed = set(self.select(self.groups_of(used)).names)
        for pair in self.terms_of(Pair):  # whose tables have a place for every level
            needed.update(pair.columns)
            variables.update(
                each for side in pair.sides for each in side.variables if each.level is not None
            )
        return Encoding(self.names, [term.for_sharing(variables, needed) for term in self.terms])

    def renamed(self, names: list[str]) -> "Encoding":
        changes = dict(zip(self.names, names, strict=True))
        return Encoding(names, [term.renamed(changes) for term in self.terms])

    def for_contrasts(self, frame: pd.DataFrame, references: Mapping[str, str]) -> "Encoding":
        terms = [term.for_contrasts(own, references) for term, own in self._with_sources(frame)]
        return Encoding(self.names, terms)

    def sizes(self, frame: pd.DataFrame) -> dict[Variable, int]:
        """The number of rows behind each indicator, and each reference."""
        sizes: dict[Variable, int] = {}
        for term, own in self._with_sources(frame):
            sizes |= term.sizes(own)
        return sizes

    def encode(self, frame: pd.DataFrame | sparse.sparray) -> Encoded:
        """`frame` has the source columns in order, under any labels, and is not changed."""
        if sparse.issparse(frame):
            return Encoded(frame if self.is_numeric else self._from_sparse(frame), None, {}, [])
        blocks = [term.transform(own) for term, own in self._with_sources(frame)]
        places = np.split(np.argsort(self._order), self._ends[:-1])[: len(blocks)]
        shape = len(frame), len(self.owners)
        gaps = {
            int(own[j]): rows
            for block, own in zip(blocks, places, strict=True)
            for j, rows in block.gaps.items()
        }
        return Encoded(
            X=blocks[0].values if self.is_numeric else self._assemble(blocks, places, shape),
            gaps=_mask(gaps, shape),
            n_missing={self.groups[self.owners[j]]: len(rows) for j, rows in gaps.items()},
            unseen=list(dict.fromkeys(note for block in blocks for note in block.notes)),
        )

    def _from_sparse(self, X: sparse.sparray) -> sparse.csr_array:
        """Such columns are numbers without gaps. Only those of other terms are made dense."""
        X = sparse.csc_array(X)
        parts = [
            X[:, pd.Index(self.names).get_indexer(term.names)]
            if isinstance(term, Numbers)
            else sparse.csc_array(term.transform(own).values)
            for term, own in self._with_sources(X)
        ]
        return sparse.csr_array(sparse.hstack(parts, format="csc")[:, self._order])

    def _with_sources(self, frame: pd.DataFrame) -> Iterator[tuple[Term, pd.DataFrame]]:
        if self.is_numeric:
            yield self.terms[0], frame
            return
        positions = {name: j for j, name in enumerate(self.names)}
        for term in self.terms:
            own = [positions[name] for name in term.sources]
            if not sparse.issparse(frame):
                yield term, frame.iloc[:, own]
            elif isinstance(term, Numbers):  # which learn nothing from the rows
                yield term, pd.DataFrame()
            else:
                yield term, pd.DataFrame(frame[:, own].toarray())

    @cached_property
    def _owners_by_term(self) -> np.ndarray:
        if self.is_numeric:
            return np.arange(len(self.names))
        positions = {group: k for k, group in enumerate(self.groups)}
        return np.array([positions[group] for term in self.terms for group in term.groups], int)

    @cached_property
    def _order(self) -> np.ndarray:
        """Each variable's place among those of all the terms, taken term by term."""
        return np.argsort(self._owners_by_term, kind="stable")

    @cached_property
    def _ends(self) -> np.ndarray:
        return np.cumsum([len(term.groups) for term in self.terms], dtype=int)

    def _assemble(
        self, blocks: list[Block], places: list[np.ndarray], shape: tuple[int, int]
    ) -> Matrix:
        few = shape[1] - len(self.names) <= MOST_DENSE_INDICATORS
        if few or len(self.names) > MOST_SPARSE_DENSITY * shape[1]:
            X = np.zeros(shape, order="F")
            for (values, *_), own in zip(blocks, places, strict=True):
                if isinstance(values, np.ndarray):
                    X[:, own] = values
                else:
                    X[values.row, own[values.col]] = values.data
            return X
        parts = [sparse.coo_array(block.values) for block in blocks]
        values = np.concatenate([part.data for part in parts], dtype=float)
        index = np.int32 if max(len(values), *shape) < 2**31 else np.int64  # as scikit-learn needs
        rows = np.concatenate([part.row for part in parts], dtype=index)
        variables = [own[part.col] for part, own in zip(parts, places, strict=True)]
        return sparse.csr_array((values, (rows, np.concatenate(variables, dtype=index))), shape)


def _mask(rows_by_column: dict[int, np.ndarray], shape: tuple[int, int]) -> sparse.csr_array | None:
    if not rows_by_column:
        return None
    rows = np.concatenate(list(rows_by_column.values())).astype(np.int32)
    columns = np.repeat(list(rows_by_column), list(map(len, rows_by_column.values())))
    return sparse.csr_array((np.ones(len(rows), bool), (rows, columns.astype(np.int32))), shape)
