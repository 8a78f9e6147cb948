"""The parts of the JSON that describe a tuned model, or a panel."""

from collections.abc import Callable
from typing import Any

import numpy as np

from sparsewise.models.table_model import TableModel
from sparsewise.report.findings import Effect, Findings, Intervals
from sparsewise.report.published import with_ratios
from sparsewise.report.shapes import curves_of, pairs_of
from sparsewise.terms.base import Variable
from sparsewise.terms.shapes import Shape, curve_records, pair_records

LEAST_REPORTED_FREQUENCY = 0.1


def of_model(findings: Findings) -> dict[str, Any]:
    model, tuning, ratio = findings.model, findings.tuned, findings.words.ratio
    views = findings.by_response
    found = {
        "selected": _each(findings, lambda k: _columns(findings, findings.effects(k))),
        "confirmed": _each(findings, lambda k: views[k].confirmed) if findings.tests else None,
        "directions": _each(findings, lambda k: _directions(_straight(findings, k))),
        "coefficients": _each(
            findings, lambda k: {each.label: each.coefficient for each in _straight(findings, k)}
        ),
        "curves": _each(findings, lambda k: curves_of(views[k])),
        "pairs": _each(findings, lambda k: pairs_of(views[k])),
    }
    if ratio is not None:
        ratios = {effect.label: effect.ratio for effect in _straight(findings, 0)}
        found[f"{ratio.replace(' ', '_')}s"] = ratios
    found["intercept"] = _each(findings, lambda k: float(model.intercept[k]))
    found["limits"] = model.column_limits if model.clips else {}
    found |= {"model": tuning.model, "pruned": tuning.choice.pruned, **tuning.choice.strengths}
    if len(model.coef) > 1:
        found["overlap"] = findings.overlap
    found |= {
        "cv_score": float(tuning.score.value),
        "cv_metric": tuning.score.name,
        "cv_score_kind": "tuning",
        "cv_loss_explained": tuning.choice.explained,
        "beats_null": findings.beats_null,
        "p_value": tuning.test.p_value,
    }
    if findings.tests:
        found["inference"] = _each(findings, lambda k: _of_intervals(views[k], findings.tests[k]))
    if findings.risk_curves:
        competing = bool(model.companions)
        found["survival_curves"] = [curve.record(competing) for curve in findings.risk_curves]
    if model.companions:
        found["competing"] = {name: _of_companion(each) for name, each in model.companions.items()}
    if findings.stability is not None:
        found["stability"] = _of_stability(findings)
    return found


def of_panel(findings: Findings) -> dict[str, Any]:
    panel, model = findings.panel, findings.model
    assert panel is not None
    coef = model.coef[:, panel._genes].tolist()
    found = {
        "panel": panel.panel_,
        "selected": panel.selected_,
        "confirmed": None,
        "alternatives": panel.alternatives_,
        "markers": panel.markers_.to_dict("index"),
        "coefficients": _each(findings, lambda k: dict(zip(panel.panel_, coef[k], strict=True))),
        "intercept": _each(findings, lambda k: float(model.intercept[k])),
    }
    if findings.held_out is None or panel.curve_ is None or panel.confused_ is None:
        return found
    return found | {
        "cv_score": float(panel.curve_["accuracy"].iloc[-1]),
        "cv_metric": "accuracy",
        "cv_score_kind": "held_out",
        "beats_null": findings.held_out.beats_guessing,
        "curve": panel.curve_.replace({np.nan: None}).to_dict("records"),
        "confused": panel.confused_.to_dict("records"),
    }


def _of_companion(model: TableModel) -> dict[str, Any]:
    encoding, (coef,) = model.encoding, model.coef
    used = np.flatnonzero(coef).tolist()
    straight = [j for j in used if not isinstance(encoding.term_of(j), Shape)]
    return {
        "selected": model.own_columns,
        "coefficients": {encoding.labels[j]: float(coef[j]) for j in straight},
        "curves": curve_records(encoding, coef),
        "pairs": pair_records(encoding, coef),
    }


def _each(findings: Findings, extract: Callable[[int], Any]) -> Any:
    values = {label: extract(k) for k, label in enumerate(findings.responses)}
    return values if len(values) > 1 else extract(0)


def _straight(findings: Findings, response: int) -> list[Effect]:
    return [effect for effect in findings.effects(response) if not effect.is_shape]


def _directions(effects: list[Effect]) -> dict[str, str]:
    return {effect.label: "+" if effect.coefficient > 0 else "-" for effect in effects}


def _columns(findings: Findings, effects: list[Effect]) -> list[str]:
    return findings.columns_of([effect.variable.column for effect in effects])


def _of_intervals(findings: Findings, intervals: Intervals) -> dict[str, Any]:
    """Terms that were not tested are left out, and a shape has only its test as a whole."""
    inference = intervals.inference
    table = with_ratios(inference.table, "ratio" if findings.words.ratio else None)
    encoding = inference._run.encoding
    shapes = [term for term in encoding.terms if isinstance(term, Shape) and len(term.groups) > 1]
    table = table.drop([str(each) for term in shapes for each in term.variables], errors="ignore")
    unnamed = [j for j, variable in enumerate(encoding.variables) if variable in findings.unnamed]
    table = table.drop([encoding.labels[j] for j in unnamed], errors="ignore")
    table = table[table.low.notna() | (table.p_value < 1)]
    return {
        "selected": findings.columns_of(inference.selected),
        "table": {
            term: {key: None if np.isnan(value) else float(value) for key, value in row.items()}
            for term, row in table.iterrows()
        },
        "n_rows": intervals.n_rows,
        "imputations": inference._run.imputations,
        "errors": inference.errors,
        "fdr": inference.fdr,
        "references": {
            name: level
            for name, level in inference.references.items()
            if name in findings.selected or Variable(name, level) not in findings.unnamed
        },
        "near_duplicates": inference.near_duplicates,
    }


def _of_stability(findings: Findings) -> dict[str, Any]:
    selector = findings.stability
    assert selector is not None

    def stable(k: int) -> list[str]:
        return _columns(findings, findings.by_frequency(k, selector.threshold))

    def frequencies(k: int) -> dict[str, float | None]:
        effects = [*findings.by_frequency(k, LEAST_REPORTED_FREQUENCY), *findings.effects(k)]
        return {e.label: e.frequency for e in effects if e.variable not in findings.unnamed}

    return {
        "selected": _each(findings, stable),
        "frequencies": _each(findings, frequencies),
        "threshold": selector.threshold,
        "false_selections": selector.false_selections_,
    }
