"""The levels of a categorical column, each as an indicator."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from sparsewise.data.column_types import labels_of
from sparsewise.data.names import counted, listed, words_in
from sparsewise.terms.base import Block, Levels, Term, Training, Variable

OTHER = "(other)"  # the level that rare ones are pooled in

# A level of a handful of rows would get a coefficient for one outlier among them. In a table of
# under a hundred rows, a handful is fewer.
HANDFUL, ROWS_PER_HANDFUL = 5, 20
FEW_LEVELS = 12  # so many are a classification, such as the months; more may be anyone's names
PERSON = re.compile(
    r"(patient|subject|participant|respondent|donor|person|customer|employee|student|member|user"
    r"|family|household) ?(id|no|nr|number|code|name)?|id|mrn|(first|last|full|sur)? ?name"
)


@dataclass(frozen=True, eq=False)
class Categories(Term):
    name: str
    levels: list[str]  # with "" for a gap
    unseen: np.ndarray  # the indicators of a level that the training rows lack
    reference: str | None = None  # a level that has no indicator
    pooled: list[str] = field(default_factory=list)  # the levels that count as OTHER
    of_people: bool = False  # whether the levels seem to be people, or groups of a few
    is_open: bool = False  # whether levels without an effect were left out, so others are no news

    @classmethod
    def of(
        cls,
        name: str,
        sizes: Mapping[str, int],
        pooled: Iterable[str] = (),
        reference: str | None = None,
    ) -> Self:
        """From the rows at each level. An unseen level counts as a rare one, if any is pooled.

        Otherwise it gets the average effect. Among a few levels, all zeros would mean whichever
        the penalty happened to leave without a coefficient.
        """
        pooled = in_order(pooled)
        sizes = _pool(sizes, pooled)
        levels = in_order(sizes)
        shares = [
            float(level == OTHER) if pooled else sizes[level] / sizes.total()
            for level in coded_levels(levels, reference)
        ]
        of_people = len(levels) > FEW_LEVELS and bool(
            PERSON.fullmatch(words_in(name).strip()) or np.median(list(sizes.values())) <= HANDFUL
        )
        return cls(name, levels, np.array(shares), reference, pooled, of_people)

    @classmethod
    def fit(cls, training: Training) -> list[Self]:
        handful = min(HANDFUL, len(training.frame) // ROWS_PER_HANDFUL - 1)
        terms = [
            cls._with_rare_levels_pooled(name, column, 0 if name in training.kept else handful)
            for name, column in training.frame.select_dtypes("category").items()
            if name not in training.texts
        ]
        if pooled := [term for term in terms if term.pooled]:
            count = counted(sum(len(term.pooled) for term in pooled), "level")
            names = listed([term.name for term in pooled])
            training.notes.append(f"Pooled {count} of a handful of rows as {OTHER}, in {names}.")
        # Of many levels most have no effect. If a new one has none either, they need not be saved.
        return [
            replace(term, unseen=0 * term.unseen)
            if term.has_many_levels and not (term.pooled or term.name in training.kept)
            else term
            for term in terms
        ]

    @classmethod
    def _with_rare_levels_pooled(cls, name: str, column: pd.Series, handful: int) -> Self:
        sizes = level_sizes(column)
        counts = list(sizes.values())
        typical = np.median(np.repeat(counts, counts))  # in a balanced design no level is rare
        rare = [
            level
            for level, size in sizes.items()
            if size <= handful and (size < typical / 2 or size == 1)
        ]
        if not 0 < len(rare) < len(sizes):
            return cls.of(name, sizes)
        if sum(sizes[level] for level in rare) > handful:
            return cls.of(name, sizes, rare)
        # Even together they are too few for a variable. One other level is then a constant.
        return cls.of(name, sizes, sizes if len(rare) == len(sizes) - 1 else rare, OTHER)

    @property
    def sources(self) -> Levels:
        return {self.name: self.levels}

    @property
    def has_many_levels(self) -> bool:
        return len(self.levels) > FEW_LEVELS

    @cached_property
    def coded(self) -> list[str]:
        return coded_levels(self.levels, self.reference)

    @property
    def variables(self) -> list[Variable]:
        return [Variable(self.name, level) for level in self.coded]

    def transform(self, frame: pd.DataFrame) -> Block:
        codes, labels = labels_of(frame.iloc[:, 0])
        no_variable, unknown = -1, -2
        places = dict.fromkeys(self.levels, no_variable)
        places |= {level: j for j, level in enumerate(self.coded)}
        if self.pooled:
            places |= dict.fromkeys(self.pooled, places[OTHER])
        found = np.array([places.get(label, unknown) for label in labels], int)[codes]
        known = np.flatnonzero(found >= 0)
        new = np.flatnonzero(found == unknown)
        stand_ins = np.flatnonzero(self.unseen)
        rows = np.append(known, np.repeat(new, len(stand_ins)))
        variables = np.append(found[known], np.tile(stand_ins, len(new)))
        values = np.append(np.ones(len(known)), np.tile(self.unseen[stand_ins], len(new)))
        indicators = sparse.coo_array((values, (rows, variables)), (len(frame), len(self.coded)))
        if self.is_open or not len(new):
            return Block(indicators)
        unlisted = dict.fromkeys(text or "(missing)" for text in labels if text not in places)
        rare = "rare or " if self._pools_unseen and not self.pooled else ""
        note = (
            f"{self.name!r} has the {rare}unseen category {listed(list(unlisted))} in "
            f"{counted(len(new), 'row')}; used {self._stand_in}."
        )
        return Block(indicators, notes=[note])

    @property
    def _pools_unseen(self) -> bool:
        in_pool = [level == OTHER for level in self.coded]
        return OTHER in self.levels and np.array_equal(self.unseen, in_pool)

    @property
    def _stand_in(self) -> str:
        if self._pools_unseen:
            return OTHER
        return "the average over the known ones" if self.unseen.any() else "no level's effect"

    @classmethod
    def methods(cls, terms: Sequence[Self]) -> str:
        if any(term.pooled for term in terms):
            return "categories were coded as indicators after pooling rare levels"
        return "categories were coded as indicators"

    def phrase(self, variable: Variable, rising: bool) -> str:
        level = variable.level or "missing"
        others = [other or "missing" for other in self.levels if other != variable.level]
        if len(others) == 1:
            return f"{self.name} = {level if rising else others[0]}"
        # A pool that is too small for a variable is nothing to compare with.
        if self.reference is None or self.reference == OTHER:
            return f"{self.name} {'=' if rising else 'other than'} {level}"
        reference = self.reference or "missing"
        high, low = (level, reference) if rising else (reference, level)
        return f"{self.name} = {high} (rather than {low})"

    def sizes(self, frame: pd.DataFrame) -> dict[Variable, int]:
        sizes = _pool(level_sizes(frame.iloc[:, 0]), self.pooled)
        return {Variable(self.name, level): sizes[level] for level in self.levels}

    def for_contrasts(self, frame: pd.DataFrame, references: Mapping[str, str]) -> Self:
        """Each level is set against the one that is given, or else the largest.

        Gaps and pooled levels are mixtures, so they are the reference only if there is no other.
        """
        sizes = {variable.level: size for variable, size in self.sizes(frame).items()}
        largest = max(self.levels, key=lambda level: (level not in ("", OTHER), sizes[level]))
        reference = references.get(self.name, largest)
        if reference in self.pooled:
            raise ValueError(
                f"--reference {self.name}={reference} has too few rows; choose a larger level."
            )
        return replace(self, reference=reference, unseen=np.zeros(len(self.levels) - 1))

    def for_sharing(self, used: Collection[Variable], needed: Collection[str]) -> Self:
        """A level keeps its name only if its effect is not a new level's, or there are few."""
        matters = np.array([variable in used for variable in self.variables], bool)
        is_needed = self.name in needed or matters.any()
        if is_needed and (not self.has_many_levels or self.unseen[matters].any() or matters.all()):
            return replace(self, pooled=[]) if self._pools_unseen else self
        named = [level for level, own in zip(self.coded, matters, strict=True) if own]
        if OTHER in named:  # from an older file, in which a new level is not in the pool
            return self
        return replace(
            self,
            levels=in_order([*named, OTHER]),
            unseen=np.zeros(len(named)),
            reference=OTHER,
            pooled=[],
            of_people=self.of_people and bool(named),
            is_open=True,
        )

    @property
    def personal(self) -> str:
        if not self.of_people:
            return ""
        return f"values of {self.name!r}, which seem to name people or groups of a few rows"

    def renamed(self, names: Mapping[str, str]) -> Self:
        return replace(self, name=names[self.name])

    def check(self) -> None:
        if not len(set(self.levels)) == len(self.levels) > 0:
            raise ValueError("expected one or more levels, without repeats")
        for level in (self.reference, OTHER if self.pooled else None):
            if level is not None and level not in self.levels:
                raise ValueError(f"expected the level {level!r} in {self.name!r}")
        if self.unseen.shape != (len(self.coded),) or not np.isfinite(self.unseen).all():
            raise ValueError("expected a finite value of each indicator for unseen levels")


def in_order(levels: Iterable[str]) -> list[str]:
    return sorted(set(levels), key=lambda level: (level.casefold(), level))


def coded_levels(levels: list[str], reference: str | None = None) -> list[str]:
    """Those that get a variable. A penalty needs no reference, but of two, one says it all."""
    if reference is None:
        return levels[1:] if len(levels) == 2 else levels
    return [level for level in levels if level != reference]


def level_sizes(column: pd.Series) -> Counter[str]:
    codes, labels = labels_of(column)
    sizes: Counter[str] = Counter()
    for label, size in zip(labels, np.bincount(codes).tolist(), strict=True):
        sizes[label] += size
    return sizes


def _pool(sizes: Mapping[str, int], pooled: Sequence[str]) -> Counter[str]:
    sizes = Counter(sizes)
    if pooled:
        total = sum(sizes.pop(level, 0) for level in pooled)
        sizes[OTHER] += total
    return sizes
