"""One file for each kind of target. Nothing outside this package asks which kind it has."""

from sparsewise.options import DECLARED, Options, flag
from sparsewise.outcomes.amounts import Amounts, LoggedAmounts, SeveralAmounts
from sparsewise.outcomes.base import Outcome, Target
from sparsewise.outcomes.classes import Classes
from sparsewise.outcomes.counts import Counts
from sparsewise.outcomes.survival import Survival

KINDS: list[type[Outcome]] = [Survival, SeveralAmounts, Classes, Counts, LoggedAmounts, Amounts]
"""The first that claims a target gets it, and a model file may hold any of them."""


def outcome_of(target: Target, options: Options, notes: list[str]) -> Outcome:
    kind = next(kind for kind in KINDS if kind.claims(target, options))
    for name in options.given:
        if (only_for := DECLARED[name].only_for) and name not in kind.takes:
            raise ValueError(f"{flag(name)} is for {only_for}; leave it out.")
    return kind.of(target, options, notes)
