"""Apply any saved model to a file, and write the result for a spreadsheet."""

import csv
from collections.abc import Callable, Sequence
from dataclasses import replace
from io import StringIO
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import softmax

from sparsewise.data.names import distinct, listed
from sparsewise.io.reading.cells import Cells, Reading
from sparsewise.io.reading.files import read_file
from sparsewise.io.reading.values import EITHER_NUMBER
from sparsewise.io.table_model import TableModel
from sparsewise.io.tables.matching import Source, positions
from sparsewise.io.tables.summary_rows import without_samples

Columns = list[tuple[str, Sequence[Any]]]


def predict_file(
    saved: Any, file: Path, reading: Reading, drop: Sequence[str] = ()
) -> tuple[Columns, list[str]]:
    """The columns of the output, and notes on what had to be assumed."""
    model, notes = as_table_model(saved), list[str]()
    source = read_file(file, model.columns, reading)
    if isinstance(source, Cells):
        source, unknown = without_samples(source, drop)
        if unknown:
            raise ValueError(f"--drop {unknown[0]!r} heads no column of samples; check its name.")
    if not (isinstance(saved, TableModel) or hasattr(saved, "feature_names_in_")):
        source = _by_position(source, list(model.columns), notes)
    columns = predicted(model, source, reading, notes)
    if isinstance(source, Cells):
        found = positions(source.names, model.columns)
        if absent := [name for name in model.columns if name not in found]:
            notes.append(f"The table lacks {listed(absent)}, which the model does not use.")
    return columns, notes


def predicted(model: TableModel, source: Source, reading: Reading, notes: list[str]) -> Columns:
    scores = model._scores(source, reading, notes)
    if model.classes is None and len(model.targets) > 1:
        names = [f"prediction_{target}" for target in model.targets]
        columns: Columns = list(zip(names, scores.T.tolist(), strict=True))
    else:
        columns = [("prediction", model._decide(scores).tolist())]
    if model.logistic and model.classes:
        names = [f"probability_{label}" for label in model.classes]
        columns += zip(names, softmax(scores, axis=1).T.tolist(), strict=True)
    if isinstance(source, Cells):
        found = positions(source.names, [*model.columns, *filter(None, [model.identifier])])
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
    names = model._names_of(np.ones(model.n_features_in_, bool))
    classes = list(map(str, model.classes_)) if hasattr(model, "classes_") else None
    several = classes is None and isinstance(model.selected_, dict)
    return TableModel(
        columns=dict.fromkeys(distinct([name.strip() for name in names])),
        fills=None,
        coef=np.atleast_2d(model.coef_),
        intercept=np.atleast_1d(model.intercept_),
        targets=list(map(str, model.selected_)) if several else ["y"],
        classes=classes,
        logistic=hasattr(model, "predict_proba"),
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


def as_csv(columns: Columns, escape: Callable[[str], str] = str, header: bool = True) -> str:
    """CSV in which no name or label can act as a formula."""
    text = StringIO()
    writer = csv.writer(text, lineterminator="\n")
    cells = ([name, *values] if header else values for name, values in columns)
    for row in zip(*cells, strict=True):
        writer.writerow(escape(_inert(cell)) if isinstance(cell, str) else cell for cell in row)
    return text.getvalue()


def _inert(cell: str) -> str:
    cell = cell.replace("\r", " ")  # would end the row, unquoted
    active = cell.lstrip().startswith(tuple("=+-@＝＋－＠")) or cell.startswith("\t")
    harmless = len(cell) == 1 or EITHER_NUMBER.fullmatch(cell)
    return f"'{cell}" if active and not harmless else cell
