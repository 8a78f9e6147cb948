"""The words of a column of free text, each a variable of its own."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Self

import pandas as pd

from sparsewise.data.words import learn_words, word_shares
from sparsewise.terms.base import Block, Levels, Term, Training, Variable

MOST_WORDS = 10_000  # the commonest; rarer ones are in too few rows to be selected


@dataclass(frozen=True, eq=False)
class Words(Term):
    """A word's weight depends on its own text alone, so a saved model lists only those it uses."""

    name: str
    words: list[str]

    @classmethod
    def fit(cls, training: Training) -> list[Self]:
        terms = []
        for name in training.texts:
            if (learned := learn_words(training.frame[name].tolist(), MOST_WORDS)) is None:
                raise ValueError(
                    f"--text {name!r} has no word that is in two rows or more, and not in nearly "
                    "all. If it holds labels, leave out --text."
                )
            terms.append(cls(name, learned[0]))
        return terms

    @property
    def sources(self) -> Levels:
        return {self.name: []}

    @property
    def variables(self) -> list[Variable]:
        return [Variable(group, label=group) for group in self.groups]

    @property
    def groups(self) -> list[str]:
        return [f"{self.name}: {word}" for word in self.words]

    def transform(self, frame: pd.DataFrame) -> Block:
        return Block(word_shares(frame.iloc[:, 0].tolist(), self.words))

    @classmethod
    def methods(cls, terms: Sequence[Self]) -> str:
        texts = ", ".join(f"{len(term.words):,} words of {term.name}" for term in terms)
        return f"{texts} were weighted by 1 + log(count), scaled for each text's length"

    def phrase(self, variable: Variable, rising: bool) -> str:
        word = variable.label.removeprefix(f"{self.name}: ")
        return f'{"" if rising else "no "}"{word}" in {self.name}'

    def select(self, groups: Collection[str]) -> Self | None:
        words = [word for word in self.words if f"{self.name}: {word}" in groups]
        return replace(self, words=words) if words else None

    def for_sharing(self, used: Collection[Variable], needed: Collection[str]) -> Self:
        each = zip(self.words, self.variables, strict=True)
        return replace(self, words=[word for word, variable in each if variable in used])

    def check(self) -> None:
        if len(set(self.words)) < len(self.words):
            raise ValueError("expected distinct words")
