"""Join an AnnData's genes to the table of its cells' roles."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from sparsewise.data.counts import as_real, check_values
from sparsewise.data.names import counted, find_column, key
from sparsewise.tables.reading.annotated import Annotated
from sparsewise.tables.table import Roles, Table


def with_genes(table: Table, cells: Annotated, given: Roles) -> Table:
    """X is copied only if some cells or genes are left out."""
    X, genes = as_real(cells.X), cells.genes
    in_obs = set(map(key, cells.obs)) - set(map(key, genes))
    for flag, names in (("--keep", given.keep), ("--categorical", table.roles.categorical)):
        if others := [n for n in names if key(n) in in_obs and n not in table.targets]:
            raise ValueError(f"{flag} {others[0]!r} is in obs, but only genes are variables.")
    asked = [(name, "--keep") for name in given.keep]
    asked += [(name, "--interact") for pair in given.interact for name in pair]
    kept = list(dict.fromkeys(genes[find_column(genes, name, flag)] for name, flag in asked))
    dropped = {genes[find_column(genes, n, "--drop")] for n in given.drop if key(n) not in in_obs}
    if both := dropped.intersection(kept):
        raise ValueError(f"{both.pop()!r} is given as both --drop and --keep; choose one.")
    repeats = {new: old for new, old in zip(genes, cells.stored_names, strict=True) if new != old}
    dropped |= {new for new, old in repeats.items() if old in dropped and new not in kept}
    if twins := set(genes).intersection(table.targets) - dropped:
        table.notes.append(f"Left out the gene {min(twins)!r}, which has the target's name.")
    if not np.array_equal(table.rows, np.arange(X.shape[0])):
        X = X[table.rows]
    if dropped := dropped | twins:
        used = [j for j, name in enumerate(genes) if name not in dropped]
        X, genes = X[:, used], [genes[j] for j in used]
    if not genes:
        raise ValueError("No gene is left to explain the target; drop fewer.")
    if repeats:
        table.notes.append(f"Numbered {counted(len(repeats), 'repeat')} of genes' names (.1, .2).")
    if sparse.issparse(X):
        check_values(X, genes)
    else:
        X = pd.DataFrame(X, columns=genes, copy=False)
    return replace(table, X=X, names=genes, kept=kept, roles=replace(table.roles, keep=kept))
