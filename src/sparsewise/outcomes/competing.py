"""Times to an event that other events can forestall, as death does a relapse.

Each cause has a Cox model of its own hazard, in which the other causes count as censoring. A risk
needs them all, so the other causes' models are this one's companions.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sparsewise.data.names import counted, listed
from sparsewise.estimators.base import SparseLinearModel
from sparsewise.options import Options
from sparsewise.outcomes.base import Fit, Outcome, Target, Words
from sparsewise.outcomes.status import censored_levels, event_levels
from sparsewise.outcomes.survival import FEWEST_EVENTS, Survival

FEW_EVENTS = 10  # a cause with fewer shares the model of the commonest other one


@dataclass(frozen=True, eq=False, kw_only=True)
class CompetingEvents(Survival):
    """It is the survival outcome of the cause that was asked for."""

    causes: list[list[str]]  # the statuses of each other cause

    @classmethod
    def claims(cls, target: Target, options: Options) -> bool:
        return super().claims(target, options) and bool(_other_causes(target, options))

    @classmethod
    def of(cls, target: Target, options: Options, notes: list[str]) -> Self:
        plain, causes = Survival.of(target, options, []), _other_causes(target, options)
        column = target.table.parts["event"]
        competing = [level for cause in causes for level in cause]
        censored = sorted(set(column) - {*plain.events, *competing})
        parts = [
            f"{listed(levels)} as {what} ({counted(int(np.isin(column, levels).sum()), 'row')})"
            for levels, what in (
                (plain.events, "the event"),
                (competing, "competing with it"),
                (censored, "censored"),
            )
            if levels
        ]
        note = f"In {plain.event!r}, took {'; '.join(parts)}."
        if not options.censored:
            note += " If more values only mean that follow-up ended, give them all as --censored."
        notes.append(note)
        return cls(**vars(plain), causes=causes)

    @classmethod
    def of_estimator(cls, model: SparseLinearModel) -> None:
        return None

    def companions(self) -> dict[str, Outcome]:
        return {
            " or ".join(cause): Survival(
                targets=self.targets,
                event=self.event,
                start=self.start,
                origin=self.origin,
                statuses={level: level in cause for level in self.statuses},
            )
            for cause in self.causes
        }

    def words(self, fit: Fit) -> Words:
        words, others = super().words(fit), " or ".join(self.companions())
        caveat = (
            f"Hazard ratios are cause-specific: among rows that have not had {self.event} = "
            f"{others}. For a risk, use the incidence that predict gives at --times."
        )
        return replace(
            words,
            higher=words.higher.replace("risk", "hazard", 1),
            heading="Effects on the hazard of the event",
            details=[*words.details, f"a cause-specific model for {others} as a competing event"],
            caveats=[*words.caveats, caveat],
        )

    def equation(self) -> str:
        return (
            "Each cause has its own η and its own cumulative baseline hazard H. A row's chance of "
            "being free of them all at the time t is exp(-Σ H(t) × exp(η)), summed over the "
            "causes. Its risk of the event by t adds up, over each step of that event's H until t, "
            "the step × exp(η) × that chance. The saved model has every step."
        )

    def check(self) -> None:
        super().check()
        competing = [level for cause in self.causes for level in cause]
        if not (competing and set(competing) <= set(self.statuses) - set(self.events)):
            raise ValueError("expected other causes, among the statuses that are not the event")


def _other_causes(target: Target, options: Options) -> list[list[str]]:
    """The commonest first. None if they are too few to model, and so to matter."""
    name, column = target.table.roles.inputs["event"], target.table.parts["event"]
    events = event_levels(name, column, options.event_value)
    if (censored := censored_levels(name, column, events, options.censored)) is None:
        return []
    levels, sizes = np.unique(column[~np.isin(column, [*events, *censored])], return_counts=True)
    if sizes.sum() < FEWEST_EVENTS:
        return []
    first, *rest = np.argsort(-sizes, kind="stable")
    rare = [levels[k] for k in rest if sizes[k] < FEW_EVENTS]
    return [[levels[first], *rare], *([levels[k]] for k in rest if sizes[k] >= FEW_EVENTS)]
