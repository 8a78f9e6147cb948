"""Read a series matrix of the Gene Expression Omnibus, with a row for each sample."""

import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from sparsewise.data.names import key
from sparsewise.tables.reading.cells import Cells
from sparsewise.tables.reading.grid import Grid, Row
from sparsewise.tables.reading.header import gather, named_by_first_column

BEGIN = re.compile(r'^"?!series_matrix_table_begin"?([\t,;]?)', re.MULTILINE | re.IGNORECASE)


def is_series_matrix(start: str) -> bool:
    return bool(re.match(r'\s*"?!(series|sample)_', start, re.IGNORECASE))


def read_series_matrix(about: list[Row], table: Grid, name: str, wanted: Collection[str]) -> Cells:
    """The probes, the samples' characteristics, and any other "!Sample" line that is wanted.

    `about` has the rows above the table.
    """
    table = table[table.holds_text()]
    ends = np.flatnonzero(pc.starts_with(table.text.take(table.starts), "!"))
    table = table[: ends.min(initial=len(table))]
    if len(table) < 2:
        raise ValueError(
            f"{name} describes its samples but holds no measurements, as is usual for sequencing. "
            "Take the table of counts from the series' supplementary files, and add the target."
        )
    header = Row("", table.places[0], table.cells(0))
    traits = _traits(about, len(header.cells) - 1, wanted)
    added = Grid.of_rows(
        Row("", table.places[1], [trait, *values]) for trait, values in traits.items()
    )
    cells = gather(header, Grid.stacked([added, table]), name=name, unit="line")
    return replace(named_by_first_column(cells), likely_decimal=".")


def _traits(about: list[Row], count: int, wanted: Collection[str]) -> dict[str, list[str]]:
    """Read cell by cell, since a sample that lacks a trait has its later ones a line higher."""
    traits: dict[str, list[str]] = {}
    names: dict[str, str] = {}  # the first spelling of each trait
    asked = {key(name).lstrip("!").removeprefix("sample_"): name for name in wanted}
    for label, *cells in (row.cells for row in about if key(row.cells[0]).startswith("!sample_")):
        line = key(label).removeprefix("!sample_")
        if line in asked:  # not unasked, since a title often gives the class away
            traits.setdefault(asked[line], (cells + [""] * count)[:count])
        elif line.startswith("characteristics"):
            channel = " (ch2)" if line.endswith("ch2") else ""
            for i, cell in enumerate(cells[:count]):
                trait, colon, value = cell.partition(":")
                if colon:
                    trait = names.setdefault(key(trait) + channel, trait.strip() + channel)
                    values = traits.setdefault(trait, [""] * count)
                    values[i] = "; ".join(filter(None, [values[i], value.strip()]))
    return traits
