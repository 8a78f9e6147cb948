"""A linear model of a table's own columns: what `sparsewise fit --out` saves."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import softmax

from sparsewise.data.checks import check_in_memory
from sparsewise.data.names import counted, listed
from sparsewise.data.variables import Levels, Variable, encode, variables_of
from sparsewise.io.reading.cells import Reading
from sparsewise.io.reading.frames import cells_of
from sparsewise.io.reading.values import is_missing
from sparsewise.io.tables.matching import Source, column_values, count_rows


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TableModel:
    """The preprocessing and the coefficients. It holds none of the training rows.

    Its interface is `predict`, `predict_proba` and the attributes below; its fields may change.

    Attributes
    ----------
    selected_ : the names of the columns that predictions need.
    classes_ : the labels, as text; None for regression.
    """

    columns: Levels
    fills: np.ndarray | None  # for each variable; None if the model was fitted without gaps
    coef: np.ndarray  # (responses, variables); one row for two classes
    intercept: np.ndarray
    targets: list[str]
    classes: list[str] | None = None
    logistic: bool = False
    identifier: str | None = None
    missing: tuple[str, ...] = ()  # the user's own spellings of it

    def __repr__(self) -> str:
        return f"<Model of {listed(self.targets)} from {counted(len(self.selected_), 'column')}>"

    @property
    def selected_(self) -> list[str]:
        return list(dict.fromkeys(variable.column for variable in self._used.values()))

    @property
    def classes_(self) -> np.ndarray | None:
        return None if self.classes is None else np.array(self.classes, object)

    def predict(self, X: Any) -> np.ndarray:
        """A prediction for each row of a data frame that has the table's own columns."""
        return self._decide(self._frame_scores(X))

    def predict_proba(self, X: Any) -> np.ndarray:
        """Probabilities, (rows, classes). Only the logistic loss gives them."""
        if not self.logistic:
            raise ValueError("Only a model with the logistic loss gives probabilities.")
        return softmax(self._frame_scores(X), axis=1)

    @cached_property
    def _used(self) -> dict[int, Variable]:
        variables = variables_of(self.columns)
        return {j: variables[j] for j in np.flatnonzero(self.coef.any(axis=0)).tolist()}

    def _frame_scores(self, frame: Any) -> np.ndarray:
        check_in_memory(frame, "X")
        if not hasattr(frame, "columns"):
            raise ValueError("X must be a data frame, because columns are matched by name.")
        notes: list[str] = []
        scores = self._scores(cells_of(frame), Reading(), notes)
        for note in notes:
            warnings.warn(note, stacklevel=3)
        return scores

    def _scores(self, source: Source, reading: Reading, notes: list[str]) -> np.ndarray:
        """(rows, targets or classes)."""
        needed = {name: self.columns[name] for name in self.selected_}
        values = column_values(source, needed, reading, self.missing, notes)
        unknown = {name: self._unknown(name, column, notes) for name, column in values.items()}
        X = encode(list(self._used.values()), values, count_rows(source))
        if self.fills is not None:
            for k, (j, variable) in enumerate(self._used.items()):
                X[unknown[variable.column], k] = self.fills[j]
        scores = X @ self.coef[:, list(self._used)].T + self.intercept
        against = self.classes is not None and len(self.coef) == 1
        return np.hstack([np.zeros_like(scores), scores]) if against else scores

    def _unknown(self, name: str, column: np.ndarray, notes: list[str]) -> np.ndarray:
        """The rows whose value the model knows nothing of."""
        if (levels := self.columns[name]) is None:
            rows = is_missing(column)
            if rows.any() and self.fills is None:
                raise ValueError(
                    f"Column {name!r} is missing in row {rows.argmax() + 1} of the data, and a "
                    "model fitted in Python has no value to fill in. Fill it or drop the row."
                )
            problem, cure = "is missing", "the typical training value"
        else:
            known = set(levels)
            rows = np.array([value not in known for value in column], bool)
            unseen = [value or "(missing)" for value in dict.fromkeys(column[rows])]
            problem = f"has the unseen category {listed(unseen)}"
            cure = "the average over the known ones"
        if rows.any():
            notes.append(f"{name!r} {problem} in {counted(rows.sum(), 'row')}; used {cure}.")
        return rows

    def _decide(self, scores: np.ndarray) -> np.ndarray:
        if self.classes_ is not None:
            return self.classes_[scores.argmax(axis=1)]
        return scores[:, 0] if scores.shape[1] == 1 else scores
