"""A table for a person, which the terminal, a notebook and the page each lay out."""

import re
from collections.abc import Callable
from typing import Literal, NamedTuple

import jinja2

from sparsewise._numbers import Number
from sparsewise._text import aligned, visible

SCREENFUL = 12  # rows that a laptop shows under the finding
FEW_GROUPS = 10
LONG, FEWEST_OF_A_GROUP = 200, 5  # rows of terms, beyond which a terminal gets only the first
FLAG = re.compile(r"(?<!\S)(--[a-z][a-z0-9-]{1,20})")


class Mark(NamedTuple):
    """A row's effect as it is drawn: a bar from 0, or with an interval a dot on a line."""

    value: float
    interval: tuple[float, float] | None = None
    sure: bool = True


class Plot(NamedTuple):
    """The column of a table that is a picture."""

    label: str
    marks: list[Mark | None]  # for each row
    axis: Literal["linear", "ratio"] | None = None  # the marks of ratios are their logarithms

    @property
    def limits(self) -> tuple[float, float]:
        ends = [end for mark in self.marks if mark for end in mark.interval or [mark.value]]
        low, high = min([0.0, *ends]), max([0.0, *ends])
        return (low, high) if low < high else (-1.0, 1.0)


class Listing(NamedTuple):
    heading: str
    header: list[str]
    rows: list[list[str]]
    names: int = 1  # how many of the first columns say what a row is about
    plot: Plot | None = None
    legend: str = ""  # how to read it, on the page
    is_finding: bool = False  # whether the page has it with the variables, and not with the scores

    def is_text(self, column: int) -> bool:
        cells = [row[column] for row in self.rows]
        return column < self.names or (
            any(cells) and not any(isinstance(cell, Number) for cell in cells)
        )

    @property
    def is_grouped(self) -> bool:
        """Whether the first column is a class or a target, which several rows share."""
        return self.names > 1 and len({row[0] for row in self.rows}) < len(self.rows)

    @property
    def leaders(self) -> dict[str, list[tuple[str, float]]]:
        """Each group's first terms with their effects, where some groups would be out of sight."""
        if not (self.plot and self.is_grouped and len(self.rows) > SCREENFUL):
            return {}
        groups: dict[str, list[tuple[str, float]]] = {row[0]: [] for row in self.rows}
        for (group, name, *_), mark in zip(self.rows, self.plot.marks, strict=True):
            if mark and len(groups[group]) < (3 if len(groups) <= FEW_GROUPS else 2):
                groups[group].append((name, mark.value))
        return groups

    @property
    def longest_name(self) -> int:
        return max((len(name) for row in self.rows for name in row[: self.names]), default=0)

    def without_empty_columns(self) -> "Listing":
        columns = range(len(self.header))
        used = [j for j in columns if j < self.names or any(row[j] for row in self.rows)]
        header, *rows = ([row[j] for j in used] for row in [self.header, *self.rows])
        return self._replace(header=header, rows=rows)

    def as_lines(self) -> list[str]:
        texts = [j for j in range(len(self.header)) if self.is_text(j)]
        rows = self.rows if len(self.rows) <= LONG or not self.plot else self._first_rows()
        lines = [*filter(None, [self.heading]), *aligned([self.header, *rows], texts)]
        if hidden := len(self.rows) - len(rows):
            lines.append(f"  {hidden:,} more rows are in the JSON and the report.")
        return lines

    def _first_rows(self) -> list[list[str]]:
        """Of each class or target alike."""
        groups: dict[str, list[list[str]]] = {}
        for row in self.rows:
            groups.setdefault(row[0] if self.names > 1 else "", []).append(row)
        most = max(LONG // 2 // len(groups), FEWEST_OF_A_GROUP)
        return [row for rows in groups.values() for row in rows[:most]]


def template(name: str, **functions: Callable[..., object]) -> jinja2.Template:
    """The template, in which `functions` can be called."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("sparsewise.report", "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"visible": visible, "split_at_flags": FLAG.split}
    environment.globals |= functions
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.get_template(name)
