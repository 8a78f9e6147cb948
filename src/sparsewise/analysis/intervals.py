"""`--intervals`: `infer` on the table's variables, with each level set against a reference."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from scipy import sparse

from sparsewise.analysis.in_memory import TableFit
from sparsewise.analysis.request import DEFAULT_FDR, Request
from sparsewise.data.feature_groups import as_feature_groups
from sparsewise.data.names import find_column, listed
from sparsewise.inference.reporting import LOSSES, Question, infer_rows
from sparsewise.inference.result import Inference
from sparsewise.losses import Squared
from sparsewise.tables.matching import level_key
from sparsewise.tables.table import Table

LEVEL = 0.95


def checked_references(table: Table, given: Mapping[str, str]) -> dict[str, str]:
    """As the table spells them."""
    found = {}
    for column, level in given.items():
        name = table.names[find_column(table.names, column, "--reference")]
        if sparse.issparse(table.X) or table.X[name].dtype != "category":
            raise ValueError(f"--reference {name!r} holds numbers. Give it as --categorical too.")
        levels = table.X[name].unique().tolist()
        alike = (
            [level] if level in levels else [x for x in levels if level_key(x) == level_key(level)]
        )
        if not alike:
            raise ValueError(
                f"--reference {level!r} is no level of {name!r}, which has {listed(levels, 12)}."
            )
        found[name] = alike[0]
    return found


def infer_table(
    table: Table, request: Request, fit: TableFit, references: dict[str, str]
) -> Inference:
    encoding, data, loss = fit.variables.encoding, fit.data, fit.plan.loss
    if not encoding.is_numeric:
        encoding = encoding.for_contrasts(table.X, references)
        X, gaps, *_ = encoding.encode(table.X)
        data = replace(data, X=X, gaps=gaps)
    if fit.plan.classes:
        data = replace(data, y=2.0 * data.y - 1)
    if type(loss) not in LOSSES:  # Huber's, which was chosen because of outliers
        data, loss = data.take(np.setdiff1d(np.arange(len(data.y)), fit.plan.outliers)), Squared()
        fit.notes.append("The intervals are those of least squares without the outlying rows.")
    labels = [(request.feature_groups or {}).get(name) for name in table.names]
    together = as_feature_groups(labels, len(labels), None)
    options = request.fdr or DEFAULT_FDR, LEVEL, list(table.kept), together, 0, request.n_jobs
    inference = infer_rows(data, encoding, Question(loss, *options))
    if request.log_target:
        return replace(inference, _run=inference._run._replace(ratio_name="ratio"))
    return inference
