"""`sparsewise predict`"""

import sys
from pathlib import Path
from typing import Any

import click

from sparsewise._files import check_outputs, replacing
from sparsewise._text import printable
from sparsewise.cli.options import FILE, OUTPUT, RENAMED_ROLES, reading_options, renaming_options
from sparsewise.cli.terminal import tell


@click.command()
@click.argument("model", type=FILE)
@click.argument("file", type=click.Path(exists=True, path_type=Path))
@click.option("--out", type=OUTPUT, metavar="FILE", help="Write the CSV here.")
@click.option("--drop", multiple=True, metavar="COLUMN", help="With --transpose: not a sample.")
@click.option("--times", multiple=True, metavar="T,T", help="Give survival at these times too.")
@renaming_options
@reading_options
def predict(model: Path, file: Path, out: Path | None, drop: tuple[str, ...], **flags: Any) -> None:
    """Apply a saved MODEL to the rows of FILE, and print the predictions as CSV.

    Columns are matched by name, and only those that the model selected are needed. FILE may be a
    folder of Parquet files, of any size. A survival model predicts the hazard relative to that of
    the average training row.
    """
    check_outputs({".csv": out}, [model, file])
    # Imported here so that --help and mistakes in the flags are answered at once.
    from sparsewise.models.files import load
    from sparsewise.models.predictions import Extras, predict_file
    from sparsewise.tables.csv_output import as_csv
    from sparsewise.tables.reading.options import as_reading

    extras = Extras.of(**{key: flags.pop(key) for key in ("times", *RENAMED_ROLES)})
    saved, reading, notes = load(model), as_reading(**flags), list[str]()
    if file.is_dir():
        from sparsewise.models.folder_predictions import predict_folder

        parts = predict_folder(saved, file, reading, drop, notes, extras)
    else:
        parts = iter([predict_file(saved, file, reading, drop, notes, extras)])
    escape = printable if out is None and sys.stdout.isatty() else str
    texts = (as_csv(part, escape, header=k == 0) for k, part in enumerate(parts))
    if out is None:
        for text in texts:
            click.echo(text, nl=False, color=True)
    else:
        with replacing(out) as draft, draft.open("w", encoding="utf-8", newline="") as stream:
            stream.writelines(texts)
    for note in notes:
        tell(f"Note: {note}")
    if out is not None:
        tell(f"Saved the predictions as {out}")
