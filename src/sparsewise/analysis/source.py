"""Where an analysis gets its model from: rows in memory, a panel of them, or a folder."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar, NamedTuple

import numpy as np

from sparsewise.analysis.intervals import intervals_of
from sparsewise.data.checks import as_weights
from sparsewise.data.dataset import Dataset
from sparsewise.data.survival import as_strata
from sparsewise.models.table_model import TableModel
from sparsewise.options import Options, flag
from sparsewise.outcomes.base import Caution, Fit, Outcome
from sparsewise.panels.marker_panel import MarkerPanel
from sparsewise.report.findings import HeldOut, Intervals, Tuning
from sparsewise.tables.table import Table
from sparsewise.terms.base import Variable
from sparsewise.terms.encoding import Encoded


class Selection(NamedTuple):
    """The model that a source chose, and what only the source can say of it."""

    model: TableModel
    fit: Fit
    scales: np.ndarray  # each variable's standard deviation
    gaps: dict[str, int]  # the numbers filled, by column
    level_sizes: dict[Variable, int]
    tuning: Tuning | None = None
    panel: MarkerPanel | None = None
    percentiles: Mapping[str, np.ndarray] = {}  # these two are as in `Findings`
    codes: Mapping[str, tuple[float, float]] = {}


class Source(ABC):
    """A table with its outcome. `table` has all the rows, or a sample of them for the checks."""

    takes: ClassVar[frozenset[str]]
    """The options that it serves. Any other is refused, so a new one is never ignored."""

    fill: ClassVar[str] = "median"  # what stands in for a missing number

    options: Options
    table: Table
    outcome: Outcome
    n_rows: int
    notes: list[str]
    cautions: Sequence[Caution] = ()  # the repairs, and what else was seen before the fit

    @classmethod
    def check_options(cls, options: Options) -> None:
        for name, value in options.given.items():
            turns_off = value is False or (name, value) == ("terms", "linear")
            if name not in cls.takes and not turns_off:
                raise ValueError(cls.refusal(flag(name)))

    @classmethod
    def refusal(cls, what: str) -> str:
        return f"{what} is not served for these data; leave it out."

    @abstractmethod
    def select(self) -> Selection: ...

    def intervals(self, selection: Selection, references: Mapping[str, str]) -> list[Intervals]:
        """For each row of coefficients."""
        return intervals_of(selection.fit, selection.model.outcome, references)

    def default_held_out(self, selection: Selection) -> HeldOut | None:
        """The outer folds, if they were asked for or are quick."""
        return None

    def held_out(self, model: TableModel, repeats: int = 1) -> HeldOut:
        raise NotImplementedError


def as_dataset(table: Table, encoded: Encoded, y: np.ndarray) -> Dataset:
    return Dataset(
        encoded.X,
        y,
        as_weights(table.weights, len(y)),
        groups=table.groups,
        gaps=encoded.gaps,
        offset=table.offset,
        strata=as_strata(table.inputs.get("strata"), len(y))[0],
    )


def table_model(outcome: Outcome, fit: Fit, intercept: np.ndarray) -> TableModel:
    table, roles = fit.table, fit.table.roles
    named = {"weights": roles.weights, "counts": roles.counts, "group": roles.group}
    needed = {*table.targets, *fit.encoding.select(fit.encoding.groups_of(fit.used)).names}
    return TableModel(
        outcome=outcome,
        encoding=fit.encoding,
        coef=fit.coef,
        intercept=intercept,
        identifier=table.identifier,
        missing=tuple(table.missing),
        inputs={role: roles.inputs[role] for role in table.inputs},
        bounds={name: np.array(ends) for name, ends in table.bounds.items() if name in needed},
        normalization=table.normalization,
        scoring_columns={role: name for role, name in named.items() if name},
    )


def count_sizes(outcome: Outcome, table: Table) -> list[int]:
    codes = outcome.balance(table)
    return [] if codes is None else np.bincount(codes).tolist()
