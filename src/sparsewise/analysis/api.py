"""`analyze`, the public door to the whole analysis. The command is a shell over it."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sparsewise._checks import as_flag, as_seed
from sparsewise._files import check_outputs, replacing
from sparsewise.analysis.counts import on_log_scale
from sparsewise.analysis.examination import examine_table
from sparsewise.analysis.held_out import count_repeats, outer_folds
from sparsewise.analysis.panel import examine_panel, numbers_only
from sparsewise.analysis.provenance import KEYWORDS, provenance_of
from sparsewise.analysis.request import Request, as_source, require_dask
from sparsewise.analysis.result import Analysis, PanelAnalysis
from sparsewise.data.annotated import is_annotated
from sparsewise.models.files import save
from sparsewise.tables.column_groups import column_groups
from sparsewise.tables.preparation import read_table
from sparsewise.tables.reading.annotated import is_annotated_source
from sparsewise.tables.reading.cells import Reading
from sparsewise.tables.reading.options import as_reading, as_texts
from sparsewise.tables.table import INPUTS, Roles

File = str | os.PathLike[str] | None


def analyze(
    data: Any,
    target: Any = None,
    *,
    drop: Any = (),
    keep: Any = (),
    categorical: Any = (),
    weights: Any = None,
    group: Any = None,
    counts: Any = None,
    time: Any = None,
    complete_cases: bool = False,
    log_target: bool = False,
    normalize: bool | None = None,
    event: Any = None,
    event_value: Any = (),
    start: Any = None,
    strata: Any = None,
    exposure: Any = None,
    offset: Any = None,
    task: str | None = None,
    loss: str | None = None,
    quantile: float | None = None,
    power: float | None = None,
    ties: str | None = None,
    whole_columns: bool = False,
    feature_groups: Any = None,
    group_ratio: float = 1.0,
    l1_ratio: float = 1.0,
    max_overlap: float | None = None,
    disjoint: bool = False,
    panel: int | None = None,
    positive: bool = False,
    min_per_class: int = 0,
    stability: bool = False,
    intervals: bool = False,
    fdr: float | None = None,
    reference: Any = (),
    holdout: bool | None = None,
    rule: str = "1se",
    folds: int | None = None,
    report: File = None,
    out: File = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
    scheduler: str | None = None,
    transpose: bool = False,
    sheet: str | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    missing: Any = (),
    no_header: bool = False,
    layer: str | None = None,
) -> Analysis:
    """Select the variables that explain a column of a table, as `sparsewise fit` does.

    It works out the task, sets aside columns that cannot explain anything, encodes and fills the
    others inside each fold, and takes the smallest model within one standard error of the best.
    If a shuffled target matches the columns as well, nothing is selected.

    The options are the command's flags, and a repeatable one takes a list. Messages name them as
    flags: `--max-overlap` is `max_overlap`, `--seed` is `random_state` and `--jobs` is `n_jobs`.

    Parameters
    ----------
    data : a pandas, Polars or Arrow frame, an AnnData, a file, or a folder of Parquet files
        Of an AnnData the genes are the variables, and the other roles name columns of `obs`.
    target : a column's name, or several
        Only an svmlight file needs none.
    drop, keep, categorical : a column's name, or several
        Leave them out; always have them in the model; take their numbers as labels.
    weights, group : a column's name
        How much each row counts; which rows stay in one fold.
    counts, time : a column's name
        How many rows each stands for; their order in time, which folds and tests then respect.
    complete_cases, log_target : bool
        Leave out rows with any gap; fit the target's logarithm, and predict in its own units.
    normalize : bool, optional
        Scale each row of counts to the median total, and take log(1 + x). The model then does
        the same to new rows. False takes the values as they are, with no warning of raw counts.
    event, start, strata : a column's name
        For a target of times: whether each ended in the event or was censored; when the row came
        to be at risk; which rows share a baseline hazard.
    event_value : a value of `event`, or several
        What counts as the event, where that is in doubt.
    exposure, offset : a column's name
        What a count is per, which implies the Poisson loss; a term whose coefficient is 1.
    task : "regression", "classification" or "survival", optional
    loss : str, optional
        The name of a loss, which implies the task. `quantile` is for `loss="quantile"`, `power`
        for `"tweedie"` and `ties` for `"cox"`.
    whole_columns : bool
        Select all the levels of a categorical column, or none.
    feature_groups : a file, or a dict from group to column names, optional
        Columns that enter together.
    group_ratio, l1_ratio : float
        As in `l1_path`.
    max_overlap, disjoint
        Limit what the lists of several classes or targets share.
    panel : int, optional
        Choose exactly so many variables that tell the classes apart, as `MarkerPanel` does, with
        its `positive` and `min_per_class`. `keep` and `drop` say which must be in and out.
    stability : bool
        Count selections over 100 halves of the rows.
    intervals : bool
        Add estimates free of shrinkage, with intervals and q-values, as from `infer`.
    fdr : float, optional
        The false discovery rate, 0.1 by default. It implies `intervals`.
    reference : a dict from column to level, or texts such as "arm=placebo"
        What a column's other levels are set against in those intervals.
    holdout : bool, optional
        Whether to score the whole analysis in outer folds. By default, if the table is small.
    rule : "1se" or "min"
    folds : int, optional
        How alpha is chosen, and in how many folds.
    report, out : file names, optional
        Write the HTML report; save the model. Neither takes its place until both are complete.
    random_state : int, RandomState or Generator
        Shuffles the folds.
    n_jobs, scheduler
        How many folds run at once; the address of a Dask cluster to run them on.
    transpose, sheet, separator, encoding, decimal, missing, no_header
        How to read a file that could be read in more than one way.
    layer : str, optional
        The layer of an AnnData to use in place of its X, or "raw".
    """
    options = {name: value for name, value in locals().items() if name != "data"}
    with _naming_keywords():
        data = as_source(data)
        page, model = (None if file is None else Path(file) for file in (report, out))
        check_outputs({".html": page, ".npz": model}, [data] if isinstance(data, Path) else [])
        if isinstance(target, pd.Series | np.ndarray) and target.dtype.kind in "bf":
            raise ValueError("target takes a column's name; add the values to the table first.")
        lists = as_texts(target), as_texts(drop), as_texts(keep), as_texts(categorical)
        given = zip(INPUTS, (event, start, strata, offset, exposure), strict=True)
        inputs = {role: name for role, value in given if (name := _one_name(value, f"--{role}"))}
        names = _one_name(weights, "--weights"), _one_name(group, "--group")
        roles = Roles(*lists, *names, inputs, as_texts(event_value))
        roles = replace(roles, counts=_one_name(counts, "--counts"), time=_one_name(time, "--time"))
        roles = replace(roles, complete_cases=as_flag(complete_cases, "--complete-cases"))
        layout = transpose, sheet, separator, encoding, decimal, missing, no_header
        reading = as_reading(*layout, layer=layer)
        choices = task, loss, quantile, max_overlap, disjoint, stability
        model_options = power, ties, whole_columns, feature_groups, group_ratio, l1_ratio
        request = Request(*choices, as_seed(random_state), n_jobs, scheduler, *model_options)
        request = replace(request, rule=rule, folds=folds, log_target=log_target, holdout=holdout)
        request = replace(request, intervals=intervals, fdr=fdr, references=_references(reference))
        request = replace(request, panel=panel, positive=positive, min_per_class=min_per_class)
        request = replace(request, normalize=normalize).for_roles(roles)
        options["random_state"] = request.seed
        origin = provenance_of(data, options, analyze.__kwdefaults__ or {})
        request = replace(request, roles=roles, provenance=origin)
        with request.cluster():
            analysis = _analyze(data, roles, reading, request)
    with ExitStack() as drafts:
        if page is not None:
            drafts.enter_context(replacing(page)).write_text(analysis._page(), "utf-8")
        if model is not None:
            save(analysis.model, model)
    return analysis


def _analyze(data: Any, roles: Roles, reading: Reading, request: Request) -> Analysis:
    if isinstance(data, Path) and data.is_dir():
        if request.panel or request.normalize or reading.layer:
            raise ValueError("--panel, --normalize and --layer take one file, and not a folder.")
        require_dask("A folder of Parquet files")
        from sparsewise.analysis.folder import analyze_folder

        return Analysis(analyze_folder(data, roles, reading, request), request)
    table = read_table(data, replace(roles, amounts=request.known_task == "regression"), reading)
    table = numbers_only(table) if request.panel else table
    table = on_log_scale(table, request, is_annotated_source(data), reading.layer)
    if request.feature_groups is not None:
        groups = column_groups(request.feature_groups, table.names, table.notes)
        request = replace(request, feature_groups=groups)
    index = data.index if isinstance(data, pd.DataFrame) and not reading.transpose else None
    index = data.obs_names if is_annotated(data) else index
    if request.panel:
        return PanelAnalysis(examine_panel(table, request), request, table, index)
    findings, outer = examine_table(table, request), None
    if repeats := count_repeats(table, request, findings):
        try:
            outer = outer_folds(table, request, findings, repeats)
        except ValueError as error:
            if request.holdout:
                raise ValueError(f"{error} Leave out --holdout.") from error
            findings.notes.append(f"There is no held-out score. {error}")
    return Analysis(replace(findings, held_out=outer), request, table, index)


def _references(given: Any) -> dict[str, str]:
    if isinstance(given, Mapping):
        return dict(zip(as_texts(list(given)), as_texts(list(given.values())), strict=True))
    if wrong := [text for text in as_texts(given) if "=" not in text]:
        raise ValueError(f"--reference takes COLUMN=LEVEL, not {wrong[0]!r}.")
    return dict(text.split("=", 1) for text in as_texts(given))


def _one_name(given: Any, flag: str) -> str | None:
    if len(names := as_texts(given)) > 1:
        raise ValueError(
            f"{flag} takes the name of one column; put the values in one column first."
        )
    return names[0] if names else None


@contextmanager
def _naming_keywords() -> Iterator[None]:
    """Add a line to the traceback, which the command does not show."""
    try:
        yield
    except ValueError as error:
        if flags := dict.fromkeys(re.findall(r"(?<![\w'-])--([a-z][a-z\d-]+)", str(error))):
            pairs = (f"--{flag} is {KEYWORDS.get(flag, flag).replace('-', '_')}=" for flag in flags)
            error.add_note(f"In Python, {' and '.join(pairs)}")
        raise
