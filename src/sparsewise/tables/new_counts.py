"""Treat a new table's counts as the training counts were treated."""

import numpy as np
import pandas as pd

from sparsewise.data.annotated import repeats_in_doubt
from sparsewise.data.counts import Normalization, totals_of
from sparsewise.tables.matching import Source, column_values, positions
from sparsewise.tables.reading.annotated import GeneCells
from sparsewise.tables.reading.cells import Reading

COLUMNS_AT_ONCE = 500


def normalized(
    frame: pd.DataFrame,
    scale: Normalization,
    genes: list[str],
    source: Source,
    reading: Reading,
    notes: list[str],
) -> pd.DataFrame:
    """`frame` has the source's values of some of the training `genes`."""
    numbers = frame.select_dtypes("number")
    values = numbers.to_numpy(float)
    notes += scale.mismatch(values)
    names = source.stored_names if isinstance(source, GeneCells) else source.names
    notes += repeats_in_doubt(names, genes, frame.columns)
    if not (scale.log and values.size):
        return frame
    totals = None if scale.total is None else _totals(scale, genes, source, reading, notes)
    return pd.DataFrame(scale.apply(values, totals), frame.index, numbers.columns)


def _totals(
    scale: Normalization, genes: list[str], source: Source, reading: Reading, notes: list[str]
) -> np.ndarray:
    found = positions(source.names, genes)
    present = np.array([name in found for name in genes])
    if isinstance(source, GeneCells):
        used = np.isin(np.arange(source.genes.shape[1]), list(found.values()))
        totals = totals_of(source.genes, used)
    elif hasattr(source, "X"):  # svmlight, in which an absent column is one of zeros
        used = np.isin(np.arange(len(source.names)), list(found.values()))
        totals, present = totals_of(source.X, used), np.ones(len(genes), bool)
    else:
        names, totals = list(found), np.zeros(len(source.rows))
        for start in range(0, len(names), COLUMNS_AT_ONCE):
            some = dict.fromkeys(names[start : start + COLUMNS_AT_ONCE])
            totals += sum(column_values(source, some, reading, (), []).values())
    if (unknown := ~np.isfinite(totals)).any():
        raise ValueError(
            f"The model divides by each row's total count, but row {unknown.argmax() + 1} has a "
            "gap. Fill it or drop the row."
        )
    return scale.whole_totals(totals, present, notes)
