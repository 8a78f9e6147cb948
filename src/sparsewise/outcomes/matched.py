"""Cases with their matched controls, by conditional logistic regression.

Rows are compared only within a set. So there is no intercept, and a prediction is a row's odds
relative to the average training row's: the design has fixed how common cases are.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from sparsewise.data.dataset import Dataset
from sparsewise.data.names import counted, listed
from sparsewise.estimators.base import SparseLinearModel
from sparsewise.estimators.l1.survival import L1SurvivalCV
from sparsewise.inference.model_checks import martingale_residuals
from sparsewise.losses.catalogue import Cox
from sparsewise.losses.conditional import MOST_EXACT, ConditionalFamily
from sparsewise.options import Options
from sparsewise.outcomes.amounts import LARGEST_LOGARITHM
from sparsewise.outcomes.base import Caution, Fit, Outcome, Plan, Setup, Target, Words
from sparsewise.outcomes.calibration import calibration, logarithm
from sparsewise.outcomes.classes import Classes
from sparsewise.outcomes.scores import Metric, Predicted, ranking
from sparsewise.outcomes.separation import separated_by_kept
from sparsewise.tables.csv_output import Columns
from sparsewise.tables.table import Table

MANY_SETS = 10  # enough for folds of whole sets, and for one case in each to be no accident
BY_DESIGN = 0.9  # of the groups have just one case, if they were matched; a few lose a row
FEWEST_CASES = 3


@dataclass(frozen=True, eq=False, kw_only=True)
class Matched(Classes):
    """Its `classes` are the controls' and the cases'."""

    takes = ("strata", "event_value")

    @classmethod
    def claims(cls, target: Target, options: Options) -> bool:
        table = target.table
        if len(target.values) != 2 or not Classes.claims(target, options):
            return False
        if options.strata is not None:
            return True
        if options.task is not None or table.groups is None or not target.in_memory:
            return False
        return table.times is None and _has_one_case_each(table.groups, table.y == table.y[0])

    @classmethod
    def of(cls, target: Target, options: Options, notes: list[str]) -> Self:
        if options.loss not in (None, "logistic"):
            raise ValueError("--strata fits conditional logistic regression; leave out --loss.")
        if options.strata is None:
            notes.append(
                f"The values of {target.table.roles.group!r} each hold one case and its controls, "
                "and were taken as matched sets. For a plain logistic model, with probabilities, "
                "use --task classification."
            )
        return super().of(target, options, notes)

    @classmethod
    def of_estimator(cls, model: SparseLinearModel) -> None:
        return None

    def prepared(self, table: Table, options: Options, notes: list[str]) -> Table:
        roles = table.roles
        name = roles.inputs.get("strata") or str(roles.group)
        sets = np.asarray(table.inputs.get("strata", table.groups))
        table = replace(
            table,
            inputs={**table.inputs, "strata": sets},
            roles=replace(roles, inputs={**roles.inputs, "strata": name}),
        )
        table = self._with_mixed_sets(table, name, notes, are_named=options.strata is not None)
        codes = pd.factorize(table.inputs["strata"], sort=True)[0]
        if table.weights is not None and (uneven := _varies(table.weights, codes)).any():
            raise ValueError(
                f"--weights {roles.weights!r} differs within the set on "
                f"{table.place(int(uneven.argmax()))}. Give a set's rows one weight."
            )
        if table.groups is None and codes.max() + 1 >= MANY_SETS:
            table = replace(table, groups=codes, roles=replace(table.roles, group=name))
        return _without_matching_columns(table, codes, notes)

    def _with_mixed_sets(self, table: Table, name: str, notes: list[str], are_named: bool) -> Table:
        sets = table.inputs["strata"]
        shares = pd.Series(self.response(table)).groupby(sets).transform("mean").to_numpy()
        mixed = (shares > 0) & (shares < 1)
        if not mixed.any():
            raise ValueError(
                f"No value of --strata {name!r} has both {listed(self.classes)}, so no case can be "
                "compared with a control. For rows that belong together, use --group."
            )
        for label, lacking in zip(self.classes, (shares == 1, shares == 0), strict=True):
            if lacking.any():
                names = list(dict.fromkeys(sets[lacking]))
                which = listed(names) if are_named else f"one is on {table.place(lacking.argmax())}"
                notes.append(
                    f"Left out {counted(len(names), 'set')} of {name!r} without a row of "
                    f"{label!r}, since only rows of one set are compared: {which}."
                )
        return table if mixed.all() else table.take(np.flatnonzero(mixed))

    def check_rows(self, table: Table, options: Options, notes: list[str]) -> None:
        super().check_rows(table, options, notes)
        if (rarer := np.bincount(self.response(table)).min()) < FEWEST_CASES:
            raise ValueError(
                f"Cross-validation needs {FEWEST_CASES} cases with controls, and there are {rarer}."
            )

    def loss(self, options: Options) -> Cox:
        return Cox("exact")

    def model_name(self, options: Options) -> str:
        return "conditional logistic regression"

    def plan(self, setup: Setup) -> Plan:
        loss = self.loss(setup.options)
        estimator = L1SurvivalCV(ties=loss.ties, **setup.for_l1(loss))
        return Plan(
            self.model_name(setup.options), estimator, _as_times(self.response(setup.table))
        )

    def residuals(self, null: SparseLinearModel, data: Dataset) -> np.ndarray:
        return martingale_residuals(ConditionalFamily(), data, data.X @ null.coef_)[:, None]

    def fitted(self, fit: Fit) -> tuple[Self, np.ndarray]:
        data = fit.data
        mean = data.weights @ data.with_offset(data.X @ fit.coef.T)
        return replace(self, null=np.ones(1)), 0.0 - mean

    def tested(self, data: Dataset, table: Table) -> list[Dataset]:
        """The likelihood is of whole sets already, so those need no sandwich."""
        are_sets = table.roles.group == table.roles.inputs["strata"]
        return [replace(data, groups=None) if are_sets else data]

    def cautions(self, fit: Fit, notes: list[str]) -> list[Caution]:
        return separated_by_kept(fit, [fit.data], ConditionalFamily())

    def words(self, fit: Fit) -> Words:
        name, sets = fit.table.roles.inputs["strata"], np.asarray(fit.data.strata)
        cases, sizes = np.bincount(sets, fit.data.y[:, -1]), np.bincount(sets)
        details = ["the exact conditional likelihood"]
        if (np.minimum(cases, sizes - cases) > MOST_EXACT).any():
            details.append(f"an intercept for each set of over {MOST_EXACT} cases and controls")
        words = super().words(fit)
        return replace(
            words,
            has_intercept=False,
            rows=f" in {counted(len(sizes), 'matched set')} of {name}",
            details=details,
            caveats=["Rows are compared within their sets, so predictions are relative odds."],
            record={**words.record, "strata": name, "n_sets": len(sizes)},
            pictures=(),
        )

    @property
    def labels(self) -> None:
        """No row is given a class."""
        return None

    @property
    def value_names(self) -> list[str]:
        return self.targets

    def levels_of(self, role: str) -> list[str] | None:
        return [] if role == "strata" else None  # new rows come in sets of their own

    def equation(self) -> str:
        return "A row's odds are exp(η), relative to those of the other rows in its set."

    def values(self, predictors: np.ndarray) -> np.ndarray:
        return np.exp(np.minimum(predictors, LARGEST_LOGARITHM))

    def null_values(self, offset: np.ndarray) -> np.ndarray:
        return np.ones((len(offset), 1))

    def predictions(self, values: np.ndarray) -> np.ndarray:
        return values[:, 0]

    def probabilities(self, values: np.ndarray) -> np.ndarray:
        raise ValueError(
            "Matched sets do not tell how common cases are, so there are no probabilities. Use "
            "predict, which gives relative odds."
        )

    def columns(self, values: np.ndarray) -> Columns:
        return Outcome.columns(self, values)

    def metrics(self, rows: Predicted, values: np.ndarray) -> dict[str, Metric]:
        y = _as_times(rows.truth[:, 0])
        odds, null = logarithm(values[..., 0]), logarithm(rows.null[..., 0])
        return {
            "concordance": ranking(y, values[..., 0], rows.blocks, int(y[:, -1].sum())),
            **calibration(ConditionalFamily(), y, odds, null, rows),
        }

    def check(self) -> None:
        super().check()
        if len(self.classes) != 2:
            raise ValueError("expected two classes")


def _as_times(cases: np.ndarray) -> np.ndarray:
    """As Cox's model takes matched sets: one time, at which the cases have their event."""
    return np.column_stack([np.ones(len(cases)), cases])


def _has_one_case_each(groups: np.ndarray, is_first: np.ndarray) -> bool:
    """Whichever of the two classes the cases are."""
    codes = pd.factorize(groups)[0]
    sizes, firsts = np.bincount(codes), np.bincount(codes, is_first)
    shares = (np.mean((cases == 1) & (sizes > 1)) for cases in (firsts, sizes - firsts))
    return len(sizes) >= MANY_SETS and max(shares) >= BY_DESIGN


def _varies(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """For each row, whether it differs from the first of its set."""
    return values != values[np.unique(codes, return_index=True)[1]][codes]


def _without_matching_columns(table: Table, codes: np.ndarray, notes: list[str]) -> Table:
    """What the sets were matched on has no effect within them, unless it changes another's."""
    if sparse.issparse(table.X):
        return table
    distinct = table.X.groupby(codes).nunique().max()
    asked = (*table.kept, *table.roles.use, *table.signs)
    found = [name for name in table.names if distinct[name] <= 1 and name not in asked]
    if len(found) == len(table.names):
        raise ValueError("Every column is the same within each set, so none can be tested.")
    if found:
        notes.append(f"Set aside as the same within each set, and so allowed for: {listed(found)}.")
    return table.without(found)
