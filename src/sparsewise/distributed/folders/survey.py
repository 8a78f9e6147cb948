"""The first pass over a partitioned table: enough of each column to decide what it is."""

import unicodedata
from collections import Counter
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sparsewise.data.column_types import Kind, judge_text
from sparsewise.data.spellings import EITHER_NUMBER, MISSING_NUMBER
from sparsewise.tables import triage
from sparsewise.tables.reading.values import with_gaps

MOST_LEVELS = 1000  # each is a row and a column of the Gram matrix
SAMPLE = 100  # values; enough to tell an identifier or a few classes by
CROWDED = f"having more than {MOST_LEVELS:,} different values"


class Numbers(NamedTuple):
    """A numeric column, without its gaps."""

    present: int
    low: float
    high: float
    head: np.ndarray  # its first values
    sample: np.ndarray  # its first distinct ones
    sums: np.ndarray  # of the values, and of their squares

    @property
    def effective_count(self) -> float:
        """Kish's effective sample size, were these weights."""
        return float(self.sums[0] ** 2 / self.sums[1])

    def unusable_because(self, name: str, first: bool) -> str | None:
        later = self.sample[~np.isin(self.sample, self.head)]
        like_it = np.append(self.head, later if self.present else np.nan)
        counts_rows = first and self.high - self.low + 1 >= self.present
        return triage.unusable_because(name, like_it, first=counts_rows)


class Labels(NamedTuple):
    """A text column. Counting stops at one value more than `MOST_LEVELS`."""

    counts: Counter[str]
    blanks: int  # counted in full

    @property
    def crowded(self) -> bool:
        return len(self.counts) > MOST_LEVELS

    def levels(self, name: str, notes: list[str]) -> dict[str, str]:
        """The level that each spelling stands for, "" being missing."""
        spelt = [text for text, _ in self.counts.most_common()]
        labels = np.array([unicodedata.normalize("NFC", text) for text in spelt], object)
        levels = triage.respell(name, with_gaps(labels), notes)
        return dict(zip(spelt, levels, strict=True))

    def unusable_because(self, name: str, first: bool) -> str | None:
        levels = self.levels(name, [])
        repeats = np.minimum([self.counts[text] for text in levels], 2 * len(levels))
        reason = triage.unusable_because(name, np.array([*levels.values()], object).repeat(repeats))
        return reason or (CROWDED if self.crowded else None)

    def refuse_numbers(self, name: str) -> None:
        """A column of amounts must not become hundreds of categories."""
        counts = {t: n for t, n in self.counts.items() if t.lower() not in MISSING_NUMBER}
        verdict = judge_text(counts, readable=())  # the passes read no text as numbers
        is_in_parts = verdict.kind is Kind.IN_PARTS and not triage.is_named_like_an_identifier(name)
        if is_in_parts or verdict.kind is Kind.SPOILT_NUMBERS:
            amounts = {*verdict.with_units, *filter(EITHER_NUMBER.match, counts)}
            words = [text for text in counts if text not in amounts]
            stray = f", and has {words[0]!r} among them" if words else ""
            raise ValueError(
                f"Column {name!r} holds numbers stored as text{stray}. Store it as numbers, or "
                "name it in --drop or --categorical."
            )


Survey = dict[str, Any]  # for each column, its `Numbers` or its `Labels`


def survey(frame: pd.DataFrame) -> Survey:
    return {
        name: _numbers(name, column.to_numpy()) if column.dtype.kind == "f" else _labels(column)
        for name, column in frame.items()
    }


def _numbers(name: str, column: np.ndarray) -> Numbers:
    present = column[~np.isnan(column)]
    if np.isinf(present).any():
        raise ValueError(f"Column {name!r} holds infinity. Make that a number, or missing.")
    sample = pd.unique(present[: 10 * SAMPLE])
    if len(sample) < SAMPLE:
        sample = pd.unique(present)
    with np.errstate(over="ignore"):  # extreme columns are named later
        sums = np.array([present.sum(), present @ present])
    return Numbers(
        present=len(present),
        low=present.min(initial=np.inf),
        high=present.max(initial=-np.inf),
        head=present[:SAMPLE].copy(),
        sample=sample[:SAMPLE].copy(),
        sums=sums,
    )


def _labels(column: pd.Series) -> Labels:
    counts = column.value_counts()
    commonest = counts[counts > 0].head(MOST_LEVELS + 1)
    return Labels(Counter(commonest.to_dict()), int(counts.get("", 0)))


def combine(*surveys: Survey) -> Survey:
    """The survey of some partitions' rows together."""
    return {name: _combine([each[name] for each in surveys]) for name in surveys[0]}


def _combine(parts: list[Numbers | Labels]) -> Numbers | Labels:
    if labels := [part for part in parts if isinstance(part, Labels)]:
        counts: Counter[str] = sum((part.counts for part in labels), Counter())
        first = Counter(dict(islice(counts.items(), MOST_LEVELS + 1)))
        return Labels(first, blanks=sum(part.blanks for part in labels))
    numbers = [part for part in parts if isinstance(part, Numbers)]
    return Numbers(
        present=sum(part.present for part in numbers),
        low=min(part.low for part in numbers),
        high=max(part.high for part in numbers),
        head=np.concatenate([part.head for part in numbers])[:SAMPLE],
        sample=pd.unique(np.concatenate([part.sample for part in numbers]))[:SAMPLE],
        sums=np.sum([part.sums for part in numbers], axis=0),
    )
