"""A linear model of a table's own columns: what `sparsewise fit --out` saves."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from sparsewise.data.annotated import is_annotated
from sparsewise.data.checks import as_offset, check_in_memory
from sparsewise.data.counts import Normalization
from sparsewise.data.frames import is_frame
from sparsewise.data.names import counted, listed
from sparsewise.data.survival import as_strata
from sparsewise.losses.baseline_hazard import BaselineHazard, as_times
from sparsewise.losses.one_vs_rest import class_scores
from sparsewise.tables.matching import Source, column_values, count_rows, positions
from sparsewise.tables.new_counts import normalized
from sparsewise.tables.reading.annotated import read_annotated
from sparsewise.tables.reading.cells import Cells, Reading
from sparsewise.tables.reading.frames import cells_of
from sparsewise.tables.row_inputs import checked_inputs
from sparsewise.terms.base import Levels
from sparsewise.terms.encoding import Encoding


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TableModel:
    """The preprocessing and the coefficients. It holds none of the training rows.

    Its interface is its methods and the attributes below; its fields may change.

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
    log_link: bool = False  # whether a prediction is the exponential of the score
    inputs: dict[str, str] = field(
        default_factory=dict
    )  # any offset's, exposure's, strata's column
    baseline: BaselineHazard | None = None  # for survival, where the intercept only centres
    limits: np.ndarray | None = None  # (variables, 2), well outside the training range
    normalization: Normalization | None = None  # of counts, before the encoding
    # What only a score needs:
    null_prediction: np.ndarray | None = None  # each class's share, or the mean at an offset of 0
    power: float | None = None  # of the loss, if it is Tweedie's
    scoring_columns: dict[str, str] = field(default_factory=dict)  # by role
    statuses: dict[str, bool] = field(default_factory=dict)  # whether each is an event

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
        """A prediction for each row of a data frame or AnnData that has the table's own columns.

        For survival it is the hazard, relative to that of the average training row.
        """
        return decide(self, self._on_frame(source_scores, X))

    def predict_proba(self, X: Any) -> np.ndarray:
        """Probabilities, (rows, classes). Only the logistic loss gives them."""
        if not self.logistic:
            raise ValueError("Only a model with the logistic loss gives probabilities.")
        return softmax(self._on_frame(source_scores, X), axis=1)

    def predict_survival(self, X: Any, times: Any) -> np.ndarray:
        """(rows, times): the probability of no event up to each time."""
        return self._on_frame(partial(source_survival, times=as_times(times)), X)

    def _on_frame(self, apply: Callable[..., np.ndarray], frame: Any) -> np.ndarray:
        check_in_memory(frame, "X")
        if is_annotated(frame):
            source: Cells = read_annotated(
                frame, self.encoding.columns, Reading(), fitted_layer(self)
            )
        elif is_frame(frame):
            source = cells_of(frame)
        else:
            raise ValueError("X must be a data frame, because columns are matched by name.")
        notes: list[str] = []
        scores = apply(self, source, Reading(), notes)
        for note in notes:
            warnings.warn(note, stacklevel=3)
        return scores


def fitted_layer(model: TableModel) -> str | None:
    return None if model.normalization is None else model.normalization.layer


def source_scores(
    model: TableModel, source: Source, reading: Reading, notes: list[str]
) -> np.ndarray:
    """(rows, targets or classes), for a table that is read as the training table was."""
    needed = {name: model.encoding.columns[name] for name in model.selected_}
    values = column_values(source, needed, reading, model.missing, notes)
    frame = pd.DataFrame(values, range(count_rows(source)))
    if model.normalization is not None:
        genes = list(model.encoding.columns)
        frame = normalized(frame, model.normalization, genes, source, reading, notes)
    return typed_scores(model, frame, notes, source_offset(model, source, reading, notes))


def source_offset(
    model: TableModel, source: Source, reading: Reading, notes: list[str]
) -> np.ndarray | None:
    inputs = source_inputs(model, source, reading, notes, "offset", "exposure")
    return as_offset(inputs.get("offset"), inputs.get("exposure"), count_rows(source))


def source_inputs(
    model: TableModel, source: Source, reading: Reading, notes: list[str], *roles: str
) -> dict[str, np.ndarray]:
    """The values for those of these roles that the model has."""
    if not (names := {role: model.inputs[role] for role in roles if role in model.inputs}):
        return {}
    for role, name in names.items():
        if not (isinstance(source, Cells) and positions(source.names, [name])):
            raise ValueError(
                f"The model needs its {role}, and the table has no column {name!r}. Add it, or "
                f"name another with --{role}."
            )
    assert isinstance(source, Cells)
    labels = model.baseline.labels if model.baseline else []
    needed: Levels = {name: labels if role == "strata" else None for role, name in names.items()}
    values = column_values(source, needed, reading, model.missing, notes)
    return checked_inputs(names, values, source.place)


def source_survival(
    model: TableModel, source: Source, reading: Reading, notes: list[str], times: np.ndarray
) -> np.ndarray:
    if (baseline := model.baseline) is None:
        raise ValueError("Only a survival model gives survival at --times; leave that out.")
    predictor = source_scores(model, source, reading, notes)[:, 0] - model.intercept
    strata = source_inputs(model, source, reading, notes, "strata").get("strata")
    if times.max() > baseline.last_time:
        notes.append(
            f"No training row was followed beyond {baseline.last_time:g}. Survival at later times "
            "is unknown, and is given as it stood then."
        )
    codes = baseline.codes(*as_strata(strata, len(predictor)), len(predictor))
    return baseline.survival(predictor, codes, times)


def typed_scores(
    model: TableModel, frame: pd.DataFrame, notes: list[str], offset: np.ndarray | None
) -> np.ndarray:
    """The same, for a frame whose columns already have their types and their spelling."""
    encoding = model.encoding.select(model.selected_)
    variables = model.encoding.in_groups(model.selected_)
    encoded = encoding.encode(frame[encoding.names])
    notes += encoded.notes(encoding.flagged) + _far_outside(model, frame)
    products = encoded.X @ model.coef[:, variables].T
    return as_scores(model, products if offset is None else products + offset[:, None])


def _far_outside(model: TableModel, frame: pd.DataFrame) -> list[str]:
    found = []
    for j in np.flatnonzero(model.coef.any(axis=0)) if model.limits is not None else ():
        (name, level, _), (low, high) = model.encoding.variables[j], model.limits[j]  # type: ignore[index]
        if level is None and (far := (frame[name] < low) | (frame[name] > high)).any():
            row = int(far.argmax())
            found.append(
                f"{name!r} is far outside its training range in {counted(far.sum(), 'row')}, such "
                f"as {frame[name].iloc[row]:g} in row {row + 1}. Check its units."
            )
    return found


def as_scores(model: TableModel, products: np.ndarray) -> np.ndarray:
    """From `X @ coef.T`."""
    predictors = products + model.intercept
    return predictors if model.classes is None else class_scores(predictors)


def decide(model: TableModel, scores: np.ndarray) -> np.ndarray:
    if model.classes_ is not None:
        return model.classes_[scores.argmax(axis=1)]
    scores = np.exp(np.minimum(scores, 700.0)) if model.log_link else scores
    return scores[:, 0] if scores.shape[1] == 1 else scores
