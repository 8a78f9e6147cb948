"""Counts and skewed amounts: any family whose mean is the exponential of the linear predictor."""

import re
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import logsumexp

from sparsewise._numbers import brief
from sparsewise.data.dataset import Dataset
from sparsewise.data.names import words_in
from sparsewise.estimators.base import SparseLinearModel
from sparsewise.inference.model_checks import pearson_residuals
from sparsewise.losses.base import Loss
from sparsewise.losses.catalogue import (
    Gamma,
    NamedLoss,
    Poisson,
    Squared,
    Tweedie,
    as_loss,
    implementation,
)
from sparsewise.losses.rowwise import RowwiseFamily
from sparsewise.losses.tweedie import TweedieFamily
from sparsewise.options import Options
from sparsewise.outcomes.amounts import Amounts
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
from sparsewise.outcomes.calibration import calibration, logarithm, observed_to_predicted
from sparsewise.outcomes.classes import Classes, is_open_to_rivals
from sparsewise.outcomes.leaks import copies
from sparsewise.outcomes.outliers import gross_outliers, lone_slips, outlier_warning
from sparsewise.outcomes.scores import CEILING, WILD, Metric, Predicted, error_metrics, mean_error
from sparsewise.outcomes.separation import separated_by_kept
from sparsewise.tables.table import Place, Table

COUNT_NAME = re.compile(
    r"\b(counts?|visits|admissions|stays|accidents|cases|deaths|seizures|number of)\b|claim"
    r"|^(n|num|nb) |^num[a-z]+s$| nb$"
)
TIME_NAME = re.compile(r"time|surv|durat|follow|tenure|(day|week|month|year|hour|yr)s?\b|\blos\b")
LARGEST_COUNT = 200  # as a median; beyond it whole numbers are seldom counts, or hardly differ
LONG_TAIL = 2.0  # the skewness of an exponential; below it, least squares does as well
OVERDISPERSED, LEVEL = 1.25, 0.01  # it must both matter and be no luck


@dataclass(frozen=True, eq=False, kw_only=True)
class Counts(Outcome):
    takes = ("exposure",)

    family: NamedLoss | Loss

    @classmethod
    def settle(cls, options: Options) -> Options:
        if options.exposure is None:
            return options
        loss = options.loss or "poisson"
        if options.task not in (None, cls.task) or not implementation(loss).has_log_link:
            raise ValueError("--exposure needs --loss poisson, gamma or tweedie; or use --offset.")
        return replace(options, loss=loss, task=cls.task)

    @classmethod
    def claims(cls, target: Target, options: Options) -> bool:
        return implementation(options.loss or "squared").has_log_link

    @classmethod
    def of(cls, target: Target, options: Options, notes: list[str]) -> Self:
        targets = Amounts.of(target, options, notes).targets  # which refuses text
        family = as_loss(options.loss or "poisson")
        if options.power is not None:
            family = Tweedie(options.power)
        return cls(targets=targets, family=family)

    @classmethod
    def rival_of(cls, outcome: Outcome, table: Table, options: Options) -> Self | None:
        """A few numbers that start at 0 or 1, which were taken as classes."""
        if not (isinstance(outcome, Classes) and is_open_to_rivals(outcome, options)):
            return None
        if table.y.dtype == object or table.y.min() not in (0, 1):
            return None
        return cls(targets=outcome.targets, family=Poisson())

    @classmethod
    def of_estimator(cls, model: SparseLinearModel) -> tuple[Self, np.ndarray] | None:
        if not estimator_loss(model).has_log_link:
            return None
        return cls(targets=["y"], family=model.loss_), np.atleast_1d(model.intercept_)

    @property
    def _formulas(self) -> RowwiseFamily:
        formulas = implementation(self.family)
        assert isinstance(formulas, RowwiseFamily)
        return formulas

    def check_rows(self, table: Table, options: Options, notes: list[str]) -> None:
        super().check_rows(table, options, notes)
        check_log_offset(table)
        family = self._formulas
        if isinstance(family, TweedieFamily) and (wrong := family.is_impossible(table.y)).any():
            row = int(wrong.argmax())
            raise ValueError(
                f"{table.targets[0]!r} is {table.y[row]:g} on {table.place(row)}. "
                f"{family.requirement}"
            )

    def loss(self, options: Options) -> NamedLoss | Loss:
        return self.family

    def model_name(self, options: Options) -> str:
        return f"{type(self.family).__name__} regression"

    def least_loss(self, data: Dataset) -> float:
        return float(data.weights @ -stats.poisson.logpmf(data.y, data.y))

    def can_separate(self) -> bool:
        return implementation(self.family) != implementation(Gamma())  # which allows no zeros

    def residuals(self, null: Any, data: Dataset) -> np.ndarray:
        predictor = data.with_offset((data.X @ null.coef_ + null.intercept_)[:, None])
        return pearson_residuals(self._formulas, data.y[:, None], predictor)

    def fitted(self, fit: Fit) -> tuple[Self, np.ndarray]:
        """Other families than Poisson's weigh large rows less, so they are scaled to the total."""
        if self._formulas == implementation(Poisson()):
            return super().fitted(fit)
        data = fit.data
        predictors = np.column_stack([np.zeros(len(data.y)), data.X @ fit.coef[0]])
        totals = logsumexp(data.with_offset(predictors), axis=0, b=data.weights[:, None])
        constant, intercept = np.log(data.weights @ data.y) - totals
        return replace(self, null=np.exp([constant])), np.array([intercept])

    def slips(self, table: Table, options: Options) -> np.ndarray:
        rows = lone_slips(table.y, table.weights)
        return rows[np.isin(rows, lone_slips(self._rates(table), None))]

    def leak(self, column: pd.Series, table: Table) -> str | None:
        if table.offset is not None and copies(column, self._rates(table)):
            return "alone gives the target's rate almost exactly"
        return super().leak(column, table)

    def _rates(self, table: Table) -> np.ndarray:
        check_log_offset(table)
        offset = table.offset
        return table.y if offset is None else table.y / np.exp(offset - offset.mean())

    def cautions(self, fit: Fit, notes: list[str]) -> list[Caution]:
        table, dispersion = fit.table, self._dispersion(fit)
        is_poisson = implementation(self.family) == implementation(Poisson())
        if dispersion is not None and is_poisson and is_overdispersed(dispersion, fit):
            notes.append(
                f"There is overdispersion: the counts vary {dispersion:.3g} times as much as "
                "Poisson counts would. The rate ratios still hold, but are less certain than a "
                "Poisson model says."
            )
        rows = gross_outliers(table.y, table.weights)
        if table.offset is not None:  # a long exposure may explain it
            rows = rows[np.isin(rows, gross_outliers(self._rates(table), None))]
        found = outlier_warning(table, self.targets[0], table.y, rows)
        if self.can_separate():
            found += separated_by_kept(fit, [fit.data], self._formulas)
        return found

    def _dispersion(self, fit: Fit) -> float | None:
        data, given_weights = fit.data, fit.table.weights
        if (statistic := pearson_statistic(self._formulas, fit)) is None:
            return None
        is_poisson = implementation(self.family) == implementation(Poisson())
        if is_poisson and given_weights is not None and (data.y % 1).any():
            return statistic * float(given_weights.sum())  # rates, weighted by exposures
        return statistic * int(np.count_nonzero(data.weights))

    @classmethod
    def overlooked(cls, outcome: Outcome, fit: Fit) -> list[Caution]:
        as_classes = type(outcome) is Classes and fit.options.panel is None and not fit.beaten
        if not (as_classes or (type(outcome) is Amounts and fit.loss == Squared())):
            return []
        if not _look_like_counts(outcome.targets[0], fit.table.y, as_classes):
            return []
        how = "as unordered classes" if as_classes else "with the squared loss"
        message = (
            f"{outcome.targets[0]!r} looks like counts, and was fitted {how}. If they are counts, "
            "--loss poisson suits them better."
        )
        return [Caution("counts", list(outcome.targets), message)]

    def words(self, fit: Fit) -> Words:
        (target,), family = self.targets, self._formulas
        exposure, dispersion = fit.table.roles.inputs.get("exposure"), self._dispersion(fit)
        is_poisson = family == implementation(Poisson())
        if is_poisson:
            meaning = "where Poisson counts have 1"
        elif isinstance(family, TweedieFamily):
            meaning = f"which is the variance divided by the mean to the power {family.power:g}"
        else:
            meaning = "where 1 is the variance that this family expects"
        return Words(
            subject=target,
            modelled=f"{target} per {exposure}" if exposure else target,
            higher=f"A higher rate of {target}" if exposure or is_poisson else f"Higher {target}",
            scale="the logarithm of the prediction",
            ratio="rate ratio",
            heading=f"Effects on the rate of {target} per {exposure}" if exposure else "",
            baseline=f"baseline rate per {exposure}" if exposure else "baseline",
            caveats=[] if dispersion is None else [f"Dispersion: {brief(dispersion)}, {meaning}."],
            record={"dispersion": dispersion},
        )

    def equation(self) -> str:
        if isinstance(self._formulas, TweedieFamily):
            return "The prediction is exp(η)."
        return "The prediction is the inverse of the family's link at η."

    def values(self, predictors: np.ndarray) -> np.ndarray:
        return self._formulas.inverse_link(predictors)

    def null_values(self, offset: np.ndarray) -> np.ndarray:
        return self.null * self.values(offset[:, None])

    def read_truth(self, read: Reader, place: Place) -> np.ndarray:
        truth = super().read_truth(read, place)
        self._formulas.check_response(np.nan_to_num(truth[:, 0], nan=1.0))
        return truth

    def metrics(self, rows: Predicted, values: np.ndarray) -> dict[str, Metric]:
        y, family = rows.truth[:, 0], self._formulas
        predictors, null = (
            logarithm(np.clip(each[..., 0], y / CEILING, rows.sizes * CEILING))
            for each in (values, rows.null)
        )
        return {
            "deviance": mean_error(2 * family.value(y, predictors).mean(axis=0)),
            **error_metrics(rows, values, self.targets),
            **calibration(family, y, predictors, null, rows),
            **observed_to_predicted(y, np.exp(predictors), rows),
        }

    def is_wild(self, rows: Predicted) -> np.ndarray:
        """A deviance also explodes where a prediction is next to 0."""
        vanishes = (rows.values < rows.truth / WILD**3).any(axis=(0, 2))
        return super().is_wild(rows) | (vanishes & (rows.weights > 0))

    def check(self) -> None:
        super().check()
        if len(self.targets) > 1 or not implementation(self.family).has_log_link:
            raise ValueError("expected one target, and a family with a log link")


@dataclass(frozen=True, eq=False, kw_only=True)
class SkewedAmounts(Counts):
    """Amounts with a long tail, if held-out rows prefer a log link to the squared loss."""

    ceiling: float | None = None  # of a prediction, since one wild value would make it explode

    @classmethod
    def claims(cls, target: Target, options: Options) -> bool:
        return False

    @classmethod
    def rival_of(cls, outcome: Outcome, table: Table, options: Options) -> Self | None:
        if type(outcome) is not Amounts or options.loss is not None or table.offset is not None:
            return None
        if table.y.min() < 0 or stats.skew(table.y) < LONG_TAIL:
            return None
        return cls(targets=outcome.targets, family=Gamma() if table.y.min() > 0 else Tweedie())

    def fitted(self, fit: Fit) -> tuple[Self, np.ndarray]:
        outcome, intercept = super().fitted(fit)
        ceiling = 10.0 ** np.ceil(np.log10(fit.data.y.max()))  # which tells no row's value
        return replace(outcome, ceiling=float(ceiling)), intercept

    def cautions(self, fit: Fit, notes: list[str]) -> list[Caution]:
        notes.append(
            f"{self.targets[0]!r} has a long tail, and held-out rows preferred "
            f"{self.model_name(fit.options)} to least squares. Effects are then ratios, and "
            "predictions are still means. For differences, give --loss squared."
        )
        return super().cautions(fit, notes)

    @classmethod
    def overlooked(cls, outcome: Outcome, fit: Fit) -> list[Caution]:
        return []

    def words(self, fit: Fit) -> Words:
        words = super().words(fit)
        details = ["that family chosen over least squares by its held-out squared error"]
        record = {**words.record, "ceiling": self.ceiling}
        return replace(words, ratio="ratio", details=details, record=record)

    def equation(self) -> str:
        if self.ceiling is None:
            return super().equation()
        return f"The prediction is exp(η), or {self.ceiling:.6g} if that is less."

    def values(self, predictors: np.ndarray) -> np.ndarray:
        return np.minimum(super().values(predictors), self.ceiling or np.inf)

    def read_truth(self, read: Reader, place: Place) -> np.ndarray:
        """Its scores are those of any amounts, and so take any value."""
        return Outcome.read_truth(self, read, place)

    def metrics(self, rows: Predicted, values: np.ndarray) -> dict[str, Metric]:
        return Outcome.metrics(self, rows, values)

    def is_wild(self, rows: Predicted) -> np.ndarray:
        return Outcome.is_wild(self, rows)


def pearson_statistic(family: RowwiseFamily, fit: Fit) -> float | None:
    """The dispersion over the total weight, free of shrinkage; None if no row is to spare."""
    data = fit.data
    if (spare := _spare_rows(fit)) <= 0:
        return None
    coef, intercept = fit.unshrunk
    predictor = data.with_offset((fit.used_columns @ coef + intercept)[:, None])[:, 0]
    return float(data.weights @ pearson_residuals(family, data.y, predictor) ** 2 / spare)


def is_overdispersed(dispersion: float, fit: Fit) -> bool:
    spare = _spare_rows(fit)
    return bool(dispersion > max(OVERDISPERSED, stats.chi2.isf(LEVEL, spare) / spare))


def _spare_rows(fit: Fit) -> int:
    return int(np.count_nonzero(fit.data.weights)) - 1 - len(fit.used)


def _look_like_counts(name: str, y: np.ndarray, as_classes: bool) -> bool:
    if y.dtype == object or y.min() < 0 or (y % 1).any() or len(np.unique(y)) < 3:
        return False
    large = np.median(y) > LARGEST_COUNT
    if COUNT_NAME.search(words_in(name)):
        return not (large and y.var() > 1000 * y.mean())
    timed = TIME_NAME.search(words_in(name)) and y.min() > 0
    return not (large or timed) and _is_shaped_like_counts(y, as_classes)


def _is_shaped_like_counts(y: np.ndarray, few_values: bool) -> bool:
    """Near 0, with a right tail and about Poisson's spread or more, unlike ages or grades."""
    values, sizes = np.unique(y, return_counts=True)
    if len(values) < (4 if values[0] == 0 else 8) or values[0] > min(10, y.mean() / 2 + 1):
        return False
    if few_values:  # the sizes of numbered classes go up and down, while a tail only falls
        tail = sizes[1 + sizes[1:].argmax() :]
        if (np.diff(tail) > 3 * np.sqrt(tail[1:])).any() or sizes[-1] > sizes.max() / 3:
            return False
    return bool(stats.skew(y) > 0.2 and y.var() > 0.7 * y.mean())
