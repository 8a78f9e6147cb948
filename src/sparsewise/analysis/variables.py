"""The variables of an analysis: rare levels are pooled, and gaps that tell something are marked."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from sparsewise.tables.table import Table
from sparsewise.terms.base import Training, Variable
from sparsewise.terms.encoding import Encoded, Encoding


class Variables(NamedTuple):
    encoding: Encoding
    encoded: Encoded
    kept: np.ndarray  # a mask


def variables_of_table(table: Table, notes: list[str]) -> Variables:
    if sparse.issparse(table.X):
        encoding = Encoding.of_numbers(table.names, np.zeros(len(table.names)))
        encoded = Encoded(table.X, None, {}, [])
    else:
        rows = table if table.weights is None else table.take(np.flatnonzero(table.weights))
        outcomes = list(rows.y.reshape(len(rows.y), -1).T)
        encoding = Encoding.fit(Training(rows.X, outcomes, table.kept, notes))
        encoded = encoding.encode(table.X)
    return Variables(encoding, encoded, encoding.in_groups(table.kept))


def count_levels(table: Table, encoding: Encoding, numbers: Iterable[str]) -> dict[Variable, int]:
    """The rows of every level. Any of `numbers` that is only ever 0 or 1 counts as one too."""
    if sparse.issparse(table.X):
        return {}
    sizes = encoding.sizes(table.X)
    for name in numbers:
        if encoding.columns[name] is None and table.X[name].dropna().isin([0, 1]).all():
            sizes[Variable(name)] = int(table.X[name].sum())
    return sizes
