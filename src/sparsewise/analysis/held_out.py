"""Predict each row by an analysis that never saw it: outer folds around all that was learned."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse

from sparsewise.analysis.findings import Findings
from sparsewise.analysis.in_memory import analyze_table
from sparsewise.analysis.request import Request
from sparsewise.data.dataset import Dataset
from sparsewise.io.predictions import as_columns
from sparsewise.io.table_model import as_scores, typed_scores
from sparsewise.io.tables.table import Table
from sparsewise.selection.folds import IndexFolds
from sparsewise.selection.runner import run_folds
from sparsewise.selection.splitters import as_splitter, seeded_splitter

OUTER_FOLDS = 5


def held_out_predictions(table: Table, request: Request, findings: Findings) -> pd.DataFrame:
    """A row for each row of the table, with the columns that `predict` gives."""
    count, classes = len(table.y), findings.model.classes
    codes = np.unique(table.y, return_inverse=True)[1] if classes else np.zeros(count, int)
    codes, balanced = (
        table.y[:, -1].astype(int) if table.is_survival else codes,
        findings.task != "regression",
    )
    rows = Dataset(codes, codes, np.full(count, 1 / count), groups=table.groups)
    cv = seeded_splitter(
        min(OUTER_FOLDS, findings.folds), table.groups is not None, balanced, request.seed
    )
    splitter = as_splitter(cv, rows, balanced, request.seed)
    folds = IndexFolds(list(splitter.split(codes, codes, table.groups)))
    inner = replace(request, task=findings.task, stability=False, jobs=1, scheduler=None)
    with request.cluster():
        parts = run_folds(partial(_predict, table, inner), folds, request.n_jobs, "outer folds")
    # A class that a fold never saw has no probability there.
    names = [
        name for name, _ in as_columns(findings.model, np.zeros((1, len(classes or table.targets))))
    ]
    return pd.concat(parts).sort_index().reindex(columns=names).fillna(0.0)


def _predict(table: Table, request: Request, train: np.ndarray, test: np.ndarray) -> pd.DataFrame:
    try:
        model = analyze_table(_take(table, train), request).model
    except ValueError as error:
        raise ValueError(f"An outer fold has too little to analyze. {error}") from error
    new = _take(table, test)
    if sparse.issparse(new.X):
        scores = as_scores(model, new.X @ model.coef.T)
    else:
        scores = typed_scores(model, new.X, [], new.offset)
    return pd.DataFrame(dict(as_columns(model, scores)), table.rows[test])


def _take(table: Table, rows: np.ndarray) -> Table:
    given = {name: getattr(table, name) for name in ("y", "rows", "weights", "groups")}
    taken = {name: values[rows] for name, values in given.items() if values is not None}
    inputs = {role: values[rows] for role, values in table.inputs.items()}
    return replace(table, X=getattr(table.X, "iloc", table.X)[rows], inputs=inputs, **taken)
