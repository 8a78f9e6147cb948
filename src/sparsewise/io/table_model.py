"""A linear model of a table's own columns: what `sparsewise fit --out` saves."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from sparsewise.data.checks import check_in_memory
from sparsewise.data.encoding import Encoding
from sparsewise.data.frames import is_frame
from sparsewise.data.names import counted, listed
from sparsewise.io.reading.cells import Reading
from sparsewise.io.reading.frames import cells_of
from sparsewise.io.tables.matching import Source, column_values, count_rows
from sparsewise.losses.one_vs_rest import class_scores


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TableModel:
    """The preprocessing and the coefficients. It holds none of the training rows.

    Its interface is `predict`, `predict_proba` and the attributes below; its fields may change.

    Attributes
    ----------
    selected_ : the names of the columns that predictions need.
    classes_ : the labels, as text; None for regression.
    """

    encoding: Encoding  # whose fills are NaN if the model was fitted on an array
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
        names, used = list(self.encoding.columns), self.encoding.owners[self.coef.any(axis=0)]
        return [names[j] for j in np.unique(used).tolist()]

    @property
    def classes_(self) -> np.ndarray | None:
        return None if self.classes is None else np.array(self.classes, object)

    def predict(self, X: Any) -> np.ndarray:
        """A prediction for each row of a data frame that has the table's own columns."""
        return decide(self, self._frame_scores(X))

    def predict_proba(self, X: Any) -> np.ndarray:
        """Probabilities, (rows, classes). Only the logistic loss gives them."""
        if not self.logistic:
            raise ValueError("Only a model with the logistic loss gives probabilities.")
        return softmax(self._frame_scores(X), axis=1)

    def _frame_scores(self, frame: Any) -> np.ndarray:
        check_in_memory(frame, "X")
        if not is_frame(frame):
            raise ValueError("X must be a data frame, because columns are matched by name.")
        notes: list[str] = []
        scores = source_scores(self, cells_of(frame), Reading(), notes)
        for note in notes:
            warnings.warn(note, stacklevel=3)
        return scores


def source_scores(
    model: TableModel, source: Source, reading: Reading, notes: list[str]
) -> np.ndarray:
    """(rows, targets or classes), for a table that is read as the training table was."""
    needed = {name: model.encoding.columns[name] for name in model.selected_}
    values = column_values(source, needed, reading, model.missing, notes)
    return typed_scores(model, pd.DataFrame(values, range(count_rows(source))), notes)


def typed_scores(model: TableModel, frame: pd.DataFrame, notes: list[str]) -> np.ndarray:
    """The same, for a frame whose columns already have their types and their spelling."""
    encoding, variables = model.encoding.select(set(model.selected_))
    encoded = encoding.encode(frame[list(encoding.columns)])
    if encoded.gaps is not None and np.isnan(encoding.fills).any():
        name = next(iter(encoded.n_missing))
        raise ValueError(
            f"Column {name!r} is missing in row {frame[name].isna().argmax() + 1} of the data, and "
            "this model has no value to fill in. Fill it or drop the row."
        )
    notes += encoded.notes()
    return as_scores(model, encoded.X @ model.coef[:, variables].T)


def as_scores(model: TableModel, products: np.ndarray) -> np.ndarray:
    """From `X @ coef.T`."""
    predictors = products + model.intercept
    return predictors if model.classes is None else class_scores(predictors)


def decide(model: TableModel, scores: np.ndarray) -> np.ndarray:
    if model.classes_ is not None:
        return model.classes_[scores.argmax(axis=1)]
    return scores[:, 0] if scores.shape[1] == 1 else scores
