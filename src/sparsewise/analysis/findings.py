"""What `fit` found, in the table's own terms."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from sparsewise.data.variables import Variable, variables_of
from sparsewise.io.table_model import TableModel


class Term(NamedTuple):
    variable: Variable
    coefficient: float
    per_deviation: float
    frequency: float | None  # of selection, over halves of the rows


@dataclass(frozen=True, kw_only=True)
class Findings:
    method: str
    equation: TableModel
    model: Any  # the cross-validated estimator
    scales: np.ndarray  # each variable's standard deviation
    n_rows: int
    folds: int
    metric: str
    score: float
    notes: list[str]
    kept: list[str] = field(default_factory=list)
    class_sizes: list[int] = field(default_factory=list)
    units: Any = 1.0  # what each target was divided by before the fit
    null_score: float = 0.0  # of always guessing the same
    chance: float | None = None  # how often shuffling did as well, if that voided the selection
    stability: Any = None
    companions: Callable[[], dict[str, Any]] | None = None  # paths for a model that has none

    @property
    def task(self) -> str:
        return "regression" if self.equation.classes is None else "classification"

    @cached_property
    def variables(self) -> list[Variable]:
        return variables_of(self.equation.columns)

    @property
    def responses(self) -> list[str]:
        """What each row of coefficients is for. Of two classes, that is the second."""
        return (self.equation.classes or self.equation.targets)[-len(self.equation.coef) :]

    @property
    def strengths(self) -> dict[str, float]:
        names = [name for name in ("alpha", "ldd", "exclusive") if hasattr(self.model, f"{name}_")]
        return {name: getattr(self.model, f"{name}_") for name in names}

    @property
    def beats_null(self) -> bool:
        return bool(set(self.equation.selected_) - set(self.kept))

    def terms(self, response: int) -> list[Term]:
        """The selected variables, strongest first."""
        used = np.flatnonzero(self.equation.coef[response]).tolist()
        terms = [self.term(response, j) for j in used]
        return sorted(terms, key=lambda term: -abs(term.per_deviation))

    def term(self, response: int, j: int) -> Term:
        coefficient = float(self.equation.coef[response, j])
        frequency = None if self.stability is None else float(self.frequencies[response, j])
        return Term(self.variables[j], coefficient, coefficient * float(self.scales[j]), frequency)

    @property
    def frequencies(self) -> np.ndarray:
        return np.atleast_2d(self.stability.frequencies_)

    def by_frequency(self, response: int, least: float) -> list[Term]:
        frequencies = self.frequencies[response]
        order = np.argsort(-frequencies, kind="stable")
        return [self.term(response, j) for j in order[frequencies[order] >= least]]
