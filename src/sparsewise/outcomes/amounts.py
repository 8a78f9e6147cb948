"""Numbers: one target as it is, its logarithm, or several targets at once."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import stats
from scipy.special import logsumexp

from sparsewise._numbers import brief
from sparsewise.data.checks import as_weights
from sparsewise.data.dataset import Dataset
from sparsewise.data.names import in_a_row
from sparsewise.estimators.base import SparseLinearModel
from sparsewise.estimators.nonoverlap.regressor import NonoverlapRegressorCV
from sparsewise.losses.catalogue import LossLike, Quantile, Squared, implementation
from sparsewise.options import Options
from sparsewise.outcomes.base import (
    FEW_FOLDS,
    Caution,
    Fit,
    Outcome,
    Plan,
    Setup,
    Target,
    Words,
    check_log_offset,
)
from sparsewise.outcomes.calibration import linear_calibration, logarithm, observed_to_predicted
from sparsewise.outcomes.classes import repeats_whole_numbers
from sparsewise.outcomes.outliers import gross_outliers, lone_slips, outlier_warning
from sparsewise.outcomes.scores import Metric, Predicted, error_metrics
from sparsewise.tables.csv_output import Columns
from sparsewise.tables.table import Table

SKEWED = 2.5  # a lognormal whose logarithm has a deviation of about 0.65
LARGEST_LOGARITHM = 700.0  # whose exponential is still finite


@dataclass(frozen=True, eq=False, kw_only=True)
class Amounts(Outcome):
    by_ranks = True

    @classmethod
    def claims(cls, target: Target, options: Options) -> bool:
        return True

    @classmethod
    def of(cls, target: Target, options: Options, notes: list[str]) -> Self:
        outcome, values = super().of(target, options, notes), target.values
        numbered = values[0] in (0, 1) and (np.diff(values) == 1).all()  # as classes are
        if options.task is None and numbered and repeats_whole_numbers(target):
            notes.append(
                f"Took the {len(values)} whole numbers in {outcome.targets[0]!r} as amounts. If "
                "they are classes, use --task classification."
            )
        return outcome

    @classmethod
    def of_estimator(cls, model: SparseLinearModel) -> tuple[Self, np.ndarray] | None:
        return cls(targets=["y"]), np.atleast_1d(model.intercept_)

    def loss(self, options: Options) -> LossLike:
        if options.quantile is not None:
            return Quantile(options.quantile)
        return options.loss or "squared"

    def model_name(self, options: Options) -> str:
        names = {None: "regression", "squared": "regression", "huber": "Huber regression"}
        return names.get(options.loss, f"{options.loss} regression")

    def slips(self, table: Table, options: Options) -> np.ndarray:
        """A loss that was asked for gets all the rows."""
        with np.errstate(divide="ignore", invalid="ignore"):  # `check_rows` names such a value
            y = self.response(table)
        if options.loss is not None or y.ndim > 1 or not np.isfinite(y).all():
            return super().slips(table, options)
        return lone_slips(y if table.offset is None else y - table.offset, table.weights)

    def _outliers(self, table: Table) -> np.ndarray:
        return gross_outliers(self.response(table), table.weights)

    def fitted(self, fit: Fit) -> tuple[Self, np.ndarray]:
        y = fit.table.y if fit.data.offset is None else fit.table.y - fit.data.offset
        return replace(self, null=np.atleast_1d(fit.data.weights @ y)), fit.intercept

    def from_summary(self, mean: float, constant: float, has_offset: bool) -> Self:
        return replace(self, null=np.array([constant if has_offset else mean]))

    def cautions(self, fit: Fit, notes: list[str]) -> list[Caution]:
        if fit.loss != Squared():
            return []
        if fit.beaten:
            notes.append(
                f"{self.targets[0]!r} has a long tail, so a few rows weigh much. Least squares "
                f"still predicted held-out means better than {in_a_row(fit.beaten)}."
            )
        effect = (
            "Under this loss it can hide real effects and make false ones; --loss huber resists."
        )
        rows = self._outliers(fit.table)
        return outlier_warning(fit.table, self.targets[0], fit.table.y, rows, effect)

    def words(self, fit: Fit) -> Words:
        (target,) = self.targets
        return Words(subject=target, higher=f"Higher {target}", scale="the prediction")

    def equation(self) -> str:
        return "The prediction is η."


@dataclass(frozen=True, eq=False, kw_only=True)
class LoggedAmounts(Amounts):
    """The model is of the logarithm, and predicts means in the target's own units."""

    takes = ("log_target",)

    @classmethod
    def settle(cls, options: Options) -> Options:
        if not options.log_target:
            return options
        has_link = implementation(options.loss or "squared").has_log_link
        if has_link or options.task not in (None, cls.task):
            raise ValueError("--log-target is for a regression with no log link of its own.")
        return replace(options, task=cls.task)

    @classmethod
    def claims(cls, target: Target, options: Options) -> bool:
        return options.log_target

    @classmethod
    def of_estimator(cls, model: SparseLinearModel) -> None:
        return None

    def check_rows(self, table: Table, options: Options, notes: list[str]) -> None:
        super().check_rows(table, options, notes)
        check_log_offset(table)
        if (wrong := table.y <= 0).any():
            row = int(wrong.argmax())
            raise ValueError(
                f"--log-target needs values above 0, but {table.targets[0]!r} is {table.y[row]:g} "
                f"on {table.place(row)}. For amounts with zeros, use --loss tweedie."
            )

    def response(self, table: Table) -> np.ndarray:
        return np.log(table.y)

    def fitted(self, fit: Fit) -> tuple[Self, np.ndarray]:
        """Duan's smearing: the mean is exp(fit) times the mean of exp(residual)."""
        data = fit.data
        y = data.y if data.offset is None else data.y - data.offset
        intercept = logsumexp(y - data.X @ fit.coef[0], b=data.weights)
        null = np.exp([logsumexp(y, b=data.weights)])
        return replace(self, null=null), np.array([intercept])

    @classmethod
    def overlooked(cls, outcome: Outcome, fit: Fit) -> list[Caution]:
        """Outliers make any target skewed, so the rest are judged, by a lower bar."""
        if type(outcome) is not Amounts or fit.loss != Squared() or fit.beaten:
            return []
        y, outliers = fit.table.y, outcome._outliers(fit.table)
        rest = np.delete(y, outliers)
        if y.min() < 0 or len(np.unique(y)) < 3 or not np.ptp(rest):
            return []
        skew, positive = stats.skew(rest), rest[rest > 0]
        if skew < (SKEWED - 1 if len(outliers) else SKEWED):
            return []
        if np.ptp(positive) and abs(stats.skew(np.log(positive))) > skew / 2:
            return []
        cure = "--log-target" if y.min() > 0 else "--loss tweedie (--log-target takes no zeros)"
        message = (
            f"{outcome.targets[0]!r} is skewed: its largest value is {brief(y.max(), 6)} and its "
            f"median {brief(np.median(y), 6)}, so a few rows weigh much. Try {cure}."
        )
        return [Caution("skewed_target", list(outcome.targets), message)]

    def words(self, fit: Fit) -> Words:
        return replace(
            super().words(fit),
            modelled=f"the logarithm of {self.targets[0]}",
            scale="the logarithm of the prediction",
            ratio="ratio",
        )

    def equation(self) -> str:
        return "The prediction is exp(η)."

    def values(self, predictors: np.ndarray) -> np.ndarray:
        return np.exp(np.minimum(predictors, LARGEST_LOGARITHM))

    def null_values(self, offset: np.ndarray) -> np.ndarray:
        return self.null * self.values(offset[:, None])

    def metrics(self, rows: Predicted, values: np.ndarray) -> dict[str, Metric]:
        found = error_metrics(rows, values, self.targets)
        if rows.truth.min() <= 0:
            return found
        y, logs, null = (logarithm(each[..., 0]) for each in (rows.truth, values, rows.null))
        found |= linear_calibration(y, logs, null, rows)
        return found | observed_to_predicted(rows.truth[:, 0], values[..., 0], rows)


@dataclass(frozen=True, eq=False, kw_only=True)
class SeveralAmounts(Amounts):
    """Each target gets a list of its own."""

    takes = ("max_overlap", "disjoint")

    @classmethod
    def claims(cls, target: Target, options: Options) -> bool:
        return len(target.table.targets) > 1

    @classmethod
    def of(cls, target: Target, options: Options, notes: list[str]) -> Self:
        if options.task not in (None, cls.task) or options.loss not in (None, "squared"):
            raise ValueError("Several targets take only squared loss; fit them one at a time.")
        options.check_several_targets()
        return cls(targets=target.table.targets)

    @classmethod
    def of_estimator(cls, model: SparseLinearModel) -> tuple[Self, np.ndarray] | None:
        if hasattr(model, "classes_") or not isinstance(model.selected_, dict):
            return None
        return cls(targets=list(map(str, model.selected_))), np.atleast_1d(model.intercept_)

    def slips(self, table: Table, options: Options) -> np.ndarray:
        found = [lone_slips(y, table.weights) for y in table.y.T if options.loss is None]
        return np.unique(np.concatenate([np.empty(0, int), *found]))

    def usual_folds(self, table: Table) -> int:
        return FEW_FOLDS

    def plan(self, setup: Setup) -> Plan:
        # One alpha serves all the targets, so their units must not matter.
        y, options = setup.table.y, setup.options
        weights = as_weights(setup.table.weights, len(y))
        units = np.sqrt(weights @ (y - weights @ y) ** 2)
        estimator = NonoverlapRegressorCV(
            max_overlap=options.max_overlap, disjoint=options.disjoint, **setup.tuning
        )
        penalty = "disjoint" if options.disjoint else "nonoverlap"
        return Plan("regression", estimator, y / units, units, penalty)

    def tested(self, data: Dataset, table: Table) -> list[Dataset]:
        return [replace(data, y=y) for y in table.y.T]  # in their own units

    def cautions(self, fit: Fit, notes: list[str]) -> list[Caution]:
        found = []
        for target, y in zip(self.targets, fit.table.y.T, strict=True):
            found += outlier_warning(fit.table, target, y, gross_outliers(y, fit.table.weights))
        return found

    def words(self, fit: Fit) -> Words:
        return Words(subject=in_a_row(self.targets), higher="Higher", scale="the prediction")

    def columns(self, values: np.ndarray) -> Columns:
        if len(self.targets) == 1:  # an estimator that was given a table of one output
            return super().columns(values)
        names = [f"prediction_{target}" for target in self.targets]
        return list(zip(names, values.T.tolist(), strict=True))
