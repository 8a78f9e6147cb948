"""Apply a saved model to a folder of Parquet files, a piece at a time."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from sparsewise._progress import progress_bar
from sparsewise.data.names import counted
from sparsewise.distributed.folders.parquet_folder import Folder
from sparsewise.models.predictions import Extras, as_table_model, predicted
from sparsewise.models.table_model import TableModel
from sparsewise.tables.csv_output import Columns
from sparsewise.tables.matching import positions
from sparsewise.tables.reading.cells import Reading
from sparsewise.tables.reading.frames import cells_of

MOST_NOTES = 5
LEAST_WIDTH = 32  # a row of output takes as much memory as this many cells of input


def predict_folder(
    saved: object,
    folder: Path,
    reading: Reading,
    drop: Sequence[str],
    notes: list[str],
    extras: Extras,
) -> Iterator[Columns]:
    """The output for each piece, in order. `notes` is complete once the last is taken."""
    if drop or reading != Reading(missing=reading.missing):
        raise ValueError("Of the flags on how to read a file, a folder takes only --missing.")
    model, files = extras.applied_to(as_table_model(saved)), Folder(folder)
    unread = files.conflicts.keys() - {*model.selected_, *model.inputs.values()}
    names = _needed(model, [name for name in files.kinds if name not in unread])
    notes += files.notes
    done, assumed = 0, []
    for piece in progress_bar(list(files.pieces(max(len(names), LEAST_WIDTH))), "Predicting"):
        if not len(frame := files.read(piece, names)):
            continue
        place, found = f"In rows {done + 1:,} to {done + len(frame):,}", list[str]()
        try:
            columns = predicted(model, cells_of(frame), reading, found, extras.times)
        except ValueError as error:
            raise ValueError(f"{place}, from {Path(piece.path).name}: {error}") from None
        assumed += [f"{place}: {note}" for note in found]
        done += len(frame)
        yield columns
    notes += assumed[:MOST_NOTES]
    if len(assumed) > MOST_NOTES:
        notes.append(f"Left out {counted(len(assumed) - MOST_NOTES, 'more note')} of this kind.")


def _needed(model: TableModel, names: list[str]) -> list[str]:
    """The columns to read. If one is lacking, all: the error may then suggest a near name."""
    if model.normalization is not None and model.normalization.total is not None:
        return names  # a row's total is over all of them
    found = positions(
        names, [*model.selected_, *model.inputs.values(), *filter(None, [model.identifier])]
    )
    if not found.keys() >= set(model.selected_):
        return names
    return [names[j] for j in found.values()] or names[:1]
