"""Columns of numbers as they are, and whether a number is missing."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy import stats

from sparsewise._checks import check_finite
from sparsewise.data.column_types import numbers_of
from sparsewise.data.imputation import medians
from sparsewise.data.names import listed
from sparsewise.terms.base import Block, Levels, Term, Training, Variable

FEWEST_GAPS = 5  # with fewer rows on either side, the tests below are not to be trusted
GAP_LEVEL = 0.005  # for all columns together; strict, since a false alarm adds a variable
FEW_VALUES = 10  # up to so many, an outcome is compared by its counts and not by its ranks


@dataclass(frozen=True, eq=False)
class Numbers(Term):
    """One term holds all such columns, so that a table of 50,000 genes is one array."""

    names: list[str]
    fills: np.ndarray  # for each column's gaps; NaN if the model was fitted on an array

    @classmethod
    def fit(cls, training: Training) -> list[Self]:
        numbers = _numeric_columns(training.frame)
        names = list(numbers)
        return [cls(names, medians(numbers_of(numbers, names)))] if names else []

    @property
    def sources(self) -> Levels:
        return dict.fromkeys(self.names)

    @property
    def variables(self) -> list[Variable]:
        return list(map(Variable, self.names))

    @property
    def groups(self) -> list[str]:
        return self.names

    def transform(self, frame: pd.DataFrame) -> Block:
        values = numbers_of(frame, self.names)
        gaps = missing_rows(values, self.names)
        if gaps:
            values = values.copy(order="K")
        for j, rows in gaps.items():
            if np.isnan(self.fills[j]):
                raise ValueError(
                    f"Column {self.names[j]!r} is missing in row {rows[0] + 1} of the data, and "
                    "this model has no value to fill in. Fill it or drop the row."
                )
            values[rows, j] = self.fills[j]
        return Block(values, gaps)

    def select(self, groups: Collection[str]) -> Self | None:
        places = [j for j, name in enumerate(self.names) if name in groups]
        if not places:
            return None
        return replace(self, names=[self.names[j] for j in places], fills=self.fills[places])

    def for_sharing(self, used: Collection[Variable], needed: Collection[str]) -> Self:
        return replace(self, fills=np.where([n in needed for n in self.names], self.fills, 0.0))

    def renamed(self, names: Mapping[str, str]) -> Self:
        return replace(self, names=[names[name] for name in self.names])

    def check(self) -> None:
        if self.fills.shape != (len(self.names),):
            raise ValueError("expected a fill for each column")


@dataclass(frozen=True, eq=False)
class Missing(Term):
    """An indicator of a numeric column's gaps, where they go with the outcome."""

    name: str

    @classmethod
    def fit(cls, training: Training) -> list[Self]:
        numbers = _numeric_columns(training.frame)
        names = list(numbers)
        gappy = [names[j] for j in missing_rows(numbers.to_numpy(), names)]
        telling = []
        for name in gappy:
            gaps = numbers[name].isna().to_numpy()
            if min(gaps.sum(), (~gaps).sum()) < FEWEST_GAPS:
                continue
            p_value = min(_association(gaps, outcome) for outcome in training.outcomes)
            if p_value * len(training.outcomes) < GAP_LEVEL / len(gappy):
                telling.append(name)
        if telling:
            training.notes.append(
                f"Whether {listed(telling)} is missing goes with the target, so that is a "
                "variable too."
            )
        return list(map(cls, telling))

    @property
    def sources(self) -> Levels:
        return {self.name: None}

    @property
    def variables(self) -> list[Variable]:
        return [Variable(self.name, "")]

    def transform(self, frame: pd.DataFrame) -> Block:
        return Block(np.isnan(numbers_of(frame, [self.name])).astype(float))

    @classmethod
    def methods(cls, terms: Sequence[Self]) -> str:
        names = ", ".join(term.name for term in terms)
        return f"an indicator of missingness was added for {names}"

    def phrase(self, variable: Variable, rising: bool) -> str:
        return f"{self.name} {'missing' if rising else 'recorded'}"

    def sizes(self, frame: pd.DataFrame) -> dict[Variable, int]:
        return {Variable(self.name, ""): int(frame.iloc[:, 0].isna().sum())}


def missing_rows(numbers: np.ndarray, names: list[str]) -> dict[int, np.ndarray]:
    """For each column that has NaN, where. Infinity raises `ValueError`."""
    with np.errstate(all="ignore"):
        suspects = np.flatnonzero(~np.isfinite(numbers.sum(axis=0))).tolist()
    found = {}
    for j in suspects:
        gaps = np.isnan(numbers[:, j])
        check_finite(np.where(gaps, 0.0, numbers[:, j])[:, None], [names[j]])
        if gaps.any():
            found[j] = np.flatnonzero(gaps)
    return found


def _numeric_columns(frame: pd.DataFrame) -> pd.DataFrame:
    labels = frame.select_dtypes("category").columns
    return frame.drop(columns=labels) if len(labels) else frame


def _association(gaps: np.ndarray, outcome: np.ndarray) -> float:
    codes, values = pd.factorize(outcome)
    if len(values) > FEW_VALUES and outcome.dtype != object:
        return float(stats.mannwhitneyu(outcome[gaps], outcome[~gaps]).pvalue)
    return float(stats.chi2_contingency(stats.contingency.crosstab(gaps, codes).count).pvalue)
