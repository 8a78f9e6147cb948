"""Raw counts of genes, in which a deeply sequenced cell stands out in every gene."""

import numpy as np
import pandas as pd
from scipy import sparse, stats

from sparsewise.data.counts import are_counts, totals_of
from sparsewise.options import Options
from sparsewise.outcomes.base import Caution, Outcome
from sparsewise.tables.table import Table

FEWEST_GENES = 200  # with fewer, the markers themselves can make up a cell's total
LEVEL = 0.001


def depth_misleads(table: Table, outcome: Outcome) -> bool:
    """Whether the values are counts whose totals go with the outcome, as then any gene would."""
    X = table.X if sparse.issparse(table.X) else table.X.to_numpy()
    if len(table.names) < FEWEST_GENES or not are_counts(X) or not np.ptp(totals := totals_of(X)):
        return False
    for part in outcome.parts(table):
        if part.dtype == object:
            test = stats.kruskal(*(own for _, own in pd.Series(totals).groupby(part)))
        else:
            test = stats.spearmanr(totals, part, nan_policy="omit") if np.ptp(part) else None
        if test is not None and test.pvalue < LEVEL:
            return True
    return False


def raw_counts(table: Table, options: Options) -> list[Caution]:
    scale, done = table.normalization, None
    if scale is None:
        return []
    if scale.log and options.normalize is None:
        done = "The values were recognized as raw counts."
    if done and scale.total is None:
        message = (
            "The values look like raw counts, so the model takes log(1 + x) of them. --normalize "
            "would first scale each cell by its library size, which an assay of the panel alone "
            "cannot measure; --no-normalize keeps them as they are."
        )
    elif done:
        message = (
            "The values look like raw counts, and the cells' totals go with the target, so any "
            "gene would seem to. Each cell was scaled by its library size, as --normalize does; "
            "--no-normalize keeps them as they are."
        )
    elif scale.from_counts and options.normalize is None:
        message = (
            "The values look like raw counts, so deeply sequenced cells stand out in every gene. "
            "Give --normalize to scale each cell by its library size and take log(1 + x), which "
            "the model then does to new cells too; or --no-normalize to keep them."
        )
    elif options.normalize and not scale.from_counts:
        message = (
            "--normalize is for raw counts, and these values do not look like them. If they are "
            "normalized already, leave it out, or choose the counts with --layer."
        )
    else:
        return []
    return [Caution("raw_counts", [], message, done)]
