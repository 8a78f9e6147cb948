"""The words of a column of free text, each a variable of its own."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from sparsewise.data.words import learn_words, word_weights
from sparsewise.terms.base import Block, Levels, Term, Training, Variable

MOST_WORDS = 10_000  # the commonest; rarer ones are in too few rows to be selected


@dataclass(frozen=True, eq=False)
class Words(Term):
    """A row's weights have length 1 over the whole vocabulary, so a part of it needs it all."""

    name: str
    vocabulary: list[str]
    rarities: np.ndarray  # each word's inverse document frequency
    shown: np.ndarray  # the places of the words that are variables

    @classmethod
    def fit(cls, training: Training) -> list[Self]:
        terms = []
        for name in training.texts:
            if (learned := learn_words(training.frame[name].tolist(), MOST_WORDS)) is None:
                raise ValueError(
                    f"--text {name!r} has no word that is in two rows or more, and not in nearly "
                    "all. If it holds labels, leave out --text."
                )
            words, rarities = learned
            terms.append(cls(name, words, rarities, np.arange(len(words))))
        return terms

    @property
    def sources(self) -> Levels:
        return {self.name: []}

    @property
    def variables(self) -> list[Variable]:
        return [Variable(group, label=group) for group in self.groups]

    @property
    def groups(self) -> list[str]:
        return [f"{self.name}: {self.vocabulary[j]}" for j in self.shown.tolist()]

    def transform(self, frame: pd.DataFrame) -> Block:
        weights = word_weights(frame.iloc[:, 0].tolist(), self.vocabulary, self.rarities)
        return Block(sparse.coo_array(weights[:, self.shown]))

    @classmethod
    def methods(cls, terms: Sequence[Self]) -> str:
        texts = ", ".join(f"{len(term.vocabulary):,} words of {term.name}" for term in terms)
        return f"{texts} were weighted by tf-idf, without English stop words"

    def phrase(self, variable: Variable, rising: bool) -> str:
        word = variable.label.removeprefix(f"{self.name}: ")
        return f'{"" if rising else "no "}"{word}" in {self.name}'

    def select(self, groups: Collection[str]) -> Self | None:
        places = [k for k, group in enumerate(self.groups) if group in groups]
        return replace(self, shown=self.shown[places]) if places else None

    def check(self) -> None:
        count = len(self.vocabulary)
        if self.rarities.shape != (count,) or not len(set(self.vocabulary)) == count > 0:
            raise ValueError("expected distinct words, with a rarity for each")
        if not (np.isfinite(self.rarities).all() and self.rarities.min() > 0):
            raise ValueError("expected rarities above 0")
        places = self.shown
        if places.dtype.kind != "i" or places.ndim != 1 or not np.isin(places, range(count)).all():
            raise ValueError("expected the places of words")
