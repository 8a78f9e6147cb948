"""Fit a table in memory, look for what may mislead, and collect the findings."""

import warnings
from typing import Any

import numpy as np

from sparsewise.analysis.assumptions import (
    estimated_dispersion,
    hazard_warnings,
    separation_warnings,
)
from sparsewise.analysis.column_warnings import column_warnings
from sparsewise.analysis.counts import count_warnings
from sparsewise.analysis.findings import Caution, Findings, filling_note
from sparsewise.analysis.in_memory import fit_table
from sparsewise.analysis.intervals import checked_references, infer_table
from sparsewise.analysis.request import Request
from sparsewise.analysis.target_warnings import target_warnings
from sparsewise.analysis.tuning_score import tuning_score
from sparsewise.analysis.variables import count_levels
from sparsewise.estimators.stability import StabilitySelector
from sparsewise.losses.catalogue import implementation
from sparsewise.losses.cox import CoxFamily
from sparsewise.losses.tweedie import TweedieFamily
from sparsewise.report.numbers import brief
from sparsewise.tables.table import Table


def examine_table(table: Table, request: Request) -> Findings:
    with warnings.catch_warnings():
        # `separation_warnings` says this in the command's own terms.
        warnings.filterwarnings("ignore", "The unpenalized (variables|columns)")
        return _examine(table, request)


def _examine(table: Table, request: Request) -> Findings:
    references = checked_references(table, request.references)
    planned, variables, data, choice, model, notes = fit = fit_table(table, request)
    plain = planned.model.with_best_params().set_params(**choice.strengths)
    metric, score = tuning_score(choice, planned, plain, data)
    loss, dispersion, gaps = implementation(planned.loss), None, variables.encoded.n_missing
    cautions = target_warnings(table, planned, request) + column_warnings(table, fit)
    cautions += separation_warnings(fit) + count_warnings(table, request)
    if isinstance(loss, TweedieFamily):
        dispersion = estimated_dispersion(loss, plain, data, table.weights, notes)
    if isinstance(loss, CoxFamily):
        cautions += hazard_warnings(loss, plain, data, variables.encoding.variables, notes)
    whole = table.weights is not None and not (table.weights % 1).any()
    if whole and planned.classes and all(variables.encoding.columns.values()):
        notes.append("If each weight counts so many identical rows, give that column as --counts.")
    inference = infer_table(table, request, fit, references) if request.wants_intervals else None
    if inference is not None:
        cautions += [Caution(*caution) for caution in inference._run.cautions]
        warned = [message for *_, message in inference._run.cautions]
        notes += [note for note in inference.notes if note not in warned]
    selector = StabilitySelector(plain, n_jobs=request.n_jobs, random_state=request.seed)
    given = variables.encoded, planned.y, table.weights, table.groups
    messages = [caution.message for caution in cautions]
    shown = {*model.selected_, *table.kept, *(inference.selected if inference else ())}
    return Findings(
        method=planned.method + _in_brackets(planned.loss),
        model=model,
        choice=choice,
        scales=data.design(centre=True, standardize=False).norms,
        n_rows=len(table.y),
        folds=planned.folds,
        metric=metric,
        score=score,
        notes=[*messages, *table.notes, *filling_note(gaps, "median"), *notes],
        kept=list(table.kept),
        class_sizes=np.bincount(planned.y).tolist() if planned.classes else [],
        units=planned.units,
        max_overlap=request.max_overlap,
        stability=selector.fit(*given, **table.inputs) if request.stability else None,
        warnings=cautions,
        loss=planned.loss,
        dispersion=dispersion,
        n_events=int(table.y[:, -1].sum()) if table.is_survival else 0,
        rule=request.rule,
        gaps=gaps,
        inference=inference,
        level_sizes=count_levels(table, variables.encoding, shown),
        plain=plain,
    )


def _in_brackets(loss: Any) -> str:
    numbers = {name: value for name, value in vars(loss).items() if not isinstance(value, str)}
    return "".join(f" ({name} = {brief(value)})" for name, value in numbers.items())
