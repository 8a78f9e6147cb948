"""`sparsewise fit`"""

import json
from pathlib import Path
from typing import Any

import click

from sparsewise.cli.options import flags
from sparsewise.cli.terminal import announcing_compilation, tell
from sparsewise.options import DECLARED


@click.command()
@click.argument("file", type=click.Path(exists=True, path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
@flags(DECLARED)
def fit(file: Path, as_json: bool, **options: Any) -> None:
    """Select the variables that explain a column of a table.

    FILE is CSV or TSV (compressed too), Excel, Parquet, SPSS, Stata, SAS, .h5ad or svmlight; or,
    for regression on more than fits in memory, a folder of Parquet files.

    Cross-validates the lasso's models and their pruned refits, with curves and pairs where they
    help. Prints the shortest that predicts well, and marks the variables that are confirmed. Three
    or more classes, or several targets, get a list of variables each.
    """
    # Imported here so that --help and mistakes in the flags are answered at once.
    from sparsewise.analysis.api import analyze

    with announcing_compilation():
        analysis = analyze(file, **options)
    for what, place in (("report", options["report"]), ("model", options["out"])):
        if place is not None:
            tell(f"Saved the {what} as {place}")
    click.echo(json.dumps(analysis.to_dict(), indent=2) if as_json else str(analysis))
