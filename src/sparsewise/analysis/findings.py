"""What an analysis found, in the table's own terms."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from sparsewise.analysis.metrics import Predicted, Scores
from sparsewise.analysis.verdict import Choice
from sparsewise.data.names import counted, listed
from sparsewise.inference.result import Inference
from sparsewise.models.table_model import TableModel
from sparsewise.terms.base import Variable

MOST_COUNTED = 8


class Term(NamedTuple):
    variable: Variable
    coefficient: float
    per_deviation: float
    frequency: float | None  # of selection, over halves of the rows

    @property
    def ratio(self) -> float:
        return float(np.exp(min(self.coefficient, 700.0)))


class HeldOut(NamedTuple):
    """What the outer folds found."""

    rows: np.ndarray  # of the table; forward folds never test the earliest
    predicted: Predicted
    scores: Scores
    folds: int


class Caution(NamedTuple):
    """What may make the answer wrong: an entry of the JSON's `warnings`."""

    kind: str
    columns: list[str]
    message: str


@dataclass(frozen=True, kw_only=True)
class Findings:
    method: str
    model: TableModel
    choice: Choice
    scales: np.ndarray  # each variable's standard deviation
    n_rows: int
    folds: int
    metric: str
    score: float
    notes: list[str]
    kept: list[str] = field(default_factory=list)
    class_sizes: list[int] = field(default_factory=list)
    units: Any = 1.0  # what each target was divided by before the fit
    max_overlap: float | None = None
    stability: Any = None
    warnings: list[Caution] = field(default_factory=list)  # whose messages are among the notes
    loss: Any = "squared"
    dispersion: float | None = None
    n_events: int = 0
    rule: str = "1se"
    gaps: dict[str, int] = field(default_factory=dict)  # the numbers filled, by column
    inference: Inference | None = None
    held_out: HeldOut | None = None
    level_sizes: dict[Variable, int] = field(default_factory=dict)  # in rows
    fill: str = "median"  # what stands in for a missing number
    plain: Any = None  # the unfitted estimator at the chosen strengths

    @property
    def task(self) -> str:
        if self.model.baseline is not None:
            return "survival"
        return "regression" if self.model.classes is None else "classification"

    @property
    def ratio_name(self) -> str | None:
        """What the exponential of a coefficient is, where that has a meaning."""
        if not self.model.log_link:
            return None
        if self.model.baseline is not None:
            return "hazard ratio"
        return "ratio" if self.model.power is None else "rate ratio"

    @property
    def variables(self) -> list[Variable]:
        return self.model.encoding.variables

    @property
    def responses(self) -> list[str]:
        """What each row of coefficients is for. Of two classes, that is the second."""
        return (self.model.classes or self.model.targets)[-len(self.model.coef) :]

    @property
    def response_kind(self) -> str:
        return "class" if self.model.classes else "target"

    def unit(self, response: int) -> float:
        return float(np.broadcast_to(self.units, len(self.model.coef))[response])

    @property
    def beats_null(self) -> bool:
        return bool(set(self.model.selected_) - set(self.kept))

    def terms(self, response: int) -> list[Term]:
        """The selected variables, strongest first."""
        used = np.flatnonzero(self.model.coef[response]).tolist()
        terms = [self.term(response, j) for j in used]
        return sorted(terms, key=lambda term: -abs(term.per_deviation))

    @property
    def all_terms(self) -> list[Term]:
        return [term for k in range(len(self.responses)) for term in self.terms(k)]

    def term(self, response: int, j: int) -> Term:
        coefficient = float(self.model.coef[response, j])
        frequency = None if self.stability is None else float(self.frequencies[response, j])
        return Term(self.variables[j], coefficient, coefficient * float(self.scales[j]), frequency)

    @cached_property
    def is_kept(self) -> np.ndarray:
        """For each variable."""
        return np.array([variable.column in self.kept for variable in self.variables], bool)

    @cached_property
    def frequencies(self) -> np.ndarray:
        """A kept column is in every half's model, whichever of its levels has the coefficient."""
        return np.where(self.is_kept, 1.0, np.atleast_2d(self.stability.frequencies_))

    def stable(self, response: int) -> list[Term]:
        """Of those that had to compete; the most frequent first."""
        if self.stability is None:
            return []
        terms = self.by_frequency(response, self.stability.threshold)
        return [term for term in terms if term.variable.column not in self.kept]

    def by_frequency(self, response: int, least: float) -> list[Term]:
        frequencies = self.frequencies[response]
        order = np.argsort(-frequencies, kind="stable")
        return [self.term(response, j) for j in order[frequencies[order] >= least]]


def filling_note(n_missing: dict[str, int], statistic: str) -> list[str]:
    if not n_missing:
        return []
    names = sorted(n_missing, key=lambda name: -n_missing[name])
    where = ", ".join(f"{name!r} ({n_missing[name]})" for name in names[:MOST_COUNTED])
    where += f" and {len(names) - MOST_COUNTED} more" * (len(names) > MOST_COUNTED)
    return [
        f"Filled {counted(sum(n_missing.values()), 'missing number')} with the column's "
        f"{statistic}, taken anew in each fold, in {where if len(names) > 1 else listed(names)}."
    ]
