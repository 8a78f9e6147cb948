"""What the experiments share: data files, standard errors, tables and pictures."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

Row = dict[str, Any]
Table = dict[str, Row]


def data_file(options: Namespace, name: str) -> Path:
    """The path of a data set, which must exist."""
    if not (file := options.data / name).exists():
        raise FileNotFoundError(f"{file} is missing; name the folder that holds it with --data.")
    return file


def estimate(values: Any) -> dict[str, float]:
    """The mean of two or more independent values, and its standard error."""
    values = np.asarray(values, dtype=float)
    return {"mean": float(values.mean()), "se": float(values.std(ddof=1) / len(values) ** 0.5)}


def show(title: str, table: Table) -> Table:
    """Print named rows as Markdown, and return them."""
    columns = list({column: None for row in table.values() for column in row})
    lines = [["", *columns], ["---"] * (1 + len(columns))]
    lines += [[name, *(_cell(row.get(c, "")) for c in columns)] for name, row in table.items()]
    print(f"\n{title}\n", *(f"| {' | '.join(line)} |" for line in lines), sep="\n", flush=True)
    return table


def _cell(value: Any) -> str:
    if isinstance(value, dict):
        return f"{value['mean']:.3f} ± {value['se']:.3f}"
    return f"{value:.4g}" if isinstance(value, float) else str(value)


@contextmanager
def picture(
    options: Namespace, name: str, panels: int = 1, rows: int = 1, **layout: Any
) -> Iterator[Any]:
    """Rows of axes, saved afterwards as `name.png`."""
    figure = Figure((max(3.4 * panels, 5.5), 3.2 * rows), layout="constrained")
    yield figure.subplots(rows, panels, **layout)
    figure.savefig(options.out / f"{name}.png", dpi=90)


def draw_estimates(ax: Any, x: Any, estimates: list[dict[str, float]], label: str) -> None:
    """A line through the means, with a bar of one standard error on each side."""
    means, errors = ([each[key] for each in estimates] for key in ("mean", "se"))
    ax.errorbar(x, means, errors, label=label, marker="o", markersize=3, capsize=2)


def draw_coefficients(ax: Any, norms: np.ndarray, coefs: np.ndarray, true: np.ndarray) -> None:
    """A path, with the true variables in colour."""
    ax.plot(norms, coefs[:, ~true], color="0.7", linewidth=0.8)
    ax.plot(norms, coefs[:, true])
    ax.set_ylabel("coefficient (grey: noise)")


def draw_dots(ax: Any, estimates: dict[str, dict[str, float]]) -> None:
    """A dot for each name from the top down, with a bar of one standard error on each side."""
    means, errors = ([each[key] for each in estimates.values()] for key in ("mean", "se"))
    ax.errorbar(means, list(estimates), xerr=errors, fmt="o")
    ax.set_ylim(len(estimates) - 0.5, -0.5)
    ax.locator_params("x", nbins=4)
