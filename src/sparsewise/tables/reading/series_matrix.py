"""Read a series matrix of the Gene Expression Omnibus, with a row for each sample."""

import re
from collections.abc import Collection, Iterable
from itertools import chain, takewhile

from sparsewise.data.names import key
from sparsewise.tables.reading.cells import Cells
from sparsewise.tables.reading.header import Row, gather

BEGIN = re.compile(r'^"?!series_matrix_table_begin"?([\t,;]?)', re.MULTILINE | re.IGNORECASE)


def is_series_matrix(start: str) -> bool:
    return bool(re.match(r'\s*"?!(series|sample)_', start, re.IGNORECASE))


def read_series_matrix(rows: Iterable[Row], name: str, wanted: Collection[str]) -> Cells:
    """The probes, the samples' characteristics, and any other "!Sample" line that is wanted."""
    rows = iter(rows)
    about = list(takewhile(lambda row: not BEGIN.match(row.cells[0]), rows))
    probes = takewhile(lambda row: not row.cells[0].startswith("!"), rows)
    header, first = next(probes, None), next(probes, None)
    if header is None or first is None:
        raise ValueError(
            f"{name} describes its samples but holds no measurements, as is usual for sequencing. "
            "Take the table of counts from the series' supplementary files, and add the target."
        )
    traits = _traits(about, len(header.cells) - 1, wanted)
    added = (first._replace(cells=[trait, *values]) for trait, values in traits.items())
    return gather(chain(added, [first], probes), header, name, "line", True, likely_decimal=".")


def _traits(about: list[Row], count: int, wanted: Collection[str]) -> dict[str, list[str]]:
    """Read cell by cell, since a sample that lacks a trait has its later ones a line higher."""
    traits, names = dict[str, list[str]](), dict[str, str]()
    asked = {key(name).lstrip("!").removeprefix("sample_"): name for name in wanted}
    for label, *cells in (row.cells for row in about if key(row.cells[0]).startswith("!sample_")):
        line = key(label).removeprefix("!sample_")
        if line in asked:  # not unasked, since a title often gives the class away
            traits.setdefault(asked[line], (cells + [""] * count)[:count])
        elif line.startswith("characteristics"):
            channel = " (ch2)" * line.endswith("ch2")
            for i, (trait, colon, value) in enumerate(c.partition(":") for c in cells[:count]):
                if colon:
                    trait = names.setdefault(key(trait) + channel, trait.strip() + channel)
                    values = traits.setdefault(trait, [""] * count)
                    values[i] = "; ".join(filter(None, [values[i], value.strip()]))
    return traits
