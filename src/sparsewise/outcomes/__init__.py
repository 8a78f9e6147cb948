"""One file for each kind of target. Nothing outside this package asks which kind it has."""

from sparsewise.options import DECLARED, Options, flag
from sparsewise.outcomes.amounts import Amounts, LoggedAmounts, SeveralAmounts
from sparsewise.outcomes.base import Outcome, Target
from sparsewise.outcomes.classes import Classes
from sparsewise.outcomes.competing import CompetingEvents
from sparsewise.outcomes.counts import Counts, SkewedAmounts
from sparsewise.outcomes.grades import Grades
from sparsewise.outcomes.labels import Labels
from sparsewise.outcomes.matched import Matched
from sparsewise.outcomes.shares import Shares
from sparsewise.outcomes.survival import Survival
from sparsewise.tables.table import Table

KINDS: list[type[Outcome]] = [
    CompetingEvents,
    Survival,
    Labels,
    SeveralAmounts,
    Shares,
    Grades,
    Matched,
    Classes,
    Counts,
    LoggedAmounts,
    Amounts,
    SkewedAmounts,
]
"""The first that claims a target gets it, and a model file may hold any of them."""


def rivals_of(outcome: Outcome, table: Table, options: Options) -> list[Outcome]:
    rivals = (kind.rival_of(outcome, table, options) for kind in KINDS)
    return [rival for rival in rivals if rival is not None]


def outcome_of(target: Target, options: Options, notes: list[str]) -> Outcome:
    kind = next(kind for kind in KINDS if kind.claims(target, options))
    for name in options.given:
        if (only_for := DECLARED[name].only_for) and name not in kind.takes:
            raise ValueError(f"{flag(name)} is for {only_for}; leave it out.")
    return kind.of(target, options, notes)
