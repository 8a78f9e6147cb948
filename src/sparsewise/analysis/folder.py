"""The analysis of a folder of Parquet files, which need not fit in memory."""

from pathlib import Path
from typing import Any

import dask
import numpy as np

from sparsewise.analysis import planning
from sparsewise.analysis.examination import _in_brackets
from sparsewise.analysis.findings import Findings, filling_note
from sparsewise.analysis.folder_fit import FolderFit, fit_by_moments, fit_by_passes
from sparsewise.analysis.request import Request
from sparsewise.data.names import counted, listed
from sparsewise.distributed.folders.parquet_folder import Folder
from sparsewise.distributed.folders.partitioned import PartitionedTable
from sparsewise.distributed.on_dask import is_served
from sparsewise.losses.catalogue import Logistic, Tweedie, implementation
from sparsewise.losses.tweedie import TweedieFamily
from sparsewise.models.table_model import TableModel
from sparsewise.selection.splitters import seeded_splitter
from sparsewise.tables.preparation import resolve
from sparsewise.tables.reading.cells import Reading
from sparsewise.tables.table import Roles
from sparsewise.terms.encoding import Encoding


def analyze_folder(folder: Path, roles: Roles, reading: Reading, request: Request) -> Findings:
    _check_request(roles, reading, request)
    files = Folder(folder)
    roles = resolve(roles, list(files.kinds))
    (target,) = roles.targets
    keys = "drop", "keep", "categorical", "weights", "group", "inputs"
    threads = max(request.jobs or 0, 0) or None  # None is all cores
    with dask.config.set(num_workers=threads):
        table = PartitionedTable(files, target, **{key: getattr(roles, key) for key in keys})
        name = _loss_for(table, roles, request)
        if gappy := [name for name in roles.keep if name in table.missing]:
            raise ValueError(
                f"--keep {gappy[0]!r} has gaps, and a kept column is never filled. Delete those "
                "rows, or give one file."
            )
        for_classes = implementation(name).for_classes
        usual = planning.CLASSIFICATION_FOLDS if for_classes else planning.REGRESSION_FOLDS
        count = planning.count_folds(request.folds or usual, table.n_rows, table.n_groups)
        table.check_width(count)
        splitter = seeded_splitter(count, roles.group is not None, for_classes, request.seed)
        kept = np.array([variable.column in roles.keep for variable in table.variables])
        sizes = table.find_classes().sizes if for_classes else []
        if name == "squared":
            fit = fit_by_moments(table, splitter, kept, request)
        else:
            loss = name if request.power is None else Tweedie(request.power)
            fit = fit_by_passes(table, splitter, kept, request, loss)
    return Findings(
        method=_method(name) + _in_brackets(fit.loss),
        model=_model(table, roles, fit),
        choice=fit.choice,
        scales=fit.whole.deviation[:-1],
        n_rows=table.n_rows,
        folds=count,
        metric=fit.metric,
        score=fit.score,
        notes=_notes(table, target),
        kept=list(roles.keep),
        class_sizes=sizes,
        loss=fit.loss,
        rule=request.rule,
        gaps=table.missing,
        fill="mean",
        level_sizes=table.level_sizes,
    )


def _method(name: str) -> str:
    loss = implementation(name)
    kind = name.capitalize() if loss.has_log_link else name
    return "Lasso regression" if name == "squared" else f"L1 {kind} {loss.task}"


def _model(table: PartitionedTable, roles: Roles, fit: FolderFit) -> TableModel:
    loss, mean, classes = implementation(fit.loss), fit.whole.mean[-1], None
    null: Any = loss.inverse_link(np.array([fit.constant])) if loss.has_log_link else [mean]
    if loss.for_classes:
        classes = [v if isinstance(v, str) else f"{v:.15g}" for v in table.target_values]
        null = [(1 - mean) / 2, (1 + mean) / 2]
    elif roles.inputs and not loss.has_log_link:
        null = [fit.constant]
    return TableModel(
        encoding=Encoding.of_columns(table.columns, fit.whole.mean[:-1]),
        coef=fit.choice.coef,
        intercept=fit.choice.intercept,
        targets=list(roles.targets),
        classes=classes,
        logistic=fit.loss == Logistic(),
        identifier=table.identifier,
        log_link=loss.has_log_link,
        inputs=dict(roles.inputs),
        null_prediction=np.array(null),
        power=getattr(loss, "power", None),
        scoring_columns={} if roles.weights is None else {"weights": roles.weights},
    )


def _check_request(roles: Roles, reading: Reading, request: Request) -> None:
    if not roles.targets:
        raise ValueError("Give --target, the column to explain.")
    needs = {
        "Fitting several targets": len(roles.targets) > 1,
        **{flag: flag not in ("--offset", "--exposure") for flag in roles.beyond_one_matrix},
        "--intervals": request.wants_intervals,
        "--holdout": bool(request.holdout),
        "--log-target": request.log_target,
        f"{request.penalty_flag}": request.penalty_flag is not None,
        f"--loss {request.loss}": not is_served(request.loss or "squared"),
        "--stability": request.stability,
        "A limit on overlap": request.limits_overlap,
        "A flag on how to read a file": reading != Reading(),
    }
    for what, asked in needs.items():
        if asked:
            raise ValueError(f"{what} needs the data in memory. Give one file, not a folder.")


def _loss_for(table: PartitionedTable, roles: Roles, request: Request) -> str:
    """Its name, by the rules for a file."""
    if table.n_rows < (fewest := planning.FEWEST_ROWS):
        raise ValueError(f"Cross-validation needs at least {fewest} rows with a target.")
    (target,), values, task = roles.targets, table.target_values, request.known_task
    if (is_text := values.dtype == object) and task == "regression":
        raise ValueError(
            f"Regression needs numbers, but {target!r} holds text, such as {values[-1]!r}. Leave "
            "out --task and --loss."
        )
    are_counts = roles.inputs and len(values) > 2
    seem = is_text or (planning.seem_classes(values, table.n_rows) and not are_counts)
    if task == "classification" or (task is None and seem):
        if len(values) > 2:
            amounts = "" if is_text else ", or for amounts --task regression or --loss poisson"
            raise ValueError(
                f"{target!r} seems to hold {len(values)} classes or more, and more than two needs "
                f"the data in memory. Give one file{amounts}."
            )
        return request.loss or "logistic"
    if isinstance(loss := implementation(name := request.loss or "squared"), TweedieFamily):
        if loss.is_impossible(np.array(lowest := table.lowest_target)):
            raise ValueError(f"{target!r} is {lowest:g} in some row. {loss.requirement}")
        if table.offset_span > planning.WIDEST_OFFSET:
            raise ValueError(
                f"--offset spans {table.offset_span:.3g}, which is no logarithm. Use --exposure."
            )
    if name == "squared" and roles.inputs:
        raise ValueError(
            "Under squared loss, --offset needs the data in memory. Subtract it from the target, "
            "or give one file."
        )
    return name


def _notes(table: PartitionedTable, target: str) -> list[str]:
    notes = [f"Set aside as {why}: {listed(names)}." for why, names in table.set_aside.items()]
    if table.n_dropped:
        notes.insert(0, f"Left out {counted(table.n_dropped, 'row')} where {target!r} is missing.")
    return [*notes, *filling_note(table.missing, "mean"), *table.notes]
