"""`analyze`, the public door to the whole analysis. The command is a shell over it."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from textwrap import dedent, fill
from typing import TypeAlias

import numpy as np

from sparsewise._files import check_outputs, replacing
from sparsewise.analysis.panel import PanelRows
from sparsewise.analysis.pipeline import examine
from sparsewise.analysis.request import (
    as_data,
    as_options,
    cluster_of,
    provenance_of,
    require_dask,
    settled,
)
from sparsewise.analysis.result import Analysis, index_of
from sparsewise.analysis.rows import RowsInMemory
from sparsewise.analysis.source import Source
from sparsewise.models.files import save
from sparsewise.options import DECLARED, Options
from sparsewise.spelling import spelling_errors

File: TypeAlias = str | os.PathLike[str]
Name: TypeAlias = str | int
Names: TypeAlias = Name | Iterable[Name]


def analyze(
    data: object,
    target: Names | None = None,
    *,
    drop: Names = (),
    keep: Names = (),
    use: Names = (),
    categorical: Names = (),
    text: Names = (),
    group: Name | None = None,
    weights: Name | None = None,
    counts: Name | None = None,
    time: Name | None = None,
    event: Name | None = None,
    event_value: Names = (),
    censored: Names = (),
    start: Name | None = None,
    strata: Name | None = None,
    trials: Name | None = None,
    order: Names = (),
    offset: Name | None = None,
    exposure: Name | None = None,
    task: str | None = None,
    loss: str | None = None,
    quantile: float | None = None,
    power: float | None = None,
    ties: str | None = None,
    terms: str = "auto",
    interact: str | Iterable[str | Sequence[Name]] = (),
    signs: Mapping[str, str | int] | Names = (),
    log_target: bool = False,
    complete_cases: bool = False,
    normalize: bool | None = None,
    whole_columns: bool = False,
    feature_groups: File | Mapping[str, Names] | None = None,
    group_ratio: float = 1.0,
    l1_ratio: float = 1.0,
    max_overlap: float | None = None,
    disjoint: bool = False,
    panel: int | None = None,
    positive: bool = False,
    min_per_class: int = 0,
    rule: str | None = None,
    folds: int | None = None,
    intervals: bool | None = None,
    fdr: float | None = None,
    reference: Mapping[str, Name] | Names = (),
    stability: bool = False,
    holdout: bool | None = None,
    times: float | Iterable[float] = (),
    report: File | None = None,
    out: File | None = None,
    allow_personal: bool = False,
    random_state: int | np.random.RandomState | np.random.Generator | None = 0,
    n_jobs: int | None = None,
    scheduler: str | None = None,
    transpose: bool = False,
    no_header: bool = False,
    sheet: str | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    missing: Names = (),
    layer: str | None = None,
) -> Analysis:
    """Select the variables that explain a column of a table, as `sparsewise fit` does.

    It works out the task, sets aside columns that cannot explain anything, encodes and fills the
    others inside each fold, and chooses among the lasso's models and their pruned refits by their
    held-out loss. A column bends, and a pair enters, where that predicts better. If a shuffled
    target matches the columns as well, nothing is selected. Each variable is then tested, and
    marked as confirmed if it holds the false discovery rate.

    The keywords are the command's flags, and a repeatable one takes a list. `--max-overlap` is
    `max_overlap`, `--seed` is `random_state` and `--jobs` is `n_jobs`.

    Parameters
    ----------
    data : data frame, AnnData, file or folder
        A pandas, Polars or Arrow frame, any file that the command reads, or a folder of Parquet
        files. Of an AnnData the genes are the variables, and the other roles name columns of `obs`.
    target : str or list of str
        The column to explain, or several of numbers or of yes and no. Only an svmlight file needs
        none.

    Returns
    -------
    Analysis
        The selected columns, the model, its scores and any warnings. Print it for the summary.

    Examples
    --------
    >>> import sparsewise as sw
    >>> from sklearn.datasets import load_diabetes
    >>> patients = load_diabetes(as_frame=True).frame
    >>> study = sw.analyze(patients, "target", holdout=False)
    >>> study.to_dict()["confirmed"]
    ['s5', 'bmi', 'bp', 'sex']
    """
    keywords = {name: value for name, value in locals().items() if name != "data"}
    with spelling_errors():
        data, options = as_data(data), as_options(keywords)
        inputs = [data] if isinstance(data, Path) else []
        check_outputs({".html": options.report, ".npz": options.out}, inputs)
        provenance, options = provenance_of(data, options), settled(options)
        with cluster_of(options):
            source = _source_of(data, options)
            findings = examine(source, provenance)
    rows = source if isinstance(source, RowsInMemory) else None
    analysis = Analysis(findings, rows, index_of(data, options.transpose))
    with ExitStack() as drafts:  # neither file takes its place until both are complete
        if options.report is not None:
            drafts.enter_context(replacing(options.report)).write_text(analysis._page(), "utf-8")
        if options.out is not None:
            save(analysis.model, options.out, allow_personal=options.allow_personal)
    return analysis


def _source_of(data: object, options: Options) -> Source:
    if isinstance(data, Path) and data.is_dir():
        require_dask("A folder of Parquet files")
        from sparsewise.analysis.folder import ParquetFolder

        return ParquetFolder(data, options)
    return RowsInMemory(data, options) if options.panel is None else PanelRows(data, options)


def _with_keywords(docstring: str) -> str:
    """For `help`, each keyword's meaning from its declaration."""
    entries = (
        f"{name}\n{fill(each.plain_help, 96, initial_indent='    ', subsequent_indent='    ')}"
        for name, each in DECLARED.items()
        if name != "target"
    )
    summary, rest = docstring.split("\n", 1)
    keywords = "\n".join(entries)
    return f"{summary}\n" + dedent(rest).replace("\n\nReturns\n", f"\n{keywords}\n\nReturns\n")


if analyze.__doc__:  # which `python -OO` strips
    analyze.__doc__ = _with_keywords(analyze.__doc__)
