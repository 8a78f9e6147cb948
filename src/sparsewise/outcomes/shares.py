"""Successes out of trials, and shares without them, under the binomial loss.

Either way the model is of the share, and any trials are the rows' weights.
"""

import re
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse
from scipy.optimize import brentq
from scipy.special import expit, logit

from sparsewise._numbers import brief
from sparsewise.data.dataset import Dataset
from sparsewise.data.names import counted, listed, words_in
from sparsewise.estimators.base import SparseLinearModel
from sparsewise.losses.binomial import BinomialFamily
from sparsewise.options import Options
from sparsewise.outcomes.base import (
    Caution,
    Fit,
    Outcome,
    Reader,
    Target,
    Words,
    check_log_offset,
    estimator_loss,
)
from sparsewise.outcomes.calibration import calibration, observed_to_predicted
from sparsewise.outcomes.counts import is_overdispersed, pearson_statistic
from sparsewise.outcomes.scores import Metric, Predicted, error_metrics, mean_error
from sparsewise.outcomes.separation import separated_by_kept
from sparsewise.tables.table import Place, Table

SHARE_NAME = re.compile(
    r"\b(share|prop|proportion|frac|fraction|rate|prob|probability|pct|percent|percentage|turnout"
    r"|prevalence|coverage|purity)\b"
)
REACH = 2.5  # standard deviations about the mean, within which a straight line's predictions stay
EDGE = 1e-15  # by which a predicted share stays inside 0 and 1, so that its log odds are finite


@dataclass(frozen=True, eq=False, kw_only=True)
class Shares(Outcome):
    task = "proportion"
    takes = ("trials",)
    other_losses = ("logistic",)

    trials: str | None = None  # the column, if the target counts successes

    @classmethod
    def settle(cls, options: Options) -> Options:
        if options.trials is None and options.task != cls.task:
            return options
        if len(options.target) > 1:
            raise ValueError("A share needs one --target; fit them one at a time.")
        is_binomial = options.loss in (None, "binomial", *cls.other_losses)
        if not is_binomial or (options.loss is None and options.task not in (None, cls.task)):
            raise ValueError("--trials fits the binomial model; leave out --task and --loss.")
        if options.trials and options.weights:
            raise ValueError("The --trials are the rows' weights; leave out --weights.")
        return replace(options, task=cls.task)

    @classmethod
    def claims(cls, target: Target, options: Options) -> bool:
        values, table = target.values, target.table
        if options.task == cls.task:
            return True
        if values.dtype == object or len(values) < 3 or values[0] < 0 or values[-1] > 1:
            return False
        if options.loss in cls.other_losses:
            return True
        is_plain = target.in_memory and table.y.ndim == 1 and not table.inputs
        return is_plain and options.task is None and _looks_like_a_share(table.targets[0], table.y)

    @classmethod
    def of(cls, target: Target, options: Options, notes: list[str]) -> Self:
        table, values = target.table, target.values
        (name,) = table.targets
        if values.dtype == object:
            raise ValueError(f"A share needs numbers, but {name!r} holds text; leave out --task.")
        if options.task is None:
            notes.append(
                f"Took {name!r} as a share, so its predictions stay between 0 and 1. For least "
                "squares, use --task regression."
            )
        is_share = values[-1] <= 1 and (values % 1).any()
        return cls(targets=[name], trials=None if is_share else table.roles.inputs.get("trials"))

    @classmethod
    def of_estimator(cls, model: SparseLinearModel) -> tuple[Self, np.ndarray] | None:
        if not estimator_loss(model).for_shares:
            return None
        return cls(targets=["y"]), np.atleast_1d(model.intercept_)

    def prepared(self, table: Table, options: Options, notes: list[str]) -> Table:
        name, trials = table.roles.inputs.get("trials"), table.parts.get("trials")
        if trials is not None and (wrong := (trials < 0) | (trials % 1 != 0)).any():
            row = int(wrong.argmax())
            raise ValueError(
                f"--trials {name!r} is {trials[row]:g} on {table.place(row)}, which is no whole "
                "number of 0 or more. Correct that, or give the share with --weights."
            )
        table = replace(table, y=self._shares(table.y, trials, table.place))
        if trials is not None:
            if not trials.any():
                raise ValueError(f"--trials {name!r} is 0 in every row; choose another column.")
            table = replace(table, weights=trials, roles=replace(table.roles, weights=name))
            if empty := int(np.sum(trials == 0)):
                notes.append(f"Left out {counted(empty, 'row')} where {name!r} is 0.")
                table = table.take(np.flatnonzero(trials))
        return _without_own_counts(table, notes)

    def _shares(self, y: np.ndarray, trials: np.ndarray | None, place: Place) -> np.ndarray:
        """NaN where there were no trials."""
        (name,) = self.targets
        if self.trials is None or trials is None:
            if (wrong := (y < 0) | (y > 1)).any():
                row = int(wrong.argmax())
                raise ValueError(
                    f"{name!r} is {y[row]:g} on {place(row)}, and a share lies between 0 and 1. "
                    "Divide a percentage by 100, and for counts of successes give --trials."
                )
            return y
        if (wrong := (y < 0) | (y > trials) | (y % 1 > 0)).any():
            row = int(wrong.argmax())
            raise ValueError(
                f"On {place(row)}, {name!r} is {y[row]:g} and {self.trials!r} is {trials[row]:g}. "
                "Successes are a whole number from 0 to the trials, which include the failures: "
                "correct that row, or give a share between 0 and 1."
            )
        return y / np.where(trials > 0, trials, np.nan)

    def check_rows(self, table: Table, options: Options, notes: list[str]) -> None:
        super().check_rows(table, options, notes)
        check_log_offset(table)

    def loss(self, options: Options) -> str:
        return "binomial"

    def model_name(self, options: Options) -> str:
        has_trials = options.trials or options.weights
        return "binomial regression" if has_trials else "fractional logistic regression"

    def can_separate(self) -> bool:
        return True

    def weights_under_null(self, data: Dataset, residuals: np.ndarray, table: Table) -> np.ndarray:
        """Williams's. If a row's trials are correlated, many are worth little more than a few."""
        if (trials := _trials_of(table)) is None:
            return data.weights
        means = (data.y - residuals[:, 0]).clip(EDGE, 1 - EDGE)
        squares = residuals[:, 0] ** 2 / (means * (1 - means))

        def worth(correlation: float) -> np.ndarray:
            return trials / (1 + correlation * np.maximum(trials - 1, 0))

        def excess(correlation: float) -> float:
            return float(worth(correlation) @ squares - np.count_nonzero(trials) + 1)

        correlation = float(excess(0.0) > 0)
        if correlation and excess(1.0) < 0:
            correlation = brentq(excess, 0.0, 1.0)
        return worth(correlation) / worth(correlation).sum()

    def cautions(self, fit: Fit, notes: list[str]) -> list[Caution]:
        dispersion = self._dispersion(fit)
        if dispersion is not None and is_overdispersed(dispersion, fit):
            notes.append(
                f"There is overdispersion: the successes vary {dispersion:.3g} times as much as "
                "binomial ones would. The odds ratios still hold, and their intervals allow for it."
            )
        return separated_by_kept(fit, [fit.data], BinomialFamily())

    def _dispersion(self, fit: Fit) -> float | None:
        if (trials := _trials_of(fit.table)) is None:
            return None
        statistic = pearson_statistic(BinomialFamily(), fit)
        return None if statistic is None else statistic * float(trials.sum())

    def words(self, fit: Fit) -> Words:
        (target,), dispersion = self.targets, self._dispersion(fit)
        caveats = []
        if dispersion is not None:
            caveats = [f"Dispersion: {brief(dispersion)}, where binomial counts have 1."]
        return Words(
            subject=target,
            modelled=f"{target} out of {self.trials}" if self.trials else target,
            higher=f"A larger share of {target}" if self.trials else f"Higher {target}",
            scale="the log odds",
            ratio="odds ratio",
            caveats=caveats,
            record={"dispersion": dispersion},
        )

    def equation(self) -> str:
        return "The predicted share is 1 / (1 + exp(-η))."

    def values(self, predictors: np.ndarray) -> np.ndarray:
        return expit(predictors)

    def null_values(self, offset: np.ndarray) -> np.ndarray:
        return expit(logit(self.null) + offset[:, None])

    def read_truth(self, read: Reader, place: Place) -> np.ndarray:
        y = super().read_truth(read, place)[:, 0]
        trials = read({self.trials: None})[self.trials] if self.trials else None
        return self._shares(y, trials, place)[:, None]

    def metrics(self, rows: Predicted, values: np.ndarray) -> dict[str, Metric]:
        y, family = rows.truth[:, 0], BinomialFamily()
        odds, null = (logit(each[..., 0].clip(EDGE, 1 - EDGE)) for each in (values, rows.null))
        return {
            "deviance": mean_error(2 * family.value(y, odds).mean(axis=0)),
            **error_metrics(rows, values, self.targets),
            **calibration(family, y, odds, null, rows),
            **observed_to_predicted(y, values[..., 0], rows),
        }

    def check(self) -> None:
        super().check()
        if len(self.targets) > 1 or (self.null is not None and not 0 <= self.null[0] <= 1):
            raise ValueError("expected one target, whose mean is a share")


def _trials_of(table: Table) -> np.ndarray | None:
    """The weights, if they can be trials."""
    return None if table.weights is None or (table.weights % 1).any() else table.weights


def _looks_like_a_share(name: str, y: np.ndarray) -> bool:
    """By its name, or because it presses against a bound. An amount may just have been rescaled."""
    if SHARE_NAME.search(words_in(name)):
        return True
    is_rescaled = np.count_nonzero(y == 0) == np.count_nonzero(y == 1) == 1
    return bool(y.max() > 0.5 and abs(y.mean() - 0.5) + REACH * y.std() > 0.5 and not is_rescaled)


def _without_own_counts(table: Table, notes: list[str]) -> Table:
    """A table often has the successes, the failures and the share side by side."""
    if table.weights is None or sparse.issparse(table.X):
        return table
    trials, found = table.weights, []
    for name, column in table.X.select_dtypes("number").items():
        scaled = column.to_numpy() / np.where(trials > 0, trials, np.nan)
        # A share may have been rounded to two places.
        misses = (np.abs(scaled - own)[trials > 0].max() for own in (table.y, 1 - table.y))
        if min(misses) < min(0.0051, 0.05 * table.y.std()):
            found.append(name)
    found = [name for name in found if name not in (*table.kept, *table.roles.use)]
    if found:
        notes.append(f"Set aside as the successes or the failures themselves: {listed(found)}.")
    return table.without(found)
