"""Times to an event, some of them censored, under Cox's model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from sparsewise.data.checks import as_weights
from sparsewise.data.dataset import Dataset
from sparsewise.data.names import counted, listed
from sparsewise.data.survival import as_strata
from sparsewise.estimators.base import SparseLinearModel
from sparsewise.estimators.l1.survival import L1SurvivalCV
from sparsewise.inference.model_checks import martingale_residuals, proportional_hazards_test
from sparsewise.losses.baseline_hazard import BaselineHazard, incidence
from sparsewise.losses.catalogue import Cox, LossLike, implementation
from sparsewise.losses.cox import CoxFamily
from sparsewise.options import Options
from sparsewise.outcomes.amounts import LARGEST_LOGARITHM
from sparsewise.outcomes.base import (
    FEW_FOLDS,
    FEWEST_ROWS,
    MANY_FOLDS,
    Caution,
    Fit,
    Outcome,
    Plan,
    Reader,
    Setup,
    Target,
    Words,
    check_log_offset,
    estimator_loss,
)
from sparsewise.outcomes.calibration import calibration, logarithm
from sparsewise.outcomes.leaks import copies, gaps_tell, often_equals, tells_classes
from sparsewise.outcomes.scores import Metric, Predicted, ranking
from sparsewise.outcomes.status import censored_levels, event_levels
from sparsewise.tables.matching import check_known
from sparsewise.tables.rows import days_between
from sparsewise.tables.table import Place, Table
from sparsewise.terms.base import Levels

FEWEST_EVENTS, MANY_EVENTS = 3, 50
LEVEL = 0.01  # of the test of proportional hazards, for all the selected variables together
EVENTS_PER_VARIABLE = 5  # with fewer, the refit is too unsteady to judge


@dataclass(frozen=True, eq=False, kw_only=True)
class Survival(Outcome):
    """Its `truth` has the columns (time, event) or (start, stop, event)."""

    task = "survival"
    takes = ("event", "event_value", "strata")

    event: str | None = None  # the column, which an estimator does not record
    start: str | None = None
    origin: str | None = None  # the column of first dates, if the time is the days from those
    statuses: dict[str, bool] = field(default_factory=dict)  # whether each value is an event
    baseline: BaselineHazard | None = None  # once it is fitted

    @classmethod
    def settle(cls, options: Options) -> Options:
        if options.event is None:
            if options.task == cls.task:
                asked = f"--loss {options.loss}" if options.loss else "--task survival"
                raise ValueError(f"{asked} needs --event, the column that says who had the event.")
            return options
        if len(options.target) > 1:
            raise ValueError("--event needs one --target, the time; fit them one at a time.")
        if options.task not in (None, cls.task) or options.exposure or options.log_target:
            raise ValueError(
                "--event fits a Cox model; leave out --task, --loss, --log-target and --exposure."
            )
        if options.times:
            if options.holdout is False:
                raise ValueError("--times is for the held-out scores; leave out --no-holdout.")
            options = replace(options, holdout=True)
        return replace(options, task=cls.task)

    @classmethod
    def claims(cls, target: Target, options: Options) -> bool:
        return options.task == cls.task

    @classmethod
    def of(cls, target: Target, options: Options, notes: list[str]) -> Self:
        table = target.table
        name, column = table.roles.inputs["event"], table.parts["event"]
        events = event_levels(name, column, options.event_value)
        censored = sorted(set(column) - set(events))
        count = int(np.isin(column, events).sum())
        note = f"Took {listed(events)} in {name!r} as the event ({counted(count, 'row')})"
        if censored:
            note += f", and {listed(censored)} as censored ({len(column) - count})"
        note += "."
        if censored_levels(name, column, events, options.censored) is None:
            note += (
                " If some of those are other events, which rule this one out, one minus survival "
                "overstates the risk: name just the rest as --censored."
            )
        notes.append(note)
        start = table.roles.inputs.get("start")
        return cls(
            targets=table.targets,
            event=name,
            start=start if "start" in table.parts else None,
            origin=None if "start" in table.parts else start,
            statuses=dict.fromkeys(events, True) | dict.fromkeys(censored, False),
        )

    @classmethod
    def of_estimator(cls, model: SparseLinearModel) -> tuple[Self, np.ndarray] | None:
        if not isinstance(estimator_loss(model), CoxFamily):
            return None
        baseline = model._baseline
        return cls(targets=["y"], baseline=baseline), np.array([-baseline.mean_predictor])

    @property
    def events(self) -> list[str]:
        return [value for value, is_event in self.statuses.items() if is_event]

    def truth(self, table: Table) -> np.ndarray:
        return self._times(table.y, table.parts["event"], table.parts.get("start"), table.place)

    def _times(
        self, stop: np.ndarray, status: np.ndarray, start: np.ndarray | None, place: Place
    ) -> np.ndarray:
        (time,), happened = self.targets, np.isin(status, self.events)
        if start is None:
            if (wrong := stop < 0).any():
                row = int(wrong.argmax())
                raise ValueError(
                    f"{time!r} is {stop[row]:g} on {place(row)}; times must be 0 or more."
                )
            return np.column_stack([stop, happened])
        if (wrong := stop <= start).any():
            row = int(wrong.argmax())
            raise ValueError(
                f"On {place(row)}, {time!r} is {stop[row]:g} and {self.start!r} is {start[row]:g}. "
                "The stop must come after the start: correct or delete that row."
            )
        return np.column_stack([start, stop, happened])

    def response(self, table: Table) -> np.ndarray:
        return self.truth(table)

    def balance(self, table: Table) -> np.ndarray:
        return np.isin(table.parts["event"], self.events).astype(int)

    def _count_events(self, table: Table) -> int:
        weights = as_weights(table.weights, len(table.y))
        return int(np.count_nonzero(self.truth(table)[:, -1] * weights))

    def usual_folds(self, table: Table) -> int:
        usual = MANY_FOLDS if self._count_events(table) >= MANY_EVENTS else FEW_FOLDS
        return min(usual, len(table.y) // 3)

    def check_rows(self, table: Table, options: Options, notes: list[str]) -> None:
        if "strata" in table.inputs and len(table.y) >= FEWEST_ROWS and not np.ptp(table.y):
            notes.append(
                "Every time is the same, so the strata are matched sets. With one event in each, "
                "the hazard ratios are conditional odds ratios. With several, give the event as "
                "--target, for the exact likelihood."
            )
        else:
            super().check_rows(table, options, notes)
        check_log_offset(table)
        if (events := self._count_events(table)) < FEWEST_EVENTS:
            raise ValueError(
                f"Cross-validation needs {FEWEST_EVENTS} events, and there are {events}."
            )

    def loss(self, options: Options) -> Cox:
        return Cox(options.ties or "efron")

    def can_separate(self) -> bool:
        return True

    def plan(self, setup: Setup) -> Plan:
        loss = self.loss(setup.options)
        estimator = L1SurvivalCV(ties=loss.ties, **setup.for_l1(loss))
        return Plan("Cox regression", estimator, self.response(setup.table))

    def residuals(self, null: Any, data: Dataset) -> np.ndarray:
        return martingale_residuals(_family(null.loss_), data, data.X @ null.coef_)[:, None]

    def fitted(self, fit: Fit) -> tuple[Self, np.ndarray]:
        """The intercept only gives the average row a relative hazard of 1."""
        data, strata = fit.data, fit.table.inputs.get("strata")
        labels = as_strata(strata, len(data.y))[1]
        baseline = BaselineHazard.of(_family(fit.loss), data, data.X @ fit.coef[0], labels)
        intercept = np.array([0.0 - baseline.mean_predictor])
        return replace(self, baseline=baseline, null=np.ones(1)), intercept

    def leak(self, column: pd.Series, table: Table) -> str | None:
        times, happened = self.truth(table)[:, -2], self.balance(table)
        if how := gaps_tell(column, happened):
            return how
        spans = [times] if self.start is None else [times, times - table.parts["start"]]
        if any(copies(column, span) for span in spans):
            return "is the time, written again"
        if any(often_equals(column, span) for span in spans):
            return "often equals the time, as that of a second endpoint does"
        if tells_classes(column, happened):
            return "alone tells who had the event, or nearly"
        return None

    def cautions(self, fit: Fit, notes: list[str]) -> list[Caution]:
        return hazard_warnings(fit, notes)

    def words(self, fit: Fit) -> Words:
        n_events, strata = sum(fit.sizes[1:]), fit.table.roles.inputs.get("strata")
        details = []
        if strata:
            details.append(f"a baseline hazard for each value of {strata}")
        if self.start:
            details.append(f"delayed entry at {self.start}")
        if self.origin:
            details.append(f"time in days from {self.origin}")
        details.append(f"{self.loss(fit.options).ties.capitalize()}'s method for ties")
        return Words(
            subject="the time to the event",
            modelled=f"the time to the event ({self.targets[0]})",
            higher=f"A higher risk of the event ({self.event} = {' or '.join(self.events)})",
            heading="Effects on the risk of the event",
            scale="the log hazard",
            ratio="hazard ratio",
            has_intercept=False,
            rows=f" with {n_events:,} events" + (f", in strata of {strata}" if strata else ""),
            details=details,
            record={"event": {"column": self.event, "values": self.events}, "n_events": n_events},
            pictures=("survival",) if np.ptp(fit.table.y) else (),
        )

    def levels_of(self, role: str) -> list[str] | None:
        assert self.baseline is not None
        return (self.baseline.labels or None) if role == "strata" else None

    def equation(self) -> str:
        return (
            "A row's relative hazard is exp(η). Its chance of no event by the time t is "
            "exp(-H(t) × exp(η)), where H is the cumulative baseline hazard, which the saved model "
            "has for every time and stratum."
        )

    def baseline_hazards(self, times: np.ndarray) -> dict[str, np.ndarray]:
        baseline = self.baseline
        if baseline is None or baseline.personal:
            return {}
        return {
            label: np.exp(baseline.log_cumulative_at(code, times) + baseline.mean_predictor)
            for code, label in enumerate(baseline.labels or [""])
        }

    def values(self, predictors: np.ndarray) -> np.ndarray:
        """The hazard, relative to that of the average training row."""
        return np.exp(np.minimum(predictors, LARGEST_LOGARITHM))

    def null_values(self, offset: np.ndarray) -> np.ndarray:
        return np.ones((len(offset), 1))

    def at_times(
        self,
        predictors: np.ndarray,
        inputs: Mapping[str, np.ndarray],
        times: np.ndarray,
        notes: list[str],
        companions: Sequence[Outcome] = (),
    ) -> dict[str, np.ndarray]:
        """With companions, the survival is that of every cause, and the risk is the incidence."""
        baseline, count = self.baseline, len(predictors)
        assert baseline is not None
        if times.max() > baseline.last_time:
            notes.append(
                f"No training row was followed beyond {baseline.last_time:g}. Survival at later "
                "times is unknown, and is given as it stood then."
            )
        codes = baseline.codes(*as_strata(inputs.get("strata"), count), count)
        if not companions:
            return {"survival": baseline.survival(predictors[:, 0], codes, times)}
        others = [each.baseline for each in companions if isinstance(each, Survival)]
        risk, survival = incidence([baseline, *filter(None, others)], predictors, codes, times)
        return {"incidence": risk, "survival": survival}

    def events_in(
        self, truth: np.ndarray, predictors: np.ndarray, inputs: Mapping[str, np.ndarray]
    ) -> np.ndarray:
        """Up to the end of the training rows' follow-up, and only if each stratum has a hazard."""
        baseline, count = self.baseline, len(truth)
        assert baseline is not None
        codes, labels = as_strata(inputs.get("strata"), count)
        if not set(labels) <= set(baseline.labels):
            return super().events_in(truth, predictors, inputs)
        codes, expected = baseline.codes(codes, labels, count), np.zeros(count)
        starts = truth[:, 0] if truth.shape[1] > 2 else np.full(count, -np.inf)
        for code, rows in pd.Series(codes).groupby(codes).indices.items():
            logs = baseline.log_cumulative_at(code, np.array([starts[rows], truth[rows, -2]]))
            before, after = self.values(logs + predictors[rows, 0])
            expected[rows] = after - before
        return np.column_stack([truth[:, -1] * (truth[:, -2] <= baseline.last_time), expected])

    def read_truth(self, read: Reader, place: Place) -> np.ndarray:
        if self.event is None:
            raise ValueError("This model does not record its event column; score it in Python.")
        needed: Levels = {self.targets[0]: None, self.event: list(self.statuses)}
        if self.start is not None:
            needed[self.start] = None
        if self.origin is not None:
            needed |= {self.targets[0]: [], self.origin: []}
        values = read(needed)
        if self.origin is not None:
            values[self.targets[0]] = days_between(values, self.origin, self.targets[0], place)
        status = values[self.event]
        check_known(self.event, status, list(self.statuses), "statuses")
        y = self._times(values[self.targets[0]], status, values.get(self.start or ""), place)
        return np.where(status[:, None] == "", np.nan, y)

    def metrics(self, rows: Predicted, values: np.ndarray) -> dict[str, Metric]:
        events = int(np.count_nonzero(rows.truth[:, -1]))
        hazards, null = logarithm(values[..., 0]), logarithm(rows.null[..., 0])
        return {
            "concordance": ranking(rows.truth, values[..., 0], rows.blocks, events),
            **calibration(CoxFamily(efron=True), rows.truth, hazards, null, rows),
        }

    def check(self) -> None:
        super().check()
        if len(self.targets) > 1 or self.baseline is None:
            raise ValueError("expected one target, and a baseline hazard")


def _family(loss: LossLike) -> CoxFamily:
    family = implementation(loss)
    assert isinstance(family, CoxFamily)
    return family


def hazard_warnings(fit: Fit, notes: list[str]) -> list[Caution]:
    if not (len(fit.used) and np.ptp(fit.data.y[:, -2])):
        return []
    if EVENTS_PER_VARIABLE * len(fit.used) > np.count_nonzero(fit.data.y[:, -1] * fit.data.weights):
        notes.append("There are too few events to test whether the hazards are proportional.")
        return []
    data = replace(fit.data, X=fit.used_columns)
    scores, p_values = proportional_hazards_test(_family(fit.loss), data, fit.unshrunk[0])
    found = []
    for k in np.argsort(p_values)[: np.count_nonzero(p_values < LEVEL / len(fit.used))]:
        j = fit.used[k]
        change = f"effect {'grows' if scores[k] > 0 else 'fades'}"
        if trend := fit.encoding.term_of(j).trend:
            change = f"hazard ratio {'rises' if trend * scores[k] > 0 else 'falls'}"
        message = (
            f"The hazards of {fit.encoding.labels[j]!r} are not proportional: its {change} over "
            f"time (p = {p_values[k]:.1g}), so the one shown is an average. If it has few values, "
            "give it as --strata."
        )
        found.append(Caution("proportional_hazards", [fit.encoding.variables[j].column], message))
    return found
