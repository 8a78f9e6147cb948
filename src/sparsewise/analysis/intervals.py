"""`--intervals`: `infer` on the table's variables, with each level set against a reference."""

from collections.abc import Mapping
from dataclasses import replace

from scipy import sparse

from sparsewise.analysis.source import yes_or_no_sizes
from sparsewise.data.feature_groups import as_feature_groups
from sparsewise.data.names import find_column, listed
from sparsewise.inference.reporting import Question, infer_rows
from sparsewise.outcomes.base import Fit, Outcome
from sparsewise.report.findings import Intervals
from sparsewise.tables.matching import level_key
from sparsewise.tables.table import Table

LEVEL, DEFAULT_FDR = 0.95, 0.1


def checked_references(table: Table, given: Mapping[str, str]) -> dict[str, str]:
    """As the table spells them."""
    found = {}
    for column, level in given.items():
        name = table.names[find_column(table.names, column, "--reference")]
        if sparse.issparse(table.X) or table.X[name].dtype != "category":
            raise ValueError(f"--reference {name!r} holds numbers. Give it as --categorical too.")
        levels = table.X[name].unique().tolist()
        alike = [other for other in levels if level_key(other) == level_key(level)]
        if not alike:
            raise ValueError(
                f"--reference {level!r} is no level of {name!r}, which has {listed(levels, 12)}."
            )
        found[name] = level if level in levels else alike[0]
    return found


def intervals_of(fit: Fit, outcome: Outcome, references: Mapping[str, str]) -> Intervals:
    table, encoding, options = fit.table, fit.encoding, fit.options
    if not encoding.is_numeric:
        encoding = encoding.for_contrasts(table.X, references)
        encoded = encoding.encode(table.X)
        fit = replace(fit, data=replace(fit.data, X=encoded.X, gaps=encoded.gaps))
    data, loss, remark = outcome.tested(fit)
    labels = [table.column_groups.get(name) for name in encoding.groups]
    question = Question(
        loss=loss,
        fdr=options.fdr or DEFAULT_FDR,
        level=LEVEL,
        kept=list(table.kept),
        together=as_feature_groups(labels, len(labels), None),
        seed=0,
        n_jobs=options.jobs,
    )
    inference = infer_rows(data, encoding, question)
    rows = inference._run.rows
    if len(rows) < len(table.y):
        table = table.take(rows)
    sizes = yes_or_no_sizes(
        table, [*fit.encoding.groups_of(fit.used), *table.kept, *inference.selected]
    )
    if not encoding.is_numeric:
        sizes |= encoding.sizes(table.X)
    return Intervals(inference, len(rows), sizes, remark)
