"""Tables of raw counts: normalize them on request, and otherwise say that they are there."""

from dataclasses import replace

import pandas as pd
from scipy import sparse

from sparsewise.analysis.findings import Caution
from sparsewise.analysis.request import Request
from sparsewise.data.counts import CENTRED, Normalization
from sparsewise.tables.table import Table


def on_log_scale(table: Table, request: Request, are_genes: bool, layer: str | None) -> Table:
    """The table with any normalization done and recorded. Counts are expected only of genes."""
    if not (request.normalize or request.panel or are_genes):
        return table
    if not sparse.issparse(table.X) and len(labels := table.X.select_dtypes("category").columns):
        raise ValueError(f"--normalize needs counts, but {labels[0]!r} holds labels; --drop it.")
    X = table.X if sparse.issparse(table.X) else table.X.to_numpy()
    log = bool(request.panel) and request.normalize is None
    scale = Normalization.of(X, bool(request.normalize), log)
    scale = replace(scale, layer=None if layer == "X" else layer)
    if request.panel and are_genes and scale.centred:
        table.notes.append(f"{CENTRED} Choose values that start at 0 with --layer, such as raw.")
    if not scale.log:
        return replace(table, normalization=scale)
    X = scale.apply(X)
    X = X if sparse.issparse(X) else pd.DataFrame(X, columns=table.names, copy=False)
    if scale.total is not None:
        table.notes.append(
            f"Scaled each row's counts to a total of {scale.total:,.6g}, and took log(1 + x)."
        )
    return replace(table, X=X, normalization=scale)


def count_warnings(table: Table, request: Request) -> list[Caution]:
    if (scale := table.normalization) is None:
        return []
    if scale.log and scale.total is None:
        message = (
            "The values look like raw counts, so the model takes log(1 + x) of them. --normalize "
            "would first scale each cell by its library size, which an assay of the panel alone "
            "cannot measure; --no-normalize keeps them as they are."
        )
    elif scale.from_counts and request.normalize is None:
        message = (
            "The values look like raw counts, so deeply sequenced cells stand out in every gene. "
            "Give --normalize to scale each cell by its library size and take log(1 + x), which "
            "the model then does to new cells too; or --no-normalize to keep them."
        )
    elif request.normalize and not scale.from_counts:
        message = (
            "--normalize is for raw counts, and these values do not look like them. If they are "
            "normalized already, leave it out, or choose the counts with --layer."
        )
    else:
        return []
    return [Caution("raw_counts", [], message)]
