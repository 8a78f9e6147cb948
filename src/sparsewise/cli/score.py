"""`sparsewise score`"""

import json
from pathlib import Path
from typing import Any

import click

from sparsewise.cli.options import FILE, RENAMED, RENAMED_ROLES, reading_options, renaming_options
from sparsewise.cli.terminal import show, tell


@click.command()
@click.argument("model", type=FILE)
@click.argument("file", type=FILE)
@click.option("--target", metavar="COLUMN", help=RENAMED)
@click.option("--times", multiple=True, metavar="T,T", help="Score the risks at these times too.")
@renaming_options
@click.option("--json", "as_json", is_flag=True, help="Print the scores as JSON.")
@click.option("--drop", multiple=True, metavar="COLUMN", help="With --transpose: not a sample.")
@reading_options
def score(
    model: Path, file: Path, target: str | None, as_json: bool, drop: tuple[str, ...], **flags: Any
) -> None:
    """Score a saved MODEL on another cohort, with intervals.

    FILE needs the target, and the columns that the model selected.
    """
    # Imported here so that --help and mistakes in the flags are answered at once.
    from sparsewise.models.files import load
    from sparsewise.models.predictions import Extras, as_table_model
    from sparsewise.models.scoring import score_file
    from sparsewise.report.score_tables import score_listing
    from sparsewise.tables.reading.options import as_reading

    notes: list[str] = []
    extras = Extras.of(**{key: flags.pop(key) for key in ("times", *RENAMED_ROLES)})
    saved = extras.applied_to(as_table_model(load(model)))
    scores = score_file(saved, file, as_reading(**flags), drop, notes, target, extras.times)
    if as_json:
        click.echo(json.dumps(scores, indent=2))
    else:
        show(score_listing(scores, "").as_lines())
    for note in notes:
        tell(f"Note: {note}")
