"""The finding in one sentence, which names the strongest terms and their directions."""

import re
from collections.abc import Sequence
from numbers import Real

from sparsewise._numbers import brief
from sparsewise.data.names import in_a_row
from sparsewise.report.findings import Findings, Intervals, Tuning
from sparsewise.report.published import published_rows
from sparsewise.report.shapes import differences
from sparsewise.terms.encoding import Encoding

MOST_TERMS, LONG = 3, 160  # a sentence of so many characters takes no further class
MOST_NAMED = 20
LONG_NAME = 30


def some_of(names: Sequence[str], rest: str = "more") -> str:
    if len(names) <= MOST_NAMED:
        return in_a_row(names)
    return in_a_row([*names[:MOST_NAMED], f"{len(names) - MOST_NAMED:,} {rest}"])


def p_value(findings: Findings) -> str:
    value = findings.tuned.test.p_value
    return f"p {'=' if value > 0.001 else '<='} {value:.2g}"


def method_name(tuning: Tuning, lasso: str) -> str:
    """`lasso` is the word for that penalty where the model is not least squares."""
    is_other_lasso = tuning.penalty == "lasso" and tuning.model != "regression"
    name = f"{lasso if is_other_lasso else tuning.penalty} {tuning.model}"
    if tuning.choice.pruned:
        name = f"pruned {name}"
    for parameter, value in vars(tuning.loss).items():
        if isinstance(value, Real):
            name += f" ({parameter} = {brief(float(value))})"
    return name


def finding(findings: Findings) -> str:
    if findings.intervals is not None:
        sentences = [_of_estimates(findings, findings.intervals), *differences(findings)]
        return " ".join(filter(None, sentences))
    if not findings.beats_null:
        return _nothing(findings)
    if len(findings.responses) > 1:
        return _of_several(findings)
    return _goes_with(findings, _phrases(findings, findings.selected_groups)) + _doubt(findings)


def directions(findings: Findings) -> list[str]:
    """For each list, a sentence with all its confirmed or stable variables."""
    sentences = []
    for view in findings.by_response:
        sure = view.confirmed_groups
        stable = [each for each in view.stable(0) if each.variable.column not in sure]
        phrases = _phrases(view, sure)
        if findings.intervals is not None and sure:
            phrases = _confirmed_phrases(findings, findings.intervals)
        phrases += [
            _phrase(view, view.model.encoding, each.position, each.coefficient > 0)
            for each in stable
            if each.coefficient
        ]
        subject = (
            view.words.higher if view is findings else f"{view.words.higher} {view.responses[0]}"
        )
        if phrases:
            sentences.append(f"{subject} goes with {in_a_row(phrases)}.")
    return sentences


def _confirmed_phrases(findings: Findings, intervals: Intervals) -> list[str]:
    """Kept columns first, and then the strongest."""
    rows = published_rows(findings, intervals)
    rows = rows[rows.column.isin(findings.confirmed_groups) & (rows.position >= 0) & ~rows.is_shape]
    # Where there is no finite estimate, the model still knows the direction.
    effects = rows.estimate.fillna(rows.shrunk_coefficient) * rows.scale
    rows = rows.assign(effect=effects, size=effects.abs())
    # Each column is named by its surest term.
    rows = rows.sort_values(["p_value", "size"], ascending=[True, False]).drop_duplicates("column")
    encoding = intervals.inference._run.encoding
    named = {
        row.column: (row.size, _phrase(findings, encoding, row.position, row.effect > 0))
        for row in rows.itertuples()
    }
    for effect in findings.effects(0):
        name = effect.variable.column
        if effect.is_shape and name in findings.confirmed_groups:
            phrase = _phrase(findings, findings.model.encoding, effect.position, True)
            named[name] = effect.per_deviation, phrase
    order = sorted(named, key=lambda name: (name not in findings.kept, -named[name][0]))
    # A pair that was asked for has a sentence of its own.
    return [named[name][1] for name in order if name not in intervals.subgroups]


def _of_estimates(findings: Findings, intervals: Intervals) -> str:
    """It names the confirmed variables if there are any, and else the model's."""
    if not findings.confirmed:
        if not findings.beats_null:
            return _nothing(findings)
        return (
            _goes_with(findings, _phrases(findings, findings.selected_groups))
            + ", but no variable is confirmed."
        )
    phrases, encoding = _confirmed_phrases(findings, intervals), intervals.inference._run.encoding
    if not phrases:
        return ""
    if findings.beats_null or set(encoding.groups) <= set(findings.kept):
        return f"{_goes_with(findings, phrases)}."
    return f"{_goes_with(findings, phrases)}; no other variable could be told from chance."


def _doubt(findings: Findings) -> str:
    return ", but the evidence is weak." if findings.choice.overruled else "."


def _nothing(findings: Findings) -> str:
    other = "other " if findings.kept else ""
    return (
        f"No {other}variable could be told from chance with {findings.n_rows:,} rows "
        f"({p_value(findings)}); effects may exist that are too small to show."
    )


def _goes_with(findings: Findings, phrases: list[str]) -> str:
    goes = "goes mainly" if len(phrases) > MOST_TERMS else "goes"
    return f"{findings.words.higher} {goes} with {in_a_row(phrases[:MOST_TERMS])}"


def _of_several(findings: Findings) -> str:
    """Of each list it names the confirmed variables if there are any, and else the model's."""
    views = {view.responses[0]: view for view in findings.by_response}
    sure = {label: _phrases(view, view.confirmed_groups) for label, view in views.items()}
    lists = {
        label: sure[label] or _phrases(view, view.selected_groups) for label, view in views.items()
    }
    lists = {label: phrases for label, phrases in lists.items() if phrases}
    any_sure = any(sure.values())
    each, words = 2 if len(lists) <= MOST_TERMS else 1, findings.words
    goes = "goes mainly" if max(map(len, lists.values())) > each else "goes"
    clauses: list[str] = []
    for label, phrases in lists.items():
        if len("".join(clauses)) > LONG and len(lists) > len(clauses) + 1:
            break
        subject = f"{words.higher.lower()} {label}" if clauses else f"{words.higher} {label} {goes}"
        clauses.append(f"{subject} with {in_a_row(phrases[:each])}")
        if any_sure and not sure[label]:
            clauses[-1] += " (not confirmed)"
    if (rest := len(lists) - len(clauses)) > 0:
        kinds = "classes" if words.response == "class" else f"{words.response}s"
        clauses.append(f"the table has {rest:,} more {kinds}")
    if findings.tests and not any_sure:
        return "; ".join(clauses) + ", but no variable is confirmed."
    return "; ".join(clauses) + _doubt(findings)


def _phrases(findings: Findings, groups: list[str]) -> list[str]:
    """For these groups of a single response. Being kept is no finding."""
    encoding, named = findings.model.encoding, set(groups) - set(findings.kept)
    return [
        _phrase(findings, encoding, effect.position, effect.coefficient > 0)
        for effect in findings.effects(0)
        if effect.variable.column in named
    ]


def _phrase(findings: Findings, encoding: Encoding, position: int, rising: bool) -> str:
    """What goes with a higher outcome."""
    variable, term = encoding.variables[position], encoding.term_of(position)
    phrase = term.phrase(variable, rising)
    if variable.is_column and variable.column in findings.codes:  # which may have no order
        ends = findings.codes[variable.column]
        low, high = (brief(end, 6) for end in (ends if rising else ends[::-1]))
        phrase = f"{variable.column} = {high}"
        if not (ends == (0, 1) and findings.is_contrast(variable)):
            phrase += f" (rather than {low})"
    for name in findings.columns_of([variable.column]):
        phrase = phrase.replace(name, quoted(name), 1)
    return phrase


def quoted(name: str) -> str:
    """If a reader could not otherwise tell where it ends."""
    return f'"{name}"' if len(name) > LONG_NAME or re.search(r",| and |\?", name) else name
