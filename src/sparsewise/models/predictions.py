"""Apply any saved model to a file or a data frame."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sparsewise import outcomes
from sparsewise.data.names import distinct, listed, names_or_positions
from sparsewise.data.spellings import EITHER_NUMBER
from sparsewise.estimators.additive import AdditiveModel
from sparsewise.losses.baseline_hazard import as_times
from sparsewise.models.table_model import NewRows, TableModel
from sparsewise.options import ROLES
from sparsewise.tables.csv_output import Columns
from sparsewise.tables.matching import Source, positions
from sparsewise.tables.reading.annotated import (
    IDENTIFIER,
    GeneCells,
    is_annotated_source,
    read_annotated,
)
from sparsewise.tables.reading.cells import Cells, Reading
from sparsewise.tables.reading.columns import shown_decimal
from sparsewise.tables.reading.files import read_source
from sparsewise.tables.reading.options import as_texts
from sparsewise.tables.summary_rows import without_samples
from sparsewise.terms.encoding import Encoding
from sparsewise.terms.shapes import linear_part


@dataclass(frozen=True)
class Extras:
    """What `predict` may be told beyond the table."""

    times: np.ndarray | None
    inputs: dict[str, str]  # other columns for the offset, the exposure or the strata

    @classmethod
    def of(cls, times: object = (), **inputs: str | None) -> "Extras":
        """Each of `times` may be a text that lists several, with commas."""
        words = [word for text in as_texts(times) for word in text.replace(",", " ").split()]
        try:
            values = as_times(list(dict.fromkeys(map(float, words)))) if words else None
        except ValueError:
            raise ValueError(
                f"--times takes numbers, such as 12,60, not {listed(words)}."
            ) from None
        return cls(values, {role: str(name) for role, name in inputs.items() if name is not None})

    def applied_to(self, model: TableModel) -> TableModel:
        if unused := [role for role in self.inputs if role not in model.inputs]:
            raise ValueError(f"The model was fitted without --{unused[0]}; leave it out.")
        return replace(model, inputs=model.inputs | self.inputs)


def read_for(model: TableModel, data: object, reading: Reading, drop: Sequence[str]) -> Source:
    """The table in a file or frame that should have the model's columns."""
    if drop and not reading.transpose:
        raise ValueError("--drop needs --transpose here: other columns are ignored anyway.")
    if is_annotated_source(data):
        source: Source = read_annotated(data, model.encoding.columns, reading, model.layer)
    else:
        source = read_source(data, model.encoding.columns, reading)
    if isinstance(source, Cells):
        source, unknown = without_samples(source, drop)
        if unknown:
            raise ValueError(f"--drop {unknown[0]!r} heads no column of samples; check its name.")
        if reading.no_header:
            _check_width(model, source)
        numeric = [name for name, levels in model.encoding.columns.items() if levels is None]
        found = positions(
            source.names, [*numeric, *([] if model.outcome.labels else model.outcome.targets)]
        )
        source = replace(source, shown_decimal=shown_decimal(source, found.values(), reading))
    return source


def _check_width(model: TableModel, cells: Cells) -> None:
    """Without names, a column that is left out moves all the later ones."""
    names, width = list(model.encoding.columns), len(cells.names)
    if not all(re.fullmatch(r"x\d+", name) for name in names):
        raise ValueError(
            "The model knows its columns by name. Add them, and leave out --no-header."
        )
    least = 1 + max(int(name[1:]) for name in names)
    if width < least or (model.outcome.targets == ["y"] and width > least):
        raise ValueError(
            f"The table has {width} columns, and the model's last is x{least - 1}. With "
            "--no-header, keep every column in its place, the target's too, even if it is empty."
        )


def predict_file(
    saved: object,
    file: object,
    reading: Reading,
    drop: Sequence[str],
    notes: list[str],
    extras: Extras,
) -> Columns:
    """The columns of the output. `notes` gets what had to be assumed."""
    model = extras.applied_to(as_table_model(saved))
    source, names = read_for(model, file, reading, drop), list(model.encoding.columns)
    if not (isinstance(saved, TableModel) or hasattr(saved, "feature_names_in_")):
        source = _by_position(source, names, notes)
    columns = predicted(model, source, reading, notes, extras.times)
    if isinstance(source, Cells):
        found = positions(source.names, names)
        if absent := [name for name in names if name not in found]:
            notes.append(f"The table lacks {listed(absent)}, which the model does not use.")
    return columns


def predicted(
    model: TableModel, source: Source, reading: Reading, notes: list[str], times: np.ndarray | None
) -> Columns:
    """The predictions, and the identifier if the table has it."""
    rows = NewRows(model, source, reading, notes)
    columns = model.outcome.columns(rows.values())
    if times is not None:
        for name, curves in rows.at_times(times).items():
            columns += zip(
                [f"{name}_{time:.15g}" for time in times], curves.T.tolist(), strict=True
            )
    if isinstance(source, GeneCells):
        model = replace(model, identifier=IDENTIFIER)
    if isinstance(source, Cells) and model.identifier is not None:
        found = positions(source.names, [*model.encoding.columns, model.identifier])
        if model.identifier in found:
            columns.append((model.identifier, source.column(found[model.identifier])))
    return columns


def as_table_model(model: Any) -> TableModel:
    if isinstance(model, TableModel):
        return model
    if not hasattr(model, "score"):
        raise ValueError(
            f"The file holds a {type(model).__name__}, which gives no single prediction. Use it "
            "in Python with sparsewise.load, or save a regressor or a classifier."
        )
    if model.encoder_ is None:
        names = names_or_positions(getattr(model, "feature_names_in_", None), model.n_features_in_)
        encoding = Encoding.of_numbers(distinct(names))
    else:
        encoding = model.encoder_.encoding_
    limits = None
    if isinstance(model, AdditiveModel):
        encoding = model.encoding_
        by_variable = dict(zip(linear_part(encoding).variables, model._limits, strict=True))
        limits = np.array([by_variable.get(each, (0.0, 0.0)) for each in encoding.variables])
    names = distinct([name.strip() for name in encoding.columns])
    outcome, intercept = next(filter(None, (kind.of_estimator(model) for kind in outcomes.KINDS)))
    roles = [*getattr(model, "_row_inputs", ()), *filter(outcome.levels_of, ROLES)]
    return TableModel(
        outcome=outcome,
        encoding=encoding.renamed(names),
        coef=np.atleast_2d(model.coef_),
        intercept=intercept,
        inputs={role: role for role in roles},
        limits=limits,
        clips=limits is not None,
        normalization=getattr(model, "_normalization", None),
    )


def _by_position(source: Source, names: list[str], notes: list[str]) -> Cells:
    if isinstance(source, Cells) and len(positions(source.names, names)) == len(names):
        return source
    header = source.names if isinstance(source, Cells) else []
    if len(header) != len(names) or any("." in n and EITHER_NUMBER.match(n) for n in header):
        raise ValueError(
            f"The model was fitted without column names, so it needs a table of {len(names)} "
            "columns, in the same order, under a header such as x0,x1,..."
        )
    assert isinstance(source, Cells)
    notes.append("The model has no column names, so the columns under the header go by position.")
    return replace(source, names=names)
