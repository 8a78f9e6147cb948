"""`fit` on a folder of Parquet files, which need not fit in memory."""

from pathlib import Path
from typing import Any

import numpy as np

from sparsewise.analysis.findings import Findings
from sparsewise.analysis.planning import FEWEST_GROUPS, FEWEST_ROWS, REGRESSION_FOLDS, seem_classes
from sparsewise.analysis.request import Request, require_dask
from sparsewise.data.names import counted, listed
from sparsewise.io.reading.cells import Reading
from sparsewise.io.table_model import TableModel
from sparsewise.io.tables.preparation import resolve
from sparsewise.io.tables.table import Roles


def analyse_folder(folder: Path, roles: Roles, reading: Reading, request: Request) -> Findings:
    _check_request(roles, reading, request)
    require_dask("A folder of Parquet files")
    import dask

    from sparsewise.io.folders.parquet_folder import Folder
    from sparsewise.io.folders.partitioned import PartitionedTable

    files = Folder(folder)
    roles = resolve(roles, list(files.kinds))
    (target,) = roles.targets
    others = {name: value for name, value in vars(roles).items() if name != "targets"}
    threads = max(request.jobs or 0, 0) or None  # None is all cores
    with dask.config.set(num_workers=threads):
        table = PartitionedTable(files, target, **others)
        _check_target(table, target, request)
        folds = _count_folds(table)
        model, fills, scales, spread = table.fit(folds, request.seed, request.n_jobs)
    coef, intercept = model.coef_[None], np.array([model.intercept_])
    return Findings(
        method="Lasso regression",
        equation=TableModel(
            columns=table.columns,
            fills=fills,
            coef=coef,
            intercept=intercept,
            targets=[target],
            identifier=table.identifier,
        ),
        model=model,
        scales=scales,
        n_rows=table.n_rows,
        folds=folds,
        metric="r2",
        score=float(1 + 2 * model.cv_results_["mean_test_score"][model.best_index_] / spread**2),
        notes=_notes(table, target),
        kept=list(roles.keep),
    )


def _check_request(roles: Roles, reading: Reading, request: Request) -> None:
    if not roles.targets:
        raise ValueError("Give --target, the column to explain.")
    needs = {
        "Fitting several targets": len(roles.targets) > 1,
        f"--loss {request.loss}": request.loss not in (None, "squared"),
        "Classification": request.task == "classification",
        "--stability": request.stability,
        "A limit on overlap": request.limits_overlap,
        "A flag on how to read a file": reading != Reading(),
    }
    for what, asked in needs.items():
        if asked:
            raise ValueError(f"{what} needs the data in memory. Give one file, not a folder.")


def _check_target(table: Any, target: str, request: Request) -> None:
    if table.n_rows < FEWEST_ROWS:
        raise ValueError(f"Cross-validation needs at least {FEWEST_ROWS} rows with a target.")
    values = table.target_values
    if request.known_task is None and seem_classes(values, table.n_rows):
        raise ValueError(
            f"{target!r} seems to hold {len(values)} classes, and classification needs the data "
            "in memory. Give one file, or --task regression."
        )


def _count_folds(table: Any) -> int:
    if (table.n_groups or FEWEST_GROUPS) < FEWEST_GROUPS:
        raise ValueError(
            f"--group has {table.n_groups} different values; folds need {FEWEST_GROUPS} or more."
        )
    return min(REGRESSION_FOLDS, table.n_groups or table.n_rows)


def _notes(table: Any, target: str) -> list[str]:
    notes = [f"Set aside as {why}: {listed(names)}." for why, names in table.set_aside.items()]
    if table.n_dropped:
        notes.insert(0, f"Left out {counted(table.n_dropped, 'row')} where {target!r} is missing.")
    if table.missing:
        notes.append(
            f"Filled {counted(sum(table.missing.values()), 'missing number')} with the column's "
            f"mean, taken anew in each fold, in {listed(list(table.missing))}."
        )
    return notes + table.notes
