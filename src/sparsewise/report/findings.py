"""A record of what an analysis really did and found. All wording reads it, and never guesses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sparsewise._numbers import brief
from sparsewise.estimators.base import SparseLinearModel
from sparsewise.estimators.stability import StabilitySelector
from sparsewise.inference.permutation_test import NullTest
from sparsewise.inference.result import Inference
from sparsewise.losses.base import Loss
from sparsewise.losses.catalogue import NamedLoss
from sparsewise.models.table_model import TableModel
from sparsewise.options import Options
from sparsewise.outcomes.base import Caution, Words
from sparsewise.outcomes.scores import Predicted, Scores
from sparsewise.panels.marker_panel import MarkerPanel
from sparsewise.path.fits import Fits
from sparsewise.path.result import Path
from sparsewise.penalties.overlap import overlap
from sparsewise.selection.search import Results
from sparsewise.spelling import spelled
from sparsewise.tables.table import Roles
from sparsewise.terms.base import Variable
from sparsewise.terms.categories import Categories
from sparsewise.terms.pairs import Pair
from sparsewise.terms.shapes import Shape, shapes_of


class Provenance(NamedTuple):
    data: str
    command: str  # which repeats the analysis
    seed: int
    version: str
    date: str


@dataclass(frozen=True)
class Choice:
    """One of a search's candidates, fitted to all the rows."""

    coef: np.ndarray  # (responses, variables)
    intercept: np.ndarray
    results: Results  # as in `cv_results_`
    index: int
    paths: list[Path]  # for each response; or none, for a model that has no path
    refits: Fits | None = None  # the last candidates, if the search pruned
    overruled: bool = False  # whether the test against chance moved it, to the null model or away
    reassigned: bool = False  # whether a second pass refitted it without the lasso's penalty
    relaxed: bool = False  # whether its variables were refitted under a lighter one
    shortened: bool = False  # whether the rule was that for short lists
    has_shapes: bool = False  # whether the candidates are those with curves, or with pairs too
    n_sampled: int | None = None  # the rows that the search for those saw, if not all

    def result(self, name: str) -> float:
        return float(self.results[name][self.index])

    @property
    def are_refits(self) -> np.ndarray:
        """A mask of the candidates that are pruned refits."""
        return ~np.isnan(self.results.get("threshold", np.nan * self.results["alpha"]))

    @property
    def pruned(self) -> bool:
        return bool(self.are_refits[self.index])

    @property
    def explained(self) -> float:
        """The share of the first candidate's held-out loss that this one is free of."""
        first = float(self.results["mean_test_score"][0])
        return 1 - self.result("mean_test_score") / first if first else 0.0

    @property
    def strengths(self) -> dict[str, float]:
        names = [name for name in ("alpha", "ldd", "exclusive") if name in self.results]
        return {name: self.result(name) for name in names}

    @property
    def own_grid(self) -> np.ndarray:
        """A mask of the candidates that differ from this one only in alpha."""
        same = np.ones(len(self.results["alpha"]), bool)
        for name in self.strengths.keys() - {"alpha"}:
            same &= self.results[name] == self.result(name)
        return same


class TuningScore(NamedTuple):
    """The chosen model's score in the folds, on a familiar scale."""

    name: str
    value: float


class Tuning(NamedTuple):
    """How a penalized model was chosen."""

    penalty: str  # such as "lasso"
    model: str  # such as "Poisson regression"
    loss: NamedLoss | Loss
    choice: Choice
    folds: int
    score: TuningScore
    test: NullTest  # that no column matters
    units: np.ndarray = np.ones(1)  # what each target was divided by before the fit
    plain: SparseLinearModel | None = None  # the unfitted estimator at the chosen strengths
    tried: str = "linear"  # as `terms`: the most that the model was allowed


class HeldOut(NamedTuple):
    """What the outer folds found."""

    rows: np.ndarray  # of the table; forward folds never test the earliest
    predicted: Predicted
    scores: Scores
    folds: int
    confusion: np.ndarray = np.empty((0, 0), int)  # a panel's rows of each class, taken for each

    @property
    def beats_guessing(self) -> bool:
        """For classes. Where one class is most of the rows, little can beat its accuracy."""
        scores = self.scores
        if "auc" in scores:
            return scores["auc"]["low"] > 0.5
        lows = [figures["low"] for name, figures in scores.items() if name.startswith("recall_")]
        return scores["accuracy"]["low"] > (scores["accuracy"]["null"] or 0.0) or sum(lows) > 1


class Intervals(NamedTuple):
    inference: Inference
    n_rows: int  # that they rest on
    level_sizes: dict[Variable, int]  # in those rows
    products: list[str]  # the columns that were adjusted for, and are a product with a kept one
    subgroups: Mapping[str, pd.DataFrame] = {}  # by pair that was asked for, each effect in each
    bands: Inference | None = None  # with a variable for each point of each curve


class RiskCurve(NamedTuple):
    """The share of a group's rows that were free of the event at each time."""

    by: str  # what made the groups: "arm", "risk" or "all"
    group: str
    times: np.ndarray
    survival: np.ndarray  # NaN once few rows are left, as are the ends of its 95% interval
    low: np.ndarray
    high: np.ndarray
    at_risk: np.ndarray

    def record(self, as_incidence: bool) -> dict[str, Any]:
        """For the JSON. Beside competing events, those who are spared this one need not survive."""
        found = self._asdict()
        if as_incidence:
            found |= {"incidence": 1 - found.pop("survival"), "low": 1 - self.high}
            found["high"] = 1 - self.low
        return {key: np.asarray(value).tolist() for key, value in found.items()}


class Effect(NamedTuple):
    """A variable's coefficient for one response."""

    position: int
    variable: Variable
    label: str
    coefficient: float
    per_deviation: float
    frequency: float | None  # of selection, over halves of the rows
    is_shape: bool  # whether it is a curve or a pair, whose coefficient is just 1

    @property
    def ratio(self) -> float:
        return float(np.exp(min(self.coefficient, 700.0)))


@dataclass(frozen=True, kw_only=True)
class Findings:
    """It has either a `tuning` or a `panel`."""

    provenance: Provenance
    options: Options  # with what they implied
    roles: Roles  # as the table spells them
    model: TableModel
    words: Words
    n_rows: int
    sizes: list[int]  # of the classes, or of whatever else the folds shared out
    scales: np.ndarray  # each variable's standard deviation
    level_sizes: dict[Variable, int]  # in rows
    percentiles: Mapping[str, np.ndarray]  # of the columns of numbers in curves and pairs
    codes: Mapping[str, tuple[float, float]]  # the ends of columns of two, or few whole, values
    gaps: dict[str, int]  # the numbers filled, by column
    fill: str  # what stands in for a missing number
    warnings: list[Caution]
    notes: list[str]  # without the warnings' messages
    tuning: Tuning | None = None
    panel: MarkerPanel | None = None
    tests: Sequence[Intervals] = ()  # for each response, unless there are none
    untested: str = ""  # why a tuned model has no intervals
    stability: StabilitySelector | None = None
    held_out: HeldOut | None = None
    risk_curves: Sequence[RiskCurve] = ()
    only: int | None = None  # the response that this is a view of, whose row alone `model` has

    @property
    def intervals(self) -> Intervals | None:
        """Of a single response."""
        return self.tests[0] if len(self.tests) == 1 else None

    @property
    def errors(self) -> str:
        """How the tests' standard errors were computed."""
        return " or ".join(dict.fromkeys(each.inference.errors for each in self.tests))

    @cached_property
    def by_response(self) -> list["Findings"]:
        """Each as if it were the only one."""
        if len(self.responses) == 1:
            return [self]
        model, words = self.model, self.words
        if self.tests:
            words = replace(words, ratio=self.tests[0].inference._run.ratio_name)
        return [
            replace(
                self,
                model=replace(model, coef=model.coef[[k]], intercept=model.intercept[[k]]),
                words=words,
                tests=self.tests[k : k + 1],
                only=k,
            )
            for k in range(len(self.responses))
        ]

    @property
    def tuned(self) -> Tuning:
        assert self.tuning is not None
        return self.tuning

    @property
    def choice(self) -> Choice:
        return self.tuned.choice

    @property
    def kept(self) -> list[str]:
        """The columns, and then the pairs, that are in every model."""
        pairs = self.model.encoding.terms_of(Pair)
        return [*self.roles.keep, *(pair.name for pair in pairs if pair.always)]

    @property
    def responses(self) -> list[str]:
        every = self.model.outcome.responses
        return every if self.only is None else [every[self.only]]

    @property
    def all_notes(self) -> list[str]:
        return [spelled(text) for text in (*(each.message for each in self.warnings), *self.notes)]

    def is_contrast(self, variable: Variable) -> bool:
        """Whether a row can only have it or not."""
        sizes = [self.level_sizes, *(each.level_sizes for each in self.tests)]
        return variable.level is not None or any(variable in own for own in sizes)

    def contrast(self, variable: Variable, label: str) -> tuple[str, float]:
        """Its name, and the step from one of its two values to the other."""
        low, high = self.codes.get(variable.column, (0, 1)) if variable.is_column else (0, 1)
        if (low, high) == (0, 1):
            return label, 1.0
        return f"{label}={brief(high, 6)} vs {brief(low, 6)}", high - low

    def unit(self, response: int) -> float:
        count = len(self.model.outcome.responses)
        return float(np.broadcast_to(self.tuned.units, count)[self.only or response])

    @property
    def beats_null(self) -> bool:
        return bool(set(self.model.groups) - set(self.kept))

    @cached_property
    def selected_groups(self) -> list[str]:
        """The columns and pairs of any response, strongest first."""
        return list(dict.fromkeys(effect.variable.column for effect in self.all_effects))

    @cached_property
    def confirmed_groups(self) -> list[str]:
        """Those of them that hold the false discovery rate, in any list that has them."""
        passed = set() if self.intervals is None else set(self.intervals.inference.selected)
        if len(self.tests) > 1:
            passed = {name for each in self.by_response for name in each.confirmed_groups}
        return [name for name in self.selected_groups if name in passed]

    @property
    def selected(self) -> list[str]:
        return self.columns_of(self.selected_groups)

    @property
    def confirmed(self) -> list[str] | None:
        """The selected that are confirmed alone or in a pair, or None if there is no test."""
        if not self.tests:
            return None
        passed = set(self.columns_of(self.confirmed_groups))
        return [name for name in self.selected if name in passed]

    def columns_of(self, groups: list[str]) -> list[str]:
        """A pair stands for both of its own."""
        pairs = {pair.name: pair.columns for pair in self.model.encoding.terms_of(Pair)}
        return list(dict.fromkeys(name for group in groups for name in pairs.get(group, [group])))

    def effects(self, response: int) -> list[Effect]:
        """Of the selected variables, strongest first."""
        used = np.flatnonzero(self.model.coef[response]).tolist()
        effects = [self.effect(response, j) for j in used]
        return sorted(effects, key=lambda effect: -abs(effect.per_deviation))

    @property
    def all_effects(self) -> list[Effect]:
        return [effect for k in range(len(self.responses)) for effect in self.effects(k)]

    def effect(self, response: int, j: int) -> Effect:
        encoding, coefficient = self.model.encoding, float(self.model.coef[response, j])
        return Effect(
            position=j,
            variable=encoding.variables[j],
            label=encoding.labels[j],
            coefficient=coefficient,
            per_deviation=coefficient * float(self.scales[j]),
            frequency=None if self.stability is None else float(self.frequencies[response, j]),
            is_shape=isinstance(encoding.term_of(j), Shape),
        )

    @cached_property
    def unnamed(self) -> set[Variable]:
        """Of a column with many levels, those that the JSON and the page need not name."""
        encoding, selected = self.model.encoding, {*self.selected, *self.kept}
        used = {encoding.variables[j] for j in np.flatnonzero(self.model.coef.any(axis=0))}
        return {
            Variable(term.name, level)
            for term in encoding.terms_of(Categories)
            if term.has_many_levels and (term.of_people or term.name not in selected)
            for level in term.levels
        } - used

    @cached_property
    def shown_labels(self) -> list[str]:
        """Of all the variables, for pictures of those that other models have."""
        encoding = self.model.encoding
        return [
            f"{variable.column} (a level)" if variable in self.unnamed else label
            for variable, label in zip(encoding.variables, encoding.labels, strict=True)
        ]

    @property
    def overlap(self) -> float:
        """Of the responses' lists. Each has a variable of its own for a shape that they share."""
        encoding, used = self.model.encoding, self.model.coef != 0
        for shape, _ in shapes_of(encoding, self.model.coef):
            own = np.flatnonzero(encoding.in_groups([shape.name]))
            own = own[[encoding.term_of(j) is shape for j in own.tolist()]]
            used[:, own[0]] = used[:, own].any(axis=1)
            used[:, own[1:]] = False
        return overlap(used.astype(float))

    @cached_property
    def is_kept(self) -> np.ndarray:
        """For each variable."""
        return self.model.encoding.in_groups(self.kept)

    @cached_property
    def frequencies(self) -> np.ndarray:
        """A kept column is in every half's model, whichever of its levels has the coefficient."""
        assert self.stability is not None
        every = np.where(self.is_kept, 1.0, np.atleast_2d(self.stability.frequencies_))
        return every if self.only is None else every[[self.only]]

    def stable(self, response: int) -> list[Effect]:
        """Of those that had to compete; the most frequent first."""
        if self.stability is None:
            return []
        effects = self.by_frequency(response, self.stability.threshold)
        return [effect for effect in effects if not self.is_kept[effect.position]]

    def by_frequency(self, response: int, least: float) -> list[Effect]:
        frequencies = self.frequencies[response]
        order = np.argsort(-frequencies, kind="stable")
        return [self.effect(response, j) for j in order[frequencies[order] >= least]]
