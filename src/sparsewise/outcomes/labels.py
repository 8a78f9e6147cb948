"""Several yes/no targets at once. Each gets a list of its own, and may be missing in some rows."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from sparsewise.data.dataset import Dataset
from sparsewise.data.names import in_a_row
from sparsewise.estimators.base import SparseLinearModel
from sparsewise.estimators.nonoverlap.classifier_cv import NonoverlapClassifierCV
from sparsewise.losses.binary import LogisticFamily
from sparsewise.losses.labels import each_label
from sparsewise.options import Options
from sparsewise.outcomes.base import FEW_FOLDS, Fit, Outcome, Plan, Reader, Setup, Target, Words
from sparsewise.outcomes.calibration import calibration, observed_to_predicted
from sparsewise.outcomes.leaks import gaps_tell, tells_classes
from sparsewise.outcomes.scores import Metric, Predicted, Scale, ranking
from sparsewise.selection.scores import average_precision, ranks_of
from sparsewise.tables.csv_output import Columns
from sparsewise.tables.matching import check_known, level_key
from sparsewise.tables.table import Place, Table

PLAIN_YES = "1", "y", "yes"  # `level_key` makes 1 of true
SUREST = 1e-15  # a chance whose log odds are still finite


@dataclass(frozen=True, eq=False, kw_only=True)
class Labels(Outcome):
    task = "labels"
    takes = ("max_overlap", "disjoint")

    answers: list[list[str]]  # how each target spells no and yes
    logistic: bool = True  # or else the scores are no log odds

    @classmethod
    def claims(cls, target: Target, options: Options) -> bool:
        return options.task == cls.task or bool(target.table.answers)

    @classmethod
    def of(cls, target: Target, options: Options, notes: list[str]) -> Self:
        table = target.table
        if not table.answers:
            raise ValueError("--task labels needs several targets, with two values in each.")
        if options.task not in (None, cls.task, "classification") or options.loss not in (
            None,
            "logistic",
        ):
            raise ValueError(
                "Several yes/no targets take only the logistic loss; fit them one at a time."
            )
        options.check_several_targets()
        if gaps := int(np.isnan(table.y).sum()):
            notes.append(
                f"Of the labels, {gaps:,} are missing. Each such row still counts for its other "
                "labels. If an empty cell means no, write so in it."
            )
        return cls(targets=table.targets, answers=table.answers)

    @classmethod
    def of_estimator(cls, model: SparseLinearModel) -> tuple[Self, np.ndarray] | None:
        if not getattr(model, "multilabel_", False):
            return None
        targets, logistic = list(map(str, model.selected_)), hasattr(model, "predict_proba")
        outcome = cls(targets=targets, answers=[["0", "1"]] * len(targets), logistic=logistic)
        return outcome, model.intercept_

    def for_rows(self, table: Table) -> Self:
        """Without a rare label that these rows lack."""
        own = np.flatnonzero((table.y == 0).any(axis=0) & (table.y == 1).any(axis=0)).tolist()
        if len(own) < 2:
            return self
        targets = [self.targets[k] for k in own]
        return replace(self, targets=targets, answers=[self.answers[k] for k in own])

    def response(self, table: Table) -> np.ndarray:
        return table.y[:, [table.targets.index(target) for target in self.targets]]

    def truth(self, table: Table) -> np.ndarray:
        """1 for yes, -1 for no, and 0 for missing."""
        return np.nan_to_num(2 * self.response(table) - 1)

    def parts(self, table: Table) -> list[np.ndarray]:
        return list(self.truth(table).T.astype(object))

    def usual_folds(self, table: Table) -> int:
        return FEW_FOLDS

    def check_rows(self, table: Table, options: Options, notes: list[str]) -> None:
        own = replace(table, y=self.response(table), targets=self.targets)
        super().check_rows(own, options, notes)

    def loss(self, options: Options) -> str:
        return "logistic"

    def plan(self, setup: Setup) -> Plan:
        estimator = NonoverlapClassifierCV(**setup.for_lists())
        penalty = "disjoint" if setup.options.disjoint else "nonoverlap"
        return Plan("logistic regression", estimator, self.response(setup.table), penalty=penalty)

    def residuals(self, null: Any, data: Dataset) -> np.ndarray:
        return np.nan_to_num(data.y - null.predict_proba(data.X))

    def fitted(self, fit: Fit) -> tuple[Self, np.ndarray]:
        null = self.mean_values(self.truth(fit.table), fit.data.weights)
        return replace(self, null=null), fit.intercept

    def tested(self, data: Dataset, table: Table) -> list[Dataset]:
        return each_label(replace(data, y=self.truth(table)))

    def leak(self, column: pd.Series, table: Table) -> str | None:
        for target, y in zip(table.targets, table.y.T, strict=True):
            known = ~np.isnan(y)
            codes = y[known].astype(int)
            if known.any() and (
                gaps_tell(column[known], codes) or tells_classes(column[known], codes)
            ):
                return f"alone tells {target!r} in every row, or nearly"
        return None

    def words(self, fit: Fit) -> Words:
        pairs = zip(self.targets, self.answers, fit.data.y.T, strict=True)
        sizes = ", ".join(f"{name} = {yes} ({np.nansum(y):,.0f})" for name, (_, yes), y in pairs)
        return Words(
            subject=in_a_row(self.targets),
            higher="Label",
            scale="the log odds of the label",
            response="label",
            caveats=[f"Rows that have each label: {sizes}."],
            record={
                "labels": {t: yes for t, (_, yes) in zip(self.targets, self.answers, strict=True)}
            },
            pictures=(),
        )

    @property
    def responses(self) -> list[str]:
        """A label is named with its value, as `sex=male` is, unless that just says yes."""
        return [
            target if level_key(yes) in (*PLAIN_YES, level_key(target)) else f"{target}={yes}"
            for target, (_, yes) in zip(self.targets, self.answers, strict=True)
        ]

    def equation(self) -> str:
        return "The chance of each label is 1 / (1 + exp(-η))."

    def values(self, predictors: np.ndarray) -> np.ndarray:
        return expit(predictors)

    def null_values(self, offset: np.ndarray) -> np.ndarray:
        assert self.null is not None
        return np.tile(self.null, (len(offset), 1))

    def predictions(self, values: np.ndarray) -> np.ndarray:
        return np.array(self.answers, object)[np.arange(len(self.targets)), 1 * (values > 0.5)]

    def probabilities(self, values: np.ndarray) -> np.ndarray:
        return values if self.logistic else super().probabilities(values)

    def columns(self, values: np.ndarray) -> Columns:
        names = [f"prediction_{target}" for target in self.targets]
        columns: Columns = list(zip(names, self.predictions(values).T.tolist(), strict=True))
        if self.logistic:
            names = [f"probability_{label}" for label in self.responses]
            columns += zip(names, values.T.tolist(), strict=True)
        return columns

    def read_truth(self, read: Reader, place: Place) -> np.ndarray:
        needed = dict(zip(self.targets, self.answers, strict=True))
        signs = []
        for target, column in read({**needed}).items():
            check_known(target, column, needed[target], "values")
            no, yes = needed[target]
            signs.append((column == yes).astype(float) - (column == no))
        truth = np.column_stack(signs)
        return np.where(truth.any(axis=1, keepdims=True), truth, np.nan)

    def mean_values(self, truth: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return weights @ (truth > 0) / np.maximum(weights @ (truth != 0), 1e-300)

    def metrics(self, rows: Predicted, values: np.ndarray) -> dict[str, Metric]:
        """The mean of the average precisions comes first, and then each label's own scores."""
        found: dict[str, Metric] = {}
        precisions = []
        for k, target in enumerate(self.responses):
            signs = rows.truth[:, k]
            if not (cases := int(min((signs > 0).sum(), (signs < 0).sum()))):
                continue
            precisions.append(_precision(signs, values[..., k]))
            own = {
                "average_precision": precisions[-1],
                "auc": _area(signs, values[..., k], rows, cases),
            }
            if self.logistic:
                own |= _calibration(signs, values[..., k], rows.null[..., k], rows)
            found |= {f"{name}_{target}": metric for name, metric in own.items()}
        if not precisions:
            return {}
        mean = Metric(
            lambda weights: float(np.nanmean([each.at(weights) for each in precisions])),
            Scale.SHARE,
            sum(each.cases for each in precisions),
        )
        return {"average_precision": mean, **found}

    def check(self) -> None:
        super().check()
        if [len(set(pair)) for pair in self.answers] != [2] * len(self.targets) or any(
            len(pair) > 2 for pair in self.answers
        ):
            raise ValueError("expected two answers for each target")


def _precision(signs: np.ndarray, chances: np.ndarray) -> Metric:
    by_repeat = list(map(ranks_of, chances))

    def at(weights: np.ndarray) -> float:
        return float(np.mean([average_precision(ranks, signs, weights) for ranks in by_repeat]))

    return Metric(at, Scale.SHARE, int(np.count_nonzero(signs > 0)))


def _area(signs: np.ndarray, chances: np.ndarray, rows: Predicted, cases: int) -> Metric:
    """Under the ROC curve, among the rows whose label is known."""
    every = ranking(
        np.column_stack([signs < 0, signs > 0]).astype(float), chances, rows.blocks, cases
    )
    return every._replace(at=lambda weights: every.at(weights * (signs != 0)))


def _calibration(
    signs: np.ndarray, chances: np.ndarray, null: np.ndarray, rows: Predicted
) -> dict[str, Metric]:
    odds, null = (logit(each.clip(SUREST, 1 - SUREST)) for each in (chances, null))
    known = rows._replace(weights=rows.weights * (signs != 0))
    slope = calibration(LogisticFamily(), np.where(signs > 0, 1.0, -1.0), odds, null, known)
    return slope | observed_to_predicted(signs > 0, chances * (signs != 0), rows)
