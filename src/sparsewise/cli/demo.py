"""`sparsewise demo`"""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from sparsewise._text import aligned
from sparsewise.cli.terminal import announcing_compilation, show

if TYPE_CHECKING:
    import pandas as pd

    from sparsewise.report.findings import Findings

# scikit-learn's description of the diabetes data gives these meanings for s1 to s6.
DIABETES_NAMES = ["age", "sex", "bmi", "blood pressure", "cholesterol", "ldl", "hdl"]
DIABETES_NAMES += ["cholesterol/hdl", "log triglycerides", "glucose"]
REPORT = "sparsewise-demo.html"


@click.command()
@click.option(
    "--picture",
    type=click.Path(dir_okay=False, path_type=Path),
    default="sparsewise-demo.png",
    show_default=True,
    help=f"Where to save the picture. The report, {REPORT}, goes beside it.",
)
def demo(picture: Path) -> None:
    """Select variables from two real data sets that come with scikit-learn."""
    from sparsewise.analysis.api import analyze

    patients, wines = _tables()
    with announcing_compilation():
        diabetes = analyze(patients, "progression")
        wine = analyze(wines, "cultivar", disjoint=True, holdout=False)
    show(["1. Which measurements predict the progress of diabetes a year later?", ""])
    show([*str(diabetes).splitlines(), "", *_path_as_text(diabetes._findings), ""])
    show(["2. Which chemical measurements belong to each of three wine cultivars?", ""])
    show(str(wine).splitlines())
    _draw(diabetes._findings, wine._findings, picture)
    diabetes.report(report := picture.with_name(REPORT))
    show(["", f"Saved the picture as {picture}"])
    show([f"Open the report on the diabetes data in a browser: {report.resolve()}"])


def _tables() -> tuple["pd.DataFrame", "pd.DataFrame"]:
    from sklearn.datasets import load_diabetes, load_wine

    X, progression = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    wines, cultivar = load_wine(return_X_y=True, as_frame=True)
    return (
        X.set_axis(DIABETES_NAMES, axis=1).assign(progression=progression),
        wines.assign(cultivar=(cultivar + 1).astype("category")),
    )


def _path_as_text(findings: "Findings") -> list[str]:
    path, variables = findings.choice.paths[0], findings.model.encoding.labels
    rows = [
        [f"{variables[event.position]} {event.kind}s", f"{alpha:.4g}"]
        for alpha, events in zip(path.alphas, path.events, strict=True)
        for event in events
    ]
    heading = f"The exact lasso path, certified to a duality gap of {path.gaps.max():.0e}:"
    return [heading, "", *aligned([["event", "alpha"], *rows])]


def _draw(regression: "Findings", classes: "Findings", file: Path) -> None:
    from matplotlib.figure import Figure

    from sparsewise._files import replacing
    from sparsewise.plot.inputs import Weights
    from sparsewise.plot.paths import draw_path
    from sparsewise.plot.responses import draw_supports

    figure = Figure(figsize=(12, 4.6), layout="constrained")
    left, right = figure.subplots(1, 2, width_ratios=[3, 1])
    (path,), alpha = regression.choice.paths, regression.choice.result("alpha")
    draw_path(path, left, names=regression.model.encoding.labels, scales=regression.scales)
    left.axvline(alpha, color="0.3", linestyle=":")
    beside_the_line = left.get_xaxis_transform()
    left.text(alpha, 0.03, " the size that cross-validation chose", transform=beside_the_line)
    left.set(title="Diabetes: every lasso solution", ylabel="coefficient per standard deviation")
    effects = classes.model.coef * classes.scales
    draw_supports(Weights(effects, classes.responses, classes.model.encoding.labels), right)
    right.set(title="Wine: variables by class", xlabel="cultivar")
    with replacing(file) as draft:
        figure.savefig(draft, dpi=110, format=draft.suffix[1:] or "png")
