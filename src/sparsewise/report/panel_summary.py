"""A panel in words and tables, under the names that `summary` has for a tuned model."""

from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from sparsewise._numbers import decimal, percent, rounded
from sparsewise.data.names import in_a_row, listed
from sparsewise.panels.fitted import known_mean
from sparsewise.panels.marker_panel import MarkerPanel
from sparsewise.report.findings import Findings
from sparsewise.report.listing import Listing, Mark, Plot
from sparsewise.report.score_tables import KeyScore, held_out_score, score_listing
from sparsewise.report.sentences import quoted

SIZES_SHOWN, NAMES_SAID = (1, 2, 5, 10, 15, 20, 25, 30, 40, 50), 3
TOLD = 0.8  # of a class's held-out rows must be found, for it to count as told apart


def _panel(findings: Findings) -> MarkerPanel:
    assert findings.panel is not None
    return findings.panel


def title(findings: Findings) -> str:
    return f"A panel for {findings.words.subject}"


def headline(findings: Findings) -> str:
    model, sizes = findings.model, findings.sizes
    return (
        f"Marker panel for the {len(sizes)} classes of {findings.words.subject}, on "
        f"{findings.n_rows:,} rows: {len(_panel(findings).panel_)} of "
        f"{len(model.encoding.names):,} variables."
    )


def finding(findings: Findings) -> str:
    names, outer = _panel(findings).panel_, findings.held_out
    subject = in_a_row(list(map(quoted, names[:NAMES_SAID])))
    if len(names) > NAMES_SAID:
        subject = f"These {len(names)} variables, led by {subject},"
    classes = f"the {len(findings.sizes)} classes of {findings.words.subject} apart"
    if outer is None:
        return f"{subject} {'were' if len(names) > 1 else 'was'} chosen to tell {classes}."
    if not outer.beats_guessing:
        return f"The panel does not tell {classes} any better than guessing."
    tell, table = "tell" if len(names) > 1 else "tells", outer.confusion
    told = np.count_nonzero(table.diagonal() >= TOLD * np.maximum(table.sum(axis=1), 1))
    if told == len(table):
        return f"{subject} {tell} {classes}."
    if not told:
        return f"{subject} only partly {tell} {classes}: none is found in {TOLD:.0%} of its rows."
    return f"{subject} {tell} {told} of {classes}, finding {TOLD:.0%} or more of their rows."


def _confused(findings: Findings) -> list[tuple[str, str, float, int, int]]:
    """The class, what it is taken for, and in what share and number of how many rows."""
    panel = _panel(findings)
    if findings.held_out is None or panel.confused_ is None:
        return []
    table, place = findings.held_out.confusion, list(panel.classes_).index
    return [
        (own, other, share, table[place(own), place(other)], table[place(own)].sum())
        for _, own, other, share in panel.confused_.itertuples()
    ]


def lead(findings: Findings) -> str:
    """The confusions that cost the most rows."""
    worst = sorted(_confused(findings), key=lambda pair: -pair[3])
    clauses = [
        f"{own} for {other} in {count:,} of {size:,} rows"
        for own, other, _, count, size in worst[:NAMES_SAID]
    ]
    if not clauses:
        return ""
    more = f", and {len(worst) - NAMES_SAID} more pairs" if len(worst) > NAMES_SAID + 1 else ""
    if len(worst) == NAMES_SAID + 1:
        more = ", and one more pair"
    return f"It still mistakes {'; '.join(clauses)}{more}."


def colour_key(findings: Findings) -> str:
    return "is higher in its class than elsewhere"


def directions(findings: Findings) -> list[str]:
    """The table says of each marker whether it is low."""
    return []


def key_score(findings: Findings) -> KeyScore | None:
    outer = findings.held_out
    return None if outer is None else held_out_score("accuracy", outer.scores["accuracy"])


def listings(findings: Findings) -> list[Listing]:
    panel = _panel(findings)
    if (outer := findings.held_out) is None or panel.confused_ is None:
        return [_markers(findings)]
    scores = score_listing(outer.scores, "Held-out scores of the whole panel")
    rows = [
        [own, other, percent(share), decimal(count, 0), decimal(size, 0)]
        for own, other, share, count, size in _confused(findings)
    ]
    header = ["class", "taken for", "share", "rows", "of"]
    confused = [Listing("Still confused", header, rows, 2, is_finding=True)] if rows else []
    return [_markers(findings), *confused, scores, _by_size(panel.curve_, outer.folds)]


def _markers(findings: Findings) -> Listing:
    panel = _panel(findings)
    markers, sizes = panel.markers_, np.array(findings.sizes)[:, None]
    inside = panel.classes_[:, None] == markers["class"].to_numpy()
    own, rest = (known_mean(panel.means_, sizes * part) for part in (inside, ~inside))
    columns = {
        "variable": markers.index,
        "marks": markers["class"] + np.where(markers.direction == "low", " (low)", ""),
        "mean there": _known(rounded, own),
        "elsewhere": _known(rounded, rest),
        "detected there": _known(percent, markers.detected_in_class),
        "in others": _known(percent, markers.detected_elsewhere),
        "alternative": markers.alternative,
        "correlation": (decimal(value, 2) for value in markers.correlation),
    }
    # With values below 0, such as log ratios, neither detection nor a relative change makes sense.
    from_zero = panel._normalization.centred is False
    if not (has_rates := from_zero and not np.allclose(panel.detection_, 1)):
        del columns["detected there"], columns["in others"]
    legend = (
        "The first few rows are the best smaller panel. A bar shows how far a variable’s mean in "
        "its class is above or below its mean elsewhere"
        + (", relative to their sum. " if from_zero else ". ")
        + ("Detected means above 0. " if has_rates else "")
        + "Its alternative is the variable outside the panel that follows it best; one with a "
        "low correlation will not make up for it."
    )
    contrasts = (own - rest) / (np.maximum(own + rest, np.finfo(float).tiny) if from_zero else 1)
    plot = Plot("direction and size", list(map(Mark, np.nan_to_num(contrasts))))
    rows = list(map(list, zip(*columns.values(), strict=True)))
    return Listing("The panel, in order of choice", list(columns), rows, 2, plot, legend)


def _known(form: Callable[[float], str], values: Iterable[float]) -> list[str]:
    return ["" if np.isnan(value) else form(value) for value in values]


def _by_size(curve: pd.DataFrame, folds: int) -> Listing:
    shown = curve["size"].isin(SIZES_SHOWN) | (curve.index[::-1] % 5 == 0) & (curve["size"] > 50)
    rows = [
        [f"{size}", *map(decimal, figures)]
        for _, size, *figures in curve[shown | (curve.index[::-1] == 0)].itertuples()
    ]
    header = ["size", "accuracy", "std. error", "balanced accuracy"]
    return Listing(f"Held-out accuracy by size, from {folds} folds", header, rows)


def caveats(findings: Findings) -> list[str]:
    panel = _panel(findings)
    if panel.confused_ is None:
        paragraphs = ["The panel was not scored. Leave out --no-holdout for its accuracy."]
    else:
        group = findings.roles.group
        paragraphs = [
            "Each fold chose its own panel, so the scores hold for "
            + (
                f"new values of {group!r}."
                if group
                else "new rows of the same samples. For new donors or animals, give --group."
            )
        ]
        if panel.confused_.empty:
            paragraphs.append("No class is taken for another in 5% or more of its rows.")
    if bare := [label for label, genes in panel.selected_.items() if not genes]:
        paragraphs.append(
            f"No variable of their own marks {listed(bare)}: they are told by the pattern of the "
            "others. --min-per-class gives each class some."
        )
    if panel._normalization.total is not None:
        paragraphs.append(
            "The scores use each cell's total count, which an assay of the panel alone cannot "
            "measure. For such an assay they are too good: compare with a fit without --normalize."
        )
    return paragraphs
