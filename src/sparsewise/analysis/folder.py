"""The analysis of a folder of Parquet files, which need not fit in memory."""

from pathlib import Path

import dask
import numpy as np

from sparsewise.analysis.findings import Findings, filling_note
from sparsewise.analysis.planning import FEWEST_ROWS, REGRESSION_FOLDS, count_folds, seem_classes
from sparsewise.analysis.request import Request
from sparsewise.analysis.verdict import Choice
from sparsewise.data.encoding import Encoding
from sparsewise.data.names import counted, listed
from sparsewise.inference.permutation_test import (
    MOST_SHUFFLED_ROWS,
    asymptotic_p_value,
    permutation_p_value,
)
from sparsewise.io.folders.parquet_folder import Folder
from sparsewise.io.folders.partitioned import PartitionedTable
from sparsewise.io.reading.cells import Reading
from sparsewise.io.table_model import TableModel
from sparsewise.io.tables.preparation import resolve
from sparsewise.io.tables.table import Roles
from sparsewise.losses.catalogue import Squared
from sparsewise.path.from_moments import MomentPaths
from sparsewise.path.options import Options
from sparsewise.selection.folds import MomentFolds
from sparsewise.selection.path_search import PathSearch
from sparsewise.selection.scores import MomentScoring
from sparsewise.selection.search import Search
from sparsewise.selection.splitters import seeded_splitter
from sparsewise.solvers.partitioned.moments import Moments

# A table within this, and not too long, is shuffled in memory. Others get the normal limit.
MOST_SHUFFLED_CELLS = 20_000_000


def analyze_folder(folder: Path, roles: Roles, reading: Reading, request: Request) -> Findings:
    _check_request(roles, reading, request)
    files = Folder(folder)
    roles = resolve(roles, list(files.kinds))
    (target,) = roles.targets
    others = {
        key: getattr(roles, key) for key in ("drop", "keep", "categorical", "weights", "group")
    }
    threads = max(request.jobs or 0, 0) or None  # None is all cores
    with dask.config.set(num_workers=threads):
        table = PartitionedTable(files, target, **others)
        _check_target(table, target, request)
        if gappy := [name for name in roles.keep if name in table.missing]:
            raise ValueError(
                f"--keep {gappy[0]!r} has gaps, and a kept column is never filled. Delete those "
                "rows, or give one file."
            )
        count = count_folds(request.folds or REGRESSION_FOLDS, table.n_rows, table.n_groups)
        folds = table.folds(seeded_splitter(count, roles.group is not None, False, request.seed))
        kept, whole = np.array([v.column in roles.keep for v in table.variables]), folds.whole
        if not whole.deviation[-1]:
            raise ValueError("The target has one value in all rows of positive weight.")
        choice = _verdict(tune(folds, kept, request.n_jobs, request.rule), table, whole, kept)
    return Findings(
        method="Lasso regression",
        model=TableModel(
            encoding=Encoding(table.columns, whole.mean[:-1]),
            coef=choice.coef,
            intercept=choice.intercept,
            targets=[target],
            identifier=table.identifier,
            null_prediction=whole.mean[-1:],
            scoring_columns={} if roles.weights is None else {"weights": roles.weights},
        ),
        choice=choice,
        scales=whole.deviation[:-1],
        n_rows=table.n_rows,
        folds=count,
        metric="r2",
        score=float(1 - choice.result("mean_test_squared_error") / whole.deviation[-1] ** 2),
        notes=_notes(table, target),
        kept=list(roles.keep),
        rule=request.rule,
        gaps=table.missing,
    )


def tune(folds: MomentFolds, kept: np.ndarray, n_jobs: int | None, rule: str = "1se") -> Choice:
    """The standardized lasso, with the `kept` variables unpenalized."""
    options = Options(
        Squared(), 1.0 - kept, 0.0, positive=False, fit_intercept=True, standardize=True
    )
    search = Search(folds, MomentScoring(), rule, n_jobs)
    found = PathSearch(MomentPaths(options), folds.whole, search).run()
    return Choice(*found.fit.model(0), found.results, found.best_index, found.paths)


def _verdict(choice: Choice, table: PartitionedTable, whole: Moments, kept: np.ndarray) -> Choice:
    def fit(strengths: dict[str, float]) -> tuple[np.ndarray, float]:
        return choice.paths[0].at(strengths["alpha"])

    if table.n_rows <= min(MOST_SHUFFLED_ROWS, MOST_SHUFFLED_CELLS / len(kept)):
        data, (coef, intercept) = table.in_memory(whole.mean), fit(choice.null_strengths)
        p_value = permutation_p_value(
            data, (data.y - data.X @ coef - intercept)[:, None], kept, True
        )
    else:
        p_value = asymptotic_p_value(whole, kept, table.effective_rows)
    return choice.judged(p_value, kept, fit, None, trust=True)


def _check_request(roles: Roles, reading: Reading, request: Request) -> None:
    if not roles.targets:
        raise ValueError("Give --target, the column to explain.")
    needs = {
        "Fitting several targets": len(roles.targets) > 1,
        **dict.fromkeys(roles.beyond_one_matrix, True),
        "--intervals": request.wants_intervals,
        "--holdout": bool(request.holdout),
        "--log-target": request.log_target,
        f"{request.penalty_flag}": request.penalty_flag is not None,
        f"--loss {request.loss}": request.loss not in (None, "squared"),
        "Classification": request.task == "classification",
        "--stability": request.stability,
        "A limit on overlap": request.limits_overlap,
        "A flag on how to read a file": reading != Reading(),
    }
    for what, asked in needs.items():
        if asked:
            raise ValueError(f"{what} needs the data in memory. Give one file, not a folder.")


def _check_target(table: PartitionedTable, target: str, request: Request) -> None:
    if table.n_rows < FEWEST_ROWS:
        raise ValueError(f"Cross-validation needs at least {FEWEST_ROWS} rows with a target.")
    values = table.target_values
    if request.known_task is None and seem_classes(values, table.n_rows):
        raise ValueError(
            f"{target!r} seems to hold {len(values)} classes, and classification needs the data "
            "in memory. Give one file, or --task regression."
        )


def _notes(table: PartitionedTable, target: str) -> list[str]:
    notes = [f"Set aside as {why}: {listed(names)}." for why, names in table.set_aside.items()]
    if table.n_dropped:
        notes.insert(0, f"Left out {counted(table.n_dropped, 'row')} where {target!r} is missing.")
    return [*notes, *filling_note(table.missing, "mean"), *table.notes]
