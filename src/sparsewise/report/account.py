"""Findings in words and tables, which the terminal, a notebook and the page each lay out."""

import math
from textwrap import wrap
from typing import Any, NamedTuple

import pandas as pd

from sparsewise.report import panel_summary, record, summary
from sparsewise.report.findings import Findings, Provenance
from sparsewise.report.listing import Listing, template
from sparsewise.report.methods import methods
from sparsewise.report.score_tables import KeyScore
from sparsewise.spelling import spelled

WIDTH = 96


class Account(NamedTuple):
    """In the order in which it is read."""

    title: str
    warnings: list[str]
    finding: str
    headline: str
    score: KeyScore | None
    lead: str  # these three are only for the page
    colour_key: str
    directions: list[str]
    listings: list[Listing]  # the variables first
    caveats: list[str]
    notes: list[str]
    methods: str
    provenance: Provenance

    def as_lines(self) -> list[str]:
        """For the terminal."""
        lines = []
        for warning in self.warnings:
            lines += [*_wrapped([f"Warning: {warning}"]), ""]
        lines += _wrapped([self.finding, self.headline])
        for listing in self.listings:
            lines += ["", *listing.as_lines()]
        return [*lines, "", *_wrapped(self.caveats), *(f"Note: {note}" for note in self.notes)]

    def as_fragment(self) -> str:
        """HTML for a notebook."""
        return template("fragment.html").render(
            warnings=self.warnings,
            answer=[self.finding, self.headline],
            listings=self.listings,
            paragraphs=[*self.caveats, *(f"Note: {note}" for note in self.notes)],
        )


def account_of(findings: Findings) -> Account:
    wording = summary if findings.panel is None else panel_summary
    finding = wording.finding(findings)
    return Account(
        title=wording.title(findings),
        warnings=[spelled(caution.message) for caution in findings.warnings],
        finding=finding,
        headline=wording.headline(findings),
        score=wording.key_score(findings),
        lead=wording.lead(findings),
        colour_key=wording.colour_key(findings),
        directions=[each for each in wording.directions(findings) if each[:-1] not in finding],
        listings=wording.listings(findings),
        caveats=list(map(spelled, wording.caveats(findings))),
        notes=list(map(spelled, findings.notes)),
        methods=methods(findings),
        provenance=findings.provenance,
    )


def as_frame(findings: Findings) -> pd.DataFrame:
    return summary.as_frame(findings) if findings.panel is None else findings.panel.markers_


def as_record(findings: Findings) -> dict[str, Any]:
    """For JSON."""
    outcome = findings.model.outcome
    found = {
        "task": outcome.task,
        "target": outcome.targets if len(outcome.targets) > 1 else outcome.targets[0],
        "n_rows": findings.n_rows,
        **findings.words.record,
        **(record.of_model(findings) if findings.panel is None else record.of_panel(findings)),
    }
    if findings.held_out is not None:
        found["holdout"] = findings.held_out.scores
    found |= {
        "gaps": findings.gaps,
        "warnings": [
            caution._asdict() | {"message": spelled(caution.message)}
            for caution in findings.warnings
        ],
        "notes": findings.all_notes,
        "methods": methods(findings),
        "provenance": findings.provenance._asdict(),
    }
    return _finite(found)


def _finite(value: Any) -> Any:
    """With None for each number that JSON lacks, such as a ratio that has overflowed."""
    if isinstance(value, dict):
        return {key: _finite(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_finite(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _wrapped(paragraphs: list[str]) -> list[str]:
    return [line for text in paragraphs for line in wrap(text, WIDTH, break_on_hyphens=False)]
