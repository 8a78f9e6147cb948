"""A tuned model in words and tables. `panel_summary` has the same names for a panel."""

import pandas as pd

from sparsewise._numbers import brief
from sparsewise.data.checks import SIGNS
from sparsewise.data.names import counted, in_a_row, listed
from sparsewise.report.findings import Findings
from sparsewise.report.listing import Listing
from sparsewise.report.published import published_frame, published_listing
from sparsewise.report.score_tables import key_score as key_score
from sparsewise.report.score_tables import score_listing, tuning_score
from sparsewise.report.sentences import directions as directions
from sparsewise.report.sentences import finding as finding
from sparsewise.report.sentences import method_name, p_value, some_of
from sparsewise.report.shapes import shape_listings
from sparsewise.report.term_tables import term_frame, term_listing
from sparsewise.terms.curves import Curve
from sparsewise.terms.pairs import Pair

MUCH_OVERLAP = 0.1
SEPARATED = 0.85  # of the held-out loss, explained


def as_frame(findings: Findings) -> pd.DataFrame:
    return published_frame(findings) if _shows_estimates(findings) else term_frame(findings)


def _shows_estimates(findings: Findings) -> bool:
    """Several lists are long already, so theirs are shown only if they were asked for."""
    return len(findings.tests) == 1 or bool(findings.tests and findings.options.intervals)


def title(findings: Findings) -> str:
    return f"What predicts {findings.words.subject}?"


def headline(findings: Findings) -> str:
    model, words, method = findings.model, findings.words, method_name(findings.tuned, "L1")
    count, terms = len(findings.selected), len(findings.all_effects)
    ending = f", as {terms:,} terms" if terms > count else ""
    if findings.confirmed is not None and count:  # whose table has terms of its own
        ending = f", {len(findings.confirmed):,} confirmed"
    encoding = model.encoding
    kinds = {"curve": len(encoding.terms_of(Curve)), "pair": len(encoding.terms_of(Pair))}
    if shapes := [counted(number, kind) for kind, number in kinds.items() if number]:
        ending += f", with {in_a_row(shapes)}"
    candidates = len(encoding.groups) - kinds["pair"] - len(findings.roles.text)
    return (
        f"{method[0].upper()}{method[1:]} of {words.modelled or words.subject}, on "
        f"{findings.n_rows:,} rows{words.rows}: {count:,} of {candidates:,} "
        f"variables selected{ending}."
    )


def colour_key(findings: Findings) -> str:
    """What red stands for. Blue is the opposite."""
    words = findings.words
    if len(findings.responses) == 1:
        return f"goes with {words.higher[0].lower()}{words.higher[1:]}"
    if words.response == "target":
        return "goes with a higher value of the target"
    return f"speaks for the {words.response}"


def lead(findings: Findings) -> str:
    """What the page says between the finding and the table."""
    return ""


def listings(findings: Findings) -> list[Listing]:
    tables = []
    if findings.model.groups or any(map(findings.stable, range(len(findings.responses)))):
        tables = [
            published_listing(findings) if _shows_estimates(findings) else term_listing(findings)
        ]
    tables += shape_listings(findings)
    if (held_out := findings.held_out) is None:
        return tables
    heading = f"Held-out scores, by {held_out.folds}-fold cross-validation of the whole analysis"
    if (repeats := len(held_out.predicted.values)) > 1:
        heading += f", run {repeats} times"
    return [*tables, score_listing(held_out.scores, heading)]


def caveats(findings: Findings) -> list[str]:
    """How far to trust it, a paragraph each."""
    paragraphs = [
        _evidence(findings),
        _tuning_score(findings),
        _straight(findings),
        _shrinkage(findings),
        _kept(findings),
        _signs(findings),
        _intervals(findings),
        _stability(findings),
        *findings.words.caveats,
        *_companions(findings),
        _overlap(findings),
    ]
    return [paragraph for paragraph in paragraphs if paragraph]


def _evidence(findings: Findings) -> str:
    choice, folds = findings.choice, findings.tuned.folds
    if not findings.beats_null:
        nothing = "nothing else" if findings.kept else "nothing"
        more = f"This does not show that {nothing} matters: more rows could reveal a weak effect."
        if not choice.overruled:
            return more
        return (
            "Cross-validation leaned towards some variables, but a shuffled target often does as "
            f"well. {more}"
        )
    alpha = f"penalty alpha = {brief(choice.result('alpha'))}"
    other = "other " if findings.kept else ""
    test = f"The test that no {other}variable matters gives {p_value(findings)}."
    if choice.has_shapes:
        return (
            f"{test} In {folds} folds, each of which looked for its own, curves or pairs predicted "
            "better than straight lines alone."
        )
    if choice.overruled:
        which = "a pruned refit" if choice.pruned else alpha
        return (
            f"{test} But the evidence for these variables is weak: in {folds} folds they predict "
            f"no more than a standard error better than none ({which})."
        )
    if choice.pruned:
        return (
            f"{test} The model is a pruned refit of the lasso's variables: the shortest within one "
            f"standard error of the best, in {folds} folds."
        )
    rule = "the smallest within one standard error of the best"
    if choice.are_refits.any():
        rule = "the lasso's best, which beat the pruned refits"
    elif choice.shortened:
        rule = "one with short lists, within one standard error of the best"
    elif findings.options.rule == "min":
        rule = "the one that predicts best"
    return f"{test} The model is {rule}, in {folds} folds ({alpha})."


def _tuning_score(findings: Findings) -> str:
    """Beside the held-out scores it would only be a second figure for the same thing."""
    if findings.held_out is not None:
        return ""
    value, name, context = tuning_score(findings)
    mean = ", averaged over the targets" if len(findings.model.outcome.targets) > 1 else ""
    return f"The tuning score is {value} {name}{mean}. {context}"


def _straight(findings: Findings) -> str:
    """Where another option has ruled out curves, which its user may not expect."""
    flag = findings.options.straight_flag
    if flag is None or findings.options.terms == "linear":
        return ""
    return f"No curve or pair was tried, since {flag} keeps every line straight."


def _shrinkage(findings: Findings) -> str:
    stand_in = "variable may stand in for others that it is correlated with."
    if not findings.beats_null:
        return ""
    if _shows_estimates(findings):
        return f"A {stand_in}"
    if findings.choice.pruned or findings.choice.relaxed:
        return f"Coefficients were fitted after selection, and may overstate effects. A {stand_in}"
    if findings.choice.reassigned:
        return (
            "Each class then kept only the variables that the evidence gave to it, and "
            f"the coefficients were fitted again, so they may overstate the effects. A {stand_in}"
        )
    ratios = " and ratios towards 1" if findings.words.ratio else ""
    return f"Coefficients are shrunk towards 0{ratios}, and a {stand_in}"


def _kept(findings: Findings) -> str:
    if not findings.kept:
        return ""
    ending = ": see its interval" if _shows_estimates(findings) else ""
    return (
        f"You asked to keep {listed(findings.kept)}. A kept variable is always selected, which is "
        f"no evidence that it matters{ending}."
    )


def _signs(findings: Findings) -> str:
    """Where the tests, which leave every sign free, find the other one."""
    if findings.intervals is None:
        return ""
    table = findings.intervals.inference.table
    ways = {
        name: SIGNS[sign] for name, sign in findings.options.signs.items() if name in table.index
    }
    wrong = [n for n, way in ways.items() if max(way * table.low[n], way * table.high[n]) < 0]
    return f"The data point against the sign that you gave to {listed(wrong)}." if wrong else ""


def _intervals(findings: Findings) -> str:
    if not findings.model.groups:
        return ""
    if not findings.tests:
        return f"{findings.untested}, so none is confirmed: they may only help to predict."
    intervals = min(findings.tests, key=lambda each: each.n_rows)
    inference = intervals.inference
    kept = ", or if kept has p <= 0.05" if findings.kept else ""
    sentences = [
        f"A confirmed variable holds a false discovery rate of {inference.fdr:g}{kept}; the others "
        "only help to predict."
    ]
    if not _shows_estimates(findings):
        if findings.words.response != "target" and findings.choice.explained > SEPARATED:
            sentences.append(
                "The model all but separates the rows, so each variable adds little to the others, "
                "and few can be confirmed."
            )
        return f"{' '.join(sentences)} For estimates and intervals, give --intervals."
    sentences.append(
        "Each estimate is free of shrinkage and allows for the other variables, with "
        f"{findings.errors}."
    )
    if intervals.n_rows < findings.n_rows:
        least = "at least " if len(findings.tests) > 1 else ""
        sentences.append(f"They rest on {least}{intervals.n_rows:,} of the rows.")
    if intervals.products:
        sentences.append(
            f"{listed(intervals.products)} is a product with a kept column, whose own estimate "
            "then holds only where that product is 0."
        )
    return " ".join(sentences)


def _stability(findings: Findings) -> str:
    if (selector := findings.stability) is None:
        return ""
    lists = {
        response: [effect.label for effect in stable]
        for k, response in enumerate(findings.responses)
        if (stable := findings.stable(k))
    }
    opening = (
        f"Stability is the share of {selector.n_subsamples} random halves of the rows that select "
        "a term."
    )
    if not lists:
        return f"{opening} None reaches {selector.threshold:.0%}, so none can be relied on alone."
    named = [some_of(names, "more in the table") for names in lists.values()]
    if len(findings.responses) > 1:
        pairs = zip(lists, named, strict=True)
        named = [f"for {findings.words.response} {label}, {names}" for label, names in pairs]
    bound = selector.false_selections_
    verdict = f"On average at most {brief(bound, 2)} of those would be there by chance."
    if bound >= sum(map(len, lists.values())):
        verdict = "With so large a share selected, there is no telling how many are by chance."
    if findings.choice.has_shapes:
        verdict += " A curve or pair keeps the shape that all rows gave it, which flatters it."
    return f"{opening} Stable, at {selector.threshold:.0%} or more: {'; '.join(named)}. {verdict}"


def _companions(findings: Findings) -> list[str]:
    lists = {name: model.own_columns for name, model in findings.model.companions.items()}
    return [
        f"The model of the competing event {name!r} has {some_of(columns or ['no variable'])}."
        for name, columns in lists.items()
    ]


def _overlap(findings: Findings) -> str:
    if len(findings.responses) == 1 or not findings.beats_null:
        return ""
    if not (shared := findings.overlap):
        return f"No variable serves more than one {findings.words.response}."
    text = f"Overlap: two lists share {brief(100 * shared, 2)}% of their variables on average."
    if shared > MUCH_OVERLAP and "exclusive" in findings.choice.strengths:
        text += " For shorter lists, give --max-overlap or --disjoint."
    return text
