"""A model of a table's own columns: what `sparsewise fit --out` saves."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from sparsewise._checks import Cells as AnnData
from sparsewise._checks import Frame
from sparsewise.data.annotated import is_annotated
from sparsewise.data.checks import check_in_memory
from sparsewise.data.counts import Normalization
from sparsewise.data.frames import is_frame
from sparsewise.data.names import counted, listed
from sparsewise.losses.baseline_hazard import as_times
from sparsewise.outcomes.base import Outcome
from sparsewise.spelling import spelled, spelling_errors
from sparsewise.tables.matching import Source, column_values, count_rows, positions
from sparsewise.tables.new_counts import normalized
from sparsewise.tables.reading.annotated import read_annotated
from sparsewise.tables.reading.cells import Cells, Reading
from sparsewise.tables.reading.frames import cells_of
from sparsewise.tables.rows import checked_inputs
from sparsewise.terms.base import Levels
from sparsewise.terms.encoding import Encoding
from sparsewise.terms.shapes import shapes_of


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TableModel:
    """The preprocessing and the coefficients. It holds none of the training rows.

    Its interface is its methods and the attributes below; its fields may change.

    Attributes
    ----------
    selected_ : list of str
        The names of the columns that predictions need.
    classes_ : ndarray of str, or None
        The labels, as text, if the target holds classes.
    """

    outcome: Outcome
    encoding: Encoding
    coef: np.ndarray  # (responses, variables); one row for two classes
    intercept: np.ndarray
    identifier: str | None = None
    missing: tuple[str, ...] = ()  # the user's own spellings of it
    inputs: dict[str, str] = field(default_factory=dict)  # what new rows need too, by role
    limits: np.ndarray | None = None  # (variables, 2), well outside the training range
    clips: bool = False  # whether a column's value beyond its limits counts as the nearer one
    # By column, a low and a high bound. Training took values at or beyond them as gaps.
    bounds: dict[str, np.ndarray] = field(default_factory=dict)
    normalization: Normalization | None = None  # of counts, before the encoding
    scoring_columns: dict[str, str] = field(default_factory=dict)  # what only a score needs
    companions: dict[str, "TableModel"] = field(default_factory=dict)  # as the outcome names them

    def __repr__(self) -> str:
        columns = counted(len(self.selected_), "column")
        return f"<Model of {listed(self.outcome.targets)} from {columns}>"

    @property
    def groups(self) -> list[str]:
        """What was selected: columns, or terms of several columns."""
        return self.encoding.groups_of(np.flatnonzero(self.coef.any(axis=0)))

    @property
    def selected_(self) -> list[str]:
        models = [self, *self.companions.values()]
        return list(dict.fromkeys(name for model in models for name in model.own_columns))

    @property
    def own_columns(self) -> list[str]:
        """Without those that only its companions need."""
        return self.encoding.select(self.groups).names

    @property
    def classes_(self) -> np.ndarray | None:
        labels = self.outcome.labels
        return None if labels is None else np.array(labels, object)

    @property
    def layer(self) -> str | None:
        """That of the AnnData that it was fitted on, if not its X."""
        return None if self.normalization is None else self.normalization.layer

    def predict(self, X: Frame | AnnData) -> np.ndarray:
        """A prediction for each row of a data frame or AnnData that has the table's own columns.

        For survival it is the hazard, relative to that of the average training row.
        """
        with self._rows_of(X) as rows:
            return self.outcome.predictions(rows.values())

    def predict_proba(self, X: Frame | AnnData) -> np.ndarray:
        """Probabilities, (rows, classes). Only the logistic loss gives them."""
        with self._rows_of(X) as rows:
            return self.outcome.probabilities(rows.values())

    def predict_survival(self, X: Frame | AnnData, times: ArrayLike) -> np.ndarray:
        """(rows, times): the probability of no event, of any cause, up to each time."""
        with self._rows_of(X) as rows:
            return rows.at_times(as_times(times))["survival"]

    @contextmanager
    def _rows_of(self, frame: Any) -> Iterator["NewRows"]:
        """Whatever has to be assumed of them gives a warning."""
        check_in_memory(frame, "X")
        if is_annotated(frame):
            source: Cells = read_annotated(frame, self.encoding.columns, Reading(), self.layer)
        elif is_frame(frame):
            source = cells_of(frame)
        else:
            raise ValueError("X must be a data frame, because columns are matched by name.")
        notes: list[str] = []
        with spelling_errors():
            yield NewRows(self, source, Reading(), notes)
        for note in notes:
            warnings.warn(spelled(note), stacklevel=4)

    def for_sharing(self) -> "TableModel":
        """The same predictions, without the levels, words and fills that they do not need."""
        encoding = self.encoding.for_sharing(np.flatnonzero(self.coef.any(axis=0)))
        places = {variable: j for j, variable in enumerate(self.encoding.variables)}
        kept = np.array([places[variable] for variable in encoding.variables], int)
        limits = None if self.limits is None else self.limits[kept]
        return replace(self, encoding=encoding, coef=self.coef[:, kept], limits=limits)

    def products(self, frame: pd.DataFrame, notes: list[str]) -> np.ndarray:
        """`X @ coef.T`, for a frame whose columns already have their types and their spelling."""
        groups = self.groups
        encoding = self.encoding.select(groups)
        far = self._far_outside(frame)
        frame = frame[encoding.names]
        if far and self.clips:
            limits = self.column_limits
            frame = frame.assign(**{name: frame[name].clip(*limits[name]) for name in limits})
        encoded = encoding.encode(frame)
        notes += [*encoded.notes(encoding.flagged), *far.values()]
        return encoded.X @ self.coef[:, self.encoding.in_groups(groups)].T

    @property
    def column_limits(self) -> dict[str, list[float]]:
        """Of each column that has a straight line."""
        if self.limits is None:
            return {}
        used = {self.encoding.variables[j]: j for j in np.flatnonzero(self.coef.any(axis=0))}
        return {each.column: self.limits[j].tolist() for each, j in used.items() if each.is_column}

    def _far_outside(self, frame: pd.DataFrame) -> dict[str, str]:
        """A note for each such column."""
        limits = self.column_limits
        for term, _ in shapes_of(self.encoding, self.coef):
            for name, (low, high) in term.ends.items():
                limits.setdefault(name, [2 * low - high, 2 * high - low])
        found = {}
        for name, (low, high) in limits.items():
            column = frame[name]
            if (far := (column < low) | (column > high)).any():
                row = int(far.argmax())
                found[name] = (
                    f"{name!r} is far outside its training range in {counted(far.sum(), 'row')}, "
                    f"such as {column.iloc[row]:g} in row {row + 1}. Check its units."
                )
                if self.clips:
                    found[name] += " The model does not follow it that far."
        return found


@dataclass
class NewRows:
    """A table to predict or score, which is read as the training table was."""

    model: TableModel
    source: Source
    reading: Reading
    notes: list[str]  # on what had to be assumed
    _predictors: np.ndarray | None = None

    def read(self, needed: Levels) -> dict[str, np.ndarray]:
        values = column_values(self.source, needed, self.reading, self.model.missing, self.notes)
        return self._measured(values)

    def values(self) -> np.ndarray:
        """As `Outcome.values` gives them."""
        return self.model.outcome.values(self.predictors() + self.model.intercept)

    def at_times(self, times: np.ndarray) -> dict[str, np.ndarray]:
        model, notes = self.model, list[str]()
        inputs = self.inputs(*model.inputs)
        companions = [replace(each, inputs=model.inputs) for each in model.companions.values()]
        others = [NewRows(each, self.source, self.reading, notes) for each in companions]
        predictors = np.hstack([rows.predictors() for rows in (self, *others)])
        self.notes += [note for note in dict.fromkeys(notes) if note not in self.notes]
        outcomes = [each.outcome for each in companions]
        return model.outcome.at_times(predictors, inputs, times, self.notes, outcomes)

    def predictors(self) -> np.ndarray:
        """(rows, responses), with any offset but without the intercept."""
        if self._predictors is None:
            self._predictors = self.model.products(self._frame(), self.notes)
            self._predictors += self.offset()[:, None]
        return self._predictors

    def _frame(self) -> pd.DataFrame:
        model = self.model
        needed = {name: model.encoding.columns[name] for name in model.own_columns}
        frame = pd.DataFrame(self.read(needed), range(count_rows(self.source)))
        if model.normalization is None:
            return frame
        genes = model.encoding.names
        return normalized(frame, model.normalization, genes, self.source, self.reading, self.notes)

    def _measured(self, values: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        """With a gap for each value of a kind that training took as one."""
        for name, (low, high) in self.model.bounds.items():
            if name in values and (far := (values[name] <= low) | (values[name] >= high)).any():
                self.notes.append(
                    f"Took {values[name][far][0]:.12g} in {name!r} as a gap, as in training: "
                    f"{counted(far.sum(), 'row')}, such as row {far.argmax() + 1}."
                )
                values[name] = np.where(far, np.nan, values[name])
        return values

    def offset(self) -> np.ndarray:
        """Minus infinity for a row without exposure, of which no event is expected."""
        inputs, count = self.inputs("offset", "exposure"), count_rows(self.source)
        with np.errstate(divide="ignore"):
            return inputs.get("offset", np.zeros(count)) + np.log(inputs.get("exposure", 1.0))

    def inputs(self, *roles: str) -> dict[str, np.ndarray]:
        """The values for those of these roles that the model has."""
        model, source = self.model, self.source
        names = {role: model.inputs[role] for role in roles if role in model.inputs}
        for role, name in names.items():
            if not (isinstance(source, Cells) and positions(source.names, [name])):
                raise ValueError(
                    f"The model needs its {role}, and the table has no column {name!r}. Add it, or "
                    f"name another with --{role}."
                )
        if not (names and isinstance(source, Cells)):
            return {}
        values = self.read({name: model.outcome.levels_of(role) for role, name in names.items()})
        return checked_inputs(names, values, source.place)
