"""`sparsewise demo`"""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from sparsewise._text import aligned
from sparsewise.cli.terminal import announcing_compilation, show

if TYPE_CHECKING:
    from sparsewise.analysis.findings import Findings
    from sparsewise.io.tables.table import Table

# scikit-learn's description of the diabetes data gives these meanings for s1 to s6.
DIABETES_NAMES = ["age", "sex", "bmi", "blood pressure", "cholesterol", "ldl", "hdl"]
DIABETES_NAMES += ["cholesterol/hdl", "log triglycerides", "glucose"]


@click.command()
@click.option(
    "--picture",
    type=click.Path(dir_okay=False, path_type=Path),
    default="sparsewise-demo.png",
    show_default=True,
    help="Where to save the picture.",
)
def demo(picture: Path) -> None:
    """Select variables from two real data sets that come with scikit-learn."""
    from sparsewise.analysis.examination import examine_table
    from sparsewise.analysis.request import Request
    from sparsewise.analysis.summary import as_text

    with announcing_compilation():
        diabetes, wine = map(examine_table, _tables(), [Request(), Request(disjoint=True)])
    show(["1. Which measurements predict the progress of diabetes a year later?", ""])
    show([*_path_as_text(diabetes), "", *as_text(diabetes), ""])
    show(
        [
            "2. Which chemical measurements belong to each of three wine cultivars?",
            "",
            *as_text(wine),
        ]
    )
    _draw(diabetes, wine, picture)
    show(["", f"Saved the picture as {picture}"])


def _tables() -> list["Table"]:
    from sklearn.datasets import load_diabetes, load_wine

    from sparsewise.io.reading.cells import Reading
    from sparsewise.io.tables.preparation import read_table
    from sparsewise.io.tables.table import Roles

    X, progression = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    wines, cultivar = load_wine(return_X_y=True, as_frame=True)
    frames = [
        X.set_axis(DIABETES_NAMES, axis=1).assign(progression=progression),
        wines.assign(cultivar=(cultivar + 1).astype("category")),
    ]
    return [read_table(frame, Roles([frame.columns[-1]]), Reading()) for frame in frames]


def _path_as_text(findings: "Findings") -> list[str]:
    path, variables = findings.choice.paths[0], findings.variables
    rows = [
        [f"{variables[event.position]} {event.kind}s", f"{alpha:.4g}"]
        for alpha, events in zip(path.alphas, path.events, strict=True)
        for event in events
    ]
    heading = f"The exact lasso path, certified to a duality gap of {path.gaps.max():.0e}:"
    return [heading, "", *aligned([["event", "alpha"], *rows])]


def _draw(regression: "Findings", classes: "Findings", file: Path) -> None:
    from matplotlib.figure import Figure

    from sparsewise.io.atomic import replacing
    from sparsewise.plot.inputs import Weights
    from sparsewise.plot.paths import draw_path
    from sparsewise.plot.responses import draw_supports

    figure = Figure(figsize=(12, 4.6), layout="constrained")
    left, right = figure.subplots(1, 2, width_ratios=[3, 1])
    (path,), alpha = regression.choice.paths, regression.choice.result("alpha")
    draw_path(path, left, names=regression.variables, scales=regression.scales)
    left.axvline(alpha, color="0.3", linestyle=":")
    beside_the_line = left.get_xaxis_transform()
    left.text(alpha, 0.03, " chosen by cross-validation", transform=beside_the_line)
    left.set(title="Diabetes: every lasso solution", ylabel="coefficient per standard deviation")
    effects = classes.model.coef * classes.scales
    draw_supports(Weights(effects, classes.responses, classes.variables), right)
    right.set(title="Wine: variables by class", xlabel="cultivar")
    with replacing(file) as draft:
        figure.savefig(draft, dpi=110, format=draft.suffix[1:] or "png")
