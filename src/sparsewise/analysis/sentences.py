"""The finding in one sentence, which names the strongest terms and their directions."""

from collections.abc import Sequence

from sparsewise.analysis.findings import Findings
from sparsewise.analysis.published import published_rows
from sparsewise.inference.result import Inference
from sparsewise.terms.base import Variable

MOST_TERMS, LONG = 3, 160  # a sentence of so many characters takes no further class


def in_a_row(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def p_value(findings: Findings) -> str:
    return f"p {'=' if findings.choice.p_value > 0.001 else '<='} {findings.choice.p_value:.2g}"


def finding(findings: Findings) -> str:
    if findings.inference is not None:
        return _of_estimates(findings, findings.inference)
    if not findings.beats_null:
        return _nothing(findings)
    if len(findings.responses) > 1:
        return _of_several(findings)
    return _goes_with(findings, _phrases(findings, 0)) + _doubt(findings)


def _of_estimates(findings: Findings, inference: Inference) -> str:
    """It follows the table: the significant rows if there are any, and else the model's."""
    rows = published_rows(findings, inference)
    # Where there is no finite estimate, the model still knows the direction.
    rows = rows.assign(effect=rows.estimate.fillna(rows.shrunk_coefficient) * rows.scale)
    rows = rows.assign(kept=rows.column.isin(findings.kept), size=rows.effect.abs())
    rows, ending = rows[rows["size"] > 0], "."
    if rows.significant.any():
        rows = rows[rows.significant].sort_values(["kept", "size"], ascending=False)
        if rows.kept.all() and not findings.beats_null:
            ending = "; no other variable could be told from chance."
    elif len(rows := rows[(rows.shrunk_coefficient != 0) & ~rows.kept]):
        ending = "." if inference.selected else ", but no variable is significant by itself."
    else:
        return _nothing(findings)
    phrases = [
        _phrase(
            findings,
            row.variable,
            row.effect > 0,
            inference._run.encoding.references.get(row.column),
        )
        for row in rows.drop_duplicates("column").itertuples()  # its levels share one test
    ]
    return _goes_with(findings, phrases) + ending


def _doubt(findings: Findings) -> str:
    return ", but the evidence is weak." if findings.choice.overruled else "."


def _nothing(findings: Findings) -> str:
    return (
        f"No {'other ' * bool(findings.kept)}variable could be told from chance with "
        f"{findings.n_rows:,} rows ({p_value(findings)}); effects may exist that are too small to "
        "show."
    )


def _goes_with(findings: Findings, phrases: list[str]) -> str:
    chiefly = "mainly " * (len(phrases) > MOST_TERMS)
    return f"{_outcome(findings)} goes {chiefly}with {in_a_row(phrases[:MOST_TERMS])}"


def _outcome(findings: Findings) -> str:
    model, (target, *_) = findings.model, findings.model.targets
    if model.baseline is not None:
        values = " or ".join(value for value, is_event in model.statuses.items() if is_event)
        return f"A higher risk of the event ({model.scoring_columns['event']} = {values})"
    if model.classes:
        return f"A higher chance of {target} = {model.classes[1]}"
    is_rate = "exposure" in model.inputs or model.power == 1
    return f"A higher rate of {target}" if is_rate else f"Higher {target}"


def _of_several(findings: Findings) -> str:
    lists = {label: _phrases(findings, k) for k, label in enumerate(findings.responses)}
    lists = {label: phrases for label, phrases in lists.items() if phrases}
    each = 2 if len(lists) <= MOST_TERMS else 1
    for_classes = findings.task == "classification"
    clauses: list[str] = []
    for label, phrases in lists.items():
        if len("".join(clauses)) > LONG and len(lists) > len(clauses) + 1:
            break
        if clauses:
            subject = f"{'class' if for_classes else 'higher'} {label}"
        else:
            subject = f"{'Class' if for_classes else 'Higher'} {label} goes"
            subject += " mainly" * (max(map(len, lists.values())) > each)
        clauses.append(f"{subject} with {in_a_row(phrases[:each])}")
    if (rest := len(lists) - len(clauses)) > 0:
        clauses.append(f"the table has {rest:,} more {'classes' if for_classes else 'targets'}")
    return "; ".join(clauses) + _doubt(findings)


def _phrases(findings: Findings, response: int) -> list[str]:
    """Being kept is no finding."""
    terms = [t for t in findings.terms(response) if t.variable.column not in findings.kept]
    return [_phrase(findings, term.variable, term.coefficient > 0) for term in terms]


def _phrase(findings: Findings, term: Variable, rising: bool, reference: str | None = None) -> str:
    """What goes with a higher outcome."""
    (column, level, _), levels = term, findings.model.encoding.columns[term.column]
    if level is None and term in findings.level_sizes:
        return f"{column} = {int(rising)}"
    if level is None:
        return f"{'higher' if rising else 'lower'} {column}"
    if levels is None:
        return f"{column} {'missing' if rising else 'recorded'}"
    others = [other for other in levels if other != level]
    against = others[0] if len(others) == 1 else reference
    if against is None:
        return f"{column} {'=' if rising else 'other than'} {level or 'missing'}"
    high, low = (name or "missing" for name in ((level, against) if rising else (against, level)))
    return f"{column} = {high}" + f" (rather than {low})" * (len(others) > 1)
