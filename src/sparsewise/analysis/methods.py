"""A paragraph that says what was done, for the methods section of a paper."""

from typing import Any

from sparsewise.analysis.findings import Findings, HeldOut
from sparsewise.analysis.panel import PanelFindings
from sparsewise.analysis.request import Request
from sparsewise.analysis.sentences import in_a_row, p_value
from sparsewise.data.names import counted
from sparsewise.inference.permutation_test import MOST_SHUFFLED_ROWS
from sparsewise.losses.catalogue import Huber
from sparsewise.models.table_model import TableModel
from sparsewise.report.numbers import brief
from sparsewise.terms.categories import Categories

SURELY_SHUFFLED_CELLS = 1e7  # beyond this, the test may have taken its normal limit
SECOND_PASS = (
    "Each selected variable was then assigned to classes, or dropped, by its Bayes factors, and "
    "the coefficients were estimated again under a weak ridge penalty alone."
)


def methods(findings: Findings, request: Request) -> str:
    sentences = [
        _model(findings, request),
        _rows(findings.model, request),
        _variables(findings),
        _penalties(findings, request),
        _tuning(findings, request),
        SECOND_PASS * findings.choice.reassigned,
        _test(findings),
        _intervals(findings),
        _stability(findings),
        _held_out(findings.held_out, request),
        _software(request),
    ]
    return " ".join(filter(None, sentences))


def panel_methods(findings: PanelFindings, request: Request) -> str:
    panel, model, sizes = findings.panel, findings.model, findings.class_sizes
    sentences: list[Any] = [
        f"We chose a panel of {len(panel.panel_)} from {len(model.encoding.columns):,} variables "
        f"to tell apart the {len(sizes)} classes of {model.targets[0]}, in {sum(sizes):,} "
        "observations.",
        _rows(model, request),
        "Variables were added one at a time, each time the one that best separated the pairs of "
        "classes that were still confused, given those already chosen.",
        panel.include and f"The panel had to include {in_a_row(panel.include)}.",
        panel.positive and "Only variables that are high in their class were allowed.",
        panel.min_per_class
        and f"Each class had at least {counted(panel.min_per_class, 'marker')}.",
        "A multinomial logistic classifier was then fitted to the panel.",
        _held_out(findings.held_out, request),
        _software(request),
    ]
    return " ".join(filter(None, sentences))


def _model(findings: Findings, request: Request) -> str:
    model, inputs = findings.model, findings.model.inputs
    outcome = "the logarithm of " * request.log_target + in_a_row(model.targets)
    outcome = f"the time to the event ({outcome})" if model.baseline else outcome
    events = f" with {findings.n_events:,} events" * bool(findings.n_events)
    method = findings.method[0].lower() + findings.method[1:]
    method = method.replace("l1 ", "L1-penalized (lasso) ", 1)
    method = method.replace("logistic classification", "logistic regression")
    method = method.replace("huber", "Huber")
    details = [f"{inputs[role]} as the {role}" for role in ("exposure", "offset") if role in inputs]
    if "strata" in inputs:
        details.append(f"a baseline hazard for each value of {inputs['strata']}")
    if model.baseline is not None:
        if start := request.roles.inputs.get("start"):
            details.append(f"delayed entry at {start}")
        details.append(f"{(request.ties or 'efron').capitalize()}'s method for ties")
    return (
        f"We selected predictors of {outcome} from {len(model.encoding.columns):,} candidate "
        f"variables, in {findings.n_rows:,} observations{events}, by {method}"
        f"{f', with {in_a_row(details)}' if details else ''}."
    )


def _rows(model: TableModel, request: Request) -> str:
    roles, sentences = request.roles, []
    if roles.complete_cases:
        sentences.append("Observations with any missing value were left out.")
    if roles.weights:
        sentences.append(f"Observations were weighted by {roles.weights}.")
    if (scale := model.normalization) is not None and scale.log:
        scaled = "scaled to the median total and " * (scale.total is not None)
        sentences.append(f"Counts were {scaled}transformed by log(1 + x).")
    return " ".join(sentences)


def _variables(findings: Findings) -> str:
    encoding, several = findings.model.encoding, len(findings.model.targets) > 1
    steps = [f"Variables{' and outcomes' * several} were standardized"]
    if any(encoding.columns.values()):
        pooled = " after pooling rare levels" * any(t.pooled for t in encoding.terms_of(Categories))
        steps.append(f"categories were coded as indicators{pooled}")
    if findings.gaps:
        marked = f", with an indicator of missingness for {in_a_row(encoding.flagged or [''])}"
        steps.append(
            f"missing numbers were replaced by the {findings.fill} of each fold's training "
            f"data{marked * bool(encoding.flagged)}"
        )
    kept = f" Every model included {in_a_row(findings.kept)}." if findings.kept else ""
    return f"{'; '.join(steps)}.{kept}"


def _penalties(findings: Findings, request: Request) -> str:
    strengths, sentences = findings.choice.strengths, []
    kinds = "classes" if findings.model.classes else "outcomes"
    if request.group_ratio < 1:
        sentences.append(f"The group penalty had a share of {request.group_ratio:g}.")
    if request.l1_ratio < 1:
        sentences.append(f"The elastic-net mixing parameter was {request.l1_ratio:g}.")
    if "exclusive" in strengths:
        sentences.append(
            f"Beside the lasso penalty, penalties on the variables that {kinds} share were tuned "
            f"(exclusive = {brief(strengths['exclusive'])}, log-determinant = "
            f"{brief(strengths['ldd'])})."
        )
    if request.disjoint:
        sentences.append(f"No variable could serve two {kinds}.")
    elif request.max_overlap is not None:
        sentences.append(f"The mean Jaccard overlap was limited to {request.max_overlap:g}.")
    return " ".join(sentences)


def _folds(count: int, request: Request) -> str:
    if request.roles.time:
        return f"{count}-fold forward cross-validation in order of {request.roles.time}"
    grouped = f" grouped by {request.roles.group}" * bool(request.roles.group)
    return f"{count}-fold cross-validation{grouped}"


def _tuning(findings: Findings, request: Request) -> str:
    rule = "the one-standard-error rule" if findings.rule == "1se" else "the least error"
    own = findings.beats_null and not findings.choice.overruled
    alpha = f" (alpha = {brief(findings.choice.result('alpha'))})" * own
    return f"The penalty was tuned by {_folds(findings.folds, request)}, using {rule}{alpha}."


def _test(findings: Findings) -> str:
    rows, cells = findings.n_rows, findings.n_rows * len(findings.variables)
    shuffled = rows <= MOST_SHUFFLED_ROWS and cells <= SURELY_SHUFFLED_CELLS
    test = (
        f"A {'permutation' if shuffled else 'score'} test of the hypothesis that no "
        f"{'other ' * bool(findings.kept)}variable is associated with the outcome gave "
        f"{p_value(findings)}"
    )
    if not findings.beats_null:
        return f"{test}, and none was selected."
    model = f"{test}. The model has {counted(len(findings.model.selected_), 'variable')}"
    if not findings.choice.overruled:
        return f"{model}."
    return (
        f"{model}: since that rule selected none despite the test, the penalty was lowered to "
        f"alpha = {brief(findings.choice.result('alpha'))}."
    )


def _intervals(findings: Findings) -> str:
    if (inference := findings.inference) is None:
        return ""
    method = "an unpenalized fit of all the variables"
    if inference._run.screened:
        method = "a debiased estimator, applied to the candidates that the lasso screened"
    if isinstance(findings.loss, Huber):
        method += ", by least squares without the outlying observations"
    filled = any(kind == "many_gaps" for kind, *_ in inference._run.cautions)
    gappy = [name for name in findings.gaps if name in {*inference.selected, *findings.kept}]
    if gappy and not filled:
        method += f", on the observations that are complete in {in_a_row(gappy)}"
    return (
        f"Estimates, 95% confidence intervals and p-values are from {method}, with the false "
        f"discovery rate controlled at {inference.fdr:g} by the Benjamini-Hochberg procedure."
    )


def _stability(findings: Findings) -> str:
    if (selector := findings.stability) is None:
        return ""
    return (
        f"For stability selection the model was refitted to {selector.n_subsamples} random "
        f"half-samples, and terms selected in at least {selector.threshold:.0%} were called stable."
    )


def _held_out(outer: HeldOut | None, request: Request) -> str:
    if outer is None:
        return ""
    repeats = len(outer.predicted.values)
    return (
        f"Predictive performance was estimated by an outer {_folds(outer.folds, request)}"
        f"{f', run {repeats} times,' * (repeats > 1)} in which the selection was repeated from the "
        "start, with intervals from a bootstrap of the held-out predictions."
    )


def _software(request: Request) -> str:
    assert request.provenance is not None
    return f"The analysis used sparsewise {request.provenance.version} (seed {request.seed})."
