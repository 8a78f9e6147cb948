"""A paragraph that says what was done, for the methods section of a paper."""

from sparsewise._numbers import brief
from sparsewise.data.checks import SIGNS
from sparsewise.data.names import counted, in_a_row
from sparsewise.panels.marker_panel import MarkerPanel
from sparsewise.report.findings import Choice, Findings, Intervals
from sparsewise.report.sentences import method_name, p_value, some_of


def methods(findings: Findings) -> str:
    sentences = (
        _of_model(findings) if findings.panel is None else _of_panel(findings, findings.panel)
    )
    provenance = findings.provenance
    software = f"The analysis used sparsewise {provenance.version} (seed {provenance.seed})."
    return " ".join([*sentences, *_held_out(findings), software])


def _of_model(findings: Findings) -> list[str]:
    sentences = [
        _model(findings),
        *_rows(findings),
        *_variables(findings),
        *_penalties(findings),
        *_tuning(findings),
        _test(findings),
    ]
    if findings.tests:
        sentences += _intervals(findings, min(findings.tests, key=lambda each: each.n_rows))
    if (selector := findings.stability) is not None:
        sentences.append(
            f"For stability selection the model was refitted to {selector.n_subsamples} random "
            f"half-samples, and terms selected in at least {selector.threshold:.0%} were called "
            "stable."
        )
    return sentences


def _of_panel(findings: Findings, panel: MarkerPanel) -> list[str]:
    sentences = [
        f"We chose a panel of {len(panel.panel_)} from {len(findings.model.encoding.names):,} "
        f"variables to tell apart the {len(findings.sizes)} classes of {findings.words.subject}, "
        f"in {findings.n_rows:,} observations.",
        *_rows(findings),
        "Variables were added one at a time, each time the one that best separated the pairs of "
        "classes that were still confused, given those already chosen.",
    ]
    if findings.kept:
        sentences.append(f"The panel had to include {in_a_row(findings.kept)}.")
    if panel.positive:
        sentences.append("Only variables that are high in their class were allowed.")
    if panel.min_per_class:
        sentences.append(f"Each class had at least {counted(panel.min_per_class, 'marker')}.")
    return [*sentences, "A multinomial logistic classifier was then fitted to the panel."]


def _model(findings: Findings) -> str:
    words, inputs = findings.words, findings.model.inputs
    details = [f"{inputs[role]} as the {role}" for role in ("exposure", "offset") if role in inputs]
    details += words.details
    ending = f", with {in_a_row(details)}" if details else ""
    return (
        f"We selected predictors of {words.modelled or words.subject} from "
        f"{len(findings.model.encoding.names):,} candidate variables, in {findings.n_rows:,} "
        f"observations{words.rows}, by {method_name(findings.tuned, 'L1-penalized (lasso)')}"
        f"{ending}."
    )


def _rows(findings: Findings) -> list[str]:
    roles, scale = findings.roles, findings.model.normalization
    sentences = [caution.done for caution in findings.warnings if caution.done]
    if roles.complete_cases:
        sentences.append("Observations with any missing value were left out.")
    if roles.weights:
        sentences.append(f"Observations were weighted by {roles.weights}.")
    if scale is not None and scale.log:
        scaled = "" if scale.total is None else "scaled to the median total and "
        sentences.append(f"Counts were {scaled}transformed by log(1 + x).")
    return sentences


def _variables(findings: Findings) -> list[str]:
    encoding, several = findings.model.encoding, len(findings.tuned.units) > 1
    steps = [f"Variables{' and outcomes' if several else ''} were standardized"]
    for kind in dict.fromkeys(type(term) for term in encoding.terms):
        steps.append(kind.methods(encoding.terms_of(kind)))
    if findings.gaps:
        steps.append(
            f"missing numbers were replaced by the {findings.fill} of each fold's training data"
        )
    sentences = ["; ".join(filter(None, steps)) + "."]
    if findings.kept:
        sentences.append(f"Every model included {in_a_row(findings.kept)}.")
    for way, sign in (("rise", 1), ("fall", -1)):
        if names := [name for name, own in findings.options.signs.items() if SIGNS[own] == sign]:
            sentences.append(f"The effect of {in_a_row(names)} could only {way}.")
    return sentences


def _penalties(findings: Findings) -> list[str]:
    options, strengths, sentences = findings.options, findings.choice.strengths, []
    kinds = "classes" if findings.words.response == "class" else "outcomes"
    if options.group_ratio < 1:
        sentences.append(f"The group penalty had a share of {options.group_ratio:g}.")
    if options.l1_ratio < 1:
        sentences.append(f"The elastic-net mixing parameter was {options.l1_ratio:g}.")
    if "exclusive" in strengths:
        sentences.append(
            f"Beside the lasso penalty, penalties on the variables that {kinds} share were tuned "
            f"(exclusive = {brief(strengths['exclusive'])}, log-determinant = "
            f"{brief(strengths['ldd'])})."
        )
    if options.disjoint:
        sentences.append(f"No variable could serve two {kinds}.")
    elif options.max_overlap is not None:
        sentences.append(f"The mean Jaccard overlap was limited to {options.max_overlap:g}.")
    return sentences


def _folds(count: int, findings: Findings) -> str:
    roles = findings.roles
    if roles.time:
        return f"{count}-fold forward cross-validation in order of {roles.time}"
    grouped = f" grouped by {roles.group}" if roles.group else ""
    return f"{count}-fold cross-validation{grouped}"


def _tuning(findings: Findings) -> list[str]:
    choice, folds = findings.choice, _folds(findings.tuned.folds, findings)
    alpha = ""
    if findings.beats_null and not choice.overruled:
        alpha = f" (alpha = {brief(choice.result('alpha'))})"
    if choice.has_shapes:
        sentences = [_search_for_shapes(findings, folds)]
    elif choice.are_refits.any():
        stepwise = bool(choice.results["threshold"][-1])
        how = " from which variables were pruned by their z statistics" if stepwise else ""
        sentences = [
            f"Models along the lasso path, and refits without its penalty{how}, were compared by "
            f"their held-out loss in {folds}, with paired standard errors."
        ]
        if alpha and choice.pruned:
            sentences.append(f"The refit {_which_refit(choice)} was chosen.")
        elif alpha:
            sentences.append(f"A lasso model was chosen{alpha}.")
    elif choice.shortened:
        sentences = [
            f"The penalties were tuned by {folds}, among models no larger than the tuned lasso, "
            f"preferring short lists within one standard error of the best{alpha}."
        ]
    else:
        rule = (
            "the least error" if findings.options.rule == "min" else "the one-standard-error rule"
        )
        sentences = [f"The penalty was tuned by {folds}, using {rule}{alpha}."]
    if findings.tuned.tried == "linear":
        sentences.append("No curves or further interactions were looked for.")
    elif not choice.has_shapes:
        what = "curves" if findings.tuned.tried == "curves" else "curves and pairwise interactions"
        sentences.append(f"A search for {what} added none.")
    if choice.relaxed:
        sentences.append("The selected coefficients were estimated again at a quarter of alpha.")
    if choice.reassigned:
        sentences.append(
            "Each selected variable was then assigned to classes, or dropped, by its Bayes "
            "factors, and the coefficients were estimated again under a weak ridge penalty alone."
        )
    return sentences


def _which_refit(choice: Choice) -> str:
    if threshold := choice.result("threshold"):
        return f"with |z| > {brief(threshold)}"
    return f"of the variables at alpha = {brief(choice.result('alpha'))}"


def _search_for_shapes(findings: Findings, folds: str) -> str:
    choice, tried = findings.choice, findings.tuned.tried
    pairs = "" if tried == "curves" else " and pairwise interactions (their products)"
    pruned = ", and refits from which whole terms were pruned," if choice.are_refits.any() else ""
    rule = "The best kind of model was taken"
    if tried == "auto":
        rule = "The simplest kind of model within one paired standard error of the best was taken"
    if choice.n_sampled is not None:
        rule += f", on a sample of {choice.n_sampled:,} observations, and fitted to all"
    return (
        f"Score tests on the residuals proposed curves (hinge functions at quantiles){pairs}. The "
        f"lasso's models of these{pruned} were compared with those of straight lines in {folds}, "
        f"in which each fold found its own knots and terms. {rule} (alpha = "
        f"{brief(choice.result('alpha'))})."
    )


def _test(findings: Findings) -> str:
    shuffles = findings.tuned.test.shuffles
    name = f"A permutation test ({shuffles} permutations)" if shuffles else "A score test"
    other = "other " if findings.kept else ""
    joined = ""
    if findings.tuned.test.has_screens:
        joined = ", joined with score tests for nonlinear effects by a weighted Bonferroni rule,"
    test = (
        f"{name} of the hypothesis that no {other}variable is associated with the outcome{joined} "
        f"gave {p_value(findings)}"
    )
    if not findings.beats_null:
        return f"{test}, and none was selected."
    model = f"{test}. The model has {counted(len(findings.selected), 'variable')}"
    if not findings.choice.overruled:
        return f"{model}."
    choice = findings.choice
    instead = f"the penalty was lowered to alpha = {brief(choice.result('alpha'))}"
    if choice.pruned:
        instead = f"the shortest refit that has any was taken, that {_which_refit(choice)}"
    return f"{model}: since that rule selected none despite the test, {instead}."


def _intervals(findings: Findings, intervals: Intervals) -> list[str]:
    run = intervals.inference._run
    method = "an unpenalized fit of all the variables"
    screened = [each.inference._run.screened for each in findings.tests]
    if any(screened):
        debiased = "a debiased estimator, applied to the candidates that the lasso screened"
        method = debiased if all(screened) else f"{method} or, with too few rows, {debiased}"
    if intervals.n_rows < findings.n_rows:
        least = "at least " if len(screened) > 1 else ""
        method += f", on {least}{intervals.n_rows:,} of the observations"
    sentences = [
        f"Estimates, 95% confidence intervals and p-values are from {method}, with "
        f"{findings.errors}. The false discovery rate was controlled at "
        f"{intervals.inference.fdr:g} by the Benjamini-Hochberg procedure."
    ]
    if len(findings.tests) > 1:
        given = ", given the others' fitted scores" if findings.words.response == "class" else ""
        sentences.append(
            f"Each {findings.words.response} was tested on its own{given}, and the rate was "
            "adjusted for their number by the Benjamini-Bogomolov procedure."
        )
    if findings.choice.has_shapes:
        sentences.append(
            "Each curve and interaction was tested as a whole, and its q-value allows for the "
            "search that found it. A curve's pointwise intervals are relative to a middle value."
        )
    if intervals.subgroups:
        sentences.append(
            "Effects in subgroups are from the same model, and their difference was tested by its "
            "interaction terms."
        )
    if run.confounders:
        sentences.append(
            f"Kept variables were also adjusted for {some_of(run.confounders)}, by double "
            "selection."
        )
    if run.imputed:
        sentences.append(
            f"For these estimates, missing values of {some_of(run.imputed)} were imputed "
            f"{run.imputations} times by chained equations that included the outcome, assuming "
            "that they are missing at random, and the results were pooled by Rubin's rules."
        )
    if run.filled:
        sentences.append(f"Gaps in {some_of(run.filled)} held the {findings.fill} in these fits.")
    return sentences


def _held_out(findings: Findings) -> list[str]:
    if (outer := findings.held_out) is None:
        return []
    repeats = len(outer.predicted.values)
    repeated = f", run {repeats} times," if repeats > 1 else ""
    return [
        f"Predictive performance was estimated by an outer {_folds(outer.folds, findings)}"
        f"{repeated} in which the selection was repeated from the start, with intervals from a "
        "bootstrap of the held-out predictions, widened according to the difference between "
        "apparent and held-out performance."
    ]
